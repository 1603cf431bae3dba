"""An outline with some of its parts open, as wirings of boxes that exist only to be drawn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.drawing.captions import boundary_names
from catlearn.drawing.figures import recognise, repeats, simplify
from catlearn.drawing.figures.parts import Part, Tree, count_flops, entering, is_called, made
from catlearn.drawing.options import Style
from catlearn.drawing.places import PLUMBING, Address, reaching
from catlearn.drawing.sheet import Shown, has_stated_reverse, is_opaque
from catlearn.primitives.scan import Scan

_RAIL = 4  # boxes, from which a wire that comes to each from the side is drawn as a name


class Tower(NamedTuple):
    wiring: Wiring
    style: Style  # with the names at its edge


def outline_of(wiring: Wiring, style: Style, *, tidy: bool = False) -> Tree:
    tree = Tree(wiring)

    def named(patterns: Iterable[str]) -> list[Part]:
        return [part for part in tree.root.walk() if is_called(part, patterns)]

    if PLUMBING in style.hide:
        simplify.hide_plumbing(tree)
    dropouts = (x for x in tree.root.walk() if tidy and getattr(x.box, "family", "") == "dropout")
    for part in (*named(set(style.hide) - {PLUMBING}), *dropouts):
        simplify.hide(part)
    if tidy:
        simplify.hide_unused(tree)
    simplify.bypass(tree)
    for name, patterns in style.group.items():
        repeats.group(tree, name, set(named(patterns)))
    if style.fold:
        repeats.fold(tree)
    recognise.describe(tree)
    return tree


def to_depth(tree: Tree, style: Style) -> View:
    """The view that `style.depth` asks for, with a frame around each part that is open."""
    depth, opened = style.depth, set[Part]()
    wanted = reaching(tree.wiring, depth) if isinstance(depth, frozenset) else set()
    pending = [(part, 0) for part in tree.root.children]
    for part, level in pending:
        if isinstance(depth, frozenset):
            opens = any(x.address in wanted or is_called(x, depth) for x in part.walk())
        else:
            opens = depth is None or level < depth
        if part.children and (opens or part.repeats > 1):
            opened.add(part)
            pending += [(child, level + (part.repeats == 1)) for child in part.children]
    return View(tree, frozenset(opened), frozenset(opened))


@final
@dataclass(frozen=True)
class View:
    """Of the `opened` parts, those that are not `framed` leave no trace."""

    tree: Tree
    opened: frozenset[Part]
    framed: frozenset[Part]

    def items(self, parent: Part) -> list[Part]:
        """The boxes and frames that stand directly in `parent`."""
        found, pending = [], parent.children[::-1]
        while pending:
            part = pending.pop()
            if part in self.opened and part not in self.framed:
                pending += part.children[::-1]
            else:
                found.append(part)
        return found

    def boxes(self, parts: Sequence[Part] | None = None) -> Iterator[Part]:
        """The closed parts, in order."""
        pending = list(self.tree.root.children if parts is None else parts)[::-1]
        while pending:
            if (part := pending.pop()) in self.opened:
                pending += part.children[::-1]
            else:
                yield part

    @cached_property
    def makers(self) -> dict[int, Part]:
        return {wire: part for part in self.boxes() for wire in made(part.visible)}

    @cached_property
    def reads(self) -> dict[Part, list[int]]:
        return {x: entering(x.visible) if x.children else x.leaves[0].reads for x in self.boxes()}

    @cached_property
    def readers(self) -> defaultdict[int, list[Part | None]]:
        """None stands for an output."""
        readers: defaultdict[int, list[Part | None]] = defaultdict(list)
        for part, wires in (*self.reads.items(), *((None, wires) for wires in self.tree.results)):
            for wire in wires:
                readers[wire].append(part)
        return readers

    @cached_property
    def rails(self) -> set[int]:
        """Wires that many boxes read beside their own input, as they do a time step."""

        def is_beside(wire: int, part: Part | None) -> bool:
            signals = [w for w in self.reads[part] if w not in self.tree.fixed] if part else []
            return wire in signals[1:]

        return {
            wire
            for wire, parts in self.readers.items()
            if len(set(parts)) >= _RAIL
            and wire in self.makers
            and all(is_beside(wire, x) for x in parts)
        }

    def towers(
        self, style: Style, *sides: Sequence[Part]
    ) -> tuple[list[Tower], list[tuple[Address, Address]]]:
        """A wiring for each list of items, and the boxes joined by each wire between them."""
        staging = _Staging(self, style)
        towers = [staging.tower(side, is_last=side is sides[-1]) for side in sides]
        return towers, list(dict.fromkeys(staging.detours))


@final
class _Staging:
    def __init__(self, view: View, style: Style) -> None:
        self._view, self._tree, self._style = view, view.tree, style
        self._rails = view.rails if style.compact else set()
        self._own: set[Part] = set()  # the boxes of the tower that is being made
        self.detours: list[tuple[Address, Address]] = []
        # In a figure, wires that join the same boxes are drawn as one.
        self._merged: dict[int, int] = {}
        bundles: dict[object, int] = {}
        for wire, part in view.makers.items() if style.compact and not style.types else ():
            if part.children and None not in view.readers[wire]:
                self._merged[wire] = bundles.setdefault((part, *view.readers[wire]), wire)

    def tower(self, items: Sequence[Part], *, is_last: bool) -> Tower:
        wiring, style, makers = self._tree.wiring, self._style, self._view.makers
        self._own = set(self._view.boxes(items))
        given = style.outputs or _shown_names(wiring.output_names, style)
        results = [
            (wire, name)
            for wires, name in zip(
                self._tree.results,
                boundary_names(given, len(wiring.outputs), "output"),
                strict=True,
            )
            for wire in wires
            if (makers[wire] in self._own if wire in makers else is_last and self._is_drawn(wire))
        ]
        read = {*self._entering(items), *(wire for wire, _ in results)}
        if not style.hide and is_last:
            read |= {
                wire
                for wire in range(wiring.n_params, wiring.n_sources)
                if not self._view.readers[wire]
            }
        sources = sorted(wire for wire in read if wire < wiring.n_sources)
        sources.sort(key=lambda wire: not self._only_feeds_rails(wire))  # to be out of the way
        given = style.inputs or _shown_names(wiring.input_names, style)
        names = boundary_names(given, wiring.n_inputs, "input")
        inputs = tuple(names[wire - wiring.n_params] for wire in sources if wire >= wiring.n_params)
        outputs = tuple(name for _, name in results)
        built = self._wiring(items, sources, [wire for wire, _ in results])
        return Tower(built, style.replace(inputs=inputs, outputs=outputs))

    def _only_feeds_rails(self, wire: int) -> bool:
        pending = [wire]
        for each in pending:
            for part in () if each in self._rails else self._view.readers[each]:
                if part is None or not self._rails or len(pending) > 50:
                    return False
                pending += made(part.visible)
        return len(pending) > 1

    def _is_drawn(self, wire: int) -> bool:
        return wire >= self._tree.wiring.n_params or bool(self._style.params)

    def _reads(self, part: Part) -> list[int]:
        """The wires that come to a box within its own tower."""
        makers, wires = self._view.makers, []
        for wire in self._view.reads[part]:
            if wire in makers and makers[wire] not in self._own and wire not in self._rails:
                self.detours.append((makers[wire].address, part.address))
            elif wire not in self._rails and (self._is_drawn(wire) or not self._style.compact):
                wires.append(self._merged.get(wire, wire))
        is_once = part.children or (self._style.compact and part.label == "Concat")
        return list(dict.fromkeys(wires)) if is_once else wires

    def _entering(self, items: Sequence[Part]) -> list[int]:
        boxes = dict.fromkeys(self._view.boxes(items))
        wires = (wire for part in boxes for wire in self._reads(part))
        return list(dict.fromkeys(w for w in wires if self._view.makers.get(w) not in boxes))

    def _leaving(self, part: Part) -> list[int]:
        inside = set(self._view.boxes([part]))
        outside = (self._own - inside) | {None}
        return [
            wire
            for wire in made(part.visible)
            if self._merged.get(wire, wire) == wire
            and (
                part not in self._view.opened
                if wire in self._rails
                else not outside.isdisjoint(self._view.readers[wire])
            )
        ]

    def _wiring(self, items: Sequence[Part], sources: list[int], outputs: list[int]) -> Wiring:
        builder, whole, types = Builder(), self._tree.wiring, self._tree.types
        wires = {
            wire: builder.parameter(types[wire], Parameter(whole.param_names[wire]))
            if wire < whole.n_params
            else builder.inputs([types[wire]])[0]
            for wire in sources
        }
        for part in items:
            is_open, leaving = part in self._view.opened, self._leaving(part)
            used = self._entering([part]) if is_open else self._reads(part)
            used = sorted(used, key=lambda wire: wire >= whole.n_params) if part.children else used
            given = [wires[wire] for wire in used]
            tables = [] if is_open else self._tables(part)
            for name, wire in tables:
                table = Shown(name, (), (types[wire],), label=name, family="position")
                if "params" in self._style.show and self._tree.fixed[wire] and len(tables) == 1:
                    table.notes = self._counts(part, ["params"])
                given += builder.apply(table, ())
            box = self._box(part, [*used, *(wire for _, wire in tables)], leaving)
            if is_open:
                box.inside = self._wiring(self._view.items(part), used, leaving)
            wires.update(zip(leaving, builder.apply(box, given), strict=True))
            for wire in self._rails.intersection(leaving):
                end = Shown("", (types[wire],), (), label=self._letter(wire), shape="circle")
                builder.apply(end, [wires[wire]])
        return builder.finish([wires[wire] for wire in outputs])

    def _box(self, part: Part, sources: list[int], targets: list[int]) -> Shown:
        style, tree, first = self._style, self._tree, part.leaves[0]
        wires = (tuple(tree.types[wire] for wire in side) for side in (sources, targets))
        label = part.label if style.labels_by_kind else part.name
        if style.narrow and len(label.partition("\n")[0]) > 12 and part not in self._view.opened:
            label = label.replace(", ", "\n", 1)
        box = Shown(part.name, *wires, label=label, family=part.family, place=part.place)
        box.address, box.notes = part.address, self._counts(part, self._style.show)
        box.n_params = part.place.box.n_params if part.place else 0
        box.is_learned = any(tree.fixed.get(w) for leaf in part.leaves for w in leaf.sources)
        if part in self._view.opened:
            box.label = f"{part.repeats}×" if part.repeats > 1 else recognise.label_title(label)
            return box
        box.stubs = [self._letter(wire) for wire in self._view.reads[part] if wire in self._rails]
        box.is_stated = any(has_stated_reverse(leaf.box) for leaf in part.leaves)
        if any(is_opaque(leaf.box) for leaf in part.leaves):
            box.role = "opaque"
        elif not part.children:
            box.role = first.box.role
            box.steps = first.box.steps if type(first.box) is Scan else None
            if style.labels_by_kind and (sign := recognise.sign_of(first)):
                self._as_sign(box, sign, part)
        return box

    def _as_sign(self, box: Shown, sign: str, part: Part) -> None:
        """A circle if all its operands are drawn, and else a box that names the other."""
        tree, leaf = self._tree, part.leaves[0]
        hidden = [wire for wire in leaf.sources if wire in tree.fixed]
        if hidden and len(box.sources) < 2:
            names = [tree.wiring.param_names[k] for k in sorted(tree.fixed[hidden[0]])]
            other = names[0].rpartition(".")[2] if names else "constant"
            box.role, box.label = (
                "box",
                f"{sign} {other}" if leaf.sources[0] not in hidden or sign != "−" else f"{other} −",
            )
        else:
            box.role, box.label, box.shape = "box" if sign == "−" else "sum", sign, "circle"

    def _tables(self, part: Part) -> list[tuple[str, int]]:
        """The hidden arrays that are added or joined to a signal here, such as positions."""
        tree, leaf, found = self._tree, part.leaves[0], []
        is_joined = part.label == "Concat"
        if (
            part.children
            or self._style.params
            or not self._style.compact
            or not (is_joined or recognise.sign_of(leaf) == "+")
        ):
            return []
        for wire in (wire for wire in leaf.sources if wire in tree.fixed):
            axes = sum(length != 1 for length in tree.types[wire].shape)
            if wire not in self._view.makers and (axes > 1 or (is_joined and tree.fixed[wire])):
                names = [tree.wiring.param_names[k] for k in sorted(tree.fixed[wire])]
                name = names[0].removesuffix(".weight") if names else "positional encoding"
                name = "position embedding" if len(name.rpartition(".")[2]) < 4 else name
                found.append((recognise.display_name(name).replace(" ", "\n", 1), wire))
        return found

    def _letter(self, wire: int) -> str:
        name = next((letter for letter in self._view.makers[wire].name if letter.isalpha()), "c")
        return name.lower() + "′" * sorted(self._rails).index(wire)

    def _counts(self, part: Part, shown: Iterable[str]) -> list[str]:
        counts = {
            "params": (self._tree.count_parameters, ""),
            "flops": (lambda part: count_flops([leaf.box for leaf in part.leaves]), "FLOP"),
        }
        found = ((counts[what][0](part), counts[what][1]) for what in shown)
        short = (in_short(count, unit) for count, unit in found if count)
        return [f"{text} params" if text.isdigit() else text for text in short]


def in_short(count: int, unit: str = "") -> str:
    """
    >>> in_short(7_087_872), in_short(999_999, "FLOP"), in_short(640), in_short(23_400)
    ('7.1 M', '1.0 MFLOP', '640', '23 k')
    """
    if not isinstance(count, int):
        return f"{count} {unit}".strip()
    value, prefixes = float(count), iter("kMGTPE" if unit else "kMBTPE")
    prefix = ""
    while value >= 999.5 and prefix != "E":
        value, prefix = value / 1000, next(prefixes)
    return f"{value:.{1 if prefix and value < 9.95 else 0}f} {prefix}{unit}".strip()


def _shown_names(names: tuple[str, ...], style: Style) -> tuple[str, ...] | None:
    return names if names and style.compact else None
