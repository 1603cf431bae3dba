"""Models in which a diagram is a count of its boxes, or a function between small sets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.generators import Generator, Merge, generator_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import shorten
from catlearn.proof.rules.model_problem import Model, Problem, laws_of

Pair = tuple[Wiring, Wiring]  # the two sides of an equation
Tables = dict[tuple[Box, tuple[int, ...]], tuple[int, ...]]  # outputs, by box and inputs

_MOST_BOXES = 100  # that weights are sought for
_MOST_POINTS = 3_000  # of the inputs of all equations
_MOST_EVALUATIONS = 30_000


class _Condition(NamedTuple):
    """That two sides agree at a point, or that they do not."""

    sides: Pair
    point: tuple[int, ...]
    must_hold: bool
    needed: Any = None  # the key of the entry of a table for want of which it is undecided


def find_counting_model(problem: Problem) -> Model | None:
    """Seek a weight for each box, so that no rule changes a total but the sides' totals differ.

    Structure weighs nothing. Neither a box's arguments nor its dagger change its weight.
    """

    def generators(side: Wiring) -> list[Box]:
        found = (generator_of(step.box) for step in side.steps)
        return [box.skeleton for box in found if box]

    def counts(side: Wiring) -> sp.Matrix:
        found = Counter(generators(side))
        return sp.Matrix([[found[box] for box in boxes]])

    boxes = list(dict.fromkeys(box for side in problem.sides for box in generators(side)))
    if not 0 < len(boxes) <= _MOST_BOXES:
        return None
    claim = problem.claims[0]
    changes = [sp.zeros(1, len(boxes)), *(counts(r.lhs) - counts(r.rhs) for r in problem.rules)]
    for weights in sp.Matrix.vstack(*changes).nullspace():
        weights *= sp.ilcm(1, *(weight.q for weight in weights))
        left, right = (int((counts(side) * weights)[0]) for side in (claim.lhs, claim.rhs))
        if claim.relation == "<=" and left < right:
            weights, left, right = -weights, -left, -right
        if left != right:
            named = {box.name: int(w) for box, w in zip(boxes, weights, strict=True) if w}
            listed = ", ".join(f"{weight} for each {name}" for name, weight in named.items())
            return Model(
                f"Count {listed}. No rule changes the total, which is {left} on the left and "
                f"{right} on the right.",
                boxes=named,
                inputs=(),
                lhs=left,
                rhs=right,
            )
    return None


def find_finite_model(problem: Problem, size: int) -> Model | None:
    """Seek a model in which each wire is a set of `size` elements, and each box a function.

    The functions' tables are filled in by backtracking, within a fixed budget of evaluations.
    A copy copies, and a box has one table whatever its arguments.
    """
    sums = [box for box in problem.boxes if type(box) is Merge]
    has_tables = all(isinstance(box, Generator | Copy | Merge) for box in problem.boxes)
    # Equality is an order too, so a model of equations is one of inequalities.
    laws_of_sums = [law for box in sums for law in laws_of(box)]
    rules = [(law.lhs, law.rhs) for law in (*problem.rules, *dict.fromkeys(laws_of_sums))]
    if not has_tables or len(problem.claims) > 1:
        return None
    claim = problem.claims[0].lhs, problem.claims[0].rhs
    if sum(size**left.n_sources for left, _ in (claim, *rules)) > _MOST_POINTS:
        return None
    budget = iter(range(_MOST_EVALUATIONS))

    def completions(tables: Tables, conditions: list[_Condition]) -> Iterator[Tables]:
        """Yield each extension of `tables` that meets the conditions.

        One that waits for an entry of a table is looked at again only when that entry is there.
        """
        waiting = []
        for condition in conditions:
            (left, right), point, must_hold, needed = condition
            if needed is not None and needed not in tables:
                waiting.append(condition)
                continue
            if next(budget, None) is None:
                return
            try:
                if (_evaluate(left, tables, point) == _evaluate(right, tables, point)) != must_hold:
                    return
            except KeyError as missing:
                waiting.append(condition._replace(needed=missing.args[0]))
        if not waiting:
            yield tables
            return
        entry = waiting[0].needed
        for outputs in product(range(size), repeat=len(entry[0].targets)):
            yield from completions({**tables, entry: outputs}, waiting)

    laws = [
        _Condition(pair, x, must_hold=True)
        for pair in rules
        for x in product(range(size), repeat=pair[0].n_sources)
    ]
    for x in _points_up_to_renaming(size, claim[0].n_sources):
        conditions = [_Condition(claim, x, must_hold=False), *laws]
        if (tables := next(completions({}, conditions), None)) is not None:
            return _describe_tables(claim, tables, x, size)
    return None


def _points_up_to_renaming(size: int, length: int) -> Iterator[tuple[int, ...]]:
    """Yield the tuples whose elements first appear as 0, 1, 2 and so on.

    Any other tuple is one of these with the elements renamed, which changes nothing in a model.
    """
    for x in product(range(size), repeat=length):
        if list(dict.fromkeys(x)) == list(range(len(set(x)))):
            yield x


def _evaluate(wiring: Wiring, tables: Tables, x: tuple[int, ...]) -> list[int]:
    """Return the outputs at `x`. A missing entry of a table raises KeyError with its key."""
    return wiring.flat.run(x, lambda box, args: tables[box.skeleton, tuple(args)])


def _describe_tables(claim: Pair, tables: Tables, x: tuple[int, ...], size: int) -> Model:
    """Return the model that has these tables, in which the sides differ at `x`."""

    def shown(values: Sequence[int]) -> str:
        return str(values[0]) if len(values) == 1 else f"({', '.join(map(str, values))})"

    named: dict[str, Any] = {}
    for (box, args), outputs in sorted(tables.items(), key=lambda e: (e[0][0].name, e[0][1])):
        named.setdefault(box.name, {})[args] = outputs
    listed = "; ".join(
        f"{name}: " + ", ".join(f"{shown(a)} ↦ {shown(b)}" for a, b in table.items())
        for name, table in named.items()
    )
    left, right = (tuple(_evaluate(side, tables, x)) for side in claim)
    return Model(
        f"Let each wire be the numbers below {size}, with {shorten(listed, 600) or 'any boxes'}. "
        f"Every rule holds, and at {shown(x)} the left side gives {shown(left)} and the right "
        f"{shown(right)}.",
        boxes=named,
        inputs=x,
        lhs=left,
        rhs=right,
    )
