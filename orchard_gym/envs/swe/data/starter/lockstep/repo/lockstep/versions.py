"""Semantic versions and their order."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import total_ordering

from .errors import ParseError

_NUMBER = r"(0|[1-9][0-9]*)"
_LABEL = r"([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL})?(?:\+{_LABEL})?")


@total_ordering
@dataclass(frozen=True)
class Version:
    major: int
    minor: int = 0
    patch: int = 0
    prerelease: tuple[str, ...] = ()
    build: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> Version:
        match = _VERSION.fullmatch(text.strip())
        if not match:
            raise ParseError(f"not a version: {text!r}")
        major, minor, patch, label, build = match.groups()
        prerelease = tuple(label.split(".")) if label else ()
        if any(re.fullmatch(r"0[0-9]+", part) for part in prerelease):
            raise ParseError(f"leading zero in the prerelease of {text!r}")
        return cls(int(major), int(minor), int(patch), prerelease, build or "")

    @property
    def core(self) -> tuple[int, int, int]:
        return self.major, self.minor, self.patch

    def bump(self, position: int) -> Version:
        """Return the start of the next major (0), minor (1) or patch (2) series."""
        numbers = list(self.core)
        numbers[position:] = [numbers[position] + 1, 0, 0]
        return Version(numbers[0], numbers[1], numbers[2])

    def _sort_key(self) -> tuple[object, ...]:
        label = [(0, int(part)) if part.isdigit() else (1, part) for part in self.prerelease]
        return self.core, not self.prerelease, label

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, Version):
            return NotImplemented
        return self._sort_key() < other._sort_key()

    def __str__(self) -> str:
        text = f"{self.major}.{self.minor}.{self.patch}"
        if self.prerelease:
            text += "-" + ".".join(self.prerelease)
        return f"{text}+{self.build}" if self.build else text
