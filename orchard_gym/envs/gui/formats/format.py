"""What the env needs of an action format."""

from dataclasses import dataclass
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.formats.screen import Coordinates, Screen


@dataclass(frozen=True)
class Format:
    """One family of models' way to write actions.

    Attributes:
        coordinates: The units that these models give points in.
    """

    coordinates: Coordinates

    def instructions(self, screen: Screen) -> str:
        """How to write an action, for the system prompt."""
        raise NotImplementedError

    def tools(self, screen: Screen) -> list[dict[str, Any]]:
        """The tools to offer the model, in OpenAI's format."""
        raise NotImplementedError

    def read(self, action: str, screen: Screen) -> list[Call] | None:
        """The env's own calls for an action, or None if it is not in this format.

        Points stay in the agent's units. Raises only `BadCall`, for an action that holds nothing usable.
        """
        raise NotImplementedError
