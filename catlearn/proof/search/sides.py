"""The two sides of a claim, read into one graph with their parameters matched up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, final

import numpy as np

from catlearn.categories.functor import Descent
from catlearn.diagram.builder import restrict
from catlearn.diagram.equality import parameter_permutation
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.wiring import unique_names
from catlearn.frontend.naming import declared_names
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.morphism.base import Morphism
from catlearn.morphism.formulas import Map, Names, source_names
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.base import Array
from catlearn.primitives.scalar.symbols import coordinate
from catlearn.proof.search.graph import Node
from catlearn.proof.search.reading import Reading, operations, shaped
from catlearn.run.exact import symbols_for

# For each parameter of the left side, its place on the right: by wire, or by coordinate.
Order = tuple[int, ...]


class Output(NamedTuple):
    """One wire, or one coordinate, of what a map returns."""

    method: str
    name: str
    position: tuple[int, ...]  # the wire, and then the index within it
    wire: Wire  # the type of what its nodes stand for
    left: Node
    right: Node

    @property
    def kind(self) -> str:
        return self.wire.kind


class Matched(NamedTuple):
    reading: Reading
    sources: list[Array]  # the variables, as the left side takes them
    outputs: list[Output]
    params: tuple[list[Node], list[Node]]  # of each side, in its own order

    @property
    def roots(self) -> list[Node]:
        return [node for output in self.outputs for node in (output.left, output.right)]


@final
class Sides:
    def __init__(self, lhs: Morphism, rhs: Morphism, errors: Sequence[ErrorFunction] = ()) -> None:
        self._named_errors = errors
        self.morphisms = lhs, rhs
        self.maps = lhs._maps(), rhs._maps()
        self.names = _names(*self.maps)
        self.params: tuple[Wires, ...] = tuple(maps[0].wiring.param_types for maps in self.maps)

    @cached_property
    def errors(self) -> list[ErrorFunction]:
        """Those whose maps may be among the boxes. The arbitrary error is always one."""
        wirings = (wiring for side in self.morphisms for wiring in side._wiring.nested())
        boxes = (step.box for wiring in wirings for step in wiring.steps)
        used = (box.error for box in boxes if type(box) is Descent)
        return list(dict.fromkeys([*used, *self._named_errors, ErrorFunction.arbitrary()]))

    @cached_property
    def operations(self) -> int:
        return sum(operations(each.wiring) for maps in self.maps for each in maps)

    @property
    def dimensions(self) -> list[Counter[str]]:
        """For each side, how many parameter coordinates it has of each kind."""
        counts: list[Counter[str]] = [Counter(), Counter()]
        for count, wires in zip(counts, self.params, strict=True):
            for wire in wires:
                count[repr(wire.with_shape(()))] += wire.size
        return [+count for count in counts]

    @property
    def updates_match_params(self) -> bool:
        """False for parametric lenses with one-way parameter wires, which are never permuted."""
        return all(
            each.wiring.target_types == params
            for maps, params in zip(self.maps, self.params, strict=True)
            for each in maps
            if each.method == "update"
        )

    def wire_orders(self) -> list[Order]:
        """Likely ways to match whole parameter wires, the likeliest first."""
        left, right = self.params
        found: list[Order | None] = [tuple(range(len(left))) if left == right else None]
        if len(left) > 1 and Counter(left) == Counter(right) and self.updates_match_params:
            forward = (restrict(maps[0].wiring, slice(None)) for maps in self.maps)
            found.insert(0, parameter_permutation(*forward))
            found.insert(0, parameter_permutation(*(side._wiring for side in self.morphisms)))
            found.append(matched_by_label(left, right))
        return [order for order in dict.fromkeys(found) if order is not None]

    def coordinate_order(self, wires: Order | None) -> Order:
        """`wires` coordinate by coordinate, or else the first order that matches their kinds."""
        if wires is None:
            return matched_by_label(*map(self.kinds, (0, 1)))
        starts = list(accumulate((wire.size for wire in self.params[1]), initial=0))
        return tuple(k for wire in wires for k in range(starts[wire], starts[wire + 1]))

    def coordinate_names(self, side: int) -> list[str]:
        names = self.maps[side][0].wiring.param_names
        arrays = map(symbols_for, names, self.params[side])
        return [symbol.name for array in arrays for symbol in array.flat]

    def kinds(self, side: int) -> list[object]:
        """What each parameter coordinate of a side carries."""
        return [wire.with_shape(()) for wire in self.params[side] for _ in range(wire.size)]

    def read(self, reading: Reading, order: Order | None) -> Matched:
        """With no `order`, the right side has parameters of its own, and updates go unmatched."""
        count, widest = len(self.params[0]), self.maps[0][-1].wiring
        named = zip(self.names.sources, widest.source_types, strict=True)
        sources = [reading.variables(k, name, wire) for k, (name, wire) in enumerate(named)]
        mine = _flat(sources[:count])
        if order is None:
            own = enumerate(self.params[1], len(sources))
            theirs = _flat([reading.variables(k, "q", wire) for k, wire in own])
        else:
            theirs = [node for _, node in sorted(zip(order, mine, strict=True))]
        given = shaped(theirs, map(reading.shape, self.params[1])) + sources[count:]

        outputs = []
        for left, right in zip(*self.maps, strict=True):
            values = reading.outputs(left.wiring, sources)
            others = _flat(reading.outputs(right.wiring, given))
            if left.method == "update" and order is not None and self.updates_match_params:
                others = [others[place] for place in order]
            partners = iter(others)
            for k, (name, array) in enumerate(zip(self._labels(left), values, strict=True)):
                wire = left.wiring.target_types[k]
                part = wire.with_shape(wire.shape[array.ndim :])
                for index in np.ndindex(array.shape):
                    where = left.method, coordinate(name, index), (k, *index), part
                    outputs.append(Output(*where, array.item(*index), next(partners)))
        return Matched(reading, sources, outputs, (mine, theirs))

    def _labels(self, each: Map) -> Sequence[str]:
        if each.method == "update" and len(self.names.params) > 1 and self.updates_match_params:
            return [f"U[{name}]" for name in self.names.params]
        # "I = J(q, I(p, a))" would use one letter for two things.
        is_taken = any(
            step.box.name == each.letter
            for step in each.wiring.steps
            if type(step.box) is Arbitrary
        )
        return unique_names([each.method if is_taken else each.letter] * len(each.wiring.outputs))


def _names(left: Sequence[Map], right: Sequence[Map]) -> Names:
    """The left side's names, but with inputs named by a side that names them all, or else a."""
    names, forward = source_names(left), left[0].wiring
    declared = (declared_names(maps[0].wiring)[maps[0].wiring.n_params :] for maps in (left, right))
    complete = (each for each in declared if all(each) and len(set(each)) == len(each))
    inputs = unique_names(next(complete, ["a"] * forward.n_inputs))
    # A parameter that is named after its space P is a point p of that space.
    spaces = zip(names.params, forward.param_types, strict=True)
    params = tuple(n.lower() if w.name and n.startswith(w.name) else n for n, w in spaces)
    others = names.taken - set(names.sources)
    chosen = Names(params, inputs, names.targets, names.taken | {*params, *inputs})
    is_clear = len(set(chosen.sources) - others) == len(chosen.sources)
    return chosen if is_clear else names


def matched_by_label(left: Sequence[object], right: Sequence[object]) -> Order:
    """Each item of `left` goes to the first unused equal item of `right`."""
    places: dict[object, list[int]] = {}
    for place in reversed(range(len(right))):
        places.setdefault(right[place], []).append(place)
    return tuple(places[label].pop() for label in left)


def _flat(arrays: Sequence[Array]) -> list[Node]:
    return [node for array in arrays for node in array.flat]
