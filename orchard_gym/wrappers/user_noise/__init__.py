"""`UserNoise`: the user is vague, mistaken or chatty."""

from orchard_gym.wrappers.user_noise.wrapper import UserNoise

__all__ = ["UserNoise"]
