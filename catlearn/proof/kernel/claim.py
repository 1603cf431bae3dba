"""What is claimed: which maps of two morphisms are equal, at which parameters, and given what.

The *maps* of a morphism are the plain diagrams that it consists of, such as a learner's implement,
update and request. Map 0 is the forward map. The two sides may list their parameters differently,
and an *order* matches them up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, final

import numpy as np

from catlearn._pickles import picklable
from catlearn.build.dims import dims_of, fix_dims, size_conditions
from catlearn.categories.functor import Descent
from catlearn.categories.morphism import Morphism
from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import restrict
from catlearn.diagram.dims import Dim, Length, is_fixed, is_less, normalise_length
from catlearn.diagram.objects import Shape, Wire, Wires
from catlearn.diagram.wiring import Wiring
from catlearn.formulas import Map
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.stated import strip_stated_reverses
from catlearn.proof.kernel import gate
from catlearn.proof.kernel.order import lesser
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.tolerance import AdjustedMaps, identify_constants, rescale_constants

# For each parameter of the left side, its place on the right: by wire, or by coordinate.
Order = tuple[int, ...]
# An inverse rule is named by the map of the error that is applied last.
Direction = Literal["gradient", "inverse"]
Relation = Literal["==", "<="]
# A function that gives the outputs of a plain diagram, and so gives its boxes a meaning.
Run = Callable[[Wiring, Sequence[Array]], list[Array]]


@picklable
@final
@dataclass(frozen=True, eq=False)
class Statement:
    """The claim that each map of `lhs` equals that of `rhs`, or that it is at most that.

    Attributes:
        pairing: The order of parameter wires, if it is fixed. Otherwise a proof may choose one.
        given: A hypothesis. The claim is about the points where all its outputs are nonzero.
        via: A map from the left side's parameters to the right side's, in place of an order.
        tolerance: Constants within this relative distance of each other count as equal.
        other_errors: Errors whose inverse rules a proof may use, beside those of the sides.
        rules: The directions of the inverse rules that a proof may use.
        pinned: Pairs of a left and a right parameter wire, which every order must match.
        exact_constants: Whether a float also counts as the exact constant that it rounds.
        factors: If there are any, the constants are multiplied by these in turn, to see how much
            they matter.
        off_kinks: Whether the claim is only about points where every derivative in it exists.
        relation: "<=" for an inequality. Its parameters have a fixed `pairing`, and it is read as
            the equation lhs = min(lhs, rhs), so nothing that reads `maps` can take it for more.
    """

    lhs: Morphism
    rhs: Morphism
    pairing: Order | None = None
    given: Wiring | None = None
    via: Wiring | None = None
    tolerance: float = 0
    other_errors: tuple[ErrorFunction, ...] = ()
    rules: tuple[Direction, ...] = ("gradient", "inverse")
    pinned: tuple[tuple[int, int], ...] = ()
    exact_constants: bool = False
    factors: tuple[Fraction, ...] = ()
    off_kinks: bool = False
    relation: Relation = "=="

    def __post_init__(self) -> None:
        gate.check_is_not_random(self.via, "via")
        gate.check_is_not_random(self.given, "given")
        for name in ("given", "via"):
            if (wiring := getattr(self, name)) is not None:
                object.__setattr__(self, name, strip_stated_reverses(wiring))

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached properties out of a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _adjusted(self) -> AdjustedMaps:
        maps = _value_maps(self.lhs), _value_maps(self.rhs)
        if self.factors:
            return rescale_constants(*maps, self.factors)
        return identify_constants(*maps, self.tolerance, exact_constants=self.exact_constants)

    @cached_property
    def maps(self) -> tuple[Sequence[Map], Sequence[Map]]:
        """The maps that are claimed equal, on the left and on the right.

        Nearby constants are made equal. In an inequality, the right is the lesser of the sides.
        """
        if self.relation == "==":
            return self._adjusted.maps
        (left,), (right,) = self._adjusted.maps
        require(self.pairing is not None and self.via is None, "the parameters are not paired")
        least = lesser(left.wiring, right.wiring, self.pairing or ())
        return [left], [right._replace(wiring=replace(least, input_names=right.wiring.input_names))]

    @property
    def equal_constants(self) -> list[tuple[Any, Any]]:
        """The pairs of a left and a right constant that the tolerance made equal."""
        return self._adjusted.pairs

    @property
    def params(self) -> tuple[Wires, Wires]:
        """The types of the left side's parameter wires, and of the right side's."""
        return self.maps[0][0].wiring.param_types, self.maps[1][0].wiring.param_types

    @property
    def source_types(self) -> Wires:
        """The left side's parameters, then the inputs, then any targets or changes."""
        return self.maps[0][-1].wiring.source_types

    @property
    def wirings(self) -> list[Wiring]:
        """Every plain diagram of the claim: the maps of both sides, `via` and `given`."""
        found = [*(each.wiring for maps in self.maps for each in maps), self.via, self.given]
        return [wiring for wiring in found if wiring is not None]

    @cached_property
    def dims(self) -> list[Dim]:
        """The symbolic lengths in the claim, sorted by name."""
        return sorted({dim for wiring in self.wirings for dim in dims_of(wiring)}, key=str)

    @cached_property
    def margins(self) -> list[Length]:
        """Polynomials in dims that must be at least 0, so that shapes fit and no axis is empty."""
        if not self.dims:
            return []
        found = set()
        for wiring in self.wirings:
            found |= {each.lhs - each.rhs for each in size_conditions(wiring)}
            wires = {wire for part in wiring.nested() for wire in part.types}
            found |= {n - 1 for wire in wires for n in wire.shape if not is_fixed(n)}
        # Drop those that always hold, and then those that another implies.
        found = {margin for margin in map(normalise_length, found) if not is_less(-1, margin)}
        implied = {a for a in found for b in found - {a} if is_less(b - 1, a)}
        return sorted(found - implied, key=str)

    @cached_property
    def census(self) -> gate.Census:
        """The boxes that are not definite functions, by their meaning."""
        return gate.census(self.wirings)

    @property
    def has_coordinates(self) -> bool:
        """Whether a proof may read the claim coordinate by coordinate.

        With dims, or with an arbitrary permutation, coordinates give only an example of it.
        """
        return not self.dims and "any permutation" not in self.census

    @cached_property
    def unknown_functions(self) -> list[Box]:
        """The opaque boxes that some output depends on. With any, no value of it is known."""
        if "unknown function" not in self.census:
            return []
        live = (restrict(wiring, slice(None)) for wiring in self.wirings)
        return gate.census(live).get("unknown function", [])

    @cached_property
    def movable_params(self) -> list[int]:
        """The left side's parameter wires whose coordinates a relabelling may move."""
        if self.via is not None or self.pairing is not None:
            return []
        fixed = dict(self.pinned)
        return [k for k in range(len(self.params[0])) if k not in fixed]

    def at(self, sizes: Mapping[Dim, int]) -> Statement:
        """Return the claim with these values for its dims."""
        lhs, rhs = (
            side._from_wiring(fix_dims(side._wiring, sizes)) for side in (self.lhs, self.rhs)
        )
        given, via = (
            None if each is None else fix_dims(each, sizes) for each in (self.given, self.via)
        )
        return replace(self, lhs=lhs, rhs=rhs, given=given, via=via)

    @cached_property
    def errors(self) -> list[ErrorFunction]:
        """The errors whose inverse rules a proof may use. Certificates name them by position."""
        used = (error for side in (self.lhs, self.rhs) for error in errors_in(side))
        return list(dict.fromkeys([*used, *self.other_errors, ErrorFunction.arbitrary()]))

    @property
    def updates_match_params(self) -> bool:
        """Whether each update returns wires of the same types as the parameters.

        It is false for parametric lenses with one-way parameter wires, which are never permuted.
        """
        return all(
            each.wiring.target_types == params
            for maps, params in zip(self.maps, self.params, strict=True)
            for each in maps
            if each.method == "update"
        )

    def by_coordinate(self, wires: Order) -> Order:
        """Expand an order of the right side's parameter wires into an order of coordinates."""
        starts = list(accumulate((wire.size for wire in self.params[1]), initial=0))
        return tuple(k for wire in wires for k in range(starts[wire], starts[wire + 1]))

    def allows(self, order: Order, in_coordinates: bool) -> bool:
        """Return whether the parameters may be matched in this order."""
        if self.via is not None:
            return not order
        left, right = (
            _coordinate_types(wires) if in_coordinates else list(wires) for wires in self.params
        )
        if sorted(order) != list(range(len(right))) or [right[k] for k in order] != left:
            return False
        if not self.updates_match_params:
            return self.lhs.params == self.rhs.params and list(order) == sorted(order)
        if self.pairing is None:
            return self._keeps_pinned(order, in_coordinates)
        return order == (self.by_coordinate(self.pairing) if in_coordinates else self.pairing)

    def _keeps_pinned(self, order: Order, in_coordinates: bool) -> bool:
        if not in_coordinates:
            return all(order[mine] == theirs for mine, theirs in self.pinned)
        starts = list(accumulate((wire.size for wire in self.params[0]), initial=0))
        return all(
            order[starts[mine] : starts[mine + 1]] == self.by_coordinate((theirs,))
            for mine, theirs in self.pinned
        )

    def right_params(
        self, run: Run, params: Sequence[Array], order: Order, shapes: Iterable[Shape]
    ) -> list[Array]:
        """Return the right side's parameters, as arrays of these shapes, given the left side's."""
        if self.via is not None:
            return run(self.via, params)
        placed = sorted(zip(order, flatten_arrays(params), strict=True), key=lambda pair: pair[0])
        return unflatten_arrays((entry for _, entry in placed), shapes)

    def compared(
        self, run: Run, k: int, sources: Sequence[Array], theirs: list[Array], order: Order | None
    ) -> Iterator[tuple[tuple[int, ...], Any, Any]]:
        """Run map k of both sides, and return (position, left value, right value) for each entry.

        `sources` are the left side's, and `theirs` are the right side's parameters. A position is
        an output wire and then an index into it. An update returns parameters, so the left side's
        result goes through `via`, or the right side's is put back in the left side's order.
        """
        left, right = (maps[k] for maps in self.maps)
        values = run(left.wiring, sources)
        others = flatten_arrays(run(right.wiring, [*theirs, *sources[len(self.params[0]) :]]))
        if left.method == "update" and self.via is not None:
            values = run(self.via, values)
        elif left.method == "update" and order is not None and self.updates_match_params:
            others = [others[place] for place in order]
        places = [
            (k, *index) for k, array in enumerate(values) for index in np.ndindex(array.shape)
        ]
        return zip(places, flatten_arrays(values), others, strict=True)

    def output_types(self, k: int) -> Wires:
        """Return the types of the outputs of map k, as `compared` lists them."""
        left, right = (maps[k] for maps in self.maps)
        goes_through_via = self.via is not None and left.method == "update"
        return (right if goes_through_via else left).wiring.target_types


def _coordinate_types(wires: Wires) -> list[Wire]:
    """Return a scalar wire for each coordinate of these wires."""
    return [wire.with_shape(()) for wire in wires for _ in range(wire.size)]


def _value_maps(f: Morphism) -> list[Map]:
    """Return the maps of `f` without stated reverse maps, as all derivatives have been taken."""
    return [each._replace(wiring=strip_stated_reverses(each.wiring)) for each in f._maps()]


def errors_in(f: Morphism) -> list[ErrorFunction]:
    """Return the errors that L was given in the making of `f`."""
    boxes = (step.box for wiring in f._wiring.nested() for step in wiring.steps)
    return list(dict.fromkeys(box.error for box in boxes if type(box) is Descent))


def flatten_arrays(arrays: Iterable[Array]) -> list[Any]:
    return [entry for array in arrays for entry in array.flat]


def unflatten_arrays(entries: Iterable[Any], shapes: Iterable[Shape]) -> list[Array]:
    """Deal the entries out, in order, into object arrays of these shapes."""
    remaining = iter(entries)
    arrays = [np.empty(shape, dtype=object) for shape in shapes]
    for array in arrays:
        for index in np.ndindex(array.shape):
            array[index] = next(remaining)
    return arrays
