"""What layers do to traced values: convolution in any dimension, pooling, norms and masks.

An image is ``(*batch, channels, *lengths)``. Conventions are PyTorch's.
"""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from catlearn.diagram.dims import divide_length, is_fixed, is_less, is_multiple, normalise_length
from catlearn.diagram.objects import SCALAR, Shape, check_fixed
from catlearn.errors import InputError, KindError, pluralise, read_whole_number, short_repr
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.matrices import below_diagonal
from catlearn.primitives.numpy_api.operations import lifted, pad
from catlearn.primitives.tracer import Axes, Tracer
from catlearn.primitives.windows import (
    OverlapAdd,
    ReduceMaxFirst,
    Windows,
    window_places,
    windows,
)

# One number for every axis, or one for each.
PerAxis = int | Sequence[int]
# Also (before, after) pairs; "valid" for none; "same" for ceil(length / stride) places.
Padding = str | int | Sequence[int | Sequence[int]]
Pairs = list[tuple[int, int]]


def linear(x: Tracer, weight: Tracer, bias: Tracer | None = None) -> Tracer:
    """``weight @ row + bias`` for each row along the last axis of `x`."""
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
    """Slide `weight`, of shape ``(out, channels / groups, *size)``, over `x`, without flipping."""
    x, weight = lifted(x, weight)
    rank = _kernel_rank(x, weight, groups)
    if x.shape[-rank - 1] != normalise_length(weight.shape[1] * groups):
        raise _wrong_channels(x, weight, weight.shape[1] * groups)
    frame = _frame(weight.shape[2:], stride, dilation)
    padded = _padded(x.as_real(), _pairs(padding, x.shape[-rank:], *frame))
    pieces = Windows(padded.type, *frame)(padded)
    lead = x.ndim - rank - 1
    batch, group, offset, place = _letters(lead, groups, rank)
    # With the channels first, NumPy copies the windows a row of the image at a time.
    product = contract(
        f"{group}oc{offset}",
        f"{batch}{group}c{offset}{place}",
        f"{group}o{batch}{place}",
        _grouped(weight, 0, groups),
        _grouped(pieces, lead, groups),
    )
    result = product.reshape(weight.shape[0], *product.shape[len(group) + 1 :])
    return _biased(result.transpose(*range(1, lead + 1), 0, *range(-rank, 0)), bias, rank)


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
    """The transpose of `conv` in its input. `weight` is ``(channels, out / groups, *size)``."""
    x, weight = lifted(x, weight)
    rank = _kernel_rank(x, weight, groups)
    if x.shape[-rank - 1] != weight.shape[0]:
        raise _wrong_channels(x, weight, weight.shape[0])
    frame = _frame(weight.shape[2:], stride, dilation)
    lead = x.ndim - rank - 1
    batch, group, offset, place = _letters(lead, groups, rank)
    pieces = contract(
        f"{group}co{offset}",
        f"{batch}{group}c{place}",
        f"{batch}{group}o{offset}{place}",
        _grouped(weight, 0, groups),
        _grouped(x.as_real(), lead, groups),
    )
    front = (*x.shape[:lead], weight.shape[1] * groups)
    lengths = _covered(x.shape[-rank:], *frame)
    whole = OverlapAdd(pieces.type.with_shape(front + lengths), *frame)(
        pieces.reshape(front + pieces.shape[-2 * rank :])
    )
    whole = _padded(whole, [(0, n) for n in per_axis(output_padding, rank, "output_padding", 0)])
    stretched = tuple(n * step for n, step in zip(x.shape[-rank:], frame[1], strict=True))
    cuts = zip(whole.shape[-rank:], _pairs(padding, stretched, *frame), strict=True)
    kept = whole[
        (
            ...,
            *(slice(before, 0 if is_less(n, after) else n - after) for n, (before, after) in cuts),
        )
    ]
    if 0 in kept.shape[-rank:]:
        raise InputError(f"The padding {short_repr(padding)} leaves nothing of {whole.type}.")
    return _biased(kept, bias, rank)


