"""Models of some rules in which two diagrams of `Free` differ. One is a reason that they differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Wiring
from catlearn.errors import shorten

Pair = tuple[Wiring, Wiring]
Tables = dict[tuple[Box, tuple[int, ...]], tuple[int, ...]]

_MOST_POINTS = 3_000  # of the inputs of all equations
_MOST_EVALUATIONS = 400_000


class Model(NamedTuple):
    description: str
    boxes: dict[str, Any]  # by name, a weight or a table
    inputs: tuple[int, ...]
    lhs: Any
    rhs: Any


def by_counting(claim: Pair, rules: Sequence[Pair], boxes: Sequence[Box]) -> Model | None:
    """Weights for the boxes, whose total no rule changes."""

    def counts(side: Wiring) -> sp.Matrix:
        found = Counter(step.box for step in side.flat.steps)
        return sp.Matrix([[found[box] for box in boxes]])

    changes = [sp.zeros(1, len(boxes)), *(counts(left) - counts(right) for left, right in rules)]
    for weights in sp.Matrix.vstack(*changes).nullspace() if 0 < len(boxes) <= 100 else ():
        weights *= sp.ilcm(1, *(weight.q for weight in weights))
        left, right = (int((counts(side) * weights)[0]) for side in claim)
        if left != right:
            named = {box.name: int(w) for box, w in zip(boxes, weights, strict=True) if w}
            listed = ", ".join(f"{weight} for each {name}" for name, weight in named.items())
            return Model(
                f"Count {listed}. No rule changes the total, which is {left} on the left and "
                f"{right} on the right.",
                *(named, (), left, right),
            )
    return None


def in_finite_sets(claim: Pair, rules: Sequence[Pair], size: int) -> Model | None:
    """Each wire is a set of that size, and each box a function, whose table is found by trial."""
    if sum(size**left.n_sources for left, _ in (claim, *rules)) > _MOST_POINTS:
        return None
    laws = [(pair, x) for pair in rules for x in product(range(size), repeat=pair[0].n_sources)]
    budget = iter(range(_MOST_EVALUATIONS))

    def completions(tables: Tables, x: tuple[int, ...]) -> Iterator[Tables]:
        """Fill in the first entry that is needed, until the sides differ and every law holds."""
        missing = None
        for (pair, point), is_law in [((claim, x), False), *((law, True) for law in laws)]:
            if next(budget, None) is None:
                return
            try:
                if (_value(pair[0], tables, point) == _value(pair[1], tables, point)) != is_law:
                    return
            except KeyError as needed:
                missing = missing or needed.args[0]
        if missing is None:
            yield tables
            return
        for outputs in product(range(size), repeat=len(missing[0].targets)):
            yield from completions({**tables, missing: outputs}, x)

    # The names of elements do not matter, so only points that bring them in in order are tried.
    for x in product(range(size), repeat=claim[0].n_sources):
        is_in_order = list(dict.fromkeys(x)) == list(range(len(set(x))))
        if is_in_order and (tables := next(completions({}, x), None)) is not None:
            return _described(claim, tables, x, size)
    return None


def _value(wiring: Wiring, tables: Tables, x: tuple[int, ...]) -> list[int]:
    return wiring.flat.run(x, lambda box, args: tables[box, tuple(args)])


def _described(claim: Pair, tables: Tables, x: tuple[int, ...], size: int) -> Model:
    def shown(values: Sequence[int]) -> str:
        return str(values[0]) if len(values) == 1 else f"({', '.join(map(str, values))})"

    named: dict[str, Any] = {}
    for (box, args), outputs in sorted(tables.items(), key=lambda e: (e[0][0].name, e[0][1])):
        named.setdefault(box.name, {})[args] = outputs
    listed = "; ".join(
        f"{name}: " + ", ".join(f"{shown(a)} ↦ {shown(b)}" for a, b in table.items())
        for name, table in named.items()
    )
    left, right = (tuple(_value(side, tables, x)) for side in claim)
    return Model(
        f"Let each wire be the numbers below {size}, with {shorten(listed, 600) or 'any boxes'}. "
        f"Every rule holds, and at {shown(x)} the left side gives {shown(left)} and the right "
        f"{shown(right)}.",
        *(named, x, left, right),
    )
