"""Rollouts on a Ray cluster. Only the driver keeps results, so work that runs twice counts once."""
