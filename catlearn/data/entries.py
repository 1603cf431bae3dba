"""The one reader of users' numbers: nested lists, iterators and any library's arrays.

Throughout this package, the argument `what` is the name of the value in error messages.

>>> read_entries([[1, sp.Rational(1, 2)]], "x"), read_entries(np.ones(2), "x")
(array([[1, 1/2]], dtype=object), array([1., 1.]))
"""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, ValuesView
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.data.foreign import (
    NUMERIC,
    is_array,
    is_loader,
    iter_loader_rows,
    may_be_rounded,
    to_numpy,
)
from catlearn.errors import InputError, KindError, LimitError, short_repr

MAX_ITEMS = 10_000_000  # from an iterator, which may never end
_MAX_AXES = 64


def read_entries(value: Any, what: str) -> Array:
    """Return `value` as a numeric array if it was one, and otherwise as an array of objects."""
    if type(value) is np.ndarray and value.dtype.kind in NUMERIC:
        return value
    array = stack_rows(to_nested_lists(value, what), exact=True)
    if array is None:
        raise InputError(f"{what} has rows of different lengths, so it is not an array.")
    if array.dtype.kind in NUMERIC or _are_plain(array.flat):
        return array
    read = np.empty(array.shape, dtype=object)
    for index, entry in np.ndenumerate(array):
        read[index] = number = as_real_number(entry)
        if number is None:
            raise KindError(
                f"{what} must hold real numbers or sympy expressions, not {short_repr(entry)}."
            )
    return read


def to_nested_lists(value: Any, what: str, depth: int = 0) -> Any:
    """Return `value` made of nothing but lists, tuples, NumPy arrays and single entries."""
    if depth > _MAX_AXES:
        raise LimitError(f"{what} is nested over {_MAX_AXES} deep, or contains itself.")
    if isinstance(value, list | tuple):
        if _are_plain(value):
            return value
        return [to_nested_lists(item, what, depth + 1) for item in value]
    if isinstance(value, sp.MatrixBase | sp.NDimArray):
        return value.tolist()
    if is_array(value):
        array = to_numpy(value, what)
        if not array.ndim:
            return array[()] if depth else array
        # Inside a list, NumPy would turn an array of dates into integers.
        if _holds_collections(array) or (depth and array.dtype.kind not in NUMERIC):
            return to_nested_lists(list(array), what, depth + 1)
        return array
    if isinstance(value, Iterator | ValuesView) or is_loader(value):
        return to_nested_lists(to_list(value, what), what, depth + 1)
    return value


def to_list(items: Iterable[Any], what: str) -> list[Any]:
    """Return the items of a collection or an iterator, or the rows of a PyTorch `DataLoader`."""
    if is_loader(items):
        items = iter_loader_rows(items, what)
    if not isinstance(items, Iterator):
        return list(items)
    found = list(islice(items, MAX_ITEMS + 1))
    if len(found) > MAX_ITEMS:
        raise LimitError(
            f"{what} goes on for more than {MAX_ITEMS:,} items. Cut an endless iterator with "
            "itertools.islice, and pass so many rows as an array."
        )
    return found


def stack_rows(plain: Any, *, exact: bool) -> Array | None:
    """Return the result of `to_nested_lists` as one array, or None if it is ragged.

    The entries of lists stay Python's objects if they are to be `exact`, and wherever NumPy would
    change them: all into text if one is text, and a long integer beside a float into a float.
    """
    if isinstance(plain, np.ndarray):
        return plain
    try:
        array = np.asarray(plain)
    except ValueError:
        return None
    if exact or array.dtype.kind not in NUMERIC or may_be_rounded(array):
        return np.array(plain, dtype=object)
    return array


def as_real_number(entry: Any) -> Any:
    """Return `entry` as a real number or a sympy expression, or None if it is neither."""
    if isinstance(entry, sp.Expr):
        return None if entry.is_number and entry.has(sp.I) else entry
    if isinstance(entry, Decimal) and not entry.is_snan():
        return sp.Rational(*entry.as_integer_ratio()) if entry.is_finite() else float(entry)
    if isinstance(entry, np.bool_):
        return np.int64(entry)
    is_real = isinstance(entry, numbers.Real) and not isinstance(entry, np.timedelta64)
    return entry if is_real else None


def is_symbolic(entry: object) -> bool:
    """Return whether `entry` is a sympy expression with no numeric value."""
    return isinstance(entry, sp.Expr) and not entry.is_number


def _are_plain(items: Iterable[Any]) -> bool:
    return set(map(type, items)) <= {int, float}


def _holds_collections(array: Array) -> bool:
    """Return whether the entries are collections in turn, as in a pandas column of vectors."""
    return array.dtype == object and any(
        isinstance(entry, list | tuple | Iterator) or is_array(entry)
        for entry in {type(entry): entry for entry in array.flat}.values()
        if not isinstance(entry, np.generic)
    )


def check_bits(array: Array, what: str) -> None:
    """Refuse numbers other than 0 and 1. Symbols stand for bits."""
    suspects = array.flat if array.dtype == object else array[(array != 0) & (array != 1)]
    for entry in suspects:
        if (not isinstance(entry, sp.Expr) or entry.is_number) and float(entry) not in (0, 1):
            raise InputError(f"{what} is over Z₂, so it holds 0s and 1s, not {entry}.")
