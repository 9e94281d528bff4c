"""Ordered collections of named values in which a name may repeat."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


class Fields:
    """The fields of a query string or a form."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._pairs = list(pairs)

    def _key(self, name: str) -> str:
        return name

    def get_all(self, name: str) -> list[str]:
        return [value for key, value in self._pairs if self._key(key) == self._key(name)]

    def get(self, name: str, default: str | None = None) -> str | None:
        """Return the first value under ``name``."""
        values = self.get_all(name)
        return values[0] if values else default

    def items(self) -> list[tuple[str, str]]:
        return list(self._pairs)

    def __getitem__(self, name: str) -> str:
        value = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: str) -> bool:
        return bool(self.get_all(name))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._pairs!r})"


def parse_fields(encoded: str) -> Fields:
    """Decode ``a=1&b=2``."""
    return Fields(parse_qsl(encoded, keep_blank_values=True))


class Headers(Fields):
    """HTTP headers. Names keep their spelling but are looked up without regard to case."""

    def __init__(self, source: HeaderSource = None) -> None:
        super().__init__()
        if source is not None:
            for name, value in source.items():
                self.add(name, value)

    def _key(self, name: str) -> str:
        return name.lower()

    def add(self, name: str, value: str) -> None:
        """Append a header, keeping any others of that name."""
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError(f"invalid header name: {name!r}")
        if "\r" in value or "\n" in value:
            raise ValueError(f"the value of {name} contains a line break")
        self._pairs.append((name, value))

    def setdefault(self, name: str, value: str) -> None:
        if name not in self:
            self.add(name, value)

    def __setitem__(self, name: str, value: str) -> None:
        """Replace every header of that name."""
        self.add(name, value)
        self._pairs[:-1] = [pair for pair in self._pairs[:-1] if self._key(pair[0]) != self._key(name)]


HeaderSource = Headers | Mapping[str, str] | None
