"""A scene is a finished picture: shapes, strands and texts at their places on the page.

Every format is written from a scene, so all show the same thing. Lengths are in points, and a place
is a complex number x + iy, with y growing down the page.

**What each element shows.** ``shape.step`` is the address of a step: ``(k,)`` is
``wiring.steps[k]``, and ``(k, j)`` is step j inside the opened block at step k. ``strand.wire`` and
``text.wire`` are the address of a wire: ``(w,)`` is wire w of the wiring (parameters are the first
wires), and ``(k, w)`` is wire w inside the block at step k. A wire that passes into or out of
frames has the address of the place where it starts. A wire of a lens or learner has two strands,
and the one that is ``backward`` runs from the wire's end to its start. A tree of copies is one dot,
with the address of its root, unless the style has ``tidy=False``. The strand of a dual wire also
runs from its end to its start. A bend or a crossing has no shape, only strands.

**Values on wires.** ``scene_builder.scene_of(wiring, style, two_way=True, notes=notes)`` asks
``notes(address)`` for the texts ``(forward, backward)`` of each wire, and makes room for them: over
and under an ordinary wire, and stacked over the name of a parameter. Pass the longest that each
will ever be. They come back among `texts` with ``role == "note"``, so a frame of an animation is
``replace(scene, texts=...)`` with those texts changed or left out, and nothing moves. Every
element is a named tuple, and ``_replace`` also recolours one or changes a strand's `weight`.

**Writing.** ``svg.to_svg(scene)``, ``tikz.to_tikz(scene)`` and ``canvas.to_bytes(scene, ...)``. In
the SVG the addresses are ``data-step="0.2"`` and ``data-wire="3"``, with ``data-backward`` on what
runs back.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, final

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.labels import typeset
from catlearn.drawing.options import Font
from catlearn.drawing.places import Address
from catlearn.drawing.theme import Theme

LABEL_SIZE = 11.0
SMALL_SIZE = 9.5
LINE = 1.1  # the usual weight of a line
MARGIN = 8.0
CORNER = 3.5  # the radius of a box's corners
_MARK = 7 + 7j  # the extent of the arrowhead on a box with a stated reverse map
DASHES = (3.5, 2.5)  # on and off


class Text(NamedTuple):
    """A label at its place on the page. `size` is that of its font."""

    text: str  # as typed
    centre: complex
    size: float
    colour: str
    role: Literal["label", "title", "parameter", "boundary", "type", "note", "sign"]
    wire: Address | None = None
    backward: bool = False

    @property
    def extent(self) -> complex:
        return typeset(self.text).extent * self.size

    def moved(self, by: complex) -> Text:
        return self._replace(centre=self.centre + by)


class Shape(NamedTuple):
    """A box or frame, which is a rectangle, or a dot or other mark, which fits in a circle."""

    kind: Literal[
        "box", "frame", "copy", "discard", "sum", "zero", "neuron", "circle", "triangle", "spider"
    ]
    centre: complex
    extent: complex  # width + i height
    fill: str
    edge: str
    label: Text | None = None
    step: Address | None = None
    opaque: bool = False  # its edge is dashed
    address: Address | None = None  # of its step in the user's diagram, which an outline changes
    family: str = ""  # the kind of layer, if its colour shows that; a legend lists these
    highlighted: bool = False
    heading: complex = 1  # where a triangle points, or the arrowhead of a `stated` box
    scale: float = 1
    stated: bool = False  # whether it has a reverse map of its own, which an arrowhead marks
    polygon: tuple[complex, ...] = ()  # its corners, from its centre, if it has no usual outline
    paths: tuple[str, ...] = ()  # of the boxes of the user's diagram that it stands for

    @property
    def is_round(self) -> bool:
        """Whether its wires meet at its centre."""
        return self.kind not in ("box", "frame") and not self.polygon

    @property
    def is_oblong(self) -> bool:
        """Whether it is a circle that has been drawn out to hold a long label."""
        return self.is_round and abs(self.extent.real - self.extent.imag) > 0.01

    @property
    def radius(self) -> float:
        """That of the corners, if the shape is a rectangle or an oblong."""
        return min(self.extent.real, self.extent.imag) / 2 if self.is_round else CORNER * self.scale

    @property
    def corner(self) -> complex:
        """The top left corner."""
        return self.centre - self.extent / 2

    @property
    def weight(self) -> float:
        """The width of the outline."""
        usual = 0.7 if self.kind == "frame" else LINE
        if self.highlighted:
            usual = 2.2
        return round(usual * self.scale, 2)

    @property
    def vertices(self) -> list[complex]:
        """The corners, if the shape is a triangle or another polygon. Otherwise there are none."""
        if self.polygon or self.kind != "triangle":
            return [self.centre + corner for corner in self.polygon]
        radius = self.heading * self.extent.real / 2
        return [self.centre + radius * cmath.rect(1, k * math.tau / 3) for k in range(3)]


class Strand(NamedTuple):
    """A wire from end to end. `source` and `target` index the shapes, or are None at an edge."""

    path: Sequence[curves.Segment]
    colour: str
    source: int | None = None
    target: int | None = None
    wire: Address | None = None
    parameter: bool = False
    backward: bool = False
    arrow: bool = False
    weight: float = LINE
    arrow_gap: float | None = None  # from the arrow to the end; by default it is in the middle
    scale: float = 1
    is_leader: bool = False  # whether it is no wire, but a line from a shape to a callout

    @property
    def arrowhead(self) -> list[complex]:
        """The corners of the polygon that is its arrow."""
        gap = self.arrow_gap
        place, heading = curves.before_end(self.path, gap) if gap else curves.middle(self.path)
        corners = 3.2, -2.8 + 2.6j, -1.4, -2.8 - 2.6j
        return [place + heading * corner * self.scale for corner in corners]


@final
@dataclass(frozen=True)
class Scene:
    """A finished picture.

    Frames are painted first, outer before inner, then strands, then the other shapes, then texts.
    """

    extent: complex
    shapes: Sequence[Shape]
    strands: Sequence[Strand]
    texts: Sequence[Text]
    theme: Theme
    transparent: bool
    axis: float  # the height at which an equals sign beside it belongs
    scale: float = 1  # which every length in it has been multiplied by
    font: Font = "sans"

    def with_marks(self) -> Scene:
        """Return the scene with a backward arrowhead on the edge of each `stated` box."""
        colour, marks = self.theme.backward, []
        for box in (shape for shape in self.shapes if shape.stated):
            is_level = abs(box.heading.real) > abs(box.heading.imag)
            centre = box.centre + (1j * box.extent.imag if is_level else box.extent.real) / 2
            centre += (1j if is_level else 1) * box.scale  # clear of the label
            mark = Shape("triangle", centre, _MARK * box.scale, colour, colour)
            marks.append(mark._replace(heading=box.heading, scale=box.scale))
        return replace(self, shapes=[*self.shapes, *marks])

    @property
    def all_texts(self) -> list[Text]:
        """The labels of the shapes, followed by the other texts."""
        return [*(shape.label for shape in self.shapes if shape.label), *self.texts]


def collage(parts: Iterable[tuple[Scene, complex]], axis: float | None) -> Scene:
    """Return one scene made of several, each with its top left corner at the place given.

    It has the theme of the first part. An `axis` of None is halfway down.
    """
    parts = list(parts)
    shapes: list[Shape] = []
    strands: list[Strand] = []
    texts: list[Text] = []
    for scene, by in parts:
        first = len(shapes)
        for shape in scene.shapes:
            label = shape.label and shape.label.moved(by)
            shapes.append(shape._replace(centre=shape.centre + by, label=label))
        for strand in scene.strands:
            source, target = (k if k is None else k + first for k in (strand.source, strand.target))
            path = curves.translate(strand.path, by)
            strands.append(strand._replace(path=path, source=source, target=target))
        texts += [text.moved(by) for text in scene.texts]
    corners = [scene.extent + by for scene, by in parts]
    extent = complex(max(c.real for c in corners), max(c.imag for c in corners))
    like = parts[0][0]
    axis = extent.imag / 2 if axis is None else axis
    return Scene(extent, shapes, strands, texts, like.theme, like.transparent, axis)


def length_text(value: float) -> str:
    """Format a length with at most two decimals.

    >>> length_text(2.0), length_text(-0.001), length_text(1 / 3)
    ('2', '0', '0.33')
    """
    return f"{value:z.2f}".rstrip("0").rstrip(".")
