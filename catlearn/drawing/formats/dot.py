"""A sheet as a Graphviz graph: boxes with ports, and a cluster for each frame.

The graph has no positions. Unlike the other formats, it is laid out and drawn by Graphviz alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from itertools import count, pairwise
from typing import final

import graphviz

from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Nested, trampoline
from catlearn.drawing.formats.digraph import Digraph
from catlearn.drawing.layout.labels import lines_of, split_label
from catlearn.drawing.layout.mathematics import typeset_formula
from catlearn.drawing.layout.scene_builder import dot_colour, fill_of
from catlearn.drawing.layout.tiles import heading_of
from catlearn.drawing.options import Style
from catlearn.drawing.places import Address
from catlearn.drawing.sheet import DOTS, Link, Node, Sheet, Stub
from catlearn.drawing.theme import ink_on
from catlearn.drawing.wire_labels import type_label


def new_graph(style: Style) -> graphviz.Digraph:
    """Return an empty graph with the direction and the colours of `style`."""
    theme = style.palette
    text = {"fontname": "Helvetica", "fontsize": "11", "fontcolor": theme.ink}
    page = {
        "rankdir": {"right": "LR", "down": "TB", "left": "RL", "up": "BT"}[style.direction],
        "bgcolor": "transparent" if style.transparent else theme.paper,
        "nodesep": "0.2",
        "ranksep": "0.35",
        "newrank": "true",
    }
    line = {"color": theme.ink, "arrowhead": "none", "arrowsize": "0.6"}
    return Digraph(
        graph_attr=page | text, node_attr=text | {"color": theme.ink}, edge_attr=line | text
    )


def html_label(label: str) -> str:
    """Return a label in Graphviz's HTML-like form, in which a formula is reduced to its letters."""
    lines = ("".join(_piece(*piece) for piece in split_label(line)) for line in lines_of(label))
    return f"<{'<br/>'.join(lines)}>" if label.strip() else ""


def add_sheet(
    graph: graphviz.Digraph, sheet: Sheet, style: Style, two_way: bool, prefix: str
) -> None:
    """Add the nodes and wires of `sheet` to `graph`.

    Node names start with `prefix`, so that several sheets can share a graph. With `two_way`, wires
    also show what goes back.
    """
    writer = _DotWriter(graph, style, two_way, prefix)
    ends = [
        [f"{prefix}_{side}{k}" for k in range(len(nodes))]
        for side, nodes in (("in", sheet.inputs), ("out", sheet.outputs))
    ]
    for rank, names, nodes in zip(
        ("source", "sink"), ends, (sheet.inputs, sheet.outputs), strict=True
    ):
        with graph.subgraph() as edge:
            edge.attr(rank=rank)
            for name, node in zip(names, nodes, strict=True):
                # Without a label a "plain" node has no size, and Graphviz would drop its wire.
                look = {"shape": "none", "margin": "0", "width": "0.02", "height": "0.25"}
                edge.node(name, html_label(node.label), **look)
                writer.tails.update((link.wire, name) for link in node.outputs)
            for upper, lower in pairwise(names):
                edge.edge(upper, lower, style="invis")
    trampoline(writer.add(graph, sheet))
    for name, node in zip(ends[1], sheet.outputs, strict=True):
        writer.connect(node.inputs[0], name)


def add_circles(
    graph: graphviz.Digraph,
    widths: Sequence[int],
    edges: Sequence[Sequence[tuple[int, int]]],
    prefix: str,
) -> None:
    """Add a layered network to `graph`, with a circle for each neuron.

    Layer k has `widths[k]` neurons, and `edges[k]` has the pairs (i, j) that join it to the next.
    """
    graph.attr(splines="line", ranksep="0.9")
    for k, width in enumerate(widths):
        names = [f"{prefix}{k}_{j}" for j in range(width)]
        with graph.subgraph() as layer:
            layer.attr(rank="same")
            for name in names:
                layer.node(name, "", shape="circle", width="0.25")
            for upper, lower in pairwise(names):
                layer.edge(upper, lower, style="invis")
    for k, pairs in enumerate(edges):
        graph.edges((f"{prefix}{k}_{i}", f"{prefix}{k + 1}_{j}") for i, j in pairs)


