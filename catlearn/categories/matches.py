"""The places where a rule applies.

A `Match` is one place where the left side of a rule occurs in a diagram, up to the monoidal laws,
and can be cut out: no wire leaves that part and comes back. It may be inside the cell of a loop,
which is the diagram that the loop repeats. In `Free` it may also occur only modulo structure.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, final

from catlearn.categories.rule_sets import expand_families, structure_of
from catlearn.categories.rules import Rule, RuleFamily, read_rule
from catlearn.diagram.boxes import Box
from catlearn.diagram.fusion.dots import Structure, has_structure
from catlearn.diagram.fusion.graph import FusedGraph, fuse, graph_of
from catlearn.diagram.fusion.labelling import FusedForm
from catlearn.diagram.fusion.matching import Cut, FusedMatcher, Side
from catlearn.diagram.fusion.normal_form import write_graph
from catlearn.diagram.generators import Cap, Cup
from catlearn.diagram.hypergraph import Hypergraph, Occurrence
from catlearn.diagram.matching import pattern_of
from catlearn.diagram.objects import format_wires
from catlearn.diagram.order import producer_positions
from catlearn.diagram.paths import format_paths, iter_places, keep_outermost
from catlearn.diagram.rewriting import (
    Surroundings,
    cut_out,
    iter_occurrences,
    loops_in,
    rewrite_at,
)
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Block, Loop, Wiring
from catlearn.drawing.chain import MARK, Chained
from catlearn.errors import (
    InputError,
    LimitError,
    PositionError,
    pluralise,
    read_whole_number,
)

MAX_MATCHES = 100_000
MAX_UNFUSINGS = 2_000

_MOST_LISTED = 6


class Match(Chained):
    """A place where a `rule` applies in a `diagram`. Its picture marks that place.

    Get matches from ``f.matches(rule)``, and pass one to ``f.rewrite(rule, at=match)``.

    >>> from catlearn import Free, Ty
    >>> f = Free.box("f", Ty("X"), Ty("X"))
    >>> [match.paths for match in (f >> f >> f).matches(Rule("idempotent", f >> f, f))]
    [('f#1', 'f#2'), ('f#2', 'f#3')]
    """

    _inner: Match | None = None  # for pickles from before rules applied inside loops
    _instance: Rule | None = None  # the rule with values for its variables, if it has any
    _modulo: tuple[Rule, ...] = ()  # the laws of a theory by which the left side is there

    def __init__(
        self, diagram: Any, rule: Rule, at: Occurrence, inner: Match | None = None
    ) -> None:
        """A match inside a loop is `at` the loop, and `inner` is the match in its cell."""
        self._diagram, self._rule, self._at, self._inner = diagram, rule, at, inner

    @cached_property
    def _whole(self) -> Rule:
        """The rule that applies at `_at` itself, which for a match in a loop is between loops."""
        if self._inner is None:
            return self._instance or self.rule
        loop, category = self._at.vertices[0].box, type(self.diagram)
        assert isinstance(loop, Loop)
        before = category._loop_around(loop, self._inner.diagram._wiring)
        after = category._loop_around(loop, self._inner.result._wiring)
        rule = Rule(self.rule.name, category._from_wiring(before), category._from_wiring(after))
        rule._in_cell = self.rule
        return rule

    @property
    def diagram(self) -> Any:
        """The morphism in which the match was found."""
        return self._diagram

    @property
    def rule(self) -> Rule:
        """The rule whose left side occurs here."""
        return self._rule

    @cached_property
    def result(self) -> Any:
        """The whole morphism, after rewriting at this place."""
        old, new = self._whole.lhs._wiring, self._whole.rhs._wiring
        return self.diagram._from_wiring(rewrite_at(self.diagram._wiring, self._at, old, new))

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths of the matched boxes, in the form that ``diagram.paths()`` gives."""
        boxes = _flat_paths(self.diagram._wiring)
        own = [boxes[k] for k in sorted({each.position for each in self._at.vertices})]
        if self._inner is None:
            return tuple(own)
        return tuple(f"{own[0]}.{path}" for path in self._inner.paths)

    def _cut_out(self, *, flat: bool) -> Surroundings:
        """Return the diagram with a hole for the left side. Unless `flat`, blocks stay closed."""
        return cut_out(self.diagram._wiring, self._at, self._whole.lhs._wiring, flat=flat)

    def _mark_place(self) -> Any:
        """Return the diagram with the matched part as one block, which a picture marks."""
        around = self._cut_out(flat=False)
        return self.diagram._from_wiring(around.fill(self._whole.lhs._wiring, MARK))

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        return [self._mark_place()], []

    def _describe_place(self) -> str:
        """Return the matched boxes and wires in words, for a message."""
        flat, boxes = self.diagram._wiring.flat, _flat_paths(self.diagram._wiring)
        if self._inner is not None:
            loop = boxes[self._at.vertices[0].position]
            return f"{self._inner._describe_place()} in the loop {loop!r}"
        producers = producer_positions(flat.steps)

        def describe_wire(number: int) -> str:
            if number in producers:
                return f"the wire out of {boxes[producers[number]]!r}"
            if number < flat.n_params:
                return f"the parameter {flat.param_names[number]}"
            return f"input {number - flat.n_params}"

        # A bare wire of the left side touches none of its boxes, so it is named on its own.
        bare = pattern_of(self.rule.lhs._wiring).bare
        parts = [format_paths(self.paths), *(describe_wire(self._at.sources[k]) for k in bare)]
        return " and ".join(part for part in parts if part) or "the empty diagram"

    def __repr__(self) -> str:
        return f"<Match of {self.rule._title} at {self._describe_place()}>"


