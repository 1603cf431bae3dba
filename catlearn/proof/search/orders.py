"""Likely ways to match the parameters of two sides, and what a claim costs in coordinates.

An *order* gives, for each parameter of the left side, its place on the right.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence

from catlearn.diagram.builder import restrict
from catlearn.diagram.equality import parameter_permutation
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.base import as_primitive
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.reductions import ReduceMax
from catlearn.primitives.square_matrices import MatrixFunction
from catlearn.primitives.windows import ReduceMaxFirst
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.cofactors import count_cofactor_operations


def wire_orders(claim: Statement) -> list[Order]:
    """Return ways to match whole parameter wires, the likeliest first."""
    if claim.via is not None or claim.pairing is not None:
        return [claim.pairing or ()]
    left, right = claim.params
    found: list[Order | None] = [tuple(range(len(left))) if left == right else None]
    if len(left) > 1 and Counter(left) == Counter(right) and claim.updates_match_params:
        forward = (restrict(maps[0].wiring, slice(None)) for maps in claim.maps)
        found.insert(0, parameter_permutation(*forward))
        found.insert(0, parameter_permutation(claim.lhs._wiring, claim.rhs._wiring))
        found.append(match_by_label(*_label_parameters(claim, lambda wire: [wire])))
    orders = [order for order in dict.fromkeys(found) if order is not None]
    return [order for order in orders if claim.allows(order, False)] if claim.pinned else orders


def coordinate_labels(claim: Statement) -> tuple[list[object], list[object]]:
    """Return a label for each parameter coordinate of each side. A relabelling must keep them."""
    return _label_parameters(claim, lambda wire: [wire.with_shape(())] * wire.size)


def _label_parameters(
    claim: Statement, parts: Callable[[Wire], list[Wire]]
) -> tuple[list[object], list[object]]:
    """Return, for each side, the `parts` of all its parameter wires as labels.

    The parts of a pinned pair of wires get labels that only that pair has.
    """
    sides: tuple[list[object], list[object]] = [], []
    for side, (wires, labels) in enumerate(zip(claim.params, sides, strict=True)):
        pairs = {pair[side]: pair for pair in claim.pinned}
        for k, wire in enumerate(wires):
            if k in pairs:
                labels += [(pairs[k], j) for j in range(len(parts(wire)))]
            else:
                labels += parts(wire)
    return sides


def count_coordinates(wires: Wires) -> Counter[Wire]:
    """Return how many coordinates there are of each kind."""
    count: Counter[Wire] = Counter()
    for wire in wires:
        count[wire.with_shape(())] += wire.size
    return +count  # without the kinds that have none


def match_by_label(left: Sequence[object], right: Sequence[object]) -> Order:
    """Return the order that sends each item of `left` to the first unused equal one of `right`."""
    places: dict[object, list[int]] = {}
    for place in reversed(range(len(right))):
        places.setdefault(right[place], []).append(place)
    return tuple(places[label].pop() for label in left)


def count_operations(claim: Statement) -> int:
    """Estimate how many terms the claim takes in coordinates."""
    return sum(map(_count_in_wiring, claim.wirings))


def _count_in_wiring(wiring: Wiring) -> int:
    count = sum(wire.size for wire in wiring.source_types)
    for box, _, _ in wiring.flat.steps:
        if type(box) is Take or type(box) is Scatter:
            count += 4 * box.sources[0].size * box.targets[0].size
        elif isinstance(box, ReduceMax | ReduceMaxFirst):  # sympy compares each pair in a lane
            count += box.wire.size * math.prod(box.wire.shape[axis] for axis in box.axes)
        elif isinstance(box, MatrixFunction):
            count += count_cofactor_operations(box)
        elif box.role not in ("copy", "discard"):
            count += as_primitive(box).multiplications or sum(
                w.size for w in box.sources + box.targets
            )
    return count
