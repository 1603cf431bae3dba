"""The walk over a model's nodes, into its functions and the branches that are taken."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, final

import numpy as np

from catlearn.diagram.wiring import Nested, trampoline
from catlearn.drawing.figures.captions import family_of
from catlearn.errors import CatlearnError, FileError, InputError, LimitError, short_repr, shorten
from catlearn.interop.onnx import exporters, specification, structure
from catlearn.interop.onnx.inputs import Dimensions
from catlearn.interop.onnx.operators import BY_DEFINITION, OPERATORS
from catlearn.interop.onnx.reader import OLDEST_OPSET, domain_of, opsets_of
from catlearn.interop.onnx.specification import NEWEST_OPSET, OpSchema
from catlearn.interop.onnx.storage import Storage, fingerprint
from catlearn.interop.onnx.tensors import OnnxValue
from catlearn.interop.onnx.translation import Translator
from catlearn.interop.shared.result import Imported
from catlearn.interop.shared.rule_table import UnsupportedError
from catlearn.interop.shared.scopes import BlockScope
from catlearn.primitives.ranges import declare_type

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_DECIDING_INPUTS = {"If": 1, "Loop": 2}
# How Python and NumPy report attributes and shapes that do not fit together.
_MISFITS = (CatlearnError, ValueError, TypeError, LookupError, ArithmeticError)

Inputs = Sequence[OnnxValue | None]


def translate(model: Any, storage: Storage, dims: Dimensions) -> Imported:
    with np.errstate(all="ignore"):
        return _GraphWalk(model, storage, dims).diagram(model.graph)


@dataclass(frozen=True)
class _Context:
    """Where a list of nodes stands: in the model's graph, in a branch or in a function."""

    opsets: dict[str, int]
    values: ChainMap[str, OnnxValue] = field(default_factory=ChainMap)
    path: tuple[BlockScope, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)  # the attributes of a function's call
    declared: dict[str, Any] = field(default_factory=dict)

    def value(self, name: str) -> OnnxValue:
        if name not in self.values:
            raise InputError(f"The model is damaged: nothing gives {short_repr(name)} a value.")
        return self.values[name]


