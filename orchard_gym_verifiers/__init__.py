"""The id `orchard-gym-verifiers`: verifiers finds a taskset only in a top-level module."""

from orchard_gym.training.verifiers import OrchardEnv, OrchardHarness, OrchardTaskset

__all__ = ["OrchardEnv", "OrchardHarness", "OrchardTaskset"]
