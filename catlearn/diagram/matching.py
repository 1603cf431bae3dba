"""Finding a pattern in a hypergraph.

An occurrence must be convex: no wire leaves it and comes back. Exactly then the diagram is the
pattern in some context, modulo the symmetric monoidal laws (Bonchi, Gadducci, Kissinger, Sobociński
and Zanasi). Ports are ordered, so one box fixes a whole connected piece of the pattern. The
exception is a copy, which stands for any part of a tree of copies, with its branches in any order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeVar, final

from catlearn.diagram.copies import family_of, fuse_copies
from catlearn.diagram.graph import Vertex
from catlearn.diagram.hypergraph import Fork, Hypergraph, Occurrence
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import LimitError

# Of a box of the pattern at a box of the diagram. A larger diagram adds so many for each box.
MAX_TRIALS = 2_000_000
TRIALS_PER_BOX = 200

T = TypeVar("T")


class _Joint(NamedTuple):
    """A wire between two steps of the pattern."""

    maker: int
    output: int
    user: int
    port: int


class _Move(NamedTuple):
    step: int
    joints: list[_Joint]  # to the steps before it. With none, it starts a connected piece.


@final
class Pattern:
    """A wiring prepared for the search, with each tree of copies as one step."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.fused, self.homes = fuse_copies(wiring.flat)
        steps, n_sources = self.fused.steps, self.fused.n_sources
        self.is_copy = [bool(family_of(step.box)) for step in steps]
        self.labels = [family_of(step.box) or step.box for step in steps]
        self.by_label: defaultdict[Hashable, list[int]] = defaultdict(list)
        for k, label in enumerate(self.labels):
            self.by_label[label].append(k)
        self.makers = {
            w: (k, j) for k, step in enumerate(steps) for j, w in enumerate(step.targets)
        }
        self.users = {w: (k, j) for k, step in enumerate(steps) for j, w in enumerate(step.sources)}
        self.bare = [wire for wire in range(n_sources) if wire not in self.users]
        self._joints: list[list[_Joint]] = [[] for _ in steps]
        for wire in self.makers.keys() & self.users.keys():
            joint = _Joint(*self.makers[wire], *self.users[wire])
            self._joints[joint.maker].append(joint)
            self._joints[joint.user].append(joint)
        self._plans: dict[int, list[_Move]] = {}

        # If every source leads to every output, a wire that came back would close a circle.
        reach = [1 << wire for wire in range(n_sources)]
        for _, sources, targets in steps:
            bits = 0
            for wire in sources:
                bits |= reach[wire]
            reach += [bits] * len(targets)
        self.is_always_convex = all(reach[w] + 1 == 1 << n_sources for w in self.fused.outputs)

    def plan(self, first: int) -> list[_Move]:
        """The order in which to place the steps."""
        if first not in self._plans:
            moves: dict[int, _Move] = {}
            for start in chain([first] if self.labels else [], range(len(self.labels))):
                pending = [start]
                for step in pending:
                    if step not in moves:
                        ends = [(j.maker + j.user - step, j) for j in self._joints[step]]
                        moves[step] = _Move(step, [j for other, j in ends if other in moves])
                        pending += (other for other, _ in ends if other not in moves)
            self._plans[first] = list(moves.values())
        return self._plans[first]


@memoised
def pattern_of(wiring: Wiring) -> Pattern:
    return Pattern(wiring)


