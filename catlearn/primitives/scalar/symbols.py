"""Additions to sympy's vocabulary: argument slots and arbitrary functions."""

from __future__ import annotations

from functools import cache
from typing import Any, final

import sympy as sp
from sympy.core.expr import AtomicExpr

from catlearn._pickles import keep_former_names, picklable
from catlearn.notation.tex import latex_name


@picklable
@final
class Slot(sp.Symbol):
    """An argument of a formula. Its class keeps it apart from every symbol of a user's."""

    __slots__ = ()

    @property
    def position(self) -> int:
        return int(self.name[1:])


@cache
def slot(position: int) -> Slot:
    """Return the symbol that stands for a formula's argument at this position."""
    return Slot(f"x{position}", real=True)


@picklable
@final
class Head(AtomicExpr):
    """Which arbitrary function is meant: `key` tells it from others with the same `label`.

    `partials` lists, in order, the arguments by which it has been differentiated. Each partial
    derivative therefore has one form, and substituting under it cannot change its meaning.
    """

    __slots__ = ("key", "label", "partials")
    is_commutative = True
    label: str
    key: str
    partials: tuple[int, ...]

    def __new__(cls, label: str, key: str = "", partials: tuple[int, ...] = ()) -> Head:
        head = AtomicExpr.__new__(cls)
        head.label, head.key, head.partials = label, key, partials
        return head

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.label, self.key, self.partials

    __getnewargs__ = _hashable_content

    def _sympystr(self, printer: Any) -> str:
        return "".join(f"∂{k + 1}" for k in self.partials) + self.label

    def _sympyrepr(self, printer: Any) -> str:
        return f"Head{self._hashable_content()!r}"

    def _latex(self, printer: Any) -> str:
        return "".join(rf"\partial_{{{k + 1}}} " for k in self.partials) + latex_name(self.label)


@picklable
@final
class Applied(sp.Expr):
    """An arbitrary smooth real function, ``Applied(head, *arguments)``.

    >>> x = sp.Symbol("x")
    >>> call("f", x, x**2).diff(x)
    2*x*∂2f(x, x**2) + ∂1f(x, x**2)
    """

    is_commutative = True
    is_real = True

    @property
    def head(self) -> Head:
        return self.args[0]

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return self.args[1:]

    def fdiff(self, argindex: int) -> Applied:
        # sympy counts from 1, and the head is the first.
        partials = tuple(sorted((*self.head.partials, argindex - 2)))
        return Applied(Head(self.head.label, self.head.key, partials), *self.arguments)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.Add(*(self.fdiff(k) * a.diff(symbol) for k, a in enumerate(self.arguments, 2)))

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.head)}({', '.join(map(printer._print, self.arguments))})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        arguments = ", ".join(map(printer._print, self.arguments))
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"{printer._print(self.head)}\left({arguments}\right){power}"


def call(label: str, *arguments: sp.Expr, key: str = "") -> Applied:
    """Return the arbitrary function `label` of the arguments. `key` tells apart equal labels."""
    return Applied(Head(label, key), *(sp.S(a) if isinstance(a, int) else a for a in arguments))


def coordinate(name: str, index: tuple[int, ...]) -> str:
    """Return the name of one entry of an array.

    >>> coordinate("W", (0, 2)), coordinate("b", ())
    ('W[0,2]', 'b')
    """
    return f"{name}[{','.join(map(str, index))}]" if index else name


keep_former_names(__name__)
