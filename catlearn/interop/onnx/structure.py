"""Nodes as a graph: which are needed, what their subgraphs use, and how many they expand to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from catlearn.errors import InputError, LimitError, short_repr
from catlearn.interop.shared.rule_table import reachable

MAX_NODES = 100_000
MAX_CALL_DEPTH = 48
_NODE_BYTES = 2048  # Each call reads its function again, so a bulky one counts as more nodes.

Functions = dict[tuple[str, str, str], Any]


def functions_of(model: Any) -> Functions:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def called_function(node: Any, functions: Functions) -> Any:
    """Return the function of the model's own that a node calls, or None."""
    return functions.get((node.domain, node.op_type, node.overload))


def subgraphs(attributes: Iterable[Any]) -> Iterator[Any]:
    for attribute in attributes:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def captured_names(attributes: Iterable[Any]) -> list[str]:
    """Return the names that the subgraphs among some attributes take from around them."""
    names = []
    for graph in subgraphs(attributes):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(each.values.name for each in graph.sparse_initializer)
        own.update(name for node in graph.node for name in node.output)
        used = [
            name for node in graph.node for name in (*node.input, *captured_names(node.attribute))
        ]
        names += [name for name in (*used, *(o.name for o in graph.output)) if name not in own]
    return list(dict.fromkeys(filter(None, names)))


def live_nodes(nodes: Sequence[Any], outputs: Iterable[str]) -> tuple[list[Any], set[str]]:
    """Return the nodes that reach `outputs`, each after those it needs, and the names used."""
    makers: dict[str, int] = {}
    for k, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers:
                raise InputError(f"The model is damaged: it gives {short_repr(name)} two values.")
            makers[name] = k
    reads = [[*node.input, *captured_names(node.attribute)] for node in nodes]
    used = reachable(outputs, lambda name: reads[makers[name]] if name in makers else ())
    live = {makers[name] for name in used if name in makers}
    needs = {k: [makers[name] for name in reads[k] if name in makers] for k in live}
    return _sort_topologically(nodes, needs), used - {""}


def _sort_topologically(nodes: Sequence[Any], needs: dict[int, list[int]]) -> list[Any]:
    """Return the nodes whose positions are keys of `needs`, each after those that it lists.

    The format asks for sorted nodes, but some optimisers do not oblige and runtimes accept it.
    """
    order: dict[int, None] = {}
    opened = set()
    pending = sorted(needs, reverse=True)
    while pending:
        missing = [k for k in needs[pending[-1]] if k not in order]
        if not missing:
            order[pending.pop()] = None
        elif pending[-1] in opened:
            raise InputError(
                f"The model is damaged: {describe_node(nodes[pending[-1]])} is in a cycle."
            )
        else:
            opened.add(pending[-1])
            pending += missing
    return [nodes[k] for k in order]


def check_size(graph: Any, functions: Functions) -> None:
    """Refuse a model that is too large once its functions are written out, before doing so."""
    sizes: dict[tuple[int, int], int] = {}

    def count(nodes: Sequence[Any], depth: int) -> int:
        if depth > MAX_CALL_DEPTH:
            raise LimitError(
                f"The model's functions call themselves, or nest over {MAX_CALL_DEPTH} deep."
            )
        total = len(nodes)
        for node in nodes:
            total += sum(count(inner.node, depth + 1) for inner in subgraphs(node.attribute))
            if (function := called_function(node, functions)) is not None:
                key = id(function), depth
                if key not in sizes:
                    bulk = function.ByteSize() // _NODE_BYTES
                    sizes[key] = count(function.node, depth + 1) + bulk
                total += sizes[key]
            if total > MAX_NODES:
                raise too_many_nodes_error()
        return total

    count(graph.node, 0)


def too_many_nodes_error() -> LimitError:
    return LimitError(f"A model may have {MAX_NODES:,} nodes, and this one has more.")


def describe_node(node: Any) -> str:
    """Name a node and its place, for a message."""
    op = short_repr(node.op_type, 40).strip("'")
    if node.name:
        return f"the {op} node {short_repr(node.name, 100)}"
    return f"the {op} node that gives {short_repr(next(iter(node.output), ''), 100)}"
