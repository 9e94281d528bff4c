"""Cell addresses and rectangular areas in A1 notation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

MAX_COLUMNS = 16_384
MAX_ROWS = 1_048_576

_ADDRESS = re.compile(r"(\$?)([A-Za-z]+)(\$?)([0-9]+)")


class AddressError(ValueError):
    """An address is malformed or lies outside the sheet."""


def column_number(name: str) -> int:
    """Return the position of a column, counting A as 1."""
    if not (name.isascii() and name.isalpha()):
        raise AddressError(f"not a column name: {name!r}")
    number = 0
    for letter in name.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def column_name(number: int) -> str:
    """Return the letters of a column, counting A as 1."""
    if number < 1:
        raise AddressError(f"columns start at 1, got {number}")
    name = ""
    while number:
        number, offset = divmod(number - 1, 26)
        name = chr(ord("A") + offset) + name
    return name


class Cell(NamedTuple):
    """A position on the sheet. Cells sort in reading order."""

    row: int
    column: int

    @classmethod
    def parse(cls, address: str) -> Cell:
        match = _ADDRESS.fullmatch(address)
        if not match:
            raise AddressError(f"not a cell address: {address!r}")
        cell = cls(int(match[4]), column_number(match[2]))
        if not cell.on_sheet:
            raise AddressError(f"{address} is outside the sheet")
        return cell

    @property
    def on_sheet(self) -> bool:
        return 1 <= self.row <= MAX_ROWS and 1 <= self.column <= MAX_COLUMNS

    def moved(self, rows: int, columns: int) -> Cell:
        return Cell(self.row + rows, self.column + columns)

    def __str__(self) -> str:
        return f"{column_name(self.column)}{self.row}"


@dataclass(frozen=True)
class Area:
    """A rectangle of one or more cells, corners included."""

    first: Cell
    last: Cell

    @classmethod
    def parse(cls, text: str) -> Area:
        """Read ``B2`` or ``B2:D9``; any two opposite corners will do."""
        start, colon, end = text.partition(":")
        one, other = Cell.parse(start), Cell.parse(end if colon else start)
        top, bottom = sorted((one.row, other.row))
        left, right = sorted((one.column, other.column))
        return cls(Cell(top, left), Cell(bottom, right))

    def __contains__(self, cell: Cell) -> bool:
        first, last = self.first, self.last
        return first.row <= cell.row <= last.row and first.column <= cell.column <= last.column

    def __iter__(self) -> Iterator[Cell]:
        for row in range(self.first.row, self.last.row + 1):
            for column in range(self.first.column, self.last.column + 1):
                yield Cell(row, column)


def shift_reference(text: str, rows: int, columns: int) -> str:
    """Move a reference such as ``$A1`` or ``A1:B$2``, keeping anchored parts in place."""
    corners = []
    for column_anchor, letters, row_anchor, digits in _ADDRESS.findall(text):
        cell = Cell(int(digits), column_number(letters))
        cell = cell.moved(0 if row_anchor else rows, 0 if column_anchor else columns)
        if not cell.on_sheet:
            return "#REF!"
        corners.append(f"{column_anchor}{column_name(cell.column)}{row_anchor}{cell.row}")
    return ":".join(corners)
