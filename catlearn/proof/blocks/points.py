"""What a net's inputs may be, and random points at which to run it."""

from __future__ import annotations

import math

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Wire
from catlearn.primitives.indexing import Take
from catlearn.primitives.ranges import InRange
from catlearn.proof.blocks.netlist import Netlist, only_moves


def input_ranges(net: Netlist) -> list[tuple[float, float]]:
    """Return the least and the greatest value of each input, as its types and its lookups show."""
    origins = {wire: wire for wire in range(net.n_params, net.n_sources)}
    ranges = dict.fromkeys(origins, (-math.inf, math.inf))

    def narrow(wire: int, low: float, high: float) -> None:
        if wire in origins:
            least, most = ranges[origins[wire]]
            ranges[origins[wire]] = max(least, low), min(most, high)

    for box, sources, targets in net.steps:
        if type(box) is InRange:
            narrow(sources[0], box.low, box.high)
        if type(box) is Take:
            for wire, length in zip(sources[1:], box.sources[0].shape, strict=False):
                narrow(wire, 0, length - 1)
        if (type(box) is InRange or only_moves(box)) and sources[0] in origins:
            origins.update(dict.fromkeys(targets, origins[sources[0]]))
    return list(ranges.values())


def draw_weight(draw: np.random.Generator, wire: Wire) -> Array:
    """Return weights that keep signals modest. They are short fractions, so floats hold them."""
    if wire.is_whole:
        return np.zeros(wire.shape, np.int64)
    if sum(n > 1 for n in wire.shape) < 2:  # positive, as it may be a variance
        return np.asarray(draw.integers(32, 96, wire.shape) / 64)
    fan = wire.size // wire.shape[0] if len(wire.shape) > 2 else max(wire.shape)
    return (2 * draw.integers(-32, 32, wire.shape) + 1) / 2.0 ** (5 + fan.bit_length() // 2)


def draw_point(net: Netlist, seed: int) -> list[Array]:
    """Return a value for each source of a netlist."""
    draw = np.random.default_rng(seed)
    point = [draw_weight(draw, wire) for wire in net.types[: net.n_params]]
    for wire, (low, high) in zip(net.types[net.n_params :], input_ranges(net), strict=False):
        if wire.is_whole:
            top = int(high) if high < 2**20 else 1
            point.append(np.asarray(draw.integers(int(max(low, 0)), top + 1, wire.shape)))
        else:
            point.append(np.asarray((2 * draw.integers(-64, 64, wire.shape) + 1) / 64))
    return point
