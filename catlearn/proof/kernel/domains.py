"""The domain of a chain of rewrites: the points where the chain's equation holds.

There both sides have values, and so has each rule at the values that reach it. A domain is stated
as the claim P = P, for a plain diagram P that computes every value needed. The conditions of a
proof of that claim are the domain, and its witness is a point in the domain.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import final

import numpy as np

from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.passes import backward_pass, forward_pass, values_on
from catlearn.diagram.two_way import as_two_way, backward_map, forward_map
from catlearn.diagram.wiring import Block, Step, Wiring
from catlearn.primitives.layout import concatenate
from catlearn.primitives.tracer import Tracer, tracers, wires_in
from catlearn.proof.kernel.claim import Order, Statement


def wire_order(claim: Statement, coordinates: Order) -> Order | None:
    """Return an order of coordinates as an order of whole wires, or None if it splits a wire."""
    left, right = claim.params
    starts = list(accumulate((wire.size for wire in right), initial=0))
    order: list[int] = []
    done = 0
    for wire in left:
        fitting = (k for k, other in enumerate(right) if other == wire and k not in order)
        found = [k for k in fitting if not wire.size or starts[k] == coordinates[done]]
        if not found:
            return None
        order.append(found[0])
        done += wire.size
    is_whole = len(left) == len(right) and claim.by_coordinate(tuple(order)) == coordinates
    return tuple(order) if is_whole else None


@final
class Domain:
    """A builder of the claim P = P that states a domain. It starts with the claim's two sides.

    The right side's outputs come first in P. `order` matches the parameters of the two sides, by
    wire or else `in_coordinates`. In the methods, `side` is 0 for the left and 1 for the right.
    """

    def __init__(self, claim: Statement, order: Order, *, in_coordinates: bool) -> None:
        self._builder = builder = Builder(share=True)
        last_map = claim.lhs._maps()[-1].wiring  # its sources start with those of every other map
        count = len(claim.params[0])
        params = builder.parameters_of(claim.lhs._maps()[0].wiring)
        others = builder.inputs(last_map.source_types[count:])
        theirs = _right_params(builder, claim, params, order, in_coordinates)
        self.sources = params + others, theirs + others  # of the left side and of the right
        self._values: list[int] = []
        self._hypotheses = [] if claim.given is None else self._run(claim.given, self.sources[0])
        self.off_kinks = claim.off_kinks
        self.add_side(claim.rhs, 1)
        self.add_side(claim.lhs, 0)
        if claim.via is not None:
            self._values += theirs

    def add_side(self, f: Morphism, side: int) -> None:
        """Require that every map of `f` has a value at the sources of this side."""
        for each in f._maps():
            self._values += self._run(each.wiring, self.sources[side])

    def add_use(self, rule: Statement, context: Wiring, side: int, *, is_two_way: bool) -> None:
        """Require that what reaches the block in `context` lies in a rule's domain.

        `context` is the diagram of one rewrite, with the rule's side as its only block. `rule` is
        the `statement` of the rule's own domain.
        """
        arriving = self._values_at_hole(context, self.sources[side], is_two_way)
        self._values += self._run(rule.lhs._wiring, arriving)
        if rule.given is not None:
            self._hypotheses += self._run(rule.given, arriving)
        self.off_kinks |= rule.off_kinks
        # A rule was proved of real numbers, and x − x has no value if x is infinite.
        reals = (x for x in tracers(self._builder, arriving) if x.type.kind == "real")
        self._values += [(x - x).wire for x in reals]

    def statement(self) -> Statement:
        """Return the claim P = P, for everything that has been required so far."""
        values = Para._from_wiring(self._builder.finish(list(dict.fromkeys(self._values))))
        given = self._builder.finish(self._hypotheses) if self._hypotheses else None
        pairing = tuple(range(values._wiring.n_params))
        return Statement(values, values, pairing, given, off_kinks=self.off_kinks)

    def _run(self, wiring: Wiring, sources: Sequence[int]) -> list[int]:
        return self._builder.inline(wiring, sources[: wiring.n_sources])

    def _values_at_hole(self, context: Wiring, sources: list[int], is_two_way: bool) -> list[int]:
        """Return the values that go into the block, and then any that come back to it."""
        arriving: list[int] = []

        def apply(box: Box, args: list[int]) -> Sequence[int]:
            if type(box) is Block:
                arriving.extend(args)
                return self._run(forward_map(box.inside) if is_two_way else box.inside, args)
            if is_two_way:
                return self._run(as_two_way(box).forward, args)
            return self._builder.apply(box, args)

        if not is_two_way:
            context.run(sources, apply)
            return arriving
        count = forward_map(context).n_sources
        values = forward_pass(context, sources[:count], lambda step, args: apply(step.box, args))

        def send_back(step: Step, changes: list[int]) -> list[int]:
            box, given = step.box, values_on(values, step.sources) + changes
            if type(box) is Block:
                arriving.extend(changes)
                return self._run(backward_map(box.inside), given)
            return self._run(as_two_way(box).backward, given)

        backward_pass(context, sources[count:], send_back)
        return arriving


def _right_params(
    builder: Builder, claim: Statement, params: list[int], order: Order, in_coordinates: bool
) -> list[int]:
    """Build the right side's parameter wires from the left side's, by `via` or by `order`."""
    if claim.via is not None:
        return builder.inline(claim.via, params)
    by_wire = wire_order(claim, order) if in_coordinates else order
    if by_wire is not None:
        return [params[k] for k in np.argsort(by_wire)]
    entries: Tracer = concatenate([x.flatten() for x in tracers(builder, params)], 0, 1)
    moved = entries[np.argsort(order)]
    ends = pairwise(accumulate((wire.size for wire in claim.params[1]), initial=0))
    pieces = zip(ends, claim.params[1], strict=True)
    return wires_in(builder, (moved[a:b].reshape(wire.shape) for (a, b), wire in pieces))
