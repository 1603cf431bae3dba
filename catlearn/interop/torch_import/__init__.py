"""PyTorch modules in, and their trained parameters back out."""

from __future__ import annotations

import warnings
from typing import Any

from catlearn.categories.para import Para
from catlearn.interop.torch_import.capture import capture
from catlearn.interop.torch_import.state import to_state_dict
from catlearn.interop.torch_import.translation import RULES, translate

__all__ = ["from_torch", "to_state_dict"]


def from_torch(module: Any, example: Any) -> tuple[Para, tuple[Any, ...]]:
    """The diagram of a ``torch.nn.Module``, and a copy of its trainable parameters.

    `example` is a tensor, a tuple of positional arguments or a dict of keyword arguments. Each
    tensor in it becomes an input wire of its full shape, batch axis included. Submodules become
    blocks, and buffers and frozen parameters become constants. The module is left unchanged.
    """
    captured = capture(module, example, keep=RULES)
    wiring, p = translate(captured)
    if captured.altered_gradients:
        warnings.warn(
            "The net has the module's values, but not all of its gradients: a diagram's gradient "
            "is its true derivative, and PyTorch departs from that at "
            f"{'; '.join(captured.altered_gradients[:4])}.",
            stacklevel=2,
        )
    return Para._from_wiring(wiring), p
