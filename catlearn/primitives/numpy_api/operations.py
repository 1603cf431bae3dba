"""Array functions on tracers: joining, splitting, padding, products and softmax.

Where a function takes several arrays, at least one must be traced. The others become constants.
"""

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


def lift_all(*values: Any) -> list[Tracer]:
    """Return each value as a tracer, in the diagram that the traced ones belong to.

    Integer constants stay integers only if all the traced values are integers.
    """
    anchor = anchor_of(*values)
    traced = [anchor, *(x for x in values if isinstance(x, Tracer))]
    whole = all(x.type.kind == "integer" for x in traced)
    return [anchor.constant(x, whole=whole) for x in values]


def stack(arrays: Sequence[Any], axis: int = 0) -> Tracer:
    """Join arrays of one shape along a new axis.

    Args:
        arrays: A list of one or more numbers or arrays.
        axis: The position of the new axis in the result.

    Returns:
        An array with one more axis, whose length is the number of arrays.

    Raises:
        InputError: If the shapes differ.

    >>> from catlearn import ops
    >>> ops.stack([[1, 2], [3, 4]], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    return join(lift_all(*arrays), axis, new_axis=True)


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Tracer:
    """Join arrays end to end, along an axis that they all have.

    Args:
        arrays: A list of one or more arrays.
        axis: The axis to join along.

    Returns:
        An array whose length along that axis is the sum of theirs.

    Raises:
        InputError: If the shapes differ along any other axis.
    """
    return join(lift_all(*arrays), axis, new_axis=False)


def split(x: Tracer, sections: int | Sequence[int], axis: int = 0) -> list[Tracer]:
    """Cut `x` along an axis, into equal pieces or at the given positions.

    Args:
        x: An array.
        sections: The number of equal pieces, or a list of the positions to cut before.
        axis: The axis to cut along.

    Returns:
        A list of the pieces, each with as many axes as `x`.

    Raises:
        InputError: If the pieces cannot be equal, or the positions are out of order.

    >>> from catlearn import ops
    >>> [piece.tolist() for piece in ops.split([1, 2, 3], [1])]
    [[1], [2, 3]]
    """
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
    """Choose, entry by entry, `yes` where `condition` holds and `no` elsewhere.

    This is the ``if`` of traced code. The gradient goes only to the value that was chosen.

    Args:
        condition: A comparison such as ``x > 0``, or any array. An entry holds unless it is 0.
        yes: A number or an array.
        no: A number or an array.

    Returns:
        A value with the shape that the three arguments broadcast to.

    >>> from catlearn import ops
    >>> ops.where([1, 0, 1], [1, 2, 3], -1).tolist()
    [1, -1, 3]
    """
    return anchor_of(condition, yes, no).combine("where", condition, yes, no)


def clip(x: Any, low: Any = None, high: Any = None) -> Tracer:
    """Limit each entry of `x` to the range from `low` to `high`.

    Args:
        x: A number or an array.
        low: The lower limit, as a number or an array, or None for no limit.
        high: The upper limit, likewise.

    Returns:
        A value with the shape that the arguments broadcast to.
    """
    anchor = anchor_of(x, low, high)
    if low is None and high is None:
        return anchor.constant(x)
    if low is None:
        return anchor.combine("minimum", x, high)
    if high is None:
        return anchor.combine("maximum", x, low)
    return anchor.combine("clip", x, low, high)


def matmul(first: Any, second: Any) -> Tracer:
    """Return the matrix product, ``first @ second``.

    Args:
        first: A vector, a matrix, or a stack of matrices in its last two axes.
        second: Likewise. The leading axes of two stacks broadcast together.

    Returns:
        The product, with the shape that ``numpy.matmul`` gives.

    Raises:
        InputError: If either is a scalar, or their shapes do not fit.
    """
    return anchor_of(first, second).combine("matmul", first, second)


def dot(first: Any, second: Any) -> Tracer:
    """Return the product that ``numpy.dot`` gives: ``@``, or ``*`` if either argument is a scalar.

    Args:
        first: A number or an array.
        second: A number, a vector or a matrix.

    Returns:
        The product. That of two vectors is a scalar.

    Raises:
        InputError: If `second` has more than two axes, or the inner lengths differ.
    """
    first, second = lift_all(first, second)
    if second.ndim > 2:
        raise InputError(f"dot takes at most a matrix on the right, not {second.type}. Use @.")
    return first @ second if first.ndim and second.ndim else first * second


def outer(first: Any, second: Any) -> Tracer:
    """Return the matrix of all products of an entry of `first` and an entry of `second`.

    Args:
        first: An array, which is flattened.
        second: An array, which is flattened.

    Returns:
        The matrix whose entry (i, j) is ``first[i] * second[j]``.
    """
    return contract("i", "j", "ij", *(x.flatten() for x in lift_all(first, second)))


def take(array: Any, indices: Any, axis: int | None = 0) -> Tracer:
    """Look up the entries of `array` at `indices` along an axis.

    Unlike ``array[indices]``, this also works when the array is plain and the indices are traced.

    Args:
        array: The array to look in.
        indices: An integer or an array of them. A negative one counts from the end.
        axis: The axis that they index, or None for the flattened array. Unlike NumPy's, the default
            is the first axis.

    Returns:
        An array in which the axes of `indices` stand in place of that axis.

    Raises:
        PositionError: If an index is outside the axis.

    >>> from catlearn import ops
    >>> ops.take([10, 20, 30], [2, 0]).tolist()
    [30, 10]
    """
    array = anchor_of(array, indices).constant(array)
    if axis is None:
        return array.flatten()[indices]
    return array[(*[slice(None)] * array.axis(axis), indices)]


def pad(x: Tracer, widths: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Tracer:
    """Add a border round `x`.

    Args:
        x: An array.
        widths: The border's width: one number, one (before, after) pair, or a pair for each axis.
        mode: What fills the border: "constant", or as in ``numpy.pad`` "edge", "reflect",
            "symmetric" or "wrap".
        constant_values: The one number that fills the border in the mode "constant".

    Returns:
        An array that is longer along each axis by that axis's two widths.

    Raises:
        InputError: If the mode is unknown or the widths do not fit. A mode other than "constant"
            also refuses to pad an axis that is empty or has a symbolic length.

    >>> from catlearn import ops
    >>> ops.pad([1, 2], (1, 2)).tolist(), ops.pad([1, 2], 1, "edge").tolist()
    ([0, 1, 2, 0, 0], [1, 1, 2, 2])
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
        return _pad_with_entries(x, pairs, mode)
    if np.ndim(constant_values):
        raise InputError(f"constant_values is one number, not {short_repr(constant_values)}.")
    if isinstance(constant_values, Tracer) or constant_values != 0:
        is_inside = _pad_with_zeros(x.constant(1, whole=True).broadcast_to(x.shape), pairs)
        return where(is_inside, _pad_with_zeros(x, pairs), constant_values)
    return _pad_with_zeros(x, pairs)


