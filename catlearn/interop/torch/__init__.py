"""Import PyTorch modules as diagrams, and write trained parameters back to them.

An import has two stages. `capture` exports the module as a `Graph` of ATen operations, which are
PyTorch's low-level ones. `translate` then builds the diagram of each, by the rules in `operations`.
"""

from __future__ import annotations

from typing import Any

from catlearn._system import pause_gc
from catlearn.categories.para import Para
from catlearn.errors import KindError, short_repr
from catlearn.interop.torch.capture import capture
from catlearn.interop.torch.functions import as_module
from catlearn.interop.torch.lengths import reading_example
from catlearn.interop.torch.operations import RULES
from catlearn.interop.torch.rows import mixes_rows
from catlearn.interop.torch.state import check_momenta, state_of, to_state_dict
from catlearn.interop.torch.translation import translate

__all__ = ["from_torch", "to_state_dict"]


def from_torch(module: Any, example: Any, *, state: bool | None = None) -> tuple[Para, Any]:
    """Return the diagram of a ``torch.nn.Module``, and a copy of its trainable parameters.

    Submodules become blocks. The net trains as the module does in its present mode, with PyTorch's
    gradient. Outside `train` it is the module after ``eval()``. An operation that catlearn lacks
    becomes an opaque box, and a warning names it.

    Args:
        module: The module, which is left unchanged, or a plain function of tensors.
        example: A tensor, a tuple of positional arguments or a dict of keyword arguments. Each
            tensor in it becomes an input wire of its full shape, batch axis included. An object
            such as ``R(n, 8) @ Z(n)`` stands for a tensor on each wire. If it has dims, so has the
            net, and what PyTorch's export assumed of them is in the net's conditions on sizes.
        state: Which buffers and frozen parameters are state, rather than constants. State comes
            after the module's own parameters; `train` moves it, and no optimiser touches it. By
            default it is those that a call of the module changes. With False it is none. With True,
            the batch norms of a module in eval mode also train as they would in training mode.

    Returns:
        ``(net, p)``: a `Para` morphism, and a tuple with the value of each parameter. For a module
            on the meta device, p is None.

    Raises:
        InputError: The module cannot be traced on the example, or its control flow or shapes depend
            on data.
        MissingExtraError: PyTorch is not installed.
    """
    if not isinstance(state, bool | None):
        raise KindError(f"state is None, True or False, not {short_repr(state)}.")
    module = as_module(module)
    if state is not False:
        check_momenta(module, asked=bool(state))
    with pause_gc(), reading_example(example, module) as tensors:
        graph = capture(module, tensors, keep=RULES, has_state=state is not False)
        moved = state_of(module, graph, state)
        imported = translate(module, graph, moved, mixes_rows=mixes_rows(module, tensors, graph))
    return imported.warn_and_unpack()
