"""What the user has yet to tell the agent, and the words in which they do."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from orchard_gym.core.tools import to_text
from orchard_gym.wrappers.user_noise.details import Swap
from orchard_gym.wrappers.user_noise.vagueness import asked_about

NOTHING_TO_ADD = "I have nothing to add to what I've told you."
IN_FULL = "To be safe, here is my whole message as it should have read:"


@dataclass(slots=True)
class Debt:
    """A message that was not shown as the user wrote it.

    Attributes:
        swaps: The details that are still withheld, or the one that is wrong.
        correction: Empty where details are withheld.
        wait: The steps until the correction comes by itself.
        is_piecemeal: Whether a question gets only the details that it is about.
        restates: Whether the whole original comes with the answer, since a model may have lost some of it.
    """

    original: str
    shown: str
    swaps: list[Swap] = field(default_factory=list)
    correction: str = ""
    wait: int = 0
    is_piecemeal: bool = False
    restates: bool = False

    def settle(self, swaps: list[Swap]) -> list[str]:
        """The paragraphs that give these details."""
        self.swaps = [swap for swap in self.swaps if swap not in swaps]
        said = [self.correction] if self.correction else [_meaning(swap, self.shown) for swap in swaps]
        return [*said, IN_FULL, self.original] if self.restates else said


def answer(question: str, debts: list[Debt]) -> list[str]:
    """The paragraphs of the reply. Debts that it settles are left without swaps."""
    piecemeal = [(debt.original, swap) for debt in debts if debt.is_piecemeal for swap in debt.swaps]
    wanted = asked_about(question, piecemeal) if piecemeal else []
    said = []
    for debt in debts:
        if swaps := [swap for swap in debt.swaps if not debt.is_piecemeal or swap in wanted]:
            said += debt.settle(swaps)
    return said or [NOTHING_TO_ADD]


def as_shown(content: str, debts: list[Debt]) -> str:
    """A tool's result that quotes the user, with their messages as the agent was shown them."""
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return _quoted(content, debts)  # type: ignore[no-any-return]
    if (changed := _quoted(value, debts)) == value:
        return content
    return json.dumps(changed, ensure_ascii=False) if isinstance(changed, str) else to_text(changed)


def _quoted(value: Any, debts: list[Debt]) -> Any:
    if isinstance(value, dict):
        return {key: _quoted(item, debts) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item, debts) for item in value]
    for debt in debts if isinstance(value, str) else ():
        if debt.original in value:
            value = value.replace(debt.original, debt.shown)
        elif value in debt.original:  # such as the text without its attachments, or one of those
            for detail, shown in debt.swaps:
                value = shown.join(re.split(rf"(?<!\w){re.escape(detail.text)}(?!\w)", value))
    return value


def _meaning(swap: Swap, message: str) -> str:
    detail, shown = swap
    is_named = shown.lower() in message.lower()  # a model may have put it another way
    if detail.kind == "example":
        place = f'where I wrote "{shown}"' if is_named else "in my message"
        return f"This belongs {place}:\n\n{detail.text}"
    if is_named and len(detail.places) > 1:  # the places may be about different things
        return f'Each time, by "{shown}" I mean {detail.text}'
    return f'By "{shown}" I mean {detail.text}' if is_named else f"What I left out is {detail.text}"
