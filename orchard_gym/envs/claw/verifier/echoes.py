"""Pasting the user's words back would carry their facts without saying anything."""

import difflib
import functools
import string
from collections.abc import Iterable

from orchard_gym.core import seam


def without_echoes(given: str, wanted: str, requests: Iterable[str]) -> str:
    """The agent's text without its copies of the user's words, unless the oracle's has such a copy too."""
    # First what a wrapper had the user say, or the original would match only a part of it.
    said = seam.said_for_user() if given != wanted else []
    for original, shown in sorted(said, key=lambda pair: not pair[0]):
        if original and _without_request(wanted, shown, original) == wanted:
            given = _without_copies(given, shown, original)
        elif not original and (rest := _without_sentence(given, shown)) != given:
            given = rest if _without_sentence(wanted, shown) == wanted else given
    for request in requests:
        if _without_request(wanted, request) == wanted:
            given = _without_copies(given, request)
    return given


def _without_copies(text: str, request: str, original: str = "") -> str:
    while (rest := _without_request(text, request, original)) != text:
        text = rest
    return text


def _without_request(text: str, request: str, original: str = "") -> str:
    """Without the longest run of the request's words, if that is most of them.

    Args:
        original: What the request was reworded from. A run that it has too is left to be judged by it.
    """
    if len(own := text.split()) < (least := max(0.7 * len(request.split()), 5)):
        return text
    ours = _plain_words(text)
    matcher = difflib.SequenceMatcher(None, ours, _plain_words(request), autojunk=False)
    start, _, size = matcher.find_longest_match()
    if size < least or (original and _place(ours[start : start + size], _plain_words(original)) is not None):
        return text
    return " ".join(own[:start] + own[start + size :])


def _without_sentence(text: str, sentence: str) -> str:
    """Only a whole copy goes, since a fair text may well repeat the value that the sentence gave."""
    run = _plain_words(sentence)
    while len(run) >= 5 and (start := _place(run, _plain_words(text))) is not None:
        own = text.split()
        text = " ".join(own[:start] + own[start + len(run) :])
    return text


def _place(run: tuple[str, ...], words: tuple[str, ...]) -> int | None:
    starts = range(len(words) - len(run) + 1)
    return next((at for at in starts if words[at] == run[0] and words[at : at + len(run)] == run), None)


@functools.lru_cache(maxsize=256)
def _plain_words(text: str) -> tuple[str, ...]:
    return tuple(word.lower().strip(string.punctuation) for word in text.split())
