"""Find a module's state, and write a net's parameters back into a module.

The *state* is the buffers and frozen parameters that a call of the module changes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from catlearn.categories.morphism import Morphism
from catlearn.data.values import as_numbers, choose_dtype, read_params
from catlearn.diagram.objects import Wires
from catlearn.errors import InputError, KindError, short_repr, shorten
from catlearn.interop.torch.graph import Graph
from catlearn.interop.torch.tensors import check_module, pytorch, submodules, wire_of


def check_momenta(module: Any, *, asked: bool) -> None:
    """Refuse a batch norm that will train without a momentum. `asked` is ``state=True``."""
    check_module(module)
    for name, layer in _training_batch_norms(module, asked=asked).items():
        if layer.momentum is None:
            raise InputError(
                f"The batch norm {name!r} has momentum=None, and a net keeps moving averages only. "
                "Give it a momentum, such as 0.1, or call .eval() on it."
            )


def state_of(module: Any, graph: Graph, choice: bool | None) -> dict[str, Any] | None:
    """Return the tensors of the state by name, or None if `choice` is False.

    `choice` is the argument `state` of `from_torch`.
    """
    moved = {id(graph.stored[node].tensor) for node in graph.next_values}
    for name, tensor in module.named_parameters():
        if tensor.requires_grad and id(tensor) in moved:
            raise InputError(
                f"The module changes its parameter {name} in place, and in a net only the "
                "optimiser moves a weight. Compute a new tensor from it, or make it a buffer."
            )
    if choice is False:
        return None
    if choice:
        for layer in _training_batch_norms(module, asked=True).values():
            moved |= {id(layer.running_mean), id(layer.running_var)}
            moved -= {id(layer.num_batches_tracked)}  # which nothing reads
    stored = [*module.named_parameters(), *module.named_buffers()]
    return {name: tensor for name, tensor in stored if id(tensor) in moved}


def to_state_dict(net: Morphism, p: Any, module: Any = None) -> dict[str, Any]:
    """Return the parameters of an imported net as tensors by name, for ``module.load_state_dict``.

    Args:
        net: A net that `from_torch` made.
        p: The values of its parameters, such as the `params` of a run.
        module: The module that was imported, which is left unchanged. With it the dict is complete:
            it has every name of a shared weight, and the module's own buffers and frozen
            parameters.

    Returns:
        A dict of new tensors.

    Raises:
        InputError: `p` does not fit the net, or the net's parameters do not fit the module.
    """
    torch = pytorch()
    if not isinstance(net, Morphism):
        raise KindError(f"to_state_dict takes a net and its parameters, not {short_repr(net)}.")
    wiring = net._wiring
    arrays = read_params(wiring, p)
    dtype = choose_dtype(arrays, wiring.param_types)
    trained = {
        name: torch.from_numpy(np.array(as_numbers(array, wire, dtype)))
        for name, array, wire in zip(wiring.param_names, arrays, wiring.param_types, strict=True)
    }
    return trained if module is None else _complete_state_dict(module, trained, wiring.param_types)


def _complete_state_dict(module: Any, trained: dict[str, Any], wires: Wires) -> dict[str, Any]:
    """Return a copy of the module's state dict with the `trained` tensors put in."""
    torch = pytorch()
    check_module(module)
    own = dict(module.named_parameters(remove_duplicate=False))
    own |= dict(module.named_buffers(remove_duplicate=False))
    replacements = {}
    for (name, tensor), wire in zip(trained.items(), wires, strict=True):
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


def _training_batch_norms(module: Any, *, asked: bool) -> dict[str, Any]:
    """Return by name the batch norms that have running statistics and are in training mode.

    If `asked`, and the whole module is in eval mode, return all that have running statistics.
    """
    kind = pytorch().nn.modules.batchnorm._BatchNorm
    takes_all = asked and not any(part.training for part in submodules(module))
    return {
        name: part
        for name, part in pytorch().nn.Module.named_modules(module)
        if isinstance(part, kind) and part.running_mean is not None and (part.training or takes_all)
    }
