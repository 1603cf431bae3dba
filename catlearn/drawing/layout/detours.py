"""Routing of an extra wire through a finished scene, at right angles, by A* search on a grid."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import count, pairwise
from typing import final

import numpy as np

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.scene import Scene, Shape, Text

_PITCH = 3  # between the lines of the grid
_LEAD = 9  # how far a wire runs straight out of a shape
_CLEAR = 3.5  # how far a wire keeps from a shape
# The cost of a bend, and the extra cost for each point of length that is near another wire.
_BEND, _ALONG_A_WIRE, _ACROSS_A_WIRE = 20, 12, 1.5
_MOVES = (1, 0), (-1, 0), (0, 1), (0, -1)

_Port = tuple[complex, complex]  # a point of a shape, and the way out from it
_State = tuple[int, int, tuple[int, int]]  # a grid point and a heading; (0, 0) has arrived


def find_detour(
    scene: Scene, source: int, target: int, size: Callable[[Text], complex]
) -> curves.Path | None:
    """Return a path between the shapes at two indices, round all other shapes and texts.

    The scene must run along x. `size` measures a text. Return None if there is no way.
    """
    starts, ends = list(_free_ports(scene, source)), list(_free_ports(scene, target))
    if not starts or not ends:
        return None
    grid = _Grid(scene, size, [point + way * _LEAD for point, way in starts + ends])
    corners = grid.path(scene, starts, ends, source, target)
    return curves.simplify(curves.round_corners(corners, 6)) if len(corners) > 1 else None


def _free_ports(scene: Scene, index: int) -> Iterator[_Port]:
    """Yield the middle of each free side of a shape.

    If a wire already uses the top or bottom of a box, points beside that wire are yielded instead.
    """
    shape = scene.shapes[index]
    # The segments of wires that end at this shape, each pointing away from it.
    strands = [strand for strand in scene.strands if strand.path]
    used = [strand.path[0] for strand in strands if strand.source == index]
    used += [strand.path[-1][::-1] for strand in strands if strand.target == index]
    for way in 1, -1, 1j, -1j:
        reach = abs((shape.extent * way).real) / 2
        point = shape.centre + way * reach
        taken = [
            end[0] for end in used if ((end[1] - end[0]) / way).real > 0.7 * abs(end[1] - end[0])
        ]
        if not taken:
            yield point, way
        elif way.imag and not shape.is_round:
            aside = (point + shift for shift in (5.5, -5.5))
            yield from ((x, way) for x in aside if all(abs(x - other) > 4 for other in taken))


@final
class _Grid:
    """A grid over a scene that records which points are blocked and which are near a wire.

    It has extra lines through `points`, so that a path can start and end exactly there.
    """

    def __init__(
        self, scene: Scene, size: Callable[[Text], complex], points: list[complex]
    ) -> None:
        self._xs = _grid_lines(scene.extent.real, [point.real for point in points])
        self._ys = _grid_lines(scene.extent.imag, [point.imag for point in points])
        shape = len(self._xs), len(self._ys)
        self._blocked = np.zeros(shape, bool)
        self._wires = np.zeros((2, *shape), bool)  # those that run along x, and along y
        titles = [each.label for each in scene.shapes if each.kind == "frame" and each.label]
        for text in (*scene.texts, *titles):
            self._blocked[self._near(text.centre, size(text), 2)] = True
        for each in scene.shapes:
            if each.kind != "frame":
                self._blocked[self._near(each.centre, each.extent, _CLEAR)] = True
        for start, end in _straight_pieces(scene):
            step = end - start
            extent = complex(abs(step.real), abs(step.imag))
            axis = int(extent.imag > extent.real)
            columns, rows = self._near((start + end) / 2, extent, 4.5)
            self._wires[axis, columns, rows] = True

    def path(
        self, scene: Scene, starts: list[_Port], ends: list[_Port], source: int, target: int
    ) -> list[complex]:
        """Return the corners of the cheapest path from one of `starts` to one of `ends`, if any."""
        xs, ys, order = self._xs.tolist(), self._ys.tolist(), count()
        blocked, wires = self._blocked.tolist(), self._wires.tolist()
        goals = {self._cell(point + way * _LEAD): (point, way) for point, way in ends}
        aim = scene.shapes[target]
        queue: list[tuple[float, int, float, _State, _State | complex]] = []
        for point, way in starts:
            state = *self._cell(point + way * _LEAD), (int(way.real), int(way.imag))
            heapq.heappush(queue, (0, next(order), 0, state, _end(scene.shapes[source], point)))
        came: dict[_State, _State | complex] = {}
        while queue:
            _, _, cost, state, before = heapq.heappop(queue)
            i, j, heading = state
            if state in came or blocked[i][j]:
                continue
            came[state] = before
            if heading == (0, 0):
                corners, last = [_end(aim, goals[i, j][0])], came[state]
                while isinstance(last, tuple):
                    corners.append(complex(xs[last[0]], ys[last[1]]))
                    last = came[last]
                return _corners_only([last, *corners[::-1]])
            if (i, j) in goals and complex(*heading) != goals[i, j][1]:
                total = cost + (0 if complex(*heading) == -goals[i, j][1] else _BEND)
                heapq.heappush(queue, (total, next(order), total, (i, j, (0, 0)), state))
            for move in _MOVES:
                m, n = i + move[0], j + move[1]
                if 0 <= m < len(xs) and 0 <= n < len(ys) and complex(*move) != -complex(*heading):
                    axis = abs(move[1])
                    rate = (
                        1
                        + _ALONG_A_WIRE * wires[axis][m][n]
                        + _ACROSS_A_WIRE * wires[1 - axis][m][n]
                    )
                    total = cost + rate * (abs(xs[m] - xs[i]) + abs(ys[n] - ys[j]))
                    total += 0 if move == heading else _BEND
                    left = min(abs(xs[m] - xs[a]) + abs(ys[n] - ys[b]) for a, b in goals)
                    heapq.heappush(queue, (total + left, next(order), total, (m, n, move), state))
        return []

    def _cell(self, point: complex) -> tuple[int, int]:
        """Return the indices of the grid point that is nearest to `point`."""
        return int(abs(self._xs - point.real).argmin()), int(abs(self._ys - point.imag).argmin())

    def _near(self, centre: complex, extent: complex, margin: float) -> tuple[slice, slice]:
        """Return the slices of the grid that are within `margin` of a rectangle."""
        low, high = (centre + sign * (extent / 2 + margin * (1 + 1j)) for sign in (-1, 1))
        across = self._ys.searchsorted([low.imag, high.imag])
        return slice(*self._xs.searchsorted([low.real, high.real])), slice(*across)


def _grid_lines(length: float, wanted: list[float]) -> np.typing.NDArray[np.float64]:
    """Return evenly spaced coordinates up to `length`, with the `wanted` ones among them."""
    return np.unique(np.round([*np.arange(1, length, _PITCH), *wanted], 6))


def _straight_pieces(scene: Scene) -> Iterator[tuple[complex, complex]]:
    """Yield the wires and the edges of frames as straight pieces."""
    for segment in (segment for strand in scene.strands for segment in strand.path):
        points = [curves.point_at(segment, t / 6) for t in range(7)]
        yield from pairwise(points)
    for frame in (shape for shape in scene.shapes if shape.kind == "frame"):
        wide, high = frame.extent.real, frame.extent.imag * 1j
        corners = [frame.corner + step for step in (0, wide, wide + high, high)]
        yield from ((corners[k - 1], corners[k]) for k in range(4))


def _end(shape: Shape, point: complex) -> complex:
    """Return where a wire ends: at the centre of a round shape, and otherwise at `point`."""
    return shape.centre if shape.is_round else point


def _corners_only(points: list[complex]) -> list[complex]:
    """Return `points` without those at which the path goes straight on."""
    kept = points[:1]
    for point, following in pairwise(points[1:]):
        before, after = point - kept[-1], following - point
        if abs((before.conjugate() * after).imag) > 1e-4 * abs(before) * abs(after):
            kept.append(point)
    return [*kept, points[-1]]
