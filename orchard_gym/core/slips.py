"""Which field an unknown name was meant to be, if any."""

import difflib
import functools
import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+")
# They say what form a value has, and not what it is.
_FILLER = re.compile(r"event|ids?|list|tests|on|in|s|ms|secs?|seconds|mins?|minutes")


def _words(name: str) -> list[str]:
    words = ["to" if word == "2" else word.lower() for word in _WORD.findall(name)]
    return [word for word in words if not _FILLER.fullmatch(word)]


def _abbreviates(short: str, word: str) -> bool:
    letters = iter(word)
    return short[0] == word[0] and all(letter in letters for letter in short)


@functools.lru_cache(maxsize=1024)
def resembled(name: str, fields: tuple[str, ...]) -> str | None:
    """The field that is spelt nearly so, or whose several words `name` shortens, as `p2p` does."""
    by_lower_case = {field.lower(): field for field in fields}
    if close := difflib.get_close_matches(name.strip().lower(), by_lower_case, cutoff=0.85):
        return by_lower_case[close[0]]
    given = _words(name)
    for field in fields:
        if 1 < len(given) == len(words := _words(field)) and all(map(_abbreviates, given, words)):
            return field
    return None


@functools.lru_cache(maxsize=1024)
def reworded(name: str, wordings: tuple[tuple[str, str], ...]) -> str | None:
    """The first field whose pattern fits every word: `depends_on` is a slip, `dependency_note` is none."""
    words = _words(name)
    for field, pattern in wordings:
        if words and all(re.fullmatch(pattern, word) for word in words):
            return field
    return None
