"""`action_format=`: read actions as computer-use models write them."""

from collections.abc import Mapping

from orchard_gym.envs.gui.formats.format import Format
from orchard_gym.envs.gui.formats.screen import Coordinates, Screen

__all__ = ["FORMATS", "Coordinates", "Format", "Screen"]

FORMATS: Mapping[str, Format] = {
    "qwen": Format("normalized"),
    "ui-tars": Format("normalized"),
    "ui-tars-1.5": Format("resized"),
    "anthropic": Format("pixels"),
    "openai": Format("pixels"),
}
