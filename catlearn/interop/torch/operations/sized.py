"""What depends on the dims and on no tensor's entries: lengths, positions and filled tensors.

At fixed sizes PyTorch computes these during the import. With dims they must be boxes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from catlearn.diagram.objects import Wire
from catlearn.errors import InputError
from catlearn.interop.shared.rule_table import cast_to
from catlearn.interop.shared.scopes import BlockScope, ScopedTrace
from catlearn.interop.torch.lengths import current_lengths
from catlearn.interop.torch.source import describe_place, operation_name, written_name
from catlearn.interop.torch.tensors import pytorch, tensors_in, wire_of
from catlearn.primitives.arange import Arange
from catlearn.primitives.constants import lift

# For each operation that fills a tensor, the position of its value among the arguments.
_FILLED = {"full": 1, "full_like": 1, "fill.Scalar": 1, "scalar_tensor": 0}
_UNFILLED = "empty.memory_format", "empty_like", "empty_strided", "empty_permuted"


def depends_on_dims(node: Any) -> bool:
    """Return whether a node's shape, or a number among its arguments, has a dim."""
    if (lengths := current_lengths()) is None:
        return False
    shapes = [n for tensor in tensors_in(node.meta.get("val")) for n in tensor.shape]
    numbers = [x for each in node.all_input_nodes if _is_number(x := each.meta.get("val"))]
    symbolic = [n for n in (*shapes, *numbers) if _is_number(n) and lengths.knows(n)]
    return any(sp.S(lengths.read_number(n)).free_symbols for n in symbolic)


def make_sized(
    node: Any, values: Mapping[Any, Any], trace: ScopedTrace, path: Sequence[BlockScope]
) -> Any:
    """Return the value of a node that only the dims decide, or None for any other node."""
    lengths, found, name = current_lengths(), node.meta.get("val"), operation_name(node.target)
    if lengths is not None and _is_number(found) and lengths.knows(found):
        return lengths.read_number(found)
    if not depends_on_dims(node):
        return None
    args = pytorch().fx.node.map_arg(node.args, values.__getitem__)
    if name in _FILLED or name in _UNFILLED:
        trace.enter(path)
        wire, value = wire_of(found), args[_FILLED[name]] if name in _FILLED else 0
        if wire.is_whole and not isinstance(value, sp.Expr):
            value = int(bool(value)) if found.dtype == pytorch().bool else int(value)
        return cast_to(
            wire.with_shape(()), lift(trace.builder, value, whole=wire.is_whole)
        ).broadcast_to(wire.shape)
    if name.startswith("arange"):
        trace.enter(path)
        start, _, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        (positions,) = trace.apply(Arange(Wire("integer", wire_of(found).shape)))
        positions = positions if step == 1 else positions * step
        return cast_to(wire_of(found), positions if start == 0 else positions + start)
    return None


def refuse_opaque_with_dims(node: Any) -> None:
    """Raise if an operation that catlearn lacks is given a length, which its box could not hold."""
    if current_lengths() and any(_is_number(x.meta.get("val")) for x in node.all_input_nodes):
        raise InputError(
            f"In {describe_place(node)}, {written_name(node)} is imported only at fixed sizes. "
            "Give the example numbers in place of dims."
        )


def _is_number(value: Any) -> bool:
    torch = pytorch()
    return isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)
