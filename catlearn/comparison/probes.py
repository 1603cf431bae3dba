"""Inputs and weights at which two networks may differ, though they agree on a random input.

A bug may need a tie, a padded row, an ignored label, or a value that is large, small, or exactly
at a threshold. Thresholds and labels are read from the constants in the two diagrams.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import final

import numpy as np
import sympy as sp

from catlearn.comparison.pair import Pair, Point
from catlearn.data.arrays import Array
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant
from catlearn.proof.blocks.netlist import Netlist
from catlearn.proof.blocks.points import input_ranges

_USUAL_LABELS = -100, -1  # that losses ignore
_MOST_CONSTANTS = 8  # of each kind, at which inputs are tried
_SCALES = 10, 1e-2, 100, 1e-4, 1e3, 1e5
_WEIGHT_SCALES = 4, 2.0**-4, 32, 2.0**-8, 256, 2.0**-13

Change = Callable[[Array], Array]


@final
class Probes:
    """Draws the points for one comparison. They are the same each time."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._example = pair, pair.example
        self._draw = np.random.default_rng(0)
        self._ranges = [self._range_of(k) for k in range(len(self._example.arrays))]

    def first(self) -> Iterator[Point]:
        """Yield the example, and random inputs."""
        yield Point("the example", self._example.arrays)
        yield self.random()
        yield self._point("positive inputs", lambda x: abs(x) / 3 + 0.05)

    def random(self) -> Point:
        return self._point("a random input")

    def edges(self) -> Iterator[Point]:
        """Yield inputs of a modest size with ties, padding and special labels."""
        yield self._point("an input with ties", np.round, self._few_values)
        yield self._point("a padded input", self._pad_end, self._pad_end)
        yield self._point("an input with a row of padding", self._pad_row, self._pad_row)
        yield self._point("zeros", np.zeros_like, np.zeros_like)
        yield self._point("an input of equal entries", np.ones_like, np.ones_like)
        yield self._point("negative inputs", lambda x: -abs(x))
        yield self._point("zeros and ones", lambda x: 1.0 * (x > 0))
        if len(self._example.arrays) > 1:
            yield from self._single_changes()
        yield from self._labels()

    def _single_changes(self) -> Iterator[Point]:
        """Yield points that change one of the example's arrays and keep the others."""
        for k, x in enumerate(self._example.arrays):
            for name, change in (
                ("padded", self._pad_end),
                ("with a row of padding", self._pad_row),
            ):
                yield self._change_one(k, f"{self._name(k)} {name}", change)
            if x.dtype.kind == "f":
                yield self._change_one(
                    k, f"zeros and ones as {self._name(k)}", lambda x: 1.0 * (x > 0)
                )

    def extremes(self) -> Iterator[Point]:
        """Yield inputs that are large or small, or that lie at the diagrams' own constants."""
        for scale in _SCALES:
            point = self._point(f"an input of size {scale:g}", partial(np.multiply, scale))
            yield point._replace(is_extreme=True)
        if self._pair.is_runnable:  # or else an integer may be the length of an array
            yield self._point(
                "large integers", None, lambda x: self._draw.integers(-300, 300, x.shape)
            )
        yield from self._around(self._constants(whole=False))

    def between_constants(self, rtol: float) -> Iterator[Point]:
        """Yield inputs halfway between two constants that are near, and not on both sides."""
        mine, theirs = (_constants_in(net, whole=False) for net in self._pair.nets)
        pairs = (pair for pair in pairwise(sorted(mine | theirs)) if set(pair) & (mine ^ theirs))
        middles = [(a + b) / 2 for a, b in pairs if math.isclose(a, b, rel_tol=rtol)]
        return self._around(middles[:_MOST_CONSTANTS])

    def _around(self, constants: Sequence[float]) -> Iterator[Point]:
        for c in constants:
            around = [c, -c, 1.5 * c, -1.5 * c, c / 2, -c / 2]
            point = self._point(f"an input at and around ±{c:g}", self._mixing(around, 0.7))
            yield point._replace(is_extreme=True)

    def other_weights(self, suspects: Sequence[int]) -> Iterator[Point]:
        """Yield points with other weights, which reach values that the sides' own do not.

        Each of `suspects` has as its bits the roots before some block. Those are scaled, which
        brings large and small values to that block.
        """
        pair = self._pair
        if not pair.can_vary_weights:
            return
        own = pair.own_roots
        free = [not r.is_guessed and r.wire.kind == "real" for r in pair.roots]
        moved = [self._shake(x) if is_free else x for x, is_free in zip(own, free, strict=True)]
        yield self.random()._replace(description="a random input and other weights", roots=moved)
        for scale in _WEIGHT_SCALES:
            for bits in suspects:
                scaled = [
                    x * scale if free[k] and bits >> k & 1 else x for k, x in enumerate(moved)
                ]
                words = f"a random input and other weights, some scaled by {scale:g}"
                point = self._point(words, partial(np.multiply, min(scale, 1)))
                yield point._replace(roots=scaled, is_extreme=True)

    def generic(self) -> Point:
        """Return a point at which two wires are unlikely to agree by chance."""
        pair = self._pair
        if pair.pairing is None or not pair.pairing.is_complete:
            return self.random()
        roots = pair.sources_at(Point("", []))[: len(pair.roots)]
        is_flat = [x.dtype.kind == "f" and x.size and x.min() == x.max() for x in pair.own_roots]
        shaken = [self._shake(x) if flat else x for x, flat in zip(roots, is_flat, strict=True)]
        return self.random()._replace(roots=shaken)

    def _shake(self, x: Array) -> Array:
        """Return other weights of the same size. Those that were not negative are not now."""
        spread = 0.5 * float(x.std()) or 0.25 * float(abs(x).max(initial=0)) or 0.1
        moved = x + spread * self._draw.standard_normal(x.shape, np.float32)
        return np.asarray(abs(moved) if (x >= 0).all() else moved, x.dtype)

    def _point(
        self, words: str, on_reals: Change | None = None, on_integers: Change | None = None
    ) -> Point:
        """Return random inputs, changed by the function for their kind of number."""
        arrays = []
        for k, old in enumerate(self._example.arrays):
            change, x = on_reals if old.dtype.kind == "f" else on_integers, self._draw_input(k)
            arrays.append(x if change is None else self._fit(k, np.asarray(change(x))))
        return Point(words, self._example.round(arrays))

    def _change_one(self, k: int, words: str, change: Change) -> Point:
        arrays = self.random().inputs
        arrays[k] = self._fit(k, np.asarray(change(self._draw_input(k))))
        return Point(words, self._example.round(arrays))

    def _draw_input(self, k: int) -> Array:
        old, (low, high) = self._example.arrays[k], self._ranges[k]
        if old.dtype.kind == "f":
            return np.asarray(self._draw.standard_normal(old.shape))
        if (low, high) == (0, 1):  # a mask, which should let something through in each row
            x = np.asarray(self._draw.random(old.shape) < 0.75, np.int64)
            x[(..., slice(1)) if x.ndim else ()] = 1
            return x
        top = high if high < 2**20 else max(old.max(initial=0), 1)
        bottom = min(old.min(initial=0), 0)
        return np.asarray(
            self._draw.integers(int(bottom), max(int(top), int(bottom)) + 1, old.shape)
        )

    def _fit(self, k: int, x: Array) -> Array:
        return x if x.dtype.kind == "f" else np.clip(x, *self._ranges[k]).astype(np.int64)

    def _range_of(self, k: int) -> tuple[float, float]:
        """Return the values that an input may take. A mask of integers takes 0 and 1."""
        old, name = self._example.arrays[k], self._example.names[k]
        found = [input_ranges(net)[k] for net in self._pair.nets]
        if old.dtype.kind == "b" or ("mask" in name.lower() and np.isin(old, (0, 1)).all()):
            found.append((0, 1))
        if old.dtype.kind in "iu":
            found.append((np.iinfo(old.dtype).min, np.iinfo(old.dtype).max))
        lows, highs = zip((-math.inf, math.inf), *found, strict=True)
        return max(lows), min(highs)

    def _labels(self) -> Iterator[Point]:
        """Yield inputs in which one array of integers holds a value that is treated apart."""
        for k, old in enumerate(self._example.arrays):
            low, high = self._ranges[k]
            if old.dtype.kind == "f" or (low, high) == (0, 1):
                continue
            ends = [int(high)] if high < 2**20 else []
            for label in dict.fromkeys([*self._constants(whole=True), *_USUAL_LABELS, *ends]):
                if low <= label <= high:
                    words = f"{int(label)} in {self._name(k)}"
                    for share in (0, 0.4):  # one entry alone upsets any balance
                        yield self._change_one(k, words, self._mixing([int(label)], share))
                    yield self._change_one(
                        k, f"a row of {words}", partial(self._pad_row, fill=label)
                    )

    def _constants(self, *, whole: bool) -> list[float]:
        """Return numbers from the diagrams, and first those that only one side has."""
        found = [_constants_in(net, whole=whole) for net in self._pair.nets] or [set(), set()]
        ordered = [*sorted(found[0] ^ found[1]), *sorted(found[0] & found[1])]
        return ordered[:_MOST_CONSTANTS]

    def _mixing(self, values: Sequence[float], share: float) -> Change:
        """Return a change that puts these values in a share of the entries, and at least in one."""

        def mix(x: Array) -> Array:
            is_hit = np.asarray(self._draw.random(x.shape) < share)
            is_hit.flat[-1:] = True
            return np.where(is_hit, np.flip(np.resize(values, x.shape)), x)

        return mix

    def _few_values(self, x: Array) -> Array:
        return self._draw.choice(x.ravel()[:2], x.shape) if x.size else x

    @staticmethod
    def _pad_end(x: Array) -> Array:
        """Return zeros at the end of the second axis, which in a batch of sequences is time."""
        x = np.array(x)
        if x.ndim:
            axis = min(x.ndim - 1, 1)
            np.moveaxis(x, axis, 0)[(x.shape[axis] + 1) // 2 :] = 0
        return x

    @staticmethod
    def _pad_row(x: Array, fill: float = 0) -> Array:
        x = np.array(x)
        x[slice(-1, None) if x.ndim else ()] = fill
        return x

    def _name(self, k: int) -> str:
        return f"the input {name!r}" if (name := self._example.names[k]) else f"input {k + 1}"


def _constants_in(net: Netlist, *, whole: bool) -> set[float]:
    """Return the numbers that a netlist combines with integers, or their sizes with reals."""
    scalars: dict[int, float] = {}
    found: set[float] = set()
    for box, sources, targets in net.steps:
        if type(box) is Constant and box.value.size == 1 and box.value.dtype != object:
            scalars[targets[0]] = float(box.value.flat[0])
        elif type(box) is Formula and any(wire.is_whole == whole for wire in box.sources):
            found.update(scalars[wire] for wire in sources if wire in scalars)
            found.update(float(x) for expr in box.exprs for x in expr.atoms(sp.Number))
    if whole:
        return {c for c in found if abs(c) < 2**31 and c == int(c)}
    return {abs(c) for c in found if 0 < abs(c) < 1e30}
