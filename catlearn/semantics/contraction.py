"""Contracting a network of tensors two at a time, in an order that keeps them small.

An *index* is a number that names an axis. Any number of tensors may share one, and it is summed
over unless it is open. So a wire, a bend and a black spider cost nothing: they only say which axes
have the same index.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple, final

import numpy as np
from opt_einsum.paths import ssa_greedy_optimize

from catlearn.data.arrays import Array
from catlearn.semantics.entries import check_size, multiply

Indices = tuple[int, ...]


class _Product(NamedTuple):
    """One step: two tensors by their numbers, and the indices of their product.

    The given tensors are numbered first, and then each product in turn.
    """

    left: int
    right: int
    indices: Indices


@final
class Contraction:
    """A plan to contract tensors that have these indices, whatever their entries.

    Args:
        tensors: The indices of each tensor. One may repeat, which takes a diagonal.
        open_indices: The indices of the result. One may repeat, which makes a diagonal.
        lengths: The length of every index, even of one that nothing has, which is a closed loop.

    Raises:
        LimitError: The result, or a tensor on the way to it, is too large.
    """

    def __init__(
        self, tensors: Sequence[Indices], open_indices: Indices, lengths: Mapping[int, int]
    ) -> None:
        # Axes of length 1 are left out, since NumPy allows an array only 64 axes.
        self._lengths = {index: n for index, n in lengths.items() if n != 1}
        self._given = [tuple(k for k in each if k in self._lengths) for each in tensors]
        self._open = tuple(k for k in open_indices if k in self._lengths)
        check_size(self._size(self._open))
        self._tensors = [tuple(dict.fromkeys(each)) for each in self._given]
        # A vector of ones sums over an index that has no partner, or spreads along an open one.
        uses = Counter(index for each in self._tensors for index in each)
        uses.update(set(self._open))
        self._tensors += [(index,) for index in self._lengths for _ in range(2 - uses[index])]
        self._tensors.append(())  # the number 1, which is the value of an empty network
        self._products = self._choose_products()
        check_size(self.largest)

    @property
    def largest(self) -> int:
        """The number of entries of the largest array that is made."""
        made = (self._size(product.indices) for product in self._products)
        return max([self._size(self._open), *made])

    def _size(self, indices: Sequence[int]) -> int:
        return math.prod(self._lengths[index] for index in indices)

    def _choose_products(self) -> list[_Product]:
        """Return the cheaper of two orders: opt_einsum's, and the one written.

        A greedy search can go astray in a deep circuit, where the written order never holds more
        than the wires that lie side by side.
        """
        count = len(self._tensors)
        if count == 1:
            return []
        sets = list(map(frozenset, self._tensors))
        greedy = self._follow(ssa_greedy_optimize(sets, frozenset(self._open), self._lengths))
        cost = sum(self._size(product.indices) for product in greedy)
        if cost < 1000 * count:
            return greedy
        written = self._follow([(0, 1), *((count + k - 2, k) for k in range(2, count))])
        is_cheaper = sum(self._size(product.indices) for product in written) < cost
        return written if is_cheaper else greedy

    def _follow(self, pairs: Sequence[Sequence[int]]) -> list[_Product]:
        """Return the products of these pairs, each with the indices that are needed later."""
        tensors, products = list(self._tensors), []
        uses = Counter(index for each in (*tensors, self._open) for index in each)
        for left, right in pairs:
            both = tensors[left] + tensors[right]
            uses.subtract(both)
            kept = tuple(index for index in dict.fromkeys(both) if uses[index])
            uses.update(kept)
            tensors.append(kept)
            products.append(_Product(left, right, kept))
        return products

    def __call__(self, arrays: Sequence[Array], dtype: type) -> Array:
        """Return the entries of the result as a vector. `dtype` is that of the number 1."""
        values = dict(enumerate(map(self._take_diagonals, arrays, self._given)))
        indices = list(self._tensors)
        for k in range(len(values), len(indices)):
            values[k] = np.ones(self._shape(indices[k]), dtype)
        for left, right, kept in self._products:
            operands = (values.pop(left), indices[left]), (values.pop(right), indices[right])
            values[len(indices)] = self._multiply(*operands, kept)
            indices.append(kept)
        return self._spread(values[len(indices) - 1], indices[-1])

    def _shape(self, indices: Sequence[int]) -> list[int]:
        return [self._lengths[index] for index in indices]

    def _take_diagonals(self, array: Array, indices: Indices) -> Array:
        distinct = tuple(dict.fromkeys(indices))
        if distinct == indices:
            return array.reshape(self._shape(indices))
        return array.reshape(-1)[self._positions(distinct, indices)]

    def _spread(self, array: Array, indices: Indices) -> Array:
        """Return the entries along the open indices, with zeros off any diagonal."""
        if len(indices) == len(self._open):
            return array.transpose(list(map(indices.index, self._open))).reshape(-1)
        result = np.zeros(self._size(self._open), array.dtype)
        result[self._positions(indices, self._open)] = array
        return result

    def _positions(self, distinct: Indices, repeating: Indices) -> Array:
        """Return where each entry along `distinct` lies in a flat array along `repeating`."""
        strides: Counter[int] = Counter()
        for axis, index in enumerate(repeating):
            strides[index] += self._size(repeating[axis + 1 :])
        return reduce(np.add.outer, (np.arange(self._lengths[k]) * strides[k] for k in distinct))

    def _multiply(
        self, left: tuple[Array, Indices], right: tuple[Array, Indices], kept: Indices
    ) -> Array:
        """Return the product of two tensors, as one product of stacks of matrices."""
        batch = [k for k in left[1] if k in right[1] and k in kept]
        inner = [k for k in left[1] if k not in kept]
        rows = [k for k in left[1] if k not in right[1]]
        columns = [k for k in right[1] if k not in left[1]]
        product = multiply(
            self._group(*left, batch, rows, inner), self._group(*right, batch, inner, columns)
        )
        order = batch + rows + columns
        return product.reshape(self._shape(order)).transpose(list(map(order.index, kept)))

    def _group(self, array: Array, indices: Indices, *groups: list[int]) -> Array:
        """Return `array` with one axis for each group of its indices."""
        axes = [indices.index(index) for group in groups for index in group]
        return array.transpose(axes).reshape(list(map(self._size, groups)))
