"""The exported graph with the roles of its nodes, and the edits that settle where gradients go.

The ``stop``, ``change`` and ``stated`` nodes are explained in `markers`.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, final

from catlearn.errors import InputError
from catlearn.interop.shared.rule_table import reachable
from catlearn.interop.torch.branches import Assumption
from catlearn.interop.torch.markers import StatedArguments, if_training, stop_operation
from catlearn.interop.torch.source import ROOT, describe_place, operation_name, written_name
from catlearn.interop.torch.tensors import pytorch, tensors_in

# These read the shape of a tensor and none of its entries.
SHAPE_ONLY = ("full_like", "empty_like", "fill.Scalar", "sym_size.int", "sym_numel", "change")


class Stored(NamedTuple):
    """A parameter, a buffer or a constant, with its name if the module has one for it."""

    name: str
    tensor: Any


@final
@dataclass
class Graph:
    """An exported module.

    Attributes:
        fx: The ``torch.fx.Graph``.
        inputs: The placeholder of each tensor in the example.
        stored: The tensor behind each other placeholder.
        outputs: The node of each tensor that the module returns.
        assumptions: What the export took for granted, each with the node of its tensor.
        next_values: For each placeholder whose tensor a call changes, the node of its new value.
        names: The names of the inputs, and those of the outputs.
    """

    fx: Any
    inputs: list[Any]
    stored: dict[Any, Stored]
    outputs: list[Any]
    assumptions: list[tuple[Assumption, Any]]
    next_values: dict[Any, Any]
    names: tuple[list[str], list[str]]

    @property
    def nodes(self) -> list[Any]:
        return list(self.fx.nodes)

    def redirect(self, old: Any, new: Any, users: Iterable[Any]) -> None:
        """Make these `users` of `old`, and the graph's outputs, read `new` instead."""
        for user in users:
            user.replace_input_with(old, new)
        self.outputs = [new if end is old else end for end in self.outputs]


def read_program(
    module: Any, program: Any, assumptions: list[Assumption], names: tuple[list[str], list[str]]
) -> Graph:
    """Return the graph of an exported program, with its hooks and stops in place.

    The program returns the module's outputs, then the tensor of each assumption, then the hooks.
    """
    nodes, signature = list(program.graph.nodes), program.graph_signature
    input_names, output_names = names
    inputs, stored, by_target = [], {}, {}
    for node, spec in zip(nodes, signature.input_specs, strict=False):
        if spec.kind.name == "USER_INPUT":
            inputs.append(node)
        elif spec.kind.name in ("PARAMETER", "BUFFER") or spec.target in program.constants:
            stored[node] = _find_stored(module, program, spec)
            by_target[spec.target] = node
    if len(inputs) != len(input_names):
        raise InputError(
            f"PyTorch {pytorch().__version__} exported {len(inputs)} of the example's "
            f"{len(input_names)} tensors as inputs. Install another version of it."
        )
    results = list(zip(nodes[-1].args[0], signature.output_specs, strict=True))
    returned = [node for node, spec in results if spec.kind.name == "USER_OUTPUT"]
    next_values = {by_target[spec.target]: x for x, spec in results if spec.target in by_target}
    outputs, assumed = returned[: len(output_names)], returned[len(output_names) :]
    tested = list(zip(assumptions, assumed, strict=False))
    graph = Graph(program.graph, inputs, stored, outputs, tested, next_values, names)
    _mark_reverse_maps(nodes)
    _place_hooks(graph)
    _drop_idle_stops(graph)
    return graph


def _find_stored(module: Any, program: Any, spec: Any) -> Stored:
    """Return the parameter, buffer or constant that an input of the program stands for."""
    prefix = ROOT + "."
    name = spec.target.removeprefix(prefix) if spec.target.startswith(prefix) else ""
    if spec.kind.name == "PARAMETER":
        return Stored(name, module.get_parameter(name))
    if spec.kind.name == "BUFFER":
        return Stored(name, module.get_buffer(name))
    return Stored(name, program.constants[spec.target])


def is_stated(node: Any) -> bool:
    return _name_of(node) == "stated"


def forward_inputs(node: Any) -> list[Any]:
    """Return the nodes of the forward pass that a node, or its stated reverse map, reads."""
    if not is_stated(node):
        return node.all_input_nodes
    stated = StatedArguments(*node.args)

    def earlier(each: Any) -> list[Any]:
        is_computed = "goes_back" in each.meta and each not in stated.changes
        return each.all_input_nodes if is_computed else []

    read = reachable(stated.gradients, earlier)
    saved = sorted(each for each in read if "goes_back" not in each.meta)
    return list(dict.fromkeys([*stated.values, *stated.inputs, *saved]))


def place_state_updates(graph: Graph, next_values: dict[Any, Any]) -> dict[Any, list[Any]]:
    """Choose where each stored tensor among `next_values` is updated. Return them by node.

    The box that updates one must lie on the way to an output, and is best shown in its own module.
    So it follows the first real tensor on that way that is computed after the new value.
    """

    def needs_in_training(node: Any) -> list[Any]:
        return [node.args[0]] if node.target is if_training else forward_inputs(node)

    live = reachable(graph.outputs, needs_in_training) if next_values else set()
    by_value = defaultdict(list)
    for holder, value in next_values.items():
        by_value[value].append(holder)
    found: dict[Any, list[Any]] = {}
    waiting: list[Any] = []
    for node in graph.nodes:
        waiting += by_value.get(node, ())
        value = node.meta.get("val")
        is_real = isinstance(value, pytorch().Tensor) and value.is_floating_point()
        if waiting and is_real and node in live and node not in by_value:
            found[node], waiting = waiting, []
    return found


