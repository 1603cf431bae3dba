"""A morphism as code: prediction on many rows, the generated source, and pure JAX functions."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from catlearn.compile.backends import check_backend
from catlearn.compile.jax_code import evaluate_with_jax, import_jax
from catlearn.compile.jax_functions import pure_function
from catlearn.compile.program import evaluate_numerically, program_of
from catlearn.data.arrays import Array
from catlearn.data.columns import check_alignment
from catlearn.data.rows import read_rows
from catlearn.data.values import choose_dtype, convert_values, read_params, unwrap_single
from catlearn.diagram.objects import Wires, format_wires
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError, short_repr
from catlearn.formulas import Map
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.bits import bits_to_integers

_CHUNK_ENTRIES = 2**17  # on the widest wire, so that the work stays in the processor's cache
_CHUNK_ROWS = 4096


class Compiled(Diagram):
    """What the code generators offer on every morphism."""

    __slots__ = ()

    @abstractmethod
    def _maps(self) -> list[Map]:
        """Its maps as plain diagrams, the forward one first."""

    def predict(self, p: Any, xs: Any, *, backend: str = "numpy") -> Any:
        """The forward map on every row of `xs`: an array, rows first, for each output wire.

        >>> from catlearn import nn
        >>> nn.dense(2, 1).predict(([[1, 10]], [0]), [[1, 2], [3, 4]]).tolist()
        [[21.0], [43.0]]
        """
        check_backend(backend)
        forward = self._maps()[0].wiring
        if not forward.n_inputs:
            raise InputError("This morphism has no input wires, so there are no rows to map over.")
        given = read_params(forward, p) + read_rows(xs, forward.input_types, "xs")
        check_alignment(given[: forward.n_params], xs=xs)
        dtype = choose_dtype(given, forward.source_types)
        arrays = convert_values(given, forward.source_types, dtype)
        evaluate = evaluate_with_jax if backend == "jax" else evaluate_numerically
        return unwrap_single(_on_rows(forward, arrays, partial(evaluate, dtype=dtype)))

    def to_python(self, name: str | None = None) -> str:
        """The NumPy code that evaluates the map of that name, by default the forward one."""
        maps = {each.method: each.wiring for each in self._maps()}
        if name is not None and (not isinstance(name, str) or name not in maps):
            raise InputError(f"There is no map {short_repr(name)}. Choose from {', '.join(maps)}.")
        return program_of(maps[name or next(iter(maps))], "float64").text

    def to_jax(self) -> SimpleNamespace:
        """Its maps as pure JAX functions, with the names and arguments of its own methods."""
        import_jax()
        maps = self._maps()
        forward = maps[0].wiring
        takes_p = maps[-1].method != "put"  # which only a lens without parameters has
        return SimpleNamespace(
            **{each.method: _exported(each, forward, takes_p=takes_p) for each in maps}
        )


def _on_rows(
    forward: Wiring, arrays: list[Array], evaluate: Callable[[Wiring, list[Array]], list[Array]]
) -> tuple[Array, ...]:
    params, inputs = arrays[: forward.n_params], arrays[forward.n_params :]
    flat, count = forward.flat, len(inputs[0])
    sides = zip(flat.types, flat.parameter_side(), strict=True)
    widest = max(wire.size for wire, is_shared in sides if not is_shared)
    most = min(max(_CHUNK_ENTRIES // max(widest, 1), 1), _CHUNK_ROWS)

    results: list[Array] = []
    for start in range(0, count, most):
        chunk = [array[start : start + most] for array in inputs]
        # Code is generated for powers of two, and the last row fills a chunk up to one.
        taken = len(chunk[0])
        rows = min(1 << (taken - 1).bit_length(), most)
        if taken < rows:
            chunk = [array[np.minimum(np.arange(rows), taken - 1)] for array in chunk]
        outputs = evaluate(_for_rows(forward, rows), params + chunk)
        results = results or [np.empty((count, *y.shape[1:]), y.dtype) for y in outputs]
        for result, output in zip(results, outputs, strict=True):
            result[start : start + taken] = output[:taken]
    return tuple(results)


@memoised
def _for_rows(forward: Wiring, rows: int) -> Wiring:
    mapped = [False] * forward.n_params + [True] * forward.n_inputs
    return vectorise_wiring(bits_to_integers(forward), rows, mapped)


def _exported(each: Map, forward: Wiring, *, takes_p: bool) -> Callable[..., Any]:
    function, wires = pure_function(each.wiring), each.wiring.source_types
    groups = {"p": forward.param_types} if takes_p else {}
    groups["a"] = forward.input_types
    if each.wiring is not forward:
        groups["b"] = wires[forward.n_sources :]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in groups])

    def exported(*args: Any, **named: Any) -> Any:
        values: list[Any] = []
        for name, value in signature.bind(*args, **named).arguments.items():
            if (
                name == "p"
                and isinstance(value, Mapping)
                and set(value) == set(forward.param_names)
            ):
                value = [value[key] for key in forward.param_names]
            is_bare = name != "p" and len(groups[name]) == 1
            values += [value] if is_bare else _row(value, groups[name], name)
        results = tuple(function(*values))
        return results if each.method == "update" else unwrap_single(results)

    vars(exported).update(__signature__=signature)
    exported.__name__ = exported.__qualname__ = each.method
    return exported


def _row(value: Any, wires: Wires, name: str) -> Sequence[Any]:
    is_row = isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
    if not is_row or len(value) != len(wires):
        raise InputError(
            f"{name} is a tuple with one entry for each wire of {format_wires(wires)}, not "
            f"{short_repr(value)}."
        )
    return list(value)
