"""Calculates the value of a syntax tree."""

import math
import operator
from collections.abc import Callable, Mapping

from .functions import AGGREGATES, SCALARS, numbers_in
from .parser import Call, Constant, Node, Operation
from .refs import Area, Cell
from .values import CalculationError, Error, Scalar, Value, compare, finite, to_bool, to_number, to_text

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
_COMPARISONS = {"=": (0,), "<>": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


class Evaluator:
    """Evaluates formulas against a live mapping of cell values."""

    def __init__(self, values: Mapping[Cell, Value]) -> None:
        self._values = values

    def evaluate(self, node: Node) -> Value:
        """Return the result of a formula. Failures come back as error values."""
        try:
            result = self._scalar(node)
        except CalculationError as failure:
            return failure.error
        except ZeroDivisionError:
            return Error.DIV0
        except (ArithmeticError, ValueError):
            return Error.NUM
        return 0.0 if result is None else result

    def _scalar(self, node: Node) -> Scalar:
        if isinstance(node, Constant):
            return _checked(node.value)
        if isinstance(node, Operation):
            return self._operation(node)
        if isinstance(node, Call):
            return self._call(node.name, node.operands)
        if node.first != node.last:
            raise CalculationError(Error.VALUE)
        return _checked(self._values.get(node.first))

    def _operation(self, node: Operation) -> Scalar:
        left, right = (self._scalar(operand) for operand in node.operands)
        if node.symbol == "&":
            return to_text(left) + to_text(right)
        if node.symbol in _COMPARISONS:
            return compare(left, right) in _COMPARISONS[node.symbol]
        return finite(_ARITHMETIC[node.symbol](to_number(left), to_number(right)))

    def _call(self, name: str, arguments: tuple[Node, ...]) -> Scalar:
        if name == "IF":
            _check_count(arguments, (2, 3))
            test, yes, no = (*arguments, Constant(False))[:3]
            return self._scalar(yes if to_bool(self._scalar(test)) else no)
        if name == "IFERROR":
            _check_count(arguments, (2,))
            result = self.evaluate(arguments[0])
            return self._scalar(arguments[1]) if isinstance(result, Error) else result
        if name in AGGREGATES:
            return AGGREGATES[name]([number for node in arguments for number in self._numbers(node)])
        if name not in SCALARS:
            raise CalculationError(Error.NAME)
        counts, function = SCALARS[name]
        _check_count(arguments, counts)
        return function(*map(self._scalar, arguments))

    def _numbers(self, node: Node) -> list[float]:
        if isinstance(node, Area):
            return numbers_in([_checked(self._values.get(cell)) for cell in node])
        return [to_number(self._scalar(node))]


def _checked(value: Value) -> Scalar:
    if isinstance(value, Error):
        raise CalculationError(value)
    return value


def _check_count(arguments: tuple[Node, ...], counts: tuple[int, ...]) -> None:
    if len(arguments) not in counts:
        raise CalculationError(Error.VALUE)
