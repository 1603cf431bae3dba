"""A module's running statistics, and parameters on their way back into it."""

from __future__ import annotations

from typing import Any

import numpy as np

from catlearn._system import warn
from catlearn.diagram.wiring import Block, Wiring
from catlearn.errors import InputError, KindError, brief, shorten
from catlearn.frontend.modes import boxes_in
from catlearn.interop.torch_import.operations.layers import UNTRACKED
from catlearn.interop.torch_import.tensors import check_module, pytorch, submodules, wire_of
from catlearn.morphism.base import Morphism
from catlearn.run.values import as_numbers, precision, read_params


def running_statistics(module: Any) -> dict[str, Any]:
    """By name. A batch norm that was put in eval mode while the others train stays as it is."""
    check_module(module)
    layers = _batch_norms(module)
    is_training = any(part.training for part in submodules(module))
    found = {}
    for name, layer in layers.items():
        if layer.training or not is_training:
            if layer.momentum is None:
                raise InputError(
                    f"The batch norm {name!r} has momentum=None, and state=True keeps moving "
                    "averages only. Give it a momentum, such as 0.1."
                )
            for buffer in ("running_mean", "running_var"):
                found[f"{name}.{buffer}".lstrip(".")] = getattr(layer, buffer)
    return found


def to_state_dict(net: Morphism, p: Any, module: Any = None) -> dict[str, Any]:
    """The parameters `p` of an imported net as tensors by name, for ``module.load_state_dict``.

    Given the `module`, the dict is complete: it has every name of a shared weight, and the
    module's own buffers and frozen parameters. The module is left unchanged.
    """
    torch = pytorch()
    if not isinstance(net, Morphism):
        raise KindError(f"to_state_dict takes a net and its parameters, not {brief(net)}.")
    wiring = net._wiring
    arrays = read_params(wiring, p)
    dtype = precision(arrays, wiring.param_types)
    trained = {
        name: torch.from_numpy(np.array(as_numbers(array, wire, dtype)))
        for name, array, wire in zip(wiring.param_names, arrays, wiring.param_types, strict=True)
    }
    if module is None:
        _warn_of_stale_statistics(wiring)
        return trained

    check_module(module)
    own = dict(module.named_parameters(remove_duplicate=False))
    own |= dict(module.named_buffers(remove_duplicate=False))
    replacements = {}
    for (name, tensor), wire in zip(trained.items(), wiring.param_types, strict=True):
        if name not in own:
            raise InputError(
                f"The module has no parameter {name!r}; it has {shorten(', '.join(own), 120)}. "
                "Pass the net that from_torch made of this module."
            )
        if wire_of(own[name]) != wire:
            raise InputError(f"{name} is {wire} in the net and {wire_of(own[name])} in the module.")
        tensor = torch.view_as_complex(tensor) if own[name].is_complex() else tensor
        replacements[id(own[name])] = tensor.to(own[name].device, own[name].dtype)
    if any(not torch.equal(own[name], replacements[id(own[name])]) for name in trained):
        _warn_of_stale_statistics(wiring)
    state = module.state_dict(keep_vars=True)
    for name, value in state.items():
        if id(value) in replacements:
            state[name] = replacements[id(value)]
        elif isinstance(value, torch.Tensor):
            state[name] = value.detach().clone()
    return state


def _batch_norms(module: Any) -> dict[str, Any]:
    """Those that keep running statistics."""
    kind = pytorch().nn.modules.batchnorm._BatchNorm
    parts = pytorch().nn.Module.named_modules(module)
    return {name: x for name, x in parts if isinstance(x, kind) and x.running_mean is not None}


def _warn_of_stale_statistics(net: Wiring) -> None:
    if any(type(box) is Block and box.class_name == UNTRACKED for box in boxes_in(net)):
        warn(
            UserWarning(
                "The module's running statistics are stale: its batch norms were imported in "
                "training mode, so the weights moved and those did not. After module.eval() it "
                "may do much worse. Import it with from_torch(module, example, state=True)."
            )
        )
