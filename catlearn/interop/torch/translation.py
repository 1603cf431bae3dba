"""A captured graph as a diagram, node by node."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from copy import copy
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Start
from catlearn.errors import CatlearnError, InputError, LimitError
from catlearn.interop.shared.entrywise import wrap_overflow
from catlearn.interop.shared.result import Imported, Precisions
from catlearn.interop.shared.rule_table import UnsupportedError, cast_to, reachable, require
from catlearn.interop.shared.scopes import ScopedTrace
from catlearn.interop.torch import branches
from catlearn.interop.torch.blocks import paths
from catlearn.interop.torch.graph import (
    SHAPE_ONLY,
    Graph,
    carriers,
    is_stated,
    needs,
    stop_gradients_at,
)
from catlearn.interop.torch.markers import if_training
from catlearn.interop.torch.operations import MOVES, RULES, Call
from catlearn.interop.torch.source import (
    ADVICE_ON_DATA,
    operation_name,
    place,
    short_name,
    title,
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
# The nodes that the import adds itself.
_MARKERS: dict[str, Callable[..., Tracer]] = {
    "stop": stop_gradient,
    "if_training": noise.if_training,
}


def translate(
    module: Any, graph: Graph, state: dict[str, Any] | None, *, mixes_rows: bool
) -> Imported:
    """The tensors of the `state`, by name, become parameters after the module's own."""
    with pytorch().no_grad():
        return _AtenWalk(module, graph, state).run(mixes_rows=mixes_rows)


