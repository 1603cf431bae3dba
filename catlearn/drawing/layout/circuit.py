"""The opened view of learners and lenses: the forward pass above, and the backward pass below it.

The diagram is laid out once, with a column for each box, and drawn twice. The upper drawing has
each box's I (or get), and the lower one its r (or put). Its U lies between the two. Copies of a
box's parameters and inputs drop straight down from the upper drawing to those maps.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, final

from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.drawing.composition_law import open_blocks
from catlearn.drawing.layout import curves
from catlearn.drawing.layout.columns import grid_of
from catlearn.drawing.layout.curves import Path
from catlearn.drawing.layout.placement import place
from catlearn.drawing.layout.routes import Plan, Router
from catlearn.drawing.layout.scene import MARGIN, Scene, Shape, Strand, Text, collage
from catlearn.drawing.layout.stages import SPACING, Stage
from catlearn.drawing.layout.tiles import BORDER, TURN, Tile, Tiler
from catlearn.drawing.layout.transforms import orient
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.sheet import DOTS, Link, Node, Sheet, Stub, is_opaque
from catlearn.drawing.theme import ink_on
from catlearn.drawing.wire_labels import boundary_names, format_label, type_label

_ARROW_GAP = 8.5  # at the end of a wire, an arrow is clear of those that cross it
_TAP = 10  # between the wires that take parameters over to I
_DOT = 6.5 + 6.5j  # the extent of a dot
_MOST_FACTORS = 8


class _Pin(NamedTuple):
    """Where a wire starts or ends: a shape, and the path between it and the rest of the wire."""

    shape: int | None
    lead: Path


class _PlacedStage(NamedTuple):
    """A stage on the page, with the indices of the shapes of its I, r and U, where it has them."""

    stage: Stage
    corner: complex
    ahead: int | None
    back: int | None
    update: int | None


_EDGE = _Pin(None, [])


def lay_out_circuit(wiring: Wiring, is_learner: bool, style: Style, budget: Budget) -> Scene:
    """Return the opened view of a learner, or of a lens if not `is_learner`.

    The factors of a product are laid out separately and stacked, so that they start level.
    """
    outer = open_blocks(wiring, style.depth, budget)
    inputs = iter(boundary_names(style.inputs, outer.n_inputs, "input"))
    outputs = iter(boundary_names(style.outputs, len(outer.outputs), "output"))
    parts, top = [], 0.0
    for factor in _split_product(outer):
        own = style.replace(
            inputs=style.inputs and tuple(islice(inputs, factor.n_inputs)),
            outputs=style.outputs and tuple(islice(outputs, len(factor.outputs))),
        )
        scene = _lay_out_factor(factor, is_learner, own, budget)
        parts.append((scene, top * 1j))
        top += scene.extent.imag
    return orient(collage(parts, None) if len(parts) > 1 else parts[0][0], style.direction)


def _split_product(outer: Wiring) -> list[Wiring]:
    """Return the connected diagrams whose product is `outer`, or else `[outer]`."""
    import networkx as nx  # slow to import

    graph = nx.empty_graph(len(outer.types))
    for step in outer.steps:
        nx.add_path(graph, step.sources + step.targets)
    inputs = list(range(outer.n_params, outer.n_sources))
    groups = sorted(nx.connected_components(graph), key=lambda g: min(g & {*inputs}, default=-1))
    if not 0 < len(groups) <= _MOST_FACTORS:
        return [outer]
    steps = [
        [step for step in outer.steps if group & {*step.sources, *step.targets}] for group in groups
    ]
    if not all(steps) or sum(map(len, steps)) < len(outer.steps):
        return [outer]  # a factor is a bare wire, or a box has no wires
    for side in inputs, list(outer.outputs):
        if [wire for group in groups for wire in side if wire in group] != side:
            return [outer]  # the ends of the factors are interleaved
    return [
        assemble_wiring(
            {wire: outer.types[wire] for wire in sorted(group) if wire < outer.n_sources},
            (Parameter(outer.param_names[k]) for k in sorted(group) if k < outer.n_params),
            own,
            (wire for wire in outer.outputs if wire in group),
        )
        for group, own in zip(groups, steps, strict=True)
    ]


def _lay_out_factor(outer: Wiring, is_learner: bool, style: Style, budget: Budget) -> Scene:
    """Return the opened view of one factor, running from left to right."""
    sheet, tiler = _build_sheet(outer, style), Tiler(style, two_way=False)
    stages = [
        Stage(node, step, outer, is_learner, style, tiler)
        for node, step in zip(sheet.nodes, outer.steps, strict=True)
    ]
    budget.spend("boxes", 2 * len(stages))
    budget.spend("wires", 4 * len(outer.types))
    tiles = {node: tiler.tile(node) for node in sheet.inputs + sheet.outputs}
    tiles |= {stage.node: stage.tile for stage in stages}
    grid = grid_of(sheet, tiles, tiler.lane_breadth, budget, serial=True)
    place(grid)
    return _Circuit(stages, Router(grid, tiles, two_way=False).plan(), style, tiler).scene(tiles)


def _build_sheet(outer: Wiring, style: Style) -> Sheet:
    """Return the sheet of `outer`, in which every step is a box.

    A parameter that goes straight to a box comes from above. Any other parameter is an input.
    """
    direct = {k for box, used, _ in outer.steps if box.role not in DOTS for k in used}
    sheet = Sheet([], [], [])
    ends: list[Link | Stub] = []

    def labels(given: Sequence[str] | None, wires: Sequence[int], what: str) -> list[str]:
        types = [outer.types[wire] for wire in wires]
        usual = [type_label(t) if style.types and what == "input" else t.name for t in types]
        return list(boundary_names(given or usual, len(wires), what))

    names = [style.labels.get(name, name) for name in outer.param_names]
    names += labels(style.inputs, range(outer.n_params, outer.n_sources), "input")
    for k, (name, wire) in enumerate(zip(names, outer.source_types, strict=True)):
        if k < outer.n_params and k in direct:
            ends.append(Stub((k,), wire, name))
        else:
            sheet.inputs.append(Node("input", format_label(name, style)))
            ends.append(sheet.inputs[-1].emit((k,), wire, None))
    for k, (box, sources, targets) in enumerate(outer.steps):
        given = [ends[wire] for wire in sources]
        node = Node("box", step=(k,), name=box.name)
        node.learned, node.opaque = bool(box.n_params), is_opaque(box)
        node.inputs = [end for end in given if isinstance(end, Link)]
        node.above = [end for end in given if isinstance(end, Stub) and style.params]
        ends += [node.emit((wire,), outer.types[wire], None) for wire in targets]
        sheet.nodes.append(node)
    for name, k in zip(labels(style.outputs, outer.outputs, "output"), outer.outputs, strict=True):
        if isinstance(end := ends[k], Link):
            sheet.outputs.append(Node("output", format_label(name, style), inputs=[end]))
    return sheet


@final
class _Circuit:
    """Builds the scene of the opened view from its stages and the plan of one pass."""

    def __init__(self, stages: list[Stage], plan: Plan, style: Style, tiler: Tiler) -> None:
        self._stages, self._plan, self._style, self._size = stages, plan, style, tiler.size
        self._theme = style.palette
        self._shapes: list[Shape] = []
        self._strands: list[Strand] = []
        self._texts: list[Text] = []
        # The left and right ends of each link, in the forward pass (False) and on the way back.
        self._starts: dict[tuple[Link, bool], _Pin] = {}
        self._ends: dict[tuple[Link, bool], _Pin] = {}
        names = [stage.parameter_text(stub) for stage in stages for stub in stage.read]
        primed = [
            stage.parameter_text(stub, returned=True) for stage in stages for stub in stage.returned
        ]
        taps = max((len(stage.read) for stage in stages), default=0)
        self._top = MARGIN + max((self._size(name).imag + 4 for name in names), default=0)
        self._origin = complex(MARGIN, self._top + (16 + _TAP * taps if taps else -3))
        band = max((stage.update_breadth for stage in stages), default=0) + 14
        self._below = (plan.extent.imag + band) * 1j
        self._middle = self._origin.imag + plan.extent.imag + band / 2
        self._bottom = (self._origin + self._below + plan.extent).imag + (16 if primed else -3)
        self._height = self._bottom + max((self._size(n).imag + 4 for n in primed), default=0)

    def scene(self, tiles: dict[Node, Tile]) -> Scene:
        """Draw each stage, and then the wires between the stages in both passes."""
        for placed in map(self._place_stage, self._stages):
            self._draw_parameters(placed)
            self._draw_inputs(placed)
            self._draw_outputs(placed)
            self._draw_returned_parameters(placed)
        for node, corner in self._plan.corners.items():
            if node.step is not None:  # only the inputs and outputs have texts in their tiles
                continue
            for link in node.inputs + node.outputs:
                for shift in self._shifts(link):
                    place = self._origin + corner + shift
                    self._texts += [text.moved(place) for text in tiles[node].texts]
        for link, path in self._plan.paths.items():
            for shift in self._shifts(link):
                back = bool(shift)
                left, right = (pins.get((link, back), _EDGE) for pins in (self._starts, self._ends))
                whole = left.lead + curves.translate(path, self._origin + shift) + right.lead
                if back:
                    whole, left, right = curves.reverse(whole), right, left
                self._add_strand(whole, left.shape, right.shape, link, back=back, arrow=True)
        extent = complex(self._plan.extent.real + 2 * MARGIN, self._height + MARGIN)
        theme, transparent, axis = self._theme, self._style.transparent, extent.imag / 2
        return Scene(extent, self._shapes, self._strands, self._texts, theme, transparent, axis)

    def _shifts(self, link: Link) -> list[complex]:
        """Return the offset of each pass that shows `link`. That of the forward pass is 0."""
        rows = {"both": [0j, self._below], "forward": [0j], "backward": [self._below]}
        return rows[link.type.flow]

    def _place_stage(self, stage: Stage) -> _PlacedStage:
        """Add the shapes of a stage's maps, and return where they are."""
        corner = self._origin + self._plan.corners[stage.node]
        breadth, node = stage.tile.breadth, stage.node
        centre = corner + complex(stage.ahead_start + stage.ahead_length / 2, breadth / 2)
        ahead = back = update = None
        if stage.goes_ahead:
            size = complex(stage.ahead_length, breadth - 2 * BORDER)
            ahead = self._add_body(node, stage.ahead_kind, stage.ahead, centre, size)
        if stage.has_update:
            size = complex(stage.ahead_length, stage.update_breadth)
            update = self._add_body(
                node, "box", stage.update, complex(centre.real, self._middle), size
            )
        if stage.goes_back:
            centre = corner + self._below + complex(stage.back_length, breadth) / 2
            size = complex(stage.back_length, breadth - 2 * BORDER)
            back = self._add_body(node, stage.back_kind, stage.back, centre, size)
        return _PlacedStage(stage, corner, ahead, back, update)

    def _draw_parameters(self, placed: _PlacedStage) -> None:
        """Draw each parameter from the top edge to the forward map and the backward maps."""
        stage, corner, ahead, back, _ = placed
        for k, stub in enumerate(stage.read):
            top = complex(corner.real + stage.drops[k], self._top)
            self._add_caption(stage.parameter_text(stub), top, -1)
            if ahead is None:
                self._draw_copy(placed, k, top, None, stub)
                continue
            fork = complex(top.real, self._origin.imag - 8 - _TAP * k)
            along = stage.ahead_start + stage.ahead_length * (k + 0.5) / len(stage.read)
            port = corner + complex(along, BORDER)
            tap = curves.round_corners([fork, complex(port.real, fork.imag), port], TURN)
            if back is None:
                self._add_strand(curves.line(top, fork) + tap, None, ahead, stub)
                continue
            dot = self._add_dot(fork, self._colour(stub))
            self._add_strand(curves.line(top, fork), None, dot, stub)
            self._add_strand(tap, dot, ahead, stub)
            self._draw_copy(placed, k, fork, dot, stub)

    def _draw_inputs(self, placed: _PlacedStage) -> None:
        """Join each input to the stage in both passes, with a copy for the backward maps."""
        stage, corner, ahead, back, _ = placed
        ports = zip(stage.node.inputs, stage.tile.inputs, strict=True)
        for k, (link, port) in enumerate(ports, len(stage.read)):
            edge = corner + port.level * 1j
            self._ends[link, True] = _Pin(back, self._path_into(edge + self._below, back))
            self._ends[link, False] = _Pin(ahead, self._path_into(edge, ahead))
            if stage.saves and link.type.flow != "backward":
                fork = edge + stage.drops[k]
                dot = self._add_dot(fork, self._colour(link))
                self._ends[link, False] = _Pin(dot, curves.line(edge, fork))
                self._draw_copy(placed, k, fork, dot, link)
                if ahead is not None:
                    self._add_strand(self._path_into(fork, ahead), dot, ahead, link)

    def _draw_copy(
        self, placed: _PlacedStage, k: int, start: complex, source: int | None, wire: Link | Stub
    ) -> None:
        """Draw the stage's `k`th copy, from `start` on the shape `source` down to U and r."""
        stage, corner, _, back, update = placed
        if update is not None:
            fork = complex(start.real, self._middle + stage.update_level(k))
            source, above = self._add_dot(fork, self._colour(wire)), source
            self._add_strand(curves.line(start, fork), above, source, wire)
            self._add_strand(self._path_into(fork, update), source, update, wire)
            start = fork
        end = complex(start.real, (corner + self._below).imag + BORDER)
        self._add_strand(curves.line(start, end), source, back, wire, arrow=update is None)

    def _draw_outputs(self, placed: _PlacedStage) -> None:
        """Join each output to the stage in both passes. What comes back also rises to U."""
        stage, corner, ahead, back, update = placed
        for k, (link, port) in enumerate(zip(stage.node.outputs, stage.tile.outputs, strict=True)):
            for shift in self._shifts(link):
                left, body = corner + shift + port.level * 1j, back if shift else ahead
                if stage.types:
                    text = stage.types[k]
                    self._add_caption(
                        text, left + stage.types_start + self._size(text).real / 2, -1
                    )
                if shift and update is not None:
                    fork = left + stage.risers[k]
                    body = self._add_dot(fork, self._theme.backward)
                    level = self._middle + stage.update_level(len(stage.drops) + k)
                    turn = complex(fork.real, level)
                    rise = curves.round_corners(
                        [fork, turn, self._path_into(turn, update)[-1][-1]], TURN
                    )
                    self._add_strand(rise, body, update, link, back=True)
                    self._add_strand(self._path_into(fork, back), body, back, link, back=True)
                lead = curves.reverse(self._path_into(left + stage.tile.length, body))
                self._starts[link, bool(shift)] = _Pin(body, lead)

    def _draw_returned_parameters(self, placed: _PlacedStage) -> None:
        """Draw each returned parameter from U, or else from the backward map, to the bottom."""
        stage, corner, _, back, update = placed
        for k, (stub, along) in enumerate(zip(stage.returned, stage.returns, strict=True)):
            end = complex(corner.real + along, self._bottom)
            self._add_caption(stage.parameter_text(stub, returned=True), end, 1)
            if update is None:
                start = corner + self._below + complex(along, stage.tile.breadth - BORDER)
                self._add_strand(curves.line(start, end), back, None, stub, back=True, arrow=True)
            else:
                level = self._middle + ((len(stage.returned) - 1) / 2 - k) * SPACING
                turn = complex(end.real, level)
                path = curves.round_corners(
                    [self._path_into(turn, update)[-1][-1], turn, end], TURN
                )
                self._add_strand(path, update, None, stub, back=True, arrow=True)

    def _add_body(self, node: Node, kind: Any, label: Text, centre: complex, size: complex) -> int:
        """Add the box or dot of one map, and return its index among the shapes."""
        theme = self._theme
        if kind == "box":
            fill = self._style.colors.get(node.name, theme.learned if node.learned else theme.box)
            label = label._replace(centre=centre, colour=ink_on(fill, theme))
            shape = Shape(kind, centre, size, fill, theme.ink, label, node.step, node.opaque)
            self._shapes.append(shape)
        else:
            fill = theme.paper if kind in ("sum", "zero") else theme.ink
            self._shapes.append(Shape(kind, centre, _DOT, fill, theme.ink, None, node.step))
        return len(self._shapes) - 1

    def _add_dot(self, centre: complex, colour: str) -> int:
        """Add a copy dot, and return its index among the shapes."""
        self._shapes.append(Shape("copy", centre, _DOT, colour, colour))
        return len(self._shapes) - 1

    def _path_into(self, start: complex, index: int | None) -> Path:
        """Return a level path from `start` to the near side of a box, or bending into a dot."""
        if index is None:
            return []
        shape = self._shapes[index]
        side = 1 if start.real > shape.centre.real else -1
        if not shape.is_round:
            return curves.line(
                start, complex(shape.centre.real + side * shape.extent.real / 2, start.imag)
            )
        reach = min(abs(start.real - shape.centre.real), 12 + abs(start.imag - shape.centre.imag))
        turn = complex(shape.centre.real + side * reach, start.imag)
        return curves.line(start, turn) + curves.bend(turn, shape.centre, joins=True)

    def _colour(self, wire: Link | Stub) -> str:
        return self._style.wire_colour(wire.type, is_parameter=isinstance(wire, Stub))

    def _add_strand(
        self,
        path: Path,
        source: int | None,
        target: int | None,
        wire: Link | Stub,
        *,
        back: bool = False,
        arrow: bool = False,
    ) -> None:
        colour = self._theme.backward if back else self._colour(wire)
        strand = Strand(
            curves.simplify(path),
            colour,
            source,
            target,
            wire.wire,
            parameter=isinstance(wire, Stub),
            backward=back,
            arrow=arrow,
            arrow_gap=_ARROW_GAP,
        )
        self._strands.append(strand)

    def _add_caption(self, text: Text, point: complex, side: int) -> None:
        """Write `text` over (-1) or under (1) a point."""
        self._texts.append(text.moved(point + side * (self._size(text).imag / 2 + 4) * 1j))
