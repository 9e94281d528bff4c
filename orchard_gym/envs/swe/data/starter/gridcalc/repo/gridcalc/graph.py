"""Tracks which formulas read which cells."""

from collections import Counter
from collections.abc import Iterable

from .refs import Area, Cell


class DependencyGraph:
    def __init__(self) -> None:
        self._inputs: dict[Cell, set[Area]] = {}
        # Single cells are looked up directly; only real ranges have to be searched.
        self._cell_readers: dict[Cell, set[Cell]] = {}
        self._range_readers: dict[Area, set[Cell]] = {}

    def link(self, formula: Cell, areas: Iterable[Area]) -> None:
        """Record what ``formula`` reads, in place of whatever it read before."""
        self._unlink(formula)
        self._inputs[formula] = set(areas)
        for area in self._inputs[formula]:
            if area.first == area.last:
                self._cell_readers.setdefault(area.first, set()).add(formula)
            else:
                self._range_readers.setdefault(area, set()).add(formula)

    def _unlink(self, formula: Cell) -> None:
        for area in self._inputs.pop(formula, ()):
            if area.first == area.last:
                self._cell_readers[area.first].discard(formula)
            else:
                self._range_readers[area].discard(formula)
                if not self._range_readers[area]:
                    del self._range_readers[area]

    def readers(self, cell: Cell) -> list[Cell]:
        """Return the formulas that read ``cell`` directly."""
        found = set(self._cell_readers.get(cell, ()))
        for area, formulas in self._range_readers.items():
            if cell in area:
                found |= formulas
        return sorted(found)

    def plan(self, changed: Iterable[Cell]) -> tuple[list[Cell], list[Cell]]:
        """Order the changed cells and all that depend on them, inputs first.

        The second list holds the cells that cannot be ordered because of a cycle.
        """
        edges: dict[Cell, list[Cell]] = {}
        pending = sorted(changed)
        while pending:
            cell = pending.pop()
            if cell not in edges:
                edges[cell] = self.readers(cell)
                pending.extend(edges[cell])

        waiting = Counter(reader for readers in edges.values() for reader in readers)
        ready = [cell for cell in edges if not waiting[cell]]
        order = []
        while ready:
            order.append(ready.pop())
            for reader in edges[order[-1]]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    ready.append(reader)
        return order, [cell for cell in edges if waiting[cell]]
