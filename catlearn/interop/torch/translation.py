"""Translate a captured graph into a diagram, node by node.

A node's value is *traced*, and so on a wire, if it depends on an input, a parameter or noise.
PyTorch computes the other values, so masks, positions and the like reach the diagram as finished
constants. To *lift* a value is to put it on a wire.

Two more kinds of value are traced: an array made from a frozen weight, so that the diagram still
holds that weight, and a large array on the meta device, so that it takes no memory.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Start, Wiring
from catlearn.errors import CatlearnError, InputError, LimitError
from catlearn.interop.shared.entrywise import wrap_overflow
from catlearn.interop.shared.result import Imported, Precisions
from catlearn.interop.shared.rule_table import UnsupportedError, cast_to, reachable, require
from catlearn.interop.shared.scopes import ScopedTrace
from catlearn.interop.torch import branches
from catlearn.interop.torch.blocks import assign_scopes
from catlearn.interop.torch.graph import (
    SHAPE_ONLY,
    Graph,
    forward_inputs,
    is_stated,
    place_state_updates,
    stop_gradients_at,
)
from catlearn.interop.torch.lengths import current_lengths
from catlearn.interop.torch.markers import StatedArguments, if_training
from catlearn.interop.torch.operations import MOVES, RULES, Call
from catlearn.interop.torch.operations.complex_numbers import Complex, apply_complex
from catlearn.interop.torch.operations.sized import (
    depends_on_dims,
    make_sized,
    refuse_opaque_with_dims,
)
from catlearn.interop.torch.source import (
    ADVICE_ON_DATA,
    describe_place,
    operation_name,
    short_name,
    written_name,
)
from catlearn.interop.torch.tensors import array_of, is_on_meta, pytorch, tensors_in, wire_of
from catlearn.primitives import noise
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.integers import as_integer
from catlearn.primitives.linear import Constant, add_all
from catlearn.primitives.noise import Noise
from catlearn.primitives.ranges import declare_type
from catlearn.primitives.stated import (
    NextState,
    OneRow,
    StatedReverse,
    projection,
    stop_gradient,
    zero_for,
)
from catlearn.primitives.tracer import Tracer

_CONTROL_FLOW = ("cond", "while_loop")
_FILLS = ("full", "full_like")
_LARGEST_ON_META = 2**16  # entries, in an array that PyTorch computes for a module without values
# The nodes that the import adds itself.
_MARKERS: dict[str, Callable[..., Tracer]] = {
    "stop": stop_gradient,
    "if_training": noise.if_training,
}


def translate(
    module: Any, graph: Graph, state: dict[str, Any] | None, *, mixes_rows: bool
) -> Imported:
    """Return the diagram of a module's graph, with the values of its parameters.

    The tensors of `state`, by name, become parameters after the module's own; None turns state off.
    With `mixes_rows`, the outputs are marked so that `train` refuses to batch the net.
    """
    with pytorch().no_grad():
        return _AtenWalk(module, graph, state).run(mixes_rows=mixes_rows)


@final
class _AtenWalk:
    """One pass over a graph. `_values` has the value of each node so far: traced, or PyTorch's."""

    def __init__(self, module: Any, graph: Graph, state: dict[str, Any] | None) -> None:
        self._module, self._graph = module, graph
        self._state = state or {}
        self._has_state = state is not None
        self._state_wires: set[int] = set()
        state_ids = set(map(id, self._state.values()))
        holders = [node for node, stored in graph.stored.items() if id(stored.tensor) in state_ids]
        stop_gradients_at(graph, holders)
        self._next_values = {n: graph.next_values[n] for n in holders if n in graph.next_values}
        self._nodes = graph.nodes
        self._trace, self._precisions = ScopedTrace(), Precisions()
        self._values: dict[Any, Any] = {}
        self._constant_names: dict[Any, str] = {}
        self._frozen: dict[Any, str] = {}  # the full name of each frozen weight, by its placeholder
        given = [node.meta.get("val") for node in self._nodes if node.op == "placeholder"]
        self._given_types = {tensor.dtype for tensor in tensors_in(given)}
        self._symbolic = {n for n in self._nodes if not _has_fixed_shape(n.meta.get("val"))}
        self._scopes = assign_scopes(self._nodes)
        # A test or a shape must be settled during the import, so PyTorch computes what it reads.
        tests = [node for _, node in graph.assumptions]
        tests += [node for node in self._symbolic if node.op == "call_function"]
        self._tested = reachable(tests, forward_inputs)
        self._traceable = _find_traceable(graph)

    def run(self, *, mixes_rows: bool) -> Imported:
        graph = self._graph
        p = self._declare_placeholders()
        self._check_assumptions()
        updates = place_state_updates(graph, self._next_values)
        self._evaluate([*graph.outputs, *self._next_values.values()], updates)
        self._trace.enter([])
        outputs = [cast_to(wire_of(node.meta["val"]), self._lift(node)) for node in graph.outputs]
        if self._next_values:
            outputs[0] = self._update_state(self._state_not_updated(outputs), outputs[0])
        if lengths := current_lengths():
            outputs[0] = lengths.state_assumptions(outputs[0])
        if mixes_rows:
            outputs = [OneRow(output.type)(output) for output in outputs]
        wiring = self._trace.finish(outputs, graph.names)
        return Imported(
            replace(wiring, class_name=type(self._module).__name__), p, self._precisions
        )

    def _check_assumptions(self) -> None:
        assumptions = self._graph.assumptions
        self._evaluate([node for _, node in assumptions], {})
        for assumption, node in assumptions:
            is_on_state = not self._next_values.keys().isdisjoint(reachable([node], forward_inputs))
            branches.check_assumption(assumption, self._values[node], is_on_state=is_on_state)

    def _state_not_updated(self, outputs: list[Tracer]) -> list[Any]:
        """Return the placeholders of the state that no box on the way to `outputs` updates."""
        live = self._trace.builder.live_steps([output.wire for output in outputs])
        updated = {step.sources[0] for step in live if type(step.box) is NextState}
        return [holder for holder in self._next_values if self._values[holder].wire not in updated]

    def _update_state(self, holders: list[Any], x: Tracer) -> Tracer:
        """Pass `x` through a box for each of these placeholders that sets its next value."""
        for holder in holders:
            old, new = self._values[holder], self._lift(self._next_values[holder])
            if new.wire != old.wire:  # a batch norm moves its own statistics
                name = f"next {self._constant_names[holder]}"
                x = NextState(name, old.type, x.type)(old, cast_to(old.type, new), x)
        return x

    def _evaluate(self, ends: list[Any], updates: dict[Any, list[Any]]) -> None:
        """Give a value to the nodes `ends` and to all that they need.

        `updates` lists, for some nodes, the state to update right after them.
        """
        needed = reachable(ends, forward_inputs)
        for node in self._nodes:
            if node in needed and node.op == "call_function" and node not in self._values:
                self._values[node] = self._compute(node)
                if node in updates and self._varies(node):
                    self._trace.enter(self._scopes[node])
                    self._values[node] = self._update_state(updates[node], self._values[node])

    def _declare_placeholders(self) -> list[Array] | None:
        """Give each placeholder its value, and return the values of the parameters.

        On the meta device, return None. A weight with two names is still one wire.
        """
        module, wires = self._module, {}
        p: list[Array] | None = None if is_on_meta(module) else []
        weights = [(name, x) for name, x in module.named_parameters() if x.requires_grad]
        for name, tensor in [*weights, *self._state.items()]:
            if p is not None:
                p.append(array_of(tensor))
            start = _start_like(p[-1], is_state=name in self._state) if p else None
            wires[id(tensor)] = self._trace.parameter(wire_of(tensor), name, start)
            self._precisions.given.add(_float_bits(tensor))
        self._state_wires = {wires[id(tensor)].wire for tensor in self._state.values()}
        names = {id(x): name for name, x in module.named_parameters() if id(x) not in wires}
        for node, (name, tensor) in self._graph.stored.items():
            self._values[node] = wires.get(id(tensor), tensor)
            if id(tensor) in names:
                self._frozen[node] = names[id(tensor)]
            if id(tensor) not in wires and tensor.is_meta:
                self._values[node] = self._declare_unknown(node, name or node.name, tensor)
            if name:
                self._constant_names[node] = name.rpartition(".")[2]
        for node in self._graph.inputs:
            self._values[node] = self._declare_input(node.meta["val"])
            self._precisions.given.add(_float_bits(node.meta["val"]))
        return p

    def _apply_stated(self, node: Any) -> list[Any]:
        """Pass the values of a custom function or a hook through a box with its reverse map."""
        stated = StatedArguments(*node.args)
        if not any(map(self._varies, stated.inputs)):
            return [self._stop_if_traced(self._values[each]) for each in stated.values]
        read = [x for x in forward_inputs(node) if x in stated.values or self._varies(x)]
        self._trace.enter(self._scopes[node])
        lifted = {each: self._lift(each) for each in read}
        sources = {x.wire: x for x in lifted.values()}
        backward = self._trace_reverse_map(node, lifted, sources)
        kept = [list(sources).index(lifted[each].wire) for each in stated.values]
        forward = projection(tuple(x.type for x in sources.values()), kept)
        box = StatedReverse(stated.name, forward, backward)
        return self._trace.apply(box, list(sources.values()))

    def _trace_reverse_map(
        self, node: Any, lifted: dict[Any, Tracer], sources: dict[int, Tracer]
    ) -> Wiring:
        """Return a stated node's reverse map, traced by a walk with a diagram of its own.

        The map takes the box's `sources` and the changes, and gives a gradient for each source.
        `lifted` has the source of each node that the box reads.
        """
        stated = StatedArguments(*node.args)
        walk = copy(self)
        walk._trace = trace = ScopedTrace()
        ports = {wire: trace.input(x.type) for wire, x in sources.items()}
        walk._values = {each: self._values[each] for each in forward_inputs(node)}
        walk._values |= {each: ports[x.wire] for each, x in lifted.items()}
        walk._values |= {each: trace.input(wire_of(each.meta["val"])) for each in stated.changes}
        sent: dict[int, list[Tracer]] = {wire: [] for wire in sources}
        for each, gradient in zip(stated.inputs, stated.gradients, strict=True):
            if self._varies(each):
                change = walk._trace_gradient(gradient, stated.name).as_real()
                sent[lifted[each].wire].append(change.sum_to(lifted[each].type))
        trace.enter([])
        return trace.finish(
            [add_all(parts) if parts else zero_for(ports[wire]) for wire, parts in sent.items()]
        )

    @staticmethod
    def _stop_if_traced(value: Any) -> Any:
        return stop_gradient(value) if isinstance(value, Tracer) else value

    def _trace_gradient(self, end: Any, name: str) -> Tracer:
        """Return the wire of one result of the reverse map that is called `name`."""
        needed = reachable([end], lambda node: () if node in self._values else node.all_input_nodes)
        for node in sorted(needed - self._values.keys()):
            if _is_random(node) or operation_name(node.target) == "change":
                what = "draws noise" if _is_random(node) else "reads the gradient of another tensor"
                raise InputError(
                    f"The reverse map of {name}, in {describe_place(node)}, {what}. That of a box "
                    "is a function of the box's own values and gradients. Write it so, or take it "
                    "out."
                )
            self._values[node] = self._compute(node)
        return self._lift(end)

    def _declare_input(self, tensor: Any) -> Tracer:
        x = self._trace.input(wire_of(tensor))
        return declare_type(x, str(tensor.dtype).removeprefix("torch."))

    def _declare_unknown(self, node: Any, name: str, tensor: Any) -> Tracer:
        """Return an arbitrary constant for a buffer or a frozen parameter that has no values."""
        box = Arbitrary(name.rpartition(".")[2], (), (wire_of(tensor),), tag=name, role="weight")
        return self._add_stored(node, box)

    def _add_stored(self, node: Any, box: Box) -> Tracer:
        if node in self._frozen:
            return self._trace.frozen(box, self._frozen[node])
        return self._trace.apply(box)[0]

    def _compute(self, node: Any) -> Any:
        """Return a node's value: traced if it is random or an argument varies, else PyTorch's."""
        name = operation_name(node.target)
        if is_stated(node):
            return self._apply_stated(node)
        if not all(given in self._values for given in node.all_input_nodes):
            what = "depends on data" if name in _CONTROL_FLOW else "cannot be traced"
            raise InputError(
                f"The control flow ({name}) in {describe_place(node)} {what}. {ADVICE_ON_DATA}"
            )
        if node.target is operator.getitem:
            node.meta["val"] = node.args[0].meta["val"][node.args[1]]
            return self._values[node.args[0]][node.args[1]]
        if (sized := make_sized(node, self._values, self._trace, self._scopes[node])) is not None:
            return sized
        if _is_random(node):
            _check_noise_is_supported(node)
        elif name in _FILLS and self._is_large_on_meta(node):
            return self._trace_fill(node)
        elif name in SHAPE_ONLY or not (depends_on_dims(node) or self._must_trace(node, name)):
            value = self._run_in_pytorch(node)
            return value.zero_() if name.startswith("empty") else value
        if node in self._symbolic:
            self._check_shape_is_constant(node, name)
            self._run_in_pytorch(node)
        results = self._trace_operation(node, name)
        return results if isinstance(node.meta["val"], tuple | list) else results[0]

    def _must_trace(self, node: Any, name: str) -> bool:
        given = node.all_input_nodes
        if any(map(self._varies, given)):
            return True
        if name not in RULES or node in self._tested:
            return False
        reads_frozen = any(each in self._frozen for each in given)
        return self._is_large_on_meta(node) or (reads_frozen and node in self._traceable)

    def _is_large_on_meta(self, node: Any) -> bool:
        if node in self._tested:
            return False
        return any(x.is_meta and x.numel() > _LARGEST_ON_META for x in tensors_in(node.meta["val"]))

    def _trace_fill(self, node: Any) -> Tracer:
        """Return an array that is full of one number, as that number broadcast."""
        like = node.meta["val"]
        self._trace.enter(self._scopes[node])
        number = pytorch().full((), node.args[1], dtype=like.dtype, device="cpu")
        return self._add_constant(number).broadcast_to(wire_of(like).shape)

    def _varies(self, node: Any) -> bool:
        """Return whether a node's value is traced. A tensor without entries never counts."""
        return isinstance(self._values[node], Tracer) and self._values[node].size != 0

    def _run_in_pytorch(self, node: Any) -> Any:
        """Run the operation in PyTorch, with zeros for what is traced. This settles its shape."""

        def tensor(given: Any) -> Any:
            if not isinstance(self._values[given], Tracer):
                return self._values[given]
            like = given.meta["val"]
            device = "cpu" if like.is_meta else like.device
            return pytorch().zeros(like.shape, dtype=like.dtype, device=device)

        args, kwargs = _map_arguments(node, tensor)
        if str(kwargs.get("device")) == "meta":  # positions and masks need no weights
            kwargs = {**kwargs, "device": "cpu"}
        with pytorch().random.fork_rng([], enabled=_is_random(node)):
            node.meta["val"] = node.target(*args, **kwargs)
        return node.meta["val"]

    def _check_shape_is_constant(self, node: Any, name: str) -> None:
        """Refuse a node of symbolic shape if the entries of a traced tensor decide that shape."""
        torch, varying = pytorch(), list(filter(self._varies, node.all_input_nodes))
        if name in ("index.Tensor", "masked_select"):
            masks = node.args[1] if name == "index.Tensor" else [node.args[1]]
            reads = any(each in masks and each.meta["val"].dtype == torch.bool for each in varying)
        else:
            tags = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
            # Without a symbolic length among its arguments, the operation itself made one up.
            inherits = not self._symbolic.isdisjoint(node.all_input_nodes)
            reads = not inherits or not tags.isdisjoint(getattr(node.target, "tags", ()))
        if reads:
            raise InputError(
                f"In {describe_place(node)}, {written_name(node)} gives a shape or a Python number "
                f"that depends on data. {ADVICE_ON_DATA}"
            )

    def _trace_operation(self, node: Any, name: str) -> list[Tracer]:
        """Add a node's boxes. Results that its rule does not give come from an opaque box."""
        path = self._scopes[node]
        self._trace.enter(path)
        expected = tensors_in(node.meta["val"])
        if not any(tensor.numel() for tensor in expected):
            return [self._add_constant(pytorch().empty(x.shape, dtype=x.dtype)) for x in expected]
        lifted = {given: self._lift(given) for given in node.all_input_nodes}
        if name in _MARKERS:
            result = _MARKERS[name](*map(lifted.__getitem__, node.args))
            return [cast_to(wire_of(expected[0]), result)]
        try:
            results = self._apply_rule(node, name, lifted)
        except UnsupportedError:
            results = []
        except CatlearnError as error:
            kind = LimitError if isinstance(error, LimitError) else InputError
            raise kind(
                f"Cannot import {written_name(node)} in {describe_place(node)}. {error}"
            ) from None
        self._trace.enter(path)
        if len(results) < len(expected):
            results += self._apply_opaque(node, name, lifted)[len(results) :]
        return results

    def _apply_rule(self, node: Any, name: str, lifted: dict[Any, Any]) -> list[Tracer]:
        """Return the first so many results of a node, or raise `UnsupportedError`."""
        expected = tensors_in(node.meta["val"])
        given = tensors_in([each.meta.get("val") for each in lifted])
        if any(tensor.is_complex() for tensor in given + expected):
            return [self._apply_complex(node, name, lifted)]
        require(name in RULES, "a rule")
        self._require_supported_types(name, given, expected)
        self._precisions.note(max(map(_float_bits, given), default=0), _float_bits(expected[0]))
        # A condition may stay on a real wire, unless it would take integers there with it.
        if any(map(_is_integer, given + expected)):
            lifted = {each: _condition_as_integer(each, x) for each, x in lifted.items()}
        call = self._describe_call(node, lifted)
        args, kwargs = _map_arguments(node, lifted.__getitem__)
        try:
            inspect.signature(RULES[name]).bind(call, *args, **kwargs)
        except TypeError:
            raise UnsupportedError("options") from None
        found = RULES[name](call, *args, **kwargs)
        results = [found] if isinstance(found, Tracer) else found
        pairs = zip(results, expected, strict=False)
        return [_conform_result(x, tensor, name, given) for x, tensor in pairs]

    def _apply_complex(self, node: Any, name: str, lifted: dict[Any, Any]) -> Tracer:
        def argument(given: Any) -> Any:
            is_complex = any(x.is_complex() for x in tensors_in(given.meta.get("val")))
            return Complex(lifted[given]) if is_complex else lifted[given]

        call = self._describe_call(node, lifted)
        result = apply_complex(call, name, *_map_arguments(node, argument))
        require(result.shape == call.shape, "complex numbers")
        return result.as_real()

    def _require_supported_types(self, name: str, given: list[Any], expected: list[Any]) -> None:
        """Decline an operation whose arguments or results have a type that no wire follows."""
        types = {tensor.dtype for tensor in given + expected}
        require(name in MOVES or pytorch().uint64 not in types, "uint64")
        # A wire does not round. A module that works in half precision throughout is just widened.
        is_coarse = 0 < _float_bits(expected[0]) < 32
        require(not is_coarse or expected[0].dtype in self._given_types, "half precision")

    def _describe_call(self, node: Any, lifted: dict[Any, Any]) -> Call:
        """Return what a node's rule may know besides its arguments."""
        torch, first = pytorch(), tensors_in(node.meta["val"])[0]
        sources = {x.wire: each for each, x in lifted.items() if isinstance(x, Tracer)}

        def known(x: Tracer) -> Array | None:
            value = self._values[sources[x.wire]]
            if isinstance(value, Tracer):
                return None
            return array_of(value).astype(bool) if value.dtype == torch.bool else array_of(value)

        def tensor(value: Any) -> Any:
            return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

        def run(*args: Any) -> Array:
            return array_of(node.target(*torch.fx.node.map_aggregate(args, tensor), **node.kwargs))

        return Call(
            origin=written_name(node),
            shape=wire_of(first).shape,
            is_whole=not first.is_floating_point(),
            is_boolean=first.dtype == torch.bool,
            is_double=first.dtype == torch.float64,
            holds_booleans=lambda x: sources[x.wire].meta["val"].dtype == torch.bool,
            known=known,
            run=run,
            block=self._trace.block,
            noise=lambda law, rate: self._trace.apply(Noise(wire_of(first), law, sp.S(rate)))[0],
            is_state=lambda x: x.wire in self._state_wires,
            has_state=self._has_state,
        )

    def _apply_opaque(self, node: Any, name: str, lifted: dict[Any, Any]) -> list[Tracer]:
        """Add an opaque box. It equals another only if operation, options and types all agree."""
        refuse_opaque_with_dims(node)
        sources: list[Tracer] = []

        def described(given: Any) -> Any:
            if not isinstance(lifted[given], Tracer):
                return lifted[given]
            sources.append(lifted[given])
            return given.meta["val"].dtype

        expected = tensors_in(node.meta["val"])
        options = _map_arguments(node, described), [tensor.dtype for tensor in expected]
        label, tag = short_name(node.target), f"torch {name}{options}"
        targets = tuple(map(wire_of, expected))
        return self._trace.opaque(label, tag, sources, targets, random=_is_random(node))

    def _lift(self, node: Any) -> Any:
        """Return a node's value, with a tensor that PyTorch computed put on a constant wire."""
        value = self._values[node]
        if not isinstance(value, pytorch().Tensor):
            return value
        box = Constant(array_of(value), wire_of(value), self._constant_names.get(node))
        return self._add_stored(node, box)

    def _add_constant(self, tensor: Any) -> Tracer:
        return self._trace.apply(Constant(array_of(tensor), wire_of(tensor)))[0]


