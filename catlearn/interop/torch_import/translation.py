"""A captured graph as a diagram, node by node."""

from __future__ import annotations

import inspect
import operator
from typing import Any, final

import numpy as np

from catlearn.diagram.wiring import Start, Wiring
from catlearn.errors import CatlearnError, InputError
from catlearn.interop.importing import UnsupportedError, cast_to, require
from catlearn.interop.scopes import ScopedTrace
from catlearn.interop.torch_import import arrays, entrywise, layers  # noqa: F401  (they fill RULES)
from catlearn.interop.torch_import.blocks import paths, title
from catlearn.interop.torch_import.capture import (
    ADVICE_ON_DATA,
    ROOT,
    Captured,
    ancestors,
    operation_name,
    place,
    short_name,
)
from catlearn.interop.torch_import.rules import MOVES, RULES, Call
from catlearn.interop.torch_import.tensors import array_of, pytorch, tensors_in, wire_of
from catlearn.primitives.base import Array
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer
from catlearn.run.values import present

__all__ = ["RULES", "translate"]

_CONTROL_FLOW = ("cond", "while_loop")
# These read the shape of a tensor and none of its entries.
_SHAPE_ONLY = ("full_like", "empty_like", "fill.Scalar")


def translate(captured: Captured) -> tuple[Wiring, tuple[Any, ...]]:
    """The diagram, and the values of its parameters."""
    with pytorch().no_grad():
        return _AtenWalk(captured).run()


