"""Taking values out of JSON that nobody has vouched for."""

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
    if type(value) is not list or length not in (None, len(value)):
        raise unexpected("a list" if length is None else f"a list of {length}", value)
    return value


def record(value: Json, *keys: str) -> list[Json]:
    """The values of an object that has exactly these keys."""
    if type(value) is not dict:
        raise unexpected("an object", value)
    if value.keys() != set(keys):
        missing = [key for key in keys if key not in value]
        if missing:
            raise InputError(f"the key {missing[0]!r} is missing.")
        raise unexpected(f"only the keys {', '.join(keys)}", sorted(value.keys() - set(keys)))
    return [value[key] for key in keys]


def one_of(value: Json, choices: Collection[str], what: str) -> Any:
    if text(value) not in choices:
        raise InputError(
            f"{shorten(repr(value))} is no {what} that this catlearn knows. If a newer one wrote "
            "the file, upgrade."
        )
    return value


def earlier(value: Json, table: Sequence[T], what: str) -> T:
    """An entry of a table that is still being read, so that references cannot form a cycle."""
    if type(value) is not int or not 0 <= value < len(table):
        raise unexpected(f"the position of an earlier {what}", value)
    return table[value]


def shape(value: Json) -> tuple[int, ...]:
    return checked_shape(tuple(map(integer, row(value))))


def checked_shape(lengths: tuple[int, ...]) -> tuple[int, ...]:
    fixed = (length for length in lengths if is_fixed(length) and length)
    if len(lengths) > MAX_AXES or math.prod(fixed) > MAX_ENTRIES:
        raise LimitError(f"an array has at most {MAX_AXES} axes and {MAX_ENTRIES:,} entries.")
    return lengths


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Say where a fault is. sympy, NumPy and the boxes each refuse nonsense in their own way."""
    try:
        yield
    except Exception as error:
        kind = LimitError if isinstance(error, LimitError | MemoryError) else InputError
        raise kind(f"in {place}, {shorten(str(error) or type(error).__name__, 300)}") from None


@final
class Allowance:
    """What reading may spend. It grows with the length of the file, and no faster."""

    def __init__(self, length: int, most: float = math.inf) -> None:
        self._left = min(2_000_000 + 10 * length, most)

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise LimitError("the file asks for far more work than its size can account for.")
