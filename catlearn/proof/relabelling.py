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

from catlearn.proof.refute.evaluation import Evaluator, Trial
from catlearn.proof.refute.intervals import Value
from catlearn.proof.search.graph import Node
from catlearn.proof.search.sides import Matched, Order, matched_by_label

_Effect = list[Value | None]


@final
class Relabellings:
    """`apart` gives each side its own parameters. `point` has a value for every other variable."""

    def __init__(self, apart: Matched, point: dict[Node, Fraction], seed: int) -> None:
        self._params = apart.params[0] + apart.params[1]
        self._count = len(apart.params[0])
        self._point = point
        self._evaluator = Evaluator(apart.roots + self._params, Trial(seed, 128))
        fixed = [output for output in apart.outputs if output.method != "update"]
        updates = [output for output in apart.outputs if output.method == "update"]
        # For each coordinate, the outputs of its side that no permutation moves, and its update.
        self._watched = [
            [output[-2:][side] for output in fixed + updates[k : k + 1]]
            for side in (0, 1)
            for k in range(self._count)
        ]

    def survivors(self, kinds: Sequence[object]) -> Iterator[Order]:
        """Every order not ruled out. `kinds` lists the left's coordinates, then the right's."""
        pending = [iter([_numbered(kinds)])]
        while pending:
            coloured = next(pending[-1], None)
            if coloured is None:
                pending.pop()
            elif (colours := self._refined(coloured)) is not None:
                if len(set(colours)) == self._count:
                    yield matched_by_label(colours[: self._count], colours[self._count :])
                else:
                    pending.append(self._choices(colours))

    def _choices(self, colours: list[int]) -> Iterator[list[int]]:
        """Each way to give one undecided coordinate a partner."""
        sizes = Counter(colours)
        chosen = min(range(self._count), key=lambda k: (sizes[colours[k]] == 2, sizes[colours[k]]))
        for partner in range(self._count, 2 * self._count):
            if colours[partner] == colours[chosen]:
                yield [len(sizes) if k in (chosen, partner) else c for k, c in enumerate(colours)]

    def _refined(self, colours: list[int]) -> list[int] | None:
        while True:
            point = {node: _value(node, c) for node, c in zip(self._params, colours, strict=True)}
            values = self._evaluator.at(self._point | point)
            sizes, groups = Counter(colours), list(colours)
            for colour in sizes:
                members = [k for k, each in enumerate(colours) if each == colour]
                effects = []
                for k in members:
                    node, moved = self._params[k], values
                    if len(members) > 2:
                        moved = self._evaluator.moved(values, node, _value(node, len(sizes) + 1))
                    effects.append([moved[output] for output in self._watched[k]])
                for group in self._alike(effects):
                    for member in group:
                        groups[members[member]] = members[group[0]]
            finer = _numbered(groups)
            if Counter(finer[: self._count]) != Counter(finer[self._count :]):
                return None
            if len(set(finer)) == len(sizes):
                return finer
            colours = finer

    def _alike(self, effects: list[_Effect]) -> list[list[int]]:
        """Groups of positions such that effects in different groups certainly differ."""
        groups: list[list[int]] = []
        for k, effect in enumerate(effects):
            near = [g for g in groups if not all(self._differ(effect, effects[m]) for m in g)]
            groups = [g for g in groups if g not in near]
            groups.append([*(member for group in near for member in group), k])
        return groups

    def _differ(self, first: _Effect, second: _Effect) -> bool:
        compare = self._evaluator.arithmetic.compare
        pairs = [
            (a, b) for a, b in zip(first, second, strict=True) if a is not None and b is not None
        ]
        # A point where any output has no value is outside the domain, and shows nothing.
        return len(pairs) == len(first) and any(compare(a, b) for a, b in pairs)


def _numbered(labels: Sequence[object]) -> list[int]:
    numbers: dict[object, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def _value(variable: Node, colour: int) -> Fraction:
    """Positive, which suits most domains, and below 1, which keeps activations from saturating."""
    if variable.label.kind in ("integer", "bit"):
        return Fraction(colour)
    return Fraction((colour + 1) * 633 % 1021 + 1, 1024)
