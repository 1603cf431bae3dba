"""The reading with one value for each wire, whose cost does not depend on the arrays' sizes.

An array operation becomes one "box" term. Under a mask, an error may be applied to entries that are
infinite, and there it has no value. Such entries are *holes*, and the reading is refused unless the
sides drop them all.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.categories.para import Para
from catlearn.data.arrays import Array, exact_array, exact_number
from catlearn.diagram import wiring as wirings
from catlearn.diagram.dims import is_fixed
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.primitives.base import Primitive
from catlearn.primitives.integers import Quotient, Truncate
from catlearn.primitives.layout import Broadcast, Transpose
from catlearn.primitives.linear import Constant
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, Softmax
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.scan import Scan
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.square_matrices import Determinant, Inverse, LogDeterminant, Solve
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst
from catlearn.proof.kernel.arrays.entries import Shapes, peaks_at_zero
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.conditions import SHAPES, conditions_of
from catlearn.proof.kernel.extended import (
    UnreadableError,
    Value,
    as_term,
    from_parts,
    parts,
    provided,
)
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.ranges import NONZERO, REALS, ZERO
from catlearn.proof.kernel.terms import ArrayOperation, Need, Term, fill_memo, subterms
from catlearn.proof.kernel.translation import Translation

_INVERTIBLE = Need(NONZERO, "the matrix is invertible")


@final
class WireReading(Reading):
    """The reading in which one term stands for all the entries on a wire."""

    in_coordinates = False

    def __init__(self, claim: Statement, order: Order | None) -> None:
        self._holes: dict[Term, Array] = {}  # for some terms, the entries that have no value
        super().__init__(claim, order)
        if self._holes and _may_read_holes(self._holes, self.roots()):
            raise UnreadableError("an error is applied to an infinite value.")

    def shape(self, wire: Wire) -> Shape:
        return ()

    def _array_operation(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        values: list[Value] = [arg.item() for arg in args]
        if isinstance(box, Arbitrary | ArbitraryReverse):
            return self._tensor_terms(box, args)
        if type(box) is Broadcast:
            return args
        if type(box) is Constant:
            return [self._constant(box)]
        if isinstance(box, Truncate | Quotient):  # these work entry by entry
            (entry,) = box.exact(*(exact_array(slot(k)) for k in range(len(args))))
            return [Translation(self.graph, values)(entry.item())]
        orders, finites = zip(*map(parts, values), strict=True) if values else ((), ())
        outputs = range(len(box.targets))
        if all(isinstance(value, Term) for value in values):
            if isinstance(box, Inverse | Solve | LogDeterminant):
                finites = self._require_invertible(finites[0], box.wire), *finites[1:]
            return [self._box_term(box, k, finites) for k in outputs]
        if box.movement != "none" or type(box) is Shuffle:
            return [
                from_parts(self._box_term(box, k, orders), self._box_term(box, k, finites))
                for k in outputs
            ]
        if isinstance(box, ReduceMax | ReduceMaxFirst | Softmax | LogSoftmax | LogSumExp):
            return [self._masked_reduction(box, box.axes, orders[0], finites[0])]
        raise UnreadableError(f"an infinite constant goes into {box.name}.")

    def _require_invertible(self, matrix: Term, wire: Wire) -> Term:
        """Return a matrix with the condition det A ≠ 0, which is also the condition for Aᵀ."""
        box = matrix.label.box if matrix.op == "box" else None
        is_transpose = type(box) is Transpose and box.targets[0] == wire and len(wire.shape) == 2
        args = matrix.args if is_transpose else [matrix]
        return provided(matrix, self._box_term(Determinant(wire), 0, args), _INVERTIBLE)

    def _where_finite(self, value: Value) -> Term:
        """Return a value's finite part. Under a constant mask, record its holes."""
        order, finite = parts(value)
        if finite is value or (fixed := _constant_entries(order)) is None:
            return super()._where_finite(value)
        term = provided(finite, order, Need(REALS, "masked"))
        self._holes[term] = fixed != 0
        return term

    def _box_term(self, box: Primitive, k: int, args: Sequence[Term], whole: bool = False) -> Term:
        """Return the term for output k of a box. `whole` says that its entries are integers."""
        wire = box.targets[k]
        is_total = type(box) is Scan and _is_total_cell(box.cell)
        label = ArrayOperation(box, k, self._is_wide(wire), whole or wire.is_whole, is_total)
        return self.graph.term("box", label, args) if wire.size else self.graph.zero

    def _constant(self, box: Constant) -> Value:
        """Return a constant array: as a number if its entries are equal, and otherwise as a box."""
        value, wire = box.value, box.targets[0]
        if (value == value.flat[0]).all():
            return Translation(self.graph, ())(exact_number(value.flat[0]))
        infinite = (value == math.inf).astype(int) - (value == -math.inf)
        if infinite.any():
            split = infinite.astype(float), np.where(infinite, 0, value)
            return from_parts(*(as_term(self._constant(Constant(part, wire))) for part in split))
        if value.dtype != object:
            if np.isnan(value).any():
                raise UnreadableError("a constant array holds nan.")
            return self._box_term(box, 0, (), bool((value == np.floor(value)).all()))
        if not all(sp.S(entry).is_real and not sp.S(entry).free_symbols for entry in value.flat):
            raise UnreadableError("a constant array holds symbols.")
        return self._box_term(box, 0, (), all(sp.S(entry).is_Integer for entry in value.flat))

    def _masked_reduction(
        self, box: Primitive, axes: tuple[int, ...], order: Term, finite: Term
    ) -> Value:
        """Return a maximum, a softmax or the like of an array whose entries may be infinite.

        The box term gets `order` as a second argument, and then works only on the entries of the
        highest order in each *lane*, which is the set of entries that are reduced together.
        """
        result, wire = self._box_term(box, 0, (finite, order)), box.sources[0]
        top = self._box_term(ReduceMax(wire, axes), 0, (order,))
        if (fixed := _constant_entries(order)) is not None:
            is_finite = not np.array(fixed, ndmin=len(wire.shape)).max(axes).any()
        else:
            is_finite = peaks_at_zero(Shapes.of(self.claim), order, wire.shape, axes)
        if is_finite:
            top = self.graph.zero
        if isinstance(box, ReduceMax | ReduceMaxFirst):
            return from_parts(top, result)
        if top is not self.graph.zero:
            result = provided(result, top, Need(ZERO, "the largest entry is finite"))
        return from_parts(order, result) if isinstance(box, LogSoftmax) else result


