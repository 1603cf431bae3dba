"""Making an outline, and turning a view of it into wirings that exist only to be drawn.

A *view* is an outline with a choice of open parts. Its *boxes* are the closed parts that can be
seen. A *tower* is one of the wirings, side by side, that a view is drawn as. A *rail* is a wire
that many boxes read from the side, such as a time step. It is drawn as a letter beside each.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.drawing.figures import recognise, repeats, simplify
from catlearn.drawing.figures.parts import (
    Part,
    Tree,
    count_flops,
    is_called,
    wires_entering,
    wires_made_by,
)
from catlearn.drawing.options import Style
from catlearn.drawing.places import PLUMBING, Address, addresses_leading_to
from catlearn.drawing.sheet import Shown, has_stated_reverse, is_opaque
from catlearn.drawing.wire_labels import boundary_names
from catlearn.primitives.scan import Scan

_FEWEST_RAIL_READERS = 4


class Tower(NamedTuple):
    """A wiring of `Shown` boxes, with the style to draw it in."""

    wiring: Wiring
    style: Style  # with the names at its edge


def outline_of(wiring: Wiring, style: Style, *, tidy: bool = False) -> Tree:
    """Return the tree of `wiring`, hidden, grouped and folded as `style` says, and labelled.

    With `tidy`, dropout and the boxes that lead to no output are hidden too.
    """
    tree = Tree(wiring)

    def find_parts(patterns: Iterable[str]) -> list[Part]:
        return [part for part in tree.root.walk() if is_called(part, patterns)]

    if PLUMBING in style.hide:
        simplify.hide_plumbing(tree)
    for part in find_parts(set(style.hide) - {PLUMBING}):
        simplify.hide(part)
    if tidy:
        for part in tree.root.walk():
            if getattr(part.box, "family", "") == "dropout":
                simplify.hide(part)
        simplify.hide_unused(tree)
    simplify.bypass_hidden(tree)
    for name, patterns in style.group.items():
        repeats.group_matches(tree, name, set(find_parts(patterns)))
    if style.fold:
        repeats.fold_repeats(tree)
    recognise.describe(tree)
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
    """An outline with some parts `opened`. One that is not `framed` shows only its contents."""

    tree: Tree
    opened: frozenset[Part]
    framed: frozenset[Part]

    def items(self, parent: Part) -> list[Part]:
        """Return the boxes and frames that stand directly in `parent`."""
        found, pending = [], parent.children[::-1]
        while pending:
            part = pending.pop()
            if part in self.opened and part not in self.framed:
                pending += part.children[::-1]
            else:
                found.append(part)
        return found

    def boxes(self, parts: Sequence[Part] | None = None) -> Iterator[Part]:
        """Yield, in order, the closed parts among and within `parts`, or in the whole view."""
        pending = list(self.tree.root.children if parts is None else parts)[::-1]
        while pending:
            if (part := pending.pop()) in self.opened:
                pending += part.children[::-1]
            else:
                yield part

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
        """For each wire, the boxes that read it. None stands for an output of the diagram."""
        readers: defaultdict[int, list[Part | None]] = defaultdict(list)
        for part, wires in self.reads.items():
            for wire in wires:
                readers[wire].append(part)
        for wires in self.tree.results:
            for wire in wires:
                readers[wire].append(None)
        return readers

    @cached_property
    def rails(self) -> set[int]:
        """The wires that many boxes read, each of them beside its main input."""

        def is_beside(wire: int, part: Part | None) -> bool:
            signals = [w for w in self.reads[part] if w not in self.tree.fixed] if part else []
            return wire in signals[1:]

        return {
            wire
            for wire, parts in self.readers.items()
            if len(set(parts)) >= _FEWEST_RAIL_READERS
            and wire in self.makers
            and all(is_beside(wire, x) for x in parts)
        }

    def towers(
        self, style: Style, *sides: Sequence[Part]
    ) -> tuple[list[Tower], list[tuple[Address, Address]]]:
        """Return a tower for each of `sides`, and the pairs of boxes joined across towers."""
        builder = _TowerBuilder(self, style)
        towers = [builder.build_tower(side, is_last=side is sides[-1]) for side in sides]
        return towers, list(dict.fromkeys(builder.detours))


@final
class _TowerBuilder:
    """Builds the towers of one view, one after another."""

    def __init__(self, view: View, style: Style) -> None:
        self._view, self._tree, self._style = view, view.tree, style
        self._rails = view.rails if style.compact else set()
        self._own: set[Part] = set()  # the boxes of the tower that is being built
        self.detours: list[tuple[Address, Address]] = []  # the ends of the wires between towers
        self._merged = _merge_parallel_wires(view) if style.compact and not style.types else {}

    def build_tower(self, items: Sequence[Part], *, is_last: bool) -> Tower:
        """Return the tower of `items`. The last one also gets the wires that meet no box."""
        wiring, style = self._tree.wiring, self._style
        self._own = set(self._view.boxes(items))
        results = self._named_results(is_last)
        outputs = [wire for wire, _ in results]
        sources = self._sources(items, outputs, is_last)
        given = style.inputs or _shown_names(wiring.input_names, style)
        names = boundary_names(given, wiring.n_inputs, "input")
        named = style.replace(
            inputs=tuple(
                names[wire - wiring.n_params] for wire in sources if wire >= wiring.n_params
            ),
            outputs=tuple(name for _, name in results),
        )
        return Tower(self._build_wiring(items, sources, outputs), named)

    def _named_results(self, is_last: bool) -> list[tuple[int, str]]:
        """Return the outputs of the diagram that leave from this tower, each with its name."""
        wiring, makers = self._tree.wiring, self._view.makers

        def leaves_here(wire: int) -> bool:
            if wire in makers:
                return makers[wire] in self._own
            return is_last and self._is_drawn(wire)

        given = self._style.outputs or _shown_names(wiring.output_names, self._style)
        names = boundary_names(given, len(wiring.outputs), "output")
        results = []
        for wires, name in zip(self._tree.results, names, strict=True):
            results += [(wire, name) for wire in wires if leaves_here(wire)]
        return results

    def _sources(self, items: Sequence[Part], outputs: list[int], is_last: bool) -> list[int]:
        """Return the parameters and inputs of the diagram that enter this tower."""
        wiring = self._tree.wiring
        read = {*self._wires_into(items), *outputs}
        if is_last and not self._style.hide:
            inputs = range(wiring.n_params, wiring.n_sources)
            read.update(wire for wire in inputs if not self._view.readers[wire])
        sources = sorted(wire for wire in read if wire < wiring.n_sources)
        # An input that only feeds rails comes first, where it is out of the way.
        return sorted(sources, key=lambda wire: not self._only_feeds_rails(wire))

    def _only_feeds_rails(self, source: int) -> bool:
        """Whether `source` is read, and its paths soon end in rails without reaching an output."""
        if not self._rails:
            return False
        reached = [source]
        for wire in reached:
            if wire in self._rails:
                continue
            for part in self._view.readers[wire]:
                if part is None or len(reached) > 50:
                    return False
                reached += wires_made_by(part.visible)
        return len(reached) > 1

    def _is_drawn(self, wire: int) -> bool:
        """Whether `wire` is anything other than a parameter that the style hides."""
        return wire >= self._tree.wiring.n_params or bool(self._style.params)

    def _wires_into_box(self, part: Part) -> list[int]:
        """Return the wires drawn to a box within its tower. Add those from others to `detours`."""
        makers, wires = self._view.makers, []
        for wire in self._view.reads[part]:
            if wire in self._rails:
                continue
            if wire in makers and makers[wire] not in self._own:
                self.detours.append((makers[wire].address, part.address))
            elif self._is_drawn(wire) or not self._style.compact:
                wires.append(self._merged.get(wire, wire))
        if part.children or (self._style.compact and part.label == "Concat"):
            return list(dict.fromkeys(wires))
        return wires

    def _wires_into(self, items: Sequence[Part]) -> list[int]:
        """Return the wires that are drawn into `items` from outside them, once each."""
        boxes = dict.fromkeys(self._view.boxes(items))
        wires = (wire for part in boxes for wire in self._wires_into_box(part))
        return list(dict.fromkeys(w for w in wires if self._view.makers.get(w) not in boxes))

    def _wires_out_of(self, part: Part) -> list[int]:
        """Return the wires that are drawn out of a box or a frame."""
        inside = set(self._view.boxes([part]))
        outside = (self._own - inside) | {None}

        def leaves(wire: int) -> bool:
            if self._merged.get(wire, wire) != wire:
                return False
            if wire in self._rails:  # a rail ends in its letter, just after the box that makes it
                return part not in self._view.opened
            return not outside.isdisjoint(self._view.readers[wire])

        return [wire for wire in wires_made_by(part.visible) if leaves(wire)]

    def _build_wiring(
        self, items: Sequence[Part], sources: list[int], outputs: list[int]
    ) -> Wiring:
        """Return a wiring of `items`, from the tree's wires `sources` to its wires `outputs`."""
        builder, whole, types = Builder(), self._tree.wiring, self._tree.types
        wires = {}  # from the tree's wires to the builder's
        for wire in sources:
            if wire < whole.n_params:
                wires[wire] = builder.parameter(types[wire], Parameter(whole.param_names[wire]))
            else:
                wires[wire] = builder.inputs([types[wire]])[0]
        for part in items:
            self._add_item(builder, wires, part)
        return builder.finish([wires[wire] for wire in outputs])

    def _add_item(self, builder: Builder, wires: dict[int, int], part: Part) -> None:
        """Add the box or frame of `part` to `builder`, and its outputs to `wires`."""
        tree, is_open = self._tree, part in self._view.opened
        leaving = self._wires_out_of(part)
        used = self._wires_into([part]) if is_open else self._wires_into_box(part)
        if part.children:
            used.sort(key=lambda wire: wire >= tree.wiring.n_params)  # parameters first
        given = [wires[wire] for wire in used]
        tables = [] if is_open else self._position_tables(part)
        for name, wire in tables:
            table = Shown(name, (), (tree.types[wire],), label=name, family="position")
            if "params" in self._style.show and tree.fixed[wire] and len(tables) == 1:
                table.notes = self._format_counts(part, ["params"])
            given += builder.apply(table, ())
        box = self._build_box(part, [*used, *(wire for _, wire in tables)], leaving)
        if is_open:
            box.inside = self._build_wiring(self._view.items(part), used, leaving)
        wires.update(zip(leaving, builder.apply(box, given), strict=True))
        for wire in self._rails.intersection(leaving):
            end = Shown("", (tree.types[wire],), (), label=self._rail_letter(wire), shape="circle")
            builder.apply(end, [wires[wire]])

    def _build_box(self, part: Part, sources: list[int], targets: list[int]) -> Shown:
        """Return the box that shows `part`. The caller fills in the inside of a frame."""
        style, tree, first = self._style, self._tree, part.leaves[0]
        wires = (tuple(tree.types[wire] for wire in side) for side in (sources, targets))
        label = part.label if style.labels_by_kind else part.name
        if style.narrow and len(label.partition("\n")[0]) > 12 and part not in self._view.opened:
            label = label.replace(", ", "\n", 1)
        box = Shown(part.name, *wires, label=label, family=part.family, place=part.place)
        box.address, box.notes = part.address, self._format_counts(part, self._style.show)
        box.n_params = part.place.box.n_params if part.place else 0
        box.is_learned = any(tree.fixed.get(w) for leaf in part.leaves for w in leaf.sources)
        if part in self._view.opened:
            box.label = f"{part.repeats}×" if part.repeats > 1 else recognise.label_title(label)
            return box
        box.stubs = [
            self._rail_letter(wire) for wire in self._view.reads[part] if wire in self._rails
        ]
        box.is_stated = any(has_stated_reverse(leaf.box) for leaf in part.leaves)
        if any(is_opaque(leaf.box) for leaf in part.leaves):
            box.role = "opaque"
        elif not part.children:
            box.role = first.box.role
            box.steps = first.box.steps if type(first.box) is Scan else None
            if style.labels_by_kind and (sign := recognise.sign_of(first)):
                self._show_as_sign(box, sign, part)
        return box

    def _show_as_sign(self, box: Shown, sign: str, part: Part) -> None:
        """Make `box` a circle with `sign` in it, or else a box that names its hidden operand."""
        tree, leaf = self._tree, part.leaves[0]
        hidden = [wire for wire in leaf.sources if wire in tree.fixed]
        if not hidden or len(box.sources) >= 2:
            box.role = "box" if sign == "−" else "sum"
            box.label, box.shape = sign, "circle"
            return
        weights = tree.fixed[hidden[0]]
        operand = (
            tree.wiring.param_names[min(weights)].rpartition(".")[2] if weights else "constant"
        )
        is_subtracted_from = sign == "−" and leaf.sources[0] in hidden
        box.role = "box"
        box.label = f"{operand} −" if is_subtracted_from else f"{sign} {operand}"

    def _position_tables(self, part: Part) -> list[tuple[str, int]]:
        """Return the label and wire of each hidden table that `part` adds or joins to a signal.

        These are arrays such as position embeddings, which a figure shows as boxes of their own.
        """
        if part.children or self._style.params or not self._style.compact:
            return []
        tree, leaf, is_concat = self._tree, part.leaves[0], part.label == "Concat"
        if not is_concat and recognise.sign_of(leaf) != "+":
            return []
        tables = []
        for wire in leaf.sources:
            if wire not in tree.fixed or wire in self._view.makers:
                continue
            n_axes = sum(length != 1 for length in tree.types[wire].shape)
            if n_axes > 1 or (is_concat and tree.fixed[wire]):
                tables.append((self._table_label(wire), wire))
        return tables

    def _table_label(self, wire: int) -> str:
        name = "positional encoding"
        if weights := self._tree.fixed[wire]:
            name = self._tree.wiring.param_names[min(weights)].removesuffix(".weight")
        if len(name.rpartition(".")[2]) < 4:  # an abbreviation, such as "wpe"
            name = "position embedding"
        return recognise.display_name(name).replace(" ", "\n", 1)

    def _rail_letter(self, wire: int) -> str:
        """Return the initial of the box that makes a rail, with primes to tell rails apart."""
        name = next((letter for letter in self._view.makers[wire].name if letter.isalpha()), "c")
        return name.lower() + "′" * sorted(self._rails).index(wire)

    def _format_counts(self, part: Part, shown: Iterable[str]) -> list[str]:
        """Return a note for each of "params" and "flops" in `shown`, unless its count is zero."""
        notes = []
        for what in shown:
            if what == "params":
                count, unit = self._tree.count_parameters(part), ""
            else:
                count, unit = count_flops([leaf.box for leaf in part.leaves]), "FLOP"
            if count:
                text = format_count(count, unit)
                notes.append(f"{text} params" if text.isdigit() else text)
        return notes


