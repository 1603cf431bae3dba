"""Dependencies between boxes: which one makes a wire, which are needed, and in what order.

These functions take any *nodes*: things that read the wires `sources` and make the wires
`targets`, such as the steps of a wiring and the vertices of a graph.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol, TypeVar, final


class Node(Protocol):
    @property
    def sources(self) -> Sequence[int]: ...

    @property
    def targets(self) -> Sequence[int]: ...


N = TypeVar("N", bound=Node)


@final
class CycleError(Exception):
    """Some nodes have no order. Each node of `cycle` feeds the one before it."""

    def __init__(self, cycle: list[Any]) -> None:
        super().__init__(cycle)
        self.cycle = cycle


def producer_positions(nodes: Iterable[Node]) -> dict[int, int]:
    """Return, for each wire that one of `nodes` makes, the position of that node."""
    return {wire: k for k, node in enumerate(nodes) for wire in node.targets}


def live_nodes(in_order: Sequence[N], outputs: Iterable[int]) -> list[N]:
    """Return the nodes that `outputs` depend on. A wire may be read any number of times."""
    needed = set(outputs)
    live = []
    for node in reversed(in_order):
        if not needed.isdisjoint(node.targets):
            needed.update(node.sources)
            live.append(node)
    return live[::-1]


def sort_topologically(nodes: Sequence[N]) -> list[N]:
    """Return `nodes` in the order given, but with each preceded by those that feed it.

    Raises:
        CycleError: There is no such order.
    """
    producers = producer_positions(nodes)
    done: dict[int, None] = {}
    for start, node in enumerate(nodes):
        if start in done:
            continue
        # A depth-first search, with the sources that each node on the path has yet to visit.
        path = {start: iter(node.sources)}
        while path:
            for wire in path[next(reversed(path))]:
                producer = producers.get(wire)
                if producer in path:
                    trail = list(path)
                    raise CycleError([nodes[k] for k in trail[trail.index(producer) :]])
                if producer is not None and producer not in done:
                    path[producer] = iter(nodes[producer].sources)
                    break
            else:
                finished, _ = path.popitem()
                done[finished] = None
    return [nodes[k] for k in done]


def sort_into_runs(nodes: Sequence[Node], owners: Sequence[Hashable]) -> list[list[int]]:
    """Order the positions of `nodes` so that those of one owner form a single run, if they can.

    ``owners[k]`` owns ``nodes[k]``. Where a wire leaves an owner's nodes and comes back, that
    owner has more than one run. Otherwise the runs keep the order of their first nodes.
    """
    return _RunScheduler(nodes, owners).runs()


@final
class _RunScheduler:
    """Kahn's algorithm, which stays with one owner for as long as it has a node that is ready."""

    def __init__(self, nodes: Sequence[Node], owners: Sequence[Hashable]) -> None:
        self._owners = owners
        self._consumers: list[list[int]] = [[] for _ in nodes]
        self._waiting = [0] * len(nodes)  # for each node, its sources that are not made yet
        self._foreign: Counter[Hashable] = Counter()  # likewise for an owner, from other owners
        producers = producer_positions(nodes)
        for k, node in enumerate(nodes):
            for wire in node.sources:
                if (producer := producers.get(wire)) is not None:
                    self._consumers[producer].append(k)
                    self._waiting[k] += 1
                    if owners[producer] != owners[k]:
                        self._foreign[owners[k]] += 1
        self._ready: defaultdict[Hashable, list[int]] = defaultdict(list)  # a heap for each owner
        self._queue: list[tuple[bool, int]] = []  # owners that can finish first, then the earliest

    def runs(self) -> list[list[int]]:
        for k, count in enumerate(self._waiting):
            if not count:
                self._release(k)
        runs = []
        while self._queue:
            _, first = heapq.heappop(self._queue)
            ready = self._ready[self._owners[first]]
            if not ready or ready[0] != first:  # the entry is out of date
                continue
            run = []
            while ready:
                run.append(heapq.heappop(ready))
                self._finish(run[-1])
            runs.append(run)
        return runs

    def _release(self, k: int) -> None:
        owner = self._owners[k]
        heapq.heappush(self._ready[owner], k)
        heapq.heappush(self._queue, (self._foreign[owner] > 0, self._ready[owner][0]))

    def _finish(self, k: int) -> None:
        for consumer in self._consumers[k]:
            owner = self._owners[consumer]
            is_foreign = owner != self._owners[k]
            self._waiting[consumer] -= 1
            if is_foreign:
                self._foreign[owner] -= 1
            if not self._waiting[consumer]:
                self._release(consumer)
            elif is_foreign and not self._foreign[owner] and self._ready[owner]:
                heapq.heappush(self._queue, (False, self._ready[owner][0]))
