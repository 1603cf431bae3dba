"""The methods of everything that can be drawn."""

from __future__ import annotations

from abc import abstractmethod
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, final

from catlearn._system import StrPath, as_path, write_atomically
from catlearn.drawing.matplotlib_lock import using_matplotlib
from catlearn.errors import InputError, LimitError, MissingExtraError

if TYPE_CHECKING:
    import graphviz

    from catlearn.drawing.layout.scene import Scene
    from catlearn.drawing.limits import Budget
    from catlearn.drawing.style import Style

FORMATS = (".svg", ".png", ".pdf", ".tex", ".dot")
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

    def draw(self, path: StrPath | None = None, **style: Any) -> Drawing:
        """The picture, which a notebook shows. It is also written to `path`, if one is given.

        The suffix chooses the format: .svg, .png, .pdf, .tex (TikZ) or .dot. The keywords are:

        direction: "right" or "down".
        depth: how many levels of named blocks to open, a list of their names, or None for all.
        params: False hides parameter wires, and "all" names each one however many there are.
        types: write each wire's type beside it.
        opened: show a learner's I, U and r, or a lens's get and put, as boxes. With True
            the way back runs under the forward pass, and with "flat" after it.
        tidy: False keeps every copy as it was written, with its branches in order.
        inputs, outputs: a name for each wire at the edge of the picture.
        labels: other text for boxes and parameters, by name, as in {"sigmoid": "σ"}.
        colors: colours for boxes, by name, as in {"dense": "gold"}.
        theme: "light", "dark" or "print".
        transparent: leave out the background.
        wrap: break a long picture into rows of about this many points.
        dpi: the resolution of a PNG.
        """
        drawing = Drawing(self, self._style(style))
        if path is None:
            drawing._laid_out()
        else:
            drawing.save(path)
        return drawing

    def to_svg(self, **style: Any) -> str:
        """The picture as SVG."""
        return Drawing(self, self._style(style))._repr_svg_()

    def to_tikz(self, **style: Any) -> str:
        r"""The picture as a ``tikzpicture``, which needs only ``\usepackage{tikz}``."""
        return Drawing(self, self._style(style))._content(".tex").decode()

    def to_graphviz(self, **style: Any) -> graphviz.Digraph:
        """The diagram as a graph with ports, for Graphviz to lay out and draw in its own way."""
        return self._graphviz(self._style(style))

    def to_dot(self, **style: Any) -> str:
        """The source of `to_graphviz`."""
        return str(self.to_graphviz(**style).source)

    def _graphviz(self, style: Style) -> graphviz.Digraph:
        from catlearn.drawing.formats.dot import new_graph

        graph = new_graph(style)
        self._add_to_graphviz(graph, style, "n")
        return graph

    def _style(self, options: dict[str, Any]) -> Style:
        from catlearn.drawing.style import read_style

        return read_style(options)

    def _repr_svg_(self) -> str:
        from catlearn.drawing.formats.svg import to_svg
        from catlearn.drawing.limits import Budget

        style = self._style({"wrap": NOTEBOOK_WIDTH})
        try:
            return to_svg(self._scene(style, Budget(automatic=True)))
        except LimitError:
            return to_svg(self._summary(style))


@final
class Drawing(_Shown):
    """What `draw` returns: a picture in one style, which a notebook shows and `save` writes."""

    __slots__ = ("_scene", "_style", "_subject")

    def __init__(self, subject: Pictured, style: Style) -> None:
        self._subject, self._style = subject, style
        self._scene: Scene | None = None

    def save(self, path: StrPath) -> None:
        """Write the picture in the format that the suffix of `path` names."""
        suffix = as_path(path).suffix.lower()
        if suffix not in FORMATS:
            raise InputError(
                f"Cannot tell the format of {str(path)!r}. End its name with "
                f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}."
            )
        write_atomically(path, self._content(suffix))

    def _content(self, suffix: str) -> bytes:
        if suffix == ".dot":
            return str(self._subject._graphviz(self._style).source).encode()
        if suffix == ".svg":
            return self._repr_svg_().encode()
        if suffix == ".tex":
            from catlearn.drawing.formats.tikz import to_tikz

            return to_tikz(self._laid_out()).encode()
        if not find_spec("matplotlib"):
            raise MissingExtraError(
                f"Writing {suffix} needs matplotlib, which is missing here, as it is in a browser. "
                "Write .svg or .tex, or install it with `pip install matplotlib`."
            )
        with using_matplotlib():
            from catlearn.drawing.formats.canvas import to_bytes

        return to_bytes(self._laid_out(), suffix[1:], self._style.dpi)

    def _laid_out(self) -> Scene:
        from catlearn.drawing.limits import Budget

        self._scene = self._scene or self._subject._scene(self._style, Budget())
        return self._scene

    def _repr_svg_(self) -> str:
        from catlearn.drawing.formats.svg import to_svg

        return to_svg(self._laid_out())

    def __repr__(self) -> str:
        return '<Drawing: a notebook shows it, and .save("name.svg") writes it>'
