"""A scene as a draw.io file, in which wires stay joined to a box that is moved."""

from __future__ import annotations

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, tostring

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.labels import lines_of, split_label
from catlearn.drawing.layout.mathematics import typeset_formula
from catlearn.drawing.layout.scene import Scene, Shape, Strand, Text, length_text

_PIXELS_PER_POINT = 4 / 3
_HEADINGS = {1: "east", -1: "west", 1j: "south", -1j: "north"}


def to_drawio(scene: Scene) -> str:
    """Return the scene as draw.io's XML."""
    scene = scene.with_marks()
    file = Element("mxfile")
    paper = "none" if scene.transparent else scene.theme.paper
    model = SubElement(
        SubElement(file, "diagram", name="catlearn"), "mxGraphModel", background=paper
    )
    root = SubElement(model, "root")
    SubElement(root, "mxCell", id="0")
    SubElement(root, "mxCell", {"parent": "0"}, id="1")
    font = f"fontFamily={'Helvetica' if scene.font == 'sans' else 'Times New Roman'};"
    shapes = list(enumerate(scene.shapes))
    for k, shape in (each for each in shapes if each[1].kind == "frame"):
        _add_shape(root, k, shape, font)
    for k, strand in enumerate(scene.strands):
        _add_strand(root, f"wire{k}", strand, scene)
    for k, shape in (each for each in shapes if each[1].kind != "frame"):
        _add_shape(root, k, shape, font)
    for k, text in enumerate(scene.texts):
        _add_vertex(
            root,
            f"text{k}",
            text,
            text.centre,
            text.extent,
            f"text;align=center;verticalAlign=middle;{font}",
        )
    return tostring(file, "unicode") + "\n"


def _add_shape(root: Element, k: int, shape: Shape, font: str) -> None:
    style = "ellipse;" if shape.is_round else "rounded=1;absoluteArcSize=1;arcSize=8;"
    if shape.kind == "triangle":
        heading = min(_HEADINGS, key=lambda way: abs(way - shape.heading))
        style = f"triangle;direction={_HEADINGS[heading]};"
    elif shape.polygon:
        # A card has its top left corner cut off. The mean of the corners leans towards the cut.
        cut = sum(shape.polygon)
        style = f"shape=card;size=10;flipH={int(cut.real > 0)};flipV={int(cut.imag > 0)};"
    elif shape.is_oblong:
        style = "rounded=1;arcSize=50;"
    elif shape.kind == "frame":
        style += "align=left;verticalAlign=top;spacingLeft=4;"
    style += f"fillColor={shape.fill};strokeColor={shape.edge};dashed={int(shape.opaque)};"
    style += f"strokeWidth={length_text(shape.weight * _PIXELS_PER_POINT)};{font}"
    _add_vertex(root, f"shape{k}", shape.label, shape.centre, shape.extent, style)


def _add_vertex(
    root: Element, name: str, text: Text | None, centre: complex, extent: complex, style: str
) -> None:
    """Add a cell with the id `name`, showing `text` if there is one."""
    if text:
        style += (
            f"html=0;fontColor={text.colour};fontSize={length_text(text.size * _PIXELS_PER_POINT)};"
        )
    value = _plain_text(text.text) if text else ""
    cell = SubElement(
        root, "mxCell", {"parent": "1"}, id=name, value=value, style=style, vertex="1"
    )
    size = {
        "width": length_text(extent.real * _PIXELS_PER_POINT),
        "height": length_text(extent.imag * _PIXELS_PER_POINT),
    }
    SubElement(
        cell, "mxGeometry", {**_xy_attributes(centre - extent / 2), **size, "as": "geometry"}
    )


def _add_strand(root: Element, name: str, strand: Strand, scene: Scene) -> None:
    """Add an edge that is attached to the strand's shapes, with waypoints along its path."""
    style = f"rounded=1;endArrow={'classic' if strand.arrow else 'none'};endSize=4;"
    style += (
        f"strokeColor={strand.colour};strokeWidth={length_text(strand.weight * _PIXELS_PER_POINT)};"
    )
    cell = SubElement(root, "mxCell", {"parent": "1"}, id=name, edge="1")
    geometry = SubElement(cell, "mxGeometry", {"relative": "1", "as": "geometry"})
    for role, side, index, point in (
        ("source", "exit", strand.source, strand.path[0][0]),
        ("target", "entry", strand.target, strand.path[-1][-1]),
    ):
        SubElement(geometry, "mxPoint", {**_xy_attributes(point), "as": f"{role}Point"})
        if index is not None:
            shape = scene.shapes[index]
            cell.set(role, f"shape{index}")
            offset = point - shape.corner
            share = offset.real / shape.extent.real, offset.imag / shape.extent.imag
            if not (shape.is_round or shape.polygon):  # draw.io would turn the point with the shape
                style += f"{side}X={share[0]:.3f};{side}Y={share[1]:.3f};"
    cell.set("style", style)
    bends = SubElement(geometry, "Array", {"as": "points"})
    for point in _waypoints(strand, scene):
        SubElement(bends, "mxPoint", _xy_attributes(point))


def _waypoints(strand: Strand, scene: Scene) -> list[complex]:
    """Return points along a strand. An end on a polygon is one too, to keep the ports apart."""
    start, end = strand.path[0][0], strand.path[-1][-1]
    points = [
        curves.point_at(segment, t)
        for segment in strand.path
        for t in ((0.25, 0.75, 1) if len(segment) > 2 else (1,))
    ]
    first, last = (
        [point] if index is not None and scene.shapes[index].polygon else []
        for index, point in ((strand.source, start), (strand.target, end))
    )
    return [*first, *(point for point in points if point != end), *last]


def _plain_text(label: str) -> str:
    """Return a label as plain text, with formulas reduced to their letters.

    TeX is left out because draw.io would hand it to a script.
    """

    def piece(kind: str, text: str) -> str:
        formula = typeset_formula(text) if kind == "mathematics" else None
        if formula is None:
            return f"_{text}" if kind == "subscript" else text
        marks = {"text": "", "subscript": "_", "superscript": "^"}
        runs = groupby(formula.letters, lambda letter: letter[0])
        return "".join(marks[place] + "".join(each[1] for each in run) for place, run in runs)

    return "\n".join(
        "".join(piece(*each) for each in split_label(line)) for line in lines_of(label)
    )


def _xy_attributes(point: complex) -> dict[str, str]:
    """Return the x and y attributes of a point, in pixels."""
    return {
        "x": length_text(point.real * _PIXELS_PER_POINT),
        "y": length_text(point.imag * _PIXELS_PER_POINT),
    }
