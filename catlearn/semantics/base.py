"""What `Tensor` and `Matrix` share: everything but the meaning of ``@``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.generators import Generator, Merge
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Step, Wiring
from catlearn.errors import (
    CatlearnError,
    CompositionError,
    InputError,
    KindError,
    read_whole_number,
    short_repr,
)
from catlearn.semantics.comparison import Computed, compare
from catlearn.semantics.entries import conjugate, multiply, narrow, read_entries, unify

Combine = Callable[[Sequence[Array]], Array]
Dimension = Callable[[Wire], int]  # returns the image of a wire


class BaseMatrix(ABC):
    """A matrix as a morphism, from the number of its rows to the number of its columns."""

    __slots__ = ("_value",)
    _value: Computed
    __array_ufunc__ = None  # NumPy then leaves `array @ f` and `array == f` to us

    def __init__(self, array: Any) -> None:
        entries = read_entries(array, f"The array of a {type(self).__name__}")
        if entries.ndim > 2:
            raise InputError(
                f"A {type(self).__name__} has rows and columns, and this array has the shape "
                f"{entries.shape}. Reshape it to have a row for each input."
            )
        self._value = self._compute(lambda given: given[0], [np.atleast_2d(entries)])._value

    @classmethod
    def _compute(cls, combine: Combine, operands: Sequence[Array]) -> Self:
        """Return the matrix ``combine(operands)``, once their entries are of one kind."""
        result, operands = object.__new__(cls), unify(operands)
        array = narrow(combine(operands))
        array.flags.writeable = False
        result._value = Computed(array, combine, operands)
        return result

    @classmethod
    def _of_wiring(cls, flat: Wiring, dimension: Dimension, arrays: Mapping[Box, Array]) -> Self:
        """Return the value of a diagram. Each box that is not in `arrays` is structure."""
        return cls._compute(cls._plan(flat, dimension, list(arrays)), list(arrays.values()))

    @classmethod
    @abstractmethod
    def _plan(cls, flat: Wiring, dimension: Dimension, boxes: Sequence[Box]) -> Combine:
        """Return the function from the matrices of `boxes` to that of the diagram."""

    @classmethod
    @abstractmethod
    def _has_structure(cls, box: Box) -> bool:
        """Return whether `box` has a meaning here without being given one."""

    @classmethod
    @abstractmethod
    def _join(cls, dimensions: Iterable[int]) -> int:
        """Return the product of these objects."""

    @classmethod
    @abstractmethod
    def _read_dimension(cls, value: Any, what: str = "A dimension") -> int:
        """Return `value` as an object, or refuse it as `what`."""

    @classmethod
    def _wire(cls, dimension: Any) -> Wire:
        return Wire("real", (cls._read_dimension(dimension),))

    @classmethod
    def _of_structure(cls, box: Box) -> Self:
        return cls._of_wiring(Wiring.of_box(box), length_of, {})

    @property
    def array(self) -> Array:
        """The entries, with a row for each input and a column for each output. It is read-only."""
        return self._value.array

    @property
    def dom(self) -> int:
        """The domain: the number of rows."""
        return self.array.shape[0]

    @property
    def cod(self) -> int:
        """The codomain: the number of columns."""
        return self.array.shape[1]

    @classmethod
    def id(cls, x: int) -> Self:
        """Return the identity matrix of the dimension `x`."""
        return cls._of_wiring(Wiring.of_permutation((cls._wire(x),), [0]), length_of, {})

    @classmethod
    def swap(cls, x: int, y: int) -> Self:
        """Return the crossing of a wire of the dimension `x` and one of the dimension `y`."""
        wires = cls._wire(x), cls._wire(y)
        return cls._of_wiring(Wiring.of_permutation(wires, [1, 0]), length_of, {})

    @classmethod
    def copy(cls, x: int, n: int = 2) -> Self:
        """Return the image of `Free.copy`, from a wire of the dimension `x` to `n` such wires."""
        return cls._of_structure(Copy(cls._wire(x), read_whole_number(n, "n")))

    @classmethod
    def discard(cls, x: int) -> Self:
        """Return the image of `Free.discard` on a wire of the dimension `x`."""
        return cls.copy(x, 0)

    @classmethod
    def sum(cls, x: int, n: int = 2) -> Self:
        """Return the image of `Free.sum`, which is the transpose of ``copy(x, n)``."""
        return cls._of_structure(Merge(cls._wire(x), read_whole_number(n, "n")))

    @classmethod
    def zero(cls, x: int) -> Self:
        """Return the image of `Free.zero`, which is the transpose of ``discard(x)``."""
        return cls.sum(x, 0)

    def transpose(self) -> Self:
        """Return the matrix with its rows as columns."""
        return self._compute(lambda given: given[0].T, [self.array])

    def dagger(self) -> Self:
        """Return the conjugate transpose, which for a relation is its converse."""
        return self._compute(lambda given: conjugate(given[0].T), [self.array])

    def __rshift__(self, other: Self) -> Self:
        self._check_operand(other, ">>")
        if self.cod != other.dom:
            raise CompositionError(
                f"Cannot compose {self.dom} -> {self.cod} with {other.dom} -> {other.cod}. A "
                "matrix has a row for each input, so the second needs a row for each column of "
                "the first."
            )
        return self._compute(lambda given: multiply(*given), [self.array, other.array])

    def __matmul__(self, other: Self) -> Self:
        self._check_operand(other, "@")
        a, b, c, d = (Wire("real", (n,)) for n in (self.dom, other.dom, self.cod, other.cod))
        top, bottom = Generator("top", (a,), (c,)), Generator("bottom", (b,), (d,))
        steps = Step(top, (0,), (2,)), Step(bottom, (1,), (3,))
        wiring = Wiring((a, b, c, d), (), 2, steps, (2, 3))
        return self._of_wiring(wiring, length_of, {top: self.array, bottom: other.array})

    def _check_operand(self, other: object, operator: str) -> None:
        if type(other) is not type(self):
            name = type(self).__name__
            raise KindError(
                f"{operator} joins a {name} to a {name}, not to {short_repr(other)}. Make one with "
                f"{name}(array) or {name}.id(dimension)."
            )

    def __eq__(self, other: object) -> bool:
        """Return whether the entries are equal: exactly, or for floats up to rounding.

        `other` may be a plain array or a number too.
        """
        if isinstance(other, BaseMatrix) and type(other) is not type(self):
            return False
        try:
            theirs = other if isinstance(other, BaseMatrix) else type(self)(other)
            if self.array.shape != theirs.array.shape:
                return False
            is_same = np.array_equal(self.array, theirs.array)
            return is_same or bool(compare(self._value, theirs._value).holds)
        except CatlearnError:  # it is no matrix, or just one of the two is a relation
            return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.array,)

    def __repr__(self) -> str:
        start = f"{type(self).__name__}("
        return f"{start}{np.array2string(self.array, separator=', ', prefix=start)})"


def length_of(wire: Wire) -> int:
    """Return the dimension of a wire that carries an array of a fixed shape."""
    return int(wire.size)
