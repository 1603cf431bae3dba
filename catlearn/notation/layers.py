"""Names for the values inside a network: z and δ, each numbered by its layer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import count
from typing import Generic, Literal, TypeVar, final

T = TypeVar("T", bound=Hashable)
Role = Literal["weight", "input", "target", "product", "other"]
_MOST_PRIMES = 2


@final
class Layers(Generic[T]):
    """Works out the layer of each value in a computation, and names the values by their layers.

    Going forward, a product with a weight starts the next layer, and values are called z. A value
    that depends on the target is a change on the way back, and is called δ. There a product with a
    weight returns to the layer before.
    """

    def __init__(self) -> None:
        self._layers: dict[T, float] = {}  # weights and constants have none
        self._changes: set[T] = set()

    def add(self, value: T, role: Role, parts: Sequence[T] = ()) -> None:
        """Record `value`, which is computed from `parts`. The parts must have been added first."""
        known = [self._layers[part] for part in parts if part in self._layers]
        is_crossing = role == "product" and len(known) < len(parts)
        if role == "target" or not self._changes.isdisjoint(parts):
            self._changes.add(value)
            self._layers[value] = min(known, default=math.inf) - is_crossing
        elif role == "input" or known:
            self._layers[value] = max(known, default=0) + is_crossing

    def names(self, values: Sequence[T], taken: Collection[str], stems: str) -> dict[T, str]:
        """Name `values`, given in the order in which they are computed, avoiding those `taken`.

        If the layers give no clear names, the values are numbered in order instead.
        """
        forward = [value for value in values if value not in self._changes]
        backward = [value for value in reversed(values) if value in self._changes]
        names: dict[T, str] = {}
        for stem, some in zip(stems, (forward, backward), strict=True):
            by_layer = self._by_layer(stem, some)
            if len(some) == 1 and (by_layer is None or max(len(forward), len(backward)) == 1):
                by_layer = [stem]
            in_order = (name for k in count(1) if (name := f"{stem}_{k}") not in taken)
            is_clear = by_layer is not None and not any(name in taken for name in by_layer)
            names.update(zip(some, by_layer if is_clear and by_layer else in_order, strict=False))
        return names

    def _by_layer(self, stem: str, values: Iterable[T]) -> list[str] | None:
        """Return names such as z_1, z'_1 and z_2. None if a layer is unknown or has too many."""
        names, earlier = [], Counter[float]()
        for layer in (self._layers.get(value, 0) for value in values):
            if not 0 < layer < math.inf or earlier[layer] > _MOST_PRIMES:
                return None
            names.append(stem + "'" * earlier[layer] + f"_{layer}")
            earlier[layer] += 1
        return names
