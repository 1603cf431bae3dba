"""Single scalar formulas of sympy's as text and LaTeX, and text with formulas in it as HTML."""

from __future__ import annotations

import re
from html import escape

import sympy as sp

from catlearn.notation.matrix_form import MatrixForm
from catlearn.notation.render import CASES, POWER, Renderer
from catlearn.notation.scalars import from_sympy
from catlearn.notation.styles import LATEX, TEXT
from catlearn.notation.tex import greek_letter


def to_latex(expr: sp.Basic) -> str:
    """Return a scalar formula as LaTeX, in which users' names stay names."""
    return Renderer(LATEX).render(MatrixForm({}).write(from_sympy(expr)))


def to_text(expr: sp.Basic, *, is_operand: bool = False) -> str:
    """Return a scalar formula as text. If it `is_operand`, a sum or a product has brackets."""
    node = MatrixForm({}).write(from_sympy(expr, namer=lambda name, _: greek_letter(name)))
    return Renderer(TEXT).render(node, POWER if is_operand else CASES)


def is_longer(expr: sp.Basic, nodes: int) -> bool:
    """Return whether `expr`, written out, has more than so many nodes. Counting stops there."""
    return any(count > nodes for count, _ in enumerate(sp.preorder_traversal(expr), 1))


def to_html(formula: str) -> str:
    """Convert a formula in text to HTML, with raised powers and lowered indices.

    >>> to_html("1 - z_1**2 < W*a")
    '1 − z<sub>1</sub><sup>2</sup> &lt; W·a'
    """
    powers = r"\*\*(\d+|\(-?[\d/]+\))"
    raised = re.sub(powers, lambda match: f"<sup>{match[1].strip('()')}</sup>", escape(formula))
    return to_math_signs(mark_subscripts(raised))


def to_math_signs(formula: str) -> str:
    """Replace Python's operators by the signs that mathematics writes."""
    return formula.replace("**", "^").replace("*", "·").replace("-", "−")


def mark_subscripts(escaped: str) -> str:
    """Turn each ``_index`` into a subscript, in text that is already escaped for HTML."""
    return re.sub(r"(?<=[^\s_])_([^\W_ᵀ]+)", r"<sub>\1</sub>", escaped)
