"""Work out a sum by walking its syntax tree. Nothing is run as code."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from orchard_gym.core.errors import ToolError

_LONGEST = 2000
_MOST_BITS = 4096


def _power(base: float, exponent: float) -> Any:
    if isinstance(base, int) and abs(base) > 1 and base.bit_length() * exponent > _MOST_BITS:
        raise OverflowError
    return base**exponent


_OPERATIONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def value_of(expression: str) -> float:
    if len(expression) > _LONGEST:
        raise ToolError(f"The expression is longer than {_LONGEST} characters.")
    if stray := re.search(r"[^0-9+*/(). -]", expression):
        raise ToolError(f"{stray[0]!r} is not allowed. Use digits, points, spaces, brackets and + - * /.")
    try:
        return float(_value(ast.parse(expression.strip(), mode="eval").body))
    except ZeroDivisionError:
        raise ToolError("It divides by zero.") from None
    except OverflowError:
        raise ToolError("A number in it is too large.") from None
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ToolError("That is not a sum that can be worked out.") from None


def _value(node: ast.AST) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.UnaryOp(op=sign, operand=operand):
            return _OPERATIONS[type(sign)](_value(operand))
        case ast.BinOp(left=left, op=operation, right=right):
            return _OPERATIONS[type(operation)](_value(left), _value(right))
    raise SyntaxError
