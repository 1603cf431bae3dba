"""Crossing minimisation and coordinate assignment: the order and height of each column's cells.

Graphviz's `dot` does both. It is given the size and ports of every cell, and the order of the
inputs and the outputs. It lays the graph out from top to bottom, so its x coordinate is our height.

The time that `dot` takes for heights grows with the square of the size. A long picture is therefore
ordered as a whole, and then given its heights one *stretch* of columns at a time. Neighbouring
stretches share a column, a *seam*. `dot` is not called for a single chain, nor for a picture with
hundreds of wires abreast, which is simply stacked.
"""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from statistics import fmean, median_low

from catlearn.drawing.layout.alignment import balance
from catlearn.drawing.layout.columns import BRANCH, Cell, Grid, Hop, hops_by_column
from catlearn.drawing.layout.crossings import untangle
from catlearn.drawing.layout.graphviz_call import run_dot
from catlearn.drawing.layout.planarity import find_better_order
from catlearn.drawing.sheet import Node

_SCALE = 2  # dot works in whole numbers, and a port is a cell of two units
_STRETCH = 200  # about how many cells dot gives heights to in one call
_WIDEST = 250  # cells in a column, past which dot's ordering would take minutes
_WIDEST_CELL = 60_000  # the widest <td>; a wider space is split into several
_MOST_OVERHEAD = 5_000  # shared parameters times hops, past which none is kept above its users


def place(grid: Grid, *, ends_are_free: bool = False) -> None:
    """Set the `top` of each cell, and sort each column from top to bottom.

    The inputs and the outputs keep their order unless `ends_are_free`.
    """
    columns = grid.columns
    arriving = hops_by_column(grid)
    if all(len(column) <= 1 for column in columns):
        for hop in grid.hops:
            hop.target.top = hop.start - hop.target_level
    elif max(map(len, arriving)) > _WIDEST or max(map(len, columns)) > _WIDEST:
        _stack(columns, arriving)
    else:
        _place_with_dot(grid, arriving, ends_are_free)
        if any(node.shapes_wires for node in grid.cells) and (better := find_better_order(grid)):
            columns[:] = better
            _place_with_dot(grid, arriving, ends_are_free=False, is_ordered=True)
        untangle(grid)
    balance(grid)


