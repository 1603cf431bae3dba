"""Pytrees: nested tuples, lists, dicts, named tuples and dataclasses, flattened and rebuilt."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from catlearn.errors import LimitError
from catlearn.model.hints import Hint

MAX_DEPTH = 50

# Whether a list or tuple that no annotation describes is one array, and not a container.
IsLeaf: TypeAlias = Callable[[Any], bool]


class TreeDef(NamedTuple):
    """The containers of a tree, without its leaves. A leaf has no `kind`."""

    kind: type | None = None
    keys: tuple[Hashable, ...] = ()
    items: tuple[TreeDef, ...] = ()
    factory: Any = None  # of a defaultdict

    @property
    def size(self) -> int:
        return 1 if self.kind is None else sum(item.size for item in self.items)

    def build(self, leaves: Iterable[Any]) -> Any:
        """The tree with these leaves. Of an iterator, it takes only as many as it needs."""
        supply = iter(leaves)
        if self.kind is None:
            return next(supply)
        items = [item.build(supply) for item in self.items]
        pairs: Iterator[tuple[Any, Any]] = zip(self.keys, items, strict=True)
        kind: Any = self.kind
        if kind is type(None):
            return None
        if dataclasses.is_dataclass(self.kind):
            # Past __init__, which may check or convert what is here a traced value or a history.
            instance = object.__new__(kind)
            for key, item in pairs:
                object.__setattr__(instance, key, item)
            return instance
        if issubclass(kind, defaultdict):
            return kind(self.factory, pairs)
        if issubclass(kind, dict):
            return kind(dict(pairs))
        return getattr(kind, "_make", kind)(items)

    def __str__(self) -> str:
        if self.kind is None:
            return "number"
        pairs = zip(self.keys, self.items, strict=True)
        inside = ", ".join(str(i) if isinstance(key, int) else f"{key}={i}" for key, i in pairs)
        return f"{self.kind.__name__}({inside})"


class Leaf(NamedTuple):
    value: Any
    hint: Hint
    place: str  # as the user would write it: p.layers[0].W
    path: tuple[Hashable, ...]


class Pytree(NamedTuple):
    structure: TreeDef
    leaves: list[Leaf]

    @property
    def values(self) -> list[Any]:
        return [leaf.value for leaf in self.leaves]

    def build(self) -> Any:
        return self.structure.build(self.values)


def flatten(value: Any, stated: Hint, place: str, is_array: IsLeaf) -> Pytree:
    leaves: list[Leaf] = []

    def visit(node: Leaf) -> TreeDef:
        value, stated, place, path = node
        if len(path) > MAX_DEPTH:
            raise LimitError(f"{place[:30]}… is nested over {MAX_DEPTH} deep, or contains itself.")
        is_row = type(value) in (list, tuple)
        items = None if is_row and (stated.is_array or is_array(value)) else _items(value)
        if items is None:
            leaves.append(node)
            return TreeDef()
        keys = tuple(items)
        hints = stated.parts(value, keys, place) if items else []
        by_name = not isinstance(value, dict)
        parts = [
            Leaf(item, each, place + _step(key, by_name), (*path, key))
            for (key, item), each in zip(items.items(), hints, strict=True)
        ]
        factory = value.default_factory if isinstance(value, defaultdict) else None
        return TreeDef(type(value), keys, tuple(map(visit, parts)), factory)

    return Pytree(visit(Leaf(value, stated, place, ())), leaves)


def never(_: Any) -> bool:
    """The rule for parameters and state."""
    return False


def lists(value: Any) -> bool:
    """The rule for results, and for the arguments of helpers: a list of things of one shape."""
    return isinstance(value, list) and _shape(value) is not None


def tables(value: Any) -> bool:
    """The rule for data, where a tuple that holds arrays is several inputs."""
    return isinstance(value, list) or not any(
        getattr(item, "ndim", 0) or isinstance(item, dict) or dataclasses.is_dataclass(item)
        for item in value
    )


def label(leaf: Leaf, root: str) -> str:
    """A name for pictures and formulas: ``layers_0.W``, or ``p_1`` in a plain tuple."""
    name = "".join(f"_{key}" if isinstance(key, int) else f".{key}" for key in leaf.path)
    return name[1:] if name.startswith(".") and name != "." else root + name


def _shape(value: Any, depth: int = 0) -> tuple[int, ...] | None:
    if not isinstance(value, list):
        return None if _items(value) is not None else tuple(getattr(value, "shape", ()))
    shapes = {_shape(item, depth + 1) for item in value} if depth < MAX_DEPTH else set()
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(value), *inner)


def _items(value: Any) -> dict[Any, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return {} if value is None else value if isinstance(value, dict) else None


def _step(key: Hashable, by_name: bool) -> str:
    return f".{key}" if by_name and isinstance(key, str) else f"[{key!r}]"