def _pad_with_zeros(x: Tracer, pairs: list[list[int]]) -> Tracer:
    window, shape = [], []
    for length, (before, after) in zip(x.shape, pairs, strict=True):
        window.append(make_range(before, before + length))
        shape.append(normalise_length(before + length + after))
    return x if tuple(shape) == x.shape else Pad(x.type.with_shape(shape), tuple(window))(x)


def _pad_with_entries(x: Tracer, pairs: list[list[int]], mode: Any) -> Tracer:
    """Fill the border with entries of `x`, looked up at positions that NumPy has padded."""
    for axis, pair in enumerate(pairs):
        if not any(pair):
            continue
        length = x.shape[axis]
        check_fixed([x.type.with_shape([length, *pair])], f"The mode {mode}")
        if not length:
            raise InputError(f"Axis {axis} of {x.type} is empty, so it has no edge to go on from.")
        x = take(x, np.pad(np.arange(length), pair, mode), axis)
    return x


def softmax(x: Tracer, axis: Axes = -1) -> Tracer:
    """Return ``exp(x) / sum(exp(x))`` along an axis, without overflow.

    Args:
        x: An array of scores.
        axis: The axis or axes along which the result sums to 1, or None for all.

    Returns:
        An array of probabilities, of the shape of `x`.
    """
    return x.as_real().reduce(Softmax, axis, False)


def logsumexp(x: Tracer, axis: Axes = None, keepdims: bool = False) -> Tracer:
    """Return ``log(sum(exp(x)))`` along the given axes, by default all, without overflow.

    Args:
        x: An array.
        axis: An axis or several.
        keepdims: Whether those axes stay in the result, with length 1.

    Returns:
        One value for each position along the other axes.
    """
    return x.as_real().reduce(LogSumExp, axis, keepdims)


def log_softmax(x: Tracer, axis: Axes = -1) -> Tracer:
    """Return the logarithm of `softmax`, without overflow.

    Args:
        x: An array of scores.
        axis: The axis or axes along which the probabilities sum to 1, or None for all.

    Returns:
        An array of log-probabilities, of the shape of `x`.
    """
    return x.as_real().reduce(LogSoftmax, axis, False)


def reshape(x: Tracer, shape: int | Sequence[int]) -> Tracer:
    """Return the entries of `x` in another shape, in row-major order.

    Args:
        x: An array.
        shape: The new lengths. One may be -1, and is then worked out from the others.

    Returns:
        An array of that shape.

    Raises:
        InputError: If that shape has another number of entries.
    """
    return x.reshape(shape)


def transpose(x: Tracer, axes: Sequence[int] | None = None) -> Tracer:
    """Return `x` with its axes in the given order, or by default reversed.

    Args:
        x: An array.
        axes: Each axis of `x` once.

    Returns:
        An array whose axis k is axis ``axes[k]`` of `x`.
    """
    return x.transpose(axes or ())


def swapaxes(x: Tracer, first: int, second: int) -> Tracer:
    """Return `x` with two axes exchanged.

    Args:
        x: An array.
        first: One axis.
        second: The other axis.

    Returns:
        An array with the same entries, and the other axes in their places.
    """
    exchanged = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.transpose([exchanged.get(axis, axis) for axis in range(x.ndim)])


def anchor_of(*values: Any) -> Tracer:
    """Return one of the traced values, through which constants can join its diagram."""
    anchor = first_tracer(values)
    if anchor is None:
        raise KindError(f"Expected an array among {short_repr(values)}.")
    return anchor
