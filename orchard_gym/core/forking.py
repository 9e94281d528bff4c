"""Copy a running episode together with its wrappers."""

import copy
from typing import Any

import gymnasium as gym

from orchard_gym.core.errors import Fault, ForkError, describe
from orchard_gym.core.functions import base_of, team_of
from orchard_gym.core.seam import AnyEnv, wrappers_of

# By exact class: a subclass may hold anything. `TransformReward` and its like are missing because
# their function may read the parent env.
_STATE_ONLY = {
    "Autoreset",
    "ClipReward",
    "DelayObservation",
    "FilterObservation",
    "FrameStackObservation",
    "NormalizeReward",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "StickyAction",
    "TimeAwareObservation",
    "TimeLimit",
}
_RECORDERS = {
    ("gymnasium", "HumanRendering"),
    ("gymnasium", "RecordVideo"),
    ("gymnasium", "RenderCollection"),
    ("stable_baselines3", "Monitor"),
}


def _origin(kind: type) -> tuple[str, str]:
    return kind.__module__.partition(".")[0], kind.__name__


def _is_recorder(wrapper: AnyEnv) -> bool:
    return any(_origin(kind) in _RECORDERS for kind in type(wrapper).__mro__)


def holds_only_state(wrapper: AnyEnv) -> bool:
    package, name = _origin(type(wrapper))
    return package == "gymnasium" and name in _STATE_ONLY


def _is_copyable(wrapper: AnyEnv) -> bool:
    return holds_only_state(wrapper) or getattr(type(wrapper), "forkable", False)


def fork(env: AnyEnv) -> AnyEnv:
    """An independent copy of the running episode. It outlives `env`; close it like any env.

    Raises:
        ForkError: The env or one of its wrappers cannot be copied; the message names it.
    """
    if team := team_of(env):
        if id(team) != id(env):
            raise ForkError(f"The wrapper {type(env).__name__} cannot be forked. Fork the team inside it.")
        return team._fork()  # type: ignore[no-any-return]
    base = base_of(env)
    if not base.forkable:
        raise ForkError(
            f"{type(base).__name__} does not fork. If a deep copy of it is an independent episode, "
            "set `forkable = True` on the class."
        )
    wrappers = list(wrappers_of(env))
    for wrapper in wrappers:
        if not _is_recorder(wrapper) and not _is_copyable(wrapper):
            raise ForkError(
                f"The wrapper {type(wrapper).__name__} cannot be forked. Fork the env inside it or, if it "
                "holds only its own state, set `forkable = True` on its class."
            )

    memo: dict[int, Any] = {}
    for layer in (base, *wrappers):
        memo.update({id(shared): shared for shared in (layer.observation_space, layer.action_space)})
    memo[id(base.spec)] = base.spec
    memo[id(base._made_with)] = base._made_with
    branch = _copy(base, memo)
    try:
        if base._episode is not None and base_of(branch)._episode is None:
            raise ForkError(f"A copy of {type(base).__name__} loses the episode, as with EzPickle.")
        for wrapper in wrappers:
            if _is_recorder(wrapper):
                memo[id(wrapper)] = branch
            else:
                memo[id(wrapper._cached_spec)] = None  # it would list the recorders
                branch = _copy(wrapper, memo)
    except ForkError:
        branch.close()
        raise
    return branch


def _copy(layer: gym.Env[Any, Any], memo: dict[int, Any]) -> AnyEnv:
    try:
        return copy.deepcopy(layer, memo)
    except (Fault, ForkError):
        raise
    except Exception as error:
        raise ForkError(f"{type(layer).__name__} cannot be copied: {describe(error)}") from error
