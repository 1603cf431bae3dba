"""Turning a view into wirings that exist only to be drawn.

A *tower* is one of the wirings, side by side, that a view is drawn as. A *detour* is a wire from
one tower to the next.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, final

from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Nested, Parameter, Wiring, trampoline
from catlearn.drawing.figures.layers import CONCAT
from catlearn.drawing.figures.parts import Part, wires_made_by
from catlearn.drawing.figures.shown import BoxMaker
from catlearn.drawing.figures.view import View
from catlearn.drawing.options import Style
from catlearn.drawing.places import Address
from catlearn.drawing.sheet import Shown
from catlearn.drawing.wire_labels import boundary_names


class Tower(NamedTuple):
    """A wiring of `Shown` boxes, with the style to draw it in."""

    wiring: Wiring
    style: Style  # with the names at its edge


def build_towers(
    view: View, style: Style, *sides: Sequence[Part]
) -> tuple[list[Tower], list[tuple[Address, Address]]]:
    """Return a tower for each of `sides`, and the addresses of the two ends of each detour."""
    builder = _TowerBuilder(view, style)
    towers = [builder.build_tower(side, is_last=side is sides[-1]) for side in sides]
    return towers, list(dict.fromkeys(builder.detours))


@final
class _TowerBuilder:
    """Builds the towers of one view, one after another."""

    def __init__(self, view: View, style: Style) -> None:
        self._view, self._tree, self._style = view, view.tree, style
        self._maker = BoxMaker(view, style)
        self._rails = view.rails if style.compact else set()
        self._own: set[Part] = set()  # the boxes of the tower that is being built
        # A detour from inside a repeat starts at a dot after its frame, which has this address.
        self._exits: dict[int, Address] = {}
        self.detours: list[tuple[Address, Address]] = []
        self._merged = _merge_parallel_wires(view) if style.compact and not style.types else {}

    def build_tower(self, items: Sequence[Part], *, is_last: bool) -> Tower:
        """Return the tower of `items`. The last one also gets the wires that meet no box."""
        wiring, view = self._tree.wiring, self._view
        self._own = set(view.boxes(items))
        for wire, maker in view.makers.items():
            if maker not in self._own or wire in self._rails or not view.repeats_around[maker]:
                continue
            is_detour = not self._own.issuperset(filter(None, view.readers[wire]))
            if is_detour and self._merged.get(wire, wire) == wire:
                self._exits[wire] = (*maker.address, -2 - wire)
        results = self._named_results(is_last)
        outputs = [wire for wire, _ in results]
        sources = self._sources(items, outputs, is_last)
        names = self._input_names()
        named = self._style.replace(
            inputs=tuple(names.get(wire, "") for wire in sources if wire >= wiring.n_params),
            outputs=tuple(name for _, name in results),
        )
        return Tower(trampoline(self._build_wiring(items, sources, outputs, is_whole=True)), named)

    def _input_names(self) -> dict[int, str]:
        wiring = self._tree.wiring
        given = self._style.inputs or _shown_names(wiring.input_names, self._style)
        return dict(enumerate(boundary_names(given, wiring.n_inputs, "input"), wiring.n_params))

    def _named_results(self, is_last: bool) -> list[tuple[int, str]]:
        """Return the outputs of the view that leave from this tower, each with its name."""
        view, wiring = self._view, self._tree.wiring

        def leaves_here(wire: int) -> bool:
            if wire in view.makers:
                return view.makers[wire] in self._own
            return is_last and (wire >= wiring.n_params or len(view.readers[wire]) > 0)

        given = self._style.outputs or _shown_names(wiring.output_names, self._style)
        names = boundary_names(None if view.focus else given, len(view.results), "output")
        results = []
        for wires, name in zip(view.results, names, strict=True):
            drawn = list(filter(self._is_drawn, wires)) or wires[:1]
            results += [(wire, name) for wire in drawn if leaves_here(wire)]
        return results

    def _sources(self, items: Sequence[Part], outputs: list[int], is_last: bool) -> list[int]:
        """Return the wires that enter this tower. An input that nothing reads is among them."""
        view, wiring = self._view, self._tree.wiring
        read = {*self._wires_into(items), *outputs}
        if is_last and not view.focus:
            inputs = range(wiring.n_params, wiring.n_sources)
            read.update(wire for wire in inputs if not view.readers[wire])
        sources = sorted(read - view.makers.keys())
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
        for read in self._view.reads[part]:
            if read in self._rails:
                continue
            wire = self._merged.get(read, read)
            if wire in makers and makers[wire] not in self._own:
                self.detours.append((self._exits.get(wire, makers[wire].address), part.address))
            elif self._is_drawn(wire) or not self._style.compact:
                wires.append(wire)
        is_sign = not part.children and part.layer != CONCAT and len(wires) == 2
        if part.children or (self._style.compact and self._tree.origins and not is_sign):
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

        def leaves(wire: int) -> bool:
            if wire in self._rails:  # a rail ends in its letter, just after the box that makes it
                return part not in self._view.opened
            if self._merged.get(wire, wire) != wire:
                return False
            readers = self._view.readers[wire]
            is_read = any(x is None or (x in self._own and x not in inside) for x in readers)
            return is_read or wire in self._exits

        return [wire for wire in wires_made_by(part.visible) if leaves(wire)]

    def _build_wiring(
        self, items: Sequence[Part], sources: list[int], outputs: list[int], *, is_whole: bool
    ) -> Nested[Wiring]:
        """Return a wiring of `items`, from the tree's wires `sources` to its wires `outputs`."""
        builder, whole, types = Builder(), self._tree.wiring, self._tree.types
        wires = {}  # from the tree's wires to the builder's
        for wire in sources:
            if wire < whole.n_params:
                wires[wire] = builder.parameter(types[wire], Parameter(whole.param_names[wire]))
            else:
                wires[wire] = builder.inputs([self._view.type_of(wire)])[0]
        for part in items:
            leaving = yield self._add_item(builder, wires, part)
            for wire in leaving:
                if wire in self._rails:
                    self._add_end(builder, wires[wire], self._rail_letter(wire), None)
                elif is_whole and wire in self._exits:
                    self._add_end(builder, wires[wire], "", self._exits[wire])
        return builder.finish([wires[wire] for wire in outputs])

    def _add_item(self, builder: Builder, wires: dict[int, int], part: Part) -> Nested[list[int]]:
        """Add the box or frame of `part` to `builder`, and its outputs to `wires`. Return those."""
        view, is_open = self._view, part in self._view.opened
        leaving = self._wires_out_of(part)
        used = self._wires_into([part]) if is_open else self._wires_into_box(part)
        if part.children:
            used.sort(key=lambda wire: wire >= self._tree.wiring.n_params)  # parameters first
        given = [wires[wire] for wire in used]
        for label, wire in self._maker.tables_of(part):
            given += builder.apply(self._maker.make_table(label, wire), ())
        sources = [builder.types[wire] for wire in given]
        box = self._maker.make(part, sources, list(map(view.type_of, leaving)))
        if is_open:
            box.inside = yield self._build_wiring(view.items(part), used, leaving, is_whole=False)
        else:
            rails = dict.fromkeys(wire for wire in view.reads[part] if wire in self._rails)
            box.stubs = list(map(self._rail_letter, rails))
        wires.update(zip(leaving, builder.apply(box, given), strict=True))
        return leaving

    @staticmethod
    def _add_end(builder: Builder, wire: int, letter: str, address: Address | None) -> None:
        """End `wire` in a circle with a letter, or else in a dot."""
        shape = "circle" if letter else "black dot"
        end = Shown("", (builder.types[wire],), (), label=letter, shape=shape)
        end.address = address
        builder.apply(end, [wire])

    def _rail_letter(self, wire: int) -> str:
        """Return the initial of the box that makes a rail, with primes to tell rails apart."""
        name = next((letter for letter in self._view.makers[wire].name if letter.isalpha()), "c")
        return name.lower() + "′" * sorted(self._rails).index(wire)


def _merge_parallel_wires(view: View) -> dict[int, int]:
    """Map each wire out of a closed block, or into an inset, to the first with the same ends."""
    merged = {}
    first_between: dict[object, int] = {}
    for wire, readers in sorted(view.readers.items()):
        maker = view.makers.get(wire)
        is_bundled = maker.children if maker else view.focus and wire not in view.tree.fixed
        if is_bundled and readers and None not in readers and wire not in view.rails:
            merged[wire] = first_between.setdefault((maker, *readers), wire)
    return merged


def _shown_names(names: tuple[str, ...], style: Style) -> tuple[str, ...] | None:
    """Return the names of a diagram's own inputs or outputs, which only figures show."""
    return names if names and style.compact else None
