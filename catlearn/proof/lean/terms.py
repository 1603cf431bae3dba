"""The two sides of an equation as terms of a commutative ring, one box at a time.

Nothing is simplified across boxes, so a cancellation such as x − (x − g) is left for Lean to find.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import count, islice
from typing import Literal, NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_array, map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, LimitError
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula, used_slots
from catlearn.primitives.scalar.functions import NamedFunction, stabilise
from catlearn.primitives.scalar.symbols import Applied, Slot, slot
from catlearn.proof.kernel.gate import meanings_of

MAX_TERMS = 5_000
_SYMPY_FUNCTIONS = {each for each in vars(sp).values() if isinstance(each, type)}

Role = Literal["builtin", "user", "gradient", "inverse"]


class Opaque(NamedTuple):
    """A function or constant that Lean knows only by name.

    Attributes:
        label: The name, before it is made fit for Lean.
        role: Whether it is built in, the user's, or an error's derivative or the inverse of that.
        arity: How many arguments it takes. A constant has none.
        key: What tells it from others of the same label.
        is_strict: Whether it has a value only where all its arguments do. A definition by cases
            does not.
        is_finite: Whether its formula is free of infinities and NaN.
        rules: For an error's maps, the roles of those that may be assumed to undo the other.
    """

    label: str
    role: Role
    arity: int
    key: Hashable = None
    is_strict: bool = True
    is_finite: bool = True
    rules: frozenset[str] = frozenset()  # of an error's maps, the roles that undo the other


RECIPROCAL = Opaque("inv", "builtin", 1)


class RingTerm(NamedTuple):
    """One operation, on `operands` that are given by their numbers in a `RingTerms`.

    `value` is a variable's name, an integer, a power's exponent, or the `Opaque` that is called.
    """

    kind: Literal["variable", "number", "sum", "product", "power", "call"]
    value: str | int | Opaque | None
    operands: tuple[int, ...] = ()


@final
class RingTerms:
    """A table of distinct terms, `all`, numbered so that each comes after its operands.

    A formula box whose tag and formula are in `opaque_boxes` becomes a call, and is never opened.
    """

    def __init__(self, opaque_boxes: Mapping[tuple[str, sp.Expr], Opaque]) -> None:
        self.all: list[RingTerm] = []
        self._opaque_boxes = opaque_boxes
        self._numbers: dict[RingTerm, int] = {}
        self._templates: dict[Box, list[list[sp.Expr]]] = {}

    def add(self, term: RingTerm) -> int:
        """Return the number of `term`, adding it if it is new."""
        if term not in self._numbers:
            check_count(len(self.all))
            self._numbers[term] = len(self.all)
            self.all.append(term)
        return self._numbers[term]

    def variables(self, letter: str, count: int) -> list[int]:
        """Return the numbers of `count` variables, named such as p1, p2 and so on."""
        return [self.add(RingTerm("variable", f"{letter}{k + 1}")) for k in range(count)]

    def run(self, wiring: Wiring, given: Sequence[int]) -> list[int]:
        """Return a term for each coordinate of the outputs, given one for each of the sources."""
        remaining = iter(given)
        sources = [list(islice(remaining, wire.size)) for wire in wiring.source_types]
        return [term for wire in wiring.flat.run(sources, self._apply) for term in wire]

    def _apply(self, box: Box, wires: list[list[int]]) -> list[list[int]]:
        """Return the terms on a box's outputs, given those on its sources."""
        if not meanings_of(as_primitive(box)).isdisjoint(("any permutation", "random")):
            raise InputError(
                f"Cannot export {box.name} to Lean: coordinates give one example of it."
            )
        opaque = None
        if type(box) is Formula and len(box.exprs) == 1:
            opaque = self._opaque_boxes.get((box.tag, box.exprs[0]))
        if opaque and opaque.arity == len(wires):
            arrays = (np.reshape(w, t.shape) for w, t in zip(wires, box.sources, strict=True))
            calls = map_entries(lambda *args: self._call(opaque, [*map(int, args)]), *arrays)
            return [list(calls.flat)]
        if box not in self._templates:
            self._templates[box] = _templates(box)
        given = [term for wire in wires for term in wire]
        return [[self.fill(expr, given) for expr in wire] for wire in self._templates[box]]

    def _call(self, opaque: Opaque, operands: Sequence[int]) -> int:
        return self.add(RingTerm("call", opaque, tuple(operands)))

    def fill(self, expr: sp.Expr, given: Sequence[int]) -> int:
        """Return the term for `expr`, with the term ``given[k]`` in slot k."""

        def fill_all(parts: Sequence[sp.Expr]) -> tuple[int, ...]:
            return tuple(self.fill(part, given) for part in parts)

        if isinstance(expr, Slot):
            return given[expr.position]
        if expr.is_Integer:
            return self.add(RingTerm("number", int(expr)))
        if expr.is_Rational:
            share = self._call(RECIPROCAL, fill_all([sp.Integer(expr.q)]))
            if expr.p == 1:
                return share
            return self.add(RingTerm("product", None, (*fill_all([sp.Integer(expr.p)]), share)))
        if expr.is_Add or expr.is_Mul:
            return self.add(
                RingTerm("sum" if expr.is_Add else "product", None, fill_all(expr.args))
            )
        if expr.is_Pow and expr.exp.is_Integer:
            (base,) = fill_all([expr.base])
            base = self._call(RECIPROCAL, [base]) if expr.exp < 0 else base
            exponent = abs(int(expr.exp))
            return base if exponent == 1 else self.add(RingTerm("power", exponent, (base,)))
        opaque, arguments = _as_call(expr)
        return self._call(opaque, fill_all(arguments))


