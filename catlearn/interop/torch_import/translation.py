"""A captured graph as a diagram, node by node."""

from __future__ import annotations

import inspect
import operator
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.diagram.wiring import Start
from catlearn.errors import CatlearnError, InputError, LimitError
from catlearn.interop.array_ops.entrywise import wrapped
from catlearn.interop.imported import Imported, Precisions
from catlearn.interop.importing import UnsupportedError, cast_to, reachable, require
from catlearn.interop.scopes import ScopedTrace
from catlearn.interop.torch_import import branches
from catlearn.interop.torch_import.blocks import paths
from catlearn.interop.torch_import.capture import Captured
from catlearn.interop.torch_import.operations import MOVES, RULES, Call
from catlearn.interop.torch_import.source import (
    ADVICE_ON_DATA,
    ROOT,
    operation_name,
    place,
    short_name,
    title,
)
from catlearn.interop.torch_import.tensors import array_of, is_on_meta, pytorch, tensors_in, wire_of
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.base import Array
from catlearn.primitives.integers import as_integer
from catlearn.primitives.linear import Constant
from catlearn.primitives.noise import Noise
from catlearn.primitives.ranges import of_type
from catlearn.primitives.tracer import Tracer

_CONTROL_FLOW = ("cond", "while_loop")
# These read the shape of a tensor and none of its entries.
_SHAPE_ONLY = ("full_like", "empty_like", "fill.Scalar", "sym_size.int", "sym_numel")


def translate(captured: Captured, running: dict[str, Any]) -> Imported:
    """The `running` statistics, by name, become parameters after the module's own."""
    with pytorch().no_grad():
        return _AtenWalk(captured, running).run()


