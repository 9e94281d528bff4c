"""Where the `miniwob` package keeps its pages."""

import importlib.util
from pathlib import Path

from orchard_gym.core.errors import InputError


def html_folder() -> Path:
    """Found without an import, which would load Selenium and register the package's own envs."""
    spec = importlib.util.find_spec("miniwob")
    for place in (spec and spec.submodule_search_locations) or ():
        if (Path(place) / "html" / "miniwob").is_dir():
            return Path(place) / "html"
    raise InputError("The miniwob taskset needs the miniwob package: pip install 'orchard-gym[miniwob]'")
