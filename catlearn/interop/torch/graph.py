"""The exported graph with the roles of its nodes, and the edits that settle where gradients go."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, final

from catlearn.errors import InputError
from catlearn.interop.shared.rule_table import reachable
from catlearn.interop.torch.branches import Assumption
from catlearn.interop.torch.markers import if_training, stop_operation
from catlearn.interop.torch.source import ROOT, operation_name, place, title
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
    """`moves` has the next value of each stored tensor that a call changes."""

    fx: Any
    inputs: list[Any]
    stored: dict[Any, Stored]
    ends: list[Any]
    assumptions: list[tuple[Assumption, Any]]
    moves: dict[Any, Any]
    names: tuple[list[str], list[str]]  # of the inputs, and of the outputs

    @property
    def nodes(self) -> list[Any]:
        return list(self.fx.nodes)

    def redirect(self, old: Any, new: Any, users: Iterable[Any]) -> None:
        """Have these `users` of `old`, and the outputs, read `new`."""
        for user in users:
            user.replace_input_with(old, new)
        self.ends = [new if end is old else end for end in self.ends]


def graph_of(
    module: Any, program: Any, assumptions: list[Assumption], names: tuple[list[str], list[str]]
) -> Graph:
    """Of a program that gives the module's outputs, the tensor of each assumption, and hooks."""
    nodes, signature = list(program.graph.nodes), program.graph_signature
    inputs, stored, by_target = [], {}, {}
    getters = {"PARAMETER": module.get_parameter, "BUFFER": module.get_buffer}
    for node, spec in zip(nodes, signature.input_specs, strict=False):
        if spec.kind.name == "USER_INPUT":
            inputs.append(node)
        elif spec.kind.name in getters or spec.target in program.constants:
            name = (
                spec.target.removeprefix(ROOT + ".") if spec.target.startswith(ROOT + ".") else ""
            )
            getter = getters.get(spec.kind.name)
            stored[node] = Stored(name, getter(name) if getter else program.constants[spec.target])
            by_target[spec.target] = node
    if len(inputs) != len(names[0]):
        raise InputError(
            f"PyTorch {pytorch().__version__} exported {len(inputs)} of the example's "
            f"{len(names[0])} tensors as inputs. Install another version of it."
        )
    results = list(zip(nodes[-1].args[0], signature.output_specs, strict=True))
    given = [node for node, spec in results if spec.kind.name == "USER_OUTPUT"]
    moves = {by_target[spec.target]: node for node, spec in results if spec.target in by_target}
    ends, assumed = given[: len(names[1])], given[len(names[1]) :]
    tested = list(zip(assumptions, assumed, strict=False))
    graph = Graph(program.graph, inputs, stored, ends, tested, moves, names)
    _mark_reverse_maps(nodes)
    _place_hooks(graph)
    _drop_idle_stops(graph)
    return graph


def is_stated(node: Any) -> bool:
    return _name_of(node) == "stated"


def needs(node: Any) -> list[Any]:
    """The nodes of the forward pass that a node reads, also by way of its reverse map."""
    if not is_stated(node):
        return node.all_input_nodes
    values, changes, inputs, gradients, *_ = node.args

    def earlier(each: Any) -> list[Any]:
        return each.all_input_nodes if "goes_back" in each.meta and each not in changes else []

    saved = sorted(each for each in reachable(gradients, earlier) if "goes_back" not in each.meta)
    return list(dict.fromkeys([*values, *inputs, *saved]))


def carriers(graph: Graph, moves: dict[Any, Any]) -> dict[Any, list[Any]]:
    """For some nodes, the stored tensors among `moves` that get their next values there.

    The box that moves one must lie on the way to an output, and is best shown in its own module.
    """

    def needs_in_training(node: Any) -> list[Any]:
        return [node.args[0]] if node.target is if_training else needs(node)

    live = reachable(graph.ends, needs_in_training) if moves else set()
    by_value = defaultdict(list)
    for holder, value in moves.items():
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
    """Each was traced in one stretch, from its first change to the node that states it."""
    position = {node: k for k, node in enumerate(nodes)}
    for node in filter(is_stated, nodes):
        for inside in nodes[min(map(position.__getitem__, node.args[1])) : position[node]]:
            inside.meta["goes_back"] = True


