"""The built-in functions that evaluate all of their arguments."""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal

from .values import CalculationError, Error, Scalar, to_bool, to_number, to_text


def numbers_in(cells: list[Scalar]) -> list[float]:
    """Pick the values that an aggregate takes from referenced cells."""
    return [value for value in cells if isinstance(value, float)]


def _average(numbers: list[float]) -> float:
    if not numbers:
        raise CalculationError(Error.DIV0)
    return math.fsum(numbers) / len(numbers)


def _round(value: Scalar, digits: Scalar = 0.0) -> float:
    places = int(to_number(digits))
    scaled = Decimal(repr(to_number(value))).scaleb(places)
    return float(scaled.to_integral_value(ROUND_HALF_UP).scaleb(-places))


AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "SUM": math.fsum,
    "MIN": lambda numbers: min(numbers, default=0.0),
    "MAX": lambda numbers: max(numbers, default=0.0),
    "AVERAGE": _average,
    "COUNT": lambda numbers: float(len(numbers)),
}

# Each entry holds the accepted argument counts and the implementation.
SCALARS: dict[str, tuple[tuple[int, ...], Callable[..., Scalar]]] = {
    "ROUND": ((1, 2), _round),
    "ABS": ((1,), lambda value: abs(to_number(value))),
    "LEN": ((1,), lambda value: float(len(to_text(value)))),
    "UPPER": ((1,), lambda value: to_text(value).upper()),
    "NOT": ((1,), lambda value: not to_bool(value)),
}
