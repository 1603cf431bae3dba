"""The methods of everything that can be drawn."""

from __future__ import annotations

import math
from abc import abstractmethod
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, final

from catlearn._system import StrPath, as_path, write_atomically
from catlearn.drawing.matplotlib_lock import lock_matplotlib
from catlearn.errors import InputError, LimitError, MissingExtraError

if TYPE_CHECKING:
    import graphviz

    from catlearn.diagram.wiring import Wiring
    from catlearn.drawing.figures.fit import Candidate
    from catlearn.drawing.layout.scene import Scene
    from catlearn.drawing.limits import Budget
    from catlearn.drawing.options import Style

FORMATS = (".svg", ".png", ".pdf", ".tex", ".dot", ".html", ".drawio")
NOTEBOOK_WIDTH = 760


class _Shown:
    """What a notebook asks for."""

    __slots__ = ()

    @abstractmethod
    def _repr_svg_(self) -> str: ...

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        from catlearn.drawing.formats.svg import as_image

        svg = self._repr_svg_()
        return {"image/svg+xml": svg, "text/html": as_image(svg, "String diagram")}


class Pictured(_Shown):
    """Each method takes the keywords of `draw`. Importing the rest waits, for start-up time."""

    __slots__ = ()

    @abstractmethod
    def _scene(self, style: Style, budget: Budget) -> Scene:
        """Its picture."""

    @abstractmethod
    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        """Add its nodes, with names that start with `prefix`, and its edges."""

    @abstractmethod
    def _summary(self, style: Style) -> Scene:
        """What a notebook shows when the picture is too large. It takes no time."""

    def _wirings(self) -> list[Wiring]:
        """The diagrams that patterns are about."""
        return []

    def _figure_style(self) -> Style:
        """What a figure of it takes for the options that are left open."""
        from catlearn.drawing.options import Style

        return Style(compact=True)

    def _candidates(self, style: Style, asked: dict[str, Any]) -> list[Candidate]:
        from catlearn.drawing.figures.fit import Candidate

        return [Candidate(self, 1, "down", wraps=True)]

    def figure(
        self, width: float | str, height: float | str | None = None, **style: Any
    ) -> Drawing:
        """A picture that fits this space with no text under 7 points, or a refusal.

        A length is points, or text such as "3.3in" or "84mm". It folds repeats, hides plumbing,
        labels by kind, and chooses what to open and which way to run. Any keyword of `draw` takes
        over that choice.
        """
        from catlearn.drawing.figures.fit import fit_figure
        from catlearn.drawing.options import points

        space = points(width, "width"), math.inf if height is None else points(height, "height")
        checked = self._style(style, self._figure_style())
        return Drawing(*fit_figure(self._candidates(checked, style), checked, style, *space))

    def draw(self, path: StrPath | None = None, **style: Any) -> Drawing:
        """The picture, which a notebook shows. It is also written to `path`, if one is given.

        The suffix chooses the format: .svg, .png, .pdf, .tex (TikZ), .dot, .html (a page to
        explore) or .drawio. Keywords that name boxes take patterns, as `paths` does. They are:

        direction: "right", "down", "left" or "up".
        depth: how many levels of named blocks to open, a list of patterns, or None for all.
        params: False hides parameter wires, and "all" names each one however many there are.
        types: write each wire's type beside it.
        opened: show a learner's I, U and r, or a lens's get and put, as boxes. With True
            the way back runs under the forward pass, and with "flat" after it.
        tidy: False keeps every copy as it was written, with its branches in order.
        inputs, outputs: a name for each wire at the edge of the picture.
        labels: other text for boxes and parameters, as in {"sigmoid": "σ"}, or "kind".
        colors: colours for boxes, as in {"dense": "gold"}, or "kind", which `legend` explains.
        shapes: for boxes, "box", "circle", "triangle", "black dot" or "white dot".
        fold: draw a run of equal blocks once.
        hide, highlight: patterns. `hide` also takes "plumbing".
        group: for each name, the patterns of the boxes to draw as one.
        beside: two blocks to draw as neighbouring towers.
        show: counts to write on boxes, "params" and "flops".
        dims: names for lengths on wires, as in {768: "d"}.
        font: "sans", "serif", "math" or "document".
        scale: a factor on every length.
        theme: "light", "dark" or "print".
        transparent: leave out the background.
        wrap: break a long picture into rows of about this many points.
        dpi: the resolution of a PNG.
        """
        return Drawing(self, self._style(style))._written(path)

    def to_svg(self, **style: Any) -> str:
        """The picture as SVG."""
        return Drawing(self, self._style(style))._repr_svg_()

    def to_tikz(self, **style: Any) -> str:
        r"""The picture as a ``tikzpicture``, which needs only ``\usepackage{tikz}``."""
        return Drawing(self, self._style(style))._content(".tex").decode()

    def to_graphviz(self, **style: Any) -> graphviz.Digraph:
        """The diagram as a graph with ports, for Graphviz to lay out and draw in its own way."""
        return _as_graph(self, self._style(style))

    def to_dot(self, **style: Any) -> str:
        """The source of `to_graphviz`."""
        return str(self.to_graphviz(**style).source)

    def _style(self, options: dict[str, Any], usual: Style | None = None) -> Style:
        from catlearn.drawing.options import read_style
        from catlearn.drawing.places import check_patterns

        style = read_style(options, usual)
        if style.is_outlined or style.highlight or isinstance(style.depth, frozenset):
            check_patterns(self._wirings(), style)
        return style

    def _repr_svg_(self) -> str:
        from catlearn.drawing.formats.svg import to_svg
        from catlearn.drawing.limits import Budget

        style = self._style({"wrap": NOTEBOOK_WIDTH})
        try:
            return to_svg(self._scene(style, Budget(automatic=True)))
        except LimitError:
            return self._unasked_figure() or to_svg(self._summary(style))

    def _unasked_figure(self) -> str | None:
        return None


