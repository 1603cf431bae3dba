"""Derivatives in which what was not selected contributes nothing, even where it has no value.

A reverse rule multiplies by a mask, which is quick, and right wherever the product has a value. But
sqrt(relu(x)) at -1 multiplies 0 by an infinite slope, as does an untaken branch of `where`. Such a
0 is *structural*: the output does not depend on that entry at all. `add_guards` follows these zeros
through a diagram, and lets them win. Any other 0 × inf, as in cbrt(x) ** 3 at 0, stays nan, because
the true slope may be anything.

The *support* of a value is an array that is 0 where the value is a structural zero. It is None if
the value has no such zeros. A *guard* computes a box so that its result is 0 outside the support.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add, mul
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula, elementwise, used_slots
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import ReduceSum
from catlearn.primitives.scalar import functions
from catlearn.primitives.scalar.symbols import Slot
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import strip_stated_reverses
from catlearn.primitives.tracer import Tracer, finish, tracers, wires_in
from catlearn.primitives.windows import OverlapAdd

# These give finite values for finite arguments, short of overflow in a product.
_BOUNDED = (
    *(sp.Add, sp.Mul, sp.Max, sp.Min, sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Heaviside),
    *(sp.Piecewise, sp.sin, sp.cos, sp.tanh, sp.atan, sp.erf),
    *(functions.relu, functions.step, functions.sigmoid, functions.softplus),
)
_ADDING = Sum | ReduceSum | Take | Scatter | OverlapAdd


class _Masked(NamedTuple):
    """A traced value, with what is known about its zeros and infinities."""

    value: Tracer
    support: Tracer | None = None
    is_finite: bool = True  # whether it is sure to be finite when the diagram's sources are
    is_change: bool = False  # whether it comes from a reverse rule


@memoised
def has_derivatives(wiring: Wiring) -> bool:
    """Return whether some formula of the diagram, or of its loops, comes from a reverse rule."""
    return any(_is_derivative(step.box) for step in strip_stated_reverses(wiring).flat.steps)


def needs_guards(wiring: Wiring) -> bool:
    """Return whether ``add_guards(wiring)`` may have values where `wiring` has none."""
    return add_guards(wiring) is not wiring


@memoised
def add_guards(wiring: Wiring) -> Wiring:
    """Return a diagram with the same values, but in which a structural 0 times anything is 0.

    If no box needs a guard, the result is `wiring` itself.
    """
    if not has_derivatives(wiring):
        return wiring
    builder = Builder(share=True)
    guards: list[Box] = []

    def apply(box: Box, args: list[_Masked]) -> list[_Masked]:
        if type(box) is Scan and needs_guards(box.cell):
            box = box.around(add_guards(box.cell))
            guards.append(box)
        values = [arg.value for arg in args]
        results = tracers(builder, builder.apply(box, wires_in(builder, values)))
        is_finite = all(arg.is_finite for arg in args) and _stays_finite(box)
        is_change = _is_derivative(box) or any(arg.is_change for arg in args)
        if any(wire.kind != "real" for wire in box.targets):
            return [_Masked(result) for result in results]
        if not is_finite and (safe := _guard(box, args)) is not None:
            guards.append(box)
            results = [safe.broadcast_to(box.targets[0].shape)]
        supports = _supports_of_box(box, args) or [None] * len(results)
        return [
            _Masked(*pair, is_finite, is_change) for pair in zip(results, supports, strict=True)
        ]

    sources = tracers(builder, builder.parameters_of(wiring) + builder.inputs(wiring.input_types))
    outputs = strip_stated_reverses(wiring).flat.run([_Masked(source) for source in sources], apply)
    return finish(builder, [output.value for output in outputs]) if guards else wiring


def _guard(box: Box, args: list[_Masked]) -> Tracer | None:
    """Compute the output of `box` so that structural zeros win. Return None if it meets none."""
    if isinstance(box, Formula) and _is_derivative(box) and len(box.exprs) == 1:
        return _guard_formula(box, args)
    if isinstance(box, Contract) and all(wire.kind == "real" for wire in box.sources):
        for port in (0, 1):
            change, other = args[port], args[1 - port]
            if change.is_change and change.support is not None and not other.is_finite:
                return _guard_product(box, port, change.value, change.support, other.value)
    return None


def _guard_formula(box: Formula, args: list[_Masked]) -> Tracer | None:
    """Compute each term of a sum apart, and set it to 0 outside its own support."""
    values = [arg.value for arg in args]
    terms = sp.Add.make_args(box.exprs[0])
    supports = [_support_of_formula(term, args) for term in terms]
    if all(support is None for support in supports):
        return None
    parts = [elementwise(box.name, term, values, tag=box.tag) for term in terms]
    guarded = (
        part if support is None else part.combine("where", support, part, 0)
        for support, part in zip(supports, parts, strict=True)
    )
    return reduce(add, guarded)


def _guard_product(
    box: Contract, port: int, change: Tracer, support: Tracer, other: Tracer
) -> Tracer:
    """Multiply `change`, at `port`, by `other` with its infinities and nans set to 0.

    Where one of those meets the support of `change`, the plain product is kept.
    """

    def multiply(at_port: Tracer, at_other_port: Tracer) -> Tracer:
        return box(at_port, at_other_port) if port == 0 else box(at_other_port, at_port)

    is_finite = other.combine("isfinite", other)
    cleaned = is_finite.combine("where", is_finite, other, 0)
    meets_infinity = multiply(support, 1 - is_finite)
    safe = multiply(change, cleaned)
    return safe.combine("where", meets_infinity, multiply(change, other), safe)


def _supports_of_box(box: Box, args: list[_Masked]) -> Sequence[Tracer | None] | None:
    """Return the support of each output of `box`, or None if nothing is known of any.

    A box that only moves, adds or multiplies entries is applied to the supports of its operands.
    """
    if isinstance(box, Formula):
        found = (_support_of_formula(expr, args) for expr in box.exprs)
        return [s if s is None else s.broadcast_to(box.targets[0].shape) for s in found]
    operation = as_primitive(box)
    if not args or not (operation.movement != "none" or isinstance(box, _ADDING | Contract)):
        return None
    makes_zeros = operation.movement == "pads" or isinstance(box, Scatter | OverlapAdd)
    if any(args[port].value.type.kind != "real" for port in operation.operands):
        return None
    if not makes_zeros and all(arg.support is None for arg in args):
        return None
    given = [arg.value for arg in args]
    for port in operation.operands:
        support = args[port].support
        given[port] = given[port].zeros_like() + 1 if support is None else support
    # Only whether it is 0 matters, and a deep net would count up to overflow.
    return [(counts > 0).as_real() for counts in given[0].apply(box, given)]


def _support_of_formula(expr: sp.Expr, args: list[_Masked]) -> Tracer | None:
    """Return the support of a formula's value. A step, or a case that is 0, makes new zeros."""
    if isinstance(expr, Slot):
        return args[expr.position].support
    if expr.is_Add or expr.is_Mul:
        parts = [_support_of_formula(part, args) for part in expr.args]
        known = [part for part in parts if part is not None]
        if not known or (expr.is_Add and len(known) < len(parts)):
            return None
        return reduce(add if expr.is_Add else mul, known)
    if isinstance(expr, sp.Piecewise) and any(value == 0 for value, _ in expr.args):
        expr = sp.Piecewise(*((0 if value == 0 else 1, when) for value, when in expr.args))
    elif not isinstance(expr, functions.step | sp.Heaviside):
        return None
    if not used_slots(expr):
        return None
    return elementwise("selected", expr, [arg.value for arg in args]).as_real()


def _is_derivative(box: Box) -> bool:
    if type(box) is Scan:
        return has_derivatives(box.cell)
    return isinstance(box, Formula) and box.tag == "derivative"


def _stays_finite(box: Box) -> bool:
    """Return whether `box` is sure to give finite values for finite arguments."""
    if type(box) is Scan:
        return all(_stays_finite(step.box) for step in box.cell.flat.steps)
    if isinstance(box, Constant):
        return box.value.dtype != object and bool(np.isfinite(box.value).all())
    if not isinstance(box, Formula):
        return True
    parts = (part for expr in box.exprs for part in sp.preorder_traversal(expr))
    return all(map(_is_bounded, parts))


def _is_bounded(part: sp.Basic) -> bool:
    """Return whether the outermost function of `part` is finite for finite arguments."""
    if part.is_Pow:
        return bool(part.is_number or (part.exp.is_Integer and part.exp > 0))
    if part.is_Atom:
        return part not in (sp.oo, -sp.oo, sp.nan)
    return isinstance(part, _BOUNDED) or not isinstance(part, sp.Expr)
