"""Find, replace and name the tensors in a module's arguments and results, however they nest."""

from __future__ import annotations

import copy
import inspect
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import zip_longest
from types import MappingProxyType
from typing import Any

import numpy as np

from catlearn.errors import KindError, short_repr
from catlearn.interop.torch.tensors import pytorch


def call_arguments(example: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the positional and the keyword arguments that an example stands for."""
    if isinstance(example, Mapping):
        return (), dict(example)
    if isinstance(example, tuple):
        return tuple(example), {}
    if isinstance(example, pytorch().Tensor) or is_dataclass(example):
        return (example,), {}
    raise KindError(
        "The example is a tensor, a tuple of arguments or a dict of keyword arguments, not "
        f"{short_repr(example)}. Make a tensor with torch.tensor(...)."
    )


def map_tensors(function: Callable[[Any], Any], value: Any, outer: tuple[int, ...] = ()) -> Any:
    """Return `value` with ``function(x)`` in place of each tensor x, taken in order.

    Whatever holds a replaced tensor is copied. `outer` has the ids of the enclosing objects, so
    that a cycle ends.
    """
    torch = pytorch()
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, np.ndarray):
        raise KindError("The example holds a NumPy array. Make a tensor of it with torch.tensor.")
    is_code = inspect.isclass(value) or inspect.ismodule(value) or inspect.isroutine(value)
    if is_code or isinstance(value, torch.nn.Module) or id(value) in outer:
        return value
    old = _parts_of(value)
    new = {key: map_tensors(function, part, (*outer, id(value))) for key, part in old.items()}
    return value if all(new[key] is old[key] for key in old) else _rebuild(value, new)


def _parts_of(value: Any) -> dict[Any, Any]:
    """Return the items of a container, or the attributes of any other object."""
    if isinstance(value, tuple | list | deque | set | frozenset):
        return dict(enumerate(value))
    if isinstance(value, dict | MappingProxyType):
        return dict(value.items())
    state = object.__getstate__(value)  # its __dict__, or that and its slots
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    return {**(attributes or {}), **slots}


def _rebuild(value: Any, parts: dict[Any, Any]) -> Any:
    """Return a copy of `value` with these parts, which are keyed as by `_parts_of`."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), parts.values())  # a named tuple too
    if isinstance(value, set | frozenset):
        return type(value)(parts.values())
    if isinstance(value, MappingProxyType):
        return MappingProxyType(parts)
    rebuilt = copy.copy(value)
    for key, part in parts.items():
        if isinstance(rebuilt, list | deque | dict):
            rebuilt[key] = part
        else:
            object.__setattr__(rebuilt, key, part)  # even if it is frozen
    return rebuilt


def input_names(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
    """Return, for each tensor, the name of the argument of `forward` that holds it."""
    listed = inspect.signature(module.forward).parameters.values()
    named = [each.name for each in listed if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names: list[str] = []

    def note(name: str, tensor: Any) -> Any:
        names.append(name)
        return tensor

    for name, value in [*zip_longest(named[: len(args)], args, fillvalue=""), *kwargs.items()]:
        map_tensors(partial(note, name), value)
    return names


def output_names(result: Any) -> list[str]:
    """Return the key or field that holds each of ``tensors_in(result)``, or else ""."""
    tensor = pytorch().Tensor
    return [keys[-1] if keys else "" for keys, x in iter_leaves(result) if isinstance(x, tensor)]


def iter_leaves(result: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield what nested containers hold, each with the keys and fields that lead to it."""
    if isinstance(result, Mapping):
        parts = [(str(key), part) for key, part in result.items()]
    elif is_dataclass(result):
        parts = [(field.name, getattr(result, field.name)) for field in fields(result)]
    elif isinstance(result, tuple | list):
        parts = list(zip_longest(getattr(result, "_fields", ()), result, fillvalue=""))
    else:
        yield keys, result
        return
    for key, part in parts:
        yield from iter_leaves(part, (*keys, key) if key else keys)
