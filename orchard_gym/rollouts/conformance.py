"""`og.check_env`: the conformance suite that every env passes, built in or a user's own."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import env_checker

from orchard_gym.core.calls import Call, Result, call
from orchard_gym.core.errors import Fault
from orchard_gym.core.functions import base_of, finish, get_system_prompt, get_tools
from orchard_gym.core.messages import to_text
from orchard_gym.core.seam import AnyEnv, Info, Observation, ToolWrapper
from orchard_gym.rollouts.auditing import audit
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe

_BROKEN_ACTIONS = (
    call("no_such_tool"),
    '{"name": "submit", "arguments": {',
    "<tool_call>\0\ud800</tool_call>",
    '[{"name": "no_such_tool", "arguments": {}}, 7]',
)


def check_env(env: EnvLike, *, limit: int | None = 3, **env_kwargs: Any) -> None:
    """Raise `AssertionError` unless the env meets Gymnasium's API and keeps the four promises.

    Args:
        env: As for `evaluate`.
        limit: How many tasks to audit; `None` for all.
    """
    recipe = EnvRecipe.of(env, env_kwargs, default_split="all")
    with recipe.make() as made, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not having a spec")
        env_checker.check_env(made.unwrapped)
    for mode in ("sync", "async"):
        _check_vector(recipe, mode)
    with recipe.make() as made:
        _check_broken_actions(made)
        _check_fault(made)
    report = audit(env, limit=limit, **env_kwargs)
    _expect(report["passed"], "\n".join(f"{f['task_id']}: {f['detail']}" for f in report["failures"]))


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _check_vector(recipe: EnvRecipe, mode: str) -> None:
    """Stock vector envs, with default arguments, show each env's own observations."""
    if isinstance(recipe.entry, str):
        envs = gym.make_vec(recipe.entry, 2, mode, wrappers=[recipe.wrap], **recipe.kwargs)  # type: ignore[list-item]
    else:
        envs = gym.make_vec(EnvSpec("Custom-v0", entry_point=lambda **_: recipe.make()), 2, mode)
    actions = call("first_unknown_tool"), call("zweites_unbekanntes_Werkzeug_ü")
    with contextlib.closing(envs), recipe.make() as single:
        first, _ = envs.reset(seed=0)
        second = envs.step(actions)[0]
        for index, action in enumerate(actions):
            expected = [single.reset(seed=index)[0]["text"], single.step(action)[0]["text"]]
            shown = [first["text"][index], second["text"][index]]
            _expect(shown == expected, f"A {mode} vector env shows {shown}, but the env alone {expected}.")


def _check_observation(env: AnyEnv, obs: Observation, info: Info) -> None:
    _expect(obs in env.observation_space, "An observation is outside the observation space.")
    _expect(obs["text"] == to_text(info["messages"]), "The text and the messages disagree.")
    _expect(all(value is not None for value in info.values()), "info holds None; leave the key out instead.")


def _check_broken_actions(env: AnyEnv) -> None:
    """Whatever the agent writes is an observation, and never a fault."""
    env.reset(seed=0)
    bad_arguments = [call(tool["function"]["name"], no_such_argument=1) for tool in get_tools(env)]
    for action in (*_BROKEN_ACTIONS, *bad_arguments[:5]):
        env.reset(seed=0)
        fixed = get_system_prompt(env), get_tools(env)
        obs, reward, terminated, truncated, info = env.step(action)
        _check_observation(env, obs, info)
        _expect("fault" not in info, f"The action {action!r} caused a fault: {info.get('reason')}")
        _expect(
            truncated or not (reward or terminated),
            f"The action {action!r} was rewarded or ended the episode.",
        )
        _expect(info.get("format_error"), f"The action {action!r} was not reported as a format error.")
        _expect(
            fixed == (get_system_prompt(env), get_tools(env)),
            "The prompt or the tools changed in an episode.",
        )
    env.reset(seed=0)
    obs, _, terminated, _, info = finish(env)
    _check_observation(env, obs, info)
    _expect(terminated and "is_success" in info, f"og.finish gave no verdict: {info.get('reason')}")
    try:
        base_of(env).step("")
    except gym.error.ResetNeeded:
        return
    raise AssertionError("A step after the end must raise ResetNeeded.")


class _Outage(ToolWrapper):
    _layer = 100  # outside all others

    def _on_call(self, call: Call, proceed: Callable[[Call], Result]) -> Result:
        raise Fault("A staged outage.")


def _check_fault(env: AnyEnv) -> None:
    """A fault is no failure, and the env goes on working."""
    env.reset(seed=0)
    _, reward, terminated, truncated, info = _Outage(env).step(call(get_tools(env)[0]["function"]["name"]))
    _expect((reward, terminated, truncated) == (0, False, True), "A fault must truncate, with reward 0.")
    _expect("fault" in info and "is_success" not in info, "A fault must carry `fault` and no `is_success`.")
    _check_observation(env, *env.reset(seed=0))
