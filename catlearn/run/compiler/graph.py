"""A plain diagram as the code generators read it: no blocks, no copies, no dead or repeated box."""

from __future__ import annotations

from typing import NamedTuple

from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import Step, Wiring
from catlearn.primitives.bits import over_integers
from catlearn.run.compiler.saturation import Unsaturating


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
    flat = over_integers(wiring).flat
    builder = compiling(flat.source_types)
    outputs = flat.run(range(flat.n_sources), Unsaturating(builder.apply))
    return as_graph(builder, flat.n_sources, outputs)
