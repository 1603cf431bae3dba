"""PyTorch modules in, and their trained parameters back out."""

from __future__ import annotations

from typing import Any

from catlearn.categories.para import Para
from catlearn.errors import KindError, short_repr
from catlearn.interop.torch.capture import capture
from catlearn.interop.torch.operations import RULES
from catlearn.interop.torch.rows import mixes_rows
from catlearn.interop.torch.state import check_momenta, state_of, to_state_dict
from catlearn.interop.torch.translation import translate

__all__ = ["from_torch", "to_state_dict"]


def from_torch(module: Any, example: Any, *, state: bool | None = None) -> tuple[Para, Any]:
    """The diagram of a ``torch.nn.Module``, and a copy of its trainable parameters.

    `example` is a tensor, a tuple of positional arguments or a dict of keyword arguments. Each
    tensor in it becomes an input wire of its full shape, batch axis included. Submodules become
    blocks. The module is left unchanged, and one on the meta device gives None for its parameters.

    The net trains as the module does in its present mode, with PyTorch's gradient. Outside `train`
    it is the module after ``eval()``.

    Buffers and frozen parameters are constants, except those that the module moves. These are
    state: parameters after the module's own, which `train` moves and no optimiser touches. With
    ``state=False`` they are constants too. With ``state=True``, the batch norms of a module in
    eval mode also train as they would in training mode.

    A warning names any operation that became an opaque box.
    """
    if not isinstance(state, bool | None):
        raise KindError(f"state is None, True or False, not {short_repr(state)}.")
    if state is not False:
        check_momenta(module, asked=bool(state))
    graph = capture(module, example, keep=RULES, has_state=state is not False)
    moved = state_of(module, graph, state)
    mixes = mixes_rows(module, example, graph)
    return translate(module, graph, moved, mixes_rows=mixes).warn_and_unpack()
