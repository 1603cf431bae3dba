"""Walk over a model's nodes, into its functions and into the branches that are taken."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, final

import numpy as np

from catlearn.diagram.wiring import Nested, trampoline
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
# How many of its first inputs decide the control flow of each operator.
_DECIDING_INPUTS = {"If": 1, "Loop": 2}
# How Python and NumPy report attributes and shapes that do not fit together.
_MISFITS = (CatlearnError, ValueError, TypeError, LookupError, ArithmeticError)

Inputs = Sequence[OnnxValue | None]


def translate(model: Any, storage: Storage, dims: Dimensions) -> Imported:
    """Return the diagram of a parsed model, with its weights."""
    with np.errstate(all="ignore"):
        return _GraphWalk(model, storage, dims).diagram(model.graph)


@dataclass(frozen=True)
class _Context:
    """Where a list of nodes stands: in the model's graph, in a branch or in a function."""

    opsets: dict[str, int]
    values: ChainMap[str, OnnxValue] = field(default_factory=ChainMap)
    path: tuple[BlockScope, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)  # the attributes of a function's call
    declared: dict[str, Any] = field(default_factory=dict)  # the types that the file gives values

    def value(self, name: str) -> OnnxValue:
        if name not in self.values:
            raise InputError(f"The model is damaged: nothing gives {short_repr(name)} a value.")
        return self.values[name]


