"""Removal of kinks (small bends in wires): boxes and bends grow to meet their wires level."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import product

from catlearn.drawing.layout.columns import Cell, Grid, Hop
from catlearn.drawing.layout.tiles import Port, Tile, bend_tile, pad_top
from catlearn.drawing.sheet import Node

_LARGEST_KINK = 22


def stretch_boxes(grid: Grid, tiles: Mapping[Node, Tile], spacing: int, *, freely: bool) -> None:
    """Move the ports of each box to the heights of their wires, and enlarge the box to fit.

    Ports stay in their order, and at least `spacing` apart. With `freely`, bends ten times as large
    are removed too.
    """
    kink = 10 * _LARGEST_KINK if freely else _LARGEST_KINK
    # A port that is alone on its side leaves the middle only if nothing else helped.
    for least, column in product((2, 1), grid.columns):
        for k, cell in enumerate(column):
            if cell.node and cell.node.kind == "box" and _can_stretch(cell.node):
                upper = column[k - 1].top + column[k - 1].breadth if k else None
                lower = column[k + 1].top if k + 1 < len(column) else None
                _stretch_box(
                    grid, cell, cell.node, tiles[cell.node], (upper, lower), spacing, least, kink
                )


def _can_stretch(box: Node) -> bool:
    return not box.loop and box.shape != "wedge"


def stretch_bends(grid: Grid, tiles: dict[Node, Tile], spacing: int) -> None:
    """Open or close each cup and cap so that its legs meet their wires level, where there is room.

    The legs stay at least `spacing` apart.
    """
    margin = spacing // 2
    for column in grid.columns:
        for k, cell in enumerate(column):
            if not (cell.node and cell.node.kind == "bend"):
                continue
            node = cell.node
            hops = [grid.routes[link][0] for link in node.outputs]
            hops += [grid.routes[link][-1] for link in node.inputs]
            far = [hop.end if node.outputs else hop.start for hop in hops]
            highest = column[k - 1].top + column[k - 1].breadth if k else -math.inf
            lowest = column[k + 1].top if k + 1 < len(column) else math.inf
            upper, lower = int(max(far[0], highest + margin)), int(min(far[1], lowest - margin))
            if lower - upper < spacing:
                continue
            tile = tiles[node] = bend_tile(node, lower - upper, margin)
            cell.top, cell.breadth = upper - margin, tile.breadth
            for hop, port in zip(hops, tile.outputs, strict=False):
                hop.source_level = port.level
            for hop, port in zip(hops, tile.inputs, strict=False):
                hop.target_level = port.level


def _stretch_box(
    grid: Grid,
    cell: Cell,
    node: Node,
    tile: Tile,
    room: tuple[int | None, ...],
    spacing: int,
    least: int,
    kink: int,
) -> None:
    """Stretch one box, changing its cell, its tile and the levels of its hops.

    `room` is the bottom of the cell above and the top of the cell below, each None if there is no
    such cell. Only a side with at least `least` ports is adjusted, and a port moves by at most
    `kink`.
    """
    arriving = [grid.routes[link][-1] for link in node.incoming]
    leaving = [grid.routes[link][0] for link in node.outputs]
    # A box that parameters enter from above keeps its top where it is.
    upper, lower = room
    highest = cell.top - kink if upper is None else upper
    if node.above:
        highest = cell.top
    lowest = cell.top + cell.breadth + kink if lower is None else lower
    body = cell.top + round(tile.centre.imag - tile.extent.imag / 2)
    inset = spacing // 2 + 4
    limits = (body + inset - 3 if node.above else highest + inset), lowest - inset
    first = len(arriving) - len(node.inputs)
    sides = (tile.inputs, first, arriving, True), (tile.outputs, 0, leaving, False)
    for ports, start, hops, are_inputs in sides:
        if len(hops) - start >= least and max(len(node.inputs), len(leaving)) > 1:
            heights = _port_heights(hops[start:], are_inputs, limits, spacing, kink)
            for k, level in enumerate(heights, start):
                ports[k] = Port(level - cell.top, [])
    levels = [port.level for port in tile.inputs[first:] + tile.outputs]
    wanted = inset + 3
    up = 0 if node.above else min(wanted - min(levels, default=wanted), cell.top - highest)
    down = min(max(levels, default=0) + wanted - cell.breadth, lowest - cell.top - cell.breadth)
    up, down = max(up, 0), max(down, 0)
    if up or down:
        pad_top(tile, up)
        tile.breadth += down
        tile.extent += (up + down) * 1j
        tile.centre += (down - up) / 2 * 1j
        tile.label = tile.label and tile.label._replace(centre=tile.centre)
        cell.top, cell.breadth = cell.top - up, tile.breadth
    for hop, port in zip(arriving, tile.inputs, strict=True):
        hop.target_level = port.level
    for hop, port in zip(leaving, tile.outputs, strict=True):
        hop.source_level = port.level


def _port_heights(
    hops: list[Hop], are_inputs: bool, limits: tuple[int, int], spacing: int, kink: int
) -> list[int]:
    """Return the heights for one side's ports: those of the wires' far ends, where that fits."""
    starts, ends = [hop.start for hop in hops], [hop.end for hop in hops]
    near, far = (ends, starts) if are_inputs else (starts, ends)
    largest = kink if len(hops) > 1 else kink // 2
    for k, hop in [*enumerate(hops), *reversed(list(enumerate(hops)))]:
        other = (hop.source if are_inputs else hop.target).node
        least = near[k - 1] + spacing if k else limits[0]
        most = near[k + 1] - spacing if k + 1 < len(hops) else limits[1]
        fans = other is not None and other.kind in ("copy", "sum") and hop.is_branch
        if (
            abs(far[k] - near[k]) <= largest
            and least <= far[k] <= most
            and (not fans or kink > _LARGEST_KINK)
        ):
            near[k] = far[k]
    return near
