"""Counting nearby constants as equal, by rewriting the two sides before they are read.

Each constant of one side that the other lacks becomes its nearest there, within a relative
tolerance. Constants are compared by magnitude, and keep their signs.

The largest float overflows at the least increase, so it is also near to ∞. Masks use either. A
float that is left over may become the exact constant that it rounds, such as √(2/π).
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_number, map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Wiring
from catlearn.formulas import Map
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant
from catlearn.primitives.scan import Scan

Change = Callable[[sp.Expr], sp.Expr]
_LARGEST_FLOATS = [Fraction(float(np.finfo(kind).max)) for kind in (np.float32, np.float64)]

_MOST_HEIGHT = 10_000  # numerator times denominator, of a fraction that counts as short
_MOST_FLOATS = 100
# Pairs (u, k). A closed form is (q·u)^(1/k), for a short fraction q.
_UNITS = [
    *((unit, 1) for unit in (sp.S.One, sp.pi, 1 / sp.pi, sp.E, sp.log(2), 1 / sp.log(2))),
    *((unit, 1) for unit in (sp.log(10), 1 / sp.log(10), sp.log(2 * sp.pi))),
    *((unit, 2) for unit in (sp.S.One, sp.pi, 1 / sp.pi)),
]


class AdjustedMaps(NamedTuple):
    """The maps of the two sides with constants changed, and the pairs that were made equal."""

    maps: tuple[Sequence[Map], Sequence[Map]]
    pairs: list[tuple[sp.Expr, sp.Expr]]  # a constant of the left side, and one of the right


def identify_constants(
    left: Sequence[Map], right: Sequence[Map], tolerance: float, *, exact_constants: bool = False
) -> AdjustedMaps:
    """Rewrite the two sides so that constants within `tolerance` of each other are the same.

    With `exact_constants`, a float that has no partner may become the exact value that it rounds.
    """
    if not tolerance:
        return AdjustedMaps((left, right), [])
    mine, theirs, within = _constants(left), _constants(right), Fraction(tolerance)
    # The right side's constants move first. Then the left side's move to those that stayed.
    to_left = _pair_with_nearest(theirs, mine, within)
    unpaired = {c: size for c, size in mine.items() if c not in to_left.values()}
    kept = {c: size for c, size in theirs.items() if c in mine or c is sp.oo}
    to_right = _pair_with_nearest(unpaired, kept, within)
    if exact_constants:
        settled = {*kept, *to_left, *to_left.values(), *to_right}
        to_right |= _exact_values(mine.keys() - settled, theirs, within)
        to_left |= _exact_values(theirs.keys() - settled, {}, within)
    pairs = [(new, old) for old, new in to_left.items()] + list(to_right.items())
    maps = (
        _map_constants(left, lambda c: to_right.get(c, c)),
        _map_constants(right, lambda c: to_left.get(c, c)),
    )
    return AdjustedMaps(maps, pairs)


def rescale_constants(
    left: Sequence[Map], right: Sequence[Map], factors: Sequence[Fraction]
) -> AdjustedMaps:
    """Multiply the constants of both sides, from the smallest up, by `factors` in turn.

    Refutation uses this to see how much of a difference the rounding of constants could explain.
    The factors repeat if there are more constants. The constant 1 stays, as do whole and half
    exponents: they are structure, and were never rounded.
    """
    sizes = _constants(left) | _constants(right)
    ordered = sorted(sizes.keys() - {sp.S.One, sp.oo}, key=sizes.__getitem__)
    moved = {c: c * sp.Rational(factor) for c, factor in zip(ordered, cycle(factors))}
    first, second = (
        _map_constants(maps, lambda c: moved.get(c, c), keeps_exponents=True)
        for maps in (left, right)
    )
    return AdjustedMaps((first, second), [])


def _exact_values(
    floats: Collection[sp.Expr], others: dict[sp.Expr, Fraction], tolerance: Fraction
) -> dict[sp.Expr, sp.Expr]:
    """Map floats to what they round: a closed form, or the reciprocal of one of `others`."""
    floats = sorted(c for c in floats if c.is_Rational and c.p * c.q > _MOST_HEIGHT)
    if len(floats) > _MOST_FLOATS:  # a table of weights, in which any match would be chance
        return {}
    sizes = {c: Fraction(int(c.p), int(c.q)) for c in floats}
    closed = {c: form for c in floats if (form := _closed_form(c, tolerance)) is not None}
    reciprocals = {1 / c: 1 / size for c, size in others.items() if size}
    return _pair_with_nearest(sizes, reciprocals, tolerance) | closed


def _closed_form(constant: sp.Rational, tolerance: Fraction) -> sp.Expr | None:
    """Return the simplest closed form that is within the tolerance of a constant, if any is."""
    if not 1 / _MOST_HEIGHT < constant < _MOST_HEIGHT:
        return None
    found = []
    for unit, root in _UNITS:
        q = Fraction(float(constant) ** root / float(unit)).limit_denominator(_MOST_HEIGHT)
        form = (sp.Rational(q) * unit) ** sp.Rational(1, root)
        is_near = abs(sp.Rational(form.evalf(40)) - constant) <= sp.Rational(tolerance) * constant
        if 0 < q.numerator * q.denominator <= _MOST_HEIGHT and is_near:
            found.append((q.numerator * q.denominator, form))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _pair_with_nearest(
    these: dict[sp.Expr, Fraction], those: dict[sp.Expr, Fraction], tolerance: Fraction
) -> dict[sp.Expr, sp.Expr]:
    """Map each of `these` constants that `those` lack to the nearest one within the tolerance.

    Both dicts give the constants' numeric values, as `_constants` returns them.
    """
    ordered, found = sorted(those.keys() - {sp.oo}, key=those.__getitem__), {}
    for constant, size in these.items():
        is_largest = any(abs(size - most) <= tolerance * most for most in _LARGEST_FLOATS)
        if is_largest and sp.oo in those and constant not in those:
            found[constant] = sp.oo
        if constant is sp.oo:
            continue
        place = bisect(ordered, size, key=those.__getitem__)
        gaps = {c: abs(those[c] - size) for c in ordered[max(place - 1, 0) : place + 1]}
        near = [c for c, gap in gaps.items() if gap <= tolerance * max(size, those[c])]
        if near and constant not in those:
            found[constant] = min(near, key=gaps.__getitem__)
    return found


def _constants(maps: Sequence[Map]) -> dict[sp.Expr, Fraction]:
    """Map the magnitude of each constant of a side to its value to 40 digits, and ∞ to 0."""
    found: dict[sp.Expr, Fraction] = {}

    def note(constant: sp.Expr) -> sp.Expr:
        value = sp.S.Zero if constant is sp.oo else sp.Rational(constant.evalf(40))
        found[constant] = Fraction(int(value.p), int(value.q))
        return constant

    _map_constants(maps, note)
    return found


def _map_constants(
    maps: Sequence[Map], change: Change, *, keeps_exponents: bool = False
) -> list[Map]:
    """Apply `change` to the magnitude of every nonzero constant in the boxes on real wires."""

    @cache
    def in_formula(expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, sp.Expr) and expr.is_number:
            return _change_magnitude(expr, change)
        if keeps_exponents and expr.is_Pow and expr.exp.is_Rational and expr.exp.q <= 2:
            return in_formula(expr.base) ** expr.exp
        args = _args_with_one_number(expr)
        changed = list(map(in_formula, args))
        return expr if changed == args else expr.func(*changed)

    @cache
    def in_box(box: Box) -> Box:
        if type(box) is Scan:
            return box.around(in_wiring(box.cell))
        if type(box) is Formula:
            return _change_formula_box(box, in_formula)
        if type(box) is Constant and box.targets[0].kind == "real":
            return _change_constant_box(box, in_formula)
        return box

    def in_wiring(wiring: Wiring) -> Wiring:
        flat = wiring.flat
        steps = tuple(
            step._replace(box=in_box(step.box)) if _has_no_whole_outputs(step.box) else step
            for step in flat.steps
        )
        return replace(flat, steps=steps)

    return [each._replace(wiring=in_wiring(each.wiring)) for each in maps]


def _change_magnitude(number: sp.Expr, change: Change) -> sp.Expr:
    if number.is_extended_positive:
        return change(number)
    if number.is_extended_negative:
        return -change(-number)
    return number


def _args_with_one_number(expr: sp.Expr) -> list[sp.Expr]:
    """Return the arguments, with the numbers of a sum or a product joined: √2·x/2 has √2/2."""
    if not (expr.is_Add or expr.is_Mul):
        return list(expr.args)
    number = expr.func(*(arg for arg in expr.args if arg.is_number))
    others = [arg for arg in expr.args if not arg.is_number]
    return others if number is expr.identity else [*others, number]


def _change_formula_box(box: Formula, change: Change) -> Formula:
    exprs = list(map(change, box.exprs))
    details = box.n_params, box.domains, box.role, box.real, box.port_names
    written = box.written if tuple(exprs) == box.exprs else None
    return Formula(box.name, exprs, box.sources, *details, tag=box.tag, written=written)


def _change_constant_box(box: Constant, change: Change) -> Constant:
    before = map_entries(exact_number, box.value)
    after = map_entries(change, before)
    moved = before != after
    if not moved.any():
        return box
    if all(entry.is_infinite for entry in after[moved]):  # floats can hold that
        after = np.where(moved, after, box.value).astype(box.value.dtype)
    return Constant(after, box.targets[0], "constant")


def _has_no_whole_outputs(box: Box) -> bool:
    return not any(wire.is_whole for wire in box.targets)
