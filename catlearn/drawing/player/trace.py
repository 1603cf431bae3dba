"""`Trace`, the record of one learning step that `Learn.trace` returns."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, final

from catlearn._system import StrPath, as_path, write_atomically
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.formats.html import as_json_element, as_page
from catlearn.drawing.formats.svg import as_image, format_address, to_svg
from catlearn.drawing.limits import NOTEBOOK_WIDTH
from catlearn.drawing.options import read_style
from catlearn.drawing.player.frames import ACTIVE_WEIGHT, Film, Frame
from catlearn.drawing.player.record import record_step
from catlearn.drawing.player.shown import ShownBox, ShownDiagram
from catlearn.drawing.player.table import Table, table_of
from catlearn.drawing.player.tooltips import explain_box
from catlearn.errors import InputError, pluralise
from catlearn.notation import printers

_PAGE_STYLE = "body { font-family: system-ui, sans-serif }"


@final
class Trace:
    """One learning step, recorded wire by wire, as `Learn.trace` returns it.

    A notebook plays it on the diagram: values run forward, and requests come back.

    >>> import sympy as sp
    >>> from catlearn import L, Para
    >>> p, a = sp.symbols("p a", real=True)
    >>> lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
    >>> L(0.1)(lin >> lin).trace((2, 3), 1, 5).table()
    wire       value  request  gradient
    p_1        2      17/10    3
    p_2        3      14/5     2
    input      1      -5       6
    after lin  2      -1       3
    output     6      5        1
    """

    def __init__(
        self, learner: Wiring, given: Sequence[Array], depth: object, options: dict[str, Any]
    ) -> None:
        self._options = {"wrap": NOTEBOOK_WIDTH} | options
        self._style = read_style(self._options)
        self._diagram = ShownDiagram(learner, read_style({"depth": depth}).depth)
        self._recording = record_step(self._diagram, given)
        self._film = Film(self._diagram, self._recording)

    def table(self) -> Table:
        """Return a table with the `value`, `request` and `gradient` on each `wire`, in full."""
        return table_of(self._diagram, self._recording)

    def frames(self, *, gradients: bool = False) -> list[Frame]:
        """Return a picture of each moment of the step, for slides.

        Args:
            gradients: Whether the backward wires show gradients in place of requests.

        Returns:
            The frames in order: the input, each box forward, the target, and each box back. All
            have the same layout, so nothing moves from one to the next.
        """
        count = len(self._film.moments)
        return [Frame(self._film, number, gradients, self._options) for number in range(count)]

    def to_html(self) -> str:
        """Return the player as an HTML fragment that needs no network.

        Where scripts do not run, it shows one picture of the whole step.
        """
        scenes = [self._film.scene(self._style, None, gradients) for gradients in (False, True)]
        pictures, theme = list(map(to_svg, scenes)), self._style.palette
        data = {
            "pictures": pictures if self._recording.gradients else pictures[:1],
            "moments": [
                {
                    "caption": moment.caption,
                    "wires": list(map(format_address, moment.wires)),
                    "backward": moment.backward,
                    "step": moment.step and format_address(moment.step),
                }
                for moment in self._film.moments
            ],
            "boxes": {format_address(box.step): self._tooltip(box) for box in self._diagram.boxes},
            "theme": theme._asdict() | {"weight": ACTIVE_WEIGHT},
        }
        player = files(__package__).joinpath("player.js").read_text(encoding="utf-8")
        return (
            f'<div class="catlearn-trace">{as_image(pictures[0], "One learning step")}'
            f"{as_json_element(data)}<script>{player}</script></div>"
        )

    def _tooltip(self, box: ShownBox) -> dict[str, list[str]]:
        working = explain_box(box, self._diagram, self._recording)._asdict()
        return {part: list(map(printers.to_html, lines)) for part, lines in working.items()}

    def save(self, path: StrPath) -> None:
        """Write the player as an HTML page of its own.

        Args:
            path: A name that ends in .html or .htm.

        Raises:
            InputError: The name ends in something else.
            FileError: The file cannot be written.
        """
        if as_path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(
                f"A trace is saved as .html, unlike {str(path)!r}. For a picture, write "
                'trace.frames()[-1].draw("step.svg").'
            )
        write_atomically(path, as_page("One learning step", self.to_html(), _PAGE_STYLE))

    _repr_html_ = to_html

    def __repr__(self) -> str:
        return f"<Trace of {pluralise(len(self._film.moments), 'frame')}>\n{self.table()}"
