"""One episode as it is stored, to replay and to train on. docs/evaluation/traces.md describes it."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from orchard_gym.core.errors import InputError, refuse_newer
from orchard_gym.core.text_files import encoding_of
from orchard_gym.core.tools import explain

VERSION = 1
NOT_STORED = "<not stored>"

_ONE_A_LINE = "The file must hold one episode a line."
_SECRET_NAME = re.compile(
    r"(api|access|private)[_-]?key|secret|password|authorization|(^|[_-])token$", re.IGNORECASE
)
IMAGE_NAME = re.compile(r"images/[0-9a-f]{64}\.png")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s]+@")


class _Record(pydantic.BaseModel):
    # A later release may add fields without raising the version.
    model_config = pydantic.ConfigDict(extra="allow")


class Seen(_Record):
    """An observation. Its text is made from `messages`; `info` holds the other keys."""

    messages: list[dict[str, Any]]
    image: str | None = None
    info: dict[str, Any] = {}


class Step(Seen):
    action: str | None = None  # none for `og.finish`
    reward: float
    terminated: bool
    truncated: bool
    agent_seconds: float
    env_seconds: float
    model: dict[str, Any] | None = None
    role: str | None = None  # in a team: whose action it is


class Node(_Record):
    """A message that a harness sent or got, in OpenAI's chat form. With its ancestors, a conversation."""

    parent: int | None = None
    message: dict[str, Any]
    tools: list[dict[str, Any]] | None = None  # a root's


class ModelRequest(_Record):
    """A request that the model answered. `node` is the reply, and `step` how many steps had run before."""

    node: int
    api: str
    step: int
    seconds: float
    model: dict[str, Any]  # as a step's
    extends: int | None = None  # the earlier request whose tokens `model["added_token_ids"]` follow
    is_delivered: bool = True


class Trace(_Record):
    version: int = VERSION
    env: dict[str, Any]
    taskset: str
    task_id: str
    task_digest: str
    tags: list[str]
    seed: int
    repeat: int
    agent: dict[str, Any]
    system_prompt: str | None = None
    tools: list[dict[str, Any]] = []
    roles: dict[str, dict[str, Any]] | None = None  # a team's, each with its `system_prompt` and `tools`
    start: Seen | None = None  # none if `reset` had a fault
    steps: list[Step] = []
    harness: dict[str, Any] | None = None  # these three are an outside harness's
    nodes: list[Node] | None = None
    requests: list[ModelRequest] | None = None
    reward: float = 0.0
    is_success: bool | None = None  # none after a fault
    progress: float | None = None
    reason: str | None = None
    fault: str | None = None
    seconds: float = 0.0

    _images: dict[str, bytes] | Path | None = None  # by name, or the run's folder

    def png(self, name: str) -> bytes:
        """The image that an observation's `image` names."""
        if isinstance(self._images, dict) and name in self._images:
            return self._images[name]
        # A trace from anywhere must not name any other file.
        if isinstance(self._images, Path) and IMAGE_NAME.fullmatch(name) and (self._images / name).is_file():
            return (self._images / name).read_bytes()
        raise InputError(f"The image {name!r} of task {self.task_id} is not with its trace.")

    def to_line(self) -> bytes:
        content = {name: value for name, value in self if value is not None}
        return json.dumps(content, default=_jsonable).encode() + b"\n"


def _jsonable(value: Any) -> Any:
    if isinstance(value, _Record):
        return {name: item for name, item in value if item is not None}
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def as_stored(value: Any) -> Any:
    """The value as it would be read back from a trace."""
    return json.loads(json.dumps(value, default=_jsonable))


def check_version(content: Any, place: str) -> None:
    version = content.get("version") if isinstance(content, dict) else None
    if version is None:
        raise InputError(f"{place} has no version, so orchard-gym did not write it.")
    if not isinstance(version, int):
        raise InputError(f"{place} has no version number such as {VERSION}, but {json.dumps(version)[:40]}.")
    refuse_newer(place, version, VERSION)


def _why_not_json(line: bytes, error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested more deeply than Python can read."
    if isinstance(error, UnicodeError) or not encoding_of(line).startswith("utf-8"):
        return "it is not UTF-8 text. Save the file as UTF-8."
    if isinstance(error, json.JSONDecodeError):
        problem = f"{error.msg.removesuffix(' at')} at column {error.pos + 1}."
        is_part = error.doc.strip() in ("{", "[") or error.doc.startswith("[{")
        return f"{problem} {_ONE_A_LINE}" if is_part or error.msg == "Extra data" else problem
    return f"{error}."


def parse_trace(line: bytes, place: str) -> Trace:
    try:
        content = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not valid JSON: {_why_not_json(line, error)}") from None
    if isinstance(content, list) and content and isinstance(content[0], dict):
        raise InputError(f"{place} is an array. {_ONE_A_LINE}")
    check_version(content, place)
    try:
        return Trace.model_validate(content)
    except pydantic.ValidationError as error:
        raise InputError(f"{place}: {explain(error)}.") from None


def storable(value: Any) -> Any:
    """Arguments as JSON, without keys, passwords or objects."""
    if isinstance(value, dict):
        return {
            str(name): NOT_STORED if _is_secret(str(name), item) else storable(item)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, str | os.PathLike):
        return _URL_PASSWORD.sub("", os.fsdecode(value))
    if isinstance(value, np.generic):
        return storable(value.item())
    return value if value is None or isinstance(value, int | float) else NOT_STORED


def _is_secret(name: str, value: Any) -> bool:
    holds_text = isinstance(value, str | list | tuple | dict)
    return holds_text and bool(_SECRET_NAME.search(name)) and not name.endswith("_env")
