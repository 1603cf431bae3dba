"""The one reader of users' numbers: nested lists, and any library's arrays.

>>> entries([[1, sp.Rational(1, 2)]], "x"), entries(np.ones(2), "x")
(array([[1, 1/2]], dtype=object), array([1., 1.]))
"""

from __future__ import annotations

import numbers
import sys
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import sympy as sp

from catlearn.errors import InputError, KindError, LimitError, brief
from catlearn.primitives.base import Array

NUMERIC = "biuf"  # NumPy's kinds of real number
_MAX_AXES = 64


def entries(value: Any, what: str) -> Array:
    """`value` as a numeric array if it was one, and otherwise as an object array of its entries."""
    if type(value) is np.ndarray and value.dtype.kind in NUMERIC:
        return value
    array = stacked(unwrapped(value, what), exact=True)
    if array is None:
        raise InputError(f"{what} has rows of different lengths, so it is not an array.")
    if array.dtype.kind in NUMERIC or _are_plain(array.flat):
        return array
    read = np.empty(array.shape, dtype=object)
    for index, entry in np.ndenumerate(array):
        read[index] = number = real_number(entry)
        if number is None:
            raise KindError(
                f"{what} must hold real numbers or sympy expressions, not {brief(entry)}."
            )
    return read


def unwrapped(value: Any, what: str, depth: int = 0) -> Any:
    """`value` made of nothing but lists, NumPy arrays and single entries."""
    if depth > _MAX_AXES:
        raise LimitError(f"{what} is nested over {_MAX_AXES} deep, or contains itself.")
    if isinstance(value, list | tuple):
        if _are_plain(value):
            return value
        return [unwrapped(item, what, depth + 1) for item in value]
    if isinstance(value, sp.MatrixBase | sp.NDimArray):
        return value.tolist()
    if is_array(value):
        array = _to_numpy(value)
        if not array.ndim:
            return array[()] if depth else array
        # Inside a list, NumPy would turn an array of dates into integers.
        if _holds_rows(array) or (depth and array.dtype.kind not in NUMERIC):
            return unwrapped(list(array), what, depth + 1)
        return array
    return value


def is_array(value: object) -> bool:
    """Whether it follows NumPy's array protocol, or is one of SciPy's sparse arrays."""
    return hasattr(type(value), "__array__") or _is_sparse(value)


def stacked(plain: Any, *, exact: bool) -> Array | None:
    """One array of what `unwrapped` gave, or None if it is ragged.

    The entries of lists stay Python's objects if they are to be `exact`, and if one is no number:
    beside text, NumPy would turn them all into text.
    """
    if isinstance(plain, np.ndarray):
        return plain
    try:
        array = np.asarray(plain)
    except ValueError:
        return None
    if exact or array.dtype.kind not in NUMERIC:
        return np.array(plain, dtype=object)
    return array


def real_number(entry: Any) -> Any:
    """`entry` as a real number or a sympy expression, or None if it is neither."""
    if isinstance(entry, sp.Expr):
        return None if entry.is_number and entry.has(sp.I) else entry
    if isinstance(entry, Decimal) and not entry.is_snan():
        return sp.Rational(*entry.as_integer_ratio()) if entry.is_finite() else float(entry)
    if isinstance(entry, np.bool_):
        return np.int64(entry)
    is_real = isinstance(entry, numbers.Real) and not isinstance(entry, np.timedelta64)
    return entry if is_real else None


def is_symbolic(entry: object) -> bool:
    return isinstance(entry, sp.Expr) and not entry.is_number


def _are_plain(items: Iterable[Any]) -> bool:
    return set(map(type, items)) <= {int, float}


def _to_numpy(value: Any) -> Array:
    if _is_sparse(value):
        return np.asarray(value.toarray())
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), None, value.data)  # type: ignore[call-overload]
    is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
    return np.asarray(value.detach() if is_tensor else value)


def _is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever has such an array has imported it
    return sparse is not None and bool(sparse.issparse(value))


def _holds_rows(array: Array) -> bool:
    """Whether its entries are collections in turn, as in a pandas column of vectors."""
    return array.dtype == object and any(
        isinstance(entry, list | tuple) or is_array(entry)
        for entry in {type(entry): entry for entry in array.flat}.values()
        if not isinstance(entry, np.generic)
    )
