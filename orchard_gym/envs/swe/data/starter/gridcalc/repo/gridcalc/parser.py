"""Turns a formula into a syntax tree."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from .lexer import FormulaError, Token, tokenize
from .refs import Area
from .values import Error, Value

# Binary operators, loosest first.
_LEVELS = (
    ("=", "<>", "<", "<=", ">", ">="),
    ("&",),
    ("+", "-"),
    ("*", "/"),
    ("^",),
)


@dataclass(frozen=True)
class Constant:
    value: Value


@dataclass(frozen=True)
class Operation:
    symbol: str
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Call:
    name: str
    operands: tuple[Node, ...]


Node = Constant | Area | Operation | Call


def parse(formula: str) -> Node:
    """Parse a formula, given with its leading ``=``."""
    parser = _Parser(formula)
    parser.expect("=")
    tree = parser.expression()
    if parser.tokens:
        raise FormulaError(f"unexpected {parser.tokens[0].text!r} in {formula!r}")
    return tree


def references(node: Node) -> Iterator[Area]:
    """Yield every area that a tree mentions."""
    if isinstance(node, Area):
        yield node
    elif not isinstance(node, Constant):
        for operand in node.operands:
            yield from references(operand)


class _Parser:
    def __init__(self, formula: str) -> None:
        self.formula = formula
        self.tokens: deque[Token] = deque(token for token in tokenize(formula) if token.kind != "space")

    def accept(self, *symbols: str) -> str | None:
        if self.tokens and self.tokens[0].text in symbols:
            return self.tokens.popleft().text
        return None

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise FormulaError(f"missing {symbol!r} in {self.formula!r}")

    def expression(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self.percentage()
        node = self.expression(level + 1)
        while symbol := self.accept(*_LEVELS[level]):
            node = Operation(symbol, (node, self.expression(level + 1)))
        return node

    def percentage(self) -> Node:
        node = self.signed()
        while self.accept("%"):
            node = Operation("/", (node, Constant(100.0)))
        return node

    def signed(self) -> Node:
        if sign := self.accept("+", "-"):
            return Operation(sign, (Constant(0.0), self.signed()))
        return self.atom()

    def atom(self) -> Node:
        if not self.tokens:
            raise FormulaError(f"{self.formula!r} ends too early")
        kind, text = self.tokens.popleft()
        if kind == "number":
            return Constant(float(text))
        if kind == "text":
            return Constant(text[1:-1].replace('""', '"'))
        if kind == "error":
            return Constant(Error(text))
        if kind == "reference":
            return Area.parse(text)
        if kind == "name":
            return self.named(text.upper())
        if text != "(":
            raise FormulaError(f"unexpected {text!r} in {self.formula!r}")
        node = self.expression()
        self.expect(")")
        return node

    def named(self, name: str) -> Node:
        if not self.accept("("):
            return Constant(name == "TRUE" if name in ("TRUE", "FALSE") else Error.NAME)
        arguments: list[Node] = []
        while not self.accept(")"):
            if arguments:
                self.expect(",")
            arguments.append(self.expression())
        return Call(name, tuple(arguments))
