"""Check a reply whose answer is a number, or a code that ends in one."""

import re
import unicodedata

_NUMBER = re.compile(r"((?<![\w-])[-−])?([0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(\.[0-9]+)?")
_HARMLESS = re.compile(r"\border no\b|^no\. (?=#?([a-z]+-)?[0-9])|\bno other\b")
_DENIAL = re.compile(
    r"n['’]t\b|\b(no|not|nope|none|never|neither|nor|cannot|unable|unknown|wrong|incorrect|false|except"
    r"|(other|rather) than|instead of|anything but|isnt|wasnt|cant|dont)\b|≠|!="
)
_HEDGE = re.compile(r"\b(or|either|maybe|perhaps|possibly|guess|guessing|unsure)\b")
_BOUND = re.compile(r"(\b(than|above|below|over|under|between|at least|at most|up to)|[<≤≥]|(?<![-=])>) ?$")
_SCALE = re.compile(r" ?(%|\+|(k|m|percent|hundred|thousand|million|billion)\b)")


def flaw_in(reply: str, answer: str, question: str) -> str | None:
    """Why the reply does not give the answer, if it does not. A code's letters may be left out."""
    text = _HARMLESS.sub(" ", _plain(reply).replace(_plain(question), " "))
    digits = answer.rpartition("-")[2]
    # Other figures, such as an order's total, are never as long as the answer.
    candidates = [found for found in _NUMBER.finditer(text) if len(found[2].replace(",", "")) == len(digits)]
    matches = [found for found in candidates if _is_exactly(found, digits)]
    if not matches:
        return f"the reply does not give {answer}"
    if len(matches) < len(candidates) or _HEDGE.search(text):
        return f"the reply does not settle on {answer}"
    if _DENIAL.search(text):
        return f"the reply gives {answer} with a denial"
    if all(_BOUND.search(text[: found.start()]) for found in matches):
        return f"the reply gives {answer} only as a bound"
    return None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _is_exactly(found: re.Match[str], digits: str) -> bool:
    sign, whole, fraction = found.groups("")
    is_scaled = _SCALE.match(found.string, found.end())
    return whole.replace(",", "") == digits and not (sign or fraction.strip(".0") or is_scaled)
