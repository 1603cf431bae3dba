"""A scene as TikZ to edit: colours and styles come first, and wires hang on named nodes."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import final

from catlearn.drawing.layout.curves import Segment
from catlearn.drawing.layout.labels import lines_of, pieces
from catlearn.drawing.layout.mathematics import mathematics
from catlearn.drawing.layout.scene import (
    CORNER,
    DASHES,
    LINE,
    SMALL_SIZE,
    Scene,
    Shape,
    Strand,
    Text,
    number,
)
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
_SPOTS = {"spot": f"circle, draw=clInk, fill=clInk, line width={LINE}pt"}
_FAMILIES = {"sans": r"\sffamily", "serif": r"\rmfamily", "math": r"\rmfamily", "document": ""}
_USUAL_INK = {"title": "faint", "type": "faint", "parameter": "parameter"}


def to_tikz(scene: Scene) -> str:
    scene = scene.with_marks()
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
        styles = (
            styles | _SPOTS
            if any(shape.kind in ("circle", "triangle") for shape in scene.shapes)
            else styles
        )
        styles = {name: self._adapted(style) for name, style in styles.items()}
        settings = [
            self._adapted(r"x=1pt, y=-1pt, font=\sffamily\normalsize, text=clInk"),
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
            *(definition + "%" for definition in tex.definitions(body, _drawn_sign)),
            r"\begin{tikzpicture}[",
            *(f"  {setting}," for setting in settings),
            "]",
            *(f"  {line}" for line in body),
            r"\end{tikzpicture}\endgroup",
        ]
        return "\n".join(lines) + "\n"

    def _adapted(self, style: str) -> str:
        """A style at the scene's scale, and in its font."""
        scene = self._scene
        style = style.replace(r"\sffamily", _FAMILIES[scene.font])
        if scene.scale == 1:
            return style
        style = re.sub(
            r"(width|corners)=([\d.]+)",
            lambda m: f"{m[1]}={number(float(m[2]) * scene.scale)}",
            style,
        )
        labels = [text.size for text in scene.all_texts if text.role in ("label", "boundary")]
        sizes = {
            "normalsize": min(labels, default=10 * scene.scale),
            "small": SMALL_SIZE * scene.scale,
            "Large": 14 * scene.scale,
        }
        for name, size in sizes.items():
            style = style.replace(
                "\\" + name, rf"\fontsize{{{number(size)}}}{{{number(size * 1.15)}}}\selectfont"
            )
        return style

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
        options += self._paint("draw", shape.edge, self._theme.faint)
        title = " " + self._text(shape.label) if shape.label else ""
        return rf"\node[{', '.join(options)}] ({name}) at {_point(shape.centre)} {{}};{title}"

    def _node(self, name: str, shape: Shape) -> str:
        theme = self._theme
        style, fill = "spot" if shape.kind in ("circle", "triangle") else str(shape.kind), theme.ink
        if shape.kind == "box":
            learned = shape.fill == theme.learned
            style, fill = ("learned box", theme.learned) if learned else ("box", theme.box)
        fill = {"sum": theme.paper, "zero": theme.paper, "neuron": theme.learned}.get(style, fill)
        options = [style, "opaque box"] if shape.opaque else [style]
        options += self._paint("fill", shape.fill, fill)
        options += self._paint("draw", shape.edge, theme.ink) + _size(shape)
        options += self._paint("text", shape.label.colour, theme.ink) if shape.label else []
        text = _label(shape.label.text) if shape.label else ""
        at = _point(shape.centre)
        if shape.kind == "triangle":
            paint = [option for option in options if not option.startswith(("minimum", "text"))]
            outline = " -- ".join(map(_point, shape.vertices))
            return (
                rf"\path[{', '.join(paint)}] {outline} -- cycle; \node ({name}) at {at} {{{text}}};"
            )
        if shape.is_round and text:  # a label would make a circle grow
            return rf"\node[{', '.join(options)}] ({name}) at {at} {{}}; \node at {at} {{{text}}};"
        return rf"\node[{', '.join(options)}] ({name}) at {at} {{{text}}};"

    def _strand(self, strand: Strand) -> str:
        theme = self._theme
        style, usual = (
            ("parameter wire", theme.parameter) if strand.parameter else ("wire", theme.ink)
        )
        style, usual = ("backward wire", theme.backward) if strand.backward else (style, usual)
        options = [style, *self._paint("draw", strand.colour, usual)]
        if strand.weight != LINE * self._scene.scale:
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
    line = [f"line width={shape.weight}pt"] if shape.highlighted else []
    if shape.is_round:
        return [f"minimum size={width}pt", *line]
    return [f"minimum width={width}pt", f"minimum height={height}pt", *line]


def _point(point: complex) -> str:
    return f"({number(point.real)},{number(point.imag)})"


def _drawn_sign(command: str) -> str | None:
    """The outline of a sign, for a document that has no package with it."""
    sign = mathematics("\\" + command)
    if sign is None or sign.runs or not sign.outlines:
        return None

    def at(point: complex) -> str:
        return f"({point.real * 0.87:.3f}em,{-point.imag * 0.87:.3f}em)"

    def traced(contour: Sequence[Segment]) -> str:
        steps = (
            f"..controls{at(rest[0])}and{at(rest[1])}..{at(rest[2])}"
            if rest[1:]
            else f"--{at(rest[0])}"
            for _, *rest in contour
        )
        return at(contour[0][0]) + "".join(steps) + "--cycle"

    path = " ".join(traced(contour) for outline in sign.outlines for contour in outline)
    return rf"{{\mathord{{\hbox{{\,\tikz[baseline=0pt,sharp corners]\fill[fill=.]{path};\,}}}}}}"
