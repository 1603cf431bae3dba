"""Turning a wiring into a sheet: opening blocks, fusing copies, and bundling or hiding parameters.

A step *prepares* parameters if it only turns them into the parameters of other boxes, as a tie or a
transpose of weights does. Such steps are drawn only if parameters are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import SCALAR, Wire
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Nested, Wiring, prepares_parameters, trampoline
from catlearn.drawing.limits import Budget
from catlearn.drawing.looks import look_of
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
from catlearn.drawing.swaps import order_of
from catlearn.drawing.wire_labels import boundary_names, format_label, type_label
from catlearn.errors import pluralise
from catlearn.formulas.captions import caption_of
from catlearn.primitives.scan import Scan

_MOST_STUBS = 6
_MOST_LETTERS = 36
# What arrives at a port. None stands for a parameter that is hidden.
_End = Link | Stub | None


def sheet_of(
    wiring: Wiring,
    style: Style,
    budget: Budget,
    notes: Notes | None = None,
    whole: Wiring | None = None,
) -> Sheet:
    """Return the sheet that shows `wiring` in `style`, and spend from `budget` for its size.

    `notes` gives the texts to put beside each wire. If `wiring` is an outline, `whole` is the
    diagram that it was made from, in which the options' patterns are looked up.
    """
    budget.spend("wires", wiring.n_inputs + len(wiring.outputs))
    patterns = style.depth if isinstance(style.depth, frozenset) and not whole else frozenset()
    marked = addresses_leading_to(whole or wiring, frozenset(style.highlight))
    wanted = addresses_leading_to(wiring, patterns)
    builder = _SheetBuilder(style, budget, notes, wanted, marked, whole is not None)
    sheet = Sheet([], [], [])
    ends: list[_End] = [
        builder.make_stub((k,), name, wiring.types[k]) for k, name in enumerate(wiring.param_names)
    ]
    names = boundary_names(style.inputs, wiring.n_inputs, "input")
    for k, name in enumerate(names, wiring.n_params):
        sheet.inputs.append(Node("input", format_label(name, style)))
        ends.append(builder.add_tag(sheet, sheet.inputs[-1].emit((k,), wiring.types[k], None)))
    trampoline(builder.fill(wiring, sheet, ends, (), None, has_results=True))
    names = boundary_names(style.outputs, len(wiring.outputs), "output")
    for node, name in zip(sheet.outputs, names, strict=True):
        node.label = format_label(name, style)
    return sheet


@final
@dataclass
class _SheetBuilder:
    """Fills a sheet, and the sheets of its frames, with the nodes for a wiring."""

    style: Style
    budget: Budget
    notes: Notes | None
    wanted: set[Address]  # the blocks that the patterns in `depth` open
    marked: set[Address]  # the boxes that `highlight` matches, and the blocks around them
    is_outline: bool

    def fill(
        self,
        wiring: Wiring,
        sheet: Sheet,
        ends: list[_End],
        path: Address,
        parent: Place | None,
        *,
        has_results: bool,
    ) -> Nested[None]:
        """Fill `sheet` with the steps of `wiring`, which is at `path`, inside `parent`.

        `ends` has what arrives on each source, and gains an entry for each further wire.
        `has_results` is false for a block whose outputs are the parameters of other boxes.
        """
        preparing = _preparing_steps(wiring, [not _is_data(end) for end in ends], has_results)
        places = places_in(wiring, parent)
        for (box, sources, targets), place, prepares in zip(
            wiring.steps, places, preparing, strict=True
        ):
            given = [ends[wire] for wire in sources]
            self.budget.spend("wires", len(targets))
            if prepares and not self.style.params:
                ends += [None] * len(targets)
            elif box.role in ("copy", "sum") and len(sources) == len(targets) == 1:
                ends += given
            elif content := self._frame_content(box, place.address):
                ends += yield self._add_frame(sheet, place, content, given, prepares)
            else:
                wires = [((*path, wire), wiring.types[wire]) for wire in targets]
                ends += self._add_box(sheet, place, given, wires, prepares)
        for wire in wiring.outputs:
            link = self._as_link(sheet, ends[wire], (*path, wire), wiring.types[wire])
            sheet.outputs.append(Node("output", inputs=[self._tag_copy_branch(sheet, link)]))

    def _add_frame(
        self,
        sheet: Sheet,
        place: Place,
        content: tuple[str, Wiring],
        given: list[_End],
        prepares: bool,
    ) -> Nested[list[Link]]:
        """Add a frame with the title and wiring in `content`, and return its output links."""
        self.budget.spend("boxes", 1)
        title, wiring = content
        inside = Sheet([], [], [])
        frame = Node("frame", title, place.address, place.box.name, inside=inside)
        self._apply_style(frame, place)
        entering = self._enter_frame(sheet, frame, inside, given)
        yield self.fill(wiring, inside, entering, place.address, place, has_results=not prepares)
        sheet.nodes.append(frame)
        leaving = []
        for output in inside.outputs:
            (link,) = output.inputs
            leaving.append(frame.emit(link.wire, link.type, "" if prepares else None))
        if prepares:
            _reverse_ports(frame.outputs, inside.outputs)
        return leaving

    def _add_box(
        self,
        sheet: Sheet,
        place: Place,
        given: list[_End],
        targets: list[tuple[Address, Wire]],
        prepares: bool,
    ) -> list[Link]:
        """Add a closed box or a dot, and return a link for each of its `targets`."""
        node = self._add_node(sheet, place, given, prepares)
        is_copy = place.box.role == "copy"
        parameter = None
        if prepares:
            parameter = _parameter_name(given[0]) if is_copy else ""
        links = [node.emit(wire, type, parameter) for wire, type in targets]
        if not is_copy:
            links = [self.add_tag(sheet, link) for link in links]
        if prepares and node.kind == "box":
            _reverse_ports(node.inputs, node.outputs)
        return links

    def make_stub(self, wire: Address, name: str, type: Wire) -> Stub:
        below = type_label(type, self.style.dims) if self.style.types else ""
        notes = self.notes(wire) if self.notes else ("", "")
        return Stub(wire, type, self._label(name), "" if below == name else below, notes)

    def add_tag(self, sheet: Sheet, link: Link) -> Link:
        """Add a tag if `link` has notes or a type to show. Return the link that continues it."""
        if self.notes and any(notes := self.notes(link.wire)):
            tag = Node("tag", inputs=[link], notes=notes)
        elif self.style.types and link.source.label != type_label(link.type):
            tag = Node("tag", type_label(link.type, self.style.dims), inputs=[link])
        else:
            return link
        sheet.nodes.append(tag)
        return tag.emit(link.wire, link.type, link.parameter)

    def _tag_copy_branch(self, sheet: Sheet, link: Link) -> Link:
        """Add the notes of a link that leaves a copy. Return any other link as it is.

        Such a link is tagged only where it is read, because another copy might fuse with it.
        """
        if not self.notes or link.source.kind != "copy":
            return link
        return self.add_tag(sheet, link)

    def _frame_content(self, box: Box, step: Address) -> tuple[str, Wiring] | None:
        """Return the title and the wiring of the frame for `box`, or None if it stays closed."""
        if order_of(box):
            return None
        if type(box) is Shown:
            return None if box.inside is None else (box.label, box.inside)
        depth = self.style.depth
        if isinstance(depth, frozenset):
            opens = step in self.wanted
        else:
            opens = depth is None or len(step) <= depth
        return inside_of(box) if opens else None

    def _apply_style(self, node: Node, place: Place) -> None:
        """Set the label, colour, highlight and shape of `node`, from its box and the options."""
        style, box = self.style, place.box
        if type(box) is Shown:
            node.address, node.family, node.shape = box.address, box.family, box.shape
            node.learned |= box.is_learned
            node.paths = box.paths
            original, steps, notes = box.place or place, box.steps, box.notes
        else:
            node.address = place.address
            node.paths = () if self.is_outline else (place.path,)  # an outline's dots are its own
            plain = plain_box(box)
            original, steps, notes = place, plain.steps if type(plain) is Scan else None, ()
        self._set_label(node, original, notes)
        node.fill = look_up_option(style.colors, original) or style.colors.get(node.label)
        # A frame is highlighted only if it is a match itself, and not for holding one.
        if not node.inside or is_named(original, style.highlight):
            node.highlighted = node.address in self.marked or box.name in style.highlight
        node.highlighted |= type(box) is Shown and box.is_marked
        node.loop = "" if steps is None else f"×{steps}"
        if not _is_drawn_as_itself(box, original) or not self._apply_look(node, original, notes):
            self._apply_shape(node, original)

    def _apply_shape(self, node: Node, place: Place) -> None:
        """Give `node` the shape that the options ask for. A dot has no label."""
        if node.kind == "box":
            node.shape = look_up_option(self.style.shapes, place) or node.shape
            node.kind = "box" if node.shape == "box" else "spot"
        elif node.kind in DOTS and node.shape == "box":
            # A pattern such as "dense.*" must not make copies and sums look the same.
            node.fill = self.style.colors.get(node.name)
        if "dot" in node.shape or (node.kind in DOTS and node.shape == "box"):
            node.label = ""

    def _apply_look(self, node: Node, place: Place, notes: Sequence[str]) -> bool:
        """Draw `node` as a swap or as a box of `Free`, if it is one. Return whether it is."""
        if (order := order_of(place.box)) and not node.learned:
            node.kind, node.shape, node.label, node.order = "crossing", "swap", "", order
            return True
        look = look_of(place, self.style)
        if look is None:
            return False
        node.kind, node.shape, node.label, node.fill, node.caption, node.mirrored = look
        if node.kind == "crossing":
            node.order = (1, 0)
        elif node.kind == "box" and node.shape != "wedge" and notes:
            node.label += "\n" + ", ".join(notes)
        return True

    def _set_label(self, node: Node, place: Place, notes: Sequence[str]) -> None:
        """Give `node` the user's label for it, if there is one, and append `notes`."""
        style = self.style
        label = style.labels.get(node.label, look_up_option(style.labels, place))
        own = caption_of(place.box) if node.label == place.box.name else node.label
        node.label = format_label(own if label is None else label, style)
        if notes and node.shape == "box":
            separator = "  " if node.inside and not style.is_upright else "\n"
            node.label += separator + ", ".join(notes)

    def _add_node(self, sheet: Sheet, place: Place, given: list[_End], prepares: bool) -> Node:
        """Add a node that reads `given`. A copy of a copy returns the earlier dot instead."""
        box, step = place.box, place.address
        first = given[0] if given else None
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
        self._apply_style(node, place)
        if box.role == "weight" and _parameter_name(first):
            given = [self._name_weight(node, first), *given[1:]]
        elif box.role == "sum" and not self.style.params:
            _name_hidden_summand(node, given)
        self._connect_sources(sheet, node, place, given, prepares)
        sheet.nodes.append(node)
        return node

    def _name_weight(self, node: Node, parameter: _End) -> _End:
        """Label the node of a weight with its parameter's name. Return what is drawn above it."""
        node.label = node.name = _parameter_name(parameter)
        node.fill = self.style.colors.get(node.name, node.fill)
        if not isinstance(parameter, Stub):
            return parameter
        # The stub would only repeat the name, so it is kept just for its notes.
        return parameter._replace(name="", below="") if any(parameter.notes) else None

    def _connect_sources(
        self, sheet: Sheet, node: Node, place: Place, given: list[_End], prepares: bool
    ) -> None:
        """Lead data into the side of `node`, and parameters in from above."""
        box = place.box
        for end, wire in zip(given, box.sources, strict=True):
            if end is None or (isinstance(end, Stub) and not self.style.params):
                continue
            is_top_taken = node.kind != "box" and bool(node.above)  # a dot has room for one
            if is_top_taken or _is_data(end) or (prepares and isinstance(end, Link)):
                link = self._as_link(sheet, end, end.wire, wire)
                node.inputs.append(self._tag_copy_branch(sheet, link))
            elif isinstance(end, Link):
                node.above.append(self._tag_copy_branch(sheet, end))
            else:
                node.above.append(end)
        if type(box) is Shown:
            for k, name in enumerate(box.stubs):
                node.above.append(Stub((*place.address, -1 - k), SCALAR, name))
        if self.style.params != "all":
            node.above = _bundle_stubs(node)
        self.budget.spend("wires", len(node.above))

    def _enter_frame(
        self, sheet: Sheet, frame: Node, inside: Sheet, given: list[_End]
    ) -> list[_End]:
        """Lead `given` into `frame`, with parameters on top, and return their ends inside it."""
        links = [end for end in given if isinstance(end, Link)]
        above = [link for link in links if not _is_data(link)]
        _reverse_ports(above)
        within: dict[_End, _End] = {}
        for link in (*above, *filter(_is_data, links)):
            frame.inputs.append(self._tag_copy_branch(sheet, link))
            inside.inputs.append(Node("input"))
            within[link] = inside.inputs[-1].emit(link.wire, link.type, link.parameter)
        return [within.get(end, end) for end in given]

    def _as_link(self, sheet: Sheet, end: _End, wire: Address, type: Wire) -> Link:
        """Return `end` as a link. A stub or a hidden parameter gets a "start" node to come from."""
        if isinstance(end, Link):
            return end
        sheet.nodes.append(Node("start", _parameter_name(end)))
        return self.add_tag(
            sheet, sheet.nodes[-1].emit(end.wire if end else wire, type, _parameter_name(end))
        )

    def _label(self, name: str) -> str:
        return format_label(self.style.labels.get(name, name), self.style)


