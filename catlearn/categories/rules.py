"""Equations between diagrams, and the places where they apply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, final

from catlearn._pickles import picklable
from catlearn.diagram.builder import reorder_parameters
from catlearn.diagram.hypergraph import Hypergraph, Occurrence
from catlearn.diagram.matching import pattern_of
from catlearn.diagram.objects import format_wires
from catlearn.diagram.order import producer_positions
from catlearn.diagram.paths import format_paths, iter_places, keep_outermost
from catlearn.diagram.rewriting import Rewrite, cut_out, iter_occurrences, loops_in, rewrite_at
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Block, Loop, Wiring
from catlearn.drawing.chain import MARK, Chained
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    LimitError,
    PositionError,
    pluralise,
    read_text,
    read_whole_number,
    short_repr,
)

MAX_MATCHES = 100_000

_MOST_LISTED = 6


@picklable
@final
class Rule(Chained):
    """The equation ``lhs = rhs``, which rewrites from left to right. Only `prove` checks it.

    Both sides have the same parameters. They are paired by name if the names are the same, and
    otherwise by position.
    """

    __slots__ = ("_in_cell", "_lhs", "_name", "_original", "_rhs")

    def __init__(self, name: str, lhs: Any, rhs: Any) -> None:
        self._name = read_text(name, "The name of a rule, as in Rule(name, lhs, rhs),")
        check_parallel(lhs, rhs, f"The rule {name!r}")
        self._lhs, self._rhs = lhs, _with_parameters_of(lhs, rhs, name)
        self._original: Rule | None = None  # of a rule that has been reversed
        self._in_cell: Rule | None = None

    @property
    def name(self) -> str:
        """What is written over its equals sign."""
        return self._name

    @property
    def lhs(self) -> Any:
        """The side that it looks for."""
        return self._lhs

    @property
    def rhs(self) -> Any:
        """The side that it puts there, with its parameters in the order of the other's."""
        return self._rhs

    def reverse(self) -> Rule:
        """The same equation, from right to left."""
        if self._original is not None:
            return self._original
        rule = Rule(self.name, self.rhs, self.lhs)
        rule._original = self
        return rule

    @property
    def _applied_inside(self) -> Rule | None:
        """If it is between two loops, the rule that takes the first one's cell to the other's."""
        inner: Rule | None = getattr(self._original or self, "_in_cell", None)
        return inner.reverse() if inner and self._original else inner

    @property
    def _rewrite(self) -> Rewrite:
        return Rewrite(self.name, self.lhs._wiring, self.rhs._wiring)

    @property
    def _title(self) -> str:
        return repr(self.name) if self._original is None else f"{self.name!r} reversed"

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        return [self.lhs, self.rhs], [self.name]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule):
            return NotImplemented
        return (self.name, self.lhs, self.rhs) == (other.name, other.lhs, other.rhs)

    def __hash__(self) -> int:
        return hash((self.name, self.lhs, self.rhs))

    def __repr__(self) -> str:
        return f"<Rule {self._title}: {self.lhs!r} = {self.rhs!r}>"


