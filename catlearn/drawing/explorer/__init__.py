"""The explorer: one HTML page on which a click leads into the blocks of a diagram.

The page holds a picture of each different block, and a script that moves between them.
"""

from __future__ import annotations

from html import escape
from importlib.resources import files
from typing import Any

from catlearn.diagram.terms import title_of
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.explorer.contents import Contents, picture_data
from catlearn.drawing.formats.html import as_json_element, as_page
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.options import Style
from catlearn.drawing.theme import THEMES

_FEW_BOXES = 40
_POLICY = """<meta http-equiv="Content-Security-Policy" content="default-src 'none';
 style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">"""
_BODY = """
<header>
<button id="back" aria-label="Back" title="Back (Esc)">←</button>
<nav id="trail" aria-label="Blocks around this one"></nav>
<div id="finder">
<input id="search" type="search" placeholder="Search" aria-label="Search by name"
 title="Search (/)" autocomplete="off" autocapitalize="off" spellcheck="false">
<div id="found" hidden><p id="summary" role="status"></p><ul id="hits"></ul></div>
</div>
<button id="smaller" aria-label="Zoom out" title="Zoom out (-)">−</button>
<button id="larger" aria-label="Zoom in" title="Zoom in (+)">+</button>
<button id="fit" title="Show the whole picture (0)">Fit</button>
<button id="save" title="Save this picture (S)">Save SVG</button>
</header>
<main id="canvas" tabindex="-1"></main>
<footer id="facts" role="status"></footer>
"""


def to_html(scene: Scene, wirings: list[Wiring], style: Style) -> str:
    """Return a page that starts at `scene`. Its blocks open if `wirings` is a single diagram."""
    data: dict[str, Any] = {"name": "Diagram", "total": "", "first": picture_data(scene)}
    if len(wirings) == 1 and not style.opened:
        (wiring,) = wirings
        data |= {"name": _name_of(wiring), **Contents(wiring, style).as_data()}
        # With no options given, a large diagram is folded from the first picture on.
        if wiring.size > _FEW_BOXES and style == Style(theme=style.theme):
            data["first"] = None
    data["title"] = ", ".join(filter(None, (data["name"], data["total"])))
    css, script = (
        files(__name__).joinpath(name).read_text("utf-8")
        for name in ("explorer.css", "explorer.js")
    )
    body = f"{_BODY}{as_json_element(data)}\n<script>{script}</script>"
    return as_page(data["title"], body, _colours(scene) + css, _POLICY)


def wrap_in_iframe(page: str) -> str:
    """Return `page` in a sandboxed iframe, so that it and a notebook cannot affect each other."""
    look = 'title="Explorer" style="width:100%;height:560px;border:1px solid #8884"'
    allowed = "allow-scripts allow-downloads"
    return f'<iframe sandbox="{allowed}" {look} srcdoc="{escape(page)}"></iframe>'


def _name_of(wiring: Wiring) -> str:
    if wiring.class_name:
        return wiring.class_name
    title = wiring.steps[0].box.caption if len(wiring.steps) == 1 else title_of(wiring)
    return "Diagram" if title.startswith("diagram of") else title


def _colours(scene: Scene) -> str:
    """Return CSS that names the theme's colours. A page on white paper turns dark in the dark."""
    own, dark = (
        " ".join(f"--{role}: {value};" for role, value in theme._asdict().items())
        for theme in (scene.theme, THEMES["dark"]._replace(paper="#111111"))
    )
    if scene.theme == THEMES["dark"]:
        return f":root {{ {own} color-scheme: dark; }}\n"
    darkened = f":root {{ {dark} }} #canvas svg {{ filter: invert(.933) hue-rotate(180deg); }}"
    return f":root {{ {own} }}\n@media screen and (prefers-color-scheme: dark) {{ {darkened} }}\n"
