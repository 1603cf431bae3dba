"""The entries of matrices, and their arithmetic.

An array holds bools, which add by *or*; floats or complex numbers; or exact values. Exact values
are 64-bit integers while they fit, and otherwise Python's integers and sympy's expressions.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.errors import InputError, KindError, LimitError, short_repr

MAX_ENTRIES = 2**25

_BOOLS = (bool, np.bool_)
_FLOATS = (float, complex, np.inexact)
_PLAIN = (int, np.integer, *_FLOATS)
_expand_entries = np.frompyfunc(lambda x: x if type(x) is int or x.is_Atom else x.expand(), 1, 1)


def check_size(entries: int) -> None:
    """Refuse to make an array with more than `MAX_ENTRIES` entries."""
    if entries > MAX_ENTRIES:
        raise LimitError(
            f"This needs an array of about 2**{entries.bit_length() - 1} entries, and the most is "
            f"{MAX_ENTRIES:,}. Use smaller dimensions, or close some wires with states and "
            "discards before you apply the functor."
        )


def read_entries(value: Any, what: str) -> Array:
    """Return a user's number, nested list or array as a new array, or refuse it as `what`."""
    is_array = hasattr(value, "__array__") and not isinstance(value, sp.MatrixBase)
    try:
        # Left to itself, NumPy would round a list of large integers to floats.
        array = np.asarray(value) if is_array else np.array(value, dtype=object)
    except (TypeError, ValueError, RuntimeError):
        raise _not_numbers_error(value, what) from None
    if array.dtype.kind in "bifc":
        array = array.astype({"b": bool, "i": np.int64, "f": float, "c": complex}[array.dtype.kind])
    elif all(isinstance(x, (numbers.Number, sp.Expr, *_BOOLS)) for x in array.ravel()):
        array = narrow(array.astype(object))
    else:
        raise _not_numbers_error(value, what)
    if not _is_finite(array):
        raise InputError(f"{what} must have finite entries, and {short_repr(value)} does not.")
    return array


def _not_numbers_error(value: Any, what: str) -> KindError:
    return KindError(
        f"{what} must be an array of numbers, bools or sympy expressions, with rows of one length, "
        f"not {short_repr(value)}."
    )


def _is_finite(array: Array) -> bool:
    if array.dtype != object:
        return bool(np.isfinite(array).all())
    return not any(
        type(x) is not int and x.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for x in array.ravel()
    )


def narrow(array: Array) -> Array:
    """Return an array of objects in the plainest type that holds its entries."""
    if array.dtype != object:
        return array
    if array.size and all(isinstance(x, _BOOLS) for x in array.ravel()):
        return array.astype(bool)
    kinds = set(map(type, array.ravel()))
    if all(issubclass(kind, _PLAIN) for kind in kinds) and any(
        issubclass(k, _FLOATS) for k in kinds
    ):
        return _to_floats(array)
    entries = [_exact_entry(x) for x in array.ravel()]
    if all(type(x) is int and abs(x) < 2**62 for x in entries):
        return np.array(entries, dtype=np.int64).reshape(array.shape)
    exact = np.array(entries, dtype=object).reshape(array.shape)
    has_floats = any(type(x) is not int and x.has(sp.Float) for x in entries)
    return _to_floats(exact) if has_floats and not has_symbols(exact) else exact


def _exact_entry(x: Any) -> Any:
    if isinstance(x, (numbers.Integral, *_BOOLS)):
        return int(x)
    return sp.sympify(x, strict=True)


def has_symbols(array: Array) -> bool:
    """Return whether some entry is an expression that is not a number."""
    return array.dtype == object and any(
        type(x) is not int and not x.is_number for x in array.ravel()
    )


def is_inexact(array: Array) -> bool:
    """Return whether the entries are floats or complex floats."""
    return array.dtype.kind in "fc"


def _to_floats(array: Array) -> Array:
    if array.dtype != object:
        return array if is_inexact(array) else array.astype(float)
    values = array.astype(complex)
    return values if values.imag.any() else values.real.copy()


def is_zero_or_one(array: Array) -> bool:
    """Return whether the entries are bools, or whole numbers that can stand for them."""
    return array.dtype.kind in "bi" and bool(((array == 0) | (array == 1)).all())


def unify(arrays: Sequence[Array]) -> list[Array]:
    """Return the arrays with entries of one kind: all bools, all floats, or all exact.

    Raises:
        KindError: Bools meet numbers other than 0 and 1.
    """
    if any(array.dtype == bool for array in arrays):
        return list(map(to_bools, arrays))
    if any(map(is_inexact, arrays)) and not any(map(has_symbols, arrays)):
        return list(map(_to_floats, arrays))
    return list(arrays)


def to_bools(array: Array) -> Array:
    """Return an array of zeros and ones as a relation, or refuse any other."""
    if not is_zero_or_one(array):
        raise KindError(
            f"A matrix of bools is a relation, and cannot be used with the numbers "
            f"{short_repr(array.tolist())}. Convert one of them, with astype(int) or astype(bool)."
        )
    return array.astype(bool)


def multiply(left: Array, right: Array) -> Array:
    """Return ``left @ right`` for matrices, or stacks of them. Integers never overflow."""
    kinds, inner = {left.dtype.kind, right.dtype.kind}, left.shape[-1]
    if "b" in kinds:
        return left.astype(np.float32) @ right.astype(np.float32) > 0
    if not left.size or not right.size:
        return np.zeros((*left.shape[:-1], right.shape[-1]), np.result_type(left, right))
    if kinds == {"i"}:
        bound = _magnitude(left) * _magnitude(right) * inner
        if bound < 2**53:  # floats hold every partial sum exactly, and multiply much faster
            return (left.astype(float) @ right.astype(float)).astype(np.int64)
        if bound < 2**63:
            return left @ right
    elif "O" not in kinds:
        return left @ right
    # Expanding at every step keeps sums of roots and phases short.
    return _expand_entries(_to_objects(left) @ _to_objects(right))


def _magnitude(integers: Array) -> int:
    return max(int(integers.max()), -int(integers.min()))


def _to_objects(array: Array) -> Array:
    if is_inexact(array):
        return np.frompyfunc(_exact_entry, 1, 1)(array)
    return array.astype(object, copy=False)


def conjugate(array: Array) -> Array:
    """Return the complex conjugate of each entry."""
    return array.conjugate() if array.dtype.kind in "cO" else array
