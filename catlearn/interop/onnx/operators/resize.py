"""Resizing, one axis at a time: each new entry is a weighted sum of a few old ones."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from catlearn.data.arrays import Array
from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.shared.indexing import resample
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.primitives.numpy_api.along_axes import index_along
from catlearn.primitives.tracer import Tracer

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_CENTRED = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")


@operator("Resize", "Upsample")
def resize(node: OnnxNode) -> Tracer:
    """Resize each axis in turn. A *tap* is the position of an old entry that a new one reads."""
    x = node[0]
    mode = node.choice("mode", "nearest", "linear", "cubic")
    grid = node.choice("coordinate_transformation_mode", "asymmetric", "align_corners", *_CENTRED)
    rounding = _ROUNDINGS[node.choice("nearest_mode", "floor", *_ROUNDINGS)]
    sharpness, antialias = node.attribute("cubic_coeff_a"), node.attribute("antialias")
    exclude_outside = node.attribute("exclude_outside")
    node.attribute("extrapolation_value")  # only cropping uses it
    require(mode == "nearest" or node.out_type.kind == "f", "of integers")
    for axis, (scale, length) in _read_targets(node, x).items():
        old = x.shape[axis]
        if scale == 1 and length == old:
            continue
        node.spend(4 * length)
        at = _source_coordinates(grid, old, length, scale)
        if mode == "nearest":
            if node.version < 11 and scale < 1:
                raise UnsupportedError("shrinking")  # That version does not say how to round.
            x = index_along(x, axis, np.clip(rounding(at), 0, old - 1).astype(np.int64))
            continue
        stretch = max(1 / scale, 1) if antialias else 1
        reach = math.ceil(stretch * (1 if mode == "linear" else 2))
        node.spend(8 * length * reach)
        taps = np.floor(at).astype(np.int64)[:, None] + np.arange(1 - reach, reach + 1)
        distance = abs(taps - at[:, None]) / stretch
        weights = (
            np.maximum(1 - distance, 0) if mode == "linear" else _cubic_kernel(distance, sharpness)
        )
        if exclude_outside:
            weights *= (taps >= 0) & (taps < old)
        weights /= weights.sum(1, keepdims=True)
        x = resample(x, axis, np.clip(taps, 0, old - 1), weights)
    return x


def _read_targets(node: OnnxNode, x: Tracer) -> dict[int, tuple[float, int]]:
    """Return the scale and the new length of each axis."""
    axes = list(map(x.axis, node.attribute("axes") or range(x.ndim)))
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    old = [x.shape[axis] for axis in axes]
    if node.has(3) and node.shape(3) != (0,):
        lengths = node.per_axis(3)
        scales = [new / n for new, n in zip(lengths, old, strict=True)]
        if policy != "stretch":
            scales = [min(scales) if policy == "not_larger" else max(scales)] * len(axes)
            lengths = [int(scales[0] * n + 0.5) for n in old]
    else:
        given = node.attribute("scales") or node.array(1 if node.version < 11 else 2)
        scales = list(map(float, given))
        lengths = [int(np.float32(s) * np.float32(n)) for s, n in zip(scales, old, strict=True)]
    if min(scales) <= 0:
        raise InputError("Its scales and sizes must be positive.")
    return dict(zip(axes, zip(scales, lengths, strict=True), strict=True))


def _source_coordinates(grid: str, old: int, new: int, scale: float) -> Array:
    """Return where each new entry lies among the old ones.

    Runtimes use float32, which decides near-ties, so this does too.
    """
    counted, factor = np.arange(new, dtype=np.float32), np.float32(scale)
    if new == 1 and grid in ("align_corners", "pytorch_half_pixel"):
        return np.zeros(1)
    at: Array
    if grid == "align_corners":
        if abs(scale * old - new) > 1e-4 * new:
            raise UnsupportedError("fractional size")  # Runtimes and the reference disagree.
        at = counted * (old - 1) / (new - 1)
    elif grid == "asymmetric":
        at = counted / factor
    else:
        shift = old / 2 * (1 - new / (scale * old)) if grid == "half_pixel_symmetric" else 0
        at = shift + (counted + 0.5) / factor - 0.5
    return at.astype(np.float64)


def _cubic_kernel(distance: Array, a: float) -> Array:
    """Return the weights of Keys' cubic convolution kernel, whose coefficient is `a`."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
