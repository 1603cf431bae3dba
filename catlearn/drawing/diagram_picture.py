"""The picture of a morphism: as it was written, as an outline, or with its maps opened."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, final

import graphviz

from catlearn.diagram.generators import Cap, Cup
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.composition_law import law_sheet
from catlearn.drawing.figures.fit import LARGEST_FIGURE, Candidate
from catlearn.drawing.figures.outline import Outlined, list_candidates, list_comparisons
from catlearn.drawing.formats.dot import add_sheet
from catlearn.drawing.layout.arrangement import summary_scene
from catlearn.drawing.layout.circuit import lay_out_circuit
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.layout.scene_builder import lay_out_sheet
from catlearn.drawing.limits import NOTEBOOK_WIDTH, Budget
from catlearn.drawing.options import Style, read_style
from catlearn.drawing.picture import Options, Picture
from catlearn.drawing.places import check_patterns
from catlearn.drawing.sheet import Sheet
from catlearn.drawing.sheet_builder import sheet_of
from catlearn.drawing.swaps import have_same_swaps, restore_addresses, seal_swaps
from catlearn.errors import InputError, KindError, LimitError, pluralise, short_repr, shorten

_FEW_BOXES = 40
_MOST_UNASKED = 30_000  # boxes, with every block open, of which a notebook makes a figure


@final
class DiagramPicture(Picture):
    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram

    def _scene(self, style: Style, budget: Budget) -> Scene:
        diagram, style = self._diagram, self._for_category(style)
        if style.opened is True:
            wiring = self._checked_wiring(style, budget)
            return lay_out_circuit(wiring, diagram._is_learner, style, budget)
        if style.beside and not style.opened:
            outline = Outlined.as_asked(diagram._wiring, style, diagram._is_two_way)
            return outline._scene(style, budget)
        two_way = diagram._is_two_way and not style.opened
        return lay_out_sheet(self._sheet(style, budget), style, two_way, budget)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        two_way = self._diagram._is_two_way and not style.opened
        add_sheet(graph, self._sheet(self._for_category(style), Budget()), style, two_way, prefix)

    def _summary(self, style: Style) -> Scene:
        diagram = self._diagram
        dom, cod = (
            shorten(repr(side), 40) if len(side) < 1000 else pluralise(len(side), "wire")
            for side in (diagram.dom, diagram.cod)
        )
        boxes = pluralise(diagram._size, "box")
        facts = f"About {boxes}, {pluralise(diagram._n_params, 'parameter wire')}"
        return summary_scene(f"{type(diagram).__name__}: {dom} → {cod}", facts, style)

    def _wirings(self) -> list[Wiring]:
        return [self._diagram._wiring]

    def _free_wirings(self) -> list[Wiring]:
        return self._wirings() if not self._diagram._has_meaning and self._is_small() else []

    def _is_small(self) -> bool:
        """Whether the diagram is small enough to look through before its size has been checked."""
        diagram = self._diagram
        written = diagram._size + diagram._n_inputs + diagram._n_outputs + diagram._n_params
        return written < _MOST_UNASKED and diagram._wiring.size < _MOST_UNASKED

    def _figure_style(self) -> Style:
        """A network is outlined by kind of layer. Any other diagram is shown as it was written."""
        if not self._is_network():
            is_long = self._diagram._wiring.size > _FEW_BOXES
            return self._for_category(Style(compact=True, fold=is_long))
        return Style(
            compact=True,
            fold=True,
            hide=("plumbing",),
            params=False,
            labels_by_kind=True,
            colors_by_kind=True,
        )

    def _candidates(self, style: Style, asked: Options) -> list[Candidate]:
        if style.opened or not style.is_outlined:
            return super()._candidates(style, asked)
        return list(list_candidates(self._diagram._wiring, style, asked, self._diagram._is_two_way))

    def _comparisons(self, baseline: Any, options: Options) -> tuple[Style, list[Candidate]]:
        if not isinstance(baseline, Diagram):
            raise KindError(
                f"baseline is a morphism to compare this one with, not {short_repr(baseline)}. "
                "from_torch gives a pair, of which the first is the morphism."
            )
        if baseline._is_two_way != self._diagram._is_two_way:
            raise KindError(
                f"A {type(self._diagram).__name__} cannot have a {type(baseline).__name__} as its "
                "baseline. Compare two morphisms of one category."
            )
        usual = (self if self._is_network() else DiagramPicture(baseline))._figure_style()
        style = self._for_category(read_style(options, usual))
        for name in "opened", "beside", "wrap":
            if getattr(style, name):
                raise InputError(f"{name}= cannot be used with baseline=. Leave one of them out.")
        old, new = baseline._wiring, self._diagram._wiring
        check_patterns([new, old], style)
        return style, list(list_comparisons(old, new, style, options, baseline._is_two_way))

    def _notebook_svg(self) -> str:
        # As it was written, an imported model is a few blocks, which say nothing of it.
        diagram = self._diagram
        is_imported = diagram._size < _MOST_UNASKED and diagram._wiring.output_names
        if is_imported and diagram._wiring.size > _FEW_BOXES and (svg := self._figure_svg()):
            return svg
        return super()._notebook_svg()

    def _stand_in_svg(self, style: Style) -> str:
        return self._figure_svg() or super()._stand_in_svg(style)

    def _figure_svg(self) -> str | None:
        """Return a figure as wide as a notebook, if this is a network that fits one."""
        diagram = self._diagram
        if diagram._size > _MOST_UNASKED or diagram._n_inputs + diagram._n_outputs > _FEW_BOXES:
            return None
        with suppress(LimitError):
            if len({step.box.targets for step in diagram._wiring.steps}) > LARGEST_FIGURE:
                return None  # steps of different types do not fold
            if diagram._wiring.size < _MOST_UNASKED and self._is_network():
                return self._figure(NOTEBOOK_WIDTH, 900, {})._repr_svg_()
        return None

    def _is_network(self) -> bool:
        """Whether the diagram was imported, or has arrays as its parameters."""
        wiring = self._diagram._wiring
        return bool(wiring.output_names) or any(wire.shape for wire in wiring.param_types)

    def _for_category(self, style: Style) -> Style:
        # Tidying takes a dot to be associative and commutative, which one of Free need not be.
        return style if self._diagram._has_meaning else style.replace(tidy=False)

    def _checked_wiring(self, style: Style, budget: Budget) -> Wiring:
        diagram = self._diagram
        n_ends = diagram._n_inputs + diagram._n_outputs
        budget.check_written_size(diagram._size, n_ends, diagram._n_params)
        if style.opened and not diagram._is_two_way:
            raise InputError(
                "opened= shows the maps inside a learner or a lens. To open the named blocks of a "
                "Para, use depth=1."
            )
        return diagram._wiring

    def _sheet(self, style: Style, budget: Budget) -> Sheet:
        wiring = self._checked_wiring(style, budget)
        if style.opened:
            return law_sheet(wiring, self._diagram._is_learner, style, budget)
        if style.is_outlined:
            return Outlined.as_asked(wiring, style, self._diagram._is_two_way).sheet(style, budget)
        # Where wires bend, a crossing is often the point, as in the trace of a swap.
        if not (_has_bends(wiring) if style.swaps is None else style.swaps):
            return sheet_of(wiring, style, budget)
        sealed = seal_swaps(self._diagram)
        sheet = sheet_of(sealed, style, budget)
        restore_addresses(sheet, sealed)
        return sheet


def _has_bends(wiring: Wiring) -> bool:
    return any(type(step.box) in (Cup, Cap) for step in wiring.steps)


def differ_only_in_swaps(terms: Sequence[Picture]) -> bool:
    """Whether two neighbouring `terms` are one diagram, written with swaps in different places."""
    diagrams = [
        term._diagram if type(term) is DiagramPicture and term._is_small() else None
        for term in terms
    ]
    return any(
        not have_same_swaps(f, g) and f.isomorphic(g)
        for f, g in pairwise(diagrams)
        if f is not None and g is not None
    )
