"""Stages: the parts of one opened box of a learner or lens, and where they lie in its column."""

from __future__ import annotations

from itertools import accumulate
from typing import final

from catlearn.diagram.wiring import Step, Wiring
from catlearn.drawing.composition_law import backward_maps, label_of_maps
from catlearn.drawing.layout.scene import LABEL_SIZE, SMALL_SIZE, Text
from catlearn.drawing.layout.tiles import Port, Tile, Tiler
from catlearn.drawing.options import Style
from catlearn.drawing.sheet import DOTS, Node, Stub
from catlearn.drawing.wire_labels import type_label

SPACING = 14
_DUALS = {"copy": "sum", "sum": "copy", "discard": "zero", "zero": "discard"}


@final
class Stage:
    """The maps of one box, measured. Positions are distances from the left of its column.

    `ahead`, `back` and `update` are the labels of the forward map (I or get), the backward map (r
    or put) and U. `goes_ahead`, `goes_back` and `has_update` say which of them are drawn. Without a
    separate U, the backward map also returns the parameters. `read` and `returned` are the
    parameters that come in and go out, and `saves` says whether the backward map needs copies of
    the inputs.

    From left to right lie the `drops` (copies that go down to r), the `risers` (wires that go up to
    U), I and U themselves, and the `returns` (what U returns).
    """

    def __init__(
        self, node: Node, step: Step, outer: Wiring, is_learner: bool, style: Style, tiler: Tiler
    ) -> None:
        self.node, self._style, self._tiler = node, style, tiler
        box = step.box
        stubs = [stub for stub in node.above if isinstance(stub, Stub)]
        self.read = [stub for stub in stubs if stub.flow != "backward"]
        self.returned = [stub for stub in stubs if stub.flow != "forward"]
        self.has_update = is_learner and 0 < len(stubs) == box.n_params < len(box.sources)
        self.ahead_kind = box.role if box.role in DOTS else "box"
        self.back_kind = "box" if is_learner else _DUALS.get(box.role, "box")
        maps = backward_maps(box, is_learner)
        if self.has_update or (is_learner and not style.params and maps != "U"):
            maps = "r"
        self.ahead, self.back, self.update = (
            Text(
                label_of_maps(each, step, outer, style), 0j, LABEL_SIZE, style.palette.ink, "label"
            )
            for each in ("I" if is_learner else "get", maps, "U")
        )
        self.goes_ahead = self.ahead_kind != "box" or any(
            link.type.flow != "backward" for link in node.outputs
        )
        self.goes_back = (
            self.back_kind != "box"
            or bool(self.returned)
            or any(link.type.flow != "forward" for link in node.inputs)
        )
        self.saves = self.goes_back and self.back_kind == "box"
        self._measure()

    def parameter_text(self, stub: Stub, *, returned: bool = False) -> Text:
        """Return the name of a parameter, with a prime if it is the `returned` value."""
        theme = self._style.palette
        colour = theme.backward if returned else theme.parameter
        text = stub.name + "′" if returned else stub.name
        return Text(text, 0j, SMALL_SIZE + 0.5, colour, "parameter", stub.wire, returned)

    def update_level(self, port: int) -> float:
        """Return how far below the middle of U one of its inputs lies."""
        return (port - (len(self.drops) + len(self.risers) - 1) / 2) * SPACING

    def _measure(self) -> None:
        """Set the position and length of each map, and the positions of the vertical wires."""
        node, size = self.node, self._tiler.size
        slots = [max(SPACING, size(self.parameter_text(stub)).real + 5) for stub in self.read]
        if self.saves:
            slots += [SPACING] * len(node.inputs)
        returns = [
            max(SPACING, size(self.parameter_text(stub, returned=True)).real + 5)
            for stub in self.returned
        ]
        under = 0 if self.has_update else sum(returns)
        self.back_length = max(self._length(self.back, self.back_kind), sum(slots) + 6, under)
        self.drops = _centres(slots, (self.back_length - sum(slots)) / 2)
        self.risers = _centres([SPACING] * len(node.outputs), self.back_length + 12)
        self.ahead_start = self.drops[-1] + 18 if self.drops else 0
        self.ahead_length = self._length(self.ahead, self.ahead_kind)
        self.ahead_length = max(self.ahead_length, SPACING * len(self.read))
        end = max(self.ahead_start + self.ahead_length, self.back_length)
        self.returns = _centres(returns, (self.back_length - under) / 2)
        self.update_breadth = 0.0
        if self.has_update:
            self.ahead_start = self.back_length + 12 + SPACING * len(node.outputs) + 8
            self.ahead_length = max(self.ahead_length, self._length(self.update, "box"))
            self.returns = _centres(returns, self.ahead_start + self.ahead_length + 6)
            end = self.ahead_start + self.ahead_length + 6 + sum(returns)
            ports = len(self.drops) + len(self.risers)
            self.update_breadth = max(ports * SPACING, size(self.update).imag + 14)
        self._make_tile(end)

    def _make_tile(self, end: float) -> None:
        """Set `types`, which are written after the maps' `end`, and the `tile` that holds all."""
        node, size, faint = self.node, self._tiler.size, self._style.palette.faint
        typed = node.outputs if self._style.types else []
        self.types = [
            Text(type_label(link.type, self._style.dims), 0j, SMALL_SIZE, faint, "type", link.wire)
            for link in typed
        ]
        self.types_start = end + 5
        end += max((size(text).real + 5 for text in self.types), default=0)
        ports = max(len(node.inputs), len(node.outputs), 1)
        tallest = max(size(self.ahead).imag, size(self.back).imag) + 20
        least = max([tallest / ports, 28, *(2 * size(text).imag + 10 for text in self.types)])
        pitch = 2 * round(least / 2)
        self.tile = Tile(end, ports * pitch)
        self.tile.inputs, self.tile.outputs = (
            [Port(pitch * (ports + 2 * k + 1 - len(side)) // 2, []) for k in range(len(side))]
            for side in (node.inputs, node.outputs)
        )

    def _length(self, label: Text, kind: str) -> float:
        """Return the length that a map needs, as a box with this label or as a dot."""
        if kind == "box":
            return max(self._tiler.size(label).real + 14, 22)
        return 24 + 8 * max(len(self.node.inputs), len(self.node.outputs))


def _centres(slots: list[float], start: float) -> list[float]:
    """Return the centres of slots of these lengths, laid end to end from `start`."""
    return [start + end - slot / 2 for slot, end in zip(slots, accumulate(slots), strict=True)]
