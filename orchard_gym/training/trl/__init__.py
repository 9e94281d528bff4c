"""Train a language model on any env with TRL. docs/training/trl.md describes it."""

from orchard_gym.core.loading import import_extra as _import_extra

_import_extra("trl", "trl", "Training with TRL")

from orchard_gym.training.tokens import ChatFormat  # noqa: E402
from orchard_gym.training.trl.playing import play  # noqa: E402
from orchard_gym.training.trl.trainer import EnvGRPOTrainer  # noqa: E402

__all__ = ["ChatFormat", "EnvGRPOTrainer", "play"]
