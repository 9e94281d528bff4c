"""NoisyAgent's curriculum: each kind of noise rises as the policy learns to cope with it."""

import contextlib
import json
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import gymnasium as gym
import pydantic

from orchard_gym.core.errors import InputError, refuse_newer
from orchard_gym.core.tools import explain
from orchard_gym.rollouts.env_recipe import EnvLike, EnvRecipe
from orchard_gym.traces.format import Trace
from orchard_gym.training.outcomes import Rollout, count_of, listed, outcomes_of
from orchard_gym.wrappers.noise import MAX_LEVEL
from orchard_gym.wrappers.presets import PRESETS, layers_for

VERSION = 1

_Share = Annotated[float, pydantic.Field(ge=0, le=1)]
_Count = Annotated[int, pydantic.Field(ge=0)]
_DIGITS = 9  # so that 0.15 - 0.10 is 0.05


@dataclass(frozen=True)
class NoiseAssignment:
    """One rollout's noise.

    Attributes:
        noise: For an episode of `og.collect`, in the grammar of `eval --noise`. A clean rollout's may be
            `user:0`, which injects nothing but gives it the same prompt and tools as the noisy ones.
        kind: Such as `tool.failure`; `None` for a clean rollout.
    """

    noise: str | None
    kind: str | None = None

    @property
    def is_noisy(self) -> bool:
        return self.kind is not None


class _Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(allow_inf_nan=False, extra="forbid")


class _Kind(_Stored):
    rates: tuple[_Share, _Share]
    stage: _Count = 0
    gap: float | None = None  # at the last decision
    # Since the last decision. Each noisy rollout is set against the clean ones of its own group.
    samples: _Count = 0
    noisy_successes: _Count = 0
    clean_successes: pydantic.NonNegativeFloat = 0.0


class _State(_Stored):
    version: Literal[1] = 1
    threshold: _Share
    raise_when: Literal["below", "above"]
    max_share: Annotated[float, pydantic.Field(gt=0, le=0.5)]
    min_clean_success: _Share
    min_samples: pydantic.PositiveInt
    stages: Annotated[int, pydantic.Field(ge=2)]
    seed: int
    groups: _Count = 0
    kinds: Annotated[dict[str, _Kind], pydantic.Field(min_length=1)]

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        for name, kind in self.kinds.items():
            if not 0 < kind.rates[0] <= kind.rates[1]:
                raise ValueError(f"the rates of {name} must start above 0 and not fall")
            if kind.stage >= self.stages:
                raise ValueError(f"{name} is at stage {kind.stage} of {self.stages}")
        return self