@final
class _AtenWalk:
    """A node's value is traced if it depends on an input or a parameter. PyTorch computes the rest,
    so masks, positions and the like reach the diagram as finished constants."""

    def __init__(self, captured: Captured, running: dict[str, Any]) -> None:
        self._running, self._running_wires = running, set[int]()
        self._captured, self._program = captured, captured.program
        self._nodes = list(self._program.graph.nodes)
        self._trace, self._precisions = ScopedTrace(), Precisions()
        self._values: dict[Any, Any] = {}
        self._constant_names: dict[Any, str] = {}
        given = [node.meta.get("val") for node in self._nodes if node.op == "placeholder"]
        self._given_types = {tensor.dtype for tensor in tensors_in(given)}
        self._symbolic = {n for n in self._nodes if not _has_fixed_shape(n.meta.get("val"))}
        self._paths = paths(self._nodes)

    def run(self) -> Imported:
        p, assumptions = self._declare(), self._captured.assumptions
        results = zip(
            self._nodes[-1].args[0], self._program.graph_signature.output_specs, strict=True
        )
        ends = [node for node, spec in results if spec.kind.name == "USER_OUTPUT"]
        ends, assumed = ends[: len(ends) - len(assumptions)], ends[len(ends) - len(assumptions) :]
        self._evaluate(assumed)
        for assumption, node in zip(assumptions, assumed, strict=True):
            branches.check(assumption, self._values[node])
        self._evaluate(ends)
        self._trace.enter([])
        outputs = [cast_to(wire_of(end.meta["val"]), self._on_wire(end)) for end in ends]
        imported = Imported(self._trace.finish(outputs, self._captured.names), p, self._precisions)
        carrying = reachable(ends, self._gradient_sources)
        live = [node for node in self._nodes if node in carrying and _holds_floats(node)]
        if departures := self._captured.gradients.departures(live):
            imported.warnings.append(
                "The net has the module's values, but not all of its gradients: a diagram's "
                "gradient is its true derivative, and PyTorch departs from that at "
                f"{'; '.join(departures[:4])}."
            )
        return imported

    def _evaluate(self, ends: list[Any]) -> None:
        """Give a value to these nodes and to all that they need."""
        needed = reachable(ends, lambda node: node.all_input_nodes)
        for node in self._nodes:
            if node in needed and node.op == "call_function" and node not in self._values:
                self._values[node] = self._value(node)

    def _gradient_sources(self, node: Any) -> list[Any]:
        passes_on = _holds_floats(node) and operation_name(node.target) not in _SHAPE_ONLY
        return node.all_input_nodes if passes_on else []

    def _declare(self) -> list[Array] | None:
        """Give each placeholder its value. A weight with two names is still one wire."""
        module, wires = self._captured.module, {}
        p: list[Array] | None = None if is_on_meta(module) else []
        for name, tensor in [*module.named_parameters(), *self._running.items()]:
            if tensor.requires_grad or name in self._running:
                if p is not None:
                    p.append(array_of(tensor))
                start = _start(p[-1]) if p else None
                wires[id(tensor)] = self._trace.parameter(wire_of(tensor), name, start)
                self._precisions.given.add(_float_bits(tensor))
        self._running_wires = {wires[id(tensor)].wire for tensor in self._running.values()}
        stored, n_inputs = {**self._program.state_dict, **self._program.constants}, 0
        for node, spec in zip(self._nodes, self._program.graph_signature.input_specs, strict=False):
            if spec.kind.name == "USER_INPUT":
                self._values[node] = self._input(node.meta["val"])
                self._precisions.given.add(_float_bits(node.meta["val"]))
                n_inputs += 1
            elif spec.target in stored:
                tensor, name = stored[spec.target], spec.target.removeprefix(ROOT + ".")
                if spec.kind.name == "PARAMETER":
                    tensor = module.get_parameter(name)
                elif spec.kind.name == "BUFFER" and self._running:
                    tensor = module.get_buffer(name)
                self._values[node] = wires.get(id(tensor), tensor)
                if id(tensor) not in wires and tensor.is_meta:
                    self._values[node] = self._unknown(name, tensor)
                if name != spec.target:
                    self._constant_names[node] = name.rpartition(".")[2]
        if n_inputs != self._captured.n_inputs:
            raise InputError(
                f"PyTorch {pytorch().__version__} exported {n_inputs} of the example's "
                f"{self._captured.n_inputs} tensors as inputs. Install another version of it."
            )
        return p

    def _input(self, tensor: Any) -> Tracer:
        x = self._trace.input(wire_of(tensor))
        return of_type(x, str(tensor.dtype).removeprefix("torch."))

    def _unknown(self, name: str, tensor: Any) -> Tracer:
        """A buffer or a frozen parameter that has no values."""
        box = Arbitrary(name.rpartition(".")[2], (), (wire_of(tensor),), tag=name, role="weight")
        return self._trace.apply(box)[0]

    def _value(self, node: Any) -> Any:
        name = operation_name(node.target)
        if not all(given in self._values for given in node.all_input_nodes):
            what = "depends on data" if name in _CONTROL_FLOW else "cannot be traced"
            raise InputError(f"The control flow ({name}) in {place(node)} {what}. {ADVICE_ON_DATA}")
        if node.target is operator.getitem:
            node.meta["val"] = node.args[0].meta["val"][node.args[1]]
            return self._values[node.args[0]][node.args[1]]
        if _is_random(node):
            _check_noise_has_a_mean(node)
        elif name in _SHAPE_ONLY or not any(map(self._varies, node.all_input_nodes)):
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
                x = wrapped(x, np.dtype(str(tensor.dtype).removeprefix("torch.")))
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
            is_state=lambda x: x.wire in self._running_wires,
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
    if operation_name(node.target) == "scaled_dot_product_attention":
        return bool(node.args[4] if len(node.args) > 4 else node.kwargs.get("dropout_p"))
    if operation_name(node.target).endswith(".input"):  # a recurrent layer, with its dropout
        return len(node.args) == 9 and bool(node.args[5] and node.args[6])
    return pytorch().Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _has_fixed_shape(value: Any) -> bool:
    tensors = tensors_in(value)
    return bool(tensors) and all(isinstance(n, int) for tensor in tensors for n in tensor.shape)


def _holds_floats(node: Any) -> bool:
    return any(map(_float_bits, tensors_in(node.meta.get("val"))))


def _float_bits(tensor: Any) -> int:
    return 8 * tensor.element_size() if tensor.is_floating_point() else 0


def _is_integer(tensor: Any) -> bool:
    return wire_of(tensor).kind == "integer" and tensor.dtype != pytorch().bool


def _on_own_kind(node: Any, x: Any) -> Any:
    is_condition = isinstance(x, Tracer) and node.meta["val"].dtype == pytorch().bool
    return as_integer(x) if is_condition else x


def _start(values: Array) -> Start | None:
    """`init` draws a parameter with the mean and the spread that it has now."""
    if not values.size or not np.isfinite(values).all():
        return None
    return Start("normal", float(values.std()), float(values.mean()))
