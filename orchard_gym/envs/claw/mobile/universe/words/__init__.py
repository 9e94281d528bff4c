"""The word lists and templates beside this file, read once."""

import tomllib
from importlib.resources import files
from typing import Any


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


NAMES, EVENTS, GOODS, TALK, LETTERS = map(_load, ("names", "events", "goods", "talk", "letters"))
