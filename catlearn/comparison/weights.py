"""Which weights of one side are which of the other: by name, and then by value.

Both sides are written in terms of the same *roots*. Each weight is a root or a slice of one, in
some layout. So a fused weight is a root, and the weights that it is split into are its slices.

A weight is *flat* if all its entries are equal, as in a new layer norm. Its value then says little,
and it is paired by its place after the other weights.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Wire
from catlearn.primitives.linear import Constant
from catlearn.proof.blocks.netlist import Netlist
from catlearn.proof.blocks.partners import Layout, find_layout


@dataclass(eq=False)
class Root:
    """A parameter of the comparison."""

    name: str
    wire: Wire
    value: Array | None
    sides: set[int] = field(default_factory=set)  # that have it
    is_guessed: bool = False  # whether only its place, and not its name or value, paired it


class Use(NamedTuple):
    """A weight as a part of a root: the entries at `window`, in a layout."""

    root: Root
    window: tuple[slice, ...] = ()
    layout: Layout = Layout()

    def take(self, value: Array, shape: tuple[int, ...]) -> Array:
        """Return the weight, given a value for the root."""
        return self.layout.apply(np.asarray(value[self.window]), shape)

    def add_to(self, total: Array, change: Array) -> None:
        """Add the weight's gradient to that of the root."""
        total[self.window] += self.layout.undo(change, total[self.window].shape)


@dataclass(eq=False)
class Weight:
    """A parameter of one side. It is a `use` of a root, or a `constant` of the other side."""

    side: int
    name: str
    wire: Wire
    value: Array | None
    first_use: float  # the number of the first step that reads it, or infinity
    use: Use | None = None
    constant: Constant | None = None

    def __post_init__(self) -> None:
        value = self.value if self.value is not None and self.value.size else np.zeros(1)
        ends = float(value.min()), float(value.max())
        self.key = self.wire.kind, self.wire.size, ends[0], ends[1]  # which no layout changes
        self.is_flat = ends[0] == ends[1] and (self.wire.size > 1 or ends[0] in (0, 1))

    @property
    def is_free(self) -> bool:
        return self.use is None and self.constant is None and self.first_use < math.inf


