"""Parameters that carry the names of the columns that they were learnt from.

A *carrier* is a subclass of an array or a float that acts and prints like its base class, and also
holds those names. The leaves carry them and the containers stay as they are, because a `Model`'s
containers are the user's own classes, and JAX does not look inside a subclass of tuple. Exact
numbers cannot be carriers, so where there are only those, the outer tuple, list or dict is one.

>>> p = attach_columns((np.ones(2), 0.5), {"xs": ["a", "b"]})
>>> p, columns_of(p), columns_of((np.ones(2), 0.5))
((array([1., 1.]), 0.5), {'xs': ['a', 'b']}, None)
"""

from __future__ import annotations

import copy
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, final

import numpy as np

from catlearn._pickles import picklable
from catlearn.data.trees import leaves_of, map_leaves

# The names of the columns of "xs" and of "ys", as text.
Columns: TypeAlias = dict[str, list[str]]


@picklable
class LearntFrom(NamedTuple):
    """What each carrier among the parameters of one run holds."""

    columns: Columns
    n_leaves: int  # that hold it, which tells the whole set of parameters from a part


class _Carrier:
    """A value of the type `_base`, with a `LearntFrom`."""

    _base: ClassVar[type]
    _learnt_from: LearntFrom | None = None  # as on a slice of an array

    def __new__(cls, value: Any, learnt_from: LearntFrom | None = None) -> Self:
        base: Any = cls._base
        carrier: Self = value.view(cls) if base is np.ndarray else base.__new__(cls, value)
        carrier._learnt_from = learnt_from
        return carrier

    def __init__(self, value: Any, learnt_from: LearntFrom | None = None) -> None:
        if isinstance(self, list | dict):  # the other base classes are filled by __new__
            super().__init__(value)  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return repr(_to_base(self))

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return type(self), (_to_base(self), self._learnt_from)

    def __copy__(self) -> Self:
        return type(self)(copy.copy(_to_base(self)), self._learnt_from)

    def __deepcopy__(self, memo: Any) -> Self:
        return type(self)(copy.deepcopy(_to_base(self), memo), self._learnt_from)


@picklable
@final
class LearntArray(_Carrier, np.ndarray[Any, Any]):
    """An array of learnt parameters. Arithmetic on it gives plain arrays."""

    _base = np.ndarray

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # as after `+=`
            return self
        result = np.asarray(array)
        return result if result.ndim else result[()]

    def copy(self, order: Any = "C") -> Self:
        return type(self)(np.asarray(self).copy(order), self._learnt_from)


@picklable
@final
class LearntFloat(_Carrier, float):
    """One learnt parameter in float64."""

    _base = float


@picklable
@final
class LearntFloat32(np.float32, _Carrier):
    """One learnt parameter in float32. NumPy needs its own class to come first."""

    _base = np.float32
    __new__ = _Carrier.__new__  # type: ignore[assignment]
    __reduce_ex__ = _Carrier.__reduce_ex__
    __copy__, __deepcopy__ = _Carrier.__copy__, _Carrier.__deepcopy__

    def copy(self, order: Any = "C") -> Self:
        return copy.copy(self)


@picklable
@final
class LearntTuple(_Carrier, tuple[Any, ...]):
    """A tuple of exact learnt parameters."""

    _base = tuple


@picklable
@final
class LearntList(_Carrier, list[Any]):
    """A list of exact learnt parameters."""

    _base = list


@picklable
@final
class LearntDict(_Carrier, dict[Any, Any]):
    """A dict of exact learnt parameters."""

    _base = dict


_CARRIERS = {carrier._base: carrier for carrier in _Carrier.__subclasses__()}


def attach_columns(params: Any, columns: Columns) -> Any:
    """Return a pytree equal to `params` that carries `columns`. Its arrays share their memory."""
    learnt_from = LearntFrom(columns, len(_floats_and_arrays(params)))

    def to_carrier(value: Any) -> Any:
        carrier = _CARRIERS.get(base_type(value))
        return value if carrier is None else carrier(value, learnt_from)

    return map_leaves(to_carrier, params) if learnt_from.n_leaves else to_carrier(params)


def detach_columns(params: Any) -> Any:
    """Return a pytree equal to `params` that holds no carriers."""
    return map_leaves(_to_base, _to_base(params))


def columns_of(params: Any) -> Columns | None:
    """Return the columns that `params` carry, if they are all the parameters of one run."""
    leaves = _floats_and_arrays(params)
    held = [getattr(each, "_learnt_from", None) for each in leaves or [params]]
    first = held[0]
    if first is None or first.n_leaves != len(leaves) or any(each != first for each in held):
        return None
    return first.columns


def base_type(value: Any) -> type:
    """Return the type of `value`, or for a carrier the type that it stands for."""
    return value._base if isinstance(value, _Carrier) else type(value)


def _floats_and_arrays(params: Any) -> list[Any]:
    return [leaf for leaf in leaves_of(params) if base_type(leaf) in _CARRIERS]


def _to_base(value: Any) -> Any:
    if not isinstance(value, _Carrier):
        return value
    return np.asarray(value) if isinstance(value, np.ndarray) else value._base(value)
