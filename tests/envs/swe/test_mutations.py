"""The kinds of bug, and what a statement may say."""

import pytest

from orchard_gym.envs.swe.edits import Edit, edited
from orchard_gym.envs.swe.making import statements, trials
from orchard_gym.envs.swe.making.from_history import _unsaid_names
from orchard_gym.envs.swe.making.mutations import Mutation, mutations
from orchard_gym.envs.swe.making.source import Source, parse


def bugs_in(text, covered=range(99)):
    content = text.encode()
    found = mutations(Source("a.py", content, parse(content)), covered)
    return {(each.kind, edited({"a.py": (content, 0)}, [each.edit])["a.py"][0].decode()) for each in found}


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("boundary", "return (a) < b", "return (a) <= b"),
        ("comparison", "return a not in b", "return a in b"),
        ("comparison", "return a is not b", "return a is b"),
        ("truthiness", "return a is None", "return not a"),
        ("operator", "return 'é'+a", "return 'é'-a"),
        ("operator", "a += b", "a = b"),
        ("swapped-operands", "return a - b", "return b - a"),
        ("dropped-term", "return a + 1", "return a"),
        ("and-or", "return a and b", "return a or b"),
        ("dropped-condition", "return a and b", "return b"),
        ("negation", "return not a", "return a"),
        ("flag", "return True", "return False"),
        ("off-by-one", "return a[2]", "return a[1]"),
        ("pattern", r"return r'^\d+'", r"return r'^\d'"),
        ("pattern", r"return r'^\d+'", r"return r'\d+'"),
        ("wrong-function", "return a.lstrip()", "return a.rstrip()"),
        ("swapped-arguments", "return g(a, b)", "return g(b, a)"),
        ("dropped-argument", "return g(a, key=b)", "return g(a)"),
        ("dropped-call", "return abs(a)", "return a"),
        ("wrong-variable", "return g(b)", "return g(a)"),
        ("slice", "return a[1:b]", "return a[:b]"),
        ("dropped-item", "return [a, b, 3]", "return [a, 3]"),
        ("swapped-items", "return a, b", "return b, a"),
        ("dropped-filter", "return [x for x in a if x]", "return [x for x in a]"),
        ("swapped-branches", "return a if c else b", "return b if c else a"),
        ("swapped-branches", "if c:|  g()|else:|  h()", "if c:|  h()|else:|  g()"),
        ("dropped-branch", "if c:|  g()|elif d:|  h()", "if c:|  g()"),
        ("loop-exit", "for x in a:|  break", "for x in a:|  continue"),
        ("dropped-statement", "a.sort()  # why|return a", "return a"),
        ("dropped-check", "if a:|  return 1|return b", "return b"),
        ("dropped-loop", "while a:|  g()|return b", "return b"),
        ("swapped-statements", "a.add(1)|g(a)", "g(a)|a.add(1)"),
    ],
)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_kind_keeps_the_formatting(kind, before, after, start, newline):
    def function(body):
        return start + newline.join(["def f(a, b):", *(f"    {line}" for line in body.split("|")), ""])

    assert (kind, function(after)) in bugs_in(function(before))


def test_what_is_left_alone():
    text = '''\
__all__ = ["a", "b", "c"]
if sys.version_info > (3, 9):
    LIMIT = 1
def f(a: Literal[1]) -> Literal[True]:
    """2 + 2"""
    raise Error(a + 1, f"{a + 1}")
'''
    assert bugs_in(text) == bugs_in("x = 1 + 2\n", covered=()) == set()


def test_a_statement_names_neither_the_place_nor_its_locals():
    bug = Mutation("flag", Edit("shop/pricing.py", 0, 1), ("Basket", "net_total"))
    messages = {
        "tests/test_pricing.py::test_net_total_is_rounded": (
            "AssertionError",
            "assert 3 == 2\n + where 3 = f()",
        ),
        "t.py::TestIt::test_empty[x]": (
            "TypeError",
            "Basket.netTotal() in shop/pricing.py:12 at 0x7f3a9c0de1",
        ),
        "t.py::test_tax": ("UnboundLocalError", "cannot access local variable 'rate' here"),
    }
    shown = {
        n: trials.Test(outcome="failed", seconds=0, error=e, message=m) for n, (e, m) in messages.items()
    }
    text = statements.write(
        "shop", shown, statements.Secrets("shop", [bug]), "key", has_hidden=False, causes=1
    )
    assert text.splitlines()[2:5] == [
        "- In one test, `3 == 2` should hold, but does not.",
        "- In `test_empty`, `TypeError` is raised.",
        "- In `test_tax`, `UnboundLocalError: cannot access local variable '…' here` is raised.",
    ]


@pytest.mark.parametrize(
    ("error", "message", "said"),
    [
        ("AssertionError", "assert '<a>...</a>' == '<a>...</a>'", "a check on the result fails"),
        ("AssertionError", "assert '<a...b>' == '<a>'", "`'<a...b>' == '<a>'` should hold, but does not"),
        ("AssertionError", "assert <A ...3fc0> is None", "`<A ...…> is None` should hold, but does not"),
        ("AssertionError", "Regex pattern did not match.", "an error comes with the wrong message"),
        ("AssertionError", "KeyError not raised by get", "the expected `KeyError` does not come"),
        ("Failed", "DID NOT RAISE <class 'KeyError'>", "the expected `KeyError` does not come"),
        ("Failed", "DID NOT RAISE KeyError", "the expected `KeyError` does not come"),
        ("Failed", "DID NOT RAISE any of (A, B)", "the expected error or warning does not come"),
        ("Failed", "DID NOT RAISE <class 'BasketError'>", "the expected error or warning does not come"),
        ("BasketError", "the basket is full", "an error is raised"),
        ("OSError", "see a/b.py:12 at 0x7f3a9c0de1", "`OSError: see … at …` is raised"),
    ],
)
def test_a_symptom_makes_sense(error, message, said):
    secrets = statements.Secrets("shop", [Mutation("flag", Edit("shop/pricing.py", 0, 1), ("Basket",))])
    test = trials.Test(outcome="failed", seconds=0, error=error, message=message)
    assert statements.symptom(test, secrets) == said


def test_names_that_no_agent_could_guess():
    patch = "+def shorten(text, keep_words=False):\n+def _helper(x):\n+LIMIT = 3\n+def old(text):\n"
    tests = "+    assert shorten(old('x'), keep_words=True) == LIMIT\n"
    assert _unsaid_names(patch, tests, "def old(text)") == ["LIMIT", "keep_words", "shorten"]
    assert _unsaid_names(patch, tests, "old: add `shorten(keep_words)` and LIMIT") == []
