"""Rewriting a wiring: at one occurrence, or until no rule applies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from catlearn._system import pause_gc
from catlearn.diagram.boxes import Box
from catlearn.diagram.graph import Vertex, sort_vertices
from catlearn.diagram.hypergraph import Hypergraph, Occurrence
from catlearn.diagram.matching import Matcher, Pattern, pattern_of
from catlearn.diagram.substitution import Looping, map_boxes
from catlearn.diagram.wiring import Block, Loop, Wiring, memoised
from catlearn.errors import LimitError, pluralise

# The default limit on `simplify`, which grows with the diagram.
MAX_STEPS = 10_000
STEPS_PER_BOX = 10


class Rewrite(NamedTuple):
    name: str
    old: Wiring
    new: Wiring


class Surroundings(NamedTuple):
    """A diagram with a hole in the place of an occurrence: step `hole` of `wiring`.

    In the flat diagram that it came from, `positions` are those of its steps and `matched` those of
    the flat pattern's. Every copy has the position of the root of its tree.
    """

    wiring: Wiring
    hole: int
    positions: tuple[int, ...]
    matched: tuple[int, ...]

    def filled(self, part: Wiring, name: str = "part") -> Wiring:
        """With `part` in the hole, as a block."""
        steps = list(self.wiring.steps)
        steps[self.hole] = steps[self.hole]._replace(box=Block(name, part))
        return replace(self.wiring, steps=tuple(steps))


def iter_occurrences(wiring: Wiring, old: Wiring, *, convex: bool = True) -> Iterator[Occurrence]:
    return Matcher(Hypergraph(wiring)).occurrences(pattern_of(old), convex=convex)


def rewrite_at(wiring: Wiring, at: Occurrence, old: Wiring, new: Wiring) -> Wiring:
    with pause_gc():
        graph = Hypergraph(wiring)
        graph.rewrite(_moved(at, graph), old, new)
        return graph.to_wiring()


def cut_out(wiring: Wiring, at: Occurrence, old: Wiring, *, flat: bool = True) -> Surroundings:
    """Unless it is to be `flat`, it keeps the blocks that do not hold the hole."""
    graph, hole = Hypergraph(wiring), Box("hole", old.source_types, old.target_types)
    home = graph.rewrite(_moved(at, graph), old, Wiring.of_box(hole))[-1].scope
    if flat:
        ordered = sort_vertices(graph.vertices)
        around = graph.wiring_of(ordered)
    else:
        while home:
            graph.dissolved.add(home)
            home = home.parent
        ordered, around = [], graph.to_wiring()
    return Surroundings(
        around,
        next(k for k, step in enumerate(around.steps) if step.box is hole),
        tuple(vertex.position for vertex in ordered),
        tuple(at.vertices[step].position for step in pattern_of(old).homes),
    )


def simplify(
    wiring: Wiring, rules: Sequence[Rewrite], limit: int | None, looping: Looping
) -> Wiring:
    """`wiring` rewritten until no rule applies, to it or to the cell of any of its loops."""
    limit = MAX_STEPS + STEPS_PER_BOX * wiring.size if limit is None else limit
    used = Counter[str]()

    def simplest(part: Wiring) -> Wiring:
        while True:
            part = _outside_loops(part, rules, limit, used)
            cells = {loop: simplest(loop.cell) for loop in loops_in(part)}
            images = {x: looping(x, cell) for x, cell in cells.items() if cell is not x.cell}
            if not images:
                return part
            part = map_boxes(part, partial(_image_in, images))

    return simplest(wiring)


@memoised
def loops_in(wiring: Wiring) -> list[Loop]:
    """The different loops that are not inside another."""
    return list(dict.fromkeys(box for box, _, _ in wiring.flat.steps if isinstance(box, Loop)))


def _image_in(images: Mapping[Any, Wiring], box: Box) -> Box | Wiring:
    return images.get(box, box)


def _outside_loops(
    wiring: Wiring, rules: Sequence[Rewrite], limit: int, used: Counter[str]
) -> Wiring:
    """It counts its steps in `used`."""
    with pause_gc():
        graph, before = Hypergraph(wiring), used.total()
        for steps, rule in enumerate(_rewrites(graph, rules), before):
            if steps == limit:
                busiest = " and ".join(repr(name) for name, _ in used.most_common(2)) or rule.name
                raise LimitError(
                    f"simplify stopped after {pluralise(limit, 'step')}, most of them by "
                    f"{busiest}. Rules that undo each other, such as commutativity, never finish: "
                    "leave them out, or give them to prove(using=). If they do finish, raise "
                    "limit=."
                )
            used[rule.name] += 1
        return graph.to_wiring() if used.total() > before else wiring


def _rewrites(graph: Hypergraph, rules: Sequence[Rewrite]) -> Iterator[Rewrite]:
    """Rewrite until no rule applies, and yield each rule that is used.

    After a step, only the boxes around it are looked at again. That misses an occurrence which has
    become convex, so the whole graph is swept until a sweep finds nothing.
    """
    matcher = Matcher(graph)
    patterns = [(rule, pattern_of(rule.old)) for rule in rules]
    roles: defaultdict[Hashable, list[tuple[Rewrite, Pattern, int]]] = defaultdict(list)
    for rule, pattern in patterns:
        for step, label in enumerate(pattern.labels):
            roles[label].append((rule, pattern, step))

    def first(tries: Sequence[tuple[Rewrite, Pattern, int]], vertex: Vertex) -> Iterator[Rewrite]:
        for rule, pattern, step in tries:
            if vertex in graph.vertices and (at := matcher.with_step_at(pattern, step, vertex)):
                yield apply(rule, at)
                return

    def apply(rule: Rewrite, at: Occurrence) -> Rewrite:
        nearby.extend(filter(None, (graph.consumers[w] for wires in at.outputs for w in wires)))
        nearby.extend(filter(None, (graph.producers[wire] for wire in at.sources)))
        nearby.extend(added := graph.rewrite(at, rule.old, rule.new))
        matcher.allow(len(added) + 1)
        return rule

    def sweep() -> Iterator[Rewrite]:
        for rule, pattern in patterns:
            if not pattern.labels:
                while at := next(matcher.occurrences(pattern), None):
                    yield apply(rule, at)
                continue
            for vertex in list(graph.by_label.get(pattern.labels[0], ())):
                if matcher.has_boxes_of(pattern):
                    yield from first([(rule, pattern, 0)], vertex)
                while nearby:
                    near = nearby.pop()
                    yield from first(roles.get(near.label, ()), near)

    nearby: list[Vertex] = []
    has_changed = True
    while has_changed:
        has_changed = False
        for rule in sweep():
            has_changed = True
            yield rule


def _moved(at: Occurrence, graph: Hypergraph) -> Occurrence:
    """The same occurrence in a fresh graph of the same wiring."""
    vertices = list(graph.vertices)
    return at._replace(
        vertices=tuple(vertices[each.position] for each in at.vertices),
        forks=tuple(fork._replace(root=vertices[fork.root.position]) for fork in at.forks),
    )
