"""Recurrent layers as single operations of the export, which would otherwise trace every step."""

from __future__ import annotations

from functools import cache
from typing import Any

from catlearn.errors import InputError
from catlearn.interop.torch.tensors import pytorch

_NAMES = "rnn_tanh", "rnn_relu", "gru", "lstm"


def untraced(function: Any, args: Any) -> Any:
    """`function`, or for a recurrent layer its stand-in."""
    name = getattr(function, "__name__", "")
    if name == "_pack_padded_sequence":
        raise InputError(
            "A packed sequence has lengths that are data, and a diagram has fixed shapes. Give the "
            "recurrent layer the padded tensor, and take each row's output at its last step."
        )
    if name not in _NAMES or len(args) != 9 or not isinstance(args[3], bool):
        return function
    _library()
    return getattr(pytorch().ops.catlearn, name).input


@cache
def _library() -> Any:
    """Its operations last as long as it does."""
    torch = pytorch()
    library = torch.library.Library("catlearn", "FRAGMENT")
    for name in _NAMES:
        schema = str(getattr(torch.ops.aten, name).input._schema).removeprefix("aten::")
        library.define(schema)
        library.impl(f"{name}.input", getattr(torch, name), "CompositeExplicitAutograd")
        torch.library.register_fake(f"catlearn::{name}.input", _shapes, lib=library)
    return library


def _shapes(x: Any, starts: Any, *options: Any) -> tuple[Any, ...]:
    starts = starts if isinstance(starts, list | tuple) else [starts]
    width = starts[0].shape[-1] * (2 if options[-2] else 1)
    return x.new_empty((*x.shape[:2], width)), *(x.new_empty(start.shape) for start in starts)
