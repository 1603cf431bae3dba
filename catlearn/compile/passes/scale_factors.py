"""Moving the step size to where it is cheap.

In W − ε·(d ⊗ x) the factor ε need not touch every entry of the matrix: it can multiply d. A
gradient is linear in the changes that it comes from, so ε often moves all the way back to the
outputs of the network, and is applied once.
"""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

import sympy as sp

from catlearn.compile.graph import Graph, as_graph, before_a_jump, compiling, graph_of
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Step, Wiring
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import Slot, slot

_ONE = sp.S.One


def with_early_scaling(wiring: Wiring) -> Graph:
    """The same function, with constant factors applied as early as all readers agree on them."""
    graph = graph_of(wiring)
    wanted: defaultdict[int, set[sp.Expr]] = defaultdict(set)
    for wire in graph.outputs:
        wanted[wire].add(_ONE)

    # Each box, the factors on what it reads, and the factor on what it then gives.
    plan: list[tuple[Step, dict[int, sp.Expr], sp.Expr]] = []
    # Scaling early rounds differently, which a floor or a comparison further on could show.
    delicate = before_a_jump(graph)
    for step in reversed(graph.steps):
        asked = {factor for wire in step.targets for factor in wanted[wire]}
        box, factors, given = _planned(step, asked.pop() if len(asked) == 1 else _ONE)
        if not delicate.isdisjoint(step.targets):
            box, factors, given = step.box, {}, _ONE
        plan.append((Step(box, step.sources, step.targets), factors, given))
        for port, wire in enumerate(step.sources):
            wanted[wire].add(factors.get(port, _ONE))

    builder = compiling(graph.source_types)
    values = {(wire, _ONE): wire for wire in range(graph.n_sources)}

    def scaled(wire: int, factor: sp.Expr) -> int:
        if (wire, factor) not in values:
            box = _times(factor, graph.types[wire])
            (values[wire, factor],) = builder.apply(box, [values[wire, _ONE]])
        return values[wire, factor]

    for (box, sources, targets), factors, given in reversed(plan):
        args = [scaled(wire, factors.get(port, _ONE)) for port, wire in enumerate(sources)]
        values.update(zip([(w, given) for w in targets], builder.apply(box, args), strict=True))
    return as_graph(builder, graph.n_sources, [values[wire, _ONE] for wire in graph.outputs])


def _planned(step: Step, factor: sp.Expr) -> tuple[Box, dict[int, sp.Expr], sp.Expr]:
    box, sources, _ = step
    real = [port for port, wire in enumerate(box.sources) if wire.kind == "real"]
    linearity = as_primitive(box).linearity
    own, choices = _ONE, real if linearity == "multilinear" else []
    if isinstance(box, Formula) and len(box.exprs) == 1 and len(real) == len(sources):
        if box.exprs[0].is_Add:
            rest, factors = _without_factors(box.exprs[0])
            return _restated(box, rest) if factors else box, factors, _ONE
        own, choices = _linear_part(box.exprs[0])
    if own is not _ONE and len(sources) == 1 and _is_small(factor * own):
        return _restated(box, slot(0)), {0: factor * own}, factor
    if choices and factor is not _ONE:
        # The change that comes back is the operand that was computed last.
        port = max(choices, key=sources.__getitem__)
        return box, {port: factor}, factor
    if real and linearity == "linear":
        return box, dict.fromkeys(real, factor), factor
    return box, {}, _ONE


@lru_cache(maxsize=4096)
def _linear_part(expr: sp.Expr) -> tuple[sp.Expr, list[int]]:
    """The factor by which `expr` merely scales its argument, and the slots that it is linear in."""
    factor, rest = expr.as_coeff_Mul()
    parts = sp.Mul.make_args(rest)
    ports = [part.position for part in parts if isinstance(part, Slot) and expr.count(part) == 1]
    return factor if isinstance(rest, Slot) and _is_small(factor) and factor > 0 else _ONE, ports


@lru_cache(maxsize=4096)
def _without_factors(total: sp.Expr) -> tuple[sp.Expr, dict[int, sp.Expr]]:
    """A sum in which each term ±c·x has lost its c, and the c of each such slot."""
    terms, factors = [], {}
    for term in total.args:
        factor, rest = term.as_coeff_Mul()
        if isinstance(rest, Slot) and _is_small(factor) and total.count(rest) == 1:
            factors[rest.position] = abs(factor)
            term /= abs(factor)
        terms.append(term)
    return sp.Add(*terms), factors


def _is_small(factor: sp.Expr) -> bool:
    """Whether it is like a step size. Applied early, it then neither overflows nor vanishes."""
    return bool(factor.is_Rational and 1e-9 < abs(factor) < 1)


@lru_cache(maxsize=4096)
def _restated(box: Formula, expr: sp.Expr) -> Formula:
    return Formula(box.name, [expr], box.sources)


@lru_cache(maxsize=4096)
def _times(factor: sp.Expr, wire: Wire) -> Formula:
    return Formula("scale", [factor * slot(0)], (wire,))
