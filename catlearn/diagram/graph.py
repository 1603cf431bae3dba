"""The editable form of a diagram: boxes in no fixed order, each of which knows its block.

A `Wiring` is immutable, and numbers the wires inside each block afresh. A `Graph` opens the blocks
and numbers all wires once, so a wire can be followed across a block's edge. Rewriting, grouping,
the importers, figures and the player all work on it.

>>> from catlearn import nn
>>> net = nn.dense(2, 3, "relu") >> nn.dense(3, 1)
>>> graph = Graph.of(net._wiring)
>>> last = graph.producers[graph.outputs[0]]
>>> last.box.name, last.scope.name
('sum', 'dense')
>>> net._from_wiring(graph.to_wiring()) == net
True
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import final

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder, assemble_wiring
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.order import CycleError, live_nodes, sort_topologically
from catlearn.diagram.wiring import Block, Nested, Parameter, Step, Wiring, trampoline


@final
@dataclass(eq=False, slots=True)
class Vertex:
    """One use of a box, with the wires that it reads and those that it makes."""

    box: Box
    sources: list[int]
    targets: Sequence[int]
    scope: Scope | None  # the innermost block around it
    position: int = 0  # among all vertices. It breaks ties when they are put in order
    index: int = 0  # of its step in the wiring that it was read from
    # These two belong to `Hypergraph`.
    level: int = 0  # never less than that of a vertex that feeds it
    label: Hashable = None  # what a pattern's box must equal to match it


@final
@dataclass(eq=False, slots=True)
class Scope:
    """One use of a box that the graph has opened, as it was when it was read."""

    box: Box
    inside: Wiring
    parent: Scope | None
    index: int  # of its step in the wiring around it
    depth: int  # 1 for an outermost block
    sources: list[int]
    targets: list[int] = field(default_factory=list)
    members: list[Vertex | Scope] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.box.name


# Given a box and the scope that it is in, return the wiring to read in its place, or None.
Opener = Callable[[Box, Scope | None], Wiring | None]


def open_blocks(box: Box, scope: Scope | None) -> Wiring | None:
    """Open every block, and nothing else."""
    return box.inside if type(box) is Block else None


def open_nothing(box: Box, scope: Scope | None) -> None:
    """Keep every box closed."""


class Graph:
    """Vertices joined by numbered wires. The first wires are the diagram's sources.

    Attributes:
        types: The type of each wire.
        producers: The vertex that makes each wire, or None for a source.
        vertices: All vertices, in the order in which they were added.
        members: The outermost vertices and scopes, as they were read.
        outputs: The wires that leave the diagram.
        dissolved: The scopes that `to_wiring` does not turn back into blocks.
    """

    def __init__(self, types: Wires) -> None:
        """Make a graph with wires of these types, and no vertex yet."""
        self.types = list(types)
        self.producers: list[Vertex | None] = [None] * len(types)
        self.vertices: dict[Vertex, None] = {}
        self.members: list[Vertex | Scope] = []
        self.outputs: list[int] = []
        self.dissolved: set[Scope] = set()

    @staticmethod
    def of(wiring: Wiring, opener: Opener = open_blocks, *, keep_copies: bool = True) -> Graph:
        """Return the graph of `wiring`. See `read` for the arguments."""
        graph = Graph(wiring.source_types)
        graph.read(wiring, opener, keep_copies=keep_copies)
        return graph

    def read(self, wiring: Wiring, opener: Opener, *, keep_copies: bool = True) -> None:
        """Fill an empty graph from `wiring`, opening the boxes that `opener` chooses.

        Without `keep_copies` a copy leaves no vertex, and a wire may have several consumers.
        """
        self._boundary = wiring
        sources = list(range(wiring.n_sources))
        reader = _Inliner(self, opener, keep_copies)
        self.outputs = trampoline(reader.inline(wiring, sources, None, self.members, {}))

    def inline(
        self, wiring: Wiring, sources: list[int], scope: Scope | None, reused: dict[int, int]
    ) -> tuple[list[Vertex], list[int]]:
        """Add the boxes of `wiring` to `scope`, and return the new vertices and their outputs.

        `reused` maps some of the outputs of `wiring` to wires that exist already.
        """
        reader = _Inliner(self, open_blocks, True)
        outputs = trampoline(reader.inline(wiring, sources, scope, [], reused))
        return reader.added, outputs

    def add_wire(self, type: Wire) -> int:
        self.types.append(type)
        self.producers.append(None)
        return len(self.types) - 1

    def add(
        self, box: Box, sources: list[int], targets: Sequence[int], scope: Scope | None = None
    ) -> Vertex:
        """Add a vertex on wires that exist already. It comes after all others."""
        vertex = Vertex(box, sources, targets, scope, len(self.vertices))
        for wire in targets:
            self.producers[wire] = vertex
        self.vertices[vertex] = None
        return vertex

    def remove(self, vertex: Vertex) -> None:
        """Remove a vertex. Its wires stay, and have no producer."""
        del self.vertices[vertex]
        for wire in vertex.targets:
            self.producers[wire] = None

    def remove_dead(self) -> None:
        """Remove the vertices that no output depends on. The vertices must be in order."""
        self.vertices = dict.fromkeys(live_nodes(list(self.vertices), self.outputs))

    def group(
        self, members: Sequence[Vertex], name: str, parameters: Mapping[int, Parameter]
    ) -> Vertex:
        """Replace `members`, which are in order, by one block, and return its vertex.

        Those of its sources that are keys of `parameters` become its parameter ports.
        """
        block = self._block_of(members, name, parameters, sorted(parameters))
        block.scope = members[0].scope
        for vertex in members:
            self.remove(vertex)
        self.vertices[block] = None
        for wire in block.targets:
            self.producers[wire] = block
        return block

    def to_wiring(self) -> Wiring:
        """Return the diagram as it is now, with a block for each scope that can still be one.

        Raises:
            CycleError: A wire leaves a vertex and comes back to it.
        """
        return self.wiring_of(self._outermost_vertices())

    def wiring_of(self, in_order: Iterable[Vertex]) -> Wiring:
        """Return the wiring of these vertices, between the graph's own sources and outputs."""
        boundary = self._boundary
        sources = dict(enumerate(boundary.source_types))
        wiring = assemble_wiring(sources, boundary.parameters, _steps_of(in_order), self.outputs)
        return replace(wiring, input_names=boundary.input_names)

    def extract(
        self,
        in_order: Iterable[Vertex],
        sources: Sequence[int],
        parameters: Mapping[int, Parameter],
        outputs: Sequence[int],
    ) -> Wiring:
        """Return the wiring of some vertices, with a copy wherever they read a wire twice."""
        builder, local = Builder(), {}
        for wire in sources:
            if wire in parameters:
                local[wire] = builder.parameter(self.types[wire], parameters[wire])
            else:
                (local[wire],) = builder.inputs([self.types[wire]])
        for vertex in in_order:
            made = builder.apply(vertex.box, [local[wire] for wire in vertex.sources])
            local.update(zip(vertex.targets, made, strict=True))
        return builder.finish([local[wire] for wire in outputs])

    def _outermost_vertices(self) -> list[Vertex]:
        """Close the scopes from the inside out, and return what is left, in order."""
        members: defaultdict[Scope | None, list[Vertex]] = defaultdict(list)
        for vertex in self.vertices:
            members[vertex.scope].append(vertex)
        contents: dict[Vertex, list[Vertex]] = {}
        for scope in sorted(_with_ancestors(members), key=attrgetter("depth"), reverse=True):
            if scope in self.dissolved:
                members[scope.parent] += members[scope]
                continue
            inside = _sort_opening_blocks(members[scope], contents)
            parameters = dict(zip(scope.sources, scope.inside.parameters, strict=False))
            block = self._block_of(inside, scope.name, parameters, scope.sources + scope.targets)
            contents[block] = inside
            members[scope.parent].append(block)
        return _sort_opening_blocks(members[None], contents)

    def _block_of(
        self,
        inside: Sequence[Vertex],
        name: str,
        parameters: Mapping[int, Parameter],
        port_order: Sequence[int],
    ) -> Vertex:
        """Return one vertex for these. Its ports follow `port_order`, and then the order of use."""
        ranks = {wire: k for k, wire in enumerate(port_order)}

        def rank(wire: int) -> int:
            return ranks.get(wire, len(ranks))

        read = dict.fromkeys(wire for vertex in inside for wire in vertex.sources)
        made = dict.fromkeys(wire for vertex in inside for wire in vertex.targets)
        entering = sorted((wire for wire in read if wire not in made), key=rank)
        entering.sort(key=lambda wire: wire not in parameters)
        leaving = sorted((wire for wire in made if wire not in read), key=rank)
        wiring = assemble_wiring(
            {wire: self.types[wire] for wire in entering},
            [parameters[wire] for wire in entering if wire in parameters],
            _steps_of(inside),
            leaving,
        )
        position = min(vertex.position for vertex in inside)
        return Vertex(Block(name, wiring), entering, leaving, None, position)


