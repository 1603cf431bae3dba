"""Reading a `Form`, the kernel's index notation for an array, into the expression tree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, final

import sympy as sp

from catlearn.diagram.dims import Dim, normalise_length
from catlearn.notation import tree
from catlearn.notation.algebra import simplify
from catlearn.notation.scalars import Namer, from_sympy
from catlearn.notation.tree import Node, Shape
from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Head
from catlearn.proof.kernel.arrays.indices import Index, Symbol, length_of
from catlearn.proof.kernel.terms import Term

_MOST_FACTORS = 40


class NotWrittenError(Exception):
    """A form has no short formula."""


@final
class FormReader:
    """Reads one form. Its methods raise NotWrittenError if that is long, or has no formula.

    Args:
        forms: The table that the form belongs to.
        read_source: Gives the node of a source.
        namer: Gives the name of a dim.
    """

    def __init__(self, forms: Forms, read_source: Callable[[Term], Node], namer: Namer) -> None:
        self._heads, self._read_source, self._namer = forms.heads, read_source, namer
        self._factors = 0

    def read(self, form: Form, axes: Sequence[Symbol]) -> Node:
        """Return a form as an array with an axis for each of these variables."""
        terms = []
        for summand, coefficient in form.items():
            every = [*axes, *summand.bound]
            body = tree.multiply(*(self._read_factor(each, every) for each in summand.factors))
            term = tree.fill(body, _shape_of(every))
            for axis in reversed(range(len(axes), len(every))):  # each becomes a matrix product
                term = tree.total(term, (axis,))
            terms.append(tree.scale(Fraction(coefficient), *simplify([term], self._namer)))
        return tree.fill(tree.add(*terms), _shape_of(axes))

    def _read_factor(self, factor: Factor, axes: list[Symbol]) -> Node:
        head = self._heads[factor.head]
        self._factors += 1
        if self._factors > _MOST_FACTORS:
            raise NotWrittenError
        if head.kind in ("≥", "=", "value"):
            value = self._read_index(factor.args[0], axes)
            if head.kind != "value":
                return tree.relation(head.kind, value, tree.ZERO)
            return _raise_to_power(value, factor, head)
        if not all(arg.is_variable and arg.symbol in axes for arg in factor.args):
            raise NotWrittenError
        array = self._read_head(head)
        along = tuple(axes.index(arg.symbol) for arg in factor.args if arg.symbol)
        if array.shape != _shape_of([axes[axis] for axis in along]):
            raise NotWrittenError
        return _raise_to_power(
            tree.view(array, along, _shape_of(axes)) if along else array, factor, head
        )

    def _read_head(self, head: Head) -> Node:
        bodies = [self.read(body, head.params) for body in head.bodies]
        if head.kind in ("reals", "integers") and isinstance(head.label, Term):
            if head.label.op == "variable":
                return self._read_source(head.label)
        elif head.kind == "size":
            return from_sympy(Dim(head.label), namer=self._namer)
        elif head.kind in ("number", "named"):
            return bodies[0] if bodies else tree.number(head.label)
        elif head.kind in ("exp", "log"):
            return tree.function(head.kind, *bodies)
        elif head.kind == "function" and head.label[0] == "function" and bodies:
            return tree.function(head.label[1], *bodies)
        raise NotWrittenError

    def _read_index(self, e: Index, axes: list[Symbol]) -> Node:
        def read(symbol: Symbol) -> Node:
            if symbol in axes:
                shape, axis = _shape_of(axes), axes.index(symbol)
                return tree.view(tree.position(shape[axis]), (axis,), shape)
            if symbol.kind != "size":
                raise NotWrittenError
            return from_sympy(Dim(symbol.label), namer=self._namer)

        return tree.add(*(tree.scale(c, tree.multiply(*map(read, each))) for each, c in e.terms))


def _shape_of(axes: Sequence[Symbol]) -> Shape:
    return tuple(_to_length(length_of(axis)) for axis in axes)


def _to_length(e: Index) -> Any:
    if any(symbol.kind != "size" for symbol in e.symbols):
        raise NotWrittenError
    terms = (c * sp.Mul(*(Dim(symbol.label) for symbol in each)) for each, c in e.terms)
    return normalise_length(sp.Add(*terms))


def _raise_to_power(x: Node, factor: Factor, head: Head) -> Node:
    """Return `x` to the factor's power, with |x| and its sign apart where that matters."""
    power = Fraction(factor.power)
    is_plain = power.denominator == 1 and factor.odd == (power % 2 == 1)
    if power and (-1 not in head.signs or is_plain):
        return tree.product([(x, power)])
    size = tree.product([(tree.function("abs", x), power)])
    if factor.odd:
        return tree.multiply(size, tree.function("sign", x))
    return size if power else tree.relation("≠", x, tree.ZERO)
