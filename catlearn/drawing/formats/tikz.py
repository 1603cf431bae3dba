"""A scene as editable TikZ: colours and styles come first, and wires end on named nodes."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import final

from catlearn.drawing.layout.curves import Segment
from catlearn.drawing.layout.labels import lines_of, split_label
from catlearn.drawing.layout.mathematics import typeset_formula
from catlearn.drawing.layout.scene import (
    CORNER,
    DASHES,
    LINE,
    SMALL_SIZE,
    Scene,
    Shape,
    Strand,
    Text,
    length_text,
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
_SPIDERS = {"spider": f"circle, draw=clInk, fill=clInk, line width={LINE}pt"}
_FAMILIES = {"sans": r"\sffamily", "serif": r"\rmfamily", "math": r"\rmfamily", "document": ""}
_USUAL_INK = {"title": "faint", "type": "faint", "parameter": "parameter"}


def to_tikz(scene: Scene) -> str:
    """Return the scene as a `tikzpicture`. Raises `LimitError` if it is too large for TeX."""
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
    """Writes one scene. Each node is named after its label and a count, such as `dense-1`."""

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
        """Return the whole text. The body is made first, as it adds the colours to define."""
        scene = self._scene
        shapes = list(zip(self._names, scene.shapes, strict=True))
        paper = (
            r"\path" if scene.transparent or scene.theme.paper == "#ffffff" else r"\fill[clPaper]"
        )
        body = [f"{paper} (0,0) rectangle {_point(scene.extent)};"]
        body += [self._frame(*each) for each in shapes if each[1].kind == "frame"]
        # Nodes must exist before wires can refer to them, so the wires go on a lower layer.
        body += [r"\begin{pgfonlayer}{nodes}"]
        body += ["  " + self._node(*each) for each in shapes if each[1].kind != "frame"]
        body += [r"\end{pgfonlayer}", *map(self._strand, scene.strands)]
        body += map(self._text, scene.texts)
        styles = dict(_STYLES)
        if any(shape.opaque for shape in scene.shapes):
            styles |= _OPAQUE
        if any(shape.kind in ("circle", "triangle") for shape in scene.shapes):
            styles |= _SPOTS
        if any(shape.kind == "spider" for shape in scene.shapes):
            styles |= _SPIDERS
        styles = {name: self._adapt_style(style) for name, style in styles.items()}
        settings = [
            self._adapt_style(r"x=1pt, y=-1pt, font=\sffamily\normalsize, text=clInk"),
            f"baseline=-{length_text(scene.axis + 2.5)}pt",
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
            *(definition + "%" for definition in tex.definitions(body, _draw_sign)),
            r"\begin{tikzpicture}[",
            *(f"  {setting}," for setting in settings),
            "]",
            *(f"  {line}" for line in body),
            r"\end{tikzpicture}\endgroup",
        ]
        return "\n".join(lines) + "\n"

    def _adapt_style(self, style: str) -> str:
        """Return the TikZ options `style`, changed to the scene's scale and font."""
        scene = self._scene
        style = style.replace(r"\sffamily", _FAMILIES[scene.font])
        if scene.scale == 1:
            return style
        style = re.sub(
            r"(width|corners)=([\d.]+)",
            lambda m: f"{m[1]}={length_text(float(m[2]) * scene.scale)}",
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
                "\\" + name,
                rf"\fontsize{{{length_text(size)}}}{{{length_text(size * 1.15)}}}\selectfont",
            )
        return style

    def _colour_option(self, key: str, colour: str, usual: str) -> list[str]:
        """Return the option that sets `key` to `colour`, or none if that is the `usual` one.

        A colour that has no name yet is given one, and is recorded for definition.
        """
        if colour == usual:
            return []
        known = (name for name, value in self._colours.items() if value == colour)
        name = next(known, f"cl{colour[1:].upper()}")
        self._colours[name] = colour
        return [f"{key}={name}"]

    def _frame(self, name: str, shape: Shape) -> str:
        options = [
            "frame",
            *self._colour_option("fill", shape.fill, self._theme.frame),
            *_size(shape),
        ]
        options += self._colour_option("draw", shape.edge, self._theme.faint)
        title = " " + self._text(shape.label) if shape.label else ""
        return rf"\node[{', '.join(options)}] ({name}) at {_point(shape.centre)} {{}};{title}"

    def _node(self, name: str, shape: Shape) -> str:
        """Return the commands that draw a shape other than a frame."""
        theme = self._theme
        style, fill = self._node_style(shape)
        options = [style, "opaque box"] if shape.opaque else [style]
        options += self._colour_option("fill", shape.fill, fill)
        options += self._colour_option("draw", shape.edge, theme.ink) + _size(shape)
        text = ""
        if shape.label:
            options += self._colour_option("text", shape.label.colour, theme.ink)
            text = _label(shape.label.text)
        at = _point(shape.centre)
        if shape.polygon:
            return self._polygon(name, shape, options)
        if shape.is_oblong:
            options += ["rectangle", f"rounded corners={length_text(shape.radius - 0.01)}pt"]
        if shape.kind == "triangle":
            paint = [option for option in options if not option.startswith(("minimum", "text"))]
            outline = " -- ".join(map(_point, shape.vertices))
            return (
                rf"\path[{', '.join(paint)}] {outline} -- cycle; \node ({name}) at {at} {{{text}}};"
            )
        if shape.is_round and shape.label:  # a label would make a circle grow
            inscription = self._inscription(shape.label)
            return rf"\node[{', '.join(options)}] ({name}) at {at} {{}}; {inscription}"
        return rf"\node[{', '.join(options)}] ({name}) at {at} {{{text}}};"

    def _polygon(self, name: str, shape: Shape, options: list[str]) -> str:
        """Return an unseen node for the wires to end on, and an outline that moves with it."""
        paint = [option for option in options if not option.startswith(("minimum", "text"))]
        size = [option for option in options if option.startswith("minimum")]
        outline = " -- ".join(map(_point, shape.polygon))
        drawn = (
            rf"\node[{', '.join(size)}] ({name}) at {_point(shape.centre)} {{}}; "
            rf"\path[{', '.join(paint)}, sharp corners, line join=round, shift={{({name})}}] "
            f"{outline} -- cycle;"
        )
        return f"{drawn} {self._inscription(shape.label)}" if shape.label else drawn

    def _inscription(self, label: Text) -> str:
        """Return a node of its own for the label of a shape."""
        options = self._colour_option("text", label.colour, self._theme.ink)
        colour = f"[{options[0]}]" if options else ""
        return rf"\node{colour} at {_point(label.centre)} {{{_label(label.text)}}};"

    def _node_style(self, shape: Shape) -> tuple[str, str]:
        """Return the name of the TikZ style of `shape`, and the fill that this style has."""
        theme = self._theme
        if shape.kind in ("circle", "triangle"):
            return "spot", theme.ink
        if shape.kind == "box" and shape.fill == theme.learned:
            return "learned box", theme.learned
        fills = {"box": theme.box, "sum": theme.paper, "zero": theme.paper, "neuron": theme.learned}
        return shape.kind, fills.get(shape.kind, theme.ink)

    def _strand(self, strand: Strand) -> str:
        """Return the commands that draw a wire and its arrow."""
        theme = self._theme
        if strand.backward:
            style, usual = "backward wire", theme.backward
        elif strand.parameter:
            style, usual = "parameter wire", theme.parameter
        else:
            style, usual = "wire", theme.ink
        options = [style, *self._colour_option("draw", strand.colour, usual)]
        if strand.weight != LINE * self._scene.scale:
            options.append(f"line width={length_text(strand.weight)}pt")
        steps = [self._anchored_point(strand.source, strand.path[0][0])]
        for k, (_, *handles, end) in enumerate(strand.path, 1):
            curve = f".. controls {' and '.join(map(_point, handles))} .." if handles else "--"
            steps += (
                curve,
                self._anchored_point(strand.target if k == len(strand.path) else None, end),
            )
        drawn = rf"\draw[{', '.join(options)}] {' '.join(steps)};"
        if strand.arrow:
            paint = ", ".join(["arrow", *self._colour_option("fill", strand.colour, theme.ink)])
            drawn += rf" \path[{paint}] {' -- '.join(map(_point, strand.arrowhead))} -- cycle;"
        return drawn

    def _anchored_point(self, index: int | None, point: complex) -> str:
        """Return `point` relative to the node of shape `index`, so that it moves with it."""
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
        options = [text.role, *self._colour_option("text", text.colour, usual)]
        place = text.centre
        if text.role == "title":
            options.append("anchor=west")
            place -= text.extent.real / 2
        return rf"\node[{', '.join(options)}] at {_point(place)} {{{_label(text.text)}}};"


