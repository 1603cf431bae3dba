"""Finding a pattern in a fused graph, and cutting it out.

Boxes of the pattern go to different boxes of the *host*, and its dots to dots of their families. A
matched dot may have legs left over. It is then unfused: each such leg goes to one of the *slots*,
which are the legs of the pattern's dot that leave the pattern.

The unit laws allow two kinds of *padding*. A slot that gets no leg is closed by a unit. And a dot
may be *conjured*: put on a plain wire, or for a unit, drawn out of a dot as one more leg.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.fusion.dots import IN, OUT, Dot, Structure
from catlearn.diagram.fusion.graph import (
    FusedGraph,
    Legs,
    Node,
    Strand,
    fuse,
    graph_of,
    is_unordered,
    strand_of,
)
from catlearn.diagram.matching import Trials, backtrack
from catlearn.diagram.unification import Values, Variables, unify
from catlearn.diagram.wiring import Wiring

Leg = tuple[int, int, int]  # a node, a side, and a position on that side


@final
class Side:
    """A side of a rule as a fused graph, with its parameters as inputs and a strand on bare wires.

    Attributes:
        hole: A box with the sources and targets of the side.
        slots: The end at the side's own node of each wire that leaves it.
    """

    def __init__(self, wiring: Wiring, structure: Structure) -> None:
        self.hole = Box("hole", wiring.source_types, wiring.target_types)
        graph = graph_of(wiring.with_parameters(()), structure)
        ins, outs = graph.nodes[0].legs
        for wire in sorted(set(ins) & set(outs)):
            graph = graph.with_node_on(wire, strand_of(graph.types[wire]))
        self.graph = graph
        ins, outs = graph.nodes[0].legs
        self.slots = {2 * wire + OUT for wire in ins} | {2 * wire + IN for wire in outs}

    @property
    def has_boxes(self) -> bool:
        """Whether it has a node that is no dot and no bare wire."""
        return not all(map(_looseness, self.graph.nodes[1:]))

    @property
    def fits_anywhere(self) -> bool:
        """Whether it is only units and bare wires, which any wire of their types can supply."""
        return all(
            _looseness(node) == 2 or (_looseness(node) == 1 and len(_ends_of(node)) == 1)
            for node in self.graph.nodes[1:]
        )

    @property
    def most_padding(self) -> int:
        """The padding of an occurrence in which every dot is conjured and every slot is empty."""
        dots = [node for node in self.graph.nodes if type(node.box) is Dot]
        return len(dots) + sum(end in self.slots for node in dots for end in _ends_of(node))

    @cached_property
    def plan(self) -> list[tuple[int, Leg | None]]:
        """The order of the search: nodes to start from, and inner legs to follow from them.

        Boxes come before dots, since they are rarer, and bare wires come last.
        """
        nodes, places = self.graph.nodes, self.graph.places
        plan: list[tuple[int, Leg | None]] = []
        placed, followed = {0}, set(self.slots)
        for start in sorted(range(len(nodes)), key=lambda k: _looseness(nodes[k])):
            if start in placed:
                continue
            placed.add(start)
            plan.append((start, None))
            piece = [start]
            for k in piece:
                for end in _ends_of(nodes[k]):
                    if end not in followed:
                        followed.add(end ^ 1)
                        far, position = places[end ^ 1]
                        plan.append((end, (far, ~end & 1, position)))
                        if far not in placed:
                            placed.add(far)
                            piece.append(far)
        return plan


class Cut(NamedTuple):
    """A host with an occurrence of a pattern cut out.

    Attributes:
        context: What is left, not yet fused again. Its last node is the hole.
        values: What the pattern's variables stand for.
        matched: The host's nodes that the pattern's own went to.
        padding: The number of empty slots and conjured dots.
    """

    context: FusedGraph
    values: Values
    matched: tuple[Node, ...]
    padding: int

    def fill(self, side: Side) -> FusedGraph:
        """Return the fused graph with `side` in the hole."""
        (*nodes, hole), first = self.context.nodes, self.context.n_wires
        outside, *inside = side.graph.nodes
        wires = dict(zip(outside.legs[OUT], hole.legs[IN], strict=True))
        wires.update(zip(outside.legs[IN], hole.legs[OUT], strict=True))
        for box, (ins, outs), _ in inside:
            read, made = (
                [wires.get(w, first + w) for w in ins],
                [wires.get(w, first + w) for w in outs],
            )
            nodes.append(Node(box, (tuple(read), tuple(made))))
        return fuse(nodes, first + side.graph.n_wires)


class _Embedding(NamedTuple):
    """Part of a pattern, placed in a host. The host's last nodes are those put on its wires."""

    host: FusedGraph
    image: dict[int, int]  # by node
    legs: dict[Leg, int]  # the host's legs that inner wires take, each with the pattern's end
    n_inserted: int = 0  # of dots


