"""The chart of accounts."""

from collections.abc import Iterable, Iterator
from datetime import date

from .errors import LedgerError, UnknownAccountError

ROOTS = ("Assets", "Liabilities", "Equity", "Income", "Expenses")


def lineage(name: str) -> list[str]:
    """List an account's ancestors from the root down, ending with the account."""
    parts = name.split(":")
    return [":".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


def is_within(name: str, ancestor: str) -> bool:
    """Tell whether an account is `ancestor` or one of its subaccounts."""
    return name == ancestor or name.startswith(ancestor + ":")


class Chart:
    """The accounts that a journal may post to."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = set(ROOTS)
        self._closed: dict[str, date] = {}
        for name in names:
            self.open(name)

    def open(self, name: str) -> None:
        """Add an account and any parents it lacks."""
        parts = name.split(":")
        if parts[0] not in ROOTS:
            raise LedgerError(f"{name!r} must start with one of {', '.join(ROOTS)}")
        if any(not part or part != part.strip() for part in parts):
            raise LedgerError(f"{name!r} has an empty or padded part")
        self._names.update(lineage(name))

    def close(self, name: str, on: date) -> None:
        """Make `on` the last day of an account and its subaccounts."""
        self.require(name)
        self._closed[name] = on

    def is_open(self, name: str, on: date) -> bool:
        """Tell whether an account takes entries dated `on`."""
        self.require(name)
        return all(on <= self._closed.get(account, date.max) for account in lineage(name))

    def require(self, name: str) -> None:
        """Raise unless the account exists."""
        if name not in self._names:
            raise UnknownAccountError(f"no account named {name!r}")

    def children(self, name: str) -> list[str]:
        """List the accounts directly below one, by name."""
        self.require(name)
        return [other for other in self if other.rpartition(":")[0] == name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names, key=lambda name: name.split(":")))
