"""A scene as TikZ to edit: colours and styles come first, and wires hang on named nodes."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from typing import final

from catlearn.drawing.layout.labels import lines_of, pieces
from catlearn.drawing.layout.scene import CORNER, DASHES, LINE, Scene, Shape, Strand, Text, number
from catlearn.errors import LimitError
from catlearn.notation import tex

MAX_LENGTH = 16_000  # TeX's largest dimension is 16,383 points

_STYLES = {
    "wire": f"draw=clInk, line width={LINE}pt",
    "parameter wire": "wire, draw=clParameter",
    "backward wire": "wire, draw=clBackward",
    "arrow": "fill=clInk",
    "lettered": r"execute at begin node=\strut",
    "box": f"lettered, draw=clInk, fill=clBox, line width={LINE}pt, rounded corners={CORNER}pt",
    "learned box": "box, fill=clLearned",
    "frame": f"draw=clFaint, fill=clFrame, line width=0.7pt, rounded corners={CORNER}pt",
    "copy": f"circle, draw=clInk, fill=clInk, line width={LINE}pt",
    "discard": "copy",
    "sum": "copy, fill=clPaper",
    "zero": "sum",
    "neuron": "copy, fill=clLearned",
    "title": r"lettered, text=clFaint, font=\sffamily\small",
    "parameter": "lettered, text=clParameter",
    "boundary": "lettered, text=clInk",
    "type": r"lettered, text=clFaint, font=\sffamily\small",
    "note": r"lettered, font=\sffamily\small",
    "sign": r"font=\Large",
}
# TikZ's own "opaque" is about transparency.
_OPAQUE = {"opaque box": f"dash pattern=on {DASHES[0]}pt off {DASHES[1]}pt"}
_USUAL_INK = {"title": "faint", "type": "faint", "parameter": "parameter"}


def to_tikz(scene: Scene) -> str:
    longest = max(scene.extent.real, scene.extent.imag)
    if longest > MAX_LENGTH:
        raise LimitError(
            f"This picture is {longest:,.0f} points long, and TeX stops at {MAX_LENGTH:,}. Break "
            "it into rows with wrap=, or open fewer blocks with depth=."
        )
    return _TikzWriter(scene).picture()


@final
class _TikzWriter:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._theme = scene, scene.theme
        self._colours = {
            f"cl{role.title()}": value for role, value in scene.theme._asdict().items()
        }
        counts: Counter[str] = Counter()
        self._names = []
        for shape in scene.shapes:
            typed = unicodedata.normalize("NFKD", shape.label.text if shape.label else "")
            stem = re.sub("[^A-Za-z0-9]", "", typed)[:20] or shape.kind
            counts[stem] += 1
            self._names.append(f"{stem}-{counts[stem]}")

    def picture(self) -> str:
        scene = self._scene
        shapes = list(zip(self._names, scene.shapes, strict=True))
        paper = (
            r"\path" if scene.transparent or scene.theme.paper == "#ffffff" else r"\fill[clPaper]"
        )
        body = [f"{paper} (0,0) rectangle {_point(scene.extent)};"]
        body += [self._frame(*each) for each in shapes if each[1].kind == "frame"]
        # Nodes must exist before wires can hang on them, so the wires go on a lower layer.
        body += [r"\begin{pgfonlayer}{nodes}"]
        body += ["  " + self._node(*each) for each in shapes if each[1].kind != "frame"]
        body += [r"\end{pgfonlayer}", *map(self._strand, scene.strands)]
        body += map(self._text, scene.texts)
        styles = _STYLES | _OPAQUE if any(shape.opaque for shape in scene.shapes) else _STYLES
        settings = [
            r"x=1pt, y=-1pt, font=\sffamily\normalsize, text=clInk",
            f"baseline=-{number(scene.axis + 2.5)}pt",
            "every node/.style={inner sep=0pt, outer sep=0pt, align=center}",
            *(f"{name}/.style={{{style}}}" for name, style in styles.items()),
        ]
        lines = [
            r"% Needs \usepackage{tikz}.",
            r"\begingroup\pgfdeclarelayer{nodes}\pgfsetlayers{main,nodes}%",
            *(
                rf"\definecolor{{{n}}}{{HTML}}{{{c[1:].upper()}}}%"
                for n, c in self._colours.items()
            ),
            *(definition + "%" for definition in tex.definitions(body)),
            r"\begin{tikzpicture}[",
            *(f"  {setting}," for setting in settings),
            "]",
            *(f"  {line}" for line in body),
            r"\end{tikzpicture}\endgroup",
        ]
        return "\n".join(lines) + "\n"

    def _paint(self, key: str, colour: str, usual: str) -> list[str]:
        """The option that sets a colour, unless the style has that colour already."""
        if colour == usual:
            return []
        known = (name for name, value in self._colours.items() if value == colour)
        name = next(known, f"cl{colour[1:].upper()}")
        self._colours[name] = colour
        return [f"{key}={name}"]

    def _frame(self, name: str, shape: Shape) -> str:
        options = ["frame", *self._paint("fill", shape.fill, self._theme.frame), *_size(shape)]
        title = " " + self._text(shape.label) if shape.label else ""
        return rf"\node[{', '.join(options)}] ({name}) at {_point(shape.centre)} {{}};{title}"

    def _node(self, name: str, shape: Shape) -> str:
        theme = self._theme
        style, fill = str(shape.kind), theme.ink
        if shape.kind == "box":
            learned = shape.fill == theme.learned
            style, fill = ("learned box", theme.learned) if learned else ("box", theme.box)
        fill = {"sum": theme.paper, "zero": theme.paper, "neuron": theme.learned}.get(style, fill)
        options = [style, "opaque box"] if shape.opaque else [style]
        options += self._paint("fill", shape.fill, fill)
        options += self._paint("draw", shape.edge, theme.ink) + _size(shape)
        options += self._paint("text", shape.label.colour, theme.ink) if shape.label else []
        text = _label(shape.label.text) if shape.label else ""
        return rf"\node[{', '.join(options)}] ({name}) at {_point(shape.centre)} {{{text}}};"

    def _strand(self, strand: Strand) -> str:
        theme = self._theme
        style, usual = (
            ("parameter wire", theme.parameter) if strand.parameter else ("wire", theme.ink)
        )
        style, usual = ("backward wire", theme.backward) if strand.backward else (style, usual)
        options = [style, *self._paint("draw", strand.colour, usual)]
        if strand.weight != LINE:
            options.append(f"line width={number(strand.weight)}pt")
        steps = [self._on(strand.source, strand.path[0][0])]
        for k, (_, *handles, end) in enumerate(strand.path, 1):
            curve = f".. controls {' and '.join(map(_point, handles))} .." if handles else "--"
            steps += curve, self._on(strand.target if k == len(strand.path) else None, end)
        drawn = rf"\draw[{', '.join(options)}] {' '.join(steps)};"
        if strand.arrow:
            paint = ", ".join(["arrow", *self._paint("fill", strand.colour, theme.ink)])
            drawn += rf" \path[{paint}] {' -- '.join(map(_point, strand.arrowhead))} -- cycle;"
        return drawn

    def _on(self, index: int | None, point: complex) -> str:
        """`point`, measured from an anchor of its node so that it follows when the node moves."""
        if index is None:
            return _point(point)
        shape, anchor = self._scene.shapes[index], "center"
        offset, (wide, high) = point - shape.centre, (shape.extent.real / 2, shape.extent.imag / 2)
        if not shape.is_round:
            sides = {"east": wide, "west": -wide, "south": high * 1j, "north": -high * 1j}
            anchor = max(sides, key=lambda side: (offset / sides[side]).real)
            offset -= sides[anchor]
        shift = f"[shift={{{_point(offset)}}}]" if abs(offset) > 0.005 else ""
        return f"({shift}{self._names[index]}.{anchor})"

    def _text(self, text: Text) -> str:
        usual = getattr(self._theme, _USUAL_INK.get(text.role, "ink"))
        options = [text.role, *self._paint("text", text.colour, usual)]
        place = text.centre
        if text.role == "title":
            options.append("anchor=west")
            place -= text.extent.real / 2
        return rf"\node[{', '.join(options)}] at {_point(place)} {{{_label(text.text)}}};"


def _label(text: str) -> str:
    lines = ("".join(_piece(*piece) for piece in pieces(line)) for line in lines_of(text))
    return r"\\".join(line or "{}" for line in lines)


def _piece(kind: str, text: str) -> str:
    if kind == "mathematics":
        escaped = re.sub(r"(?<!\\)([%#&])", r"\\\1", text).replace("^^", r"^{}^")
        return f"${tex.formula(escaped)}$"
    written = tex.verbatim(text)
    return rf"\textsubscript{{{written}}}" if kind == "subscript" else written


def _size(shape: Shape) -> list[str]:
    width, height = number(shape.extent.real), number(shape.extent.imag)
    if shape.is_round:
        return [f"minimum size={width}pt"]
    return [f"minimum width={width}pt", f"minimum height={height}pt"]


def _point(point: complex) -> str:
    return f"({number(point.real)},{number(point.imag)})"
