"""Evaluating terms where every matrix is a multiple of the identity, at a cost free of the sizes.

A matrix of equal entries is singular, and is never orthogonal. So conditions such as det A ≠ 0 and
QQᵀ = I need these points for a witness. A term has two ranges here: one for the entries whose last
two indices are equal, and one for the others.
"""

from __future__ import annotations

from copy import copy
from fractions import Fraction
from typing import NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Shape, Wire, Wires
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.indexing import Scatter
from catlearn.primitives.kronecker import Kronecker
from catlearn.primitives.layout import Transpose
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.square_matrices import (
    Determinant,
    Inverse,
    LogDeterminant,
    MatrixFunction,
    Solve,
)
from catlearn.proof.kernel.bounds import array_bounds
from catlearn.proof.kernel.conditions import condition_of
from catlearn.proof.kernel.functions import enclose
from catlearn.proof.kernel.points import Evaluation, Point
from catlearn.proof.kernel.ranges import ZERO, Range, between, exactly
from catlearn.proof.kernel.terms import Term, fill_memo


class Banded(NamedTuple):
    """Ranges for the entries of an array that are on its diagonal, and for those off it."""

    on: Range
    off: Range

    @property
    def hull(self) -> Range:
        return self.on | self.off


@final
class DiagonalEvaluation:
    """The terms at a point whose value for a matrix is that of its diagonal. The rest of it is 0.

    It is used as an `Evaluation` is. `sources` are the types of the claim's source wires.
    """

    def __init__(self, sources: Wires, point: Point, seed: int) -> None:
        self._sources = sources
        self.parts = Evaluation(point, seed), Evaluation(point, seed)  # on the diagonal, and off it
        self._values: dict[Term, Banded | None] = {}

    def __call__(self, term: Term) -> Range | None:
        found = fill_memo(self._values, term, self._value)
        return None if found is None else found.hull

    def lies(self, term: Term, allowed: Range) -> bool:
        """Return whether every entry of a term certainly has a value that lies in `allowed`."""
        return self(term) is not None and all(part.lies(term, allowed) for part in self.parts)

    def _value(self, term: Term) -> Banded | None:
        """Enclose a term whose arguments have been evaluated."""
        on_diagonal, off_diagonal = self.parts
        if term.op == "variable" and term.wide:
            if self._is_matrix(self._sources[term.label.place[0]].shape):
                off_diagonal.values[term] = exactly(0)
        elif not term.is_entrywise:
            found = self._array_operation(term)
            # They are copied, since an `Evaluation` takes one object to be one number.
            on_diagonal.values[term], off_diagonal.values[term] = map(copy, found or (None, None))
        on, off = on_diagonal(term), off_diagonal(term)
        return None if on is None or off is None else Banded(on, off)

    def _array_operation(self, term: Term) -> Banded | None:
        args = [value for arg in term.args if (value := self._values[arg]) is not None]
        if term.op != "box" or not len(args) == len(term.args) == len(term.label.box.sources):
            return None
        if condition_of(term) is not None:  # a box that may have no value
            return None
        box = term.label.box
        found = Banded(args[0].hull, ZERO) if _is_diag(term) else self._by_diagonals(box, args)
        if found is None:
            hull = array_bounds(box, [arg.hull for arg in args], self.parts[0].sizes)
            return Banded(hull, hull)
        # An axis of length 1 may be broadcast, which moves entries off the diagonal.
        if self._is_matrix(box.targets[0].shape):
            return found
        return Banded(found.hull, found.hull)

    def _by_diagonals(self, box: Primitive, args: list[Banded]) -> Banded | None:
        """Enclose a box that keeps a diagonal apart. For any other return None."""
        match box:
            case Eye():  # one of 1 × 1 has no 0
                return Banded(exactly(1), exactly(int(self._length(box.wire.size) == 1)))
            case Constant() if box.value.ndim == 2 and min(box.value.shape) > 1:
                on_diagonal = np.eye(*box.value.shape, dtype=np.bool_)
                return Banded(*(_span(box.value[where]) for where in (on_diagonal, ~on_diagonal)))
            case Transpose() if set(box.axes[-2:]) == {len(box.axes) - 2, len(box.axes) - 1}:
                return args[0]
            case Contract():
                return self._contraction(box, *args)
            case Kronecker() if self._is_square(box.second.shape):
                first, second = args
                return Banded(first.on * second.on, first.off * second.hull | first.on * second.off)
            case MatrixFunction():
                return self._matrix_function(box, args)
        return None

    def _contraction(self, box: Contract, first: Banded, second: Banded) -> Banded | None:
        """Enclose a product of matrices, or of stacks of them, whichever way they are turned."""
        left, right, result = (set(letters[-2:]) for letters in box.letters)
        inner = set(box.letters[0]) - set(box.letters[2])
        if len(inner) != 1 or len(result) != 2 or left & right != inner or left ^ right != result:
            return None
        outer = [self._length(box.lengths[letter]) for letter in result]
        return _product(first, second, self._length(box.lengths[inner.pop()]), min(outer))

    def _matrix_function(self, box: MatrixFunction, args: list[Banded]) -> Banded | None:
        """Enclose a function of a matrix whose diagonal outweighs the rest of each row.

        Write A = D(I + E), where the rows of E sum to at most e < 1 in size. The eigenvalues of
        I + E are within e of 1, and (I + E)⁻¹ − I has rows that sum to at most e / (1 − e).
        """
        n, (on, off) = self._length(box.wire.shape[-1]), args[0]
        least, most = abs(on).low, abs(off).high
        if isinstance(most, float) or not least > (n - 1) * most or len(on.signs) != 1:
            return None
        e = Fraction((n - 1) * most) / Fraction(least)
        spread = between(-e / (1 - e), e / (1 - e))
        inverse = Banded((1 + spread) * on**-1, spread * on**-1)
        eigenvalue = on * between(1 - e, 1 + e)
        match box:
            case Inverse():
                return inverse
            case Solve():
                is_matrix = self._is_matrix(box.right.shape)
                right = args[1] if is_matrix else Banded(args[1].hull, args[1].hull)
                return _product(inverse, right, n, n)
            case Determinant():
                return Banded(eigenvalue**n, eigenvalue**n)
            case LogDeterminant():
                return Banded(*[enclose("log", abs(eigenvalue)) * n] * 2)
        return Banded(*[exactly(on.signs[0] ** n)] * 2)

    def _length(self, length: Length) -> int:
        return int(sp.S(length).subs(self.parts[0].sizes))

    def _is_matrix(self, shape: Shape) -> bool:
        return len(shape) > 1 and min(map(self._length, shape[-2:])) > 1

    def _is_square(self, shape: Shape) -> bool:
        return len(shape) > 1 and self._length(shape[-1]) == self._length(shape[-2])