@final
class Pairing:
    """The weights of two netlists, in terms of common roots.

    Attributes:
        weights: For each side, its parameters in order.
        roots: Those that some weight uses.
    """

    def __init__(self, nets: Sequence[Netlist], values: Sequence[Sequence[Array] | None]) -> None:
        self._nets = nets
        self.weights = [_list_weights(k, nets[k], values[k]) for k in range(2)]
        self._pair_by_name()
        if all(each is not None for each in values):
            self._pair_by_value()
            self._pair_with_slices()
            self._pair_flat_weights()
            self._pair_with_constants()
        for weight in (*self._free(0), *self._free(1)):
            _make_root(weight)
        uses = (weight.use for side in self.weights for weight in side)
        self.roots = list(dict.fromkeys(use.root for use in uses if use))

    def unpaired(self, side: int) -> list[str]:
        """Return the names of a side's weights that the other side lacks."""
        return [w.name for w in self.weights[side] if w.use and len(w.use.root.sides) < 2]

    def fixed(self, side: int) -> list[str]:
        """Return the names of a side's weights that are constants on the other side."""
        return [weight.name for weight in self.weights[side] if weight.constant is not None]

    @property
    def is_complete(self) -> bool:
        return all(len(root.sides) == 2 for root in self.roots)

    def _free(self, side: int) -> list[Weight]:
        return sorted((w for w in self.weights[side] if w.is_free), key=lambda w: w.first_use)

    def _pair_by_name(self) -> None:
        """Pair weights of one name, unless their values differ. An unused one counts too."""
        counts = Counter(weight.name for side in self.weights for weight in side)
        theirs = {weight.name: weight for weight in self.weights[1]}
        for mine in self.weights[0]:
            other = theirs.get(mine.name)
            if other is None or counts[mine.name] > 2 or not (mine.is_free or other.is_free):
                continue
            if mine.value is not None and other.value is not None:
                _pair_if_equal(mine, other)
            elif mine.wire == other.wire:
                root = _make_root(mine)
                root.value = other.value if mine.value is None else mine.value
                _share(other, Use(root))

    def _pair_by_value(self) -> None:
        """Pair equal weights one to one. Copies of one value are paired in their order of use."""
        theirs: dict[Hashable, list[Weight]] = defaultdict(list)
        for weight in self._free(1):
            theirs[weight.key].append(weight)
        for mine in self._free(0):
            others = [] if mine.is_flat else theirs[mine.key]
            if any(other.is_free and _pair_if_equal(mine, other) for other in others):
                assert mine.use is not None
                mine.use.root.is_guessed = len(others) > 1

    def _pair_with_slices(self) -> None:
        """Find each weight that is left in a weight of the other side, whole or as a slice.

        That covers fused weights, and copies of a weight that the other side ties.
        """
        for small in sorted((*self._free(0), *self._free(1)), key=lambda w: -w.wire.size):
            if small.is_flat or not small.is_free or small.wire.size < 2:
                continue
            others = sorted(self.weights[1 - small.side], key=lambda w: w.first_use)
            found = (each for large in others for each in _iter_parts(large, small))
            options = sorted(found, key=lambda each: self._is_taken(small.side, *each[:2]))
            if options:
                large, window, layout = options[0]
                root = large.use.root if large.use else _make_root(large)
                root.is_guessed |= len(options) > 1
                _share(small, Use(root, window, layout))

    def _is_taken(self, side: int, large: Weight, window: tuple[slice, ...]) -> bool:
        root = large.use.root if large.use else None
        uses = (weight.use for weight in self.weights[side] if weight.use)
        return any(use.root is root and use.window in (window, ()) for use in uses)

    def _pair_flat_weights(self) -> None:
        """Pair flat weights of one value that follow the same root, and then any that are left."""
        places = [self._places_of_flat_weights(side) for side in range(2)]
        for by_place in (True, False):
            groups: dict[Hashable, tuple[list[Weight], list[Weight]]] = defaultdict(
                lambda: ([], [])
            )
            for side in range(2):
                flat = [weight for weight in self._free(side) if weight.is_flat]
                for weight in sorted(flat, key=places[side].__getitem__):
                    rest = places[side][weight][0] if by_place else weight.wire.size
                    groups[weight.wire.kind, weight.key[-1], rest][side].append(weight)
            for mine, theirs in groups.values():
                _pair_in_order(mine, theirs)

    def _places_of_flat_weights(self, side: int) -> dict[Weight, tuple[int, ...]]:
        """Return for each weight the latest paired root, and where in it, before its first use."""
        net, weights = self._nets[side], self.weights[side]
        in_order = sorted(self.weights[0], key=lambda weight: weight.first_use)
        ranks = {w.use.root: k for k, w in enumerate(in_order) if w.use and not w.is_flat}
        latest: dict[int, tuple[int, ...]] = defaultdict(lambda: (-1,))
        for wire, weight in enumerate(weights):
            if weight.use and weight.use.root in ranks:
                starts = (part.start or 0 for part in weight.use.window)
                latest[wire] = ranks[weight.use.root], sum(starts)
        at_step = []
        for _, sources, targets in net.steps:
            at_step.append(max((latest[wire] for wire in sources), default=(-1,)))
            latest.update(dict.fromkeys(targets, at_step[-1]))
        return {
            w: at_step[int(w.first_use)] if w.first_use < len(at_step) else (-1,) for w in weights
        }

    def _pair_with_constants(self) -> None:
        """Fix each weight that only the other side holds as a constant, such as a running mean.

        A flat weight equals many a constant by chance, so its partner must be a stored tensor.
        """
        boxes = [dict.fromkeys(step.box for step in net.steps) for net in self._nets]
        for side in range(2):
            tables = defaultdict(list)
            for box in boxes[1 - side]:
                if type(box) is Constant and box.value.dtype != object and box not in boxes[side]:
                    tables[box.value.size].append(box)
            for weight in self._free(side):
                assert weight.value is not None
                for box in tables[weight.wire.size]:
                    is_stored = box.name.isidentifier() and box.name != "constant"
                    is_equal = find_layout(box.value, weight.value, 0) is not None
                    if is_equal and (is_stored or not weight.is_flat):
                        weight.constant = Constant(weight.value, weight.wire, weight.name)
                        break


