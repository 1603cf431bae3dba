"""`Tensor`: a way to make an array, and to state an array's type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number, map_entries
from catlearn.data.entries import read_entries, to_nested_lists
from catlearn.errors import InputError, KindError, short_repr
from catlearn.primitives.tracer import Tracer, first_tracer

NUMBER_TYPES = (np.float32, np.float64, np.int64, np.int32, float, int)


@final
@dataclass(frozen=True)
class TensorType:
    """``Tensor[element]``, of any shape, or ``Tensor[element][[lengths]]``."""

    element: Any
    lengths: tuple[Any, ...] | None = None

    def __getitem__(self, lengths: Any) -> TensorType:
        listed = tuple(lengths) if isinstance(lengths, list | tuple) else (lengths,)
        kinds = int | np.integer | str | TypeVar | sp.Expr
        if self.lengths is not None or not all(isinstance(n, kinds) for n in listed):
            raise InputError(
                "A shape is one list of whole numbers, type variables or names, as in "
                f'Tensor[float32][["n", 3]], unlike {short_repr(lengths)}.'
            )
        return TensorType(self.element, listed)

    def __repr__(self) -> str:
        shape = "" if self.lengths is None else f"[[{', '.join(map(_name_of, self.lengths))}]]"
        return f"Tensor[{_name_of(self.element)}]{shape}"


@final
class _AnyArray(type):
    """The metaclass that makes every array and tracer an instance of `Tensor`."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, np.ndarray | Tracer)


@final
class Tensor(metaclass=_AnyArray):
    """``Tensor([...])`` is a NumPy array, and ``Tensor[float32][[m, n]]`` is an annotation.

    >>> Tensor([[1, 2], [3, 4]], np.float32).dtype, Tensor[float][["n", 3]]
    (dtype('float32'), Tensor[float][[n, 3]])

    Args:
        data: Numbers in nested lists, or any library's array. If it holds traced values, the
            result is a traced array.
        dtype: `float32`, `float64` or `int64`. By default it follows from `data`.

    Raises:
        InputError: `data` is ragged, or does not fit `dtype`.
        KindError: `data` holds something other than numbers, or `dtype` is another type.
    """

    def __new__(cls, data: Any, dtype: Any = None) -> Any:
        if (anchor := first_tracer(data)) is not None:
            return anchor.constant(data)
        if dtype is not None and dtype not in NUMBER_TYPES:
            raise KindError(f"A Tensor holds float32, float64 or int64, not {short_repr(dtype)}.")
        array = _read_array(data, dtype)
        try:
            with np.errstate(all="ignore"):
                converted = np.array(array, dtype)
        except (TypeError, ValueError, OverflowError):
            converted = None
        if converted is None or (converted.dtype.kind == "i" and (converted != array).any()):
            raise InputError(f"{short_repr(data)} does not fit a Tensor of {np.dtype(dtype)}.")
        return converted

    def __class_getitem__(cls, element: Any) -> TensorType:
        if isinstance(element, tuple | list):
            raise KindError("The type comes first and then the shape: Tensor[float32][[m, n]].")
        return TensorType(element)


def _read_array(data: Any, dtype: Any) -> Array:
    """Return the entries of `data`: Python's numbers typed by NumPy, and any others exactly."""
    plain = to_nested_lists(data, "A Tensor")
    array = read_entries(plain, "A Tensor")
    if array.dtype != object:
        return array
    if not all(isinstance(entry, int | float | np.number) for entry in array.flat):
        return map_entries(exact_number, array)
    return np.array(plain) if dtype is None else array


def _name_of(part: Any) -> str:
    return getattr(part, "__name__", None) or str(part)
