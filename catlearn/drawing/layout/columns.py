"""Layer assignment: put each node in a column, and cut each wire into pieces between columns.

A *cell* is a place in a column. A wire that passes a column gets a dummy cell there, a *lane*,
which takes up room as a box does, so no wire can run through a box. A *hop* is a piece of wire
between cells of neighbouring columns, and a link's *route* is its list of hops.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, final

from catlearn.drawing.layout.nesting import order_by_nesting
from catlearn.drawing.layout.tiles import Tile
from catlearn.drawing.limits import Budget
from catlearn.drawing.sheet import DOTS, Link, Node, Sheet


@final
@dataclass(eq=False, slots=True)
class Cell:
    """A place in a column. It holds a node, or is a lane if `node` is None."""

    column: int
    breadth: int
    node: Node | None = None
    top: int = 0


@final
@dataclass(eq=False, slots=True)
class Hop:
    """A piece of wire between two columns. Its levels are measured from the tops of its cells."""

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
        """The height at which the hop leaves its source."""
        return self.source.top + self.source_level

    @property
    def end(self) -> int:
        """The height at which the hop reaches its target."""
        return self.target.top + self.target_level


class Grid(NamedTuple):
    """A sheet in columns. The inputs are the first column and the outputs the last."""

    columns: list[list[Cell]]
    cells: dict[Node, Cell]
    hops: list[Hop]
    routes: dict[Link, list[Hop]]


# The weights of hops. The heavier a hop is, the harder the layout tries to make it straight.
DROP = 1  # a parameter wire that comes down to its box
BRANCH = 3  # one of several wires at a dot
LONG_BRANCH = 6  # a branch between an unordered dot and a lane
PLAIN = 12  # one of several wires on a side of a box, which can often stretch to straighten it
SINGLE = 14  # the only wire on its side of a node
LANE = 24  # between two lanes


def grid_of(
    sheet: Sheet,
    tiles: Mapping[Node, Tile],
    lane_breadth: int,
    budget: Budget,
    serial: bool = False,
) -> Grid:
    """Return the columns, lanes and hops of `sheet`. The cells have no heights yet.

    With `serial`, each node has a column to itself. Each lane is charged to `budget`.
    """
    ranks = _assign_columns(sheet)
    if serial:
        in_order = sorted(sheet.nodes, key=ranks.__getitem__)
        ranks.update((node, k) for k, node in enumerate(in_order, 1))
        ranks.update(dict.fromkeys(sheet.outputs, len(sheet.nodes) + 1))
    count = max((ranks[node] for node in sheet.nodes), default=0) + 2
    grid = Grid([[] for _ in range(count)], {}, [], {})
    levels: dict[Link, int] = {}  # of the port at which each link starts
    # The hops into the lanes of each link, or of each dot whose copies share their lanes.
    trunks: dict[Node | Link, list[Hop]] = {}
    for node in (*sheet.inputs, *sheet.nodes, *sheet.outputs):
        tile = tiles[node]
        cell = grid.cells[node] = Cell(ranks[node], tile.breadth, node)
        levels.update(zip(node.outputs, (port.level for port in tile.outputs), strict=True))
        for link, port in zip(node.incoming, tile.inputs, strict=True):
            source_cell, level = grid.cells[link.source], levels[link]
            # The copies of a shared parameter run as one wire for as long as they can.
            copied = link.parameter is not None and link.source.kind == "copy"
            is_term = node.kind == "sum" and not port.drop
            shared = copied and not is_term and is_unordered_dot(link.source, tiles)
            trunk = trunks.setdefault(link.source if shared else link, [])
            forks = _has_branches(link.source.outputs, link.source) and not shared
            n_lanes = cell.column - source_cell.column - 1
            budget.spend("lanes", max(n_lanes - len(trunk), 0))
            while len(trunk) < n_lanes:
                lane = Cell(source_cell.column + len(trunk) + 1, lane_breadth)
                here = (trunk[-1].target, lane_breadth // 2) if trunk else (source_cell, level)
                weight = (
                    LANE
                    if trunk or shared
                    else _hop_weight(link.source, tiles, forks, link.source.outputs)
                )
                trunk.append(Hop(*here, lane, lane_breadth // 2, weight))
                grid.columns[lane.column].append(lane)
                grid.hops.append(trunk[-1])
            here = (
                (trunk[n_lanes - 1].target, lane_breadth // 2) if n_lanes else (source_cell, level)
            )
            weight = _hop_weight(node, tiles, _has_branches(node.inputs, node), node.inputs)
            if port.drop or shared:
                weight = DROP
            elif not n_lanes:
                weight = min(weight, _hop_weight(link.source, tiles, forks, link.source.outputs))
                weight = BRANCH if weight == LONG_BRANCH else weight
            grid.hops.append(Hop(*here, cell, port.level, weight))
            grid.routes[link] = [*trunk[:n_lanes], grid.hops[-1]]
        grid.columns[cell.column].append(cell)
    return grid


def hops_by_column(grid: Grid) -> list[list[Hop]]:
    """Return, for each column, the hops that arrive at it."""
    arriving: list[list[Hop]] = [[] for _ in grid.columns]
    for hop in grid.hops:
        arriving[hop.target.column].append(hop)
    return arriving


def _has_branches(links: list[Link], node: Node) -> bool:
    """Return whether `node` is a dot with several `links` on one side."""
    return node.kind in DOTS and len(links) > 1


def _hop_weight(node: Node, tiles: Mapping[Node, Tile], branches: bool, side: list[Link]) -> int:
    """Return the weight of a hop at `node`. `side` is the node's inputs or its outputs."""
    if branches:
        return LONG_BRANCH if is_unordered_dot(node, tiles) else BRANCH
    return PLAIN if len(side) > 1 else SINGLE


