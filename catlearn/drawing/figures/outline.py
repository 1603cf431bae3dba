"""The drawable forms of an outline, and the list of such forms that a figure chooses among."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import final

import graphviz

from catlearn.diagram.wiring import Wiring
from catlearn.drawing.figures import baseline, candidates, regroup
from catlearn.drawing.figures.fit import Candidate
from catlearn.drawing.figures.parts import Part, Tree
from catlearn.drawing.figures.repeats import fold_repeats
from catlearn.drawing.figures.towers import build_towers
from catlearn.drawing.figures.view import View, outline_of, read_tree, view_to_depth
from catlearn.drawing.formats.dot import add_sheet
from catlearn.drawing.layout.callouts import add_inset
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.layout.scene_builder import lay_out_rightwards, lay_out_sheet
from catlearn.drawing.layout.towers import join_compared, join_towers
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import Address
from catlearn.drawing.sheet import Sheet
from catlearn.drawing.sheet_builder import sheet_of

_STAGE_WORTH = 6  # in boxes: what a column with an inset gains for each block in it, up to four
_HEADINGS = "Baseline", "Ours"


@final
@dataclass(frozen=True)
class Outlined:
    """One view of an outline in one arrangement, ready to be laid out.

    Attributes:
        view: The outline, and which of its parts are open.
        two_way: Whether the diagram is one of learners or lenses.
        sides: The items of two towers, or None for a single row or column.
        is_u: Whether the two sides are the arms of a U.
        inset: A box of the view, and a view of a block in it, which is drawn beside that box.
    """

    view: View
    two_way: bool
    sides: candidates.Sides | None = None
    is_u: bool = False
    inset: tuple[Part, View] | None = None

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
        (tower,), _ = build_towers(self.view, style, self.view.items())
        return sheet_of(*tower, budget, whole=self.view.tree.wiring)

    def _picture(self) -> Outlined:
        return self

    def _wirings(self) -> list[Wiring]:
        return [self.view.tree.wiring]

    def _scene(self, style: Style, budget: Budget) -> Scene:
        if self.sides and (scene := self._scene_of_towers(self.sides, style, budget)):
            return scene
        scene = lay_out_sheet(self.sheet(style, budget), style, self.two_way, budget)
        if not self.inset:
            return scene
        box, view = self.inset
        return add_inset(
            scene, box.address, Outlined(view, self.two_way)._scene(style, budget), style
        )

    def _scene_of_towers(
        self, sides: candidates.Sides, style: Style, budget: Budget
    ) -> Scene | None:
        """Return the two sides next to each other, or None if a wire finds no way between them."""
        style = style.replace(wrap=None)
        towers, wires = build_towers(self.view, style, *sides)
        sheets = (sheet_of(*tower, budget, whole=self.view.tree.wiring) for tower in towers)
        first, second = (lay_out_rightwards(sheet, style, self.two_way, budget) for sheet in sheets)
        return join_towers(first, second, wires, style, is_u=self.is_u)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        add_sheet(graph, self.sheet(style, Budget()), style, self.two_way, prefix)


@final
@dataclass(frozen=True)
class Compared:
    """The outlines of a baseline and of another diagram, and the addresses that belong level."""

    outlines: tuple[Outlined, Outlined]
    pairs: list[tuple[Address, Address]]

    def _wirings(self) -> list[Wiring]:
        return [outline.view.tree.wiring for outline in self.outlines]

    def _scene(self, style: Style, budget: Budget) -> Scene:
        style = style.replace(wrap=None)
        first, second = (
            lay_out_rightwards(each.sheet(style, budget), style, each.two_way, budget)
            for each in self.outlines
        )
        return join_compared(first, second, self.pairs, _HEADINGS, style)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        for outline, heading in zip(self.outlines, _HEADINGS, strict=True):
            with graph.subgraph(name=f"cluster_{prefix}{heading}") as part:
                part.attr(label=heading)
                outline._add_to_graphviz(part, style, f"{prefix}{heading}")


def list_candidates(
    wiring: Wiring, style: Style, asked: Collection[str], two_way: bool
) -> Iterator[Candidate]:
    """Yield the pictures that a figure of `wiring` chooses among.

    A picture's worth is its number of boxes, raised if its shape says something too. `asked` names
    the options that the user gave.
    """
    tree = _read(wiring, style, asked)
    _condense(tree, style, asked)
    upright = _upright_direction(tree)
    if _has_fixed_depth(style, asked):
        views = [(view_to_depth(tree, style), False)]
    else:
        views = list(dict.fromkeys(candidates.iter_views(tree, _wanted(style))))
    wants_inset = "depth" not in asked
    for view, is_detail in views:
        size, plain = view.n_boxes, Outlined(view, two_way)
        usual = Candidate(plain, size, upright, not is_detail, size, view.longest_path)
        half = view.longest_path // 2  # one of two sides has at least this much of it
        apart = usual._replace(wraps=False, prefers_upright=True, worth=2 * size, longest_path=half)
        if style.beside:
            view, named = candidates.split_by_patterns(view, style.beside)
            yield apart._replace(subject=Outlined(view, two_way, named), prefers_upright=False)
            continue
        if not two_way and (arms := candidates.find_u_arms(view)):
            yield apart._replace(subject=Outlined(view, two_way, arms, is_u=True), upright="down")
        elif not two_way and (sides := candidates.find_towers(view)):
            if is_detail:
                continue
            yield apart._replace(subject=Outlined(view, two_way, sides))
        elif wants_inset and (found := candidates.find_inset(view)):
            wants_inset = False  # later views have their stages open
            yield from _with_insets(usual, *found)
        yield usual


def _with_insets(plain: Candidate, box: Part, insets: list[View]) -> Iterator[Candidate]:
    view = plain.subject.view
    gain = _STAGE_WORTH * min(sum(not part.is_layer for part in view.boxes()), 4)
    for inset in insets:
        size = view.n_boxes + inset.n_boxes
        subject = Outlined(view, plain.subject.two_way, inset=(box, inset))
        yield plain._replace(subject=subject, worth=size + gain, wraps=False, size=size)


def list_comparisons(
    old: Wiring, new: Wiring, style: Style, asked: Collection[str], two_way: bool
) -> Iterator[Candidate]:
    """Yield the pictures of the baseline `old` beside `new` that a figure chooses among."""
    trees = _read(old, style, asked), _read(new, style, asked)
    pairs = [(one.address, other.address) for one, other in baseline.mark_differences(*trees)]
    for tree in trees:
        _condense(tree, style, asked)
    if "depth" in asked:
        choices = [(view_to_depth(trees[0], style), view_to_depth(trees[1], style))]
    else:
        choices = list(dict.fromkeys(baseline.iter_paired_views(*trees)))
    for rank, (first, second) in enumerate(choices):
        subject = Compared((Outlined(first, two_way), Outlined(second, two_way)), pairs)
        size, length = first.n_boxes + second.n_boxes, max(first.longest_path, second.longest_path)
        yield Candidate(subject, -rank, _upright_direction(trees[1]), False, size, length)


def _has_fixed_depth(style: Style, asked: Collection[str]) -> bool:
    return "depth" in asked and not isinstance(style.depth, frozenset)


def _wanted(style: Style) -> list[str]:
    return sorted(style.depth) if isinstance(style.depth, frozenset) else []


def _read(wiring: Wiring, style: Style, asked: Collection[str]) -> Tree:
    """Return the tree of a figure before it is folded, tidied unless its levels are counted."""
    tree = read_tree(wiring, style, hides_more="hide" not in asked)
    if not _has_fixed_depth(style, asked):
        named = [*style.beside, *style.highlight, *style.notes, *style.labels, *style.colors]
        regroup.tidy(tree, kept=[*_wanted(style), *named, *style.shapes])
    return tree


def _condense(tree: Tree, style: Style, asked: Collection[str]) -> None:
    if style.fold:
        fold_repeats(tree)
        if "depth" not in asked and not style.beside:
            regroup.gather_stages(tree)


def _upright_direction(tree: Tree) -> str:
    """By custom a transformer is read from the bottom up."""
    return "up" if any(part.family == "attention" for part in tree.root.walk()) else "down"
