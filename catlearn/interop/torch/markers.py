"""Custom PyTorch operations that keep in the exported graph what export would drop or expand.

- ``if_training`` chooses between two values by the mode.
- ``stop`` passes on a value and no gradient.
- ``change`` stands for a gradient that will arrive in the backward pass.
- ``stated`` passes on values, and holds their reverse map: a custom `backward` or a hook.
- ``gru``, ``lstm`` and the like are whole recurrent layers, of which export would trace each step.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from catlearn.errors import InputError
from catlearn.interop.torch.tensors import pytorch

_RECURRENT_LAYERS = "rnn_tanh", "rnn_relu", "gru", "lstm"


class StatedArguments(NamedTuple):
    """The arguments of a ``stated`` node. The first four are lists of nodes."""

    values: list[Any]  # which it passes on
    changes: list[Any]  # the stand-in for the gradient of each value
    inputs: list[Any]  # which the gradients go back to
    gradients: list[Any]  # for each input, as computed from the changes
    name: str
    is_hook: bool


def if_training(then: Any, otherwise: Any) -> Any:
    """Return `otherwise`. As the target of a node, this chooses `then` in training."""
    return otherwise


def stop_operation() -> Any:
    """Return the operation that copies a tensor and passes no gradient.

    Unlike a `detach` it makes no view, so export leaves it alone.
    """
    _define_operations()
    return pytorch().ops.catlearn.stop.default


def change_of(value: Any) -> Any:
    """Return a stand-in for the gradient that will come back to `value`."""
    _define_operations()
    return pytorch().ops.catlearn.change(value.detach())


def with_reverse(
    name: str,
    values: Sequence[Any],
    changes: Sequence[Any],
    sent: Sequence[tuple[Any, Any]],
    *,
    is_hook: bool = False,
) -> list[Any]:
    """Return copies of `values` that have a stated reverse map.

    Args:
        name: The name of the box that this becomes.
        values: The results of the forward pass.
        changes: The `change_of` each value.
        sent: Pairs of an input and its gradient, which is computed from the changes.
        is_hook: Whether this is a hook. Each value is then a clone of a hooked tensor, and the
            hook is later moved between that tensor and all its uses.
    """
    _define_operations()
    inputs = [x for x, _ in sent]
    gradients = [gradient for _, gradient in sent]
    return list(pytorch().ops.catlearn.stated(values, changes, inputs, gradients, name, is_hook))


def replace_recurrent(function: Any, args: Any) -> Any:
    """Return our single operation if `function` is a recurrent layer, and else `function`."""
    name = getattr(function, "__name__", "")
    if name == "_pack_padded_sequence":
        raise InputError(
            "A packed sequence has lengths that are data, and a diagram has fixed shapes. Give the "
            "recurrent layer the padded tensor, and take each row's output at its last step."
        )
    # The overload for packed sequences also has nine arguments, but the weights in fourth place.
    if name not in _RECURRENT_LAYERS or len(args) != 9 or not isinstance(args[3], bool):
        return function
    _define_operations()
    return getattr(pytorch().ops.catlearn, name).input


@cache
def _define_operations() -> Any:
    """Register the operations, once. They last as long as the library, which the cache keeps."""
    torch, every_device = pytorch(), "CompositeExplicitAutograd"
    library = torch.library.Library("catlearn", "FRAGMENT")
    library.define("stop(Tensor value) -> Tensor")
    library.impl("stop", torch.clone, every_device)
    library.define("change(Tensor value) -> Tensor")
    library.impl("change", torch.zeros_like, every_device)
    library.define(
        "stated(Tensor[] values, Tensor[] changes, Tensor[] inputs, Tensor[] gradients, str name, "
        "bool is_hook) -> Tensor[]"
    )
    library.impl("stated", lambda values, *_: [x.clone() for x in values], every_device)
    for name in _RECURRENT_LAYERS:
        library.define(str(getattr(torch.ops.aten, name).input._schema).removeprefix("aten::"))
        library.impl(f"{name}.input", getattr(torch, name), every_device)
        torch.library.register_fake(f"catlearn::{name}.input", _fake_recurrent, lib=library)
    return library


def _fake_recurrent(x: Any, starts: Any, *options: Any) -> tuple[Any, ...]:
    """Return empty tensors in the shapes of a recurrent layer's results."""
    *_, bidirectional, _batch_first = options
    starts = starts if isinstance(starts, list | tuple) else [starts]
    width = starts[0].shape[-1] * (2 if bidirectional else 1)
    return x.new_empty((*x.shape[:2], width)), *(x.new_empty(start.shape) for start in starts)
