"""How to make an env again: in another thread from objects, or in another process from a trace."""

import contextlib
import importlib
import inspect
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from orchard_gym.core.env import ToolEnv
from orchard_gym.core.errors import InputError
from orchard_gym.core.functions import base_of, team_of
from orchard_gym.core.loading import load_object, name_of
from orchard_gym.core.seam import AnyEnv, wrappers_of
from orchard_gym.core.team_ids import TEAMS
from orchard_gym.multiagent import making
from orchard_gym.multiagent.making import Wrappers as Wrappers
from orchard_gym.multiagent.seat import Seat
from orchard_gym.multiagent.table import Table
from orchard_gym.traces.format import NOT_STORED, storable
from orchard_gym.wrappers.base import Wrapper
from orchard_gym.wrappers.presets import layers_for

EnvLike = str | type | AnyEnv

_SHORT_NAMES = {"swe": "Orchard/SWE-v0", "gui": "Orchard/GUI-v0", "claw": "Orchard/Claw-v0"}
_ADDED_BY_MAKE = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


@dataclass(frozen=True)
class EnvRecipe:
    entry: str | type  # a registered id, or a class
    kwargs: dict[str, Any]
    args: tuple[Any, ...] = ()
    wrappers: list[tuple[type, dict[str, Any]]] = field(default_factory=list)

    @classmethod
    def of(cls, env: EnvLike, kwargs: dict[str, Any], *, default_split: str) -> "EnvRecipe":
        """From an id, a short name, `module:Class`, a class, or an env to take after."""
        if team := team_of(env):
            env = team._table
        recipe = cls._of_instance(env) if isinstance(env, gym.Env) else cls(_entry(env), {})
        if recipe.entry in TEAMS:
            entry, kwargs, table, own = making.parts(str(recipe.entry), kwargs)
            recipe = cls(entry, {}, wrappers=[(table, own)])
        kwargs = recipe.kwargs | kwargs
        if "split" not in kwargs and _takes_split(recipe.entry):
            kwargs["split"] = default_split
        return replace(recipe, kwargs=kwargs)._for_any_folder()

    def with_wrappers(self, wrappers: Wrappers) -> "EnvRecipe":
        making.check_wrappers(wrappers)
        if not wrappers:
            return self
        inner = self.make()
        with contextlib.closing(_wrapped(inner, wrappers)) as env:
            added = list(wrappers_of(env))[len(list(wrappers_of(inner))) :]
            return replace(self, wrappers=[*self.wrappers, *map(_layer_of, added)])

    def with_noise(self, noise: str | Sequence[str]) -> "EnvRecipe":
        with contextlib.closing(self.make()) as made:
            return replace(self, wrappers=[*self.wrappers, *layers_for(made, noise)])

    def _for_any_folder(self) -> "EnvRecipe":
        if not self._taskset_is_a_path():
            return self
        path = os.path.abspath(os.path.expanduser(self.kwargs["taskset"]))
        return replace(self, kwargs=self.kwargs | {"taskset": path})

    def _taskset_is_a_path(self) -> bool:
        taskset = self.kwargs.get("taskset")
        if not isinstance(taskset, str):
            return isinstance(taskset, os.PathLike)
        if not os.path.exists(taskset) or re.fullmatch(r"[\w-]+-v\d+", taskset):
            return False
        if "." in taskset or os.sep in taskset:
            return True
        # A built-in name wins over a folder that is called the same, and loads as `NAME-vN`.
        with contextlib.closing(self.make()) as env:
            return base_of(env)._taskset.name == os.path.basename(os.path.realpath(taskset))

    @classmethod
    def _of_instance(cls, env: AnyEnv) -> "EnvRecipe":
        base = base_of(env)
        wrappers: list[tuple[type, dict[str, Any]]] = []
        is_seated = False
        for wrapper in wrappers_of(env):
            if is_seated and not isinstance(wrapper, (*_ADDED_BY_MAKE, Wrapper)):
                raise InputError(
                    f"A team is played whole, so {type(wrapper).__name__} would get every role's steps. "
                    "Leave it out, or put it on the team's shared env."
                )
            is_seated |= isinstance(wrapper, Seat)
            if not isinstance(wrapper, (*_ADDED_BY_MAKE, Seat)):  # a team is played and traced whole
                wrappers.append(_layer_of(wrapper))
        args, kwargs = base._made_with
        # Only our own ids are sure to be registered in another process.
        entry = base.spec.id if base.spec and base.spec.namespace == "Orchard" else type(base)
        return cls(TEAMS[entry][0] if entry in TEAMS else entry, kwargs, args, wrappers)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "EnvRecipe":
        if NOT_STORED in json.dumps(stored):
            raise InputError("The env was made with an object or a key, which a trace does not store.")
        try:
            wrappers = [(_wrapper(entry["entry_point"]), entry["kwargs"]) for entry in stored["wrappers"]]
            return cls(_entry(stored["id"]), stored["kwargs"], tuple(stored.get("args", ())), wrappers)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The trace's `env` is malformed: {error!r}") from None

    def to_json(self) -> dict[str, Any]:
        stored = {
            "id": self.entry if isinstance(self.entry, str) else name_of(self.entry),
            "kwargs": storable(self.kwargs),
            "wrappers": [
                {"entry_point": name_of(kind), "kwargs": storable(kwargs)} for kind, kwargs in self.wrappers
            ],
        }
        return stored | ({"args": storable(self.args)} if self.args else {})

    @property
    def is_team(self) -> bool:
        return any(issubclass(kind, Table) for kind, _ in self.wrappers)

    def has_argument(self, name: str) -> bool:
        """Whether the env's class, or one of its bases, names it."""
        maker = _maker(self.entry)
        makers = [kind.__init__ for kind in maker.__mro__] if inspect.isclass(maker) else [maker]  # type: ignore[misc]
        return any(each and name in inspect.signature(each).parameters for each in makers)

    def make(self) -> AnyEnv:
        try:
            env = (
                gym.make(self.entry, **self.kwargs)
                if isinstance(self.entry, str)
                else self.entry(*self.args, **self.kwargs)
            )
        except TypeError as error:
            raise InputError(
                f"The env cannot be made: {str(error).partition(' was raised from')[0]}"
            ) from error
        except (gym.error.Error, ImportError) as error:
            raise InputError(f"The env cannot be made: {error}") from error
        base_of(env)
        return self.wrap(env)

    def wrap(self, env: AnyEnv) -> AnyEnv:
        for kind, kwargs in self.wrappers:
            env = kind(env, **kwargs)
        return env


