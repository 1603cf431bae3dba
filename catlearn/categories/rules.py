"""Equations between diagrams, and the places where they apply.

A `Rule` is an equation. A `Match` is one place where its left side occurs in a diagram, up to the
monoidal laws, and can be cut out: no wire leaves that part and comes back. A match may be inside
the cell of a loop, which is the diagram that the loop repeats.
"""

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

    Args:
        name: What to call it in pictures, proofs and messages.
        lhs: The morphism to look for.
        rhs: The morphism to put in its place.

    Raises:
        KindError: A side is not a morphism.
        CompositionError: The sides differ in category, inputs, outputs or parameters.

    >>> from catlearn import Free, Ty
    >>> f = Free.box("f", Ty("X"), Ty("X"))
    >>> idempotent = Rule("idempotent", f >> f, f)
    >>> (f >> f >> f).rewrite(idempotent) == f >> f
    True
    """

    __slots__ = ("_in_cell", "_lhs", "_name", "_original", "_rhs")

    def __init__(self, name: str, lhs: Any, rhs: Any) -> None:
        self._name = read_text(name, "The name of a rule, as in Rule(name, lhs, rhs),")
        check_parallel(lhs, rhs, f"The rule {name!r}")
        self._lhs, self._rhs = lhs, _align_parameters(lhs, rhs, name)
        self._original: Rule | None = None  # of a rule that has been reversed
        self._in_cell: Rule | None = None  # see `_applied_inside`

    @property
    def name(self) -> str:
        """The name, which a picture writes over the equals sign."""
        return self._name

    @property
    def lhs(self) -> Any:
        """The left side, which a rewrite looks for."""
        return self._lhs

    @property
    def rhs(self) -> Any:
        """The right side, which a rewrite puts in. Its parameters are in the left side's order."""
        return self._rhs

    def reverse(self) -> Rule:
        """Return the same equation, as a rule that rewrites from right to left."""
        if self._original is not None:
            return self._original
        rule = Rule(self.name, self.rhs, self.lhs)
        rule._original = self
        return rule

    @property
    def _applied_inside(self) -> Rule | None:
        """The rule that rewrote the cell, if this one is from a match in a loop, or None."""
        # A rule from an older pickle has nothing in this slot.
        inner: Rule | None = getattr(self._original or self, "_in_cell", None)
        if inner is not None and self._original is not None:
            return inner.reverse()
        return inner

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
    """A place where a `rule` applies in a `diagram`. Its picture marks that place.

    Get matches from ``f.matches(rule)``, and pass one to ``f.rewrite(rule, at=match)``.

    >>> from catlearn import Free, Ty
    >>> f = Free.box("f", Ty("X"), Ty("X"))
    >>> [match.paths for match in (f >> f >> f).matches(Rule("idempotent", f >> f, f))]
    [('f#1', 'f#2'), ('f#2', 'f#3')]
    """

    _inner: Match | None = None  # for pickles from before rules applied inside loops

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
        _, old, new = self._whole._rewrite
        return self.diagram._from_wiring(rewrite_at(self.diagram._wiring, self._at, old, new))

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths of the matched boxes, in the form that ``diagram.paths()`` gives."""
        boxes = _flat_paths(self.diagram._wiring)
        own = [boxes[k] for k in sorted({each.position for each in self._at.vertices})]
        if self._inner is None:
            return tuple(own)
        return tuple(f"{own[0]}.{path}" for path in self._inner.paths)

    def _mark_place(self) -> Any:
        """Return the diagram with the matched part as one block, which a picture marks."""
        old = self._whole.lhs._wiring
        around = cut_out(self.diagram._wiring, self._at, old, flat=False)
        return self.diagram._from_wiring(around.fill(old, MARK))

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


def iter_matches(f: Diagram, rule: object) -> Iterator[Match]:
    """Yield the matches of `rule` in `f`, in a fixed order, with those inside loops last."""
    rule = read_rule(f, rule)
    own = (Match(f, rule, at) for at in iter_occurrences(f._wiring, rule.lhs._wiring))
    for count, match in enumerate(chain(own, _iter_matches_in_loops(f, rule))):
        if count == MAX_MATCHES:
            raise LimitError(
                f"The rule {rule._title} applies in more than {MAX_MATCHES:,} ways. Take one by "
                "its position, with at=, or work on a part of the diagram."
            )
        yield match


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
    """Return the message for a rule that applies nowhere in `f`: why, and if its reverse does."""
    left, graph = rule.lhs._wiring, Hypergraph(f._wiring)
    reason = (
        _explain_not_convex(f, rule)
        or _explain_missing_box(graph, left)
        or _explain_missing_wire(graph, left)
        or "the diagram has its boxes, but not joined in that way"
    )
    message = f"The rule {rule._title} does not apply: {reason}."
    if backwards := list(islice(iter_matches(f, rule.reverse()), _MOST_LISTED + 1)):
        message += f" From right to left, as rule.reverse(), it applies {format_matches(backwards)}"
    return message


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


def read_rules(given: object, what: str) -> list[Rule]:
    """Return each rule of a rule, a theory, or a list or dict of those, once.

    `what` is the name of the caller, for the message if something else is among them.
    """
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
    """Return `rule`, refusing anything but a rule in the category of `f`."""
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
    """Refuse two sides that differ in category, inputs or outputs. `what` opens the message."""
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


def _align_parameters(lhs: Diagram, rhs: Diagram, name: str) -> Diagram:
    """Return `rhs` with its parameters in the order of those of `lhs`, for the rule `name`."""
    left = list(zip(lhs.param_names, lhs._wiring.param_types, strict=True))
    right = list(zip(rhs.param_names, rhs._wiring.param_types, strict=True))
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
