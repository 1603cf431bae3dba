"""Two scenes side by side: as towers, as the two arms of a U, or level for a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from catlearn.drawing.layout.detours import find_detour
from catlearn.drawing.layout.scene import LABEL_SIZE, Scene, Shape, Strand, Text, collage
from catlearn.drawing.layout.scene_builder import arrow_gap
from catlearn.drawing.layout.tiles import Tiler
from catlearn.drawing.layout.transforms import insert_gap, mirror, orient
from catlearn.drawing.options import Style
from catlearn.drawing.places import Address

_TRACK = 7  # the room between the towers for each wire that runs along them


def join_towers(
    first: Scene,
    second: Scene,
    wires: Sequence[tuple[Address, Address]],
    style: Style,
    *,
    is_u: bool,
) -> Scene | None:
    """Return one scene of the two, with wires between them, in the style's direction.

    Both scenes must run to the right. Each of `wires` is the address of a box in `first` and that
    of a box in `second`. With `is_u`, the second scene is turned round to run back, as in a U-Net.
    Return None if some wire finds no way.
    """
    # A box that only prepares parameters is left out where those are hidden, and so are its wires.
    drawn = {shape.address for scene in (first, second) for shape in scene.shapes}
    wires = [(start, end) for start, end in wires if start in drawn]
    if any(end not in drawn for _, end in wires):
        return None
    tiler, tracks, shift = Tiler(style, two_way=False), len(wires), 0.0
    if is_u:
        second = mirror(mirror(second), across=True)
        first, second, shift, tracks = _align_arms(first, second, wires, tiler)
    between = first.extent.imag + (16 if is_u else 4) + _TRACK * tracks
    starts = complex(max(shift, 0), 0), complex(max(-shift, 0), between)
    scene = collage(zip((first, second), starts, strict=True), None)
    scene = replace(scene, extent=scene.extent + 10)  # a wire may leave the last box ahead
    places = {shape.address: k for k, shape in enumerate(scene.shapes)}
    for source, target in ((places[start], places[end]) for start, end in wires):
        if (path := find_detour(scene, source, target, tiler.size)) is None:
            return None
        gap = arrow_gap(scene.shapes[target])
        strand = Strand(path, style.palette.ink, source, target, arrow=True, arrow_gap=gap)
        scene = replace(scene, strands=[*scene.strands, strand])
    return orient(scene, style.direction)


def join_compared(
    first: Scene,
    second: Scene,
    pairs: Sequence[tuple[Address, Address]],
    headings: Sequence[str],
    style: Style,
) -> Scene:
    """Return the two scenes under their `headings`, with the boxes of each of `pairs` level.

    Both scenes must run to the right. The result runs in the style's direction.
    """
    boxes = [{x.address for x in each.shapes if x.kind != "frame"} for each in (first, second)]
    pairs = [(one, other) for one, other in pairs if one in boxes[0] and other in boxes[1]]
    first, second, shift, _ = _align_arms(first, second, pairs, Tiler(style, two_way=False))
    starts = max(shift, 0), max(-shift, 0)
    length = max(first.extent.real + starts[0], second.extent.real + starts[1])
    panels, corner = [], 0j
    for scene, start, heading in zip((first, second), starts, headings, strict=True):
        padded = collage([(scene, complex(start))], None)
        padded = replace(padded, extent=complex(length, scene.extent.imag))
        panel = _add_heading(orient(padded, style.direction), heading)
        panels.append((panel, corner))
        corner += panel.extent.real + 8 if style.is_upright else (panel.extent.imag + 8) * 1j
    return collage(panels, None)


def _add_heading(scene: Scene, heading: str) -> Scene:
    text = Text(heading, 0j, LABEL_SIZE, scene.theme.ink, "title")
    width, height = max(scene.extent.real, text.extent.real + 4), text.extent.imag + 6
    moved = collage([(scene, complex((width - scene.extent.real) / 2, height))], None)
    texts = [*moved.texts, text._replace(centre=complex(width, height) / 2)]
    return replace(moved, extent=complex(width, moved.extent.imag), texts=texts)


def _align_arms(
    first: Scene, second: Scene, wires: Sequence[tuple[Address, Address]], tiler: Tiler
) -> tuple[Scene, Scene, float, int]:
    """Stretch the arms of a U so that as many wires as possible go straight across.

    Return the two arms, how far to shift the first, and how many wires are still not straight.
    """
    arms, shift, done, crooked = [first, second], None, 0.0, 0
    for ends in sorted(wires, key=lambda ends: _shape_at(first, ends[0]).centre.real):
        shapes = list(map(_shape_at, arms, ends))
        offset = shapes[1].centre.real - shapes[0].centre.real
        if shift is None:
            shift = offset
        gap = offset - shift
        short = 0 if gap > 0 else 1
        at = shapes[short].corner.real - 7.5
        if abs(gap) > 1e-6:
            keeps_earlier_wires = at + (0 if short else shift) > done
            if not (keeps_earlier_wires and _is_free(arms[short], at, tiler)):
                crooked += 1
                continue
            arms[short] = insert_gap(arms[short], at, abs(gap))
        done = _shape_at(arms[1], ends[1]).centre.real
    return arms[0], arms[1], shift or 0, crooked


def _shape_at(scene: Scene, address: Address) -> Shape:
    return next(shape for shape in scene.shapes if shape.address == address)


def _is_free(scene: Scene, at: float, tiler: Tiler) -> bool:
    """Return whether only wires and frames cross the line x = `at`."""
    spans = [(shape.centre, shape.extent) for shape in scene.shapes if shape.kind != "frame"]
    spans += [(text.centre, tiler.size(text)) for text in scene.all_texts]
    return all(abs(centre.real - at) > extent.real / 2 for centre, extent in spans)