@dataclass(frozen=True)
class Maker:
    """Makes envs as `gym.make` does, in wrappers that need not be stored."""

    recipe: EnvRecipe
    wrappers: Wrappers

    def __call__(self) -> AnyEnv:
        return _wrapped(self.recipe.make(), self.wrappers)


def maker_for(env: object, wrappers: Wrappers, kwargs: dict[str, Any]) -> Maker:
    making.check_wrappers(wrappers)
    return Maker(EnvRecipe(_entry(env), kwargs)._for_any_folder(), list(wrappers))


def _wrapped(env: AnyEnv, wrappers: Wrappers) -> AnyEnv:
    for wrap in wrappers:
        env = wrap(env)
        if not isinstance(env, gym.Env):
            raise InputError(f"The wrapper {name_of(wrap)} returned {type(env).__name__}, not an env.")
    return env


def _layer_of(wrapper: AnyEnv) -> tuple[type, dict[str, Any]]:
    if not hasattr(wrapper, "_saved_kwargs"):
        raise InputError(
            f"The wrapper {type(wrapper).__name__} cannot be made again: it needs to record its "
            "arguments with gymnasium.utils.RecordConstructorArgs."
        )
    return type(wrapper), wrapper._saved_kwargs


def _entry(env: object) -> str | type:
    """Only an env's id or class, because a trace from anywhere says what to call, and with what."""
    entry = env
    if isinstance(env, str):
        name = _SHORT_NAMES.get(env, env)
        module, _, attribute = name.rpartition(":")
        if not module and name not in gym.registry:
            known = ", ".join([*_SHORT_NAMES, *_SHORT_NAMES.values(), *TEAMS])
            raise InputError(
                f"There is no env {name!r}. Use {known}, another registered id, or module:Class."
            )
        if not module or not all(part.isidentifier() for part in attribute.split(".")):
            return name
        entry = load_object(name)
    if not (inspect.isclass(entry) and issubclass(entry, ToolEnv)):
        raise InputError(f"{env!r} is neither an env id nor a subclass of og.ToolEnv.")
    return entry


def _wrapper(name: str) -> type:
    kind = load_object(name)
    if not (inspect.isclass(kind) and issubclass(kind, gym.Wrapper)):
        raise InputError(f"{name!r} is no subclass of gymnasium.Wrapper.")
    return kind


def _spec(entry: str) -> EnvSpec | None:
    module, _, name = entry.rpartition(":")
    if module:
        with contextlib.suppress(ImportError):  # `make` reports it
            importlib.import_module(module)  # registers the id
    return gym.registry.get(name)


def _maker(entry: str | type) -> Any:
    maker = getattr(_spec(entry), "entry_point", None) if isinstance(entry, str) else entry
    return load_object(maker) if isinstance(maker, str) else maker


def _takes_split(entry: str | type) -> bool:
    """Whether the env has a `split` that its registration leaves open."""
    is_fixed = isinstance(entry, str) and "split" in getattr(_spec(entry), "kwargs", ())
    if is_fixed or (maker := _maker(entry)) is None:
        return False
    parameters = inspect.signature(maker.__init__ if inspect.isclass(maker) else maker).parameters
    return "split" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
