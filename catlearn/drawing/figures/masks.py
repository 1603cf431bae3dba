"""Reading the mask of an attention, from a few rows of it. No whole mask is ever built."""

from __future__ import annotations

import math

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import is_fixed
from catlearn.diagram.wiring import Nested, trampoline
from catlearn.drawing.figures.layers import Mask
from catlearn.drawing.figures.operations import is_cast
from catlearn.drawing.figures.parts import Leaf, Tree
from catlearn.drawing.figures.probes import apply_formula
from catlearn.primitives.arange import Arange
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Slice, Take
from catlearn.primitives.layout import Broadcast, Reshape, Transpose
from catlearn.primitives.linear import Constant, Sum
from catlearn.primitives.reductions import ReduceMax

_MOST_ROWS = 24
_MOST_STEPS = 400
_HIDDEN = -1e3  # a score below this has no weight after a softmax

Index = tuple[Array, ...]  # for each axis, a position for each entry that is wanted


class _UnknownError(Exception):
    """The entries of a wire cannot be found."""


def read_mask(tree: Tree, product: Leaf, softmax: Leaf) -> Mask | None:
    """Return the mask between a `product` of queries and keys and its `softmax`.

    That is None if no key is hidden, or if the mask has no values. An input of integers is taken
    for a padding mask that hides nothing.
    """
    shape = softmax.box.sources[0].shape
    if len(shape) < 2 or not all(map(is_fixed, shape)) or 0 in shape:
        return None
    n_rows, n_columns = shape[-2:]
    chosen = np.unique(np.linspace(0, n_rows - 1, _MOST_ROWS).astype(int))
    rows, columns = np.meshgrid(chosen, np.arange(n_columns), indexing="ij")
    index = (*[np.zeros_like(rows)] * (len(shape) - 2), rows, columns)
    try:
        scores = trampoline(_Reader(tree, product, rows.shape).read(softmax.sources[0], index))
    except _UnknownError:
        return None
    is_seen = ~(scores < _HIDDEN)
    if is_seen.all() or np.isnan(scores).any():
        return None
    return _classify(is_seen, rows - columns) if n_rows == n_columns else Mask()


def _classify(is_seen: Array, lag: Array) -> Mask:
    """Name the pattern `is_seen`, where `lag` is how far each key lies before its query."""
    if (is_seen == (lag >= 0)).all():
        return Mask(is_causal=True)
    reach = int(lag[is_seen].max(initial=0))
    if (is_seen == ((lag >= 0) & (lag <= reach))).all():
        return Mask(is_causal=True, window=reach + 1)
    if (is_seen == (abs(lag) <= reach)).all():
        return Mask(window=2 * reach + 1)
    return Mask()


class _Reader:
    """Finds single entries of the scores, with the product and all weights taken to be zero."""

    def __init__(self, tree: Tree, product: Leaf, shape: tuple[int, ...]) -> None:
        self._tree, self._product, self._zeros = tree, product, np.zeros(shape)
        self._steps = 0

    def read(self, wire: int, index: Index) -> Nested[Array]:
        tree, leaf = self._tree, self._tree.producers.get(wire)
        self._steps += 1
        if self._steps > _MOST_STEPS or not all(map(is_fixed, tree.types[wire].shape)):
            raise _UnknownError
        if leaf is self._product or tree.fixed.get(wire):
            return self._zeros
        if leaf is None:
            if tree.types[wire].kind != "integer":
                raise _UnknownError
            return self._zeros + 1
        box = leaf.box
        if type(box) is Constant and box.value.dtype != object:
            return self._zeros + np.broadcast_to(box.value, box.wire.shape)[index]
        if type(box) is Constant and all(entry.is_number for entry in box.value.flat):
            return self._zeros + box.value.astype(float)[index]
        if type(box) is Arange:
            return self._zeros + index[0]
        if type(box) is ReduceMax:  # which only finds the rows that see no key at all
            return self._zeros
        if type(box) is Take:
            return (yield self._read_taken(leaf, index))
        if type(box) in (Formula, Sum):
            return (yield self._read_entrywise(leaf, wire, index))
        before = _index_before(box, index)
        return (yield self.read(leaf.sources[0], before))

    def _read_entrywise(self, leaf: Leaf, wire: int, index: Index) -> Nested[Array]:
        args = []
        for source, given in zip(leaf.sources, leaf.box.sources, strict=True):
            args.append((yield self.read(source, _unbroadcast(index, given.shape))))
        if not isinstance(leaf.box, Formula):
            return sum(args, self._zeros)
        results = apply_formula(leaf.box, args) if args else None
        if results is None:
            raise _UnknownError
        return results[leaf.targets.index(wire)]

    def _read_taken(self, leaf: Leaf, index: Index) -> Nested[Array]:
        whole, *given = leaf.box.sources
        n_outer = len(index) - (len(whole.shape) - len(given))
        positions = []
        for source, wire, length in zip(leaf.sources[1:], given, whole.shape, strict=False):
            found = yield self.read(source, _unbroadcast(index[:n_outer], wire.shape))
            positions.append(np.nan_to_num(found).astype(int) % length)
        return (yield self.read(leaf.sources[0], (*positions, *index[n_outer:])))


def _unbroadcast(index: Index, shape: tuple[int, ...]) -> Index:
    own = index[len(index) - len(shape) :]
    return tuple(at * 0 if length == 1 else at for at, length in zip(own, shape, strict=True))


def _index_before(box: Box, index: Index) -> Index:
    """Return where the entries at `index` lay before `box` moved them."""
    if is_cast(box):
        return index
    if type(box) is Broadcast:
        return _unbroadcast(index, box.wire.shape)
    if type(box) is Transpose:
        return tuple(index[box.axes.index(axis)] for axis in range(len(index)))
    if type(box) is Reshape and all(map(is_fixed, box.wire.shape)):
        if math.prod(box.shape) == 1:
            return (np.zeros((1, 1), int),) * len(box.wire.shape)
        return np.unravel_index(np.ravel_multi_index(index, box.shape), box.wire.shape)
    if type(box) is Slice and all(map(is_fixed, box.whole.shape)):
        kept = iter(index)
        choices = (np.arange(n)[key] for n, key in zip(box.whole.shape, box.key, strict=True))
        return tuple(at[next(kept)] if at.ndim else at for at in choices)
    raise _UnknownError
