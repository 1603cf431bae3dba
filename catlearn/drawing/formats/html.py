"""HTML pages that can be read on a phone, in the dark, and whatever charset a server names."""

from __future__ import annotations

import json
from html import escape

_VIEWPORT = '<meta name="viewport" content="width=device-width, initial-scale=1"/>'
# Whatever is on white paper has the class catlearn-light. Darkened, its paper is #111. On a phone,
# the reason for a step of a proof goes under it.
_STYLE = """
:root { color-scheme: light dark }
@media screen and (prefers-color-scheme: dark) {
  :root { background: #111 }
  :root .catlearn-light { filter: invert(.933) hue-rotate(180deg) }
}
@media (max-width: 600px) { .catlearn-verdict td { display: block } }
"""


def as_page(title: str, body: str, style: str, head: str = "") -> str:
    """Return a whole page, given its title as text, its `body` as HTML and its `style` as CSS.

    Scripts and styles must be ASCII already, since a browser reads no references in them.
    """
    return _as_ascii(
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{_VIEWPORT}{head}\n'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title>\n'
        f"<style>{_STYLE}{style}</style></head>\n<body>{body}</body></html>\n"
    )


def as_fragment(content: str, class_name: str) -> str:
    """Return an element that may be put into any page, or be saved as a page of its own.

    It follows the reader's dark setting only where the page holds nothing but such elements.
    """
    alone = f":root:not(:has(body > :not(.{class_name})))"
    style = _STYLE.replace(":root", alone)
    return _as_ascii(f'<div class="{class_name}">{_VIEWPORT}<style>{style}</style>{content}</div>')


def _as_ascii(html: str) -> str:
    """Return `html` with a reference in place of each character that is not ASCII.

    >>> _as_ascii("<i>σ</i>")
    '<i>&#963;</i>'
    """
    return html.encode("ascii", "xmlcharrefreplace").decode()


def as_json_element(data: object) -> str:
    """Return an element that holds `data`. It has no "<" inside, so no user's name can end it."""
    text = json.dumps(data).replace("<", r"\u003c")
    return f'<script type="application/json">{text}</script>'
