"""Scenarios in ARE's JSON format. What that lacks goes under `orchard` keys, which ARE ignores."""

from orchard_gym.envs.claw.scenario_files.reading import content_digest, load_scenarios
from orchard_gym.envs.claw.scenario_files.writing import save_scenario

__all__ = ["content_digest", "load_scenarios", "save_scenario"]
