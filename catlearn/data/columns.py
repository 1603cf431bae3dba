"""Checks of the labels of tables.

Tables are read by position. They are refused where their row labels or column names show that this
is a mistake.
"""

from __future__ import annotations

from typing import Any

from catlearn.data.foreign import column_names, is_from_pandas, is_instance
from catlearn.data.learnt import Columns, columns_of
from catlearn.errors import InputError, short_repr


def check_alignment(params: Any, known: Columns | None = None, **arguments: Any) -> Columns:
    """Refuse rows that do not pair up, and columns other than those `params` were learnt from.

    Args:
        params: The parameters as the user gave them. Those that were read have lost their columns.
        known: Columns to compare with, in place of those that `params` carry.
        arguments: `xs` and perhaps `ys`, each a table or a tuple of tables.

    Returns:
        The names of the columns of each argument that has any.
    """
    tables: list[tuple[str, Any]] = []
    for what, value in arguments.items():
        parts = value if isinstance(value, tuple) else [value]
        tables += [(what, table) for table in parts]
    _check_row_labels(tables)

    columns: Columns = {}
    for what, table in tables:
        if names := _names_of(table):
            columns.setdefault(what, []).extend(names)
    if columns:
        expected = known or columns_of(params) or {}
        for what, names in columns.items():
            _check_names(what, names, expected.get(what, []))
    return columns


def check_row(params: Any, row: Any) -> None:
    """Do `check_alignment` for one row of a table, whose index holds the names of the columns."""
    if is_instance(row, "pandas", "Series"):
        check_alignment(params, xs=row.to_frame().T)


def _names_of(table: Any) -> list[str]:
    """Return the names of the columns of a table, of a named series, or of a list of series."""
    if isinstance(table, list) and table and is_instance(table[0], "pandas", "Series"):
        return list(map(str, table[0].index))
    if is_instance(table, "pandas", "Series") and table.name is not None:
        return [str(table.name)]
    return list(map(str, column_names(table)))


def _check_row_labels(tables: list[tuple[str, Any]]) -> None:
    """Refuse pandas tables whose indexes differ, and likewise the pandas rows of one list."""
    _check_same_index([(what, table.index) for what, table in tables if is_from_pandas(table)])
    for what, rows in tables:
        if isinstance(rows, list) and rows and is_from_pandas(rows[0]):
            _check_same_index([(what, row.index) for row in rows if is_from_pandas(row)])


def _check_same_index(indexes: list[tuple[str, Any]]) -> None:
    for what, index in indexes[1:]:
        first, expected = indexes[0]
        if (row := _first_difference(expected, index)) is not None:
            both = f"The tables in {what}" if what == first else f"{first} and {what}"
            one, other = (short_repr(each[row : row + 1].tolist()[0]) for each in (expected, index))
            raise InputError(
                f"{both} have different index labels: row {row} is {one} in one and {other} in the "
                "other. To pair the rows by label, reindex one, as in ys.reindex(xs.index). To "
                "pair them by position, pass .to_numpy()."
            )


def _first_difference(one: Any, other: Any) -> int | None:
    """Return the first row at which two indexes differ. `read_rows` deals with unequal lengths."""
    if len(one) != len(other) or one.equals(other):
        return None
    for row, (a, b) in enumerate(zip(one, other, strict=True)):
        # Two missing labels agree, which == would deny.
        if repr(a) != repr(b) and (a == b) is not True:
            return row
    return None


def _check_names(what: str, names: list[str], expected: list[str]) -> None:
    """Refuse `names` if they are as many as the `expected` ones, and differ from them."""
    if names == expected or len(names) != len(expected):
        return
    # Columns that are only numbered 0, 1, 2, … have no names, unless the others are those too.
    numbers = list(map(str, range(len(names))))
    if numbers in (names, expected) and set(names) != set(expected):
        return
    k = next(k for k, name in enumerate(names) if name != expected[k])
    labels = [int(name) if name.isdecimal() else name for name in expected]
    raise InputError(
        f"Column {k} of {what} is {short_repr(names[k])}, and these parameters were learnt with "
        f"{short_repr(expected[k])} there. To read the columns by name, write "
        f".reindex(columns={short_repr(labels, 200)}). To read them by position, pass .to_numpy()."
    )
