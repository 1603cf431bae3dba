"""Finding the wires of one side that have the values of a wire of the other, up to layout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape

_HUGE = 1e30  # masks use either ∞ or the largest float, so from here on all are alike
_SAMPLE = 512  # entries, from which the usual size of an entry is judged
_MOST_AXES = 5  # of an array whose transposes are all tried


class Layout(NamedTuple):
    """How an array becomes another: given `shape`, transposed by any `axes`, and reshaped."""

    shape: Shape = ()
    axes: tuple[int, ...] = ()

    def apply(self, x: Array, shape: Shape) -> Array:
        return (x.reshape(self.shape).transpose(self.axes) if self.axes else x).reshape(shape)

    def undo(self, y: Array, shape: Shape) -> Array:
        """Return the array of this shape that `apply` takes to `y`."""
        if self.axes:
            y = y.reshape([self.shape[k] for k in self.axes]).transpose(np.argsort(self.axes))
        return y.reshape(shape)


def gaps_between(a: Array, b: Array) -> Array:
    """Return the difference of each pair of entries, relative to their size plus a usual entry's.

    It is 0 where both are nan or the same infinity, and 1 where only one is finite.
    """
    with np.errstate(all="ignore"):
        a, b = np.asarray(a, float), np.asarray(b, float)
        sizes = np.maximum(abs(a), abs(b))
        sample = sizes.ravel()[:: sizes.size // _SAMPLE | 1]
        sample = sample[(sample > 0) & (sample < _HUGE)]
        gaps = abs(a - b) / (sizes + (np.median(sample) if sample.size else 0))
        if not np.isfinite(gaps).all():
            is_same = (a == b) | (np.isnan(a) & np.isnan(b))
            gaps = np.where(is_same, 0, np.nan_to_num(gaps, nan=1, posinf=1))
    return np.asarray(gaps)


def gap_between(a: Array, b: Array) -> float:
    """Return the widest of `gaps_between` two arrays, or 1 if their shapes differ."""
    return float(gaps_between(a, b).max(initial=0)) if np.shape(a) == np.shape(b) else 1.0


def iter_layouts(source: Shape, target: Shape) -> Iterator[Layout]:
    """Yield the ways to make one shape of another, by a transpose of either's own axes."""
    yield Layout()
    mine, theirs = (tuple(n for n in shape if n != 1) for shape in (source, target))
    if len(mine) <= _MOST_AXES:
        yield from (Layout(mine, axes) for axes in list(permutations(range(len(mine))))[1:])
    if len(theirs) <= _MOST_AXES and sorted(mine) != sorted(theirs):
        for order in list(permutations(range(len(theirs))))[1:]:
            yield Layout(tuple(theirs[k] for k in order), tuple(map(int, np.argsort(order))))


def find_layout(x: Array, y: Array, tolerance: float) -> Layout | None:
    """Return a layout in which `x` has the entries of `y`, within `tolerance`."""
    if x.size != y.size:
        return None
    spots = np.arange(1, 9) * 2654435761 % max(y.size, 1)
    wanted = y.flat[spots] if y.size else y
    for layout in iter_layouts(x.shape, y.shape):
        moved = x.reshape(layout.shape).transpose(layout.axes) if layout.axes else x
        if y.size > 64 and gap_between(moved.flat[spots], wanted) > min(1000 * tolerance, 0.1):
            continue
        moved = moved.reshape(y.shape)
        if np.array_equal(moved, y) or (tolerance and gap_between(moved, y) <= tolerance):
            return layout
    return None


@final
class ValueIndex:
    """The values on some wires, to be looked up by value within a relative `tolerance`."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._by_size: dict[int, list[tuple[float, int, Array]]] = defaultdict(list)

    def add(self, wire: int, value: Array) -> None:
        value = _clip(value)
        self._by_size[value.size].append((_magnitude(value), wire, value))

    def find(self, value: Array) -> Iterator[tuple[int, Layout]]:
        """Yield each wire that has this value in some layout, in the order of their adding."""
        if value.size not in self._by_size:
            return
        value = _clip(value)
        own = _magnitude(value)
        slack = (4 * self._tolerance + 1e-12) * own
        for magnitude, wire, other in self._by_size[value.size]:
            if abs(magnitude - own) <= slack:
                layout = find_layout(other, value, self._tolerance)
                if layout is not None:
                    yield wire, layout


def _clip(x: Array) -> Array:
    is_huge = x.dtype.kind == "f" and x.size and not -_HUGE < x.min() <= x.max() < _HUGE
    return np.clip(x, -_HUGE, _HUGE) if is_huge else x


def _magnitude(x: Array) -> float:
    """Return a number that no layout changes: the total size of the entries that are not huge."""
    sizes = np.abs(x, dtype=float)
    total = float(sizes.sum())
    return total if total < _HUGE else float(sizes[sizes < _HUGE].sum())
