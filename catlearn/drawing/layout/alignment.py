"""Coordinate assignment, refined: where `dot` had a free choice, the straight or symmetric one."""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from catlearn.drawing.layout.columns import DROP, PLAIN, Cell, Grid, Hop

_Run = dict[Cell, None]  # cells that straight wires join, in a fixed order
_SWEEPS = 2


class _Wish(NamedTuple):
    shift: int  # that would make one hop straight
    weight: int
    spreads: bool  # whether the hop is one of several at a dot


def balance(grid: Grid) -> None:
    fed = {hop.target for hop in grid.hops}
    sums = {
        hop.source: hop.target
        for hop in grid.hops
        if hop.target.node and hop.target.node.kind == "sum" and hop.is_branch
        if hop.source.node and hop.source.node.kind == "box" and len(hop.source.node.outputs) == 1
    }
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
        runs, pulls = _runs(grid)
        for run in reversed(runs) if sweep % 2 else runs:
            wishes = [wish for cell in run for hop in pulls[cell] if (wish := _wish(hop, run))]
            shift = _weighted_median(wishes)
            light = set() if run.keys() <= constants else constants if shift > 0 else floating
            _move(run, shift, below if shift > 0 else above, light)
    _centre_crossings(grid)


def _put_constants_last(grid: Grid, sums: dict[Cell, Cell], constants: set[Cell]) -> None:
    """Among neighbouring terms of one sum. No crossing comes of it, as nothing feeds a constant."""
    for column in grid.columns:
        groups = [list(cells) for _, cells in groupby(column, lambda cell: sums.get(cell, cell))]
        for terms in groups:
            top, was = terms[0].top, list(terms)
            terms.sort(key=constants.__contains__)
            for cell in terms if terms != was else ():
                cell.top, top = top, top + cell.breadth
        column[:] = [cell for terms in groups for cell in terms]


def _runs(grid: Grid) -> tuple[list[_Run], dict[Cell, list[Hop]]]:
    """The runs, and at each cell the hops that are free to bend."""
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


def _wish(hop: Hop, run: _Run) -> _Wish | None:
    if (hop.source in run) == (hop.target in run):
        return None
    cell, sign = (hop.source, 1) if hop.source in run else (hop.target, -1)
    if hop.weight == DROP and hop.start >= hop.end:
        # A parameter should never have to climb to its box.
        return _Wish(sign * (hop.end - hop.start), PLAIN - 1, False)
    # A dot cares more about being central among its branches than they care about it.
    spreads = hop.is_branch and bool(cell.node and cell.node.kind in ("copy", "sum"))
    return _Wish(sign * (hop.end - hop.start), 2 * hop.weight if spreads else hop.weight, spreads)


def _weighted_median(wishes: list[_Wish]) -> int:
    wishes.sort()
    total = sum(wish.weight for wish in wishes)
    for k, so_far in enumerate(accumulate(wish.weight for wish in wishes)):
        if 2 * so_far == total:
            low, high = wishes[k : k + 2]
            if low.spreads and high.spreads:
                return (low.shift + high.shift) // 2
            return min(low.shift, high.shift, key=abs)
        if 2 * so_far > total:
            return wishes[k].shift
    return 0


def _move(run: _Run, shift: int, next_to: dict[Cell, Cell], light: set[Cell]) -> None:
    """Move a run as far as there is room, pushing a `light` neighbour along."""

    def room(cell: Cell) -> int:
        other = next_to.get(cell)
        if other is None or (other in run and cell in run):
            return abs(shift)
        upper, lower = (cell, other) if shift > 0 else (other, cell)
        return max(lower.top - upper.top - upper.breadth, 0)

    if not shift:
        return
    rooms = {cell: room(cell) for cell in run}
    pushed = {cell: next_to[cell] for cell in run if next_to.get(cell) in light}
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
    """Where every wire crosses another, or none passes, line up what follows with what precedes."""
    gaps: list[list[Hop]] = [[] for _ in grid.columns]
    for hop in grid.hops:
        gaps[hop.target.column].append(hop)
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
