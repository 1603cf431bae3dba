"""One page on which to explore a diagram: a picture of each different block, and a script."""

from __future__ import annotations

import json
from collections.abc import Hashable
from html import escape
from importlib.resources import files
from typing import Any, final

from catlearn.diagram.objects import format_wires
from catlearn.diagram.terms import title_of
from catlearn.diagram.wiring import Block, Wiring
from catlearn.drawing.figures.fit import finish_scene
from catlearn.drawing.figures.outline import Outlined
from catlearn.drawing.figures.parts import Part, Tree, count_flops
from catlearn.drawing.figures.repeats import key_without_values
from catlearn.drawing.figures.view import format_count
from catlearn.drawing.formats.svg import to_svg
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import inside_of, places_in, plain_box
from catlearn.errors import LimitError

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
    """`scene` is shown first. If it is of one diagram, a click leads into that diagram's blocks."""
    blocks = _Blocks(style)
    root = blocks.add(wirings[0]) if len(wirings) == 1 and not style.opened else None
    name = (
        "Diagram" if root is None or "diagram of" in title_of(wirings[0]) else title_of(wirings[0])
    )
    data = {"name": name, "first": _picture(scene), "root": root, "blocks": blocks.entries}
    own = files(__name__)
    return _PAGE.format(
        title=escape(name),
        colours=" ".join(f"--{role}: {value};" for role, value in scene.theme._asdict().items()),
        css=(own / "explorer.css").read_text("utf-8"),
        data=json.dumps(data).replace("<", r"\u003c"),
        script=(own / "explorer.js").read_text("utf-8"),
    )


def framed(page: str) -> str:
    """For a notebook. In a frame, the page has no hold on the notebook, nor that on the page."""
    look = 'title="Explorer" style="width:100%;height:560px;border:1px solid #8884"'
    return f'<iframe sandbox="allow-scripts" {look} srcdoc="{escape(page)}"></iframe>'


@final
class _Blocks:
    """A picture and a list of steps for each block, shared by those that differ only in weights."""

    def __init__(self, style: Style) -> None:
        unnamed: dict[str, Any] = {
            "hide": tuple({"plumbing"} & {*style.hide}),
            "group": {},
            "highlight": (),
            "beside": (),
        }
        self._style = style.replace(
            depth=0,
            fold=False,
            wrap=None,
            scale=1,
            legend=False,
            inputs=None,
            outputs=None,
            **unnamed,
        )
        self.entries: list[dict[str, Any]] = []
        self._numbers: dict[Hashable, int] = {}

    def add(self, whole: Wiring) -> int:
        numbers: dict[int, int] = {}
        for wiring in whole.nested():
            insides = [inside_of(step.box) for step in wiring.steps]
            inner = [opened and numbers[id(opened[1])] for opened in insides]
            key = (
                wiring.source_types,
                wiring.outputs,
                *(
                    (box.name, key_without_values(box) if number is None else number, sources)
                    for (box, sources, _), number in zip(wiring.steps, inner, strict=True)
                ),
            )
            if key not in self._numbers:
                self._numbers[key] = len(self.entries)
                self.entries.append(self._entry(wiring, inner))
            numbers[id(wiring)] = self._numbers[key]
        return numbers[id(whole)]

    def _entry(self, wiring: Wiring, inner: list[Any]) -> dict[str, Any]:
        if len(self.entries) >= MAX_PICTURES:
            raise LimitError(
                f"A page to explore has at most {MAX_PICTURES:,} different blocks. Draw one part "
                "at a time, with f.part(pattern)."
            )
        tree = Tree(wiring)
        parts = {part.address: part for part in tree.root.children}
        steps = [
            {"name": place.path, "block": number, "facts": _facts(tree, parts.get(place.address))}
            for place, number in zip(places_in(wiring, None), inner, strict=True)
        ]
        style = self._style
        try:
            two_way = any(step.box is not plain_box(step.box) for step in wiring.flat.steps)
            outline = Outlined.as_asked(wiring, style, two_way)
            if not outline.view.tree.root.children:  # it is all plumbing
                outline = Outlined.as_asked(wiring, style := style.replace(hide=()), two_way)
            return {"steps": steps, **_picture(finish_scene(outline, style, Budget()))}
        except LimitError as error:
            return {"steps": steps, "refusal": str(error)}


def _picture(scene: Scene) -> dict[str, Any]:
    """The addresses are in the order in which the SVG has its shapes."""
    shapes = sorted(scene.shapes, key=lambda shape: shape.kind != "frame")
    return {"svg": to_svg(scene), "addresses": [shape.address for shape in shapes]}


def _facts(tree: Tree, part: Part | None) -> list[str]:
    if part is None or part.place is None:
        return []
    box = part.place.box
    facts = [box.class_name] if type(box) is Block and box.class_name else []
    facts.append(f"{format_wires(box.sources[box.n_params :])} → {format_wires(box.targets)}")
    if count := tree.count_parameters(part):
        facts.append(f"{count:,} parameters" if type(count) is int else f"{count} parameters")
    flops = count_flops([leaf.box for leaf in part.leaves])
    return [*facts, format_count(flops, "FLOP")] if flops else facts
