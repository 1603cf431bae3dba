"""A wiring as a networkx graph with ports, and back. `Morphism.to_networkx` gives the format."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Ty, Wire, ty_of, wires_of
from catlearn.diagram.two_way import TwoWayBox
from catlearn.diagram.wiring import Parameter, Step, Wiring, add_step
from catlearn.errors import CompositionError, InputError, KindError, short_repr, shorten

if TYPE_CHECKING:
    import networkx as nx  # slow to import, so each function that needs it does

_BOUNDARY = ("parameter", "input", "output")
_Port = tuple[Hashable, int]  # a node, and a position on one of its sides
_IN, _OUT = 0, 1  # the sides of a node
_PortTypes = Mapping[Hashable, tuple[tuple[Wire, ...], tuple[Wire, ...]]]  # by node, then side


def to_graph(wiring: Wiring, category: str) -> nx.MultiDiGraph[str]:
    """Return the graph of a wiring in the category of this name."""
    import networkx as nx

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(category=category)
    starts: list[tuple[str, int]] = []  # for each wire, the node and port that it leaves

    def add_end(kind: str, index: int, wire: int, name: str = "", **more: object) -> str:
        node, type = f"{kind} {index}", ty_of([wiring.types[wire]])
        graph.add_node(node, kind=kind, name=name or node, index=index, type=type, **more)
        return node

    def add_wire(wire: int, target: str, port: int) -> None:
        (source, left), type = starts[wire], ty_of([wiring.types[wire]])
        graph.add_edge(source, target, source_port=left, target_port=port, type=type)

    for k, (parameter, name) in enumerate(zip(wiring.parameters, wiring.param_names, strict=True)):
        starts.append((add_end("parameter", k, k, name, start=parameter.start), 0))
    starts += [(add_end("input", k, wiring.n_params + k), 0) for k in range(wiring.n_inputs)]
    for k, (box, sources, targets) in enumerate(wiring.steps):
        node, kind = f"box {k}", "box" if box.role in ("weight", "opaque") else box.role
        graph.add_node(node, kind=kind, name=box.name, box=box, n_params=box.n_params)
        graph.nodes[node].update(dom=ty_of(box.sources), cod=ty_of(box.targets))
        for port, wire in enumerate(sources):
            add_wire(wire, node, port)
        starts += [(node, port) for port in range(len(targets))]
    for k, wire in enumerate(wiring.outputs):
        add_wire(wire, add_end("output", k, wire), 0)
    return graph


def has_ports(graph: nx.DiGraph[Any]) -> bool:
    """Whether `graph` is in the form that `to_graph` writes, and not one that a user wrote."""
    import networkx as nx

    if not isinstance(graph, nx.DiGraph):
        raise KindError(
            f"from_networkx takes a networkx DiGraph or MultiDiGraph, not {short_repr(graph)}."
        )
    return (
        "category" in graph.graph
        or any(isinstance(data.get("box"), Box) for data in graph.nodes.values())
        or any("source_port" in data and "target_port" in data for *_, data in graph.edges.data())
    )


def from_graph(graph: nx.DiGraph[Any], category: str, is_two_way: bool) -> Wiring:
    """Return the wiring of a graph with ports, for the category of this name."""
    if (made_by := graph.graph.get("category", category)) != category:
        raise CompositionError(
            f"This is the graph of a {made_by}, not a {category}. Use {made_by}.from_networkx."
        )
    wiring = _wiring_of(graph)
    for box, _, _ in wiring.flat.steps:
        if isinstance(box, TwoWayBox) != is_two_way:
            raise CompositionError(f"The box {box} is from another category than {category}.")
    return wiring


def _wiring_of(graph: nx.DiGraph[Any]) -> Wiring:
    """Return the wiring of a graph in which every port has exactly one wire."""
    ports = {node: _port_types(node, data) for node, data in graph.nodes.items()}
    feeds = _feeds(graph, ports)
    parameters, inputs, outputs = (_boundary_nodes(graph, kind) for kind in _BOUNDARY)
    types = [ports[node][_OUT][0] for node in parameters + inputs]
    wires: dict[_Port, int] = {(node, 0): k for k, node in enumerate(parameters + inputs)}
    steps: list[Step] = []
    for node in sort_nodes(graph):
        if graph.nodes[node].get("kind") not in _BOUNDARY:
            box = graph.nodes[node]["box"]
            used = tuple(wires[feeds[node, port]] for port in range(len(box.sources)))
            made = add_step(steps, types, box, used)
            wires.update(((node, port), wire) for port, wire in enumerate(made))
    described = (graph.nodes[node] for node in parameters)
    named = tuple(Parameter(str(data.get("name") or "p"), data.get("start")) for data in described)
    ends = tuple(wires[feeds[node, 0]] for node in outputs)
    return Wiring(tuple(types), named, len(inputs), tuple(steps), ends)


def _port_types(
    node: Hashable, data: Mapping[str, Any]
) -> tuple[tuple[Wire, ...], tuple[Wire, ...]]:
    """Return the types that a node takes, and those that it gives."""
    kind, type, box = data.get("kind"), data.get("type"), data.get("box")
    if kind in _BOUNDARY:
        if not isinstance(type, Ty) or len(type) != 1:
            raise InputError(
                f"The node {short_repr(node)} needs a type of one wire, such as R(3), not "
                f"{short_repr(type)}."
            )
        return (wires_of(type), ()) if kind == "output" else ((), wires_of(type))
    if not isinstance(box, Box):
        raise InputError(
            f"The node {short_repr(node)} has no box, and its kind is not parameter, input or "
            "output. Copy the attributes of a node from to_networkx()."
        )
    return box.sources, box.targets


def _feeds(graph: nx.DiGraph[Any], types: _PortTypes) -> dict[_Port, _Port]:
    """Return, for each input port, the output port that its wire comes from.

    Every port must have exactly one edge, with the same type at both of its ends.
    """
    feeds: dict[_Port, _Port] = {}
    taken: tuple[set[_Port], set[_Port]] = set(), set()

    def take(port: _Port, side: int) -> Wire:
        """Record that an edge uses `port`, and return the port's type."""
        node, position = port
        if type(position) is not int or not 0 <= position < len(types[node][side]):
            raise InputError(f"An edge uses {_port_name(graph, port, side)}, which does not exist.")
        if port in taken[side]:
            remedy = "Add them with a sum" if side == _IN else "Branch with a copy"
            raise InputError(f"Two edges use {_port_name(graph, port, side)}. {remedy} node.")
        taken[side].add(port)
        return types[node][side][position]

    for source, target, data in graph.edges.data():
        start, end = (source, data.get("source_port", 0)), (target, data.get("target_port", 0))
        needed, given = take(end, _IN), take(start, _OUT)
        if needed != given:
            raise CompositionError(
                f"An edge takes {given} from {_port_name(graph, start, _OUT)} to "
                f"{_port_name(graph, end, _IN)}, which needs {needed}."
            )
        feeds[end] = start
    _check_none_dangles(graph, types, taken)
    return feeds


