"""Finding a pattern in a hypergraph.

An occurrence must be convex: no wire leaves it and comes back. Exactly then the diagram is the
pattern in some context, modulo the symmetric monoidal laws (Bonchi, Gadducci, Kissinger, Sobociński
and Zanasi). Ports are ordered, so one box fixes a whole connected piece of the pattern. The
exception is a copy, which stands for any part of a tree of copies, with its branches in any order.
The arguments of boxes are left for the caller to compare.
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

# A trial tests one box of the pattern at one box of the diagram. The limit grows with the diagram.
MAX_TRIALS = 2_000_000
TRIALS_PER_BOX = 200

T = TypeVar("T")


class _Link(NamedTuple):
    """A wire of the pattern, from an output of the step `producer` to a port of `consumer`."""

    producer: int
    output: int
    consumer: int
    port: int


class _Placement(NamedTuple):
    """A step of the pattern to place next, with its links to the steps placed before it."""

    step: int
    links: list[_Link]  # empty if the step starts a connected piece


@final
class Pattern:
    """A wiring prepared for the search, with each tree of copies as one step.

    Attributes:
        fused: The flat wiring, with each tree of copies as one copy.
        labels: For each step, the label that a vertex must have to match it.
        producers: For each wire that a step makes, that step and the position of the output.
        consumers: For each wire that a step reads, that step and the position of the port.
        bare: The sources that go straight to an output, through no box.
        is_always_convex: Whether every occurrence is convex, so that none needs the check.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.fused = fuse_copies(wiring.flat)
        steps = self.fused.steps
        self.is_copy = [bool(family_of(step.box)) for step in steps]
        self.labels = [family_of(step.box) or step.box.skeleton for step in steps]
        self.has_args = any(step.box.skeleton is not step.box for step in steps)
        self.by_label: defaultdict[Hashable, list[int]] = defaultdict(list)
        self.producers: dict[int, tuple[int, int]] = {}
        self.consumers: dict[int, tuple[int, int]] = {}
        for k, step in enumerate(steps):
            self.by_label[self.labels[k]].append(k)
            self.producers.update((wire, (k, j)) for j, wire in enumerate(step.targets))
            self.consumers.update((wire, (k, j)) for j, wire in enumerate(step.sources))
        self.bare = [wire for wire in range(self.fused.n_sources) if wire not in self.consumers]
        self._links: list[list[_Link]] = [[] for _ in steps]
        for wire in self.producers.keys() & self.consumers.keys():
            link = _Link(*self.producers[wire], *self.consumers[wire])
            self._links[link.producer].append(link)
            self._links[link.consumer].append(link)
        self._plans: dict[int, list[_Placement]] = {}
        # A wire that left such a pattern and came back would close a cycle.
        self.is_always_convex = _is_fully_connected(self.fused)

    def plan(self, first: int) -> list[_Placement]:
        """Return the order in which to place the steps: breadth first, from the step `first`."""
        if first not in self._plans:
            placed: dict[int, _Placement] = {}
            for start in chain([first] if self.labels else [], range(len(self.labels))):
                self._plan_piece(start, placed)
            self._plans[first] = list(placed.values())
        return self._plans[first]

    def _plan_piece(self, start: int, placed: dict[int, _Placement]) -> None:
        """Add the connected piece that holds the step `start` to `placed`."""
        pending = [start]
        for step in pending:
            if step in placed:
                continue
            links = []
            for link in self._links[step]:
                neighbour = link.consumer if link.producer == step else link.producer
                if neighbour in placed:
                    links.append(link)
                else:
                    pending.append(neighbour)
            placed[step] = _Placement(step, links)


def _is_fully_connected(wiring: Wiring) -> bool:
    """Whether every source leads to every output."""
    reach = [1 << wire for wire in range(wiring.n_sources)]  # by wire, a bit for each source
    for _, sources, targets in wiring.steps:
        bits = 0
        for wire in sources:
            bits |= reach[wire]
        reach += [bits] * len(targets)
    all_sources = (1 << wiring.n_sources) - 1
    return all(reach[wire] == all_sources for wire in wiring.outputs)


