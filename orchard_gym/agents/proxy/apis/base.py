"""What the recording needs from an API."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

Json = dict[str, Any]

# What reading JSON of another shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Reply:
    """An assistant message, and what the server reported about it, named as in docs/evaluation/traces.md."""

    message: Json
    details: Json


class Stream(ABC):
    """Puts a reply together from its events.

    Attributes:
        is_whole: The harness has the whole message, though usage may follow.
        is_over: The last event has come.
    """

    is_whole = False
    is_over = False

    @abstractmethod
    def add(self, event: Json) -> None: ...

    @abstractmethod
    def body(self) -> Json:
        """The reply as it would have come without streaming."""


class Api(ABC):
    """One for each episode, since a request may refer to earlier replies."""

    name: ClassVar[str]
    path: ClassVar[str]

    @abstractmethod
    def prompt(self, request: Json) -> tuple[list[Json], list[Json]]:
        """The tools and the messages that the model is shown."""

    @abstractmethod
    def reply(self, body: Json) -> Reply: ...

    @abstractmethod
    def stream(self) -> Stream: ...

    def refusal(self, request: Json) -> str | None:
        """Why the request could not be recorded truly."""
        return None

    def ask_for_usage(self, request: Json) -> bool:
        """Changes the request if its stream would lack usage, and says whether it did."""
        return False

    def remember(self, request: Json, body: Json, conversation: list[Json]) -> None:
        """Hears of each recorded exchange. The conversation ends with the reply."""
        return


class Repeats:
    """Converts only what differs from the last request, most of which each request repeats."""

    def __init__(self, convert: Callable[[Any], list[Json]]) -> None:
        self._convert = convert
        self._last: list[tuple[Any, list[Json]]] = []

    def messages(self, entries: list[Any]) -> list[Json]:
        same = 0
        for entry, (earlier, _) in zip(entries, self._last, strict=False):
            if entry != earlier:
                break
            same += 1
        self._last[same:] = [(entry, self._convert(entry)) for entry in entries[same:]]
        return [message for _, messages in self._last for message in messages]


def function_tool(name: str, description: Any, parameters: Any, strict: Any) -> Json:
    function = {"name": name, "description": description, "parameters": parameters, "strict": strict}
    return {"type": "function", "function": without_nulls(function)}


def function_call(call_id: Any, name: Any, arguments: Any) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def usage_details(usage: Json, prompt_tokens: Any, completion_tokens: Any) -> Json:
    """Only numbers, since a run's summary adds them up."""
    details = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    details["cost"] = usage.get("cost")
    return {name: value for name, value in details.items() if isinstance(value, int | float)}


def token_details(tokens: list[Json]) -> Json:
    """From a list of logprobs, whose entries have ids in llama.cpp."""
    ids = [token["id"] for token in tokens if "id" in token]
    return without_nulls(
        {"token_ids": ids or None, "logprobs": [token["logprob"] for token in tokens] or None}
    )
