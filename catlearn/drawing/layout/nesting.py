"""What lies between the legs of a cup, a spider or a box, and so must be in a later column.

Follow the inner side of one leg of a cup. Where that wire ends beside another, turn back along the
other. If this leads to a node that has no inputs, the cup *encloses* that node. Go round it, and
carry on. This is the walk round a face by which Bertolazzi, Di Battista, Liotta and Mannino draw a
graph upwards. Caps, and the inputs of other nodes, are the mirror image.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, final

from catlearn.drawing.sheet import Link, Node, Sheet


class _End(NamedTuple):
    """One end of a link. At the edge of a sheet, `node` is None and `side` is that edge."""

    node: Node | None
    side: Sequence[Link]  # the link and its neighbours, from top to bottom
    port: int
    beyond: Sequence[Link]  # the links on the other side of the node


def order_by_nesting(sheet: Sheet) -> dict[Node, list[Node]]:
    """Return the nodes in an order to give them columns, each with what else must come before it.

    A node comes before what its outputs enclose, and after what its inputs do. Where wires must
    cross, these demands can run in a circle, and then some are dropped.
    """
    if not any(node.shapes_wires for node in sheet.nodes):
        return {node: [] for node in sheet.nodes}
    preceding = _find_enclosures(sheet)
    waiting: dict[Node, int] = {}
    followers: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in sheet.nodes:
        earlier = [link.source for link in node.incoming if link.source.kind != "input"]
        waiting[node] = len(earlier) + len(preceding[node])
        for each in earlier + preceding[node]:
            followers[each].append(node)
    ordered: dict[Node, list[Node]] = {}
    ready = [node for node in sheet.nodes if not waiting[node]]
    unplaced = (node for node in sheet.nodes if node not in ordered)
    # If no node is ready, the first that is left waits only for what encloses it or it encloses.
    while node_due := (ready.pop() if ready else next(unplaced, None)):
        ordered[node_due] = [each for each in preceding[node_due] if each in ordered]
        for follower in followers[node_due]:
            waiting[follower] -= 1
            if not waiting[follower] and follower not in ordered:
                ready.append(follower)
    return ordered


def _find_enclosures(sheet: Sheet) -> dict[Node, list[Node]]:
    """Return for each node those that it must follow: what it lies in, or what lies in it."""
    starts, ends = _ends_of_links(sheet)
    preceding: dict[Node, list[Node]] = {node: [] for node in sheet.nodes}
    for node in sheet.nodes:
        for inner in _Walk(ends, starts).between(node.outputs):
            preceding[inner].append(node)
        preceding[node] += _Walk(starts, ends).between(node.inputs)
    return {
        node: [each for each in dict.fromkeys(earlier) if each is not node]
        for node, earlier in preceding.items()
    }


def _ends_of_links(sheet: Sheet) -> tuple[dict[Link, _End], dict[Link, _End]]:
    """Return where each link starts, and where it ends."""
    entering = [link for node in sheet.inputs for link in node.outputs]
    leaving = [link for node in sheet.outputs for link in node.inputs]
    starts = {link: _End(None, entering, k, ()) for k, link in enumerate(entering)}
    ends = {link: _End(None, leaving, k, ()) for k, link in enumerate(leaving)}
    for node in sheet.nodes:
        inputs, outputs = node.incoming, node.outputs
        starts |= {link: _End(node, outputs, k, inputs) for k, link in enumerate(outputs)}
        ends |= {link: _End(node, inputs, k, outputs) for k, link in enumerate(inputs)}
    return starts, ends


@final
class _Walk(NamedTuple):
    """The ends of links, as seen from a node: those `far` from it, and those `near` it."""

    far: dict[Link, _End]
    near: dict[Link, _End]

    def between(self, legs: Sequence[Link]) -> Iterator[Node]:
        """Yield the nodes that are enclosed by two neighbours among `legs`."""
        for upper, lower in pairwise(legs):
            yield from self._along(upper, 1)
            yield from self._along(lower, -1)

    def _along(self, leg: Link, turn: int) -> Iterator[Node]:
        """Yield the nodes along the lower (`turn` is 1) or the upper (-1) side of `leg`."""
        while True:
            out = _follow(self.far, leg, turn)
            if not 0 <= out.port + turn < len(out.side):
                return
            back = _follow(self.near, out.side[out.port + turn], -turn)
            if back.node is None or 0 <= back.port - turn < len(back.side):
                return
            yield back.node
            leg = back.side[-1 if turn == 1 else 0]


def _follow(ends: dict[Link, _End], link: Link, turn: int) -> _End:
    """Keep to one side of `link` and past nodes, until there is a neighbour or no way on."""
    end = ends[link]
    while end.beyond and not 0 <= end.port + turn < len(end.side):
        end = ends[end.beyond[-1 if turn == 1 else 0]]
    return end
