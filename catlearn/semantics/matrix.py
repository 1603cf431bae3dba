"""Matrices under the direct sum, where each wire carries a vector.

>>> Matrix([[1, 2]]) @ Matrix([[3]])
Matrix([[1, 2, 0],
        [0, 0, 3]])
>>> Matrix.copy(1) >> Matrix.sum(1)
Matrix([[2]])
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, final

import numpy as np

from catlearn._pickles import picklable
from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.generators import Merge
from catlearn.diagram.wiring import Wiring
from catlearn.errors import read_whole_number
from catlearn.semantics.base import BaseMatrix, Combine, Dimension
from catlearn.semantics.entries import check_size, multiply


@picklable
@final
class Matrix(BaseMatrix):
    """A matrix, where ``@`` is the direct sum. An object is a dimension, and dimensions add.

    `Free.copy` and `Free.sum` copy and add vectors. There are no spiders, cups or caps.

    Args:
        array: The entries, with a row for each input: exact numbers or sympy expressions, floats,
            complex numbers, or bools for a relation. A vector is one row.

    Raises:
        KindError: `array` holds something else.
        InputError: It has more than two axes, or an entry that is not finite.
    """

    __slots__ = ()

    @classmethod
    def _has_structure(cls, box: Box) -> bool:
        return isinstance(box, Copy | Merge)

    @classmethod
    def _join(cls, dimensions: Iterable[int]) -> int:
        return sum(dimensions)

    @classmethod
    def _read_dimension(cls, value: Any, what: str = "A dimension") -> int:
        return read_whole_number(value, what)

    @classmethod
    def _plan(cls, flat: Wiring, dimension: Dimension, boxes: Sequence[Box]) -> Combine:
        widths = list(map(dimension, flat.types))
        rows = sum(widths[: flat.n_sources])
        ends = [range(flat.n_sources), flat.outputs, *(step.targets for step in flat.steps)]
        check_size(rows * max(sum(widths[wire] for wire in wires) for wires in ends))
        return lambda arrays: _propagate(flat, widths, dict(zip(boxes, arrays, strict=True)))


def _propagate(flat: Wiring, widths: list[int], arrays: dict[Box, Array]) -> Array:
    """Return the matrix of a diagram. Each wire holds its own columns, so no block is padded."""
    rows = sum(widths[: flat.n_sources])
    dtype = bool if any(array.dtype == bool for array in arrays.values()) else np.int64
    blocks: dict[int, Array] = {}

    def put(wires: Sequence[int], array: Array) -> None:
        edges = accumulate((widths[wire] for wire in wires), initial=0)
        for wire, (start, stop) in zip(wires, pairwise(edges), strict=True):
            blocks[wire] = array[:, start:stop]

    def take(wires: Sequence[int]) -> Array:
        return np.hstack([np.zeros((rows, 0), dtype), *map(blocks.pop, wires)])

    put(range(flat.n_sources), np.eye(rows, dtype=dtype))
    for box, sources, targets in flat.steps:
        if box in arrays:
            put(targets, multiply(take(sources), arrays[box]))
        elif type(box) is Copy:
            blocks.update(dict.fromkeys(targets, blocks.pop(sources[0])))
        else:  # a sum multiplies each entry's terms by a column of ones
            width = widths[targets[0]]
            terms = take(sources).reshape(rows, len(sources), width).transpose(0, 2, 1)
            put(targets, multiply(terms, np.ones((len(sources), 1), dtype))[:, :, 0])
    return take(flat.outputs)