def _is_diag(term: Term) -> bool:
    """Return whether a box term is diag(x), which scatters a vector to the places (i, i)."""
    box, indices = term.label.box, term.args[1:]
    if type(box) is not Scatter or len(indices) != 2 or indices[0] is not indices[1]:
        return False
    counter = indices[0].label.box if indices[0].op == "box" else None
    shapes = box.sources[0].shape, box.targets[0].shape
    return type(counter) is Arange and shapes == (counter.wire.shape, counter.wire.shape * 2)


def _product(first: Banded, second: Banded, inner: int, diagonal: int) -> Banded:
    """Enclose Σₖ Aᵢₖ Bₖⱼ over `inner` terms. The result has `diagonal` entries on its diagonal."""

    def rest(count: int) -> Range:
        product = first.off * second.off
        return between(product.low, product.high) * count  # nonzero terms may cancel

    # The terms k = i and k = j meet a diagonal, if the sum runs that far.
    on = first.on * second.on + rest(inner - 1)
    if diagonal > inner:
        on |= rest(inner)
    by_row, by_column = first.on * second.off, first.off * second.on
    off = rest(inner) | (by_row | by_column) + rest(inner - 1)
    if inner > 1:
        off |= by_row + by_column + rest(inner - 2)
    return Banded(on, off)


def _span(entries: Array) -> Range:
    """Return a range for these entries of a constant."""
    return array_bounds(Constant(entries, Wire("real", entries.shape)), [])
