"""A scene as SVG. It has no ids and no style sheet, so pictures on one page stay independent."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator
from html import escape

from catlearn.drawing.layout.curves import Segment
from catlearn.drawing.layout.fonts import Outline
from catlearn.drawing.layout.labels import TextLine, lines_of, typeset
from catlearn.drawing.layout.scene import DASHES, Scene, Shape, Strand, Text, length_text
from catlearn.drawing.places import Address

PIXELS_PER_POINT = 4 / 3
_FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
_MATHEMATICS_FONTS = "'DejaVu Sans', Verdana, sans-serif"
_SERIF_FONTS = "'STIX Two Text', 'Times New Roman', 'Liberation Serif', Times, serif"
_WHITE_PAPER = re.compile(r'class="background"[^>]*fill="#ffffff"')
_WIDTH = re.compile(r'<svg[^>]* width="([\d.]+)')
_LEAST_SCALE = 0.75  # at which a label can still be read
_DARKENING = (
    '<style>:is([data-jp-theme-light="false"], .vscode-dark) .catlearn-light'
    "{filter:invert(.933) hue-rotate(180deg)}</style>"
)


def to_svg(scene: Scene) -> str:
    """Return the scene as an SVG document."""
    scene = scene.with_marks()
    width, height = length_text(scene.extent.real), length_text(scene.extent.imag)
    shown = scene.extent * PIXELS_PER_POINT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{length_text(shown.real)}" '
        f'height="{length_text(shown.imag)}" viewBox="0 0 {width} {height}" role="img" '
        f'font-family="{_FONTS if scene.font == "sans" else _SERIF_FONTS}" stroke-linejoin="round">'
    ]
    if not scene.transparent:
        parts.append(
            f'<rect class="background" width="{width}" height="{height}" '
            f'fill="{scene.theme.paper}"/>'
        )
    parts += [_shape(shape) for shape in scene.shapes if shape.kind == "frame"]
    parts += map(_strand, scene.strands)
    parts += [_shape(shape) for shape in scene.shapes if shape.kind != "frame"]
    parts += map(_text, scene.texts)
    svg = "\n".join([*parts, "</svg>\n"])
    return svg if scene.font == "sans" else svg.replace(f' font-family="{_MATHEMATICS_FONTS}"', "")


def as_image(svg: str, alt: str) -> str:
    """Return `svg` as an HTML image, which JupyterLab shows even in an untrusted notebook.

    In a narrow window it shrinks as far as it stays legible, and then scrolls. In a dark one a
    picture on white paper turns dark.
    """
    data = base64.b64encode(svg.encode()).decode()
    kind = ' class="catlearn-light"' if _WHITE_PAPER.search(svg) else ""
    source = f'src="data:image/svg+xml;base64,{data}" alt="{escape(alt)}"'
    width = _WIDTH.search(svg)
    least = round(float(width[1]) * _LEAST_SCALE) if width else 0
    image = f'<img{kind} {source} style="max-width:100%;min-width:{least}px"/>'
    return f'<div style="overflow-x:auto">{_DARKENING}{image}</div>'


def _shape(shape: Shape) -> str:
    paint = f'fill="{shape.fill}" stroke="{shape.edge}" stroke-width="{shape.weight}"'
    if shape.opaque:
        paint += f' stroke-dasharray="{DASHES[0]} {DASHES[1]}"'
    if shape.vertices:
        body = f'<polygon points="{" ".join(map(_point, shape.vertices))}" {paint}/>'
    elif shape.is_round and not shape.is_oblong:
        body = (
            f'<circle cx="{length_text(shape.centre.real)}" '
            f'cy="{length_text(shape.centre.imag)}" r="{length_text(shape.extent.real / 2)}" '
            f"{paint}/>"
        )
    else:
        body = (
            f'<rect x="{length_text(shape.corner.real)}" y="{length_text(shape.corner.imag)}" '
            f'width="{length_text(shape.extent.real)}" '
            f'height="{length_text(shape.extent.imag)}" '
            f'rx="{length_text(shape.radius)}" {paint}/>'
        )
    label = _text(shape.label) if shape.label else ""
    data = _address_attribute("step", shape.step)
    if shape.paths:
        data += f' data-paths="{escape(json.dumps(shape.paths))}"'
    data += _flag_attribute("opaque", shape.opaque)
    data += _flag_attribute("highlighted", shape.highlighted) + _flag_attribute(
        "stated", shape.stated
    )
    return f'<g class="{shape.kind}"{data}>{body}{label}</g>'


def _strand(strand: Strand) -> str:
    data = _address_attribute("wire", strand.wire) + _flag_attribute("backward", strand.backward)
    flag = _flag_attribute("parameter", strand.parameter)
    kind = "leader" if strand.is_leader else "wire"
    path = (
        f'<path class="{kind}" d="{_path(strand.path)}" fill="none" stroke="{strand.colour}" '
        f'stroke-width="{length_text(strand.weight)}"{data}{flag}/>'
    )
    if strand.arrow:
        corners = " ".join(map(_point, strand.arrowhead))
        path += f'<polygon class="arrow" points="{corners}" fill="{strand.colour}"{data}/>'
    return path


def _text(text: Text) -> str:
    """Return a <text> element, followed by a path for each sign that is drawn as an outline."""
    lines = typeset(text.text).lines
    flows = all(line.flows for line in lines)
    first = text.centre + lines[0].baseline * text.size * 1j
    if flows and len(lines) == 1:
        content = "".join(_flowing_runs(lines[0], text))
    else:
        content = "".join(_line(line, text) for line in lines)
    typed = "\n".join(lines_of(text.text))
    attributes = _address_attribute("wire", text.wire) + _flag_attribute("backward", text.backward)
    attributes += ' text-anchor="middle"' if flows else f' font-family="{_MATHEMATICS_FONTS}"'
    if content != escape(typed, quote=False):
        attributes += f' aria-label="{escape(typed)}"'
    if " " in typed:
        attributes += ' xml:space="preserve"'
    marks = [_outline(outline, text) for line in lines for outline in line.outlines]
    return (
        f'<text class="{text.role}" {_xy_attributes(first)} font-size="{length_text(text.size)}" '
        f'fill="{text.colour}"{attributes}>{content}</text>'
    ) + "".join(f'<path class="glyph" d="{mark}" fill="{text.colour}"/>' for mark in marks)


def _outline(outline: Outline, text: Text) -> str:
    """Return the path data of a drawn sign, at the place and size of `text`."""
    data = ""
    for contour in outline:
        placed = [tuple(text.centre + point * text.size for point in piece) for piece in contour]
        data += _path(placed) + "Z"
    return data


def _line(line: TextLine, text: Text) -> str:
    """Return the <tspan> elements of one line. In mathematics, each run has its own position."""
    if line.flows:
        place = _xy_attributes(text.centre + line.baseline * text.size * 1j)
        return f'<tspan {place} text-anchor="middle">{"".join(_flowing_runs(line, text))}</tspan>'
    return "".join(
        f"<tspan {_xy_attributes(text.centre + run.origin * text.size)} "
        f'font-size="{length_text(text.size * run.scale)}"'
        + (f' font-family="{_SERIF_FONTS}"' if run.serif else "")
        + (' font-style="italic"' if run.italic else "")
        + (' font-weight="bold"' if run.bold else "")
        + f">{escape(run.text, quote=False)}</tspan>"
        for run in line.runs
    )


def _flowing_runs(line: TextLine, text: Text) -> Iterator[str]:
    """Yield the runs of a line without positions, so that the viewer's font spaces them."""
    level = line.baseline
    for run in line.runs:
        drop, level = (run.origin.imag - level) * text.size, run.origin.imag
        letters = escape(run.text, quote=False)
        size = length_text(text.size * run.scale)
        yield (
            f'<tspan dy="{length_text(drop)}" font-size="{size}">{letters}</tspan>'
            if drop
            else letters
        )


def _path(path: Iterable[Segment]) -> str:
    commands: list[str] = []
    for start, *rest in path:
        if not commands:
            commands.append(f"M{_point(start)}")
        commands.append(("L" if len(rest) == 1 else "C") + " ".join(map(_point, rest)))
    return " ".join(commands)


def _point(point: complex) -> str:
    return f"{length_text(point.real)},{length_text(point.imag)}"


def _xy_attributes(point: complex) -> str:
    return f'x="{length_text(point.real)}" y="{length_text(point.imag)}"'


def format_address(address: Address) -> str:
    """Return an address as it is in `data-step` and `data-wire`, such as "0.2" for (0, 2)."""
    return ".".join(map(str, address))


def _address_attribute(name: str, address: Address | None) -> str:
    return "" if address is None else f' data-{name}="{format_address(address)}"'


def _flag_attribute(name: str, value: bool) -> str:
    return f' data-{name}="true"' if value else ""
