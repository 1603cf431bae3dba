"""The places where PyTorch's gradient may not be the derivative, which a diagram's always is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, final

from catlearn.interop.importing import reachable
from catlearn.interop.torch_import.recurrence import untraced
from catlearn.interop.torch_import.source import (
    callers,
    operation_name,
    place,
    place_in,
    title,
    user_lines,
)
from catlearn.interop.torch_import.tensors import pytorch, tensors_in


@final
class GradientWatch:
    """Sees a module's calls while it is exported. Hooks and modes leave no trace in the graph."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._found = dict.fromkeys(_parameter_hooks(module))
        self._modes: dict[str, str] = {}  # by line of code

    def handle(self, function: Any, args: Any, kwargs: Any) -> Any:
        torch = pytorch()
        if function == torch.Tensor.data.__get__:
            return args[0].detach()
        unseen = {torch.Tensor.register_hook: "a hook", torch.Tensor.detach_: "detach_"}
        if function in unseen and args[0].requires_grad:
            self._found[f"{unseen[function]} in {place_in(self._module, callers())}"] = None
        if _hooks_saved_tensors() and not _is_called_by(torch.utils.checkpoint):
            self._found["saved_tensors_hooks"] = None
        # A custom function runs without gradients too, and is reported under its own name.
        is_property = getattr(function, "__name__", "") in ("__get__", "__set__")
        if not (torch.is_grad_enabled() or is_property or _is_called_by(torch.autograd.function)):
            # As a detach, the cut shows in the graph, which tells whether it reaches an output.
            args, kwargs = torch.fx.node.map_aggregate((args, kwargs), self._detached)
        return untraced(function, args)(*args, **kwargs)

    def _detached(self, value: Any) -> Any:
        torch = pytorch()
        if not isinstance(value, torch.Tensor) or not value.requires_grad:
            return value
        mode = "torch.inference_mode" if torch.is_inference_mode_enabled() else "torch.no_grad"
        self._modes |= {f"{frame.filename}, line {frame.lineno}": mode for frame in callers()}
        with torch.enable_grad():
            return value.detach()

    def inspect(self, outputs: list[Any]) -> None:
        """Look through autograd's record of the outputs."""

        def earlier(function: Any) -> list[Any]:
            return [each for each, _ in function.next_functions if each is not None]

        found = set()
        for function in reachable(filter(None, (y.grad_fn for y in outputs)), earlier):
            name = function.name().removesuffix("Backward")
            if name == "BackwardHookFunction":
                found.add("a module's backward hook")
            elif isinstance(function, pytorch().autograd.function.BackwardCFunction):
                found.add(f"the custom backward of {name}")
            elif _has_hooks(function.register_hook) or _has_hooks(function.register_prehook):
                found.add(f"a hook on {name}")
        self._found |= dict.fromkeys(sorted(found))

    def departures(self, live: list[Any]) -> list[str]:
        """All that was seen, and those of the `live` nodes, which pass on floats, that stop it."""
        return list(self._found | dict.fromkeys(_stopped_gradients(live, self._modes)))


def _parameter_hooks(module: Any) -> Iterator[str]:
    for name, tensor in module.named_parameters():
        ways = tensor.register_hook, tensor.register_post_accumulate_grad_hook
        if tensor.requires_grad and any(map(_has_hooks, ways)):
            yield f"a hook on {name}"


def _has_hooks(register: Any) -> bool:
    """PyTorch does not list hooks, but the handle of a new one knows the others."""
    with register(lambda *_: None) as handle:
        return len(handle.hooks_dict_ref()) > 1


def _hooks_saved_tensors() -> bool:
    try:
        with pytorch().autograd.graph.disable_saved_tensors_hooks("in use"):
            return False
    except RuntimeError:
        return True


def _is_called_by(library: Any) -> bool:
    return any(frame.filename == library.__file__ for frame in callers())


def _stopped_gradients(nodes: list[Any], modes: dict[str, str]) -> Iterator[str]:
    varying: set[Any] = set()
    for node in nodes:
        tensors = tensors_in(node.meta.get("val"))
        asks = node.op == "placeholder" and any(tensor.requires_grad for tensor in tensors)
        if asks or not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
            if how := _how_it_stops(node, modes):
                yield f"{how} in {place(node)}"


def _how_it_stops(node: Any, modes: dict[str, str]) -> str | None:
    if title(node) == "detach":
        return next((modes[line] for line in user_lines(node)[-1:] if line in modes), "detach")
    if operation_name(node.target) == "embedding":
        if len(node.args) > 2 and node.args[2] >= 0:
            return "the row at padding_idx"
        if len(node.args) > 3 and node.args[3]:
            return "scale_grad_by_freq"
    return None
