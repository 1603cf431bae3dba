"""An order for each column that follows from the order of the ports, where one does.

`dot` improves an order a little at a time, and cannot turn a whole cup over, so it may leave
crossings in a diagram that needs none. But if two wires are not to cross, the one that is higher in
one column is higher in the next. Starting from the ports, that settles most pairs of cells.
"""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import combinations, pairwise, product
from typing import final

from catlearn.drawing.layout.columns import Cell, Grid, hops_by_column

_WIDEST = 48  # cells in a column
_MOST_PAIRS = 100_000


def find_better_order(grid: Grid) -> list[list[Cell]] | None:
    """Return the columns in an order with fewer crossings than they have now, or else None."""
    widths = [len(column) for column in grid.columns]
    if max(widths) > _WIDEST or sum(width**2 for width in widths) > _MOST_PAIRS:
        return None
    crossings = _count_crossings(grid, grid.columns)
    if not crossings:
        return None
    order = _PartialOrder(grid)
    for column in grid.columns:  # what is still open stays as it is
        for upper, lower in combinations(column, 2):
            order.put(upper, lower)
            order.spread()
    columns = [sorted(column, key=lambda cell: len(order.above[cell])) for column in grid.columns]
    return columns if _count_crossings(grid, columns) < crossings else None


def _count_crossings(grid: Grid, columns: list[list[Cell]]) -> int:
    ranks = {cell: k for column in columns for k, cell in enumerate(column)}
    count = 0
    for hops in hops_by_column(grid):
        ends = sorted(
            ((ranks[hop.source], hop.source_level), (ranks[hop.target], hop.target_level))
            for hop in hops
        )
        count += sum(first > second for (_, first), (_, second) in combinations(ends, 2))
    return count


@final
class _PartialOrder:
    """For each cell, those of its column that are known to be `above` it.

    It starts with all that follows from the ports. Of two facts that conflict, the first stands.
    """

    def __init__(self, grid: Grid) -> None:
        # Dicts and not sets, so that the result is the same in every run.
        self.above: defaultdict[Cell, dict[Cell, None]] = defaultdict(dict)
        self._below: defaultdict[Cell, dict[Cell, None]] = defaultdict(dict)
        self._pending: deque[tuple[Cell, Cell]] = deque()
        self._next: defaultdict[Cell, list[Cell]] = defaultdict(list)
        self._previous: defaultdict[Cell, list[Cell]] = defaultdict(list)
        for hop in sorted(grid.hops, key=lambda hop: hop.source_level):
            self._next[hop.source].append(hop.target)
        for hop in sorted(grid.hops, key=lambda hop: hop.target_level):
            self._previous[hop.target].append(hop.source)
        edges = grid.columns[0], grid.columns[-1]
        for cells in (*edges, *self._next.values(), *self._previous.values()):
            for upper, lower in pairwise(cells):
                self.put(upper, lower)
        self.spread()

    def put(self, upper: Cell, lower: Cell) -> None:
        """Record that `upper` is above `lower`, unless their order is known already."""
        if upper is lower or upper in self.above[lower] or lower in self.above[upper]:
            return
        for high, low in product([upper, *self.above[upper]], [lower, *self._below[lower]]):
            if high not in self.above[low]:
                self.above[low][high] = self._below[high][low] = None
                self._pending.append((high, low))

    def spread(self) -> None:
        """Carry each new fact along the wires to the neighbouring columns."""
        while self._pending:
            upper, lower = self._pending.popleft()
            for neighbours in self._next, self._previous:
                for high, low in product(neighbours[upper], neighbours[lower]):
                    self.put(high, low)