def count_uses(vertices: Iterable[Vertex], outputs: Iterable[int] = ()) -> Counter[int]:
    """Return how many ports and outputs read each wire."""
    return Counter([*outputs, *(wire for vertex in vertices for wire in vertex.sources)])


@final
class _Inliner:
    """Copies the steps of a wiring, and of the boxes that it opens, into a graph."""

    def __init__(self, graph: Graph, opener: Opener, keep_copies: bool) -> None:
        self._graph, self._opener, self._keep_copies = graph, opener, keep_copies
        self.added: list[Vertex] = []

    def inline(
        self,
        wiring: Wiring,
        given: list[int],
        scope: Scope | None,
        members: list[Vertex | Scope],
        reused: dict[int, int],
    ) -> Nested[list[int]]:
        graph, wires = self._graph, list(given)
        for index, (box, used, made) in enumerate(wiring.steps):
            sources = [wires[wire] for wire in used]
            if not self._keep_copies and box.role == "copy" and len(sources) == 1:
                targets = sources * len(made)
            elif (inside := self._opener(box, scope)) is not None:
                inner = Scope(box, inside, scope, index, scope.depth + 1 if scope else 1, sources)
                members.append(inner)
                ends = zip(inside.outputs, made, strict=True)
                kept = {output: reused[wire] for output, wire in ends if wire in reused}
                targets = yield self.inline(inside, sources, inner, inner.members, kept)
                inner.targets = targets
            else:
                targets = [
                    reused[wire] if wire in reused else graph.add_wire(wiring.types[wire])
                    for wire in made
                ]
                vertex = graph.add(box, sources, targets, scope)
                vertex.index = index
                members.append(vertex)
                self.added.append(vertex)
            wires += targets
        return [wires[wire] for wire in wiring.outputs]


def _with_ancestors(scopes: Iterable[Scope | None]) -> list[Scope]:
    found: dict[Scope, None] = {}
    for scope in scopes:
        while scope is not None and scope not in found:
            found[scope] = None
            scope = scope.parent
    return list(found)


def _sort_opening_blocks(
    siblings: list[Vertex], contents: dict[Vertex, list[Vertex]]
) -> list[Vertex]:
    """Put `siblings` in order. A block that a wire leaves and comes back to is opened again."""
    while True:
        try:
            return sort_vertices(siblings)
        except CycleError as error:
            block = next((vertex for vertex in error.cycle if vertex in contents), None)
            if block is None:
                raise
            siblings.remove(block)
            siblings += contents.pop(block)


def sort_vertices(vertices: Iterable[Vertex]) -> list[Vertex]:
    """Return the vertices with each after those that feed it, and otherwise by position."""
    return sort_topologically(sorted(vertices, key=attrgetter("position")))


def _steps_of(vertices: Iterable[Vertex]) -> Iterable[Step]:
    return (Step(vertex.box, tuple(vertex.sources), tuple(vertex.targets)) for vertex in vertices)
