"""Reference solutions, by family. They go by what a page shows, and never by the answer in its script."""

from orchard_gym.envs.gui.miniwob.solutions import (  # noqa: F401  (each adds its families)
    apps,
    choosing,
    clicking,
    dragging,
    geometry,
    mail,
    navigating,
    reasoning,
    timing,
    writing,
)
from orchard_gym.envs.gui.miniwob.solutions.solver import SOLVERS

__all__ = ["SOLVERS"]
