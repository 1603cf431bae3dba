"""The form of each term, and the step that shows terms equal by their forms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, final

from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Shape, Wires
from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays import boxes
from catlearn.proof.kernel.arrays.forms import (
    UNIT,
    Form,
    Forms,
    added,
    free_in,
    is_free,
    minus,
    scaled,
)
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Sizes, index, length_of
from catlearn.proof.kernel.arrays.moves import normal
from catlearn.proof.kernel.arrays.scalars import applied, exp, learn, log, nonzero, raised
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.functions import FUNCTIONS, HALF
from catlearn.proof.kernel.ranges import Number, Range
from catlearn.proof.kernel.rules import apply
from catlearn.proof.kernel.terms import Term, subterms

MOST_WORK = 400_000  # products and moves, in one step


class Shapes(NamedTuple):
    """The claim's source wires, and polynomials in dims that it needs to be at least 0."""

    sources: Wires = ()
    conditions: Sequence[Index] = ()

    @classmethod
    def of(cls, claim: Statement) -> Shapes:
        return cls(claim.source_types, list(map(index, claim.margins)))


@final
class Entries:
    """In every entry, each term of `ranges` is known to lie in its range."""

    def __init__(
        self,
        shapes: Shapes,
        ranges: Mapping[Term, Range],
        advice: Callable[..., Any],
        budget: int = MOST_WORK,
    ) -> None:
        self._sources, self._ranges = shapes.sources, ranges
        self.forms = Forms(Sizes(shapes.conditions), advice, raised, budget)
        self.known: dict[Term, Form] = {}
        for term in ranges:
            self(term)

    def __call__(self, root: Term) -> Form:
        for term in subterms([root], self._parts):
            if term not in self.known:
                form = normal(self.forms, self._form(term))
                if term in self._ranges:
                    self._learn(form, self._ranges[term])
                if len(form) > 1 and self.forms.ask("name", form):
                    form = raised(self.forms, form, 1, True)
                self.known[term] = form
        return self.known[root]

    def difference(self, first: Term, second: Term) -> Form:
        """A form that is empty only if the terms are equal in every entry."""
        forms = self.forms
        goal = normal(forms, minus(self(first), self(second)))
        while goal and (move := forms.ask("goal", goal)):
            forms.spend(1)
            if move[0] == "clear":  # multiply by something that is nowhere zero
                factor = list(goal)[move[1]].factors[move[2]]
                if is_free(factor) and 0 not in forms.heads[factor.head].signs:
                    inverse = factor._replace(power=-factor.power)
                    goal = forms.product(goal, forms.of_factors([inverse]))
            elif move[0] == "test":  # an array is zero if its product with every array is
                variables = free_in(goal)
                test = boxes.unknown(forms, "test", len(forms.heads), variables)
                goal = forms.total(forms.product(test, goal), variables)
            else:  # the advice has changed its mind
                forms.settled.clear()
            goal = normal(forms, goal)
        return goal

    def _parts(self, term: Term) -> Sequence[Term]:
        if term in self.known:
            return ()
        return term.args[:1] if term.op == "provided" else term.args

    def _form(self, term: Term) -> Form:
        forms, label = self.forms, term.label
        args = [self.known[part] for part in self._parts(term)]
        match term.op:
            case "provided":
                return args[0]
            case "number":
                return forms.of_factors((), label)
            case "variable" if isinstance(label.symbol, Dim):
                return forms.number(index(label.symbol))
            case "variable":
                shape = self._sources[label.place[0]].shape if label.wide else ()
                kind = "integers" if term.whole else "reals"
                return boxes.unknown(forms, kind, term, boxes.axes(shape))
            case "add":
                return added(args)
            case "multiply":
                return forms.product(*args)
            case "power" if not label:
                return {UNIT: 1}
            case "power":
                return self._power(term.args[0], label, label % 2 == 1)
            case "switch":
                return self._switch(*args)
            case "function" if label in ("exp", "log"):
                return (exp if label == "exp" else log)(forms, *args)
            case "function" if label in ("sinh", "cosh", "tanh"):
                definition = FUNCTIONS[label].definition
                assert definition is not None
                return self(definition(term.args[0], apply))
            case "box" if len(args) > len(label.box.sources):  # under a mask
                is_finite = _peaks_at_zero(self, term.args[1], label.box.wire.shape, label.box.axes)
                return boxes.masked(forms, label.box, *args, is_finite=is_finite)
            case "box" if (form := boxes.entry(forms, label.box, label.output, args)) is not None:
                return form
            case "box" | "tensor":
                shape = label.box.targets[label.output].shape if term.op == "box" else label.shape
                whole = label, *(frozenset(arg.items()) for arg in args)
                return boxes.unknown(forms, "reals", whole, boxes.axes(shape))
        return applied(forms, (term.op, label), *args)

    def _power(self, base: Term, power: Number, odd: bool) -> Form:
        """A product is raised factor by factor, before it has been multiplied out."""
        if base.op not in ("multiply", "power") or base.label == 0:
            return raised(self.forms, self(base), power, odd)
        if base.op == "power":
            return self._power(base.args[0], base.label * power, odd and base.label % 2 == 1)
        return self.forms.product(*(self._power(arg, power, odd) for arg in base.args))

    def _switch(self, a: Form, b: Form, less: Form, equal: Form, greater: Form) -> Form:
        """Its middle branch, and what each other one adds where it is taken."""
        forms, gap = self.forms, normal(self.forms, minus(a, b))
        if (e := boxes.as_index(forms, gap)) is None:
            sign, apart = raised(forms, gap, 0, True), nonzero(forms, gap)
            under, over = (scaled(added([apart, scaled(sign, k)]), HALF) for k in (-1, 1))
        elif less == greater:
            under, over = minus({UNIT: 1}, forms.is_zero(e)), {}
        else:
            under, over = (minus({UNIT: 1}, forms.at_least_zero(e * k)) for k in (1, -1))
        changes = (under, minus(less, equal)), (over, minus(greater, equal))
        return added([equal, *(forms.product(*pair) for pair in changes)])

    def _learn(self, form: Form, allowed: Range) -> None:
        forms = self.forms
        learn(forms, form, allowed.signs)
        # Bounds on ±x + p, for an array x of integers and a polynomial p in sizes, are bounds on x.
        groups = e.by_symbol() if (e := boxes.as_index(forms, form)) is not None else {}
        shift = groups.pop((), index(0))
        for (symbol, *others), c in groups.items() if len(groups) == 1 else ():
            if others or symbol.kind != "entry" or not forms.heads[symbol.label].fits(symbol.parts):
                continue
            limits, whole = (
                forms.sizes.limits.setdefault(symbol.label, [None, None]),
                allowed.integers(),
            )
            for side, end in enumerate((whole.low, whole.high)):
                if c.number in (-1, 1) and not isinstance(end, float):
                    k, new = side if c.number == 1 else 1 - side, (index(int(end)) - shift) * c
                    if (old := limits[k]) is None or forms.sizes.nonnegative(
                        (old - new) * (2 * k - 1)
                    ):
                        limits[k] = new


def peaks_at_zero(shapes: Shapes, term: Term, shape: Shape, lane: Sequence[int]) -> bool:
    """True only if 0 is the largest entry of every lane along these axes, as in a causal mask."""
    with suppress(TooLargeError):
        return _peaks_at_zero(Entries(shapes, {}, _unadvised, 1_000), term, shape, lane)
    return False


def _peaks_at_zero(entries: Entries, term: Term, shape: Shape, lane: Sequence[int]) -> bool:
    if len(lane) != 1 or bounds(term).high > 0:
        return False
    forms, axes = entries.forms, boxes.axes(shape)
    along = axes.pop(lane[0])
    places = [ZERO, length_of(along) - 1, *map(index, axes)]
    inside = (place for place in places if forms.sizes.within(place, length_of(along)))
    return any(not normal(forms, forms.substitute(entries(term), {along: p})) for p in inside)


def _unadvised(question: str, forms: Forms, *subject: Any) -> Any:
    return [range(len(subject[1]))] if question == "orders" else None
