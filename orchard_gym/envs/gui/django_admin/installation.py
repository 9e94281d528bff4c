"""Find Django without importing it."""

import importlib.metadata
import importlib.util
from pathlib import Path

from orchard_gym.core.errors import InputError

_SERIES = "5.2"  # another would draw other pages


def admin_folder() -> Path:
    try:
        version, spec = importlib.metadata.version("django"), importlib.util.find_spec("django")
    except importlib.metadata.PackageNotFoundError:
        version, spec = "", None
    if spec and spec.origin and f"{version}.".startswith(f"{_SERIES}."):
        return Path(spec.origin).parent / "contrib" / "admin"
    instead = f", not {version}" if spec else ""
    raise InputError(
        f"The django-admin taskset needs Django {_SERIES}{instead}: pip install 'orchard-gym[django]'"
    )