def _mark_reverse_maps(nodes: Sequence[Any]) -> None:
    """Mark the nodes of each stated reverse map with "goes_back".

    A map was traced in one stretch, from its first change to the node that states it.
    """
    position = {node: k for k, node in enumerate(nodes)}
    for node in filter(is_stated, nodes):
        start = min(position[change] for change in StatedArguments(*node.args).changes)
        for inside in nodes[start : position[node]]:
            inside.meta["goes_back"] = True


def _place_hooks(graph: Graph) -> None:
    """Put each hook between its tensor and every use of that, wherever the hook was registered."""
    hooks = [
        node for node in graph.nodes if is_stated(node) and StatedArguments(*node.args).is_hook
    ]
    for hook in reversed(hooks):
        earlier = reachable([hook], lambda node: node.all_input_nodes)
        carrying = reachable([*graph.outputs, *hooks], _gradient_sources)
        clones = {clone for each in hooks for clone in StatedArguments(*each.args).values}
        for result in list(hook.users):  # each is a getitem
            own_clones = StatedArguments(*hook.args).values
            tensor = own_clones[result.args[1]].args[0]
            users = [user for user in tensor.users if user in carrying and user not in own_clones]
            if any(user in earlier and user not in clones for user in users):
                raise InputError(
                    f"A hook in {describe_place(tensor)} reads a value that is computed from the "
                    "hook's own tensor. Write it as a torch.autograd.Function."
                )
            graph.redirect(tensor, result, (user for user in users if user not in earlier))
            for node in (hook, result):
                node.meta["nn_module_stack"] = tensor.meta.get("nn_module_stack", {})
    if hooks:
        _sort_topologically(graph)


def _sort_topologically(graph: Graph) -> None:
    """Put each node after those that it reads, and otherwise keep their order."""
    *nodes, output = graph.nodes
    done, pending = set[Any](), nodes[::-1]
    while pending:
        if waiting := [node for node in pending[-1].all_input_nodes if node not in done]:
            pending += reversed(waiting)
        elif (node := pending.pop()) not in done:
            done.add(node)
            output.prepend(node)


def _drop_idle_stops(graph: Graph) -> None:
    """Remove the stops that hold back no gradient.

    Each one that stays is moved out of any submodule that only reads it.
    """
    needed = reachable(graph.outputs, _gradient_sources) & _find_differentiable(graph)
    kept = {*graph.next_values.values(), *(node for _, node in graph.assumptions)}
    for node in graph.nodes:
        if _name_of(node) not in ("detach", "stop"):
            continue
        if not _stops_gradient(node) or node not in needed:
            node.target = pytorch().ops.aten.alias.default
            graph.redirect(node, node.args[0], list(node.users))
            if node not in kept:
                graph.fx.erase_node(node)
        elif _name_of(node) == "stop":
            own, other = (each.meta.get("nn_module_stack", {}) for each in (node, node.args[0]))
            node.meta["nn_module_stack"] = {key: x for key, x in own.items() if key in other}


def _find_differentiable(graph: Graph) -> set[Any]:
    """Return the nodes that depend on an input or a trainable parameter through floats alone."""
    found = {*graph.inputs, *(n for n, x in graph.stored.items() if x.tensor.requires_grad)}
    for node in graph.nodes:
        if not found.isdisjoint(node.all_input_nodes) and _name_of(node) != "change":
            found.add(node)
        if not _holds_floats(node):
            found.discard(node)
    return found


def stop_gradients_at(graph: Graph, state: Iterable[Any]) -> None:
    """Put a stop after each placeholder of `state`, since these become parameter wires."""
    carrying = reachable(graph.outputs, _gradient_sources)
    for node in filter(_holds_floats, state):
        # A batch norm needs none: it sends no gradient to its statistics.
        users = sorted(u for u in node.users if u in carrying and "batch_norm" not in str(u.target))
        if users or node in graph.outputs:
            with graph.fx.inserting_before(users[0] if users else graph.nodes[-1]):
                stop = graph.fx.call_function(stop_operation(), (node,))
            stack = users[0].meta.get("nn_module_stack", {}) if users else {}
            stop.meta.update(val=node.meta["val"], nn_module_stack=stack)
            graph.redirect(node, stop, users)


def _name_of(node: Any) -> str:
    return operation_name(node.target) if node.op == "call_function" else ""


def _stops_gradient(node: Any) -> bool:
    """Return whether a node is a stop, or a `detach` that the module's own code wrote.

    After a change in place, export adds a `detach` that may have been undone since.
    """
    name = _name_of(node)
    return name == "stop" or (name == "detach" and written_name(node) == "detach")


def _gradient_sources(node: Any) -> list[Any]:
    """Return the nodes that a gradient at `node` goes on to."""
    if node.op != "call_function" or not (node.target is operator.getitem or _holds_floats(node)):
        return []
    if is_stated(node):
        return list(StatedArguments(*node.args).inputs)
    return [] if _stops_gradient(node) or _name_of(node) in SHAPE_ONLY else node.all_input_nodes


def _holds_floats(node: Any) -> bool:
    return any(x.is_floating_point() or x.is_complex() for x in tensors_in(node.meta.get("val")))