def _as_call(expr: sp.Expr) -> tuple[Opaque, Sequence[sp.Expr]]:
    """Return the opaque function and the arguments for a formula that is no ring operation."""
    if isinstance(expr, Applied):
        label = "".join(f"d{k + 1}" for k in expr.head.partials) + expr.head.label
        return Opaque(label, "user", len(expr.arguments), expr.head), expr.arguments
    is_finite = not expr.has(sp.oo, -sp.oo, sp.zoo, sp.nan)
    if expr.is_Atom:
        return Opaque(str(expr), "user", 0, expr, is_finite=is_finite), ()
    name = type(expr).__name__.lower()
    if all(isinstance(arg, sp.Expr) for arg in expr.args):
        is_known = isinstance(expr, NamedFunction | sp.Pow) or expr.func in _SYMPY_FUNCTIONS
        role: Role = "builtin" if is_known else "user"
        return Opaque(name, role, len(expr.args), expr.func, is_strict=is_known), expr.args
    # A definition by cases is one opaque function of the wires that it reads.
    slots = [slot(k) for k in used_slots(expr)]
    shape = expr.xreplace({old: slot(k) for k, old in enumerate(slots)})
    return Opaque(name, "user", len(slots), shape, is_strict=False, is_finite=is_finite), slots


def _templates(box: Box) -> list[list[sp.Expr]]:
    """Return a formula for each output coordinate, with slot k for source coordinate k."""
    check_count(sum(wire.size for wire in box.sources + box.targets))
    numbers = count()
    args = [
        map_entries(lambda _: slot(next(numbers)), np.empty(wire.shape)) for wire in box.sources
    ]
    if type(box) is not Formula:
        return [list(exact_array(result).flat) for result in as_primitive(box).exact(*args)]

    def entries(expr: sp.Expr) -> list[sp.Expr]:
        def entry(_: object, *values: sp.Expr) -> sp.Expr:
            return expr.xreplace({slot(k): value for k, value in enumerate(values)})

        return list(map_entries(entry, sp.S.Zero, *args).flat)

    # A sigmoid stays one opaque function, where `exact` would spell it out.
    return [entries(stabilise(expr)) for expr in box.exprs]


def check_count(terms: int) -> None:
    """Raise LimitError if that many terms are too many for one map."""
    if terms >= MAX_TERMS:
        raise LimitError(
            f"An export to Lean has at most {MAX_TERMS:,} terms in a map, and this needs more. "
            "Export the same claim for a smaller network."
        )


def subterms(terms: Sequence[RingTerm], roots: Sequence[int]) -> list[int]:
    """Return the numbers of `roots` and of all the terms in them, in increasing order."""
    wanted = set(roots)
    for number in reversed(range(len(terms))):
        if number in wanted:
            wanted.update(terms[number].operands)
    return sorted(wanted)


def true_reciprocals(terms: Sequence[RingTerm], roots: Sequence[int]) -> list[int]:
    """Return the reciprocals whose divisors are nonzero reals wherever the roots have values.

    Only these may be assumed to cancel. A divisor in a branch may be 0 where that is not taken.
    """
    order = subterms(terms, roots)
    evaluated = set(roots)
    for k in reversed(order):
        function = terms[k].value
        if k in evaluated and (not isinstance(function, Opaque) or function.is_strict):
            evaluated.update(terms[k].operands)
    found, infinite = [], set[int]()
    for k in order:
        _, function, operands = terms[k]
        is_finite = not isinstance(function, Opaque) or function.is_finite
        if not is_finite or infinite.intersection(operands):
            infinite.add(k)
        elif function == RECIPROCAL:
            divisor = terms[operands[0]]
            if k in evaluated or (divisor.kind == "number" and divisor.value != 0):
                found.append(k)
    return found
