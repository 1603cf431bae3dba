"""What the explorer knows of a diagram: its blocks, their pictures, and facts about each step.

Blocks that differ only in their weights share a picture. Counts are taken in the whole diagram,
since only there can a block's own weights be told from those behind a value that it is handed.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import format_wires
from catlearn.diagram.wiring import Nested, Wiring, trampoline
from catlearn.drawing.figures.counts import count_flops, count_parameters, format_count
from catlearn.drawing.figures.fit import finish_scene
from catlearn.drawing.figures.outline import Outlined
from catlearn.drawing.figures.parts import Part, Tree
from catlearn.drawing.formats.svg import to_svg
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import PLUMBING, inside_of, places_in, plain_box
from catlearn.errors import LimitError, pluralise
from catlearn.primitives.linear import Constant

MAX_PICTURES = 2_000
_FEW_PARAMETERS = 8  # wires, past which a block's picture leaves them out


class _Step(NamedTuple):
    """A box or block within a block. `block` is the number of the block that it opens, if any."""

    name: str
    kind: str  # the class that it was imported from
    facts: tuple[str, ...]
    block: int | None


class _Block(NamedTuple):
    picture: int
    steps: tuple[_Step, ...]


@final
class Contents:
    """The different blocks and pictures of one diagram, each with a number."""

    def __init__(self, whole: Wiring, style: Style) -> None:
        # A pattern or a name that was given for the whole diagram does not apply inside a block.
        self._style = style.replace(
            depth=0,
            fold=True,
            wrap=None,
            scale=1,
            legend=False,
            inputs=None,
            outputs=None,
            hide=(PLUMBING,) if PLUMBING in style.hide else (),
            group={},
            highlight=(),
            beside=(),
            notes={},
        )
        tree = Tree(whole)
        self._pictures: list[dict[str, Any]] = []
        self._picture_numbers: dict[int, int] = {}  # by the id of a wiring
        self._add_pictures(whole)
        self._blocks: dict[_Block, int] = {}
        self._root = trampoline(self._add_block(tree, tree.root, whole))
        self._total = _format_parameters(tree, tree.root)

    def as_data(self) -> dict[str, Any]:
        """Return everything in the form that the page's script reads."""
        blocks = [
            {"picture": block.picture, "steps": [step._asdict() for step in block.steps]}
            for block in self._blocks
        ]
        return {
            "root": self._root,
            "blocks": blocks,
            "pictures": self._pictures,
            "total": self._total,
        }

    def _add_pictures(self, whole: Wiring) -> None:
        numbers: dict[Hashable, int] = {}
        for wiring in whole.nested():
            steps = ((box.name, self._look_of(box), sources) for box, sources, _ in wiring.steps)
            key = wiring.source_types, wiring.n_params, wiring.outputs, *steps
            if key not in numbers:
                numbers[key] = len(self._pictures)
                self._pictures.append(self._draw(wiring))
            self._picture_numbers[id(wiring)] = numbers[key]

    def _look_of(self, box: Box) -> Hashable:
        """Return a key that is equal for boxes that look alike, whatever weights they store."""
        if opened := inside_of(box):
            return self._picture_numbers[id(opened[1])]
        is_vector = type(box) is Constant and box.value.ndim < 2  # a matrix may be a mask
        is_stored = is_vector and box.name.isidentifier() and box.name != "constant"
        if is_stored or (box.role == "weight" and not box.sources):
            return box.name, box.targets
        return box

    def _draw(self, wiring: Wiring) -> dict[str, Any]:
        if len(self._pictures) >= MAX_PICTURES:
            raise LimitError(
                f"A page to explore has at most {MAX_PICTURES:,} different blocks. Draw one part "
                "at a time, with f.part(pattern)."
            )
        style = self._style
        if wiring.n_params > _FEW_PARAMETERS:
            style = style.replace(params=False, compact=True)
        try:
            two_way = any(step.box is not plain_box(step.box) for step in wiring.flat.steps)
            outline = Outlined.as_asked(wiring, style, two_way)
            if not outline.view.tree.root.children:  # it is all plumbing
                style = style.replace(hide=())
                outline = Outlined.as_asked(wiring, style, two_way)
            return picture_data(finish_scene(outline, style, Budget()))
        except LimitError as error:
            return {"refusal": str(error), "shapes": []}

    def _add_block(self, tree: Tree, parent: Part, inside: Wiring) -> Nested[int]:
        """Number the block `parent`, whose wiring is `inside`, and all the blocks within it."""
        parts, steps = {part.address[-1]: part for part in parent.children}, []
        for position, place in enumerate(places_in(inside, None)):
            box, number = place.box, None
            part = parts.get(position) or Part(box.name, place, [])  # a tree omits mere wiring
            if opened := inside_of(box):
                own = tree if part.children else Tree(opened[1])  # it also keeps loops closed
                number = yield self._add_block(own, part if own is tree else own.root, opened[1])
            if opened or part.leaves:
                steps.append(_Step(place.path, part.class_name, _facts_of(box, tree, part), number))
        block = _Block(self._picture_numbers[id(inside)], tuple(steps))
        return self._blocks.setdefault(block, len(self._blocks))


def picture_data(scene: Scene) -> dict[str, Any]:
    """Return the SVG of `scene`, and what each shape stands for, in the order of the SVG."""
    shapes = [
        {
            "paths": shape.paths,
            "label": " ".join(shape.label.text.split()) if shape.label else "",
            "isGroup": bool(shape.address and shape.address[-1] < 0),
        }
        for shape in sorted(scene.with_marks().shapes, key=lambda shape: shape.kind != "frame")
    ]
    return {"svg": to_svg(scene), "shapes": shapes}


def _facts_of(box: Box, tree: Tree, part: Part) -> tuple[str, ...]:
    """Return the type of `part`, and its counts of parameters and FLOPs unless they are zero."""
    flops = count_flops([leaf.box for leaf in part.leaves])
    facts = (
        f"{format_wires(box.sources[box.n_params :])} → {format_wires(box.targets)}",
        _format_parameters(tree, part),
        format_count(flops, "FLOP") if flops else "",
    )
    return tuple(filter(None, facts))


def _format_parameters(tree: Tree, part: Part) -> str:
    count = count_parameters(tree, part)
    if not count:
        return ""
    return pluralise(count, "parameter") if type(count) is int else f"{count} parameters"
