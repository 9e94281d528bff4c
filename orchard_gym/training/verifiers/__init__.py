"""Any env as a taskset of Prime Intellect's `verifiers`. See docs/training/verifiers.md."""

from orchard_gym.core.loading import import_extra as _import_extra

_import_extra("verifiers.v1", "verifiers", "Loading a taskset in verifiers")

from orchard_gym.training.verifiers.harness import OrchardEnv, OrchardHarness  # noqa: E402
from orchard_gym.training.verifiers.taskset import OrchardTaskset  # noqa: E402

__all__ = ["OrchardEnv", "OrchardHarness", "OrchardTaskset"]