@final
class _AtenWalk:
    """A node's value is traced if it depends on an input or a parameter. PyTorch computes the rest,
    so masks, positions and the like reach the diagram as finished constants."""

    def __init__(self, module: Any, graph: Graph, state: dict[str, Any] | None) -> None:
        self._module, self._graph = module, graph
        self._state, self._has_state, self._state_wires = state or {}, state is not None, set[int]()
        kept = set(map(id, self._state.values()))
        holders = [node for node, stored in graph.stored.items() if id(stored.tensor) in kept]
        stop_gradients_at(graph, holders)
        self._moves = {node: graph.moves[node] for node in holders if node in graph.moves}
        self._nodes = graph.nodes
        self._trace, self._precisions = ScopedTrace(), Precisions()
        self._values: dict[Any, Any] = {}
        self._constant_names: dict[Any, str] = {}
        given = [node.meta.get("val") for node in self._nodes if node.op == "placeholder"]
        self._given_types = {tensor.dtype for tensor in tensors_in(given)}
        self._symbolic = {n for n in self._nodes if not _has_fixed_shape(n.meta.get("val"))}
        self._paths = paths(self._nodes)

    def run(self, *, mixes_rows: bool) -> Imported:
        p, graph = self._declare(), self._graph
        self._evaluate([node for _, node in graph.assumptions], {})
        for assumption, node in graph.assumptions:
            is_on_state = not self._moves.keys().isdisjoint(reachable([node], needs))
            branches.check(assumption, self._values[node], is_on_state=is_on_state)
        self._evaluate([*graph.ends, *self._moves.values()], carriers(graph, self._moves))
        self._trace.enter([])
        outputs = [cast_to(wire_of(end.meta["val"]), self._on_wire(end)) for end in graph.ends]
        if self._moves:  # those that no box has carried to an output yet
            live = self._trace.builder.live_steps([output.wire for output in outputs])
            carried = {step.sources[0] for step in live if type(step.box) is NextState}
            others = [holder for holder in self._moves if self._values[holder].wire not in carried]
            outputs[0] = self._moving(others, outputs[0])
        if mixes_rows:
            outputs = [OneRow(output.type)(output) for output in outputs]
        return Imported(self._trace.finish(outputs, graph.names), p, self._precisions)

    def _moving(self, holders: list[Any], x: Tracer) -> Tracer:
        """`x`, through a box for each of these buffers that gives it its next value."""
        for holder in holders:
            old, new = self._values[holder], self._on_wire(self._moves[holder])
            if new.wire != old.wire:  # a batch norm moves its own statistics
                name = f"next {self._constant_names[holder]}"
                x = NextState(name, old.type, x.type)(old, cast_to(old.type, new), x)
        return x

    def _evaluate(self, ends: list[Any], moved_at: dict[Any, list[Any]]) -> None:
        """Give a value to these nodes and to all that they need."""
        needed = reachable(ends, needs)
        for node in self._nodes:
            if node in needed and node.op == "call_function" and node not in self._values:
                self._values[node] = self._value(node)
                if node in moved_at and self._varies(node):
                    self._trace.enter(self._paths[node])
                    self._values[node] = self._moving(moved_at[node], self._values[node])

    def _declare(self) -> list[Array] | None:
        """Give each placeholder its value. A weight with two names is still one wire."""
        module, wires = self._module, {}
        p: list[Array] | None = None if is_on_meta(module) else []
        weights = [(name, x) for name, x in module.named_parameters() if x.requires_grad]
        for name, tensor in [*weights, *self._state.items()]:
            if p is not None:
                p.append(array_of(tensor))
            start = _start(p[-1], is_state=name in self._state) if p else None
            wires[id(tensor)] = self._trace.parameter(wire_of(tensor), name, start)
            self._precisions.given.add(_float_bits(tensor))
        self._state_wires = {wires[id(tensor)].wire for tensor in self._state.values()}
        for node, (name, tensor) in self._graph.stored.items():
            self._values[node] = wires.get(id(tensor), tensor)
            if id(tensor) not in wires and tensor.is_meta:
                self._values[node] = self._unknown(name or node.name, tensor)
            if name:
                self._constant_names[node] = name.rpartition(".")[2]
        for node in self._graph.inputs:
            self._values[node] = self._input(node.meta["val"])
            self._precisions.given.add(_float_bits(node.meta["val"]))
        return p

    def _stated(self, node: Any) -> list[Any]:
        """The values of a custom function or of a hook, through a box with its reverse map."""
        values, changes, inputs, gradients, name, _ = node.args
        read = [each for each in needs(node) if each in values or self._varies(each)]
        if not any(map(self._varies, inputs)):
            return [self._stopped(self._values[each]) for each in values]
        self._trace.enter(self._paths[node])
        lifted = {each: self._on_wire(each) for each in read}
        sources = {x.wire: x for x in lifted.values()}
        walk = copy(self)
        walk._trace = ScopedTrace()
        ports = {wire: walk._trace.input(x.type) for wire, x in sources.items()}
        walk._values = {each: self._values[each] for each in needs(node)}
        walk._values |= {each: ports[x.wire] for each, x in lifted.items()}
        walk._values |= {each: walk._trace.input(wire_of(each.meta["val"])) for each in changes}
        sent: dict[int, list[Tracer]] = {wire: [] for wire in sources}
        for each, gradient in zip(inputs, gradients, strict=True):
            if self._varies(each):
                change = walk._going_back(gradient, name).as_real()
                sent[lifted[each].wire].append(change.sum_to(lifted[each].type))
        walk._trace.enter([])
        backward = walk._trace.finish(
            [add_all(parts) if parts else zero_for(ports[wire]) for wire, parts in sent.items()]
        )
        kept = [list(sources).index(lifted[each].wire) for each in values]
        forward = projection(tuple(x.type for x in sources.values()), kept)
        return self._trace.apply(StatedReverse(name, forward, backward), list(sources.values()))

    @staticmethod
    def _stopped(value: Any) -> Any:
        return stop_gradient(value) if isinstance(value, Tracer) else value

    def _going_back(self, end: Any, name: str) -> Tracer:
        needed = reachable([end], lambda node: () if node in self._values else node.all_input_nodes)
        for node in sorted(needed - self._values.keys()):
            if _is_random(node) or operation_name(node.target) == "change":
                what = "draws noise" if _is_random(node) else "reads the gradient of another tensor"
                raise InputError(
                    f"The reverse map of {name}, in {place(node)}, {what}. That of a box is a "
                    "function of the box's own values and gradients. Write it so, or take it out."
                )
            self._values[node] = self._value(node)
        return self._on_wire(end)

    def _input(self, tensor: Any) -> Tracer:
        x = self._trace.input(wire_of(tensor))
        return declare_type(x, str(tensor.dtype).removeprefix("torch."))

    def _unknown(self, name: str, tensor: Any) -> Tracer:
        """A buffer or a frozen parameter that has no values."""
        box = Arbitrary(name.rpartition(".")[2], (), (wire_of(tensor),), tag=name, role="weight")
        return self._trace.apply(box)[0]

    def _value(self, node: Any) -> Any:
        name = operation_name(node.target)
        if is_stated(node):
            return self._stated(node)
        if not all(given in self._values for given in node.all_input_nodes):
            what = "depends on data" if name in _CONTROL_FLOW else "cannot be traced"
            raise InputError(f"The control flow ({name}) in {place(node)} {what}. {ADVICE_ON_DATA}")
        if node.target is operator.getitem:
            node.meta["val"] = node.args[0].meta["val"][node.args[1]]
            return self._values[node.args[0]][node.args[1]]
        if _is_random(node):
            _check_noise_has_a_mean(node)
        elif name in SHAPE_ONLY or not any(map(self._varies, node.all_input_nodes)):
            value = self._run(node)
            return value.zero_() if name.startswith("empty") else value
        if node in self._symbolic:
            self._check_shape_is_constant(node, name)
            self._run(node)
        results = self._results(node, name)
        return results if isinstance(node.meta["val"], tuple | list) else results[0]

    def _varies(self, node: Any) -> bool:
        """A tensor without entries is a constant, wherever it comes from."""
        return isinstance(self._values[node], Tracer) and self._values[node].size > 0

    def _run(self, node: Any) -> Any:
        """The operation in PyTorch, on zeros for what is traced. This settles its shape."""

        def tensor(given: Any) -> Any:
            if not isinstance(self._values[given], Tracer):
                return self._values[given]
            like = given.meta["val"]
            device = "cpu" if like.is_meta else like.device
            return pytorch().zeros(like.shape, dtype=like.dtype, device=device)

        args, kwargs = _mapped(node, tensor)
        if str(kwargs.get("device")) == "meta":  # positions and masks need no weights
            kwargs = {**kwargs, "device": "cpu"}
        with pytorch().random.fork_rng([], enabled=_is_random(node)):
            node.meta["val"] = node.target(*args, **kwargs)
        return node.meta["val"]

    def _check_shape_is_constant(self, node: Any, name: str) -> None:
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
                f"In {place(node)}, {title(node)} gives a shape or a Python number that depends "
                f"on data. {ADVICE_ON_DATA}"
            )

    def _results(self, node: Any, name: str) -> list[Tracer]:
        path = self._paths[node]
        self._trace.enter(path)
        expected = tensors_in(node.meta["val"])
        if not any(tensor.numel() for tensor in expected):
            return [self._constant(pytorch().empty(x.shape, dtype=x.dtype)) for x in expected]
        lifted = {given: self._on_wire(given) for given in node.all_input_nodes}
        if name in _MARKERS:
            result = _MARKERS[name](*map(lifted.__getitem__, node.args))
            return [cast_to(wire_of(expected[0]), result)]
        try:
            results = self._by_rule(node, name, lifted)
        except UnsupportedError:
            results = []
        except CatlearnError as error:
            kind = LimitError if isinstance(error, LimitError) else InputError
            raise kind(f"Cannot import {title(node)} in {place(node)}. {error}") from None
        self._trace.enter(path)
        if len(results) < len(expected):
            results += self._opaque(node, name, lifted)[len(results) :]
        return results

    def _by_rule(self, node: Any, name: str, lifted: dict[Any, Any]) -> list[Tracer]:
        torch, expected = pytorch(), tensors_in(node.meta["val"])
        given = tensors_in([each.meta.get("val") for each in lifted])
        require(name in RULES, "a rule")
        types = {tensor.dtype for tensor in given + expected}
        require(not any(each.is_complex for each in types), "complex numbers")
        require(name in MOVES or torch.uint64 not in types, "uint64")
        # A wire does not round. A module that works in half precision throughout is just widened.
        is_coarse = 0 < _float_bits(expected[0]) < 32
        require(not is_coarse or expected[0].dtype in self._given_types, "half precision")
        self._precisions.note(max(map(_float_bits, given), default=0), _float_bits(expected[0]))
        # A condition may stay on a real wire, unless it would take integers there with it.
        if any(map(_is_integer, given + expected)):
            lifted = {each: _on_own_kind(each, x) for each, x in lifted.items()}
        call = self._call(node, lifted)
        args, kwargs = _mapped(node, lifted.__getitem__)
        try:
            inspect.signature(RULES[name]).bind(call, *args, **kwargs)
        except TypeError:
            raise UnsupportedError("options") from None
        found = RULES[name](call, *args, **kwargs)
        results = []
        for tensor, x in zip(
            expected, [found] if isinstance(found, Tracer) else found, strict=False
        ):
            if x.shape != tuple(tensor.shape):
                raise InputError(f"Its result is {x.type} here, and {wire_of(tensor)} in PyTorch.")
            if _is_integer(tensor) and not any(map(_float_bits, given)):
                require(x.type.kind == "integer", "integers")  # on reals they would lose digits
            if _is_integer(tensor) and name not in MOVES:
                x = wrap_overflow(x, np.dtype(str(tensor.dtype).removeprefix("torch.")))
            results.append(x if tensor.dtype == torch.bool else cast_to(wire_of(tensor), x))
        return results

    def _call(self, node: Any, lifted: dict[Any, Any]) -> Call:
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
            origin=title(node),
            shape=tuple(first.shape),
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

    def _opaque(self, node: Any, name: str, lifted: dict[Any, Any]) -> list[Tracer]:
        """A box that is the same map as another only if operation, options and types all agree."""
        sources: list[Tracer] = []

        def described(given: Any) -> Any:
            if not isinstance(lifted[given], Tracer):
                return lifted[given]
            sources.append(lifted[given])
            return given.meta["val"].dtype

        expected = tensors_in(node.meta["val"])
        options = _mapped(node, described), [tensor.dtype for tensor in expected]
        label, tag = short_name(node.target), f"torch {name}{options}"
        targets = tuple(map(wire_of, expected))
        return self._trace.opaque(label, tag, sources, targets, random=_is_random(node))

    def _on_wire(self, node: Any) -> Any:
        """A node's value, with a tensor that PyTorch computed made a constant of the diagram."""
        value = self._values[node]
        is_tensor = isinstance(value, pytorch().Tensor)
        return self._constant(value, self._constant_names.get(node)) if is_tensor else value

    def _constant(self, tensor: Any, name: str | None = None) -> Tracer:
        return self._trace.apply(Constant(array_of(tensor), wire_of(tensor), name))[0]


