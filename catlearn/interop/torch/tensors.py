"""PyTorch's tensors as wires and arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from types import ModuleType
from typing import Any

from catlearn._system import import_extra
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Wire
from catlearn.errors import KindError, short_repr
from catlearn.interop.torch.lengths import shape_of


def pytorch() -> ModuleType:
    """Return the torch package, or raise an error that says how to install it."""
    return import_extra("torch", "torch", "Working with a PyTorch module")


@contextmanager
def patching(owner: type, name: str, value: Any) -> Iterator[None]:
    """Give a class, within the context, an attribute that it does not define itself."""
    setattr(owner, name, value)
    try:
        yield
    finally:
        delattr(owner, name)


def check_module(module: object) -> None:
    if not isinstance(module, pytorch().nn.Module):
        raise KindError(f"Expected a torch.nn.Module, not {short_repr(module)}.")


def wire_of(tensor: Any) -> Wire:
    """Return a tensor's wire. Booleans are integers, and a complex number is a pair of reals."""
    shape = shape_of(tensor)
    if tensor.is_complex():
        return Wire("real", (*shape, 2))
    return Wire("real" if tensor.is_floating_point() else "integer", shape)


def array_of(tensor: Any) -> Array:
    """Copy a tensor to an array for its `wire_of`. Half precision is widened to float32."""
    torch = pytorch()
    tensor = tensor.detach().cpu().to_dense()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if not tensor.is_floating_point():
        tensor = tensor.long()
    elif tensor.dtype != torch.float64:
        tensor = tensor.float()
    return tensor.resolve_neg().numpy().copy()


def tensors_in(value: Any) -> list[Any]:
    """Return the tensors in nested tuples, lists, dicts and dataclasses, in order."""
    if isinstance(value, pytorch().Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    elif is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    parts = value if isinstance(value, tuple | list) else ()
    return [tensor for part in parts for tensor in tensors_in(part)]


def submodules(module: Any) -> list[Any]:
    """Return ``module.modules()``, even if an attribute of that name hides the method."""
    return list(pytorch().nn.Module.modules(module))


def is_on_meta(module: Any) -> bool:
    """Return whether some of a module's tensors have a shape and no values."""
    return any(tensor.is_meta for tensor in (*module.parameters(), *module.buffers()))