def _is_drawn_as_itself(box: Box, original: Place) -> bool:
    """Whether `box` is the one at `original`, or stands in an outline for just that one."""
    if type(box) is not Shown:
        return True
    own = original.box
    is_same = (box.name, box.sources, box.targets) == (own.name, own.sources, own.targets)
    return is_same and box.inside is None


def _reverse_ports(*ports: list[Any]) -> None:
    """Reverse each list of parameter ports in place.

    Parameter wires are in order from left to right where they come down, and so from bottom to top
    where they run level.
    """
    for side in ports:
        side.reverse()


def _is_data(end: _End) -> bool:
    return isinstance(end, Link) and end.parameter is None


def _parameter_name(end: _End) -> str:
    """Return the name of the parameter that `end` carries, or "" if there is none."""
    if isinstance(end, Link):
        return end.parameter or ""
    return "" if end is None else end.name


def _name_hidden_summand(node: Node, given: list[_End]) -> None:
    """Turn a sum with at most one drawn operand into a box such as "+ bias".

    A hollow dot with one wire in would say that nothing is added.
    """
    hidden = [end for end in given if not isinstance(end, Link)]
    if hidden and len(hidden) >= len(given) - 1:
        node.kind = node.shape = "box"
        node.label = f"+ {_parameter_name(hidden[0]).rpartition('.')[2]}".strip()