def _find_traceable(graph: Graph) -> set[Any]:
    """Return the nodes whose tracing makes no box opaque that would otherwise have a value.

    Those are the nodes that an input reaches, and those with a rule that only such nodes read.
    """
    found = set(graph.inputs)
    operations = [node for node in graph.nodes if node.op == "call_function"]
    for node in operations:
        is_reached = not found.isdisjoint(node.all_input_nodes)
        if is_reached and operation_name(node.target) not in SHAPE_ONLY:
            found.add(node)
    for node in reversed(operations):
        has_rule = operation_name(node.target) in RULES or node.target is operator.getitem
        is_plain = all(_float_bits(x) >= 32 for x in tensors_in(node.meta.get("val")))
        if has_rule and is_plain and found.issuperset(node.users):
            found.add(node)
    return found


def _conform_result(x: Tracer, tensor: Any, name: str, given: list[Any]) -> Tracer:
    """Check a rule's result against PyTorch's `tensor`, and give it that type of number.

    `name` is the operation, and `given` are its tensor arguments.
    """
    if x.shape != wire_of(tensor).shape:
        raise InputError(f"Its result is {x.type} here, and {wire_of(tensor)} in PyTorch.")
    if _is_integer(tensor) and not any(map(_float_bits, given)):
        require(x.type.kind == "integer", "integers")  # on reals they would lose digits
    if _is_integer(tensor) and name not in MOVES:
        x = wrap_overflow(x, np.dtype(str(tensor.dtype).removeprefix("torch.")))
    return x if tensor.dtype == pytorch().bool else cast_to(wire_of(tensor), x)