def _place_hooks(graph: Graph) -> None:
    """Put each hook between its tensor and every use of that, wherever the hook was registered."""
    hooks = [node for node in graph.nodes if is_stated(node) and node.args[5]]
    for hook in reversed(hooks):
        earlier = reachable([hook], lambda node: node.all_input_nodes)
        carrying = reachable([*graph.ends, *hooks], _gradient_sources)
        clones = {clone for each in hooks for clone in each.args[0]}
        for result in list(hook.users):
            tensor = hook.args[0][result.args[1]].args[0]
            users = [user for user in tensor.users if user in carrying and user not in hook.args[0]]
            if any(user in earlier and user not in clones for user in users):
                raise InputError(
                    f"A hook in {place(tensor)} reads a value that is computed from the hook's own "
                    "tensor. Write it as a torch.autograd.Function."
                )
            graph.redirect(tensor, result, (user for user in users if user not in earlier))
            for node in (hook, result):
                node.meta["nn_module_stack"] = tensor.meta.get("nn_module_stack", {})
    if hooks:
        _sort(graph)


def _sort(graph: Graph) -> None:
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
    """Keep each stop that holds back a gradient, outside any module that only reads it."""
    nodes, carrying = graph.nodes, reachable(graph.ends, _gradient_sources)
    varying = {*graph.inputs, *(n for n, x in graph.stored.items() if x.tensor.requires_grad)}
    for node in nodes:
        if not varying.isdisjoint(node.all_input_nodes) and _name_of(node) != "change":
            varying.add(node)
        if not _holds_floats(node):
            varying.discard(node)
    needed, kept = carrying & varying, {*graph.moves.values(), *(n for _, n in graph.assumptions)}
    for node in (node for node in nodes if _name_of(node) in ("detach", "stop")):
        if not _stops(node) or node not in needed:
            node.target = pytorch().ops.aten.alias.default
            graph.redirect(node, node.args[0], list(node.users))
            if node not in kept:
                graph.fx.erase_node(node)
        elif _name_of(node) == "stop":
            own, other = (each.meta.get("nn_module_stack", {}) for each in (node, node.args[0]))
            node.meta["nn_module_stack"] = {key: x for key, x in own.items() if key in other}


def stop_gradients_at(graph: Graph, state: Iterable[Any]) -> None:
    """No gradient reaches these stored tensors, although they become parameter wires."""
    carrying = reachable(graph.ends, _gradient_sources)
    for node in filter(_holds_floats, state):
        # A batch norm takes no gradient step on its statistics as it is.
        users = sorted(u for u in node.users if u in carrying and "batch_norm" not in str(u.target))
        if users or node in graph.ends:
            with graph.fx.inserting_before(users[0] if users else graph.nodes[-1]):
                stop = graph.fx.call_function(stop_operation(), (node,))
            stack = users[0].meta.get("nn_module_stack", {}) if users else {}
            stop.meta.update(val=node.meta["val"], nn_module_stack=stack)
            graph.redirect(node, stop, users)


def _name_of(node: Any) -> str:
    return operation_name(node.target) if node.op == "call_function" else ""


def _stops(node: Any) -> bool:
    """After a change in place, export adds a `detach` that may have been undone since."""
    return _name_of(node) == "stop" or _name_of(node) == "detach" == title(node)


def _gradient_sources(node: Any) -> list[Any]:
    """The nodes that a gradient at `node` goes on to."""
    if node.op != "call_function" or not (node.target is operator.getitem or _holds_floats(node)):
        return []
    if is_stated(node):
        return list(node.args[2])
    return [] if _stops(node) or _name_of(node) in SHAPE_ONLY else node.all_input_nodes


def _holds_floats(node: Any) -> bool:
    return any(x.is_floating_point() or x.is_complex() for x in tensors_in(node.meta.get("val")))
