"""Evaluation of a plain diagram at a point, by each primitive's own exact meaning.

No term is involved, so a fault in the reading of a claim cannot also confirm a counterexample.
Every `Value` is a `Range` that encloses a number, ±∞, or None where there may be no value. An
abstract wire has dimension 1, and each arbitrary function is a polynomial. An opaque box has no
value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_array, map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import PositionError
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.primitives.base import Primitive, as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.integers import Quotient, Truncate
from catlearn.primitives.linear import Contract, Sum
from catlearn.primitives.ranges import InRange
from catlearn.primitives.scalar.symbols import Applied, Head, Slot, slot
from catlearn.primitives.square_matrices import Inverse, MatrixFunction, Solve
from catlearn.proof.kernel.bounds import array_bounds
from catlearn.proof.kernel.claim import flatten_arrays, unflatten_arrays
from catlearn.proof.kernel.cofactors import determinants, inverses, of_determinant
from catlearn.proof.kernel.functions import FUNCTIONS, enclose, pi, power
from catlearn.proof.kernel.gate import meanings_of
from catlearn.proof.kernel.interpretation import in_slots
from catlearn.proof.kernel.points import StandIn, as_sympy, foreign_value, stand_in
from catlearn.proof.kernel.ranges import REALS, ZERO, Range, between, exactly

Value = Range | float | None

# Functions that have no enclosure of their own, written in others that have.
IN_OTHER_FUNCTIONS: dict[type, Callable[..., sp.Expr]] = {
    sp.tan: lambda x: sp.Mul(sp.sin(x), 1 / sp.cos(x), evaluate=False),
    sp.cot: lambda x: sp.Mul(sp.cos(x), 1 / sp.sin(x), evaluate=False),
    sp.coth: lambda x: sp.Mul(sp.cosh(x), 1 / sp.sinh(x), evaluate=False),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    sp.acos: lambda x: sp.pi / 2 - sp.asin(x),
    sp.erfc: lambda x: 1 - sp.erf(x),
    sp.ceiling: lambda x: -sp.floor(-x, evaluate=False),
    sp.Mod: lambda x, y: x - y * sp.floor(x / y),
    sp.atan2: lambda y, x: sp.Piecewise(
        (sp.pi, sp.Eq(y, 0) & (x < 0)), (2 * sp.atan(y / (sp.sqrt(x**2 + y**2) + x)), True)
    ),
}
ELEMENTARY = {getattr(sp, name): name for name in FUNCTIONS}
# The limits of functions at −∞ and +∞.
_LIMITS: dict[str, tuple[Value, Value]] = {
    "exp": (ZERO, math.inf),
    "tanh": (exactly(-1), exactly(1)),
}
# The meanings of primitives that can be replayed.
_HANDLED = {"definite", "any function", "any permutation"}


class _UndecidedError(Exception):
    """A comparison has no value, or the enclosures leave it open."""


@final
class Replay:
    """An evaluator, for given values of the symbolic `constants`.

    `seed` picks the polynomials that stand in for arbitrary functions, which are kept in
    `stand_ins`. With `by_wire`, each array has one value, which encloses all its entries.
    """

    def __init__(
        self, constants: Mapping[sp.Symbol, Fraction], seed: int, *, by_wire: bool
    ) -> None:
        self._constants, self._seed, self._by_wire = constants, seed, by_wire
        self.stand_ins: dict[tuple[str, str, int], StandIn] = {}
        self.is_within_types = True  # whether every integer so far was in its declared range

    def run(self, wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
        """Return the outputs of a plain diagram. It takes as many of `sources` as it needs."""
        return wiring.flat.run(sources[: wiring.n_sources], self._apply)

    def _apply(self, box: Box, args: list[Array]) -> list[Array]:
        results = map(exact_array, self._outputs(as_primitive(box), args))
        return [
            map_entries(_restrict_to_kind, array, exact_array(wire.kind))
            for array, wire in zip(results, box.targets, strict=True)
        ]

    def _outputs(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        if not meanings_of(box) <= _HANDLED:
            return [np.full(() if self._by_wire else w.shape, None) for w in box.targets]
        if type(box) is InRange:
            allowed = between(box.low, box.high)
            self.is_within_types &= all(x is not None and x.inside(allowed) for x in args[0].flat)
            return args
        if isinstance(box, Formula | Truncate | Quotient | Sum) and args:
            return [
                map_entries(lambda *xs, e=expr: self._apply_formula(box, e, xs), *args)
                for expr in entry_formulas(box)
            ]
        if self._by_wire:
            return [_enclose_all_entries(box, flatten_arrays(args))] * len(box.targets)
        if type(box) is Contract:
            return [box.of_objects(lambda *xs: reduce(_add, [ZERO, *xs]), _multiply, *args)]
        if isinstance(box, Take | Scatter):
            return [self._take_or_scatter(box, args)]
        if isinstance(box, MatrixFunction):
            return [self._matrix_function(box, args)]
        values = flatten_arrays(args)
        return [
            map_entries(lambda e: self._evaluate(e, values), a)
            for a in in_slots(in_dimension_one(box))
        ]

    def _apply_formula(self, box: Primitive, expr: sp.Expr, values: Sequence[Value]) -> Value:
        """Return one entry of an entrywise box, or None outside the domain that it declares."""
        if type(box) is Formula:
            for value, facts in zip(values, box.domains, strict=False):
                if facts and not (isinstance(value, Range) and _meets(value, facts)):
                    return None
        return self._evaluate(expr, values)

    def _matrix_function(self, box: MatrixFunction, args: list[Array]) -> Array:
        """Return the output, which has no values unless all is finite and any inverse exists."""
        no_values = np.full(box.targets[0].shape, None)
        if not all(isinstance(entry, Range) for entry in flatten_arrays(args)):
            return no_values
        found = determinants(args[0])
        if not isinstance(box, Inverse | Solve):
            return map_entries(lambda d: self._evaluate(of_determinant(box), [copy(d)]), found)
        if any(determinant.holds(0) for determinant in found.flat):
            return no_values
        return inverses(args[0]) @ args[1] if isinstance(box, Solve) else inverses(args[0])

    def _take_or_scatter(self, box: Take | Scatter, args: list[Array]) -> Array:
        """Return the output, which has no values unless every index is exact and in range."""
        data, *indices = args
        no_values = np.full(box.targets[0].shape, None)
        if not all(isinstance(i, Range) and i.point is not None for i in flatten_arrays(indices)):
            return no_values
        (slots,) = unflatten_arrays(map(slot, range(data.size)), [data.shape])
        positions = [map_entries(lambda i: sp.Rational(i.point), array) for array in indices]
        try:
            (sums,) = box.exact(slots, *positions)
        except PositionError:
            return no_values
        values = flatten_arrays([data])
        return map_entries(lambda total: self._evaluate(total, values), sums)

    def _evaluate(self, expr: sp.Expr, values: Sequence[Value]) -> Value:
        """Return the value of a formula, with `values` in its slots."""
        if isinstance(expr, Slot):
            return values[expr.position]
        try:
            return self._evaluate_node(expr, values)
        except _UndecidedError:
            return None

    def _evaluate_node(self, expr: sp.Expr, values: Sequence[Value]) -> Value:
        kind: Any = type(expr)
        if not expr.args:
            return self._evaluate_atom(expr)
        if kind is sp.Piecewise:
            pieces = (value for value, when in expr.args if self._holds(when, values))
            return self._evaluate(next(pieces, sp.nan), values)
        if not all(isinstance(arg, sp.Expr) for arg in expr.args):
            return None
        operands = expr.arguments if kind is Applied else expr.args
        args = [self._evaluate(operand, values) for operand in operands]
        return None if None in args else self._apply_operation(expr, args)

    def _evaluate_atom(self, expr: sp.Expr) -> Value:
        if expr.is_Rational:
            return exactly(Fraction(int(expr.p), int(expr.q)))
        if expr.is_Symbol:
            return exactly(self._constants[expr]) if expr in self._constants else None
        if expr in (sp.oo, -sp.oo):
            return float(expr)
        if expr == sp.pi:
            return pi()
        if expr == sp.E:
            return enclose("exp", exactly(1))
        return None

    def _apply_operation(self, expr: sp.Expr, args: list[Value]) -> Value:
        """Return the outermost operation of `expr`, applied to the values of its arguments."""
        kind: Any = type(expr)
        if kind in IN_OTHER_FUNCTIONS:
            return self._evaluate(definition_of(kind, len(args)), args)
        if kind in _OPERATIONS:
            return _OPERATIONS[kind](args)
        if kind in ELEMENTARY and len(args) == 1:
            return copy(_apply_function(ELEMENTARY[kind], args[0]))
        ranges = [arg for arg in args if isinstance(arg, Range)]
        if len(ranges) < len(args):
            return None
        if kind is Applied:
            return self._stand_in(expr.head, len(args)).derivative(ranges, expr.head.partials)
        return foreign_value(expr.func(*map(slot, range(len(args))), evaluate=False), ranges)

    def _stand_in(self, head: Head, arity: int) -> StandIn:
        key = head.key, head.label, arity
        return self.stand_ins.setdefault(key, stand_in(*key, self._seed))

    def _holds(self, condition: sp.Basic, values: Sequence[Value]) -> bool:
        """Return whether a condition holds. Raise `_UndecidedError` if that is not certain."""
        if condition.is_Relational:
            order = _compare(*(self._evaluate(side, values) for side in condition.args))
            return bool(condition.func(order, 0))
        if not isinstance(
            condition, sp.logic.boolalg.BooleanFunction | sp.logic.boolalg.BooleanAtom
        ):
            raise _UndecidedError
        parts = [self._holds(part, values) for part in condition.args]
        return bool(condition.func(*parts) if parts else condition)


def in_dimension_one(box: Primitive) -> Primitive:
    """Return an arbitrary box or its derivative with a scalar wire for each abstract one."""

    def scalars(wires: Wires) -> Wires:
        return tuple(Wire("real") if wire.kind == "abstract" else wire for wire in wires)

    if scalars(box.sources + box.targets) == box.sources + box.targets:
        return box
    if type(box) is ArbitraryReverse:
        return ArbitraryReverse(in_dimension_one(box.original))
    if type(box) is Arbitrary:
        return Arbitrary(box.name, scalars(box.sources), scalars(box.targets), tag=repr(box.key))
    return box


def entry_formulas(box: Primitive) -> Sequence[sp.Expr]:
    """Return what an entrywise primitive does to one entry, as a formula for each output."""
    if type(box) is Formula and box.exprs_as_written != box.exprs:
        return box.exprs_as_written
    return _exact_on_one_entry(box)


@lru_cache(maxsize=1024)
def _exact_on_one_entry(box: Primitive) -> list[sp.Expr]:
    twin = box.on((Wire("real"),) * len(box.sources)) if type(box) is Formula else box
    if type(box) is Sum:
        twin = Sum(Wire("real"), len(box.sources))
    slots = (exact_array(slot(k)) for k in range(len(box.sources)))
    return [exact_array(result).item() for result in twin.exact(*slots)]


@lru_cache(maxsize=64)
def definition_of(kind: type, arity: int) -> sp.Expr:
    """Return the formula in slots that `IN_OTHER_FUNCTIONS` gives for a sympy function."""
    return IN_OTHER_FUNCTIONS[kind](*map(slot, range(arity)))


def _enclose_all_entries(box: Primitive, values: list[Value]) -> Value:
    """Return one range for every entry of a box's outputs, given one for each input."""
    ranges = [value for value in values if isinstance(value, Range)]
    if len(ranges) < len(values) or isinstance(box, Take | Scatter):
        return None
    if not all(wire.size for wire in box.targets):
        return None
    found = array_bounds(box, ranges)
    return None if found is REALS else copy(found)


