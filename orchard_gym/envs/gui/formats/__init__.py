"""`action_format=`: read actions as computer-use models write them."""

from collections.abc import Mapping

from orchard_gym.envs.gui.formats.anthropic import Anthropic
from orchard_gym.envs.gui.formats.format import Format
from orchard_gym.envs.gui.formats.openai import OpenAI
from orchard_gym.envs.gui.formats.qwen import Qwen
from orchard_gym.envs.gui.formats.screen import Coordinates, Screen
from orchard_gym.envs.gui.formats.ui_tars import UITars

__all__ = ["FORMATS", "Coordinates", "Format", "Screen"]

FORMATS: Mapping[str, Format] = {
    "qwen": Qwen("normalized"),
    "ui-tars": UITars("normalized"),
    "ui-tars-1.5": UITars("resized"),
    "anthropic": Anthropic("pixels"),
    "openai": OpenAI("pixels"),
}
