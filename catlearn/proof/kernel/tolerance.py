"""Counting constants as equal: each of one side that the other lacks becomes its nearest there.

The largest float overflows at the least increase, so it is also near to ∞. Masks use either.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.morphism.formulas import Map
from catlearn.primitives.base import each
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant
from catlearn.primitives.scalar.functions import exact_number

Change = Callable[[sp.Expr], sp.Expr]
_LARGEST_FLOATS = [Fraction(float(np.finfo(kind).max)) for kind in (np.float32, np.float64)]


class Identified(NamedTuple):
    maps: tuple[Sequence[Map], Sequence[Map]]
    pairs: list[tuple[sp.Expr, sp.Expr]]  # a constant of the left side, and one of the right


def identified(left: Sequence[Map], right: Sequence[Map], tolerance: float) -> Identified:
    if not tolerance:
        return Identified((left, right), [])
    mine, theirs = _constants(left), _constants(right)
    to_left = _nearest(theirs, mine, Fraction(tolerance))
    unpaired = {c: size for c, size in mine.items() if c not in to_left.values()}
    kept = {c: size for c, size in theirs.items() if c in mine or c is sp.oo}
    to_right = _nearest(unpaired, kept, Fraction(tolerance))
    pairs = [(new, old) for old, new in to_left.items()] + list(to_right.items())
    maps = (
        _changed(left, lambda c: to_right.get(c, c)),
        _changed(right, lambda c: to_left.get(c, c)),
    )
    return Identified(maps, pairs)


def _nearest(
    these: dict[sp.Expr, Fraction], those: dict[sp.Expr, Fraction], tolerance: Fraction
) -> dict[sp.Expr, sp.Expr]:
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
    """The magnitudes of a side's constants, each finite one with its value to 40 digits."""
    found: dict[sp.Expr, Fraction] = {}

    def note(constant: sp.Expr) -> sp.Expr:
        value = sp.S.Zero if constant is sp.oo else sp.Rational(constant.evalf(40))
        found[constant] = Fraction(int(value.p), int(value.q))
        return constant

    _changed(maps, note)
    return found


def _changed(maps: Sequence[Map], change: Change) -> list[Map]:
    @cache
    def in_formula(expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, sp.Expr) and expr.is_number:
            if expr.is_extended_positive or expr.is_extended_negative:
                return change(expr) if expr.is_extended_positive else -change(-expr)
            return expr
        args = list(expr.args)
        if expr.is_Add or expr.is_Mul:  # in √2·x/2 the constant is √2/2
            numbers = expr.func(*(arg for arg in args if arg.is_number))
            args = [arg for arg in args if not arg.is_number]
            args += [] if numbers is expr.identity else [numbers]
        changed = list(map(in_formula, args))
        return expr if changed == args else expr.func(*changed)

    @cache
    def in_box(box: Box) -> Box:
        if type(box) is Formula:
            exprs = list(map(in_formula, box.exprs))
            details = box.n_params, box.domains, box.role, box.real, box.port_names
            return Formula(box.name, exprs, box.sources, *details, tag=box.tag)
        if type(box) is Constant and box.targets[0].kind == "real":
            before = each(exact_number, box.value)
            if (moved := before != (after := each(in_formula, before))).any():
                if all(entry.is_infinite for entry in after[moved]):  # floats can hold that
                    after = np.where(moved, after, box.value).astype(box.value.dtype)
                return Constant(after, box.targets[0], "constant")
        return box

    def in_map(each: Map) -> Map:
        flat = each.wiring.flat
        steps = tuple(
            step._replace(box=in_box(step.box)) if _is_real(step.box) else step
            for step in flat.steps
        )
        return each._replace(wiring=replace(flat, steps=steps))

    return list(map(in_map, maps))


def _is_real(box: Box) -> bool:
    return not any(wire.is_whole for wire in box.targets)
