"""The pictures of a learning step.

A *moment* is one event of the step, such as the forward pass through a box. A *frame* is the
picture at one moment, and the *film* is the layout that all frames share.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, final

from catlearn.drawing.drawable import Drawable
from catlearn.drawing.layout.labels import typeset
from catlearn.drawing.layout.scene import LINE, Scene
from catlearn.drawing.layout.scene_builder import scene_of
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.picture import Options, Picture
from catlearn.drawing.places import Address
from catlearn.drawing.player.record import Recording
from catlearn.drawing.player.shown import ShownDiagram
from catlearn.drawing.player.tooltips import summarise_value
from catlearn.errors import InputError
from catlearn.notation.printers import to_math_signs

if TYPE_CHECKING:
    import graphviz

ACTIVE_WEIGHT = 2.2 * LINE


class Moment(NamedTuple):
    """What one frame adds: values on `wires`, going forward or back, made by the box at `step`."""

    caption: str
    wires: list[Address]
    backward: bool = False
    step: Address | None = None


def moments_of(diagram: ShownDiagram) -> list[Moment]:
    """Return the moments of a step: the input, each box forward, the target, and each box back.

    A box is left out in a direction in which it sends nothing.
    """
    totals, seen = Counter(box.name for box in diagram.boxes), Counter[str]()
    ahead, back = [], []
    for box in diagram.boxes:
        seen[box.name] += 1
        name = box.name + (f" no. {seen[box.name]}" if totals[box.name] > 1 else "")
        ahead.append(Moment(f"Forward through {name}", box.targets, False, box.step))
        back.append(Moment(f"Back through {name}", box.sources, True, box.step))
    first = Moment("The input and the parameters", diagram.sources)
    turn = Moment("The target arrives", diagram.outputs, True)
    moments = [first, *ahead, turn, *reversed(back)]
    return [moment for moment in moments if moment.wires or not moment.step]


@final
class Film:
    """The pictures of one step. Every wire has room for its longest note, so nothing moves."""

    def __init__(self, diagram: ShownDiagram, recording: Recording) -> None:
        self.diagram = diagram
        self.moments = moments_of(diagram)
        self._values, self._requests, self._gradients = (
            {wire: to_math_signs(summarise_value(value)) for wire, value in part.items()}
            for part in recording
        )
        self._layout: tuple[Style, Scene] | None = None

    def scene(self, style: Style, until: int | None, gradients: bool) -> Scene:
        """Return the picture at moment `until`, or for None the whole step with no highlight.

        With `gradients`, the backward wires show gradients in place of requests.
        """
        if self._layout is None or self._layout[0] != style:
            self._layout = style, self._lay_out(style)
        _, scene = self._layout
        moments = self.moments if until is None else self.moments[: until + 1]
        known = {(wire, moment.backward) for moment in moments for wire in moment.wires}
        back = self._gradients if gradients else self._requests
        texts = [
            text._replace(text=back.get(text.wire or (), "?")) if text.backward else text
            for text in scene.texts
            if text.role != "note" or (text.wire, text.backward) in known
        ]
        if until is None:
            return replace(scene, texts=texts)
        now = moments[-1]
        colour = scene.theme.backward if now.backward else scene.theme.parameter
        shapes = [
            shape._replace(edge=colour) if now.step and shape.step == now.step else shape
            for shape in scene.shapes
        ]
        strands = [
            strand._replace(weight=ACTIVE_WEIGHT)
            if strand.wire in now.wires and strand.backward == now.backward
            else strand
            for strand in scene.strands
        ]
        return replace(scene, texts=texts, shapes=shapes, strands=strands)

    def _lay_out(self, style: Style) -> Scene:
        if style.depth or style.opened:
            raise InputError("A frame shows the boxes of its trace. Give depth= to trace instead.")

        def notes(wire: Address) -> tuple[str, str]:
            choices = self._requests[wire], self._gradients.get(wire, "?")
            return self._values[wire], max(choices, key=lambda note: typeset(note).extent.real)

        opened = style.replace(depth=None, tidy=False)
        return scene_of(self.diagram.picture, opened, two_way=True, notes=notes)


@final
class Frame(Picture, Drawable):
    """The picture of one moment of a learning step, as `Trace.frames` returns it.

    It shows the values known so far, and highlights the box and the wires that are active. `draw`,
    `to_svg` and `to_tikz` work as they do on a morphism. It has no DOT form, and its depth is the
    one that was given to `trace`.
    """

    __slots__ = ("_film", "_gradients", "_number", "_options")

    def __init__(self, film: Film, number: int, gradients: bool, options: dict[str, Any]) -> None:
        self._film, self._number, self._gradients, self._options = film, number, gradients, options

    @property
    def caption(self) -> str:
        """What happens in this frame, such as "Forward through lin"."""
        return self._film.moments[self._number].caption

    def _style(self, options: Options, usual: Style | None = None) -> Style:
        return super()._style({**self._options, **options}, usual)

    def _scene(self, style: Style, budget: Budget) -> Scene:
        return self._film.scene(style, self._number, self._gradients)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        raise InputError("A frame has no DOT form. Write it as .svg, .png, .pdf or .tex.")

    def _summary(self, style: Style) -> Scene:
        return self._scene(style, Budget())

    def __repr__(self) -> str:
        return f"<Frame {self._number}: {self.caption}>"
