"""The form of each term, and the comparison of two terms by their forms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, final

from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Shape, Wires
from catlearn.primitives.reductions import ReduceMax
from catlearn.primitives.square_matrices import Determinant, MatrixFunction
from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays import boxes
from catlearn.proof.kernel.arrays.angles import circular
from catlearn.proof.kernel.arrays.equations import equate_moves, record_equation
from catlearn.proof.kernel.arrays.forms import (
    UNIT,
    Form,
    Forms,
    add_forms,
    free_in,
    is_free,
    scale,
    subtract,
)
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Sizes, index, length_of
from catlearn.proof.kernel.arrays.matrices import (
    MatrixForms,
    commute_inverses,
    multiply_by_invertible,
)
from catlearn.proof.kernel.arrays.maxima import larger, maximum, maximum_among_largest
from catlearn.proof.kernel.arrays.moves import normalise
from catlearn.proof.kernel.arrays.scalars import (
    apply_uninterpreted,
    exp,
    form_power,
    log,
    nonzero,
    record_signs,
)
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.functions import FUNCTIONS, HALF
from catlearn.proof.kernel.ranges import Number, Range
from catlearn.proof.kernel.rules import apply
from catlearn.proof.kernel.terms import Term, entrywise_subterms, subterms

MOST_WORK = 400_000  # products and moves, in one step
# Those that a certificate need not answer. Stored certificates do not know of questions that were
# added after them, so a new question goes here, and its answer None must change nothing.
OPTIONAL_QUESTIONS = frozenset(
    {"angles", "consequence", "equations", "factorise", "larger", "maximum", "pattern"}
)
_CONSEQUENCES: dict[str, Callable[..., None]] = {
    "overlap": equate_moves,
    "commute": commute_inverses,
}


class Shapes(NamedTuple):
    """The claim's source wires, and the polynomials in dims that it needs to be at least 0."""

    sources: Wires = ()
    conditions: Sequence[Index] = ()

    @classmethod
    def of(cls, claim: Statement) -> Shapes:
        return cls(claim.source_types, list(map(index, claim.margins)))


