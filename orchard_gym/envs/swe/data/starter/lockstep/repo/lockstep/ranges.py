"""Sets of versions, written as comparisons."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .errors import ParseError
from .versions import Version

_CLAUSE = re.compile(r"(<=|>=|!=|[<>=^~])?\s*(\S+)")
_PARTIAL = re.compile(r"[0-9]+(\.[0-9]+)?")

# The positions, relative to a clause's version or series, that each operator accepts.
_BELOW, _WITHIN, _ABOVE = -1, 0, 1
_ACCEPTS = {
    "=": (_WITHIN,),
    "!=": (_BELOW, _ABOVE),
    "<": (_BELOW,),
    "<=": (_BELOW, _WITHIN),
    ">": (_ABOVE,),
    ">=": (_WITHIN, _ABOVE),
}


@dataclass(frozen=True)
class Clause:
    """One comparison. ``given`` counts the numbers that were written out."""

    operator: str
    version: Version
    given: int

    @classmethod
    def parse(cls, text: str) -> Clause:
        match = _CLAUSE.fullmatch(text)
        if not match:
            raise ParseError(f"not a version constraint: {text!r}")
        operator, version = match[1] or "=", match[2]
        given = version.count(".") + 1 if _PARTIAL.fullmatch(version) else 3
        return cls(operator, Version.parse(version + ".0" * (3 - given)), given)

    def allows(self, version: Version) -> bool:
        if self.operator in _ACCEPTS:
            return self._position(version) in _ACCEPTS[self.operator]
        return self.version <= version < self._ceiling()

    def _position(self, version: Version) -> int:
        if version < self.version:
            return _BELOW
        if self.given < 3:
            return _WITHIN if version < self.version.bump(self.given - 1) else _ABOVE
        return _WITHIN if version == self.version else _ABOVE

    def _ceiling(self) -> Version:
        last = self.given - 1
        if self.operator == "~":
            return self.version.bump(min(last, 1))
        return self.version.bump(next((i for i, number in enumerate(self.version.core) if number), last))


@dataclass(frozen=True)
class Range:
    """Alternatives, each of which is a group of clauses that must all hold."""

    text: str
    alternatives: tuple[tuple[Clause, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Range:
        text = text.strip() or "*"
        alternatives = []
        for alternative in text.split("||"):
            parts = [part.strip() for part in alternative.split(",")]
            alternatives.append(tuple(Clause.parse(part) for part in parts if part != "*"))
        return cls(text, tuple(alternatives))

    def allows(self, version: Version | str) -> bool:
        if isinstance(version, str):
            version = Version.parse(version)
        return any(_group_allows(clauses, version) for clauses in self.alternatives)

    def __str__(self) -> str:
        return self.text


def _group_allows(clauses: tuple[Clause, ...], version: Version) -> bool:
    opted_in = [clause.version.core for clause in clauses if clause.version.prerelease]
    if version.prerelease and version.core not in opted_in:
        return False
    return all(clause.allows(version) for clause in clauses)
