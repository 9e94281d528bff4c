"""The values a cell can have, and the conversions between them."""

import math
from enum import Enum


class Error(Enum):
    """The value of a formula that could not be calculated."""

    DIV0 = "#DIV/0!"
    VALUE = "#VALUE!"
    NUM = "#NUM!"
    NAME = "#NAME?"
    REF = "#REF!"
    CYCLE = "#CYCLE!"


Scalar = float | str | bool | None
Value = Scalar | Error


class CalculationError(Exception):
    """Carries an error value out of a half-evaluated formula."""

    def __init__(self, error: Error) -> None:
        super().__init__(error.value)
        self.error = error


def finite(number: float) -> float:
    if not math.isfinite(number):
        raise CalculationError(Error.NUM)
    return number


def to_number(value: Scalar) -> float:
    try:
        return 0.0 if value is None else finite(float(value))
    except ValueError:
        raise CalculationError(Error.VALUE) from None


def to_text(value: Scalar) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return value if isinstance(value, str) else f"{value:.15g}"


def to_bool(value: Scalar) -> bool:
    if isinstance(value, str):
        raise CalculationError(Error.VALUE)
    return bool(value)


def compare(left: Scalar, right: Scalar) -> int:
    """Return -1, 0 or 1 as ``left`` sorts before, with or after ``right``."""
    one, other = _sort_key(left, right), _sort_key(right, left)
    return (one > other) - (one < other)


def _sort_key(value: Scalar, partner: Scalar) -> tuple[int, float, str]:
    if value is None:
        # An empty cell stands for the blank value of whatever it is compared with.
        value = 0.0 if partner is None else type(partner)()
    if isinstance(value, bool):
        return 2, value, ""
    if isinstance(value, str):
        return 1, 0, value.casefold()
    return 0, value, ""
