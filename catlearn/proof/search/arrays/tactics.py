"""Answers to the kernel's questions, which bring equal arrays to one form wherever they can.

A *cut* is a position at which a sum is split in two. A sum is *refined* into blocks of some length
by writing its index as i·d + j. It is *unrolled* by cutting off one term after another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, final

from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays.entries import OPTIONAL_QUESTIONS
from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Summand, free_in, is_free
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
from catlearn.proof.kernel.arrays.maxima import lone_factor
from catlearn.proof.kernel.arrays.moves import reorder, split_digits
from catlearn.proof.search.arrays.canonical_order import bound_order, parameter_orders
from catlearn.proof.search.arrays.leading_terms import iter_fold_moves
from catlearn.proof.search.arrays.overlaps import Overlaps
from catlearn.proof.search.arrays.uses import Axis, Use, Uses

Move = list[Any]
_MOST_UNROLLED = 8  # values of an index that is added to another, as a convolution's offset is
_MOST_CASES = 3  # guards in a function's argument
_MOST_WALLS = 12  # guards in an argument that has nothing else
_MOST_MULTIPLIED = 3  # invertible matrices, by which one goal is multiplied
# Whether to expand sines of sums, to factorise determinants, and to keep max(a, b) as a maximum.
# Each helps some claims and hinders others, so a later attempt makes the other choice.
FIRST_CHOICES = {"angles": False, "factorise": True, "larger": False}


@dataclass
class Plan:
    """What earlier attempts have taught.

    A form of more than `longest` summands is given a name. `unrolls` says that short sums are
    to be unrolled, and `overlaps` is how many consequences of equations to seek. `choices` answers
    the questions that ask whether to use a law at all. `cuts` and `strides` hold, for each axis,
    the ends and the steps of the slices in which it was used.
    """

    longest: float
    unrolls: bool = False
    overlaps: int = 0
    choices: dict[str, bool] = field(default_factory=lambda: dict(FIRST_CHOICES))
    cuts: defaultdict[Axis, set[Index]] = field(default_factory=lambda: defaultdict(set))
    strides: defaultdict[Axis, set[Index]] = field(default_factory=lambda: defaultdict(set))

    def learn(self, forms: Forms, residual: Form) -> bool:
        """Record the cuts and strides in a leftover form. Return whether a new one matters."""
        before = self._size()
        for length, use in Uses(forms).iter_all(residual):
            if use.kind == "axis" and forms.sizes.nonnegative(use.stride):
                self.cuts[use.axis].add(use.offset)
                if use.is_alone:  # otherwise it ends just one block or window among many
                    self.cuts[use.axis].add(use.offset + use.stride * length)
                self.strides[use.axis].add(use.stride)
        return self._size() > before

    def _size(self) -> int:
        """Count the cuts and strides of the axes that are used in more than one way."""
        cuts = sum(len(each) for each in self.cuts.values() if len(each) > 2)
        return cuts + sum(len(each) for each in self.strides.values() if len(each) > 1)


@final
class Advisor:
    """The function that the kernel asks for advice. It keeps its `answers` for the certificate.

    Each public method answers the question of its name. None means that there is nothing to do.
    `has_named`, `could_unroll`, `asked` and `overlaps` tell the caller which other plans are worth
    an attempt.
    """

    def __init__(self, plan: Plan, most_answers: int) -> None:
        self._plan, self._most_answers = plan, most_answers
        self.answers: list[Any] = []
        self.has_named = self.could_unroll = False
        self._opened: set[int] = set()
        self.asked: set[str] = set()
        self.overlaps: Overlaps | None = None
        self._uses: Uses | None = None
        self._multiplied: list[int] = []
        self._maximum_moves: tuple[Form, Iterator[Move]] | None = None

    def __call__(self, question: str, forms: Forms, *subject: Any) -> Any:
        self._forms, self._uses = forms, self._uses or Uses(forms)
        if len(self.answers) > self._most_answers:
            raise TooLargeError
        self.asked.add(question)
        if question in _QUESTIONS:
            answer = _QUESTIONS[question](self, *subject)
        else:
            answer = self._plan.choices.get(question, True)
        self.answers.append({question: answer} if question in OPTIONAL_QUESTIONS else answer)
        return answer

    def move(self, summand: Summand) -> Move | None:
        """Return the next law to apply to a summand."""
        return next(self._moves(summand), None)

    def name(self, form: Form) -> bool:
        """Return whether a form is long enough to be given a name."""
        self.has_named |= len(form) > self._plan.longest
        return len(form) > self._plan.longest

    def orders(self, bodies: list[Form], free: list[Symbol]) -> list[Any]:
        """Return the orders to try for the free variables of a new head."""
        return parameter_orders(self._forms, bodies, free)

    def case(self, form: Form, guards: list[Factor]) -> int | None:
        """Return the position of a guard on which to split a function's argument into cases.

        A "≥" guard on one variable is left to the sum over that variable, which is cut there,
        unless there is nothing but such guards, as in the order of a border of −∞.
        """
        heads = self._forms.heads
        is_region = all(heads[f.head].kind == "≥" for summand in form for f in summand.factors)
        if is_region and len(guards) <= _MOST_WALLS:
            return 0
        kept = [
            k
            for k, guard in enumerate(guards)
            if heads[guard.head].kind != "≥" or len(variables_in(guard.args)) != 1
        ]
        return kept[0] if 0 < len(kept) <= _MOST_CASES else None

    def reindex(self, form: Form, v: Symbol) -> Move | None:
        """Return a change of the variable `v` of a maximum."""
        assert self._uses is not None
        return self._find_reindexing(v, self._uses.of(f for s in form for f in s.factors)[v])

    def maximum(self, form: Form, inner: list[Symbol]) -> Move | None:
        """Return the next law to try on a maximum. The kernel asks again if it does not apply."""
        if self._maximum_moves is None or self._maximum_moves[0] is not form:
            self._maximum_moves = form, self._iter_maximum_moves(form, inner)
        return next(self._maximum_moves[1], None)

    def consequence(self) -> Move | None:
        """Return a step that gives a new equation."""
        self.overlaps = self.overlaps or Overlaps(self._forms, self._plan.overlaps)
        return self.overlaps.next_step() if self._forms.equations else None

    def goal(self, goal: Form) -> Move | None:
        """Return what to do with a difference that is not yet zero.

        That is to unfold the newest named form ("again"), or else to multiply by a divisor
        ("clear") or by a matrix whose inverse is in it ("multiply"), or else to sum
        against an arbitrary array ("test").
        """
        folded, divisors = [], []
        for k, summand in enumerate(goal):
            for j, factor in enumerate(summand.factors):
                head = self._forms.heads[factor.head]
                if head.kind != "named" and not self._forms.equations:
                    continue
                if head.kind == "named" and factor.power >= 1 and factor.head not in self._opened:
                    folded.append(factor.head)
                elif factor.power < 0 and is_free(factor) and 0 not in head.signs:
                    divisors.append((-factor.head, factor.power, k, j))
        if folded:
            self._opened.add(max(folded))
            return ["again"]
        if divisors:
            *_, k, j = min(divisors)
            return ["clear", k, j]
        return self._multiplication(goal) or (["test"] if free_in(goal) else None)

    def _multiplication(self, goal: Form) -> Move | None:
        """Return the move that multiplies by the newest matrix whose inverse is at an end."""
        free, factors = list(map(index, free_in(goal))), [f for s in goal for f in s.factors]
        if len(self._multiplied) == _MOST_MULTIPLIED:
            return None
        for which, (_, inverse, _) in reversed(list(enumerate(self._forms.invertible))):
            if which in self._multiplied:
                continue
            ((entry,),) = (summand.factors for summand in inverse)
            for factor in factors:
                for own, arg in zip(entry.args[-2:], factor.args[-2:], strict=False):
                    if factor.head == entry.head and arg in free and own.symbol:
                        self._multiplied.append(which)
                        side = "left" if own.symbol.label == 1 else "right"
                        return ["multiply", which, free.index(arg), side]
        return None

    def _iter_maximum_moves(self, form: Form, inner: list[Symbol]) -> Iterator[Move]:
        """Yield the moves that may apply to a maximum, the best first."""
        assert self._uses is not None
        forms, used = self._forms, free_in(form)
        if not set(inner) <= set(used):
            yield ["reorder", [k for k, v in enumerate(inner) if v in used]]
        for k, (summand, c) in enumerate(form.items()):
            factor = lone_factor(forms, summand)
            if factor and c > 0 and forms.heads[factor.head].kind in ("max", "larger"):
                yield ["merge", k]
        if len(form) > 1 and len(inner) > 1:
            yield ["separate"]
        yield ["scale"]
        if len(form) == 1:
            yield ["monotone"]
        uses = self._uses.of(factor for summand in form for factor in summand.factors)
        for k, v in enumerate(inner):
            yield from self._subdivision_moves(k, length_of(v), uses[v])
        orders = parameter_orders(forms, [form], inner)
        if list(range(len(inner))) not in orders:
            yield ["reorder", orders[0]]

    def _moves(self, summand: Summand) -> Iterator[Move]:
        """Yield the moves that apply to a summand, the best first."""
        forms, bound = self._forms, summand.bound
        used = variables_in(arg for factor in summand.factors for arg in factor.args)
        yield from (["count", k] for k, v in enumerate(bound) if v not in used)
        yield from _iter_separations(forms, summand)
        yield from self._solve_moves(summand)
        yield from _iter_guard_moves(forms, summand)
        for k, factor in enumerate(summand.factors):
            head = forms.heads[factor.head]
            is_short = head.kind == "named" and len(head.bodies[0]) <= self._plan.longest
            if factor.power >= 1 and (is_short or factor.head in self._opened):
                yield ["unfold", k]
        if bound:
            assert self._uses is not None
            uses = self._uses.of(summand.factors)
            for k, v in enumerate(bound):
                if how := self._find_reindexing(v, uses[v]):
                    yield ["reindex", k, *how]
            for k, v in enumerate(bound):
                yield from self._subdivision_moves(k, length_of(v), uses[v])
        yield from iter_fold_moves(forms, summand, forms.equations)
        yield from _iter_cancellations(forms, summand)
        if len(bound) > 1 and (order := bound_order(forms, summand)) != sorted(order):
            yield ["reorder", order]

    def _solve_moves(self, summand: Summand) -> list[Move]:
        """Return the best move, if any, that removes a bound variable which a delta determines.

        A variable whose value is then sure to be in range is best.
        """
        sizes, options = self._forms.sizes, []
        for j, factor in enumerate(summand.factors):
            if self._forms.heads[factor.head].kind != "=":
                continue
            for k, v in enumerate(summand.bound):
                (e,) = factor.args
                a = e.by_symbol().get((v,), ZERO)
                if not sizes.nonnegative(a):
                    e, a = -e, -a
                # The delta says that a·v = value.
                if sizes.nonnegative(a - 1) and v not in (value := a * index(v) - e).variables:
                    is_inside = a is ONE and sizes.within(value, length_of(v))
                    options.append((not is_inside, _can_unroll(length_of(v)), a is ONE, k, j))
        if not options:
            return []
        *_, k, j = min(options)
        return [["solve", k, j]]

    def _find_reindexing(self, v: Symbol, uses: set[Use]) -> Move | None:
        """Return a change of variable that undoes a shuffle, rotation or reversal of `v`.

        Only the uses on the first axis count, in the order of `Axis` keys.
        """
        direct = [use for use in uses if use.kind not in ("≥", "=")]
        if not direct:
            return None
        axis, n = min(use.axis for use in direct), length_of(v)
        first = [use for use in direct if use.axis == axis]
        if any(u.kind == "axis" and self._forms.sizes.nonnegative(u.stride) for u in first):
            return None
        for use in sorted(first, key=lambda use: (use.kind, use.stride, use.offset, str(use.of))):
            is_shift = use.is_alone and use.stride is ONE
            if use.kind == "shuffle" and is_shift and use.offset is ZERO:
                name, direction = use.of
                return ["shuffle", name, -direction]
            if use.kind == "mod" and use.of is n and is_shift:
                return ["rotate", _encode_sizes(-use.offset)]
            if all(self._forms.sizes.nonnegative(-each.stride) for each in first):
                return ["reverse"]
        return None

    def _subdivision_moves(self, k: int, n: Index, uses: set[Use]) -> Iterator[Move]:
        """Yield moves that refine or split the sum over bound variable `k`, of length `n`."""
        sizes = self._forms.sizes
        cuts: set[Index | None] = set()
        blocks: set[Index | None] = set()
        for use in uses:
            self.could_unroll |= use.kind in ("floor", "mod") or not use.is_alone
            blocks |= self._block_lengths(use)
            cuts |= self._cuts(use)
            if self._plan.unrolls and not use.is_alone and _can_unroll(n):
                cuts.add(ONE)
        for d in sorted(d for d in blocks if d is not None and d not in (ONE, n)):
            m = _exact_quotient(n, d)
            if m is not None and sizes.nonnegative(d - 1) and sizes.nonnegative(m):
                yield ["refine", k, _encode_sizes(m), _encode_sizes(d)]
        for cut in sorted(cut for cut in cuts if cut is not None and cut not in (ZERO, n)):
            if sizes.within(cut, n + 1):
                yield ["split", k, _encode_sizes(cut)]

    def _block_lengths(self, use: Use) -> set[Index | None]:
        """Return the lengths of blocks that a use suggests, with None for one that is not whole."""
        if use.kind in ("floor", "mod"):
            return {_exact_quotient(use.of, use.stride)}
        if use.kind == "axis" and use.axis in self._plan.cuts:
            return {_exact_quotient(stride, use.stride) for stride in self._plan.strides[use.axis]}
        return set()

    def _cuts(self, use: Use) -> set[Index | None]:
        """Return the cuts that a use suggests, with None for one that cannot be written down."""
        plan, stride, offset = self._plan, use.stride, use.offset
        if use.kind == "axis" and use.axis in plan.cuts:
            return {_exact_quotient(cut - offset, stride) for cut in plan.cuts[use.axis]}
        if not use.is_alone:
            return set()
        if use.kind == "≥":
            return {_crossing(self._forms, stride, offset)}
        if use.kind == "=" and (root := _exact_quotient(-offset, stride)) is not None:
            return {root, root + 1}
        if use.kind in ("floor", "mod") and plan.unrolls:
            return {_crossing(self._forms, stride, offset - use.of * turns) for turns in (0, 1)}
        return set()


def _iter_cancellations(forms: Forms, summand: Summand) -> Iterator[Move]:
    """Yield the moves that show a sum to be 0, by exchanging the indices of a skew matrix."""
    bound = list(map(index, summand.bound))
    for factor in summand.factors:
        is_skew = any(sign < 0 for _, sign in forms.heads[factor.head].symmetries)
        if is_skew and len(factor.args) == 2 and set(factor.args) <= set(bound):
            i, j = map(bound.index, factor.args)
            order = [{i: j, j: i}.get(k, k) for k in range(len(bound))]
            if reorder(forms, summand, order) == {summand: -1}:
                yield ["cancel", order]


def _iter_separations(forms: Forms, summand: Summand) -> Iterator[Move]:
    """Yield the moves that part a delta between flattened positions into one for each axis."""
    for k, factor in enumerate(summand.factors):
        if forms.heads[factor.head].kind == "=":
            (e,) = factor.args
            for d in sorted({c for product, c in e.by_symbol().items() if product} - {ONE}):
                digits = split_digits(forms, e, d)
                if digits and all(digit.variables for digit in digits):
                    yield ["separate", k, _encode_sizes(d)]


def _iter_guard_moves(forms: Forms, summand: Summand) -> Iterator[Move]:
    """Yield the moves that drop a guard which another settles, or that turn one round."""
    guards = []
    for k, factor in enumerate(summand.factors):
        kind = forms.heads[factor.head].kind
        if kind == "≥":
            (e,) = factor.args
            guards.append((k, e))
            # No sum is cut at a class number, so a guard on one must meet its opposite.
            if [symbol.kind for symbol in e.symbols if symbol.kind != "size"] == ["entry"]:
                (slope,) = (c for product, c in e.by_symbol().items() if product)
                if forms.sizes.nonnegative(-slope - 1):
                    yield ["orient", k]
        elif kind == "=" and is_free(factor) and -factor.args[0] < factor.args[0]:
            yield ["orient", k]
    for (k, e), (other, f) in permutations(guards, 2):
        if e.variables.isdisjoint(f.variables):
            continue
        if f is -e or forms.sizes.nonnegative(f - e) or forms.sizes.nonnegative(-e - f - 1):
            yield ["absorb", k, other]


def _can_unroll(length: Index) -> bool:
    """Return whether a length is a small positive number."""
    return (length.number or _MOST_UNROLLED) < _MOST_UNROLLED


def _exact_quotient(p: Index, d: Index) -> Index | None:
    q = quotient(p, d)
    return q if q * d is p else None


def _crossing(forms: Forms, a: Index, c: Index) -> Index | None:
    """Return the first v at which a·v + c ≥ 0 changes, if that is a polynomial in sizes."""
    if forms.sizes.nonnegative(a - 1):
        found = forms.sizes.floor(a - 1 - c, a)
    elif forms.sizes.nonnegative(-a - 1):
        found = forms.sizes.floor(c, -a) + 1
    else:
        return None
    return found if set(found.by_symbol()) <= {()} else None


def _encode_sizes(e: Index) -> list[list[Any]]:
    """Return a polynomial in sizes as the rows of plain data that a move takes."""
    return [[c, *(symbol.label for symbol in symbols)] for symbols, c in e.terms]


_QUESTIONS = {
    question.__name__: question
    for question in (
        Advisor.move,
        Advisor.name,
        Advisor.orders,
        Advisor.case,
        Advisor.reindex,
        Advisor.maximum,
        Advisor.consequence,
        Advisor.goal,
    )
}