@final
class _AtenWalk:
    """A node's value is traced if it depends on an input or a parameter. PyTorch computes the rest,
    so masks, positions and the like reach the diagram as finished constants."""

    def __init__(self, captured: Captured) -> None:
        self._module, self._program = captured.module, captured.program
        self._trace = ScopedTrace()
        self._values: dict[Any, Any] = {}
        self._constant_names: dict[Any, str] = {}
        given = [node.meta.get("val") for node in self._program.graph.find_nodes(op="placeholder")]
        self._given_types = {tensor.dtype for tensor in tensors_in(given)}
        self._paths = paths(self._program.graph.nodes)

    def run(self) -> tuple[Wiring, tuple[Any, ...]]:
        nodes, signature = list(self._program.graph.nodes), self._program.graph_signature
        p = self._declare(nodes)
        results = zip(nodes[-1].args[0], signature.output_specs, strict=True)
        ends = [node for node, spec in results if spec.kind.name == "USER_OUTPUT"]
        live = ancestors(ends)
        for node in nodes:
            if node in live and node.op == "call_function":
                self._values[node] = self._value(node)
        self._trace.enter([])
        outputs = [cast_to(wire_of(end.meta["val"]), self._on_wire(end)) for end in ends]
        return self._trace.finish(outputs), p

    def _declare(self, nodes: list[Any]) -> tuple[Any, ...]:
        """Give each placeholder its value. A weight with two names is still one wire."""
        wires, p = {}, []
        for name, tensor in self._module.named_parameters():
            if tensor.requires_grad:
                p.append(array_of(tensor))
                wires[id(tensor)] = self._trace.parameter(wire_of(tensor), name, _start(p[-1]))
        stored = {**self._program.state_dict, **self._program.constants}
        for node, spec in zip(nodes, self._program.graph_signature.input_specs, strict=False):
            if spec.kind.name == "USER_INPUT":
                self._values[node] = self._trace.input(wire_of(node.meta["val"]))
            elif spec.target in stored:
                self._values[node] = wires.get(id(stored[spec.target]), stored[spec.target])
                if spec.target.startswith(ROOT + "."):
                    self._constant_names[node] = spec.target.rpartition(".")[2]
        return tuple(map(present, p))

    def _value(self, node: Any) -> Any:
        name = operation_name(node.target)
        if not all(given in self._values for given in node.all_input_nodes):
            what = "depends on data" if name in _CONTROL_FLOW else "cannot be traced"
            raise InputError(f"The control flow ({name}) in {place(node)} {what}. {ADVICE_ON_DATA}")
        args, kwargs = _mapped(node, self._values.__getitem__)
        if node.target is operator.getitem:
            return args[0][args[1]]
        if name in _SHAPE_ONLY and _has_fixed_shape(node.meta["val"]):
            like = node.meta["val"]
            fill = 0 if name == "empty_like" else args[1]
            return pytorch().full(like.shape, fill, dtype=like.dtype, device=like.device)
        if _is_random(node):
            self._check_noise_is_meant(node)
        elif not any(_is_traced(self._values[given]) for given in node.all_input_nodes):
            value = node.target(*args, **kwargs)
            return value.zero_() if name.startswith("empty") else value
        if not _has_fixed_shape(node.meta["val"]):
            raise InputError(
                f"In {place(node)}, {title(node)} gives a shape or a Python number that depends "
                f"on data. {ADVICE_ON_DATA}"
            )
        results = self._results(node, name)
        return results if isinstance(node.meta["val"], tuple | list) else results[0]

    def _results(self, node: Any, name: str) -> list[Tracer]:
        path = self._paths[node]
        self._trace.enter(path)
        expected = tensors_in(node.meta["val"])
        lifted = {given: self._on_wire(given) for given in node.all_input_nodes}
        try:
            results = self._by_rule(node, name, lifted)
        except (UnsupportedError, CatlearnError):
            results = []
        self._trace.enter(path)
        if len(results) < len(expected):
            results += self._opaque(node, name, lifted)[len(results) :]
        return results

    def _by_rule(self, node: Any, name: str, lifted: dict[Any, Any]) -> list[Tracer]:
        torch, expected = pytorch(), tensors_in(node.meta["val"])
        given = tensors_in([each.meta.get("val") for each in lifted])
        require(name in RULES, "a rule")
        require(not any(x.is_complex() for x in given + expected), "complex numbers")
        # Arithmetic on narrow integers wraps around, and a wire's integers do not.
        is_narrow = expected[0].dtype in (torch.uint8, torch.int8, torch.int16)
        require(name in MOVES or not is_narrow, "narrow integers")
        # Nor does a wire round. A module that works in half precision throughout is just widened.
        is_coarse = expected[0].is_floating_point() and expected[0].element_size() < 4
        require(not is_coarse or expected[0].dtype in self._given_types, "half precision")
        sources = {x.wire: each for each, x in lifted.items() if isinstance(x, Tracer)}

        def known(x: Tracer) -> Array | None:
            value = self._values[sources[x.wire]]
            if isinstance(value, Tracer):
                return None
            return array_of(value).astype(bool) if value.dtype == torch.bool else array_of(value)

        def run(*args: Any) -> Array:
            tensors = torch.utils._pytree.tree_map_only(np.ndarray, torch.from_numpy, args)
            return array_of(node.target(*tensors, **node.kwargs))

        call = Call(
            shape=tuple(expected[0].shape),
            is_whole=not expected[0].is_floating_point(),
            is_boolean=expected[0].dtype == torch.bool,
            holds_booleans=lambda x: sources[x.wire].meta["val"].dtype == torch.bool,
            known=known,
            run=run,
            block=self._trace.block,
        )
        args, kwargs = _mapped(node, lifted.__getitem__)
        try:
            inspect.signature(RULES[name]).bind(call, *args, **kwargs)
        except TypeError:
            raise UnsupportedError("options") from None
        found = RULES[name](call, *args, **kwargs)
        pairs = list(zip(expected, [found] if isinstance(found, Tracer) else found, strict=False))
        require(all(x.shape == tuple(tensor.shape) for tensor, x in pairs), "this shape")
        # A condition may stay on a real wire: nothing but an output needs it on an integer one.
        return [
            x if tensor.dtype == torch.bool else cast_to(wire_of(tensor), x) for tensor, x in pairs
        ]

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
        draw = f", draw {node.name}" if _is_random(node) else ""
        label, tag = short_name(node.target), f"torch {name}{options}{draw}"
        return self._trace.opaque(label, tag, sources, tuple(map(wire_of, expected)))

    def _on_wire(self, node: Any) -> Any:
        """A node's value, with a tensor that PyTorch computed made a constant of the diagram."""
        value = self._values[node]
        if not isinstance(value, pytorch().Tensor):
            return value
        box = Constant(array_of(value), wire_of(value), self._constant_names.get(node))
        return self._trace.apply(box)[0]

    def _check_noise_is_meant(self, node: Any) -> None:
        is_sampling = title(node).startswith(("rand", "normal", "uniform", "bernoulli", "multin"))
        if not is_sampling and any(module.training for module in self._module.modules()):
            raise InputError(
                f"In training mode, {title(node)} in {place(node)} is random, and a diagram is a "
                "function. Call module.eval() first."
            )


def _mapped(node: Any, value_of: Any) -> tuple[Any, Any]:
    return pytorch().fx.node.map_arg((node.args, node.kwargs), value_of)


def _is_traced(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, Tracer)


def _is_random(node: Any) -> bool:
    if operation_name(node.target) == "scaled_dot_product_attention":
        return bool(node.args[4] if len(node.args) > 4 else node.kwargs.get("dropout_p"))
    return pytorch().Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _has_fixed_shape(value: Any) -> bool:
    tensors = tensors_in(value)
    return bool(tensors) and all(isinstance(n, int) for tensor in tensors for n in tensor.shape)


def _start(values: Array) -> Start | None:
    """`init` draws a parameter with the mean and the spread that it has now."""
    if not values.size or not np.isfinite(values).all():
        return None
    return Start("normal", float(values.std()), float(values.mean()))
