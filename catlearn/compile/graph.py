"""A plain diagram as the code generators read it: no blocks, no copies, no dead or repeated box."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from catlearn.compile.passes.loop_invariants import Hoisting
from catlearn.compile.passes.saturation import Unsaturating
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wires, check_fixed
from catlearn.diagram.wiring import Step, Wiring
from catlearn.primitives.base import as_primitive
from catlearn.primitives.bits import bits_to_integers
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Contract
from catlearn.primitives.scalar.catalogue import NAMES, OPERATIONS
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import strip_stated_reverses


class Graph(NamedTuple):
    """Like a wiring, except that a wire may be read any number of times."""

    types: Wires
    n_sources: int
    steps: list[Step]
    outputs: list[int]

    @property
    def source_types(self) -> Wires:
        return self.types[: self.n_sources]


def compiling(sources: Wires) -> Builder:
    """A builder whose first wires are these sources."""
    builder = Builder(share=True)
    builder.inputs(sources)
    return builder


def as_graph(builder: Builder, n_sources: int, outputs: list[int]) -> Graph:
    return Graph(tuple(builder.types), n_sources, builder.live_steps(outputs), outputs)


def graph_of(wiring: Wiring) -> Graph:
    check_fixed(wiring.flat.types)
    flat = bits_to_integers(strip_stated_reverses(wiring)).flat
    builder = compiling(flat.source_types)

    def apply(box: Box, sources: Sequence[int]) -> Sequence[int]:
        return builder.apply(_relettered(box) if type(box) is Contract else box, sources)

    outputs = flat.run(range(flat.n_sources), Hoisting(flat, Unsaturating(apply)))
    return as_graph(builder, flat.n_sources, outputs)


def before_a_jump(graph: Graph) -> set[int]:
    """The wires on which a rounding error may move a floor or a comparison, and those of these."""
    wires: set[int] = set()
    for box, sources, targets in reversed(graph.steps):
        if _jumps(box) or not wires.isdisjoint(targets):
            wires.update(sources, targets)
    return wires


@lru_cache(maxsize=4096)
def _relettered(box: Contract) -> Contract:
    """With its letters in the order of the alphabet, so that equal products are computed once."""
    renamed = dict(zip(map(ord, box.lengths), string.ascii_letters, strict=False))
    left, right, result = (part.translate(renamed) for part in box.letters)
    return Contract(left, right, result, *box.sources)


def _jumps(box: Box) -> bool:
    if type(box) is Scan:
        return any(_jumps(step.box) for step in box.cell.flat.steps if type(step.box) is not Copy)
    if isinstance(box, Formula):
        return _formula_jumps(box.exprs)
    is_continuous = as_primitive(box).is_continuous or as_primitive(box).linearity != "none"
    return bool(box.sources) and (not is_continuous or any(wire.is_whole for wire in box.targets))


@lru_cache(maxsize=4096)
def _formula_jumps(exprs: tuple[sp.Expr, ...]) -> bool:
    used = {type(each) for expr in exprs for each in expr.atoms(sp.Function)}
    return any(kind not in NAMES or OPERATIONS[NAMES[kind]].jumps for kind in used)