class _Unfusing(NamedTuple):
    """The dots that are left around the hole when one dot of the host is taken apart."""

    nodes: list[Node]
    n_empty: int


@final
class FusedMatcher:
    """A search of one host for one pattern.

    Args:
        padding: How much padding each occurrence has. The search is for that amount exactly.
        conjures: Whether that may include conjured dots.
        at_boundary: Whether each piece of the pattern must start next to an input or an output.
    """

    def __init__(
        self,
        host: FusedGraph,
        pattern: Side,
        variables: Variables,
        structure: Structure,
        padding: int = 0,
        *,
        conjures: bool = False,
        at_boundary: bool = False,
    ) -> None:
        self._host, self._pattern, self._nodes = host, pattern, pattern.graph.nodes
        self._variables, self._structure = variables, structure
        self._padding, self._most_conjured = padding, padding if conjures else 0
        self._at_boundary, self._trials = at_boundary, Trials(len(host.nodes))

    def cuts(self) -> Iterator[Cut]:
        """Yield each way to cut the pattern out. A symmetric one may give equal cuts."""
        needed = (node.box.skeleton for node in self._nodes[1:] if not _looseness(node))
        if not all(box in self._host.by_skeleton for box in needed):
            return
        plan, empty = self._pattern.plan, _Embedding(self._host, {}, {})

        def options(earlier: list[_Embedding]) -> Iterator[_Embedding]:
            found = earlier[-1] if earlier else empty
            start, far = plan[len(earlier)]
            return self._place(found, start) if far is None else self._follow(found, start, far)

        for stages in backtrack(len(plan), options):
            yield from self._complete(stages[-1] if stages else empty)

    def _place(self, found: _Embedding, k: int) -> Iterator[_Embedding]:
        """Yield each way to place node k, to which no placed node is joined."""
        host, node = found.host, self._nodes[k]
        is_bare = type(node.box) is Strand and bool(node.legs[IN])
        if not is_bare:
            for candidate in host.by_skeleton.get(node.box.skeleton, ()):
                self._trials.spend(1)
                is_near = self._may_start(host, node.box, host.nodes[candidate].legs)
                if is_near and self._may_take(found, k, candidate):
                    yield found._replace(image={**found.image, k: candidate})
        if is_bare or self._may_conjure(found, node.box):
            for wire in host.types:
                self._trials.spend(1)
                is_near = self._may_start(host, node.box, ((wire,), (wire,)))
                if is_near and (longer := self._insert(found, k, wire)):
                    yield longer

    def _may_start(self, host: FusedGraph, box: Box, legs: Legs) -> bool:
        """Whether a node with these legs is near enough to the boundary. A dot's root must be."""
        if not self._at_boundary:
            return True
        sides = [box.root] if type(box) is Dot and box.root is not None else [IN, OUT]
        return any(host.places[2 * w + 1 - side][0] == 0 for side in sides for w in legs[side])

    def _follow(self, found: _Embedding, end: int, far: Leg) -> Iterator[_Embedding]:
        """Yield each way to place the inner wire that starts at `end`, and the node at `far`."""
        (k, position), side = self._pattern.graph.places[end], end & 1
        near, far_box = found.image[k], self._nodes[far[0]].box
        box, legs, _ = found.host.nodes[near]
        twins = set()  # dots to which the wires are interchangeable
        for at in range(len(legs[side])) if type(box) is Dot else (position,):
            self._trials.spend(1)
            if (near, side, at) in found.legs:
                continue
            other = found.host.places[2 * legs[side][at] + 1 - side][0]
            if is_unordered(box) and is_unordered(found.host.nodes[other].box):
                if other in twins:
                    continue
                twins.add(other)
            stages: list[_Embedding | None] = [found]
            if far[0] not in found.image and self._may_conjure(found, far_box):
                stages.append(self._insert(found, far[0], legs[side][at]))
            for stage in filter(None, stages):
                if joined := self._join(stage, (near, side, at), end, far):
                    yield joined

    def _join(self, found: _Embedding, leg: Leg, end: int, far: Leg) -> _Embedding | None:
        """Return `found` with an inner wire at `leg`, if the host's wire there leads as it does."""
        (near, side, at), (k, far_side, position) = leg, far
        wire = found.host.nodes[near].legs[side][at]
        other, other_at = found.host.places[2 * wire + far_side]
        if found.image[k] != other if k in found.image else not self._may_take(found, k, other):
            return None
        if type(self._nodes[k].box) is not Dot and other_at != position:
            return None
        legs = {**found.legs, leg: end, (other, far_side, other_at): end ^ 1}
        return _Embedding(found.host, {**found.image, k: other}, legs, found.n_inserted)

    def _may_take(self, found: _Embedding, k: int, candidate: int) -> bool:
        """Whether node k may go to this node of the host. Only commutative dots can share one."""
        mine, theirs = self._nodes[k], found.host.nodes[candidate]
        if mine.box.skeleton != theirs.box.skeleton:
            return False
        if type(mine.box) is Strand and theirs.legs[IN]:
            return False
        return is_unordered(mine.box) or candidate not in found.image.values()

    def _may_conjure(self, found: _Embedding, box: Box) -> bool:
        return type(box) is Dot and box.has_unit and found.n_inserted < self._most_conjured

    def _insert(self, found: _Embedding, k: int, wire: int) -> _Embedding | None:
        """Return `found` with node k put on a free wire of its type, unless a dot there will do."""
        host, box = found.host, self._nodes[k].box
        (reader, position), (maker, _) = host.places[2 * wire + IN], host.places[2 * wire + OUT]
        if host.types[wire] != box.sources[0].base or (reader, IN, position) in found.legs:
            return None
        is_dot = type(box) is Dot
        if is_dot and box in (host.nodes[reader].box, host.nodes[maker].box):
            return None
        self._trials.spend(len(host.nodes) // 8)
        image = {**found.image, k: len(host.nodes)}
        return _Embedding(
            host.with_node_on(wire, box), image, found.legs, found.n_inserted + is_dot
        )

    def _complete(self, found: _Embedding) -> Iterator[Cut]:
        """Yield the cuts of a whole embedding: one for each way to unfuse the matched dots."""
        host, image = found.host, found.image
        sharing = defaultdict(list)  # by dot of the host, the pattern's dots there
        for k, node in image.items():
            if type(self._nodes[k].box) is Dot:
                sharing[node].append(k)
        n_conjured = sum(self._is_conjured(found, k) for dots in sharing.values() for k in dots)
        if n_conjured > self._most_conjured:
            return
        values = unify(
            ((self._nodes[k].box, host.nodes[image[k]].box) for k in image), self._variables
        )
        if values is None:
            return
        taken, groups = set(image.values()), list(sharing.items())
        rest = [node for k, node in enumerate(host.nodes) if k not in taken]
        matched = tuple(host.nodes[k] for k in sorted(taken))
        hole, n_empty = self._make_hole(found), self._padding - n_conjured

        def options(earlier: list[_Unfusing]) -> Iterator[_Unfusing]:
            allowed = n_empty - sum(each.n_empty for each in earlier)
            return self._unfuse(found, *groups[len(earlier)], allowed)

        for unfusings in backtrack(len(groups), options):
            if sum(each.n_empty for each in unfusings) == n_empty:
                self._trials.spend(len(rest) // 8)
                nodes = [*rest, *(node for each in unfusings for node in each.nodes), hole]
                context = FusedGraph(nodes, host.n_wires + self._pattern.graph.n_wires)
                if self._structure.is_compact or _is_convex(context, self._structure):
                    yield Cut(context, values, matched, self._padding)

    def _is_conjured(self, found: _Embedding, k: int) -> bool:
        """Whether the pattern's dot k was put on a wire, or is a unit drawn out of a larger dot."""
        node = found.image[k]
        if node >= len(self._host.nodes):
            return True
        return len(_ends_of(self._nodes[k])) == 1 and len(_ends_of(found.host.nodes[node])) > 1

    def _make_hole(self, found: _Embedding) -> Node:
        """Return the hole. A dot's slot gets a new wire, numbered after the host's wires."""
        host, places = found.host, self._pattern.graph.places

        def wire_at(end: int) -> int:
            k, position = places[end]
            if type(self._nodes[k].box) is Dot:
                return host.n_wires + (end >> 1)
            return host.nodes[found.image[k]].legs[end & 1][position]

        leaving, entering = self._nodes[0].legs
        ins = tuple([wire_at(2 * wire + IN) for wire in entering])
        return Node(self._pattern.hole, (ins, tuple([wire_at(2 * w + OUT) for w in leaving])))

    def _unfuse(
        self, found: _Embedding, node: int, dots: list[int], most_empty: int
    ) -> Iterator[_Unfusing]:
        """Yield each way to give the free legs of a host's dot to the slots of the `dots` there."""
        dot, legs, _ = found.host.nodes[node]
        assert type(dot) is Dot
        groups = self._group_slots(dot, dots)
        if groups is None:
            return
        free = [
            2 * wire + side
            for side in (IN, OUT)
            for at, wire in enumerate(legs[side])
            if (node, side, at) not in found.legs
        ]
        # Seen from the context, a slot is a leg on the other side.
        shift = 2 * found.host.n_wires
        groups = [[(slot + shift) ^ 1 for slot in group] for group in groups]
        if dot.is_ordered:
            shares = self._share_in_order(found, node, dots[0], groups)
        else:
            shares = self._share_freely(found.host, dot, groups, free, most_empty)
        for share in shares:
            n_empty = sum(len(ends) == 1 for ends in share)
            if n_empty <= (most_empty if dot.has_unit else 0):
                yield _Unfusing([_node_with_ends(dot, ends) for ends in share], n_empty)

    def _group_slots(self, dot: Dot, dots: list[int]) -> list[list[int]] | None:
        """Return the slots of each dot of the context, or None if `dots` cannot be joined there.

        Several dots of the pattern are joined by a slot of each, which must be its root if it has
        one. That group comes first, as does the root of a single dot.
        """
        own = [
            [end for end in _ends_of(self._nodes[k]) if end in self._pattern.slots] for k in dots
        ]
        for slots in own:
            slots.sort(key=lambda end: end & 1 != dot.root)
        if len(dots) == 1:
            return [[slot] for slot in own[0]]
        if not all(slots and dot.root in (None, slots[0] & 1) for slots in own):
            return None
        return [[slots[0] for slots in own], *([slot] for slots in own for slot in slots[1:])]

    def _share_freely(
        self, host: FusedGraph, dot: Dot, groups: list[list[int]], free: list[int], most_empty: int
    ) -> Iterator[list[list[int]]]:
        """Yield the ends of each dot of the context, for each way to share the `free` ends out."""

        def twin_key(end: int) -> tuple[int, int, int]:
            far = host.places[end ^ 1][0]
            return (
                (end & 1 != dot.root) + (end & 1),
                far,
                -1 if is_unordered(host.nodes[far].box) else end,
            )

        free = sorted(free, key=twin_key)
        keys = list(map(twin_key, free))
        if sum(len(group) == 1 for group in groups) - len(free) > most_empty:
            return

        def options(chosen: list[int]) -> Iterable[int]:
            self._trials.spend(len(groups))
            k = len(chosen)
            side = free[k] & 1
            if side == dot.root:  # which goes to the slot at the root, if the pattern has one
                return [0] if groups and groups[0][0] & 1 != side else []
            # Interchangeable legs take their slots in order, so that no share is made twice.
            first = chosen[-1] if k and keys[k] == keys[k - 1] else 0
            empty = [j for j, group in enumerate(groups) if len(group) == 1 and j not in chosen]
            is_tight = len(empty) - most_empty >= len(free) - k
            usable = [j for j in (empty if is_tight else range(len(groups))) if j >= first]
            # The first share fills each slot with a leg that runs its way.
            return sorted(usable, key=lambda j: (groups[j][0] & 1 == side, j not in empty))

        for chosen in backtrack(len(free), options):
            share = [list(group) for group in groups]
            for end, j in zip(free, chosen, strict=True):
                share[j].append(end)
            yield share

    def _share_in_order(
        self, found: _Embedding, node: int, k: int, groups: list[list[int]]
    ) -> Iterator[list[list[int]]]:
        """Do as `_share_freely` for a dot that is not commutative, whose legs keep their order."""
        dot, legs, _ = found.host.nodes[node]
        assert type(dot) is Dot and dot.root is not None
        side, shift = 1 - dot.root, 2 * found.host.n_wires
        branches = [2 * wire + side for wire in self._nodes[k].legs[side]]
        is_open = (node, dot.root, 0) not in found.legs
        # Legs before the first branch and after the last stay with the root, if it is a slot.
        places = [-1, *branches, -2] if is_open else branches
        inner = [found.legs.get((node, side, at)) for at in range(len(legs[side]))]
        for chosen in combinations_with_replacement(places, len(inner)):
            self._trials.spend(1)
            if not all(self._fits(place, end) for place, end in zip(chosen, inner, strict=True)):
                continue
            ends = defaultdict(list)
            for place, wire in zip(chosen, legs[side], strict=True):
                ends[place].append(2 * wire + side)
            share = [[(b + shift) ^ 1, *ends[b]] for b in branches if b in self._pattern.slots]
            if is_open:
                share.append([2 * legs[dot.root][0] + dot.root, *ends[-1], *groups[0], *ends[-2]])
            yield share

    def _fits(self, place: int, inner: int | None) -> bool:
        """Whether a leg may go to a branch: the inner one that took it, or else an open one."""
        if inner is not None:
            return place == inner
        return place < 0 or place in self._pattern.slots


def _looseness(node: Node) -> int:
    """Return 0 for a box, 1 for a dot and 2 for a bare wire."""
    if type(node.box) is Strand and node.legs[IN]:
        return 2
    return int(type(node.box) is Dot)


def _ends_of(node: Node) -> list[int]:
    return [2 * wire + side for side in (IN, OUT) for wire in node.legs[side]]


def _node_with_ends(dot: Dot, ends: Sequence[int]) -> Node:
    ins, outs = ([end >> 1 for end in ends if end & 1 == side] for side in (IN, OUT))
    return Node(dot, (tuple(ins), tuple(outs)))


def _is_convex(context: FusedGraph, structure: Structure) -> bool:
    """Whether every path from the hole back to it has a wire that can bend."""
    nodes = context.nodes
    readers = {wire: k for k, node in enumerate(nodes) for wire in node.legs[IN]}
    has_bends = any(dot.root is None for dot in structure.families)
    seen, pending = {0}, [len(nodes) - 1]
    for k in pending:
        for wire in nodes[k].legs[OUT]:
            if has_bends and structure.can_bend(context.types[wire]):
                continue
            if (reader := readers[wire]) == len(nodes) - 1:
                return False
            if reader not in seen:
                seen.add(reader)
                pending.append(reader)
    return True
