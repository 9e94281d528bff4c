"""`ApiDrift`: a new release of the tools for each episode."""

from orchard_gym.wrappers.api_drift.wrapper import ApiDrift

__all__ = ["ApiDrift"]