def _check_noise_has_a_mean(node: Any) -> None:
    if "alpha_dropout" in title(node) or title(node).startswith("rrelu"):
        raise InputError(
            f"In training mode, {title(node)} in {place(node)} is random, and catlearn has no such "
            "noise. Call .eval() on that submodule first."
        )


def _mapped(node: Any, value_of: Any) -> tuple[Any, Any]:
    return pytorch().fx.node.map_arg((node.args, node.kwargs), value_of)


def _is_random(node: Any) -> bool:
    if node.target is if_training:
        return True
    if operation_name(node.target) == "scaled_dot_product_attention":
        return bool(node.args[4] if len(node.args) > 4 else node.kwargs.get("dropout_p"))
    if operation_name(node.target).endswith(".input"):  # a recurrent layer, with its dropout
        return len(node.args) == 9 and bool(node.args[5] and node.args[6])
    return pytorch().Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _has_fixed_shape(value: Any) -> bool:
    tensors = tensors_in(value)
    return bool(tensors) and all(isinstance(n, int) for tensor in tensors for n in tensor.shape)


def _float_bits(tensor: Any) -> int:
    return 8 * tensor.element_size() if tensor.is_floating_point() else 0


def _is_integer(tensor: Any) -> bool:
    return wire_of(tensor).kind == "integer" and tensor.dtype != pytorch().bool


def _on_own_kind(node: Any, x: Any) -> Any:
    is_condition = isinstance(x, Tracer) and node.meta["val"].dtype == pytorch().bool
    return as_integer(x) if is_condition else x


def _start(values: Array, *, is_state: bool) -> Start | None:
    """`init` draws a parameter with the mean and the spread that it has now."""
    if not values.size or not np.isfinite(values).all():
        return None
    keeps_its_sign = is_state and values.min() >= 0  # as a variance must
    return Start("normal", 0.0 if keeps_its_sign else float(values.std()), float(values.mean()))
