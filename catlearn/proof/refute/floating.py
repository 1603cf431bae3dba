"""Finding a point that meets a large network's conditions. No equality is ever judged here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import sympy as sp

from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError
from catlearn.primitives.base import Array
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.search.conditions import Condition
from catlearn.proof.search.graph import Node, always_evaluated, below
from catlearn.proof.search.ranges import Range
from catlearn.proof.search.sides import Matched, Sides
from catlearn.proof.search.translation import ELEMENTARY
from catlearn.run.compiler.program import evaluate_numerically

_MARGIN = 1e-9  # that a value keeps from the edge of its range, so that rounding decides nothing
_FLOAT = np.dtype(np.float64)


def hold_in_floats(sides: Sides, matched: Matched, conditions: Sequence[Condition]) -> bool:
    """Whether the conditions, on whole wires, hold at one of a few random points."""
    random = np.random.default_rng(0)
    always = set(always_evaluated(matched.roots))
    needed = [c for c in conditions if c.node in always]
    nodes = below(condition.node for condition in needed)
    wires = zip(matched.sources, sides.maps[0][-1].wiring.source_types, strict=True)
    types = {array.item(): wire for array, wire in wires}
    for low, scale in ((-1, 1), (0.05, 1), (-1, 0.1), (0.05, 0.1)):
        values: dict[Node, Array] = {}
        try:
            with np.errstate(all="ignore"):
                for node in nodes:
                    if node in types:
                        wire = types[node]
                        spread = scale / max(math.prod(wire.shape[1:]), 1) ** (
                            1 if low > 0 else 0.5
                        )
                        drawn = random.uniform(low, 1, wire.shape) * spread
                        values[node] = np.ones(wire.shape) if wire.is_whole else drawn
                    else:
                        values[node] = np.asarray(_value(node, [values[arg] for arg in node.args]))
        except CatlearnError:
            continue
        if all(_well_inside(values[c.node], c.range) and not c.whole for c in needed):
            return True
    return False


def _value(node: Node, args: list[Array]) -> Array | float:
    match node.op:
        case "number":
            return float(node.label)
        case "variable":
            return 0.5 if node.label.range.holds(0.5) else np.nan
        case "add":
            return reduce(np.add, args)
        case "multiply":
            return reduce(np.multiply, args)
        case "power":
            return args[0] ** float(node.label)
        case "switch":
            a, b, less, equal, greater = args
            return np.select([a < b, a == b, a > b], [less, equal, greater], np.nan)
        case "note":
            return args[0]
        case "box":
            box, k = node.label
            given = (
                np.broadcast_to(arg, wire.shape).astype(np.int64 if wire.is_whole else _FLOAT)
                for arg, wire in zip(args, box.sources, strict=True)
            )
            return evaluate_numerically(Wiring.of_box(box), list(given), _FLOAT)[k].astype(_FLOAT)
        case "function" | "foreign":
            expr = node.label
            if node.op == "function":
                expr = ELEMENTARY[expr](slot(0)) if args else sp.pi
            formula = Formula("value", [expr], tuple(Wire("real", arg.shape) for arg in args))
            return evaluate_numerically(Wiring.of_box(formula), args, _FLOAT)[0]
    return np.nan


def _well_inside(values: Array, allowed: Range) -> bool:
    inside = np.isfinite(values)
    for end, is_open, side in (
        (allowed.low, allowed.low_open, 1),
        (allowed.high, allowed.high_open, -1),
    ):
        inside &= side * values >= side * float(end) + _MARGIN * is_open
    return bool((inside & (abs(values) > _MARGIN if allowed.nonzero else True)).all())
