"""Package names and requirements on them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .errors import ParseError
from .ranges import Range

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?")


def canonical_name(name: str) -> str:
    """Return the one spelling under which a package is known."""
    if not _NAME.fullmatch(name):
        raise ParseError(f"not a package name: {name!r}")
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class Requirement:
    """A package and the versions of it that will do."""

    name: str
    range: Range

    @classmethod
    def parse(cls, text: str) -> Requirement:
        """Read a requirement such as ``log >=1.2, <2``."""
        text = text.strip()
        match = _NAME.match(text)
        if not match:
            raise ParseError(f"a requirement must start with a package name: {text!r}")
        return cls(canonical_name(match[0]), Range.parse(text[match.end() :]))

    def __str__(self) -> str:
        return f"{self.name} {self.range}"


def parse_requirements(texts: Iterable[str]) -> tuple[Requirement, ...]:
    if isinstance(texts, str):
        raise TypeError(f"expected a list of requirements, got the string {texts!r}")
    return tuple(Requirement.parse(text) for text in texts)
