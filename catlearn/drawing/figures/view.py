"""Making an outline, and views of it.

A *view* is an outline with a choice of open parts. Its *boxes* are the closed parts that can be
seen. A *rail* is a wire that many boxes read from the side, such as a time step. It is drawn as a
letter beside each.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import final

from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.figures import recognise, regroup, repeats, simplify
from catlearn.drawing.figures.operations import iter_ahead
from catlearn.drawing.figures.parts import Part, Tree, is_called, wires_entering, wires_made_by
from catlearn.drawing.options import Style
from catlearn.drawing.places import PLUMBING, addresses_leading_to

_FEWEST_RAIL_READERS = 4


def read_tree(wiring: Wiring, style: Style, *, hides_more: bool = False) -> Tree:
    """Return the tree of `wiring`, hidden and grouped as `style` says, with each part's record.

    With `hides_more`, dropout and the boxes that lead to no output are hidden too.
    """
    tree = Tree(wiring)

    def find_parts(patterns: Iterable[str]) -> list[Part]:
        return [part for part in tree.root.walk() if is_called(part, patterns)]

    if PLUMBING in style.hide:
        simplify.hide_plumbing(tree)
    for part in find_parts(set(style.hide) - {PLUMBING}):
        simplify.hide(part)
    if hides_more:
        simplify.hide_dropout(tree)
        simplify.hide_unused(tree)
    simplify.bypass_hidden(tree)
    for name, patterns in style.group.items():
        regroup.group_matches(tree, name, set(find_parts(patterns)))
    recognise.describe(tree)
    return tree


def outline_of(wiring: Wiring, style: Style) -> Tree:
    """Return the tree of `wiring` that `style` describes, with no choices of its own."""
    tree = read_tree(wiring, style)
    if style.fold:
        repeats.fold_repeats(tree)
    return tree


def view_to_depth(tree: Tree, style: Style) -> View:
    """Return the view that `style.depth` asks for, with a frame around each open part."""
    depth, opened = style.depth, set[Part]()
    wanted = addresses_leading_to(tree.wiring, depth) if isinstance(depth, frozenset) else set()
    pending = [(part, 0) for part in tree.root.children]
    for part, level in pending:
        if isinstance(depth, frozenset):
            opens = any(x.address in wanted or is_called(x, depth) for x in part.walk())
        else:
            opens = depth is None or level < depth
        if part.children and (opens or part.repeats > 1):
            opened.add(part)
            inner_level = level if part.repeats > 1 else level + 1  # a repeat is no level
            pending += [(child, inner_level) for child in part.children]
    return View(tree, frozenset(opened), frozenset(opened))


@final
@dataclass(frozen=True)
class View:
    """An outline with some parts `opened`. One that is not `framed` shows only its contents.

    With a `focus`, the view is of that part alone.
    """

    tree: Tree
    opened: frozenset[Part]
    framed: frozenset[Part]
    focus: Part | None = None

    @property
    def _outermost(self) -> list[Part]:
        return [self.focus] if self.focus else self.tree.root.children

    def items(self, parent: Part | None = None) -> list[Part]:
        """Return the boxes and frames that stand directly in `parent`, or in the whole view."""
        found, pending = [], (parent.children if parent else self._outermost)[::-1]
        while pending:
            part = pending.pop()
            if part in self.opened and part not in self.framed:
                pending += part.children[::-1]
            else:
                found.append(part)
        return found

    def boxes(self, parts: Sequence[Part] | None = None) -> Iterator[Part]:
        """Yield, in order, the closed parts among and within `parts`, or in the whole view."""
        pending = list(self._outermost if parts is None else parts)[::-1]
        while pending:
            if (part := pending.pop()) in self.opened:
                pending += part.children[::-1]
            else:
                yield part

    @cached_property
    def n_boxes(self) -> int:
        return len(list(self.boxes()))

    @cached_property
    def longest_path(self) -> int:
        """The most boxes that lie one after another."""
        depths: dict[Part, int] = {}
        for part, wires in self.reads.items():
            earlier = (self.makers[w] for w in wires if w in self.makers and w not in self.rails)
            depths[part] = 1 + max((depths.get(each, 0) for each in earlier), default=0)
        return max(depths.values(), default=0)

    @cached_property
    def results(self) -> list[list[int]]:
        """For each output of the view, the wires that lead to it."""
        if not self.focus:
            return self.tree.results
        uses, visible = self.tree.count_reads(), self.focus.visible
        uses.subtract(wire for leaf in visible for wire in leaf.reads)
        return [[wire] for wire in wires_made_by(visible) if uses[wire] > 0]

    @cached_property
    def makers(self) -> dict[int, Part]:
        """For each wire that a box makes, that box."""
        return {wire: part for part in self.boxes() for wire in wires_made_by(part.visible)}

    @cached_property
    def reads(self) -> dict[Part, list[int]]:
        """For each box, the wires that it reads."""
        return {
            x: wires_entering(x.visible) if x.children else x.leaves[0].reads for x in self.boxes()
        }

    @cached_property
    def readers(self) -> defaultdict[int, list[Part | None]]:
        """For each wire, the boxes that read it. None stands for an output of the view."""
        readers: defaultdict[int, list[Part | None]] = defaultdict(list)
        for part, wires in self.reads.items():
            for wire in wires:
                readers[wire].append(part)
        for wires in self.results:
            for wire in wires:
                readers[wire].append(None)
        return readers

    @cached_property
    def repeats_around(self) -> dict[Part, list[Part]]:
        """For each box, the open repeats that it lies in."""
        around: dict[Part, list[Part]] = {part: [] for part in self.boxes()}
        for frame in self.opened:
            if frame.repeats > 1:
                for part in around.keys() & self.boxes([frame]):
                    around[part].append(frame)
        return around

    @cached_property
    def rails(self) -> set[int]:
        """The wires that many boxes read beside their main inputs, and that leave no repeat."""

        def is_beside(wire: int, part: Part | None) -> bool:
            if not part or wire not in self.tree.varying(self.reads[part])[1:]:
                return False
            return set(self.repeats_around[self.makers[wire]]) <= set(self.repeats_around[part])

        return {
            wire
            for wire, parts in self.readers.items()
            if len(set(parts)) >= _FEWEST_RAIL_READERS
            and wire in self.makers
            and all(is_beside(wire, x) for x in parts)
        }

    def type_of(self, wire: int) -> Wire:
        """Return the type that `wire` has when it leaves its box, after any hidden reshapes."""
        tree, maker = self.tree, self.makers.get(wire)
        if maker and maker.children:
            own = set(maker.leaves)
            for leaf in iter_ahead(tree, wire, lambda x: x.is_hidden and x in own):
                (wire,) = leaf.targets
        return tree.types[wire]
