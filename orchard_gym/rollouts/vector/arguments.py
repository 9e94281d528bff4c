"""A vector env's arguments, checked before any env moves."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate

from orchard_gym.core.calls import FINISH
from orchard_gym.core.errors import InputError


def autoreset_mode(value: object) -> AutoresetMode:
    for mode in AutoresetMode:
        if value in (mode, mode.value, mode.name, mode.name.lower()):
            return mode
    raise InputError(f"autoreset_mode must be next_step, same_step or disabled, not {value!r}.")


def for_each(name: str, value: Any, count: int, *, many: bool) -> list[Any]:
    if many and len(value) != count:
        raise InputError(f"{name} needs one value for each of the {count} envs, but has {len(value)}.")
    return list(value) if many else [value] * count


def _is_many(value: object) -> bool:
    return np.ndim(value) > 0 if isinstance(value, np.ndarray) else isinstance(value, list | tuple | range)


def task_ids(value: object, count: int) -> list[str | None]:
    is_many = _is_many(value) or (isinstance(value, Sequence) and not isinstance(value, str))
    each = for_each("task_id", value, count, many=is_many)
    if wrong := [one for one in each if not isinstance(one, str | numbers.Integral | None)]:
        raise InputError(f"A task_id is a string, not {type(wrong[0]).__name__}.")
    return [None if one is None else str(one) for one in each]


def seeds(value: object, count: int) -> list[int | None]:
    each = for_each("seed", value, count, many=_is_many(value))
    if not all(one is None or (isinstance(one, numbers.Integral) and int(one) >= 0) for one in each):
        raise InputError(f"seed must be a whole number from 0, or a list of them, not {value!r}.")
    return [None if one is None else int(one) + (0 if _is_many(value) else n) for n, one in enumerate(each)]


def chosen(mask: object, count: int) -> list[int]:
    if mask is None:
        return list(range(count))
    array = np.asarray(mask)
    if array.shape != (count,) or array.dtype != bool:
        raise InputError(f"reset_mask must be {count} booleans, not {mask!r}.")
    return [int(index) for index in np.flatnonzero(array)]


def actions(value: Any, space: gym.Space[Any], count: int) -> list[Any]:
    if isinstance(value, Mapping) and isinstance(space, gym.spaces.Dict):
        value = list(iterate(batch_space(space, count), value))
    if not _is_many(value):
        raise InputError(f"step takes a list with an action for each env, not one {type(value).__name__}.")
    each = for_each("step", value, count, many=True)
    for index, action in enumerate(each):
        # Any text will do: an overlong one is the agent's mistake, which its env answers.
        if isinstance(action, str):
            each[index] = FINISH if action == FINISH else action
        elif action is not None and action not in space:
            raise InputError(f"The action for env {index} is not in {space}: {action!r:.80}.")
    return each
