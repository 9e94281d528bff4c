"""What the env needs of an action format, and the reading that all formats share."""

import abc
import dataclasses
from collections.abc import Container
from typing import Any, ClassVar

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.core.tools import BadCall
from orchard_gym.envs.gui.formats.replies import Reply, open_reply, read_text
from orchard_gym.envs.gui.formats.screen import Coordinates, Screen


@dataclasses.dataclass(frozen=True)
class Format(abc.ABC):
    """One family of models' way to write actions.

    Attributes:
        coordinates: The units that these models give points in.
        example: A well-formed action, for error messages.
    """

    coordinates: Coordinates
    example: ClassVar[str]

    _tool: ClassVar[str | None] = None  # whose arguments a bare `{"action": ...}` is
    _ends_with_text: ClassVar[bool] = False

    @abc.abstractmethod
    def instructions(self, screen: Screen) -> str:
        """How to write an action, for the system prompt."""

    @abc.abstractmethod
    def tools(self, screen: Screen) -> list[dict[str, Any]]:
        """The tools to offer the model, in OpenAI's format."""

    @abc.abstractmethod
    def _translate(self, call: Call, screen: Screen) -> list[Call] | None:
        """The env's calls for one of the model's, or None if it is not this format's. May raise `BadCall`."""

    def read(self, action: str, screen: Screen, added_tools: Container[str] = ()) -> list[Call] | None:
        """The env's own calls for an action, or None if it is not in this format.

        Points stay in the agent's units. Raises only `BadCall`, for an action that holds nothing usable.
        """
        reply = open_reply(action)
        reply.added_tools = added_tools
        if not reply.calls:
            reply.calls = self._calls_in_text(reply, screen)
        if not reply.calls:
            return [self._ending(reply)]
        calls = [own for call in reply.calls for own in self._own_calls(call, screen)]
        is_native = reply.is_plain and calls == reply.calls and not any(call.problem for call in calls)
        return None if is_native else calls

    def _calls_in_text(self, reply: Reply, screen: Screen) -> list[Call]:
        return read_text(reply, self._tool)

    def _ending(self, reply: Reply) -> Call:
        if self._ends_with_text and reply.text and not reply.unfinished:
            return Call("done", {"response": reply.text})
        raise BadCall(f"{reply.unfinished or 'No action found.'} Write an action like this:\n{self.example}")

    def _own_calls(self, call: Call, screen: Screen) -> list[Call]:
        try:
            calls = None if call.problem else self._translate(call, screen)
            if calls is None:
                return [call]
            check_points(calls, screen)
        except ToolError as error:
            return [Call(call.name, id=call.id, problem=str(error))]
        return [*calls[:-1], dataclasses.replace(calls[-1], id=call.id)]


def check_points(calls: list[Call], screen: Screen) -> None:
    """Calls that belong together are refused together: after a failed move, a press would land elsewhere."""
    if len(calls) > 1:
        for call in calls:
            for point in call.arguments.get("path") or [call.arguments.get("point_2d")]:
                if point:
                    screen.to_pixels(point)
