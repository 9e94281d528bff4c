"""The keys of a scenario file, and their types."""

from typing import Annotated, Any, Literal

import pydantic
from typing_extensions import TypedDict

from orchard_gym.envs.claw.apps.common import Epoch, Many, Optional, Table
from orchard_gym.envs.claw.scenario import Comparator, Kind
from orchard_gym.envs.claw.verifier.facts import Facts

ARE_VERSION = "are_simulation_v1"
VERSION = 1  # of the `orchard` keys

KINDS: dict[str, Kind] = {
    "USER": "user",
    "ENV": "world",
    "AGENT": "oracle",
    "CONDITION": "condition",
    "VALIDATION": "validation",
    "STOP": "stop",
}

Seconds = Annotated[float, pydantic.Field(ge=0, le=1e9)]


class _Argument(TypedDict):
    name: str
    value: Any
    value_type: Optional[str]


class Action(TypedDict):
    app: Optional[str]
    function: Optional[str]
    args: Optional[list[_Argument] | dict[str, Any]]


class _Read(TypedDict):
    name: str
    arguments: Table[Any]


class Timing(TypedDict):
    dependencies: Many[str]
    event_time: Optional[Epoch]
    event_relative_time: Optional[Seconds]
    event_time_comparator: Optional[Comparator]


@pydantic.with_config(pydantic.ConfigDict(extra="forbid"))
class EventExtras(TypedDict):
    timing: Optional[Timing]  # stands in for the event's own, which was changed so that ARE loads it
    arguments: Table[Any]  # stand in for those that ARE cannot hold, such as empty text
    facts: Table[Facts]
    reads: Many[_Read]
    contains: Optional[str]
    never: Annotated[bool, pydantic.Field(default=False)]
    timeout: Optional[Seconds]


class FileEvent(Timing):
    event_id: str
    event_type: Literal["USER", "ENV", "AGENT", "CONDITION", "VALIDATION", "STOP"]
    action: Optional[Action]
    orchard: Optional[Any]


class _Hint(TypedDict):
    content: str


class Definition(TypedDict):
    scenario_id: Annotated[str, pydantic.Field(min_length=1)]
    seed: Optional[int]
    start_time: Optional[Epoch]
    duration: Optional[Seconds]
    hints: Optional[list[_Hint]]
    tags: Optional[list[str]]


class Metadata(TypedDict):
    definition: Definition


class FileApp(TypedDict):
    name: Annotated[str, pydantic.Field(pattern=r"^[A-Za-z][A-Za-z0-9]*$")]
    class_name: Optional[str]
    app_state: Optional[Any]


@pydantic.with_config(pydantic.ConfigDict(extra="forbid"))
class _Extras(TypedDict):
    version: Annotated[int, pydantic.Field(ge=1, le=VERSION)]
    rules: Annotated[Literal["orchard", "gaia2"], pydantic.Field(default="orchard")]
    tags: Optional[list[str]]


class File(TypedDict):
    version: Literal["are_simulation_v1"]
    metadata: Metadata
    apps: list[FileApp]
    events: list[FileEvent]
    orchard: Optional[_Extras]
