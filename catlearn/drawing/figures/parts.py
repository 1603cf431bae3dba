"""A diagram as a tree of parts.

A *leaf* is a box that is not opened: a primitive or a loop. A *part* is a leaf, a block, or a group
of neighbours. All leaves share one numbering of wires. There are no copy boxes, so a wire may be
read any number of times. A wire is *fixed* if no input and no random draw reaches it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length
from catlearn.diagram.graph import Graph, Scope, Vertex
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Block, Nested, Wiring, trampoline
from catlearn.drawing.figures.layers import Layer, family_of
from catlearn.drawing.places import Address, inside_of, is_named, places_in, plain_box
from catlearn.drawing.sheet import has_stated_reverse, is_opaque
from catlearn.errors import LimitError
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.indexing import Slice
from catlearn.primitives.layout import Split
from catlearn.primitives.linear import Constant, Sum
from catlearn.primitives.noise import Noise
from catlearn.primitives.scan import Scan

MAX_LEAVES = 200_000
# An importer puts each frozen weight in a block of this class, with its full name as the label.
FROZEN = "Parameter"
_CONTAINERS = ("", "Sequential", "ModuleList", "Module")


class Weight(NamedTuple):
    """An array of weights, or one `piece` of an array that holds those of several layers."""

    name: str
    size: Length
    is_frozen: bool = False
    piece: Hashable = None


@final
@dataclass(eq=False, slots=True)
class Leaf:
    """A box that the tree does not open, with the wires that it reads and makes."""

    box: Box
    sources: list[int]
    targets: list[int]
    reads: list[int]  # the wires that a picture leads to it, past whatever is hidden
    position: int
    is_hidden: bool = False


@final
@dataclass(eq=False)
class Part:
    """A node of the tree: a leaf, a block, or a group of neighbours, which has no `place`."""

    name: str
    place: Place | None
    leaves: list[Leaf]  # in order, with the hidden ones
    children: list[Part] = field(default_factory=list)
    layer: Layer | None = None  # what it is, if that is known
    repeats: int = 1  # how many equal parts in a row it stands for
    twins: list[Part] = field(default_factory=list)  # its like in the repeats that were folded away
    is_layer: bool = False  # whether a reader takes it for one thing, whatever it holds
    is_group: bool = False  # whether the user made it
    is_stage: bool = False  # whether it gathers blocks of one class, which need not be equal
    needs_name: bool = False  # to tell it from its neighbours, as queries from keys
    is_changed: bool = False  # whether it differs from the other side of a comparison
    holds_change: bool = False  # whether something inside it does, on either side

    @property
    def visible(self) -> list[Leaf]:
        """The leaves that are neither hidden nor in a repeat that was folded away."""
        ends = (part for part in self.walk() if not part.children)
        return [leaf for part in ends for leaf in part.leaves if not leaf.is_hidden]

    @property
    def box(self) -> Box | None:
        return self.place and plain_box(self.place.box)

    @property
    def class_name(self) -> str:
        return self.box.class_name if type(self.box) is Block else ""

    @property
    def own_class(self) -> str:
        """The class that it was imported from, unless that is a generic container."""
        return "" if self.class_name in _CONTAINERS else self.class_name

    @property
    def family(self) -> str:
        if self.layer:
            return family_of(self.layer)
        return "block" if self.children else ""

    @property
    def address(self) -> Address:
        """The address of the part's step. A group gets one that no step has."""
        return self.place.address if self.place else (*self.children[0].address, -1)

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths of the boxes and blocks that it stands for, in every repeat."""
        if not self.place:
            return tuple(path for child in self.children for path in child.paths)
        return tuple(part.place.path for part in (self, *self.twins) if part.place)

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


def layers_in(parts: Sequence[Part]) -> list[Part]:
    """Return the outermost layers among and within `parts`, in order."""
    layers, pending = [], list(reversed(parts))
    while pending:
        part = pending.pop()
        if part.is_layer:
            layers.append(part)
        else:
            pending += reversed(part.children)
    return layers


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
    visible = part.visible
    return Boundary(wires_entering(visible), wires_made_by(visible))


def is_constant(box: Box) -> bool:
    """Whether a box without sources gives a fixed value. The mask of a dropout counts as one."""
    if type(box) is Noise:
        return box.law in ("keep", "mode")
    return isinstance(box, Constant | Arange | Eye | Sum) or box.role == "weight"


@final
class Tree:
    """The parts of a diagram. The steps that make an outline change it in place.

    Attributes:
        root: The part that stands for the whole diagram.
        leaves: All leaves in order, hidden or not.
        producers: For each wire that a leaf makes, that leaf.
        consumers: For each wire, the leaves that have it as a source.
        results: For each output, the wires that a picture leads to it.
        origins: For each wire that a hidden leaf makes, the wires that stand for it in a picture.
        stored: The weight on each wire that carries one as it is stored.
        fixed: For each fixed wire, the weights that it is computed from: none for a constant.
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
        self.producers = {wire: leaf for leaf in self.leaves for wire in leaf.targets}
        self.consumers: defaultdict[int, list[Leaf]] = defaultdict(list)
        for leaf in self.leaves:
            for wire in dict.fromkeys(leaf.sources):
                self.consumers[wire].append(leaf)
        self.results = [[wire] for wire in graph.outputs]
        self.origins: dict[int, list[int]] = {}
        self.stored = self._find_weights()
        self.fixed = self._find_fixed_wires()

    @cached_property
    def stated(self) -> set[Leaf]:
        """The leaves that have a reverse map of their own."""
        return {leaf for leaf in self.leaves if has_stated_reverse(leaf.box)}

    @cached_property
    def opaque(self) -> set[Leaf]:
        """The leaves that have no definition here."""
        return {leaf for leaf in self.leaves if is_opaque(leaf.box)}

    @cached_property
    def users(self) -> defaultdict[Weight, list[Leaf]]:
        """For each weight, the visible leaves that apply it to data. Ask only after hiding."""
        users: defaultdict[Weight, list[Leaf]] = defaultdict(list)
        for leaf in self.leaves:
            if not leaf.is_hidden and self.varying(leaf.targets):
                for weight in {x for wire in leaf.sources for x in self.fixed.get(wire, ())}:
                    users[weight].append(leaf)
        return users

    def varying(self, wires: Iterable[int]) -> list[int]:
        """Return those of `wires` that are not fixed."""
        return [wire for wire in wires if wire not in self.fixed]

    def data_inputs(self, part: Part) -> list[int]:
        """Return the wires that a picture leads into `part`, other than fixed ones."""
        return self.varying(wires_entering(part.visible))

    def count_reads(self) -> Counter[int]:
        """Count, for each wire, the visible leaves and the outputs that read it."""
        uses = Counter(wire for leaf in self.root.visible for wire in leaf.reads)
        uses.update(wire for wires in self.results for wire in wires)
        return uses

    def _find_weights(self) -> dict[int, Weight]:
        """Return the parameters, the frozen weights, and the pieces of those that are cut up."""
        state = {leaf.sources[0] for leaf in self.leaves if leaf.box.moves_state}
        weights = {
            wire: Weight(name, self._size(wire))
            for wire, name in enumerate(self.wiring.param_names)
            if wire not in state
        }
        for part in self.root.walk():
            if type(part.box) is Block and part.class_name == FROZEN and part.box.label:
                for wire in part.leaves[0].targets:
                    weights[wire] = Weight(part.box.label, self._size(wire), is_frozen=True)
        pieces: defaultdict[Weight, list[tuple[int, Hashable]]] = defaultdict(list)
        for whole, weight in weights.items():
            for leaf in self.consumers[whole]:
                if type(leaf.box) in (Slice, Split):
                    pieces[weight] += [(wire, (leaf.box, k)) for k, wire in enumerate(leaf.targets)]
        for weight, cuts in pieces.items():
            sizes = {piece: self._size(wire) for wire, piece in cuts}
            if len(sizes) > 1 and sum(sizes.values()) == weight.size:
                weights |= {w: weight._replace(size=sizes[cut], piece=cut) for w, cut in cuts}
        return weights

    def _size(self, wire: int) -> Length:
        return self.types[wire].size

    def _find_fixed_wires(self) -> dict[int, frozenset[Weight]]:
        fixed = dict.fromkeys(range(self.wiring.n_params), frozenset[Weight]())
        fixed |= {wire: frozenset([weight]) for wire, weight in self.stored.items()}
        for leaf in self.leaves:
            is_fixed = all(wire in fixed for wire in leaf.sources)
            if is_fixed and (leaf.sources or is_constant(leaf.box)):
                weights = frozenset[Weight]().union(*(fixed[wire] for wire in leaf.sources))
                for wire in leaf.targets:
                    fixed.setdefault(wire, weights)
        return fixed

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
                self.leaves.append(Leaf(plain_box(member.box), sources, targets, sources, first))
            part.leaves = self.leaves[first:]
            if part.leaves:
                parent.children.append(part)


def _open_all_but_loops(box: Box, scope: Scope | None) -> Wiring | None:
    opened = inside_of(box)
    return opened[1] if opened and type(box) is not Scan else None
