"""Compiles expressions into functions of the variables and filters."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from .errors import RenderError, TemplateSyntaxError

Filters = Mapping[str, Callable[..., Any]]
Expression = Callable[[Mapping[str, Any], Filters], Any]

_WORD = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[=!<>]=|\S""", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}
_CONSTANTS = {"true": True, "false": False, "none": None}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
}
_SUMS = {"+": operator.add, "-": operator.sub}
_PRODUCTS = {"*": operator.mul, "%": operator.mod}


def compile_expression(source: str, line: int) -> Expression:
    """Compile the whole of `source`, which starts on `line`."""
    compiler = _Compiler(source, line)
    expression = compiler.expression()
    compiler.expect("")
    return expression


def _unquote(literal: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), literal[1:-1], flags=re.DOTALL)


def _member(value: Any, key: Any) -> Any:
    try:
        return value[key]
    except (LookupError, TypeError):
        return getattr(value, key, None) if isinstance(key, str) and not key.startswith("_") else None


def _constant(value: Any) -> Expression:
    return lambda scope, filters: value


def _apply(function: Callable[..., Any], *operands: Expression) -> Expression:
    return lambda scope, filters: function(*(operand(scope, filters) for operand in operands))


def _logical(word: str, left: Expression, right: Expression) -> Expression:
    if word == "and":
        return lambda scope, filters: left(scope, filters) and right(scope, filters)
    return lambda scope, filters: left(scope, filters) or right(scope, filters)


def _filter(name: str, operands: list[Expression]) -> Expression:
    def evaluate(scope: Mapping[str, Any], filters: Filters) -> Any:
        if name not in filters:
            raise RenderError(f"unknown filter {name!r}")
        return _apply(filters[name], *operands)(scope, filters)

    return evaluate


class _Compiler:
    def __init__(self, source: str, line: int) -> None:
        self._words: list[str] = [*_WORD.findall(source), ""]
        self._line = line

    def expect(self, word: str) -> None:
        if not self._accept(word):
            raise self._unexpected()

    def expression(self) -> Expression:
        left = self._conjunction()
        while self._accept("or"):
            left = _logical("or", left, self._conjunction())
        return left

    def _conjunction(self) -> Expression:
        left = self._negation()
        while self._accept("and"):
            left = _logical("and", left, self._negation())
        return left

    def _negation(self) -> Expression:
        if self._accept("not"):
            return _apply(operator.not_, self._negation())
        return self._binary(_COMPARISONS, self._sum)

    def _sum(self) -> Expression:
        return self._binary(_SUMS, self._product)

    def _product(self) -> Expression:
        return self._binary(_PRODUCTS, self._postfix)

    def _binary(self, operators: Mapping[str, Any], operand: Callable[[], Expression]) -> Expression:
        left = operand()
        while self._words[0] in operators:
            function = operators[self._words.pop(0)]
            left = _apply(function, left, operand())
        return left

    def _postfix(self) -> Expression:
        value = self._atom()
        while True:
            if self._accept("."):
                value = _apply(_member, value, _constant(self._name()))
            elif self._accept("["):
                value = _apply(_member, value, self.expression())
                self.expect("]")
            elif self._accept("|"):
                value = _filter(self._name(), [value, *self._arguments()])
            else:
                return value

    def _arguments(self) -> list[Expression]:
        if not self._accept("(") or self._accept(")"):
            return []
        arguments = [self.expression()]
        while self._accept(","):
            arguments.append(self.expression())
        self.expect(")")
        return arguments

    def _atom(self) -> Expression:
        if self._accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        word = self._words[0]
        if word.isdecimal():
            return _constant(int(self._words.pop(0)))
        if len(word) > 1 and word[0] in "\"'":
            return _constant(_unquote(self._words.pop(0)))
        name = self._name()
        if name in _CONSTANTS:
            return _constant(_CONSTANTS[name])
        return lambda scope, filters: scope.get(name)

    def _name(self) -> str:
        if not self._words[0].isidentifier():
            raise self._unexpected()
        return self._words.pop(0)

    def _accept(self, word: str) -> bool:
        if self._words[0] != word:
            return False
        del self._words[0]
        return True

    def _unexpected(self) -> TemplateSyntaxError:
        found = repr(self._words[0]) if self._words[0] else "end of expression"
        return TemplateSyntaxError(f"unexpected {found}", self._line)
