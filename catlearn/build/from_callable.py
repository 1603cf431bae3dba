"""Turning a Python function into a plain diagram by calling it on traced wires."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from catlearn.build.dim_guard import forbid_branches_on_dims
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import is_fixed
from catlearn.diagram.objects import Wires, format_wires
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import (
    CatlearnError,
    CompositionError,
    KindError,
    MissingAttributeError,
    pluralise,
    short_repr,
    shorten,
)
from catlearn.primitives.constants import lift
from catlearn.primitives.tracer import USE_OPS, Tracer, finish, first_tracer, inline, tracers

# Needed only by a morphism that is called with no traced argument, such as a bias.
_current: ContextVar[Builder | None] = ContextVar("trace in progress", default=None)

_USE_FROM_TORCH = (
    "from_callable traces NumPy and catlearn.ops. For PyTorch code write "
    "net, p = catlearn.interop.from_torch(function, example), where the example may be an object "
    "such as R(n, 8)."
)


def trace(function: Callable[..., Any], params: Wires, dom: Wires) -> Wiring:
    """Return the diagram of ``function(*params, *inputs)``. A tuple or list is several outputs."""
    if any(kind.__module__ == "torch.nn.modules.module" for kind in type(function).__mro__):
        raise KindError(f"{type(function).__name__} is a PyTorch module. {_USE_FROM_TORCH}")
    names = _argument_names(function, len(params), len(dom))
    builder = Builder()
    wires = [*map(builder.parameter, params, map(Parameter, names)), *builder.inputs(dom)]
    token = _current.set(builder)
    has_dims = not all(is_fixed(length) for wire in params + dom for length in wire.shape)
    try:
        with forbid_branches_on_dims() if has_dims else nullcontext(), _pointing_to_from_torch():
            result = function(*tracers(builder, wires))
    except sp.SympifyError as error:
        if error.expr != USE_OPS:
            raise
        raise KindError(USE_OPS).with_traceback(error.__traceback__) from None
    except TypeError as error:
        if isinstance(error, CatlearnError) or not has_dims:
            raise
        raise KindError(
            f"{error}. A length with dims is a sympy expression: range, math and most of NumPy "
            "cannot take it. Use catlearn.ops, or fixed lengths."
        ) from error
    finally:
        _current.reset(token)
    if result is None:
        raise KindError("The traced function returned None. Return its outputs, or () for none.")
    outputs = result if isinstance(result, tuple | list) else [result]
    wiring = finish(builder, [lift(builder, output) for output in outputs])
    # The library's own functions leave their inputs to be called a, as in the paper.
    module = getattr(getattr(function, "func", function), "__module__", None)
    if str(module).startswith("catlearn."):
        return wiring
    return replace(wiring, input_names=tuple(names[len(params) :]))


@contextmanager
def _pointing_to_from_torch() -> Iterator[None]:
    """Explain a failure that comes of giving a traced wire to PyTorch."""
    try:
        yield
    except (TypeError, AttributeError, RuntimeError, ValueError) as error:
        if not _is_from_pytorch(error):
            raise
        cause = shorten(str(error).partition("\n")[0], 160).rstrip(".")
        kind = MissingAttributeError if isinstance(error, AttributeError) else KindError
        raise kind(f"This looks like PyTorch code: {cause}. {_USE_FROM_TORCH}") from error


def _is_from_pytorch(error: Exception) -> bool:
    if (torch := sys.modules.get("torch")) is None:
        return False
    if isinstance(error, AttributeError) and isinstance(error.obj, Tracer):
        name = error.name or ""
        return hasattr(torch.Tensor, name) and not hasattr(np.ndarray, name)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(str(frame.f_globals.get("__name__")).startswith("torch.") for frame in frames):
        return True
    # A function in C leaves no frame, but its message names what it was given.
    return "Tracer" in str(error) and (
        "Tensor" in str(error) or "torch" in frames[-1].f_code.co_names
    )


def current_builder() -> Builder | None:
    """Return the builder of the trace in progress, if there is one."""
    return _current.get()


def call_in_trace(
    wiring: Wiring, name: str, args: Sequence[Any], into: Builder | None = None
) -> Any:
    """Add a morphism, with new parameter wires, to a trace, and return its traced outputs.

    The trace is the one that `args` are from. If none is traced, it is `into`, or else the one in
    progress. Messages call the morphism `name`.
    """
    anchor = first_tracer(args)
    builder = (into or _current.get()) if anchor is None else anchor.builder
    if builder is None:
        raise KindError(
            "A morphism is called like a function only inside Para.from_callable. To evaluate "
            "it, write f.implement(p, a)."
        )
    needed = wiring.input_types
    if len(args) != len(needed):
        raise CompositionError(
            f"{name} takes {pluralise(len(needed), 'input')}, {format_wires(needed)}, and was "
            f"called with {len(args)}. Its parameters are added for you, so pass the inputs only."
        )
    given = [lift(builder, a, whole=w.kind == "integer") for a, w in zip(args, needed, strict=True)]
    for k, (arg, wire) in enumerate(zip(given, needed, strict=True)):
        if arg.type != wire:
            raise CompositionError(
                f"Input {k + 1} of {name} is on the wire {wire}, and it was given {arg.type}."
            )
    params: list[Tracer] = tracers(builder, builder.parameters_of(wiring))
    results = inline(builder, wiring, params + given)
    return results[0] if len(results) == 1 else tuple(results)


def _argument_names(function: Callable[..., Any], n_params: int, n_inputs: int) -> list[str]:
    """Check that `function` takes the wires, and name them after its arguments."""
    if not callable(function):
        raise KindError(f"Expected a function to trace, not {short_repr(function)}.")
    try:
        signature = inspect.signature(function)
    except ValueError:
        return ["p"] * n_params + [""] * n_inputs
    try:
        bound = signature.bind(*[None] * (n_params + n_inputs))
    except TypeError:
        raise KindError(
            f"The function is called with {pluralise(n_params, 'parameter')} and then "
            f"{pluralise(n_inputs, 'input')}, one argument a wire, and it takes {signature}."
        ) from None
    names: list[str] = []
    for name, value in bound.arguments.items():
        if not isinstance(value, tuple):
            names.append(name)
        else:  # *args names parameters, which are then numbered, but no input
            names += [name if len(names) + k < n_params else "" for k in range(len(value))]
    return names
