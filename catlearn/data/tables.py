"""A table in any of the forms that users have, read as finite numbers.

Each error says in which row and column the fault is.
"""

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
from catlearn.data.entries import as_real_number, is_symbolic, stack_rows, to_list, to_nested_lists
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
    """Return `value` as an array, a list or a tuple, which unlike an iterator can be read again."""
    if is_array(value) or isinstance(value, list | tuple | sp.MatrixBase | sp.NDimArray):
        return value
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        raise _not_rows_error(value, what)
    return to_list(value, what)


def read_table(value: Any, what: str, *, exact: bool = False) -> Array:
    """Return finite numbers, with the rows along the first axis. With `exact` they are sympy's.

    They stay Python's own if no one type of NumPy's holds them all, as for 2⁵³ + 1 beside 0.5.
    """
    table = stack_table(value, what, exact)
    if not table.ndim:
        raise _not_rows_error(value, what)
    if not len(table):
        raise InputError(f"{what} has no rows.")
    if table.dtype.kind not in NUMERIC:
        table = _read_objects(table, value, what, exact)
    elif table.dtype.kind == "f" and not all_finite(table):
        index = tuple(np.argwhere(~np.isfinite(table))[0])
        raise _not_finite_error(table[index], _describe_place(value, index, what))
    if table.dtype == bool:
        table = table.astype(np.int64)
    return map_entries(exact_number, table) if exact else table


def all_finite(array: Array) -> bool:
    """Return whether there is no nan and no infinity. A sum tells at once, unless it overflows."""
    with np.errstate(all="ignore"):
        return math.isfinite(array.sum()) or bool(np.isfinite(array).all())


def stack_table(value: Any, what: str, exact: bool) -> Array:
    """Return the rows of `value` as one array, whose entries are not yet checked."""
    value = rows_of(value, what)
    if isinstance(value, list | tuple) and not exact and not _has_masks(value):
        with suppress(TypeError, ValueError, RuntimeError):  # most lists need nothing but NumPy
            if (table := np.asarray(value)).dtype.kind in NUMERIC and not may_be_rounded(table):
                return table
    rows = to_nested_lists(value, what)
    if (array := stack_rows(rows, exact=exact)) is None:
        raise _ragged_error(rows, what)
    return array


def _has_masks(rows: Iterable[Any]) -> bool:
    return any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, rows)))


def _read_objects(table: Array, value: Any, what: str, exact: bool) -> Array:
    """Check each entry of a table that is not numeric. `value` is the table as it was given."""
    if not exact and set(map(type, table.flat)) <= {bool, int, float}:
        with suppress(OverflowError):
            if all_finite(table.astype(np.float64)):
                return _to_numeric(table)
    read = np.empty(table.shape, dtype=object)
    for index, entry in np.ndenumerate(table):
        number = math.nan if _is_missing(entry) else as_real_number(entry)
        if number is None or (is_symbolic(number) and not exact):
            raise _not_a_number_error(entry, _describe_place(value, index, what))
        if exact and (is_symbolic(number) or isinstance(number, numbers.Rational)):
            read[index] = number  # it is finite, however large
            continue
        rounded = _as_float(number)
        if not math.isfinite(rounded):
            raise _not_finite_error(rounded, _describe_place(value, index, what))
        if exact:
            read[index] = number
        elif isinstance(number, numbers.Rational) and number.denominator == 1:
            read[index] = int(number.numerator)
        else:
            read[index] = rounded
    return read if exact else _to_numeric(read)


def _to_numeric(table: Array) -> Array:
    """Return Python's integers and floats as NumPy's, unless that would lose digits."""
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


def describe_row(shape: Shape) -> str:
    """Return ``3 numbers`` or ``shape (2, 3)``, for a message about a row of this shape."""
    return f"shape {shape}" if len(shape) > 1 else pluralise(math.prod(shape), "number")


def _describe_place(value: Any, index: Shape, what: str) -> str:
    """Return where an entry is, with the labels that its table knows it by."""
    row, notes = index[0], ["counting from 0"]
    if is_from_pandas(value):
        label = short_repr(value.index[row : row + 1].tolist()[0])
        if label != str(row):
            notes.append(f"index {label}")
    if len(index) == 2:
        names = dict(enumerate(map(short_repr, column_names(value))))
        notes.append(f"column {names.get(index[1], index[1])}")
    return f"row {row} of {what} ({', '.join(notes)})"


def _not_finite_error(number: float, place: str) -> InputError:
    problem = "A value is missing" if math.isnan(number) else "A value is infinite"
    return InputError(f"{problem} in {place}. Drop that row, or fill in a number.")


def _not_a_number_error(entry: object, place: str) -> KindError:
    if isinstance(entry, str | bytes):
        return KindError(
            f"There is text, {short_repr(np.asarray(entry).item())}, in {place}. Convert it to "
            "numbers; a category becomes a class number or a one-hot row."
        )
    advice = " Symbols need exact=True." if is_symbolic(entry) else ""
    return KindError(f"{short_repr(entry)} in {place} is not a real number.{advice}")


def _not_rows_error(value: object, what: str) -> KindError:
    return KindError(
        f"{what} must be a list, an array, a tensor or a table with a row for each example, not "
        f"{short_repr(value)}."
    )


def _ragged_error(rows: list[Any], what: str) -> InputError:
    """Return the error that names the first row whose shape differs from that of row 0."""
    first: Shape = ()
    for k, row in enumerate(rows):
        try:
            shape = np.shape(row)
        except ValueError:
            return InputError(f"Row {k} of {what} is not an array: its parts differ in length.")
        if k == 0:
            first = shape
        if row is None:
            return _not_finite_error(math.nan, _describe_place(rows, (k,), what))
        if shape != first:
            return InputError(
                f"The rows of {what} differ in width: row 0 has {describe_row(first)} and row {k} "
                f"has {describe_row(shape)}."
            )
    return InputError(f"{what} is not an array: its rows differ in width.")