def _check_none_dangles(
    graph: nx.DiGraph[Any], types: _PortTypes, taken: tuple[set[_Port], set[_Port]]
) -> None:
    for node, sides in types.items():
        for side, wires in enumerate(sides):
            for position in range(len(wires)):
                if (node, position) not in taken[side]:
                    remedy = "feed it from a zero" if side == _IN else "end it with a discard"
                    raise InputError(
                        f"The {_port_name(graph, (node, position), side)} is dangling. Connect it, "
                        f"or {remedy} node."
                    )


def _port_name(graph: nx.DiGraph[Any], port: _Port, side: int) -> str:
    node, position = port
    direction = "input" if side == _IN else "output"
    return f"{direction} port {short_repr(position)} of {_node_name(graph, node)}"


def _boundary_nodes(graph: nx.DiGraph[Any], kind: str) -> list[Hashable]:
    """Return the parameter, input or output nodes, in the order of their indexes."""
    places = {n: data.get("index") for n, data in graph.nodes.items() if data.get("kind") == kind}
    seen = set()
    for node, index in places.items():
        if type(index) is not int or index in seen:
            raise InputError(
                f"Each {kind} needs a whole number of its own as its index, and {short_repr(node)} "
                f"has {short_repr(index)}."
            )
        seen.add(index)
    return sorted(places, key=lambda node: graph.nodes[node]["index"])


def sort_nodes(graph: nx.DiGraph[Any]) -> list[Hashable]:
    """Return each node after those that feed it, and otherwise in the graph's own order."""
    import networkx as nx

    places = {node: k for k, node in enumerate(graph)}
    try:
        return list(nx.lexicographical_topological_sort(graph, places.__getitem__))
    except nx.NetworkXUnfeasible:
        knot = next(
            part
            for part in nx.strongly_connected_components(graph)
            if len(part) > 1 or any(graph.has_edge(node, node) for node in part)
        )
        cycle = [
            edge[0]
            for edge in nx.find_cycle(graph.subgraph(knot), min(knot, key=places.__getitem__))
        ]
    names = [_node_name(graph, node) for node in [*cycle, cycle[0]]]
    raise InputError(
        f"The graph has a cycle: {shorten(' -> '.join(names), 200)}. A diagram runs one way, so "
        "unroll the loop for a fixed number of steps."
    )


def _node_name(graph: nx.DiGraph[Any], node: Hashable) -> str:
    name = graph.nodes[node].get("name", node)
    return short_repr(node) + ("" if name == node else f" ({shorten(str(name))})")
