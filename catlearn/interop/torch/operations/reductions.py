"""Rules for reductions, sorting, distances and losses."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from catlearn.interop.shared import reductions
from catlearn.interop.shared.entrywise import divide
from catlearn.interop.shared.rule_table import require
from catlearn.interop.torch.operations.rules import Call, axes_of, rule
from catlearn.primitives.integers import as_integer
from catlearn.primitives.numpy_api import along_axes, operations
from catlearn.primitives.scalar.functions import log1p
from catlearn.primitives.tracer import Axes, Tracer
from catlearn.primitives.windows import ReduceMaxFirst

_NO_REDUCTION, _MEAN = 0, 1  # ATen's numbers for how a loss is reduced


def _as_summand(call: Call, x: Tracer) -> Tracer:
    """Convert entries to the type of the total, as ATen does before it adds them."""
    require(not call.is_boolean, "of booleans")
    return as_integer(x) if call.is_whole else x.as_real()


def _reduction_rule(reducer: reductions.Reducer) -> Callable[..., Tracer]:
    def apply(
        call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False, dtype: Any = None
    ) -> Tracer:
        x = _as_summand(call, x) if reducer in (Tracer.sum, along_axes.prod) else x
        return reductions.reduce(reducer, x, axes_of(x, dim), keepdim)

    return apply


rule("sum sum.dim_IntList")(_reduction_rule(Tracer.sum))
rule("prod prod.dim_int")(_reduction_rule(along_axes.prod))
rule("mean mean.dim")(_reduction_rule(Tracer.mean))
rule("amax max")(_reduction_rule(Tracer.max))
rule("amin min")(_reduction_rule(Tracer.min))
rule("logsumexp")(_reduction_rule(operations.logsumexp))


def _arg_extreme(
    largest: bool, call: Call, x: Tracer, dim: int | None = None, keepdim: bool = False
) -> Tracer:
    if dim is None or not x.ndim:
        x, dim = x.flatten(), 0
    return reductions.arg_extreme(x, x.axis(dim), largest=largest).reshape(call.shape)


rule("argmax")(partial(_arg_extreme, True))
rule("argmin")(partial(_arg_extreme, False))


@rule("max.dim")
def _max_along(call: Call, x: Tracer, dim: int, keepdim: bool = False) -> list[Tracer]:
    return [x.reduce(ReduceMaxFirst, axes_of(x, dim), keepdim), _arg_extreme(True, call, x, dim)]


@rule("min.dim")
def _min_along(call: Call, x: Tracer, dim: int, keepdim: bool = False) -> list[Tracer]:
    axes, position = axes_of(x, dim), _arg_extreme(False, call, x, dim)
    if call.is_whole:  # the least int64 has no negative
        return [x.min(axes, keepdims=keepdim), position]
    return [-(-x).reduce(ReduceMaxFirst, axes, keepdim), position]


@rule("topk")
def _topk(
    call: Call, x: Tracer, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tracer]:
    require(x.ndim, "of a scalar")
    return reductions.top_k(x, k, x.axis(dim), largest=largest)


@rule("sort sort.stable")
def _sort(
    call: Call, x: Tracer, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> list[Tracer]:
    return _topk(call, x, x.shape[dim] if x.ndim else 1, dim, descending)


@rule("any any.dim any.dims")
def _any(call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False) -> Tracer:
    return x != 0 if dim == [] else (x != 0).max(axes_of(x, dim), keepdims=keepdim)


def _variance_rule(*, root: bool, with_mean: bool) -> Callable[..., list[Tracer]]:
    """Return the rule for a variance, or with `root` a standard deviation, and maybe the mean."""

    def apply(
        call: Call, x: Tracer, dim: Axes = None, correction: Any = None, keepdim: bool = False
    ) -> list[Tracer]:
        axes = axes_of(x, dim)
        correction = 1 if correction is None else correction
        squares = x.combine("square", x - x.mean(axes, keepdims=True)).sum(axes, keepdims=keepdim)
        variance = divide(squares, max(math.prod(x.shape[axis] for axis in axes) - correction, 0))
        result = reductions.nth_root(variance, 2) if root else variance
        return [result, x.mean(axes, keepdims=keepdim)] if with_mean else [result]

    return apply


rule("var.correction")(_variance_rule(root=False, with_mean=False))
rule("std.correction")(_variance_rule(root=True, with_mean=False))
rule("var_mean.correction")(_variance_rule(root=False, with_mean=True))
rule("std_mean.correction")(_variance_rule(root=True, with_mean=True))


@rule("linalg_vector_norm")
def _norm(
    call: Call,
    x: Tracer,
    ord: float = 2,
    dim: Axes = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tracer:
    require(ord >= 1, "order below 1")
    return reductions.vector_norm(x, ord, axes_of(x, dim), keepdim)


@rule("dist")
def _distance(call: Call, x: Tracer, y: Tracer, p: float = 2) -> Tracer:
    return _norm(call, x - y, p)


@rule("_cdist_forward")
def _distances(call: Call, x: Tracer, y: Tracer, p: float, compute_mode: Any) -> Tracer:
    return _norm(call, x[..., :, None, :] - y[..., None, :, :], p, -1)


@rule("_euclidean_dist")
def _euclidean_distances(call: Call, x: Tracer, y: Tracer) -> Tracer:
    """Expand the square, as PyTorch does for many points, to avoid an array of all differences."""
    y = operations.swapaxes(y, -1, -2)
    squares = (x * x).sum(-1, keepdims=True) + (y * y).sum(-2, keepdims=True) - 2 * (x @ y)
    return reductions.nth_root(x.combine("relu", squares), 2)


@rule("_pdist_forward")
def _distances_within(call: Call, x: Tracer, p: float = 2) -> Tracer:
    first, second = np.triu_indices(len(x), 1)
    return _norm(call, x[first] - x[second], p, -1)


@rule("binary_cross_entropy")
def _binary_cross_entropy(
    call: Call, x: Tracer, target: Tracer, weight: Tracer | None = None, reduction: int = 1
) -> Tracer:
    def loss(p: sp.Expr, t: sp.Expr) -> sp.Expr:
        # PyTorch stops each logarithm at -100, and its slopes at 0 and 1 at 10¹².
        return sp.Piecewise(
            (t * (100 - 10**12 * p), sp.Eq(p, 0)),
            ((1 - t) * 100 + (1 - t) * (p - 1) * 10**12, sp.Eq(p, 1)),
            (-t * sp.Max(sp.log(p), -100) - (1 - t) * log1p(-p), True),
        )

    losses = reductions.affine(x.formula("binary cross entropy", loss, x, target), weight, None)
    if reduction == _NO_REDUCTION:
        return losses
    return losses.mean() if reduction == _MEAN else losses.sum()


@rule("_softmax")
def _softmax(call: Call, x: Tracer, dim: int, half_to_float: bool) -> Tracer:
    return operations.softmax(x, axes_of(x, dim))


@rule("_log_softmax")
def _log_softmax(call: Call, x: Tracer, dim: int, half_to_float: bool) -> Tracer:
    return operations.log_softmax(x, axes_of(x, dim))


@rule("cumsum")
def _running_total(call: Call, x: Tracer, dim: int, dtype: Any = None) -> Tracer:
    return along_axes.cumsum(_as_summand(call, x), dim if x.ndim else None).reshape(call.shape)


@rule("histc")
def _histogram(call: Call, x: Tracer, bins: int = 100, low: float = 0, high: float = 0) -> Tracer:
    require(low < high, "a range from the data")
    x = x.flatten().as_real()[:, None]
    position = x.combine("minimum", x.combine("floor", (x - low) * bins / (high - low)), bins - 1)
    counts = ((position == np.arange(bins)) * (x <= high)).sum(0)
    return as_integer(counts) if call.is_whole else counts
