"""A plain diagram on arrays of intervals. No term is involved, and nothing of the search."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from operator import add, mul
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Wiring
from catlearn.errors import LimitError, PositionError
from catlearn.primitives.base import Primitive, as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Pad, Scatter, Take, add_at, pad, take
from catlearn.primitives.integers import Quotient, Truncate
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.ranges import InRange
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, ReduceSum, Softmax
from catlearn.primitives.scalar.symbols import Slot
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst, overlap_add
from catlearn.proof.refute import intervals
from catlearn.proof.refute.intervals import Intervals, around, function, hull, of, summed
from catlearn.proof.refute.replay import ELEMENTARY, IN_OTHER_FUNCTIONS, entry_formulas, rewritten

_NO_VALUE = Intervals(np.nan)
_MOST_EXPRESSIONS = 10_000  # in a constant array, each of which is enclosed by itself


class NoEnclosureError(LimitError):
    """A box has no meaning on intervals."""


@final
class Enclosure:
    def __init__(self, constants: Mapping[sp.Symbol, Fraction]) -> None:
        self._constants = constants
        # Both sides of a claim, and both passes of a learner, do much of the same work.
        self._done: dict[tuple[Any, ...], list[Intervals]] = {}
        self.is_within_types = True  # whether every integer so far was in its declared range

    def run(self, wiring: Wiring, sources: Sequence[Intervals]) -> list[Intervals]:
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
                x.increasing(partial(np.broadcast_to, shape=w.shape)) for x, w in typed
            ]
        return self._done[key]

    def _outputs(self, box: Primitive, args: list[Intervals]) -> list[Intervals]:
        if box.meaning not in ("definite", "any permutation"):
            raise NoEnclosureError(f"{box.name} has no values to enclose.")
        if type(box) is InRange:
            is_inside = (box.low <= args[0].low) & (args[0].high <= box.high)
            self.is_within_types &= bool(is_inside.all())
            return args
        if type(box) is Formula and any(set(facts) - _OF_ANY_REAL for facts in box.domains):
            args = [*map(_declared, args, box.domains), *args[len(box.domains) :]]
        if isinstance(box, Formula | Truncate | Quotient | Sum):
            known: dict[sp.Basic, Intervals] = {}
            return [self._value(expr, args, known) for expr in entry_formulas(box)]
        if not args:
            return [self._constant(box)]
        x = args[0]
        match box:
            case Contract():
                return [intervals.contracted(box.letters, *args)]
            case ReduceSum():
                count = box.sources[0].size // box.targets[0].size
                return [summed(x, lambda array: array.sum(box.axes), count)]
            case ReduceMax() | ReduceMaxFirst():
                return [x.increasing(lambda array: array.max(box.axes))]
            case Softmax() | LogSoftmax() | LogSumExp():
                return [_exponential(box, x)]
            case Pad():
                return [x.increasing(partial(pad, box.whole.shape, box.key))]
            case OverlapAdd():
                add_up = partial(
                    overlap_add, box.whole.shape, stride=box.stride, dilation=box.dilation
                )
                return [summed(x, add_up, x.low.size)]
            case Take() | Scatter():
                return [_indexed(box, x, args[1:])]
        if box.movement != "selects" and type(box) is not Shuffle:
            raise NoEnclosureError(f"{box.name} has no enclosure on whole arrays.")
        lows = box.exact(*(arg.low for arg in args))
        if all(arg.is_exact for arg in args):
            return list(map(Intervals, lows))
        return list(map(Intervals, lows, box.exact(*(arg.high for arg in args))))

    def _constant(self, box: Primitive) -> Intervals:
        if type(box) is Constant and box.value.dtype != object:
            # A float stands for its shortest decimal, and only a short one is exactly that.
            value = box.value.astype(np.float64)
            is_short = np.isinf(value) | ((value * 256 % 1 == 0) & (abs(value) < 2**14))
            if box.value.dtype.kind != "f":
                is_short = abs(value) < 2**53
            if is_short.all():
                return Intervals(value)
            size = abs(box.value if box.value.dtype.kind == "f" else value)
            wide = around(value, 2 * np.spacing(size / 2).astype(np.float64))  # finite at the top
            return Intervals(*(np.where(is_short, value, end) for end in (wide.low, wide.high)))
        if box.targets[0].size > _MOST_EXPRESSIONS:
            raise NoEnclosureError(f"{box.name} has too many entries to enclose one by one.")
        found = [self._value(exact_number(entry), (), {}) for entry in box.exact()[0].flat]
        low, high = np.reshape(
            [[x.low for x in found], [x.high for x in found]], (2, *box.targets[0].shape)
        )
        return Intervals(low, None if (low == high).all() else high)

    def _value(
        self, expr: sp.Expr, args: Sequence[Intervals], known: dict[sp.Basic, Intervals]
    ) -> Intervals:
        if expr not in known:
            known[expr] = self._computed(expr, args, lambda part: self._value(part, args, known))
        return known[expr]

    def _computed(
        self, expr: sp.Expr, args: Sequence[Intervals], value: Callable[[sp.Expr], Intervals]
    ) -> Intervals:
        kind: Any = type(expr)
        if isinstance(expr, Slot):
            return args[expr.position]
        if expr.is_Rational:
            number = Fraction(int(expr.p), int(expr.q))
            return of(number) if abs(number) < 10**300 else _NO_VALUE
        if expr in self._constants:
            return of(self._constants[expr])
        if expr in (sp.oo, -sp.oo):
            return Intervals(float(expr))
        if expr in (sp.pi, sp.E):
            return intervals.PI if expr == sp.pi else function("exp", of(1))
        if kind is sp.Piecewise:
            result = _NO_VALUE
            for branch, condition in reversed(expr.args):
                result = _chosen(_truth(condition, value), value(branch), result)
            return result
        if kind in IN_OTHER_FUNCTIONS:
            return self._value(rewritten(kind, len(expr.args)), list(map(value, expr.args)), {})
        if kind in ELEMENTARY and len(expr.args) == 1:
            return function(ELEMENTARY[kind], value(expr.args[0]))
        if kind is sp.Pow:
            return _power(value(expr.base), expr.exp, value)
        if kind is sp.Heaviside:
            levels = sp.Piecewise(
                (0, expr.args[0] < 0), (1, expr.args[0] > 0), (expr.args[1], True)
            )
            return value(levels)
        if kind in _COMBINED:
            return _COMBINED[kind](list(map(value, expr.args)))
        return _NO_VALUE


def _extreme(pick: Callable[[Array, Array], Array], xs: list[Intervals]) -> Intervals:
    low = reduce(pick, (x.low for x in xs))
    return Intervals(
        low, None if all(x.is_exact for x in xs) else reduce(pick, (x.high for x in xs))
    )


_COMBINED: dict[type, Callable[[list[Intervals]], Intervals]] = {
    sp.Add: partial(reduce, add),
    sp.Mul: partial(reduce, mul),
    sp.Max: partial(_extreme, np.maximum),
    sp.Min: partial(_extreme, np.minimum),
    sp.Abs: lambda xs: abs(xs[0]),
    sp.sign: lambda xs: xs[0].increasing(np.sign),
}
_OF_ANY_REAL = {"real", "extended_real", "complex", "finite", "hermitian", "commutative"}


def _declared(x: Intervals, facts: Sequence[str]) -> Intervals:
    """`x` where it is sure to be all that sympy assumes of it."""
    holds: Any = False
    for sign, where in (("positive", x.low > 0), ("negative", x.high < 0)):
        subject = sp.Dummy(**{sign: True})
        holds = holds | (where & all(getattr(subject, f"is_{fact}") for fact in facts))
    return x.only(holds) if set(facts) - _OF_ANY_REAL else x


def _power(x: Intervals, exponent: sp.Expr, value: Callable[[sp.Expr], Intervals]) -> Intervals:
    if exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) < 1000:
        return (x if exponent.q == 1 else function("sqrt", x)) ** int(exponent.p)
    return function("exp", value(exponent) * function("log", x))


def _truth(condition: sp.Basic, value: Callable[[sp.Expr], Intervals]) -> Intervals:
    """1 where a condition holds and 0 where it fails, as an interval."""
    if condition in (sp.true, sp.false):
        return of(int(bool(condition)))
    if isinstance(condition, sp.And | sp.Or):
        parts = [_truth(part, value) for part in condition.args]
        return _extreme(np.minimum if isinstance(condition, sp.And) else np.maximum, parts)
    if isinstance(condition, sp.Not):
        return -_truth(condition.args[0], value).increasing(lambda x: x - 1)
    if not condition.is_Relational:
        return _NO_VALUE
    a, b = map(value, condition.args)
    possible = {-1: a.low < b.high, 0: (a.low <= b.high) & (b.low <= a.high), 1: a.high > b.low}
    may_fail, may_hold = (
        reduce(
            np.logical_or, (possible[k] for k in possible if bool(condition.func(k, 0)) == holds)
        )
        for holds in (False, True)
    )
    is_certain = (may_fail != may_hold).all()
    return Intervals(~may_fail, None if is_certain else may_hold).only(may_fail | may_hold)


def _chosen(truth: Intervals, yes: Intervals, no: Intervals) -> Intervals:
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
    return taken.only(~np.isnan(truth.low))


def _exponential(box: Softmax | LogSoftmax | LogSumExp, x: Intervals) -> Intervals:
    peak = Intervals(x.high.max(box.axes, keepdims=True))
    shifted = x - peak
    powers = function("exp", shifted)
    count = math.prod(box.sources[0].shape[axis] for axis in box.axes)
    total = summed(powers, lambda array: array.sum(box.axes, keepdims=True), count)
    if type(box) is Softmax:
        return powers / total
    if type(box) is LogSoftmax:
        return shifted - function("log", total)
    return (peak + function("log", total)).increasing(lambda a: a.reshape(box.targets[0].shape))


def _indexed(box: Take | Scatter, x: Intervals, indices: list[Intervals]) -> Intervals:
    if not all((each.low == each.high).all() and (abs(each.low) < 2**53).all() for each in indices):
        return _NO_VALUE
    places = [each.low.astype(np.int64) for each in indices]
    try:
        if type(box) is Take:
            return x.increasing(lambda array: take(array, *places))
        return summed(x, lambda array: add_at(box.targets[0].shape, array, *places), x.low.size)
    except PositionError:
        return _NO_VALUE
