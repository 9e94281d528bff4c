"""Dated exchange rates."""

from datetime import date
from fractions import Fraction

from .errors import LedgerError, MissingRateError
from .money import Balance, Money, decimals


class RateTable:
    """Exchange rates, each valid from its day until the next one."""

    def __init__(self, pivot: str = "USD") -> None:
        decimals(pivot)
        self._pivot = pivot
        self._history: dict[tuple[str, str], dict[date, Fraction]] = {}
        self._resolved: dict[tuple[str, str], dict[date, Fraction]] = {}

    def set(self, base: str, quote: str, since: date, rate: str) -> None:
        """Record that one `base` buys `rate` of `quote`."""
        decimals(base)
        decimals(quote)
        try:
            value = Fraction(rate)
        except (ValueError, ZeroDivisionError):
            raise LedgerError(f"{rate!r} is not a rate") from None
        if value <= 0:
            raise LedgerError(f"a rate must be positive, not {rate}")
        self._history.setdefault((base, quote), {})[since] = value
        self._resolved.clear()

    def rate(self, base: str, quote: str, on: date) -> Fraction:
        """Return how much of `quote` one `base` buys on a day."""
        known = self._resolved.setdefault((base, quote), {})
        if on not in known:
            found = self._either_way(base, quote, on) or self._cross(base, quote, on)
            if found is None:
                raise MissingRateError(f"no {base}/{quote} rate on {on}")
            known[on] = found
        return known[on]

    def convert(self, amount: Money, currency: str, on: date) -> Money:
        """Express an amount in another currency."""
        rate = self.rate(amount.currency, currency, on)
        return Money.rounded(amount.major * rate, currency)

    def value(self, balance: Balance, currency: str, on: date) -> Money:
        """Convert each currency of a balance and add up the results."""
        converted = (self.convert(amount, currency, on) for amount in balance.amounts())
        return sum(converted, Money(0, currency))

    def _quoted(self, base: str, quote: str, on: date) -> Fraction | None:
        history = self._history.get((base, quote), {})
        days = [since for since in history if since <= on]
        return history[max(days)] if days else None

    def _either_way(self, base: str, quote: str, on: date) -> Fraction | None:
        if base == quote:
            return Fraction(1)
        if direct := self._quoted(base, quote, on):
            return direct
        opposite = self._quoted(quote, base, on)
        return 1 / opposite if opposite else None

    def _cross(self, base: str, quote: str, on: date) -> Fraction | None:
        first = self._either_way(base, self._pivot, on)
        second = self._either_way(self._pivot, quote, on)
        return first * second if first and second else None
