"""Evaluation of a plain diagram on arrays of intervals.

This is `replay` for large arrays. It uses no terms, and nothing of the search.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from operator import add, methodcaller, mul
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Wiring
from catlearn.errors import LimitError, PositionError
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive, as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Pad, Scatter, Take, add_at, pad, take
from catlearn.primitives.integers import Quotient, Truncate
from catlearn.primitives.kronecker import Kronecker
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.ranges import InRange
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, ReduceSum, Softmax
from catlearn.primitives.scalar.symbols import Slot
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.square_matrices import MatrixFunction
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst, overlap_add
from catlearn.proof.refute.intervals import (
    PI,
    Intervals,
    around,
    as_intervals,
    enclose_contraction,
    enclose_function,
    enclose_sum,
    hull,
)
from catlearn.proof.refute.matrix_enclosures import enclose_matrix_function
from catlearn.proof.refute.replay import (
    ELEMENTARY,
    IN_OTHER_FUNCTIONS,
    definition_of,
    entry_formulas,
)

_NO_VALUE = Intervals(np.nan)
_MOST_EXPRESSIONS = 10_000  # in a constant array, each of which is enclosed by itself


class NoEnclosureError(LimitError):
    """A box has no meaning on intervals."""


@final
class Enclosure:
    """An evaluator on intervals, for given values of the symbolic `constants`."""

    def __init__(self, constants: Mapping[sp.Symbol, Fraction]) -> None:
        self._constants = constants
        # Both sides of a claim, and both passes of a learner, do much of the same work.
        self._done: dict[tuple[Any, ...], list[Intervals]] = {}
        self.is_within_types = True  # whether every integer so far was in its declared range

    def run(self, wiring: Wiring, sources: Sequence[Intervals]) -> list[Intervals]:
        """Return the outputs of a plain diagram, or raise `NoEnclosureError`.

        The diagram takes as many of `sources` as it needs.
        """
        with np.errstate(all="ignore"):
            return wiring.flat.run(sources[: wiring.n_sources], self._apply)

    def _apply(self, box: Box, args: list[Intervals]) -> list[Intervals]:
        if any(
            wire.kind in ("bit", "abstract") or not wire.size for wire in box.sources + box.targets
        ):
            raise NoEnclosureError(f"{box.name} is not on arrays of numbers.")
        if (key := (box, *args)) not in self._done:
            typed = zip(self._outputs(as_primitive(box), args), box.targets, strict=True)
            self._done[key] = [
                x.map_ends(partial(np.broadcast_to, shape=w.shape)) for x, w in typed
            ]
        return self._done[key]

    def _outputs(self, box: Primitive, args: list[Intervals]) -> list[Intervals]:
        if box.meaning not in ("definite", "any permutation"):
            raise NoEnclosureError(f"{box.name} has no values to enclose.")
        if type(box) is InRange:
            is_inside = (box.low <= args[0].low) & (args[0].high <= box.high)
            self.is_within_types &= bool(is_inside.all())
            return args
        if type(box) is Formula:
            args = [*map(_restrict_to_facts, args, box.domains), *args[len(box.domains) :]]
        if isinstance(box, Formula | Truncate | Quotient | Sum):
            known: dict[sp.Basic, Intervals] = {}
            return [self._evaluate(expr, args, known) for expr in entry_formulas(box)]
        if not args:
            return [self._enclose_constant(box)]
        return _enclose_array_operation(box, args)

    def _enclose_constant(self, box: Primitive) -> Intervals:
        """Enclose the output of a box that has no inputs."""
        if type(box) is Constant and box.value.dtype != object:
            return _enclose_numbers(box.value)
        if type(box) is Eye:
            return Intervals(np.eye(*box.wire.shape))
        if type(box) is Arange:
            return Intervals(np.arange(box.wire.size))
        if box.targets[0].size > _MOST_EXPRESSIONS:
            raise NoEnclosureError(f"{box.name} has too many entries to enclose one by one.")
        found = [self._evaluate(exact_number(entry), (), {}) for entry in box.exact()[0].flat]
        low = np.reshape([x.low for x in found], box.targets[0].shape)
        high = np.reshape([x.high for x in found], box.targets[0].shape)
        return Intervals(low, None if (low == high).all() else high)

    def _evaluate(
        self, expr: sp.Expr, args: Sequence[Intervals], known: dict[sp.Basic, Intervals]
    ) -> Intervals:
        """Enclose a formula with `args` in its slots. `known` holds the parts done so far."""
        if expr not in known:
            known[expr] = self._evaluate_node(
                expr, args, lambda part: self._evaluate(part, args, known)
            )
        return known[expr]

    def _evaluate_node(
        self, expr: sp.Expr, args: Sequence[Intervals], value: Callable[[sp.Expr], Intervals]
    ) -> Intervals:
        """Enclose the outermost operation of `expr`. `value` encloses its parts."""
        kind: Any = type(expr)
        if isinstance(expr, Slot):
            return args[expr.position]
        if not expr.args:
            return self._evaluate_atom(expr)
        if kind is sp.Piecewise:
            return _piecewise(expr, value)
        if kind in IN_OTHER_FUNCTIONS:
            definition = definition_of(kind, len(expr.args))
            return self._evaluate(definition, list(map(value, expr.args)), {})
        if kind in ELEMENTARY and len(expr.args) == 1:
            return enclose_function(ELEMENTARY[kind], value(expr.args[0]))
        if kind is sp.Pow:
            return _power(value(expr.base), expr.exp, value)
        if kind is sp.Heaviside:
            x, at_zero = expr.args
            return value(sp.Piecewise((0, x < 0), (1, x > 0), (at_zero, True)))
        if kind in _OPERATIONS:
            return _OPERATIONS[kind](list(map(value, expr.args)))
        return _NO_VALUE

    def _evaluate_atom(self, expr: sp.Expr) -> Intervals:
        if expr.is_Rational:
            number = Fraction(int(expr.p), int(expr.q))
            return as_intervals(number) if abs(number) < 10**300 else _NO_VALUE
        if expr in self._constants:
            return as_intervals(self._constants[expr])
        if expr in (sp.oo, -sp.oo):
            return Intervals(float(expr))
        if expr == sp.pi:
            return PI
        if expr == sp.E:
            return enclose_function("exp", as_intervals(1))
        return _NO_VALUE


def _enclose_array_operation(box: Primitive, args: list[Intervals]) -> list[Intervals]:
    """Enclose the outputs of a box that does not work entry by entry."""
    x = args[0]
    match box:
        case Contract():
            return [enclose_contraction(box.letters, *args)]
        case ReduceSum():
            count = box.sources[0].size // box.targets[0].size
            return [enclose_sum(x, lambda array: array.sum(box.axes), count)]
        case ReduceMax() | ReduceMaxFirst():
            return [x.map_ends(lambda array: array.max(box.axes))]
        case Softmax() | LogSoftmax() | LogSumExp():
            return [_enclose_softmax(box, x)]
        case Pad():
            return [x.map_ends(partial(pad, box.whole.shape, box.key))]
        case OverlapAdd():
            add_up = partial(overlap_add, box.whole.shape, stride=box.stride, dilation=box.dilation)
            return [enclose_sum(x, add_up, x.low.size)]
        case MatrixFunction():
            return [enclose_matrix_function(box, *args)]
        case Kronecker():
            pairs = zip(args, box.spread_shapes(), strict=True)
            first, second = (arg.map_ends(methodcaller("reshape", shape)) for arg, shape in pairs)
            return [(first * second).map_ends(lambda array: array.reshape(box.targets[0].shape))]
        case Take() | Scatter():
            return [_take_or_scatter(box, x, args[1:])]
    if box.movement != "selects" and type(box) is not Shuffle:
        raise NoEnclosureError(f"{box.name} has no enclosure on whole arrays.")
    # The box only moves entries, so it can move each end by itself.
    lows = box.exact(*(arg.low for arg in args))
    if all(arg.is_exact for arg in args):
        return list(map(Intervals, lows))
    return list(map(Intervals, lows, box.exact(*(arg.high for arg in args))))


def _enclose_numbers(array: Array) -> Intervals:
    """Enclose a numeric array. A float stands for its shortest decimal, which it seldom equals."""
    value, is_float = array.astype(np.float64), array.dtype.kind == "f"
    if is_float:
        is_exact = np.isinf(value) | ((value * 256 % 1 == 0) & (abs(value) < 2**14))
    else:
        is_exact = abs(value) < 2**53
    if is_exact.all():
        return Intervals(value)
    size = abs(array if is_float else value)
    # Halving first keeps the spacing of the largest float finite.
    wide = around(value, 2 * np.spacing(size / 2).astype(np.float64))
    return Intervals(np.where(is_exact, value, wide.low), np.where(is_exact, value, wide.high))


def _piecewise(expr: sp.Piecewise, value: Callable[[sp.Expr], Intervals]) -> Intervals:
    result = _NO_VALUE
    for branch, condition in reversed(expr.args):
        result = _select(_truth(condition, value), value(branch), result)
    return result


def _max_or_min(pick: Callable[[Array, Array], Array], xs: list[Intervals]) -> Intervals:
    low = reduce(pick, (x.low for x in xs))
    return Intervals(
        low, None if all(x.is_exact for x in xs) else reduce(pick, (x.high for x in xs))
    )


_OPERATIONS: dict[type, Callable[[list[Intervals]], Intervals]] = {
    sp.Add: partial(reduce, add),
    sp.Mul: partial(reduce, mul),
    sp.Max: partial(_max_or_min, np.maximum),
    sp.Min: partial(_max_or_min, np.minimum),
    sp.Abs: lambda xs: abs(xs[0]),
    sp.sign: lambda xs: xs[0].map_ends(np.sign),
}
_TRUE_OF_ALL_REALS = {"real", "extended_real", "complex", "finite", "hermitian", "commutative"}


def _restrict_to_facts(x: Intervals, facts: Sequence[str]) -> Intervals:
    """Return `x` where its sign ensures all these sympy assumptions, and no value elsewhere."""
    if set(facts) <= _TRUE_OF_ALL_REALS:
        return x
    holds: Any = False
    for sign, where in (("positive", x.low > 0), ("negative", x.high < 0)):
        subject = sp.Dummy(**{sign: True})
        holds = holds | (where & all(getattr(subject, f"is_{fact}") for fact in facts))
    return x.only_where(holds)


def _power(x: Intervals, exponent: sp.Expr, value: Callable[[sp.Expr], Intervals]) -> Intervals:
    if exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) < 1000:
        return (x if exponent.q == 1 else enclose_function("sqrt", x)) ** int(exponent.p)
    return enclose_function("exp", value(exponent) * enclose_function("log", x))


def _truth(condition: sp.Basic, value: Callable[[sp.Expr], Intervals]) -> Intervals:
    """Return 1 where a condition holds, 0 where it fails, and [0, 1] where it may do either."""
    if condition in (sp.true, sp.false):
        return as_intervals(int(bool(condition)))
    if isinstance(condition, sp.And | sp.Or):
        parts = [_truth(part, value) for part in condition.args]
        return _max_or_min(np.minimum if isinstance(condition, sp.And) else np.maximum, parts)
    if isinstance(condition, sp.Not):
        return -_truth(condition.args[0], value).map_ends(lambda x: x - 1)
    if not condition.is_Relational:
        return _NO_VALUE
    a, b = map(value, condition.args)
    # For each sign, where a − b may have it.
    possible = {-1: a.low < b.high, 0: (a.low <= b.high) & (b.low <= a.high), 1: a.high > b.low}
    may_hold = reduce(np.logical_or, (possible[k] for k in possible if condition.func(k, 0)))
    may_fail = reduce(np.logical_or, (possible[k] for k in possible if not condition.func(k, 0)))
    is_certain = (may_fail != may_hold).all()
    return Intervals(~may_fail, None if is_certain else may_hold).only_where(may_fail | may_hold)


def _select(truth: Intervals, yes: Intervals, no: Intervals) -> Intervals:
    """Return `yes` where `truth` is 1, `no` where it is 0, and their hull where it is open."""
    if truth.is_exact and (truth.low == 1).all():
        return yes
    low = np.where(truth.low == 1, yes.low, no.low)
    is_exact = truth.is_exact and yes.is_exact and no.is_exact
    taken = Intervals(low, None if is_exact else np.where(truth.low == 1, yes.high, no.high))
    if not truth.is_exact:
        either, is_open = hull(yes, no), truth.low != truth.high
        taken = Intervals(
            np.where(is_open, either.low, low), np.where(is_open, either.high, taken.high)
        )
    return taken.only_where(~np.isnan(truth.low))


def _enclose_softmax(box: Softmax | LogSoftmax | LogSumExp, x: Intervals) -> Intervals:
    peak = Intervals(x.high.max(box.axes, keepdims=True))
    shifted = x - peak
    powers = enclose_function("exp", shifted)
    count = math.prod(box.sources[0].shape[axis] for axis in box.axes)
    total = enclose_sum(powers, lambda array: array.sum(box.axes, keepdims=True), count)
    if type(box) is Softmax:
        return powers / total
    if type(box) is LogSoftmax:
        return shifted - enclose_function("log", total)
    return (peak + enclose_function("log", total)).map_ends(
        lambda a: a.reshape(box.targets[0].shape)
    )


def _take_or_scatter(box: Take | Scatter, x: Intervals, indices: list[Intervals]) -> Intervals:
    """Enclose the output, which has no value unless every index is exact and in range."""
    if not all((each.low == each.high).all() and (abs(each.low) < 2**53).all() for each in indices):
        return _NO_VALUE
    places = [each.low.astype(np.int64) for each in indices]
    try:
        if type(box) is Take:
            return x.map_ends(lambda array: take(array, *places))
        return enclose_sum(
            x, lambda array: add_at(box.targets[0].shape, array, *places), x.low.size
        )
    except PositionError:
        return _NO_VALUE
