"""Lowering a plain diagram to a `StraightLine`: which passes run, and in what order."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import lru_cache

from catlearn.compile.passes.loop_invariants import InvariantHoister
from catlearn.compile.passes.saturation import SaturationRewriter
from catlearn.compile.passes.scale_factors import scale_early
from catlearn.compile.passes.unit_axes import remove_unit_axes
from catlearn.compile.straight_line import StraightLine
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import check_fixed
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.primitives.bits import bits_to_integers
from catlearn.primitives.linear import Contract
from catlearn.primitives.stated import strip_stated_reverses


def lower(wiring: Wiring) -> StraightLine:
    """Return the steps that compute a plain diagram, whose lengths must all be fixed."""
    check_fixed(wiring.flat.types)
    flat = bits_to_integers(strip_stated_reverses(wiring)).flat
    builder = Builder(share=True)
    sources = builder.inputs(flat.source_types)

    def apply(box: Box, wires: Sequence[int]) -> Sequence[int]:
        return builder.apply(_normalise_letters(box) if type(box) is Contract else box, wires)

    outputs = flat.run(sources, InvariantHoister(flat, SaturationRewriter(apply)))
    return StraightLine.from_builder(builder, flat.n_sources, outputs)


@memoised
def lower_step(step: Wiring) -> StraightLine:
    """Lower a training step for a loop. Its sources and outputs lose their axes of length 1."""
    return scale_early(lower(remove_unit_axes(step)))


@lru_cache(maxsize=4096)
def _normalise_letters(box: Contract) -> Contract:
    """Rename the letters of a product in alphabetical order, so that equal products are shared."""
    renamed = dict(zip(map(ord, box.lengths), string.ascii_letters, strict=False))
    left, right, result = (part.translate(renamed) for part in box.letters)
    return Contract(left, right, result, *box.sources)
