"""Convolution, pooling and normalisation. An image is ``(batch, channels, *lengths)``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from catlearn.errors import InputError, short_repr
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.shared import reductions
from catlearn.interop.shared.reductions import channel_affine, mean_square, vector_norm
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.primitives.numpy_api import convolution
from catlearn.primitives.numpy_api.convolution import Pairs, inverse_root, normalise
from catlearn.primitives.numpy_api.operations import where
from catlearn.primitives.tracer import Tracer


def _read_window(node: OnnxNode, size: Sequence[int]) -> dict[str, Any]:
    """Return the stride, dilation and listed padding of a window of that size, as keywords."""
    rank = len(size)
    stride = node.attribute("strides") or [1] * rank
    dilation = node.attribute("dilations") or [1] * rank
    pads = node.attribute("pads") or [0] * 2 * rank
    if not (len(node.shape(0)) - 2 == len(stride) == len(dilation) == len(pads) / 2 == rank > 0):
        raise InputError(
            f"A window of size {short_repr(size)} and its steps do not fit {node[0].type}."
        )
    if min(*size, *stride, *dilation) < 1:
        raise InputError("Its sizes, strides and dilations must be at least 1.")
    require(min(pads) >= 0, "negative pads")
    padding = list(zip(pads[:rank], pads[rank:], strict=True))
    return {"stride": stride, "dilation": dilation, "padding": padding}


def _spans(size: Sequence[int], window: dict[str, Any]) -> list[int]:
    """Return the length that a dilated window covers on each axis."""
    return [(k - 1) * gap + 1 for k, gap in zip(size, window["dilation"], strict=True)]


def _read_auto_pad(node: OnnxNode) -> str:
    return node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "") or "NOTSET"


def _split_padding(totals: Sequence[int], mode: str) -> Pairs:
    """Share each total between the two ends. Only SAME_UPPER puts an odd entry last."""
    pairs = [(total // 2, total - total // 2) for total in totals]
    return pairs if mode == "SAME_UPPER" else [(after, before) for before, after in pairs]


def _read_padded_window(node: OnnxNode, size: Sequence[int]) -> dict[str, Any]:
    """Return `_read_window`, with the padding that `auto_pad` calls for."""
    window, mode = _read_window(node, size), _read_auto_pad(node)
    if mode != "NOTSET":
        axes = zip(node.shape(0)[2:], window["stride"], _spans(size, window), strict=True)
        totals = [max((n - 1) // step * step + span - n, 0) for n, step, span in axes]
        window["padding"] = _split_padding([0] * len(size) if mode == "VALID" else totals, mode)
    return window


def _kernel_size(node: OnnxNode) -> list[int]:
    size = list(node.shape(1)[2:])
    if node.attribute("kernel_shape", size) != size:
        raise InputError(f"Its kernel_shape is not that of its weight, {node[1].type}.")
    return size


@operator("Conv")
def conv(node: OnnxNode) -> Tracer:
    window = _read_padded_window(node, _kernel_size(node))
    groups = node.attribute("group")
    return convolution.conv(node[0], node[1], node.optional(2), groups=groups, **window)


@operator("ConvTranspose")
def conv_transpose(node: OnnxNode) -> Tracer:
    size, lengths = _kernel_size(node), node.shape(0)[2:]
    window, mode = _read_window(node, size), _read_auto_pad(node)
    extra = node.attribute("output_padding") or [0] * len(size)
    wanted = node.attribute("output_shape", [])[-len(size) :]
    if not wanted and mode.startswith("SAME"):
        wanted = [n * step for n, step in zip(lengths, window["stride"], strict=True)]
    if wanted:
        axes = zip(lengths, window["stride"], _spans(size, window), extra, wanted, strict=True)
        totals = [(n - 1) * step + span + more - m for n, step, span, more, m in axes]
        if node.version < 11 and any(total > 0 and total % 2 for total in totals):
            raise UnsupportedError("odd padding")  # That version contradicts itself on its side.
        if min(totals) < -1 or (min(totals) < 0 and mode != "NOTSET"):
            raise UnsupportedError("negative pads")
        extra = [more + max(-total, 0) for more, total in zip(extra, totals, strict=True)]
        window["padding"] = _split_padding([max(total, 0) for total in totals], mode)
    window |= {"groups": node.attribute("group"), "output_padding": extra}
    return convolution.conv_transpose(node[0], node[1], node.optional(2), **window)


@operator("MaxPool", "AveragePool", "LpPool")
def pool(node: OnnxNode) -> Tracer:
    x, size = node[0], node.attribute("kernel_shape")
    window = _read_padded_window(node, size)
    window["ceil_mode"] = bool(node.attribute("ceil_mode"))
    axes = list(zip(x.shape[2:], window["padding"], window["stride"], strict=True))
    # Pooling tabulates where the padding is, and averaging counts what each window holds.
    node.spend(math.prod(n + sum(pair) + step for n, pair, step in axes))
    if node.op == "MaxPool":
        node.attribute("storage_order")  # only the second output depends on it
        return convolution.max_pool(x, size, **window)
    places = (
        max(n + sum(pair) - span, 0) // step + 2
        for (n, pair, step), span in zip(axes, _spans(size, window), strict=True)
    )
    node.spend(math.prod(places) * math.prod(size) // 32)
    if node.op == "AveragePool":
        counted = bool(node.attribute("count_include_pad"))
        if counted and window["ceil_mode"] and max(window["dilation"]) > 1:
            raise UnsupportedError("dilated ceil_mode")  # Runtimes and the reference disagree.
        return convolution.avg_pool(x, size, count_padding=counted, **window)
    require(not window["ceil_mode"], "ceil_mode=1")
    p = _read_norm_order(node)
    return reductions.nth_root(
        convolution.avg_pool(abs(x) ** p, size, **window) * math.prod(size), p
    )


@operator("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(node: OnnxNode) -> Tracer:
    x = node[0]
    axes = range(2, x.ndim)
    if node.op == "GlobalLpPool":
        return vector_norm(x, _read_norm_order(node), axes, keepdims=True)
    return x.max(axes, keepdims=True) if node.op == "GlobalMaxPool" else x.mean(axes, keepdims=True)


def _read_norm_order(node: OnnxNode) -> int:
    return node.choice("p", *range(1, 65))


@operator("BatchNormalization")
def batch_norm(node: OnnxNode) -> list[Tracer]:
    x, epsilon = node[0], node.finite_attribute("epsilon")
    node.choice("spatial", 1)
    mean, variance = node.untrained(3), node.untrained(4)
    if not node.attribute("training_mode"):
        require(node.version >= 14 or node.n_outputs == 1, "training")
        standardised = reductions.standardise(x, mean, variance, epsilon)
        return [channel_affine(standardised, node[1], node[2])]
    axes, kept = reductions.batch_axes(x), node.finite_attribute("momentum")
    return [
        channel_affine(normalise(x, axes, epsilon), node[1], node[2]),
        mean * kept + x.mean(axes) * (1 - kept),
        variance * kept + mean_square(x - x.mean(axes, keepdims=True), axes) * (1 - kept),
    ]


@operator("InstanceNormalization")
def instance_norm(node: OnnxNode) -> Tracer:
    x = node[0]
    return channel_affine(
        normalise(x, range(2, x.ndim), node.finite_attribute("epsilon")), node[1], node[2]
    )


@operator("GroupNormalization")
def group_norm(node: OnnxNode) -> Tracer:
    x, count = node[0], node.attribute("num_groups")
    convolution.check_groups(x.shape[1], count)
    groups = reductions.normalise_groups(x, count, node.finite_attribute("epsilon"))
    # The first version has a scale for each group, and later ones for each channel.
    scaled = groups if node.version < 21 else groups.reshape(x.shape)
    return channel_affine(scaled, node[1], node[2]).reshape(x.shape)


@operator("LayerNormalization", "RMSNormalization")
def layer_norm(node: OnnxNode) -> list[Tracer]:
    x = node[0]
    axes = range(x.axis(node.attribute("axis")), x.ndim)
    mean = x.mean(axes, keepdims=True)
    centred = x - mean if node.op == "LayerNormalization" else x
    factor = inverse_root(
        mean_square(centred, axes, keepdims=True), node.finite_attribute("epsilon")
    )
    return [reductions.affine(centred * factor, node[1], node.optional(2)), mean, factor]


@operator("LpNormalization")
def lp_norm(node: OnnxNode) -> Tracer:
    norm = vector_norm(node[0], node.choice("p", 1, 2), node.attribute("axis"), keepdims=True)
    return node[0] / where(norm, norm, 1)


@operator("LRN")
def local_response_norm(node: OnnxNode) -> Tracer:
    x, size = node[0], node.attribute("size")
    node.spend((x.shape[1] + size) * size)
    squares = x.combine("square", x).transpose(0, *range(2, x.ndim), 1)
    padding = [((size - 1) // 2, size // 2)]
    nearby = convolution.avg_pool(squares, [size], stride=1, padding=padding)
    nearby = nearby.transpose(0, -1, *range(1, x.ndim - 1))
    scale = nearby * node.finite_attribute("alpha") + node.finite_attribute("bias")
    return x / scale ** node.constant(np.float32(node.attribute("beta")))
