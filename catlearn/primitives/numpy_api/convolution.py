"""What layers do to traced values: convolution in any dimension, pooling, norms and masks.

The conventions are PyTorch's. An image has the shape ``(*batch, channels, *lengths)``, and the
number of its `lengths` is called the rank. A window slides over those last axes. A *place* is one
position of the window in the image, and an *offset* is one position inside the window.
"""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from catlearn.diagram.dims import divide_length, is_fixed, is_less, is_multiple, normalise_length
from catlearn.diagram.objects import SCALAR, Shape, check_fixed
from catlearn.errors import InputError, KindError, pluralise, read_whole_number, short_repr
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.matrices import lower_triangle_mask
from catlearn.primitives.numpy_api.operations import lift_all, pad
from catlearn.primitives.tracer import Axes, Tracer
from catlearn.primitives.windows import (
    OverlapAdd,
    ReduceMaxFirst,
    Windows,
    windows,
)

# One number for every axis, or one for each.
PerAxis = int | Sequence[int]
# Also (before, after) pairs; "valid" for none; "same" for ceil(length / stride) places.
Padding = str | int | Sequence[int | Sequence[int]]
# The widths of the padding before and after each axis.
Pairs = list[tuple[int, int]]


class _Window(NamedTuple):
    """How a window slides. Each field has a number for each axis."""

    size: Shape
    stride: Shape
    dilation: Shape


def linear(x: Tracer, weight: Tracer, bias: Tracer | None = None) -> Tracer:
    """Return ``weight @ row + bias`` for each row along the last axis of `x`."""
    rows = string.ascii_uppercase[: x.ndim - 1]
    product = contract("ij", rows + "j", rows + "i", weight, x)
    return product if bias is None else product + bias


