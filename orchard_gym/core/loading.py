"""Find the object that a user named as `module:name`."""

import functools
import importlib
from typing import Any

from orchard_gym.core.errors import InputError, describe


def load_object(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(f"{name} cannot be imported: {describe(error)}") from error
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise InputError(f"The module {module_name} has no {attribute!r}.") from None


def name_of(value: Any) -> str:
    """The inverse of `load_object`, for a class or a function; an instance gets its class's name."""
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A module that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{purpose} needs an extra: pip install 'orchard-gym[{extra}]' ({error})") from None
