"""Lengths that are not fixed: polynomials in dims, which stand for positive whole numbers.

>>> n, m = dims("n m")
>>> as_length((n + 1) * m), as_length(n - n + 3), divide_length(2 * n + 1, 2)
(m*n + m, 3, n)
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, NamedTuple, NoReturn, TypeAlias, final

import sympy as sp

from catlearn._pickles import picklable
from catlearn.errors import InputError, KindError, read_text, read_whole_number, short_repr

# An int, or an expanded polynomial in dims. So two lengths are equal exactly when == says so.
Length: TypeAlias = Any

_MAX_DEGREE = 32


@picklable
@final
class Dim(sp.Symbol):
    """A symbolic length: a sympy symbol that stands for any positive whole number."""

    __slots__ = ()

    def __new__(cls, name: str, **_: Any) -> Dim:
        return super().__new__(cls, name, integer=True, positive=True)

    def __index__(self) -> NoReturn:
        raise KindError(
            f"The dim {self.name} has no value yet, so len, range, math and NumPy's constructors "
            f"cannot take it. Use x.shape[0], ops.eye({self.name}), ops.sqrt({self.name}) or a "
            "fixed length."
        )

    __float__ = __index__

    # NumPy's functions of these names call them.
    def sqrt(self) -> sp.Expr:
        return sp.sqrt(self)

    def log(self) -> sp.Expr:
        return sp.log(self)


def dims(names: str) -> Any:
    """Return symbolic lengths, each of which stands for any positive whole number.

    Use them in shapes, as in ``R(n, 2 * m)``. ``f.at(n=4)`` gives a dim of a morphism a value.

    Args:
        names: The names, separated by spaces or commas.

    Returns:
        One dim for one name, and a tuple of dims for several.

    Raises:
        KindError: `names` is not text.
        InputError: There is no name, or one is repeated or is not a Python identifier.

    >>> from catlearn import R
    >>> n, m = dims("n m")
    >>> R(n, 2 * m)
    R(n, 2*m)
    """
    parts = re.split(r"[\s,]+", read_text(names, "The names of dims").strip(" ,"))
    if not all(part.isidentifier() for part in parts) or len(set(parts)) < len(parts):
        raise InputError(f'Dims have distinct names such as "n d_k", unlike {short_repr(names)}.')
    return Dim(parts[0]) if len(parts) == 1 else tuple(map(Dim, parts))


def is_fixed(length: Length) -> bool:
    """Whether a length is a plain number, and not a sympy expression."""
    return not isinstance(length, sp.Basic)


def as_length(value: Any, what: str = "A length", least: int = 0) -> Length:
    """Return `value` as a length of at least `least`, or raise an error that calls it `what`."""
    if not isinstance(value, sp.Expr) or value.is_number:
        return read_whole_number(value, what, least)
    length = normalise_length(value) if _degree(value) <= _MAX_DEGREE else value
    if is_fixed(length):
        return read_whole_number(length, what, least)
    if _degree(length) > _MAX_DEGREE:
        raise InputError(
            f'{what} must be a whole number or a polynomial in dims, as made by dims("n m"), not '
            f"{short_repr(value)}. For a length that is divided, write it as a multiple, such as 2 "
            "* n."
        )
    if is_less(length, least):
        raise InputError(f"{what} must be at least {least}, not {length}.")
    return length


def _degree(expr: sp.Expr) -> float:
    """Return the degree of a polynomial in dims with whole coefficients, or else infinity."""
    if expr.is_Integer:
        return 0
    if isinstance(expr, Dim):
        return 1
    if expr.is_Add:
        return max(map(_degree, expr.args))
    if expr.is_Mul:
        return sum(map(_degree, expr.args))
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return _degree(expr.base) * int(expr.exp)
    return float("inf")


def normalise_length(length: Length) -> Length:
    """Return a length in its normal form: an int, or an expanded polynomial."""
    if is_fixed(length) or length.is_Symbol:
        return length
    expanded = sp.expand(length)
    return int(expanded) if expanded.is_Integer else expanded


def is_less(first: Length, second: Length) -> bool:
    """Whether first < second at every size. If it depends on the sizes, neither is less."""
    gap = normalise_length(second - first)
    if is_fixed(gap):
        return gap > 0
    # With each dim as 1 + k, no coefficient is negative and the constant is positive.
    shifted = sp.expand(gap.xreplace({dim: dim + 1 for dim in gap.free_symbols}))
    coefficients = shifted.as_coefficients_dict()
    return coefficients[sp.S.One] > 0 and all(each >= 0 for each in coefficients.values())


def divide_length(length: Length, by: Length) -> Length:
    """Return ``length // by``, or refuse if that is not a polynomial."""
    if is_fixed(length) and is_fixed(by):
        return length // by
    quotient = sp.floor(sp.expand(sp.cancel(length / by)))
    if _degree(quotient) > _MAX_DEGREE:
        raise InputError(
            f"A length of {length} is divided by {by} here, which gives no polynomial. Write it as "
            f"a multiple, such as {by} * k for a dim k."
        )
    return normalise_length(quotient)


def is_multiple(length: Length, of: Length) -> bool:
    """Whether ``length / of`` is a whole number or a polynomial with whole coefficients."""
    if is_fixed(length) and is_fixed(of):
        return length % of == 0
    return _degree(sp.expand(sp.cancel(length / of))) <= _MAX_DEGREE


def broadcast_shapes(shapes: Iterable[tuple[Length, ...]]) -> tuple[Length, ...] | None:
    """Return the broadcast shape as NumPy does, or None. A dim fits only itself and 1."""
    axes = [set(axis) - {1} for axis in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(lengths) > 1 for lengths in axes):
        return None
    return tuple(lengths.pop() if lengths else 1 for lengths in reversed(axes))


@picklable
class DimRange(NamedTuple):
    """A `range` whose ends are not fixed. It stops exactly a whole number of steps on."""

    start: Length
    stop: Length
    step: int


def make_range(start: Length, stop: Length, step: int = 1) -> range | DimRange:
    """Return ``range(start, stop, step)``, or a `DimRange` if an end has dims."""
    start, stop = normalise_length(start), normalise_length(stop)
    if is_fixed(start) and is_fixed(stop):
        return range(start, stop, step)
    distance = stop - start if step > 0 else start - stop
    count = divide_length(normalise_length(distance + abs(step) - 1), abs(step))
    return DimRange(start, normalise_length(start + count * step), step)


def length_of(positions: range | DimRange) -> Length:
    """Return the number of positions in a range."""
    if isinstance(positions, range):
        return len(positions)
    return divide_length(normalise_length(positions.stop - positions.start), positions.step)
