"""A flat trace of operations, each made inside a path of scopes, as a diagram of nested blocks.

>>> from catlearn.diagram.objects import Wire
>>> trace = ScopedTrace()
>>> x, w = trace.input(Wire("real", (3,))), trace.parameter(Wire("real", (3, 3)), "fc.weight")
>>> trace.enter([BlockScope("fc")])
>>> y = w @ x
>>> trace.enter([])
>>> [step.box.name for step in trace.finish([x + y]).steps]
['copy', 'fc', 'sum']
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.graph import Graph, Vertex, count_uses
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.order import sort_into_runs
from catlearn.diagram.wiring import Block, Family, Nested, Parameter, Start, Wiring, trampoline
from catlearn.drawing.figures.parts import FROZEN
from catlearn.interop.shared.idioms import Idiom, find_idioms
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer, tracers, wires_in


class BlockScope(NamedTuple):
    """One level of a path. Operations whose paths agree up to here share a block called `name`."""

    name: str
    key: Hashable = None  # keeps apart scopes of one name, such as two calls of a module
    optional: bool = False  # no block if it would hold one box, or be alone in its parent
    class_name: str = ""
    family: Family = ""  # of an idiom


Path = tuple[BlockScope, ...]


# In place of a scope, for an operation that is in none at some depth.
_NO_SCOPE = BlockScope("")


@final
class ScopedTrace:
    """Hands out tracers, and notes the scope in which each operation on them is made."""

    def __init__(self) -> None:
        self.builder = Builder()
        self._parameters: dict[int, Parameter] = {}
        self._inputs: list[int] = []
        self._frozen: dict[int, str] = {}  # the full name of the weight on each of these wires
        self._paths: dict[int, Path] = {}  # by the first step that each applies to

    def input(self, wire: Wire) -> Tracer:
        self._inputs += self.builder.inputs([wire])
        return Tracer(self.builder, self._inputs[-1])

    def parameter(self, wire: Wire, name: str, start: Start | None = None) -> Tracer:
        """A new parameter wire, at any time. To share a weight, use the same value again."""
        parameter = Parameter(name, start)
        number = self.builder.parameter(wire, parameter)
        self._parameters[number] = parameter
        return Tracer(self.builder, number)

    def apply(self, box: Box, sources: Sequence[Tracer] = ()) -> list[Tracer]:
        return tracers(self.builder, self.builder.apply(box, wires_in(self.builder, sources)))

    def frozen(self, box: Box, name: str) -> Tracer:
        """Return the value of a constant `box` that is the frozen weight called `name`.

        It gets a block of its own, by which a figure counts it and tells it from a buffer.
        """
        (value,) = self.apply(box)
        self._frozen[value.wire] = name
        return value

    def opaque(
        self, name: str, tag: str, given: Sequence[Tracer], targets: Wires, *, random: bool = False
    ) -> list[Tracer]:
        """An operation that catlearn lacks. Two are one map only if their tags agree too."""
        sources = tuple(x.type for x in given)
        box = Arbitrary(name, sources, targets, tag=tag, role="opaque", random=random)
        return self.apply(box, given)

    def enter(self, path: Sequence[BlockScope]) -> None:
        """Put the operations from now on at `path`, outermost scope first."""
        self._paths[len(self.builder.steps)] = tuple(path)

    @contextmanager
    def block(self, name: str, class_name: str = "") -> Iterator[None]:
        """Put the operations of a `with` statement one scope further in."""
        path = next(reversed(self._paths.values()), ())
        self.enter([*path, BlockScope(name, class_name=class_name)])
        yield
        self.enter(path)

    def finish(
        self, outputs: Sequence[Tracer], names: tuple[Sequence[str], Sequence[str]] = ((), ())
    ) -> Wiring:
        """The diagram of what reaches `outputs`. Every parameter and input stays, in order.

        `names` are those of the inputs and of the outputs.
        """
        graph, paths = self._graph(wires_in(self.builder, outputs))
        nester = _Nester(graph, paths, self._parameters, self._frozen)
        for idiom in find_idioms(graph, set(self._inputs)):
            nester.enclose(idiom)
        sources = [*self._parameters, *self._inputs]
        wiring = trampoline(nester.wiring_of(list(graph.vertices), 0, sources, graph.outputs))
        return replace(wiring, input_names=tuple(names[0]), output_names=tuple(names[1]))

    def _graph(self, outputs: list[int]) -> tuple[Graph, dict[Vertex, Path]]:
        """Return the graph of the live operations, without copies, and the path of each."""
        graph, paths = Graph(tuple(self.builder.types)), {}
        original: dict[int, int] = {}  # of each copied wire
        path: Path = ()
        for position, (box, used, targets) in enumerate(self.builder.steps):
            path = self._paths.get(position, path)
            sources = [original.get(wire, wire) for wire in used]
            if type(box) is Copy:
                original.update(dict.fromkeys(targets, sources[0]))
            else:
                paths[graph.add(box, sources, targets)] = path
        graph.outputs = [original.get(wire, wire) for wire in outputs]
        graph.remove_dead()
        return graph, paths


@final
class _Nester:
    """Turns a graph whose vertices have paths into a wiring of nested blocks.

    Constants are taken out of the graph and made anew beside each use, so that no wire carries
    one from block to block.
    """

    def __init__(
        self,
        graph: Graph,
        paths: dict[Vertex, Path],
        parameters: dict[int, Parameter],
        frozen: dict[int, str],
    ) -> None:
        self._graph, self._paths, self._parameters = graph, paths, parameters
        self._constants: dict[int, Box] = {}
        for vertex in list(graph.vertices):
            box = vertex.box
            if type(box) is Constant or (box.role == "weight" and not vertex.sources):
                if name := frozen.get(vertex.targets[0]):
                    box = Block(box.name, Wiring.of_box(box), class_name=FROZEN, label=name)
                self._constants[vertex.targets[0]] = box
                graph.remove(vertex)

    def enclose(self, idiom: Idiom) -> None:
        """Give the vertices of an idiom a scope, unless they are one operation of its family."""
        paths = [self._paths[vertex] for vertex in idiom.members]
        levels = takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
        common = tuple(level[0] for level in levels)
        is_operation = common and common[-1].key is not None and not common[-1].class_name
        if is_operation and idiom.family in common[-1].name.lower():
            return
        key = min(vertex.position for vertex in idiom.members)
        scope = BlockScope(idiom.name, key, family=idiom.family)
        for vertex in idiom.members:
            self._paths[vertex] = (*common, scope, *self._paths[vertex][len(common) :])

    def wiring_of(
        self, vertices: list[Vertex], depth: int, sources: list[int], outputs: list[int]
    ) -> Nested[Wiring]:
        """Return the wiring of `vertices`, with a block for each of their scopes at `depth`."""
        runs = self._runs(vertices, depth)
        while len(runs) == 1 and depth and self._scope(runs[0][0], depth).optional:
            depth += 1
            runs = self._runs(vertices, depth)
        uses, steps = count_uses(vertices, outputs), list[Vertex]()
        for run in runs:
            vertex = run[0]
            if self._needs_block(run, depth):
                vertex = yield self._block_of(run, depth, uses)
            given = self._with_constants(vertex.sources, steps)
            steps.append(Vertex(vertex.box, given, vertex.targets, None))
        ends = self._with_constants(outputs, steps)
        return self._graph.extract(steps, sources, self._parameters, ends)

    def _needs_block(self, run: list[Vertex], depth: int) -> bool:
        scopes = self._paths[run[0]][depth:]
        return len(run) > 1 or not all(scope.optional for scope in scopes)

    def _block_of(self, run: list[Vertex], depth: int, uses: Counter[int]) -> Nested[Vertex]:
        """Return one vertex for `run`. `uses` counts the readers of each wire, in or outside it."""
        inner_uses = count_uses(run)
        leaving = [w for vertex in run for w in vertex.targets if uses[w] > inner_uses[w]]
        entering = [w for w in self._inputs_as_read(run, leaving) if w not in self._constants]
        ports = sorted(wire for wire in entering if wire in self._parameters)
        ports += [wire for wire in entering if wire not in self._parameters]
        inside = yield self.wiring_of(run, depth + 1, ports, leaving)

        scope = self._scope(run[0], depth)
        class_name = scope.class_name
        inner = {self._scope(vertex, depth + 1) for vertex in run}
        if len(inner) == 1 and (only := inner.pop()).optional and not class_name:
            class_name = only.name  # the one operation says what the block is
        block = Block(scope.name, inside, class_name=class_name, family=scope.family)
        return Vertex(block, ports, leaving, None)

    def _inputs_as_read(self, run: list[Vertex], results: list[int]) -> list[int]:
        """Return the wires that enter `run`, in the order in which a formula would name them."""
        members, inputs = set(run), []
        seen: set[int] = set()
        pending = results[::-1]
        while pending:
            if (wire := pending.pop()) not in seen:
                seen.add(wire)
                producer = self._graph.producers[wire]
                if producer is not None and producer in members:
                    pending += producer.sources[::-1]
                else:
                    inputs.append(wire)
        return inputs

    def _with_constants(self, wires: list[int], steps: list[Vertex]) -> list[int]:
        """Return `wires` with each constant on a new wire, whose vertex is added to `steps`."""
        result = []
        for wire in wires:
            if wire in self._constants:
                box = self._constants[wire]
                wire = self._graph.add_wire(box.targets[0])
                steps.append(Vertex(box, [], [wire], None))
            result.append(wire)
        return result

    def _runs(self, vertices: list[Vertex], depth: int) -> list[list[Vertex]]:
        """Return the vertices by their scope at `depth`. One that has none is a run by itself."""
        scopes = (self._scope(vertex, depth) for vertex in vertices)
        owners = [k if scope is _NO_SCOPE else scope for k, scope in enumerate(scopes)]
        return [[vertices[k] for k in run] for run in sort_into_runs(vertices, owners)]

    def _scope(self, vertex: Vertex, depth: int) -> BlockScope:
        path = self._paths[vertex]
        return path[depth] if depth < len(path) else _NO_SCOPE
