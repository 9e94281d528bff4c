"""A spreadsheet engine without a user interface."""

from .lexer import FormulaError
from .refs import AddressError, column_name, column_number
from .sheet import Sheet
from .values import Error

__all__ = ["AddressError", "Error", "FormulaError", "Sheet", "column_name", "column_number"]
