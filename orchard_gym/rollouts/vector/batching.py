"""Many envs' values as Gymnasium batches them."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from orchard_gym.core.seam import Info


def batch_observations(space: gym.Space[Any], observations: list[Any]) -> Any:
    """Always a new batch, so that one which a trainer keeps is never overwritten."""
    if isinstance(space, gym.spaces.Dict):
        return {
            key: batch_observations(part, [obs[key] for obs in observations]) for key, part in space.items()
        }
    if isinstance(space, gym.spaces.Text):
        return tuple(observations)
    empty: Any = create_empty_array(space, len(observations), np.empty)
    return concatenate(space, observations, empty)


def blank_observation(space: gym.Space[Any]) -> Any:
    if isinstance(space, gym.spaces.Dict):
        blank = {key: blank_observation(part) for key, part in space.items()}
        if isinstance(blank.get("mask"), np.ndarray):
            blank["mask"].flat[0] = 1  # a masked policy needs one action to choose
        return blank
    if isinstance(space, gym.spaces.Text):
        return ""
    if isinstance(space, gym.spaces.Box):
        return np.zeros(space.shape, space.dtype)
    return space.sample()


def batch_infos(infos: Iterable[tuple[int, Info]], count: int) -> Info:
    """An array for each key, and a mask under `_key`. Its type fits every env's value, not just the first."""
    columns: dict[str, dict[int, Any]] = {}
    for index, info in infos:
        for key, value in info.items():
            columns.setdefault(key, {})[index] = value
    batch = {}
    for key, values in columns.items():
        mask = np.zeros(count, bool)
        mask[slice(None) if len(values) == count else list(values)] = True
        batch[key], batch[f"_{key}"] = _column(values, count, is_opaque=key == "final_obs"), mask
    return batch


def _column(values: dict[int, Any], count: int, *, is_opaque: bool) -> Any:
    kinds = set(map(type, values.values()))
    if not is_opaque and all(issubclass(kind, dict) for kind in kinds):
        return batch_infos(values.items(), count)
    if not is_opaque and all(
        issubclass(kind, int | float | np.number | np.bool_ | np.ndarray) for kind in kinds
    ):
        try:
            stacked = np.array(list(values.values()))
        except ValueError:  # arrays of several shapes
            pass
        else:
            column = np.zeros((count, *stacked.shape[1:]), stacked.dtype)
            column[list(values)] = stacked
            return column
    column = np.empty(count, object)
    for index, value in values.items():
        column[index] = value
    return column
