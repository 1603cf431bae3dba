"""Moving the step size to where it is cheap.

In W − ε·(d ⊗ x) the factor ε need not touch every entry of the matrix: it can multiply d. A
gradient is linear in the changes that it comes from, so ε often moves all the way back to the
outputs of the network, and is applied once.
"""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from catlearn.compile.straight_line import StraightLine, wires_before_jumps
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Step
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import Slot, slot

_ONE = sp.S.One


class _Plan(NamedTuple):
    """A box that, given its sources times `source_factors`, gives its results times `factor`."""

    box: Box
    source_factors: dict[int, sp.Expr]  # by port, and 1 for any other
    factor: sp.Expr = _ONE


def scale_early(line: StraightLine) -> StraightLine:
    """Apply each constant factor as early as all the readers of a wire agree on it."""
    builder = Builder(share=True)
    builder.inputs(line.source_types)
    # The new wire that carries an old wire times a factor.
    values = {(wire, _ONE): wire for wire in range(line.n_sources)}

    def scale(wire: int, factor: sp.Expr) -> int:
        if (wire, factor) not in values:
            box = _scaling_box(factor, line.types[wire])
            (values[wire, factor],) = builder.apply(box, [values[wire, _ONE]])
        return values[wire, factor]

    for step, plan in zip(line.steps, _plan_steps(line), strict=True):
        factors = plan.source_factors
        args = [scale(wire, factors.get(port, _ONE)) for port, wire in enumerate(step.sources)]
        for wire, result in zip(step.targets, builder.apply(plan.box, args), strict=True):
            values[wire, plan.factor] = result
    outputs = [values[wire, _ONE] for wire in line.outputs]
    return StraightLine.from_builder(builder, line.n_sources, outputs)


def _plan_steps(line: StraightLine) -> list[_Plan]:
    """Return a plan for each step, by passing the factors that readers want back from the end."""
    wanted: defaultdict[int, set[sp.Expr]] = defaultdict(set)
    for wire in line.outputs:
        wanted[wire].add(_ONE)
    # Scaling early rounds differently, which a floor or a comparison further on could show.
    delicate = wires_before_jumps(line)
    plans = []
    for step in reversed(line.steps):
        if delicate.isdisjoint(step.targets):
            asked = {factor for wire in step.targets for factor in wanted[wire]}
            plan = _plan_step(step, asked.pop() if len(asked) == 1 else _ONE)
        else:
            plan = _Plan(step.box, {})
        plans.append(plan)
        for port, wire in enumerate(step.sources):
            wanted[wire].add(plan.source_factors.get(port, _ONE))
    return plans[::-1]


def _plan_step(step: Step, factor: sp.Expr) -> _Plan:
    """Move `factor`, which is wanted on the step's results, to its sources if that is possible.

    A formula also passes on small factors of its own.
    """
    box, sources, _ = step
    real_ports = [port for port, wire in enumerate(box.sources) if wire.kind == "real"]
    linearity = as_primitive(box).linearity
    linear_ports = real_ports if linearity == "multilinear" else []  # linear in each one alone
    if isinstance(box, Formula) and len(box.exprs) == 1 and len(real_ports) == len(sources):
        if box.exprs[0].is_Add:
            rest, factors = _strip_factors(box.exprs[0])
            return _Plan(_with_expression(box, rest) if factors else box, factors)
        own_factor, linear_ports = _linear_part(box.exprs[0])
        if own_factor is not _ONE and len(sources) == 1 and _is_small(factor * own_factor):
            return _Plan(_with_expression(box, slot(0)), {0: factor * own_factor}, factor)
    if linear_ports and factor is not _ONE:
        # Choose the gradient that is coming back, which is the operand that was computed last.
        port = max(linear_ports, key=sources.__getitem__)
        return _Plan(box, {port: factor}, factor)
    if real_ports and linearity == "linear":
        return _Plan(box, dict.fromkeys(real_ports, factor), factor)
    return _Plan(box, {})


@lru_cache(maxsize=4096)
def _linear_part(expr: sp.Expr) -> tuple[sp.Expr, list[int]]:
    """Return c if `expr` is c·x for a small positive c, or else 1; and its linear ports."""
    factor, rest = expr.as_coeff_Mul()
    parts = sp.Mul.make_args(rest)
    ports = [part.position for part in parts if isinstance(part, Slot) and expr.count(part) == 1]
    only_scales = isinstance(rest, Slot) and _is_small(factor) and factor > 0
    return (factor if only_scales else _ONE), ports


@lru_cache(maxsize=4096)
def _strip_factors(total: sp.Expr) -> tuple[sp.Expr, dict[int, sp.Expr]]:
    """Return a sum with each term ±c·x, for a small c, made ±x; and the c of each such port."""
    terms, factors = [], {}
    for term in total.args:
        factor, rest = term.as_coeff_Mul()
        if isinstance(rest, Slot) and _is_small(factor) and total.count(rest) == 1:
            factors[rest.position] = abs(factor)
            term /= abs(factor)
        terms.append(term)
    return sp.Add(*terms), factors


def _is_small(factor: sp.Expr) -> bool:
    """Whether `factor` is like a step size, so that applying it early cannot overflow or vanish."""
    return bool(factor.is_Rational and 1e-9 < abs(factor) < 1)


@lru_cache(maxsize=4096)
def _with_expression(box: Formula, expr: sp.Expr) -> Formula:
    return Formula(box.name, [expr], box.sources)


@lru_cache(maxsize=4096)
def _scaling_box(factor: sp.Expr, wire: Wire) -> Formula:
    return Formula("scale", [factor * slot(0)], (wire,))
