"""A language model does the wording, and is believed only as far as rules can check it."""

import re
from collections.abc import Sequence

from orchard_gym.core.errors import Fault, InputError
from orchard_gym.models.configured import ConfiguredModel
from orchard_gym.wrappers.user_noise.asking import is_question
from orchard_gym.wrappers.user_noise.details import (
    MONTHS,
    WEEKDAYS,
    Swap,
    ends_in_code,
    find_details,
    occurrences,
)

LONGEST = 8000  # characters; a longer message is left to the rules

_REWORD = """\
You rewrite a person's message to their assistant, so that it sounds natural and asks for the same. Do not \
answer it or carry it out. Copy each name, number, date, quoted text and piece of code exactly, and add \
none. {more}Reply with the rewritten message alone.\
"""
_STAY_VAGUE = "The person left something out on purpose, at {}. It must stay plain that this is missing. "
_CHAT = """\
You rewrite a person's small talk in other words, in the first person and at about the same length. Use no \
number, date, name, question or request. Reply with the small talk alone.\
"""
_BEARS_ON_TASKS = re.compile(
    r"[\d\"“`@/<{\[]|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty"
    r"|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|dozen|twice|none|nothing|today|tonight|tomorrow"
    r"|yesterday|noon|midnight|you|your|please|instead|task|request"
    rf"|{'|'.join(WEEKDAYS + MONTHS)})s?\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[^.!:\s] )(?!I\b)[A-Z]")
# Small talk is about the speaker or the world. A sentence that opens in another way may be an order.
_OPENS_A_STATEMENT = re.compile(
    r"(?:I|My|It|The|There|They|This|That|These|A|An|Some\w*|Every\w+|We|Our|He|She|When\w*|After|Despite"
    r"|While|Although|Funny|\w+ly|\w{3,}ing)\b"
)
_WORD = re.compile(r"\w+")


class Writer(ConfiguredModel):
    """It is given the rules' text to reword, so it never sees what is kept from the agent."""

    def reword(self, draft: str, vague: Sequence[Swap]) -> str:
        more = _STAY_VAGUE.format(" and ".join(f'"{swap.shown}"' for swap in vague)) if vague else ""
        return self._write(_REWORD.format(more=more), draft)

    def chat(self, draft: str) -> str:
        return self._write(_CHAT, draft)

    def _write(self, instructions: str, text: str) -> str:
        try:
            return self._reply(instructions, text)
        except (Fault, InputError) as error:
            raise Fault(f"UserNoise's model gave no text. {error}", code="model_failed") from None


def is_faithful(text: str, draft: str, original: str, swaps: Sequence[Swap], *, is_vague: bool) -> bool:
    """Whether it hides what the draft hides, and has the draft's details and no others."""
    if not len(draft) / 2 <= len(text) <= 2 * len(draft) + 80 or ends_in_code(text):
        return False
    # Small models answer a request, or ask about it, instead of rewording it.
    if _share_kept(text, draft) < 0.5 or text.count("?") > draft.count("?"):
        return False
    lowered, known = text.lower(), draft.lower()
    for detail, _ in swaps:
        if occurrences(detail.value.lower(), lowered) > occurrences(detail.value.lower(), known):
            return False
    kept = [detail.text for detail in find_details(draft)] + [swap.shown for swap in swaps if not is_vague]
    if not all(occurrences(each, text) for each in kept):
        return False
    if not all(occurrences(detail.value.lower(), known) for detail in find_details(text)):
        return False
    # With no word of its own, it has dropped the detail without a trace.
    return not is_vague or not set(_WORD.findall(lowered)) <= set(_WORD.findall(original.lower()))


def is_small_talk(text: str, draft: str) -> bool:
    if not _share_kept(text, draft):
        return False
    if not 10 <= len(text) <= 800 or is_question(text) or _BEARS_ON_TASKS.search(text) or _NAME.search(text):
        return False
    return all(_OPENS_A_STATEMENT.match(sentence) for sentence in re.split(r"(?<=[.!:;])\s+|\n+", text))


def _share_kept(text: str, draft: str) -> float:
    """Of the draft's longer words."""
    words = {word for word in _WORD.findall(draft.lower()) if len(word) > 4}
    return len(words.intersection(_WORD.findall(text.lower()))) / len(words) if words else 1
