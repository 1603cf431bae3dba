"""Looking for a counterexample to a large claim among arrays whose entries are all equal.

At such a point a dense layer gives such an array again, so each wire is one number however large
it is. Nothing is ever proved from this reading.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.base import Array, primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceSum, Softmax
from catlearn.proof.search.reading import Reading, constant_entry

_COMPUTED = (Contract, Formula, LogSoftmax, LogSumExp, Softmax, Sum, ReduceSum)


def stays_uniform(wiring: Wiring) -> bool:
    """Whether equal entries on each source give equal entries on every wire."""
    flat = wiring.flat
    return all(wire.kind == "real" and wire.size for wire in flat.types) and all(
        constant_entry(box) is not None
        if type(box) is Constant
        else box.role in ("copy", "discard")
        or type(box) in _COMPUTED
        or (primitive(box).movement == "selects" and len(box.sources) == 1)
        for box, _, _ in flat.steps
    )


@final
class UniformReading(Reading):
    """One node for each wire: the value of all its entries. See `stays_uniform`."""

    def shape(self, wire: Wire) -> tuple[int, ...]:
        return ()

    def _ports(self, wires: Sequence[Wire]) -> list[bool]:
        return [False] * len(wires)

    def _array_operation(self, box: Box, args: list[Array]) -> Sequence[Any]:
        graph, nodes = self.graph, [arg.item() for arg in args]
        if type(box) is Constant:
            return [self._number(constant_entry(box))]
        if type(box) is Contract:
            terms = box.multiplications // box.targets[0].size
            return [graph.multiply(graph.number(terms), *nodes)]
        if not isinstance(box, ReduceSum | Softmax | LogSoftmax | LogSumExp):
            return nodes * len(box.targets)
        count = math.prod(box.sources[0].shape[axis] for axis in box.axes)
        if isinstance(box, ReduceSum):
            return [graph.multiply(graph.number(count), *nodes)]
        if isinstance(box, Softmax):
            # It still has no value where its argument has none.
            return [graph.note(graph.number(Fraction(1, count)), None, *nodes)]
        log_count = graph.function("log", graph.number(count))
        if isinstance(box, LogSoftmax):
            return [graph.note(graph.negate(log_count), None, *nodes)]
        return [graph.add(log_count, *nodes)]
