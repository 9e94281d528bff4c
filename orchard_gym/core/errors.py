"""Errors, by who caused them: the agent, the caller or the infrastructure."""

import traceback
from collections.abc import Sequence
from types import FrameType
from typing import Any


class ToolError(Exception):
    """A tool refused or failed. The agent reads the message and the episode goes on."""


class EpisodeFailed(ToolError):
    """The agent wrecked its own world. The episode ends as a failure, never as a fault."""


class InputError(ValueError):
    """The caller gave an argument or a file that cannot be used."""


class ForkError(RuntimeError):
    """The episode, or a wrapper around it, cannot be copied."""


class Fault(Exception):
    """The infrastructure broke, so the episode says nothing about the agent.

    Attributes:
        code: One of the codes in docs/core.md; `step` reports it as `info["fault"]`.
    """

    code: str

    def __init__(self, message: "str | Fault" = "", *, code: str = "infrastructure") -> None:
        super().__init__(str(message))
        # AsyncVectorEnv re-raises a worker's error as `type(error)(error)`.
        self.code = message.code if isinstance(message, Fault) else code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),), {"code": self.code}


FROM_USERS_CODE = (Exception, SystemExit)  # argparse exits on an agent's bad argument


def unwrapped(raised: BaseException) -> BaseException:
    """What a user's code meant by it: a task group wraps what its tasks raise. A signal's exit is raised."""
    if isinstance(raised, SystemExit) and _is_from_a_signal(raised):
        raise raised
    if isinstance(raised, BaseExceptionGroup):
        parts = [unwrapped(part) for part in raised.exceptions]
        kinds = Fault, EpisodeFailed, ToolError
        return next((part for kind in kinds for part in parts if isinstance(part, kind)), parts[0])
    return raised


def _is_from_a_signal(raised: SystemExit) -> bool:
    """Only a signal's handler is given the very frame that it runs in."""
    for frame, _ in traceback.walk_tb(raised.__traceback__):
        for value in list(frame.f_locals.values()):
            given = value if type(value) is tuple else (value,)
            if any(type(each) is FrameType and each is frame.f_back for each in given):
                return True
    return False


def describe(error: BaseException) -> str:
    """An exception as one line, with its type."""
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def refuse_newer(what: object, version: int, known: int) -> None:
    if version > known:
        raise InputError(
            f"{what} has version {version}, but this release reads {known}. Upgrade orchard-gym."
        )


def first_few(items: Sequence[str], most: int = 5, *, between: str = ", ", then: str = " ") -> str:
    """Such as `a, b and 3 more`."""
    rest = f"{then}and {len(items) - most} more" if len(items) > most else ""
    return between.join(items[:most]) + rest
