"""Rules for the operations of layers: linear maps, convolution, pooling, norms and attention."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_number
from catlearn.diagram.builder import Builder
from catlearn.errors import InputError
from catlearn.interop.shared import indexing, reductions
from catlearn.interop.shared.reductions import affine, channel_affine
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.interop.torch.operations.rules import RULES, Call, rule
from catlearn.primitives.integers import as_integer
from catlearn.primitives.linear import contract
from catlearn.primitives.noise import dropout
from catlearn.primitives.numpy_api import convolution
from catlearn.primitives.numpy_api.convolution import PerAxis, normalise
from catlearn.primitives.numpy_api.operations import softmax
from catlearn.primitives.stated import StatedReverse, projection, stop_gradient, zero_for
from catlearn.primitives.statistic import batch_normalise
from catlearn.primitives.tracer import Tracer, finish, tracers

Optional = Tracer | None


@rule("linear")
def _linear(call: Call, x: Tracer, weight: Tracer, bias: Optional = None) -> Tracer:
    if weight.ndim == 2:
        return convolution.linear(x, weight, bias)
    return affine(x @ weight, None, bias)


@rule("bilinear")
def _bilinear(call: Call, x: Tracer, y: Tracer, weight: Tracer, bias: Optional = None) -> Tracer:
    rows = string.ascii_uppercase[: x.ndim - 1]
    forms = contract("oij", rows + "j", rows + "oi", weight, y)
    return affine(contract(rows + "oi", rows + "i", rows + "o", forms, x), None, bias)


@rule("embedding")
def _embedding(
    call: Call,
    weight: Tracer,
    indices: Tracer,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tracer:
    is_learnt = call.known(weight) is None
    if scale_grad_by_freq and is_learnt:
        raise InputError(
            "scale_grad_by_freq counts over a whole batch, which a net cannot. Turn it off."
        )
    rows = weight[positions := call.positions(indices, len(weight))]
    return (
        _without_gradient_at(padding_idx, rows, positions)
        if padding_idx >= 0 and is_learnt
        else rows
    )


def _without_gradient_at(padding: int, rows: Tracer, positions: Tracer) -> Tracer:
    builder = Builder()
    _, at, change = tracers(builder, builder.inputs([rows.type, positions.type, rows.type]))
    sent = change.combine("where", (at == padding)[..., None], 0, change)
    forward = projection((rows.type, positions.type), [0])
    return StatedReverse("padding", forward, finish(builder, [sent, zero_for(at)]))(rows, positions)


@rule("detach")
def _detach(call: Call, x: Tracer) -> Tracer:
    return stop_gradient(x)


@rule("one_hot")
def _one_hot(call: Call, x: Tracer, classes: int = -1) -> Tracer:
    count = call.shape[-1]
    return as_integer(call.positions(x, count)[..., None] == np.arange(count))


@rule("convolution")
def _convolution(
    call: Call,
    x: Tracer,
    weight: Tracer,
    bias: Optional,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tracer:
    options = _spread(stride=stride, padding=padding, dilation=dilation)
    if not transposed:
        return convolution.conv(x, weight, bias, groups=groups, **options)
    options |= _spread(output_padding=output_padding)
    return convolution.conv_transpose(x, weight, bias, groups=groups, **options)


def _spread(**options: PerAxis) -> dict[str, Any]:
    """To ATen, a list of one number means that number for every axis."""
    return {
        name: value[0] if isinstance(value, Sequence) and len(value) == 1 else value
        for name, value in options.items()
    }


def _pooling_rules(rank: int) -> None:
    def extent(size: list[int]) -> list[int]:
        return list(size) * (rank // len(size))

    def largest(
        call: Call,
        x: Tracer,
        size: list[int],
        stride: PerAxis = (),
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
    ) -> Tracer:
        options = _spread(stride=stride or size, padding=padding, dilation=dilation)
        return convolution.max_pool(x, extent(size), ceil_mode=ceil_mode, **options)

    def mean(
        call: Call,
        x: Tracer,
        size: list[int],
        stride: PerAxis = (),
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_padding: bool = True,
        divisor: int | None = None,
    ) -> Tracer:
        require(divisor is None, "divisor_override")
        options = _spread(stride=stride or size, padding=padding)
        return convolution.avg_pool(
            x, extent(size), ceil_mode=ceil_mode, count_padding=count_padding, **options
        )

    RULES[f"max_pool{rank}d_with_indices"] = largest
    RULES[f"avg_pool{rank}d"] = mean


_pooling_rules(2)
_pooling_rules(3)


@rule("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d")
def _adaptive_mean(call: Call, x: Tracer, size: Sequence[int]) -> Tracer:
    if set(size) == {1}:
        return x.mean(range(-len(size), 0), keepdims=True)
    lengths = list(zip(x.shape[-len(size) :], size, strict=True))
    if all(have % want == 0 for have, want in lengths):
        return convolution.avg_pool(x, [have // want for have, want in lengths])
    for axis, (have, want) in enumerate(lengths, x.ndim - len(size)):
        edges, at = np.arange(want + 1)[:, None] * have, np.arange(have)
        inside = (edges[:-1] // want <= at) & (at < -(-edges[1:] // want))
        x = indexing.apply_sparse(x, axis, inside / inside.sum(1, keepdims=True))
    return x


@rule("adaptive_max_pool2d adaptive_max_pool3d")
def _adaptive_max(call: Call, x: Tracer, size: Sequence[int]) -> Tracer:
    lengths = list(zip(x.shape[-len(size) :], size, strict=True))
    require(all(want and have % want == 0 for have, want in lengths), "uneven windows")
    return convolution.max_pool(x, [have // want for have, want in lengths])


@rule(
    "upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec upsample_linear1d.vec "
    "upsample_bilinear2d.vec upsample_bicubic2d.vec upsample_trilinear3d.vec "
    "_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec "
    "_upsample_bilinear2d_aa.vec _upsample_bicubic2d_aa.vec"
)
def _resize(call: Call, x: Tracer, *options: Any) -> Tracer:
    """Resizing is a matrix along each axis. PyTorch's own kernel gives it, from a unit matrix."""
    # The kernel may just copy if no length changes, so a probe's short axes change where x's do.
    short = [2 if old == new else 4 for old, new in zip(x.shape[2:], call.shape[2:], strict=True)]
    for axis, length in enumerate(x.shape[2:]):
        sizes, *flags, scales = options
        others = [k for k in range(x.ndim - 2) if k != axis]
        sizes = sizes and [short[k] if k in others else n for k, n in enumerate(sizes)]
        scales = scales and [short[k] / 2 if k in others else s for k, s in enumerate(scales)]
        unit = np.eye(length, dtype=np.float64 if call.is_double else np.float32)
        probe = np.moveaxis(
            np.multiply.outer(unit, np.ones([2] * len(others), unit.dtype)), 1, axis + 1
        )
        resized = np.moveaxis(call.run(probe[None], sizes, *flags, scales)[0], axis + 1, 0)
        x = indexing.apply_sparse(x, axis + 2, resized[(..., *[0] * len(others))])
    return x