def _restrict_to_kind(value: Value, kind: str) -> Value:
    """Return the value as a wire of this kind carries it: integers and bits must be exact."""
    if kind not in ("integer", "bit"):
        return value
    if not isinstance(value, Range) or value.point is None or value.point.denominator != 1:
        return None
    return exactly(value.point % 2) if kind == "bit" else value


def _meets(value: Range, facts: Sequence[str]) -> bool:
    """Return whether a value is certain to have all these sympy assumptions, such as "positive"."""
    subject = as_sympy(value) if value.point is None else sp.Rational(value.point)
    return all(getattr(subject, f"is_{fact}") for fact in facts)


def _compare(a: Value, b: Value) -> int:
    """Return the sign of a − b, or raise `_UndecidedError`.

    Each computed value is a new object (hence the calls of `copy`), so if `a is b` they are one
    number, however wide its range.
    """
    if a is None or b is None:
        raise _UndecidedError
    if isinstance(a, float) or isinstance(b, float):
        x, y = (each if isinstance(each, float) else 0 for each in (a, b))
        return (x > y) - (x < y)
    signs = (0,) if a is b else (a - b).signs
    if len(signs) != 1:
        raise _UndecidedError
    return signs[0]


def _max_or_min(a: Value, b: Value, direction: int) -> Value:
    """Return the greater value if `direction` is 1, and the lesser if it is −1."""
    try:
        return a if _compare(a, b) == direction else b
    except _UndecidedError:
        return a | b if isinstance(a, Range) and isinstance(b, Range) else None


