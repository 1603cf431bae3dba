"""Removal of needless crossings.

Two wires that cross and cross back, or leave one dot and then cross, exchange their lanes.
"""

from __future__ import annotations

from collections import Counter
from itertools import combinations, pairwise
from operator import attrgetter

from catlearn.drawing.layout.columns import Grid, Hop

_MOST_WIRES = 200


def untangle(grid: Grid) -> None:
    """Exchange lanes until no needless crossing is left, and sort the columns again.

    No lanes are exchanged if more than `_MOST_WIRES` wires have lanes of their own.
    """
    uses = Counter(hop for route in grid.routes.values() for hop in route)
    routes = [
        {hop.target.column: hop for hop in route}
        for route in grid.routes.values()
        if len(route) > 1 and uses[route[0]] == 1  # the others share their lanes
    ]
    # Each exchange removes a crossing and adds none, so this ends.
    is_tangled = len(routes) <= _MOST_WIRES
    while is_tangled:
        is_tangled = False
        for one, other in combinations(routes, 2):
            is_tangled |= _exchange(one, other)
    for column in grid.columns:
        column.sort(key=attrgetter("top"))


def _exchange(one: dict[int, Hop], other: dict[int, Hop]) -> bool:
    """Swap two wires' lanes between two places where they meet, and return whether it did.

    Each wire is given as its hops by column. At least one of the two meetings must be a crossing.
    """
    gaps = [k for k in one if k in other]
    sides = {k: (one[k].start - other[k].start) * (one[k].end - other[k].end) for k in gaps}
    for first, last in pairwise(k for k in gaps if sides[k] <= 0):
        if sides[first] or sides[last]:
            for k in range(first, last):
                a, b = one[k].target, other[k].target
                a.top, b.top = b.top, a.top
            return True
    return False