@final
class _GraphWalk:
    def __init__(self, model: Any, storage: Storage, dims: Dimensions) -> None:
        self._storage, self._dims = storage, dims
        self._opsets = opsets_of(model)
        self._functions = structure.functions_of(model)
        self._from_pytorch = model.producer_name == "pytorch"
        self._translator = Translator()
        self._visited = 0

    def diagram(self, graph: Any) -> Imported:
        structure.check_size(graph, self._functions)
        frame, translator = _Context(self._opsets), self._translator
        stored = _initializers(graph)
        infos = [info for info in graph.input if info.name not in stored]
        for info, tensor in zip(infos, self._dims.inputs(infos), strict=True):
            if frame.values.setdefault(info.name, tensor) is not tensor:
                raise InputError(
                    f"The model is damaged: it has two inputs {short_repr(info.name)}."
                )
            tensor.traced = declare_type(translator.trace.input(tensor.wire), str(tensor.dtype))
            translator.precisions.given.add(tensor.float_bits)
        outputs = trampoline(self._graph(graph, frame))
        translator.trace.enter(())
        names = [info.name for info in infos], [info.name for info in graph.output]
        wiring = translator.trace.finish(list(map(translator.lift, outputs)), names)
        return Imported(wiring, translator.weights, translator.precisions)

    def _graph(self, graph: Any, outer: _Context) -> Nested[list[OnnxValue]]:
        outputs = [info.name for info in graph.output]
        nodes, used = structure.live_nodes(graph.node, outputs)
        protos = _initializers(graph)
        stored = {name: self._storage.tensor(each) for name, each in protos.items() if name in used}
        for name in exporters.weight_names(graph, stored):
            stored[name].weight = name
        declared = {info.name: info.type for info in (*graph.value_info, *graph.output)}
        frame = replace(outer, values=outer.values.new_child(stored), declared=declared)
        yield self._nodes(nodes, used, frame)
        return list(map(frame.value, outputs))

    def _nodes(self, nodes: Sequence[Any], used: set[str], frame: _Context) -> Nested[None]:
        for node, modules in zip(nodes, exporters.module_paths(nodes), strict=True):
            self._visited += 1
            if self._visited > structure.MAX_NODES:
                raise structure.too_many_nodes()
            kind = shorten(node.op_type) or "?"
            own = BlockScope(kind, self._visited, optional=True, family=family_of(kind))
            # The nodes in a branch or a function carry the names of modules that are already open.
            entered = {scope.name for scope in frame.path}
            path = (
                *frame.path,
                *(BlockScope(name) for name in modules if name not in entered),
                own,
            )
            needed = [name in used for name in node.output]
            inputs = [frame.value(name) if name else None for name in node.input]
            _refuse_control_by_data(node, inputs)
            with self._naming(node):
                inner = replace(frame, path=path)
                results = yield from self._node(_resolved(node, frame), inputs, needed, inner)
            frame.values.update(zip(node.output, results, strict=False))

    @contextmanager
    def _naming(self, node: Any) -> Iterator[None]:
        try:
            yield
        except FileError:
            raise
        except LimitError as error:
            raise LimitError(f"Cannot import {structure.describe(node)}. {error}") from None
        except _MISFITS as error:
            is_ours = isinstance(error, CatlearnError)
            cause = error if is_ours else "Its inputs and attributes do not fit together."
            raise InputError(
                f"Cannot import {structure.describe(node)}. {cause}{self._dims.hint}"
            ) from (None if is_ours else error)

    def _node(
        self, node: Any, inputs: Inputs, needed: list[bool], frame: _Context
    ) -> Nested[list[OnnxValue]]:
        op, domain = node.op_type, domain_of(node)
        if (function := structure.called(node, self._functions)) is not None:
            return (yield self._call(function, node, inputs, needed, frame, {}))
        if not domain and frame.opsets.get("", OLDEST_OPSET) < OLDEST_OPSET:
            raise InputError(
                f"It is of opset {frame.opsets['']}, and the oldest supported is {OLDEST_OPSET}. "
                "Upgrade the model with onnx.version_converter."
            )
        signature = specification.signature_of(op, domain, frame.opsets.get(domain, 0))
        if signature is None or domain or signature.version > NEWEST_OPSET:
            return self._opaque(node, signature, inputs, frame)
        signature.check(node.attribute, inputs, len(node.output))
        if op == "If":
            return (yield self._branch(node, inputs, frame))
        if op == "Identity":
            return [self._identity(frame.value(node.input[0]), node)]
        if any(each and each.wire.kind == "abstract" for each in inputs):
            return self._opaque(node, signature, inputs, frame)
        if op in BY_DEFINITION and signature.knows(node.attribute):
            function = specification.definition(signature, node, inputs)
            if function is not None:
                defaults = signature.default_protos
                return (yield self._call(function, node, inputs, needed, frame, defaults))
        if op not in OPERATORS:
            return self._opaque(node, signature, inputs, frame)
        self._translator.trace.enter(frame.path)
        attributes = {each.name: self._attribute(each) for each in node.attribute}
        try:
            return self._translator.apply(op, signature, inputs, attributes, needed)
        except UnsupportedError as lacking:
            return self._opaque(node, signature, inputs, frame, f" ({shorten(str(lacking), 48)})")

    def _attribute(self, attribute: Any) -> Any:
        if attribute.type == attribute.TENSOR:
            return self._storage.tensor(attribute.t)
        return specification.attribute_value(attribute)

    def _identity(self, tensor: OnnxValue, node: Any) -> OnnxValue:
        # PyTorch stores weights of equal value once, and restores their names in this way.
        name = node.output[0]
        is_small_weight = tensor.weight and tensor.wire.size <= 2**16
        if self._from_pytorch and is_small_weight and not exporters.is_made_up(name):
            self._translator.budget.spend(tensor.wire.size)
            return replace(tensor, weight=name, traced=None)
        return tensor

    def _branch(self, node: Any, inputs: Inputs, frame: _Context) -> Nested[list[OnnxValue]]:
        condition = inputs[0].stored if inputs[0] else None
        if condition is None or condition.size != 1:
            raise InputError("Its condition must be a single value.")
        taken = "then_branch" if condition.item() else "else_branch"
        graph = next(each.g for each in node.attribute if each.name == taken)
        return self._graph(graph, replace(frame, path=frame.path[:-1]))

    def _call(
        self,
        function: Any,
        node: Any,
        inputs: Inputs,
        needed: list[bool],
        caller: _Context,
        defaults: dict[str, Any],
    ) -> Nested[list[OnnxValue]]:
        arguments = defaults | {a.name: a for a in (*function.attribute_proto, *node.attribute)}
        given = {name: each for name, each in zip(function.input, inputs, strict=False) if each}
        outputs = dict(enumerate(function.output))
        wanted = [outputs.get(k, "") for k in range(len(needed)) if needed[k]]
        body = [_without(inner, set(function.input) - set(given)) for inner in function.node]
        frame = _Context(
            caller.opsets | opsets_of(function), ChainMap(given), caller.path, arguments
        )
        yield self._nodes(*structure.live_nodes(body, wanted), frame)
        found = iter(map(frame.value, wanted))
        return [next(found) if is_needed else OnnxValue(None, None) for is_needed in needed]

    def _opaque(
        self, node: Any, signature: OpSchema | None, inputs: Inputs, frame: _Context, why: str = ""
    ) -> list[OnnxValue]:
        captured = structure.captured(node.attribute)
        sources = [*filter(None, inputs), *map(frame.value, captured)]
        inferred = {}
        if signature:
            inferred = specification.inferred_types(signature, node, inputs, frame.opsets)
        outputs = []
        for name in node.output:
            # What the file declares comes second, as it may be for other dims.
            found = [self._dims.tensor(ts[name]) for ts in (inferred, frame.declared) if name in ts]
            outputs.append(next((t for t in found if t.shape is not None), OnnxValue(None, None)))
        # Two boxes are one function only if everything that could change a number agrees.
        domain = domain_of(node)
        tag = [
            domain,
            node.op_type,
            signature.version if signature else frame.opsets.get(domain, 0),
            fingerprint(*sorted(node.attribute, key=lambda each: each.name)),
            [str(each.dtype) if each else "" for each in (*inputs, *outputs)],
            list(map(bool, node.output)),
        ]
        if any(map(_reaches_outside, node.attribute)):
            tag += [self._storage.identity, self._visited]
        self._translator.trace.enter(frame.path)
        named = [each for each, name in zip(outputs, node.output, strict=True) if name]
        lifted, wires = list(map(self._translator.lift, sources)), tuple(y.wire for y in named)
        results = self._translator.trace.opaque(
            frame.path[-1].name + why, repr(tag), lifted, wires, random=self._draws(node)
        )
        for tensor, result in zip(named, results, strict=True):
            tensor.traced = result
        return outputs

    def _draws(self, node: Any) -> bool:
        """Whether the node, or any in its subgraphs and their functions, is a random operator."""
        bodies = [*structure.subgraphs(node.attribute), structure.called(node, self._functions)]
        inner = (each for body in bodies if body is not None for each in body.node)
        return node.op_type.startswith(_RANDOM) or any(map(self._draws, inner))


