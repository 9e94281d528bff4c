"""The built-in teams, from their ids."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym

from orchard_gym.core.errors import InputError
from orchard_gym.core.loading import load_object
from orchard_gym.core.seam import AnyEnv
from orchard_gym.core.team_ids import TEAMS
from orchard_gym.multiagent.seat import Seat
from orchard_gym.multiagent.table import Table
from orchard_gym.multiagent.zoo import Team, TurnTaking

Wrappers = Sequence[Callable[[AnyEnv], AnyEnv]]


def parts(team: str, options: Mapping[str, Any]) -> tuple[str, dict[str, Any], type[Table], dict[str, Any]]:
    """The shared env's id and arguments, then the table's class and arguments."""
    env_id, name = TEAMS[team]
    kind: type[Table] = load_object(f"orchard_gym.multiagent.teams.{name}")
    own = {key: value for key, value in options.items() if key in kind.arguments}
    return env_id, {key: value for key, value in options.items() if key not in own}, kind, own


def check_wrappers(wrappers: object) -> None:
    if not isinstance(wrappers, Sequence) or not all(map(callable, wrappers)):
        raise InputError(
            "wrappers must be a list of functions from an env to an env, such as wrapper classes."
        )


def _table(team: str, wrappers: Wrappers, options: Mapping[str, Any]) -> Table:
    check_wrappers(wrappers)
    env_id, env_options, kind, own = parts(team, options)
    env = gym.make(env_id, **env_options).unwrapped
    for wrap in wrappers:
        env = wrap(env)
    return kind(env, **own)


def parallel(*, team: str, wrappers: Wrappers = (), max_cycles: int | None = None, **options: Any) -> Team:
    return Team._of(_table(team, wrappers, _with_cycles(options, max_cycles)))


def aec(*, team: str, wrappers: Wrappers = (), max_cycles: int | None = None, **options: Any) -> TurnTaking:
    return TurnTaking._of(_table(team, wrappers, _with_cycles(options, max_cycles)))


def single_agent(
    *,
    team: str,
    wrappers: Wrappers = (),
    role: str | None = None,
    partners: Mapping[str, Any] | None = None,
    **options: Any,
) -> AnyEnv:
    return Seat(_table(team, wrappers, options), role=role, partners=partners)


single_agent.metadata = {"render_modes": ["ansi", "rgb_array"]}  # type: ignore[attr-defined]


def _with_cycles(options: dict[str, Any], max_cycles: int | None) -> dict[str, Any]:
    """PettingZoo's own name for a limit."""
    return options if max_cycles is None else {"max_steps": max_cycles, "max_messages": max_cycles} | options
