"""The one place where wrappers reach into a step.

A wrapper's hooks travel with each `reset` and `step` that passes through it, in a context variable.
So they cross Gymnasium's own wrappers, and the inner env is the same with or without them.
"""

import functools
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, SupportsFloat

import gymnasium as gym

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.messages import Message
from orchard_gym.core.tasks import Verdict

Observation = dict[str, Any]
Info = dict[str, Any]
StepResult = tuple[Observation, SupportsFloat, bool, bool, Info]
AnyEnv = gym.Env[Any, Any]
Proceed = Callable[[Call], Result]

_passed_through: ContextVar["Hooks | None"] = ContextVar("orchard_hooks", default=None)
finishing: ContextVar[AnyEnv | None] = ContextVar("orchard_finishing", default=None)
# In a replay: the info that the running `reset` or `step` gave, for wrappers to take their measurements from.
recorded: ContextVar[Mapping[str, Any] | None] = ContextVar("orchard_recorded", default=None)


@dataclass(frozen=True)
class Limit:
    """A limit that was reached, and whether the work so far is scored. `name` becomes `info["limit"]`."""

    name: str
    reason: str
    score: bool = False


class Front:
    """No env, but it stands before one, which the `og.get_` functions then ask."""

    def _ask(self, question: Callable[[AnyEnv], Any]) -> Any:
        raise NotImplementedError


class Stream(random.Random):
    """Ten times as fast as NumPy's for single draws."""

    def __deepcopy__(self, memo: object) -> "Stream":
        twin = Stream(0)
        twin.setstate(self.getstate())
        return twin


