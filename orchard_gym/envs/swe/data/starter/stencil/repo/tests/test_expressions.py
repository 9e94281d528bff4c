import unittest
from types import SimpleNamespace

from stencil import Environment, RenderError, TemplateSyntaxError


def show(expression, **variables):
    return Environment().render_string("{{ " + expression + " }}", **variables)


class ExpressionTest(unittest.TestCase):
    def test_arithmetic(self):
        self.assertEqual(show("10 - 2 - 3 * 2"), "2")

    def test_parentheses(self):
        self.assertEqual(show("(1 + 2) * 3"), "9")

    def test_members(self):
        self.assertEqual(show("user.roles[1].title", user=SimpleNamespace(roles=[{}, {"title": "a"}])), "a")

    def test_missing_values_print_nothing(self):
        self.assertEqual(show("user.address.city"), "")

    def test_or_returns_an_operand(self):
        self.assertEqual(show("nickname or 'guest'"), "guest")

    def test_and_stops_early(self):
        self.assertEqual(show("n and 10 % n", n=0), "0")

    def test_not(self):
        self.assertEqual(show("not hidden"), "True")

    def test_newline_escape(self):
        self.assertEqual(show(r"'a\nb'"), "a\nb")

    def test_trailing_words(self):
        with self.assertRaises(TemplateSyntaxError):
            show("a b")

    def test_wrong_types(self):
        with self.assertRaises(RenderError):
            show("1 + 'a'")


class FilterTest(unittest.TestCase):
    def test_chain(self):
        self.assertEqual(show("name | default('guest') | upper"), "GUEST")

    def test_truncate(self):
        self.assertEqual(show("'abcdefghij' | truncate(6)"), "abc...")
        self.assertEqual(show("'abc' | truncate(6)"), "abc")

    def test_join(self):
        self.assertEqual(show("items | join(', ')", items=[1, "<"]), "1, &lt;")

    def test_safe(self):
        self.assertEqual(show("text | safe", text="<b>"), "<b>")

    def test_escape_happens_once(self):
        self.assertEqual(show("text | escape", text="<b>"), "&lt;b&gt;")

    def test_unknown_filter(self):
        with self.assertRaises(RenderError):
            show("1 | shout")
