"""Writing a `Form`, the kernel's index notation for an array, as a sympy formula.

The formula is in matrix notation if the form has one, and otherwise has indices and Σ.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain, combinations, count
from typing import NamedTuple, final

import sympy as sp

from catlearn.notation.matrices import (
    ONES,
    Diagonal,
    Entrywise,
    Product,
    Transposed,
    flatten_products,
)
from catlearn.notation.tex import latex_name
from catlearn.primitives.scalar.symbols import call, enclosed_notation, template_notation
from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Head, Summand
from catlearn.proof.kernel.arrays.indices import Index, Symbol, index
from catlearn.proof.kernel.terms import Term

_MOST_FACTORS = 40


class NotWrittenError(Exception):
    """A form has no short formula of the kind asked for."""


class _Array(NamedTuple):
    """A scalar, a vector or a matrix, with the variables `at` that index it."""

    expr: sp.Expr
    at: tuple[Symbol, ...]

    def along(self, *order: Symbol) -> sp.Expr:
        """Return the formula with its axes in this order, which may transpose it."""
        return self.expr if self.at == order else Transposed(self.expr)


@final
class FormWriter:
    """Writes forms. Its methods raise NotWrittenError for a form that they cannot write briefly.

    Args:
        forms: The table that the forms belong to.
        name: Gives the name of a source.
        taken: Names that no index may be given.
    """

    def __init__(self, forms: Forms, name: Callable[[Term], str], taken: frozenset[str]) -> None:
        self._heads, self._name, self._taken = forms.heads, name, taken
        self._factors = 0

    def as_matrices(self, form: Form, axes: Sequence[Symbol]) -> sp.Expr:
        """Return a form with at most two `axes` in matrix notation."""
        self._factors = 0
        return flatten_products(self._write_matrices(form, axes))

    def with_indices(self, form: Form, axes: Sequence[Symbol]) -> tuple[sp.Expr, list[sp.Symbol]]:
        """Return the formula for one entry of a form, and that entry's index on each of `axes`."""
        self._factors = 0
        letters = chain("ijklpqrstuv", (f"i_{k}" for k in count(1)))
        fresh = (sp.Symbol(letter) for letter in letters if letter not in self._taken)
        names = {axis: next(fresh) for axis in axes}
        return self._write_entry(form, names, fresh), list(names.values())

    def _write_matrices(self, form: Form, axes: Sequence[Symbol]) -> sp.Expr:
        free = tuple(axes)
        if len(free) > 2:
            raise NotWrittenError
        return sp.Add(
            *(sp.S(c) * self._write_summand(summand, free) for summand, c in form.items())
        )

    def _write_summand(self, summand: Summand, free: tuple[Symbol, ...]) -> sp.Expr:
        """Return a summand in matrix notation, with its sums done by products."""
        arrays, bound = list(map(self._write_array, summand.factors)), summand.bound
        while (fewer := _contract_once(arrays, bound)) is not None:
            arrays = fewer
        scalar = sp.Mul(*(each.expr for each in arrays if not each.at))
        others = {each.at: each for each in arrays if each.at}
        if not set(chain(*others)) <= set(free):
            raise NotWrittenError
        if any(len(at) == 2 for at in others):
            return scalar * next(iter(others.values())).along(*free)
        if len(free) < 2 or not others:
            return scalar * sp.Mul(*(each.expr for each in others.values()))
        column, row = (others[v,].expr if (v,) in others else ONES for v in free)
        return scalar * Product(column, Transposed(row))

    def _write_array(self, factor: Factor) -> _Array:
        """Return a factor as a scalar, a vector or a matrix."""
        head = self._read_head(factor)
        at = tuple(arg.symbol for arg in factor.args if arg.symbol and arg.is_variable)
        if len(at) < len(factor.args) or len(at) > 2 or (at and not head.lengths):
            raise NotWrittenError
        bodies = [self._write_matrices(body, head.params) for body in head.bodies]
        expr = _write_power(self._write_head(head, bodies), factor, head)
        return _Array(call("diag", expr), at[:1]) if len(set(at)) < len(at) else _Array(expr, at)

    def _write_entry(
        self, form: Form, names: Mapping[Symbol, sp.Expr], fresh: Iterator[sp.Symbol]
    ) -> sp.Expr:
        """Return one entry of a form. Free variables have `names`; bound ones get `fresh`."""
        terms = []
        for summand, c in form.items():
            bound = {v: next(fresh) for v in summand.bound}
            term = sp.Mul(
                *(self._write_factor(f, {**names, **bound}, fresh) for f in summand.factors)
            )
            if bound:
                letters = [str(letter) for letter in bound.values()]
                typeset = rf"\sum_{{{', '.join(map(latex_name, letters))}}}\left(#0\right)"
                term = enclosed_notation(f"Σ_{''.join(letters)}(#0)", typeset, term)
            terms.append(sp.S(c) * term)
        return sp.Add(*terms)

    def _write_factor(
        self, factor: Factor, names: Mapping[Symbol, sp.Expr], fresh: Iterator[sp.Symbol]
    ) -> sp.Expr:
        """Return one entry of a factor."""
        head, args = self._read_head(factor), [_write_index(arg, names) for arg in factor.args]
        if head.kind in ("≥", "="):
            sign = r"\geq" if head.kind == "≥" else "="
            return enclosed_notation(f"[#0 {head.kind} 0]", rf"\left[#0 {sign} 0\right]", *args)
        if head.kind == "value":
            return _write_power(args[0], factor, head)
        inner = dict(zip(head.params, args, strict=True))
        expr = self._write_head(
            head, [self._write_entry(body, inner, fresh) for body in head.bodies]
        )
        return _write_power(expr if head.bodies else add_subscripts(expr, args), factor, head)

    def _read_head(self, factor: Factor) -> Head:
        """Return a factor's head, and count the factor towards the limit."""
        self._factors += 1
        if self._factors > _MOST_FACTORS or self._heads[factor.head].kind == "max":
            raise NotWrittenError
        return self._heads[factor.head]

    def _write_head(self, head: Head, bodies: list[sp.Expr]) -> sp.Expr:
        """Return a head applied to its written bodies."""
        if head.kind in ("reals", "integers") and isinstance(head.label, Term):
            return sp.Symbol(self._name(head.label), real=True)
        if head.kind == "size":
            return sp.Symbol(head.label, integer=True, positive=True)
        if head.kind in ("number", "named"):
            return bodies[0] if bodies else sp.S(head.label)
        if head.kind in ("exp", "log"):
            return call(head.kind, *bodies)
        if head.kind == "function" and head.label[0] == "function":
            return call(head.label[1], *bodies) if bodies else sp.pi
        raise NotWrittenError


