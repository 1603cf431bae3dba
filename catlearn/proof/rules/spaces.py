"""What a search walks on: diagrams as they are written, or their fused graphs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, final

from catlearn.categories.matches import FusedMatch, Match, iter_written_matches
from catlearn.categories.rules import Rule
from catlearn.diagram.fusion.dots import Dot, Structure
from catlearn.diagram.fusion.graph import FusedGraph, Strand
from catlearn.diagram.fusion.labelling import FusedForm, form_up_to_copies
from catlearn.diagram.fusion.matching import Cut, FusedMatcher, Side
from catlearn.diagram.unification import Values

_MOST_PADDING = 4
# In boxes.
_COST_OF_PADDING = 3
_COST_OF_SHRINKING_PADDING = 0.3
_COST_OF_INSERTING = 4


class Move(Protocol):
    """One rewrite of a diagram."""

    @property
    def result(self) -> Any: ...


class Kind(NamedTuple):
    """The moves by one rule, with one amount of padding.

    Attributes:
        growth: About how many boxes they add.
        penalty: How many more boxes their results, and all that follows, count as having.
        at_boundary: Whether they are only those beside the inputs and outputs.
    """

    growth: float
    rule: Rule
    is_forward: bool
    padding: int = 0
    penalty: float = 0
    at_boundary: bool = False


class Space(ABC):
    """Diagrams, and the moves between them.

    Attributes:
        kinds: For each side of a claim, the kinds of move from it, cheapest first. An inequality
            goes forwards from the left side, and backwards from the right.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.kinds: tuple[list[Kind], list[Kind]] = [], []
        for rule in rules:
            both = (
                self._kinds_of(rule, is_forward=True),
                self._kinds_of(rule._turn(), is_forward=False),
            )
            for side, kinds in enumerate(self.kinds):
                kinds += both[0] + both[1] if rule.relation == "==" else both[side]
        for kinds in self.kinds:
            kinds.sort(key=lambda kind: kind.growth + kind.penalty)

    def forward_moves(self, diagram: Any, side: int) -> Iterator[Move]:
        """Yield the moves that use a rule from left to right, and need no padding."""
        for kind in self.kinds[side]:
            if kind.is_forward and not kind.padding:
                yield from self.moves(diagram, kind)

    @abstractmethod
    def _kinds_of(self, rule: Rule, *, is_forward: bool) -> list[Kind]: ...

    @abstractmethod
    def moves(self, diagram: Any, kind: Kind) -> Iterator[Move]:
        """Yield the moves of one kind from a diagram."""

    @abstractmethod
    def form(self, diagram: Any) -> Hashable:
        """Return a key that is equal for diagrams that need no step between them."""

    @abstractmethod
    def size(self, diagram: Any) -> float:
        """Return about how many boxes a diagram has."""


@final
class AsWritten(Space):
    """Morphisms, whose moves are matches. Unless `ordered`, parameters may meet in any order."""

    def __init__(self, rules: Sequence[Rule], *, ordered: bool = True) -> None:
        self._ordered = ordered
        super().__init__(rules)

    def _kinds_of(self, rule: Rule, *, is_forward: bool) -> list[Kind]:
        return [Kind(self.size(rule.rhs) - self.size(rule.lhs), rule, is_forward)]

    def moves(self, diagram: Any, kind: Kind) -> Iterator[Match]:
        return iter_written_matches(diagram, kind.rule)

    def form(self, diagram: Any) -> Hashable:
        return form_up_to_copies(diagram._wiring, ordered_params=self._ordered)

    def size(self, diagram: Any) -> float:
        return diagram._wiring.size


class FusedMove(NamedTuple):
    """A rewrite of a fused graph, by the `instance` of `rule` that fits the cut."""

    rule: Rule
    instance: Rule
    cut: Cut
    result: FusedGraph


@final
class ModuloStructure(Space):
    """Fused graphs. `laws` are the rules that give the families of `structure`."""

    def __init__(self, rules: Sequence[Rule], structure: Structure, laws: tuple[Rule, ...]) -> None:
        self.structure, self._laws = structure, laws
        self._patterns: dict[int, Side] = {}  # by the identity of a rule
        self._instances: dict[tuple[int, Values], tuple[Rule, Side] | None] = {}
        super().__init__(rules)

    def _kinds_of(self, rule: Rule, *, is_forward: bool) -> list[Kind]:
        """Return the kinds of move by a rule, with penalties for those that are seldom of use.

        A move that adds dots from nothing is such a move. But one that inserts boxes, as x·x⁻¹
        for 1, is how equations are solved, and most often at the boundary.
        """
        old = self._patterns[id(rule)] = Side(rule.lhs._wiring, self.structure)
        new = Side(rule.rhs._wiring, self.structure)
        growth = self.size(new.graph) - self.size(old.graph)
        paddings = range(min(old.most_padding, _MOST_PADDING) + 1)
        if old.fits_anywhere and new.has_boxes:
            kinds = [Kind(growth + n, rule, is_forward, n, _COST_OF_INSERTING) for n in paddings]
            return kinds + [each._replace(penalty=-growth, at_boundary=True) for each in kinds]
        penalty = _COST_OF_INSERTING if old.fits_anywhere else 0
        cost = _COST_OF_PADDING if growth >= 0 else _COST_OF_SHRINKING_PADDING
        return [Kind(growth, rule, is_forward, n, penalty + cost * n) for n in paddings]

    def moves(self, diagram: FusedGraph, kind: Kind) -> Iterator[FusedMove]:
        rule, pattern = kind.rule, self._patterns[id(kind.rule)]
        matcher = FusedMatcher(
            diagram,
            pattern,
            rule._variables,
            self.structure,
            kind.padding,
            conjures=True,
            at_boundary=kind.at_boundary,
        )
        for cut in matcher.cuts():
            if (key := (id(rule), cut.values)) not in self._instances:
                made = rule._at(cut.values)
                self._instances[key] = made and (made, Side(made.rhs._wiring, self.structure))
            if found := self._instances[key]:
                yield FusedMove(rule, found[0], cut, cut.fill(found[1]))

    def form(self, diagram: FusedGraph) -> FusedForm:
        return FusedForm(diagram)

    def size(self, diagram: FusedGraph) -> float:
        """A dot counts as the boxes with three legs that it is made of, and at least as one."""
        total = 0
        for box, (ins, outs), _ in diagram.nodes:
            if type(box) is Dot:
                total += max(len(ins) + len(outs) - 2, 1)
            elif type(box) is not Strand or not ins:
                total += 1
        return total

    def as_matches(self, start: Any, moves: Sequence[Any]) -> list[Match]:
        """Return a chain of moves from the graph of the morphism `start`, as matches."""
        matches: list[Match] = []
        for rule, instance, cut, _ in moves:
            diagram = matches[-1].result if matches else start
            matches.append(FusedMatch(diagram, rule, instance, cut, self.structure, self._laws))
        return matches
