"""Recipes for training, free of any one trainer. docs/training/recipes.md describes them."""

from orchard_gym.training.advantages import hybrid_advantages
from orchard_gym.training.balanced import BalancedRollout, is_informative
from orchard_gym.training.credit import rise_segments
from orchard_gym.training.curriculum import NoiseAssignment, NoiseCurriculum
from orchard_gym.training.measuring import measure_values
from orchard_gym.training.outcomes import Outcome
from orchard_gym.training.sft import sft_rows
from orchard_gym.training.teacher import teacher_values

__all__ = [
    "BalancedRollout",
    "NoiseAssignment",
    "NoiseCurriculum",
    "Outcome",
    "hybrid_advantages",
    "is_informative",
    "measure_values",
    "rise_segments",
    "sft_rows",
    "teacher_values",
]
