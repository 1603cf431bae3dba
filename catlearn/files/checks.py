"""Checks on the JSON values in a file, which may be damaged or hostile.

A function named for a type, such as `integer` or `text`, returns its argument if that has the type,
and otherwise raises `InputError`. Messages start in lower case, because `reading` and
`container.load` put the place of the fault in front of them.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar, final

from catlearn.diagram.dims import is_fixed
from catlearn.errors import InputError, LimitError, shorten

MAX_AXES = 32
MAX_ENTRIES = 2**48

Json: TypeAlias = Any
T = TypeVar("T")


def unexpected(wanted: str, found: Json) -> InputError:
    """Return the error to raise when `found` stands where `wanted` was expected."""
    return InputError(f"expected {wanted}, and found {shorten(reprlib.repr(found))}.")


def integer(value: Json, least: int = 0) -> int:
    if type(value) is not int or not least <= value <= MAX_ENTRIES:
        raise unexpected(f"a whole number from {least} to {MAX_ENTRIES}", value)
    return value


def number(value: Json) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise unexpected("a number", value)
    return float(value)


def text(value: Json) -> str:
    if type(value) is not str:
        raise unexpected("text", value)
    return value


def flag(value: Json) -> bool:
    if type(value) is not bool:
        raise unexpected("true or false", value)
    return value


def row(value: Json, length: int | None = None) -> list[Json]:
    """Return `value` if it is a list, with exactly `length` items if that is given."""
    if type(value) is not list or length not in (None, len(value)):
        raise unexpected("a list" if length is None else f"a list of {length}", value)
    return value


def record(value: Json, *keys: str) -> list[Json]:
    """Return the values of an object that has exactly these keys, in the order of the keys."""
    if type(value) is not dict:
        raise unexpected("an object", value)
    if value.keys() != set(keys):
        missing = [key for key in keys if key not in value]
        if missing:
            raise InputError(f"the key {missing[0]!r} is missing.")
        raise unexpected(f"only the keys {', '.join(keys)}", sorted(value.keys() - set(keys)))
    return [value[key] for key in keys]


def one_of(value: Json, choices: Collection[str], what: str) -> Any:
    """Return `value` if it is among `choices`. The error message calls a choice a `what`."""
    if text(value) not in choices:
        raise InputError(
            f"{shorten(repr(value))} is no {what} that this catlearn knows. If a newer one wrote "
            "the file, upgrade."
        )
    return value


def earlier_entry(value: Json, table: Sequence[T], what: str) -> T:
    """Return the entry of `table` at position `value`. The error message calls it a `what`.

    A table that is being read holds only its earlier entries, so references cannot form a cycle.
    """
    if type(value) is not int or not 0 <= value < len(table):
        raise unexpected(f"the position of an earlier {what}", value)
    return table[value]


def shape(value: Json) -> tuple[int, ...]:
    """Return a list of fixed lengths as a shape."""
    return check_shape(tuple(map(integer, row(value))))


def check_shape(lengths: tuple[int, ...]) -> tuple[int, ...]:
    """Return `lengths`, unless an array of that shape would have too many axes or entries."""
    fixed = (length for length in lengths if is_fixed(length) and length)
    if len(lengths) > MAX_AXES or math.prod(fixed) > MAX_ENTRIES:
        raise LimitError(f"an array has at most {MAX_AXES} axes and {MAX_ENTRIES:,} entries.")
    return lengths


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turn any exception in the block into an `InputError` or `LimitError` that names `place`.

    Every type is caught because sympy, NumPy and the boxes each refuse nonsense in their own way.
    """
    try:
        yield
    except Exception as error:
        kind = LimitError if isinstance(error, LimitError | MemoryError) else InputError
        raise kind(f"in {place}, {shorten(str(error) or type(error).__name__, 300)}") from None


@final
class Budget:
    """A bound on the work of reading a file of `length` bytes, which is linear in that length."""

    def __init__(self, length: int, most: float = math.inf) -> None:
        self._left = min(2_000_000 + 10 * length, most)

    def spend(self, work: int) -> None:
        """Count `work` against the budget, and raise `LimitError` once it is used up."""
        self._left -= work
        if self._left < 0:
            raise LimitError("the file asks for far more work than its size can account for.")
