"""Canonical labelling: an order of a fused graph's nodes that depends on the graph alone.

Nodes are coloured by their labels, and colours are *refined* until nodes of one colour have alike
neighbours. Those left without a colour of their own fall into *pieces*, which are ordered one by
one. In a single piece, each node of one colour is singled out in turn, and the least outcome is
kept. Two equal outcomes show a symmetry, which spares the other nodes that it relates (McKay).
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any, final

from catlearn.diagram.copies import family_of
from catlearn.diagram.equality import canonical_form
from catlearn.diagram.fusion.dots import COPIES
from catlearn.diagram.fusion.graph import FusedGraph, graph_of, list_wires
from catlearn.diagram.wiring import Nested, Wiring, memoised, trampoline

Neighbours = list[list[tuple[int, int]]]  # by node: the kind of each wire, and its far node
Record = tuple[Any, ...]


@final
class FusedForm:
    """A key that is equal for two fused graphs exactly when they are isomorphic.

    Attributes:
        order: The nodes, in the canonical order.
    """

    def __init__(self, graph: FusedGraph) -> None:
        wires = list_wires(graph, range(len(graph.nodes)))
        neighbours: Neighbours = [[] for _ in graph.nodes]
        width = len(wires) + 1
        for start, output, end, port in wires:
            kind = 2 * ((output + 1) * width + port + 1)
            neighbours[start].append((kind, end))
            neighbours[end].append((kind + 1, start))
        keys = {k: node.box.sort_key for k, node in enumerate(graph.nodes)}
        self.order = trampoline(_order_nodes(neighbours, keys))
        rank = dict(zip(self.order, range(len(keys)), strict=True))
        renumbered = [(rank[start], output, rank[end], port) for start, output, end, port in wires]
        self._record = tuple([graph.nodes[k].box for k in self.order]), tuple(sorted(renumbered))
        self._hash = hash(self._record)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FusedForm):
            return NotImplemented
        return self._hash == other._hash and self._record == other._record

    def __hash__(self) -> int:
        return self._hash

    def matching(self, other: FusedForm) -> dict[int, int]:
        """Return the node of an equal form that corresponds to each node of this one."""
        return dict(zip(self.order, other.order, strict=True))


@final
class _Colouring:
    """Some nodes, split into numbered *cells*. The numbers depend on the graph alone."""

    def __init__(self, neighbours: Neighbours, cells: list[set[int]]) -> None:
        self._neighbours, self.cells = neighbours, cells
        self.colours = {node: colour for colour, cell in enumerate(cells) for node in cell}

    def singling_out(self, node: int) -> _Colouring:
        """Return the refined colouring in which `node` has a colour of its own."""
        cells = [cell - {node} for cell in self.cells]
        finer = _Colouring(self._neighbours, [*cells, {node}])
        finer.refine([len(cells)])
        return finer

    def refine(self, changed: Iterable[int]) -> None:
        """Split cells by their wires into the cells `changed`, and so on until none splits."""
        queue, colours, cells = deque(changed), self.colours, self.cells
        waiting = set(queue)
        while queue and len(cells) < len(colours):
            waiting.remove(splitter := queue.popleft())
            wires = defaultdict(list)
            for node in cells[splitter]:
                for kind, far in self._neighbours[node]:
                    if far in colours and len(cells[colours[far]]) > 1:
                        wires[far].append(kind)
            groups: dict[int, dict[Record, list[int]]] = {}
            for node, kinds in wires.items():
                groups.setdefault(colours[node], {}).setdefault(tuple(sorted(kinds)), []).append(
                    node
                )
            for colour in sorted(groups):
                parts = self._split(colour, [group for _, group in sorted(groups[colour].items())])
                if colour not in waiting:  # the largest part tells nothing new (Hopcroft)
                    parts.remove(max(parts, key=lambda part: len(cells[part])))
                queue += (part for part in parts if part not in waiting)
                waiting.update(parts)

    def _split(self, colour: int, groups: list[list[int]]) -> list[int]:
        """Move `groups` out of a cell, and return the colours of all its parts."""
        if sum(map(len, groups)) == len(self.cells[colour]):
            del groups[0]
        parts = [colour]
        for group in groups:
            parts.append(len(self.cells))
            self.cells[colour].difference_update(group)
            self.cells.append(set(group))
            self.colours.update(dict.fromkeys(group, parts[-1]))
        return parts

    def pieces(self) -> list[list[int]]:
        """Return the connected groups of the nodes that share their colours."""
        unseen = {node for cell in self.cells if len(cell) > 1 for node in cell}
        found = []
        while unseen:
            piece = [unseen.pop()]
            for node in piece:
                for _, far in self._neighbours[node]:
                    if far in unseen:
                        unseen.remove(far)
                        piece.append(far)
            found.append(piece)
        return found

    def record(self, order: Sequence[int]) -> Record:
        """Return the colours of these nodes and the wires between them, by their positions."""
        rank = dict(zip(order, range(len(order)), strict=True))
        wires = [
            (rank[node], kind, rank[far])
            for node in order
            for kind, far in self._neighbours[node]
            if far in rank and kind % 2
        ]
        return tuple([self.colours[node] for node in order]), tuple(sorted(wires))


def _order_nodes(neighbours: Neighbours, keys: dict[int, Any]) -> Nested[list[int]]:
    """Return the canonical order of some nodes, which start with the colours `keys`."""
    cells = defaultdict(set)
    for node, key in keys.items():
        cells[key].add(node)
    colouring = _Colouring(neighbours, [cells[key] for key in sorted(cells)])
    colouring.refine(range(len(cells)))
    pieces = colouring.pieces()
    if len(pieces) == 1 and len(pieces[0]) == len(keys):
        return (yield _search(neighbours, colouring))
    return (yield _order_pieces(neighbours, colouring, pieces))


def _order_pieces(
    neighbours: Neighbours, colouring: _Colouring, pieces: list[list[int]]
) -> Nested[list[int]]:
    """Return the nodes that have colours of their own, and then each piece in order."""
    ordered = []
    for piece in pieces:
        if len(piece) > 1:
            piece = yield _order_nodes(neighbours, {k: colouring.colours[k] for k in piece})
        ordered.append(piece)
    ordered.sort(key=colouring.record)
    single = [node for cell in colouring.cells if len(cell) == 1 for node in cell]
    return single + [node for piece in ordered for node in piece]


def _search(neighbours: Neighbours, root: _Colouring) -> Nested[list[int]]:
    """Return the canonical order of one piece that refinement cannot take apart."""
    outcomes: dict[Record, tuple[list[int], list[int]]] = {}  # the path and the order
    symmetries: list[dict[int, int]] = []
    levels: list[tuple[_Colouring, list[int]]] = [(root, [])]  # with the nodes tried at each
    while levels:
        colouring, tried = levels[-1]
        path = [each[-1] for _, each in levels[:-1]]
        cell = min((cell for cell in colouring.cells if len(cell) > 1), key=len)
        usable = [each for each in symmetries if all(each[node] == node for node in path)]
        if not (untried := cell - _orbits_of(tried, usable)):
            levels.pop()
            continue
        tried.append(min(untried))
        path.append(tried[-1])
        finer = colouring.singling_out(tried[-1])
        if len(pieces := finer.pieces()) == 1:
            levels.append((finer, []))
            continue
        order = yield _order_pieces(neighbours, finer, pieces)
        record = root.record(order), tuple(map(order.index, path))
        other_path, other_order = outcomes.setdefault(record, (path, order))
        if other_order is not order:
            symmetries.append(dict(zip(other_order, order, strict=True)))
            # Everything below the place where the two paths part has been seen already.
            parting = next(k for k, node in enumerate(path) if node != other_path[k])
            del levels[parting + 1 :]
    return outcomes[min(outcomes)][1]


def _orbits_of(nodes: list[int], symmetries: list[dict[int, int]]) -> set[int]:
    """Return all that the symmetries take these nodes to."""
    reached, pending = set(nodes), list(nodes)
    for node in pending:
        images = {symmetry[node] for symmetry in symmetries} - reached
        reached |= images
        pending += images
    return reached


@memoised
def form_up_to_copies(wiring: Wiring, *, ordered_params: bool = True) -> Any:
    """Return a form that is equal for wirings that differ at most in how copies branch.

    Without `ordered_params` the order of the parameters does not count, and k is node ``1 + k``.
    """
    if not any(family_of(step.box) for step in wiring.flat.steps):
        return canonical_form(wiring, ordered_params=ordered_params)
    return FusedForm(graph_of(wiring, COPIES, None if ordered_params else [None] * wiring.n_params))
