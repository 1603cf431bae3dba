"""The drawable form of an outline, and the list of such forms that a figure chooses among."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import final

import graphviz

from catlearn.diagram.wiring import Wiring
from catlearn.drawing.figures import candidates, recognise
from catlearn.drawing.figures.fit import Candidate
from catlearn.drawing.figures.parts import Tree
from catlearn.drawing.figures.view import View, outline_of, view_to_depth
from catlearn.drawing.formats.dot import add_sheet
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.layout.scene_builder import lay_out_rightwards, lay_out_sheet
from catlearn.drawing.layout.towers import join_towers
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.sheet import Sheet
from catlearn.drawing.sheet_builder import sheet_of

_MOST_OUTPUTS = 3


@final
@dataclass(frozen=True)
class Outlined:
    """One view of an outline in one arrangement, ready to be laid out.

    Attributes:
        view: The outline, and which of its parts are open.
        two_way: Whether the diagram is one of learners or lenses.
        sides: The items of two towers, or None for a single row or column.
        is_u: Whether the two sides are the arms of a U.
    """

    view: View
    two_way: bool
    sides: candidates.Sides | None = None
    is_u: bool = False

    @staticmethod
    def as_asked(wiring: Wiring, style: Style, two_way: bool) -> Outlined:
        """Return the outline that the options in `style` describe, with no choices of its own."""
        view = view_to_depth(outline_of(wiring, style), style)
        if style.beside:
            view, sides = candidates.split_by_patterns(view, style.beside)
            return Outlined(view, two_way, sides)
        return Outlined(view, two_way)

    def sheet(self, style: Style, budget: Budget) -> Sheet:
        """Return the whole view as one sheet, even if it has two sides."""
        (tower,), _ = self.view.towers(style, self.view.items(self.view.tree.root))
        return sheet_of(*tower, budget, whole=self.view.tree.wiring)

    def _wirings(self) -> list[Wiring]:
        return [self.view.tree.wiring]

    def _scene(self, style: Style, budget: Budget) -> Scene:
        if self.sides is None:
            return lay_out_sheet(self.sheet(style, budget), style, self.two_way, budget)
        style = style.replace(wrap=None)
        towers, wires = self.view.towers(style, *self.sides)
        sheets = (sheet_of(*tower, budget, whole=self.view.tree.wiring) for tower in towers)
        first, second = (lay_out_rightwards(sheet, style, self.two_way, budget) for sheet in sheets)
        return join_towers(first, second, wires, style, is_u=self.is_u)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        add_sheet(graph, self.sheet(style, Budget()), style, self.two_way, prefix)


def list_candidates(
    wiring: Wiring, style: Style, asked: Collection[str], two_way: bool
) -> Iterator[Candidate]:
    """Yield the pictures that a figure of `wiring` chooses among.

    A picture's worth is its number of boxes, doubled if its shape makes it two towers or a U.
    `asked` names the options that the user gave.
    """
    tree = outline_of(wiring, style, tidy="hide" not in asked)
    if len(tree.results) > _MOST_OUTPUTS and "outputs" not in asked:
        _drop_intermediate_results(tree)
    views = _list_views(tree, style, asked)
    # By custom a transformer is read from the bottom up.
    upright = "up" if any(part.family == "attention" for part in tree.root.walk()) else "down"
    for view, is_detail in views:
        worth = len(list(view.boxes()))
        if style.beside:
            view, named = candidates.split_by_patterns(view, style.beside)
            yield Candidate(Outlined(view, two_way, named), worth, upright, wraps=False)
            continue
        if not two_way and (arms := candidates.find_u_arms(view)):
            as_u = Outlined(view, two_way, arms, is_u=True)
            yield Candidate(as_u, 2 * worth, "down", wraps=False, prefers_upright=True)
        elif not two_way and (sides := candidates.find_towers(view)):
            if is_detail:
                continue
            as_towers = Outlined(view, two_way, sides)
            yield Candidate(as_towers, 2 * worth, upright, wraps=False, prefers_upright=True)
        yield Candidate(Outlined(view, two_way), worth, upright, wraps=not is_detail)


def _drop_intermediate_results(tree: Tree) -> None:
    """Leave out each output after the first that a visible box also reads, to save room."""
    read = {wire for leaf in tree.root.visible for wire in leaf.reads}
    tree.results[1:] = [[w for w in wires if w not in read] for wires in tree.results[1:]]


def _list_views(tree: Tree, style: Style, asked: Collection[str]) -> list[tuple[View, bool]]:
    """Return the views to try, each with whether it only adds detail. This may tidy `tree`."""
    if "depth" in asked and not isinstance(style.depth, frozenset):
        return [(view_to_depth(tree, style), False)]
    wanted = sorted(style.depth) if isinstance(style.depth, frozenset) else []
    recognise.tidy(tree, kept=[*wanted, *style.beside, *style.highlight])
    return list(dict.fromkeys(candidates.iter_views(tree, wanted)))
