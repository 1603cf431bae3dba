"""Reading what users pass as an array: nested lists, NumPy arrays, sympy matrices, numbers."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import sympy as sp

from catlearn.errors import InputError, KindError, brief
from catlearn.primitives.base import Array


def entries(value: Any, what: str) -> Array:
    """`value` as a numeric array if it was one, and otherwise as an object array of its entries."""
    if isinstance(value, sp.MatrixBase | sp.NDimArray):
        value = value.tolist()
    if hasattr(value, "__array__"):
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
        if array.dtype.kind in "biuf":
            return array
    try:
        array = np.array(value, dtype=object)
    except ValueError:
        raise _ragged(what) from None
    for index, entry in np.ndenumerate(array):
        if isinstance(entry, np.ndarray | np.bool_) and not entry.ndim:
            array[index] = entry = float(entry) if entry.dtype == bool else np.asarray(entry)[()]
        if isinstance(entry, list | tuple | np.ndarray):
            raise _ragged(what)
        is_complex = isinstance(entry, sp.Expr) and entry.is_number and entry.has(sp.I)
        if is_complex or not isinstance(entry, numbers.Real | sp.Expr):
            raise KindError(
                f"{what} must hold real numbers or sympy expressions, not {brief(entry)}."
            )
    return array


def _ragged(what: str) -> InputError:
    return InputError(f"{what} has rows of different lengths, so it is not an array.")