@final
class Match(Chained):
    """A place where a `rule` applies in a `diagram`. It draws as that, with the place marked."""

    def __init__(
        self, diagram: Any, rule: Rule, at: Occurrence, inner: Match | None = None
    ) -> None:
        """A match inside a loop is `at` the loop, and `inner` is the match in its cell."""
        self._diagram, self._rule, self._at, self._inner = diagram, rule, at, inner

    @cached_property
    def _whole(self) -> Rule:
        """The rule that applies at `_at` itself, which for a match in a loop is between loops."""
        if self._inner is None:
            return self.rule
        loop, category = self._at.vertices[0].box, type(self.diagram)
        assert isinstance(loop, Loop)
        cells = self._inner.diagram._wiring, self._inner.result._wiring
        rule = Rule(
            self.rule.name, *(category._from_wiring(category._looping(loop, c)) for c in cells)
        )
        rule._in_cell = self.rule
        return rule

    @property
    def diagram(self) -> Any:
        """The morphism that it is in."""
        return self._diagram

    @property
    def rule(self) -> Rule:
        """The rule that applies."""
        return self._rule

    @cached_property
    def result(self) -> Any:
        """The morphism, rewritten here."""
        _, old, new = self._whole._rewrite
        return self.diagram._from_wiring(rewrite_at(self.diagram._wiring, self._at, old, new))

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths of the boxes that it matched."""
        boxes = _flat_paths(self.diagram._wiring)
        own = [boxes[k] for k in sorted({each.position for each in self._at.vertices})]
        if self._inner is None:
            return tuple(own)
        return tuple(f"{own[0]}.{path}" for path in self._inner.paths)

    def _marked(self) -> Any:
        old = self._whole.lhs._wiring
        around = cut_out(self.diagram._wiring, self._at, old, flat=False)
        return self.diagram._from_wiring(around.filled(old, MARK))

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        return [self._marked()], []

    def _where(self) -> str:
        flat, boxes = self.diagram._wiring.flat, _flat_paths(self.diagram._wiring)
        if self._inner is not None:
            return f"{self._inner._where()} in the loop {boxes[self._at.vertices[0].position]!r}"
        made = producer_positions(flat.steps)

        def wire(number: int) -> str:
            if number in made:
                return f"the wire out of {boxes[made[number]]!r}"
            if number < flat.n_params:
                return f"the parameter {flat.param_names[number]}"
            return f"input {number - flat.n_params}"

        bare = [wire(self._at.sources[k]) for k in pattern_of(self.rule.lhs._wiring).bare]
        return " and ".join(filter(None, [format_paths(self.paths), *bare])) or "the empty diagram"

    def __repr__(self) -> str:
        return f"<Match of {self.rule._title} at {self._where()}>"


def iter_matches(f: Diagram, rule: object) -> Iterator[Match]:
    """Lazily, and in a fixed order."""
    rule = read_rule(f, rule)
    own = (Match(f, rule, at) for at in iter_occurrences(f._wiring, rule.lhs._wiring))
    for count, match in enumerate(chain(own, _in_loops(f, rule))):
        if count == MAX_MATCHES:
            raise LimitError(
                f"The rule {rule._title} applies in more than {MAX_MATCHES:,} ways. Take one by "
                "its position, with at=, or work on a part of the diagram."
            )
        yield match


def _in_loops(f: Diagram, rule: Rule) -> Iterator[Match]:
    right = rule.rhs._wiring.flat
    if any(wire.kind not in ("real", "integer") for wire in right.types):
        return  # a cell has no other wires
    for loop in loops_in(f._wiring):
        for at in iter_occurrences(f._wiring, Wiring.of_box(loop, loop.cell.parameters)):
            held = at.vertices[0].box  # an equal loop, whose blocks may be others
            assert isinstance(held, Loop)
            for inner in iter_matches(f._from_wiring(held.cell), rule):
                yield Match(f, rule, at, inner)


def _flat_paths(wiring: Wiring) -> list[str]:
    """For each step of the flat wiring."""
    boxes = [place for place in iter_places(wiring) if type(place.box) is not Block]
    return [place.path for place in keep_outermost(boxes)]


def match_at(f: Diagram, rule: Any, at: object) -> Match:
    if isinstance(at, Match):
        if at.rule != read_rule(f, rule) or at.diagram != f:
            raise InputError(
                f"This match is of the rule {at.rule._title} in {at.diagram!r}. It serves for that "
                "rule and that diagram only: call f.matches(rule) again after each rewrite."
            )
        return at
    position = read_whole_number(at, "at, unless it is a match,", -MAX_MATCHES)
    matches = list(islice(iter_matches(f, rule), position + 1 if position >= 0 else None))
    if not matches:
        raise InputError(explain_no_match(f, rule))
    if not -len(matches) <= position < len(matches):
        raise PositionError(
            f"There is no match {position}: the rule {rule._title} applies "
            f"{format_matches(matches)}"
        )
    return matches[position]


def explain_no_match(f: Diagram, rule: Rule) -> str:
    """For a rule that applies nowhere."""
    wiring, old = f._wiring, rule.lhs._wiring
    pattern, graph = pattern_of(old), Hypergraph(wiring)
    reason = "the diagram has its boxes, but not joined in that way"
    for k in pattern.bare:
        if next(graph.wires_of_type(old.types[k]), None) is None:
            reason = f"the diagram has no wire {old.types[k]}"
    for steps in pattern.by_label.values():
        box = pattern.fused.steps[steps[0]].box
        count = len(graph.by_label[pattern.labels[steps[0]]])
        if count < (1 if pattern.is_copy[steps[0]] else len(steps)):
            reason = (
                f"it needs {pluralise(len(steps), 'box')} {box.name!r}: "
                f"{format_wires(box.sources)} -> {format_wires(box.targets)}, and the diagram has "
                f"{count or 'none'}"
            )
    if crooked := next(iter_occurrences(wiring, old, convex=False), None):
        reason = (
            f"its left side is there, at {Match(f, rule, crooked)._where()}, but a wire leaves "
            "that part and comes back, so it cannot be cut out"
        )
    backwards = list(islice(iter_matches(f, rule.reverse()), _MOST_LISTED + 1))
    hint = f" From right to left, as rule.reverse(), it applies {format_matches(backwards)}"
    return f"The rule {rule._title} does not apply: {reason}.{hint if backwards else ''}"


def format_matches(matches: Sequence[Match]) -> str:
    lines = [f"  at={k}: {each._where()}" for k, each in enumerate(matches[:_MOST_LISTED])]
    more = ["  and more"] if len(matches) > _MOST_LISTED else []
    return "\n".join(["at these places, which f.matches(rule) draws:", *lines, *more])


def read_rules(given: object, what: str) -> list[Rule]:
    """Of a rule, a theory, or a list or dict of those. Each rule comes once."""
    rules: dict[int, Rule] = {}
    for each in flatten(given):
        if not isinstance(each, Rule):
            raise KindError(
                f"{what} takes rules or a theory, and {short_repr(each)} is neither. Write "
                "Rule(name, lhs, rhs), or derivation.to_rule(name)."
            )
        rules[id(each)] = each
    return list(rules.values())


def flatten(given: object, *unopened: type) -> Iterator[object]:
    """Yield what nested lists, dicts and theories hold. Text and `unopened` types stay whole."""
    pending = [given]
    while pending:
        each = pending.pop()
        if isinstance(each, Iterable) and not isinstance(each, (str, *unopened)):
            pending += reversed(list(each.values() if isinstance(each, Mapping) else each))
        else:
            yield each


def read_rule(f: Diagram, rule: object) -> Rule:
    if not isinstance(rule, Rule):
        raise KindError(f"Expected a Rule(name, lhs, rhs), not {short_repr(rule)}.")
    if type(rule.lhs) is not type(f):
        raise CompositionError(
            f"The rule {rule.name!r} is between morphisms of {type(rule.lhs).__name__}, and this "
            f"diagram is a {type(f).__name__}. Carry it over with a functor: "
            "Rule(name, F(rule.lhs), F(rule.rhs))."
        )
    return rule


def check_parallel(lhs: object, rhs: object, what: str) -> None:
    if not isinstance(lhs, Diagram) or not isinstance(rhs, Diagram):
        stray = rhs if isinstance(lhs, Diagram) else lhs
        raise KindError(
            f"{what} is between two morphisms, and {short_repr(stray)} is not one. For an object "
            "x, write Free.id(x) or Para.id(x)."
        )
    if type(lhs) is not type(rhs):
        lhs._refuse_category(rhs, "equal")
    for end, left, right in (("inputs", lhs.dom, rhs.dom), ("outputs", lhs.cod, rhs.cod)):
        if left != right:
            raise CompositionError(
                f"{what} has the {end} {left} on the left and {right} on the right. Only morphisms "
                "with the same dom and cod can be equal."
            )


def _with_parameters_of(lhs: Diagram, rhs: Diagram, name: str) -> Diagram:
    left, right = (list(zip(f.param_names, f._wiring.param_types, strict=True)) for f in (lhs, rhs))
    if left != right and set(left) == set(right):
        return rhs._from_wiring(
            reorder_parameters(rhs._wiring, [right.index(each) for each in left])
        )
    if lhs.params != rhs.params:
        raise CompositionError(
            f"The rule {name!r} has the parameters {lhs.params} on the left and {rhs.params} on "
            "the right. They are matched as wires, so they must agree: use tie or reparam. To put "
            "in a part with other parameters, use f.replace."
        )
    return rhs