@final
class Entries:
    """A function from terms to their forms, which describe their general entries.

    Each term of `ranges` must be known to lie in its range, in every entry. `advice` answers the
    questions that `Forms.ask` puts, and `budget` limits the work.
    """

    def __init__(
        self,
        shapes: Shapes,
        ranges: Mapping[Term, Range],
        advice: Callable[..., Any],
        budget: int = MOST_WORK,
    ) -> None:
        self._sources, self._ranges = shapes.sources, ranges
        self.forms = Forms(Sizes(shapes.conditions), advice, form_power, budget)
        self.known: dict[Term, Form] = {}
        self._matrices = MatrixForms(self.forms, self)
        self._has_equations = bool(self.forms.ask("equations"))
        for term in ranges:
            self(term)
        if self._has_equations:
            self._record_equations()

    def __call__(self, root: Term) -> Form:
        for term in subterms([root], self._parts):
            if term not in self.known:
                form = normalise(self.forms, self._form(term))
                if term in self._ranges:
                    self._record_range(form, self._ranges[term])
                if len(form) > 1 and self.forms.ask("name", form):
                    form = form_power(self.forms, form, 1, True)
                self.known[term] = form
        return self.known[root]

    def _record_equations(self) -> None:
        """Record the equations of inverses, and the consequences that the advice picks."""
        forms = self.forms
        self._read_again()
        for term, allowed in self._ranges.items():
            if is_determinant(term) and not allowed.holds(0):
                self._matrices.record_invertible(term)
        while step := forms.ask("consequence"):
            forms.spend(1)
            _CONSEQUENCES[step[0]](forms, *step[1:])
        self._read_again()

    def _read_again(self) -> None:
        """Work out the forms afresh, so that the arguments of functions use the new equations."""
        self.known.clear()
        for term in self._ranges:
            self(term)

    def difference(self, first: Term, second: Term) -> Form:
        """Return a form that is empty only if the terms are equal in every entry.

        The advice may transform the difference, in ways that cannot make a nonzero form zero.
        """
        forms = self.forms
        goal = normalise(forms, subtract(self(first), self(second)))
        while goal and (move := forms.ask("goal", goal)):
            forms.spend(1)
            if move[0] == "clear":  # multiply by something that is nowhere zero
                factor = list(goal)[move[1]].factors[move[2]]
                if is_free(factor) and 0 not in forms.heads[factor.head].signs:
                    inverse = factor._replace(power=-factor.power)
                    goal = forms.product(goal, forms.of_factors([inverse]))
            elif move[0] == "multiply":
                goal = multiply_by_invertible(forms, goal, *move[1:])
            elif move[0] == "test":  # an array is zero if its product with every array is
                variables = free_in(goal)
                test = boxes.unknown_array(forms, "test", len(forms.heads), variables)
                goal = forms.sum_over(forms.product(test, goal), variables)
            else:  # the advice has changed its mind
                forms.settled.clear()
            goal = normalise(forms, goal)
        return goal

    def _parts(self, term: Term) -> Sequence[Term]:
        """Return the arguments whose forms are needed to work out the form of this term."""
        if term in self.known:
            return ()
        return term.args[:1] if term.op == "provided" else term.args

    def _form(self, term: Term) -> Form:
        """Return the form of a term whose arguments have forms already."""
        forms, label = self.forms, term.label
        args = [self.known[part] for part in self._parts(term)]
        match term.op:
            case "provided":
                return args[0]
            case "number":
                return forms.of_factors((), label)
            case "variable":
                return self._variable(term)
            case "add":
                return add_forms(args)
            case "multiply":
                return forms.product(*args)
            case "power":
                return self._power(term.args[0], label, label % 2 == 1) if label else {UNIT: 1}
            case "switch":
                return self._switch(*args)
            case "function":
                return self._function(term, args)
            case "box" | "tensor":
                return self._array_operation(term, args)
        return apply_uninterpreted(forms, (term.op, label), *args)

    def _variable(self, term: Term) -> Form:
        label = term.label
        if isinstance(label.symbol, Dim):
            return self.forms.number(index(label.symbol))
        shape = self._sources[label.place[0]].shape if label.wide else ()
        kind = "integers" if term.whole else "reals"
        return boxes.unknown_array(self.forms, kind, term, boxes.axes(shape))

    def _function(self, term: Term, args: list[Form]) -> Form:
        name = term.label
        if name == "exp":
            return exp(self.forms, *args)
        if name == "log":
            return log(self.forms, *args)
        if name in ("sin", "cos") and self.forms.ask("angles"):
            return circular(self.forms, name, *args)
        if name == "floor" and term.args[0].whole and self.forms.ask("pattern"):
            return args[0]
        if name in ("sinh", "cosh", "tanh"):  # these are written in exp
            definition = FUNCTIONS[name].definition
            assert definition is not None
            return self(definition(term.args[0], apply))
        return apply_uninterpreted(self.forms, (term.op, name), *args)

    def _array_operation(self, term: Term, args: list[Form]) -> Form:
        """Return the form of a box that `boxes` knows, and otherwise an unknown array."""
        forms, label = self.forms, term.label
        if term.op == "box":
            box = label.box
            if len(args) > len(box.sources):  # under a mask
                is_finite = _peaks_at_zero(self, term.args[1], box.wire.shape, box.axes)
                return boxes.masked_reduction(forms, box, *args, is_finite=is_finite)
            if isinstance(box, MatrixFunction):
                return self._matrices.box_entry(box, term.args)
            if isinstance(box, ReduceMax) and (form := self._among_largest(term)) is not None:
                return form
            if (form := boxes.box_entry(forms, box, label.output, args)) is not None:
                return form
            shape = box.targets[label.output].shape
        else:
            shape = label.shape
        key = label, *(frozenset(arg.items()) for arg in args)
        return boxes.unknown_array(forms, "reals", key, boxes.axes(shape))

    def _among_largest(self, term: Term) -> Form | None:
        """Return the form of max ([x ≥ max x]·w) along one axis, as in argmax, or else None.

        The weight w must be an index that is not negative.
        """
        forms, box, (product,) = self.forms, term.label.box, term.args
        if product.op != "multiply" or len(box.axes) != 1 or not forms.ask("pattern"):
            return None
        here = boxes.axes(box.wire.shape)
        v = here.pop(box.axes[0])
        for x, top in _comparisons_in(product):
            compared = [self(x), self(top)]
            if normalise(forms, subtract(compared[1], maximum(forms, compared[0], [v]))):
                continue
            marks = self._switch(self(x), self(top), {}, {UNIT: 1}, {UNIT: 1})
            for weight in map(self, product.args):
                e = boxes.as_index(forms, forms.product(weight))
                if e is None or not forms.sizes.nonnegative(e):
                    continue
                if not normalise(forms, subtract(self(product), forms.product(marks, weight))):
                    found = maximum_among_largest(forms, compared[0], weight, v)
                    kept = map(index, boxes.axes(box.targets[0].shape))
                    return forms.substitute(found, dict(zip(here, kept, strict=True)))
        return None

    def _power(self, base: Term, power: Number, odd: bool) -> Form:
        """Return a power of a term. A product is raised factor by factor, not multiplied out."""
        if base.op not in ("multiply", "power") or base.label == 0:
            return form_power(self.forms, self(base), power, odd)
        if base.op == "power":
            return self._power(base.args[0], base.label * power, odd and base.label % 2 == 1)
        return self.forms.product(*(self._power(arg, power, odd) for arg in base.args))

    def _switch(self, a: Form, b: Form, less: Form, equal: Form, greater: Form) -> Form:
        """Return a switch as equal + [a < b] (less − equal) + [a > b] (greater − equal).

        If a − b is an index, the brackets are guards. Otherwise they are ([a ≠ b] ∓ sign(a − b)) /
        2.
        """
        forms = self.forms
        if (turn := _corner(subtract(a, b), less, equal, greater)) and forms.ask("larger"):
            return scale(larger(forms, scale(less, turn), scale(greater, turn)), turn)
        gap = normalise(forms, subtract(a, b))
        if (e := boxes.as_index(forms, gap)) is None:
            sign, apart = form_power(forms, gap, 0, True), nonzero(forms, gap)
            under, over = (scale(add_forms([apart, scale(sign, k)]), HALF) for k in (-1, 1))
        elif less == greater:
            under, over = subtract({UNIT: 1}, forms.is_zero(e)), {}
        else:
            under, over = (subtract({UNIT: 1}, forms.at_least_zero(e * k)) for k in (1, -1))
        changes = (under, subtract(less, equal)), (over, subtract(greater, equal))
        return add_forms([equal, *(forms.product(*pair) for pair in changes)])

    def _record_range(self, form: Form, allowed: Range) -> None:
        """Record what follows from a form's lying in a range, in every entry.

        That is its signs. And if it is ±x + p, for an array x of integers and a polynomial p in
        sizes, it is also bounds on x.
        """
        forms = self.forms
        if self._has_equations and allowed.point == 0:
            record_equation(forms, form)
        else:
            record_signs(forms, form, allowed.signs)
        if (e := boxes.as_index(forms, form)) is None:
            return
        groups = e.by_symbol()
        shift = groups.pop((), ZERO)
        if len(groups) != 1:
            return
        (((symbol, *others), sign),) = groups.items()
        if others or symbol.kind != "entry" or not forms.heads[symbol.label].fits(symbol.parts):
            return
        if sign.number not in (-1, 1):
            return
        whole = allowed.integers()
        low, high = (
            None if isinstance(end, float) else (index(int(end)) - shift) * sign
            for end in (whole.low, whole.high)
        )
        if sign.number == -1:
            low, high = high, low
        limits = forms.sizes.limits.setdefault(symbol.label, [None, None])
        old_low, old_high = limits
        if low is not None and (old_low is None or forms.sizes.nonnegative(low - old_low)):
            limits[0] = low
        if high is not None and (old_high is None or forms.sizes.nonnegative(old_high - high)):
            limits[1] = high


