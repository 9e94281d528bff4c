"""A dependency resolver with lock files."""

from .errors import LockstepError, ParseError, ResolutionError, UnknownReleaseError
from .index import Index, Release
from .lockfile import Lock
from .ranges import Range
from .requirements import Requirement
from .resolver import resolve
from .versions import Version

__all__ = [
    "Index",
    "Lock",
    "LockstepError",
    "ParseError",
    "Range",
    "Release",
    "Requirement",
    "ResolutionError",
    "UnknownReleaseError",
    "Version",
    "resolve",
]