@final
class _GraphWalk:
    """One pass over a model.

    Graphs nest, so the methods that go into one are generators, which `trampoline` runs.
    """

    def __init__(self, model: Any, storage: Storage, dims: Dimensions) -> None:
        self._storage, self._dims = storage, dims
        self._opsets = opsets_of(model)
        self._functions = structure.functions_of(model)
        self._from_pytorch = model.producer_name == "pytorch"
        self._translator = Translator()
        self._visited = 0

    def diagram(self, graph: Any) -> Imported:
        structure.check_size(graph, self._functions)
        context, translator = _Context(self._opsets), self._translator
        stored = _initializers(graph)
        infos = [info for info in graph.input if info.name not in stored]
        for info, tensor in zip(infos, self._dims.read_inputs(infos), strict=True):
            if context.values.setdefault(info.name, tensor) is not tensor:
                raise InputError(
                    f"The model is damaged: it has two inputs {short_repr(info.name)}."
                )
            tensor.traced = declare_type(translator.trace.input(tensor.wire), str(tensor.dtype))
            translator.precisions.given.add(tensor.float_bits)
        outputs = trampoline(self._walk_graph(graph, context))
        translator.trace.enter(())
        names = [info.name for info in infos], [info.name for info in graph.output]
        wiring = translator.trace.finish(list(map(translator.lift, outputs)), names)
        return Imported(wiring, translator.weights, translator.precisions)

    def _walk_graph(self, graph: Any, outer: _Context) -> Nested[list[OnnxValue]]:
        """Translate the model's graph or a branch, and return its outputs."""
        outputs = [info.name for info in graph.output]
        nodes, used = structure.live_nodes(graph.node, outputs)
        protos = _initializers(graph)
        stored = {
            name: self._storage.read_tensor(each) for name, each in protos.items() if name in used
        }
        for name in exporters.weight_names(graph, stored):
            stored[name].weight = name
        declared = {info.name: info.type for info in (*graph.value_info, *graph.output)}
        context = replace(outer, values=outer.values.new_child(stored), declared=declared)
        yield self._walk_nodes(nodes, used, context)
        return list(map(context.value, outputs))

    def _walk_nodes(self, nodes: Sequence[Any], used: set[str], context: _Context) -> Nested[None]:
        """Translate nodes in order, and add their outputs to the context.

        `used` has the names of the values that something reads.
        """
        for node, modules in zip(nodes, exporters.module_paths(nodes), strict=True):
            self._visited += 1
            if self._visited > structure.MAX_NODES:
                raise structure.too_many_nodes_error()
            kind = shorten(node.op_type) or "?"
            own = BlockScope(kind, self._visited, optional=True)
            # The nodes in a branch or a function carry the names of modules that are already open.
            entered = {scope.name for scope in context.path}
            opened = [BlockScope(name) for name in modules if name not in entered]
            path = (*context.path, *opened, own)
            needed = [name in used for name in node.output]
            inputs = [context.value(name) if name else None for name in node.input]
            _refuse_control_by_data(node, inputs)
            with self._explaining_errors(node):
                inner = replace(context, path=path)
                results = yield from self._translate_node(
                    _resolve_attributes(node, context), inputs, needed, inner
                )
            context.values.update(zip(node.output, results, strict=False))

    @contextmanager
    def _explaining_errors(self, node: Any) -> Iterator[None]:
        """Name the node in any error that its translation raises."""
        try:
            yield
        except FileError:
            raise
        except LimitError as error:
            raise LimitError(f"Cannot import {structure.describe_node(node)}. {error}") from None
        except _MISFITS as error:
            is_ours = isinstance(error, CatlearnError)
            cause = error if is_ours else "Its inputs and attributes do not fit together."
            raise InputError(
                f"Cannot import {structure.describe_node(node)}. {cause}{self._dims.hint}"
            ) from (None if is_ours else error)

    def _translate_node(
        self, node: Any, inputs: Inputs, needed: list[bool], context: _Context
    ) -> Nested[list[OnnxValue]]:
        """Return a node's outputs: by a function, a branch, a rule, or else an opaque box."""
        op, domain = node.op_type, domain_of(node)
        if (function := structure.called_function(node, self._functions)) is not None:
            return (yield self._inline_function(function, node, inputs, needed, context, {}))
        if not domain and context.opsets.get("", OLDEST_OPSET) < OLDEST_OPSET:
            raise InputError(
                f"It is of opset {context.opsets['']}, and the oldest supported is {OLDEST_OPSET}. "
                "Upgrade the model with onnx.version_converter."
            )
        schema = specification.find_schema(op, domain, context.opsets.get(domain, 0))
        if schema is None or domain or schema.version > NEWEST_OPSET:
            return self._add_opaque(node, schema, inputs, context)
        schema.check(node.attribute, inputs, len(node.output))
        if op == "If":
            return (yield self._take_branch(node, inputs, context))
        if op == "Identity":
            return [self._translate_identity(context.value(node.input[0]), node)]
        if any(each and each.wire.kind == "abstract" for each in inputs):
            return self._add_opaque(node, schema, inputs, context)
        if op in BY_DEFINITION and schema.knows_attributes(node.attribute):
            function = specification.find_definition(schema, node, inputs)
            if function is not None:
                defaults = schema.default_protos
                return (
                    yield self._inline_function(function, node, inputs, needed, context, defaults)
                )
        return self._apply_rule(node, schema, inputs, needed, context)

    def _apply_rule(
        self, node: Any, schema: OpSchema, inputs: Inputs, needed: list[bool], context: _Context
    ) -> list[OnnxValue]:
        """Return a node's outputs by its rule, or from an opaque box if none takes it."""
        op = node.op_type
        if op not in OPERATORS:
            return self._add_opaque(node, schema, inputs, context)
        self._translator.trace.enter(context.path)
        attributes = {each.name: self._read_attribute(each) for each in node.attribute}
        try:
            return self._translator.apply(op, schema, inputs, attributes, needed)
        except UnsupportedError as lacking:
            return self._add_opaque(
                node, schema, inputs, context, f" ({shorten(str(lacking), 48)})"
            )

    def _read_attribute(self, attribute: Any) -> Any:
        if attribute.type == attribute.TENSOR:
            return self._storage.read_tensor(attribute.t)
        return specification.attribute_value(attribute)

    def _translate_identity(self, tensor: OnnxValue, node: Any) -> OnnxValue:
        # PyTorch stores weights of equal value once, and restores their names in this way.
        name = node.output[0]
        is_small_weight = tensor.weight and tensor.wire.size <= 2**16
        if self._from_pytorch and is_small_weight and not exporters.is_made_up(name):
            self._translator.budget.spend(tensor.wire.size)
            return replace(tensor, weight=name, traced=None)
        return tensor

    def _take_branch(self, node: Any, inputs: Inputs, context: _Context) -> Nested[list[OnnxValue]]:
        condition = inputs[0].stored if inputs[0] else None
        if condition is None or condition.size != 1:
            raise InputError("Its condition must be a single value.")
        taken = "then_branch" if condition.item() else "else_branch"
        graph = next(each.g for each in node.attribute if each.name == taken)
        return self._walk_graph(graph, replace(context, path=context.path[:-1]))

    def _inline_function(
        self,
        function: Any,
        node: Any,
        inputs: Inputs,
        needed: list[bool],
        caller: _Context,
        defaults: dict[str, Any],
    ) -> Nested[list[OnnxValue]]:
        """Translate a function's body in place of the node that calls it.

        `defaults` has values for attributes that the node omits.
        """
        arguments = defaults | {a.name: a for a in (*function.attribute_proto, *node.attribute)}
        given = {name: each for name, each in zip(function.input, inputs, strict=False) if each}
        outputs = dict(enumerate(function.output))
        wanted = [outputs.get(k, "") for k in range(len(needed)) if needed[k]]
        body = [_omit_inputs(inner, set(function.input) - set(given)) for inner in function.node]
        context = _Context(
            caller.opsets | opsets_of(function), ChainMap(given), caller.path, arguments
        )
        yield self._walk_nodes(*structure.live_nodes(body, wanted), context)
        found = iter(map(context.value, wanted))
        return [next(found) if is_needed else OnnxValue(None, None) for is_needed in needed]

    def _add_opaque(
        self, node: Any, schema: OpSchema | None, inputs: Inputs, context: _Context, why: str = ""
    ) -> list[OnnxValue]:
        """Add an opaque box for a node, with `why` after its name, and return its outputs."""
        captured = structure.captured_names(node.attribute)
        sources = [*filter(None, inputs), *map(context.value, captured)]
        inferred = specification.infer_types(schema, node, inputs, context.opsets) if schema else {}
        # What the file declares comes second, as it may be for other dims.
        outputs = [self._first_with_shape(name, inferred, context.declared) for name in node.output]
        tag = self._opaque_tag(node, schema, [*inputs, *outputs], context)
        self._translator.trace.enter(context.path)
        named = [each for each, name in zip(outputs, node.output, strict=True) if name]
        lifted, wires = list(map(self._translator.lift, sources)), tuple(y.wire for y in named)
        results = self._translator.trace.opaque(
            context.path[-1].name + why, tag, lifted, wires, random=self._is_random(node)
        )
        for tensor, result in zip(named, results, strict=True):
            tensor.traced = result
        return outputs

    def _first_with_shape(self, name: str, *tables: dict[str, Any]) -> OnnxValue:
        """Return a value of the first type in `tables` that has a shape, or an abstract one."""
        found = [self._dims.read_type(types[name]) for types in tables if name in types]
        return next((each for each in found if each.shape is not None), OnnxValue(None, None))

    def _opaque_tag(
        self, node: Any, schema: OpSchema | None, values: Inputs, context: _Context
    ) -> str:
        """Return a text that two nodes share only if all that could change a number agrees.

        `values` are the node's inputs and then its outputs.
        """
        domain = domain_of(node)
        tag = [
            domain,
            node.op_type,
            schema.version if schema else context.opsets.get(domain, 0),
            fingerprint(*sorted(node.attribute, key=lambda each: each.name)),
            [str(each.dtype) if each else "" for each in values],
            list(map(bool, node.output)),
        ]
        if any(map(_may_refer_outside, node.attribute)):
            tag += [self._storage.identity, self._visited]
        return repr(tag)

    def _is_random(self, node: Any) -> bool:
        """Return whether a node, or any in its subgraphs and functions, is a random operator."""
        bodies = [
            *structure.subgraphs(node.attribute),
            structure.called_function(node, self._functions),
        ]
        inner = (each for body in bodies if body is not None for each in body.node)
        return node.op_type.startswith(_RANDOM) or any(map(self._is_random, inner))


