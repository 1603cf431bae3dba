"""Answers to the kernel's questions, which bring equal arrays to one form wherever they can."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, final

from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Head, Summand, free_in, is_free
from catlearn.proof.kernel.arrays.indices import (
    ONE,
    ZERO,
    Index,
    Symbol,
    index,
    length_of,
    quotient,
    variables_in,
)
from catlearn.proof.search.arrays.canonical_order import bound_order, parameter_orders
from catlearn.proof.search.arrays.leading_terms import folding
from catlearn.proof.search.arrays.uses import Axis, Use, Uses

Move = list[Any]
_MOST_UNROLLED = 8  # values of an index that is added to another, as a convolution's offset is
_MOST_CASES = 3  # guards in a function's argument


@dataclass
class Plan:
    """What earlier attempts have taught. A form of more than `longest` terms goes by a name."""

    longest: float
    has_equations: bool = False
    unrolls: bool = False
    cuts: defaultdict[Axis, set[Index]] = field(default_factory=lambda: defaultdict(set))
    strides: defaultdict[Axis, set[Index]] = field(default_factory=lambda: defaultdict(set))

    def learn(self, forms: Forms, residual: Form) -> bool:
        """Note where the axes in a residual are cut and strided. Whether any of that is new."""
        before = self._size()
        for length, use in Uses(forms).everywhere(residual):
            if use.kind == "axis" and forms.sizes.nonnegative(use.stride):
                self.cuts[use.axis] |= {use.offset, use.offset + use.stride * length}
                self.strides[use.axis].add(use.stride)
        return self._size() > before

    def _size(self) -> int:
        cuts = sum(len(each) for each in self.cuts.values() if len(each) > 2)
        return cuts + sum(len(each) for each in self.strides.values() if len(each) > 1)


@final
class Advisor:
    """It keeps its `answers` for the certificate."""

    def __init__(self, plan: Plan, most_answers: int) -> None:
        self._plan, self._most_answers = plan, most_answers
        self.answers: list[Any] = []
        self.has_named = self.could_unroll = False
        self._opened: set[int] = set()
        self._uses: Uses | None = None

    def __call__(self, question: str, forms: Forms, *subject: Any) -> Any:
        self._forms, self._uses = forms, self._uses or Uses(forms)
        if len(self.answers) > self._most_answers:
            raise TooLargeError
        answer = _QUESTIONS[question](self, *subject)
        self.answers.append(answer)
        return answer

    def move(self, summand: Summand) -> Move | None:
        return next(self._moves(summand), None)

    def name(self, form: Form) -> bool:
        self.has_named |= len(form) > self._plan.longest
        return len(form) > self._plan.longest

    def orders(self, bodies: list[Form], free: list[Symbol]) -> list[Any]:
        return parameter_orders(self._forms, bodies, free)

    def case(self, form: Form, guards: list[Factor]) -> int | None:
        """A guard on one variable is left to the sum over that variable, which is cut there."""
        heads = self._forms.heads
        kept = [
            k
            for k, guard in enumerate(guards)
            if heads[guard.head].kind != "≥" or len(variables_in(guard.args)) != 1
        ]
        return kept[0] if 0 < len(kept) <= _MOST_CASES else None

    def reindex(self, form: Form, v: Symbol) -> Move | None:
        assert self._uses is not None
        return self._straightened(v, self._uses.of(f for s in form for f in s.factors)[v])

    def goal(self, goal: Form) -> Move | None:
        heads = self._forms.heads
        factors = [(k, j, f) for k, s in enumerate(goal) for j, f in enumerate(s.factors)]
        named = [each for each in factors if heads[each[2].head].kind == "named"]
        if closed := [f.head for _, _, f in named if f.power >= 1 and f.head not in self._opened]:
            self._opened.add(max(closed))
            return ["again"]
        divisors = [
            (-f.head, f.power, k, j)
            for k, j, f in named
            if f.power < 0 and is_free(f) and 0 not in heads[f.head].signs
        ]
        if divisors:
            return ["clear", *min(divisors)[2:]]
        return ["test"] if free_in(goal) else None

    def _moves(self, summand: Summand) -> Iterator[Move]:
        forms, bound = self._forms, summand.bound
        used = variables_in(arg for factor in summand.factors for arg in factor.args)
        yield from (["count", k] for k, v in enumerate(bound) if v not in used)
        yield from self._solutions(summand)
        for k, factor in enumerate(summand.factors):
            head = forms.heads[factor.head]
            is_short = head.kind == "named" and len(head.bodies[0]) <= self._plan.longest
            if factor.power >= 1 and (is_short or factor.head in self._opened):
                yield ["unfold", k]
        if bound:
            assert self._uses is not None
            uses = self._uses.of(summand.factors)
            for k, v in enumerate(bound):
                if how := self._straightened(v, uses[v]):
                    yield ["reindex", k, *how]
            for k, v in enumerate(bound):
                yield from self._subdivisions(k, length_of(v), uses[v])
        yield from folding(forms, summand, self._zeros())
        if len(bound) > 1 and (order := bound_order(forms, summand)) != sorted(order):
            yield ["reorder", order]

    def _zeros(self) -> list[Head]:
        """The named forms that hypotheses say are zero."""
        heads = self._forms.heads
        if self._plan.has_equations:
            return [head for head in heads if head.kind == "named" and head.signs == {0}]
        return []

    def _solutions(self, summand: Summand) -> list[Move]:
        """The variables that deltas determine. One that is then sure to be in range is best."""
        sizes, options = self._forms.sizes, []
        for j, factor in enumerate(summand.factors):
            for k, v in enumerate(
                summand.bound if self._forms.heads[factor.head].kind == "=" else ()
            ):
                (e,) = factor.args
                a = e.by_symbol().get((v,), ZERO)
                e, a = (e, a) if sizes.nonnegative(a) else (-e, -a)
                if sizes.nonnegative(a - 1) and v not in (value := a * index(v) - e).variables:
                    is_inside = a is ONE and sizes.within(value, length_of(v))
                    is_short = (length_of(v).number or _MOST_UNROLLED) < _MOST_UNROLLED
                    options.append((not is_inside, is_short, a is ONE, k, j))
        return [["solve", *min(options)[3:]]] if options else []

    def _straightened(self, v: Symbol, uses: set[Use]) -> Move | None:
        """A change of variable after which v's first use is plain."""
        direct = [use for use in uses if use.kind not in ("≥", "=")]
        if not direct:
            return None
        axis, n = min(use.axis for use in direct), length_of(v)
        first = [use for use in direct if use.axis == axis]
        if any(u.kind == "axis" and self._forms.sizes.nonnegative(u.stride) for u in first):
            return None
        for use in sorted(first, key=lambda use: (use.kind, use.stride, use.offset, str(use.of))):
            if use.kind == "shuffle" and use[3:] == (ONE, ZERO, True):
                return ["shuffle", use.of[0], -use.of[1]]
            if use.kind == "mod" and use.of is n and use.is_alone and use.stride is ONE:
                return ["rotate", _plain(-use.offset)]
            if all(self._forms.sizes.nonnegative(-each.stride) for each in first):
                return ["reverse"]
        return None

    def _subdivisions(self, k: int, n: Index, uses: set[Use]) -> Iterator[Move]:
        sizes, plan = self._forms.sizes, self._plan
        cuts, blocks = set(), set()
        for axis, kind, of, a, c, is_alone in uses:
            self.could_unroll |= kind in ("floor", "mod") or not is_alone
            if kind in ("floor", "mod"):
                blocks.add(_exactly(of, a))
            if kind == "axis" and axis in plan.cuts:
                blocks |= {_exactly(stride, a) for stride in plan.strides[axis]}
                cuts |= {_exactly(cut - c, a) for cut in plan.cuts[axis]}
            elif kind == "≥" and is_alone:
                cuts.add(_crossing(self._forms, a, c))
            elif kind == "=" and is_alone and (root := _exactly(-c, a)) is not None:
                cuts |= {root, root + 1}
            elif kind in ("floor", "mod") and is_alone and plan.unrolls:
                cuts |= {_crossing(self._forms, a, c - of * turns) for turns in (0, 1)}
            if plan.unrolls and not is_alone and (n.number or _MOST_UNROLLED) < _MOST_UNROLLED:
                cuts.add(ONE)
        for d in sorted(d for d in blocks if d is not None and d not in (ONE, n)):
            m = _exactly(n, d)
            if m is not None and sizes.nonnegative(d - 1) and sizes.nonnegative(m):
                yield ["refine", k, _plain(m), _plain(d)]
        for cut in sorted(cut for cut in cuts if cut is not None and cut not in (ZERO, n)):
            if sizes.within(cut, n + 1):
                yield ["split", k, _plain(cut)]


def _exactly(p: Index, d: Index) -> Index | None:
    q = quotient(p, d)
    return q if q * d is p else None


def _crossing(forms: Forms, a: Index, c: Index) -> Index | None:
    """The first v at which a·v + c ≥ 0 changes, if that is a polynomial in sizes."""
    if forms.sizes.nonnegative(a - 1):
        found = forms.sizes.floor(a - 1 - c, a)
    elif forms.sizes.nonnegative(-a - 1):
        found = forms.sizes.floor(c, -a) + 1
    else:
        return None
    return found if set(found.by_symbol()) <= {()} else None


def _plain(e: Index) -> list[list[Any]]:
    return [[c, *(symbol.label for symbol in symbols)] for symbols, c in e.terms]


_QUESTIONS = {
    question.__name__: question
    for question in (
        Advisor.move,
        Advisor.name,
        Advisor.orders,
        Advisor.case,
        Advisor.reindex,
        Advisor.goal,
    )
}
