"""Refine the heights of cells: where `dot` had a free choice, take the straight or symmetric one.

A *run* is a set of cells that straight wires join, and it moves as one. Each bent wire at a run
would like to shift it, and the run moves by the weighted median of those shifts.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from catlearn.drawing.layout.columns import DROP, PLAIN, Cell, Grid, Hop, hops_by_column

_Run = dict[Cell, None]  # cells that straight wires join, in a fixed order
_SWEEPS = 2


class _PreferredShift(NamedTuple):
    """How far one hop would like a run to move, and how much that matters."""

    shift: int  # that would make one hop straight
    weight: int
    is_branch: bool  # whether the hop is one of several at a dot


def balance(grid: Grid) -> None:
    """Move cells up and down to straighten wires and to centre dots among their branches."""
    fed = {hop.target for hop in grid.hops}
    sums = {hop.source: hop.target for hop in grid.hops if _is_term_of_sum(hop)}
    # A constant term, such as a bias, can be anywhere, so it makes way for everything else.
    constants = sums.keys() - fed
    _put_constants_last(grid, sums, constants)
    # So does the source of a parameter, but only upwards.
    floating = {hop.source for hop in grid.hops} - fed
    floating -= {hop.source for hop in grid.hops if hop.weight != DROP}
    floating |= constants
    below = {upper: lower for column in grid.columns for upper, lower in pairwise(column)}
    above = {lower: upper for upper, lower in below.items()}
    for sweep in range(2 * _SWEEPS):
        runs, pulls = _find_runs(grid)
        for run in reversed(runs) if sweep % 2 else runs:
            preferences = [
                preference
                for cell in run
                for hop in pulls[cell]
                if (preference := _preferred_shift(hop, run))
            ]
            shift = _weighted_median(preferences)
            pushable: set[Cell] = set()
            if not run.keys() <= constants:
                pushable = constants if shift > 0 else floating
            _move(run, shift, below if shift > 0 else above, pushable)
    _centre_crossings(grid)


def _is_term_of_sum(hop: Hop) -> bool:
    """Return whether `hop` is a branch from a box with one output straight to a sum dot."""
    source, target = hop.source.node, hop.target.node
    if source is None or target is None or not hop.is_branch:
        return False
    return source.kind == "box" and len(source.outputs) == 1 and target.kind == "sum"


def _put_constants_last(grid: Grid, sums: dict[Cell, Cell], constants: set[Cell]) -> None:
    """Move constants below the neighbouring terms of the same sum.

    This adds no crossing, as nothing feeds a constant. `sums` maps each term to its sum dot.
    """
    for column in grid.columns:
        groups = [list(cells) for _, cells in groupby(column, lambda cell: sums.get(cell, cell))]
        for terms in groups:
            top, was = terms[0].top, list(terms)
            terms.sort(key=constants.__contains__)
            if terms != was:
                for cell in terms:
                    cell.top, top = top, top + cell.breadth
        column[:] = [cell for terms in groups for cell in terms]


def _find_runs(grid: Grid) -> tuple[list[_Run], dict[Cell, list[Hop]]]:
    """Return the runs, and for each cell the hops at it that are branches or are bent."""
    straight: defaultdict[Cell, list[Cell]] = defaultdict(list)
    pulls: defaultdict[Cell, list[Hop]] = defaultdict(list)
    for hop in grid.hops:
        for cell, other in (hop.source, hop.target), (hop.target, hop.source):
            if not hop.is_branch and hop.end == hop.start:
                straight[cell].append(other)
            else:
                pulls[cell].append(hop)
    runs: list[_Run] = []
    seen: set[Cell] = set()
    for first in (cell for column in grid.columns for cell in column):
        if first not in seen:
            seen.add(first)
            members = [first]
            for cell in members:
                found = [other for other in dict.fromkeys(straight[cell]) if other not in seen]
                seen.update(found)
                members += found
            runs.append(dict.fromkeys(members))
    return runs, pulls


def _preferred_shift(hop: Hop, run: _Run) -> _PreferredShift | None:
    """Return the shift of `run` that straightens `hop`, if the run has just one of its ends."""
    if (hop.source in run) == (hop.target in run):
        return None
    cell, sign = (hop.source, 1) if hop.source in run else (hop.target, -1)
    if hop.weight == DROP and hop.start >= hop.end:
        # A parameter should never have to climb to its box.
        return _PreferredShift(sign * (hop.end - hop.start), PLAIN - 1, False)
    # A dot cares more about being central among its branches than they care about it.
    is_dot = cell.node is not None and (cell.node.kind in ("copy", "sum") or cell.node.is_spider)
    is_branch = hop.is_branch and is_dot
    return _PreferredShift(
        sign * (hop.end - hop.start), 2 * hop.weight if is_branch else hop.weight, is_branch
    )


def _weighted_median(preferences: list[_PreferredShift]) -> int:
    """Return the weighted median of the shifts, or 0 if there are none.

    A tie between two branches of a dot goes halfway. Any other tie takes the smaller move.
    """
    preferences.sort()
    total = sum(preference.weight for preference in preferences)
    for k, so_far in enumerate(accumulate(preference.weight for preference in preferences)):
        if 2 * so_far == total:
            low, high = preferences[k : k + 2]
            if low.is_branch and high.is_branch:
                return (low.shift + high.shift) // 2
            return min(low.shift, high.shift, key=abs)
        if 2 * so_far > total:
            return preferences[k].shift
    return 0


def _move(run: _Run, shift: int, next_to: dict[Cell, Cell], pushable: set[Cell]) -> None:
    """Move `run` by `shift`, or as far as there is room.

    `next_to` gives each cell's neighbour in that direction. If the neighbour is `pushable`, it is
    pushed along.
    """

    def room(cell: Cell) -> int:
        other = next_to.get(cell)
        if other is None or (other in run and cell in run):
            return abs(shift)
        upper, lower = (cell, other) if shift > 0 else (other, cell)
        return max(lower.top - upper.top - upper.breadth, 0)

    if not shift:
        return
    rooms = {cell: room(cell) for cell in run}
    pushed = {cell: next_to[cell] for cell in run if next_to.get(cell) in pushable}
    pushed = {cell: other for cell, other in pushed.items() if other not in run}
    distance = min(
        abs(shift), *(rooms[cell] + (room(pushed[cell]) if cell in pushed else 0) for cell in run)
    )
    sign = 1 if shift > 0 else -1
    for cell in run:
        cell.top += sign * distance
    for cell, other in pushed.items():
        other.top += sign * max(distance - rooms[cell], 0)


def _centre_crossings(grid: Grid) -> None:
    """Centre the two sides on each other at every gap where all wires cross, or none passes."""
    gaps = hops_by_column(grid)
    shift = 0
    for k, (column, hops) in enumerate(zip(grid.columns, gaps, strict=True)):
        ends = [end for _, end in sorted((hop.start, hop.end) for hop in hops)]
        highest, lowest = list(accumulate(ends, max)), list(accumulate(ends[::-1], min))[::-1]
        if hops and all(low < high for low, high in zip(lowest, highest, strict=True)):
            shift = round(sum(hop.start - hop.end for hop in hops) / len(hops))
        elif not hops and k and column and (before := grid.columns[k - 1]):
            shift = round(_middle(before) - _middle(column))
        for cell in column:
            cell.top += shift


def _middle(column: list[Cell]) -> float:
    return (column[0].top + column[-1].top + column[-1].breadth) / 2
