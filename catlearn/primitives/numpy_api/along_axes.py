"""Array functions that work along an axis, and are made of a few primitives each."""

from __future__ import annotations

from typing import Any

import numpy as np

from catlearn.diagram.dims import is_fixed
from catlearn.diagram.objects import check_fixed
from catlearn.primitives.indexing import index_grids
from catlearn.primitives.integers import as_integer
from catlearn.primitives.numpy_api.matrices import tril
from catlearn.primitives.numpy_api.methods import reverse_order
from catlearn.primitives.numpy_api.operations import concatenate, pad, swapaxes
from catlearn.primitives.tracer import Axes, Tracer


def index_along(x: Tracer, axis: int, key: Any) -> Tracer:
    """Return ``x[:, ..., :, key]``, where `key` indexes the given axis."""
    return x[(*[slice(None)] * x.axis(axis), key)]


def flip(x: Tracer, axis: Axes = None) -> Tracer:
    """Reverse the order of the entries along the given axes, by default all.

    Args:
        x: An array.
        axis: An axis or several.

    Returns:
        An array of the shape of `x`.
    """
    flipped = x.axes(axis)
    return x[tuple(slice(None, None, -1 if each in flipped else 1) for each in range(x.ndim))]


def shifted(x: Tracer, axis: int, by: int) -> Tracer:
    """Move the entries of `x` towards the end of an axis, with zeros coming in at the start."""
    widths = [(by if each == x.axis(axis) else 0, 0) for each in range(x.ndim)]
    return pad(index_along(x, axis, slice(x.shape[axis] - by)), widths)


def cumsum(x: Tracer, axis: int | None = None) -> Tracer:
    """Return the running totals along an axis.

    Args:
        x: An array.
        axis: The axis to add along. By default `x` is flattened first.

    Returns:
        An array of the shape of `x`, or a vector if no axis is given.

    >>> from catlearn import ops
    >>> ops.cumsum([1, 2, 3]).tolist()
    [1, 3, 6]
    """
    x, axis = (x.flatten(), 0) if axis is None else (x, x.axis(axis))
    x = Tracer(x.builder, x.wire)  # without `is_boolean`, so that + counts and is not "or"
    if not is_fixed(x.shape[axis]):
        last = swapaxes(x, axis, -1)
        spread = last[..., None, :].broadcast_to((*last.shape, last.shape[-1]))
        return swapaxes(tril(spread).sum(-1), axis, -1)
    # Doubling the shift takes log n boxes, and unlike a triangular matrix never has 0 × inf.
    for power in range(max(x.shape[axis] - 1, 0).bit_length()):
        x = x + shifted(x, axis, 2**power)
    return x


def prod(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    """Return the product of the entries along the given axes, by default all.

    Args:
        x: An array.
        axis: An axis or several.
        keepdims: Whether those axes stay in the result, with length 1.

    Returns:
        The products, with one for each position along the other axes. An empty product is 1.

    Raises:
        InputError: If one of the given axes has a symbolic length.
    """
    axes = x.axes(axis)
    check_fixed([x.type.with_shape(x.shape[each] for each in axes)], "prod")
    for each in axes:
        if not x.shape[each]:
            x = x.sum(each, keepdims=True) + 1
        # By halves, so that an axis of length n takes about log n boxes.
        while half := x.shape[each] // 2:
            paired = index_along(x, each, slice(half)) * index_along(x, each, slice(half, 2 * half))
            odd = index_along(x, each, slice(2 * half, None))
            x = concatenate([paired, odd], each) if odd.shape[each] else paired
    return x if keepdims else x.reshape([n for k, n in enumerate(x.shape) if k not in axes])


def argmax(x: Tracer, axis: int | None = None) -> Tracer:
    """Return the position of the largest entry along an axis. Of entries that tie, the first wins.

    Args:
        x: An array.
        axis: The axis to search along. By default `x` is flattened first.

    Returns:
        An integer for each position along the other axes. No gradient goes back through it.
    """
    x, axis = (x.flatten(), 0) if axis is None else (x, x.axis(axis))
    return find_mark(x.combine("is largest", x, x.max(axis, keepdims=True)), axis)


def argmin(x: Tracer, axis: int | None = None) -> Tracer:
    """Return the position of the smallest entry along an axis. Of entries that tie, the first wins.

    Args:
        x: An array.
        axis: The axis to search along. By default `x` is flattened first.

    Returns:
        An integer for each position along the other axes. No gradient goes back through it.
    """
    return argmax(reverse_order(x), axis)


def find_mark(marks: Tracer, axis: int, *, last: bool = False) -> Tracer:
    """Return the position of the first 1 along an axis of 0s and 1s, or of the `last`."""
    top = marks.shape[axis] - 1
    if is_fixed(top):
        places: Any = np.arange(top + 1).reshape(-1, *[1] * (marks.ndim - axis - 1))
    else:
        (places,) = index_grids(marks, (top + 1,), marks.ndim - axis - 1)
    scores = as_integer(marks) * (places if last else top - places)
    return scores.max(axis) if last else top - scores.max(axis)
