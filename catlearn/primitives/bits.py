"""The base Z₂. A box on bit wires is a polynomial with integer coefficients, read modulo 2.

Reading modulo 2 commutes with sums, products and formal derivatives, so every primitive keeps its
reverse rule. Maps are polynomials rather than functions: x² and x differ, as their derivatives do.

>>> x, y = sp.symbols("x y")
>>> reduce_mod_2((x + y) ** 2 - x)
x**2 + x + y**2
"""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_number
from catlearn.data.entries import check_bits, read_entries
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire, format_wires
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError, short_repr
from catlearn.primitives.base import Primitive
from catlearn.primitives.formula import PARITY, Formula
from catlearn.primitives.linear import Constant
from catlearn.primitives.scalar.catalogue import Operation

# The logical operations as polynomials over Z₂.
GATES = {
    "logical_and": Operation(lambda x, y: x * y, 2, "and"),
    "logical_or": Operation(lambda x, y: x + y + x * y, 2, "or"),
    "logical_xor": Operation(lambda x, y: x + y, 2, "xor"),
    "logical_not": Operation(lambda x: 1 + x, 1, "not"),
}


def reduce_mod_2(expr: sp.Expr) -> sp.Expr:
    """Return the normal form of a polynomial over Z₂: its terms with odd coefficients."""
    if expr.is_Integer:
        return expr % 2
    terms = sp.expand(expr).as_coefficients_dict()
    if not all(coefficient.is_Integer for coefficient in terms.values()):
        raise InputError(f"A value over Z₂ has whole coefficients, unlike {short_repr(expr)}.")
    return sp.Add(*(term for term, coefficient in terms.items() if coefficient % 2))


def as_number(wire: Wire) -> Formula:
    """Return the box that reads bits as the reals 0 and 1. No change goes back through it."""
    return Formula("real", [PARITY], (wire,), real=True)


def constant_bits(value: Any) -> Constant:
    """Return the box that puts `value`, which must hold only 0s and 1s, on a bit wire."""
    array = read_entries(value, f"The constant {short_repr(value, 30)}")
    check_bits(array, "A constant beside bits")
    if any(not exact_number(entry).is_number for entry in array.flat):
        raise InputError(f"A constant beside bits holds 0s and 1s, unlike {short_repr(value)}.")
    return Constant(array.astype(np.int64), Wire("bit", array.shape))


def check_polynomial(box: Primitive) -> None:
    """Refuse a box that reads bits and has no meaning over Z₂."""
    if any(box.sources[port].kind != "bit" for port in box.operands):
        raise InputError(
            f"{box.name!r} mixes bits with other numbers: {format_wires(box.sources)}. Put every "
            "operand on a Z2(...) wire."
        )
    if not box.takes_bits:
        raise InputError(
            f"{box.name!r} is not a polynomial with whole coefficients, so it has no meaning on "
            f"{box.sources[0]}. Over Z₂ use +, *, @, .sum() and the gates &, |, ^ and ~."
        )


@memoised
def bits_to_integers(wiring: Wiring) -> Wiring:
    """Return the same function on integer wires, with each result over Z₂ reduced to 0 or 1."""
    if all(wire.kind != "bit" for wire in wiring.flat.types):
        return wiring
    return map_boxes(wiring.flat, _with_reduction, retype=_retyped)


def _with_reduction(box: Box) -> Wiring:
    """Return `box` on integer wires, followed by "mod 2" on each bit output that it computes."""
    builder = Builder()
    results = list(builder.apply(_on_integers(box), builder.inputs(_retyped(box.sources))))
    for k, wire in enumerate(box.targets):
        if wire.kind == "bit" and box.sources and type(box) is not Copy:
            (results[k],) = builder.apply(
                Formula("mod 2", [PARITY], (_retyped(wire),)), [results[k]]
            )
    return builder.finish(results)


def _on_integers(box: Box) -> Box:
    """Return a copy of `box` in which every bit wire is an integer wire."""
    twin = copy(box)
    vars(twin).update({name: _retyped(value) for name, value in vars(twin).items()})
    if isinstance(twin, Formula) and box.targets[0].kind == "bit":
        twin.exprs = tuple(map(reduce_mod_2, twin.exprs))
    return twin


def _retyped(value: Any) -> Any:
    """Replace bit wires by integer wires, in a wire or in tuples. Anything else is unchanged."""
    if isinstance(value, Wire):
        return value._replace(kind="integer") if value.kind == "bit" else value
    return tuple(map(_retyped, value)) if type(value) is tuple else value