def _check_noise_is_supported(node: Any) -> None:
    """Refuse alpha dropout and randomised ReLU in training mode."""
    if "alpha_dropout" in written_name(node) or written_name(node).startswith("rrelu"):
        raise InputError(
            f"In training mode, {written_name(node)} in {describe_place(node)} is random, and "
            "catlearn has no such noise. Call .eval() on that submodule first."
        )


def _map_arguments(node: Any, value_of: Any) -> tuple[Any, Any]:
    """Return a node's args and kwargs, with ``value_of(n)`` in place of each node n."""
    return pytorch().fx.node.map_arg((node.args, node.kwargs), value_of)


def _is_random(node: Any) -> bool:
    """Return whether a node draws noise, or depends on the mode."""
    name = operation_name(node.target)
    if node.target is if_training:
        return True
    if name == "scaled_dot_product_attention":
        return bool(node.args[4] if len(node.args) > 4 else node.kwargs.get("dropout_p"))
    if name.endswith(".input"):  # a recurrent layer
        if len(node.args) != 9:
            return False
        dropout_rate, is_training = node.args[5:7]
        return bool(dropout_rate and is_training)
    return pytorch().Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _has_fixed_shape(value: Any) -> bool:
    tensors = tensors_in(value)
    is_known = lengths.knows if (lengths := current_lengths()) else lambda n: isinstance(n, int)
    return bool(tensors) and all(is_known(n) for tensor in tensors for n in tensor.shape)


def _float_bits(tensor: Any) -> int:
    return 8 * tensor.element_size() if tensor.is_floating_point() else 0


def _is_integer(tensor: Any) -> bool:
    return wire_of(tensor).kind == "integer" and tensor.dtype != pytorch().bool


def _condition_as_integer(node: Any, x: Any) -> Any:
    is_condition = isinstance(x, Tracer) and node.meta["val"].dtype == pytorch().bool
    return as_integer(x) if is_condition else x


def _start_like(values: Array, *, is_state: bool) -> Start | None:
    """Return how `init` draws a parameter: with the mean and the spread of its present values."""
    if not values.size or not np.isfinite(values).all():
        return None
    keeps_its_sign = is_state and values.min() >= 0  # as a variance must
    return Start("normal", 0.0 if keeps_its_sign else float(values.std()), float(values.mean()))
