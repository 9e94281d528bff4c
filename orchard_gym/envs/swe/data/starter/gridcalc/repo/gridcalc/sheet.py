"""The sheet: cell contents and their calculated values."""

from collections.abc import Mapping

from .evaluator import Evaluator
from .graph import DependencyGraph
from .lexer import shift_formula
from .parser import Node, parse, references
from .refs import AddressError, Area, Cell
from .values import Error, Scalar, Value


class Sheet:
    """A grid of values and formulas that is recalculated when it is read."""

    def __init__(self, contents: Mapping[str, Scalar] | None = None) -> None:
        self.evaluations = 0
        self._contents: dict[Cell, Scalar] = {}
        self._formulas: dict[Cell, Node] = {}
        self._values: dict[Cell, Value] = {}
        self._graph = DependencyGraph()
        self._changed: set[Cell] = set()
        self._circular: list[Cell] = []
        for address, content in (contents or {}).items():
            self.set(address, content)

    def set(self, address: str, content: Scalar) -> None:
        """Put a value or a formula into a cell. ``None`` empties it."""
        if not isinstance(content, int | float | str | None):
            raise TypeError(f"a cell cannot hold a {type(content).__name__}")
        if isinstance(content, int) and not isinstance(content, bool):
            content = float(content)
        self._store(Cell.parse(address), content)

    def get(self, address: str) -> Value:
        """Return the current value of a cell."""
        cell = Cell.parse(address)
        if self._changed:
            self._recalculate()
        return self._values.get(cell)

    def content(self, address: str) -> Scalar:
        """Return what was entered into a cell: for a formula, its text."""
        return self._contents.get(Cell.parse(address))

    def addresses(self) -> list[str]:
        """List the cells that are not empty, in reading order."""
        return [str(cell) for cell in sorted(self._contents) if self._contents[cell] is not None]

    def copy(self, source: str, target: str) -> None:
        """Paste the block ``source`` with its top left corner at ``target``."""
        area, corner = Area.parse(source), Cell.parse(target)
        rows, columns = corner.row - area.first.row, corner.column - area.first.column
        if not area.last.moved(rows, columns).on_sheet:
            raise AddressError(f"{source} does not fit on the sheet at {target}")
        block = [(cell, self._contents.get(cell)) for cell in area]
        for cell, content in block:
            if isinstance(content, str) and content.startswith("="):
                content = shift_formula(content, rows, columns)
            self._store(cell.moved(rows, columns), content)

    def _store(self, cell: Cell, content: Scalar) -> None:
        if isinstance(content, str) and content.startswith("="):
            self._formulas[cell] = parse(content)
            self._graph.link(cell, references(self._formulas[cell]))
        else:
            self._formulas.pop(cell, None)
            self._graph.link(cell, ())
        self._contents[cell] = content
        self._changed.add(cell)

    def _recalculate(self) -> None:
        # Known cycles are planned again so that new formulas reading them are caught too.
        order, self._circular = self._graph.plan(self._changed.union(self._circular))
        self._changed.clear()
        evaluator = Evaluator(self._values)
        for cell in order:
            if cell in self._formulas:
                self._values[cell] = evaluator.evaluate(self._formulas[cell])
                self.evaluations += 1
            else:
                self._values[cell] = self._contents[cell]
        for cell in self._circular:
            self._values[cell] = Error.CYCLE
