"""Showing that pairs of nodes are equal: by arithmetic, by identities, and by cases."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import final

from catlearn.primitives.linear import Constant
from catlearn.primitives.scalar.functions import exact_number
from catlearn.proof.search.graph import Graph, Node, below
from catlearn.proof.search.notes import Direction
from catlearn.proof.search.sweep import Domain, Split, Sweep
from catlearn.proof.search.terms import ImpossibleError

Pair = tuple[Node, Node]
_Case = tuple[tuple[Split, int], ...]


@dataclass(frozen=True)
class Effort:
    products: int  # of terms, in one expansion
    cases: int  # for one pair
    points: int  # at which to look for a difference


QUICK, THOROUGH = Effort(20_000, 40, 12), Effort(2_000_000, 3_000, 300)


@dataclass
class Argument:
    """What a proof has used so far, and the pairs that it has not shown equal."""

    open: list[Pair]
    undone: dict[Node, Direction] = field(default_factory=dict)
    identities: bool = False
    cases: int = 0
    kinks: set[Node] = field(default_factory=set)


@final
class Decider:
    """Works through `pairs`. Each method leaves in `argument.open` those that it cannot show."""

    def __init__(self, graph: Graph, pairs: Sequence[Pair], rules: Collection[Direction]) -> None:
        self._graph, self._rules = graph, rules
        self.domain = Domain(node for pair in pairs for node in pair)
        self.argument = Argument([pair for pair in pairs if pair[0] is not pair[1]])
        # Bounds and identities are facts about real numbers, and a mask's −∞ is not one.
        self._finite = not any(map(_is_infinite, graph.nodes))

    def by_arithmetic(self, effort: Effort) -> bool:
        return self._by_sweep(effort, identities=False)

    def by_identities(self, effort: Effort) -> bool:
        self.argument.identities = True
        return self._finite and self._by_sweep(effort, identities=True)

    def by_cases(self, effort: Effort) -> bool:
        argument = self.argument
        while self._finite and argument.open and self._in_every_case(argument.open[-1], effort):
            argument.open.pop()
        return not argument.open

    def _by_sweep(self, effort: Effort, *, identities: bool) -> bool:
        argument = self.argument
        sweep = Sweep(self._graph, self.domain, self._rules, identities=identities)
        equal = sweep.terms.algebra.equal
        try:
            swept = [(sweep(left), sweep(right)) for left, right in argument.open]
        except ImpossibleError:
            return False
        shown = [left is right for left, right in swept]
        for k, (left, right) in enumerate(swept):
            if not shown[k]:
                shown[k] = equal(left, right, effort.products)
                if not shown[k]:
                    break  # the rest can wait for the next method, which this one needs anyway
        argument.open = [pair for pair, done in zip(argument.open, shown, strict=True) if not done]
        argument.undone |= sweep.undone
        return not argument.open

    def _in_every_case(self, pair: Pair, effort: Effort) -> bool:
        pending: list[tuple[_Case, Node | None]] = [((), None)]
        kinks: set[Node] = set()
        for count in range(effort.cases):
            if not pending:
                self.argument.cases += count - 1
                self.argument.kinks |= kinks
                return True
            case, kink = pending.pop()
            splits = self._unresolved(pair, case, effort)
            if splits is None:
                continue
            if kink is not None:
                kinks.add(kink)
            elif not splits:
                return False
            else:
                split, kink = next(iter(splits.items()))
                pending += [((*case, (split, sign)), None if sign else kink) for sign in (0, -1, 1)]
        return False

    def _unresolved(
        self, pair: Pair, case: _Case, effort: Effort
    ) -> dict[Split, Node | None] | None:
        """None if the pair is equal in this case, and otherwise the comparisons left to split."""
        sweep = Sweep(self._graph, self.domain, self._rules, identities=True)
        try:
            for split, sign in case:
                sweep.assume(split, sign)
            left, right = map(sweep, pair)
        except ImpossibleError:
            return None
        if left is right or sweep.terms.algebra.equal(left, right, effort.products):
            self.argument.undone |= sweep.undone
            return None
        # A comparison of arrays has a different outcome in each entry.
        made = {split for split, _ in case}
        live = set(below([left, right]))
        return {
            split: kink
            for split, kink in sweep.splits.items()
            if not split[0].wide and split not in made and split[0] in live
        }


def _is_infinite(node: Node) -> bool:
    if node.op == "box" and type(box := node.label[0]) is Constant:
        entries = box.value.flat if box.value.dtype == object else [abs(box.value).max(initial=0)]
        return any(exact_number(entry).is_infinite for entry in entries)
    return node.op == "foreign" and bool(node.label.is_infinite)
