"""The built-in filters."""

import html
from collections.abc import Callable, Iterable
from typing import Any


class Markup(str):
    """Text that is HTML already, and is printed as it is."""


def to_text(value: object) -> str:
    """Convert a value to the text it prints as."""
    return "" if value is None else str(value)


def escape(value: object) -> Markup:
    """Make a value safe to put in HTML."""
    return value if isinstance(value, Markup) else Markup(html.escape(to_text(value)))


def default(value: object, fallback: object) -> object:
    """Supply a fallback."""
    return fallback if value is None else value


def truncate(value: object, limit: int, end: str = "...") -> str:
    """Shorten text to at most `limit` characters."""
    text = to_text(value)
    if len(text) <= limit:
        return text
    return (text[: max(limit - len(end), 0)] + end)[:limit]


def join(values: Iterable[object] | None, separator: str = "") -> str:
    """Put items together with a separator between them."""
    items = list(values or ())
    if any(isinstance(part, Markup) for part in [separator, *items]):
        return Markup(escape(separator).join(map(escape, items)))
    return separator.join(map(to_text, items))


BUILT_IN: dict[str, Callable[..., Any]] = {
    "default": default,
    "escape": escape,
    "join": join,
    "length": lambda value: 0 if value is None else len(value),
    "lower": lambda value: to_text(value).lower(),
    "safe": lambda value: Markup(to_text(value)),
    "truncate": truncate,
    "upper": lambda value: to_text(value).upper(),
}
