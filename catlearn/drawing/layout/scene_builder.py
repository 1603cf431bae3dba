"""The steps of layout in order: lay out each sheet, inner ones first, and collect the scene."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, final

from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Nested, Wiring, trampoline
from catlearn.drawing.layout import curves
from catlearn.drawing.layout.arrangement import empty_scene
from catlearn.drawing.layout.columns import favour_layers, grid_of
from catlearn.drawing.layout.kinks import stretch_bends, stretch_boxes
from catlearn.drawing.layout.placement import place
from catlearn.drawing.layout.routes import Plan, Router
from catlearn.drawing.layout.scene import LINE, MARGIN, Scene, Shape, Strand, Text
from catlearn.drawing.layout.tiles import STRAND_OFFSET, Tile, Tiler, heading_of
from catlearn.drawing.layout.transforms import orient
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import Address
from catlearn.drawing.sheet import DOTS, Node, Notes, Sheet
from catlearn.drawing.sheet_builder import sheet_of
from catlearn.drawing.theme import fade_behind_wires, ink_on, kind_colour

_FRAME_ROOM = 50  # what each frame around a sheet takes from the length of its rows
_NOTCH = 7.5
_SHAPE_KINDS = {"triangle": "triangle", "wedge": "triangle", "spider": "spider"}


def scene_of(
    wiring: Wiring,
    style: Style,
    *,
    two_way: bool = False,
    notes: Notes | None = None,
    budget: Budget | None = None,
) -> Scene:
    """Return the picture of `wiring`. With `two_way`, wires have a backward strand.

    `notes` gives the texts to make room for on each wire, as the module `scene` describes.
    """
    budget = budget or Budget()
    return lay_out_sheet(sheet_of(wiring, style, budget, notes), style, two_way, budget)


def lay_out_sheet(sheet: Sheet, style: Style, two_way: bool, budget: Budget) -> Scene:
    """Return the picture of `sheet`, running in the style's direction.

    If it comes out longer than `style.wrap`, shorter rows are tried and the narrowest result is
    kept.
    """
    spare = deepcopy(budget)
    scene = lay_out_rightwards(sheet, style, two_way, budget)
    for share in 0.92, 0.8, 0.65, 0.5:
        if not style.wrap or scene.extent.real <= style.wrap:
            break
        tighter = style.replace(wrap=style.wrap * share)
        other = lay_out_rightwards(sheet, tighter, two_way, deepcopy(spare))
        if other.extent.real < scene.extent.real - 1:
            scene = other
    return orient(scene, style.direction)


def lay_out_rightwards(sheet: Sheet, style: Style, two_way: bool, budget: Budget) -> Scene:
    """Return the picture of `sheet` from left to right, whatever the style's direction."""
    if not any(sheet):
        return empty_scene(style)
    builder = _SceneBuilder(style, two_way, budget)
    plan = trampoline(builder.lay_out(sheet, 0))
    margin = 2 + 0j if style.compact else complex(MARGIN, MARGIN - 3)
    trampoline(builder.collect(sheet, plan, margin))
    extent = plan.extent + 2 * margin
    ends = [
        plan.corners[node].imag + builder.tiles[node].breadth / 2 + margin.imag
        for node in sheet.inputs + sheet.outputs
    ]
    axis = (min(ends) + max(ends)) / 2 if ends else extent.imag / 2
    strands = [strand for wire in builder.wires.items() for strand in builder.strands(*wire)]
    strands += builder.feedback
    return Scene(
        extent, builder.shapes, strands, builder.texts, style.palette, style.transparent, axis
    )


def arrow_gap(target: Shape) -> float:
    """Return how far before the end of a wire an arrow must be for its tip to touch `target`."""
    return 3.6 + (target.extent.real / 2 if target.is_round else 0)


def fill_of(node: Node, style: Style) -> str:
    """Return the colour that fills a box, a frame or a dot."""
    theme = style.palette
    if node.kind == "frame":
        return fade_behind_wires(node.fill, theme) if node.fill else theme.frame
    if node.kind in DOTS and node.kind != "spot":
        is_hollow = (
            node.shape == "white dot" if "dot" in node.shape else node.kind in ("sum", "zero")
        )
        chosen = None if node.label else node.fill
        return chosen or (theme.paper if is_hollow else dot_colour(node, style))
    if "dot" in node.shape:
        return node.fill or (theme.ink if node.shape == "black dot" else theme.paper)
    if style.colors_by_kind:
        return node.fill or kind_colour(node.family, style.theme) or theme.paper
    return node.fill or (theme.learned if node.learned else theme.box)