@wirings.memoised
def _is_total_cell(cell: Wiring) -> bool:
    """Return whether a cell has a finite value everywhere, so that a loop of it has one too."""
    f = Para._from_wiring(cell)
    reading = WireReading(Statement(f, f), tuple(range(cell.n_params)))
    if len(reading.goals) > len(cell.outputs):
        raise UnreadableError("a loop gives an infinite value.")
    return all(each.reason == SHAPES for each in conditions_of(reading.roots(), reading.given))


def _constant_entries(term: Term) -> Array | None:
    """Return the entries of a term made only of whole constants, such as a mask's order.

    For any other term the result is None.
    """
    found: dict[Term, Array | None] = {}

    def entries(term: Term) -> Array | None:
        args = [found[arg] for arg in term.args]
        if term.op == "number":
            return np.array(int(term.label)) if term.whole else None
        if term.op == "switch":
            return _constant_switch(term, args)
        if term.op != "box" or any(arg is None for arg in args):
            return None
        box = term.label.box
        if type(box) is Constant:
            return box.value if term.whole and box.value.dtype != object else None
        if box.movement == "none" or _has_dims(box):
            return None
        return _move_entries(term, [np.asarray(arg) for arg in args])

    return fill_memo(found, term, entries)


def _may_read_holes(holes: dict[Term, Array], roots: Sequence[Term]) -> bool:
    """Return whether some entry of a root may be computed from one of the holes."""
    tainted: dict[Term, Array] = {}  # for a term, the entries that may come from a hole
    for term in subterms(roots):
        args = [tainted.get(arg, np.array(False)) for arg in term.args]
        if term not in holes and not any(arg.any() for arg in args):
            continue
        if term.is_entrywise:
            if term.op == "switch":
                args[2:] = _where_taken(term, args[2:])
            tainted[term] = reduce(np.logical_or, args, holes.get(term, np.array(False)))
        elif term.op == "box" and _can_track_entries(term.label.box):
            tainted[term] = _move_entries(term, [arg.astype(int) for arg in args]) != 0
        else:
            return True
    return any(tainted[root].any() for root in roots if root in tainted)


def _where_taken(switch: Term, flags: list[Array]) -> list[Array]:
    """Clear the flags of each branch at the entries where it is known not to be taken."""
    masks = _branch_masks(switch, *map(_constant_entries, switch.args[:2]))
    if masks is None:
        return flags
    return [flag & mask for flag, mask in zip(flags, masks, strict=True)]


def _can_track_entries(box: Primitive) -> bool:
    """Return whether a box has fixed shapes, and only moves and adds entries."""
    return not _has_dims(box) and (box.movement != "none" or type(box) is OverlapAdd)


def _has_dims(box: Primitive) -> bool:
    return not all(is_fixed(n) for wire in box.sources + box.targets for n in wire.shape)


def _move_entries(term: Term, args: list[Array]) -> Array:
    """Run the box of a term, which only moves and adds entries, on arrays of integers."""
    box = term.label.box
    moved = box.exact(*map(np.broadcast_to, args, (wire.shape for wire in box.sources)))
    return np.asarray(moved[term.label.output]).astype(int)


def _branch_masks(switch: Term, a: Array | None, b: Array | None) -> list[Array] | None:
    """Return the entries at which each branch is taken, or None if that may vary by point.

    `a` and `b` are the entries of the two compared terms, where those are constant.
    """
    if a is not None and b is not None:
        return [a < b, a == b, a > b]
    signs = (bounds(switch.args[0]) - bounds(switch.args[1])).signs
    return [np.array(signs == (sign,)) for sign in (-1, 0, 1)] if len(signs) == 1 else None


def _constant_switch(switch: Term, args: list[Array | None]) -> Array | None:
    """Return the entries of a switch, if its comparison and the branches taken are constant."""
    masks = _branch_masks(switch, *args[:2])
    if masks is None:
        return None
    used_masks, values = [], []
    for mask, branch in zip(masks, args[2:], strict=True):
        if mask.any():
            if branch is None:
                return None
            used_masks.append(mask)
            values.append(branch)
    return np.select(used_masks, values) if values else None
