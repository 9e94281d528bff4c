"""The tools with which one role writes to another."""

import functools
from typing import Any, Protocol

from orchard_gym.core.tools import BadCall, Tool


class _Sender(Protocol):
    def send(self, recipient: str, text: str) -> None: ...


class MessageTool(Tool):
    def __init__(self, name: str, recipient: str, description: str) -> None:
        def write(table: _Sender, content: str) -> str:
            if not content.strip():
                raise BadCall("The message is empty.")
            table.send(recipient, content)
            return "Sent."

        write.__name__ = name
        super().__init__(write, ends_episode=False)
        self.recipient, self._description = recipient, description

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        schema = super().schema
        return schema | {"function": schema["function"] | {"description": self._description}}

    def __reduce__(self) -> tuple[Any, ...]:
        return message_tool, (self.name, self.recipient, self._description)


@functools.lru_cache(maxsize=1024)
def message_tool(name: str, recipient: str, description: str) -> MessageTool:
    return MessageTool(name, recipient, description)
