"""Scenes that need no graph layout: equations, summaries, legends and networks of circles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from catlearn.drawing.layout.scene import (
    LABEL_SIZE,
    MARGIN,
    SMALL_SIZE,
    Scene,
    Shape,
    Strand,
    Text,
    collage,
)
from catlearn.drawing.layout.tiles import Tiler
from catlearn.drawing.layout.transforms import orient
from catlearn.drawing.options import Style
from catlearn.drawing.wire_labels import boundary_names

_SIGN_SIZE = 16.0
_ROW_GAP = 10
_KIND_NAMES = {"conv": "convolution", "norm": "normalisation", "pool": "pooling"}


def join_scenes(scenes: Sequence[Scene], signs: Sequence[str], style: Style) -> Scene:
    """Return the scenes on one axis, with a sign between each two. `style.wrap` breaks rows."""
    rows = [[scenes[0]]]
    for sign, scene in zip(signs, scenes[1:], strict=True):
        between = _sign(sign, style)
        if sum(part.extent.real for part in (*rows[-1], between, scene)) > (style.wrap or math.inf):
            rows.append([between, scene] if sign else [scene])
        else:
            rows[-1] += [between, scene]
    widest = max(sum(part.extent.real for part in row) for row in rows)
    parts, top = [], 0.0
    for row in rows:
        axis = top + max(part.axis for part in row)
        left = (widest - sum(part.extent.real for part in row)) / 2
        for part in row:
            parts.append((part, complex(left, axis - part.axis)))
            left += part.extent.real
        top = axis + max(part.extent.imag - part.axis for part in row) + _ROW_GAP
    return collage(parts, parts[0][1].imag + parts[0][0].axis if len(rows) == 1 else None)


def empty_scene(style: Style) -> Scene:
    """Return the picture of the empty diagram, which is by custom an empty square."""
    theme, extent = style.palette, (20 + 2 * MARGIN) * (1 + 1j)
    square = Shape("frame", extent / 2, 20 + 20j, theme.paper, theme.faint)
    return Scene(extent, [square], [], [], theme, style.transparent, extent.imag / 2)


def summary_scene(title: str, facts: str, style: Style) -> Scene:
    """Return one box, with `facts` under it, in place of a diagram that is too large to show."""
    theme = style.palette
    label = Text(title, 0j, LABEL_SIZE, theme.ink, "label")
    advice = 'Too large to show unasked: call .draw(), or collapse parts with .named("Block").'
    caption = Text(f"{facts}\n{advice}", 0j, SMALL_SIZE, theme.faint, "note")
    size = label.extent + 24 + 16j
    width = max(size.real, caption.extent.real) + 2 * MARGIN
    centre = complex(width / 2, MARGIN + size.imag / 2)
    box = Shape("box", centre, size, theme.box, theme.ink, label._replace(centre=centre))
    caption = caption._replace(centre=centre + (size.imag + caption.extent.imag + 12) / 2 * 1j)
    height = size.imag + caption.extent.imag + 6 + 2 * MARGIN
    return Scene(complex(width, height), [box], [], [caption], theme, False, height / 2)


def lay_out_neurons(
    widths: Sequence[int], edges: Sequence[Sequence[tuple[int, int]]], style: Style
) -> Scene:
    """Return the classic picture of a network: a circle for a neuron, a line for a weight.

    Layer k has `widths[k]` neurons, and `edges[k]` has the pairs (i, j) that join it to the next.
    """
    theme, measure = style.palette, Tiler(style, two_way=False).size
    names = [
        [Text(name, 0j, LABEL_SIZE, theme.ink, "boundary") for name in boundary_names(*side)]
        for side in ((style.inputs, widths[0], "input"), (style.outputs, widths[-1], "output"))
    ]
    sizes = [[measure(text) for text in side] for side in names]
    before, after = (max((size.real + 5 for size in side), default=0) for side in sizes)
    radius = 9
    pitch = max([30, *(size.imag + 6 for side in sizes for size in side)])
    breadth = max(*widths, 1) * pitch
    stride = max(70, 0.4 * breadth)
    start = MARGIN + before + radius

    def centre(layer: int, neuron: int) -> complex:
        offset = (neuron - (widths[layer] - 1) / 2) * pitch
        return complex(start + layer * stride, MARGIN / 2 + breadth / 2 + offset)

    size, last = 2 * radius * (1 + 1j), len(widths) - 1
    shapes = [
        Shape("neuron", centre(k, j), size, theme.learned if k else theme.box, theme.ink)
        for k, width in enumerate(widths)
        for j in range(width)
    ]
    firsts, strands = [0, *accumulate(widths)], []
    weight = 0.9 if sum(map(len, edges)) < 200 else 0.4
    for k, pairs in enumerate(edges):
        for i, j in pairs:
            source, target = firsts[k] + i, firsts[k + 1] + j
            path = [(shapes[source].centre, shapes[target].centre)]
            strands.append(Strand(path, theme.faint, source, target, weight=weight))
    texts = []
    for layer, sign, side in (0, -1, names[0]), (last, 1, names[1]):
        for j, text in enumerate(side):
            if text.text:
                away = sign * (radius + 5 + measure(text).real / 2)
                texts.append(text._replace(centre=centre(layer, j) + away))
    extent = complex(start + last * stride + radius + after + MARGIN, breadth + MARGIN)
    scene = Scene(extent, shapes, strands, texts, theme, style.transparent, extent.imag / 2)
    return orient(scene, style.direction)


def _sign(sign: str, style: Style) -> Scene:
    """Return a scene that holds only `sign`, or a blank space if that is empty."""
    text = Text(sign, 0j, _SIGN_SIZE, style.palette.ink, "sign")
    extent = text.extent + (10 if sign else 28)
    texts = [text._replace(centre=extent / 2)] if sign else []
    return Scene(extent, [], [], texts, style.palette, style.transparent, extent.imag / 2)


def add_legend(scene: Scene, style: Style, width: float) -> Scene:
    """Return `scene` with a swatch under it for each kind of box, in rows of at most `width`."""
    fills = {shape.family: shape.fill for shape in scene.shapes if shape.family}
    shapes, texts, at, longest = list[Shape](), [], complex(4, 8), 0.0
    for family, fill in fills.items():
        text = Text(_KIND_NAMES.get(family, family), 0j, SMALL_SIZE, scene.theme.ink, "note")
        length = text.extent.real + 24
        if shapes and at.real + length > width:
            at = complex(4, at.imag + 15)
        shapes.append(Shape("box", at + 5, 10 + 10j, fill, scene.theme.ink, scale=0.6))
        texts.append(text.moved(at + 14 + text.extent.real / 2))
        at += length
        longest = max(longest, at.real - 6)
    if not shapes:
        return scene
    legend = replace(
        scene, extent=complex(longest, at.imag + 9), shapes=shapes, strands=[], texts=texts
    )
    spare = (scene.extent.real - longest) / 2
    places = complex(max(-spare, 0)), complex(max(spare, 0), scene.extent.imag + 4)
    return collage(zip((scene, legend), places, strict=True), scene.axis)