def _add(a: Value, b: Value) -> Value:
    if a is None or b is None:
        return None
    if isinstance(a, Range) and isinstance(b, Range):
        return a + b
    infinite = {each for each in (a, b) if isinstance(each, float)}
    return infinite.pop() if len(infinite) == 1 else None


def _multiply(a: Value, b: Value) -> Value:
    if isinstance(a, Range) and isinstance(b, Range):
        return a * b
    try:
        sign = _compare(a, ZERO) * _compare(b, ZERO)
    except _UndecidedError:
        return None
    return sign * math.inf if sign else None


def _power(base: Value, exponent: Value) -> Value:
    if base is None or not isinstance(exponent, Range):
        return None
    k = exponent.point
    is_whole = k is not None and k.denominator == 1
    if isinstance(base, float):
        return ZERO if is_whole and exponent.high < 0 else None
    if base.signs == (1,) and k is None:
        return enclose("exp", exponent * enclose("log", base))
    if base == ZERO and exponent.signs == (1,):
        return base
    if k is None or (k < 0 and base.holds(0)) or (not is_whole and base.low < 0):
        return None
    return power(base, Fraction(k))


def _apply_function(name: str, x: Value) -> Value:
    if isinstance(x, float):
        return _LIMITS[name][x > 0] if name in _LIMITS else None
    return enclose(name, x) if x is not None and x.inside(FUNCTIONS[name].domain) else None


def _heaviside(args: list[Value]) -> Value:
    sign = _compare(args[0], ZERO)
    if sign == 0:
        return args[1] if len(args) > 1 else exactly(Fraction(1, 2))
    return ZERO if sign < 0 else exactly(1)


_OPERATIONS: dict[type, Callable[[list[Value]], Value]] = {
    sp.Add: lambda args: copy(reduce(_add, args)),
    sp.Mul: lambda args: copy(reduce(_multiply, args)),
    sp.Pow: lambda args: copy(_power(*args)),
    sp.Max: lambda args: reduce(partial(_max_or_min, direction=1), args),
    sp.Min: lambda args: reduce(partial(_max_or_min, direction=-1), args),
    sp.Abs: lambda args: abs(args[0]) if isinstance(args[0], Range) else math.inf,
    sp.sign: lambda args: exactly(_compare(args[0], ZERO)),
    sp.Heaviside: _heaviside,
}