def is_unordered_dot(node: Node, tiles: Mapping[Node, Tile]) -> bool:
    """Return whether `node` is a copy or sum dot whose branches may be drawn in any order."""
    ports = tiles[node].outputs if node.kind == "copy" else tiles[node].inputs[-len(node.inputs) :]
    return node.kind in ("copy", "sum") and ports[0].level == ports[-1].level


def _assign_columns(sheet: Sheet) -> dict[Node, int]:
    """Return the column of each node.

    This is longest-path layering, after which nodes move right wherever that shortens the wires.
    """
    ranks = dict.fromkeys(sheet.inputs, 0)
    loose = set(sheet.inputs)  # fed by nothing that another branch of the diagram waits for
    users: dict[Node, dict[Node, int]] = {}  # each with its least distance
    preceding = order_by_nesting(sheet)
    nodes = list(preceding)
    for node in (*nodes, *sheet.outputs):
        sources = [link.source for link in node.incoming] + preceding.get(node, [])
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
    for node in reversed(nodes):
        surplus = len(node.outputs) - len(node.inputs)
        ends = all(user.kind == "output" for user in users.get(node, ()))
        follows = node.kind == "tag" and node.inputs[0].source.kind == "input"
        if surplus > 0 or (surplus == 0 and node in loose and not ends and not follows):
            ranks[node] = min(ranks[user] - distance for user, distance in users[node].items())
    if any(node.shapes_wires for node in nodes):
        _start_after_the_ends(sheet, ranks)
    return ranks


def _start_after_the_ends(sheet: Sheet, ranks: dict[Node, int]) -> None:
    """Move what is joined only to outputs to the right of what is joined only to inputs.

    A cap followed by a cup is then drawn in that order, and not one over the other.
    """
    neighbours: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in (*sheet.nodes, *sheet.outputs):
        for link in node.incoming:
            neighbours[node].append(link.source)
            neighbours[link.source].append(node)
    fed, feeding = (_reachable(side, neighbours) for side in (sheet.inputs, sheet.outputs))
    ending = [ranks[node] for node in sheet.nodes if node in fed and node not in feeding]
    starting = [node for node in sheet.nodes if node in feeding and node not in fed]
    if ending and starting:
        shift = max(max(ending) + 1 - min(ranks[node] for node in starting), 0)
        ranks.update({node: ranks[node] + shift for node in starting})
        ranks.update(dict.fromkeys(sheet.outputs, 1 + max(ranks[node] for node in sheet.nodes)))


def _reachable(starts: list[Node], neighbours: Mapping[Node, list[Node]]) -> set[Node]:
    found, pending = set(starts), list(starts)
    while pending:
        new = set(neighbours[pending.pop()]) - found
        found |= new
        pending += new
    return found


def favour_layers(grid: Grid) -> None:
    """Reweight hops so that a dot lines up with the box beside it, and a skip goes round."""
    for node in grid.cells:
        if node.kind == "copy" and len(node.outputs) > 1:
            routes = [grid.routes[link] for link in node.outputs]
            _favour_direct_route(routes, [route[0] for route in routes])
        elif node.kind == "sum" and len(node.inputs) > 1:
            # A constant term, such as a bias, is not a layer.
            routes = [grid.routes[link] for link in node.inputs if link.source.inputs]
            _favour_direct_route(routes, [grid.routes[link][-1] for link in node.inputs])


def _favour_direct_route(routes: list[list[Hop]], hops_at_dot: list[Hop]) -> None:
    """If exactly one route is a single hop, make that hop heavy and the dot's others light."""
    direct = [route[0] for route in routes if len(route) == 1]
    if len(direct) == 1:
        for hop in hops_at_dot:
            hop.weight = SINGLE if hop is direct[0] else DROP + 1