@final
class _DotWriter:
    """Adds nodes and edges to a graph. `tails` has the node or port at which each wire starts."""

    def __init__(self, graph: graphviz.Digraph, style: Style, two_way: bool, prefix: str) -> None:
        self._graph, self._style, self._two_way = graph, style, two_way
        self._names = (f"{prefix}{k}" for k in count())
        sides = {"right": "we", "down": "ns", "left": "ew", "up": "sn"}[style.direction]
        self._before, self._after = sides[0], sides[1]
        self.tails: dict[Address, str] = {}

    def add(self, graph: graphviz.Digraph, sheet: Sheet) -> Nested[None]:
        """Add the nodes of `sheet`, and the wires into them, to a graph or a cluster."""
        for node in sheet.nodes:
            name = next(self._names)
            if node.inside:
                frame = graphviz.Digraph(f"cluster_{name}")
                frame.attr(label=html_label(node.label), labeljust="l", style="rounded,filled")
                frame.attr(color=self._style.palette.faint, fillcolor=fill_of(node, self._style))
                yield self.add(frame, node.inside)
                graph.subgraph(frame)
            elif node.shape == "swap":  # Graphviz chooses where wires cross
                for link, k in zip(node.outputs, node.order, strict=True):
                    self.tails[link.wire] = self.tails[node.inputs[k].wire]
            elif node.kind != "tag":
                self._add_node(graph, node, name)

    def connect(self, link: Link, head: str, **look: str) -> None:
        """Add an edge from the start of the wire of `link` to the node or port `head`."""
        label = html_label(type_label(link.type, self._style.dims)) if self._style.types else None
        self._add_edge(
            self.tails[link.wire], head, link.parameter is not None, link.type, label, **look
        )

    def _add_edge(
        self, tail: str, head: str, parameter: bool, wire: Wire, label: str | None, **more: str
    ) -> None:
        theme = self._style.palette
        colour = self._style.wire_colour(wire, is_parameter=parameter)
        look = {"color": colour} if parameter or colour != theme.ink else {}
        if wire.is_dual:
            look["dir"] = "back"
        if self._two_way:
            look = {
                "both": {"color": f"{colour}:invis:{theme.backward}", "dir": "both"},
                "forward": {"color": colour},
                "backward": {"color": theme.backward, "dir": "back"},
            }[wire.flow] | {"arrowhead": "normal"}
        self._graph.edge(tail, head, label, **look, **more)

    def _add_node(self, graph: graphviz.Digraph, node: Node, name: str) -> None:
        """Add a box, a dot or the start of a parameter wire, with the edges into it."""
        ports = [*node.above, *node.inputs]
        heads, tails = [name] * len(ports), [name] * len(node.outputs)
        blue = self._style.palette.parameter
        if node.kind == "bend":
            graph.node(name, "", shape="point", width="0.01")
            legs = [f"{name}:{side}" for side in ("we" if self._style.is_upright else "ns")]
            heads, tails = (legs, []) if ports else ([], legs)
        elif node.shape == "phase" or (node.shape == "wedge" and max(len(ports), len(tails)) < 2):
            self._add_outlined(graph, node, name)
        elif node.kind in ("box", "crossing") or (node.kind in DOTS and node.label):
            graph.node(name, self._table(node, len(heads), len(tails)), shape="plain")
            heads = [f"{name}:in{k}:{self._before}" for k in range(len(heads))]
            tails = [f"{name}:out{k}:{self._after}" for k in range(len(tails))]
        elif node.kind in DOTS:
            colours = {
                "color": dot_colour(node, self._style),
                "fillcolor": fill_of(node, self._style),
            }
            width = "0.17" if node.shape == "spider" else "0.1"
            caption = html_label(node.caption) or None
            graph.node(
                name, "", shape="circle", width=width, style="filled", xlabel=caption, **colours
            )
        else:
            graph.node(name, html_label(node.label), shape="plain", fontcolor=blue)
        for k, (port, head) in enumerate(zip(ports, heads, strict=True)):
            if isinstance(port, Stub):
                graph.node(f"{name}_p{k}", html_label(port.name), shape="plain", fontcolor=blue)
                self._add_edge(f"{name}_p{k}", head, True, port.type, None)
            elif node.above and graph is not self._graph:
                self.connect(port, head, minlen="2")  # past the rank of the parameters in its frame
            else:
                self.connect(port, head)
        self.tails.update(zip((link.wire for link in node.outputs), tails, strict=True))

    def _add_outlined(self, graph: graphviz.Digraph, node: Node, name: str) -> None:
        """Add a phase as an oval, or a triangle that points the way that it does in a scene."""
        fill = fill_of(node, self._style)
        look = {"shape": "oval", "width": "0.25", "height": "0.25"}
        if node.shape == "wedge":
            turn = {"up": 0, "left": 90, "down": 180, "right": 270}[self._style.direction]
            turn = turn if heading_of(node) > 0 else (turn + 180) % 360
            look |= {"shape": "triangle", "orientation": str(turn)}
        ink = ink_on(fill, self._style.palette)
        look |= {"style": "filled", "fillcolor": fill, "fontcolor": ink, "margin": "0.02"}
        graph.node(name, html_label(node.label), **look)

    def _table(self, node: Node, inputs: int, outputs: int) -> str:
        """Return the HTML table of a box: its label between its input and output ports."""
        across, fill = not self._style.is_upright, fill_of(node, self._style)

        def table(cells: list[str], stacked: bool, look: str = 'border="0"') -> str:
            rows = "</tr><tr>".join(cells) if stacked else "".join(cells)
            return f'<table {look} cellspacing="0" cellpadding="0"><tr>{rows}</tr></table>'

        def side(port: str, wires: int) -> str:
            size = 'width="6" height="20"' if across else 'width="20" height="4"'
            cells = [f'<td port="{port}{k}" {size}></td>' for k in range(max(wires, 1))]
            return f"<td>{table(cells, across)}</td>"

        # Graphviz cannot pass one wire under another, so a braid is a box that says which it is.
        label = f"{node.caption} {node.shape}".strip() if node.kind == "crossing" else node.label
        label += "†" if node.shape == "wedge" and node.mirrored and "†" not in label else ""
        ink, text = ink_on(fill, self._style.palette), html_label(label)[1:-1] or " "
        middle = f'<td><font color="{ink}">{text}</font></td>'
        edge = "rounded,dashed" if node.opaque else "rounded"
        look = f'border="1" cellborder="0" style="{edge}" bgcolor="{fill}"'
        if node.stated:
            middle += f'<td><font color="{self._style.palette.backward}">◂</font></td>'
        return f"<{table([side('in', inputs), middle, side('out', outputs)], not across, look)}>"


def _piece(kind: str, text: str) -> str:
    """Return one piece of a label as Graphviz's HTML."""
    if kind == "mathematics" and (formula := typeset_formula(text)):
        return "".join(_piece(*each) for each in formula.letters) or " "
    # Graphviz would read \N and its kin as the names of nodes.
    text = escape(text, quote=False).replace("\\", "\\\\")
    tag = {"subscript": "sub", "superscript": "sup"}.get(kind)
    return f"<{tag}>{text}</{tag}>" if tag else text
