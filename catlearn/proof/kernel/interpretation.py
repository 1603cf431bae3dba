"""Reading a claim: running its diagrams on terms, to get pairs of terms that must be equal.

There are two readings. `CoordinateReading`, here, has a term for each entry of each wire.
`wires.WireReading` has one term for a whole wire. `Reading` is what they share.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import sympy as sp

from catlearn.build.train_mode import boxes_in
from catlearn.data.arrays import Array, exact_array, map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length, is_fixed, is_less
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.arange import Arange
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.primitives.base import Primitive, as_primitive
from catlearn.primitives.formula import PARITY, Formula, used_slots
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.linear import Contract, Sum
from catlearn.primitives.ranges import InRange
from catlearn.primitives.reductions import Reduction
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.scan import Scan
from catlearn.primitives.square_matrices import Inverse, MatrixFunction, Solve
from catlearn.proof.kernel import extended, tensors
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import (
    Direction,
    Order,
    Statement,
    flatten_arrays,
    unflatten_arrays,
)
from catlearn.proof.kernel.cofactors import determinants, inverses, of_determinant
from catlearn.proof.kernel.conditions import GIVEN, KINK, SHAPES, TYPE, Condition
from catlearn.proof.kernel.extended import (
    UnreadableError,
    Value,
    as_term,
    from_parts,
    parts,
    provided,
)
from catlearn.proof.kernel.inverses import error_formula, error_map, inverse_rule
from catlearn.proof.kernel.ranges import NONNEGATIVE, NONZERO, ZERO, between
from catlearn.proof.kernel.terms import Need, Term, TermGraph, Variable, by_age, function
from catlearn.proof.kernel.translation import Translation, hypotheses, with_assumptions

_DIRECTIONS: dict[str, Direction] = {"error gradient": "gradient", "error inverse": "inverse"}


class Goal(NamedTuple):
    """An equation to be shown: the two sides' terms for one output wire, or one coordinate."""

    map: int  # 0 is the forward map
    position: tuple[int, ...]  # the wire, and then the index within it
    wire: Wire  # the type of what its terms stand for
    left: Term
    right: Term


class ErrorMap(NamedTuple):
    """A use of an error's ∂e/∂x or of its inverse, with the arguments that its formula has."""

    error: int  # its position in `Statement.errors`
    direction: Direction
    args: tuple[Term, ...]


