"""Interval arithmetic on terms: a range for each, from the ranges of its arguments.

The range of an array contains every one of its entries.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add, mul, or_

from catlearn.data.arrays import Array, exact_number
from catlearn.diagram.dims import Dim, Length, is_fixed, normalise_length
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.layout import Reshape
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, ReduceSum, Softmax
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst
from catlearn.proof.kernel.functions import enclose, pi, power
from catlearn.proof.kernel.ranges import POSITIVE, REALS, ZERO, Range, between, exactly, with_signs
from catlearn.proof.kernel.terms import Term, entrywise_subterms, fill_memo

_FROM_ONE = between(1, math.inf)  # a dim, or a length that has one


def bounds(term: Term) -> Range:
    """Return a range that contains the term's value at every point, with nothing assumed."""
    known = term.graph.bounds
    return fill_memo(known, term, lambda each: from_args(each, [known[arg] for arg in each.args]))


def from_args(term: Term, args: Sequence[Range]) -> Range:
    """Return a range that contains the term's value wherever its arguments lie in `args`."""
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
            branches = [_branch_bounds(term, args, sign) for sign in (args[0] - args[1]).signs]
            return reduce(or_, branches) if branches else REALS
        case "box" if len(args) == len(term.label.box.sources):
            found = array_bounds(term.label.box, args)
            return found & POSITIVE if _has_a_positive_term(term, args) else found
        case "box":  # a further argument is the order of a mask
            return _masked_bounds(term.label.box, args[0])
    return REALS


def _branch_bounds(switch: Term, args: Sequence[Range], sign: int) -> Range:
    """Return a range for a switch where it takes the branch of this sign.

    A branch that is one of the compared terms, as in max and abs, is narrowed by the comparison.
    """
    (a, b), branch, found = switch.args[:2], switch.args[3 + sign], args[3 + sign]
    if branch is a:
        return found & (args[1] + with_signs((sign,)))
    if branch is b:
        return found & (args[0] - with_signs((sign,)))
    if branch.op == "multiply" and branch.args == (a, a.graph.minus_one):
        return found & -(args[1] + with_signs((sign,)))
    return found


def _has_a_positive_term(total: Term, args: Sequence[Range]) -> bool:
    """Return True only for a sum of terms ≥ 0 in which each lane has a positive one.

    So it is under a causal mask, which keeps the diagonal: that has an entry in every lane.
    """
    box = total.label.box
    if type(box) is not ReduceSum or len(box.axes) != 1 or args[0].signs != (0, 1):
        return False
    shape = box.wire.shape
    along = box.axes[0] - len(shape)
    others = (k for k in range(-len(shape), 0) if k != along and shape[k] == shape[along])
    is_long = shape[along] not in (0, 1)
    return is_long and any(_on_diagonal(total.args[0], along, k).inside(POSITIVE) for k in others)


def _on_diagonal(root: Term, first: int, second: int) -> Range:
    """Return a range for the entries whose indices agree on two axes, counted from the end."""
    known: dict[Term, Range] = {}
    for term in entrywise_subterms([root]):
        box = term.label.box if term.op == "box" else None
        if term.op == "switch" and set(map(_counted_axis, term.args[:2])) == {first, second}:
            known[term] = known[term.args[3]]
        elif term.is_entrywise:
            known[term] = from_args(term, [known[arg] for arg in term.args])
        elif type(box) is Constant and _is_square(box.value.shape, first, second):
            known[term] = _constant_bounds(box.value.diagonal(0, first, second))
        else:
            known[term] = bounds(term)
    return known[root]


def _is_square(shape: Sequence[int], first: int, second: int) -> bool:
    return len(shape) >= -min(first, second) and shape[first] == shape[second]


def _counted_axis(term: Term) -> int | None:
    """Return the axis, from the end, if a term only counts 0, 1, 2, … along one."""
    shape = term.label.box.targets[0].shape if term.op == "box" else ()
    while term.op == "box" and type(term.label.box) is Reshape:
        if term.args[0].op != "box" or term.args[0].label.box.targets != term.label.box.sources:
            return None  # it reshapes a broadcast
        term = term.args[0]
    long_axes = [k - len(shape) for k, n in enumerate(shape) if n != 1]
    is_count = term.op == "box" and type(term.label.box) is Arange
    return long_axes[0] if is_count and len(long_axes) == 1 else None


def array_bounds(box: Primitive, args: Sequence[Range], sizes: Mapping[Dim, int] = {}) -> Range:
    """Return a range for every entry of every output of a box, given a range for each input.

    `sizes` gives the values of any dims that are known. Of a primitive that is not named here,
    and that does more than move entries, nothing is known.
    """
    if box.movement != "none":
        return reduce(or_, [*args, ZERO] if box.movement == "pads" else args)
    match box:
        case Constant():
            return _constant_bounds(box.value)
        case Arange():
            return between(0, _count([box.wire.size], sizes).high - 1)
        case Eye():
            return between(0, 1)
        case Take() | Shuffle() | ReduceMax() | ReduceMaxFirst():
            return args[0]
        case Contract():
            inner = (n for letter, n in box.lengths.items() if letter not in box.letters[2])
            return _sum_of(_count(inner, sizes), args[0] * args[1])
        case Scatter() | OverlapAdd():  # each entry of the source adds to a given place, or not
            return _sum_of(_count([box.sources[0].size], sizes), args[0] | ZERO)
        case ReduceSum() | Softmax() | LogSoftmax() | LogSumExp():
            lane = _count((box.wire.shape[axis] for axis in box.axes), sizes)
            return _reduction_bounds(box, lane, args[0])
    return REALS


def _count(lengths: Iterable[Length], sizes: Mapping[Dim, int]) -> Range:
    """Return a range for the product of these lengths."""
    total: Length = math.prod(lengths)
    total = total if is_fixed(total) else normalise_length(total.subs(sizes))
    return exactly(total) if is_fixed(total) else _FROM_ONE


def _constant_bounds(value: Array) -> Range:
    entries = value.flat if value.dtype == object else (value.min(), value.max())
    numbers = [exact_number(entry) for entry in entries]
    if not all(number.is_Rational for number in numbers):
        return REALS
    return between(*(Fraction(int(end.p), int(end.q)) for end in (min(numbers), max(numbers))))


def _reduction_bounds(box: Primitive, n: Range, x: Range) -> Range:
    """Return a range for a sum, a log-sum-exp or a (log) softmax over n entries that lie in x."""
    if isinstance(box, ReduceSum):
        return _sum_of(n, x)
    if isinstance(box, LogSumExp):  # it lies between min x + log n and max x + log n
        return replace(x, nonzero=False) + enclose("log", n)
    # softmax(x)ᵢ = 1 / (1 + Σ exp(xⱼ − xᵢ)), summed over the n − 1 other entries.
    softmax = (1 + _sum_of(n - 1, enclose("exp", x - x))) ** -1
    return softmax if isinstance(box, Softmax) else enclose("log", softmax)


def _masked_bounds(box: Primitive, finite: Range) -> Range:
    """Return a range for a reduction over only those entries that are not masked."""
    if isinstance(box, ReduceMax | ReduceMaxFirst):
        return finite
    return between(0, 1) if isinstance(box, Softmax) else REALS


def _sum_of(count: Range, each: Range) -> Range:
    """Return a range for a sum of `count` numbers in `each`. Nonzero numbers may cancel."""
    return replace(each, nonzero=False) * count
