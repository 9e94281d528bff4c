"""Whether a value was said to the customer, and how the reference solution says it."""

import re
from collections.abc import Iterable, Sequence

from orchard_gym.core.messages import clip
from orchard_gym.envs.claw.verifier.facts import Fact, mentions
from orchard_gym.envs.claw.verifier.stance import Claims

_LONGEST = 20_000  # of one message
# Longer runs of digits, and those that start with a zero, are ids.
_AMOUNT = re.compile(r"\$?((?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,7}|0)(?:\.\d+)?)")
_UNIT_START = re.compile(r"(?<=\d) ?(?=[^\W\d])")
_TO_TELL = re.compile(r"\w+ should (?:tell the \w+|provide) (?:that )?(.+)", re.DOTALL)


def unsaid(values: Sequence[str], messages: Iterable[str]) -> list[str]:
    texts = [Claims(clip(message, _LONGEST)) for message in messages] if values else []
    return [
        value for value in values if not any(_says(text, fact) for fact in _facts(value) for text in texts)
    ]


def closing_words(values: Sequence[str], assertions: Sequence[str]) -> str:
    """What the assertions want said, then any value that those leave out."""
    told = [_addressed(match[1]) for match in map(_TO_TELL.fullmatch, assertions) if match]
    told += [f"You asked for this: {value}." for value in unsaid(values, told)]
    return "\n".join(["I have done all that I can for you.", *told])


def _addressed(clause: str) -> str:
    text = re.sub(r"\btheir\b", "your", re.sub(r"\bthey\b", "you", clause))
    return text[0].upper() + text[1:]


def _facts(value: str) -> list[Fact]:
    if amount := _AMOUNT.fullmatch(value.strip()):
        number = float(amount[1].replace(",", ""))
        return [Fact(number=number), Fact(number=-number)]  # a refund may be written as a negative price
    wordings = {value, _UNIT_START.sub(" ", value), _UNIT_START.sub("", value)}
    if re.search(r"[a-z]{3}$", value):  # "20 hours" and "a 20-hour battery"
        wordings |= {each.removesuffix("s") + ending for each in wordings for ending in ("", "s")}
    return [Fact(text=tuple(sorted(wordings)))]


def _says(text: Claims, fact: Fact) -> bool:
    return any(not each.is_vague and not text.is_denied(each) for each in mentions(text, fact))
