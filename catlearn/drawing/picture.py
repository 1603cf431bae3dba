"""`Picture`, which is what the drawing code needs of a subject, and what `draw` returns."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, final

import graphviz

from catlearn._pickles import FormerRecord, keep_former_names
from catlearn._system import StrPath, as_path, pause_gc, write_atomically
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.explorer import to_html, wrap_in_iframe
from catlearn.drawing.figures.fit import Candidate, finish_scene, fit_figure
from catlearn.drawing.figures.outline import list_candidates
from catlearn.drawing.formats.dot import new_graph
from catlearn.drawing.formats.drawio import to_drawio
from catlearn.drawing.formats.svg import as_image, to_svg
from catlearn.drawing.formats.tikz import to_tikz
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.limits import NOTEBOOK_WIDTH, Budget
from catlearn.drawing.looks import with_conventions
from catlearn.drawing.matplotlib_lock import lock_matplotlib
from catlearn.drawing.option_readers import read_length
from catlearn.drawing.options import Style, read_style
from catlearn.drawing.places import check_patterns
from catlearn.errors import InputError, KindError, LimitError, MissingExtraError

FORMATS = (".svg", ".png", ".pdf", ".tex", ".dot", ".html", ".drawio")

Options = Mapping[str, Any]  # a user's keywords, not yet checked


class Picture:
    """A subject that can lay itself out. A subclass defines the first three methods."""

    __slots__ = ()

    @abstractmethod
    def _scene(self, style: Style, budget: Budget) -> Scene:
        """Lay the subject out, and spend from `budget` for each box and wire."""

    @abstractmethod
    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        """Add the subject's nodes, with names that start with `prefix`, and its edges."""

    @abstractmethod
    def _summary(self, style: Style) -> Scene:
        """Return, at once, what a notebook shows when the subject is too large to draw."""

    def _wirings(self) -> list[Wiring]:
        """Return the diagrams in which the options' patterns are looked up."""
        return []

    def _free_wirings(self) -> list[Wiring]:
        """Return its diagrams of `Free`, but for any that is far too large to draw."""
        return []

    def _figure_style(self) -> Style:
        """Return what a figure takes for the options that the user leaves open."""
        return Style(compact=True)

    def _candidates(self, style: Style, asked: Options) -> list[Candidate]:
        """Return the versions of the subject that a figure chooses among."""
        return [Candidate(self, 1, "down", wraps=True)]

    def _style(self, options: Options, usual: Style | None = None) -> Style:
        """Check a user's keywords, and fill in the rest from `usual`."""
        style = read_style(options, usual)
        names_boxes = style.is_outlined or style.highlight or style.notes
        if names_boxes or isinstance(style.depth, frozenset):
            check_patterns(self._wirings(), style)
        return with_conventions(style, self._free_wirings())

    def _notebook_svg(self) -> str:
        """Return what a notebook shows unasked, which is never refused for its size."""
        style = self._style({"wrap": NOTEBOOK_WIDTH})
        try:
            return to_svg(self._scene(style, Budget(automatic=True)))
        except LimitError:
            return self._stand_in_svg(style)

    def _stand_in_svg(self, style: Style) -> str:
        return to_svg(self._summary(style))

    # The rest is what `draw` and its kin call.

    def _picture(self) -> Picture:
        return self

    def _draw(self, path: StrPath | None, options: Options) -> Drawing:
        drawing = Drawing(self, self._style(options))
        if path is None:
            drawing._laid_out()  # so that a refusal comes now, and not when it is shown
        else:
            drawing.save(path)
        return drawing

    def _figure(
        self, width: float | str, height: float | str | None, options: Options, baseline: Any = None
    ) -> Drawing:
        wide = read_length("width", width)
        high = math.inf if height is None else read_length("height", height)
        with pause_gc():
            if baseline is None:
                style = self._style(options, self._figure_style())
                candidates = self._candidates(style, options)
            else:
                style, candidates = self._comparisons(baseline, options)
            return Drawing(*fit_figure(candidates, style, options, wide, high))

    def _comparisons(self, baseline: Any, options: Options) -> tuple[Style, list[Candidate]]:
        """Return the style and the versions of a figure of `baseline` beside this subject."""
        raise KindError("Only the figure of a morphism takes a baseline.")

    def _text(self, suffix: str, options: Options) -> str:
        return Drawing(self, self._style(options))._text(suffix)

    def _graphviz(self, options: Options) -> graphviz.Digraph:
        return _as_graph(self, self._style(options))

    def _notebook_bundle(self) -> dict[str, str]:
        return _bundle(self._notebook_svg())


