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
    """Return the outputs of a plain diagram on object arrays.

    If an output has no real value, even with guards on the derivatives, it raises `InputError`.
    """
    values = exact_values(wiring, sources)
    if not _are_outputs_defined(wiring, values) and needs_guards(wiring):
        wiring = add_guards(wiring)
        values = exact_values(wiring, sources)
    if not _are_outputs_defined(wiring, values):
        raise _undefined_error(wiring.flat, values)
    return [values[wire] for wire in wiring.flat.outputs]


def _are_outputs_defined(wiring: Wiring, values: list[Array]) -> bool:
    return not any(_is_undefined(values[wire]) for wire in wiring.flat.outputs)


def exact_values(wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
    """Return what each wire of ``wiring.flat`` carries, with nan where there is no real value."""
    check_operations(wiring)
    try:
        return wiring.flat.values(sources, _apply_exactly)
    except RecursionError:
        raise LimitError(
            "The exact result is nested too deeply for sympy. Pass floats to compute numerically."
        ) from None


def check_operations(wiring: Wiring) -> None:
    """Refuse a diagram that has symbolic lengths, or is too large to evaluate entry by entry."""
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
    """Return a symbol for each coordinate of a wire. An abstract wire has just one."""
    assumption = {"integer" if wire.is_whole else "real": True}
    symbols = np.empty(wire.shape, dtype=object)
    for index in np.ndindex(wire.shape):
        symbols[index] = sp.Symbol(coordinate(name, index), **assumption)
    return symbols


def constants_of(wiring: Wiring) -> set[sp.Symbol]:
    """Return the free symbols in the boxes of a plain diagram, such as a symbolic step size."""
    symbols: set[sp.Symbol] = set()
    for box in {step.box for step in wiring.flat.steps}:
        if type(box) is Formula:
            symbols.update(*(expr.free_symbols for expr in box.exprs))
        elif type(box) is Scan:
            symbols |= constants_of(box.cell)
        elif type(box) is Constant and box.value.dtype == object:
            symbols.update(*(entry.free_symbols for entry in box.value.flat))
    return {symbol for symbol in symbols if not isinstance(symbol, Slot)}


def _apply_exactly(box: Box, args: list[Array]) -> list[Array]:
    """Apply one box. Bits are reduced modulo 2, and a fraction that is too long is refused."""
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
    """Whether an entry holds nan or complex infinity, other than inside a piecewise formula."""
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


def _undefined_error(wiring: Wiring, values: list[Array]) -> InputError:
    """Return an error that names the box where an undefined output first lost its value."""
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
