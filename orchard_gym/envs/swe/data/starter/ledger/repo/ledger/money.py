"""Exact amounts of money."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from .errors import CurrencyError, LedgerError

_DECIMALS = {"BHD": 3, "CHF": 2, "EUR": 2, "GBP": 2, "JPY": 0, "KRW": 0, "KWD": 3, "USD": 2}
_AMOUNT = re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?")


def decimals(currency: str) -> int:
    """Return the number of decimal places of a currency."""
    try:
        return _DECIMALS[currency]
    except KeyError:
        raise CurrencyError(f"unknown currency {currency!r}") from None


@dataclass(frozen=True)
class Money:
    """A whole number of minor units of one currency."""

    minor: int
    currency: str

    def __post_init__(self) -> None:
        decimals(self.currency)

    @classmethod
    def parse(cls, text: str, currency: str) -> Money:
        """Read an amount in major units, as a bank would print it."""
        digits = text.strip()
        if digits.startswith("(") and digits.endswith(")"):
            digits = "-" + digits[1:-1]
        if not _AMOUNT.fullmatch(digits):
            raise LedgerError(f"{text!r} is not an amount")
        minor = Fraction(digits.replace(",", "")) * 10 ** decimals(currency)
        if minor.denominator != 1:
            raise LedgerError(f"{text!r} has too many decimals for {currency}")
        return cls(int(minor), currency)

    @classmethod
    def rounded(cls, major: Fraction, currency: str) -> Money:
        """Round a number of major units to the nearest amount, half to even."""
        return cls(round(major * 10 ** decimals(currency)), currency)

    @property
    def major(self) -> Fraction:
        """The exact amount in major units."""
        return Fraction(self.minor, 10 ** decimals(self.currency))

    def allocate(self, weights: Sequence[int]) -> list[Money]:
        """Split the amount in proportion to the weights without losing a unit."""
        total = sum(weights)
        if total <= 0 or min(weights) < 0:
            raise LedgerError("weights must not be negative, and one must be positive")
        sign = -1 if self.minor < 0 else 1
        shares = [divmod(abs(self.minor) * weight, total) for weight in weights]
        parts = [whole for whole, _ in shares]
        by_loss = sorted(range(len(parts)), key=lambda index: -shares[index][1])
        for index in by_loss[: abs(self.minor) - sum(parts)]:
            parts[index] += 1
        return [Money(sign * part, self.currency) for part in parts]

    def plain(self) -> str:
        """Write the amount without its currency."""
        places = decimals(self.currency)
        whole, rest = divmod(abs(self.minor), 10**places)
        sign = "-" if self.minor < 0 else ""
        return f"{sign}{whole}.{rest:0{places}d}" if places else f"{sign}{whole}"

    def __add__(self, other: Money) -> Money:
        if other.currency != self.currency:
            raise CurrencyError(f"cannot combine {self.currency} with {other.currency}")
        return Money(self.minor + other.minor, self.currency)

    def __neg__(self) -> Money:
        return Money(-self.minor, self.currency)

    def __sub__(self, other: Money) -> Money:
        return self + -other

    def __str__(self) -> str:
        return f"{self.plain()} {self.currency}"


class Balance:
    """A running total in any number of currencies."""

    def __init__(self, totals: dict[str, int] | None = None) -> None:
        self._totals = dict(totals or {})

    def add(self, amount: Money) -> None:
        """Add one amount in place."""
        self._totals[amount.currency] = self._totals.get(amount.currency, 0) + amount.minor

    def merge(self, other: Balance) -> None:
        """Add another balance in place."""
        for amount in other.amounts():
            self.add(amount)

    def copy(self) -> Balance:
        """Return a balance with the same totals."""
        return Balance(self._totals)

    def amounts(self) -> list[Money]:
        """List the totals that are not zero, by currency code."""
        return [Money(minor, code) for code, minor in sorted(self._totals.items()) if minor]

    def __getitem__(self, currency: str) -> Money:
        return Money(self._totals.get(currency, 0), currency)

    def __bool__(self) -> bool:
        return any(self._totals.values())

    def __str__(self) -> str:
        return ", ".join(map(str, self.amounts())) or "0"
