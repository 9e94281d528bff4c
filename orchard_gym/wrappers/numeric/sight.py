"""All that the agent has seen and done in an episode. Choices and features come from nothing else."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from orchard_gym.core.messages import Message
from orchard_gym.wrappers.numeric import values
from orchard_gym.wrappers.numeric.values import Scalar, Shown


class Sight:
    """What a policy may know.

    Attributes:
        request: What the user has said, as `values.spaced` gives it.
        shown: Values by field, those of the latest message first.
        latest: The last step's messages.
        calls: The tools that were called, in order.
        used: How often each value or element was given to each tool.
    """

    def __init__(self) -> None:
        self.request = ""
        self.request_stems: dict[str, None] = {}  # not a set, whose order differs between processes
        self.shown: dict[str, dict[Scalar, Shown]] = {}
        self.elements: list[dict[str, Any]] = []
        self.latest: list[Message] = []
        self.calls: list[str] = []
        self.used: Counter[tuple[str, object]] = Counter()
        self.steps = -1

    def see(self, messages: Sequence[Message], elements: Sequence[Mapping[str, Any]]) -> None:
        self.steps += 1
        # Copies, since the caller gets these too.
        self.latest = [message.copy() for message in messages]
        self.elements = [{**element, "box": tuple(element["box"])} for element in elements]
        for message in messages:
            text = message["content"]
            if message["role"] == "tool":
                self.calls.append(message.get("name", ""))
            if message["role"] == "user":
                self.request += values.spaced(text)[bool(self.request) :]
                self.request_stems |= dict.fromkeys(map(values.stem, values.words(text)))
                self._remember(values.in_request(text))
            elif not message.get("is_error"):
                self._remember(values.in_result(text))

    def _remember(self, found: Iterable[Shown]) -> None:
        news: dict[str, dict[Scalar, Shown]] = {}
        for each in found:
            news.setdefault(each.field, {}).setdefault(each.value, each)
        for field, group in news.items():
            for value, each in islice(self.shown.get(field, {}).items(), values.MAX_VALUES):
                group.setdefault(value, each)
            self.shown[field] = group
