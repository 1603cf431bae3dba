"""Transformations that move every point of a scene: turn, mirror, scale, or make room inside."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from catlearn.drawing.layout.scene import Scene, Shape, Text

Move = Callable[[complex], complex]


def orient(scene: Scene, direction: str) -> Scene:
    """Return a scene that runs to the right, turned to run in `direction`. Texts stay upright."""
    if direction in ("left", "up"):
        scene = mirror(scene)
    if direction in ("down", "up"):
        turned = _map_points(scene, lambda z: complex(z.imag, z.real))
        return replace(turned, axis=turned.extent.imag / 2)
    return scene


def mirror(scene: Scene, *, across: bool = False) -> Scene:
    """Return the scene with left and right exchanged, or with `across`, top and bottom."""
    width, height = scene.extent.real, scene.extent.imag
    if across:
        return _map_points(scene, lambda z: z.conjugate() + height * 1j)
    return _map_points(scene, lambda z: width - z.conjugate())


def scale_scene(scene: Scene, by: float) -> Scene:
    """Return the scene with every length, line weight and text size multiplied by `by`."""
    if by == 1:
        return scene
    scene = _map_points(scene, lambda z: z * by, by)
    shapes = [shape._replace(scale=shape.scale * by) for shape in scene.shapes]
    strands = [
        each._replace(
            weight=each.weight * by,
            scale=each.scale * by,
            arrow_gap=each.arrow_gap and each.arrow_gap * by,
        )
        for each in scene.strands
    ]
    return replace(
        scene, shapes=shapes, strands=strands, axis=scene.axis * by, scale=scene.scale * by
    )


def insert_gap(scene: Scene, at: float, by: float) -> Scene:
    """Return the scene with everything right of x = `at` moved `by` further right.

    Only wires and frames may cross that line, because whatever crosses it is stretched.
    """
    return _map_points(scene, lambda z: z + by if z.real > at else z)


def _map_points(scene: Scene, move: Move, text_scale: float = 1) -> Scene:
    """Return the scene with `move` applied to each point, and text sizes times `text_scale`."""

    def text(old: Text) -> Text:
        return old._replace(centre=move(old.centre), size=old.size * text_scale)

    def shape(old: Shape) -> Shape:
        first, last = move(old.corner), move(old.corner + old.extent)
        heading = move(old.centre + old.heading) - move(old.centre)
        return old._replace(
            centre=(first + last) / 2,
            extent=_size(last - first),
            label=old.label and text(old.label),
            heading=heading / abs(heading),
            polygon=tuple(move(old.centre + corner) - (first + last) / 2 for corner in old.polygon),
        )

    strands = [
        strand._replace(path=[tuple(map(move, segment)) for segment in strand.path])
        for strand in scene.strands
    ]
    shapes, texts = list(map(shape, scene.shapes)), list(map(text, scene.texts))
    extent = _size(move(scene.extent) - move(0j))
    return replace(scene, extent=extent, shapes=shapes, strands=strands, texts=texts)


def _size(diagonal: complex) -> complex:
    return complex(abs(diagonal.real), abs(diagonal.imag))
