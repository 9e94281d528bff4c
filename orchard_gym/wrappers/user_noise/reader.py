"""The careful agent that the reference solution plays. It knows only the texts that it was shown."""

from dataclasses import dataclass, field

from orchard_gym.wrappers.user_noise.debts import IN_FULL, NOTHING_TO_ADD
from orchard_gym.wrappers.user_noise.vagueness import ALL_PHRASES

_LOWERED = tuple(map(str.lower, ALL_PHRASES))
_CONFIRM = "Before I start: is your message complete, and is everything in it right?"


@dataclass(slots=True)
class Reader:
    """It reads only when asked for its question, so other agents' episodes do not pay for it."""

    _unread: list[tuple[str, bool]] = field(default_factory=list)  # with whether it is an answer
    _doubts: list[str] = field(default_factory=list)
    _must_confirm: bool = False

    def saw_message(self, text: str, *, may_be_vague: bool, must_confirm: bool) -> None:
        self._must_confirm |= must_confirm
        if may_be_vague:
            self._unread.append((text, False))

    def saw_answer(self, text: str) -> None:
        self._must_confirm = False
        if self._unread or self._doubts:
            self._unread.append((text, True))

    def question(self) -> str | None:
        for text, is_answer in self._unread:
            lowered = text.lower()
            if not is_answer:
                self._doubts += [each for each in _LOWERED if each in lowered and each not in self._doubts]
            elif NOTHING_TO_ADD in text or IN_FULL in text:
                self._doubts = []
            else:
                self._doubts = [each for each in self._doubts if each not in lowered]
        self._unread.clear()
        if self._doubts:
            return "What do you mean by " + " and by ".join(f'"{each}"' for each in self._doubts) + "?"
        return _CONFIRM if self._must_confirm else None
