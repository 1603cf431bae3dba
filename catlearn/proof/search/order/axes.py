"""Arrays written entry by entry, so that an inequality between them is one between numbers.

An axis goes by its *position*, counted from the last as broadcasting aligns them, and stands for an
index. A term is *spelt out* when its products of matrices and its softmaxes are written with sums,
its transposes are pushed down to the arrays that it starts from, and each sum or maximum runs along
the first axes of its argument. Nothing is proved here: the kernel compares the two spellings.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, final

import sympy as sp

from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Shape, Wires
from catlearn.diagram.wiring import trampoline
from catlearn.primitives.indexing import Slice, Take
from catlearn.primitives.layout import Reshape, Transpose
from catlearn.primitives.linear import Contract
from catlearn.primitives.reductions import (
    LogSoftmax,
    LogSumExp,
    ReduceMax,
    ReduceSum,
    Reduction,
    Softmax,
)
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.extended import as_term
from catlearn.proof.kernel.order import apply_along, axes_of_shape, own_shape
from catlearn.proof.kernel.ranges import POSITIVE, Number
from catlearn.proof.kernel.terms import Term, TermGraph, fill_memo, function, subterms
from catlearn.proof.kernel.translation import Translation

Axes = dict[int, Length]  # the length at each position, leaving out lengths of 1
Moves = Mapping[int, int]  # the new position of each axis
_Work = Generator[Any, Any, Term]
_REDUCTIONS = ReduceSum, ReduceMax, Softmax, LogSoftmax, LogSumExp
_DEEPEST = 2  # sums within sums that are spelt out. Those below are taken as unknown arrays


def lane_of(term: Term, kind: type[Reduction]) -> Axes:
    """Return the axes along which a term is this kind of reduction, if those come first."""
    box = term.label.box if term.op == "box" and len(term.args) == 1 else None
    if box is None or type(box) is not kind or box.axes != tuple(range(len(box.axes))):
        return {}
    kept = len(box.targets[0].shape)
    return {k: n for k, n in axes_of_shape(box.wire.shape).items() if k >= kept}


def is_pick(term: Term) -> bool:
    """Return whether a term picks entries out of its first argument, as x[0] and x[label] do."""
    return term.op == "box" and type(term.label.box) in (Slice, Take)


def length_term(graph: TermGraph, length: Length) -> Term:
    return as_term(Translation(graph, ())(sp.S(length)))


def positions_after(taken: Iterable[int], count: int) -> range:
    """Return the `count` positions that come next after all those taken."""
    first = max(taken, default=-1) + 1
    return range(first, first + count)


@final
class Speller:
    """Spells out terms about one `goal`. `sources` are the types of the claim's variables."""

    def __init__(self, sources: Wires, goal: Term) -> None:
        self._sources, self._closed = sources, _deep_terms(goal)
        self._axes: dict[Term, Axes] = {}
        self._spelt: dict[tuple[Term, tuple[tuple[int, int], ...]], Term] = {}

    def axes(self, term: Term) -> Axes:
        """Return the axes along which a term may vary."""
        return fill_memo(self._axes, term, self._own_axes)

    def spell(self, term: Term, moves: Moves | None = None) -> Term:
        """Return the term spelt out, with its axes moved. One that is not in `moves` stays."""
        return trampoline(self._spell(term, {k: k for k in self.axes(term)} | dict(moves or {})))

    def transpose(self, term: Term, moves: Moves) -> Term:
        """Return a transpose that moves the term's axes. One that is not in `moves` stays."""
        axes = self.axes(term)
        origins = {moves.get(k, k): k for k in axes}
        if all(new == old for new, old in origins.items()):
            return term
        rank = max(*axes, *origins) + 1
        spare = (k for k in range(rank) if k not in axes)
        order = [origins[k] if k in origins else next(spare) for k in reversed(range(rank))]
        return apply_along(Transpose, term, _shape(axes, rank), [rank - 1 - k for k in order])

    def reduce(self, kind: type[ReduceSum] | type[ReduceMax], x: Term, lane: Axes) -> Term:
        """Return the sum or maximum of x along `lane`, which must come before its other axes."""
        rank = max(lane) + 1
        return apply_along(kind, x, _shape(self.axes(x) | lane, rank), range(rank - min(lane)))

    def _own_axes(self, term: Term) -> Axes:
        if not term.is_entrywise or not term.args:
            return axes_of_shape(own_shape(term, self._sources))
        return {k: n for arg in term.args for k, n in self._axes[arg].items()}

    def _spell(self, term: Term, moves: Moves) -> _Work:
        moves = {k: moves[k] for k in self.axes(term)}
        key = term, tuple(sorted(moves.items()))
        if key not in self._spelt:
            self._spelt[key] = yield self._spell_afresh(term, moves)
        return self._spelt[key]

    def _spell_afresh(self, term: Term, moves: Moves) -> _Work:
        if term.is_entrywise and term.args:
            args = []
            for arg in term.args:
                args.append((yield self._spell(arg, moves)))
            if term.op == "function" and term.label in ("exp", "log"):
                return (exp if term.label == "exp" else log)(*args)
            return power(args[0], term.label) if term.op == "power" else term.with_args(args)
        box = term.label.box if term.op == "box" and term not in self._closed else None
        if box is not None and len(term.args) == len(box.sources):
            if type(box) is Contract:
                return (yield self._spell_product(term, box, moves))
            if type(box) in _REDUCTIONS:
                return (yield self._spell_reduction(term, box, moves))
            if (origins := _origins(box)) is not None:
                return (yield self._spell(term.args[0], {origins[k]: moves[k] for k in moves}))
            if is_pick(term) and (whole := term.args[0]).is_entrywise and whole.op != "variable":
                picked = (term.with_args([x, *term.args[1:]]) if x.wide else x for x in whole.args)
                return (yield self._spell(whole.with_args(picked), moves))
        return self.transpose(term, moves)

    def _spell_product(self, term: Term, box: Contract, moves: Moves) -> _Work:
        """Spell out a product of two arrays, as a sum of products of their entries."""
        *operands, result = box.letters
        places = {letter: moves[k] for k, letter in enumerate(reversed(result)) if k in moves}
        summed = [c for c in operands[0] if c not in result and box.lengths[c] != 1]
        places |= zip(reversed(summed), positions_after(moves.values(), len(summed)), strict=True)
        factors = []
        for arg, letters in zip(term.args, operands, strict=True):
            there = {k: places[c] for k, c in enumerate(reversed(letters)) if c in places}
            factors.append((yield self._spell(arg, there)))
        return self.total(
            term.graph.multiply(*factors), {places[c]: box.lengths[c] for c in summed}
        )

    def _spell_reduction(self, term: Term, box: Reduction, moves: Moves) -> _Work:
        whole, rank = axes_of_shape(box.wire.shape), len(box.wire.shape)
        along = sorted(k for k in whole if rank - 1 - k in box.axes)
        others = sorted(set(whole) - set(along))
        kept = sorted(moves) if box.drops_axes else others
        there = {k: moves[new] for k, new in zip(others, kept, strict=True)}
        there |= zip(along, positions_after(there.values(), len(along)), strict=True)
        x = yield self._spell(term.args[0], there)
        lane = {there[k]: whole[k] for k in along}
        if type(box) is ReduceSum:
            return self.total(x, lane)
        if type(box) is ReduceMax:
            return self.reduce(ReduceMax, x, lane) if lane else x
        total = self.total(exp(x), lane)
        if type(box) is LogSumExp:
            return log(total)
        here = yield self._spell(term.args[0], moves)
        return exp(here) * power(total, -1) if type(box) is Softmax else here - log(total)

    def total(self, x: Term, lane: Axes) -> Term:
        """Sum x along one axis after another, taking out the factors that do not vary along it."""
        for k in sorted(lane, reverse=True):
            inside = [factor for factor in _factors(x) if k in self.axes(factor)]
            outside = [factor for factor in _factors(x) if k not in self.axes(factor)]
            if inside:
                body = x.graph.multiply(*inside)
                # The same sum is always written at the same position.
                (first,) = positions_after(set(self.axes(body)) - {k}, 1)
                body = body if first == k else self.spell(body, {k: first})
                total = self.reduce(ReduceSum, body, {first: lane[k]})
            else:
                total = length_term(x.graph, lane[k])
            x = x.graph.multiply(total, *outside)
        return x


