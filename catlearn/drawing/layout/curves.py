"""Paths made of lines and cubic Bézier curves. A point is a complex number."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

Segment = tuple[complex, ...]  # two points for a line, four for a curve
Path = list[Segment]

_CIRCLE = 0.5523  # how far the handles of a quarter circle reach


def line(start: complex, end: complex) -> Path:
    """Return a straight path, which is empty if the two points coincide."""
    return [(start, end)] if abs(end - start) > 1e-6 else []


def bend(
    start: complex, end: complex, *, forks: bool = False, joins: bool = False, early: float = 0.5
) -> Path:
    """Return an S-curve from left to right.

    It is level at each end, unless it `forks` from a dot at its start or `joins` one at its end. An
    `early` above 0.5 makes it bend sooner, and one below 0.5 later.
    """
    run, rise = (end - start).real, (end - start).imag
    if abs(rise) < 1e-6:
        return line(start, end)
    first, second = complex(run * (1 - early)), complex(run * early)
    spread = complex(0.2 * run, math.copysign(min(0.75 * abs(rise), 16), rise))
    if forks and joins:
        return line(start, end)
    if forks:
        first, second = spread, complex(0.55 * run)
    if joins:
        first, second = complex(0.55 * run), spread
    return [(start, start + first, end - second, end)]


def round_corners(corners: Sequence[complex], radius: float) -> Path:
    """Return a path through right-angled `corners`, each rounded with at most `radius`."""
    path: Path = []
    here = corners[0]
    for k in range(1, len(corners) - 1):
        corner, before, after = corners[k], corners[k - 1] - corners[k], corners[k + 1] - corners[k]
        share = 1 if k == len(corners) - 2 else 2
        reach = min(radius, abs(here - corner), abs(after) / share)
        if reach < 1e-6:
            continue
        start, end = corner + before / abs(before) * reach, corner + after / abs(after) * reach
        path += line(here, start)
        path.append(
            (start, start + (corner - start) * _CIRCLE, end + (corner - end) * _CIRCLE, end)
        )
        here = end
    return path + line(here, corners[-1])


def translate(path: Iterable[Segment], by: complex) -> Path:
    return [tuple([point + by for point in segment]) for segment in path]


def reverse(path: Sequence[Segment]) -> Path:
    return [segment[::-1] for segment in reversed(path)]


def simplify(path: Iterable[Segment]) -> Path:
    """Return the same path, with lines that continue each other merged."""
    result: Path = []
    for segment in path:
        if result and len(segment) == len(last := result[-1]) == 2:
            turn = (segment[1] - segment[0]) / (last[1] - last[0])
            if turn.real > 0 and abs(turn.imag) < 1e-6 * turn.real:
                result[-1] = last[0], segment[1]
                continue
        result.append(segment)
    return result


def offset(path: Iterable[Segment], distance: float) -> Path:
    """Return a path that keeps `distance` to the right of `path`, by moving its control points."""
    result: Path = []
    for segment in path:
        normals = [(b - a) / abs(b - a) * 1j for a, b in pairwise(segment)]
        mitres = [(m + n) / max(abs(m + n) ** 2 / 2, 0.5) for m, n in pairwise(normals)]
        shifts = normals[0], *mitres, normals[-1]
        points = [point + distance * shift for point, shift in zip(segment, shifts, strict=True)]
        result.append((result[-1][-1] if result else points[0], *points[1:]))
    return result


def point_at(segment: Segment, t: float) -> complex:
    """Return the point of `segment` at `t`, from 0 to 1, by de Casteljau's algorithm."""
    points = list(segment)
    while len(points) > 1:
        points = [a + (b - a) * t for a, b in pairwise(points)]
    return points[0]


def split(segment: Segment, t: float) -> tuple[Segment, Segment]:
    """Return the parts of `segment` before and after `t`."""
    rows = [list(segment)]
    while len(rows[-1]) > 1:
        rows.append([a + (b - a) * t for a, b in pairwise(rows[-1])])
    return tuple(row[0] for row in rows), tuple(row[-1] for row in reversed(rows))


def middle(path: Sequence[Segment]) -> tuple[complex, complex]:
    """Return a place for an arrow and the heading there: halfway along the longest segment.

    A curve counts for half its span, so straight segments are preferred.
    """
    longest = max(path, key=lambda segment: abs(segment[-1] - segment[0]) / len(segment))
    heading = point_at(longest, 0.51) - point_at(longest, 0.49)
    return point_at(longest, 0.5), heading / abs(heading)


def before_end(path: Sequence[Segment], distance: float) -> tuple[complex, complex]:
    """Return the last point that is `distance` from the end of `path`, and the heading there.

    If the path is too short for that, return its `middle`.
    """
    end = path[-1][-1]
    for segment in reversed(path):
        if abs(segment[0] - end) >= distance:
            near, far = 1.0, 0.0
            for _ in range(24):
                t = (near + far) / 2
                near, far = (t, far) if abs(point_at(segment, t) - end) < distance else (near, t)
            heading = point_at(segment, far + 0.01) - point_at(segment, far - 0.01)
            return point_at(segment, far), heading / abs(heading)
    return middle(path)