def max_pool(
    x: Tracer,
    size: Sequence[int],
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tracer:
    """The largest entry of each window on the last ``len(size)`` axes. `stride` defaults to `size`.

    With `ceil_mode`, a last window may hang over the end.
    """
    frame = _pool_frame(x, size, stride, dilation)
    rank = len(frame[0])
    pairs = _pairs(padding, x.shape[-rank:], *frame)
    pairs = _with_overhang(pairs, x.shape[-rank:], *frame) if ceil_mode else pairs
    padded = _padded(x.as_real(), pairs)
    if padded.shape != x.shape:
        check_fixed([x.type.with_shape(x.shape[-rank:])], "Max pooling with padding")
        border = np.pad(np.zeros(x.shape[-rank:]), pairs, constant_values=-np.inf)
        if np.isinf(windows(border, *frame).max(tuple(range(rank)))).any():
            raise InputError(
                f"With padding {short_repr(padding)}, a window would hold only padding."
            )
        padded += border
    pieces = Windows(padded.type, *frame)(padded)
    return pieces.reduce(ReduceMaxFirst, range(-2 * rank, -rank), False)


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
    """The mean of each window, laid out as by `max_pool`. Padding is zeros, counted or not."""
    frame = _pool_frame(x, size, stride, dilation)
    rank = len(frame[0])
    lengths = x.shape[-rank:]
    asked = _pairs(padding, lengths, *frame)
    pairs = _with_overhang(asked, lengths, *frame) if ceil_mode else asked
    padded = _padded(x.as_real(), pairs)
    offsets = tuple(range(-2 * rank, -rank))
    total = Windows(padded.type, *frame)(padded).sum(offsets)
    if pairs == asked and (count_padding or padded.shape == x.shape):
        return total / math.prod(frame[0])
    check_fixed([x.type.with_shape(lengths)], "A mean that leaves out padding")
    present = np.pad(np.ones(lengths, np.int64), asked, constant_values=int(count_padding))
    overhang = [(0, n - m) for n, m in zip(padded.shape[-rank:], present.shape, strict=True)]
    counts = windows(np.pad(present, overhang), *frame).sum(offsets)
    return total / (int(counts.max()) if counts.min() == counts.max() else counts)


def causal_mask(scores: Tracer) -> Tracer:
    """Attention's scores, with -∞ wherever the key comes after the query."""
    return scores.combine("where", below_diagonal(scores), scores, -sp.oo)


def normalise(x: Tracer, axis: Axes = -1, eps: Any = 1e-5) -> Tracer:
    """``(x - mean) / sqrt(variance + eps)``, with the mean and biased variance along axes."""
    centred = x - x.mean(axis, keepdims=True)
    variance = x.combine("square", centred).mean(axis, keepdims=True)
    return centred * inverse_root(variance, eps)


def inverse_root(x: Tracer, eps: Any) -> Tracer:
    """``1 / sqrt(x + eps)``, as one box."""
    return x.formula("1/√({}· + {})", lambda value, small: 1 / sp.sqrt(value + small), x, eps)


def _kernel_rank(x: Tracer, weight: Tracer, groups: int) -> int:
    rank = weight.ndim - 2
    if not 0 < rank < x.ndim:
        raise InputError(
            f"A convolution takes an image (channels, *lengths) and a weight (out, in, *size) with "
            f"as many lengths, not {x.type} and {weight.type}. Add a channel axis with x[None]."
        )
    check_groups(weight.shape[0], groups)
    return rank


def check_groups(channels: int, groups: int) -> None:
    if not is_multiple(channels, read_whole_number(groups, "The number of groups", 1)):
        raise InputError(f"{channels} channels make no {groups} equal groups.")


def _wrong_channels(x: Tracer, weight: Tracer, wanted: int) -> InputError:
    channels = pluralise(wanted, "channel") if is_fixed(wanted) else f"{wanted} channels"
    return InputError(
        f"The weight {weight.type} takes {channels}, and {x.type} has "
        f"{x.shape[1 - weight.ndim]}. Channels come before the lengths, as in (3, 32, 32)."
    )


def _letters(lead: int, groups: int, rank: int) -> tuple[str, str, str, str]:
    """Letters for the batch axes, the group, the offsets in a window and the places of windows."""
    free = string.ascii_uppercase
    return free[2 * rank :][:lead], "g" if groups > 1 else "", free[:rank], free[rank : 2 * rank]


def _grouped(x: Tracer, axis: int, groups: int) -> Tracer:
    if groups == 1:
        return x
    return x.reshape(
        *x.shape[:axis], groups, divide_length(x.shape[axis], groups), *x.shape[axis + 1 :]
    )


def _biased(x: Tracer, bias: Any, rank: int) -> Tracer:
    if bias is None:
        return x
    bias = x.constant(bias)
    if bias.shape != (x.shape[-rank - 1],):
        raise InputError(f"The bias of {x.type} is one number a channel, not {bias.type}.")
    return x + bias.reshape(-1, *[1] * rank)


def per_axis(value: Any, rank: int, what: str, least: int = 1) -> Shape:
    values = value if isinstance(value, Sequence) else [value] * rank
    if len(values) != rank:
        raise InputError(f"{what} is one number or {rank}, one an axis, not {short_repr(value)}.")
    return tuple(read_whole_number(n, what, least) for n in values)


def _frame(size: Shape, stride: PerAxis, dilation: PerAxis) -> tuple[Shape, Shape, Shape]:
    return size, per_axis(stride, len(size), "stride"), per_axis(dilation, len(size), "dilation")


def _pool_frame(
    x: Tracer, size: Sequence[int], stride: PerAxis | None, dilation: PerAxis
) -> tuple[Shape, Shape, Shape]:
    if not isinstance(size, Sequence):
        raise KindError(f"size has a length for each axis, as in (2, 2), not {short_repr(size)}.")
    if not 0 < len(size) <= x.ndim:
        raise InputError(f"Windows of size {short_repr(size)} cannot slide over {x.type}.")
    return _frame(per_axis(size, len(size), "size"), size if stride is None else stride, dilation)


def _covered(places: Shape, size: Shape, stride: Shape, dilation: Shape) -> Shape:
    """The lengths that so many windows span."""
    axes = zip(places, size, stride, dilation, strict=True)
    return tuple((n - 1) * step + (k - 1) * gap + 1 for n, k, step, gap in axes)


def _pairs(padding: Padding, lengths: Shape, size: Shape, stride: Shape, dilation: Shape) -> Pairs:
    if isinstance(padding, str):
        if padding not in ("same", "valid"):
            raise InputError(f'padding is a number, "same" or "valid", not {short_repr(padding)}.')
        places = tuple(
            divide_length(n + step - 1, step) for n, step in zip(lengths, stride, strict=True)
        )
        needed = _covered(places, size, stride, dilation) if padding == "same" else lengths
        missing = (max(normalise_length(m - n), 0) for m, n in zip(needed, lengths, strict=True))
        return [(total // 2, total - total // 2) for total in missing]
    sides = padding if isinstance(padding, Sequence) else [padding] * len(lengths)
    if len(sides) != len(lengths):
        raise InputError(
            f"padding is one number, or {len(lengths)} numbers or (before, after) pairs, not "
            f"{short_repr(padding)}."
        )
    return [(both[0], both[1]) for both in (per_axis(side, 2, "padding", 0) for side in sides)]


def _with_overhang(
    pairs: Pairs, lengths: Shape, size: Shape, stride: Shape, dilation: Shape
) -> Pairs:
    """Room for one more window where it would start inside the array, or its padding in front."""
    check_fixed([SCALAR.with_shape(lengths)], "ceil_mode")
    padded = tuple(n + sum(pair) for n, pair in zip(lengths, pairs, strict=True))
    rounded = tuple(n + step - 1 for n, step in zip(padded, stride, strict=True))
    axes = zip(window_places(rounded, size, stride, dilation), stride, lengths, pairs, strict=True)
    places = tuple(m - ((m - 1) * step >= n + before) for m, step, n, (before, _) in axes)
    ends = zip(_covered(places, size, stride, dilation), lengths, pairs, strict=True)
    return [(before, max(end - n - before, after)) for end, n, (before, after) in ends]


def _padded(x: Tracer, pairs: Pairs) -> Tracer:
    return pad(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs)