def exp(x: Term, times: Number = 1) -> Term:
    """Return exp(times · x), with the exp of a sum as a product, and that of a logarithm undone."""
    factors = []
    for part in _flatten(x, "add"):
        c = times * math.prod(each.label for each in _factors(part) if each.op == "number")
        rest = x.graph.multiply(*(each for each in _factors(part) if each.op != "number"))
        if rest.op == "add":
            factors.append(exp(rest, c))
        elif rest.op == "function" and rest.label == "log":
            factors.append(power(rest.args[0], c))
        else:
            factors.append(power(function("exp", rest), c))
    return x.graph.multiply(*factors)


def power(x: Term, exponent: Number) -> Term:
    """Return a power of x. A negative whole power of a product is taken factor by factor."""
    if exponent < 0 and exponent.denominator == 1 and x.op in ("multiply", "power"):
        pairs = ((f.args[0], f.label) if f.op == "power" else (f, 1) for f in _factors(x))
        return x.graph.multiply(*(base ** (k * exponent) for base, k in pairs))
    return x if exponent == 1 else x**exponent


def log(x: Term) -> Term:
    """Return log x, with that of a product of positive terms as a sum, and that of exp undone."""
    if x.op == "function" and x.label == "exp":
        return x.args[0]
    if x.op in ("multiply", "power") and all(bounds(arg).inside(POSITIVE) for arg in x.args):
        return x.graph.add(*map(log, x.args)) * (x.label if x.op == "power" else 1)
    return function("log", x)


def _factors(x: Term) -> list[Term]:
    return _flatten(x, "multiply")


def _flatten(x: Term, op: str) -> list[Term]:
    """Return the arguments of a sum of sums, or of a product of products."""
    found, pending = [], [x]
    while pending:
        term = pending.pop()
        if term.op == op:
            pending += reversed(term.args)
        else:
            found.append(term)
    return found


def _shape(axes: Axes, rank: int) -> Shape:
    return tuple(axes.get(k, 1) for k in reversed(range(rank)))


def _origins(box: object) -> dict[int, int] | None:
    """Return where each axis of the output was in the input, for a box that only moves axes."""
    if type(box) is Transpose:
        last = len(box.axes) - 1
        return {last - k: last - axis for k, axis in enumerate(box.axes)}
    if type(box) is Reshape:
        before, after = axes_of_shape(box.wire.shape), axes_of_shape(box.shape)
        if list(before.values()) == list(after.values()):
            return dict(zip(after, before, strict=True))
    return None


def _deep_terms(goal: Term) -> set[Term]:
    """Return the sums in `goal` that lie too far down to be spelt out, as a network's layers do."""
    terms: Sequence[Term] = subterms([goal])
    depths = dict.fromkeys(terms, 0)
    sums = {t for t in terms if t.op == "box" and isinstance(t.label.box, Reduction | Contract)}
    for term in reversed(terms):
        for arg in term.args:
            depths[arg] = max(depths[arg], depths[term] + (term in sums))
    return {term for term in sums if depths[term] >= _DEEPEST}
