"""Crossing minimisation and coordinate assignment, by Graphviz's `dot`: cells' order and height.

`dot` is told of every port, and that the inputs and the outputs keep their order. Its time for
heights grows with the square of the size, so a long picture is ordered as a whole and then given
its heights one stretch at a time. A picture with hundreds of wires abreast is simply stacked.
"""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from statistics import fmean, median_low

from catlearn.drawing.layout.alignment import balance
from catlearn.drawing.layout.columns import BRANCH, Cell, Grid, Hop
from catlearn.drawing.layout.crossings import untangle
from catlearn.drawing.layout.graphviz_call import run_dot
from catlearn.drawing.sheet import Node

_SCALE = 2  # dot works in whole numbers, and a port is a cell of two units
_STRETCH = 200  # cells
_WIDEST = 250  # cells in a column, past which dot's ordering would take minutes
_WIDEST_CELL = 60_000
_MOST_OVERHEAD = 5_000


def place(grid: Grid, *, ends_are_free: bool = False) -> None:
    """Give each cell its `top`, and sort each column. Unless free, the ends keep their order."""
    columns = grid.columns
    if all(len(column) <= 1 for column in columns):
        for hop in grid.hops:
            hop.target.top = hop.start - hop.target_level
        return balance(grid)
    arriving: list[list[Hop]] = [[] for _ in columns]
    for hop in grid.hops:
        arriving[hop.target.column].append(hop)
    if max(map(len, arriving)) > _WIDEST or max(map(len, columns)) > _WIDEST:
        _stack(columns, arriving)
        return balance(grid)
    overhead, seams = _overhead(grid), _seams(columns)
    if len(seams) > 2:
        ranks = _ask(columns, grid.hops, overhead, "order", ends_are_free)
        for column in columns:
            column.sort(key=ranks.__getitem__)
    for first, last in pairwise(seams):
        hops = [hop for hops in arriving[first + 1 : last + 1] for hop in hops]
        pairs = [pair for pair in overhead if first < pair[0].column < last]
        centres = _ask(
            columns[first : last + 1], hops, pairs, "pos", ends_are_free and len(seams) == 2
        )
        tops = {cell: (x - cell.breadth * _SCALE // 2) // _SCALE for cell, x in centres.items()}
        shift = median_low([cell.top - tops[cell] for cell in columns[first]]) if first else 0
        for column in columns[first + 1 if first else 0 : last + 1]:
            column.sort(key=tops.__getitem__)
            for cell in column:
                cell.top = tops[cell] + shift
            # dot writes only five digits, which in a very tall picture could make cells overlap.
            for upper, lower in pairwise(column):
                lower.top = max(lower.top, upper.top + upper.breadth)
    untangle(grid)
    return balance(grid)


def _seams(columns: list[list[Cell]]) -> list[int]:
    """The columns at which stretches meet, each as narrow as can be found nearby."""
    seams, last = [0], len(columns) - 1
    counts = [0, *accumulate(map(len, columns))]
    while counts[-1] - counts[seams[-1]] > 2 * _STRETCH:
        earliest = max(bisect(counts, counts[seams[-1]] + _STRETCH), seams[-1] + 3)
        if earliest >= last:
            break
        seams.append(min(range(earliest, min(earliest + 8, last)), key=lambda k: len(columns[k])))
    return [*seams, last]


def _ask(
    columns: list[list[Cell]],
    hops: list[Hop],
    overhead: list[tuple[Cell, Cell]],
    attribute: str,
    is_free: bool,
) -> dict[Cell, int]:
    """Each cell's "order" or "pos", with the first and last columns in order unless `is_free`."""
    cells = [cell for column in columns for cell in column]
    names = {cell: f"n{k}" for k, cell in enumerate(cells)}
    ports: defaultdict[Cell, set[int]] = defaultdict(set)
    for hop in hops:
        ports[hop.source].add(hop.source_level)
        ports[hop.target].add(hop.target_level)
    plain = {cell for cell in cells if all(2 * level == cell.breadth for level in ports[cell])}
    # Large graphs get fewer rounds of improvement, so that the time stays within bounds.
    ordering, placing = min(max(600 / len(cells), 0.1), 4), min((1000 / len(cells)) ** 2, 8)
    effort = "phase=2" if attribute == "order" else f"nslimit={placing:.5f}"
    lines = [
        f"digraph {{ splines=none; nodesep=0.028; mclimit={ordering:.2f}; {effort};",
        'node [shape=box, label="", fixedsize=true, height=0.1];',
    ]
    for cell in cells:
        if cell in plain:
            lines.append(f"{names[cell]} [width={(cell.breadth * _SCALE - 2) / 72:.5f}];")
        else:
            table = _table(sorted(ports[cell]), cell.breadth)
            lines.append(f"{names[cell]} [shape=plain, fixedsize=false, label=<{table}>];")
    for rank, column in ("source", columns[0]), ("sink", columns[-1]):
        if column:
            ends = ("; " if is_free else " -> ").join(names[cell] for cell in column)
            lines.append(f"{{ rank={rank}; {ends} }}")
    for group in _unconnected(columns, hops):
        lines.append(f"{{ rank=same; {'; '.join(names[cell] for cell in group)} }}")
    lines += [f"{names[rail]} -> {names[cell]} [minlen=0];" for rail, cell in overhead]
    # dot starts from the order in which it meets the edges, so they go in the order of the ports.
    for hop in sorted(hops, key=lambda hop: hop.source_level):
        source, target, weight = hop.source, hop.target, hop.weight
        tail = names[source] + ("" if source in plain else f":p{hop.source_level}:s")
        head = names[target] + ("" if target in plain else f":p{hop.target_level}:n")
        # A repeated edge costs more to cross. That keeps the terms of each sum together.
        is_term = weight == BRANCH and target.node and target.node.kind == "sum"
        repeats = BRANCH if is_term and source.node and source.node.kind == "box" else 1
        lines += [f"{tail} -> {head} [weight={weight // repeats}];"] * repeats
    return dict(zip(cells, run_dot("\n".join([*lines, "}"]), attribute), strict=True))


def _unconnected(columns: list[list[Cell]], hops: list[Hop]) -> Iterator[list[Cell]]:
    """Cells that share a column, where no wires say so. Naming every column would slow dot down."""
    leader = {cell: cell for column in columns for cell in column}  # a union-find

    def find(cell: Cell) -> Cell:
        while leader[cell] is not cell:
            leader[cell] = cell = leader[leader[cell]]
        return cell

    for hop in hops:
        leader[find(hop.target)] = find(hop.source)
    for column in columns[0], columns[-1], *columns[1:-1]:
        parts = {find(cell): cell for cell in column}
        if len(parts) > 1 and column is not columns[0] and column is not columns[-1]:
            yield list(parts.values())
        leader.update(dict.fromkeys(parts, next(iter(parts))) if parts else {})


def _stack(columns: list[list[Cell]], arriving: list[list[Hop]]) -> None:
    """The barycentre heuristic: from the outputs back, each cell goes near those that it feeds."""
    for k in reversed(range(len(columns))):
        column, top = columns[k], -sum(cell.breadth for cell in columns[k]) // 2
        if 0 < k < len(columns) - 1:
            ends: defaultdict[Cell, list[int]] = defaultdict(list)
            for hop in arriving[k + 1]:
                ends[hop.source].append(hop.end)
            # A cell that feeds nothing keeps its place.
            feeding = iter(sorted((c for c in column if c in ends), key=lambda c: fmean(ends[c])))
            column[:] = [next(feeding) if cell in ends else cell for cell in column]
        for cell in column:
            cell.top, top = top, top + cell.breadth


def _overhead(grid: Grid) -> list[tuple[Cell, Cell]]:
    """The dot and lanes of each shared parameter, with the cells that they must stay above.

    These are the cells that lead to the boxes which it feeds.
    """
    rails: defaultdict[Node, dict[Cell, None]] = defaultdict(dict)
    users: defaultdict[Node, list[Node]] = defaultdict(list)
    for link, route in grid.routes.items():
        if link.parameter is not None and link.source.kind == "copy" and route[-1].target.node:
            rails[link.source].update((hop.target, None) for hop in route[:-1])
            users[link.source].append(route[-1].target.node)
    if len(rails) * len(grid.hops) > _MOST_OVERHEAD:
        return []
    pairs = []
    for dot, lanes in rails.items():
        leading, pending = set(users[dot]), users[dot]
        for node in pending:
            found = [link.source for link in node.inputs if link.parameter is None]
            pending += [source for source in dict.fromkeys(found) if source not in leading]
            leading.update(found)
        for lane in lanes:
            pairs += [(lane, cell) for cell in grid.columns[lane.column] if cell.node in leading]
        if not dot.inputs:
            column = grid.cells[dot].column
            routes = (
                grid.routes[link]
                for node in pending
                for link in node.inputs
                if link.parameter is None
            )
            under = (hop.source for route in routes for hop in route if hop.source.column == column)
            pairs += [(grid.cells[dot], cell) for cell in dict.fromkeys(under)]
    return pairs


def _table(levels: list[int], breadth: int) -> str:
    """One row, with a narrow cell at each port. Neighbours are kept two units apart by `dot`."""
    row, done = [], 1
    for level in [*levels, breadth]:
        spare, done = level * _SCALE - 1 - done, level * _SCALE + 1
        for start in range(0, spare, _WIDEST_CELL):
            row.append(f'<td width="{min(spare - start, _WIDEST_CELL)}" height="2"></td>')
        if level < breadth:
            row.append(f'<td port="p{level}" width="2" height="2"></td>')
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{"".join(row)}</tr></table>'
