"""Splitting, padding, gathering, scattering and resampling."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from catlearn.data.arrays import Array
from catlearn.primitives.indexing import index_grids, scatter
from catlearn.primitives.integers import quotient
from catlearn.primitives.numpy_api import operations
from catlearn.primitives.numpy_api.along_axes import index_along
from catlearn.primitives.tracer import Tracer


def align_to_axis(values: Array, axis: int, rank: int) -> Array:
    """Reshape `values` to broadcast from `axis` on, in an array of `rank` axes."""
    return values.reshape(*values.shape, *[1] * (rank - axis - 1))


def concatenate(pieces: Sequence[Tracer], axis: int) -> Tracer:
    return pieces[0] if len(pieces) == 1 else operations.concatenate(pieces, axis)


def split(x: Tracer, lengths: Sequence[int], axis: int = 0) -> list[Tracer]:
    """Cut `x` along an axis into pieces of these lengths."""
    return operations.split(x, list(accumulate(lengths))[:-1], axis)


def tile(x: Tracer, repeats: Sequence[int]) -> Tracer:
    """Repeat `x` along each axis, as ``numpy.tile`` does."""
    pairs = list(zip(repeats, x.shape, strict=True))
    shape = [times * n for times, n in pairs]
    if all(1 in pair for pair in pairs) and 0 not in repeats:
        return x.broadcast_to(shape)
    spaced = x.reshape([length for n in x.shape for length in (1, n)])
    return spaced.broadcast_to([length for pair in pairs for length in pair]).reshape(shape)


def pad(x: Tracer, widths: Sequence[tuple[int, int]], mode: Any, value: Any = 0) -> Tracer:
    """Pad as ``numpy.pad`` does, with a (before, after) pair for each axis.

    A negative width crops.
    """
    axes = zip(x.shape, widths, strict=True)
    x = x[tuple(slice(max(-before, 0), n + min(after, 0)) for n, (before, after) in axes)]
    widths = [(max(before, 0), max(after, 0)) for before, after in widths]
    if not any(map(any, widths)):
        return x
    if mode != "constant":
        for axis, pair in enumerate(widths):
            if any(pair):
                x = index_along(x, axis, np.pad(np.arange(x.shape[axis]), pair, mode))
        return x
    padded = operations.pad(x, widths)
    if not isinstance(value, Tracer) and value == 0:
        return padded
    inside = operations.pad(x.constant(1, whole=True).broadcast_to(x.shape), widths)
    return operations.where(inside, padded, value)


def positions_along(axis: int, indices: Tracer) -> list[Tracer]:
    """Return an index array for each axis.

    That of `axis` is `indices`. The others give each entry of `indices` its own position.
    """
    own = enumerate(index_grids(indices, indices.shape))
    return [indices if k == axis else each for k, each in own]


def add_at(x: Tracer, positions: Sequence[Tracer], updates: Tracer) -> Tracer:
    """Return `x` with `updates` added at `positions`, which has an index array for each axis."""
    return x + scatter(x.type, updates, positions)


def set_at(x: Tracer, positions: Sequence[Tracer], updates: Any) -> Tracer:
    """Return `x` with `updates`, an array or one number, written at `positions`.

    Neither library says which of several values for one position stays. Here it is their mean.
    """
    shape = np.broadcast_shapes(*(each.shape for each in positions)) + x.shape[len(positions) :]
    ones = x.constant(1, whole=True).broadcast_to(shape)
    hits = scatter(ones.type.with_shape(x.shape), ones, positions)
    if isinstance(updates, Tracer):
        total = scatter(updates.type.with_shape(x.shape), updates, positions)
        count = x.combine("maximum", hits, 1)
        updates = total / count if total.type.kind == "real" else quotient(total, count)
    return operations.where(hits, updates, x)


def resample(x: Tracer, axis: int, taps: Array, weights: Array) -> Tracer:
    """Return the array whose entry i along `axis` is the sum of ``weights[i] * x[taps[i]]``."""
    if taps.shape[1] == 1 and (weights == 1).all():
        return index_along(x, axis, taps[:, 0])
    nearby, weights = index_along(x, axis, taps), align_to_axis(weights, axis, x.ndim)
    if not weights.all():  # an infinity must not reach the entries in which it has no part
        nearby = operations.where(weights != 0, nearby, 0)
    return (nearby * weights).sum(axis + 1)


def apply_sparse(x: Tracer, axis: int, matrix: Array) -> Tracer:
    """Multiply `x` along an axis by a matrix that is mostly zeros, by way of `resample`."""
    taps = np.argsort(matrix == 0, 1, stable=True)[:, : np.count_nonzero(matrix, 1).max()]
    if matrix.shape[0] == matrix.shape[1] and (matrix == np.eye(len(matrix))).all():
        return x
    return resample(x, axis, taps, np.take_along_axis(matrix, taps, 1))
