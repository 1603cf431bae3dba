"""Two wires that cross and cross back, or leave one dot and then cross, exchange their lanes."""

from __future__ import annotations

from collections import Counter
from itertools import combinations, pairwise
from operator import attrgetter

from catlearn.drawing.layout.columns import Grid, Hop

_MOST_WIRES = 200


def untangle(grid: Grid) -> None:
    uses = Counter(hop for route in grid.routes.values() for hop in route)
    routes = [
        {hop.target.column: hop for hop in route}
        for route in grid.routes.values()
        if len(route) > 1 and uses[route[0]] == 1  # the others share their lanes
    ]
    # Each exchange removes a crossing and adds none, so this ends.
    is_tangled = len(routes) <= _MOST_WIRES
    while is_tangled:
        is_tangled = any([_exchange(*pair) for pair in combinations(routes, 2)])  # noqa: C419
    for column in grid.columns:
        column.sort(key=attrgetter("top"))


def _exchange(one: dict[int, Hop], other: dict[int, Hop]) -> bool:
    """Undo the first such pair of meetings, and say whether there was one."""
    gaps = [k for k in one if k in other]
    sides = {k: (one[k].start - other[k].start) * (one[k].end - other[k].end) for k in gaps}
    for first, last in pairwise(k for k in gaps if sides[k] <= 0):
        if sides[first] or sides[last]:
            for k in range(first, last):
                a, b = one[k].target, other[k].target
                a.top, b.top = b.top, a.top
            return True
    return False
