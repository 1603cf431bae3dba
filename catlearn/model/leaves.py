"""The leaves of a pytree as arrays on wires.

`catlearn.data.values` reads them and chooses their precision. A model has no wires until it is
traced, so this module takes each wire from the leaf's shape and annotation.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np

from catlearn.data.arrays import Array
from catlearn.data.entries import read_entries
from catlearn.data.foreign import is_array
from catlearn.data.values import choose_dtype, convert_values, is_numeric, python_entries, read_wire
from catlearn.diagram.objects import Wire, Wires
from catlearn.errors import InputError, KindError
from catlearn.model.methods import PytreeType
from catlearn.model.trees import Leaf, Pytree

T = TypeVar("T")


class LeafArrays(NamedTuple):
    """A pytree, and an array for each of its leaves."""

    tree: Pytree
    arrays: list[Array]

    @property
    def pairs(self) -> list[tuple[Leaf, Array]]:
        return list(zip(self.tree.leaves, self.arrays, strict=True))

    @property
    def tables(self) -> tuple[Any, ...]:
        """The leaves as they were given, in an order that does not depend on that of a dict."""
        return tuple(leaf.value for leaf in sorted(self.tree.leaves, key=lambda leaf: leaf.place))

    def pytree_type(self, skip: int = 0) -> PytreeType:
        """Return the containers, and the wires of the arrays without their first `skip` axes."""
        wires = tuple(wire_of(leaf, array, skip) for leaf, array in self.pairs)
        return PytreeType(self.tree.structure, wires)

    def trace_with(self, trace: Callable[[PytreeType], T], skip: int = 0) -> T:
        """Call `trace` on `pytree_type`, or if that fails with the likeliest indices as integers.

        Whole numbers with no annotation may be measurements, which must not overflow, or indices.
        """
        as_reals = self.pytree_type(skip)
        try:
            return trace(as_reals)
        except KindError:
            ranks = [_index_likeness(leaf, array) for leaf, array in self.pairs]
            best = max([1, *ranks])
            wires = tuple(
                Wire("integer", wire.shape) if rank == best else wire
                for rank, wire in zip(ranks, as_reals.wires, strict=True)
            )
            if wires == as_reals.wires:
                raise
        return trace(as_reals._replace(wires=wires))


def read_leaves(tree: Pytree) -> LeafArrays:
    """Read each leaf as an array, refusing fractions where an integer is stated."""
    arrays = [read_entries(leaf.value, leaf.place) for leaf in tree.leaves]
    pairs = zip(tree.leaves, arrays, strict=True)
    return LeafArrays(tree, [read_wire(a, wire_of(leaf, a), leaf.place) for leaf, a in pairs])


def wire_of(leaf: Leaf, array: Array, skip: int = 0) -> Wire:
    """Return the wire for `array` without its first `skip` axes: real, unless stated otherwise."""
    return Wire("integer" if leaf.hint.is_whole else "real", array.shape[skip:])


def check_finite(values: LeafArrays) -> None:
    """Refuse nan and infinities, naming the leaf."""
    for leaf, array in values.pairs:
        floats = [x for x in array.flat if isinstance(x, float)] if array.dtype == object else array
        if not np.isfinite(floats).all():
            raise InputError(f"{leaf.place} holds nan or an infinity.")


def training_dtype(number_types: Collection[Any], given: Iterable[LeafArrays]) -> np.dtype[Any]:
    """Return the precision that annotations state, or else that of `choose_dtype`.

    Only leaves that came as arrays of floats are shown to it. A list has no precision of its own,
    and an array of integers may be indices.
    """
    if (stated := _stated_dtype(number_types)) is not None:
        return stated
    pairs = [pair for values in given for pair in values.pairs]
    floats = [array for leaf, array in pairs if array.dtype.kind == "f" and is_array(leaf.value)]
    return choose_dtype(floats, tuple(Wire("real", array.shape) for array in floats))


def to_stated_dtype(
    arrays: list[Array], wires: Wires, number_types: Collection[Any]
) -> list[Array]:
    """Return the arrays in any stated precision. Fractions and symbols stay exact, as elsewhere."""
    dtype = _stated_dtype(number_types)
    if dtype is None:
        return arrays
    if is_numeric(arrays) or all(type(entry) is int for entry in python_entries(arrays)):
        return convert_values(arrays, wires, dtype)
    return arrays


def _stated_dtype(number_types: Collection[Any]) -> np.dtype[Any] | None:
    """Return the wider of float32 and float64 that is stated. Failing both, `float` is float64."""
    stated = [kind for kind in (np.float64, np.float32, float) if kind in number_types]
    return np.dtype(stated[0]) if stated else None


def _index_likeness(leaf: Leaf, array: Array) -> int:
    """Return 2 for integers, 1 for floats that are all whole (as from a text file), or else 0."""
    if leaf.hint.number_type is not None:
        return 0
    if array.dtype.kind == "f":
        return 1 if ((np.abs(array) < 2**24) & (array == np.round(array))).all() else 0
    return 2 if all(isinstance(entry, Integral) for entry in python_entries([array])) else 0
