"""Tables are read by position, and refused where their labels say that this is a mistake."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from catlearn.data.foreign import column_names, is_from_pandas, is_instance
from catlearn.errors import InputError, short_repr

# The names of the columns of "xs" and of "ys", as text.
Columns: TypeAlias = dict[str, list[str]]

_MOST_REMEMBERED = 10_000
# Parameters are plain arrays, with no room for names, so they are known by their values. Tables
# that differ only in their names give the same ones.
_LEARNT_FROM: OrderedDict[int, list[Columns]] = OrderedDict()


def check_alignment(
    params: Iterable[Any], known: Columns | None = None, **arguments: Any
) -> Columns:
    """Refuse rows that do not pair up, and columns other than those `params` were learnt from.

    Each argument is a table or a tuple of tables. The result is for `remember_columns`. `known`
    columns take the place of the remembered ones.
    """
    tables = [
        (what, table)
        for what, value in arguments.items()
        for table in (value if isinstance(value, tuple) else [value])
    ]
    _check_rows([(what, table.index) for what, table in tables if is_from_pandas(table)])
    for what, rows in tables:
        if isinstance(rows, list) and rows and is_from_pandas(rows[0]):
            _check_rows([(what, row.index) for row in rows if is_from_pandas(row)])
    columns: Columns = {}
    for what, table in tables:
        if names := _names(table):
            columns.setdefault(what, []).extend(names)
    learnt_from = (
        [known] if known else _LEARNT_FROM.get(_fingerprint(params), []) if columns else []
    )
    for what, names in columns.items():
        before = [each[what] for each in learnt_from if _can_compare(names, each.get(what, []))]
        if before and names not in before:
            raise _other_columns(what, names, before[-1])
    return columns


def check_row(params: Iterable[Any], row: Any) -> None:
    """Likewise for one row of a table, whose index holds the names of the columns."""
    if is_instance(row, "pandas", "Series"):
        check_alignment(params, xs=row.to_frame().T)


def remember_columns(params: Iterable[Any], columns: Columns | None) -> None:
    """Keep the columns from which `params` were learnt."""
    if columns and columns not in (known := _LEARNT_FROM.setdefault(_fingerprint(params), [])):
        known.append(columns)
    if len(_LEARNT_FROM) > _MOST_REMEMBERED:
        _LEARNT_FROM.popitem(last=False)


def _fingerprint(params: Iterable[Any]) -> int:
    """A hash of some entries of each array."""
    arrays = map(np.asarray, params)
    return hash(tuple(tuple(a.flat[:: max(a.size // 64, 1)].tolist()) for a in arrays))


def _names(table: Any) -> list[str]:
    if isinstance(table, list) and table and is_instance(table[0], "pandas", "Series"):
        return list(map(str, table[0].index))
    if is_instance(table, "pandas", "Series") and table.name is not None:
        return [str(table.name)]
    return list(map(str, column_names(table)))


def _check_rows(indexes: list[tuple[str, Any]]) -> None:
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
    """Tables of different lengths are left to the reader of the rows."""
    if len(one) != len(other) or one.equals(other):
        return None
    pairs = enumerate(zip(one, other, strict=True))
    # Two missing labels agree, which == would deny.
    return next((row for row, (a, b) in pairs if repr(a) != repr(b) and (a == b) is not True), None)


def _can_compare(names: list[str], before: list[str]) -> bool:
    """Columns that are only numbered 0, 1, 2, … have no names, unless the others are those too."""
    numbers = list(map(str, range(len(names))))
    is_unnamed = numbers in (names, before) and set(names) != set(before)
    return len(names) == len(before) and not is_unnamed


def _other_columns(what: str, names: list[str], before: list[str]) -> InputError:
    k = next(k for k, name in enumerate(names) if name != before[k])
    labels = [int(name) if name.isdecimal() else name for name in before]
    return InputError(
        f"Column {k} of {what} is {short_repr(names[k])}, and these parameters were learnt with "
        f"{short_repr(before[k])} there. To read the columns by name, write "
        f".reindex(columns={short_repr(labels, 200)}). To read them by position, pass .to_numpy()."
    )