def _merge_parallel_wires(view: View) -> dict[int, int]:
    """Map each wire out of a closed block to the first wire that has the same ends."""
    merged = {}
    first_between: dict[object, int] = {}
    for wire, part in view.makers.items():
        if part.children and None not in view.readers[wire]:
            merged[wire] = first_between.setdefault((part, *view.readers[wire]), wire)
    return merged


def format_count(count: int, unit: str = "") -> str:
    """Return `count` rounded, with a prefix such as k or M. A symbolic count is left whole.

    >>> format_count(7_087_872), format_count(640), format_count(23_400)
    ('7.1 M', '640', '23 k')
    >>> format_count(999_999, "FLOP")
    '1.0 MFLOP'
    """
    if not isinstance(count, int):
        return f"{count} {unit}".strip()
    value, prefixes = float(count), iter("kMGTPE" if unit else "kMBTPE")
    prefix = ""
    while value >= 999.5 and prefix != "E":
        value, prefix = value / 1000, next(prefixes)
    decimals = 1 if prefix and value < 9.95 else 0
    return f"{value:.{decimals}f} {prefix}{unit}".strip()


def _shown_names(names: tuple[str, ...], style: Style) -> tuple[str, ...] | None:
    """Return the names of a diagram's own inputs or outputs, which only figures show."""
    return names if names and style.compact else None
