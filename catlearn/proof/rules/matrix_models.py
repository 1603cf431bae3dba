"""Models in matrices: checking one against a problem, describing it, and seeking a small one.

The search tries a few *worlds*, each a class of matrices with one dimension for all wires. In each
it gives the boxes values from short lists by backtracking. All its arithmetic is exact.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.expansions import Dot, dot_family
from catlearn.diagram.generators import Cap, Cup, Dagger, generator_of
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.errors import LimitError, shorten
from catlearn.proof.rules.candidates import WORLDS, Candidate, World, list_candidates
from catlearn.proof.rules.model_problem import Law, Model, Problem
from catlearn.semantics import Tensor
from catlearn.semantics.base import BaseMatrix, Combine
from catlearn.semantics.comparison import Comparison, compare
from catlearn.semantics.entries import conjugate, has_symbols

_MOST_WORK = 1_500  # boxes evaluated in each world
_MOST_ENTRIES = 1_300  # of a box or a side, in a world that is tried
_SYMBOLIC_COST = 4  # of a box with entries of sympy's, beside one of integers
_MOST_UNKNOWNS = 40


@final
class Evaluator:
    """Evaluates the sides of laws in one class of matrices, with these dimensions."""

    def __init__(self, category: type[BaseMatrix], dimension: Callable[[Wire], int]) -> None:
        self.category, self.dimension = category, dimension
        self._plans: dict[Hashable, Combine] = {}

    def value(self, side: Wiring, arrays: Mapping[Box, Array], is_relation: bool) -> BaseMatrix:
        """Return the matrix of `side`, in which a box that is not in `arrays` is structure."""
        boxes = tuple(dict.fromkeys(step.box for step in side.steps if step.box in arrays))
        if (side, boxes) not in self._plans:
            self._plans[side, boxes] = self.category._plan(side, self.dimension, boxes)
        value = self.category._compute(self._plans[side, boxes], [arrays[box] for box in boxes])
        if is_relation and value.array.dtype != bool:
            return self.category(value.array != 0)
        return value

    def check(self, law: Law, arrays: Mapping[Box, Array], is_relation: bool) -> Comparison:
        """Return whether a law holds of these matrices."""
        left, right = (self.value(side, arrays, is_relation) for side in (law.lhs, law.rhs))
        return compare(left._value, right._value, law.relation)

    def describe(
        self, problem: Problem, arrays: Mapping[Box, Array], is_relation: bool, opening: str
    ) -> Model:
        """Return the model of these matrices, which break the claim. `opening` introduces them."""
        claim = problem.claims[0]
        values = (self.value(side, arrays, is_relation).array for side in (claim.lhs, claim.rhs))
        found = self.check(claim, arrays, is_relation)
        left, right = (value.item(found.position) for value in values)
        named = {_label(box): array for box, array in arrays.items()}
        listed = "; ".join(f"{name} = {_format(array)}" for name, array in named.items())
        is_exact = all(array.dtype.kind not in "fc" for array in arrays.values())
        how = "exactly" if is_exact else "to within rounding"
        margin = "" if is_exact else ", which is over a thousand times what rounding explains"
        others = " No other pairing of the parameters helps." if len(problem.claims) > 1 else ""
        row, column = found.position
        return Model(
            f"{opening}{', with ' if listed else ''}{shorten(listed, 600)}. Every rule holds "
            f"{how}, and in row {row}, column {column} the left side has {left} and the right "
            f"{right}{margin}.{others}",
            boxes=named,
            inputs=found.position,
            lhs=left,
            rhs=right,
        )


def _label(box: Box) -> str:
    if isinstance(box, Dot):
        return f"{box.name}({len(box.sources)} → {len(box.targets)}, {box.wire.name or box.wire})"
    return box.caption


def _format(array: Array) -> str:
    if array.size > 100:
        return f"a {array.shape[0]}×{array.shape[1]} matrix"
    return str((array.astype(int) if array.dtype == bool else array).tolist())


def is_nonnegative(array: Array) -> bool:
    """Return whether no entry can be negative, so that products with it keep the order."""
    if array.dtype == object:
        return all(sp.sympify(x, strict=True).is_nonnegative for x in array.flat)
    return array.dtype.kind != "c" and bool((array >= 0).all())


def find_matrix_model(problem: Problem, worlds: Sequence[World] = WORLDS) -> Model | None:
    """Seek a model among small matrices, stochastic ones and relations."""
    for world in worlds:
        with suppress(LimitError):
            if (model := _Search(problem, world).run()) is not None:
                return model
    return None


class _Condition(NamedTuple):
    """A law that must hold, or must fail, and the unknowns that it depends on."""

    law: Law
    must_hold: bool
    unknowns: list[Hashable]


def _unknown_of(box: Box) -> Hashable:
    """Return what a choice is made for: a family of dots, or a generator and its dagger."""
    if isinstance(box, Dot):
        return dot_family(box)
    return (generator_of(box) or box).skeleton


@final
class _Search:
    """The search for a model in one world."""

    def __init__(self, problem: Problem, world: World) -> None:
        self._problem, self._world = problem, world
        self._evaluator = Evaluator(world.category, lambda _: world.dimension)
        self._members: dict[Hashable, list[Box]] = {}
        for box in problem.boxes:
            if not isinstance(box, Cup | Cap):
                self._members.setdefault(_unknown_of(box), []).append(box)
        self._conditions = [self._condition(law, True) for law in problem.rules]
        self._conditions += [self._condition(law, False) for law in problem.claims]
        self._chosen: dict[Hashable, int] = {}  # the number of each unknown's candidate
        self._arrays: dict[Box, Array] = {}
        self._known: dict[Hashable, bool] = {}  # whether a condition is met, by the choices for it
        self._work = 0

    def _condition(self, law: Law, must_hold: bool) -> _Condition:
        unknowns = (_unknown_of(box) for box in law.boxes if not isinstance(box, Cup | Cap))
        return _Condition(law, must_hold, list(dict.fromkeys(unknowns)))

    def run(self) -> Model | None:
        """Return a model, or None if none is found within the budget."""
        if not self._fits():
            return None
        # The unknowns of the simplest conditions come first, so that bad choices fail early.
        conditions = sorted(self._conditions, key=lambda each: len(each.unknowns))
        order = list(dict.fromkeys(unknown for each in conditions for unknown in each.unknowns))
        due: list[list[_Condition]] = [[] for _ in range(len(order) + 1)]
        for each in conditions:
            due[max((order.index(unknown) + 1 for unknown in each.unknowns), default=0)].append(
                each
            )
        has_daggers = any(type(box) is Dagger for box in self._problem.boxes)
        candidates = [
            list_candidates(self._members[unknown][0], self._world, k, has_daggers=has_daggers)
            for k, unknown in enumerate(order)
        ]
        if self._extend(order, candidates, due) is not None:
            return None
        world = self._world
        return self._evaluator.describe(self._problem, self._arrays, world.is_relation, world.words)

    def _fits(self) -> bool:
        """Return whether this world has the structure, and the matrices would be small."""
        category, problem = self._world.category, self._problem
        if category is not Tensor and not all(
            generator_of(box) or category._has_structure(box) for box in problem.boxes
        ):
            return False
        ends = [(box.sources, box.targets) for box in problem.boxes]
        ends += [(side.source_types, side.target_types) for side in problem.sides]
        sizes = (
            [category._join([self._world.dimension] * len(end)) for end in each] for each in ends
        )
        return len(self._members) <= _MOST_UNKNOWNS and all(
            m * n <= _MOST_ENTRIES for m, n in sizes
        )

    def _extend(
        self,
        order: Sequence[Hashable],
        candidates: Sequence[Sequence[Candidate]],
        due: Sequence[Sequence[_Condition]],
    ) -> set[Hashable] | None:
        """Choose the remaining unknowns. Return None on success, or the unknowns that are to blame.

        An unknown that is not to blame is not tried again, since no value of it could help.
        """
        depth = len(self._chosen)
        for condition in due[depth]:
            if not self._is_met(condition):
                return set(condition.unknowns)
        if depth == len(order):
            return None
        unknown, blamed = order[depth], set[Hashable]()
        for _ in self._choices(unknown, candidates[depth]):
            found = self._extend(order, candidates, due)
            if found is None:
                return None
            if unknown not in found:
                blamed = found
                break
            blamed |= found - {unknown}
        self._chosen.pop(unknown, None)
        return blamed

    def _choices(self, unknown: Hashable, candidates: Sequence[Candidate]) -> Iterator[None]:
        """Give the boxes of an unknown the values of each candidate in turn."""
        for number, candidate in enumerate(candidates):
            self._work += 1
            if self._work > _MOST_WORK:
                return
            arrays = {box: _array_of(box, candidate) for box in self._members[unknown]}
            given = {box: array for box, array in arrays.items() if array is not None}
            if self._problem.is_ordered and not all(map(is_nonnegative, given.values())):
                continue
            for box in arrays:
                self._arrays.pop(box, None)
            self._arrays.update(given)
            self._chosen[unknown] = number
            yield

    def _is_met(self, condition: _Condition) -> bool:
        law = condition.law
        key = law, *(self._chosen[unknown] for unknown in condition.unknowns)
        if key not in self._known:
            is_slow = any(has_symbols(self._arrays[b]) for b in law.boxes if b in self._arrays)
            count = len(law.lhs.steps) + len(law.rhs.steps)
            self._work += count * (_SYMBOLIC_COST if is_slow else 1)
            found = self._evaluator.check(law, self._arrays, self._world.is_relation)
            self._known[key] = found.holds is condition.must_hold
        return self._known[key]


def _array_of(box: Box, candidate: Candidate) -> Array | None:
    if type(box) is not Dagger:
        return candidate(box)
    original = candidate(box.original)
    return None if original is None else conjugate(np.transpose(original))