class Reading(ABC):
    """A claim as terms. Each wire gets an object array of values, whose shape `shape` gives.

    If `order` is None, each side has parameters of its own. `origins` and `error_maps` say how
    terms arose. They only guide the search and the report.

    Attributes:
        sources: The variables on the left side's source wires.
        theirs: The values of the right side's parameters.
        goals: The equations that make up the claim.
        given: The conditions that are stated: hypotheses, and those on shapes and types.
        lemma_variables: The x and y in which inverse rules are stated.
        size: The number of the claim's own terms. Any later ones are a proof's.
    """

    in_coordinates: ClassVar[bool]

    def __init__(self, claim: Statement, order: Order | None) -> None:
        self.claim, self.order, self.graph = claim, order, TermGraph()
        self.kinks: set[Term] = set()  # where one of these is zero, a box has no derivative
        self.origins: dict[Term, tuple[Box, int, Sequence[Value]]] = {}
        self.error_maps: dict[Term, ErrorMap] = {}
        self._in_types: list[Condition] = []
        self.sources = [self._variables(k, wire) for k, wire in enumerate(claim.source_types)]
        own, wires = self.sources[: len(claim.params[0])], claim.params[1]
        if order is None:
            self.theirs = [self._variables(k, w) for k, w in enumerate(wires, len(self.sources))]
        else:
            self.theirs = claim.right_params(self.run, own, order, map(self.shape, wires))
        self.goals = [goal for k in range(len(claim.maps[0])) for goal in self._goals_of_map(k)]
        self.given = [] if claim.given is None else self._hypotheses(claim.given)
        self.dims = list(map(self._length, claim.dims))
        self.given += [Condition(self._length(n), NONNEGATIVE, SHAPES) for n in claim.margins]
        self.given += dict.fromkeys(self._in_types)
        if claim.off_kinks:
            self.given += [Condition(t, NONZERO, KINK) for t in sorted(self.kinks, key=by_age)]
        self.lemma_variables = [self.graph.term("variable", Variable(name)) for name in "xy"]
        for error in claim.errors:  # so that a certificate can name the terms of the inverse rules
            for direction in claim.rules:
                inverse_rule(error, direction, *self.lemma_variables)
        self.size = len(self.graph.terms)

    def roots(self, *, forward_only: bool = False) -> list[Term]:
        """Return the terms that are assumed to have values: of the goals, `given` and `via`."""
        goals = (goal for goal in self.goals if goal.map == 0 or not forward_only)
        moved = [] if self.claim.via is None else flatten_arrays(self.theirs)
        return [
            *(term for goal in goals for term in (goal.left, goal.right)),
            *(each.term for each in self.given),
            *(part for value in moved for part in parts(value)),
        ]

    def of_right_side(self) -> tuple[set[Term], list[Condition]]:
        """Return the kinks of the right side alone, and the conditions that its types state."""
        alone = copy(self)
        alone.kinks, alone._in_types = set(), []
        for right in self.claim.maps[1]:
            alone.run(right.wiring, [*self.theirs, *self.sources[len(self.claim.params[0]) :]])
        return alone.kinks, alone._in_types

    def is_derivative(self, goal: Goal) -> bool:
        """Return whether a derivative goes into this output. Only then may a kink excuse it."""
        flags = [_outputs_with_derivatives(maps[goal.map].wiring) for maps in self.claim.maps]
        if self.claim.maps[0][goal.map].method == "update":  # whose outputs may be in any order
            return any(map(any, flags))
        return any(side[goal.position[0]] for side in flags)

    @abstractmethod
    def shape(self, wire: Wire) -> Shape:
        """Return the shape of the array of values on a wire."""

    @abstractmethod
    def _array_operation(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        """Return the outputs of a box that `_apply` has no case of its own for."""

    def run(self, wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
        """Return the values on the outputs of a plain diagram. Spare sources are ignored."""
        return wiring.flat.run(sources[: wiring.n_sources], self._apply)

    def _is_wide(self, wire: Wire) -> bool:
        """Return whether a value on this wire stands for an array, and not for one number."""
        return wire.kind == "abstract" or self.shape(wire) != wire.shape

    def _length(self, length: Length) -> Term:
        return as_term(Translation(self.graph, ())(sp.S(length)))

    def _variables(self, place: int, wire: Wire) -> Array:
        """Return fresh variables for the source wire at this position."""
        labels = (
            Variable((place, index), wire.kind, self._is_wide(wire))
            for index in np.ndindex(self.shape(wire))
        )
        return unflatten_arrays(
            (self.graph.term("variable", label) for label in labels), [self.shape(wire)]
        )[0]

    def _goals_of_map(self, k: int) -> list[Goal]:
        """Return the equations for the outputs of map k.

        A value that may be infinite gives two, one for its order and one for its finite part.
        """
        goals, types = [], self.claim.output_types(k)
        for position, left, right in self.claim.compared(
            self.run, k, self.sources, self.theirs, self.order
        ):
            wire = types[position[0]]
            wire = wire.with_shape(wire.shape[len(position) - 1 :])
            if not wire.size:
                continue
            orders, finites = zip(parts(left), parts(right), strict=True)
            if not (isinstance(left, Term) and isinstance(right, Term)):
                goals.append(Goal(k, position, wire, *orders))
            goals.append(Goal(k, position, wire, *finites))
        return goals

    def _hypotheses(self, given: Wiring) -> list[Condition]:
        """Return the conditions that say that every output of `given` is nonzero."""
        outputs = zip(self.run(given, self.sources), given.target_types, strict=True)
        indicators = flatten_arrays(array for array, wire in outputs if wire.size)
        return [
            Condition(*fact, GIVEN) for term in indicators for fact in hypotheses(as_term(term))
        ]

    def _apply(self, box: Box, args: list[Array]) -> list[Array]:
        """Return the values on the outputs of a box, given those on its inputs."""
        if box.is_random:
            raise UnreadableError(f"{box.name} is random, and has no input for its draw.")
        if not any(wire.size for wire in box.targets) or (type(box) is Sum and not args):
            return [np.full(self.shape(wire), self.graph.zero) for wire in box.targets]
        if any(wire.kind != "bit" for wire in box.targets):
            # Bits are held as whole numbers, which must be reduced before they leave Z₂.
            args = _map_kind(self._parity, "bit", args, box.sources)
        if type(box) is Formula:
            return [self._formula(box, k, args) for k in range(len(box.exprs))]
        if type(box) is InRange:
            self._record_range(box, args[0])
            return args
        if type(box) is Scan and self.in_coordinates:
            return self.run(box.unrolled(), args)
        if type(box) is Sum:
            return [map_entries(lambda *terms: extended.add(terms), *args)]
        results = list(map(exact_array, self._array_operation(as_primitive(box), args)))
        if type(box) is Take or type(box) is Scatter:
            return [self._require_indices_in_range(box, results[0], args[1:])]
        if type(box) is Arbitrary:
            # Any function into the integers is the floor of some function into the reals.
            return _map_kind(_floor, "integer", results, box.targets)
        return results

    def _record_range(self, box: InRange, values: Array) -> None:
        """Add the hypothesis that these values lie in the range of their type, such as uint8."""
        allowed, reason = between(box.low, box.high), f"{TYPE}: {box.name}"
        entries = (x for x in map(as_term, values.flat) if not bounds(x).inside(allowed))
        self._in_types += [Condition(entry, allowed, reason) for entry in entries]

    def _where_finite(self, value: Value) -> Term:
        """Return a value as a term that has no value where it is infinite.

        An error is a function of real numbers, so its maps have no value at ±∞.
        """
        order, finite = parts(value)
        return finite if finite is value else provided(finite, order, Need(ZERO, "not infinite"))

    def _parity(self, value: Value) -> Value:
        return Translation(self.graph, [value])(PARITY)

    def _require_indices_in_range(
        self, box: Take | Scatter, result: Array, indices: list[Array]
    ) -> Array:
        """Return `result` with the condition on each entry that every index is in range."""
        whole = box.sources[0] if type(box) is Take else box.targets[0]
        needs: list[tuple[Term, Need]] = []
        for length, array in zip(whole.shape, indices, strict=False):
            for index in array.flat:
                needs += self._index_needs(as_term(index), length)
        needs = [
            (i, need) for i, need in needs if i.op != "number" or not need.range.holds(i.label)
        ]

        def checked(value: Value) -> Value:
            order, finite = parts(value)
            for index, need in needs:
                finite = provided(finite, index, need)
            return from_parts(order, finite)

        return map_entries(checked, result)

    def _index_needs(self, index: Term, length: Length) -> list[tuple[Term, Need]]:
        """Return terms and their ranges that say −length ≤ index < length."""
        if is_fixed(length):
            return [(index, Need(between(-length, length - 1), "an index"))]
        if _counts_below(index, length):
            return []
        margins = index + self._length(length), self._length(length - 1) - index
        return [(margin, Need(NONNEGATIVE, "an index")) for margin in margins]

    def _tensor_terms(self, box: Arbitrary | ArbitraryReverse, args: list[Array]) -> list[Array]:
        """Return the outputs of an arbitrary box, or of a reverse derivative of one."""

        def ports(wires: Sequence[Wire]) -> list[tuple[bool, Shape]]:
            spread = (w for w in wires for _ in range(math.prod(self.shape(w))))
            return [(self._is_wide(w), w.shape if self._is_wide(w) else ()) for w in spread]

        sources = list(map(as_term, flatten_arrays(args)))
        terms = tensors.output_terms(self.graph, box, sources, ports)
        if len(terms) == len(box.targets):
            for k, term in enumerate(terms):
                self.origins.setdefault(term, (box, k, sources))
        return unflatten_arrays(terms, map(self.shape, box.targets))

    def _formula(self, box: Formula, k: int, args: list[Array]) -> Array:
        """Return output k of a formula box, which works entry by entry.

        A box that is a map of one of the claim's errors is read as the inverse rules write that
        map, so that they apply to it.
        """
        expr, direction = box.exprs_as_written[k], _DIRECTIONS.get(box.tag)
        error = self._error_of(box, direction) if direction else None

        def entry(*values: Value) -> Value:
            if error is not None and direction:
                terms = tuple(map(self._where_finite, values))
                result: Value = error_map(self.claim.errors[error], direction, terms[0], terms[-1])
                self.error_maps[as_term(result)] = ErrorMap(error, direction, terms)
            else:
                kinks = self.kinks if box.tag == "derivative" else None
                result = Translation(self.graph, values, kinks)(expr)
            order, term = parts(result)
            if term.op not in ("number", "variable") and term not in values:
                self.origins.setdefault(term, (box, k, values))
            for value, facts in zip(values, box.domains, strict=False):
                if facts:
                    term = with_assumptions(term, as_term(value), facts)
            return from_parts(order, term)

        if any(arg.ndim for arg in args):
            return map_entries(entry, *args)
        return exact_array(entry(*(arg.item() for arg in args)))

    def _error_of(self, box: Formula, direction: Direction) -> int | None:
        """Return the position of the claim's error whose map in this direction the box is."""
        for position, error in enumerate(self.claim.errors):
            if _is_error_map_box(box, error, direction):
                return position
        return None


class CoordinateReading(Reading):
    """The reading with a value for each coordinate. An abstract wire has one for its vector."""

    in_coordinates = True

    def shape(self, wire: Wire) -> Shape:
        return wire.shape

    def _array_operation(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        graph = self.graph
        if type(box) is Contract:

            def total(*terms: Value) -> Value:
                return extended.add(terms) if terms else graph.zero

            return [box.of_objects(total, lambda *pair: extended.multiply(pair), *args)]
        is_abstract = any(wire.kind == "abstract" for wire in box.sources + box.targets)
        if isinstance(box, Arbitrary | ArbitraryReverse) and is_abstract:
            return self._tensor_terms(box, args)
        if type(box) is Take or type(box) is Scatter:
            return [self._take_or_scatter(box, args)]
        if isinstance(box, MatrixFunction):
            return [self._matrix_function(box, [map_entries(as_term, arg) for arg in args])]
        translate = Translation(graph, flatten_arrays(args))
        results = [map_entries(translate, result) for result in in_slots(box)]
        if isinstance(box, Reduction) and box.sources[0].size == box.targets[0].size:
            # The softmax of one entry is 1, but only if that entry has a value.
            return [
                map_entries(extended.depending_on, results[0], args[0].reshape(results[0].shape))
            ]
        return results

    def _matrix_function(self, box: MatrixFunction, args: list[Array]) -> Array:
        """Return an inverse, a solution or a function of a determinant, by cofactors."""
        if isinstance(box, Inverse | Solve):
            inverse = inverses(args[0])
            return inverse @ args[1] if isinstance(box, Solve) else inverse
        formula = of_determinant(box)
        return map_entries(lambda d: Translation(self.graph, [d])(formula), determinants(args[0]))

    def _take_or_scatter(self, box: Take | Scatter, args: list[Array]) -> Array:
        """Return the output of a box whose further arguments are indices.

        Indices that are all numbers in range are used directly. Otherwise the box's exact meaning
        is a sum of entries, each times an indicator that the index names it.
        """
        slots = unflatten_arrays(
            map(slot, range(sum(arg.size for arg in args))), (a.shape for a in args)
        )
        whole = box.sources[0] if type(box) is Take else box.targets[0]
        indices = [
            (as_term(i), n) for n, a in zip(whole.shape, args[1:], strict=False) for i in a.flat
        ]
        if all(index.op == "number" and -n <= index.label < n for index, n in indices):
            slots[1:] = [
                map_entries(lambda index: sp.Rational(index.label), arg) for arg in args[1:]
            ]
        translate, zero = Translation(self.graph, flatten_arrays(args)), self.graph.zero

        def chosen(product: sp.Expr) -> Value:
            """Read an entry times an indicator as a switch: an entry not taken needs no value."""
            if not product.is_Mul:
                return translate(product)
            entry, indicator = sorted(product.args, key=lambda factor: factor.is_Piecewise)
            return extended.switch(translate(indicator), zero, zero, zero, translate(entry))

        sums = box.exact(*slots)[0]
        return map_entries(
            lambda total: extended.add(list(map(chosen, sp.Add.make_args(total)))), sums
        )


@lru_cache(maxsize=64)
def in_slots(box: Primitive) -> Sequence[Any]:
    """Return a primitive's exact outputs, with a slot for each coordinate that goes in."""
    slots = map(slot, range(sum(wire.size for wire in box.sources)))
    return box.exact(*unflatten_arrays(slots, (wire.shape for wire in box.sources)))


@memoised
def _outputs_with_derivatives(wiring: Wiring) -> list[bool]:
    """Return for each output whether it depends on a box that the differentiator made."""

    def apply(box: Box, args: list[bool]) -> list[bool]:
        boxes = boxes_in(box.cell) if type(box) is Scan else [box]
        is_made = any(type(each) is Formula and each.tag == "derivative" for each in boxes)
        return [is_made or any(args)] * len(box.targets)

    return wiring.flat.run([False] * wiring.n_sources, apply)


def _counts_below(index: Term, length: Length) -> bool:
    """Return whether an index is arange(n) for an n ≤ length, perhaps rearranged."""
    while index.op == "box" and index.label.box.movement == "selects" and len(index.args) == 1:
        index = index.args[0]
    box = index.label.box if index.op == "box" else None
    return type(box) is Arange and is_less(box.wire.size - 1, length)


def _map_kind(
    change: Callable[[Any], Value], kind: str, arrays: list[Array], wires: Sequence[Wire]
) -> list[Array]:
    """Apply `change` to the entries of those arrays whose wire is of this kind."""
    return [
        map_entries(change, array) if wire.kind == kind else array
        for array, wire in zip(arrays, wires, strict=True)
    ]


def _floor(term: Term) -> Term:
    return function("floor", term)


def _is_error_map_box(box: Formula, error: ErrorFunction, direction: Direction) -> bool:
    """Return whether a box is exactly the error's map in this direction.

    Such a box holds the error's formula without the slots that it does not use, and has no spare
    port. The formula must use its second argument.
    """
    formula = error_formula(error, direction)
    used = used_slots(formula)
    return (
        used[-1:] == [1]
        and len(box.sources) == len(used)
        and box.exprs == (_renumber_slots(formula),)
    )


@lru_cache(maxsize=256)
def _renumber_slots(expr: sp.Expr) -> sp.Expr:
    """Renumber the slots that an expression uses as 0, 1, …."""
    return expr.xreplace({slot(old): slot(new) for new, old in enumerate(used_slots(expr))})
