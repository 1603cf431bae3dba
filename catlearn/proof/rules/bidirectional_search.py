"""A search for a chain of rewrites from both of its ends, small diagrams and short chains first."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, final

from catlearn.categories.rules import Match, Rule, iter_matches
from catlearn.diagram.copies import form_up_to_copies

MAX_DIAGRAMS = 20_000
_COST_OF_STEP = 0.9  # in boxes: a step that removes one is always worth taking next


class Reached(NamedTuple):
    """A diagram that the search reached in `depth` steps, the last by `match` from `parent`."""

    diagram: Any
    depth: int = 0
    match: Match | None = None
    parent: Reached | None = None

    def matches(self) -> list[Match]:
        """Return the matches that led here, in the order in which they were applied."""
        chain, place = [], self
        while place.match and place.parent:
            chain.append(place.match)
            place = place.parent
        return chain[::-1]


@final
class BidirectionalSearch:
    """Rewrites two diagrams, by the rules in both directions, until they meet.

    Side 0 is `lhs` and side 1 is `rhs`. Unless `ordered`, they may meet with their parameters in
    different orders.

    Attributes:
        seen: For each side, the diagrams reached from it, by their forms up to copies.
        ends: Once the sides have met, that diagram as it was reached from each. Until then, None.
    """

    def __init__(self, lhs: Any, rhs: Any, rules: Sequence[Rule], *, ordered: bool = True) -> None:
        self._rules = [each for rule in rules for each in (rule, rule.reverse())]
        self._ordered, self._ties = ordered, count()
        self.seen: tuple[dict[Hashable, Reached], ...] = ({}, {})
        # Heaps of (cost, tie-breaker, diagram, the matches of one rule that are left to try).
        self._queues: tuple[list[tuple[float, int, Reached, Iterator[Match]]], ...] = ([], [])
        self._visit(0, Reached(lhs))
        self.ends = self._visit(1, Reached(rhs))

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
            side = min(sides, key=lambda k: (len(self.seen[k]) // 8, self._queues[k][0][0]))
            _, _, parent, matches = self._queues[side][0]
            if (match := next(matches, None)) is None:
                heapq.heappop(self._queues[side])
            else:
                self.ends = self._visit(
                    side, Reached(match.result, parent.depth + 1, match, parent)
                )

    def smallest(self, side: int, how_many: int) -> list[Reached]:
        """Return the smallest diagrams that were reached from a side."""
        places = self.seen[side].values()
        return heapq.nsmallest(how_many, places, key=lambda p: (p.diagram._wiring.size, p.depth))

    def _visit(self, side: int, place: Reached) -> tuple[Reached, Reached] | None:
        """Record a diagram and queue its rewrites. Return `ends` if the other side has it too."""
        wiring = place.diagram._wiring
        form = form_up_to_copies(wiring, ordered_params=self._ordered)
        if form in self.seen[side]:
            return None
        self.seen[side][form] = place
        for rule in self._rules:
            size = wiring.size + rule.rhs._wiring.size - rule.lhs._wiring.size
            entry = size + _COST_OF_STEP * place.depth, next(self._ties), place
            heapq.heappush(self._queues[side], (*entry, iter_matches(place.diagram, rule)))
        return (self.seen[0][form], self.seen[1][form]) if form in self.seen[1 - side] else None
