"""The kinds of bug. Each is a small edit that keeps the file's formatting, so nothing shows where it is."""

import ast
import itertools
import re
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from orchard_gym.envs.swe.edits import Edit
from orchard_gym.envs.swe.making.source import Function, Source

Found = Iterator[tuple[str, Edit]]  # the kind of bug, and how to make it

_COMPARISONS: dict[type, tuple[str, ...]] = {
    ast.Lt: ("<=", ">"),
    ast.LtE: ("<",),
    ast.Gt: (">=", "<"),
    ast.GtE: (">",),
    ast.Eq: ("!=",),
    ast.NotEq: ("==",),
    ast.Is: ("is not",),
    ast.IsNot: ("is",),
    ast.In: ("not in",),
    ast.NotIn: ("in",),
}
_ARITHMETIC: dict[type, str] = {
    ast.Add: "-",
    ast.Sub: "+",
    ast.Mult: "+",
    ast.Div: "//",
    ast.FloorDiv: "/",
    ast.BitOr: "&",
    ast.BitAnd: "|",
    ast.LShift: ">>",
    ast.RShift: "<<",
}
_ALIKE = (
    *("min max", "any all", "sorted list", "int float", "str repr", "floor ceil", "copy deepcopy"),
    *("startswith endswith", "lstrip rstrip", "strip rstrip", "lower upper", "split rsplit", "find rfind"),
    *("partition rpartition", "append extend", "keys values", "match search", "start end", "get pop"),
)
_MISTAKEN = {one: other for pair in _ALIKE for one, other in itertools.permutations(pair.split())}
_QUANTIFIER = re.compile(rb"(?<=[\])wds.])[+*?]")
_ANCHOR = re.compile(rb"(?<=['\"])\^|\$(?=['\"]$)")
_BY_PLATFORM = re.compile(rb"version_info|sys\.platform|os\.name|TYPE_CHECKING|PY\d|__main__")
_NOT_BEHAVIOUR = ("annotation", "returns", "decorator_list", "bases", "type_params")


class Mutation(NamedTuple):
    kind: str
    edit: Edit
    scope: tuple[str, ...]  # the classes and functions around it


def mutations(source: Source, covered: Container[int]) -> Iterator[Mutation]:
    """In the statements that the tests run. Some may not compile, or change nothing."""
    pending: list[tuple[ast.AST, tuple[str, ...], Function | None, bool]] = [(source.module, (), None, True)]
    while pending:
        node, scope, function, is_run = pending.pop()
        if _is_left_alone(source, node):
            continue
        if isinstance(node, ast.stmt):
            is_run = any(line in covered for line in range(node.lineno, (node.end_lineno or node.lineno) + 1))
        if isinstance(node, Function | ast.ClassDef):
            scope, function = (*scope, node.name), node if isinstance(node, Function) else None
        if is_run:
            if operator := _OPERATORS.get(type(node)):
                yield from (Mutation(kind, edit, scope) for kind, edit in operator(source, node))
            if function and isinstance(node, ast.Call | ast.Return | ast.BinOp | ast.Compare):
                yield from (Mutation(kind, edit, scope) for kind, edit in _variables(source, node, function))
        for name, value in ast.iter_fields(node):
            children = value if isinstance(value, list) else [value]
            if function and name in ("body", "orelse", "finalbody") and isinstance(value, list):
                yield from (Mutation(kind, edit, scope) for kind, edit in _block(source, value, covered))
            if name not in _NOT_BEHAVIOUR:
                pending += [
                    (child, scope, function, is_run) for child in children if isinstance(child, ast.AST)
                ]


def _is_left_alone(source: Source, node: ast.AST) -> bool:
    """Messages, and what differs between Pythons. Before 3.12 an f-string's parts have no true places."""
    if isinstance(node, ast.If):
        return bool(_BY_PLATFORM.search(source.content, *source.span(node.test)))
    if isinstance(node, ast.Assign):
        return any(isinstance(each, ast.Name) and each.id.startswith("__") for each in node.targets)
    return isinstance(node, ast.JoinedStr | ast.Raise | ast.Assert | ast.Match)


def _operator(source: Source, left: ast.expr, right: ast.expr, new: str) -> Iterator[Edit]:
    token = r"[^\s()\\]+(?: +(?:not|in)\b)?"
    if span := source.find(token, source.span(left)[1], source.span(right)[0]):
        yield source.replace(span, new)


