"""Matrices under the Kronecker product, where each wire is an index.

>>> Tensor([[1, 2]]) @ Tensor([[1, 10]])
Tensor([[ 1, 10,  2, 20]])
>>> Tensor.cup(3) >> Tensor.cap(3)
Tensor([[3]])
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn._pickles import picklable
from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.generators import STRUCTURE, Cap, Cup, Spider
from catlearn.diagram.partition import Partition
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CompositionError, InputError, read_whole_number
from catlearn.semantics.base import BaseMatrix, Combine, Dimension
from catlearn.semantics.contraction import Contraction
from catlearn.semantics.entries import is_inexact, read_entries, unify


@picklable
@final
class Tensor(BaseMatrix):
    """A matrix, where ``@`` is the Kronecker product. An object is a dimension, and they multiply.

    A black spider is a *delta*: 1 where all its indices agree, and 0 elsewhere. So are cups, caps,
    `Free.copy` and its mirror image `Free.sum`. A functor contracts a whole diagram as a network,
    and never builds the Kronecker products in it.

    Args:
        array: The entries, with a row for each input: exact numbers or sympy expressions, floats,
            complex numbers, or bools for a relation. A vector is one row.

    Raises:
        KindError: `array` holds something else.
        InputError: It has more than two axes, or an entry that is not finite.
    """

    __slots__ = ()

    @classmethod
    def spider(cls, x: int, m: int, n: int, basis: Any = None) -> Tensor:
        """Return the spider from `m` wires to `n`, which copies the vectors of a basis.

        Args:
            x: The dimension of each wire.
            m: The number of legs that come in.
            n: The number of legs that go out.
            basis: An invertible matrix whose rows are the basis. By default it is the identity.

        Raises:
            InputError: `basis` is not an invertible matrix with `x` rows.

        >>> Tensor.spider(2, 1, 2, basis=[[1, 1], [1, -1]])
        Tensor([[1, 0, 0, 1],
                [0, 1, 1, 0]])
        """
        m, n = (read_whole_number(legs, "The number of legs") for legs in (m, n))
        delta = cls._of_structure(Spider(cls._wire(x), m, n, "black"))
        if basis is None:
            return delta
        vectors = read_entries(basis, "A basis")
        operands = [vectors, _invert(vectors, x)]
        # Index 0 numbers the vectors, and each leg has an index of its own.
        legs = [(k, 0) if k <= m else (0, k) for k in range(1, m + n + 1)]
        plan = Contraction(legs, tuple(range(1, m + n + 1)), dict.fromkeys(range(m + n + 1), x))

        def combine(given: Sequence[Array]) -> Array:
            return plan([given[1]] * m + [given[0]] * n, np.int64).reshape(delta.array.shape)

        return cls._compute(combine, unify(operands))

    @classmethod
    def cup(cls, x: int) -> Tensor:
        """Return the bend ``1 -> x * x``. A wire of the dimension `x` is its own dual."""
        return cls._of_structure(Cup(cls._wire(x)))

    @classmethod
    def cap(cls, x: int) -> Tensor:
        """Return the bend ``x * x -> 1``, for a wire of the dimension `x`."""
        return cls._of_structure(Cap(cls._wire(x)))

    def trace(self, x: int) -> Tensor:
        """Return the partial trace of this matrix ``a * x -> b * x``, which is ``a -> b``.

        Args:
            x: The dimension of the last wire, which is closed into a loop.

        Raises:
            CompositionError: `x` does not divide both `dom` and `cod`.
        """
        x = self._read_dimension(x)
        if self.dom % x or self.cod % x:
            raise CompositionError(
                f"{self.dom} -> {self.cod} has no last wire of the dimension {x} on both sides. "
                "Give a dimension that divides both."
            )
        a, b = self.dom // x, self.cod // x
        plan = Contraction([(0, 2, 1, 2)], (0, 1), {0: a, 1: b, 2: x})
        return self._compute(lambda given: plan(given, _unit(given)).reshape(a, b), [self.array])

    @classmethod
    def _has_structure(cls, box: Box) -> bool:
        return box.color == "black" if type(box) is Spider else isinstance(box, STRUCTURE)

    @classmethod
    def _join(cls, dimensions: Iterable[int]) -> int:
        return math.prod(dimensions)

    @classmethod
    def _read_dimension(cls, value: Any, what: str = "A dimension") -> int:
        return read_whole_number(value, what, least=1)

    @classmethod
    def _plan(cls, flat: Wiring, dimension: Dimension, boxes: Sequence[Box]) -> Combine:
        numbers = {box: k for k, box in enumerate(boxes)}
        lengths = list(map(dimension, flat.types))
        # The wires that deltas join share one index.
        webs = Partition()
        for box, sources, targets in flat.steps:
            if type(box) is Spider and box not in numbers and not sources + targets:
                lengths.append(dimension(box.wire))
            elif box not in numbers:
                webs.join(*sources, *targets)
        index = list(map(webs.find, range(len(lengths))))
        steps = [step for step in flat.steps if step.box in numbers]
        plan = Contraction(
            [tuple(index[wire] for wire in step.sources + step.targets) for step in steps],
            tuple(index[wire] for wire in (*range(flat.n_sources), *flat.outputs)),
            dict(zip(index, lengths, strict=True)),
        )
        used, rows = [numbers[step.box] for step in steps], math.prod(lengths[: flat.n_sources])
        return lambda arrays: plan([arrays[k] for k in used], _unit(arrays)).reshape(rows, -1)


def _unit(arrays: Sequence[Array]) -> type:
    """Return the type of the number 1 among these arrays, whose entries are of one kind."""
    return bool if arrays and arrays[0].dtype == bool else np.int64


def _invert(basis: Array, dimension: int) -> Array:
    """Return the inverse of a basis, or refuse it."""
    if basis.shape == (dimension, dimension) and basis.dtype != bool:
        if is_inexact(basis) and np.linalg.matrix_rank(basis) == dimension:
            return np.linalg.inv(basis)
        exact = sp.Matrix(basis.tolist())
        if not is_inexact(basis) and sp.simplify(exact.det()) != 0:
            return read_entries(exact.inv(), "The inverse of a basis")
    raise InputError(
        f"A basis is an invertible matrix of numbers, with {dimension} rows and columns. "
        f"{basis.tolist()} is not."
    )
