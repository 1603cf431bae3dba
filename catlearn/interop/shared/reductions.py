"""Reductions, norms, normalisation and ranking, for both importers.

An image has the shape ``(batch, channels, *lengths)``.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import sympy as sp

from catlearn.interop.shared.indexing import positions_along
from catlearn.interop.shared.rule_table import require
from catlearn.primitives.indexing import taken_type
from catlearn.primitives.numpy_api.along_axes import argmax, argmin, flip, index_along
from catlearn.primitives.numpy_api.convolution import inverse_root, normalise
from catlearn.primitives.numpy_api.operations import logsumexp
from catlearn.primitives.sort import argsort
from catlearn.primitives.tracer import Axes, Tracer

Reducer = Callable[[Tracer, tuple[int, ...]], Tracer]
# These have a value on an empty axis only by convention.
_VALUE_ON_EMPTY_AXIS: dict[Reducer, float] = {
    logsumexp: -math.inf,
    Tracer.max: -math.inf,
    Tracer.mean: math.nan,
    Tracer.min: math.inf,
}


def reduce(reducer: Reducer, x: Tracer, axes: tuple[int, ...], keepdims: bool) -> Tracer:
    """Apply `reducer` over `axes`, which may be empty. With `keepdims` they stay, with length 1."""
    kept = [1 if axis in axes else n for axis, n in enumerate(x.shape)]
    shape = kept if keepdims else [n for axis, n in enumerate(x.shape) if axis not in axes]
    if reducer in _VALUE_ON_EMPTY_AXIS and any(x.shape[axis] == 0 for axis in axes):
        require(x.type.kind == "real", "empty axis")
        return x.constant(_VALUE_ON_EMPTY_AXIS[reducer]).broadcast_to(shape)
    return reducer(x, axes).reshape(shape)


def arg_extreme(x: Tracer, axis: int, *, largest: bool = True, last: bool = False) -> Tracer:
    """Return the position of the first, or last, extreme entry. The axis stays, with length 1."""
    find = argmax if largest else argmin
    found = x.shape[axis] - 1 - find(flip(x, axis), axis) if last else find(x, axis)
    return found.reshape(*x.shape[:axis], 1, *x.shape[axis + 1 :])


def mean_square(x: Tracer, axes: Axes, keepdims: bool = False) -> Tracer:
    return x.combine("square", x).mean(axes, keepdims=keepdims)


def vector_norm(x: Tracer, order: float, axes: Axes, keepdims: bool = False) -> Tracer:
    """Return the p-norm over `axes`, for an order p ≥ 1. At zero its slope is 0."""
    if order == math.inf:
        return abs(x).max(axes, keepdims=keepdims)
    if order == 1:
        return abs(x).sum(axes, keepdims=keepdims)
    powers = x.combine("square", x) if order == 2 else abs(x) ** order
    return nth_root(powers.sum(axes, keepdims=keepdims), order)


def nth_root(total: Tracer, order: float) -> Tracer:
    """Return ``total ** (1 / order)``, with slope 0 at 0. This is the last step of a norm."""
    return total.formula(
        "root", lambda x, n: sp.Piecewise((0, sp.Eq(x, 0)), (x ** (1 / n), True)), total, order
    )


def affine(x: Tracer, weight: Tracer | None, bias: Tracer | None) -> Tracer:
    """Return ``x * weight + bias`` entry by entry, leaving out whichever is None."""
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def channel_affine(x: Tracer, weight: Tracer | None, bias: Tracer | None) -> Tracer:
    """Apply `affine` with one weight and one bias for each channel."""
    return affine(x, *(None if each is None else _per_channel(x, each) for each in (weight, bias)))


def standardise(x: Tracer, mean: Tracer, variance: Tracer, eps: float) -> Tracer:
    """Apply batch normalisation with stored statistics, which have an entry for each channel."""
    return (x - _per_channel(x, mean)) * _per_channel(x, inverse_root(variance, eps))


def batch_axes(x: Tracer) -> tuple[int, ...]:
    """Return every axis of an image but that of its channels."""
    return 0, *range(2, x.ndim)


def normalise_groups(x: Tracer, groups: int, eps: float) -> Tracer:
    """Apply group normalisation. The result has the shape ``(batch, groups, entries)``."""
    return normalise(x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups), -1, eps)


def top_k(x: Tracer, k: int, axis: int, *, largest: bool) -> list[Tracer]:
    """Return the k largest or smallest values along an axis, and their positions.

    Of equal values, the earlier comes first.
    """
    if largest:  # sorted from the end, so that equals keep their order
        order = x.shape[axis] - 1 - flip(argsort(flip(x, axis), axis), axis)
    else:
        order = argsort(x, axis)
    positions = index_along(order, axis, slice(k))
    return [taken_type(x, positions_along(axis, positions)), positions]


def _per_channel(x: Tracer, values: Tracer) -> Tracer:
    """Reshape a vector to broadcast along the channels of `x`."""
    return values.reshape(x.shape[1] if x.ndim > 1 else 1, *[1] * (x.ndim - 2))