def _comparison(source: Source, node: ast.Compare) -> Found:
    for operator, left, right in zip(
        node.ops, [node.left, *node.comparators], node.comparators, strict=False
    ):
        for new in _COMPARISONS[type(operator)]:
            kind = (
                "boundary" if isinstance(operator, ast.LtE | ast.GtE) or new in ("<=", ">=") else "comparison"
            )
            yield from ((kind, edit) for edit in _operator(source, left, right, new))
    last = node.comparators[0]
    if isinstance(node.ops[0], ast.Is | ast.IsNot) and isinstance(last, ast.Constant) and last.value is None:
        prefix = ["not "] if isinstance(node.ops[0], ast.Is) else []
        yield "truthiness", source.replace(source.span(node), *prefix, source.span(node.left))


def _arithmetic(source: Source, node: ast.BinOp) -> Found:
    if new := _ARITHMETIC.get(type(node.op)):
        yield from (("operator", edit) for edit in _operator(source, node.left, node.right, new))
    if isinstance(node.op, ast.Add | ast.Sub | ast.Div | ast.FloorDiv):
        yield "swapped-operands", source.swap(source.span(node.left), source.span(node.right))
    if isinstance(node.op, ast.Add | ast.Sub | ast.BitOr):
        yield "dropped-term", source.replace(source.span(node), source.span(node.left))


def _augmented(source: Source, node: ast.AugAssign) -> Found:
    for new in ("", _ARITHMETIC.get(type(node.op), "")):
        yield from (("operator", edit) for edit in _operator(source, node.target, node.value, f"{new}="))


def _boolean(source: Source, node: ast.BoolOp) -> Found:
    for left, right in itertools.pairwise(node.values):
        new = "or" if isinstance(node.op, ast.And) else "and"
        if span := source.find(r"\b(and|or)\b", source.span(left)[1], source.span(right)[0]):
            yield "and-or", source.replace(span, new)
    yield from (("dropped-condition", edit) for edit in _without_one(source, node.values))


def _without_one(source: Source, items: list[Any]) -> Iterator[Edit]:
    spans = [source.span(item) for item in items]
    for first, second in itertools.pairwise(spans[:2]):
        yield source.replace((first[0], second[0]))
    for first, second in itertools.pairwise(spans):
        yield source.replace((first[1], second[1]))


def _negation(source: Source, node: ast.UnaryOp) -> Found:
    if isinstance(node.op, ast.Not | ast.USub):
        yield "negation", source.replace(source.span(node), source.span(node.operand))


def _constant(source: Source, node: ast.Constant) -> Found:
    start, end = span = source.span(node)
    if isinstance(node.value, bool):
        yield "flag", source.replace(span, str(not node.value))
    elif isinstance(node.value, int) and source.content[start:end].isdigit():
        yield from (
            ("off-by-one", source.replace(span, str(node.value + by)))
            for by in (1, -1)
            if node.value or by > 0
        )
    elif source.content.startswith((b"r'", b'r"', b"rb", b"br"), start) and end - start < 200:
        for match in _QUANTIFIER.finditer(source.content, start, end):
            yield "pattern", source.replace(match.span(), {b"+": "", b"*": "+", b"?": ""}[match[0]])
        yield from (
            ("pattern", source.replace(m.span())) for m in _ANCHOR.finditer(source.content, start, end)
        )


def _call(source: Source, node: ast.Call) -> Found:
    name, end = getattr(node.func, "attr", getattr(node.func, "id", "")), source.span(node.func)[1]
    if name in _MISTAKEN:
        yield "wrong-function", source.replace((end - len(name), end), _MISTAKEN[name])
    plain = [each for each in node.args if not isinstance(each, ast.Starred)]
    for first, second in itertools.pairwise(
        plain if name not in ("isinstance", "issubclass", "cast") else ()
    ):
        yield "swapped-arguments", source.swap(source.span(first), source.span(second))
    given = sorted([*node.args, *node.keywords], key=source.span)
    for first_given, keyword in itertools.pairwise(given):
        if isinstance(keyword, ast.keyword):
            yield "dropped-argument", source.replace((source.span(first_given)[1], source.span(keyword)[1]))
    if (
        isinstance(node.func, ast.Attribute)
        and name in dir(str) + dir(dict)
        and name not in ("join", "format")
    ):
        yield "dropped-call", source.replace(source.span(node), source.span(node.func.value))
    elif len(given) == len(plain) == 1 and not isinstance(plain[0], ast.GeneratorExp):
        yield "dropped-call", source.replace(source.span(node), source.span(plain[0]))