class NoiseCurriculum:
    """Says which rollouts of a group get which noise, and raises each kind from how they went.

    Args:
        env: As for `og.evaluate`. Only kinds that suit it are used.
        kinds: Sources or kinds, as `eval --noise` names them. By default, the user's and the tools'.
        threshold: For the gap: clean success less noisy success.
        raise_when: Raise a kind when its gap is `below` the threshold, or `above` it.
        max_share: Of a group that is noisy at the last stage; at most a half. The first has half of that.
        min_clean_success: Below it nothing rises: a policy that always fails has no gap either.
        min_samples: The noisy rollouts of a kind that each decision rests on.
        stages: Rate, level and share rise over this many.
        rates: The first and the last rate, by source or kind. By default those of `light` and `heavy`.
        seed: Fixes the order in which the kinds take turns.
    """

    def __init__(
        self,
        env: EnvLike,
        *,
        kinds: Sequence[str] = ("user", "tool"),
        threshold: float = 0.05,
        raise_when: Literal["below", "above"] = "below",
        max_share: float = 0.5,
        min_clean_success: float = 0.1,
        min_samples: int = 64,
        stages: int = 5,
        rates: Mapping[str, tuple[float, float]] | None = None,
        seed: int = 0,
    ) -> None:
        names = _suited_kinds(env, [kinds] if isinstance(kinds, str) else listed(kinds, "kinds"))
        self._state = _checked(
            {
                "threshold": threshold,
                "raise_when": raise_when,
                "max_share": max_share,
                "min_clean_success": min_clean_success,
                "min_samples": min_samples,
                "stages": stages,
                "seed": seed,
                "kinds": {name: {"rates": pair} for name, pair in _rates_of(names, rates).items()},
            }
        )

    def assign(self, group_size: int) -> list[NoiseAssignment]:
        """The noise of each rollout in the next group. The noisy ones share a kind, and lie evenly."""
        group_size = count_of(group_size, "group_size")
        state = self._state
        cycle, place = divmod(state.groups, len(state.kinds))
        # Shuffled, or a kind could always meet the same tasks of a repeating list.
        draw = random.Random(f"{state.seed} {cycle}")
        name = sorted(sorted(state.kinds), key=lambda _: draw.random())[place]
        state.groups += 1
        # Two where there is room, because one alone has no advantage.
        wanted = max(round(self._settings(name)["share"] * group_size), 2)
        count = min(wanted, math.floor(round(state.max_share * group_size, _DIGITS)))
        clean, noisy = self._assignment(None), self._assignment(name)
        return [
            noisy if (index + 1) * count // group_size > index * count // group_size else clean
            for index in range(group_size)
        ]

    def update(self, assignments: Sequence[NoiseAssignment], rollouts: Iterable[Rollout]) -> list[str]:
        """Learn from all of one task's rollouts, in their assignments' order. Returns the kinds that rose.

        Faults are left out, and so are rollouts whose kind has risen since they were assigned.
        """
        assignments, rollouts = listed(assignments, "assignments"), listed(rollouts, "rollouts")
        if len(assignments) != len(rollouts):
            raise InputError(f"There are {len(assignments)} assignments, but {len(rollouts)} rollouts.")
        for each in assignments:
            if not isinstance(each, NoiseAssignment) or each.kind not in (None, *self._state.kinds):
                raise InputError(f"{each!r:.100} is not from this curriculum's assign().")
        _check_order(assignments, rollouts)
        successes: dict[str | None, list[bool]] = {}
        for assignment, outcome in zip(assignments, outcomes_of(rollouts), strict=True):
            if outcome.success is not None and assignment == self._assignment(assignment.kind):
                successes.setdefault(assignment.kind, []).append(outcome.success)
        if not (clean := successes.get(None)):
            return []
        return [name for name, noisy in successes.items() if name and self._learn(name, clean, noisy)]

    def status(self) -> dict[str, dict[str, Any]]:
        """Each kind's `stage`, `rate`, `level` and `share`, and the `gap` that was last decided on."""
        return {
            name: {"stage": kind.stage, **self._settings(name), "gap": kind.gap}
            for name, kind in self._state.kinds.items()
        }

    def state(self) -> dict[str, Any]:
        """Its settings and its progress, ready for `json.dump`."""
        return self._state.model_dump(mode="json")

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """A curriculum that goes on exactly as the saved one would have."""
        if not isinstance(state, Mapping):
            raise InputError(f"The curriculum's state is the dict from state(), not {type(state).__name__}.")
        if not isinstance(version := state.get("version"), int):
            raise InputError("The curriculum's state has no version, so state() did not write it.")
        refuse_newer("The curriculum's state", version, VERSION)
        curriculum = cls.__new__(cls)
        curriculum._state = _checked(state)
        return curriculum

    def _learn(self, name: str, clean: list[bool], noisy: list[bool]) -> bool:
        state, kind = self._state, self._state.kinds[name]
        kind.samples += len(noisy)
        kind.noisy_successes += sum(noisy)
        kind.clean_successes += len(noisy) * sum(clean) / len(clean)
        if kind.samples < state.min_samples:
            return False
        clean_success = round(kind.clean_successes / kind.samples, _DIGITS)
        gap = round((kind.clean_successes - kind.noisy_successes) / kind.samples, _DIGITS)
        is_due = gap < state.threshold if state.raise_when == "below" else gap > state.threshold
        rises = is_due and clean_success >= state.min_clean_success and kind.stage < state.stages - 1
        # Counted afresh either way, since the policy has moved on.
        state.kinds[name] = _Kind(rates=kind.rates, stage=kind.stage + rises, gap=gap)
        return rises

    def _settings(self, name: str) -> dict[str, Any]:
        kind = self._state.kinds[name]
        first, last = kind.rates
        done = kind.stage / (self._state.stages - 1)
        return {
            "rate": round(first + (last - first) * done, _DIGITS),
            "level": 1 + math.ceil((MAX_LEVEL - 1) * done),
            "share": self._state.max_share * (1 + done) / 2,
        }

    def _assignment(self, name: str | None) -> NoiseAssignment:
        parts = ["{}:{rate}:{level}".format(name, **self._settings(name))] if name else []
        # `UserNoise` adds a tool and a sentence, which would otherwise tell the policy what is coming.
        if any(map(_is_users, self._state.kinds)) and not (name and _is_users(name)):
            parts.insert(0, "user:0")
        return NoiseAssignment(",".join(parts) or None, name)


def _check_order(assignments: Sequence[NoiseAssignment], rollouts: Sequence[Rollout]) -> None:
    """Traces come as they end, and out of order they would hide any gap. Each records its env's noise."""
    firsts: dict[str, int] = {}
    for place, trace in enumerate(rollouts):
        if isinstance(trace, Trace) and not trace.fault:
            first = firsts.setdefault(json.dumps(trace.env, sort_keys=True), place)
            if assignments[first].noise != assignments[place].noise:
                raise InputError(
                    f"Rollouts {first} and {place} were assigned different noise, but had the same. Give "
                    "each episode its assignment's noise, and sort the traces by their repeat."
                )


def _is_users(kind: str) -> bool:
    return kind.startswith("user.")


def _checked(state: Mapping[str, Any]) -> _State:
    try:
        return _State.model_validate(state)
    except pydantic.ValidationError as error:
        raise InputError(f"NoiseCurriculum: {explain(error)}.") from None


def _suited_kinds(env: EnvLike, names: list[str]) -> list[str]:
    """As `source.kind`. A source stands for those of its kinds that suit the env."""
    if not names or not all(isinstance(name, str) and ":" not in name for name in names):
        raise InputError(
            f"kinds must be names such as 'tool' or 'user.ambiguous', with no rate, not {names}."
        )
    with contextlib.ExitStack() as stack:
        if not isinstance(env, gym.Env):
            env = stack.enter_context(EnvRecipe.of(env, {}, default_split="train").make())
        wrappers = [layer.wrapper(env, **layer.options) for layer in layers_for(env, names)]
    return list(dict.fromkeys(f"{wrapper._source}.{kind}" for wrapper in wrappers for kind in wrapper.kinds))


def _rates_of(kinds: list[str], given: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"rates must be a dict such as {{'tool': (0.1, 0.5)}}, not {given!r}.")
    sources = {kind: kind.partition(".")[0] for kind in kinds}
    if unknown := [name for name in given or () if name not in (*kinds, *sources.values())]:
        raise InputError(f"rates names {unknown[0]!r}, but the kinds are: {', '.join(kinds)}.")
    light, heavy = (
        {source: float(rate) for source, rate, _ in (layer.split(":") for layer in PRESETS[preset])}
        for preset in ("light", "heavy")
    )
    rates = {source: (light[source], heavy[source]) for source in light} | dict(given or {})
    return {kind: rates.get(kind, rates[source]) for kind, source in sources.items()}
