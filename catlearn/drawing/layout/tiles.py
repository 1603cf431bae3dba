"""Tiles: the room that one node takes, and where its ports and texts lie in it.

Layout always runs from left to right. A picture that runs down is its mirror image in the diagonal,
so for such a picture each text is measured with its width and height exchanged.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, final

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.curves import Path
from catlearn.drawing.layout.scene import LABEL_SIZE, SMALL_SIZE, Text
from catlearn.drawing.options import Style
from catlearn.drawing.sheet import DOTS, Link, Node, Stub

STRAND_OFFSET = 3.5  # from the middle of a two-way wire to each of its strands
TURN = 9.0  # the radius with which a parameter wire turns down

BORDER = 3  # between a box and the edge of its tile
_FRAME_PADDING = 6
_WIDEST_BEND = 30  # the radius past which a cup has a straight back
_BRAID_GAP = 0.1  # the share of a wire that is left out on each side of one that passes over it


class Port(NamedTuple):
    """A wire crosses the edge of the tile at `level`, and `lead` is its path within the tile."""

    level: int
    lead: Path
    drop: complex | None = None  # where it ends, if it comes down into the body from above


@final
@dataclass(slots=True)
class Tile:
    """The rectangle reserved for one node. Positions in it are relative to its top left corner.

    Its *body* is the box, frame or dot itself, which has the given `centre` and `extent`.
    """

    length: float
    breadth: int
    inputs: list[Port] = field(default_factory=list)  # in the order of `Node.incoming`
    outputs: list[Port] = field(default_factory=list)
    align: float = 0.5  # where it sits in a column that is longer than it is
    centre: complex = 0j  # of the box, frame or dot
    extent: complex = 0j
    label: Text | None = None
    texts: list[Text] = field(default_factory=list)
    stubs: list[tuple[Stub, Path]] = field(default_factory=list)
    content: complex = 0j  # the corner of what a frame holds
    feedback: Path = field(default_factory=list)  # of a loop
    polygon: tuple[complex, ...] = ()  # the corners of a triangle, from its centre


@final
class Tiler:
    """Measures nodes in one style. `two_way` leaves room for a backward strand on each wire."""

    def __init__(self, style: Style, two_way: bool) -> None:
        self.style, self.two_way, self.theme = style, two_way, style.palette
        self.lane_breadth = 20 if two_way else 14
        # The pitch is the distance between the ports of a box.
        if two_way:
            self.dot_size, self._pitch = 11.0, 32
        elif style.compact:
            self.dot_size, self._pitch = 5.0, 22
        else:
            self.dot_size, self._pitch = 7.0, 28
        self._label_size = SMALL_SIZE if style.compact else LABEL_SIZE

    def tile(self, node: Node) -> Tile:
        """Return the tile of any node but a frame."""
        if node.shape == "wedge":
            return self._add_parameter_ports(node, self._wedge(node))
        if node.kind == "bend":
            return bend_tile(node, self._pitch, self._pitch // 2 - 2)
        if node.kind == "crossing":
            return self._crossing(node)
        if node.kind == "box":
            return self._add_feedback(node, self._add_parameter_ports(node, self._box(node)))
        if node.kind in DOTS:
            return self._add_parameter_ports(node, self._dot(node))
        return self._tag(node) if node.kind == "tag" else self._end(node)

    def frame(self, node: Node, extent: complex, inputs: list[int], outputs: list[int]) -> Tile:
        """Return the tile of a frame around a sheet of size `extent`.

        `inputs` and `outputs` are the levels at which the sheet's wires meet its edges.
        """
        title = Text(node.label, 0j, SMALL_SIZE, self.theme.faint, "title")
        size, padding = self.size(title), 1 if self.style.compact else _FRAME_PADDING
        if not self.style.is_upright:
            corner = complex(0, _FRAME_PADDING + math.ceil(size.imag))
            corner += max(size.real + 2 * _FRAME_PADDING - extent.real, 0) / 2
            length = extent.real + 2 * corner.real
            title = title._replace(centre=size / 2 + complex(_FRAME_PADDING, BORDER + 3))
        else:
            # The title sits in the top corner, clear of the first wire that passes there.
            is_last = self.style.direction == "up"
            clear = min(outputs if is_last else inputs, default=extent.imag) - self.lane_breadth / 2
            overlap, clearance, indent = (4, 3, 2) if self.style.compact else (0, 0, 3)
            extra = max(size.real - overlap, 0)
            headroom = math.ceil(max(size.imag - clear + clearance, 0))
            corner = complex(0 if is_last else extra, padding + headroom)
            length = extent.real + extra
            along = length - size.real / 2 - 2 if is_last else size.real / 2 + indent
            title = title._replace(centre=complex(along, size.imag / 2 + BORDER + max(padding, 4)))
        top = int(corner.imag) + BORDER
        breadth = top + math.ceil(extent.imag) + padding + BORDER
        left, right = corner.real, corner.real + extent.real
        tile = Tile(length, breadth, content=complex(left, top), label=title if size else None)
        tile.inputs = [_straight_port(top + level, 0, left) for level in inputs]
        tile.outputs = [_straight_port(top + level, right, length) for level in outputs]
        tile.centre = complex(length, breadth) / 2
        tile.extent = complex(length, breadth - 2 * BORDER)
        return self._add_feedback(node, tile)

    def size(self, text: Text) -> complex:
        """Return the extent of a text along the flow (real part) and across it (imaginary part)."""
        extent = text.extent if text.text else 0j
        return complex(extent.imag, extent.real) if self.style.is_upright else extent

    def _box(self, node: Node) -> Tile:
        """Return the tile of a box that is large enough for its label and its ports."""
        label = Text(node.label, 0j, self._label_size, self.theme.ink, "label")
        along, across = (8, 5) if self.style.compact else (14, 8)
        size = self.size(label) + (
            across + along * 1j if self.style.is_upright else along + across * 1j
        )
        ports = max(len(node.inputs), len(node.outputs), 1)
        is_dense = ports >= 8 or any(link.parameter is not None for link in node.outputs)
        pitch = self.lane_breadth + 2 if is_dense else self._pitch
        pitch = max(pitch, 2 * math.ceil((size.imag + 2 * BORDER) / ports / 2))
        loop = self.size(Text(node.loop, 0j, SMALL_SIZE, "", "note")).real
        least: float = 16 if self.style.compact else 22
        if node.loop:
            least = max(loop, 26)
        length, breadth = (
            max(size.real, least, sum(map(self._slot_length, node.above))),
            ports * pitch,
        )
        tile = Tile(length, breadth, centre=complex(length, breadth) / 2)
        tile.extent = complex(length, breadth - 2 * BORDER)
        tile.label = label._replace(centre=tile.centre)
        tile.inputs = [Port(level, []) for level in _port_levels(len(node.inputs), breadth, pitch)]
        tile.outputs = [
            Port(level, []) for level in _port_levels(len(node.outputs), breadth, pitch)
        ]
        return tile

    def _wedge(self, node: Node) -> Tile:
        """Return the tile of a triangle, whose wires run level to its base and to its point."""
        label = Text(node.label, 0j, self._label_size, self.theme.ink, "label")
        size, ports = self.size(label), max(len(node.inputs), len(node.outputs), 1)
        reach = size.real + 3  # from the base to the far end of the label
        length = max(1.9 * reach, 22, 8 * ports, sum(map(self._slot_length, node.above)))
        base = max(size.imag / (1 - reach / length), 22, (ports - 1) * self._pitch + 20)
        base = max(base, min(0.6 * length, 40))
        breadth = 2 * math.ceil(base / 2) + 2 * BORDER
        way = heading_of(node)
        tile = Tile(length, breadth, centre=complex(length, breadth) / 2)
        tile.extent = complex(length, base)
        tile.polygon = (way * length / 2, *(complex(-way * length, y) / 2 for y in (base, -base)))
        tile.label = label._replace(centre=tile.centre - way * (length - reach - 3) / 2)

        def depth(level: int, is_pointed: bool) -> float:
            """Return how far into the tile a wire goes before it meets the triangle."""
            return length * abs(2 * level - breadth) / base if is_pointed else 0

        for level in _port_levels(len(node.inputs), breadth, self._pitch):
            tile.inputs.append(_straight_port(level, 0, depth(level, way < 0)))
        for level in _port_levels(len(node.outputs), breadth, self._pitch):
            tile.outputs.append(_straight_port(level, length - depth(level, way > 0), length))
        return tile

    def _crossing(self, node: Node) -> Tile:
        """Return the tile of a swap or a braid. The wire that goes under has a gap in it."""
        breadth = len(node.order) * self._pitch
        levels = _port_levels(len(node.order), breadth, self._pitch)
        caption = self._caption(node)
        rise = max(abs(levels[k] - levels[source]) for k, source in enumerate(node.order))
        length = max(20 + 0.5 * rise + (12 if self.two_way else 0), self.size(caption).real)
        tile = Tile(length, breadth, [Port(level, []) for level in levels])
        middles = Counter(k + source for k, source in enumerate(node.order))
        for k, source in enumerate(node.order):
            # Three wires are not to cross at one point.
            early = 0.5 if middles[k + source] < 3 else 0.85 if k > source else 0.15
            path = curves.bend(levels[source] * 1j, complex(length, levels[k]), early=early)
            after: Path = []
            if (node.shape, source) in (("over", 1), ("under", 0)):
                after = [curves.split(path[0], 0.5 + _BRAID_GAP)[1]]
                path = [curves.split(path[0], 0.5 - _BRAID_GAP)[0]]
            else:
                path = list(curves.split(path[0], 0.5))  # so that no arrow falls on the crossing
            tile.inputs[source] = Port(levels[source], path)
            tile.outputs.append(Port(levels[k], after))
        return self._add_caption(tile, caption, complex(length / 2, levels[0] - 1))

    def _caption(self, node: Node) -> Text:
        return Text(node.caption, 0j, SMALL_SIZE, self.theme.ink, "note")

    def _add_caption(self, tile: Tile, caption: Text, foot: complex) -> Tile:
        """Write `caption` over the point `foot`, with room for it. Return `tile`."""
        if not caption.text:
            return tile
        height = self.size(caption).imag + 1
        tile.texts.append(caption._replace(centre=foot - (height + 1) / 2 * 1j))
        return pad_top(tile, max(math.ceil(height + 2 - foot.imag), 0))

    def _dot_extent(self, node: Node, label: Text) -> complex:
        """Return the extent of a dot or a spot. A phase is drawn out to hold a long label."""
        if node.is_spider:
            size, least = self.size(label), self.dot_size + 5
            if not size:
                return least * (1 + 1j)
            extent = complex(
                max(label.extent.real + 9, label.extent.imag + 4), label.extent.imag + 4
            )
            return complex(extent.imag, extent.real) if self.style.is_upright else extent
        width = self.dot_size + (2 if node.kind == "spot" else 0)
        if node.shape in ("circle", "triangle"):
            width = max(math.ceil(abs(label.extent)) + (0 if len(node.label) < 2 else 4), 14)
            width = width * 1.7 if node.shape == "triangle" else width
        return width * (1 + 1j)

    def _dot(self, node: Node) -> Tile:
        """Return the tile of a dot, with room for its branches to spread."""
        branches = max(len(node.inputs), len(node.outputs))
        label = Text(node.label, 0j, self._label_size, self.theme.ink, "label")
        extent, caption = self._dot_extent(node, label), self._caption(node)
        size = extent.real
        # A tidy dot has no order among its branches, which lets the layout undo crossings.
        is_ordered = self.style.tidy is False or node.kind == "spot"
        pitch = self._pitch if node.is_spider else self.lane_breadth + 10
        pitch = pitch if is_ordered and branches > 1 else 0
        breadth = max(branches * pitch, self.lane_breadth + 6, 2 * math.ceil(extent.imag / 2) + 6)
        if len(node.outputs) > (1 if self.two_way else 2) and node.outputs[0].parameter is None:
            # This keeps neighbouring fans apart.
            breadth = max(breadth, (self.lane_breadth + 4) * min(branches, 6))
        reach = 12 + breadth / 4 + (size - self.dot_size) / 4 if pitch else 0
        half = max([size, self.size(caption).real, *map(self._slot_length, node.above)]) / 2
        forks, joins = len(node.outputs) > 1, len(node.inputs) > 1
        before, after = (max(half, reach) if fans else half for fans in (joins, forks))
        # A caption goes close to the dot, on a side where no branches are in its way.
        aside = 0.0 if forks == joins or node.above else self.size(caption).real / 2
        before, after = max(before, 2 * aside * forks), max(after, 2 * aside * joins)
        centre = complex(before, breadth // 2)
        tile = Tile(before + after, breadth, centre=centre, extent=extent)
        tile.label = label._replace(centre=centre) if node.label else None
        tile.align = 1 if forks or not node.incoming else 0
        tile.inputs = [
            Port(level, curves.bend(level * 1j, centre, joins=True))
            for level in _port_levels(len(node.inputs), breadth, pitch)
        ]
        tile.outputs = [
            Port(level, curves.bend(centre, complex(tile.length, level), forks=True))
            for level in _port_levels(len(node.outputs), breadth, pitch)
        ]
        foot = centre - (extent.imag / 2 + 1) * 1j + (aside if joins else -aside)
        if forks and joins:
            foot = complex(
                centre.real,
                min(foot.imag, *(port.level - 1 for port in tile.inputs + tile.outputs)),
            )
        return self._add_caption(tile, caption, foot)

    def _end(self, node: Node) -> Tile:
        """Return the tile of an input, an output or the start of a parameter wire."""
        if node.kind == "start":
            text = Text(node.label, 0j, SMALL_SIZE, self.theme.parameter, "parameter")
        else:
            text = Text(node.label, 0j, self._label_size, self.theme.ink, "boundary")
        size = self.size(text)
        level = max(self.lane_breadth // 2 + 5, math.ceil(size.imag / 2) + 3)
        tile = Tile(size.real + 4 if size else 0, 2 * level, align=0 if node.inputs else 1)
        (tile.inputs if node.inputs else tile.outputs).append(Port(level, []))
        if size:
            along = size.real / 2 + (4 if node.inputs else 0)
            tile.texts.append(text._replace(centre=complex(along, level)))
        return tile

    def _tag(self, node: Node) -> Tile:
        """Return the tile of a piece of wire with its type or its notes written beside it."""
        wire, theme = node.inputs[0].wire, self.theme
        over = Text(node.notes[0], 0j, SMALL_SIZE, theme.ink, "note", wire)
        if node.label:
            over = Text(node.label, 0j, SMALL_SIZE, theme.faint, "type", wire)
        under = Text(node.notes[1], 0j, SMALL_SIZE, theme.backward, "note", wire, True)
        high, low = self.size(over), self.size(under)
        clear = 4 + STRAND_OFFSET if self.two_way else 2
        clear += 1 if self.style.is_upright else 0
        level = math.ceil(high.imag + clear + 3)
        length = max(high.real, low.real)
        breadth = level + math.ceil(max(low.imag + clear + 3, self.lane_breadth / 2))
        tile = Tile(length, breadth, [_straight_port(level, 0, length)], [Port(level, [])])
        for text, away in (over, -clear - high.imag / 2), (under, clear + low.imag / 2):
            if text.text:
                tile.texts.append(text._replace(centre=complex(length / 2, level + away)))
        return tile

    def _add_feedback(self, node: Node, tile: Tile) -> Tile:
        """If `node` is a loop, add its feedback wire under the body. Return `tile`."""
        if not node.loop:
            return tile
        text = Text(node.loop, 0j, SMALL_SIZE, self.theme.faint, "note")
        size, bottom = self.size(text), tile.centre + tile.extent.imag / 2 * 1j
        half = max(tile.extent.real / 2 - 12, 8)
        corners = [bottom + half, bottom + half + 13j, bottom - half + 13j, bottom - half]
        tile.feedback = curves.round_corners(corners, 6)
        tile.texts.append(text._replace(centre=bottom + (16 + size.imag / 2) * 1j))
        tile.breadth += 16 + math.ceil(size.imag)
        return tile

    def _captions(self, stub: Stub) -> list[Text]:
        """Return the texts that are written over a stub, from the nearest outwards."""
        theme, wire = self.theme, stub.wire
        texts = [
            Text(stub.below, 0j, SMALL_SIZE, theme.faint, "type", wire),
            Text(stub.name, 0j, SMALL_SIZE + 0.5, theme.parameter, "parameter", wire),
            Text(stub.notes[0], 0j, SMALL_SIZE, theme.parameter, "note", wire),
            Text(stub.notes[1], 0j, SMALL_SIZE, theme.backward, "note", wire, True),
        ]
        return [text for text in texts if text.text]

    def _slot_length(self, port: Link | Stub) -> float:
        """Return how much of the top edge of a box one parameter takes."""
        captions = self._captions(port) if isinstance(port, Stub) else []
        return max([self.lane_breadth - 2, *(self.size(text).real + 5 for text in captions)])

    def _add_parameter_ports(self, node: Node, tile: Tile) -> Tile:
        """Add the parameter wires that come down into the body, with room. Return `tile`."""
        if not node.above:
            return tile
        top = tile.centre.imag - (tile.extent.imag / 2 if node.kind == "box" else 0)
        sunk = tile.extent.imag / 2 * 1j if tile.polygon else 0  # a triangle has no top edge
        slots = list(map(self._slot_length, node.above))
        spare = max(tile.extent.real - sum(slots), 0) / len(slots)
        along = tile.centre.real - (sum(slots) + spare * len(slots)) / 2
        length = (18 if self.two_way else 13) + (0 if node.kind == "box" else tile.extent.real / 2)
        drops: list[Port] = []
        highest = top - 3
        for port, slot in zip(node.above, slots, strict=True):
            end = complex(along + (slot + spare) / 2, top)
            along += slot + spare
            if isinstance(port, Link):
                # Each passes over those before it.
                highest = level = math.floor(highest - self.lane_breadth * 0.7)
                lead = curves.round_corners(
                    [level * 1j, complex(end.real, level), end + sunk], TURN
                )
                drops.append(Port(level, lead, end + sunk))
                continue
            tile.stubs.append((port, curves.line(end - length * 1j, end + sunk)))
            edge = top - length - (3 if self.style.is_upright else 1)
            for text in self._captions(port):
                height = self.size(text).imag
                tile.texts.append(text._replace(centre=complex(end.real, edge - height / 2)))
                edge -= height + 1.5
            highest = min(highest, edge)
        tile.inputs = drops + tile.inputs
        return pad_top(tile, max(math.ceil(4 - highest), 0))


def heading_of(node: Node) -> int:
    """Return 1 if `node` as a triangle points along the flow, and -1 if it points back."""
    surplus = len(node.outputs) - len(node.inputs)
    return -1 if surplus > 0 or (surplus == 0 and node.mirrored) else 1


def bend_tile(node: Node, span: int, margin: int) -> Tile:
    """Return the tile of a cup or a cap whose legs are `span` apart, and `margin` from its edges.

    Each leg is a half of the bend, so the two wires meet at its tip.
    """
    length = min(span / 2, _WIDEST_BEND)
    tile = Tile(length, span + 2 * margin, align=1 if node.outputs else 0)
    tip = complex(0 if node.outputs else length, margin + span / 2)
    for level in margin, margin + span:
        corners = [complex(length - tip.real, level), complex(tip.real, level), tip]
        lead = curves.round_corners(corners, length)
        if node.outputs:
            tile.outputs.append(Port(level, curves.reverse(lead)))
        else:
            tile.inputs.append(Port(level, lead))
    return tile


def pad_top(tile: Tile, by: int) -> Tile:
    """Add room at the top of `tile` by moving its contents down, in place. Return `tile`."""
    shift = by * 1j

    def ports(old: list[Port]) -> list[Port]:
        return [
            Port(level + by, curves.translate(lead, shift), None if drop is None else drop + shift)
            for level, lead, drop in old
        ]

    tile.breadth += by
    tile.centre += shift
    tile.inputs, tile.outputs = ports(tile.inputs), ports(tile.outputs)
    tile.label = tile.label and tile.label.moved(shift)
    tile.texts = [text.moved(shift) for text in tile.texts]
    tile.stubs = [(stub, curves.translate(path, shift)) for stub, path in tile.stubs]
    return tile


def _straight_port(level: int, start: float, end: float) -> Port:
    """Return a port whose lead runs level from x = `start` to x = `end`."""
    return Port(level, curves.line(complex(start, level), complex(end, level)))


def _port_levels(count: int, breadth: int, pitch: int) -> list[int]:
    """Return the levels of `count` ports that are `pitch` apart and centred in `breadth`."""
    return [(breadth + (2 * k + 1 - count) * pitch) // 2 for k in range(count)]
