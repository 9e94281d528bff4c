"""The exceptions that lockstep raises."""

from collections.abc import Sequence


class LockstepError(Exception):
    """Base class of all the errors below."""


class ParseError(LockstepError, ValueError):
    """A name, version, range or lock file is malformed."""


class UnknownReleaseError(LockstepError, LookupError):
    """The index has no such release."""


class ResolutionError(LockstepError):
    """No choice of versions meets the requirements.

    ``package`` is where the search got furthest, and ``reasons`` says what was asked of it there.
    """

    def __init__(self, package: str, reasons: Sequence[str]) -> None:
        super().__init__(f"no usable version of {package}: {'; '.join(reasons)}")
        self.package = package
        self.reasons = list(reasons)
