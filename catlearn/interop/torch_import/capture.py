"""A module as a graph of ATen operations that change nothing in place, by ``torch.export``."""

from __future__ import annotations

import inspect
import io
import logging
import re
import traceback
import warnings
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catlearn.errors import CatlearnError, InputError, KindError, brief, shorten
from catlearn.interop.importing import reachable
from catlearn.interop.torch_import.tensors import check_module, pytorch, tensors_in

# The module is exported as this attribute of a wrapper that takes and gives flat tuples.
ROOT = "module"

ADVICE_ON_DATA = (
    "A diagram has one fixed wiring and fixed shapes. Compute both sides and choose with "
    "torch.where, or multiply by a mask."
)


class Captured(NamedTuple):
    module: Any
    program: Any
    altered_gradients: list[str]  # where PyTorch's gradient is not the derivative


def capture(module: Any, example: Any, keep: Container[str]) -> Captured:
    """Operations named in `keep` stay whole, and PyTorch breaks the rest into its core set."""
    torch = pytorch()
    check_module(module)
    _check_traceable(module)
    custom: dict[str, None] = {}
    with _quietly(), torch.inference_mode(False), torch.enable_grad():
        wrapper, inputs = _flattened(module, example, custom)
        try:
            program = _exported(wrapper, inputs)
            altered = [*sorted(custom), *dict.fromkeys(_stopped_gradients(program))]
            table = torch.export.default_decompositions()
            whole = {op: rule for op, rule in table.items() if operation_name(op) not in keep}
            return Captured(module, program.run_decompositions(whole), altered)
        except CatlearnError:
            raise
        except Exception as error:
            raise _refusal(module, error) from error


def operation_name(target: Any) -> str:
    """Such as ``add.Tensor``, ``relu``, or ``mylib.op`` for an operation outside ATen."""
    name = target.__name__ if inspect.isroutine(target) else str(target)
    return name.removeprefix("aten.").removesuffix(".default")


def short_name(target: Any) -> str:
    """Without namespace or overload: ``add`` for ``aten.add.Tensor``."""
    return str(target).split(".")[1] if "." in str(target) else operation_name(target)


def ancestors(ends: Iterable[Any]) -> set[Any]:
    """These nodes, and all that they are computed from."""
    return reachable(ends, lambda node: node.all_input_nodes)


