"""Sandboxes: the protocol that every backend meets. Choose a backend with an env's `runtime`."""

from orchard_gym.sandboxes.protocol import (
    CommandResult,
    Limits,
    Sandbox,
    SandboxSpec,
    SandboxWrecked,
    unpack_archives,
)

__all__ = ["CommandResult", "Limits", "Sandbox", "SandboxSpec", "SandboxWrecked", "unpack_archives"]
