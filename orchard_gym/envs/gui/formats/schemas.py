"""The pieces of what a model is told: tool schemas, and the size of the screen."""

from collections.abc import Iterable
from typing import Any

from orchard_gym.envs.gui.formats.screen import Screen

Schema = dict[str, Any]

NO_BROWSER_BAR = (
    "The screenshot shows only the page, so use go_back, goto_url, switch_tab and close_tab to get around."
)


def describe_screen(screen: Screen) -> str:
    return "The screen is {}x{}; x counts from its left edge and y from its top.".format(*screen.size)


def function(name: str, description: str, required: Iterable[str] = (), /, **properties: Schema) -> Schema:
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def field(kind: str, description: str, **more: Any) -> Schema:
    return {"type": kind, "description": description, **more}


def choice(values: Iterable[str], description: str) -> Schema:
    return field("string", description, enum=list(values))


def key_names(description: str) -> Schema:
    return field("array", description, items={"type": "string"})


def point(screen: Screen, description: str) -> Schema:
    items = {"type": "integer", "minimum": 0, "maximum": max(screen.size)}
    return field("array", description, items=items, minItems=2, maxItems=2)


def with_browser_bar(computer: Schema) -> list[Schema]:
    """A desktop tool, and the env's own tools for the buttons that a desktop's browser would show."""
    return [
        # First, since `check_env` needs the first tool to be a valid call with no arguments.
        function("go_back", "Go to the page before this one."),
        function("goto_url", "Open an address in this tab.", ["url"], url=field("string", "The address.")),
        function(
            "switch_tab", "Show another tab.", ["tab_index"], tab_index=field("integer", "The tab's number.")
        ),
        function("close_tab", "Close this tab."),
        computer,
    ]