def _initializers(graph: Any) -> dict[str, Any]:
    dense = {each.name: each for each in graph.initializer}
    return dense | {each.values.name: each for each in graph.sparse_initializer}


def _may_refer_outside(attribute: Any) -> bool:
    """Return whether an attribute can depend on the model's functions or on external files."""
    tensors = [attribute.t, *attribute.tensors]
    return any(structure.subgraphs([attribute])) or any(each.external_data for each in tensors)


def _refuse_control_by_data(node: Any, inputs: Inputs) -> None:
    deciding = inputs[: _DECIDING_INPUTS.get(node.op_type, 0)]
    if any(each and each.stored is None for each in deciding):
        raise InputError(
            f"Control flow depends on data at {structure.describe_node(node)}, and a diagram has "
            "fixed wiring. Compute both branches and choose with Where, or fix the number of steps."
        )


def _resolve_attributes(node: Any, context: _Context) -> Any:
    """Return a node of a function, with the attributes that it takes from the call filled in."""
    if not any(each.ref_attr_name for each in node.attribute):
        return node
    resolved = copy.deepcopy(node)
    del resolved.attribute[:]
    for each in node.attribute:
        source = context.arguments.get(each.ref_attr_name) if each.ref_attr_name else each
        if source is not None:
            resolved.attribute.append(source)
            resolved.attribute[-1].name = each.name
    return resolved


def _omit_inputs(node: Any, absent: set[str]) -> Any:
    """Return a node of a function, with "" for each optional input that the call left out."""
    if absent.isdisjoint(node.input):
        return node
    shortened = copy.deepcopy(node)
    shortened.input[:] = ["" if name in absent else name for name in node.input]
    return shortened