def _list_weights(side: int, net: Netlist, values: Sequence[Array] | None) -> list[Weight]:
    """Return a side's weights. One is first used where it meets an input, or else at the end."""
    supports, first = net.supports(), dict[int, float]()
    seen = 0
    for k, (_, _, targets) in enumerate(net.steps):
        if targets and supports[targets[0]] >> net.n_params:
            new, seen = supports[targets[0]] & ~seen, seen | supports[targets[0]]
            first.update((j, k) for j in range(new.bit_length()) if new >> j & 1)
    for wire in net.outputs:
        first = {j: len(net.steps) for j in range(net.n_params) if supports[wire] >> j & 1} | first
    return [
        Weight(
            side,
            p.name,
            net.types[k],
            None if values is None else values[k],
            first.get(k, math.inf),
        )
        for k, p in enumerate(net.parameters)
    ]


def _make_root(weight: Weight) -> Root:
    root = Root(weight.name, weight.wire, weight.value)
    _share(weight, Use(root))
    return root


def _share(weight: Weight, use: Use) -> None:
    weight.use = use
    use.root.sides.add(weight.side)


def _pair_if_equal(mine: Weight, other: Weight) -> bool:
    assert mine.value is not None and other.value is not None
    layout = find_layout(mine.value, other.value, 0) if mine.key == other.key else None
    if layout is not None:
        _share(other, Use(_make_root(mine), (), layout))
    return layout is not None


def _pair_in_order(mine: list[Weight], theirs: list[Weight]) -> None:
    """Pair flat weights in turn. A longer vector goes with the next few that fill it."""
    while mine and theirs:
        few, many = (mine, theirs) if mine[0].wire.size >= theirs[0].wire.size else (theirs, mine)
        large, ends = few.pop(0), np.cumsum([weight.wire.size for weight in many]).tolist()
        if large.wire.size not in ends or (ends[0] < large.wire.size and len(large.wire.shape) > 1):
            continue
        root = _make_root(large)
        root.is_guessed = True
        for end in ends[: ends.index(large.wire.size) + 1]:
            small = many.pop(0)
            is_whole = small.wire.size == large.wire.size
            _share(small, Use(root, () if is_whole else (slice(end - small.wire.size, end),)))


def _iter_parts(large: Weight, small: Weight) -> Iterator[tuple[Weight, tuple[slice, ...], Layout]]:
    """Yield each slice of a weight's root that is another weight, in some layout."""
    whole = large.use.root.value if large.use else large.value
    kind, size, low, high = large.key
    is_within = kind == small.wire.kind and size >= small.wire.size
    is_within = is_within and low <= small.key[2] and small.key[3] <= high
    if whole is None or small.value is None or not is_within or large.first_use == math.inf:
        return
    if whole.size == small.wire.size:
        if (layout := find_layout(whole, small.value, 0)) is not None:
            yield large, (), layout
        return
    for axis, length in enumerate(whole.shape):
        count, rest = divmod(small.wire.size * length, whole.size)
        edge = whole[tuple(slice(None if k == axis else 1) for k in range(whole.ndim))].ravel()
        for start in [] if rest else np.flatnonzero(edge == small.value.flat[0])[:16].tolist():
            window = (*[slice(None)] * axis, slice(start, start + count))
            if (layout := find_layout(whole[window], small.value, 0)) is not None:
                yield large, window, layout
