"""Splits template source into text, outputs and tags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .errors import TemplateSyntaxError

_OPENER = re.compile(r"(\{[{%#])(-?)")
_CODE = r"""((?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"'])*?)"""
_REST = {
    "{{": re.compile(_CODE + r"(-?)\}\}", re.DOTALL),
    "{%": re.compile(_CODE + r"(-?)%\}", re.DOTALL),
    "{#": re.compile(r"(.*?)(-?)#\}", re.DOTALL),
}
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Token:
    """A piece of source. Its kind is "text", "output" or "tag"."""

    kind: str
    value: str
    line: int


def tokenize(source: str) -> Iterator[Token]:
    """Yield the tokens of a template, without comments and trimmed whitespace."""
    position, line = 0, 1
    while opener := _OPENER.search(source, position):
        text = source[position : opener.start()]
        yield Token("text", text.rstrip() if opener[2] else text, line)
        line += text.count("\n")
        rest = _REST[opener[1]].match(source, opener.end())
        if rest is None:
            raise TemplateSyntaxError(f"{opener[1]} is never closed", line)
        if opener[1] != "{#":
            yield Token("output" if opener[1] == "{{" else "tag", rest[1].strip(), line)
        position = rest.end()
        if rest[2] and (space := _SPACE.match(source, position)):
            position = space.end()
        line += source.count("\n", opener.start(), position)
    yield Token("text", source[position:], line)