def _place_with_dot(
    grid: Grid, arriving: list[list[Hop]], ends_are_free: bool, *, is_ordered: bool = False
) -> None:
    """Take the order and the heights of the cells from `dot`, one stretch of columns at a time.

    If the grid `is_ordered` already, only the heights change.
    """
    columns = grid.columns
    overhead, seams = _overhead_pairs(grid), _find_seams(columns)
    if is_ordered:
        overhead = [pair for column in columns for pair in pairwise(column)]
    is_one_stretch = len(seams) == 2
    if not is_one_stretch and not is_ordered:
        ranks = _ask_dot(columns, grid.hops, overhead, "order", ends_are_free)
        for column in columns:
            column.sort(key=ranks.__getitem__)
    for first, last in pairwise(seams):
        hops = [hop for hops in arriving[first + 1 : last + 1] for hop in hops]
        pairs = [pair for pair in overhead if first < pair[0].column < last]
        stretch = columns[first : last + 1]
        centres = _ask_dot(stretch, hops, pairs, "pos", ends_are_free and is_one_stretch)
        tops = {cell: (x - cell.breadth * _SCALE // 2) // _SCALE for cell, x in centres.items()}
        shift = 0
        if first:
            # The previous stretch has placed the shared column, so line up with it.
            shift = median_low([cell.top - tops[cell] for cell in columns[first]])
            stretch = stretch[1:]
        for column in stretch:
            column.sort(key=tops.__getitem__)
            for cell in column:
                cell.top = tops[cell] + shift
            # dot writes only five digits, which in a very tall picture could make cells overlap.
            for upper, lower in pairwise(column):
                lower.top = max(lower.top, upper.top + upper.breadth)


def _find_seams(columns: list[list[Cell]]) -> list[int]:
    """Return the indices of the columns that bound the stretches, with the first and last.

    Each seam is the column with the fewest cells near the place where a stretch is full.
    """
    seams, last = [0], len(columns) - 1
    counts = [0, *accumulate(map(len, columns))]
    while counts[-1] - counts[seams[-1]] > 2 * _STRETCH:
        earliest = max(bisect(counts, counts[seams[-1]] + _STRETCH), seams[-1] + 3)
        if earliest >= last:
            break
        seams.append(min(range(earliest, min(earliest + 8, last)), key=lambda k: len(columns[k])))
    return [*seams, last]


def _ask_dot(
    columns: list[list[Cell]],
    hops: list[Hop],
    overhead: list[tuple[Cell, Cell]],
    attribute: str,
    is_free: bool,
) -> dict[Cell, int]:
    """Run `dot` on these columns, and return each cell's `attribute`.

    The attribute is "order" (the index in the column) or "pos" (the height of the centre, times
    `_SCALE`). In each pair of `overhead`, the first cell must stay above the second. The first and
    last columns keep their order unless `is_free`.
    """
    cells = [cell for column in columns for cell in column]
    names = {cell: f"n{k}" for k, cell in enumerate(cells)}
    ports: defaultdict[Cell, set[int]] = defaultdict(set)
    for hop in hops:
        ports[hop.source].add(hop.source_level)
        ports[hop.target].add(hop.target_level)
    # A cell whose ports are all at its middle needs no table of ports.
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
            table = _port_table(sorted(ports[cell]), cell.breadth)
            lines.append(f"{names[cell]} [shape=plain, fixedsize=false, label=<{table}>];")
    for rank, column in ("source", columns[0]), ("sink", columns[-1]):
        if column:
            ends = ("; " if is_free else " -> ").join(names[cell] for cell in column)
            lines.append(f"{{ rank={rank}; {ends} }}")
    for group in _same_rank_groups(columns, hops):
        lines.append(f"{{ rank=same; {'; '.join(names[cell] for cell in group)} }}")
    lines += [f"{names[rail]} -> {names[cell]} [minlen=0];" for rail, cell in overhead]
    # dot starts from the order in which it meets the edges, so they go in the order of the ports.
    for hop in sorted(hops, key=lambda hop: hop.source_level):
        source, target = hop.source, hop.target
        tail = names[source] + ("" if source in plain else f":p{hop.source_level}:s")
        head = names[target] + ("" if target in plain else f":p{hop.target_level}:n")
        repeats = _edge_count(hop)
        lines += [f"{tail} -> {head} [weight={hop.weight // repeats}];"] * repeats
    return dict(zip(cells, run_dot("\n".join([*lines, "}"]), attribute), strict=True))


def _edge_count(hop: Hop) -> int:
    """Return how many parallel edges stand for `hop`.

    A repeated edge costs more to cross. That keeps the terms of each sum together.
    """
    source, target = hop.source.node, hop.target.node
    if hop.weight == BRANCH and source and target and (source.kind, target.kind) == ("box", "sum"):
        return BRANCH
    return 1


def _same_rank_groups(columns: list[list[Cell]], hops: list[Hop]) -> Iterator[list[Cell]]:
    """Yield groups of cells that `dot` must be told are in the same column.

    The edges already imply the column of most cells, and listing every column would slow it down.
    """
    leader = {cell: cell for column in columns for cell in column}  # a union-find

    def find(cell: Cell) -> Cell:
        while leader[cell] is not cell:
            leader[cell] = leader[leader[cell]]
            cell = leader[cell]
        return cell

    for hop in hops:
        leader[find(hop.target)] = find(hop.source)
    for column in columns[0], columns[-1], *columns[1:-1]:
        parts = {find(cell): cell for cell in column}
        if len(parts) > 1 and column is not columns[0] and column is not columns[-1]:
            yield list(parts.values())
        if parts:
            leader.update(dict.fromkeys(parts, next(iter(parts))))


def _stack(columns: list[list[Cell]], arriving: list[list[Hop]]) -> None:
    """Stack each column without `dot`, by the barycentre heuristic.

    From the outputs back, cells are sorted by the mean height of the ports that they feed.
    """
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


def _overhead_pairs(grid: Grid) -> list[tuple[Cell, Cell]]:
    """Return pairs (upper, lower) that keep each shared parameter above the data that it meets.

    The upper cell is the parameter's copy dot or one of its lanes. The lower cell is in the same
    column, and leads to a box that uses the parameter.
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
            links = [link for node in pending for link in node.inputs if link.parameter is None]
            hops = [hop for link in links for hop in grid.routes[link]]
            under = [hop.source for hop in hops if hop.source.column == column]
            pairs += [(grid.cells[dot], cell) for cell in dict.fromkeys(under)]
    return pairs


def _port_table(levels: list[int], breadth: int) -> str:
    """Return an HTML label of one row, which gives a node its size and a port at each level.

    The row is two units short, because `dot` keeps neighbouring nodes two units apart.
    """
    row, done = [], 1
    for level in [*levels, breadth]:
        spare, done = level * _SCALE - 1 - done, level * _SCALE + 1
        for start in range(0, spare, _WIDEST_CELL):
            row.append(f'<td width="{min(spare - start, _WIDEST_CELL)}" height="2"></td>')
        if level < breadth:
            row.append(f'<td port="p{level}" width="2" height="2"></td>')
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{"".join(row)}</tr></table>'