@final
class Drawing:
    """What `draw` returns: a picture in one style, which a notebook shows and `save` writes."""

    __slots__ = ("_scene", "_style", "_subject")

    def __init__(self, subject: Any, style: Style, scene: Scene | None = None) -> None:
        self._subject, self._style, self._scene = subject, style, scene

    def save(self, path: StrPath) -> None:
        """Write the picture in the format that the suffix of `path` names.

        Args:
            path: A name that ends in .svg, .png, .pdf, .tex, .dot, .html or .drawio.

        Raises:
            InputError: The suffix is none of those.
            FileError: The file cannot be written. An old file of that name is left whole.
        """
        suffix = as_path(path).suffix.lower()
        if suffix not in FORMATS:
            raise InputError(
                f"Cannot tell the format of {str(path)!r}. End its name with "
                f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}."
            )
        content = self._image(suffix) if suffix in (".png", ".pdf") else self._text(suffix)
        write_atomically(path, content)

    def explore(self) -> Page:
        """Return the page that ``save("name.html")`` writes, for a notebook to show."""
        return Page(self._text(".html"))

    def _text(self, suffix: str) -> str:
        if suffix == ".dot":
            return str(_as_graph(self._subject, self._style).source)
        if suffix == ".html":
            return to_html(self._laid_out(), self._subject._wirings(), self._style)
        return {".svg": to_svg, ".tex": to_tikz, ".drawio": to_drawio}[suffix](self._laid_out())

    def _image(self, suffix: str) -> bytes:
        if not find_spec("matplotlib"):
            raise MissingExtraError(
                f"Writing {suffix} needs matplotlib, which is missing here, as it is in a browser. "
                "Write .svg or .tex, or install it with `pip install matplotlib`."
            )
        with lock_matplotlib():
            from catlearn.drawing.formats.canvas import to_bytes  # which imports matplotlib
        return to_bytes(self._laid_out(), suffix[1:], self._style.dpi)

    def _laid_out(self) -> Scene:
        self._scene = self._scene or finish_scene(self._subject, self._style, Budget())
        return self._scene

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        _, slots = state
        subject = slots["_subject"]  # in an older pickle, the thing itself and not its picture
        self._style, self._scene = slots["_style"], slots["_scene"]
        if isinstance(subject, FormerRecord):  # an outline of a release, which is made anew
            former = vars(subject)
            wiring = former["view"].tree.wiring
            subject = _redo_outline(wiring, self._style, former["two_way"], self._scene)
        self._subject = subject._picture() if hasattr(subject, "_picture") else subject

    def _repr_svg_(self) -> str:
        return self._text(".svg")

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return _bundle(self._repr_svg_())

    def __repr__(self) -> str:
        return '<Drawing: a notebook shows it, and .save("name.svg") writes it>'


@final
class Page:
    """A page to explore, as a notebook shows it."""

    def __init__(self, html: str) -> None:
        self._html = html

    def _repr_html_(self) -> str:
        return wrap_in_iframe(self._html)

    def __repr__(self) -> str:
        return '<Page: a notebook shows it, and draw("name.html") writes it>'


def _redo_outline(wiring: Wiring, style: Style, two_way: bool, scene: Scene | None) -> Any:
    """Return the outline of `wiring` whose number of boxes is nearest to that in `scene`."""
    count = (
        sum(shape.kind != "frame" and bool(shape.label) for shape in scene.shapes) if scene else 0
    )
    choices = list_candidates(wiring, style, (), two_way)
    return min(choices, key=lambda each: abs(each.size - count)).subject


def _as_graph(subject: Picture, style: Style) -> graphviz.Digraph:
    graph = new_graph(style)
    subject._add_to_graphviz(graph, style, "n")
    return graph


def _bundle(svg: str) -> dict[str, str]:
    return {"image/svg+xml": svg, "text/html": as_image(svg, "String diagram")}


keep_former_names(__name__)