@final
class Matcher:
    """Searches one hypergraph. A search must not be resumed once the graph has been rewritten."""

    def __init__(self, graph: Hypergraph) -> None:
        self._graph = graph
        self._limit = self._trials = MAX_TRIALS + TRIALS_PER_BOX * len(graph.vertices)

    def occurrences(self, pattern: Pattern, *, convex: bool = True) -> Iterator[Occurrence]:
        """Each occurrence once, in the order of the diagram."""
        if not self.has_boxes_of(pattern):
            return
        seen = set()
        for found in self._search(pattern, 0, None, convex):
            key = frozenset(found.vertices), found.sources, found.outputs
            if key not in seen:
                seen.add(key)
                yield found

    def has_boxes_of(self, pattern: Pattern) -> bool:
        return all(self._graph.by_label.get(label) for label in pattern.by_label)

    def with_step_at(self, pattern: Pattern, step: int, vertex: Vertex) -> Occurrence | None:
        start = self._graph.root(vertex) if pattern.is_copy[step] else vertex
        return next(self._search(pattern, step, start, True), None)

    def _search(
        self, pattern: Pattern, first: int, start: Vertex | None, convex: bool
    ) -> Iterator[Occurrence]:
        for image in self._embeddings(pattern, first, start):
            for found in self._with_boundary(pattern, image):
                if not convex or pattern.is_always_convex or self._is_convex(pattern, found):
                    yield found

    def _embeddings(
        self, pattern: Pattern, first: int, start: Vertex | None
    ) -> Iterator[dict[int, Vertex]]:
        graph, plan, is_copy = self._graph, pattern.plan(first), pattern.is_copy
        image: dict[int, Vertex] = {}

        def candidates(step: int, joints: list[_Joint]) -> Iterable[Vertex | None]:
            if not joints:
                if start and step == first:
                    return [start]
                every = graph.by_label.get(pattern.labels[step], ())
                return (v for v in every if graph.root(v) is v) if is_copy[step] else every
            maker, output, user, port = joints[0]
            if maker == step:
                return [feeder(step, image[user].sources[port])]
            if is_copy[maker]:
                return dict.fromkeys(graph.consumers[leaf] for leaf in graph.tree(image[maker])[1])
            return [graph.consumers[image[maker].targets[output]]]

        def feeder(step: int, wire: int) -> Vertex | None:
            maker = graph.producers[wire]
            if maker and is_copy[step] and maker.label == pattern.labels[step]:
                return graph.root(maker)
            return maker

        def holds(joint: _Joint) -> bool:
            maker, output, user, port = joint
            wire = image[user].sources[port]
            if is_copy[maker]:
                return feeder(maker, wire) is image[maker]
            return image[maker].targets[output] == wire

        def options(placed: list[Vertex]) -> Iterator[Vertex]:
            step, joints = plan[len(placed)]
            for vertex in candidates(step, joints):
                self._spend(1)
                if vertex and vertex.label == pattern.labels[step]:
                    image[step] = vertex
                    if all(map(holds, joints)) and (is_copy[step] or vertex not in placed):
                        yield vertex

        return (image for _ in _sequences(len(plan), options))

    def _with_boundary(self, pattern: Pattern, image: dict[int, Vertex]) -> Iterator[Occurrence]:
        """Choose what the boxes leave open: the wires for bare ones, and the branches of copies."""
        graph, wiring = self._graph, pattern.fused
        vertices = tuple(image[step] for step in range(len(image)))
        wires = {w: image[k].sources[j] for w, (k, j) in pattern.users.items()}
        groups: dict[int, tuple[int, ...]] = {
            w: (image[k].targets[j],)
            for w, (k, j) in pattern.makers.items()
            if not pattern.is_copy[k]
        }
        sharing = defaultdict(list)
        for step, vertex in enumerate(vertices):
            if pattern.is_copy[step]:
                sharing[vertex].append(step)
        roots, forks = list(sharing), dict[Vertex, Fork]()

        def options(chosen: list[None]) -> Iterator[None]:
            if len(chosen) < len(roots):
                root = roots[len(chosen)]
                for fork, dealt in self._dealings(pattern, root, sharing[root], wires):
                    forks[root] = fork
                    groups.update(dealt)
                    yield None
                return
            bare = pattern.bare[len(chosen) - len(roots)]
            taken = {
                wires[w] for w in pattern.users.keys() | pattern.bare[: pattern.bare.index(bare)]
            }
            taken.update(*(groups[w] for w in pattern.makers if w not in pattern.users))
            taken.update(copy.sources[0] for root in roots for copy in graph.tree(root)[0])
            for wire in graph.wires_of_type(wiring.types[bare]):
                self._spend(1)
                if wire not in taken:
                    wires[bare], groups[bare] = wire, (wire,)
                    yield None

        for _ in _sequences(len(roots) + len(pattern.bare), options):
            sources = tuple(wires[wire] for wire in range(wiring.n_sources))
            outputs = tuple(groups[wire] for wire in wiring.outputs)
            yield Occurrence(vertices, sources, outputs, tuple(forks.values()))

    def _dealings(
        self, pattern: Pattern, root: Vertex, copies: list[int], wires: dict[int, int]
    ) -> Iterator[tuple[Fork, dict[int, tuple[int, ...]]]]:
        """Each way to deal a tree's leaves to the branches of the pattern's `copies` there."""
        steps = [pattern.fused.steps[k] for k in copies]
        is_fed_from_outside = all(step.sources[0] not in pattern.makers for step in steps)
        if len(steps) > 1 and not is_fed_from_outside:
            return
        owners = {branch: step.sources[0] for step in steps for branch in step.targets}
        fixed = {wires[branch]: branch for branch in owners if branch in pattern.users}
        leaves = self._graph.tree(root)[1]
        free = [leaf for leaf in leaves if leaf not in fixed]
        needed = [branch for branch in owners if branch not in pattern.users]
        # None leaves a leaf out, so that it is copied off before the pattern starts.
        branches: list[int | None] = [*needed, *([None] if is_fed_from_outside else [])]
        written = self._as_written(root, list(owners)) | dict(
            zip(free, needed, strict=False) if len(free) == len(needed) else ()
        )

        def options(chosen: list[int | None]) -> list[int | None]:
            self._spend(len(branches))
            empty: list[int | None] = [branch for branch in needed if branch not in chosen]
            possible = empty if len(empty) == len(free) - len(chosen) else branches
            return sorted(possible, key=lambda branch: branch != written.get(free[len(chosen)]))

        for chosen in _sequences(len(free), options) if len(free) >= len(needed) else ():
            dealt = fixed | dict(zip(free, chosen, strict=True))
            ahead = (leaf if (b := dealt[leaf]) is None else ~owners[b] for leaf in leaves)
            fork = Fork(root, tuple(dict.fromkeys(ahead)) if is_fed_from_outside else ())
            yield fork, {b: tuple(leaf for leaf in free if dealt[leaf] == b) for b in needed}

    def _as_written(self, root: Vertex, branches: list[int]) -> dict[int, int]:
        """The dealing to try first: to each branch, the leaves below the root's branch there."""
        graph, dealt = self._graph, dict[int, int]()
        if len(branches) == len(root.targets):
            for wire, branch in zip(root.targets, branches, strict=True):
                user = graph.consumers[wire]
                below = graph.tree(user)[1] if user and user.label == root.label else [wire]
                dealt.update(dict.fromkeys(below, branch))
        return dealt

    def _is_convex(self, pattern: Pattern, found: Occurrence) -> bool:
        graph, entries = self._graph, set(found.sources)
        bare = {found.sources[wire] for wire in pattern.bare}
        pending = list(chain(*found.outputs))
        if not entries.isdisjoint(set(pending) - bare):
            return False
        highest, seen = graph.level_of(entries), set[Vertex]()
        for wire in pending:
            user = graph.consumers[wire]
            if user and user.level <= highest and user not in seen:
                if not entries.isdisjoint(user.targets):
                    self._spend(len(seen))
                    return False
                seen.add(user)
                pending += user.targets
        self._spend(len(seen))
        return True

    def _spend(self, trials: int) -> None:
        self._trials -= trials
        if self._trials < 0:
            raise LimitError(
                f"Matching stops after {self._limit:,} trials. A pattern in several pieces, or one "
                "with a copy, can fit in very many ways: rewrite a part of the diagram, or use a "
                "connected pattern."
            )

    def allow(self, boxes: int) -> None:
        """Add to the limit for boxes that a rewrite has made."""
        self._limit += TRIALS_PER_BOX * boxes
        self._trials += TRIALS_PER_BOX * boxes


def _sequences(length: int, options: Callable[[list[T]], Iterable[T]]) -> Iterator[list[T]]:
    """Backtracking: every list in which each entry is among the `options` after those before it."""
    chosen: list[T] = []
    if not length:
        yield chosen
        return
    pending = [iter(options(chosen))]
    while pending:
        del chosen[len(pending) - 1 :]
        for choice in pending[-1]:
            chosen.append(choice)
            if len(chosen) == length:
                yield chosen
            else:
                pending.append(iter(options(chosen)))
            break
        else:
            pending.pop()
