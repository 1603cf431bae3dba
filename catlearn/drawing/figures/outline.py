"""One view of an outline, set out in one way, as something to draw."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import final

import graphviz

from catlearn.diagram.wiring import Wiring
from catlearn.drawing.figures import candidates, recognise
from catlearn.drawing.figures.fit import Candidate
from catlearn.drawing.figures.view import View, outline_of, to_depth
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
    view: View
    two_way: bool
    sides: candidates.Sides | None = None
    is_u: bool = False

    @staticmethod
    def as_asked(wiring: Wiring, style: Style, two_way: bool) -> Outlined:
        view = to_depth(outline_of(wiring, style), style)
        if style.beside:
            view, sides = candidates.named_towers(view, style.beside)
            return Outlined(view, two_way, sides)
        return Outlined(view, two_way)

    def sheet(self, style: Style, budget: Budget) -> Sheet:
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
    """A figure is worth more the more it shows, and as towers or a U where it has that shape."""
    is_levels = "depth" in asked and not isinstance(style.depth, frozenset)
    tree = outline_of(wiring, style, tidy="hide" not in asked)
    if len(tree.results) > _MOST_OUTPUTS and "outputs" not in asked:
        # Those that are only values met on the way would crowd the picture.
        read = {wire for leaf in tree.root.visible for wire in leaf.reads}
        tree.results[1:] = [[w for w in wires if w not in read] for wires in tree.results[1:]]
    if is_levels:
        found = [(to_depth(tree, style), False)]
    else:
        wanted = sorted(style.depth) if isinstance(style.depth, frozenset) else []
        recognise.tidy(tree, kept=[*wanted, *style.beside, *style.highlight])
        found = list(candidates.views(tree, wanted))
    # By custom a transformer is read from the bottom up.
    upright = "up" if any(part.family == "attention" for part in tree.root.walk()) else "down"
    for view, is_detail in dict.fromkeys(found):
        worth = len(list(view.boxes()))
        if style.beside:
            view, named = candidates.named_towers(view, style.beside)
            yield Candidate(Outlined(view, two_way, named), worth, upright, wraps=False)
            continue
        if not two_way and (arms := candidates.u_arms(view)):
            yield Candidate(Outlined(view, two_way, arms, True), 2 * worth, "down", False, True)
        elif not two_way and (sides := candidates.towers(view)):
            if is_detail:
                continue
            yield Candidate(Outlined(view, two_way, sides), 2 * worth, upright, False, True)
        yield Candidate(Outlined(view, two_way), worth, upright, wraps=not is_detail)
