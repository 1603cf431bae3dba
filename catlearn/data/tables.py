"""A table as people have it, read as finite numbers. A refusal says where the fault is."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number, map_entries
from catlearn.data.entries import is_symbolic, listed, real_number, stacked, unwrapped
from catlearn.data.foreign import (
    NUMERIC,
    column_names,
    is_array,
    is_from_pandas,
    may_be_rounded,
)
from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, KindError, pluralise, short_repr


def rows_of(value: Any, what: str) -> Any:
    """`value` as an array, a list or a tuple, which unlike an iterator can be read again."""
    if is_array(value) or isinstance(value, list | tuple | sp.MatrixBase | sp.NDimArray):
        return value
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        raise _not_rows(value, what)
    return listed(value, what)


def read_table(value: Any, what: str, *, exact: bool = False) -> Array:
    """Finite numbers, with the rows along the first axis. With `exact` they are sympy's.

    They stay Python's own if no one type of NumPy's holds them all, as for 2⁵³ + 1 beside 0.5.
    """
    table = as_table(value, what, exact)
    if not table.ndim:
        raise _not_rows(value, what)
    if not len(table):
        raise InputError(f"{what} has no rows.")
    if table.dtype.kind not in NUMERIC:
        table = _from_entries(table, value, what, exact)
    elif table.dtype.kind == "f" and not all_finite(table):
        index = tuple(np.argwhere(~np.isfinite(table))[0])
        raise _not_finite(table[index], _place(value, index, what))
    if table.dtype == bool:
        table = table.astype(np.int64)
    return map_entries(exact_number, table) if exact else table


def all_finite(array: Array) -> bool:
    """Whether there is no nan and no infinity. A sum tells at once, unless it overflows."""
    with np.errstate(all="ignore"):
        return math.isfinite(array.sum()) or bool(np.isfinite(array).all())


def as_table(value: Any, what: str, exact: bool) -> Array:
    """Its entries, not yet checked."""
    value = rows_of(value, what)
    if isinstance(value, list | tuple) and not exact and not _has_masks(value):
        with suppress(TypeError, ValueError, RuntimeError):  # most lists need nothing but NumPy
            if (table := np.asarray(value)).dtype.kind in NUMERIC and not may_be_rounded(table):
                return table
    rows = unwrapped(value, what)
    if (array := stacked(rows, exact=exact)) is None:
        raise _ragged(rows, what)
    return array


def _has_masks(rows: Iterable[Any]) -> bool:
    return any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, rows)))


def _from_entries(table: Array, value: Any, what: str, exact: bool) -> Array:
    if not exact and set(map(type, table.flat)) <= {bool, int, float}:
        with suppress(OverflowError):
            if all_finite(table.astype(np.float64)):
                return _narrowed(table)
    read = np.empty(table.shape, dtype=object)
    for index, entry in np.ndenumerate(table):
        number = math.nan if _is_missing(entry) else real_number(entry)
        if number is None or (is_symbolic(number) and not exact):
            raise _not_a_number(entry, _place(value, index, what))
        if not (exact and (is_symbolic(number) or isinstance(number, numbers.Rational))):
            rounded = _as_float(number)
            if not math.isfinite(rounded):
                raise _not_finite(rounded, _place(value, index, what))
            if not exact:
                is_whole = isinstance(number, numbers.Rational) and number.denominator == 1
                number = int(number) if is_whole else rounded
        read[index] = number
    return read if exact else _narrowed(read)


def _narrowed(table: Array) -> Array:
    """Python's integers and floats as NumPy's, unless that would lose digits."""
    kinds, floats = set(map(type, table.flat)), table.astype(np.float64)
    if float not in kinds:
        with suppress(OverflowError):
            return table.astype(np.int64)
    return table if int in kinds and may_be_rounded(floats) else floats


def _is_missing(entry: object) -> bool:
    pandas = sys.modules.get("pandas")
    return entry is None or (pandas is not None and (entry is pandas.NA or entry is pandas.NaT))


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf
    except TypeError:  # sympy's complex infinity, or a root of a negative number
        return math.nan


def amount(shape: Shape) -> str:
    return f"shape {shape}" if len(shape) > 1 else pluralise(math.prod(shape), "number")


def _place(value: Any, index: Shape, what: str) -> str:
    """Where an entry is, with the labels that its table knows it by."""
    row, notes = index[0], ["counting from 0"]
    label = (
        short_repr(value.index[row : row + 1].tolist()[0]) if is_from_pandas(value) else str(row)
    )
    if label != str(row):
        notes.append(f"index {label}")
    if len(index) == 2:
        names = dict(enumerate(map(short_repr, column_names(value))))
        notes.append(f"column {names.get(index[1], index[1])}")
    return f"row {row} of {what} ({', '.join(notes)})"


def _not_finite(number: float, place: str) -> InputError:
    problem = "A value is missing" if math.isnan(number) else "A value is infinite"
    return InputError(f"{problem} in {place}. Drop that row, or fill in a number.")


def _not_a_number(entry: object, place: str) -> KindError:
    if isinstance(entry, str | bytes):
        return KindError(
            f"There is text, {short_repr(np.asarray(entry).item())}, in {place}. Convert it to "
            "numbers; a category becomes a class number or a one-hot row."
        )
    advice = " Symbols need exact=True." if is_symbolic(entry) else ""
    return KindError(f"{short_repr(entry)} in {place} is not a real number.{advice}")


def _not_rows(value: object, what: str) -> KindError:
    return KindError(
        f"{what} must be a list, an array, a tensor or a table with a row for each example, not "
        f"{short_repr(value)}."
    )


def _ragged(rows: list[Any], what: str) -> InputError:
    first: Shape = ()
    for k, row in enumerate(rows):
        try:
            shape = np.shape(row)
        except ValueError:
            return InputError(f"Row {k} of {what} is not an array: its parts differ in length.")
        first = first if k else shape
        if row is None:
            return _not_finite(math.nan, _place(rows, (k,), what))
        if shape != first:
            return InputError(
                f"The rows of {what} differ in width: row 0 has {amount(first)} and row {k} has "
                f"{amount(shape)}."
            )
    return InputError(f"{what} is not an array: its rows differ in width.")
