"""Export a module as a graph of ATen operations that change nothing in place."""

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
from catlearn.interop.torch.graph import Graph, read_program
from catlearn.interop.torch.lengths import current_lengths
from catlearn.interop.torch.modes import in_eval_mode, merge_modes, recording_mode_reads
from catlearn.interop.torch.side_effects import (
    check_no_attribute_is_state,
    find_assigned_attributes,
    refusing_other_noise,
    restoring,
    silencing,
    undo_buffer_assignments,
)
from catlearn.interop.torch.source import (
    ADVICE_ON_DATA,
    ROOT,
    describe_call_site,
    intercepting,
    operation_name,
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
    """Return the graph of a module on an example, which is right in both training and eval mode.

    Operations named in `keep` stay whole, and ``torch.export`` breaks the rest into its core set.
    With `has_state`, the graph records how a call changes the module's buffers.
    """
    torch = pytorch()
    check_module(module)
    _check_traceable(module)
    with silencing(), torch.inference_mode(False), torch.enable_grad():
        exporter = _Exporter(module, example, keep, has_state=has_state)
        try:
            graph = exporter.graph()
            if not exporter.mode_readers:
                return graph
            with in_eval_mode(module):
                return merge_modes(graph, exporter.graph())
        except CatlearnError:
            raise
        except Exception as error:
            raise _explain_failure(module, error) from error


@final
class _Exporter:
    """Exports a module in its present mode.

    Afterwards, `mode_readers` has the ids of the submodules whose code read `training`.
    """

    def __init__(self, module: Any, example: Any, keep: Container[str], *, has_state: bool) -> None:
        self._module, self._arguments = module, call_arguments(example)
        self._keep, self._has_state = keep, has_state
        self._inputs: list[Any] = []
        self._unmoved_statistics: set[str] = set()  # of batch norms given a single row
        self.mode_readers: set[Any] = set()
        map_tensors(self._collect_input, self._arguments)

    def graph(self) -> Graph:
        program, assumptions, names = self._export_with_retries()
        table = pytorch().export.default_decompositions()
        decompositions = {
            op: rule for op, rule in table.items() if operation_name(op) not in self._keep
        }
        graph = read_program(
            self._module, program.run_decompositions(decompositions), assumptions, names
        )
        if lengths := current_lengths():
            lengths.bind([node.meta["val"] for node in graph.inputs])
        graph.next_values |= {
            x: x for x, (name, _) in graph.stored.items() if name in self._unmoved_statistics
        }
        return graph

    def _export_with_retries(self) -> _Exported:
        """Export directly if that works, and otherwise with the branches of a real run."""
        with suppress(RuntimeError):
            return self._export(None, differentiable=True)
        branches = Branches(self._module)
        self._record_branches(branches)
        # Inputs that ask for gradients show where PyTorch alters them, but some code refuses those.
        with suppress(RuntimeError):
            return self._export(branches, differentiable=True)
        return self._export(branches, differentiable=False)

    def _allowing_one_row(self) -> Any:
        """Return a context in which a batch norm takes one row, as `train` brings the others."""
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
                self._unmoved_statistics |= {names[id(mean)], names[id(variance)]}
                is_training = False
            return torch.batch_norm(x, weight, bias, mean, variance, is_training, *options, False)

        return intercepting(call) if self._has_state else nullcontext()

    def _collect_input(self, tensor: Any) -> Any:
        # A tensor that is passed twice is two inputs, so each is a tensor of its own.
        dense = tensor.detach().to_dense()
        dense = dense.to("meta") if is_on_meta(self._module) else dense
        self._inputs.append(dense.clone(memory_format=pytorch().contiguous_format))
        return tensor

    def _arguments_with(self, tensors: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the example's arguments, with clones of these tensors in place of its own."""
        given = iter(tensors)
        # Cloned, since autograd lets nothing change a leaf in place.
        return map_tensors(lambda _: next(given).clone(), self._arguments)

    def _record_branches(self, branches: Branches) -> None:
        """Call the module on real tensors to fill in `branches`, and leave it as it was."""
        torch, module = pytorch(), self._module
        state = [*module.named_parameters(), *module.named_buffers()]
        copies = {name: x.detach().clone().requires_grad_(x.requires_grad) for name, x in state}
        recording = intercepting(branches.record, deep=True)
        with restoring(module), torch.random.fork_rng([]), recording, self._allowing_one_row():
            torch.func.functional_call(module, copies, *self._arguments_with(self._inputs))

    def _export(self, branches: Branches | None, *, differentiable: bool) -> _Exported:
        """Export a wrapper of the module that takes and returns flat tuples of tensors.

        `branches` answers the module's tests of tensors. If `differentiable`, the inputs ask for
        gradients.
        """
        torch, watch = pytorch(), GradientWatch(self._module)
        assumptions: list[Assumption] = []
        assigned_attributes: list[tuple[Any, str]] = []
        names = input_names(self._module, *self._arguments), list[str]()

        def forward(wrapper: Any, *tensors: Any) -> tuple[Any, ...]:
            args, kwargs = self._arguments_with(tensors)
            buffers = [(part, dict(part._buffers)) for part in submodules(self._module)]
            attributes = [(part, dict(vars(part))) for part in submodules(self._module)]
            with (
                refusing_other_noise(),
                watch.watching(),
                branches.replaying(assumptions) if branches else nullcontext(),
                self._allowing_one_row(),
                recording_mode_reads(self.mode_readers),
            ):
                result = wrapper.get_submodule(ROOT)(*args, **kwargs)
            assigned_attributes.extend(find_assigned_attributes(attributes))
            if not (outputs := tensors_in(result)):
                raise InputError(f"The module returned no tensor, only {short_repr(result)}.")
            outputs, hooks = watch.finish(outputs)
            if self._has_state and (assigned := list(undo_buffer_assignments(buffers))):
                # Export records a change in place, and not an assignment. Whatever may share
                # memory with an old buffer is cloned before any is overwritten.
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
            lengths = current_lengths()
            dynamic = lengths.dynamic_shapes() if lengths else None
            program = torch.export.export(wrapper, inputs, dynamic_shapes=dynamic, strict=False)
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


def _explain_failure(module: Any, error: Exception) -> InputError:
    """Return the error to raise when PyTorch's export has failed with `error`."""
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

    where = describe_call_site(module, traceback.extract_tb(error.__traceback__))
    if isinstance(error, GuardOnDataDependentSymNode):
        return InputError(f"The control flow of {where} depends on data. {ADVICE_ON_DATA}")
    cause = shorten(str(error).strip().partition("\n")[0], 300).rstrip(".")
    return InputError(
        f"PyTorch could not trace {where}: {cause}. Check that the module runs on this example."
    )
