"""The form of a plain diagram that the code generators read."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wires
from catlearn.diagram.order import live_nodes
from catlearn.diagram.wiring import Step
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.catalogue import NAMES, OPERATIONS
from catlearn.primitives.scan import Scan


class StraightLine(NamedTuple):
    """A list of steps with no blocks, no copies, and no dead or repeated box.

    Wires are numbered as in a wiring, sources first, but each may be read any number of times.
    """

    types: Wires
    n_sources: int
    steps: list[Step]
    outputs: list[int]

    @classmethod
    def from_builder(cls, builder: Builder, n_sources: int, outputs: list[int]) -> StraightLine:
        """Return the steps of `builder` that `outputs` depend on."""
        return cls(tuple(builder.types), n_sources, builder.live_steps(outputs), outputs)

    @property
    def source_types(self) -> Wires:
        return self.types[: self.n_sources]


def wires_before_jumps(line: StraightLine) -> set[int]:
    """Return the wires of every step that jumps, and of every step that feeds one.

    A step *jumps* if it may be discontinuous, as a floor or a comparison is. A rounding error on
    one of these wires can change a result by much, so the order of their arithmetic is kept.
    """
    results = [wire for step in line.steps if _jumps(step.box) for wire in step.targets]
    steps = live_nodes(line.steps, results)
    return {wire for step in steps for wire in (*step.sources, *step.targets)}


def _jumps(box: Box) -> bool:
    if type(box) is Scan:
        return any(_jumps(step.box) for step in box.cell.flat.steps if type(step.box) is not Copy)
    if isinstance(box, Formula):
        return _formula_jumps(box.exprs)
    primitive = as_primitive(box)
    if not box.sources:
        return False
    is_continuous = primitive.is_continuous or primitive.linearity != "none"
    return not is_continuous or any(wire.is_whole for wire in box.targets)


@lru_cache(maxsize=4096)
def _formula_jumps(exprs: tuple[sp.Expr, ...]) -> bool:
    """Whether the formulas use a function that jumps, or one that the catalogue does not list."""
    used = {type(each) for expr in exprs for each in expr.atoms(sp.Function)}
    return any(kind not in NAMES or OPERATIONS[NAMES[kind]].jumps for kind in used)
