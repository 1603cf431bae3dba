"""Matrix notation, for display. A vector is a column.

>>> A, B, x = sp.symbols("A B x")
>>> Transposed(Product(A, 2 * B))
(A·(2*B))ᵀ
>>> flatten_products(_), factor_sums(Product(A, x) + Product(Transposed(A), x))
(2*Bᵀ·Aᵀ, (A + Aᵀ)·x)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, final

import sympy as sp
from sympy.printing.precedence import PRECEDENCE, precedence

_ATOM, _PRODUCT = PRECEDENCE["Atom"], PRECEDENCE["Mul"]


class _Operation(sp.Expr):
    """An operation on arrays that sympy only prints, and never evaluates."""

    is_commutative, is_number = True, False
    precedence = _ATOM


@final
class Transposed(_Operation):
    """The transpose of a matrix or a vector."""

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], PRECEDENCE['Pow'])}ᵀ"

    def _latex(self, printer: Any) -> str:
        return rf"{{{_bracket_latex(printer, self.args[0], PRECEDENCE['Pow'])}}}^\top"


@final
class Product(_Operation):
    """The matrix product. A number before it needs no bracket, and a power does."""

    precedence = _PRODUCT + 1

    def _sympystr(self, printer: Any) -> str:
        return "·".join(printer.parenthesize(arg, self.precedence) for arg in self.args)

    def _latex(self, printer: Any) -> str:
        return r" \, ".join(_bracket_latex(printer, arg, self.precedence) for arg in self.args)


@final
class Entrywise(_Operation):
    """The product entry by entry, written ⊙."""

    precedence = PRECEDENCE["Add"] + 5

    def _sympystr(self, printer: Any) -> str:
        return " ⊙ ".join(printer.parenthesize(arg, _PRODUCT + 1) for arg in self.args)

    def _latex(self, printer: Any) -> str:
        return r" \odot ".join(_bracket_latex(printer, arg, _PRODUCT + 1) for arg in self.args)


@final
class Filled(_Operation):
    """An array with one scalar in every entry."""

    def _sympystr(self, printer: Any) -> str:
        return printer._print(self.args[0] * _Constant("𝟏", r"\mathbf{1}"))

    _latex = _sympystr

    @property
    def precedence(self) -> int:
        return _ATOM if self.args[0] == 1 else _PRODUCT


@final
class Diagonal(_Operation):
    """The matrix with this vector on its diagonal."""

    def _sympystr(self, printer: Any) -> str:
        return "𝐈" if self == IDENTITY else f"diag({printer._print(self.args[0])})"

    def _latex(self, printer: Any) -> str:
        inside = printer._print(self.args[0])
        return r"\mathbf{I}" if self == IDENTITY else rf"\operatorname{{diag}}\left({inside}\right)"


@final
class _Constant(sp.AtomicExpr):
    """A symbol with one spelling for text and one for LaTeX."""

    is_commutative = True

    def __new__(cls, text: str, latex: str) -> _Constant:
        constant = super().__new__(cls)
        constant.spellings = text, latex
        return constant

    def _hashable_content(self) -> tuple[str, str]:
        return self.spellings

    def _sympystr(self, printer: Any) -> str:
        return self.spellings[0]

    def _latex(self, printer: Any) -> str:
        return self.spellings[1]


ONES = Filled(sp.S.One)
IDENTITY = Diagonal(ONES)


def tidy(expr: sp.Expr) -> sp.Expr:
    """Move numbers to the front, and drop factors that are the identity. Keep the grouping."""
    return _apply_rules(expr, regroups=False)


def flatten_products(expr: sp.Expr) -> sp.Expr:
    """Do as `tidy` does, and also flatten nested products and move transposes onto factors."""
    return _apply_rules(expr, regroups=True)


def factor_sums(expr: sp.Expr) -> sp.Expr:
    """Do as `flatten_products` does, and also take the common factors out of sums."""
    return (
        flatten_products(expr).replace(lambda part: part.is_Add, _factor_sum)
        if expr.has(Product)
        else flatten_products(expr)
    )


def _apply_rules(expr: sp.Expr, *, regroups: bool) -> sp.Expr:
    return expr.replace(lambda x: type(x) in _RULES, lambda x: _RULES[type(x)](x.args, regroups))


def _split_scalar(x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Split `x` into a scalar and an array. A scalar alone stands for an array filled with it."""
    if type(x) is Filled:
        return x.args[0], ONES
    scalars = [f for f in sp.Mul.make_args(x) if _is_number(f)]
    rest = [f for f in sp.Mul.make_args(x) if f not in scalars]
    return sp.Mul(*scalars), sp.Mul(*rest) if rest else ONES


