"""A module as a graph of ATen operations that change nothing in place, by ``torch.export``."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Container
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple, final

from catlearn.errors import CatlearnError, InputError, KindError, short_repr, shorten
from catlearn.interop.torch.arguments import (
    call_arguments,
    input_names,
    map_tensors,
    output_names,
)
from catlearn.interop.torch.branches import Assumption, Branches
from catlearn.interop.torch.gradients import GradientWatch
from catlearn.interop.torch.graph import Graph, graph_of
from catlearn.interop.torch.modes import in_eval_mode, merge, noting_questions
from catlearn.interop.torch.side_effects import (
    assigned_buffers,
    check_no_attribute_is_state,
    quietly,
    refusing_other_noise,
    restoring,
)
from catlearn.interop.torch.source import (
    ADVICE_ON_DATA,
    ROOT,
    intercepting,
    operation_name,
    place_in,
)
from catlearn.interop.torch.tensors import (
    check_module,
    is_on_meta,
    pytorch,
    submodules,
    tensors_in,
)


class _Exported(NamedTuple):
    program: Any
    assumptions: list[Assumption]
    names: tuple[list[str], list[str]]


def capture(module: Any, example: Any, keep: Container[str], *, has_state: bool) -> Graph:
    """Operations named in `keep` stay whole, and PyTorch breaks the rest into its core set."""
    torch = pytorch()
    check_module(module)
    _check_traceable(module)
    with quietly(), torch.inference_mode(False), torch.enable_grad():
        exporter = _Exporter(module, example, keep, has_state=has_state)
        try:
            graph = exporter.graph()
            if not exporter.asked_for_mode:
                return graph
            with in_eval_mode(module):
                return merge(graph, exporter.graph())
        except CatlearnError:
            raise
        except Exception as error:
            raise _refusal(module, error) from error


@final
class _Exporter:
    def __init__(self, module: Any, example: Any, keep: Container[str], *, has_state: bool) -> None:
        self._module, self._arguments = module, call_arguments(example)
        self._keep, self._has_state = keep, has_state
        self._inputs: list[Any] = []
        self._statistics: set[str] = set()  # of the batch norms that were given single values
        self.asked_for_mode: set[Any] = set()
        map_tensors(self._note_input, self._arguments)

    def graph(self) -> Graph:
        program, assumptions, names = self._exported()
        table = pytorch().export.default_decompositions()
        whole = {op: rule for op, rule in table.items() if operation_name(op) not in self._keep}
        graph = graph_of(self._module, program.run_decompositions(whole), assumptions, names)
        graph.moves |= {x: x for x, (name, _) in graph.stored.items() if name in self._statistics}
        return graph

    def _exported(self) -> _Exported:
        with suppress(RuntimeError):
            return self._export(None, differentiable=True)
        branches = Branches(self._module)
        self._run(branches)
        # Inputs that ask for gradients show where PyTorch alters them, but some code refuses those.
        with suppress(RuntimeError):
            return self._export(branches, differentiable=True)
        return self._export(branches, differentiable=False)

    def _with_any_batch(self) -> Any:
        """A context in which a batch norm takes one row, since `train` will bring the others."""
        torch = pytorch()

        def call(function: Any, args: Any, kwargs: Any) -> Any:
            if function is not torch.nn.functional.batch_norm:
                return function(*args, **kwargs)
            given = inspect.signature(function).bind(*args, **kwargs)
            given.apply_defaults()
            x, mean, variance, weight, bias, *rest = given.args
            is_training, *options = rest
            if is_training and mean is not None and x.numel() == x.shape[1]:
                # PyTorch cannot work out their next values, so they are only noted as state.
                names = {id(buffer): name for name, buffer in self._module.named_buffers()}
                if not names.keys() >= {id(mean), id(variance)}:
                    return function(*args, **kwargs)
                self._statistics |= {names[id(mean)], names[id(variance)]}
                is_training = False
            return torch.batch_norm(x, weight, bias, mean, variance, is_training, *options, False)

        return intercepting(call) if self._has_state else nullcontext()

    def _note_input(self, tensor: Any) -> Any:
        # A tensor that is passed twice is two inputs, so each is a tensor of its own.
        dense = tensor.detach().to_dense()
        dense = dense.to("meta") if is_on_meta(self._module) else dense
        self._inputs.append(dense.clone(memory_format=pytorch().contiguous_format))
        return tensor

    def _with(self, tensors: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        given = iter(tensors)
        # Cloned, since autograd lets nothing change a leaf in place.
        return map_tensors(lambda _: next(given).clone(), self._arguments)

    def _run(self, branches: Branches) -> None:
        """Call the module on real tensors, and leave it as it was."""
        torch, module = pytorch(), self._module
        state = [*module.named_parameters(), *module.named_buffers()]
        copies = {name: x.detach().clone().requires_grad_(x.requires_grad) for name, x in state}
        recording = intercepting(branches.record, deep=True)
        with restoring(module), torch.random.fork_rng([]), recording, self._with_any_batch():
            torch.func.functional_call(module, copies, *self._with(self._inputs))

    def _export(self, branches: Branches | None, *, differentiable: bool) -> _Exported:
        torch, watch = pytorch(), GradientWatch(self._module)
        assumptions: list[Assumption] = []
        assigned_attributes: list[tuple[Any, str]] = []
        names = input_names(self._module, *self._arguments), list[str]()

        def forward(wrapper: Any, *tensors: Any) -> tuple[Any, ...]:
            args, kwargs = self._with(tensors)
            answering = branches.replaying(assumptions) if branches else nullcontext()
            asking = noting_questions(self.asked_for_mode)
            buffers = [(part, dict(part._buffers)) for part in submodules(self._module)]
            attributes = [(part, dict(vars(part))) for part in submodules(self._module)]
            with (
                refusing_other_noise(),
                watch.watching(),
                answering,
                self._with_any_batch(),
                asking,
            ):
                result = wrapper.get_submodule(ROOT)(*args, **kwargs)
            assigned_attributes.extend(
                (part, name)
                for part, before in attributes
                for name, old in before.items()
                if isinstance(old, torch.Tensor) and vars(part).get(name) is not old
            )
            if not (outputs := tensors_in(result)):
                raise InputError(f"The module returned no tensor, only {short_repr(result)}.")
            outputs, hooks = watch.finish(outputs)
            if self._has_state and (assigned := list(assigned_buffers(buffers))):
                outputs = [y.clone() for y in outputs]
                for old, new in [(old, new.detach().clone()) for old, new in assigned]:
                    old.copy_(new)
            names[1][:] = output_names(result)
            return *outputs, *(each.tensor for each in assumptions), *hooks

        wrapper = type("Flattened", (torch.nn.Module,), {"forward": forward})()
        wrapper.add_module(ROOT, self._module)
        inputs = tuple(
            x.detach().requires_grad_(differentiable and x.is_floating_point())
            for x in self._inputs
        )
        with restoring(self._module):
            program = torch.export.export(wrapper, inputs, strict=False)
        if self._has_state:
            check_no_attribute_is_state(program, assigned_attributes)
        return _Exported(program, assumptions, names)


def _check_traceable(module: Any) -> None:
    if any(isinstance(part, pytorch().jit.ScriptModule) for part in submodules(module)):
        raise KindError(
            "A TorchScript module cannot be traced again. Pass the module that it was made from."
        )
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        if pytorch().nn.parameter.is_lazy(tensor):
            raise InputError(f"{name} has no shape yet. Call the module once before importing it.")


def _refusal(module: Any, error: Exception) -> InputError:
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

    where = place_in(module, traceback.extract_tb(error.__traceback__))
    if isinstance(error, GuardOnDataDependentSymNode):
        return InputError(f"The control flow of {where} depends on data. {ADVICE_ON_DATA}")
    cause = shorten(str(error).strip().partition("\n")[0], 300).rstrip(".")
    return InputError(
        f"PyTorch could not trace {where}: {cause}. Check that the module runs on this example."
    )
