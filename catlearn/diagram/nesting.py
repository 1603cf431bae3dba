"""Boxes that remember which block they were in, and the way back to a wiring of blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import final

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.wiring import Block, Parameter, Step, Wiring


@final
@dataclass(eq=False, slots=True)
class Enclosure:
    """One occurrence of a block. The wires that it had at its edge give its ports their order."""

    name: str
    parent: Enclosure | None
    parameters: dict[int, Parameter]
    edge: list[int]
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = self.parent.depth + 1 if self.parent else 1


@final
@dataclass(eq=False, slots=True)
class Vertex:
    """A box among others, in no particular order, on wires with any numbers."""

    box: Box
    sources: list[int]
    targets: Sequence[int]
    enclosure: Enclosure | None
    position: int  # of the step that it was, or took the place of
    level: int = 0  # never less than that of a vertex that feeds it
    label: Hashable = None  # what a pattern's box must equal


class CycleError(Exception):
    """Its one argument lists vertices that each feed the one before."""


def in_order(vertices: Iterable[Vertex]) -> list[Vertex]:
    """Each after those that feed it, and otherwise by position."""
    vertices = sorted(vertices, key=attrgetter("position"))
    makers = {wire: vertex for vertex in vertices for wire in vertex.targets}
    done: dict[Vertex, None] = {}
    for start in vertices:
        path = {} if start in done else {start: iter(start.sources)}
        while path:
            vertex = next(reversed(path))
            for wire in path[vertex]:
                maker = makers.get(wire)
                if maker in path:
                    trail = list(path)
                    raise CycleError(trail[trail.index(maker) :])
                if maker is not None and maker not in done:
                    path[maker] = iter(maker.sources)
                    break
            else:
                done[path.popitem()[0]] = None
    return list(done)


def wiring_like(boundary: Wiring, vertices: Iterable[Vertex], outputs: Sequence[int]) -> Wiring:
    """These vertices, which are in order, on the sources of `boundary`."""
    sources = dict(enumerate(boundary.source_types))
    wiring = assemble_wiring(sources, boundary.parameters, _steps(vertices), outputs)
    return replace(wiring, input_names=boundary.input_names)


def enclosed(vertices: Iterable[Vertex], opened: set[Enclosure]) -> list[Vertex]:
    """The outermost vertices in order, with each enclosure that is not `opened` as a block.

    A block that a wire would leave and come back to is opened too.
    """
    members: defaultdict[Enclosure | None, list[Vertex]] = defaultdict(list)
    for vertex in vertices:
        members[vertex.enclosure].append(vertex)
    found: dict[Enclosure, None] = {}
    for each in members:
        while each is not None and each not in found:
            found[each], each = None, each.parent
    contents: dict[Vertex, list[Vertex]] = {}

    def ordered(siblings: list[Vertex]) -> list[Vertex]:
        while True:
            try:
                return in_order(siblings)
            except CycleError as error:
                block = next(vertex for vertex in error.args[0] if vertex in contents)
                siblings.remove(block)
                siblings += contents.pop(block)

    for enclosure in sorted(found, key=attrgetter("depth"), reverse=True):
        if enclosure in opened:
            members[enclosure.parent] += members[enclosure]
        else:
            inside = ordered(members[enclosure])
            contents[block := as_block(enclosure, inside)] = inside
            members[enclosure.parent].append(block)
    return ordered(members[None])


def as_block(enclosure: Enclosure, inside: Sequence[Vertex]) -> Vertex:
    """One vertex for these, which are in order."""
    ranks = {wire: k for k, wire in enumerate(enclosure.edge)}
    read = {w: t for each in inside for w, t in zip(each.sources, each.box.sources, strict=True)}
    made = dict.fromkeys(wire for each in inside for wire in each.targets)
    entering, leaving = (
        sorted((w for w in wires if w not in others), key=lambda w: ranks.get(w, len(ranks)))
        for wires, others in ((read, made), (made, read))
    )
    entering.sort(key=lambda wire: wire not in enclosure.parameters)
    parameters = [enclosure.parameters[wire] for wire in entering if wire in enclosure.parameters]
    wiring = assemble_wiring({w: read[w] for w in entering}, parameters, _steps(inside), leaving)
    position = min(each.position for each in inside)
    return Vertex(Block(enclosure.name, wiring), entering, leaving, enclosure.parent, position)


def _steps(vertices: Iterable[Vertex]) -> Iterable[Step]:
    return (Step(each.box, tuple(each.sources), tuple(each.targets)) for each in vertices)
