"""From a wiring to its sheet: blocks are opened, copies fused, and parameters bundled or hidden."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import SCALAR, Wire
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Nested, Wiring, prepares_parameters, trampoline
from catlearn.drawing.captions import boundary_names, format_label, type_label
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import (
    Address,
    addresses_leading_to,
    inside_of,
    is_named,
    look_up_option,
    places_in,
    plain_box,
)
from catlearn.drawing.sheet import (
    DOTS,
    Link,
    Node,
    Notes,
    Sheet,
    Shown,
    Stub,
    has_stated_reverse,
    is_opaque,
)
from catlearn.errors import pluralise
from catlearn.primitives.scan import Scan

_MOST_STUBS = 6
_MOST_LETTERS = 36
# What reaches a port. None is a parameter that is hidden.
_End = Link | Stub | None


def sheet_of(
    wiring: Wiring,
    style: Style,
    budget: Budget,
    notes: Notes | None = None,
    whole: Wiring | None = None,
) -> Sheet:
    """If `wiring` is an outline, `whole` is the diagram that it is of."""
    budget.spend("wires", wiring.n_inputs + len(wiring.outputs))
    patterns = style.depth if isinstance(style.depth, frozenset) and not whole else frozenset()
    marked = addresses_leading_to(whole or wiring, frozenset(style.highlight))
    reader = _Reader(style, budget, notes, addresses_leading_to(wiring, patterns), marked)
    sheet = Sheet([], [], [])
    ends: list[_End] = [
        reader.stub((k,), name, wiring.types[k]) for k, name in enumerate(wiring.param_names)
    ]
    names = boundary_names(style.inputs, wiring.n_inputs, "input")
    for k, name in enumerate(names, wiring.n_params):
        sheet.inputs.append(Node("input", format_label(name, style)))
        ends.append(reader.tagged(sheet, sheet.inputs[-1].emit((k,), wiring.types[k], None)))
    trampoline(reader.read(wiring, sheet, ends, (), None, True))
    names = boundary_names(style.outputs, len(wiring.outputs), "output")
    for node, name in zip(sheet.outputs, names, strict=True):
        node.label = format_label(name, style)
    return sheet


@final
@dataclass
class _Reader:
    style: Style
    budget: Budget
    notes: Notes | None
    wanted: set[Address]  # what the patterns in `depth` open
    marked: set[Address]

    def read(
        self,
        wiring: Wiring,
        sheet: Sheet,
        ends: list[_End],
        path: Address,
        parent: Place | None,
        has_results: bool,
    ) -> Nested[None]:
        """Fill `sheet` with the steps of `wiring`, whose sources are `ends`."""
        prepares = _preparing_steps(wiring, [not _is_data(end) for end in ends], has_results)
        places = places_in(wiring, parent)
        for k, (box, sources, targets) in enumerate(wiring.steps):
            given = [ends[wire] for wire in sources]
            wires = [((*path, wire), wiring.types[wire]) for wire in targets]
            self.budget.spend("wires", len(targets))
            if prepares[k] and not self.style.params:
                ends += [None] * len(targets)
            elif box.role in ("copy", "sum") and len(sources) == len(targets) == 1:
                ends += given
            elif opened := self._opened(box, (*path, k)):
                self.budget.spend("boxes", 1)
                frame = Node("frame", opened[0], (*path, k), box.name, inside=Sheet([], [], []))
                self._dress(frame, places[k])
                assert frame.inside is not None
                entering = self._enter(sheet, frame, frame.inside, given)
                yield self.read(
                    opened[1], frame.inside, entering, (*path, k), places[k], not prepares[k]
                )
                sheet.nodes.append(frame)
                for (last,) in (node.inputs for node in frame.inside.outputs):
                    ends.append(frame.emit(last.wire, last.type, "" if prepares[k] else None))
                if prepares[k]:
                    _turn(frame.outputs, frame.inside.outputs)
            else:
                node = self._node(sheet, places[k], given, prepares[k])
                carried = (_name(given[0]) if box.role == "copy" else "") if prepares[k] else None
                for link in [node.emit(*wire, carried) for wire in wires]:
                    ends.append(link if box.role == "copy" else self.tagged(sheet, link))
                if prepares[k] and node.kind == "box":
                    _turn(node.inputs, node.outputs)
        for wire in wiring.outputs:
            link = self._link(sheet, ends[wire], (*path, wire), wiring.types[wire])
            sheet.outputs.append(Node("output", inputs=[self._noted(sheet, link)]))

    def stub(self, wire: Address, name: str, type: Wire) -> Stub:
        below = type_label(type, self.style.dims) if self.style.types else ""
        notes = self.notes(wire) if self.notes else ("", "")
        return Stub(wire, type, self._label(name), "" if below == name else below, notes)

    def tagged(self, sheet: Sheet, link: Link) -> Link:
        """`link`, or its continuation past the text that belongs beside it."""
        if self.notes and any(notes := self.notes(link.wire)):
            tag = Node("tag", inputs=[link], notes=notes)
        elif self.style.types and link.source.label != type_label(link.type):
            tag = Node("tag", type_label(link.type, self.style.dims), inputs=[link])
        else:
            return link
        sheet.nodes.append(tag)
        return tag.emit(link.wire, link.type, link.parameter)

    def _noted(self, sheet: Sheet, link: Link) -> Link:
        # A copy's branches wait for their notes until it is known that no other copy follows.
        if not self.notes or link.source.kind != "copy":
            return link
        return self.tagged(sheet, link)

    def _opened(self, box: Box, step: Address) -> tuple[str, Wiring] | None:
        if type(box) is Shown:
            return None if box.inside is None else (box.label, box.inside)
        depth = self.style.depth
        opens = (
            step in self.wanted
            if isinstance(depth, frozenset)
            else depth is None or len(step) <= depth
        )
        return inside_of(box) if opens else None

    def _dress(self, node: Node, place: Place) -> None:
        """Apply the options that name boxes."""
        style, box, own = self.style, place.box, place
        node.address, notes = place.address, []
        steps = loop.steps if type(loop := plain_box(box)) is Scan else None
        if type(box) is Shown:
            node.address, node.family, node.shape = box.address, box.family, box.shape
            node.learned |= box.is_learned
            own, steps, notes = box.place or place, box.steps, list(box.notes)
        label = style.labels.get(node.label, look_up_option(style.labels, own))
        node.label = format_label(node.label if label is None else label, style)
        if notes and node.shape == "box":
            node.label += ("  " if node.inside and not style.is_upright else "\n") + ", ".join(
                notes
            )
        node.fill = look_up_option(style.colors, own) or style.colors.get(node.label)
        is_target = not node.inside or is_named(own, style.highlight)
        node.highlighted = is_target and (
            node.address in self.marked or box.name in style.highlight
        )
        node.loop = "" if steps is None else f"×{steps}"
        if node.kind == "box":
            node.shape = look_up_option(style.shapes, own) or node.shape
            node.kind = "box" if node.shape == "box" else "spot"
        if "dot" in node.shape or (node.kind in DOTS and node.shape == "box"):
            node.label = ""

    def _node(self, sheet: Sheet, place: Place, given: list[_End], prepares: bool) -> Node:
        box, step, first = place.box, place.address, given[0] if given else None
        fuses = box.role == "copy" and self.style.tidy is not False
        if fuses and isinstance(first, Link) and first.source.kind == "copy":
            first.source.outputs.remove(first)
            return first.source
        self.budget.spend("boxes", 1)
        kind: Any = box.role if box.role in DOTS else "box"
        label = box.label if type(box) is Shown else box.name
        node = Node(
            kind, label, step, box.name, opaque=is_opaque(box), stated=has_stated_reverse(box)
        )
        node.learned = not prepares and not all(map(_is_data, given))
        self._dress(node, place)
        if box.role == "weight" and _name(first):
            node.label = node.name = _name(first)
            node.fill = self.style.colors.get(node.name, node.fill)
            if isinstance(first, Stub):
                given = [
                    first._replace(name="", below="") if any(first.notes) else None,
                    *given[1:],
                ]
        hidden = [] if self.style.params else [end for end in given if not isinstance(end, Link)]
        if box.role == "sum" and hidden and len(hidden) >= len(given) - 1:
            # A hollow dot with one wire in would say that nothing is added.
            node.kind = node.shape = "box"
            node.label = f"+ {_name(hidden[0]).rpartition('.')[2]}".strip()
        for end, wire in zip(given, box.sources, strict=True):
            if end is None or (isinstance(end, Stub) and not self.style.params):
                continue
            crowded = node.kind != "box" and bool(node.above)
            if crowded or _is_data(end) or (prepares and isinstance(end, Link)):
                node.inputs.append(self._noted(sheet, self._link(sheet, end, end.wire, wire)))
            else:
                node.above.append(self._noted(sheet, end) if isinstance(end, Link) else end)
        for k, name in enumerate(box.stubs if type(box) is Shown else ()):
            node.above.append(Stub((*step, -1 - k), SCALAR, name))
        if self.style.params != "all":
            node.above = _bundled(node)
        self.budget.spend("wires", len(node.above))
        sheet.nodes.append(node)
        return node

    def _enter(self, sheet: Sheet, frame: Node, inside: Sheet, given: list[_End]) -> list[_End]:
        """Lead wires into a frame, with those of parameters on top."""
        links = [end for end in given if isinstance(end, Link)]
        above = [link for link in links if not _is_data(link)]
        _turn(above)
        within: dict[_End, _End] = {}
        for link in (*above, *filter(_is_data, links)):
            frame.inputs.append(self._noted(sheet, link))
            inside.inputs.append(Node("input"))
            within[link] = inside.inputs[-1].emit(link.wire, link.type, link.parameter)
        return [within.get(end, end) for end in given]

    def _link(self, sheet: Sheet, end: _End, wire: Address, type: Wire) -> Link:
        if isinstance(end, Link):
            return end
        sheet.nodes.append(Node("start", _name(end)))
        return self.tagged(sheet, sheet.nodes[-1].emit(end.wire if end else wire, type, _name(end)))

    def _label(self, name: str) -> str:
        return format_label(self.style.labels.get(name, name), self.style)


def _turn(*ports: list[Any]) -> None:
    """Parameter wires run from left to right when they come down, so bottom to top when level."""
    for side in ports:
        side.reverse()


def _is_data(end: _End) -> bool:
    return isinstance(end, Link) and end.parameter is None


def _name(end: _End) -> str:
    return (end.parameter or "") if isinstance(end, Link) else end.name if end else ""


def _preparing_steps(wiring: Wiring, side: list[bool], has_results: bool) -> list[bool]:
    """For each step, whether it only turns parameters into the parameters of other boxes."""
    prepares = []
    for box, sources, targets in wiring.steps:
        prepares.append(prepares_parameters(box, [side[wire] for wire in sources]))
        side += [prepares[-1]] * len(targets)
    # What leaves the diagram is a result, even if it was computed from parameters alone.
    results = set(wiring.outputs if has_results else ())
    for k in reversed(range(len(prepares))):
        if prepares[k] and not results.isdisjoint(wiring.steps[k].targets):
            prepares[k] = False
            results.update(wiring.steps[k].sources)
    return prepares


def _bundled(node: Node) -> list[Link | Stub]:
    """Stubs that would crowd their box become one, and long dotted names lose their start."""
    above, parts = node.above, 1 if node.kind == "box" else 2
    names = [each.name for each in above if isinstance(each, Stub)]
    if any(len(name) > 12 or name.startswith(f"{node.name}.") for name in names):
        above = [
            each._replace(name=".".join(each.name.split(".")[-parts:]) or each.name)
            if isinstance(each, Stub) and "$" not in each.name
            else each
            for each in above
        ]
    stubs = [each for each in above if isinstance(each, Stub)]
    letters = sum(len(stub.name) for stub in stubs if "$" not in stub.name)
    alike = len({stub.name for stub in stubs}) < len(stubs)
    if len(stubs) <= 2 or (len(stubs) <= _MOST_STUBS and letters <= _MOST_LETTERS and not alike):
        return list(above)
    # "12 parameters" would be read as twelve numbers.
    noun = "array" if any(stub.type.shape for stub in stubs) else "weight"
    noun = "wire" if any(stub.type.kind == "abstract" for stub in stubs) else noun
    bundle = Stub(stubs[0].wire, stubs[0].type.plain, pluralise(len(stubs), noun), bundled=True)
    return [*(each for each in above if isinstance(each, Link)), bundle]