def add_subscripts(array: sp.Expr, places: Sequence[sp.Expr]) -> sp.Expr:
    """Return `array` at the indices `places`, if there are any."""
    marks = ",".join(f"#{k + 1}" for k in range(len(places)))
    return (
        enclosed_notation(f"#0[{marks}]", f"{{#0}}_{{{marks}}}", array, *places)
        if places
        else array
    )


def _write_power(x: sp.Expr, factor: Factor, head: Head) -> sp.Expr:
    """Return `x` to the factor's power, with |x| and its sign apart where that matters."""
    power = sp.Rational(Fraction(factor.power))
    if power and (-1 not in head.signs or (power.is_Integer and factor.odd == (power % 2 == 1))):
        return x**power
    size = enclosed_notation("|#0|", r"\left|#0\right|", x)
    if factor.odd:
        return size**power * call("sign", x)
    return size**power if power else enclosed_notation("[#0 ≠ 0]", r"\left[#0 \neq 0\right]", x)


def _write_index(e: Index, names: Mapping[Symbol, sp.Expr]) -> sp.Expr:
    """Return an index expression, in which the variables have `names`."""

    def of(symbol: Symbol) -> sp.Expr:
        if symbol in names:
            return names[symbol]
        if symbol.kind == "size":
            return sp.Symbol(symbol.label)
        if symbol.kind == "shuffle" and symbol.label[0].startswith("any "):
            name = symbol.label[0].removeprefix("any ") + ("⁻¹" if symbol.label[1] < 0 else "")
            return call(name, _write_index(symbol.parts[0], names))
        if symbol.kind not in ("floor", "mod"):
            raise NotWrittenError
        top, bottom = (_write_index(part, names) for part in symbol.parts)
        if symbol.kind == "floor":
            return enclosed_notation("⌊#0⌋", r"\lfloor #0 \rfloor", top / bottom)
        return template_notation("#0 mod #1", r"#0 \bmod #1", top, bottom)

    return sp.Add(*(c * sp.Mul(*map(of, product)) for product, c in e.terms))


def _contract_once(arrays: list[_Array], bound: Sequence[Symbol]) -> list[_Array] | None:
    """Return `arrays` after one entrywise product, matrix product or sum, if there is one."""

    def after(made: _Array, *used: _Array) -> list[_Array]:
        return [made, *(each for each in arrays if all(each is not other for other in used))]

    for a, b in combinations(arrays, 2):
        if a.at and set(a.at) == set(b.at):
            return after(_Array(Entrywise(a.expr, b.along(*a.at)), a.at), a, b)
    for v in bound:
        users = sorted((each for each in arrays if v in each.at), key=lambda each: -len(each.at))
        rests = [tuple(w for w in each.at if w != v) for each in users]
        if len(users) == 1 and not rests[0]:
            return after(_Array(call("Σ", users[0].expr), ()), *users)
        if len(users) in (1, 2):
            left = users[0].along(*rests[0], v) if rests[0] else Transposed(users[0].expr)
            right = users[1].along(v, *rests[1]) if users[1:] else ONES
            return after(_Array(Product(left, right), tuple(chain(*rests))), *users)
    for vector, matrix in combinations(sorted(arrays, key=lambda each: len(each.at)), 2):
        if len(vector.at) == 1 and len(matrix.at) == 2 and vector.at[0] in matrix.at:
            pair = Diagonal(vector.expr), matrix.expr
            scaled = Product(*(pair if vector.at[0] == matrix.at[0] else pair[::-1]))
            return after(_Array(scaled, matrix.at), vector, matrix)
    return None


def used_axes(axes: Sequence[Symbol]) -> list[Symbol]:
    """Return the axes that have a variable, which are those of a length other than 1."""
    return [axis for axis in axes if index(axis).variables]
