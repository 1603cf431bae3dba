"""Norms, normalisation and ranking. An image is ``(batch, channels, *lengths)``."""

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
_OF_NOTHING: dict[Reducer, float] = {
    logsumexp: -math.inf,
    Tracer.max: -math.inf,
    Tracer.mean: math.nan,
    Tracer.min: math.inf,
}


def reduce(reducer: Reducer, x: Tracer, axes: tuple[int, ...], keepdims: bool) -> Tracer:
    kept = [1 if axis in axes else n for axis, n in enumerate(x.shape)]
    shape = kept if keepdims else [n for axis, n in enumerate(x.shape) if axis not in axes]
    if reducer in _OF_NOTHING and any(x.shape[axis] == 0 for axis in axes):
        require(x.type.kind == "real", "empty axis")
        return x.constant(_OF_NOTHING[reducer]).broadcast_to(shape)
    return reducer(x, axes).reshape(shape)


def arg_extreme(x: Tracer, axis: int, *, largest: bool = True, last: bool = False) -> Tracer:
    """The position of the first, or last, extreme entry. The axis stays, with length 1."""
    find = argmax if largest else argmin
    found = x.shape[axis] - 1 - find(flip(x, axis), axis) if last else find(x, axis)
    return found.reshape(*x.shape[:axis], 1, *x.shape[axis + 1 :])


def mean_square(x: Tracer, axes: Axes, keepdims: bool = False) -> Tracer:
    return x.combine("square", x).mean(axes, keepdims=keepdims)


def vector_norm(x: Tracer, order: float, axes: Axes, keepdims: bool = False) -> Tracer:
    """The p-norm, for p ≥ 1. At zero its slope is 0."""
    if order == math.inf:
        return abs(x).max(axes, keepdims=keepdims)
    if order == 1:
        return abs(x).sum(axes, keepdims=keepdims)
    powers = x.combine("square", x) if order == 2 else abs(x) ** order
    return root(powers.sum(axes, keepdims=keepdims), order)


def root(total: Tracer, order: float) -> Tracer:
    """The last step of a norm: ``total ** (1 / order)``, with slope 0 at 0."""
    return total.formula(
        "root", lambda x, n: sp.Piecewise((0, sp.Eq(x, 0)), (x ** (1 / n), True)), total, order
    )


def affine(x: Tracer, weight: Tracer | None, bias: Tracer | None) -> Tracer:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def channel_affine(x: Tracer, weight: Tracer | None, bias: Tracer | None) -> Tracer:
    """`affine`, with one weight and one bias for each channel."""
    return affine(x, *(None if each is None else _per_channel(x, each) for each in (weight, bias)))


def standardise(x: Tracer, mean: Tracer, variance: Tracer, eps: float) -> Tracer:
    """Batch normalisation with stored statistics."""
    return (x - _per_channel(x, mean)) * _per_channel(x, inverse_root(variance, eps))


def batch_axes(x: Tracer) -> tuple[int, ...]:
    """All but the channels."""
    return 0, *range(2, x.ndim)


def normalise_groups(x: Tracer, groups: int, eps: float) -> Tracer:
    """Group normalisation. The result is ``(batch, groups, entries)``."""
    return normalise(x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups), -1, eps)


def top(x: Tracer, k: int, axis: int, *, largest: bool) -> list[Tracer]:
    """The k best values along an axis and their positions. Of equals, the earlier comes first."""
    if largest:  # sorted from the end, so that equals keep their order
        order = x.shape[axis] - 1 - flip(argsort(flip(x, axis), axis), axis)
    else:
        order = argsort(x, axis)
    positions = index_along(order, axis, slice(k))
    return [taken_type(x, positions_along(axis, positions)), positions]


def _per_channel(x: Tracer, values: Tracer) -> Tracer:
    return values.reshape(x.shape[1] if x.ndim > 1 else 1, *[1] * (x.ndim - 2))
