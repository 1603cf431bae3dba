"""A wiring as a graph that is rewritten in place, at a cost that does not depend on its size."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.copies import family_of, resize_copy
from catlearn.diagram.nesting import Enclosure, Vertex, enclosed, wiring_like
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Block, Nested, Wiring, check_size, trampoline


class Fork(NamedTuple):
    """A tree of copies that a pattern takes part of."""

    root: Vertex
    # What the root is still copied to, in order: the leaves that the pattern leaves alone, and
    # ``~k`` for the pattern's source k.
    branches: tuple[int, ...]


class Occurrence(NamedTuple):
    """Where a pattern is. One of its copies is at the root of a tree of them."""

    vertices: tuple[Vertex, ...]
    sources: tuple[int, ...]
    outputs: tuple[tuple[int, ...], ...]  # several wires, where they are leaves of one tree
    forks: tuple[Fork, ...]


@final
class Hypergraph:
    """Blocks are open, and each vertex knows which it was in.

    At first a wire has its number in the flat wiring, and a vertex the position of its step there.
    """

    def __init__(self, wiring: Wiring) -> None:
        check_size(wiring.size)
        self._boundary = wiring
        self.types: list[Wire] = []
        self.makers: list[Vertex | None] = []  # None at the boundary
        self.users: list[Vertex | None] = []
        self._ports: list[int] = []  # among the user's sources or the outputs; -1 once it is gone
        self.vertices: dict[Vertex, None] = {}
        # An OrderedDict finds its first entry at once, however many were deleted before it.
        self.by_label: defaultdict[Hashable, OrderedDict[Vertex, None]] = defaultdict(OrderedDict)
        self.opened: set[Enclosure] = set()
        self._trees: dict[Vertex, tuple[list[Vertex], list[int]]] = {}
        sources = list(map(self._new_wire, wiring.source_types))
        added: list[Vertex] = []
        self.outputs = trampoline(self._inline(wiring, sources, None, {}, added))
        for position, vertex in enumerate(added):
            vertex.position = vertex.level = position
        for port, wire in enumerate(self.outputs):
            self._ports[wire] = port

    def wiring(self) -> Wiring:
        """The diagram as it is now, with the blocks that can stay."""
        return wiring_like(self._boundary, enclosed(self.vertices, self.opened), self.outputs)

    def wires(self, type: Wire) -> Iterator[int]:
        return (k for k, each in enumerate(self.types) if each == type and self._ports[k] >= 0)

    def root(self, copy: Vertex) -> Vertex:
        while (above := self.makers[copy.sources[0]]) and above.label == copy.label:
            copy = above
        return copy

    def tree(self, root: Vertex) -> tuple[list[Vertex], list[int]]:
        """The copies from `root` on, and their leaves in order."""
        if root not in self._trees:
            copies, leaves, pending = [root], [], list(reversed(root.targets))
            while pending:
                user = self.users[wire := pending.pop()]
                if user and user.label == root.label:
                    copies.append(user)
                    pending += reversed(user.targets)
                else:
                    leaves.append(wire)
            self._trees[root] = copies, leaves
        return self._trees[root]

    def level_of(self, wires: Iterable[int]) -> int:
        """No vertex of a higher level leads to these wires."""
        return max((maker.level for wire in wires if (maker := self.makers[wire])), default=0)

    def rewrite(self, at: Occurrence, old: Wiring, new: Wiring) -> list[Vertex]:
        """Put `new` in the place of the pattern `old`. It returns the vertices that it adds."""
        home = self._home(at, old)
        near = at.vertices or [self.users[wire] or self.makers[wire] for wire in at.sources]
        position = min((vertex.position for vertex in near if vertex), default=0)
        sources, added = self._cut(at, home)
        level = self.level_of(sources)
        first = len(added)
        ends = []
        for leaves in at.outputs:
            if len(leaves) > 1:
                (fork,) = (f for f in at.forks if leaves[0] in self._trees[f.root][1])
                wire = self._new_wire(self.types[leaves[0]])
                added.append(self._copy(fork.root, wire, leaves, home))
                leaves = (wire,)
            ends.append((leaves[0], self.users[leaves[0]], self._ports[leaves[0]]))
        self._trees.clear()

        # A wire keeps its number where it can, by which a block knows the order of its ports.
        numbers = {k: end[0] for k, end in zip(new.outputs, ends, strict=True)}
        numbers = {k: wire for k, wire in numbers.items() if wire not in sources}
        copies = len(added)
        outputs = trampoline(self._inline(new, sources, home, numbers, added))
        for wire, (former, user, port) in zip(outputs, ends, strict=True):
            if (
                former != wire
                and self.makers[former] not in self.vertices
                and former not in sources
            ):
                self._ports[former] = -1
            self.users[wire], self._ports[wire] = user, port
            (user.sources if user else self.outputs)[port] = wire
        for vertex in added[copies:]:
            vertex.position = position
        for vertex in added[first:]:
            vertex.level = level
        self._raise([wire for vertex in added[first:] for wire in vertex.targets] + outputs, level)
        return added

    def _home(self, at: Occurrence, old: Wiring) -> Enclosure | None:
        """The block that gets the new boxes. Those inside it that lose a box are opened."""
        inside = {vertex.enclosure for vertex in at.vertices}
        if inside == {None}:
            return None
        for wire in () if inside else at.sources:
            inside |= {end and end.enclosure for end in (self.makers[wire], self.users[wire])}
        while len(inside) > 1:
            deepest = max(filter(None, inside), key=lambda each: each.depth)
            inside = (inside - {deepest}) | {deepest.parent}
            if at.vertices:
                self.opened.add(deepest)
        home = next(iter(inside), None)
        names = []
        while len(old.steps) == 1 and type(block := old.steps[0].box) is Block:
            names.append(block.name)
            old = block.inside
        while home and names and names.pop() == home.name:  # the pattern is that block itself
            self.opened.add(home)
            home = home.parent
        return home

    def _cut(self, at: Occurrence, home: Enclosure | None) -> tuple[list[int], list[Vertex]]:
        """Take the pattern out. It returns its sources, and the copies that now make some."""
        sources, added = list(at.sources), []
        kept = {*sources, *(wire for leaves in at.outputs for wire in leaves)}
        kept.update(wire for fork in at.forks for wire in fork.branches)
        for vertex in {*at.vertices, *(copy for f in at.forks for copy in self.tree(f.root)[0])}:
            del self.vertices[vertex], self.by_label[vertex.label][vertex]
            for wire in vertex.targets:
                if wire not in kept:
                    self._ports[wire] = -1
        for root, branches in at.forks:
            if len(branches) > 1:
                targets = [w if w >= 0 else self._new_wire(root.box.sources[0]) for w in branches]
                for branch, wire in zip(branches, targets, strict=True):
                    if branch < 0:
                        sources[~branch] = wire
                added.append(self._copy(root, root.sources[0], targets, home))
        return sources, added

    def _copy(
        self, root: Vertex, source: int, targets: Sequence[int], home: Enclosure | None
    ) -> Vertex:
        copy = self._add(resize_copy(root.box, len(targets)), [source], targets, home)
        copy.position, copy.level = root.position, root.level
        return copy

    def _raise(self, wires: list[int], level: int) -> None:
        for wire in wires:
            user = self.users[wire]
            if user and user.level < level:
                user.level = level
                wires += user.targets

    def _new_wire(self, type: Wire) -> int:
        self.types.append(type)
        self.makers.append(None)
        self.users.append(None)
        self._ports.append(0)
        return len(self.types) - 1

    def _add(
        self, box: Box, sources: list[int], targets: Sequence[int], home: Enclosure | None
    ) -> Vertex:
        vertex = Vertex(box, sources, targets, home, 0, 0, family_of(box) or box)
        for port, wire in enumerate(sources):
            self.users[wire], self._ports[wire] = vertex, port
        for wire in targets:
            self.makers[wire] = vertex
        self.vertices[vertex] = self.by_label[vertex.label][vertex] = None
        return vertex

    def _inline(
        self,
        wiring: Wiring,
        given: list[int],
        home: Enclosure | None,
        numbers: dict[int, int],
        added: list[Vertex],
    ) -> Nested[list[int]]:
        """Add the boxes of `wiring`. Those of its wires that are in `numbers` exist already."""
        wires = list(given)
        for box, used, made in wiring.steps:
            sources = [wires[wire] for wire in used]
            if type(box) is Block:
                parameters = dict(zip(sources, box.inside.parameters, strict=False))
                block = Enclosure(box.name, home, parameters, sources)
                ends = zip(box.inside.outputs, made, strict=True)
                inner = {k: numbers[wire] for k, wire in ends if wire in numbers}
                targets = yield self._inline(box.inside, sources, block, inner, added)
                block.edge += targets
            else:
                targets = [
                    numbers[wire] if wire in numbers else self._new_wire(wiring.types[wire])
                    for wire in made
                ]
                added.append(self._add(box, sources, targets, home))
            wires += targets
        return [wires[wire] for wire in wiring.outputs]
