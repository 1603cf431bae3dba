"""Things set beside a finished scene, each joined to a shape by a thin line: notes and insets."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.scene import SMALL_SIZE, Scene, Shape, Strand, Text, collage
from catlearn.drawing.options import Style
from catlearn.drawing.places import Address

_GAP = 12  # between a scene and what is set beside it
_LETTERS = 20  # in a line of a note


def add_inset(scene: Scene, address: Address, inset: Scene, style: Style) -> Scene:
    """Return `scene` with `inset` beside it, level if it can be with the box at `address`."""
    along, across = _axes(style)
    box = next(shape for shape in scene.shapes if shape.address == address)
    level, length = _part(box.centre, along), _part(inset.extent, along)
    room = _part(scene.extent, along) - length
    start = min(max(level - length / 2, min(room, 0)), max(room, 0))
    corner = along * max(start, 0) + across * (_part(scene.extent, across) + _GAP / 2)
    whole = collage([(scene, along * max(-start, 0)), (inset, corner)], None)
    box, frame = whole.shapes[scene.shapes.index(box)], whole.shapes[len(scene.shapes)]
    reach = max(_part(frame.extent, along) / 2 - 4, 0)
    offset = min(max(_part(box.centre - frame.centre, along), -reach), reach)
    end = frame.centre + along * offset - across * _part(frame.extent, across) / 2
    edge = _part(scene.extent, across)
    return replace(whole, strands=[*whole.strands, _leader(whole, box, edge, end, style)])


def add_notes(scene: Scene, notes: Sequence[tuple[Shape, str]], style: Style) -> Scene:
    """Return `scene` with each text in its margin, as nearly level with its shape as can be."""
    along, across = _axes(style)
    edge, free = _part(scene.extent, across), 0.0
    texts, strands, breadth = list(scene.texts), list(scene.strands), edge
    for shape, note in sorted(notes, key=lambda each: _part(each[0].centre, along)):
        text = Text(_wrap(note), 0j, SMALL_SIZE, scene.theme.ink, "note")
        length, width = _part(text.extent, along), _part(text.extent, across)
        level = max(_part(shape.centre, along), free + length / 2 + 2)
        end = along * level + across * (edge + _GAP - 3)
        texts.append(text._replace(centre=end + across * (3 + width / 2)))
        strands.append(_leader(scene, shape, edge, end, style))
        free, breadth = level + length / 2 + 2, max(breadth, edge + _GAP + width + 2)
    extent = along * max(free, _part(scene.extent, along)) + across * breadth
    return replace(scene, extent=extent, texts=texts, strands=strands)


def _wrap(note: str) -> str:
    """Break a long note into lines, unless it has lines of its own or mathematics."""
    if "$" in note or "\n" in note:
        return note
    return textwrap.fill(note, _LETTERS, break_long_words=False, break_on_hyphens=False)


def _leader(scene: Scene, shape: Shape, edge: float, end: complex, style: Style) -> Strand:
    """Return a line from the side of `shape` straight to the `edge` of a scene, then to `end`.

    If a box or a text is in the way, the line steps aside to pass it.
    """
    along, across = _axes(style)
    start = shape.centre + across * _part(shape.extent, across) / 2
    things: list[Shape | Text] = [x for x in scene.shapes if x.kind != "frame" and x is not shape]
    things += [*scene.texts, *(x.label for x in scene.shapes if x.kind == "frame" and x.label)]
    ahead = [x for x in things if _part(start, across) < _part(x.centre, across) < edge]

    def is_clear(level: float) -> bool:
        gaps = (abs(_part(x.centre, along) - level) - _part(x.extent, along) / 2 for x in ahead)
        return all(gap > 1.5 for gap in gaps)

    own = _part(start, along)
    levels = (own + sign * step for step in range(0, 120, 2) for sign in (1, -1))
    level = next(filter(is_clear, levels), own)
    corners = [start]
    if level != own:
        corners += [start + 2 * across, start + 2 * across + along * (level - own)]
    corners += [along * level + across * max(edge, _part(corners[-1], across) + 1), end]
    path = [piece for a, b in pairwise(corners) for piece in curves.line(a, b)]
    return Strand(path, scene.theme.faint, scene.shapes.index(shape), weight=0.5, is_leader=True)


def _axes(style: Style) -> tuple[complex, complex]:
    """Return the unit steps along the flow and across it."""
    return (1j, 1) if style.is_upright else (1, 1j)


def _part(point: complex, axis: complex) -> float:
    return (point / axis).real
