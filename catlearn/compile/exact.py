"""Exact evaluation: a sympy expression for every coordinate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_array, map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire, check_fixed
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, LimitError, shorten
from catlearn.primitives.base import Primitive, as_primitive
from catlearn.primitives.bits import reduce_mod_2
from catlearn.primitives.formula import Formula, check_digits
from catlearn.primitives.guards import add_guards, needs_guards
from catlearn.primitives.linear import Constant
from catlearn.primitives.scalar.symbols import Slot, coordinate
from catlearn.primitives.scan import Scan

MAX_OPERATIONS = 2_000_000


def evaluate_exactly(wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
    """The outputs of a plain diagram on object arrays. An output with no value is refused."""
    values = exact_values(wiring, sources)
    if not _has_values(wiring, values) and needs_guards(wiring):
        wiring = add_guards(wiring)
        values = exact_values(wiring, sources)
    if not _has_values(wiring, values):
        raise _undefined(wiring.flat, values)
    return [values[wire] for wire in wiring.flat.outputs]


def _has_values(wiring: Wiring, values: list[Array]) -> bool:
    return not any(_is_undefined(values[wire]) for wire in wiring.flat.outputs)


def exact_values(wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
    """What each wire of ``wiring.flat`` carries, with nan where there is no real value."""
    check_operations(wiring)
    try:
        return wiring.flat.values(sources, _apply)
    except RecursionError:
        raise LimitError(
            "The exact result is nested too deeply for sympy. Pass floats to compute numerically."
        ) from None


def check_operations(wiring: Wiring) -> None:
    check_fixed(wiring.flat.types, "Work in coordinates")
    operations = sum(wire.size for wire in wiring.flat.types) + sum(
        box.multiplications for box, _, _ in wiring.flat.steps if isinstance(box, Primitive)
    )
    if operations > MAX_OPERATIONS:
        raise LimitError(
            f"Exact work is limited to {MAX_OPERATIONS:,} scalar operations, and this takes "
            f"{operations:,}. Pass floats to compute numerically, or use smaller dimensions."
        )


def symbols_for(name: str, wire: Wire) -> Array:
    """A symbol for each coordinate of a wire. An abstract wire has one, for its whole vector."""
    assumption = {"integer" if wire.is_whole else "real": True}
    symbols = np.empty(wire.shape, dtype=object)
    for index in np.ndindex(wire.shape):
        symbols[index] = sp.Symbol(coordinate(name, index), **assumption)
    return symbols


def constants_of(wiring: Wiring) -> set[sp.Symbol]:
    """The symbols in a plain diagram's definitions that are not wires, such as a step."""
    found: set[sp.Symbol] = set()
    for box in {step.box for step in wiring.flat.steps}:
        if type(box) is Formula:
            found.update(*(expr.free_symbols for expr in box.exprs))
        elif type(box) is Scan:
            found |= constants_of(box.cell)
        elif type(box) is Constant and box.value.dtype == object:
            found.update(*(entry.free_symbols for entry in box.value.flat))
    return {symbol for symbol in found if not isinstance(symbol, Slot)}


def _apply(box: Box, args: list[Array]) -> list[Array]:
    results = list(map(exact_array, as_primitive(box).exact(*args)))
    if any(wire.kind == "bit" for wire in box.targets):
        typed = zip(results, box.targets, strict=True)
        return [
            map_entries(reduce_mod_2, array) if wire.kind == "bit" else array
            for array, wire in typed
        ]
    for array in results:
        for entry in array.flat:
            if entry.is_Rational:
                check_digits(entry)
    return results


def _is_undefined(array: Array) -> bool:
    # Each shared part is visited once: as a tree, a deep expression is exponentially large.
    pending, seen = list(array.flat), set()
    while pending:
        expr = pending.pop()
        if expr is sp.nan or expr is sp.zoo:
            return True
        if id(expr) not in seen and not isinstance(expr, sp.Piecewise):
            seen.add(id(expr))
            pending += expr.args
    return False


def _undefined(wiring: Wiring, values: list[Array]) -> InputError:
    """Follow a missing value back to the box where it arose."""
    missing = {wire for wire in wiring.outputs if _is_undefined(values[wire])}
    for box, sources, targets in reversed(wiring.steps):
        if not missing.isdisjoint(targets):
            missing = {wire for wire in sources if _is_undefined(values[wire])}
            if not missing:
                given = ", ".join(shorten(str(values[wire].tolist()), 40) for wire in sources)
                return InputError(
                    f"The box {box.name!r} has no real value at ({given}): it divides by zero or "
                    "leaves a function's domain. Evaluate at another point."
                )
    return InputError("A value passed in is nan, so there is no exact result.")
