"""Rewriting a wiring: at one occurrence, or until no rule applies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, final

from catlearn._system import pause_gc
from catlearn.diagram.boxes import Box
from catlearn.diagram.graph import Vertex, sort_vertices
from catlearn.diagram.hypergraph import Hypergraph, Occurrence
from catlearn.diagram.matching import Matcher, Pattern, pattern_of
from catlearn.diagram.substitution import Looping, map_boxes
from catlearn.diagram.unification import Values, Variables, substitute, unify
from catlearn.diagram.wiring import Block, Loop, Wiring, memoised
from catlearn.errors import LimitError, pluralise


class Rewrite(NamedTuple):
    """A named rule that replaces the pattern `old` by `new`, for any values of `variables`."""

    name: str
    old: Wiring
    new: Wiring
    variables: Variables = frozenset()

    def values_at(self, at: Occurrence) -> Values | None:
        """Return the variables' values at an occurrence of `old`, or None if there are none."""
        pattern = pattern_of(self.old)
        if not pattern.has_args:
            return None if self.variables else ()
        pairs = zip(pattern.fused.steps, at.vertices, strict=True)
        return unify(((step.box, vertex.box) for step, vertex in pairs), self.variables)


class Surroundings(NamedTuple):
    """A diagram with a hole in the place of an occurrence.

    Attributes:
        wiring: The diagram, with one box for the hole.
        hole: The position of that box among the steps.
    """

    wiring: Wiring
    hole: int

    def fill(self, part: Wiring, name: str = "part") -> Wiring:
        """Return the diagram with `part` in the hole, as a block."""
        steps = list(self.wiring.steps)
        steps[self.hole] = steps[self.hole]._replace(box=Block(name, part))
        return replace(self.wiring, steps=tuple(steps))


def iter_occurrences(wiring: Wiring, old: Wiring, *, convex: bool = True) -> Iterator[Occurrence]:
    """Yield each occurrence of the pattern `old` in `wiring`."""
    return Matcher(Hypergraph(wiring)).occurrences(pattern_of(old), convex=convex)


def rewrite_at(wiring: Wiring, at: Occurrence, old: Wiring, new: Wiring) -> Wiring:
    """Return `wiring` with `new` in the place of the occurrence `at` of `old`."""
    with pause_gc():
        graph = Hypergraph(wiring)
        graph.rewrite(_transfer(at, graph), old, new)
        return graph.to_wiring()


def cut_out(wiring: Wiring, at: Occurrence, old: Wiring, *, flat: bool = True) -> Surroundings:
    """Return `wiring` with a hole in the place of the occurrence `at` of `old`.

    With `flat`, every block is opened. Otherwise only those around the hole are.
    """
    graph, hole = Hypergraph(wiring), Box("hole", old.source_types, old.target_types)
    home = graph.rewrite(_transfer(at, graph), old, Wiring.of_box(hole))[-1].scope
    if flat:
        around = graph.wiring_of(sort_vertices(graph.vertices))
    else:
        while home:
            graph.dissolved.add(home)
            home = home.parent
        around = graph.to_wiring()
    return Surroundings(around, next(k for k, step in enumerate(around.steps) if step.box is hole))


@final
class Tally:
    """Counts the steps by each rule, and refuses more than `limit` in all."""

    def __init__(self, limit: int) -> None:
        self.total, self._limit, self._used = 0, limit, Counter[str]()

    def count(self, name: str) -> None:
        """Count one step by the rule of this name."""
        if self.total == self._limit:
            busiest = " and ".join(repr(each) for each, _ in self._used.most_common(2)) or name
            raise LimitError(
                f"simplify stopped after {pluralise(self._limit, 'step')}, most of them by "
                f"{busiest}. Rules that undo each other, such as commutativity, never finish: "
                "leave them out, or give them to prove(using=). If they do finish, raise limit=."
            )
        self.total += 1
        self._used[name] += 1


def simplify(wiring: Wiring, rules: Sequence[Rewrite], tally: Tally, looping: Looping) -> Wiring:
    """Return `wiring` rewritten until no rule applies, to it or to the cell of any loop in it."""

    def simplify_part(part: Wiring) -> Wiring:
        while True:
            part = _simplify_outside_loops(part, rules, tally)
            cells = {loop: simplify_part(loop.cell) for loop in loops_in(part)}
            images = {x: looping(x, cell) for x, cell in cells.items() if cell is not x.cell}
            if not images:
                return part
            part = map_boxes(part, partial(_image_in, images))

    return simplify_part(wiring)


