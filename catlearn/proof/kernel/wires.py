"""The reading with one value for each wire, whose cost does not depend on the arrays' sizes."""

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
from catlearn.primitives.layout import Broadcast
from catlearn.primitives.linear import Constant
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, Softmax
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.scan import Scan
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst
from catlearn.proof.kernel.arrays.entries import Shapes, peaks_at_zero
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.conditions import SHAPES, conditions_of
from catlearn.proof.kernel.extended import UnreadableError, Value, joined, parts, provided, real
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.ranges import REALS, ZERO
from catlearn.proof.kernel.terms import ArrayOperation, Need, Term, fill_memo, subterms
from catlearn.proof.kernel.translation import Translation


@final
class WireReading(Reading):
    in_coordinates = False

    def __init__(self, claim: Statement, order: Order | None) -> None:
        self._holes: dict[Term, Array] = {}  # for some terms, the entries that have no value
        super().__init__(claim, order)
        if self._holes and _reaches(self._holes, self.roots()):
            raise UnreadableError("an error is applied to an infinite value.")

    def shape(self, wire: Wire) -> Shape:
        return ()

    def _array_operation(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        values: list[Value] = [arg.item() for arg in args]
        if isinstance(box, Arbitrary | ArbitraryReverse):
            return self._tensors(box, args)
        if type(box) is Broadcast:
            return args
        if type(box) is Constant:
            return [self._constant(box)]
        if isinstance(box, Truncate | Quotient):
            (entry,) = box.exact(*(exact_array(slot(k)) for k in range(len(args))))
            return [Translation(self.graph, values)(entry.item())]
        orders, finites = zip(*map(parts, values), strict=True) if values else ((), ())
        outputs = range(len(box.targets))
        if all(isinstance(value, Term) for value in values):
            return [self._box(box, k, finites) for k in outputs]
        if box.movement != "none" or type(box) is Shuffle:
            return [joined(self._box(box, k, orders), self._box(box, k, finites)) for k in outputs]
        if isinstance(box, ReduceMax | ReduceMaxFirst | Softmax | LogSoftmax | LogSumExp):
            return [self._masked(box, box.axes, orders[0], finites[0])]
        raise UnreadableError(f"an infinite constant goes into {box.name}.")

    def _where_finite(self, value: Value) -> Term:
        """Under a fixed mask the infinite entries are known. They must be dropped further on."""
        order, finite = parts(value)
        if finite is value or (fixed := _fixed(order)) is None:
            return super()._where_finite(value)
        self._holes[term := provided(finite, order, Need(REALS, "masked"))] = fixed != 0
        return term

    def _box(self, box: Primitive, k: int, args: Sequence[Term], whole: bool = False) -> Term:
        wire = box.targets[k]
        is_total = type(box) is Scan and _is_total(box.cell)
        label = ArrayOperation(box, k, self._is_wide(wire), whole or wire.is_whole, is_total)
        return self.graph.term("box", label, args) if wire.size else self.graph.zero

    def _constant(self, box: Constant) -> Value:
        value, wire = box.value, box.targets[0]
        if (value == value.flat[0]).all():
            return Translation(self.graph, ())(exact_number(value.flat[0]))
        infinite = (value == math.inf).astype(int) - (value == -math.inf)
        if infinite.any():
            split = infinite.astype(float), np.where(infinite, 0, value)
            return joined(*(real(self._constant(Constant(part, wire))) for part in split))
        if value.dtype != object:
            if np.isnan(value).any():
                raise UnreadableError("a constant array holds nan.")
            return self._box(box, 0, (), bool((value == np.floor(value)).all()))
        if not all(sp.S(entry).is_real and not sp.S(entry).free_symbols for entry in value.flat):
            raise UnreadableError("a constant array holds symbols.")
        return self._box(box, 0, (), all(sp.S(entry).is_Integer for entry in value.flat))

    def _masked(self, box: Primitive, axes: tuple[int, ...], order: Term, finite: Term) -> Value:
        """A reduction with a second argument works on the entries of the highest order."""
        result, wire = self._box(box, 0, (finite, order)), box.sources[0]
        top = self._box(ReduceMax(wire, axes), 0, (order,))
        if (fixed := _fixed(order)) is not None:
            is_finite = not np.array(fixed, ndmin=len(wire.shape)).max(axes).any()
        else:
            is_finite = peaks_at_zero(Shapes.of(self.claim), order, wire.shape, axes)
        top = self.graph.zero if is_finite else top
        if isinstance(box, ReduceMax | ReduceMaxFirst):
            return joined(top, result)
        if top is not self.graph.zero:
            result = provided(result, top, Need(ZERO, "the largest entry is finite"))
        return joined(order, result) if isinstance(box, LogSoftmax) else result


@wirings.memoised
def _is_total(cell: Wiring) -> bool:
    """Whether a cell has a finite value everywhere, so that a loop of it has one too."""
    f = Para._from_wiring(cell)
    reading = WireReading(Statement(f, f), tuple(range(cell.n_params)))
    if len(reading.goals) > len(cell.outputs):
        raise UnreadableError("a loop gives an infinite value.")
    return all(each.reason == SHAPES for each in conditions_of(reading.roots(), reading.given))


def _fixed(term: Term) -> Array | None:
    """The entries of a term that is made of whole constants alone, such as a mask's order."""
    found: dict[Term, Array | None] = {}

    def entries(term: Term) -> Array | None:
        args = [found[arg] for arg in term.args]
        if term.op == "number":
            return np.array(int(term.label)) if term.whole else None
        if term.op == "switch":
            return _chosen(term, args)
        if term.op != "box" or any(arg is None for arg in args):
            return None
        box = term.label.box
        if type(box) is Constant:
            return box.value if term.whole and box.value.dtype != object else None
        if box.movement == "none" or _has_dims(box):
            return None
        return _moved(term, [np.asarray(arg) for arg in args])

    return fill_memo(found, term, entries)


def _reaches(holes: dict[Term, Array], roots: Sequence[Term]) -> bool:
    """Whether some entry of a root may be computed from one of the holes."""
    found: dict[Term, Array] = {}
    for term in subterms(roots):
        args = [found.get(arg, np.array(False)) for arg in term.args]
        if term in holes or any(arg.any() for arg in args):
            if term.op == "box" and _has_dims(term.label.box):
                return True
            if term.op == "box" and (
                term.label.box.movement != "none" or type(term.label.box) is OverlapAdd
            ):
                found[term] = _moved(term, [arg.astype(int) for arg in args]) != 0
                continue
            if not term.is_entrywise:
                return True
            if term.op == "switch" and (taken := _taken(term, *map(_fixed, term.args[:2]))):
                args[2:] = [branch & where for branch, where in zip(args[2:], taken, strict=True)]
            found[term] = reduce(np.logical_or, args, holes.get(term, np.array(False)))
    return any(found[root].any() for root in roots if root in found)


def _has_dims(box: Primitive) -> bool:
    return not all(is_fixed(n) for wire in box.sources + box.targets for n in wire.shape)


def _moved(term: Term, args: list[Array]) -> Array:
    """A box that only moves and adds entries, on arrays of integers."""
    box = term.label.box
    moved = box.exact(*map(np.broadcast_to, args, (wire.shape for wire in box.sources)))
    return np.asarray(moved[term.label.output]).astype(int)


def _taken(switch: Term, a: Array | None, b: Array | None) -> list[Array] | None:
    """Where each branch is taken, if that is the same at every point."""
    if a is not None and b is not None:
        return [a < b, a == b, a > b]
    signs = (bounds(switch.args[0]) - bounds(switch.args[1])).signs
    return [np.array(signs == (sign,)) for sign in (-1, 0, 1)] if len(signs) == 1 else None


def _chosen(switch: Term, args: list[Array | None]) -> Array | None:
    taken = _taken(switch, *args[:2]) or []
    used = [(where, branch) for where, branch in zip(taken, args[2:], strict=False) if where.any()]
    values = [branch for _, branch in used if branch is not None]
    return np.select([where for where, _ in used], values) if len(values) == len(used) > 0 else None
