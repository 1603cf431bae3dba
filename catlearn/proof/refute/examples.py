"""A point where the sides differ, as a user reads it and passes it back to them."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from catlearn.diagram.objects import Wire
from catlearn.errors import shorten
from catlearn.primitives.base import Array, each
from catlearn.proof.refute.evaluation import Evaluator
from catlearn.proof.refute.intervals import Value, midpoint
from catlearn.proof.refute.refuting import Difference
from catlearn.proof.report.verdict import Counterexample
from catlearn.proof.search.graph import Node
from catlearn.proof.search.reading import shaped
from catlearn.proof.search.sides import Matched, Output, Sides
from catlearn.run.values import bare

_NOUNS = {"implement": "the output ", "update": "the update ", "request": "the request "}


def counterexample(
    sides: Sides,
    matched: Matched,
    point: dict[Node, Fraction],
    output: Output,
    values: tuple[sp.Expr, sp.Expr],
    functions: dict[str, sp.Lambda],
) -> Counterexample:
    """A point in the form that the morphisms' own methods take."""
    exact = {node: sp.Rational(value) for node, value in point.items()}
    arrays = [each(exact.__getitem__, array) for array in matched.sources]
    wires = sides.maps[0][-1].wiring.source_types
    given = list(map(_filled, arrays, wires))
    shapes = map(matched.reading.shape, sides.params[1])
    theirs = shaped(map(exact.__getitem__, matched.params[1]), shapes)
    constants = {node.label.symbol: v for node, v in exact.items() if node.label.symbol is not None}
    n_params, n_inputs = len(sides.names.params), len(sides.names.inputs)
    used = next(m.wiring.n_sources for m in sides.maps[0] if m.method == output.method)

    settings = list(map(_setting, sides.names.sources[:used], arrays, wires))
    settings = [*settings[:8], "…", *settings[-2:]] if len(settings) > 12 else settings
    settings += [f"{symbol} = {value}" for symbol, value in constants.items()]
    defined = [
        f"{name}({', '.join(map(str, f.variables))}) = {shorten(str(f.expr), 80)}"
        for name, f in functions.items()
    ]
    clauses = [f"with {', '.join(defined)}"] * bool(defined)
    clauses += [f"at {', '.join(settings)}"] * bool(settings)
    left, right = map(_number_text, values)
    subject = (
        "each entry of " * bool(output.wire.shape) + _NOUNS.get(output.method, "") + output.name
    )
    text = ", ".join([*clauses, f"{subject} is {left} on the left and {right} on the right."])
    return Counterexample(
        text[0].upper() + text[1:],
        output.method,
        tuple(given[:n_params]),
        bare(tuple(given[n_params : n_params + n_inputs])),
        bare(tuple(given[n_params + n_inputs :])),
        constants,
        functions,
        output.position + (0,) * len(output.wire.shape),
        *values,
        tuple(map(_filled, theirs, sides.params[1])),
    )


def described(sides: Sides, matched: Matched, found: Difference) -> Counterexample:
    output = found.output
    same_map = [node for o in matched.outputs if o.method == output.method for node in o[-2:]]
    again = Evaluator(same_map, found.trial)
    again.at(found.point)
    names = [stand_in.name for stand_in in again.stand_ins.values()]
    functions = {}
    for k, stand_in in enumerate(again.stand_ins.values()):
        functions[stand_in.name + "'" * names[:k].count(stand_in.name)] = stand_in.as_sympy()
    values = _told_apart(*found.values)
    return counterexample(sides, matched, found.point, output, values, functions)


def _number_text(value: sp.Expr) -> str:
    is_long = value.is_Rational and max(abs(value.p), value.q) > 10**80
    return f"about {value.evalf(80)}" if is_long else str(value)


def _filled(array: Array, wire: Wire) -> Any:
    """A single entry stands for all those of its wire, and takes no more memory for that."""
    return array[()] if array.shape == wire.shape else np.broadcast_to(array, wire.shape)


def _setting(name: str, array: Array, wire: Wire) -> str:
    if wire.size > 2 and len(set(array.flat)) == 1:
        return f"{name} = {array.flat[0]} in every entry"
    return f"{name} = {shorten(str(np.broadcast_to(array, wire.shape).tolist()), 60)}"


def _told_apart(*values: Value) -> tuple[sp.Expr, sp.Expr]:
    """Exact values, or else decimals with enough digits to differ."""
    for digits in (15, 30, 45, 75, 150, 300, 600):
        left, right = (
            sp.Float(mpmath.nstr(midpoint(v), digits), digits)
            if isinstance(v, tuple)
            else sp.Rational(v)
            for v in values
        )
        if abs(sp.Float(left, digits) - sp.Float(right, digits)) * 10 ** (digits - 3) > abs(left):
            break
    return left, right
