"""The classic picture of a layered network: a circle for each neuron, and a line for each edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import graphviz

from catlearn.drawing.formats.dot import add_circles
from catlearn.drawing.layout.arrangement import lay_out_neurons, summary_scene
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.picture import Picture
from catlearn.errors import pluralise, shorten


@final
class NeuronPicture(Picture):
    """Layers of these `widths`, with a list of (source, target) pairs between each and the next."""

    def __init__(self, widths: Sequence[int], edges: Sequence[Sequence[tuple[int, int]]]) -> None:
        self._widths, self._edges = widths, edges
        self._n_edges = sum(map(len, edges))

    def _scene(self, style: Style, budget: Budget) -> Scene:
        budget.spend("boxes", sum(self._widths))
        budget.spend("wires", self._n_edges)
        return lay_out_neurons(self._widths, self._edges, style)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        add_circles(graph, self._widths, self._edges, prefix)

    def _summary(self, style: Style) -> Scene:
        title = f"NNet {shorten('-'.join(map(str, self._widths)))}"
        return summary_scene(title, pluralise(self._n_edges, "edge"), style)
