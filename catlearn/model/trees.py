"""Pytrees flattened together with their annotations, so that each leaf knows its hint and place.

A list or a tuple may be a container, or one array written out. Where no annotation says which, an
*array rule* decides: one of the functions `is_array_in_…` below, chosen by the role of the value.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from catlearn.data.learnt import base_type
from catlearn.data.trees import TreeDef, children_of, factory_of
from catlearn.errors import LimitError
from catlearn.model.hints import Hint

MAX_DEPTH = 50

ArrayRule: TypeAlias = Callable[[Any], bool]


class Leaf(NamedTuple):
    """A value in a pytree, with what is stated of it and where it is."""

    value: Any
    hint: Hint
    place: str  # as the user would write it: p.layers[0].W
    path: tuple[Hashable, ...]  # the keys that lead to it


class Pytree(NamedTuple):
    """A flattened pytree."""

    structure: TreeDef
    leaves: list[Leaf]

    @property
    def values(self) -> list[Any]:
        return [leaf.value for leaf in self.leaves]

    def build(self) -> Any:
        """Return the values in their containers."""
        return self.structure.build(self.values)


def flatten(value: Any, hint: Hint, place: str, is_array: ArrayRule) -> Pytree:
    """Return the containers and the leaves of `value`, which messages call `place`."""
    leaves: list[Leaf] = []

    def visit(node: Leaf) -> TreeDef:
        value, hint, place, path = node
        if len(path) > MAX_DEPTH:
            raise LimitError(f"{place[:30]}… is nested over {MAX_DEPTH} deep, or contains itself.")
        kind = base_type(value)
        is_written_array = kind in (list, tuple) and (hint.is_array or is_array(value))
        items = None if is_written_array else children_of(value)
        if items is None:
            leaves.append(node)
            return TreeDef()
        keys = tuple(items)
        hints = hint.of_items(value, keys, place) if items else []
        children = [
            Leaf(item, item_hint, place + _accessor(value, key), (*path, key))
            for (key, item), item_hint in zip(items.items(), hints, strict=True)
        ]
        return TreeDef(kind, keys, tuple(map(visit, children)), factory_of(value))

    return Pytree(visit(Leaf(value, hint, place, ())), leaves)


def is_array_in_params(_: Any) -> bool:
    """In parameters and state, a list or a tuple is always a container."""
    return False


def is_array_in_results(value: Any) -> bool:
    """In results and in the arguments of helpers, a list of things of one shape is an array."""
    return isinstance(value, list) and _shape_of_list(value) is not None


def is_array_in_data(value: Any) -> bool:
    """In data a list is an array. So is a tuple, unless it holds arrays, dicts or dataclasses."""
    return isinstance(value, list) or not any(
        getattr(item, "ndim", 0) or isinstance(item, dict) or dataclasses.is_dataclass(item)
        for item in value
    )


def label_of(leaf: Leaf, root: str) -> str:
    """Return a name for pictures and formulas: ``layers_0.W``, or ``p_1`` in a plain tuple."""
    name = "".join(f"_{key}" if isinstance(key, int) else f".{key}" for key in leaf.path)
    return name[1:] if name.startswith(".") and name != "." else root + name


def _shape_of_list(value: Any, depth: int = 0) -> tuple[int, ...] | None:
    """Return the shape of nested lists, or None if they are ragged or hold other containers."""
    if not isinstance(value, list):
        return None if children_of(value) is not None else tuple(getattr(value, "shape", ()))
    if depth >= MAX_DEPTH:
        return None
    shapes = {_shape_of_list(item, depth + 1) for item in value}
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(value), *inner)


def _accessor(container: Any, key: Hashable) -> str:
    """Return the Python that picks an item out of `container`: ``.W`` or ``[0]``."""
    is_field = isinstance(key, str) and not isinstance(container, dict)
    return f".{key}" if is_field else f"[{key!r}]"
