"""Productivity apps in a world where time passes. These names are for apps and scenarios of your own."""

from orchard_gym.envs.claw.app import App, read, write
from orchard_gym.envs.claw.scenario_files import save_scenario

__all__ = ["App", "read", "save_scenario", "write"]