@final
class Drawing(_Shown):
    """What `draw` returns: a picture in one style, which a notebook shows and `save` writes."""

    __slots__ = ("_scene", "_style", "_subject")

    def __init__(self, subject: Pictured, style: Style, scene: Scene | None = None) -> None:
        self._subject, self._style, self._scene = subject, style, scene

    def save(self, path: StrPath) -> None:
        """Write the picture in the format that the suffix of `path` names."""
        suffix = as_path(path).suffix.lower()
        if suffix not in FORMATS:
            raise InputError(
                f"Cannot tell the format of {str(path)!r}. End its name with "
                f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}."
            )
        write_atomically(path, self._content(suffix))

    def explore(self) -> Page:
        """The page that ``save("name.html")`` writes, for a notebook to show."""
        return Page(self._content(".html").decode())

    def _written(self, path: StrPath | None) -> Drawing:
        if path is None:
            self._laid_out()
        else:
            self.save(path)
        return self

    def _content(self, suffix: str) -> bytes:
        if suffix == ".dot":
            return str(_as_graph(self._subject, self._style).source).encode()
        if suffix == ".svg":
            return self._repr_svg_().encode()
        if suffix == ".html":
            from catlearn.drawing.explorer import to_html

            return to_html(self._laid_out(), self._subject._wirings(), self._style).encode()
        if suffix == ".drawio":
            from catlearn.drawing.formats.drawio import to_drawio

            return to_drawio(self._laid_out()).encode()
        if suffix == ".tex":
            from catlearn.drawing.formats.tikz import to_tikz

            return to_tikz(self._laid_out()).encode()
        if not find_spec("matplotlib"):
            raise MissingExtraError(
                f"Writing {suffix} needs matplotlib, which is missing here, as it is in a browser. "
                "Write .svg or .tex, or install it with `pip install matplotlib`."
            )
        with lock_matplotlib():
            from catlearn.drawing.formats.canvas import to_bytes

        return to_bytes(self._laid_out(), suffix[1:], self._style.dpi)

    def _laid_out(self) -> Scene:
        from catlearn.drawing.figures.fit import finish_scene
        from catlearn.drawing.limits import Budget

        self._scene = self._scene or finish_scene(self._subject, self._style, Budget())
        return self._scene

    def _repr_svg_(self) -> str:
        from catlearn.drawing.formats.svg import to_svg

        return to_svg(self._laid_out())

    def __repr__(self) -> str:
        return '<Drawing: a notebook shows it, and .save("name.svg") writes it>'


@final
class Page:
    """A page to explore, as a notebook shows it."""

    def __init__(self, html: str) -> None:
        self._html = html

    def _repr_html_(self) -> str:
        from catlearn.drawing.explorer import framed

        return framed(self._html)

    def __repr__(self) -> str:
        return '<Page: a notebook shows it, and draw("name.html") writes it>'


def _as_graph(subject: Pictured, style: Style) -> graphviz.Digraph:
    from catlearn.drawing.formats.dot import new_graph

    graph = new_graph(style)
    subject._add_to_graphviz(graph, style, "n")
    return graph
