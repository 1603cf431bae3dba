"""Expressions as text, LaTeX and HTML in which users' names stay names."""

from __future__ import annotations

import re
from html import escape

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from catlearn.notation.matrices import Product
from catlearn.notation.tex import latex_name


def _order_terms(printer: object, expr: sp.Add, order: object = None) -> list[sp.Expr]:
    """Order terms as ``W·a + b - y``, not ``-y + b + W·a``. sympy's sort is slow on large sums."""

    def place(term: sp.Expr) -> tuple[bool, bool]:
        c, rest = term.as_coeff_Mul()
        return bool(c.is_negative), not isinstance(rest, Product)

    return sorted(expr.args, key=place)


class TextPrinter(StrPrinter):
    """sympy's text printer, with our order of terms and with brackets round matrix divisors."""

    _as_ordered_terms = _order_terms

    def __init__(self) -> None:
        super().__init__({"order": "none"})

    def _print_Mul(self, expr: sp.Mul) -> str:
        """Print ``A/(B·C)`` with its brackets, without which it would read as ``(A/B)·C``."""
        bracketed = {
            factor: 1 / sp.Symbol(f"({self._print(factor.base)})")
            for factor in expr.args
            if factor.is_Pow and factor.exp == -1 and type(factor.base) is Product
        }
        return super()._print_Mul(expr.xreplace(bracketed))


class _LatexPrinter(LatexPrinter):
    """sympy's LaTeX printer, with our order of terms and with names escaped by `latex_name`."""

    _as_ordered_terms = _order_terms

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return latex_name(symbol.name)

    _print_Dummy = _print_Symbol


def to_latex(expr: sp.Basic) -> str:
    return _LatexPrinter({"order": "none"}).doprint(expr)


def to_text(expr: sp.Basic) -> str:
    return TextPrinter().doprint(expr)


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
