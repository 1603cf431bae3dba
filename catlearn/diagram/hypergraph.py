"""A graph that is rewritten in place, at a cost that does not depend on its size.

A *tree* is a group of copies of one family that feed each other, and its *leaves* are the wires
that leave it. A vertex's *level* is never below that of a vertex that feeds it, so a search for a
path to a vertex can stop at that vertex's level.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, final

from catlearn.diagram.copies import family_of, resize_copy
from catlearn.diagram.graph import Graph, Scope, Vertex, open_blocks
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Block, Wiring, check_size

_REMOVED = -1  # in place of a port


class Fork(NamedTuple):
    """A tree of copies of which a pattern matches a part.

    `branches` lists what the root's input is still copied to after the rewrite: each leaf that
    the pattern leaves alone, and ``~k`` for the pattern's source k.
    """

    root: Vertex
    branches: tuple[int, ...]


class Occurrence(NamedTuple):
    """The place of a pattern in a hypergraph. A copy is represented by the root of its tree."""

    vertices: tuple[Vertex, ...]  # one for each step of the pattern
    sources: tuple[int, ...]
    outputs: tuple[tuple[int, ...], ...]  # several wires, where they are leaves of one tree
    forks: tuple[Fork, ...]


class _End(NamedTuple):
    """A wire and the port that reads it. With no consumer, the port is an output's position."""

    wire: int
    consumer: Vertex | None
    port: int


