"""Sentences with formulas in them: plain text in a terminal, and typeset in a notebook."""

from __future__ import annotations

from html import escape
from typing import final

import sympy as sp

from catlearn._pickles import picklable
from catlearn.notation import printers


@picklable
@final
class Sentence(str):
    """A string made of text and sympy formulas, which remembers its parts for `html`.

    >>> Sentence("The slope is ", sp.Symbol("x") ** 2, ".")
    'The slope is x**2.'
    """

    _parts: tuple[str | sp.Basic, ...]

    def __new__(cls, *parts: str | sp.Basic) -> Sentence:
        sentence = super().__new__(cls, "".join(map(str, parts)))
        sentence._parts = parts
        return sentence

    def html(self) -> str:
        """Return the sentence as HTML, with its text escaped and its formulas typeset."""
        return "".join(
            escape(part) if isinstance(part, str) else printers.to_html(str(part))
            for part in self._parts
        )
