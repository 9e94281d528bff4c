"""Limits, noise and a numeric view for any env: see docs/wrappers.md."""

from orchard_gym.wrappers.api_drift import ApiDrift
from orchard_gym.wrappers.event_noise import EventNoise
from orchard_gym.wrappers.limits import SimulatedTimeLimit, WallClockLimit
from orchard_gym.wrappers.numeric import Numeric
from orchard_gym.wrappers.screen_noise import ScreenNoise
from orchard_gym.wrappers.thinking_time import ThinkingTime
from orchard_gym.wrappers.token_limit import TokenLimit
from orchard_gym.wrappers.tool_noise import ToolNoise
from orchard_gym.wrappers.user_noise import UserNoise

__all__ = [
    "ApiDrift",
    "EventNoise",
    "Numeric",
    "ScreenNoise",
    "SimulatedTimeLimit",
    "ThinkingTime",
    "TokenLimit",
    "ToolNoise",
    "UserNoise",
    "WallClockLimit",
]

# Specs and traces name a wrapper by its module, and so must not depend on the files behind this one.
for _name in __all__:
    globals()[_name].__module__ = __name__
