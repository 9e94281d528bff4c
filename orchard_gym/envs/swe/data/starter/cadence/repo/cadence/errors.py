"""Exceptions raised by the package."""


class CadenceError(Exception):
    """Base class of every error caused by bad input."""


class ScheduleError(CadenceError):
    """A schedule is malformed."""
