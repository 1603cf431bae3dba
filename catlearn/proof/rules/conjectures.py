"""Lemmas worth trying when a search fails: that a box passes through the dots on its wire."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from catlearn.categories.free import Free
from catlearn.categories.rules import Rule
from catlearn.diagram.boxes import Box
from catlearn.diagram.fusion.dots import Structure
from catlearn.diagram.generators import generator_of
from catlearn.diagram.objects import UNIT
from catlearn.diagram.wiring import Wiring


def iter_conjectures(
    diagrams: Sequence[Any], rules: Sequence[Rule], structure: Structure
) -> Iterator[Rule]:
    """Yield that each box ``x -> x`` of `diagrams` is a homomorphism of each commutative family.

    Only the boxes and dots that the rules mention are tried. The laws of units come first.
    """
    sides = (side._wiring.flat for rule in rules for side in (rule.lhs, rule.rhs))
    ruled = dict.fromkeys(step.box for side in sides for step in side.steps)
    dots = [
        dot for dot in dict.fromkeys(map(structure.dot_of, ruled)) if dot and not dot.is_ordered
    ]
    for box in dict.fromkeys(step.box for f in diagrams for step in f._wiring.flat.steps):
        if box not in ruled or not generator_of(box) or box.n_params:
            continue
        fitting = [dot for dot in dots if box.sources == box.targets == (dot.wire,)]
        operations = [each for dot in fitting for each in dot.operations if each]
        for operation in sorted(operations, key=lambda each: len(each.sources + each.targets)):
            yield _passing(box, operation)


def _passing(box: Box, operation: Box) -> Rule:
    """Return the rule that moves `box` from the inputs of `operation` to its outputs."""
    f, dot = (Free._from_wiring(Wiring.of_box(each)) for each in (box, operation))
    before, after = Free.id(UNIT), Free.id(UNIT)
    for _ in operation.sources:
        before @= f
    for _ in operation.targets:
        after @= f
    return Rule(f"{box.caption} passes through {operation.name}", before >> dot, dot >> after)