def _corner(gap: Form, less: Form, equal: Form, greater: Form) -> int:
    """Return 1 if a switch is the larger of its outer branches, −1 if the smaller, and else 0.

    It is one of the two if its branches differ by multiples of the gap, as those of abs do.
    """
    if not gap:
        return 0
    summand, c = next(iter(gap.items()))
    changes = subtract(greater, less), subtract(equal, less)
    slopes = [Fraction(change.get(summand, 0)) / c for change in changes]
    if any(change != scale(gap, slope) for change, slope in zip(changes, slopes, strict=True)):
        return 0
    return (slopes[0] > 0) - (slopes[0] < 0)


def is_determinant(term: Term) -> bool:
    return term.op == "box" and isinstance(term.label.box, Determinant)


def _comparisons_in(root: Term) -> list[tuple[Term, ...]]:
    """Return the pairs of terms that the switches compare, outside any array operation."""
    terms = entrywise_subterms([root])
    return list(dict.fromkeys(term.args[:2] for term in terms if term.op == "switch"))


def replay_advice(answers: Sequence[Any]) -> Callable[..., Any]:
    """Return the advice that gives these answers in turn, and then None.

    The answer to one of the `OPTIONAL_QUESTIONS` is wrapped in a dict, under that question. If the
    next answer is not, the question gets None, and the answer is kept for the next question.
    """
    pending = list(reversed(answers))

    def advice(question: str, *_: Any) -> Any:
        if question not in OPTIONAL_QUESTIONS:
            return pending.pop() if pending else None
        return pending.pop()[question] if pending and isinstance(pending[-1], dict) else None

    return advice


def peaks_at_zero(shapes: Shapes, term: Term, shape: Shape, lane: Sequence[int]) -> bool:
    """Return True only if 0 is the largest entry of every lane along these axes.

    So it is for the order of a causal mask. The term must be at most 0, and be 0 at the first entry
    of each lane, at its last, or on a diagonal.
    """
    with suppress(TooLargeError):
        return _peaks_at_zero(Entries(shapes, {}, _no_advice, 1_000), term, shape, lane)
    return False


def _peaks_at_zero(entries: Entries, term: Term, shape: Shape, lane: Sequence[int]) -> bool:
    if len(lane) != 1 or bounds(term).high > 0:
        return False
    forms, axes = entries.forms, boxes.axes(shape)
    along = axes.pop(lane[0])
    places = [ZERO, length_of(along) - 1, *map(index, axes)]
    inside = (place for place in places if forms.sizes.within(place, length_of(along)))
    return any(not normalise(forms, forms.substitute(entries(term), {along: p})) for p in inside)


def _no_advice(question: str, forms: Forms, *subject: Any) -> Any:
    """Answer as advice that makes no move, and keeps variables in the order that they have."""
    return [range(len(subject[1]))] if question == "orders" else None
