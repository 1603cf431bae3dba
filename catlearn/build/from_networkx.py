"""A networkx graph that a user wrote, read as a diagram of Para.

A node's ``op`` is "input", "output", "sum", the name of a function in `catlearn.ops`, a function
of traced values, or a Para morphism. A node without one is an input if no edge enters it, and
otherwise a neuron: ``activation(Σ weight · a + bias)``. A node that no edge leaves is an output.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from catlearn.build.from_callable import call_in_trace
from catlearn.build.port_graph import sort_nodes
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR, read_wires
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Parameter, Start, Wiring
from catlearn.errors import (
    CatlearnError,
    InputError,
    KindError,
    pluralise,
    read_whole_number,
    short_repr,
)
from catlearn.primitives.constants import lift
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import add_all
from catlearn.primitives.numpy_api import operations
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer, finish, tracers

if TYPE_CHECKING:
    import networkx as nx

Attributes = Mapping[str, Any]
Arrival = tuple[Hashable, Attributes, Tracer]  # an edge's source, its attributes, and its value

_ALIASES = {"abs": "absolute", "mul": "multiply", "sub": "subtract", "div": "divide"}
_ON_ARRAYS = ("softmax", "log_softmax", "matmul", "dot", "outer", "transpose")


def wiring_of_plain_graph(graph: nx.DiGraph[Any]) -> Wiring:
    """Return the wiring of `graph`. Inputs and outputs are in the order of their nodes."""
    order = sort_nodes(graph)
    builder = Builder()
    results = _add_inputs(builder, graph)
    inputs = set(results)
    for node in order:
        if node not in inputs:
            try:
                arrivals: list[Arrival] = [
                    (source, edge, _edge_value(source, edge, results[source]))
                    for source, _, edge in graph.in_edges(node, data=True)
                ]
                results[node] = _trace_node(builder, node, graph.nodes[node], arrivals)
            except CatlearnError as error:
                raise type(error)(f"At the node {node!r}: {error}") from None
    outputs = _output_nodes(graph, inputs, results)
    return finish(builder, [value for node in outputs for value in results[node]])


def _add_inputs(builder: Builder, graph: nx.DiGraph[Any]) -> dict[Hashable, list[Tracer]]:
    """Add the wires of each input node to `builder`, and return their values by node."""
    values: dict[Hashable, list[Tracer]] = {}
    for node, attributes in graph.nodes(data=True):
        default_op = "" if graph.in_degree(node) else "input"
        if attributes.get("op", default_op) == "input":
            if graph.in_degree(node):
                raise InputError(f"The node {node!r} is an input, so no edge may enter it.")
            given = attributes.get("type")
            wires = (SCALAR,) if given is None else read_wires(given, f"The type of {node!r}")
            values[node] = tracers(builder, builder.inputs(wires))
    return values


def _output_nodes(
    graph: nx.DiGraph[Any], inputs: set[Hashable], results: Mapping[Hashable, list[Tracer]]
) -> list[Hashable]:
    """Return the nodes whose op is "output", or if there are none, those that no edge leaves."""
    outputs = [node for node in graph if graph.nodes[node].get("op") == "output"]
    sinks = [node for node in graph if not graph.out_degree(node) and node not in inputs]
    if not outputs:
        return sinks
    for node in sinks:
        if node not in outputs and results[node]:
            raise InputError(
                f"The output of the node {node!r} is dangling. Join it to a node whose op is "
                '"output", or to one whose op is Para.discard(x).'
            )
    return outputs


def _edge_value(source: Hashable, edge: Attributes, values: list[Tracer]) -> Tracer:
    """Return the one of the `values` of the node `source` that `edge` carries."""
    if len(values) == 1 and "source_port" not in edge:
        return values[0]
    port = read_whole_number(edge.get("source_port", len(values)), "A source_port")
    if port >= len(values):
        raise InputError(
            f"{source!r} has {pluralise(len(values), 'output')}. Give the edge from it a "
            "source_port that names one, counting from 0."
        )
    return values[port]


def _trace_node(
    builder: Builder, node: Hashable, attributes: Attributes, arrivals: list[Arrival]
) -> list[Tracer]:
    """Add the weights and the operation of a node to `builder`, and return its outputs."""
    op = attributes.get("op")
    is_neuron = op is None or (isinstance(op, str) and op == "neuron")
    values = [
        _apply_weight(builder, f"w_{source},{node}", edge.get("weight"), value)
        if is_neuron or "weight" in edge
        else value
        for source, edge, value in arrivals
    ]
    if not is_neuron:
        return _apply(builder, op, _values_by_port(op, [edge for _, edge, _ in arrivals], values))
    if attributes.get("bias") is not False and attributes.get("bias") is not None:
        values.append(_apply_weight(builder, f"b_{node}", attributes["bias"]))
    return _apply(builder, attributes.get("activation") or "identity", [_sum_edges(values)])


def _apply_weight(builder: Builder, name: str, start: object, *value: Tracer) -> Tracer:
    """Add a scalar parameter, and return it times `value`, or alone as a bias if there is none.

    `start` is the user's attribute: a number at which `init` starts the weight, or a name for it.
    """
    if isinstance(start, str):
        name, start = start, None
    if start is not None and not isinstance(start, Real):
        raise KindError(f"A weight is a starting number or a name, not {short_repr(start)}.")
    known = None
    if start is not None and not isinstance(start, bool):
        known = Start("uniform", 0.0, float(start))
    weight = Tracer(builder, builder.parameter(SCALAR, Parameter(name, known)))
    label, expr = ("×", slot(0) * slot(1)) if value else ("bias", slot(0))
    sources = (SCALAR, *(each.type for each in value))
    return Formula(label, [expr], sources, 1, role="weight")(weight, *value)


def _values_by_port(op: object, edges: list[Attributes], values: list[Tracer]) -> list[Tracer]:
    """Return a value for each input of `op`. Edges that meet at a port are added."""
    count = _arity(op)
    if count == 1:
        return [_sum_edges(values)]
    if not any("target_port" in edge for edge in edges):
        if count is not None and len(values) != count:
            raise InputError(
                f"it takes {pluralise(count, 'input')}, and has {pluralise(len(values), 'edge')}. "
                "Join each dangling port, and give edges a target_port where several meet."
            )
        return values
    ports = [
        read_whole_number(edge.get("target_port"), "Each edge's target_port") for edge in edges
    ]
    count = len(set(ports)) if count is None else count
    if wrong := set(ports) ^ set(range(count)):
        port = min(wrong)
        problem = "is dangling" if port < count else "does not exist"
        raise InputError(f"its port {port} {problem}. It takes {pluralise(count, 'input')}.")
    return [
        _sum_edges([value for at, value in zip(ports, values, strict=True) if at == port])
        for port in range(count)
    ]


def _arity(op: object) -> int | None:
    """Return the number of inputs that `op` takes, or None if the edges decide that."""
    if isinstance(op, Diagram):
        return len(op.dom)
    if not isinstance(op, str) or op in ("stack", "concatenate"):
        return None
    name = _ALIASES.get(op, op)
    if name in OPERATIONS and name != "add":
        return OPERATIONS[name].arity
    return 2 if name in ("matmul", "dot", "outer") else 1


def _apply(builder: Builder, op: Any, args: list[Tracer]) -> list[Tracer]:
    """Return the outputs of `op` on these traced arguments."""
    if isinstance(op, Diagram):
        if not callable(op):
            raise KindError(f"its op must be a Para morphism, not {op}.")
        result = call_in_trace(op._wiring, repr(op), args, builder)
    elif callable(op):
        result = op(*args)
    elif op in ("identity", "output", "sum", "add", "copy"):
        result = args
    elif op in ("stack", "concatenate"):
        result = getattr(operations, op)(args)
    elif op in _ON_ARRAYS:
        result = getattr(operations, op)(*args)
    elif isinstance(op, str) and _ALIASES.get(op, op) in OPERATIONS:
        result = args[0].combine(_ALIASES.get(op, op), *args)
    else:
        raise InputError(
            f"there is no operation {short_repr(op)}. Name a function of catlearn.ops, such as "
            '"tanh", or give a function or a Para morphism.'
        )
    return [lift(builder, x) for x in (result if isinstance(result, tuple | list) else [result])]


def _sum_edges(values: list[Tracer]) -> Tracer:
    if not values:
        raise InputError("its input is dangling. Add an edge into it.")
    if len({value.type for value in values}) > 1:
        types = " and ".join(sorted({repr(value.type) for value in values}))
        raise InputError(f"edges that meet are added, and these carry {types}.")
    return add_all(values)
