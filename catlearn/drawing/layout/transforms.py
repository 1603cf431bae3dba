"""Moving every point of a scene: to turn it, mirror it, scale it, or make room inside it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from catlearn.drawing.layout.scene import Scene, Shape, Text

Move = Callable[[complex], complex]


def oriented(scene: Scene, direction: str) -> Scene:
    """What ran to the right runs in that direction. Texts stay upright."""
    if direction in ("left", "up"):
        scene = mirrored(scene)
    if direction in ("down", "up"):
        turned = _moved(scene, lambda z: complex(z.imag, z.real))
        return replace(turned, axis=turned.extent.imag / 2)
    return scene


def mirrored(scene: Scene, *, across: bool = False) -> Scene:
    """Left for right, or `across` top for bottom."""
    width, height = scene.extent.real, scene.extent.imag
    if across:
        return _moved(scene, lambda z: z.conjugate() + height * 1j)
    return _moved(scene, lambda z: width - z.conjugate())


def scale_scene(scene: Scene, by: float) -> Scene:
    if by == 1:
        return scene
    scene = _moved(scene, lambda z: z * by, by)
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


def spread(scene: Scene, at: float, by: float) -> Scene:
    """With so much more room at that distance from the left, where only wires and frames pass."""
    return _moved(scene, lambda z: z + by if z.real > at else z)


def _moved(scene: Scene, move: Move, letters: float = 1) -> Scene:
    def text(old: Text) -> Text:
        return old._replace(centre=move(old.centre), size=old.size * letters)

    def shape(old: Shape) -> Shape:
        first, last = move(old.corner), move(old.corner + old.extent)
        heading = move(old.centre + old.heading) - move(old.centre)
        return old._replace(
            centre=(first + last) / 2,
            extent=_size(last - first),
            label=old.label and text(old.label),
            heading=heading / abs(heading),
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
