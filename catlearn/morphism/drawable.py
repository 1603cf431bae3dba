"""The methods by which a morphism is drawn, and goes to networkx and back."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from catlearn.diagram.two_way import TwoWayBox
from catlearn.drawing.picture import NOTEBOOK_WIDTH, Pictured
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    LimitError,
    pluralise,
    short_repr,
    shorten,
)
from catlearn.morphism.editable import Editable

if TYPE_CHECKING:
    import graphviz
    import networkx as nx

    from catlearn.diagram.wiring import Wiring
    from catlearn.drawing.figures.fit import Candidate
    from catlearn.drawing.layout.scene import Scene
    from catlearn.drawing.limits import Budget
    from catlearn.drawing.options import Style
    from catlearn.drawing.sheet import Sheet

_FEW_BOXES = 40
_MOST_UNASKED = 30_000  # boxes, with every block open, of which a notebook makes a figure


class Drawable(Editable, Pictured):
    __slots__ = ()

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """The diagram as a graph with a node for each box and boundary, and an edge for each wire.

        Every node has a `name` and a `kind`. A "parameter", "input" or "output" has its `index`
        and its `type`, and one port. A "box", "copy", "discard", "sum" or "zero" has `dom` and
        `cod`, with a wire for each port, `n_params` for how many of `dom` are parameter ports,
        and `box`, its definition. An edge has a `source_port`, a `target_port` and a `type`.

        >>> from catlearn import Para, R
        >>> graph = Para.copy(R(3)).to_networkx()
        >>> graph.edges["box 0", "output 1", 0]
        {'source_port': 1, 'target_port': 0, 'type': R(3)}
        >>> Para.from_networkx(graph) == Para.copy(R(3))
        True
        """
        from catlearn.build.port_graph import to_graph

        return to_graph(self._wiring, type(self).__name__)

    @classmethod
    def from_networkx(cls, graph: nx.DiGraph[Any]) -> Self:
        """The diagram of a graph from `to_networkx`. `Para` also takes a plain graph."""
        import networkx as nx

        from catlearn.build.port_graph import from_graph, has_ports

        if not isinstance(graph, nx.DiGraph):
            raise KindError(
                f"from_networkx takes a networkx DiGraph or MultiDiGraph, not {short_repr(graph)}."
            )
        if not has_ports(graph):
            return cls._from_plain_graph(graph)
        name, made_by = cls.__name__, graph.graph.get("category", cls.__name__)
        if made_by != name:
            raise CompositionError(
                f"This is the graph of a {made_by}, not a {name}. Use {made_by}.from_networkx."
            )
        wiring = from_graph(graph)
        for box, _, _ in wiring.flat.steps:
            if isinstance(box, TwoWayBox) != cls._is_two_way:
                raise CompositionError(f"The box {box} is from another category than {name}.")
        return cls._from_wiring(wiring)

    @classmethod
    def _from_plain_graph(cls, graph: Any) -> Self:
        raise InputError(
            f"{cls.__name__}.from_networkx takes a graph from to_networkx(). Read a plain graph "
            "with Para.from_networkx, and then apply L or .reverse()."
        )

    def _wirings(self) -> list[Wiring]:
        return [self._wiring]

    def _figure_style(self) -> Style:
        """A diagram of arrays is a network. Any other is shown as it was written."""
        from catlearn.drawing.options import Style

        wiring = self._wiring
        is_network = wiring.output_names or any(wire.shape for wire in wiring.param_types)
        if not is_network:
            return Style(compact=True, fold=wiring.size > _FEW_BOXES)
        usual = Style(compact=True, fold=True, hide=("plumbing",), params=False)
        return replace(usual, labels_by_kind=True, colors_by_kind=True)

    def _candidates(self, style: Style, asked: dict[str, Any]) -> list[Candidate]:
        from catlearn.drawing.figures.outline import list_candidates

        if style.opened or not style.is_outlined:
            return super()._candidates(style, asked)
        return list(list_candidates(self._wiring, style, asked, self._is_two_way))

    def _repr_svg_(self) -> str:
        # As it was written, an imported model is a few blocks, which say nothing of it.
        is_model = self._size < _MOST_UNASKED and self._wiring.output_names
        figure = self._unasked_figure() if is_model and self._wiring.size > _FEW_BOXES else None
        return figure or super()._repr_svg_()

    def _unasked_figure(self) -> str | None:
        if self._size > _MOST_UNASKED or self._n_inputs + self._n_outputs > _FEW_BOXES:
            return None
        with suppress(LimitError):
            if self._wiring.size < _MOST_UNASKED and self._figure_style().hide:
                return self.figure(NOTEBOOK_WIDTH, 900)._repr_svg_()
        return None

    def _checked_wiring(self, style: Style, budget: Budget) -> Wiring:
        budget.check_written_size(self._size, self._n_inputs + self._n_outputs, self._n_params)
        if style.opened and not self._is_two_way:
            raise InputError(
                "opened= shows the maps inside a learner or a lens. To open the named blocks of a "
                "Para, use depth=1."
            )
        return self._wiring

    def _sheet(self, style: Style, budget: Budget) -> Sheet:
        from catlearn.drawing.figures.outline import Outlined
        from catlearn.drawing.opened import law_sheet
        from catlearn.drawing.sheet_builder import sheet_of

        wiring = self._checked_wiring(style, budget)
        if style.opened:
            return law_sheet(wiring, self._is_learner, style, budget)
        if style.is_outlined:
            return Outlined.as_asked(wiring, style, self._is_two_way).sheet(style, budget)
        return sheet_of(wiring, style, budget)

    def _scene(self, style: Style, budget: Budget) -> Scene:
        from catlearn.drawing.figures.outline import Outlined
        from catlearn.drawing.layout.circuit import lay_out_circuit
        from catlearn.drawing.layout.scene_builder import lay_out_sheet

        if style.opened is True:
            wiring = self._checked_wiring(style, budget)
            return lay_out_circuit(wiring, self._is_learner, style, budget)
        if style.beside and not style.opened:
            return Outlined.as_asked(self._wiring, style, self._is_two_way)._scene(style, budget)
        two_way = self._is_two_way and not style.opened
        return lay_out_sheet(self._sheet(style, budget), style, two_way, budget)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        from catlearn.drawing.formats.dot import add_sheet
        from catlearn.drawing.limits import Budget

        two_way = self._is_two_way and not style.opened
        add_sheet(graph, self._sheet(style, Budget()), style, two_way, prefix)

    def _summary(self, style: Style) -> Scene:
        from catlearn.drawing.layout.arrangement import summary_scene

        ends = [
            shorten(repr(side), 40) if len(side) < 1000 else pluralise(len(side), "wire")
            for side in (self.dom, self.cod)
        ]
        facts = (
            f"About {pluralise(self._size, 'box')}, {pluralise(self._n_params, 'parameter wire')}"
        )
        return summary_scene(f"{type(self).__name__}: {ends[0]} → {ends[1]}", facts, style)