def _normalised(call: Call, x: Tracer, axes: Sequence[int], eps: float) -> Tracer:
    with call.block("normalise"):
        return normalise(x, axes, eps)


@rule("native_layer_norm")
def _layer_norm(
    call: Call, x: Tracer, shape: Sequence[int], weight: Optional, bias: Optional, eps: float
) -> Tracer:
    return affine(_normalised(call, x, range(-len(shape), 0), eps), weight, bias)


@rule("native_group_norm")
def _group_norm(
    call: Call,
    x: Tracer,
    weight: Optional,
    bias: Optional,
    n: int,
    c: int,
    area: int,
    groups: int,
    eps: float,
) -> Tracer:
    with call.block("normalise"):
        grouped = reductions.normalise_groups(x, groups, eps)
    return channel_affine(grouped.reshape(x.shape), weight, bias)


@rule("_native_batch_norm_legit_no_training")
def _stored_batch_norm(
    call: Call,
    x: Tracer,
    weight: Optional,
    bias: Optional,
    mean: Tracer,
    variance: Tracer,
    momentum: float,
    eps: float,
) -> Tracer:
    with call.block("normalise"):
        if call.is_state(mean):
            normalised = batch_normalise(x, 1, mean, variance, momentum, eps)
        else:
            normalised = reductions.standardise(x, mean, variance, eps)
    return channel_affine(normalised, weight, bias)


