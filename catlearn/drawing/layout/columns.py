"""Layer assignment: a column for each node, so that every piece of wire joins neighbouring ones.

A wire that passes a column gets a dummy node there, a lane, which takes up room as a box does. That
is why no wire can run through a box.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, final

from catlearn.drawing.layout.tiles import Tile
from catlearn.drawing.limits import Budget
from catlearn.drawing.sheet import DOTS, Link, Node, Sheet


@final
@dataclass(eq=False, slots=True)
class Cell:
    """A node's place in its column, or without a node a lane."""

    column: int
    breadth: int
    node: Node | None = None
    top: int = 0


@final
@dataclass(eq=False, slots=True)
class Hop:
    """A piece of wire. Its levels are measured from the tops of its two cells."""

    source: Cell
    source_level: int
    target: Cell
    target_level: int
    weight: int  # how much it matters that it is straight

    @property
    def is_branch(self) -> bool:
        return self.weight < PLAIN

    @property
    def start(self) -> int:
        return self.source.top + self.source_level

    @property
    def end(self) -> int:
        return self.target.top + self.target_level


class Grid(NamedTuple):
    """The inputs are the first column and the outputs the last."""

    columns: list[list[Cell]]
    cells: dict[Node, Cell]
    hops: list[Hop]
    routes: dict[Link, list[Hop]]


# A kink is cheapest at a box with several ports, which can often stretch to take it out.
DROP, BRANCH, LONG_BRANCH, PLAIN, SINGLE, LANE = 1, 3, 6, 12, 14, 24


def grid_of(
    sheet: Sheet,
    tiles: Mapping[Node, Tile],
    lane_breadth: int,
    budget: Budget,
    serial: bool = False,
) -> Grid:
    """With `serial`, each node has a column to itself."""
    ranks = _ranks(sheet)
    if serial:
        ranks.update(
            (node, k) for k, node in enumerate(sorted(sheet.nodes, key=ranks.__getitem__), 1)
        )
        ranks.update(dict.fromkeys(sheet.outputs, len(sheet.nodes) + 1))
    count = max((ranks[node] for node in sheet.nodes), default=0) + 2
    grid = Grid([[] for _ in range(count)], {}, [], {})
    levels: dict[Link, int] = {}
    trunks: dict[Node | Link, list[Hop]] = {}
    for node in (*sheet.inputs, *sheet.nodes, *sheet.outputs):
        tile = tiles[node]
        cell = grid.cells[node] = Cell(ranks[node], tile.breadth, node)
        levels.update(zip(node.outputs, (port.level for port in tile.outputs), strict=True))
        for link, port in zip(node.incoming, tile.inputs, strict=True):
            first, level = grid.cells[link.source], levels[link]
            # The copies of a shared parameter run as one wire for as long as they can.
            copied = link.parameter is not None and link.source.kind == "copy"
            is_term = node.kind == "sum" and not port.drop
            shared = copied and not is_term and is_knot(link.source, tiles)
            trunk = trunks.setdefault(link.source if shared else link, [])
            forks = _branches(link.source.outputs, link.source) and not shared
            passed = cell.column - first.column - 1
            budget.spend("lanes", max(passed - len(trunk), 0))
            while len(trunk) < passed:
                lane = Cell(first.column + len(trunk) + 1, lane_breadth)
                here = (trunk[-1].target, lane_breadth // 2) if trunk else (first, level)
                weight = LANE if trunk or shared else _weight(link.source, tiles, forks, 1)
                trunk.append(Hop(*here, lane, lane_breadth // 2, weight))
                grid.columns[lane.column].append(lane)
                grid.hops.append(trunk[-1])
            here = (trunk[passed - 1].target, lane_breadth // 2) if passed else (first, level)
            weight = _weight(node, tiles, _branches(node.inputs, node), 0)
            if not passed:
                weight = min(weight, _weight(link.source, tiles, forks, 1))
                weight = BRANCH if weight == LONG_BRANCH else weight
            grid.hops.append(Hop(*here, cell, port.level, DROP if port.drop or shared else weight))
            grid.routes[link] = [*trunk[:passed], grid.hops[-1]]
        grid.columns[cell.column].append(cell)
    return grid


def _branches(links: list[Link], node: Node) -> bool:
    return node.kind in DOTS and len(links) > 1


def _weight(node: Node, tiles: Mapping[Node, Tile], branches: bool, side: int) -> int:
    """The weight of a hop between a lane and the inputs (0) or outputs (1) of a node."""
    if branches:
        return LONG_BRANCH if is_knot(node, tiles) else BRANCH
    return PLAIN if len(node.outputs if side else node.inputs) > 1 else SINGLE


def is_knot(node: Node, tiles: Mapping[Node, Tile]) -> bool:
    """Whether `node` is a dot whose branches have no order."""
    ports = tiles[node].outputs if node.kind == "copy" else tiles[node].inputs[-len(node.inputs) :]
    return node.kind in ("copy", "sum") and ports[0].level == ports[-1].level


def _ranks(sheet: Sheet) -> dict[Node, int]:
    """Longest-path layering, and then each node later wherever that shortens the wires."""
    ranks = dict.fromkeys(sheet.inputs, 0)
    loose = set(sheet.inputs)  # fed by nothing that another branch of the diagram waits for
    users: dict[Node, dict[Node, int]] = {}  # each with its least distance
    for node in (*sheet.nodes, *sheet.outputs):
        sources = [link.source for link in node.incoming]
        counts = Counter(sources)
        for source in counts:
            # Several wires between the same two dots need a column in which to part.
            parts = counts[source] > 1 and source.kind == "copy" and node.kind == "sum"
            users.setdefault(source, {})[node] = 2 if parts else 1
        ranks[node] = max((ranks[source] + users[source][node] for source in counts), default=1)
        if all(
            link.parameter is not None or (link.source in loose and len(link.source.outputs) == 1)
            for link in node.incoming
        ):
            loose.add(node)
    last = 1 + max((ranks[node] for node in sheet.nodes), default=0)
    ranks.update(dict.fromkeys(sheet.outputs, last))
    for node in reversed(sheet.nodes):
        surplus = len(node.outputs) - len(node.inputs)
        ends = all(user.kind == "output" for user in users.get(node, ()))
        follows = node.kind == "tag" and node.inputs[0].source.kind == "input"
        if surplus > 0 or (surplus == 0 and node in loose and not ends and not follows):
            ranks[node] = min(ranks[user] - distance for user, distance in users[node].items())
    return ranks


def favour_layers(grid: Grid) -> None:
    """Keep a dot in line with the one box beside it, so that a skip connection goes round."""
    for node in grid.cells:
        for kind, links, side in ("copy", node.outputs, 0), ("sum", node.inputs, -1):
            if node.kind == kind and len(links) > 1:
                routes = [grid.routes[link] for link in links if link.source.inputs or not side]
                direct = [route[0] for route in routes if len(route) == 1]
                for link in links if len(direct) == 1 else ():
                    hop = grid.routes[link][side]
                    hop.weight = SINGLE if hop is direct[0] else DROP + 1
