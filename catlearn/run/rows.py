"""Data as people have it (lists, NumPy, pandas), checked and read as one array for each wire."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import sympy as sp

from catlearn.diagram.objects import Shape, Wire, Wires, describe
from catlearn.errors import InputError, KindError, brief, counted
from catlearn.primitives.base import Array, each
from catlearn.primitives.entries import (
    NUMERIC,
    is_array,
    is_symbolic,
    real_number,
    stacked,
    unwrapped,
)
from catlearn.primitives.scalar.functions import exact_number


def read_rows(value: Any, wires: Wires, what: str, *, exact: bool = False) -> list[Array]:
    """An array of shape ``(rows, *wire.shape)`` for each wire. It may share memory with `value`.

    For several wires, a row has an entry for each wire, or all their numbers side by side. A tuple
    of arrays is one array for each wire.
    """
    for wire in wires:
        if wire.kind == "abstract":
            raise InputError(f"{what} cannot go on the abstract wire {wire}. Use one such as R(3).")
    if not wires and value is None:
        return []
    if len(wires) == 1:
        return [_on_wire(read_table(value, what, exact=exact), wires[0], what)]
    columns = _by_wire(value, wires, what)
    if columns is None:
        columns = _cut(read_table(value, what, exact=exact), wires, what)
    arrays = [
        read_rows(column, (wire,), f"wire {k} of {what}", exact=exact)[0]
        for k, (column, wire) in enumerate(zip(columns, wires, strict=True))
    ]
    if len({len(array) for array in arrays}) > 1:
        lengths = ", ".join(str(len(array)) for array in arrays)
        raise InputError(f"The arrays in {what} must have equally many rows, and have {lengths}.")
    return arrays


def row_shapes(value: Any, wires: Wires, what: str, *, exact: bool = False) -> list[Shape] | None:
    """The shape that the data of each wire has in one row, if `value` keeps the wires apart."""
    columns = [value] if len(wires) == 1 else _by_wire(value, wires, what)
    if columns is None:
        return None
    return [_as_array(column, what, exact).shape[1:] for column in columns]


def same_length(tables: Sequence[tuple[str, Array]]) -> int:
    """The number of rows, on which inputs and targets must agree. Each comes with its name."""
    if not tables:
        raise InputError("There are no input wires and no output wires, so there is no data.")
    first, rows = tables[0][0], len(tables[0][1])
    for what, table in tables:
        if len(table) != rows:
            raise InputError(
                f"{first} has {counted(rows, 'row')} and {what} has {len(table):,}. Each input "
                "needs one target."
            )
    return rows


def read_table(value: Any, what: str, *, exact: bool = False) -> Array:
    """Finite numbers, with the rows along the first axis. With `exact` they are sympy's."""
    table = _as_array(value, what, exact)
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
    return each(exact_number, table) if exact else table


def all_finite(array: Array) -> bool:
    """Whether there is no nan and no infinity. A sum tells at once, unless it overflows."""
    with np.errstate(all="ignore"):
        return math.isfinite(array.sum()) or bool(np.isfinite(array).all())


def _as_array(value: Any, what: str, exact: bool) -> Array:
    if not (is_array(value) or isinstance(value, sp.MatrixBase | sp.NDimArray)):
        if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
            raise _not_rows(value, what)
        value = list(value)
        with suppress(TypeError, ValueError, RuntimeError):  # most lists need nothing but NumPy
            if not exact and (table := np.asarray(value)).dtype.kind in NUMERIC:
                return table
    rows = unwrapped(value, what)
    if (array := stacked(rows, exact=exact)) is None:
        raise _ragged(rows, what)
    return array


def _from_entries(table: Array, value: Any, what: str, exact: bool) -> Array:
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
                is_whole = isinstance(number, numbers.Integral) and abs(rounded) < 2**62
                number = int(number) if is_whole else rounded
        read[index] = number
    if exact:
        return read
    return read.astype(np.int64 if all(type(entry) is int for entry in read.flat) else np.float64)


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


def _by_wire(value: Any, wires: Wires, what: str) -> Sequence[Any] | None:
    """The data of each wire, unless `value` is one table of numbers."""
    if not isinstance(value, list | tuple) or not value:
        return None
    are_arrays = all(is_array(part) and np.ndim(part) for part in value)
    if isinstance(value, tuple) and len(value) == len(wires) and are_arrays:
        return value
    if not isinstance(value[0], list | tuple) or len(value[0]) != len(wires):
        return None
    for k, row in enumerate(value):
        if not isinstance(row, list | tuple | np.ndarray) or len(row) != len(wires):
            raise InputError(
                f"Each row of {what} needs an entry for each wire of {describe(wires)}, and row "
                f"{k} is {brief(row)}."
            )
    return [list(column) for column in zip(*value, strict=True)]


