"""What a terminal's client sends."""

import base64
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from orchard_gym.sandboxes.requests import MAX_PATH, Refused
from orchard_gym.sandboxes.service.schemas import Body, Text

# Linux's numbers, whatever the service runs on.
SIGNALS = {
    "HUP": 1,
    "INT": 2,
    "QUIT": 3,
    "ABRT": 6,
    "KILL": 9,
    "USR1": 10,
    "USR2": 12,
    "ALRM": 14,
    "TERM": 15,
    "CONT": 18,
    "STOP": 19,
    "TSTP": 20,
    "WINCH": 28,
}


def _signal(given: Any) -> str:
    for name, number in SIGNALS.items():
        if str(given).upper() in (name, f"SIG{name}", str(number)):
            return name
    raise ValueError(f"must be one of {', '.join(SIGNALS)}")


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (ValueError, AttributeError):
        raise ValueError("must be base64") from None


def _program(words: list[str]) -> list[str]:
    if not words or words[0][:1] in ("", "-"):
        raise ValueError("must start with a program")
    return words


_Size = Annotated[int, Field(ge=0, lt=2**16)]


class Init(Body):
    type: Literal["init"]
    cmd: Annotated[list[Text], AfterValidator(_program)]
    env: dict[Annotated[Text, Field(pattern=r"^[^=]+$")], Text] = Field(default_factory=dict)
    cwd: Annotated[Text, Field(max_length=MAX_PATH)] | None = None
    rows: _Size = 0
    cols: _Size = 0
    login_shell: bool = False


class Stdin(Body):
    type: Literal["stdin"]
    data: Annotated[bytes, BeforeValidator(_decoded)] = b""


class Signal(Body):
    type: Literal["signal"]
    sig: Annotated[str, BeforeValidator(_signal)] = "TERM"


class Resize(Body):
    type: Literal["resize"]
    rows: _Size
    cols: _Size


class Close(Body):
    type: Literal["close"]


Frame = Init | Stdin | Signal | Resize | Close
_FRAME: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])


def parse(text: str | bytes) -> Frame:
    try:
        return _FRAME.validate_json(text)
    except ValidationError as error:
        problems = [": ".join([*map(str, each["loc"]), each["msg"]])[:300] for each in error.errors()[:5]]
        raise Refused(f"The frame is not valid: {'; '.join(problems)}") from None