@final
class FusedMatch(Match):
    """A match in the fused graph of a diagram. Its result is in normal form."""

    def __init__(
        self,
        diagram: Any,
        rule: Rule,
        instance: Rule,
        cut: Cut,
        structure: Structure,
        modulo: tuple[Rule, ...],
    ) -> None:
        self._diagram, self._rule, self._instance = diagram, rule, instance
        self._cut, self._structure, self._modulo = cut, structure, modulo

    @cached_property
    def _graph(self) -> FusedGraph:
        """The fused graph of the result."""
        return self._cut.fill(Side(self._whole.rhs._wiring, self._structure))

    @cached_property
    def result(self) -> Any:
        """The whole morphism, after rewriting at this place."""
        parameters = self.diagram._wiring.parameters
        return self.diagram._from_wiring(write_graph(self._graph, self._structure, parameters))

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths of the matched boxes. One of the dots that are fused stands for them all."""
        boxes = _flat_paths(self.diagram._wiring)
        return tuple(boxes[k] for k in sorted({node.origin for node in self._cut.matched} - {-1}))

    @cached_property
    def _surroundings(self) -> Surroundings:
        context = self._cut.context
        graph, hole = fuse(context.nodes, context.n_wires), context.nodes[-1].box
        wiring = write_graph(graph, self._structure, self.diagram._wiring.parameters)
        return Surroundings(
            wiring, next(k for k, each in enumerate(wiring.steps) if each.box is hole)
        )

    def _cut_out(self, *, flat: bool) -> Surroundings:
        return self._surroundings

    def _describe_place(self) -> str:
        return f"{format_paths(self.paths) or 'a wire'}, modulo structure"


def iter_matches(f: Diagram, rule: object) -> Iterator[Match]:
    """Yield the matches of a rule or a family in `f`, in a fixed order.

    Those in the diagram as it is written come first, and then those inside loops or modulo
    structure.
    """
    rules = rules_for(f, rule)
    for count, match in enumerate(chain.from_iterable(_iter_all(f, each) for each in rules)):
        if count == MAX_MATCHES:
            raise LimitError(
                f"The rule {match.rule._title} applies in more than {MAX_MATCHES:,} ways. Take one "
                "by its position, with at=, or work on a part of the diagram."
            )
        yield match


def rules_for(f: Diagram, rule: object) -> list[Rule]:
    """Return a list of `rule`, or if it is a family, of its rules for the parts of `f`."""
    if isinstance(rule, RuleFamily):
        return expand_families([rule], [f]).rules
    return [read_rule(f, rule)]


def _iter_all(f: Diagram, rule: Rule) -> Iterator[Match]:
    """Yield the matches of one rule as written, and then those modulo structure that do more."""
    written = []
    for match in iter_written_matches(f, rule):
        written.append(match)
        yield match
    if f._has_meaning or not (rule._modulo or has_structure([f._wiring, rule.lhs._wiring])):
        return
    structure, modulo = structure_of(rule._modulo, [f, rule.lhs, rule.rhs], ordered=False)

    yield from _iter_new_matches(f, rule, written, structure, modulo)


def _iter_new_matches(
    f: Diagram, rule: Rule, written: list[Match], structure: Structure, modulo: tuple[Rule, ...]
) -> Iterator[Match]:
    """Yield the matches modulo structure that differ from earlier ones, in boxes or in result."""

    def is_box(box: Box) -> bool:
        return not structure.dot_of(box) and not isinstance(box, Cup | Cap)

    def form_of(match: Match) -> FusedForm:
        return FusedForm(
            match._graph
            if isinstance(match, FusedMatch)
            else graph_of(match.result._wiring, structure)
        )

    boxes = {k for k, step in enumerate(f._wiring.flat.steps) if is_box(step.box)}
    has_dots = not all(is_box(step.box) for step in rule.lhs._wiring.flat.steps)
    # By the boxes that are matched: the matches that were yielded, and the forms of their results.
    uncompared: defaultdict[frozenset[int], list[Match]] = defaultdict(list)
    forms: defaultdict[frozenset[int], set[FusedForm]] = defaultdict(set)
    for match in written:
        uncompared[frozenset(boxes & {each.position for each in match._at.vertices})].append(match)
    settled = set() if has_dots or pattern_of(rule.lhs._wiring).bare else set(uncompared)
    for fused in iter_fused_matches(f, rule, structure, modulo):
        place = frozenset(boxes & {node.origin for node in fused._cut.matched})
        if place in settled:
            continue
        if place not in uncompared:  # so that a result is built only if it has a rival
            uncompared[place].append(fused)
            yield fused
            continue
        forms[place].update(map(form_of, uncompared[place]))
        uncompared[place].clear()
        if (form := form_of(fused)) not in forms[place]:
            forms[place].add(form)
            if len(forms[place]) > MAX_UNFUSINGS:
                raise LimitError(
                    f"The rule {rule._title} applies to the same boxes in more than "
                    f"{MAX_UNFUSINGS:,} ways, since a dot has many legs to share out. Take one by "
                    "its position, with at=, or by its result, with Derivation(f).by(rule, to=...)."
                )
            yield fused


def iter_written_matches(f: Diagram, rule: Rule) -> Iterator[Match]:
    """Yield the matches of `rule` in `f` as it is written, and then in the cells of its loops."""
    rewrite = rule._rewrite
    for at in iter_occurrences(f._wiring, rewrite.old):
        values = rewrite.values_at(at)
        if values is not None and (instance := rule._at(values)):
            match = Match(f, rule, at)
            match._instance = instance
            yield match
    yield from _iter_matches_in_loops(f, rule)


def iter_fused_matches(
    f: Diagram,
    rule: Rule,
    structure: Structure,
    modulo: tuple[Rule, ...],
    *,
    conjures: bool = False,
) -> Iterator[FusedMatch]:
    """Yield the matches of `rule` in the fused graph of `f`, those with the least padding first.

    `modulo` has the laws that give the families of `structure`. Only with `conjures` may a dot of
    the rule stand where the diagram has none.
    """
    host, pattern = graph_of(f._wiring, structure), Side(rule.lhs._wiring, structure)
    for padding in range(pattern.most_padding + 1):
        for cut in FusedMatcher(
            host, pattern, rule._variables, structure, padding, conjures=conjures
        ).cuts():
            if instance := rule._at(cut.values):
                yield FusedMatch(f, rule, instance, cut, structure, modulo)


def _iter_matches_in_loops(f: Diagram, rule: Rule) -> Iterator[Match]:
    """Yield the matches of `rule` in the cell of each loop of `f`."""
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
    """Return the path of each step of ``wiring.flat``."""
    boxes = [place for place in iter_places(wiring) if type(place.box) is not Block]
    return [place.path for place in keep_outermost(boxes)]


def match_at(f: Diagram, rule: Any, at: object) -> Match:
    """Return the match that `at` chooses: a match of this rule in `f`, or the position of one."""
    if isinstance(at, Match):
        if at.rule not in rules_for(f, rule) or at.diagram != f:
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
            f"There is no match {position}: the rule {matches[0].rule._title} applies "
            f"{format_matches(matches)}"
        )
    return matches[position]


def explain_no_match(f: Diagram, rule: Rule | RuleFamily) -> str:
    """Return the message for a rule that applies nowhere in `f`: why, and if its reverse does."""
    if isinstance(rule, RuleFamily):
        count = pluralise(len(rules_for(f, rule)), "rule")
        return f"The family {rule.name!r} has {count} for this diagram, and none applies."
    left, graph = rule.lhs._wiring, Hypergraph(f._wiring)
    reason = (
        _explain_arguments(f, rule)
        or _explain_not_convex(f, rule)
        or _explain_missing_box(graph, left)
        or _explain_missing_wire(graph, left)
        or "the diagram has its boxes, but not joined in that way"
    )
    message = f"The rule {rule._title} does not apply: {reason}."
    if rule.relation != "==":
        return message
    if backwards := list(islice(iter_matches(f, rule.reverse()), _MOST_LISTED + 1)):
        message += f" From right to left, as rule.reverse(), it applies {format_matches(backwards)}"
    return message


def _explain_arguments(f: Diagram, rule: Rule) -> str | None:
    """Say that the left side occurs with other arguments, or return None if it does not occur."""
    at = next(iter_occurrences(f._wiring, rule.lhs._wiring), None)
    if at is None:
        return None
    place = Match(f, rule, at)._describe_place()
    if not rule._variables:
        return f"its boxes are there, at {place}, but with other arguments"
    names = ", ".join(sorted(map(str, rule._variables)))
    return (
        f"its boxes are there, at {place}, but their arguments give no values for {names}. If "
        "several values would do, name the result, with Derivation(f).by(rule, to=...)"
    )


def _explain_not_convex(f: Diagram, rule: Rule) -> str | None:
    """Say where the left side occurs but cannot be cut out, or return None if it never occurs."""
    at = next(iter_occurrences(f._wiring, rule.lhs._wiring, convex=False), None)
    if at is None:
        return None
    return (
        f"its left side is there, at {Match(f, rule, at)._describe_place()}, but a wire leaves "
        "that part and comes back, so it cannot be cut out"
    )


def _explain_missing_box(graph: Hypergraph, left: Wiring) -> str | None:
    """Name the last box of `left` that `graph` has too few of, or return None."""
    pattern = pattern_of(left)
    for steps in reversed(pattern.by_label.values()):
        first = steps[0]
        box = pattern.fused.steps[first].box
        count = len(graph.by_label[pattern.labels[first]])
        needed = 1 if pattern.is_copy[first] else len(steps)
        if count < needed:
            return (
                f"it needs {pluralise(len(steps), 'box')} {box.name!r}: "
                f"{format_wires(box.sources)} -> {format_wires(box.targets)}, and the diagram has "
                f"{count or 'none'}"
            )
    return None


def _explain_missing_wire(graph: Hypergraph, left: Wiring) -> str | None:
    """Name the last bare wire of `left` whose type `graph` lacks, or return None."""
    for k in reversed(pattern_of(left).bare):
        if next(graph.wires_of_type(left.types[k]), None) is None:
            return f"the diagram has no wire {left.types[k]}"
    return None


def format_matches(matches: Sequence[Match]) -> str:
    """Return the end of a sentence "The rule applies ...", listing the first few matches."""
    lines = [f"  at={k}: {each._describe_place()}" for k, each in enumerate(matches[:_MOST_LISTED])]
    more = ["  and more"] if len(matches) > _MOST_LISTED else []
    return "\n".join(["at these places, which f.matches(rule) draws:", *lines, *more])
