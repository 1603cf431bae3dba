"""What lies inside each cup and cap. A bend needs a column of its own to go round its contents.

Follow the inner side of one leg of a cup. Where that wire ends beside another, turn back along the
other. If this leads to a node that has no inputs, the cup *encloses* that node. Go round it, and
carry on. This is the walk round a face by which Bertolazzi, Di Battista, Liotta and Mannino draw a
graph upwards. Caps are the mirror image.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, final

from catlearn.drawing.sheet import Link, Node, Sheet


class _End(NamedTuple):
    """One end of a link. At the edge of a sheet, `node` is None and the whole edge is its `side`."""

    node: Node | None
    side: Sequence[Link]  # the link and its neighbours, from top to bottom
    index: int
    beyond: Sequence[Link]  # the links on the other side of the node


def find_enclosures(sheet: Sheet) -> dict[Node, Node]:
    """Map each node that lies just inside a bend to that bend. Outer nodes come first.

    A spider with legs on one side only counts as a bend.
    """
    bends = [node for node in sheet.nodes if _is_bend(node)]
    if not bends:
        return {}
    starts, ends = _ends_of_links(sheet)
    around: dict[Node, Node] = {}
    for bend in bends:
        legs = bend.outputs or bend.inputs
        walk = _Walk(ends, starts) if bend.outputs else _Walk(starts, ends)
        for leg, turn in [(leg, 1) for leg in legs[:-1]] + [(leg, -1) for leg in legs[1:]]:
            for inner in walk.enclosed(leg, turn):
                # Where wires must cross, two bends can each seem to be inside the other.
                if inner not in around and inner not in _outwards(bend, around):
                    around[inner] = bend
    return dict(sorted(around.items(), key=lambda pair: len(_outwards(pair[0], around))))


def _is_bend(node: Node) -> bool:
    is_one_sided = not (node.incoming and node.outputs)
    return node.kind == "bend" or (node.is_spider and is_one_sided)


def _outwards(node: Node, around: dict[Node, Node]) -> list[Node]:
    """Return `node` and the bends around it, from the inside out."""
    chain = [node]
    while chain[-1] in around:
        chain.append(around[chain[-1]])
    return chain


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
    """The ends of links, as seen from a bend: those `far` from it, and those `near` it."""

    far: dict[Link, _End]
    near: dict[Link, _End]

    def enclosed(self, leg: Link, turn: int) -> Iterator[Node]:
        """Yield the nodes that are met along the lower (`turn` is 1) or upper (-1) side of `leg`."""
        while True:
            out = _follow(self.far, leg, turn)
            if not 0 <= out.index + turn < len(out.side):
                return
            back = _follow(self.near, out.side[out.index + turn], -turn)
            if back.node is None or 0 <= back.index - turn < len(back.side):
                return
            yield back.node
            leg = back.side[-1 if turn == 1 else 0]


def _follow(ends: dict[Link, _End], link: Link, turn: int) -> _End:
    """Keep to one side of `link` and past nodes, until there is a neighbour or no way on."""
    end = ends[link]
    while end.beyond and not 0 <= end.index + turn < len(end.side):
        end = ends[end.beyond[-1 if turn == 1 else 0]]
    return end
