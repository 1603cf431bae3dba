"""The leaves of a pytree as arrays on wires, and the precision to work in."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np

from catlearn.categories.morphism import Morphism
from catlearn.data.arrays import Array
from catlearn.data.entries import read_entries
from catlearn.data.foreign import is_array
from catlearn.data.values import convert_values, is_numeric, python_entries, read_wire
from catlearn.diagram.objects import Wire, Wires
from catlearn.errors import InputError, KindError
from catlearn.model.methods import PytreeType
from catlearn.model.trees import Leaf, Pytree

T = TypeVar("T")
M = TypeVar("M", bound=Morphism)


class Values(NamedTuple):
    tree: Pytree
    arrays: list[Array]

    @property
    def by_place(self) -> list[tuple[str, Array]]:
        return [(leaf.place, x) for leaf, x in zip(self.tree.leaves, self.arrays, strict=True)]

    @property
    def tables(self) -> tuple[Any, ...]:
        """The leaves as they were given, in an order that does not depend on that of a dict."""
        return tuple(leaf.value for leaf in sorted(self.tree.leaves, key=lambda leaf: leaf.place))

    def signature(self, skip: int = 0) -> PytreeType:
        """Its wires, without the first so many axes. Only what is stated to be so is an integer."""
        pairs = zip(self.tree.leaves, self.arrays, strict=True)
        return PytreeType(self.tree.structure, tuple(wire_of(*pair, skip) for pair in pairs))

    def traced(self, trace: Callable[[PytreeType], T], skip: int = 0) -> tuple[T, PytreeType]:
        """Trace with these values as reals, or if that fails with the whole ones as integers.

        Integers that nothing is stated of may be measurements, which must not overflow, or indices.
        """
        signature = self.signature(skip)
        try:
            return trace(signature), signature
        except KindError:
            ranks = list(map(_likeness_to_indices, self.tree.leaves, self.arrays))
            wires = tuple(
                Wire("integer", wire.shape) if rank == max(1, *ranks) else wire
                for rank, wire in zip(ranks, signature.wires, strict=True)
            )
            if wires == signature.wires:
                raise
        return trace(signature._replace(wires=wires)), signature._replace(wires=wires)


def read_leaves(tree: Pytree) -> Values:
    arrays = [read_entries(leaf.value, leaf.place) for leaf in tree.leaves]
    pairs = zip(tree.leaves, arrays, strict=True)
    return Values(tree, [read_wire(a, wire_of(leaf, a), leaf.place) for leaf, a in pairs])


def wire_of(leaf: Leaf, array: Array, skip: int = 0) -> Wire:
    return Wire("integer" if leaf.hint.is_whole else "real", array.shape[skip:])


def check_finite(values: Values) -> None:
    for place, array in values.by_place:
        floats = [x for x in array.flat if isinstance(x, float)] if array.dtype == object else array
        if not np.isfinite(floats).all():
            raise InputError(f"{place} holds nan or an infinity.")


def _stated_precision(number_types: Collection[Any]) -> np.dtype[Any] | None:
    """The widest of float32 and float64 that is stated. `float` is float64 where neither is."""
    stated = [kind for kind in (np.float64, np.float32, float) if kind in number_types]
    return np.dtype(stated[0]) if stated else None


def precision(number_types: Collection[Any], given: Iterable[Values]) -> np.dtype[Any]:
    """The stated one; or else float32 if every array of floats is, and otherwise float64."""
    found = {
        array.dtype
        for values in given
        for leaf, array in zip(values.tree.leaves, values.arrays, strict=True)
        if array.dtype.kind == "f" and is_array(leaf.value)
    }
    usual = np.dtype(np.float32 if found == {np.dtype(np.float32)} else np.float64)
    return _stated_precision(number_types) or usual


def as_stated(arrays: list[Array], wires: Wires, number_types: Collection[Any]) -> list[Array]:
    """The arrays in the stated precision. Fractions and symbols stay exact, as in every map."""
    dtype = _stated_precision(number_types)
    loose = python_entries(arrays)
    if dtype is None or not (is_numeric(arrays) or all(type(entry) is int for entry in loose)):
        return arrays
    return convert_values(arrays, wires, dtype)


@lru_cache(maxsize=64)
def remembered(f: M) -> M:
    """An equal morphism from an earlier call, whose code is compiled already, or else `f`.

    Methods are traced anew every time, because they may read a global that has changed.
    """
    return f


def _likeness_to_indices(leaf: Leaf, array: Array) -> int:
    """2 for integers, 1 for floats that are all whole, as labels from a text file are, or 0."""
    if leaf.hint.number_type is not None:
        return 0
    if array.dtype.kind == "f":
        return 1 if ((np.abs(array) < 2**24) & (array == np.round(array))).all() else 0
    return 2 if all(isinstance(entry, Integral) for entry in python_entries([array])) else 0
