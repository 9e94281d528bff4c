"""One user message, as each kind of noise tells it."""

import functools
import itertools
from collections.abc import Collection
from dataclasses import dataclass, field

from orchard_gym.core.capabilities import Strike
from orchard_gym.wrappers.user_noise import chatter, mistakes, rewording
from orchard_gym.wrappers.user_noise.debts import Debt
from orchard_gym.wrappers.user_noise.details import Detail, Swap, ends_in_code, find_details, swapped
from orchard_gym.wrappers.user_noise.rewording import Writer
from orchard_gym.wrappers.user_noise.vagueness import vague_swaps


@dataclass
class Retelling:
    """Each kind's method either fills in `strike.detail` and the fields below, or changes nothing.

    Attributes:
        recorded: In a replay, the model's text from the trace, which is empty if it was not accepted.
        core: The request itself, as it is shown. `before` and `after` are the sentences around it.
        models_text: What the model wrote, if that was accepted.
    """

    original: str
    writer: Writer | None = None
    recorded: str | None = None
    core: str = ""
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    debt: Debt | None = None
    models_text: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (" ".join(self.before), self.core, self._ending)))

    @property
    def _ending(self) -> str:
        is_correction = self.core != self.original
        return ("\n\n" if is_correction else " ").join(self.after)

    @functools.cached_property
    def _details(self) -> list[Detail]:
        return find_details(self.original)

    def withhold(self, strike: Strike, used: Collection[str]) -> None:
        swaps = []
        for swap in itertools.islice(
            vague_swaps(self.original, self._details, used, strike.rng), strike.level
        ):
            if not strike.afford(1):  # each may take a question of its own
                break
            swaps.append(swap)
        if swaps:
            swaps.sort(key=lambda swap: swap.detail.places)
            self.debt = self._swap(swaps, is_vague=True)
            self.debt.is_piecemeal = strike.level > 1 and not self.debt.restates
            strike.detail = f"Withheld: {'; '.join(swap.detail.text for swap in swaps)}"

    def mistake(self, strike: Strike, *, may_be_late: bool) -> None:
        """A late correction takes no step beyond the one that a careful agent spends on confirming."""
        is_late = strike.level > 1 and may_be_late
        if not is_late and ends_in_code(self.original):
            return
        if swap := mistakes.mistake(self.original, self._details, strike.rng):
            debt = self._swap([swap], is_vague=False)
            debt.correction = mistakes.correction(swap, strike.rng)
            if is_late:
                self.debt, debt.wait = debt, strike.rng.randint(1, 2 * strike.level - 2)
            else:
                self.after = debt.settle([swap])
            strike.detail = f"Wrote {swap.shown} for {swap.detail.text}"

    def chat(self, strike: Strike) -> None:
        self.core, may_follow = self.original, not ends_in_code(self.original)
        self.before, self.after = chatter.around(strike.level, strike.rng, may_follow=may_follow)
        if self.writer and self._has_chatted(" ".join(chatter.remarks(strike.level, strike.rng))):
            self.before, self.after = ([self.models_text], []) if self.before else ([], [self.models_text])
        strike.detail = "Added off-topic talk."

    def interject(self, strike: Strike) -> None:
        """For an empty original: talk that is a message of its own."""
        said = chatter.remarks(strike.rng.randint(1, 2), strike.rng)
        said = [self.models_text] if self._has_chatted(" ".join(said)) else said
        self.before = [*said, chatter.unprompted(strike.rng)]
        strike.detail = "Sent an off-topic message."

    def _has_chatted(self, draft: str) -> bool:
        if self.writer:
            text = self.writer.chat(draft) if self.recorded is None else self.recorded
            self.models_text = text if rewording.is_small_talk(text, draft) else ""
        return bool(self.models_text)

    def _swap(self, swaps: list[Swap], *, is_vague: bool) -> Debt:
        draft = swapped(self.original, swaps)
        writer = self.writer if len(self.original) <= rewording.LONGEST else None
        if writer:
            text = writer.reword(draft, swaps if is_vague else ()) if self.recorded is None else self.recorded
            if rewording.is_faithful(text, draft, self.original, swaps, is_vague=is_vague):
                self.models_text = text
        self.core = self.models_text or draft
        return Debt(self.original, self.core, swaps, restates=writer is not None)