def _label(text: str) -> str:
    """Return a label as LaTeX, with everything but its mathematics escaped."""
    lines = ("".join(_piece(*piece) for piece in split_label(line)) for line in lines_of(text))
    return r"\\".join(line or "{}" for line in lines)


def _piece(kind: str, text: str) -> str:
    if kind == "mathematics":
        escaped = re.sub(r"(?<!\\)([%#&])", r"\\\1", text).replace("^^", r"^{}^")
        return f"${tex.formula(escaped)}$"
    written = tex.verbatim(text)
    return rf"\textsubscript{{{written}}}" if kind == "subscript" else written


def _size(shape: Shape) -> list[str]:
    """Return the options for the size of a shape, and for its line width if it is highlighted."""
    width, height = length_text(shape.extent.real), length_text(shape.extent.imag)
    line = [f"line width={shape.weight}pt"] if shape.highlighted else []
    if shape.is_round and not shape.is_oblong:
        return [f"minimum size={width}pt", *line]
    return [f"minimum width={width}pt", f"minimum height={height}pt", *line]


def _point(point: complex) -> str:
    return f"({length_text(point.real)},{length_text(point.imag)})"


def _draw_sign(command: str) -> str | None:
    """Return LaTeX that draws the sign `command`, for a document whose packages lack it.

    Return None unless the sign consists of outlines alone.
    """
    sign = typeset_formula("\\" + command)
    if sign is None or sign.runs or not sign.outlines:
        return None

    def at(point: complex) -> str:
        return f"({point.real * 0.87:.3f}em,{-point.imag * 0.87:.3f}em)"

    def trace(contour: Sequence[Segment]) -> str:
        steps = (
            f"..controls{at(rest[0])}and{at(rest[1])}..{at(rest[2])}"
            if rest[1:]
            else f"--{at(rest[0])}"
            for _, *rest in contour
        )
        return at(contour[0][0]) + "".join(steps) + "--cycle"

    path = " ".join(trace(contour) for outline in sign.outlines for contour in outline)
    return rf"{{\mathord{{\hbox{{\,\tikz[baseline=0pt,sharp corners]\fill[fill=.]{path};\,}}}}}}"
