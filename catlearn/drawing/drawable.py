"""The public methods of things that can be drawn, other than morphisms.

The rest of this package takes long to import. So a drawable thing only has to return its
`Picture`, which it imports when it is first drawn.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from catlearn._system import StrPath
from catlearn.drawing.options import DrawOptions, document_options

if TYPE_CHECKING:
    import graphviz

    from catlearn.drawing.picture import Drawing, Picture


class Drawable:
    """Something that can be drawn as a morphism can."""

    __slots__ = ()

    def _picture(self) -> Picture:
        raise NotImplementedError

    @document_options
    def draw(self, path: StrPath | None = None, **options: Unpack[DrawOptions]) -> Drawing:
        """Return the picture, which a notebook shows, and write it to `path` if one is given.

        Args:
            path: The file to write. Its suffix chooses the format: .svg, .png, .pdf, .tex (TikZ),
                .dot, .html (a page to explore) or .drawio.
            **options: The keywords below. Those that name boxes take patterns, as `paths` does.

        Raises:
            LimitError: The picture would have too many boxes or wires.
        """
        return self._picture()._draw(path, options)

    @document_options
    def figure(
        self, width: float | str, height: float | str | None = None, **options: Unpack[DrawOptions]
    ) -> Drawing:
        """Return a picture that fits a space on a page, with no text under 7 points.

        Args:
            width: The width in points, or as text such as "3.3in" or "84mm".
            height: The height, likewise. By default it is as high as it needs to be.
            **options: The keywords below. Each takes over a choice that the figure would make.

        Raises:
            LimitError: It does not fit. The message gives a size that does.
        """
        return self._picture()._figure(width, height, options)

    def to_svg(self, **options: Unpack[DrawOptions]) -> str:
        """Return the picture as SVG. The `options` are those of `draw`."""
        return self._picture()._text(".svg", options)

    def to_tikz(self, **options: Unpack[DrawOptions]) -> str:
        """Return the picture as a ``tikzpicture``. The `options` are those of `draw`."""
        return self._picture()._text(".tex", options)

    def to_dot(self, **options: Unpack[DrawOptions]) -> str:
        """Return the source of `to_graphviz`. The `options` are those of `draw`."""
        return self._picture()._text(".dot", options)

    def to_graphviz(self, **options: Unpack[DrawOptions]) -> graphviz.Digraph:
        """Return a graph for Graphviz to draw in its own way. The `options` are those of `draw`."""
        return self._picture()._graphviz(options)

    def _repr_svg_(self) -> str:
        return self._picture()._notebook_svg()

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return self._picture()._notebook_bundle()
