"""The explorer: one HTML page on which a click leads into the blocks of a diagram.

The page holds a picture of each different block, and a script that moves between them.
"""

from __future__ import annotations

import json
from collections.abc import Hashable
from html import escape
from importlib.resources import files
from typing import Any, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import format_wires
from catlearn.diagram.terms import title_of
from catlearn.diagram.wiring import Block, Wiring
from catlearn.drawing.figures.counts import count_flops, count_parameters, format_count
from catlearn.drawing.figures.fit import finish_scene
from catlearn.drawing.figures.outline import Outlined
from catlearn.drawing.figures.parts import Part, Tree
from catlearn.drawing.formats.svg import to_svg
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import PLUMBING, inside_of, places_in, plain_box
from catlearn.errors import LimitError
from catlearn.primitives.linear import Constant

MAX_PICTURES = 2_000

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{title}</title>
<style>:root {{ {colours} }}
{css}</style></head><body>
<header><button id="back" aria-label="Back">←</button><nav id="trail"></nav>
<input id="search" type="search" placeholder="Search by name" aria-label="Search by name">
<button id="fit">Fit</button></header>
<ul id="found" hidden></ul><main id="canvas"></main><div id="tip" role="tooltip" hidden></div>
<script id="data" type="application/json">{data}</script>
<script>{script}</script></body></html>
"""


def to_html(scene: Scene, wirings: list[Wiring], style: Style) -> str:
    """Return a page that starts at `scene`. Its blocks open if `wirings` is a single diagram."""
    blocks = _BlockPictures(style)
    root = blocks.add(wirings[0]) if len(wirings) == 1 and not style.opened else None
    name = "Diagram"
    if root is not None and "diagram of" not in title_of(wirings[0]):
        name = title_of(wirings[0])
    data = {"name": name, "first": _picture_data(scene), "root": root, "blocks": blocks.entries}
    assets = files(__name__)
    return _PAGE.format(
        title=escape(name),
        colours=" ".join(f"--{role}: {value};" for role, value in scene.theme._asdict().items()),
        css=(assets / "explorer.css").read_text("utf-8"),
        data=json.dumps(data).replace("<", r"\u003c"),
        script=(assets / "explorer.js").read_text("utf-8"),
    )


def wrap_in_iframe(page: str) -> str:
    """Return `page` in a sandboxed iframe, so that it and a notebook cannot affect each other."""
    look = 'title="Explorer" style="width:100%;height:560px;border:1px solid #8884"'
    return f'<iframe sandbox="allow-scripts" {look} srcdoc="{escape(page)}"></iframe>'


@final
class _BlockPictures:
    """The page's `entries`: a picture and a list of steps for each block.

    Blocks that differ only in their weights share an entry.
    """

    def __init__(self, style: Style) -> None:
        # A pattern or a name that was given for the whole diagram does not apply inside a block.
        self._style = style.replace(
            depth=0,
            fold=False,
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
        self.entries: list[dict[str, Any]] = []
        self._numbers: dict[Hashable, int] = {}

    def add(self, whole: Wiring) -> int:
        """Add entries for `whole` and all its blocks, and return the number of its own entry."""
        numbers: dict[int, int] = {}
        for wiring in whole.nested():
            insides = [inside_of(step.box) for step in wiring.steps]
            inner = [numbers[id(opened[1])] if opened else None for opened in insides]
            key = (
                wiring.source_types,
                wiring.outputs,
                *(
                    (box.name, _key_without_values(box) if number is None else number, sources)
                    for (box, sources, _), number in zip(wiring.steps, inner, strict=True)
                ),
            )
            if key not in self._numbers:
                self._numbers[key] = len(self.entries)
                self.entries.append(self._entry(wiring, inner))
            numbers[id(wiring)] = self._numbers[key]
        return numbers[id(whole)]

    def _entry(self, wiring: Wiring, inner: list[int | None]) -> dict[str, Any]:
        """Return the entry for `wiring`. `inner` has the entry that each step opens, or None."""
        if len(self.entries) >= MAX_PICTURES:
            raise LimitError(
                f"A page to explore has at most {MAX_PICTURES:,} different blocks. Draw one part "
                "at a time, with f.part(pattern)."
            )
        tree = Tree(wiring)
        parts = {part.address: part for part in tree.root.children}
        steps = [
            {
                "name": place.path,
                "block": number,
                "facts": _tooltip_lines(tree, parts.get(place.address)),
            }
            for place, number in zip(places_in(wiring, None), inner, strict=True)
        ]
        style = self._style
        try:
            two_way = any(step.box is not plain_box(step.box) for step in wiring.flat.steps)
            outline = Outlined.as_asked(wiring, style, two_way)
            if not outline.view.tree.root.children:  # it is all plumbing
                style = style.replace(hide=())
                outline = Outlined.as_asked(wiring, style, two_way)
            return {"steps": steps, **_picture_data(finish_scene(outline, style, Budget()))}
        except LimitError as error:
            return {"steps": steps, "refusal": str(error)}


def _key_without_values(box: Box) -> Hashable:
    """Return a key that is equal for boxes that look alike, whatever values they store."""
    is_vector = type(box) is Constant and box.value.ndim < 2  # a matrix may be a mask
    is_stored = is_vector and box.name.isidentifier() and box.name != "constant"
    if is_stored or (box.role == "weight" and not box.sources):
        return box.name, box.targets
    return box


def _picture_data(scene: Scene) -> dict[str, Any]:
    """Return the SVG of `scene`, and the address of each shape in the order of the SVG."""
    shapes = sorted(scene.shapes, key=lambda shape: shape.kind != "frame")
    return {"svg": to_svg(scene), "addresses": [shape.address for shape in shapes]}


def _tooltip_lines(tree: Tree, part: Part | None) -> list[str]:
    """Return the class, type, parameter count and FLOPs of `part`, where it has them."""
    if part is None or part.place is None:
        return []
    box = part.place.box
    facts = [box.class_name] if type(box) is Block and box.class_name else []
    facts.append(f"{format_wires(box.sources[box.n_params :])} → {format_wires(box.targets)}")
    if count := count_parameters(tree, part):
        facts.append(f"{count:,} parameters" if type(count) is int else f"{count} parameters")
    if flops := count_flops([leaf.box for leaf in part.leaves]):
        facts.append(format_count(flops, "FLOP"))
    return facts
