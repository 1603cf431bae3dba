"""Edge routing: the distance between columns, and the path of every link.

Wires are level while they pass a column and bend in the *gaps* between columns, where nothing else
is. Gap k lies before column k. Most bends are S-curves. The exceptions have right angles:

- A *drop* is a parameter wire that stays level until it is over its port, and then goes down.
- A *descent* is a parameter wire that has no room to drop, and so goes down in the gap.
- A *square* hop is a branch that meets its dot from above or below, as in a figure.
- A *return* leads from the end of one row of a wrapped picture to the start of the next.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple, final

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.columns import DROP, Cell, Grid, Hop, hops_by_column, is_unordered_dot
from catlearn.drawing.layout.curves import Path
from catlearn.drawing.layout.tiles import TURN, Port, Tile
from catlearn.drawing.options import Style
from catlearn.drawing.sheet import DOTS, Link, Node

# How close to a gap a dot must be for its branches to bend straight into it, and how far a branch
# may stray from its port.
_AMONG_OTHERS, _AMONG_ITS_KIND = (6, 14), (9, 150)


class Plan(NamedTuple):
    """The layout of one sheet: its size, each tile's top left corner and each link's path."""

    extent: complex
    corners: dict[Node, complex]
    paths: dict[Link, Path]


class _WrappedRow(NamedTuple):
    """Columns that stand side by side. A picture has more than one row only if it is wrapped."""

    shift: float  # added to the height of each cell
    bottom: float


@final
class Router:
    """Spaces the columns of a grid whose cells have their heights. `plan` then routes the wires.

    `two_way` leaves room for backward strands, `framed` says that the sheet is inside a frame, and
    `wrap` is the length at which to start a new row.
    """

    def __init__(
        self,
        grid: Grid,
        tiles: Mapping[Node, Tile],
        two_way: bool,
        framed: bool = False,
        wrap: float | None = None,
        style: Style = Style(),  # noqa: B008
    ) -> None:
        self._compact = style.compact and not two_way
        self._is_square = self._compact or style.opened == "flat"
        self._grid, self._tiles, self._two_way, self._framed = grid, tiles, two_way, framed
        self._spacing = 14 if two_way else 7  # between wires that return side by side
        self._ports = {
            link: (node, port)
            for node in grid.cells
            for link, port in zip(node.incoming, tiles[node].inputs, strict=True)
        }
        self._drops = {
            hop
            for link, (_, port) in self._ports.items()
            if port.drop and self._can_drop(hop := grid.routes[link][-1])
        }
        self._arriving = hops_by_column(grid)
        # In each gap, how many hops pass through each midpoint.
        self._midpoints = [Counter(h.start + h.end for h in hops) for hops in self._arriving]
        self._descents = [self._find_descents(hops) for hops in self._arriving]
        self._lengths = [
            max((tiles[cell.node].length for cell in column if cell.node), default=0)
            for column in grid.columns
        ]
        # For each column that starts a row: the heights at which wires left, and where they land.
        self._returns: dict[int, dict[int, int]] = {}
        # In a figure, a branch leaves its dot or comes to it at right angles, which takes no gap.
        self._square = self._find_square_hops()
        self._gaps = [0.0, *map(self._gap, range(1, len(grid.columns)))]
        self._fans: dict[tuple[Cell, int], bool] = {}
        self._last_box = max(
            (k for k, cells in enumerate(grid.columns) if _has_box(cells)), default=0
        )
        self._lefts: list[float] = []
        self._rows: list[_WrappedRow] = []
        self._extent = self._arrange(wrap or math.inf)

    def plan(self) -> Plan:
        """Return the position of every node and the path of every link."""
        corners = {
            node: complex(
                self._lefts[cell.column]
                + (self._lengths[cell.column] - self._tiles[node].length) * self._tiles[node].align,
                cell.top + self._rows[cell.column].shift,
            )
            for node, cell in self._grid.cells.items()
        }
        paths = {
            link: self._path(link, port, corners)
            for node in self._grid.cells
            for link, port in zip(node.outputs, self._tiles[node].outputs, strict=True)
        }
        return Plan(self._extent, corners, paths)

    def _can_drop(self, hop: Hop) -> bool:
        """Whether a parameter wire can stay level until it is over its port, and then go down."""
        return hop.start <= hop.end + 0.5 and not any(
            cell.node and cell.top < hop.target.top and cell.top + cell.breadth > hop.start - 4
            for cell in self._grid.columns[hop.target.column]
        )

    def _find_square_hops(self) -> dict[Hop, Cell]:
        """Return the square hops with their dots. Those of two dots never run along one line."""
        found: dict[Hop, Cell] = {}
        spans: defaultdict[int, list[tuple[Cell, int, int]]] = defaultdict(list)
        for hop in self._grid.hops:
            if dot := self._square_end(hop):
                low, high = sorted((hop.start, hop.end))
                if not any(
                    x is not dot and low <= b and a <= high for x, a, b in spans[dot.column]
                ):
                    found[hop] = dot
                    spans[dot.column].append((dot, low, high))
        return found

    def _square_end(self, hop: Hop) -> Cell | None:
        """Return the dot that `hop` can meet at right angles, or None if there is none."""
        if not self._is_square or abs(hop.end - hop.start) < 12 or hop.weight == DROP:
            return None
        low, high = sorted((hop.start, hop.end))
        for dot, level, kind in (hop.source, hop.end, "copy"), (hop.target, hop.start, "sum"):
            if not (dot.node and dot.node.kind == kind and is_unordered_dot(dot.node, self._tiles)):
                continue
            others = (cell for cell in self._grid.columns[dot.column] if cell is not dot)
            if not any(_is_in_the_way(cell, low, high, level) for cell in others):
                return dot
        return None

    def _bend_timing(self, hop: Hop) -> float:
        """Return the `early` of `curves.bend`, which avoids three wires crossing at one point."""
        if self._midpoints[hop.target.column][hop.start + hop.end] < 3:
            return 0.5
        return 0.85 if hop.end > hop.start else 0.15

    def _find_descents(self, hops: list[Hop]) -> dict[Hop, int]:
        """Return the descents among `hops`, each with the index of its track in the gap."""
        hops = [
            h for h in hops if h.weight == DROP and h.end > h.start + 4 and h not in self._drops
        ]
        places = {y: k for k, y in enumerate(sorted({hop.start for hop in hops}, reverse=True))}
        return {hop: places[hop.start] for hop in hops}

    def _gap(self, k: int) -> float:
        """Return the width of the gap before column `k`. It grows with the steepest bend in it."""
        before, after = self._grid.columns[k - 1 : k + 1]
        hops = self._arriving[k]
        if not hops:
            return 14 if before and after else 8
        landing = self._returns.get(k, {})
        bent = (hop for hop in hops if hop not in self._drops and hop not in self._descents[k])
        bent = (hop for hop in bent if hop not in self._square)
        rise = max((abs(hop.end - landing.get(hop.start, hop.start)) for hop in bent), default=0)
        least = self._least_gap(k)
        if self._descents[k]:
            least = max(least, 2 * TURN + 6 + max(self._descents[k].values()) * self._spacing)
        if self._compact:
            return max(least, 14 + 0.25 * rise) if rise > 0.01 else least
        if max(self._midpoints[k].values()) > 2:
            rise *= 2
        return max(least, 15 + 0.45 * rise + (8 if self._two_way else 0)) if rise > 0.01 else least

    def _least_gap(self, k: int) -> float:
        """Return the gap before column `k` if all its wires are straight."""
        columns = self._grid.columns
        before, after = ({c.node.kind for c in side if c.node} for side in columns[k - 1 : k + 1])
        is_last = k == len(columns) - 1
        if {"tag"} in (before, after):
            return 7
        if before | after == {"crossing"}:
            return 8
        if "bend" in before | after and not self._compact:
            return 14
        if self._compact:
            is_at_copy = after <= {"copy"} or before == {"copy"}
            return 8 if is_at_copy or (self._framed and is_last) else 12
        if len(columns) == 2:
            return 44
        if self._framed and (k == 1 or is_last):
            return 12
        if self._two_way:
            return 28.0
        return 14 if before <= set(DOTS) or after <= set(DOTS) else 18.0

    def _arrange(self, wrap: float) -> complex:
        """Set the left edge and the row of each column, and return the size of the sheet."""
        starts = self._break_rows(wrap)
        self._gaps = [0.0, *map(self._gap, range(1, len(self._gaps)))]
        indent = max(
            (self._turning_room(len(levels)) for levels in self._returns.values()), default=0
        )
        length = bottom = 0.0
        for start, stop in zip(starts, [*starts[1:], len(self._gaps)], strict=True):
            cells = [cell for column in self._grid.columns[start:stop] for cell in column]
            levels = self._returns.get(start, {}).values()
            highest = min([cell.top for cell in cells] + [y - 7 for y in levels], default=0)
            lowest = max([c.top + c.breadth for c in cells] + [y + 7 for y in levels], default=0)
            shift = math.ceil(
                bottom + (self._turning_room(len(levels)) + 6 if start else 0) - highest
            )
            bottom, along = lowest + shift, indent
            for k in range(start, stop):
                self._lefts.append(along + self._gaps[k])
                self._rows.append(_WrappedRow(shift, bottom))
                along = self._lefts[k] + self._lengths[k]
            turning = self._turning_room(len(self._returns[stop])) if stop in self._returns else 0
            length = max(length, along + turning)
        if self._framed:
            self._lefts[0], self._lefts[-1] = 0, length
        return complex(length, bottom)

    def _break_rows(self, wrap: float) -> list[int]:
        """Return the first column of each row, and prepare the wires that lead back to it."""
        starts = [0]
        while (start := self._next_row(starts[-1], wrap)) is not None:
            starts.append(start)
        if len(starts) > 1:
            for start, stop in pairwise([*starts, len(self._gaps)]):
                _close_up([cell for column in self._grid.columns[start:stop] for cell in column])
        for start in starts[1:]:
            self._returns[start] = self._landings(self._arriving[start])
            self._drops -= set(self._arriving[start])
            self._descents[start] = {}
            for hop in self._arriving[start]:
                self._square.pop(hop, None)
        return starts

    def _next_row(self, start: int, wrap: float) -> int | None:
        """Return the first column of the row after the one at `start`, or None if the rest fits.

        The break is in the later half of what fits, at a gap with the fewest wires.
        """
        columns, along, choices, has_box = self._grid.columns, 0.0, [], False
        for k in range(start, self._last_box + 1):
            if has_box:
                after_tag = any(cell.node and cell.node.kind == "tag" for cell in columns[k - 1])
                choices.append((along < wrap / 2, len(self._arriving[k]), after_tag, -k))
            has_box = has_box or _has_box(columns[k])
            along += self._gaps[k] + self._lengths[k]
            if along > wrap - 2 * self._turning_room(1) and choices:
                return -min(choices)[-1]
        return None

    def _landings(self, hops: list[Hop]) -> dict[int, int]:
        """Map the height at which each wire leaves a row to the height at which it enters the next.

        Each wire lands level with its port, as far as keeping the wires in order allows.
        """
        landings: dict[int, int] = {}
        for start, end in sorted((hop.start, hop.end) for hop in hops):
            above = next(reversed(landings.values()), end - 2 * self._spacing)
            landings.setdefault(start, max(end, above + self._spacing + 2))
        return landings

    def _turning_room(self, wires: int) -> float:
        """Return the room that so many returning wires need to turn side by side."""
        return 12 + wires * self._spacing

    def _path(self, link: Link, first: Port, corners: Mapping[Node, complex]) -> Path:
        """Return the path of `link`, from the port `first` of its source to its target."""
        target, last = self._ports[link]
        source, route = link.source, self._grid.routes[link]
        forks = self._is_fan(route[0].source, source.outputs, corners, 1)
        joins = not last.drop and self._is_fan(route[-1].target, target.inputs, corners, 0)
        if forks:
            path, here = [], corners[source] + self._tiles[source].centre
        else:
            path = curves.translate(first.lead, corners[source])
            here = corners[source] + complex(self._tiles[source].length, first.level)
        for hop in route:
            k = hop.target.column
            if (dot := self._square.get(hop)) and dot.node:
                centre = corners[dot.node] + self._tiles[dot.node].centre
                if dot is hop.target:
                    return path + curves.round_corners(
                        [here, complex(centre.real, here.imag), centre], 6
                    )
                here = complex(self._lefts[k], hop.end + self._rows[k].shift)
                path = curves.round_corners([centre, complex(centre.real, here.imag), here], 6)
                forks = False
                continue
            if k in self._returns:
                path += self._return_path(here, hop)
                here, forks = path[-1][-1], False
            elif not forks:
                edge = complex(self._lefts[k] - self._gaps[k], here.imag)
                path += curves.line(here, edge)
                here = edge
            end = complex(self._lefts[k], hop.end + self._rows[k].shift)
            if hop in self._drops and last.drop:
                end = corners[target] + last.drop
                return path + curves.round_corners([here, complex(end.real, here.imag), end], TURN)
            if hop in self._descents[k]:
                path += self._descent_path(here, end, hop)
                here = end
                break
            if joins and hop is route[-1]:
                end = corners[target] + self._tiles[target].centre
                return path + curves.bend(here, end, forks=forks, joins=True)
            path += curves.bend(here, end, forks=forks, early=self._bend_timing(hop))
            here, forks = end, False
        path += curves.line(here, corners[target] + last.level * 1j)
        return path + curves.translate(last.lead, corners[target])

    def _descent_path(self, start: complex, end: complex, hop: Hop) -> Path:
        """Return the path of a descent, which goes down its own track in the gap."""
        k = hop.target.column
        x = end.real - self._gaps[k] + TURN + 3 + self._descents[k][hop] * self._spacing
        corners = [start, complex(x, start.imag), complex(x, end.imag), end]
        return curves.round_corners(corners, TURN)

    def _is_fan(
        self, cell: Cell, links: list[Link], corners: Mapping[Node, complex], side: int
    ) -> bool:
        """Return whether `cell` is a dot whose `links` bend straight from its centre to their hops.

        `side` is 0 for the inputs, on the left, and 1 for the outputs.
        """
        if cell.node is None or cell.node.kind not in DOTS or len(links) < 2:
            return False
        others = [self._ports[link][0] if side else link.source for link in links]
        if cell.node.kind == "spot" and len(set(others)) < len(others):  # they would coincide
            return False
        tile, left = self._tiles[cell.node], corners[cell.node].real
        edge = self._lefts[cell.column] + side * self._lengths[cell.column]
        if (cell, side) not in self._fans:
            # Branches that have an order also bend only once, if they keep it.
            hops = [self._grid.routes[link][0 if side else -1] for link in links]
            kinds = {each.node.kind for each in self._grid.columns[cell.column] if each.node}
            reach, most = _AMONG_ITS_KIND if len(kinds) == 1 else _AMONG_OTHERS
            far = [hop.end if side else hop.start for hop in hops]
            is_gentle = (
                all(abs(hop.end - hop.start) <= most for hop in hops) and not cell.node.above
            )
            is_gentle = is_gentle and far == sorted(far)
            near = abs(left + tile.centre.real - edge) <= reach
            self._fans[cell, side] = near or (
                is_gentle and abs(left + side * tile.length - edge) < 1
            )
        return self._fans[cell, side]

    def _return_path(self, here: complex, hop: Hop) -> Path:
        """Return the path from `here`, at the end of one row, back to the start of the next."""
        k = hop.target.column
        levels = self._returns[k]
        rank = list(levels).index(hop.start)
        outer = (len(levels) - 1 - rank) * self._spacing
        right = self._lefts[k - 1] + self._lengths[k - 1] + 14 + outer
        start = complex(self._lefts[k] - self._gaps[k], levels[hop.start] + self._rows[k].shift)
        left, level = start.real - 14 - rank * self._spacing, self._rows[k - 1].bottom + 12 + outer
        turns = [(right, here.imag), (right, level), (left, level), (left, start.imag)]
        return curves.round_corners([here, *(complex(*turn) for turn in turns), start], TURN)


def _close_up(cells: list[Cell]) -> None:
    """Move the cells of one row up, to close empty bands that only other rows use."""
    bottom, removed = None, 0
    for cell in sorted(cells, key=lambda cell: cell.top):
        if bottom is not None:
            removed += max(cell.top - bottom - 4, 0)
        bottom = max(cell.top + cell.breadth, cell.top if bottom is None else bottom)
        cell.top -= removed


def _is_in_the_way(cell: Cell, low: int, high: int, level: int) -> bool:
    """Return whether `cell` blocks a wire that spans `low` to `high` and turns at `level`.

    The wire may cross a lane, but it may not turn in one.
    """
    if cell.node:
        return cell.top < high and cell.top + cell.breadth > low
    return cell.top <= level <= cell.top + cell.breadth


def _has_box(column: list[Cell]) -> bool:
    return any(cell.node and _is_boxlike(cell.node) for cell in column)


def _is_boxlike(node: Node) -> bool:
    """Return whether a row of a wrapped picture may consist of such nodes alone."""
    return node.kind in ("box", "frame", "crossing") or node.is_spider
