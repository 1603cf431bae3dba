"""PyTorch modules in, and their trained parameters back out."""

from __future__ import annotations

from typing import Any

from catlearn.categories.para import Para
from catlearn.interop.torch_import.capture import capture
from catlearn.interop.torch_import.operations import RULES
from catlearn.interop.torch_import.state import running_statistics, to_state_dict
from catlearn.interop.torch_import.translation import translate

__all__ = ["from_torch", "to_state_dict"]


def from_torch(module: Any, example: Any, *, state: bool = False) -> tuple[Para, Any]:
    """The diagram of a ``torch.nn.Module``, and a copy of its trainable parameters.

    `example` is a tensor, a tuple of positional arguments or a dict of keyword arguments. Each
    tensor in it becomes an input wire of its full shape, batch axis included. Submodules become
    blocks, and buffers and frozen parameters become constants. The module is left unchanged.

    With `state`, the running statistics of batch norms are parameters too, which `train` updates.
    Dropout and random draws become noise, which `train` draws and `implement` leaves at its mean.
    A module on the meta device gives None for its parameters.

    A warning names any operation that became an opaque box, and any place where PyTorch's
    gradient is not the derivative, such as a hook or a `detach`.
    """
    running = running_statistics(module) if state else {}
    return translate(capture(module, example, keep=RULES), running).announced()