def _cut(table: Array, wires: Wires, what: str) -> list[Array]:
    ends = list(accumulate(wire.size for wire in wires))
    width = ends[-1] if wires else 0
    if table.shape[1:] != (width,) and {(len(wires), *w.shape) for w in wires} != {table.shape[1:]}:
        raise InputError(
            f"Each row of {what} goes on the wires {describe(wires)}, so it needs "
            f"{counted(width, 'number')}, and it has {_amount(table.shape[1:])}."
        )
    pieces = np.split(table.reshape(len(table), width), ends[:-1], axis=1)
    return [p.reshape(len(table), *w.shape) for p, w in zip(pieces, wires, strict=False)]


def _on_wire(table: Array, wire: Wire, what: str) -> Array:
    given = table.shape[1:]
    if [n for n in given if n != 1] != [n for n in wire.shape if n != 1]:
        advice = ""
        if table.shape == wire.shape:
            advice = " For a single row, put it in a list."
        elif table.ndim == 2 and len(table) == wire.size:
            advice = " If the examples are its columns, transpose it."
        elif what == "ys" and not given and len(wire.shape) == 1:
            advice = f" Class numbers become one-hot rows with np.eye({wire.size})[ys]."
        raise InputError(
            f"Each row of {what} goes on the wire {wire}, so it needs {_amount(wire.shape)}, and "
            f"it has {_amount(given)}.{advice}"
        )
    table = table.reshape(len(table), *wire.shape)
    if wire.is_whole:
        _check_whole(table, wire, what)
    return table


def _check_whole(table: Array, wire: Wire, what: str) -> None:
    if table.dtype == object:  # a symbol may stand for any integer
        table = each(lambda entry: 0 if is_symbolic(entry) else entry, table)
    if wire.kind == "bit":
        wanted, odd = "0s and 1s", (table != 0) & (table != 1)
    else:
        wanted, odd = "64-bit integers", (table % 1 != 0) | (abs(table) >= np.uint64(2**63))
    if odd.any():
        index = tuple(np.argwhere(odd)[0])
        raise InputError(
            f"The wire {wire} takes {wanted}, and there is {table[index]} in "
            f"{_place(table, index[:1], what)}."
        )


def _amount(shape: Shape) -> str:
    return f"shape {shape}" if len(shape) > 1 else counted(math.prod(shape), "number")


def _place(value: Any, index: Shape, what: str) -> str:
    """Where an entry is, with the labels that pandas knows it by."""
    notes, pandas = ["counting from 0"], sys.modules.get("pandas")
    is_frame = pandas is not None and isinstance(value, pandas.DataFrame)
    is_series = pandas is not None and isinstance(value, pandas.Series)
    if (is_frame or is_series) and (label := value.index.tolist()[index[0]]) != index[0]:
        notes.append(f"index {brief(label)}")
    if is_frame:
        notes.append(f"column {brief(value.columns.tolist()[index[1]])}")
    elif len(index) == 2:
        notes.append(f"column {index[1]}")
    return f"row {index[0]} of {what} ({', '.join(notes)})"


def _not_finite(number: float, place: str) -> InputError:
    problem = "A value is missing" if math.isnan(number) else "A value is infinite"
    return InputError(f"{problem} in {place}. Drop that row, or fill in a number.")


def _not_a_number(entry: object, place: str) -> KindError:
    if isinstance(entry, str | bytes):
        return KindError(
            f"There is text, {brief(np.asarray(entry).item())}, in {place}. Convert it to numbers; "
            "a category becomes a class number or a one-hot row."
        )
    advice = " Symbols need exact=True." if is_symbolic(entry) else ""
    return KindError(f"{brief(entry)} in {place} is not a real number.{advice}")


def _not_rows(value: object, what: str) -> KindError:
    return KindError(
        f"{what} must be a list, an array or a pandas table with a row for each example, not "
        f"{brief(value)}."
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
                f"The rows of {what} differ in width: row 0 has {_amount(first)} and row {k} has "
                f"{_amount(shape)}."
            )
    return InputError(f"{what} is not an array: its rows differ in width.")
