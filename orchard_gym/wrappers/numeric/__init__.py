"""`Numeric`: arrays and a menu of choices, for policies that are no language models."""

from orchard_gym.wrappers.numeric.wrapper import Numeric

__all__ = ["Numeric"]
