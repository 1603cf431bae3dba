"""Array functions on traced values, of which at least one argument is traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from catlearn.diagram.dims import (
    as_length,
    divide_length,
    is_multiple,
    length_of,
    make_range,
    normalise_length,
)
from catlearn.diagram.objects import check_fixed
from catlearn.errors import InputError, KindError, read_whole_number, short_repr
from catlearn.primitives.indexing import Pad
from catlearn.primitives.layout import Split, join
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.subscripts import positions_of
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, Softmax
from catlearn.primitives.tracer import Axes, Tracer, first_tracer

_PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def lifted(*values: Any) -> list[Tracer]:
    """The values on wires of the diagram that one of them belongs to."""
    anchor = anchor_of(*values)
    whole = all(x.type.kind == "integer" for x in values if isinstance(x, Tracer))
    return [anchor.constant(x, whole=whole and anchor.type.kind == "integer") for x in values]


def stack(arrays: Sequence[Any], axis: int = 0) -> Tracer:
    """Join arrays of one shape along a new axis."""
    return join(lifted(*arrays), axis, new_axis=True)


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Tracer:
    """Join arrays along an axis that they have."""
    return join(lifted(*arrays), axis, new_axis=False)


def split(x: Tracer, sections: int | Sequence[int], axis: int = 0) -> list[Tracer]:
    """Cut `x` into that many equal pieces, or at the given positions."""
    axis = x.axis(axis)
    length = x.shape[axis]
    if not isinstance(sections, Sequence):
        if not is_multiple(length, read_whole_number(sections, "The number of pieces", 1)):
            raise InputError(f"An axis of length {length} has no {sections} equal pieces.")
        sections = [divide_length(length, sections) * k for k in range(1, sections)]
    spans = zip([0, *sections], [*sections, length], strict=True)
    lengths = [length_of(positions_of(slice(start, stop), length)) for start, stop in spans]
    pieces = tuple(x.type.with_shape((*x.shape[:axis], n, *x.shape[axis + 1 :])) for n in lengths)
    if normalise_length(sum(lengths)) != length:
        raise InputError(f"The positions to cut at must increase, unlike {short_repr(sections)}.")
    return x.apply(Split(pieces, axis, x.ndim), [x])


def where(condition: Any, yes: Any, no: Any) -> Tracer:
    """`yes` where `condition` holds, and `no` elsewhere."""
    return anchor_of(condition, yes, no).combine("where", condition, yes, no)


def clip(x: Any, low: Any = None, high: Any = None) -> Tracer:
    """`x`, kept between `low` and `high`. Either may be None."""
    anchor = anchor_of(x, low, high)
    if low is None:
        return anchor.constant(x) if high is None else anchor.combine("minimum", x, high)
    return (
        anchor.combine("maximum", x, low) if high is None else anchor.combine("clip", x, low, high)
    )


def matmul(first: Any, second: Any) -> Tracer:
    """The matrix product, ``first @ second``."""
    return anchor_of(first, second).combine("matmul", first, second)


def dot(first: Any, second: Any) -> Tracer:
    """The product that ``numpy.dot`` gives, for scalars, vectors and matrices."""
    first, second = lifted(first, second)
    if second.ndim > 2:
        raise InputError(f"dot takes at most a matrix on the right, not {second.type}. Use @.")
    return first @ second if first.ndim and second.ndim else first * second


def outer(first: Any, second: Any) -> Tracer:
    """The matrix of all products of an entry of `first` and one of `second`."""
    return contract("i", "j", "ij", *(x.flatten() for x in lifted(first, second)))


def take(array: Any, indices: Any, axis: int | None = 0) -> Tracer:
    """The entries of `array` at `indices` along an axis."""
    array = anchor_of(array, indices).constant(array)
    if axis is None:
        return array.flatten()[indices]
    return array[(*[slice(None)] * array.axis(axis), indices)]


def pad(x: Tracer, widths: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Tracer:
    """`x` with a border. `widths` is a number, or a (before, after) pair for each axis.

    The border is one number, by default 0, or as in NumPy "edge", "reflect", "symmetric" or "wrap".
    """
    if mode not in _PAD_MODES:
        raise InputError(
            f"The mode of pad is one of {', '.join(_PAD_MODES)}, not {short_repr(mode)}."
        )
    try:
        pairs = np.broadcast_to(widths, (x.ndim, 2)).tolist()
    except ValueError:
        raise InputError(
            f"{x.type} takes {x.ndim} pairs of widths, not {short_repr(widths)}."
        ) from None
    pairs = [[as_length(width, "Each width") for width in pair] for pair in pairs]
    if mode != "constant":
        for axis, pair in enumerate(pairs):
            check_fixed(
                [x.type.with_shape([x.shape[axis], *pair] if any(pair) else [])], f"The mode {mode}"
            )
            if any(pair) and not x.shape[axis]:
                raise InputError(
                    f"Axis {axis} of {x.type} is empty, so it has no edge to go on from."
                )
            x = take(x, np.pad(np.arange(x.shape[axis]), pair, mode), axis) if any(pair) else x
        return x
    if np.ndim(constant_values):
        raise InputError(f"constant_values is one number, not {short_repr(constant_values)}.")
    if isinstance(constant_values, Tracer) or constant_values != 0:
        inside = pad(x.constant(1, whole=True).broadcast_to(x.shape), widths)
        return where(inside, pad(x, widths), constant_values)
    window = tuple(make_range(a, a + n) for n, (a, _) in zip(x.shape, pairs, strict=True))
    shape = tuple(normalise_length(a + n + b) for n, (a, b) in zip(x.shape, pairs, strict=True))
    return x if shape == x.shape else Pad(x.type.with_shape(shape), window)(x)


def softmax(x: Tracer, axis: Axes = -1) -> Tracer:
    """``exp(x) / sum(exp(x))`` along an axis, without overflow."""
    return x.as_real().reduce(Softmax, axis, False)


def logsumexp(x: Tracer, axis: Axes = None, keepdims: bool = False) -> Tracer:
    """``log(sum(exp(x)))`` along axes, without overflow."""
    return x.as_real().reduce(LogSumExp, axis, keepdims)


def log_softmax(x: Tracer, axis: Axes = -1) -> Tracer:
    """The logarithm of `softmax`, without overflow."""
    return x.as_real().reduce(LogSoftmax, axis, False)


def reshape(x: Tracer, shape: int | Sequence[int]) -> Tracer:
    """The entries of `x` in another shape. One length may be -1."""
    return x.reshape(shape)


def transpose(x: Tracer, axes: Sequence[int] | None = None) -> Tracer:
    """`x` with its axes in the given order, or reversed."""
    return x.transpose(axes or ())


def swapaxes(x: Tracer, first: int, second: int) -> Tracer:
    """`x` with two axes exchanged."""
    exchanged = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.transpose([exchanged.get(axis, axis) for axis in range(x.ndim)])


def anchor_of(*values: Any) -> Tracer:
    """One of the traced values, through which constants join its diagram."""
    anchor = first_tracer(values)
    if anchor is None:
        raise KindError(f"Expected an array among {short_repr(values)}.")
    return anchor
