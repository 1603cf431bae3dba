"""The permutations of parameter coordinates that could make two sides equal.

Coordinates are coloured, and those of one colour are given one value. A permutation that keeps
colours and makes the sides equal must send a coordinate to one that, when moved alone, moves the
outputs in the same way. That splits the colours, until each is one coordinate or the sides have
different numbers of some colour. Only a certain difference ever rules anything out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import final

from catlearn.proof.kernel.certificate import variables_of
from catlearn.proof.kernel.claim import Order, flatten_arrays
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.points import Evaluation
from catlearn.proof.kernel.ranges import REALS, Range
from catlearn.proof.kernel.terms import Term
from catlearn.proof.refute.confirmation import Suspect, differ
from catlearn.proof.refute.point_search import kinks_at
from catlearn.proof.search.orders import match_by_label

_Effect = list[Range | None]


@final
class Relabellings:
    """A search through the orders of the parameter coordinates.

    `apart` is a reading in which each side has its own parameters. The other variables keep their
    values at `start`. Coordinates are numbered through the left side and then the right.
    """

    def __init__(self, apart: Reading, start: Suspect) -> None:
        self._apart, self._seed = apart, start.seed
        self._params = flatten_arrays([*apart.sources[: len(apart.claim.params[0])], *apart.theirs])
        self._count = len(self._params) // 2
        self._point = dict(
            zip(flatten_arrays(apart.sources), flatten_arrays(start.sources), strict=True)
        )
        constants = (v for v in variables_of(apart) if v.label.symbol is not None)
        self._point |= {v: start.constants[v.label.symbol] for v in constants}
        methods = [each.method for each in apart.claim.maps[0]]
        # An output that may be infinite has two goals, which cannot be compared one by one.
        counts = Counter((goal.map, goal.position) for goal in apart.goals)
        goals = [goal for goal in apart.goals if counts[goal.map, goal.position] == 1]
        fixed = [goal for goal in goals if methods[goal.map] != "update"]
        updates = [goal for goal in goals if methods[goal.map] == "update"]
        updates = updates if len(updates) == self._count else []
        # For each coordinate, the outputs of its side that no permutation moves, and its update.
        watched = [fixed + updates[k : k + 1] for k in range(self._count)]
        left = [[(goal.map, goal.left) for goal in own] for own in watched]
        right = [[(goal.map, goal.right) for goal in own] for own in watched]
        self._watched = left + right

    def survivors(self, kinds: Sequence[object]) -> Iterator[Order]:
        """Yield every order that is not ruled out. `kinds` gives each coordinate's first colour."""
        pending = [iter([_number_labels(kinds)])]
        while pending:
            coloured = next(pending[-1], None)
            if coloured is None:
                pending.pop()
            elif (colours := self._refine(coloured)) is not None:
                if len(set(colours)) == self._count:
                    yield match_by_label(colours[: self._count], colours[self._count :])
                else:
                    pending.append(self._choices(colours))

    def _choices(self, colours: list[int]) -> Iterator[list[int]]:
        """Yield a colouring for each partner that one undecided coordinate could have."""
        sizes = Counter(colours)
        chosen = min(range(self._count), key=lambda k: (sizes[colours[k]] == 2, sizes[colours[k]]))
        for partner in range(self._count, 2 * self._count):
            if colours[partner] == colours[chosen]:
                yield [len(sizes) if k in (chosen, partner) else c for k, c in enumerate(colours)]

    def _refine(self, colours: list[int]) -> list[int] | None:
        """Split colours until none splits. Return None if the sides' colours stop matching."""
        while True:
            point = {
                term: _value_of_colour(term, c)
                for term, c in zip(self._params, colours, strict=True)
            }
            at = Evaluation(self._point | point, self._seed)
            sizes, groups = Counter(colours), list(colours)
            for colour in sizes:
                members = [k for k, each in enumerate(colours) if each == colour]
                moved = _value_of_colour(self._params[members[0]], len(sizes) + 1)
                effects = [
                    self._effect(k, at, moved if len(members) > 2 else None) for k in members
                ]
                for group in self._group_alike(effects):
                    for member in group:
                        groups[members[member]] = members[group[0]]
            finer = _number_labels(groups)
            if Counter(finer[: self._count]) != Counter(finer[self._count :]):
                return None
            if len(set(finer)) == len(sizes):
                return finer
            colours = finer

    def _effect(self, k: int, at: Evaluation, moved_to: Fraction | None) -> _Effect:
        """Return the outputs that coordinate `k` watches, once it is moved, if `moved_to` is given.

        On a kink only the forward map counts, and the other outputs may be anything.
        """
        apart = self._apart
        if moved_to is not None:
            at = at.moved(self._params[k], moved_to)
        # The hypotheses are about the left side's parameters, so only there can they be tested.
        if k < self._count and not all(at.lies(each.term, each.range) for each in apart.given):
            return [None] * len(self._watched[k])
        is_smooth = not kinks_at(apart, at)
        return [at(term) if is_smooth or map_ == 0 else REALS for map_, term in self._watched[k]]

    def _group_alike(self, effects: list[_Effect]) -> list[list[int]]:
        """Return groups of positions such that effects in different groups certainly differ."""
        groups: list[list[int]] = []
        for k, effect in enumerate(effects):
            near = [g for g in groups if not all(self._differ(effect, effects[m]) for m in g)]
            groups = [g for g in groups if g not in near]
            groups.append([*(member for group in near for member in group), k])
        return groups

    def _differ(self, first: _Effect, second: _Effect) -> bool:
        # A point where any output has no value is outside the domain, and shows nothing.
        return None not in first + second and any(map(differ, first, second))


def _number_labels(labels: Sequence[object]) -> list[int]:
    """Return a number for each label, counting the distinct ones in order of appearance."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def _value_of_colour(variable: Term, colour: int) -> Fraction:
    """Return the value that a coordinate of this colour takes.

    A real one is positive, which suits most domains, and below 1, so that nothing saturates.
    """
    if variable.label.kind in ("integer", "bit"):
        return Fraction(colour)
    return Fraction((colour + 1) * 633 % 1021 + 1, 1024)
