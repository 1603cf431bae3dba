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

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.wiring import Family, Nested, Parameter, Start, Step, Wiring, trampoline
from catlearn.drawing.figures.captions import caption_block
from catlearn.drawing.figures.idioms import Idiom, find_idioms
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer, tracers, wires_in


class BlockScope(NamedTuple):
    """One level of a path. Operations whose paths agree up to here share a block called `name`."""

    name: str
    key: Hashable = None  # keeps apart scopes of one name, such as two calls of a module
    optional: bool = False  # no block if it would hold one box, or be alone in its parent
    class_name: str = ""  # this and the rest are the block's captions
    family: Family = ""
    label: str = ""


Path = tuple[BlockScope, ...]


class _ScopedStep(NamedTuple):
    box: Box
    sources: tuple[int, ...]
    targets: tuple[int, ...]
    path: Path


@final
class ScopedTrace:
    """Hands out tracers, and notes the scope in which each operation on them is made."""

    def __init__(self) -> None:
        self.builder = Builder()
        self._parameters: dict[int, Parameter] = {}
        self._inputs: list[int] = []
        self._paths: dict[int, Path] = {}  # by the first step that each applies to
        self._constants: dict[int, Box] = {}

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

    def opaque(
        self, name: str, tag: str, given: Sequence[Tracer], targets: Wires, *, random: bool = False
    ) -> list[Tracer]:
        """An operation that catlearn lacks. Two are one map only if their tags agree too."""
        sources = tuple(x.type for x in given)
        box = Arbitrary(name, sources, targets, tag=tag, role="opaque", random=random)
        return self.apply(box, given)

    def enter(self, path: Sequence[BlockScope]) -> None:
        """Put the operations from now on at `path`, outermost scope first."""
        self._paths[len(self.builder._steps)] = tuple(path)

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
        operations, ends = self._operations(wires_in(self.builder, outputs))
        sources = [*self._parameters, *self._inputs]
        steps = [Step(*each[:3]) for each in operations]
        for idiom in find_idioms(steps, set(self._inputs), ends):
            _enclose(operations, idiom)
        wiring = trampoline(self._wiring(operations, 0, sources, ends))
        return replace(wiring, input_names=tuple(names[0]), output_names=tuple(names[1]))

    def _operations(self, outputs: list[int]) -> tuple[list[_ScopedStep], list[int]]:
        """The live operations and the outputs, with copies and constants left implicit."""
        original: dict[int, int] = {}
        operations = []
        path: Path = ()
        for position, (box, used, targets) in enumerate(self.builder._steps):
            path = self._paths.get(position, path)
            sources = tuple(original.get(wire, wire) for wire in used)
            if type(box) is Copy:
                original.update(dict.fromkeys(targets, sources[0]))
            elif type(box) is Constant or (box.role == "weight" and not used):
                self._constants[targets[0]] = box
            else:
                operations.append(_ScopedStep(box, sources, targets, path))
        outputs = [original.get(wire, wire) for wire in outputs]
        needed, live = set(outputs), []
        for operation in reversed(operations):
            if not needed.isdisjoint(operation.targets):
                needed.update(operation.sources)
                live.append(operation)
        return live[::-1], outputs

    def _wiring(
        self, operations: list[_ScopedStep], depth: int, sources: list[int], outputs: list[int]
    ) -> Nested[Wiring]:
        builder, types = Builder(), self.builder.types
        local = {
            wire: builder.parameter(types[wire], self._parameters[wire])
            if wire in self._parameters
            else builder.inputs([types[wire]])[0]
            for wire in sources
        }

        def fetch(wire: int) -> int:
            # A constant is made anew beside each use, so no wire carries it between blocks.
            return local[wire] if wire in local else builder.apply(self._constants[wire], ())[0]

        def add(box: Box, used: Sequence[int], made: Sequence[int]) -> None:
            local.update(zip(made, builder.apply(box, list(map(fetch, used))), strict=True))

        groups = _groups(operations, depth)
        while len(groups) == 1 and depth and _scope(groups[0][0], depth).optional:
            depth += 1
            groups = _groups(operations, depth)
        uses = Counter([*outputs, *(wire for each in operations for wire in each.sources)])
        for group in groups:
            first, scope = group[0], _scope(group[0], depth)
            if scope is _LOOSE or (len(group) == 1 and all(s.optional for s in first.path[depth:])):
                add(first.box, first.sources, first.targets)
                continue
            inner_uses = Counter(wire for each in group for wire in each.sources)
            made = [wire for each in group for wire in each.targets]
            leaving = [wire for wire in made if uses[wire] > inner_uses[wire]]
            entering = [wire for wire in _as_read(group, leaving) if wire not in self._constants]
            ports = sorted(wire for wire in entering if wire in self._parameters)
            ports += [wire for wire in entering if wire not in self._parameters]
            inside = yield self._wiring(group, depth + 1, ports, leaving)
            inner = {_scope(each, depth + 1) for each in group}
            if len(inner) == 1 and (only := inner.pop()).optional and not scope.class_name:
                scope = scope._replace(class_name=only.name, family=only.family)
            add(caption_block(scope.name, inside, *scope[3:]), ports, leaving)
        return builder.finish(list(map(fetch, outputs)))