def _variables(source: Source, node: ast.AST, function: Function) -> Found:
    """A parameter, or a local that is already set, in place of the one before it."""
    own = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
    stores = (n for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    own += [each.id for each in sorted(stores, key=source.span) if each.lineno < getattr(node, "lineno", 0)]
    own = list(dict.fromkeys(own))
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and child.id in own[1:]:
            yield "wrong-variable", source.replace(source.span(child), own[own.index(child.id) - 1])


def _slice(source: Source, node: ast.Slice) -> Found:
    yield from (("slice", source.replace(source.span(bound))) for bound in (node.lower, node.upper) if bound)


def _collection(source: Source, node: ast.Tuple | ast.List | ast.Set) -> Found:
    if isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and 2 < len(node.elts) < 20:
        yield from (("dropped-item", edit) for edit in _without_one(source, node.elts))
    elif len(node.elts) == 2 and not isinstance(node, ast.Set):
        yield "swapped-items", source.swap(*map(source.span, node.elts))


def _filter(source: Source, node: ast.comprehension) -> Found:
    if node.ifs:
        yield "dropped-filter", source.replace((source.span(node.iter)[1], source.span(node.ifs[0])[1]))


def _choice(source: Source, node: ast.IfExp) -> Found:
    yield "swapped-branches", source.swap(source.span(node.body), source.span(node.orelse))
    for kept in (node.body, node.orelse):
        yield "dropped-branch", source.replace(source.span(node), source.span(kept))


def _branches(source: Source, node: ast.If) -> Found:
    if node.orelse and all(map(source.stands_alone, [*node.body, *node.orelse])):
        body, other = source.lines(node.body), source.lines(node.orelse)
        if node.orelse[0].col_offset > node.col_offset:
            yield "swapped-branches", source.swap(body, other)
        yield "dropped-branch", source.replace((body[1], other[1]))


def _jump(source: Source, node: ast.Break | ast.Continue) -> Found:
    yield (
        "loop-exit",
        source.replace(source.span(node), "break" if isinstance(node, ast.Continue) else "continue"),
    )


def _block(source: Source, block: list[ast.stmt], covered: Container[int]) -> Found:
    def is_plain(node: ast.stmt) -> bool:
        does_something = isinstance(node, ast.Assign | ast.AugAssign | ast.Delete) or (
            isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
        )
        return does_something and node.lineno in covered and source.stands_alone(node)

    for node in block if len(block) > 1 else ():
        is_guard = (
            isinstance(node, ast.If | ast.For | ast.While) and not node.orelse and node.lineno in covered
        )
        if is_plain(node) or (is_guard and not _is_left_alone(source, node)):
            kind = (
                "dropped-check"
                if isinstance(node, ast.If)
                else "dropped-loop"
                if is_guard
                else "dropped-statement"
            )
            yield kind, source.replace(source.lines([node]))
    for first, second in itertools.pairwise(block):
        if is_plain(first) and (is_plain(second) or isinstance(second, ast.If)) and _interact(first, second):
            yield "swapped-statements", source.swap(source.lines([first]), source.lines([second]))


def _interact(first: ast.stmt, second: ast.stmt) -> bool:
    """Whether one changes, rather than first defines, something that the other reads."""
    names = [
        {ast.unparse(n) for n in ast.walk(each) if isinstance(n, ast.Name | ast.Attribute)}
        for each in (first, second)
    ]
    loaded = {ast.unparse(n) for n in ast.walk(first) if isinstance(getattr(n, "ctx", None), ast.Load)}
    return bool((names[0] & names[1] & loaded) - {"self"})


_OPERATORS: dict[type, Callable[[Source, Any], Found]] = {
    ast.Compare: _comparison,
    ast.BinOp: _arithmetic,
    ast.AugAssign: _augmented,
    ast.BoolOp: _boolean,
    ast.UnaryOp: _negation,
    ast.Constant: _constant,
    ast.Call: _call,
    ast.Slice: _slice,
    ast.comprehension: _filter,
    ast.IfExp: _choice,
    ast.If: _branches,
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), _collection),
    **dict.fromkeys((ast.Break, ast.Continue), _jump),
}
