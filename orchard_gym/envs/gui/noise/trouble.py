"""How a browser's driver goes wrong, and how a careful agent gets over it."""

import contextlib
from collections.abc import Collection
from typing import TYPE_CHECKING

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.errors import ToolError
from orchard_gym.core.seam import Proceed
from orchard_gym.core.trouble import KINDS
from orchard_gym.envs.gui import observation
from orchard_gym.envs.gui.browser.session import Sight
from orchard_gym.envs.gui.display import look_alike
from orchard_gym.envs.gui.noise import claims, driver_talk

if TYPE_CHECKING:
    from orchard_gym.envs.gui.noise.env import DisturbableEnv

LOOK = Call("wait", {"seconds": 0})  # every action format reads it, and it takes none of the page's time
_FILLS = (0, 128)  # what decoders leave where an image's data ran out


class DriverTrouble:
    """The screenshot always tells whether an input took effect.

    So the pilot, which gives a call again until it has run, does as an agent would that goes by it.
    """

    kinds = KINDS

    def __init__(self, env: "DisturbableEnv") -> None:
        self.env = env
        self._expected: Collection[str] = ()
        self._gave_input = False
        self._rests_until = 0  # the first step whose screenshot may be false again

    # The noise.

    def options(self, call: Call) -> Collection[str]:
        env = self.env
        if call.name == "done" or call.name not in env._tools():
            return ()
        if not self._may_falsify():
            return ("failure", "redundant")
        return KINDS if env._is_input(call) and env._is_only_call else ("failure", "incomplete", "redundant")

    def disturb(self, call: Call, proceed: Proceed, strike: Strike) -> Result:
        if strike.kind == "failure":
            return self._fail(call, proceed, strike)
        if strike.kind == "misleading" and (claim := self._drop_silently(call, strike)):
            return claim
        env, result = self.env, proceed(call)
        if result.is_error or env._world_has_ended():
            return result
        if strike.kind == "redundant":
            shown, count = env._display.shown, strike.rng.randint(strike.level, 3 * strike.level)
            lines = driver_talk.chatter(shown.tabs[shown.active][1], count, strike.rng)
            strike.detail = "The console's and the network's log came with it."
            return Result("\n".join([result.content, *lines]))
        if strike.kind == "incomplete":
            self._cut_screenshot(strike)
        elif not self._is_as_shown() and strike.afford(1):
            env._display.lags, strike.detail = True, "It ran, but the screenshot is from before."
            self._rest()
        return result

    def _fail(self, call: Call, proceed: Proceed, strike: Strike) -> Result:
        env, rng = self.env, strike.rng
        if not strike.afford(1):
            return proceed(call)
        may_time_out = rng.random() < (1 + strike.level) / 5 and env._is_input(call) and env._is_only_call
        if may_time_out and self._is_as_shown():
            # A screen that has changed then means that it ran, and one that has not that it did not.
            if rng.random() < 0.5:
                result = proceed(call)
                if result.is_error or env._world_has_ended() or self._is_as_shown():
                    return result
                strike.detail = "It ran, but its reply was lost."
            else:
                env._charge_if_unrun()
                strike.detail = "It got no answer, and did not run." if self._is_as_shown() else ""
            if strike.detail:
                env._display.is_evidence = True
                return driver_talk.timeout(call, rng)
        strike.detail = "It did not run."
        return driver_talk.refusal(call, rng)

    def _drop_silently(self, call: Call, strike: Strike) -> Result | None:
        env, claim = self.env, None
        if strike.rng.random() < strike.level / 4 and self._is_as_shown():
            with contextlib.suppress(ToolError):
                arguments = env._tools()[call.name].check(call.arguments)
                claim = claims.claim_for(call.name, arguments, env._display.shown.view, env._screen)
        if claim is None or not strike.afford(2):
            return None
        env._display.is_evidence, strike.detail = True, "It did not run, though the result says so."
        self._rest()
        return Result(claim)

    def _cut_screenshot(self, strike: Strike) -> None:
        env, rng = self.env, strike.rng
        if not self._ends_in_fill(env._display.shown) and strike.afford(1):
            lost = rng.uniform(0.2 * strike.level - 0.05, 0.2 * strike.level + 0.2)
            env._display.cut = round(env._screen.height * (1 - lost)), rng.choice(_FILLS)
            strike.detail = f"The lower {lost:.0%} of the screenshot is missing."
            self._rest()

    def _may_falsify(self) -> bool:
        return self.env._running_episode().steps >= self._rests_until

    def _rest(self) -> None:
        """The next look is true."""
        self._rests_until = self.env._running_episode().steps + 2

    def _is_as_shown(self) -> bool:
        return look_alike(self.env._look(), self.env._display.shown)

    # The careful agent.

    def be_careful(self, kinds: Collection[str], length: int) -> int:
        self._expected = kinds
        return length // 4 if "misleading" in kinds else 0

    def saw(self, call: Call, result: Result) -> None:
        self._gave_input = self.env._is_input(call) and not result.is_error

    def next_call(self, planned: Call) -> Call:
        """It looks again only if input seems to have done nothing, or the screenshot breaks off."""
        shown, before = self.env._display.shown, self.env._display.before
        if "misleading" in self._expected and self._gave_input and look_alike(shown, before):
            return LOOK
        if "incomplete" in self._expected and self._ends_in_fill(shown) and not self._ends_in_fill(before):
            return LOOK
        return planned

    def _ends_in_fill(self, sight: Sight) -> bool:
        last_row = observation.image_of(sight, self.env._screen, marks=False)[-1]
        return any((last_row == fill).all() for fill in _FILLS)
