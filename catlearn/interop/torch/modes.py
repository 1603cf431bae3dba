"""Merge the graphs of a module in training mode and in eval mode into one that is right in both.

A module whose code reads `training` is exported once in each mode. Nodes that do the same in both
become one, and where an argument differs, `if_training` chooses it. That is right however the nodes
are paired, and small if they are paired well.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from typing import Any, final

from catlearn.errors import InputError
from catlearn.interop.torch.graph import Graph
from catlearn.interop.torch.markers import if_training
from catlearn.interop.torch.source import operation_name, user_lines, written_name
from catlearn.interop.torch.tensors import patching, pytorch, submodules, wire_of

# These layers need no second export. Outside training noise is at its mean, so their diagrams
# already act as they do after eval().
_LAYERS = """Dropout Dropout1d Dropout2d Dropout3d BatchNorm1d MultiheadAttention RNN GRU LSTM
    TransformerEncoder TransformerEncoderLayer"""
_BATCH_NORMS = "_native_batch_norm_legit_functional", "_native_batch_norm_legit_no_training"


@contextmanager
def recording_mode_reads(asked: set[Any]) -> Iterator[None]:
    """Add to `asked` the id of each module in training whose mode is read, except `_LAYERS`."""

    def read(module: Any) -> bool:
        if "training" not in vars(module):
            raise AttributeError("training")
        if vars(module)["training"] and not _is_plain_layer(module):
            asked.add(id(module))
        return vars(module)["training"]

    def write(module: Any, value: bool) -> None:
        vars(module)["training"] = value

    with patching(pytorch().nn.Module, "training", property(read, write)):
        yield


@contextmanager
def in_eval_mode(module: Any) -> Iterator[None]:
    """Put every submodule in eval mode within the context, except `_LAYERS`."""
    changed = [part for part in submodules(module) if part.training and not _is_plain_layer(part)]
    try:
        for part in changed:
            part.training = False
        yield
    finally:
        for part in changed:
            part.training = True


def _is_plain_layer(module: Any) -> bool:
    return any(type(module).forward is getattr(pytorch().nn, n).forward for n in _LAYERS.split())


def merge_modes(training: Graph, evaluating: Graph) -> Graph:
    """Return one graph for both modes.

    Training may have further outputs after the common ones. These are computed in both modes.
    """
    own, other = ([wire_of(end.meta["val"]) for end in g.outputs] for g in (training, evaluating))
    if own[: len(other)] != other:
        raise InputError(
            f"The module gives {', '.join(map(str, own))} in training and "
            f"{', '.join(map(str, other))} after eval(), and a net has one type. Call .eval() "
            "first, or wrap it in a module that returns the same tensors in both modes."
        )
    return _Merger(training, evaluating).graph


@final
class _Merger:
    """Copies the nodes of two graphs into one, `graph`. `_new` maps each old node to its copy.

    Nodes are paired as the lines of two texts are, by a diff of their labels.
    """

    def __init__(self, training: Graph, evaluating: Graph) -> None:
        self._fx = pytorch().fx.Graph()
        self._new: dict[Any, Any] = {}
        self._choices: dict[tuple[Any, Any], Any] = {}
        self._labels: dict[Any, Hashable] = {}
        self._add_placeholders(training, evaluating)
        own, other = (
            [node for node in graph.nodes if node.op not in ("placeholder", "output")]
            for graph in (training, evaluating)
        )
        first, second = (list(map(self._label, nodes)) for nodes in (own, other))
        for tag, a, b, c, d in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
            if tag == "equal":
                for pair in zip(own[a:b], other[c:d], strict=True):
                    self._add_pair(*pair)
            else:
                for node in own[a:b] + other[c:d]:
                    self._add(node)
        new = self._new
        outputs = list(map(self._choose_by_mode, training.outputs, evaluating.outputs))
        outputs += [new[end] for end in training.outputs[len(outputs) :]]
        self._fx.output(outputs)
        self.graph = Graph(
            self._fx,
            [new[node] for node in training.inputs],
            {new[node]: x for node, x in (evaluating.stored | training.stored).items()},
            outputs,
            [(each, new[node]) for each, node in training.assumptions + evaluating.assumptions],
            {new[old]: new[node] for old, node in training.next_values.items()},
            training.names,
        )

    def _add_placeholders(self, training: Graph, evaluating: Graph) -> None:
        """Add one placeholder for each input and each stored tensor of the two graphs."""
        for own, other in zip(training.inputs, evaluating.inputs, strict=True):
            self._new[other] = self._add(own)
        by_tensor: dict[Any, Any] = {}
        for node, (name, tensor) in (training.stored | evaluating.stored).items():
            # A small constant that the code makes is another tensor in each export.
            is_literal = not name and not tensor.is_meta and tensor.numel() < 100
            key = (tensor.dtype, tensor.shape, str(tensor.tolist())) if is_literal else id(tensor)
            self._new[node] = by_tensor[key] = by_tensor.get(key) or self._add(node)

    def _add(self, node: Any) -> Any:
        self._new[node] = self._fx.node_copy(node, self._new.__getitem__)
        return self._new[node]

    def _add_pair(self, own: Any, other: Any) -> None:
        """Add two paired nodes as one, unless they differ in an argument that is not a tensor."""
        pairs = list(zip(_argument_nodes(own), _argument_nodes(other), strict=True))
        if any(self._new[a] is not self._new[b] and not _is_tensor(a) for a, b in pairs):
            self._add(own)
            self._add(other)
            return
        chosen = iter([self._choose_by_mode(*pair) for pair in pairs])
        self._new[own] = self._new[other] = self._fx.node_copy(own, lambda _: next(chosen))

    def _choose_by_mode(self, own: Any, other: Any) -> Any:
        """Return a node that is `own` in training and `other` outside it."""
        then, otherwise = self._new[own], self._new[other]
        if self._new[_skip_dropout(own)] is self._new[_skip_dropout(other)]:
            return then
        if (then, otherwise) not in self._choices:
            node = self._fx.call_function(if_training, (then, otherwise))
            stack = max(then, otherwise).meta.get("nn_module_stack", {})
            node.meta.update(val=own.meta["val"], nn_module_stack=stack)
            self._choices[then, otherwise] = node
        return self._choices[then, otherwise]

    def _label(self, node: Any) -> Hashable:
        """Return a label that two nodes share if the first can do the work of both."""
        name, args, kwargs = operation_name(node.target), node.args, dict(node.kwargs)
        if name in _BATCH_NORMS and written_name(node) == "batch_norm":
            name, args = "batch norm", (*args[:5], *args[-2:])  # without the training flag
        elif name == "view":  # whose lengths may hold a -1
            args = args[0], node.meta["val"].shape
        elif name == "scaled_dot_product_attention":  # but for its dropout
            schema = [argument.name for argument in node.target._schema.arguments]
            given = dict(zip(schema, args, strict=False)) | kwargs
            args = ()
            kwargs = {key: value for key, value in given.items() if value and key != "dropout_p"}
        types = pytorch().fx.node.map_arg((args, kwargs), self._type_of)
        inside = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        self._labels[node] = name, str(types), *inside[-1:], *user_lines(node)[-1:]
        return self._labels[node]

    def _type_of(self, node: Any) -> Any:
        value = node.meta.get("val")
        return (value.dtype, value.shape) if _is_tensor(node) else self._labels.get(node)


def _argument_nodes(node: Any) -> list[Any]:
    found: list[Any] = []
    pytorch().fx.node.map_arg((node.args, node.kwargs), found.append)
    return found


def _is_tensor(node: Any) -> bool:
    return isinstance(node.meta.get("val"), pytorch().Tensor)


def _skip_dropout(node: Any) -> Any:
    """Return the node that this one equals outside training, going past clones and dropouts."""
    while node.op == "call_function":
        if node.target is operator.getitem and node.args[1] == 0:
            if operation_name(node.args[0].target) != "native_dropout":
                break
            node = node.args[0]
        elif operation_name(node.target) != "clone":
            break
        node = node.args[0]
    return node