def _initializers(graph: Any) -> dict[str, Any]:
    dense = {each.name: each for each in graph.initializer}
    return dense | {each.values.name: each for each in graph.sparse_initializer}


def _reaches_outside(attribute: Any) -> bool:
    """Whether it can depend on the model's functions or external files."""
    tensors = [attribute.t, *attribute.tensors]
    return any(structure.subgraphs([attribute])) or any(each.external_data for each in tensors)


def _refuse_control_by_data(node: Any, inputs: Inputs) -> None:
    deciding = inputs[: _DECIDING_INPUTS.get(node.op_type, 0)]
    if any(each and each.stored is None for each in deciding):
        raise InputError(
            f"Control flow depends on data at {structure.describe(node)}, and a diagram has fixed "
            "wiring. Compute both branches and choose with Where, or fix the number of steps."
        )


def _resolved(node: Any, frame: _Context) -> Any:
    """A node in a function, with the attributes that it takes from the call filled in."""
    if not any(each.ref_attr_name for each in node.attribute):
        return node
    resolved = copy.deepcopy(node)
    del resolved.attribute[:]
    for each in node.attribute:
        source = frame.arguments.get(each.ref_attr_name) if each.ref_attr_name else each
        if source is not None:
            resolved.attribute.append(source)
            resolved.attribute[-1].name = each.name
    return resolved


def _without(node: Any, absent: set[str]) -> Any:
    """A node in a function, with the optional inputs that the call left out."""
    if absent.isdisjoint(node.input):
        return node
    shortened = copy.deepcopy(node)
    shortened.input[:] = ["" if name in absent else name for name in node.input]
    return shortened