@rule("_native_batch_norm_legit_functional _native_batch_norm_legit.no_stats")
def _batch_norm(call: Call, x: Tracer, weight: Optional, bias: Optional, *rest: Any) -> Any:
    *statistics, training, momentum, eps = rest
    if not training or any(map(call.is_state, statistics)):
        mean, variance = statistics
        result = _stored_batch_norm(call, x, weight, bias, mean, variance, momentum, eps)
        # A module never sees the second and third results. The last two are for its next call.
        return [result, mean, variance, mean, variance] if training else result
    axes = reductions.batch_axes(x)
    with call.block("normalise"):
        if call.has_state and call.origin == "batch_norm":
            normalised = batch_normalise(x, 1, None, None, 0, eps)
        else:
            normalised = normalise(x, axes, eps)
    result = channel_affine(normalised, weight, bias)
    if not statistics or x.size == x.shape[1]:
        return result
    squares = x.combine("square", x - x.mean(axes, keepdims=True)).sum(axes)
    share, values = exact_number(momentum), (x.mean(axes), squares / (x.size // x.shape[1] - 1))
    moved = [(1 - share) * old + share * new for old, new in zip(statistics, values, strict=True)]
    return [result, *values, *moved]


@rule("scaled_dot_product_attention")
def _attention(
    call: Call,
    queries: Tracer,
    keys: Tracer,
    values: Tracer,
    attn_mask: Optional = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tracer:
    if enable_gqa:
        keys, values = (_for_each_head(x, queries.shape[-3]) for x in (keys, values))
    factor = 1 / sp.sqrt(queries.shape[-1]) if scale is None else exact_number(scale)
    heads = string.ascii_uppercase[: len(call.shape) - 2]
    queries, keys = (x.broadcast_to(call.shape[:-2] + x.shape[-2:]) for x in (queries, keys))
    scores = contract(heads + "id", heads + "jd", heads + "ij", queries, keys)
    scores = scores.formula("scale", lambda score: score * factor, scores)
    with call.block("mask"):
        if is_causal:
            scores = convolution.causal_mask(scores)
        scores, blind = (scores, None) if attn_mask is None else _masked(call, scores, attn_mask)
    weights = softmax(scores) if blind is None else softmax(scores) * ~blind
    if dropout_p:
        with call.block("dropout"):
            weights = dropout(weights, dropout_p)
    return weights @ values


def _masked(call: Call, scores: Tracer, mask: Tracer) -> tuple[Tracer, Optional]:
    """The scores, and which queries may see no key at all. PyTorch gives those zeros."""
    is_boolean, known = call.holds_booleans(mask), call.known(mask)
    hidden = 0 if is_boolean else -np.inf
    scores = scores.combine("where", mask, scores, -sp.oo) if is_boolean else scores + mask
    if known is not None and (np.atleast_1d(known).max(-1) > hidden).all():
        return scores, None
    blind = scores.max(-1, keepdims=True) == -np.inf
    return scores.combine("where", blind, 0, scores), blind


def _for_each_head(x: Tracer, heads: int) -> Tracer:
    *batch, groups, length, width = x.shape
    shared = x[..., None, :, :].broadcast_to((*batch, groups, heads // groups, length, width))
    return shared.reshape(*batch, heads, length, width)


@rule("_grouped_mm transformers.grouped_mm_fallback")
def _grouped_product(call: Call, rows: Tracer, weights: Tracer, ends: Optional = None) -> Tracer:
    """A mixture of experts: the rows up to each of `ends` are multiplied by the next matrix."""
    if ends is None or (rows.ndim, weights.ndim) != (2, 3):
        raise UnsupportedError("other groupings")
    positions = rows.constant(np.arange(rows.shape[0])[:, None], whole=True)
    groups = as_integer((positions >= ends).sum(1))
    own = weights[as_integer(groups.combine("minimum", groups, len(weights) - 1))]
    return contract("si", "sio", "so", rows, own) * (groups < len(weights))[:, None]