def conv(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tracer:
    """Slide `weight` over the image `x`, without flipping it, as PyTorch's convolutions do.

    The weight's shape decides how many axes it slides along. `stride`, `padding` and `dilation` are
    each one number, or one for each of those axes.

    Args:
        x: An image of shape ``(*batch, channels, *lengths)``.
        weight: An array of shape ``(out, channels / groups, *size)``.
        bias: A vector with a number to add to each output channel, or None.
        stride: The step from one window to the next.
        padding: The zeros to add at both ends of each axis. It may also be a (before, after) pair
            for each axis, "valid" for none, or "same" for ``ceil(length / stride)`` windows.
        dilation: The step between the entries of one window.
        groups: The number of equal groups of channels, each of which is convolved by itself.

    Returns:
        An image of shape ``(*batch, out, *places)``, where `places` count the windows on each axis.

    Raises:
        InputError: If the channels do not match the weight, or the window does not fit.

    >>> from catlearn import ops
    >>> ops.conv([[1, 2, 4, 8]], [[[-1, 1]]]).tolist()
    [[1, 2, 4]]
    """
    x, weight = lift_all(x, weight)
    rank = _kernel_rank(x, weight, groups)
    if x.shape[-rank - 1] != normalise_length(weight.shape[1] * groups):
        raise _wrong_channels_error(x, weight, weight.shape[1] * groups)
    window = _read_window(weight.shape[2:], stride, dilation)
    padded = _pad_last_axes(x.as_real(), _read_padding(padding, x.shape[-rank:], window))
    pieces = Windows(padded.type, *window)(padded)
    lead = x.ndim - rank - 1
    batch, group, offset, place = _choose_letters(lead, groups, rank)
    # With the channels first, NumPy copies the windows a row of the image at a time.
    product = contract(
        f"{group}oc{offset}",
        f"{batch}{group}c{offset}{place}",
        f"{group}o{batch}{place}",
        _split_groups(weight, 0, groups),
        _split_groups(pieces, lead, groups),
    )
    result = product.reshape(weight.shape[0], *product.shape[len(group) + 1 :])
    return _add_bias(result.transpose(*range(1, lead + 1), 0, *range(-rank, 0)), bias, rank)


def conv_transpose(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    output_padding: PerAxis = 0,
) -> Tracer:
    """Apply the transpose of `conv` in its input, which spreads each entry over a window.

    `stride`, `padding`, `dilation` and `output_padding` are each one number, or one for each axis.

    Args:
        x: An image of shape ``(*batch, channels, *lengths)``.
        weight: An array of shape ``(channels, out / groups, *size)``.
        bias: A vector with a number to add to each output channel, or None.
        stride: The step from one window of the result to the next.
        padding: What to cut off the ends of each axis of the result, in any form that `conv` takes.
        dilation: The step between the entries of one window.
        groups: The number of equal groups of channels, each of which is treated by itself.
        output_padding: How much longer to make each axis of the result, at its end.

    Returns:
        An image with `out` channels. With a number for `padding`, each axis has the length
            ``(length - 1) * stride + (size - 1) * dilation + 1 + output_padding - 2 * padding``.

    Raises:
        InputError: If the channels do not match the weight, or the padding leaves nothing.
    """
    x, weight = lift_all(x, weight)
    rank = _kernel_rank(x, weight, groups)
    if x.shape[-rank - 1] != weight.shape[0]:
        raise _wrong_channels_error(x, weight, weight.shape[0])
    window = _read_window(weight.shape[2:], stride, dilation)
    lead = x.ndim - rank - 1
    batch, group, offset, place = _choose_letters(lead, groups, rank)
    pieces = contract(
        f"{group}co{offset}",
        f"{batch}{group}c{place}",
        f"{batch}{group}o{offset}{place}",
        _split_groups(weight, 0, groups),
        _split_groups(x.as_real(), lead, groups),
    )
    front = (*x.shape[:lead], weight.shape[1] * groups)
    lengths = _span_of(x.shape[-rank:], *window)
    whole = OverlapAdd(pieces.type.with_shape(front + lengths), *window)(
        pieces.reshape(front + pieces.shape[-2 * rank :])
    )
    whole = _pad_last_axes(
        whole, [(0, n) for n in per_axis(output_padding, rank, "output_padding", 0)]
    )
    stretched = tuple(n * step for n, step in zip(x.shape[-rank:], window.stride, strict=True))
    cuts = zip(whole.shape[-rank:], _read_padding(padding, stretched, window), strict=True)
    spans = [slice(before, 0 if is_less(n, after) else n - after) for n, (before, after) in cuts]
    kept = whole[(..., *spans)]
    if 0 in kept.shape[-rank:]:
        raise InputError(f"The padding {short_repr(padding)} leaves nothing of {whole.type}.")
    return _add_bias(kept, bias, rank)


def max_pool(
    x: Tracer,
    size: Sequence[int],
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tracer:
    """Return the largest entry of each window that slides over the last ``len(size)`` axes.

    Of entries that tie, the first takes the whole gradient, as in PyTorch.

    Args:
        x: An array.
        size: The window's length along each axis, as in ``(2, 2)``.
        stride: The step from one window to the next, as one number or one for each axis. By default
            it is `size`.
        padding: The border to add, in any form that `conv` takes. It is never the largest entry.
        dilation: The step between the entries of one window, as one number or one for each axis.
        ceil_mode: Whether a last window may hang over the end.

    Returns:
        An array with the leading axes of `x`, and then an entry for each window.

    Raises:
        KindError: If `size` is not a sequence.
        InputError: If the window does not fit, or would hold only padding.

    >>> from catlearn import ops
    >>> ops.max_pool([1, 5, 3, 2], (2,)).tolist()
    [5, 3]
    """
    window = _read_pool_window(x, size, stride, dilation)
    rank = len(window.size)
    pairs = _read_padding(padding, x.shape[-rank:], window)
    pairs = _with_overhang(pairs, x.shape[-rank:], window) if ceil_mode else pairs
    padded = _pad_for_maximum(x.as_real(), pairs, window)
    if padded is None:
        raise InputError(f"With padding {short_repr(padding)}, a window would hold only padding.")
    pieces = Windows(padded.type, *window)(padded)
    return pieces.reduce(ReduceMaxFirst, range(-2 * rank, -rank), False)


def _pad_for_maximum(x: Tracer, pairs: Pairs, window: _Window) -> Tracer | None:
    """Pad the last axes with −∞. Return None if some window would then hold nothing else."""
    rank = len(pairs)
    if not any(map(any, pairs)):
        return x
    # With dims, every window meets the array if it has no gaps and is longer than the padding.
    if not all(map(is_fixed, x.shape[-rank:])) and set(window.dilation) == {1}:
        if any(max(pair) >= size for pair, size in zip(pairs, window.size, strict=True)):
            return None
        return pad(x, [(0, 0)] * (x.ndim - rank) + pairs, constant_values=-np.inf)
    check_fixed([x.type.with_shape(x.shape[-rank:])], "Max pooling with padding and dilation")
    border = np.pad(np.zeros(x.shape[-rank:]), pairs, constant_values=-np.inf)
    if np.isinf(windows(border, *window).max(tuple(range(rank)))).any():
        return None
    return _pad_last_axes(x, pairs) + border


def avg_pool(
    x: Tracer,
    size: Sequence[int],
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    count_padding: bool = True,
) -> Tracer:
    """Return the mean of each window that slides over the last ``len(size)`` axes.

    Args:
        x: An array.
        size: The window's length along each axis, as in ``(2, 2)``.
        stride: The step from one window to the next, as one number or one for each axis. By default
            it is `size`.
        padding: The border of zeros to add, in any form that `conv` takes.
        dilation: The step between the entries of one window, as one number or one for each axis.
        ceil_mode: Whether a last window may hang over the end. What hangs over is never counted.
        count_padding: Whether the zeros of the border count as entries in a mean.

    Returns:
        An array with the leading axes of `x`, and then an entry for each window.

    Raises:
        KindError: If `size` is not a sequence.
        InputError: If the window does not fit.
    """
    window = _read_pool_window(x, size, stride, dilation)
    rank = len(window.size)
    lengths = x.shape[-rank:]
    asked = _read_padding(padding, lengths, window)
    pairs = _with_overhang(asked, lengths, window) if ceil_mode else asked
    padded = _pad_last_axes(x.as_real(), pairs)
    offsets = tuple(range(-2 * rank, -rank))
    total = Windows(padded.type, *window)(padded).sum(offsets)
    if pairs == asked and (count_padding or padded.shape == x.shape):
        return total / math.prod(window.size)
    check_fixed([x.type.with_shape(lengths)], "A mean that leaves out padding")
    present = np.pad(np.ones(lengths, np.int64), asked, constant_values=int(count_padding))
    overhang = [(0, n - m) for n, m in zip(padded.shape[-rank:], present.shape, strict=True)]
    counts = windows(np.pad(present, overhang), *window).sum(offsets)
    return total / (int(counts.max()) if counts.min() == counts.max() else counts)


def causal_mask(scores: Tracer) -> Tracer:
    """Return attention's scores, with -∞ wherever the key comes after the query."""
    return scores.combine("where", lower_triangle_mask(scores), scores, -sp.oo)


def normalise(x: Tracer, axis: Axes = -1, eps: Any = 1e-5) -> Tracer:
    """Return ``(x - mean) / sqrt(variance + eps)``: a layer norm with no gain or bias.

    Args:
        x: An array.
        axis: The axis or axes along which the mean and the biased variance are taken, or None for
            all.
        eps: A small number that keeps the divisor above 0.

    Returns:
        An array of the shape of `x`.
    """
    centred = x - x.mean(axis, keepdims=True)
    variance = x.combine("square", centred).mean(axis, keepdims=True)
    return centred * inverse_root(variance, eps)


def inverse_root(x: Tracer, eps: Any) -> Tracer:
    """Return ``1 / sqrt(x + eps)``, as one box."""
    return x.formula("1/√({}· + {})", lambda value, small: 1 / sp.sqrt(value + small), x, eps)


def _kernel_rank(x: Tracer, weight: Tracer, groups: int) -> int:
    """Return the number of axes that `weight` slides along, after checking it against `x`."""
    rank = weight.ndim - 2
    if not 0 < rank < x.ndim:
        raise InputError(
            f"A convolution takes an image (channels, *lengths) and a weight (out, in, *size) with "
            f"as many lengths, not {x.type} and {weight.type}. Add a channel axis with x[None]."
        )
    check_groups(weight.shape[0], groups)
    return rank


def check_groups(channels: int, groups: int) -> None:
    """Refuse a number of groups that does not divide the channels."""
    if not is_multiple(channels, read_whole_number(groups, "The number of groups", 1)):
        raise InputError(f"{channels} channels make no {groups} equal groups.")


def _wrong_channels_error(x: Tracer, weight: Tracer, wanted: int) -> InputError:
    channels = pluralise(wanted, "channel") if is_fixed(wanted) else f"{wanted} channels"
    return InputError(
        f"The weight {weight.type} takes {channels}, and {x.type} has "
        f"{x.shape[1 - weight.ndim]}. Channels come before the lengths, as in (3, 32, 32)."
    )


def _choose_letters(lead: int, groups: int, rank: int) -> tuple[str, str, str, str]:
    """Choose einsum letters for the `lead` batch axes, the group, the offsets and the places."""
    free = string.ascii_uppercase
    return free[2 * rank :][:lead], "g" if groups > 1 else "", free[:rank], free[rank : 2 * rank]


def _split_groups(x: Tracer, axis: int, groups: int) -> Tracer:
    """Split the channel axis `axis` in two: the group, and the channel within the group."""
    if groups == 1:
        return x
    return x.reshape(
        *x.shape[:axis], groups, divide_length(x.shape[axis], groups), *x.shape[axis + 1 :]
    )


def _add_bias(x: Tracer, bias: Any, rank: int) -> Tracer:
    """Add a number of `bias` to each channel of `x`, unless `bias` is None."""
    if bias is None:
        return x
    bias = x.constant(bias)
    if bias.shape != (x.shape[-rank - 1],):
        raise InputError(f"The bias of {x.type} is one number a channel, not {bias.type}.")
    return x + bias.reshape(-1, *[1] * rank)


def per_axis(value: Any, rank: int, what: str, least: int = 1) -> Shape:
    """Read the setting `what`, given once or for each axis, as `rank` whole numbers ≥ `least`."""
    values = value if isinstance(value, Sequence) else [value] * rank
    if len(values) != rank:
        raise InputError(f"{what} is one number or {rank}, one an axis, not {short_repr(value)}.")
    return tuple(read_whole_number(n, what, least) for n in values)


def _read_window(size: Shape, stride: PerAxis, dilation: PerAxis) -> _Window:
    rank = len(size)
    return _Window(size, per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation"))


def _read_pool_window(
    x: Tracer, size: Sequence[int], stride: PerAxis | None, dilation: PerAxis
) -> _Window:
    """Check the window of a pooling. Its stride is by default its size."""
    if not isinstance(size, Sequence):
        raise KindError(f"size has a length for each axis, as in (2, 2), not {short_repr(size)}.")
    if not 0 < len(size) <= x.ndim:
        raise InputError(f"Windows of size {short_repr(size)} cannot slide over {x.type}.")
    return _read_window(
        per_axis(size, len(size), "size"), size if stride is None else stride, dilation
    )


def _span_of(places: Shape, size: Shape, stride: Shape, dilation: Shape) -> Shape:
    """Return the length that a number of `places` of the window span, along each axis."""
    axes = zip(places, size, stride, dilation, strict=True)
    return tuple((n - 1) * step + (k - 1) * gap + 1 for n, k, step, gap in axes)


def _read_padding(padding: Padding, lengths: Shape, window: _Window) -> Pairs:
    """Return the widths before and after each axis, for any way of giving the padding."""
    if isinstance(padding, str):
        return _named_padding(padding, lengths, window)
    sides = padding if isinstance(padding, Sequence) else [padding] * len(lengths)
    if len(sides) != len(lengths):
        raise InputError(
            f"padding is one number, or {len(lengths)} numbers or (before, after) pairs, not "
            f"{short_repr(padding)}."
        )
    widths = [per_axis(side, 2, "padding", 0) for side in sides]
    return [(before, after) for before, after in widths]


def _named_padding(name: str, lengths: Shape, window: _Window) -> Pairs:
    """Return the widths for "valid" or "same". An odd total puts the larger half after the axis."""
    if name not in ("same", "valid"):
        raise InputError(f'padding is a number, "same" or "valid", not {short_repr(name)}.')
    places = tuple(
        divide_length(n + step - 1, step) for n, step in zip(lengths, window.stride, strict=True)
    )
    needed = _span_of(places, *window) if name == "same" else lengths
    missing = (max(normalise_length(m - n), 0) for m, n in zip(needed, lengths, strict=True))
    return [(total // 2, total - total // 2) for total in missing]


def _with_overhang(pairs: Pairs, lengths: Shape, window: _Window) -> Pairs:
    """Widen the padding after each axis for `ceil_mode`, so that a last, partial window fits.

    As in PyTorch, that window is left out if it would start after the end of the array.
    """
    check_fixed([SCALAR.with_shape(lengths)], "ceil_mode")
    widened = []
    for length, (before, after), size, step, gap in zip(lengths, pairs, *window, strict=True):
        span = (size - 1) * gap + 1
        padded = before + length + after
        last_start = divide_length(padded - span + step - 1, step) * step  # rounded up
        if last_start >= before + length:
            last_start -= step
        widened.append((before, max(last_start + span - before - length, after)))
    return widened


def _pad_last_axes(x: Tracer, pairs: Pairs) -> Tracer:
    """Pad the last ``len(pairs)`` axes with zeros."""
    return pad(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs)