def dot_colour(node: Node, style: Style) -> str:
    """Return the parameter colour for a dot that carries only parameters, and otherwise the ink."""
    links = node.outputs or node.inputs
    is_data = not links or any(link.parameter is None for link in links)
    return style.palette.ink if is_data else style.palette.parameter


def _notch(extent: complex, mirrored: bool) -> tuple[complex, ...]:
    """Return the corners of a box whose top corner is cut off: on the right, unless `mirrored`."""
    x, y = extent.real / 2, extent.imag / 2
    cut = min(_NOTCH, 0.7 * y)
    corners = [(-x, -y), (x - cut, -y), (x, cut - y), (x, y), (-x, y)]
    return tuple(complex(-along if mirrored else along, across) for along, across in corners)


@final
@dataclass(slots=True)
class _DrawnWire:
    """A wire whose path is being collected, piece by piece, across the frames that it passes."""

    parameter: bool
    type: Wire
    source: int | None = None
    target: int | None = None
    weight: float = LINE
    path: curves.Path = field(default_factory=list)
    runs_on: bool = False  # whether it ends in a bend or a crossing, where another continues it


@final
class _SceneBuilder:
    """Lays out a sheet and those inside it, and collects their shapes, texts and wires.

    `lay_out` and `collect` are generators for `trampoline`, so frames can nest to any depth.
    """

    def __init__(self, style: Style, two_way: bool, budget: Budget) -> None:
        self._style, self._two_way, self._budget = style, two_way, budget
        self._tiler = Tiler(style, two_way)
        self._plans: dict[Node, Plan] = {}
        self.tiles: dict[Node, Tile] = {}
        self.shapes: list[Shape] = []
        self.texts: list[Text] = []
        self.feedback: list[Strand] = []
        self.wires: dict[Address, _DrawnWire] = {}

    def lay_out(self, sheet: Sheet, frames: int) -> Nested[Plan]:
        """Return the plan of `sheet`, which lies inside `frames` frames."""
        for node in (*sheet.inputs, *sheet.nodes, *sheet.outputs):
            if node.inside is None:
                self.tiles[node] = self._tiler.tile(node)
                continue
            plan = self._plans[node] = yield self.lay_out(node.inside, frames + 1)
            inputs, outputs = (
                [int(plan.corners[end].imag) + self.tiles[end].breadth // 2 for end in side]
                for side in (node.inside.inputs, node.inside.outputs)
            )
            self.tiles[node] = self._tiler.frame(node, plan.extent, inputs, outputs)
        grid = grid_of(sheet, self.tiles, self._tiler.lane_breadth, self._budget)
        if self._style.compact:
            favour_layers(grid)
        place(grid, ends_are_free=self._can_reorder_ends(sheet, frames))
        freely = self._style.opened == "flat"
        stretch_boxes(grid, self.tiles, self._tiler.lane_breadth, freely=freely)
        stretch_bends(grid, self.tiles, self._tiler.lane_breadth)
        wrap = self._row_length(frames)
        return Router(grid, self.tiles, self._two_way, frames > 0, wrap, self._style).plan()

    def _can_reorder_ends(self, sheet: Sheet, frames: int) -> bool:
        """Return whether the inputs and outputs may change their order to avoid crossings.

        They may at the edge of a frame, and in a figure that names them.
        """
        is_data = all(x.parameter is None for end in sheet.inputs for x in end.outputs)
        if not is_data or self._style.tidy is False:
            return False
        is_named = all(end.label for end in sheet.inputs) and (
            len(sheet.outputs) < 2 or all(end.label for end in sheet.outputs)
        )
        return frames > 0 or (is_named and self._style.compact and self._style.is_outlined)

    def _row_length(self, frames: int) -> float | None:
        """Return the length at which to wrap a sheet inside so many frames, or None for never."""
        wrap = self._style.wrap
        if not wrap or (frames and self._style.compact):  # a figure keeps its frames whole
            return None
        return max(wrap - frames * _FRAME_ROOM, wrap / 2)

    def collect(self, sheet: Sheet, plan: Plan, origin: complex) -> Nested[None]:
        """Add the shapes, texts and wires of `sheet`, with its top left corner at `origin`.

        Nodes come in the order of the wiring, so each wire's pieces arrive in order from its start.
        """
        for node in (*sheet.inputs, *sheet.nodes, *sheet.outputs):
            tile, corner = self.tiles[node], origin + plan.corners[node]
            is_solid = node.kind == "box" or node.kind in DOTS
            index = len(self.shapes) if is_solid else None
            if is_solid or node.inside:
                self.shapes.append(self._shape(node, tile, corner))
            self.texts += [text.moved(corner) for text in tile.texts]
            if tile.feedback:
                path, ink = curves.translate(tile.feedback, corner), self._style.palette.ink
                self.feedback.append(Strand(path, ink, index, index, arrow=True, arrow_gap=3.6))
            for stub, path in tile.stubs:
                weight = 2 * LINE if stub.bundled else LINE
                path = curves.translate(path, corner)
                self.wires[stub.wire] = _DrawnWire(True, stub.type, None, index, weight, path)
            for link in node.incoming:
                self.wires[link.wire].path += curves.translate(plan.paths[link], origin)
                self.wires[link.wire].target = index
                self.wires[link.wire].runs_on = node.kind in ("bend", "crossing")
            if node.inside:
                yield self.collect(node.inside, self._plans[node], corner + tile.content)
            for link in node.outputs:
                begun = _DrawnWire(link.parameter is not None, link.type, index)
                self.wires.setdefault(link.wire, begun)
            if node.highlighted and node.kind in ("bend", "crossing"):
                for link in node.inputs + node.outputs:
                    self.wires[link.wire].weight = 2 * LINE

    def strands(self, address: Address, wire: _DrawnWire) -> Iterator[Strand]:
        """Yield the strands of a wire: forward, backward or both."""
        theme, path = self._style.palette, curves.simplify(wire.path)
        colour, flow = (
            self._style.wire_colour(wire.type, is_parameter=wire.parameter),
            wire.type.flow,
        )
        ahead = Strand((), colour, wire.source, wire.target, address, wire.parameter)
        ahead = ahead._replace(weight=wire.weight, arrow=self._two_way)
        if wire.type.is_dual:
            back = ahead._replace(source=wire.target, target=wire.source)
            yield self._with_arrow(back._replace(path=curves.reverse(path)))
            return
        if not self._two_way:
            target = None if wire.target is None else self.shapes[wire.target]
            is_at_end = target.label if target else not wire.runs_on
            if self._style.compact and is_at_end:
                ahead = ahead._replace(arrow=True, arrow_gap=arrow_gap(target) if target else 2.6)
            yield ahead._replace(path=path)
            return
        # What goes back lies under an ordinary wire, and to the right of one that comes down.
        side = -STRAND_OFFSET if path[0][0].real == path[-1][-1].real else STRAND_OFFSET
        if flow != "both":
            side = 0
        if flow != "backward":
            yield ahead._replace(path=curves.offset(path, -side))
        if flow != "forward":
            back = ahead._replace(source=wire.target, target=wire.source, backward=True)
            path = curves.reverse(curves.offset(path, side))
            yield back._replace(path=path, colour=theme.backward)

    def _with_arrow(self, strand: Strand) -> Strand:
        """Return `strand` with an arrow, which is clear of a dot at either of its ends."""
        start, end = strand.path[0][0], strand.path[-1][-1]
        behind, ahead = (
            0 if index is None else arrow_gap(self.shapes[index])
            for index in (strand.source, strand.target)
        )
        place, _ = curves.middle(strand.path)
        if abs(place - start) > behind + 2 and abs(place - end) > ahead + 2:
            return strand._replace(arrow=True)
        return strand._replace(arrow=True, arrow_gap=(abs(end - start) + ahead - behind) / 2)

    def _shape(self, node: Node, tile: Tile, corner: complex) -> Shape:
        """Return the shape of `node`, whose tile has its top left corner at `corner`."""
        theme, fill = self._style.palette, fill_of(node, self._style)
        edge = theme.faint if node.kind == "frame" else theme.ink
        label = tile.label and tile.label.moved(corner)
        if node.kind in DOTS:
            edge = dot_colour(node, self._style)
        if label and fill not in theme:
            label = label._replace(colour=ink_on(fill, theme))
        kind: Any = node.kind
        if kind == "spot" or node.shape == "wedge":
            kind = _SHAPE_KINDS.get(node.shape, "circle")
        edge = theme.backward if node.highlighted else edge
        shape = Shape(kind, corner + tile.centre, tile.extent, fill, edge, label, node.step)
        is_marked = node.stated and kind not in ("frame", "triangle")
        return shape._replace(
            opaque=node.opaque,
            address=node.address,
            family=node.family if fill == kind_colour(node.family, self._style.theme) else "",
            highlighted=node.highlighted,
            heading=-1 if is_marked else heading_of(node),
            polygon=_notch(tile.extent, node.mirrored) if node.shape == "notched" else tile.polygon,
            stated=is_marked,
            paths=node.paths,
        )
