"""Reading a normalisation, however it is written."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np
import sympy as sp

from catlearn.diagram.objects import Shape
from catlearn.drawing.figures.layers import Norm, NormKind
from catlearn.drawing.figures.operations import ancestors, entries_of, long_axes, sign_of
from catlearn.drawing.figures.parts import Leaf, Part, Tree
from catlearn.drawing.figures.probes import POINTS, probe, reduced_count, slope_between
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Sum
from catlearn.primitives.reductions import ReduceSum
from catlearn.primitives.statistic import Statistic

_CENTRED = POINTS - POINTS.mean(1, keepdims=True)
_STANDARDISED = _CENTRED / POINTS.std(1, keepdims=True)
_SCALED = POINTS / np.sqrt((POINTS**2).mean(1, keepdims=True))


def read_norm(tree: Tree, part: Part, steps: Sequence[Leaf]) -> Norm | None:
    """Return the norm that `part` is, with its gain and bias. `steps` are its computing leaves."""
    kinds = {type(leaf.box) for leaf in steps}
    entries = entries_of(tree, part.leaves)
    if len(entries) != 1 or not kinds <= {Formula, Sum, ReduceSum, Statistic}:
        return None
    if Statistic in kinds:
        return Norm("Batch") if _is_only_batch_norm(tree, steps) else None
    sums = [leaf.box for leaf in steps if type(leaf.box) is ReduceSum]
    if not sums:
        return Norm("Batch") if _uses_stored_statistics(tree, steps) else None
    if len(sums) > 3 or len({(box.wire.shape, box.axes) for box in sums}) > 1:
        return None
    operands = [wire for leaf in steps for wire in leaf.sources if wire in tree.fixed]
    if any(len(long_axes(tree, wire)) > len(sums[0].axes) for wire in operands):
        return None  # a table, such as one of positions, is no bias
    if (values := probe(tree, part.leaves)) is None:
        return None
    if slope_between(_STANDARDISED, values):
        return _centred_norm(part, sums[0], tree.types[entries.pop()].shape)
    return _uncentred_norm(slope_between(_SCALED, values), reduced_count(sums[0]))


def _is_only_batch_norm(tree: Tree, steps: Sequence[Leaf]) -> bool:
    """Whether `steps` take one mean and one variance, and end by scaling and shifting."""
    statistics = [leaf for leaf in steps if type(leaf.box) is Statistic]
    after = [leaf for leaf in steps if leaf.position > statistics[-1].position]
    is_plain = all(sign_of(leaf) or _takes_root(leaf) for leaf in after)
    starts_with_mean = type(steps[0].box) is ReduceSum
    return len(statistics) == 2 and starts_with_mean and is_plain


def _uses_stored_statistics(tree: Tree, steps: Sequence[Leaf]) -> bool:
    """Whether `steps` only shift and scale each channel, and divide by a stored deviation."""
    if not 2 <= len(steps) <= 4:
        return False
    if not all(sign_of(leaf) and len(tree.varying(leaf.sources)) == 1 for leaf in steps):
        return False
    operands = [wire for leaf in steps for wire in leaf.sources if wire in tree.fixed]
    if any(len(long_axes(tree, wire)) > 1 for wire in operands):
        return False
    return any(map(_takes_root, ancestors(tree, operands, lambda _: True)))


def _takes_root(leaf: Leaf) -> bool:
    powers = leaf.box.exprs[0].atoms(sp.Pow) if type(leaf.box) is Formula else ()
    return any(abs(power.exp) == sp.S.Half for power in powers)


def _centred_norm(part: Part, total: ReduceSum, given: Shape) -> Norm:
    """Tell the norms that subtract a mean apart, by the axes of `total` and the shape `given`.

    At some shapes two kinds are one function. Then the name of the operation chooses between them.
    """
    words = " ".join(f"{inner.name} {inner.class_name}" for inner in part.walk()).lower()
    names = re.findall("(instance|group|layer)[_ ]?norm", words)
    shape, axes = total.wire.shape, total.axes
    rank = len(shape)
    is_per_sample = rank > 2 and axes == tuple(range(2, rank))
    is_per_channel = rank > 1 and axes == (0, *range(2, rank))
    is_over_channels = axes == (1,) and (rank > 3 or "layer" in names)
    kind: NormKind = ""
    if "instance" in names and (is_per_sample or (is_per_channel and shape[0] == 1)):
        kind = "Instance"
    elif is_per_channel:
        kind = "Batch"
    elif is_per_sample and "layer" not in names and ("group" in names or rank != len(given)):
        return Norm("Group", shape[1])
    elif is_per_sample and len(axes) > 1 and "layer" not in names:
        kind = "Instance"
    elif axes == tuple(range(rank - len(axes), rank)) or is_over_channels:
        kind = "Layer"
    return Norm(kind)


def _uncentred_norm(gain: float | None, count: float) -> Norm | None:
    """Name the norm that gives `gain` times x over its root mean square, when its weights are 1."""
    if gain is None:
        return None
    if any(math.isclose(gain, usual, rel_tol=1e-3) for usual in (1, 2)):  # w or 1 + w
        return Norm("RMS")
    return Norm("L2") if math.isclose(gain**2 * count, 1, rel_tol=1e-2) else None