def place(node: Any) -> str:
    """Where a node comes from: its submodule, and its line of the user's code."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    inside = paths[-1].removeprefix(ROOT).lstrip(".") if paths else ""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    lines = [f"{file}, line {line}" for file, line in frames if _is_users(file)]
    submodule = [f"the submodule {inside!r}"] if inside else []
    return ", ".join(submodule + lines[-1:]) or "the module"


def _check_traceable(module: Any) -> None:
    if any(isinstance(part, pytorch().jit.ScriptModule) for part in module.modules()):
        raise KindError(
            "A TorchScript module cannot be traced again. Pass the module that it was made from."
        )
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        if pytorch().nn.parameter.is_lazy(tensor):
            raise InputError(f"{name} has no shape yet. Call the module once before importing it.")
        if tensor.is_meta:
            raise InputError(f"{name} is on the meta device and has no values. Load it first.")


def _flattened(module: Any, example: Any, custom: dict[str, None]) -> tuple[Any, tuple[Any, ...]]:
    """A wrapper and its inputs. When it runs, it notes custom backward functions in `custom`."""
    torch = pytorch()
    pytree = torch.utils._pytree
    if isinstance(example, Mapping):
        arguments = (), dict(example)
    elif isinstance(example, tuple | torch.Tensor):
        arguments = example if isinstance(example, tuple) else (example,), {}
    else:
        raise KindError(
            "The example is a tensor, a tuple of arguments or a dict of keyword arguments, not "
            f"{brief(example)}. Make a tensor with torch.tensor(...)."
        )
    leaves, layout = pytree.tree_flatten(arguments)
    if any(isinstance(leaf, np.ndarray) for leaf in leaves):
        raise KindError("The example holds a NumPy array. Make a tensor of it with torch.tensor.")
    places = [k for k, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def forward(self: Any, *tensors: Any) -> tuple[Any, ...]:
        # Cloned, since autograd lets nothing change a leaf in place.
        given = dict(enumerate(leaves)) | {
            k: x.clone() for k, x in zip(places, tensors, strict=True)
        }
        args, kwargs = pytree.tree_unflatten(list(given.values()), layout)
        outputs = tensors_in(result := getattr(self, ROOT)(*args, **kwargs))
        if not outputs:
            raise InputError(f"The module returned no tensor, only {brief(result)}.")
        custom.update(dict.fromkeys(_custom_backwards(outputs)))
        return tuple(outputs)

    wrapper = type("Flattened", (torch.nn.Module,), {"forward": forward})()
    wrapper.add_module(ROOT, module)
    # A tensor that is passed twice is two inputs, so each is a tensor of its own.
    inputs = (leaves[k].detach().clone(memory_format=torch.contiguous_format) for k in places)
    return wrapper, tuple(inputs)


def _exported(wrapper: Any, inputs: tuple[Any, ...]) -> Any:
    """Inputs that ask for gradients show where PyTorch alters them, but some code refuses those."""
    export = pytorch().export.export
    with suppress(RuntimeError):
        asking = tuple(x.detach().requires_grad_(x.is_floating_point()) for x in inputs)
        return export(wrapper, asking, strict=False)
    return export(wrapper, inputs, strict=False)


def _custom_backwards(outputs: list[Any]) -> Iterator[str]:
    def inputs(function: Any) -> list[Any]:
        return [earlier for earlier, _ in function.next_functions] if function else []

    for function in reachable([output.grad_fn for output in outputs], inputs):
        if isinstance(function, pytorch().autograd.function.BackwardCFunction):
            yield f"the custom backward of {type(function).__name__.removesuffix('Backward')}"


def _stopped_gradients(program: Any) -> Iterator[str]:
    nodes = list(program.graph.nodes)
    live, varying = ancestors(nodes[-1:]), set()
    for node in nodes:
        tensors = tensors_in(node.meta.get("val"))
        if node.op == "placeholder" and any(tensor.requires_grad for tensor in tensors):
            varying.add(node)
        if varying.isdisjoint(node.all_input_nodes):
            continue
        if any(tensor.is_floating_point() for tensor in tensors):
            varying.add(node)
            if node in live and (how := _how_it_stops(node)):
                yield f"{how} in {place(node)}"


def _how_it_stops(node: Any) -> str | None:
    name = operation_name(node.target)
    if name in ("detach", "detach_"):
        return "detach"
    if name == "wrap_with_set_grad_enabled" and not node.args[0]:
        return "torch.no_grad"
    if name == "embedding" and len(node.args) > 2 and node.args[2] >= 0:
        return "the row at padding_idx"
    if name == "embedding" and len(node.args) > 3 and node.args[3]:
        return "scale_grad_by_freq"
    return None


def _refusal(module: Any, error: Exception) -> InputError:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_users(f.filename)]
    where = type(module).__name__
    if frames:
        where += f" at {frames[-1].filename}, line {frames[-1].lineno}"
        where += f" (`{shorten(frames[-1].line, 80)}`)" if frames[-1].line else ""
    if "DataDependent" in type(error).__name__:
        return InputError(f"The control flow of {where} depends on data. {ADVICE_ON_DATA}")
    cause = shorten(str(error).strip().partition("\n")[0], 300).rstrip(".")
    return InputError(
        f"PyTorch could not trace {where}: {cause}. Check that the module runs on this example."
    )


def _is_users(file: str) -> bool:
    libraries = Path(str(pytorch().__file__)).parent, Path(__file__).parent
    generated = file.startswith("<eval_with_key>")
    return not generated and not any(map(Path(file).is_relative_to, libraries))


@contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch logs and prints the failures that it also raises, and warns about its own code."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
