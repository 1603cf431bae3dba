"""A range for each term from the ranges of its arguments. That of an array holds every entry."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add, mul, or_

from catlearn.data.arrays import exact_number
from catlearn.diagram.dims import Dim, Length, is_fixed, normalise_length
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, ReduceSum, Softmax
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst
from catlearn.proof.kernel.functions import enclose, pi, power
from catlearn.proof.kernel.ranges import REALS, ZERO, Range, between, exactly, with_signs
from catlearn.proof.kernel.terms import Term, fill_memo

_FROM_ONE = between(1, math.inf)  # a dim, or a length that has one


def bounds(term: Term) -> Range:
    """A range that holds at every point, with nothing assumed."""
    known = term.graph.bounds
    return fill_memo(known, term, lambda each: from_args(each, [known[arg] for arg in each.args]))


def from_args(term: Term, args: Sequence[Range]) -> Range:
    found = _from_args(term, args)
    return found.integers() if term.whole and found is not REALS else found


def _from_args(term: Term, args: Sequence[Range]) -> Range:
    match term.op:
        case "number":
            return exactly(term.label)
        case "variable" if isinstance(term.label.symbol, Dim):
            return _FROM_ONE
        case "add":
            return reduce(add, args)
        case "multiply" if len(args) == 2 and term.args[0] is term.args[1]:
            return args[0] ** 2
        case "multiply":
            return reduce(mul, args)
        case "power":
            return power(args[0], term.label)
        case "function":
            return enclose(term.label, *args) if args else pi()
        case "provided":
            return args[0]
        case "switch":
            signs = (args[0] - args[1]).signs
            return reduce(or_, (_branch(term, args, sign) for sign in signs)) if signs else REALS
        case "box" if len(args) == len(term.label.box.sources):
            return array_bounds(term.label.box, args)
        case "box":
            return _of_masked(term.label.box, args[0])
    return REALS


def _branch(switch: Term, args: Sequence[Range], sign: int) -> Range:
    """A branch that is one of the operands, as in max and abs, is bounded by the comparison."""
    (a, b), branch, found = switch.args[:2], switch.args[3 + sign], args[3 + sign]
    if branch is a:
        return found & (args[1] + with_signs((sign,)))
    if branch is b:
        return found & (args[0] - with_signs((sign,)))
    if branch.op == "multiply" and branch.args == (a, a.graph.minus_one):
        return found & -(args[1] + with_signs((sign,)))
    return found


def array_bounds(box: Primitive, args: Sequence[Range], sizes: Mapping[Dim, int] = {}) -> Range:
    """A range for every entry of every output. Of a primitive not named here, nothing is known."""

    def count(*lengths: Length) -> Range:
        total: Length = math.prod(lengths)
        total = total if is_fixed(total) else normalise_length(total.subs(sizes))
        return exactly(total) if is_fixed(total) else _FROM_ONE

    if box.movement != "none":
        return reduce(or_, [*args, ZERO] if box.movement == "pads" else args)
    match box:
        case Constant():
            entries = (
                box.value.flat if box.value.dtype == object else (box.value.min(), box.value.max())
            )
            numbers = [exact_number(entry) for entry in entries]
            if all(number.is_Rational for number in numbers):
                ends = min(numbers), max(numbers)
                return between(*(Fraction(int(end.p), int(end.q)) for end in ends))
        case Arange():
            return between(0, count(box.wire.size).high - 1)
        case Eye():
            return between(0, 1)
        case Take() | Shuffle() | ReduceMax() | ReduceMaxFirst():
            return args[0]
        case Contract():
            inner = (n for letter, n in box.lengths.items() if letter not in box.letters[2])
            return _sum_of(count(*inner), args[0] * args[1])
        case Scatter() | OverlapAdd():
            return _sum_of(count(box.sources[0].size), args[0] | ZERO)
        case ReduceSum():
            return _sum_of(count(*(box.wire.shape[axis] for axis in box.axes)), args[0])
        case Softmax() | LogSoftmax() | LogSumExp():
            lane = count(*(box.wire.shape[axis] for axis in box.axes))
            if isinstance(box, LogSumExp):
                return replace(args[0], nonzero=False) + enclose("log", lane)
            share = (1 + _sum_of(lane - 1, enclose("exp", args[0] - args[0]))) ** -1
            return share if isinstance(box, Softmax) else enclose("log", share)
    return REALS


def _of_masked(box: Primitive, finite: Range) -> Range:
    """For a reduction over those entries only that are not masked."""
    if isinstance(box, ReduceMax | ReduceMaxFirst):
        return finite
    return between(0, 1) if isinstance(box, Softmax) else REALS


def _sum_of(count: Range, each: Range) -> Range:
    return replace(each, nonzero=False) * count
