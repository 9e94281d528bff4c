"""Formula text at the level of tokens."""

import re
from typing import NamedTuple

from .refs import shift_reference

_CELL = r"\$?[A-Za-z]{1,3}\$?[0-9]+"
_TOKEN = re.compile(
    rf"""
      (?P<space>\s+)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<text>"(?:[^"]|"")*")
    | (?P<error>\#REF!)
    | (?P<reference>{_CELL}(?::{_CELL})?(?![\w(]))
    | (?P<name>[A-Za-z_]\w*)
    | (?P<symbol><=|>=|<>|[-+*/^%&=<>(),])
    """,
    re.VERBOSE,
)


class FormulaError(ValueError):
    """A formula is not well formed."""


class Token(NamedTuple):
    kind: str
    text: str


def tokenize(formula: str) -> list[Token]:
    """Split a formula into tokens, white space included."""
    tokens = []
    position = 0
    while position < len(formula):
        match = _TOKEN.match(formula, position)
        if not match:
            raise FormulaError(f"unexpected {formula[position]!r} in {formula!r}")
        tokens.append(Token(str(match.lastgroup), match[0]))
        position = match.end()
    return tokens


def shift_formula(formula: str, rows: int, columns: int) -> str:
    """Rewrite a formula for a cell that lies ``rows`` down and ``columns`` to the right."""
    return "".join(
        shift_reference(token.text, rows, columns) if token.kind == "reference" else token.text
        for token in tokenize(formula)
    )
