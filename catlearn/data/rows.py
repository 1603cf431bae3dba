"""Rows of data, checked against the wires and read as one array for each."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from catlearn.data.arrays import Array, map_entries
from catlearn.data.entries import is_symbolic, to_nested_lists
from catlearn.data.foreign import is_array
from catlearn.data.tables import describe_row, read_table, rows_of, stack_table
from catlearn.data.values import outside_int64
from catlearn.diagram.objects import Shape, Wire, Wires, check_fixed, format_wires
from catlearn.errors import InputError, pluralise, short_repr


def read_rows(value: Any, wires: Wires, what: str, *, exact: bool = False) -> list[Array]:
    """Return an array of shape ``(rows, *wire.shape)`` for each wire. It may be a view of `value`.

    For several wires, a row has an entry for each wire, or all their numbers side by side. A tuple
    of arrays is one array for each wire.
    """
    check_fixed(wires)
    for wire in wires:
        if wire.kind == "abstract":
            raise InputError(f"{what} cannot go on the abstract wire {wire}. Use one such as R(3).")
    if not wires and value is None:
        return []
    if len(wires) == 1:
        return [fit_rows_to_wire(read_table(value, what, exact=exact), wires[0], what, exact)]
    value = rows_of(value, what)
    columns = _split_by_wire(value, wires, what)
    if columns is None:
        columns = _split_columns(read_table(value, what, exact=exact), wires, what)
    arrays = [
        read_rows(column, (wire,), f"wire {k} of {what}", exact=exact)[0]
        for k, (column, wire) in enumerate(zip(columns, wires, strict=True))
    ]
    if len({len(array) for array in arrays}) > 1:
        lengths = ", ".join(str(len(array)) for array in arrays)
        raise InputError(f"The arrays in {what} must have equally many rows, and have {lengths}.")
    return arrays


def row_shapes(value: Any, wires: Wires, what: str, *, exact: bool = False) -> list[Shape] | None:
    """Return the shape of one row of each wire's data, or None if they are all in one table."""
    columns = [value] if len(wires) == 1 else _split_by_wire(value, wires, what)
    if columns is None:
        return None
    return [stack_table(column, what, exact).shape[1:] for column in columns]


def count_rows(tables: Sequence[tuple[str, Array]]) -> int:
    """Return the number of rows, on which all the tables must agree. Each comes with its name."""
    if not tables:
        raise InputError("There are no input wires and no output wires, so there is no data.")
    first, rows = tables[0][0], len(tables[0][1])
    for what, table in tables:
        if len(table) != rows:
            raise InputError(
                f"{first} has {pluralise(rows, 'row')} and {what} has {len(table):,}. Each input "
                "needs one target."
            )
    return rows


def _split_by_wire(value: Any, wires: Wires, what: str) -> Sequence[Any] | None:
    """Return the data of each wire, or None if `value` is one table of numbers."""
    if is_array(value):
        value = to_nested_lists(value, what)  # a list, if its cells hold vectors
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
                f"Each row of {what} needs an entry for each wire of {format_wires(wires)}, and "
                f"row {k} is {short_repr(row)}."
            )
    return [list(column) for column in zip(*value, strict=True)]


def _split_columns(table: Array, wires: Wires, what: str) -> list[Array]:
    """Cut one table, whose rows hold the numbers of all the wires, into an array for each wire."""
    ends = list(accumulate(wire.size for wire in wires))
    width = ends[-1] if wires else 0
    is_stack_of_wires = {(len(wires), *wire.shape) for wire in wires} == {table.shape[1:]}
    if table.shape[1:] != (width,) and not is_stack_of_wires:
        raise InputError(
            f"Each row of {what} goes on the wires {format_wires(wires)}, so it needs "
            f"{pluralise(width, 'number')}, and it has {describe_row(table.shape[1:])}."
        )
    pieces = np.split(table.reshape(len(table), width), ends[:-1], axis=1)
    return [p.reshape(len(table), *w.shape) for p, w in zip(pieces, wires, strict=False)]


def fit_rows_to_wire(table: Array, wire: Wire, what: str, exact: bool) -> Array:
    """Return rows from `read_table` in the shape of `wire`, refusing any that do not fit it."""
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
            f"Each row of {what} goes on the wire {wire}, so it needs {describe_row(wire.shape)}, "
            f"and it has {describe_row(given)}.{advice}"
        )
    table = table.reshape(len(table), *wire.shape)
    if wire.is_whole:
        _check_whole(table, wire, what)
    if table.dtype == object and not exact:
        return table.astype(np.int64 if wire.is_whole else np.float64)
    return table


def _check_whole(table: Array, wire: Wire, what: str) -> None:
    """Refuse an entry that a wire of bits or of integers cannot hold, naming its row."""
    if table.dtype == object:  # a symbol may stand for any integer
        table = map_entries(lambda entry: 0 if is_symbolic(entry) else entry, table)
    if wire.kind == "bit":
        wanted, misfits = "0s and 1s", (table != 0) & (table != 1)
    else:
        wanted, misfits = "64-bit integers", (table % 1 != 0) | outside_int64(table)
    if misfits.any():
        index = tuple(np.argwhere(misfits)[0])
        raise InputError(
            f"The wire {wire} takes {wanted}, and there is {table[index]} in row {index[0]} of "
            f"{what} (counting from 0)."
        )