_LOOSE = BlockScope("")


def _enclose(operations: list[_ScopedStep], idiom: Idiom) -> None:
    """Put the steps of an idiom in a block, unless they are in one of its family already."""
    paths = [operations[k].path for k in idiom.members]
    levels = takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
    common = tuple(level[0] for level in levels)
    if common and common[-1].family == idiom.family and not common[-1].class_name:
        return
    scope = BlockScope(idiom.name, min(idiom.members), family=idiom.family, label=idiom.label)
    for k in idiom.members:
        path = (*common, scope, *operations[k].path[len(common) :])
        operations[k] = operations[k]._replace(path=path)


def _as_read(group: list[_ScopedStep], results: list[int]) -> list[int]:
    """The wires that enter, in the order in which a formula for the results would name them."""
    makers = {wire: each for each in group for wire in each.targets}
    seen: dict[int, None] = {}
    pending = results[::-1]
    while pending:
        if (wire := pending.pop()) not in seen:
            seen[wire] = None
            pending += makers[wire].sources[::-1] if wire in makers else ()
    return [wire for wire in seen if wire not in makers]


def _scope(operation: _ScopedStep, depth: int) -> BlockScope:
    return operation.path[depth] if depth < len(operation.path) else _LOOSE


def _groups(operations: list[_ScopedStep], depth: int) -> list[list[_ScopedStep]]:
    """The operations by their scope at `depth`, in an order that runs. Loose ones stand alone.

    A scope is kept whole if possible. Where a wire leaves it and comes back, it is cut in two.
    """
    scopes = [_scope(each, depth) for each in operations]
    owners = [k if scope is _LOOSE else scope for k, scope in enumerate(scopes)]
    maker = {wire: k for k, each in enumerate(operations) for wire in each.targets}
    users: list[list[int]] = [[] for _ in operations]
    waiting = [0] * len(operations)
    awaited: Counter[Hashable] = Counter()  # wires that a scope still needs from other scopes
    for k, each in enumerate(operations):
        for earlier in (maker[wire] for wire in each.sources if wire in maker):
            users[earlier].append(k)
            waiting[k] += 1
            awaited[owners[k]] += owners[earlier] != owners[k]

    ready: defaultdict[Hashable, list[int]] = defaultdict(list)
    queue: list[tuple[bool, int]] = []  # scopes that can finish come first, then the earliest

    def release(k: int) -> None:
        heapq.heappush(ready[owners[k]], k)
        heapq.heappush(queue, (awaited[owners[k]] > 0, ready[owners[k]][0]))

    for k in range(len(operations)):
        if not waiting[k]:
            release(k)
    groups = []
    while queue:
        _, first = heapq.heappop(queue)
        owner, group = owners[first], []
        if first not in ready[owner][:1]:
            continue
        while ready[owner]:
            group.append(operations[k := heapq.heappop(ready[owner])])
            for user in users[k]:
                other = owners[user]
                waiting[user] -= 1
                awaited[other] -= other != owner
                if not waiting[user]:
                    release(user)
                elif other != owner and not awaited[other] and ready[other]:
                    heapq.heappush(queue, (False, ready[other][0]))
        groups.append(group)
    return groups
