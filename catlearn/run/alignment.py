"""Tables are read by position. Where their labels say that this is a mistake, a warning does."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from catlearn._system import warn
from catlearn.errors import brief
from catlearn.primitives.foreign import column_names, is_from_pandas, is_instance

# The names of the columns of "xs" and of "ys", as text.
Columns: TypeAlias = dict[str, list[str]]

_MOST_REMEMBERED = 10_000
# Parameters are plain arrays, with no room for names, so they are known by their values.
_LEARNT_FROM: OrderedDict[int, Columns] = OrderedDict()


def check_alignment(
    params: Iterable[Any], known: Columns | None = None, **arguments: Any
) -> Columns:
    """Warn of rows that do not pair up, and of columns that moved since `params` were learnt.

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
    learnt_from = known or (_LEARNT_FROM.get(_fingerprint(params), {}) if columns else {})
    for what, names in columns.items():
        _check_columns(what, names, learnt_from.get(what, []))
    return columns


def remember_columns(params: Iterable[Any], columns: Columns | None) -> None:
    """Keep the columns from which `params` were learnt."""
    if columns:
        _LEARNT_FROM[_fingerprint(params)] = columns
    if len(_LEARNT_FROM) > _MOST_REMEMBERED:
        _LEARNT_FROM.popitem(last=False)


def _fingerprint(params: Iterable[Any]) -> int:
    """A hash of some entries of each array."""
    arrays = map(np.asarray, params)
    return hash(tuple(tuple(a.flat[:: max(a.size // 64, 1)].tolist()) for a in arrays))


def _names(table: Any) -> list[str]:
    if is_instance(table, "pandas", "Series") and table.name is not None:
        return [str(table.name)]
    return list(map(str, column_names(table)))


def _check_rows(indexes: list[tuple[str, Any]]) -> None:
    for what, index in indexes[1:]:
        first, expected = indexes[0]
        if (row := _first_moved(expected, index)) is not None:
            both = f"The tables in {what}" if what == first else f"{first} and {what}"
            one, other = (brief(each[row : row + 1].tolist()[0]) for each in (expected, index))
            warn(
                f"{both} have the same index labels in different orders: row {row} is {one} in "
                f"one and {other} in the other. Rows are paired by position, not by label. To pair "
                "them by label, reorder one, as in ys.loc[xs.index]. If the positions are right, "
                "pass .to_numpy()."
            )
            return


def _first_moved(one: Any, other: Any) -> int | None:
    """Where two indexes first differ, if they hold the same labels."""
    if len(one) != len(other) or one.equals(other):
        return None
    both = one.to_flat_index().astype(object).append(other.to_flat_index().astype(object))
    try:
        codes = both.factorize()[0].reshape(2, -1)
    except TypeError:  # labels that have no hash, such as lists
        return None
    moved = np.flatnonzero(codes[0] != codes[1])
    return int(moved[0]) if len(moved) and np.array_equal(*np.sort(codes)) else None


def _check_columns(what: str, names: list[str], before: list[str]) -> None:
    known = set(before) if len(before) == len(names) else set()
    for k, (name, expected) in enumerate(zip(names, before, strict=False)):
        if name != expected and name in known:
            warn(
                f"Column {k} of {what} is {brief(name)}, and these parameters were learnt with "
                f"{brief(expected)} there. Columns are read by position, not by name. Put them in "
                f"the order {brief(before, 200)}. If the positions are right, pass .to_numpy()."
            )
            return
