"""A diagram as a tree of parts.

A *leaf* is a box that is not opened: a primitive or a loop. A *part* is a leaf, a block, or a group
of neighbours. All leaves share one numbering of wires. There are no copy boxes, so a wire may be
read any number of times.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.graph import Graph, Scope, Vertex
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Block, Nested, Wiring, trampoline
from catlearn.drawing.places import Address, inside_of, is_named, places_in, plain_box
from catlearn.errors import LimitError
from catlearn.primitives.linear import Contract
from catlearn.primitives.scan import Scan

MAX_LEAVES = 200_000


@final
@dataclass(eq=False, slots=True)
class Leaf:
    """A box that the tree does not open, with the wires that it reads and makes."""

    box: Box
    sources: list[int]
    targets: list[int]
    reads: list[int]  # the wires that a picture leads to it, past whatever is hidden
    is_hidden: bool = False


@final
@dataclass(eq=False)
class Part:
    """A node of the tree: a leaf, a block, or a group of neighbours, which has no `place`."""

    name: str
    place: Place | None
    leaves: list[Leaf]  # in order, with the hidden ones
    children: list[Part] = field(default_factory=list)
    repeats: int = 1  # how many equal parts in a row it stands for
    label: str = ""  # says what kind of thing it is, as in "Linear, 64"
    family: str = ""
    is_layer: bool = False  # whether a reader takes it for one thing, whatever it holds
    is_group: bool = False  # whether the user made it

    @property
    def visible(self) -> list[Leaf]:
        """The leaves that are neither hidden nor in a repeat that was folded away."""
        if not self.children:
            return [leaf for leaf in self.leaves if not leaf.is_hidden]
        return [leaf for child in self.children for leaf in child.visible]

    @property
    def box(self) -> Box | None:
        return self.place and plain_box(self.place.box)

    @property
    def class_name(self) -> str:
        return self.box.class_name if type(self.box) is Block else ""

    @property
    def address(self) -> Address:
        """The address of the part's step. A group gets one that no step has."""
        return self.place.address if self.place else (*self.children[0].address, -1)

    def walk(self) -> Iterator[Part]:
        """Yield this part and all parts within it, each parent before its children."""
        pending = [self]
        while pending:
            yield (part := pending.pop())
            pending += reversed(part.children)


def join_parts(name: str, parts: Sequence[Part]) -> Part:
    """Return a new part that has `parts` as its children."""
    return Part(name, None, [leaf for part in parts for leaf in part.leaves], list(parts))


def is_called(part: Part, patterns: Iterable[str]) -> bool:
    """Whether one of `patterns` matches `part`. A user's group matches only its name."""
    return is_named(part.place, patterns) if part.place else part.is_group and part.name in patterns


def wires_made_by(leaves: Sequence[Leaf]) -> list[int]:
    return [wire for leaf in leaves for wire in leaf.targets]


def wires_entering(leaves: Sequence[Leaf]) -> list[int]:
    """Return the wires that `leaves` read but do not make, in order and once each."""
    own = set(wires_made_by(leaves))
    return list(dict.fromkeys(wire for leaf in leaves for wire in leaf.reads if wire not in own))


class Boundary(NamedTuple):
    """The wires that a part reads from others and those it makes: a node for `diagram.order`."""

    sources: list[int]
    targets: list[int]


def boundary_of(part: Part) -> Boundary:
    return Boundary(wires_entering(part.visible), wires_made_by(part.leaves))


@final
class Tree:
    """The parts of a diagram. The steps that make an outline change it in place.

    Attributes:
        root: The part that stands for the whole diagram.
        leaves: All leaves in order, hidden or not.
        results: For each output, the wires that a picture leads to it.
        fixed: For each wire that no input reaches, the parameters that it is computed from.
            The set is empty for a constant.
    """

    def __init__(self, wiring: Wiring) -> None:
        if wiring.size > MAX_LEAVES:
            raise LimitError(
                f"An outline is made of at most {MAX_LEAVES:,} boxes, and this diagram has "
                f"{wiring.size:,}. Draw one part at a time, with f.part(pattern)."
            )
        graph = Graph.of(wiring, _open_all_but_loops, keep_copies=False)
        self.wiring, self.types = wiring, graph.types
        self.leaves: list[Leaf] = []
        self.root = Part("", None, self.leaves)
        trampoline(self._add_parts(self.root, wiring, graph.members))
        self.results = [[wire] for wire in graph.outputs]
        self.fixed = {k: {k} for k in range(wiring.n_params)}
        for leaf in self.leaves:
            if all(wire in self.fixed for wire in leaf.sources):
                weights = set().union(*(self.fixed[wire] for wire in leaf.sources))
                self.fixed.update(dict.fromkeys(leaf.targets, weights))

    @cached_property
    def _state(self) -> set[int]:
        return {leaf.sources[0] for leaf in self.leaves if leaf.box.moves_state}

    def count_parameters(self, part: Part) -> int:
        """Return how many numbers are in the weights that `part` uses.

        A weight that is used twice counts once, and state such as a running mean not at all.
        """
        used = (wire for leaf in part.leaves for wire in leaf.sources)
        weights = set().union(*(self.fixed.get(wire, ()) for wire in used))
        weights -= self._state
        return sum(self.types[wire].size for wire in weights)

    def _add_parts(
        self, parent: Part, inside: Wiring, members: Sequence[Vertex | Scope]
    ) -> Nested[None]:
        """Give `parent` a child for each of the `members` that were read from `inside`."""
        places = places_in(inside, parent.place)
        for member in members:
            part, first = Part(member.box.name, places[member.index], []), len(self.leaves)
            if isinstance(member, Scope):
                yield self._add_parts(part, member.inside, member.members)
            else:
                sources, targets = member.sources, list(member.targets)
                self.leaves.append(Leaf(plain_box(member.box), sources, targets, sources))
            part.leaves = self.leaves[first:]
            if part.leaves:
                parent.children.append(part)


def _open_all_but_loops(box: Box, scope: Scope | None) -> Wiring | None:
    opened = inside_of(box)
    return opened[1] if opened and type(box) is not Scan else None


def count_flops(boxes: Sequence[Box]) -> int:
    """Count two FLOPs for each multiplication in a product of arrays, as PyTorch does."""
    total = 0
    for box in boxes:
        if type(box) is Scan:
            total += box.steps * count_flops([step.box for step in box.cell.flat.steps])
        elif type(box) is Contract:
            total += 2 * box.multiplications
    return total
