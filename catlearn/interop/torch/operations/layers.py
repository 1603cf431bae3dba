"""Rules for the operations of layers: linear maps, convolution, pooling, norms and attention."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Shape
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

OptionalTracer = Tracer | None


@rule("linear")
def _linear(call: Call, x: Tracer, weight: Tracer, bias: OptionalTracer = None) -> Tracer:
    if weight.ndim == 2:
        return convolution.linear(x, weight, bias)
    return affine(x @ weight, None, bias)


@rule("bilinear")
def _bilinear(
    call: Call, x: Tracer, y: Tracer, weight: Tracer, bias: OptionalTracer = None
) -> Tracer:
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
    positions = call.declare_positions(indices, len(weight))
    rows = weight[positions]
    if padding_idx >= 0 and is_learnt:
        return _without_gradient_at(padding_idx, rows, positions)
    return rows


def _without_gradient_at(padding: int, rows: Tracer, positions: Tracer) -> Tracer:
    """Return `rows`, through a box that stops the gradient where the position is `padding`."""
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
    return as_integer(call.declare_positions(x, count)[..., None] == np.arange(count))


@rule("convolution")
def _convolution(
    call: Call,
    x: Tracer,
    weight: Tracer,
    bias: OptionalTracer,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tracer:
    options = _unwrap_singletons(stride=stride, padding=padding, dilation=dilation)
    if not transposed:
        return convolution.conv(x, weight, bias, groups=groups, **options)
    options |= _unwrap_singletons(output_padding=output_padding)
    return convolution.conv_transpose(x, weight, bias, groups=groups, **options)


def _unwrap_singletons(**options: PerAxis) -> dict[str, Any]:
    """Replace each list of one number by that number, which ATen uses for every axis."""
    return {
        name: value[0] if isinstance(value, Sequence) and len(value) == 1 else value
        for name, value in options.items()
    }


def _register_pooling(rank: int) -> None:
    """Register the rules for max and average pooling over `rank` axes."""

    def extent(size: list[int]) -> list[int]:
        return list(size) * (rank // len(size))

    def max_pool(
        call: Call,
        x: Tracer,
        size: list[int],
        stride: PerAxis = (),
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
    ) -> Tracer:
        options = _unwrap_singletons(stride=stride or size, padding=padding, dilation=dilation)
        return convolution.max_pool(x, extent(size), ceil_mode=ceil_mode, **options)

    def avg_pool(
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
        options = _unwrap_singletons(stride=stride or size, padding=padding)
        return convolution.avg_pool(
            x, extent(size), ceil_mode=ceil_mode, count_padding=count_padding, **options
        )

    RULES[f"max_pool{rank}d_with_indices"] = max_pool
    RULES[f"avg_pool{rank}d"] = avg_pool


_register_pooling(2)
_register_pooling(3)


@rule("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d")
def _adaptive_mean(call: Call, x: Tracer, size: Sequence[int]) -> Tracer:
    """Average to a given size: by pooling if the windows are even, else by a matrix per axis."""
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
    """Resize an image, by multiplying it by a matrix along each of its spatial axes."""
    lengths = x.shape[2:]
    for axis in range(len(lengths)):
        x = indexing.apply_sparse(x, axis + 2, _resizing_matrix(call, lengths, axis, options))
    return x


def _resizing_matrix(call: Call, lengths: Shape, axis: int, options: Sequence[Any]) -> Array:
    """Return the matrix that resizes one spatial axis, by running PyTorch's kernel on a probe.

    The probe has a unit matrix in its channels and that axis, and length 2 on the other axes.
    """
    sizes, *flags, scales = options
    others = [k for k in range(len(lengths)) if k != axis]
    # The kernel may just copy if no length changes, so the short axes change where the image's do.
    short = [2 if old == new else 4 for old, new in zip(lengths, call.shape[2:], strict=True)]
    if sizes:
        sizes = [short[k] if k in others else n for k, n in enumerate(sizes)]
    if scales:
        scales = [short[k] / 2 if k in others else s for k, s in enumerate(scales)]
    unit = np.eye(lengths[axis], dtype=np.float64 if call.is_double else np.float32)
    repeated = np.multiply.outer(unit, np.ones([2] * len(others), unit.dtype))
    probe = np.moveaxis(repeated, 1, axis + 1)
    resized = np.moveaxis(call.run(probe[None], sizes, *flags, scales)[0], axis + 1, 0)
    return resized[(..., *[0] * len(others))]


def _normalise_in_block(call: Call, x: Tracer, axes: Sequence[int], eps: float) -> Tracer:
    with call.block("normalise"):
        return normalise(x, axes, eps)


@rule("native_layer_norm")
def _layer_norm(
    call: Call,
    x: Tracer,
    shape: Sequence[int],
    weight: OptionalTracer,
    bias: OptionalTracer,
    eps: float,
) -> Tracer:
    return affine(_normalise_in_block(call, x, range(-len(shape), 0), eps), weight, bias)


@rule("native_group_norm")
def _group_norm(
    call: Call,
    x: Tracer,
    weight: OptionalTracer,
    bias: OptionalTracer,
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
    weight: OptionalTracer,
    bias: OptionalTracer,
    mean: Tracer,
    variance: Tracer,
    momentum: float,
    eps: float,
) -> Tracer:
    """Normalise by running statistics. If they are state, `train` also updates them."""
    with call.block("normalise"):
        if call.is_state(mean):
            normalised = batch_normalise(x, 1, mean, variance, momentum, eps)
        else:
            normalised = reductions.standardise(x, mean, variance, eps)
    return channel_affine(normalised, weight, bias)


@rule("_native_batch_norm_legit_functional _native_batch_norm_legit.no_stats")
def _batch_norm(
    call: Call, x: Tracer, weight: OptionalTracer, bias: OptionalTracer, *rest: Any
) -> Any:
    """Build a batch or instance norm. `rest` begins with the running statistics, if there are any.

    ATen's results are the output, the batch's two statistics, and the next two running ones.
    """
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
    attn_mask: OptionalTracer = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tracer:
    if enable_gqa:
        keys, values = (_repeat_for_heads(x, queries.shape[-3]) for x in (keys, values))
    factor = 1 / sp.sqrt(queries.shape[-1]) if scale is None else exact_number(scale)
    heads = string.ascii_uppercase[: len(call.shape) - 2]
    queries, keys = (x.broadcast_to(call.shape[:-2] + x.shape[-2:]) for x in (queries, keys))
    scores = contract(heads + "id", heads + "jd", heads + "ij", queries, keys)
    scores = scores.formula("scale", lambda score: score * factor, scores)
    with call.block("mask"):
        if is_causal:
            scores = convolution.causal_mask(scores)
        blind = None
        if attn_mask is not None:
            scores, blind = _apply_mask(call, scores, attn_mask)
    weights = softmax(scores) if blind is None else softmax(scores) * ~blind
    if dropout_p:
        with call.block("dropout"):
            weights = dropout(weights, dropout_p)
    return weights @ values


def _apply_mask(call: Call, scores: Tracer, mask: Tracer) -> tuple[Tracer, OptionalTracer]:
    """Return the masked scores, and which queries may see no key at all, or None if none can.

    PyTorch gives those queries zeros.
    """
    is_boolean, known = call.holds_booleans(mask), call.known(mask)
    hidden = 0 if is_boolean else -np.inf
    scores = scores.combine("where", mask, scores, -sp.oo) if is_boolean else scores + mask
    if known is not None and (np.atleast_1d(known).max(-1) > hidden).all():
        return scores, None
    blind = scores.max(-1, keepdims=True) == -np.inf
    return scores.combine("where", blind, 0, scores), blind


def _repeat_for_heads(x: Tracer, heads: int) -> Tracer:
    """Repeat the keys or values of each group for the heads that share them."""
    *batch, groups, length, width = x.shape
    shared = x[..., None, :, :].broadcast_to((*batch, groups, heads // groups, length, width))
    return shared.reshape(*batch, heads, length, width)


@rule("_grouped_mm transformers.grouped_mm_fallback")
def _grouped_product(
    call: Call, rows: Tracer, weights: Tracer, ends: OptionalTracer = None
) -> Tracer:
    """Multiply the rows up to each of `ends` by the next matrix, as a mixture of experts does."""
    if ends is None or (rows.ndim, weights.ndim) != (2, 3):
        raise UnsupportedError("other groupings")
    positions = rows.constant(np.arange(rows.shape[0])[:, None], whole=True)
    groups = as_integer((positions >= ends).sum(1))
    own = weights[as_integer(groups.combine("minimum", groups, len(weights) - 1))]
    return contract("si", "sio", "so", rows, own) * (groups < len(weights))[:, None]