@memoised
def pattern_of(wiring: Wiring) -> Pattern:
    """Return `wiring` prepared for the search."""
    return Pattern(wiring)


@final
class Matcher:
    """A search of one hypergraph. Do not resume an iterator once the graph has been rewritten."""

    def __init__(self, graph: Hypergraph) -> None:
        self._graph = graph
        self.trials = Trials(len(graph.vertices))

    def occurrences(self, pattern: Pattern, *, convex: bool = True) -> Iterator[Occurrence]:
        """Yield each occurrence once, in the order of the diagram."""
        if not self.has_boxes_of(pattern):
            return
        seen = set()
        for found in self._search(pattern, 0, None, convex):
            boxes = found.vertices if pattern.has_args else frozenset(found.vertices)
            key = boxes, found.sources, found.outputs
            if key not in seen:
                seen.add(key)
                yield found

    def has_boxes_of(self, pattern: Pattern) -> bool:
        """Whether every box of `pattern` is somewhere in the graph."""
        return all(self._graph.by_label.get(label) for label in pattern.by_label)

    def with_step_at(self, pattern: Pattern, step: int, vertex: Vertex) -> Iterator[Occurrence]:
        """Yield the convex occurrences that have this step at `vertex`."""
        start = self._graph.root(vertex) if pattern.is_copy[step] else vertex
        return self._search(pattern, step, start, True)

    def _search(
        self, pattern: Pattern, first: int, start: Vertex | None, convex: bool
    ) -> Iterator[Occurrence]:
        for image in self._embeddings(pattern, first, start):
            for found in self._completions(pattern, image):
                if not convex or pattern.is_always_convex or self._is_convex(pattern, found):
                    yield found

    def _embeddings(
        self, pattern: Pattern, first: int, start: Vertex | None
    ) -> Iterator[dict[int, Vertex]]:
        """Yield each way to give every step a vertex, with the step `first` at `start` if given.

        The same dict is yielded each time, with new contents.
        """
        plan, is_copy = pattern.plan(first), pattern.is_copy
        image: dict[int, Vertex] = {}

        def options(placed: list[Vertex]) -> Iterator[Vertex]:
            step, links = plan[len(placed)]
            candidates: Iterable[Vertex | None]
            if start and step == first:
                candidates = [start]
            else:
                candidates = self._candidates(pattern, image, step, links)
            for vertex in candidates:
                self.trials.spend(1)
                if vertex and vertex.label == pattern.labels[step]:
                    image[step] = vertex
                    if not self._has_links(pattern, image, links):
                        continue
                    if is_copy[step] or vertex not in placed:  # copies may share one tree
                        yield vertex

        return (image for _ in backtrack(len(plan), options))

    def _candidates(
        self, pattern: Pattern, image: dict[int, Vertex], step: int, links: list[_Link]
    ) -> Iterable[Vertex | None]:
        """Return the vertices at the end of the first link, or else all with the step's label."""
        graph = self._graph
        if not links:
            labelled = graph.by_label.get(pattern.labels[step], ())
            if pattern.is_copy[step]:
                return (vertex for vertex in labelled if graph.root(vertex) is vertex)
            return labelled
        producer, output, consumer, port = links[0]
        if producer == step:
            return [self._producer_for(pattern, step, image[consumer].sources[port])]
        if pattern.is_copy[producer]:
            _, leaves = graph.tree(image[producer])
            return dict.fromkeys(graph.consumers[leaf] for leaf in leaves)
        return [graph.consumers[image[producer].targets[output]]]

    def _producer_for(self, pattern: Pattern, step: int, wire: int) -> Vertex | None:
        """Return the vertex that makes `wire`, or the root of its tree if `step` is such a copy."""
        vertex = self._graph.producers[wire]
        if vertex and pattern.is_copy[step] and vertex.label == pattern.labels[step]:
            return self._graph.root(vertex)
        return vertex

    def _has_links(self, pattern: Pattern, image: dict[int, Vertex], links: list[_Link]) -> bool:
        """Whether the graph has a wire for each of these links between the placed steps."""
        for producer, output, consumer, port in links:
            wire = image[consumer].sources[port]
            if pattern.is_copy[producer]:
                if self._producer_for(pattern, producer, wire) is not image[producer]:
                    return False
            elif image[producer].targets[output] != wire:
                return False
        return True

    def _completions(self, pattern: Pattern, image: dict[int, Vertex]) -> Iterator[Occurrence]:
        """Yield each occurrence that has its steps at the vertices `image`.

        What is left to choose is the leaves for each branch of a copy, and then a wire of the
        graph for each bare wire.
        """
        vertices = tuple(image[step] for step in range(len(image)))
        # By wire of the pattern: the graph's wire where it is read, and its wires where it is made.
        read = {wire: image[k].sources[port] for wire, (k, port) in pattern.consumers.items()}
        made: dict[int, tuple[int, ...]] = {
            wire: (image[k].targets[output],)
            for wire, (k, output) in pattern.producers.items()
            if not pattern.is_copy[k]
        }
        copies_at = defaultdict(list)
        for step, vertex in enumerate(vertices):
            if pattern.is_copy[step]:
                copies_at[vertex].append(step)
        roots = list(copies_at)
        forks: dict[Vertex, Fork] = {}

        # Each of these records a choice in the dicts above, and yields once for each choice.
        def choose_leaves(root: Vertex) -> Iterator[None]:
            for fork, leaves in self._leaf_assignments(pattern, root, copies_at[root], read):
                forks[root] = fork
                made.update(leaves)
                yield None

        def choose_bare_wire(k: int) -> Iterator[None]:
            bare = pattern.bare[k]
            taken = {read[wire] for wire in chain(pattern.consumers, pattern.bare[:k])}
            taken.update(
                *(made[wire] for wire in pattern.producers if wire not in pattern.consumers)
            )
            taken.update(copy.sources[0] for root in roots for copy in self._graph.tree(root)[0])
            for wire in self._graph.wires_of_type(pattern.fused.types[bare]):
                self.trials.spend(1)
                if wire not in taken:
                    read[bare], made[bare] = wire, (wire,)
                    yield None

        def options(chosen: list[None]) -> Iterator[None]:
            k = len(chosen)
            return choose_leaves(roots[k]) if k < len(roots) else choose_bare_wire(k - len(roots))

        for _ in backtrack(len(roots) + len(pattern.bare), options):
            sources = tuple(read[wire] for wire in range(pattern.fused.n_sources))
            outputs = tuple(made[wire] for wire in pattern.fused.outputs)
            yield Occurrence(vertices, sources, outputs, tuple(forks.values()))

    def _leaf_assignments(
        self, pattern: Pattern, root: Vertex, copies: list[int], read: dict[int, int]
    ) -> Iterator[tuple[Fork, dict[int, tuple[int, ...]]]]:
        """Yield each way to assign the leaves of the tree at `root` to the branches of `copies`.

        A branch that the pattern reads has its leaf already, in `read`. Each other branch is an
        output of the pattern, and needs one or more of the free leaves. An assignment is given as
        the `Fork` that is left of the tree, and the leaves of each such open branch.
        """
        steps = [pattern.fused.steps[k] for k in copies]
        is_fed_from_outside = all(step.sources[0] not in pattern.producers for step in steps)
        if len(steps) > 1 and not is_fed_from_outside:
            return
        source_of = {branch: step.sources[0] for step in steps for branch in step.targets}
        fixed = {read[branch]: branch for branch in source_of if branch in pattern.consumers}
        open_branches = [branch for branch in source_of if branch not in pattern.consumers]
        _, leaves = self._graph.tree(root)
        free = [leaf for leaf in leaves if leaf not in fixed]
        if len(free) < len(open_branches):
            return
        choices: list[int | None] = list(open_branches)
        if is_fed_from_outside:
            choices.append(None)  # the leaf is copied off before the pattern starts
        preferred = self._assignment_as_written(root, list(source_of))
        if len(free) == len(open_branches):
            preferred.update(zip(free, open_branches, strict=True))

        def options(chosen: list[int | None]) -> list[int | None]:
            self.trials.spend(len(choices))
            empty: list[int | None] = [branch for branch in open_branches if branch not in chosen]
            # With no leaf to spare, this one must go to a branch that has none yet.
            possible = empty if len(empty) == len(free) - len(chosen) else choices
            favourite = preferred.get(free[len(chosen)])
            return sorted(possible, key=lambda branch: branch != favourite)

        for chosen in backtrack(len(free), options):
            branch_of = fixed | dict(zip(free, chosen, strict=True))
            remaining: dict[int, None] = {}
            if is_fed_from_outside:
                for leaf in leaves:
                    branch = branch_of[leaf]
                    remaining[leaf if branch is None else ~source_of[branch]] = None
            assigned = {
                branch: tuple(leaf for leaf in free if branch_of[leaf] == branch)
                for branch in open_branches
            }
            yield Fork(root, tuple(remaining)), assigned

    def _assignment_as_written(self, root: Vertex, branches: list[int]) -> dict[int, int]:
        """Return the branch to try first for each leaf: that of the root's branch above it."""
        graph, branch_of = self._graph, dict[int, int]()
        if len(branches) == len(root.targets):
            for wire, branch in zip(root.targets, branches, strict=True):
                consumer = graph.consumers[wire]
                below = (
                    graph.tree(consumer)[1] if consumer and consumer.label == root.label else [wire]
                )
                branch_of.update(dict.fromkeys(below, branch))
        return branch_of

    def _is_convex(self, pattern: Pattern, found: Occurrence) -> bool:
        """Whether no path leads from an output of the occurrence back to one of its sources."""
        graph, entries = self._graph, set(found.sources)
        bare = {found.sources[wire] for wire in pattern.bare}
        pending = list(chain(*found.outputs))
        if not entries.isdisjoint(set(pending) - bare):
            return False
        highest, seen = graph.level_of(entries), set[Vertex]()
        for wire in pending:
            consumer = graph.consumers[wire]
            if consumer and consumer.level <= highest and consumer not in seen:
                if not entries.isdisjoint(consumer.targets):
                    self.trials.spend(len(seen))
                    return False
                seen.add(consumer)
                pending += consumer.targets
        self.trials.spend(len(seen))
        return True


@final
class Trials:
    """The work that a search of a diagram with this many boxes may still do."""

    def __init__(self, boxes: int) -> None:
        self._limit = self._left = MAX_TRIALS + TRIALS_PER_BOX * boxes

    def spend(self, trials: int) -> None:
        """Count some trials, and raise `LimitError` once there have been too many."""
        self._left -= trials
        if self._left < 0:
            raise LimitError(
                f"Matching stops after {self._limit:,} trials. A pattern in several pieces, or one "
                "with a copy, can fit in very many ways: rewrite a part of the diagram, or use a "
                "connected pattern."
            )

    def allow(self, boxes: int) -> None:
        """Add to the limit for boxes that a rewrite has made."""
        self._limit += TRIALS_PER_BOX * boxes
        self._left += TRIALS_PER_BOX * boxes


def backtrack(length: int, options: Callable[[list[T]], Iterable[T]]) -> Iterator[list[T]]:
    """Yield every list of this length in which each entry is among ``options(earlier entries)``.

    The same list is yielded each time, with new contents.
    """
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