@final
class Hypergraph(Graph):
    """A graph with every block open, and with the indexes that matching and rewriting need.

    Each wire has one consumer. Until the first rewrite, a wire has its number in the flat wiring,
    and a vertex the position of its step there.
    """

    def __init__(self, wiring: Wiring) -> None:
        check_size(wiring.size)
        super().__init__(wiring.source_types)
        self.consumers: list[Vertex | None] = []  # None for an output
        self._ports: list[int] = []  # among the consumer's sources, or among the outputs
        # An OrderedDict finds its first entry at once, however many were deleted before it.
        self.by_label: defaultdict[Hashable, OrderedDict[Vertex, None]] = defaultdict(OrderedDict)
        self._trees: dict[Vertex, tuple[list[Vertex], list[int]]] = {}
        self.read(wiring, open_blocks)
        self._index(self.vertices)
        for vertex in self.vertices:
            vertex.level = vertex.position
        for port, wire in enumerate(self.outputs):
            self._ports[wire] = port

    def wires_of_type(self, type: Wire) -> Iterator[int]:
        """Yield the wires of this type that have not been rewritten away."""
        for wire, own in enumerate(self.types):
            if own == type and self._ports[wire] != _REMOVED:
                yield wire

    def root(self, copy: Vertex) -> Vertex:
        """Return the first copy of the tree that `copy` is in."""
        while (above := self.producers[copy.sources[0]]) and above.label == copy.label:
            copy = above
        return copy

    def tree(self, root: Vertex) -> tuple[list[Vertex], list[int]]:
        """Return the copies from `root` on, and the wires that leave them, in order."""
        if root not in self._trees:
            copies, leaves, pending = [root], [], list(reversed(root.targets))
            while pending:
                consumer = self.consumers[wire := pending.pop()]
                if consumer and consumer.label == root.label:
                    copies.append(consumer)
                    pending += reversed(consumer.targets)
                else:
                    leaves.append(wire)
            self._trees[root] = copies, leaves
        return self._trees[root]

    def level_of(self, wires: Iterable[int]) -> int:
        """Return a level above which no vertex leads to these wires."""
        return max((each.level for wire in wires if (each := self.producers[wire])), default=0)

    def rewrite(self, at: Occurrence, old: Wiring, new: Wiring) -> list[Vertex]:
        """Put `new` in the place of the pattern `old`, and return the vertices that were added."""
        scope, position = self._scope_for(at, old), self._position_of(at)
        sources, copies_before = self._cut(at, scope)
        level = self.level_of(sources)
        ends, copies_after = self._join_outputs(at, scope)
        self._trees.clear()

        # A wire keeps its number where it can, because a block orders its ports by those numbers.
        reused = {
            output: end.wire
            for output, end in zip(new.outputs, ends, strict=True)
            if end.wire not in sources
        }
        boxes, outputs = self.inline(new, sources, scope, reused)
        self._index(boxes)
        for wire, end in zip(outputs, ends, strict=True):
            self._reconnect(end, wire, sources)

        for vertex in boxes:
            vertex.position = position
        after = copies_after + boxes
        for vertex in after:
            vertex.level = level
        self._raise_levels([wire for vertex in after for wire in vertex.targets] + outputs, level)
        return copies_before + after

    def _position_of(self, at: Occurrence) -> int:
        """Return the position that the new boxes take. A pattern of bare wires has no vertex."""
        near = at.vertices or [self.consumers[w] or self.producers[w] for w in at.sources]
        return min((vertex.position for vertex in near if vertex), default=0)

    def _scope_for(self, at: Occurrence, old: Wiring) -> Scope | None:
        """Return the scope that gets the new boxes, and dissolve those in it that lose a box."""
        scopes = {vertex.scope for vertex in at.vertices}
        if scopes == {None}:
            return None
        if not scopes:
            for wire in at.sources:
                ends = self.producers[wire], self.consumers[wire]
                scopes.update(end.scope if end else None for end in ends)
        while len(scopes) > 1:  # climb to their common ancestor
            deepest = max(filter(None, scopes), key=lambda scope: scope.depth)
            scopes = (scopes - {deepest}) | {deepest.parent}
            if at.vertices:
                self.dissolved.add(deepest)
        scope = next(iter(scopes), None)

        # A pattern that is itself a block replaces that block, and not just its contents.
        names = []
        while len(old.steps) == 1 and type(block := old.steps[0].box) is Block:
            names.append(block.name)
            old = block.inside
        while scope and names and names.pop() == scope.name:
            self.dissolved.add(scope)
            scope = scope.parent
        return scope

    def _cut(self, at: Occurrence, scope: Scope | None) -> tuple[list[int], list[Vertex]]:
        """Remove the pattern. Return its sources, and the new copies that make some of them."""
        sources = list(at.sources)
        kept = {*sources, *(wire for leaves in at.outputs for wire in leaves)}
        removed = set(at.vertices)
        for fork in at.forks:
            kept.update(fork.branches)
            removed.update(self.tree(fork.root)[0])
        for vertex in removed:
            del self.vertices[vertex], self.by_label[vertex.label][vertex]
            for wire in vertex.targets:
                if wire not in kept:
                    self._ports[wire] = _REMOVED

        copies = []
        for root, branches in at.forks:
            if len(branches) > 1:
                targets = list(branches)
                for k, branch in enumerate(branches):
                    if branch < 0:
                        sources[~branch] = targets[k] = self.add_wire(root.box.sources[0])
                copies.append(self._add_copy(root, root.sources[0], targets, scope))
        return sources, copies

    def _join_outputs(self, at: Occurrence, scope: Scope | None) -> tuple[list[_End], list[Vertex]]:
        """Return where each output leads, and the copies added for those that lead to several."""
        ends, copies = [], []
        for leaves in at.outputs:
            wire = leaves[0]
            if len(leaves) > 1:
                (fork,) = (each for each in at.forks if leaves[0] in self._trees[each.root][1])
                wire = self.add_wire(self.types[wire])
                copies.append(self._add_copy(fork.root, wire, leaves, scope))
            ends.append(_End(wire, self.consumers[wire], self._ports[wire]))
        return ends, copies

    def _reconnect(self, end: _End, wire: int, sources: list[int]) -> None:
        """Lead `wire` to the port at which `end` arrived."""
        is_orphan = self.producers[end.wire] not in self.vertices and end.wire not in sources
        if end.wire != wire and is_orphan:
            self._ports[end.wire] = _REMOVED
        self.consumers[wire], self._ports[wire] = end.consumer, end.port
        ports = end.consumer.sources if end.consumer else self.outputs
        ports[end.port] = wire

    def _add_copy(
        self, root: Vertex, source: int, targets: Sequence[int], scope: Scope | None
    ) -> Vertex:
        copy = self.add(resize_copy(root.box, len(targets)), [source], targets, scope)
        copy.position, copy.level = root.position, root.level
        self._index([copy])
        return copy

    def _raise_levels(self, wires: list[int], level: int) -> None:
        """Bring all that `wires` lead to up to `level`."""
        for wire in wires:
            consumer = self.consumers[wire]
            if consumer and consumer.level < level:
                consumer.level = level
                wires += consumer.targets

    def _index(self, new: Iterable[Vertex]) -> None:
        """Enter new vertices, and all new wires, in the indexes."""
        count = len(self.types) - len(self.consumers)
        self.consumers += [None] * count
        self._ports += [0] * count
        for vertex in new:
            vertex.label = family_of(vertex.box) or vertex.box.skeleton
            self.by_label[vertex.label][vertex] = None
            for port, wire in enumerate(vertex.sources):
                self.consumers[wire], self._ports[wire] = vertex, port
