"""A plain function of tensors as a module, so that it can be exported."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from catlearn.diagram.terms import Diagram
from catlearn.errors import KindError, short_repr
from catlearn.interop.torch.tensors import pytorch


def as_module(source: Any) -> Any:
    """Return a module as it is, and for a function a module that calls it.

    The modules and parameters that the function names become that module's own, under those names.
    So in ``lambda x: model(x).logits`` the weights stay weights, and the submodules stay blocks.
    """
    nn = pytorch().nn
    if isinstance(source, nn.Module):
        return source
    if not callable(source) or inspect.isclass(source) or isinstance(source, Diagram):
        raise KindError(
            f"Expected a torch.nn.Module or a function of tensors, not {short_repr(source)}."
        )

    def forward(_: Any, *args: Any, **kwargs: Any) -> Any:
        return source(*args, **kwargs)

    with suppress(TypeError, ValueError):  # a function in C has no signature
        own = inspect.Parameter("_module", inspect.Parameter.POSITIONAL_ONLY)
        listed = inspect.signature(source).parameters.values()
        vars(forward)["__signature__"] = inspect.Signature([own, *listed])
    name = getattr(source, "__name__", "")
    module = type(name if name.isidentifier() else "function", (nn.Module,), {"forward": forward})()
    for name, value in _iter_named_values(source):
        if isinstance(value, nn.Module | nn.Parameter):
            setattr(module, f"{name}_" if hasattr(nn.Module, name) else name, value)
    module.training = any(part.training for part in module.children())
    return module


def _iter_named_values(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """Yield what a function can reach by name: its object, its closure and the globals it uses."""
    while isinstance(function, partial):
        yield from function.keywords.items()
        yield from ((f"argument_{k}", value) for k, value in enumerate(function.args))
        function = function.func
    if inspect.ismethod(function):
        yield "self", function.__self__
    elif inspect.isfunction(function):
        with suppress(ValueError):  # a variable of the closure has no value yet
            found = inspect.getclosurevars(function)
            yield from (*found.nonlocals.items(), *found.globals.items())
        listed = inspect.signature(function).parameters
        yield from ((name, each.default) for name, each in listed.items())
