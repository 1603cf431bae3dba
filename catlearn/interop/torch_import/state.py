"""Parameters on their way back into a module."""

from __future__ import annotations

from typing import Any

import numpy as np

from catlearn.errors import InputError, KindError, brief, shorten
from catlearn.interop.torch_import.tensors import check_module, pytorch, wire_of
from catlearn.morphism.base import Morphism
from catlearn.run.values import as_numbers, precision, read_params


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
        return trained

    check_module(module)
    own = dict(module.named_parameters(remove_duplicate=False))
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
    state = module.state_dict(keep_vars=True)
    for name, value in state.items():
        if id(value) in replacements:
            state[name] = replacements[id(value)]
        elif isinstance(value, torch.Tensor):
            state[name] = value.detach().clone()
    return state
