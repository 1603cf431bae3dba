"""Refuting an equation between diagrams of `Free`, by a model of the rules in which it fails.

A *model* gives each box a meaning under which every rule holds. Rewriting cannot change a diagram's
value in a model, so two diagrams with different values are not equal by the rules.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.generators import Generator
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, shorten
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rewrites import ByRules

Pair = tuple[Wiring, Wiring]  # the two sides of an equation
Tables = dict[tuple[Box, tuple[int, ...]], tuple[int, ...]]  # outputs, by box and inputs

_MOST_BOXES = 100  # that weights are sought for
_MOST_POINTS = 3_000  # of the inputs of all equations
_MOST_EVALUATIONS = 400_000


class Model(NamedTuple):
    """A model in words and as data, with the inputs at which the two sides' values differ."""

    description: str
    boxes: dict[str, Any]  # by name, a weight or a table
    inputs: tuple[int, ...]
    lhs: Any
    rhs: Any


def read_models(given: Any, claim: Statement) -> list[Any]:
    """Return the functors in the `models` of `prove`."""
    functors = list(given) if isinstance(given, list | tuple) else [given]
    if functors:
        raise InputError("models= takes functors into a category that can tell morphisms apart.")
    return functors


def find_model(subject: ByRules, functors: Sequence[Any]) -> Model | None:
    """Seek a model of the rules, and of the structure, in which the two sides differ."""
    boxes = subject.boxes()
    if any(type(box) is not Generator or box.args for box in boxes):
        return None
    claim = subject.claim.lhs._wiring, subject.claim.rhs._wiring
    rules = [(rule.lhs._wiring, rule.rhs._wiring) for rule in subject.rules]
    return (
        find_counting_model(claim, rules, boxes)
        or find_finite_model(claim, rules, 2)
        or find_finite_model(claim, rules, 3)
    )


def find_counting_model(claim: Pair, rules: Sequence[Pair], boxes: Sequence[Box]) -> Model | None:
    """Seek a weight for each box, so that no rule changes a total but the sides' totals differ."""

    def counts(side: Wiring) -> sp.Matrix:
        found = Counter(step.box for step in side.flat.steps)
        return sp.Matrix([[found[box] for box in boxes]])

    if not 0 < len(boxes) <= _MOST_BOXES:
        return None
    changes = [sp.zeros(1, len(boxes)), *(counts(left) - counts(right) for left, right in rules)]
    for weights in sp.Matrix.vstack(*changes).nullspace():
        weights *= sp.ilcm(1, *(weight.q for weight in weights))
        left, right = (int((counts(side) * weights)[0]) for side in claim)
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


def find_finite_model(claim: Pair, rules: Sequence[Pair], size: int) -> Model | None:
    """Seek a model in which each wire is a set of `size` elements, and each box a function.

    The functions' tables are filled in by backtracking, within a fixed budget of evaluations.
    """
    if sum(size**left.n_sources for left, _ in (claim, *rules)) > _MOST_POINTS:
        return None
    laws = [(pair, x) for pair in rules for x in product(range(size), repeat=pair[0].n_sources)]
    budget = iter(range(_MOST_EVALUATIONS))

    def completions(tables: Tables, x: tuple[int, ...]) -> Iterator[Tables]:
        """Yield each extension of `tables` in which the sides differ at `x` and the laws hold."""
        missing = None
        for (pair, point), is_law in [((claim, x), False), *((law, True) for law in laws)]:
            if next(budget, None) is None:
                return
            try:
                are_equal = _evaluate(pair[0], tables, point) == _evaluate(pair[1], tables, point)
            except KeyError as needed:
                missing = missing or needed.args[0]
                continue
            if are_equal != is_law:
                return
        if missing is None:
            yield tables
            return
        box, _ = missing
        for outputs in product(range(size), repeat=len(box.targets)):
            yield from completions({**tables, missing: outputs}, x)

    for x in _points_up_to_renaming(size, claim[0].n_sources):
        if (tables := next(completions({}, x), None)) is not None:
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
    return wiring.flat.run(x, lambda box, args: tables[box, tuple(args)])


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
