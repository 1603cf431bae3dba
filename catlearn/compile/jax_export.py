"""A morphism's maps as JAX functions, with the names and arguments of its own methods."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from catlearn.compile.jax_code import import_jax
from catlearn.compile.jax_functions import pure_function
from catlearn.data.values import unwrap_single
from catlearn.diagram.objects import Wires, format_wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, short_repr


def export_to_jax(maps: Mapping[str, Wiring]) -> SimpleNamespace:
    """Return a function for each of `maps`, which are by method, with the forward one first."""
    import_jax()
    forward = next(iter(maps.values()))
    takes_p = "put" not in maps  # only a lens without parameters has a put
    functions = {name: _export(name, wiring, forward, takes_p) for name, wiring in maps.items()}
    return SimpleNamespace(**functions)


def _export(method: str, wiring: Wiring, forward: Wiring, takes_p: bool) -> Callable[..., Any]:
    function = pure_function(wiring)
    arguments = {"p": forward.param_types} if takes_p else {}
    arguments["a"] = forward.input_types
    if wiring is not forward:
        arguments["b"] = wiring.source_types[forward.n_sources :]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in arguments])

    def exported(*args: Any, **named: Any) -> Any:
        values: list[Any] = []
        for name, value in signature.bind(*args, **named).arguments.items():
            values += _read_argument(name, value, arguments[name], forward.param_names)
        results = tuple(function(*values))
        return results if method == "update" else unwrap_single(results)

    vars(exported).update(__signature__=signature)
    exported.__name__ = exported.__qualname__ = method
    return exported


def _read_argument(name: str, value: Any, wires: Wires, param_names: Sequence[str]) -> list[Any]:
    """Return a value for each of `wires`. The values may be JAX's tracers, so none is converted."""
    if name != "p" and len(wires) == 1:
        return [value]
    if name == "p" and isinstance(value, Mapping) and set(value) == set(param_names):
        return [value[key] for key in param_names]
    is_row = isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
    if not is_row or len(value) != len(wires):
        raise InputError(
            f"{name} is a tuple with one entry for each wire of {format_wires(wires)}, not "
            f"{short_repr(value)}."
        )
    return list(value)
