"""A tool call and its result."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True)
class Call:
    """One call that an action asks for. `problem` says why it could not be read, if so."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str | None = field(default=None, compare=False)
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """What the agent is told about one call."""

    content: str
    is_error: bool = False

    @classmethod
    def error(cls, message: object) -> "Result":
        return cls(f"Error: {message}", is_error=True)


class Aside(Result):
    """The result of a call that is no part of the world, and takes none of its time."""

    __slots__ = ()


def call(name: str, /, **arguments: Any) -> str:
    """Write the action that calls one tool.

    >>> call("bash", command="ls")
    '{"name": "bash", "arguments": {"command": "ls"}}'
    """
    return _ENCODER.encode({"name": name, "arguments": arguments})


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A call's arguments must be JSON values, not {type(value).__name__}.")


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_from_numpy)


class _Finish(str):
    def __reduce__(self) -> str:
        return "FINISH"

    def __repr__(self) -> str:
        return "og.FINISH"


# Asks for `og.finish`, as an agent's action or one in a vector env's batch. In a NumPy array only the text is
# left, which no model can guess.
FINISH: str = _Finish(f"<og.FINISH {secrets.token_hex(8)}>")