def _preparing_steps(wiring: Wiring, is_parameter: list[bool], has_results: bool) -> list[bool]:
    """Return, for each step, whether it prepares parameters.

    `is_parameter` has an entry for each source, and gains one for each further wire.
    """
    prepares = []
    for box, sources, targets in wiring.steps:
        prepares.append(prepares_parameters(box, [is_parameter[wire] for wire in sources]))
        is_parameter += [prepares[-1]] * len(targets)
    # What leaves the diagram is a result, even if it was computed from parameters alone.
    results = set(wiring.outputs if has_results else ())
    for k in reversed(range(len(prepares))):
        if prepares[k] and not results.isdisjoint(wiring.steps[k].targets):
            prepares[k] = False
            results.update(wiring.steps[k].sources)
    return prepares


def _bundle_stubs(node: Node) -> list[Link | Stub]:
    """Return what to draw above `node`, with one stub in place of many that would crowd it."""
    above = _shorten_stub_names(node)
    stubs = [each for each in above if isinstance(each, Stub)]
    letters = sum(len(stub.name) for stub in stubs if "$" not in stub.name)
    has_room = len(stubs) <= _MOST_STUBS and letters <= _MOST_LETTERS
    has_distinct_names = len({stub.name for stub in stubs}) == len(stubs)
    if len(stubs) <= 2 or (has_room and has_distinct_names):
        return above
    if any(stub.type.kind == "abstract" for stub in stubs):
        noun = "wire"
    elif any(stub.type.shape for stub in stubs):
        noun = "array"  # "12 parameters" would be read as twelve numbers
    else:
        noun = "weight"
    bundle = Stub(stubs[0].wire, stubs[0].type.plain, pluralise(len(stubs), noun), bundled=True)
    return [*(each for each in above if isinstance(each, Link)), bundle]


def _shorten_stub_names(node: Node) -> list[Link | Stub]:
    """Return `node.above`, with dotted names cut short if one is long or repeats the node's."""
    names = [each.name for each in node.above if isinstance(each, Stub)]
    if not any(len(name) > 12 or name.startswith(f"{node.name}.") for name in names):
        return list(node.above)
    n_kept = 1 if node.kind == "box" else 2
    return [
        each._replace(name=".".join(each.name.split(".")[-n_kept:]) or each.name)
        if isinstance(each, Stub) and "$" not in each.name
        else each
        for each in node.above
    ]
