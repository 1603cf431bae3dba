"""A search for a chain of rewrites from both of its ends, small diagrams and short chains first."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterator
from itertools import count
from typing import Any, NamedTuple, final

from catlearn.proof.rules.spaces import Move, Space

MAX_DIAGRAMS = 20_000
_COST_OF_STEP = 0.9  # in boxes: a step that removes one is always worth taking next


class Reached(NamedTuple):
    """A diagram that the search reached in `depth` steps, the last by `move` from `parent`."""

    diagram: Any
    depth: int = 0
    move: Move | None = None
    parent: Reached | None = None
    penalty: float = 0  # of those moves, in boxes

    def moves(self) -> list[Any]:
        """Return the moves that led here, in the order in which they were made."""
        chain, place = [], self
        while place.move and place.parent:
            chain.append(place.move)
            place = place.parent
        return chain[::-1]


class _Entry(NamedTuple):
    """The moves of one kind that are left to try from a diagram."""

    cost: float
    number: int  # of the diagram, which breaks ties
    kind: int
    place: Reached
    moves: Iterator[Move]


@final
class BidirectionalSearch:
    """Rewrites two diagrams of a `Space` until they meet. Side 0 is `lhs`, and side 1 is `rhs`.

    Attributes:
        seen: For each side, the diagrams reached from it, by their forms.
        ends: Once the sides have met, that diagram as it was reached from each. Until then, None.
    """

    def __init__(self, space: Space, lhs: Any, rhs: Any) -> None:
        self.space, self._numbers = space, count()
        self.seen: tuple[dict[Hashable, Reached], ...] = ({}, {})
        self.ends: tuple[Reached, Reached] | None = None
        self._queues: tuple[list[_Entry], ...] = ([], [])
        self._starts = self._visit(0, Reached(lhs)), self._visit(1, Reached(rhs))

    @property
    def exhausted_side(self) -> int | None:
        """A side from which every diagram that can be reached has been seen, or None."""
        return next((side for side, queue in enumerate(self._queues) if not queue), None)

    def run(self, most: int) -> None:
        """Go on searching, until the sides meet, `most` diagrams are seen, or none are left.

        One exhausted side does not stop it, since a rule may apply one way round and not the other.
        """
        while self.ends is None and any(self._queues) and sum(map(len, self.seen)) < most:
            # Prefer the side that has seen less, so that a side with few forms is soon exhausted.
            sides = (k for k in (0, 1) if self._queues[k])
            side = min(sides, key=lambda k: (len(self.seen[k]) // 8, self._queues[k][0].cost))
            _, number, kind, parent, moves = self._queues[side][0]
            if (move := next(moves, None)) is None:
                heapq.heappop(self._queues[side])
                self._enqueue(side, parent, number, kind + 1)
            else:
                penalty = parent.penalty + self.space.kinds[side][kind].penalty
                self._visit(side, Reached(move.result, parent.depth + 1, move, parent, penalty))

    def descend(self, most_steps: int) -> None:
        """Rewrite each side from left to right, always by the first move, as `simplify` does.

        This crosses the hills on which `run` would spend its time. It gives up on a side that goes
        round in a circle or keeps growing.
        """
        sizes = [self.space.size(start.diagram) for start in self._starts]
        for side, place in enumerate(self._starts):
            passed = {id(place)}
            for _ in range(most_steps + 2 * int(sizes[side])):
                move = (
                    None if self.ends else next(self.space.forward_moves(place.diagram, side), None)
                )
                if move is None or self.space.size(move.result) > 60 + 4 * max(sizes):
                    break
                place = self._visit(side, Reached(move.result, place.depth + 1, move, place))
                if id(place) in passed:
                    break
                passed.add(id(place))

    def smallest(self, side: int, how_many: int) -> list[Reached]:
        """Return the smallest diagrams that were reached from a side."""
        places = self.seen[side].values()
        return heapq.nsmallest(
            how_many, places, key=lambda p: (self.space.size(p.diagram), p.depth)
        )

    def _visit(self, side: int, place: Reached) -> Reached:
        """Record a diagram and queue its moves. Return it as that side first reached it."""
        form = self.space.form(place.diagram)
        first = self.seen[side].setdefault(form, place)
        if first is place:
            self._enqueue(side, place, next(self._numbers), 0)
            if form in self.seen[1 - side]:
                self.ends = self.seen[0][form], self.seen[1][form]
        return first

    def _enqueue(self, side: int, place: Reached, number: int, kind: int) -> None:
        """Queue the moves of one kind from a diagram, if there is such a kind."""
        if kind < len(kinds := self.space.kinds[side]):
            cost = self.space.size(place.diagram) + place.penalty + _COST_OF_STEP * place.depth
            cost += kinds[kind].growth + kinds[kind].penalty
            moves = self.space.moves(place.diagram, kinds[kind])
            heapq.heappush(self._queues[side], _Entry(cost, number, kind, place, moves))
