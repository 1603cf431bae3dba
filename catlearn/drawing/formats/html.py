"""HTML pages that can be read on a phone, in the dark, and whatever charset a server names."""

from __future__ import annotations

import json
from html import escape

VIEWPORT = '<meta name="viewport" content="width=device-width, initial-scale=1">'
# Whatever is on white paper has the class catlearn-light. Darkened, its paper is #111.
_DARK_STYLE = """
:root { color-scheme: light dark }
@media screen and (prefers-color-scheme: dark) {
  :root { background: #111 }
  .catlearn-light { filter: invert(.933) hue-rotate(180deg) }
}
"""


def as_page(title: str, body: str, style: str, head: str = "") -> str:
    """Return a whole page, given its title as text, its `body` as HTML and its `style` as CSS.

    Scripts and styles must be ASCII already, since a browser reads no references in them.
    """
    return as_ascii(
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{VIEWPORT}{head}\n'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title>\n'
        f"<style>{_DARK_STYLE}{style}</style></head>\n<body>{body}</body></html>\n"
    )


def as_ascii(html: str) -> str:
    """Return `html` with a reference in place of each character that is not ASCII.

    >>> as_ascii("<i>σ</i>")
    '<i>&#963;</i>'
    """
    return html.encode("ascii", "xmlcharrefreplace").decode()


def as_json_element(data: object) -> str:
    """Return an element that holds `data`. It has no "<" inside, so no user's name can end it."""
    text = json.dumps(data).replace("<", r"\u003c")
    return f'<script type="application/json">{text}</script>'
