"""Pytrees: nested tuples, lists, dicts, named tuples and dataclasses.

Anything else in them is a leaf. As in JAX, None is a container that holds nothing.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from types import NoneType
from typing import Any, NamedTuple


class TreeDef(NamedTuple):
    """The containers of a pytree, without its leaves. ``TreeDef()`` stands for one leaf."""

    kind: type | None = None
    keys: tuple[Hashable, ...] = ()
    items: tuple[TreeDef, ...] = ()
    factory: Any = None  # of a defaultdict

    def build(self, leaves: Iterable[Any]) -> Any:
        """Return the pytree with these leaves. An iterator is advanced only as far as needed."""
        supply = iter(leaves)
        if self.kind is None:
            return next(supply)
        items = [item.build(supply) for item in self.items]
        return _make_container(self.kind, dict(zip(self.keys, items, strict=True)), self.factory)

    def __str__(self) -> str:
        if self.kind is None:
            return "number"
        pairs = zip(self.keys, self.items, strict=True)
        inside = ", ".join(str(i) if isinstance(key, int) else f"{key}={i}" for key, i in pairs)
        return f"{self.kind.__name__}({inside})"


def children_of(value: Any) -> dict[Any, Any] | None:
    """Return the items of a container by key, field name or position, or None for a leaf."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if isinstance(value, dict):
        return value
    return {} if value is None else None


def factory_of(container: Any) -> Any:
    """Return the default factory of a defaultdict, and None for any other container."""
    return container.default_factory if isinstance(container, defaultdict) else None


def leaves_of(tree: Any) -> list[Any]:
    """Return the leaves of a pytree, in order."""
    children = children_of(tree)
    if children is None:
        return [tree]
    return [leaf for child in children.values() for leaf in leaves_of(child)]


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Return a pytree with the same containers, and `function` applied to each leaf."""
    children = children_of(tree)
    if children is None:
        return function(tree)
    mapped = {key: map_leaves(function, child) for key, child in children.items()}
    return _make_container(type(tree), mapped, factory_of(tree))


def _make_container(kind: Any, items: dict[Any, Any], factory: Any) -> Any:
    """Return a container of type `kind` whose `children_of` are `items`."""
    if kind is NoneType:
        return None
    if hasattr(kind, "__dataclass_fields__"):
        # Skip __init__, which may check or convert what is here a traced value or a history.
        instance = object.__new__(kind)
        for key, item in items.items():
            object.__setattr__(instance, key, item)
        return instance
    if issubclass(kind, defaultdict):
        return kind(factory, items)
    if issubclass(kind, dict):
        return kind(items)
    return getattr(kind, "_make", kind)(list(items.values()))