@memoised
def loops_in(wiring: Wiring) -> list[Loop]:
    """Return the distinct loops that are not inside another loop."""
    return list(dict.fromkeys(box for box, _, _ in wiring.flat.steps if isinstance(box, Loop)))


def _image_in(images: Mapping[Any, Wiring], box: Box) -> Box | Wiring:
    return images.get(box, box)


def _simplify_outside_loops(wiring: Wiring, rules: Sequence[Rewrite], tally: Tally) -> Wiring:
    """Rewrite until no rule applies outside loops."""
    with pause_gc():
        graph, before = Hypergraph(wiring), tally.total
        for rule in _Rewriter(graph, rules).run():
            tally.count(rule.name)
        return graph.to_wiring() if tally.total > before else wiring


class _Anchor(NamedTuple):
    """A step of a rule's pattern, from which a search at one vertex can start."""

    rule: Rewrite
    pattern: Pattern
    step: int


@final
class _Rewriter:
    """Rewrites a hypergraph in place. Each generator yields a rule just after applying it."""

    def __init__(self, graph: Hypergraph, rules: Sequence[Rewrite]) -> None:
        self._graph, self._matcher = graph, Matcher(graph)
        self._patterns = [(rule, pattern_of(rule.old)) for rule in rules]
        self._anchors: defaultdict[Hashable, list[_Anchor]] = defaultdict(list)  # by label
        for rule, pattern in self._patterns:
            for step, label in enumerate(pattern.labels):
                self._anchors[label].append(_Anchor(rule, pattern, step))
        self._nearby: list[Vertex] = []  # in or beside a rewrite, and not yet looked at again

    def run(self) -> Iterator[Rewrite]:
        """Rewrite until no rule applies.

        After a step, only the boxes around it are looked at again. That misses an occurrence which
        has become convex, so the whole graph is swept until a sweep finds nothing.
        """
        has_changed = True
        while has_changed:
            has_changed = False
            for rule, pattern in self._patterns:
                for applied in self._sweep(rule, pattern):
                    has_changed = True
                    yield applied

    def _sweep(self, rule: Rewrite, pattern: Pattern) -> Iterator[Rewrite]:
        """Try one rule everywhere, and every rule around each place that changes."""
        if not pattern.labels:  # it has bare wires only
            while any(self._apply(rule, at) for at in self._matcher.occurrences(pattern)):
                yield rule
            return
        anchors = [_Anchor(rule, pattern, 0)]
        for vertex in list(self._graph.by_label.get(pattern.labels[0], ())):
            if self._matcher.has_boxes_of(pattern) and self._apply_first(anchors, vertex):
                yield rule
            while self._nearby:
                near = self._nearby.pop()
                if applied := self._apply_first(self._anchors.get(near.label, ()), near):
                    yield applied

    def _apply_first(self, anchors: Sequence[_Anchor], vertex: Vertex) -> Rewrite | None:
        """Apply the first rule that matches with its anchor at `vertex`, and return it, if any."""
        if vertex in self._graph.vertices:
            for rule, pattern, step in anchors:
                for at in self._matcher.with_step_at(pattern, step, vertex):
                    if self._apply(rule, at):
                        return rule
        return None

    def _apply(self, rule: Rewrite, at: Occurrence) -> bool:
        """Rewrite at an occurrence if the arguments there fit, and return whether they do."""
        graph, values = self._graph, rule.values_at(at)
        new = substitute(rule.new, values) if values else rule.new
        if values is None or new is None:
            return False
        self._nearby += filter(None, (graph.consumers[w] for wires in at.outputs for w in wires))
        self._nearby += filter(None, (graph.producers[wire] for wire in at.sources))
        added = graph.rewrite(at, rule.old, new)
        self._nearby += added
        self._matcher.trials.allow(len(added) + 1)
        return True


def _transfer(at: Occurrence, graph: Hypergraph) -> Occurrence:
    """Return the same occurrence in a fresh graph of the same wiring."""
    vertices = list(graph.vertices)
    return at._replace(
        vertices=tuple(vertices[each.position] for each in at.vertices),
        forks=tuple(fork._replace(root=vertices[fork.root.position]) for fork in at.forks),
    )