def _is_number(x: sp.Expr) -> bool:
    """Return whether `x` has only numbers and lengths, the only symbols known to be whole."""
    return not x.has(_Operation) and all(atom.is_number or atom.is_integer for atom in x.atoms())


def _simplify_transpose(args: Sequence[sp.Expr], regroups: bool = True) -> sp.Expr:
    """Move a scalar out of a transpose. With `regroups`, also move the transpose inwards."""
    c, x = _split_scalar(args[0])
    if type(x) is Diagonal:
        return c * x
    if regroups and type(x) is Transposed:
        return c * x.args[0]
    if regroups and type(x) is Product:
        return c * Product(*(_simplify_transpose([factor]) for factor in reversed(x.args)))
    return c * Transposed(x)


def _simplify_product(kind: type, unit: sp.Expr, args: Sequence[sp.Expr], is_flat: bool) -> sp.Expr:
    """Multiply `args` by the product `kind`, with the scalars in front and each `unit` left out.

    With `is_flat`, a factor that is itself such a product is replaced by its own factors.
    """
    scalar = sp.S.One
    factors: list[sp.Expr] = []
    for c, x in map(_split_scalar, args):
        if type(x) is Diagonal and type(x.args[0]) is Filled and unit == IDENTITY:
            c, x = c * x.args[0].args[0], IDENTITY
        scalar *= c
        if x != unit:
            factors += x.args if is_flat and x.func is kind else [x]
    if not factors and unit == ONES:
        return Filled(scalar)
    return scalar * (kind(*factors) if len(factors) > 1 else factors[0] if factors else unit)


def _simplify_diagonal(args: Sequence[sp.Expr], regroups: bool) -> sp.Expr:
    c, x = _split_scalar(args[0])
    return c * Diagonal(x) if _is_number(c) else Diagonal(*args)


def _factor_sum(total: sp.Expr) -> sp.Expr:
    """Take out of a sum the scalar, or the first or last factor, that all its terms share."""
    parts = [_split_scalar(term) for term in total.args]
    if len({c for c, _ in parts}) == 1 and parts[0][0] != 1:
        inner = _factor_sum(sp.Add(*(x for _, x in parts)))
        return sp.Mul(parts[0][0], inner, evaluate=not inner.is_Add)
    if not all(type(x) is Product for _, x in parts):
        return total
    for end, rest in ((-1, slice(-1)), (0, slice(1, None))):
        if len({x.args[end] for _, x in parts}) == 1:
            inner = sp.Add(
                *(c * _simplify_product(Product, IDENTITY, x.args[rest], True) for c, x in parts)
            )
            inner, common = _factor_sum(inner) if inner.is_Add else inner, parts[0][1].args[end]
            return _simplify_product(
                Product, IDENTITY, (inner, common) if end else (common, inner), True
            )
    return total


def _bracket_latex(printer: Any, x: sp.Expr, level: int) -> str:
    """Return the LaTeX of `x`, in brackets unless it binds more tightly than `level`."""
    written = printer._print(x)
    return rf"\left({written}\right)" if precedence(x) <= level else written


_RULES: dict[type, Callable[[Sequence[sp.Expr], bool], sp.Expr]] = {
    Transposed: _simplify_transpose,
    Product: lambda args, regroups: _simplify_product(Product, IDENTITY, args, regroups),
    Entrywise: lambda args, regroups: _simplify_product(Entrywise, ONES, args, regroups),
    Diagonal: _simplify_diagonal,
}