class ToolWrapper(gym.Wrapper[Observation, str, Observation, str]):
    """A wrapper that changes calls and messages. Calls go from the outside in, results back out.

    Attributes:
        _layer: Hooks of a higher layer lie further out, whatever the wrappers' order.
        _idle_hooks: Hooks that it overrides, but that have nothing to do with its arguments.
        _makes_noise: Whether `info` gets the episode's `noise`.
        _due: When `_on_due` is to run, in simulated seconds since the episode began.
        _rng: This wrapper's own random stream, fixed by the episode's seed.
    """

    forkable = True
    _layer: ClassVar[int] = 0
    _idle_hooks: Collection[str] = ()
    _makes_noise: ClassVar[bool] = False
    _needs_reset: ClassVar[bool] = False
    _mark: object = None  # of the episode that it saw start
    _due = math.inf

    def __init__(self, env: AnyEnv) -> None:
        gym.Wrapper.__init__(self, env)
        self._base = env.unwrapped
        self._seed = ""

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        outer = _passed_through.get()
        token = _passed_through.set(self._hooks if outer is None else outer.around(self._hooks))
        try:
            return self._hooks.below.reset(seed=seed, options=options)
        finally:
            _passed_through.reset(token)

    def step(self, action: str) -> StepResult:
        hooks, outer = self._hooks, _passed_through.get()
        token = _passed_through.set(hooks if outer is None else outer.around(hooks))
        try:
            return hooks.below.step(action)
        finally:
            _passed_through.reset(token)

    @functools.cached_property
    def _hooks(self) -> "Hooks":
        """Its own and those of the wrappers right inside it, which a step can then leap over."""
        wrappers, below = [self], self.env
        while isinstance(below, ToolWrapper) and _only_has_hooks(type(below)):  # type: ignore[arg-type]
            wrappers.insert(0, below)
            below = below.env
        return Hooks(wrappers, below)

    @functools.cached_property
    def _rng(self) -> Stream:
        return Stream(self._seed)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_hooks"}

    def _on_reset(self) -> None:
        """Start an episode. The world is set up, and the agent has not yet been shown it."""

    def _on_opening(self, messages: list[Message]) -> None:
        """Read the first messages, before any wrapper changes them."""

    def _before_action(self, action: str) -> None:
        """Runs as a step begins, but not for `og.finish`."""

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        """Run a call by passing it, or another, to `proceed`; or answer it without."""
        return proceed(call)

    def _on_due(self) -> bool:
        """Act at the time `_due`, and move that on. True stops the clock there instead."""
        return True

    def _after_action(self) -> None:
        """Runs after a step's calls, before the world is looked at. Not once the episode has ended."""

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        """Change what the agent is told, before the text is made from it."""
        return messages

    def _limit_reached(self) -> Limit | None:
        """Asked before each call and after the step. A limit skips the calls and ends the episode."""
        return None

    def _on_verdict(self, verdict: Verdict) -> Verdict:
        return verdict

    def _on_observation(self, obs: Observation, info: Info) -> None:
        """Change the image or add to the info, last of all."""

    def _on_tools(self, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return schemas

    def _on_tool_names(self, names: list[str]) -> list[str]:
        """Agrees with `_on_tools`."""
        return names

    def _on_system_prompt(self, prompt: str) -> str:
        return prompt

    def _on_oracle_action(self, action: Call) -> Call:
        return action

    def _said_for_user(self) -> Iterable[tuple[str, str]]:
        """Each text of the user's with what was shown in its place. For added words, the first is empty."""
        return ()


@functools.cache
def _only_has_hooks(kind: type[ToolWrapper]) -> bool:
    return kind.step is ToolWrapper.step and kind.reset is ToolWrapper.reset


class Hooks:
    """Some wrappers of one env, innermost first. A step pays only for the hooks that they override."""

    def __init__(self, wrappers: Iterable[ToolWrapper], below: Any = None) -> None:
        self.wrappers = sorted(wrappers, key=lambda wrapper: wrapper._layer)
        self.base = self.wrappers[0]._base if self.wrappers else None
        self.below: AnyEnv = below
        self.before_action = self._overriding("_before_action")
        self.after_action = self._overriding("_after_action")
        self.on_messages = self._overriding("_on_messages")
        self.limits = self._overriding("_limit_reached")
        self.on_observation = self._overriding("_on_observation")
        self.timers = [hook.__self__ for hook in self._overriding("_on_due")]
        self.makes_noise = any(wrapper._makes_noise for wrapper in self.wrappers)
        self._around: dict[Hooks, Hooks] = {}
        self._chain: Proceed | None = None
        self.mark: object = None

    def _overriding(self, name: str) -> list[Any]:
        idle = getattr(ToolWrapper, name)
        busy = (each for each in self.wrappers if name not in each._idle_hooks)
        return [getattr(each, name) for each in busy if getattr(type(each), name) is not idle]

    def around(self, inner: "Hooks") -> "Hooks":
        if inner.base is not self.base:  # another env, stepped inside a tool
            return inner
        if inner not in self._around:
            self._around[inner] = Hooks([*inner.wrappers, *self.wrappers])
        return self._around[inner]

    def start(self, seed: int, mark: object) -> None:
        kinds: list[str] = []
        for wrapper in self.wrappers:
            # Keyed by class and not by depth, so adding another wrapper leaves this stream alone.
            kind = type(wrapper).__qualname__
            wrapper._seed = f"{seed} {kind} {kinds.count(kind)}"
            wrapper._mark = mark
            vars(wrapper).pop("_rng", None)
            kinds.append(kind)
        for wrapper in self.wrappers:
            wrapper._on_reset()

    def check_started(self, mark: object) -> None:
        for wrapper in self.wrappers:
            if wrapper._needs_reset and wrapper._mark is not mark:
                raise gym.error.ResetNeeded(
                    f"{type(wrapper).__name__} did not see this episode start. Call reset() on it."
                )
        self.mark = mark

    def chain(self, run: Proceed) -> Proceed:
        """`run`, which is the base env's and so always the same, inside every `_on_call`."""
        if self._chain is None:
            for hook in self._overriding("_on_call"):
                run = _nested(hook, run)
            self._chain = run
        return self._chain

    def tool_names(self, own: Iterable[str]) -> list[str]:
        """As the agent knows them."""
        names = list(own)
        for wrapper in self.wrappers:
            names = wrapper._on_tool_names(names)
        return names


def _nested(hook: Callable[[Call, Proceed], Result], proceed: Proceed) -> Proceed:
    return lambda call: hook(call, proceed)


NO_HOOKS = Hooks(())


def active_hooks(base: AnyEnv) -> Hooks:
    """The wrappers of `base` that the running `reset` or `step` came through."""
    hooks = _passed_through.get()
    return hooks if hooks is not None and hooks.base is base else NO_HOOKS


def said_for_user() -> list[tuple[str, str]]:
    """What the running step's wrappers have had the user say, for a verifier that discounts copies of it."""
    hooks = _passed_through.get() or NO_HOOKS
    return [pair for wrapper in hooks.wrappers for pair in wrapper._said_for_user()]


def hooks_of(env: AnyEnv) -> Hooks:
    """Those that a step of `env` would come through."""
    while isinstance(env, gym.Wrapper):
        if isinstance(env, ToolWrapper):
            inner = hooks_of(env._hooks.below)
            return env._hooks if inner is NO_HOOKS else env._hooks.around(inner)
        env = env.env
    return NO_HOOKS


def wrappers_of(env: AnyEnv) -> Iterator[gym.Wrapper[Any, Any, Any, Any]]:
    """Every wrapper around the base env, innermost first."""
    if isinstance(env, gym.Wrapper):
        yield from wrappers_of(env.env)
        yield env
