"""Generated array code under JAX, with a stand-in for each helper that is written in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from operator import or_
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from catlearn._system import import_extra
from catlearn.compile.program import Program, evaluate_numerically, has_nan, program_of
from catlearn.compile.source import execute
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.primitives import indexing, linear, ranges, scan, windows
from catlearn.primitives.scalar import catalogue

_MOST_EXPONENT = 1074  # of a double, in base 2
_out_of_range: ContextVar[list[Any]] = ContextVar("what the code being traced has found")


def import_jax() -> ModuleType:
    return import_extra("jax", "jax", "The JAX back end")


@contextmanager
def wide_numbers() -> Iterator[None]:
    """Let JAX use 64 bits, in this thread and for now. Its global settings stay as they are."""
    jax = import_jax()
    home = jax if hasattr(jax, "enable_x64") else import_extra("jax.experimental", "jax", "JAX")
    with home.enable_x64(True):
        yield


def checked(run: Callable[..., list[Any]]) -> Callable[..., tuple[list[Any], Any]]:
    """Generated code that also says whether an index was out of range, as it cannot raise."""
    jax = import_jax()

    def with_flag(*sources: Any) -> tuple[list[Any], Any]:
        token = _out_of_range.set(flags := list[Any]())
        try:
            # Unless it is asked, a GPU multiplies float32 with fewer bits.
            with jax.default_matmul_precision("highest"):
                return run(*sources), reduce(or_, flags, False)
        finally:
            _out_of_range.reset(token)

    return with_flag


def spoilt(outputs: Sequence[Any], is_bad: Any) -> list[Any]:
    """If it `is_bad`, every entry becomes nan, or the least integer."""
    jnp = import_jax().numpy
    if is_bad is False:
        return list(outputs)
    types = map(jnp.result_type, outputs)
    nothing = (jnp.nan if jnp.issubdtype(t, jnp.floating) else jnp.iinfo(t).min for t in types)
    return [jnp.where(is_bad, none, y) for none, y in zip(nothing, outputs, strict=True)]


def jax_function(program: Program, *more: str) -> dict[str, Any]:
    """The namespace in which the program, and `more` lines after it, are defined with JAX."""
    jax = import_jax()
    scope = {
        name: _stand_in(value) if callable(value) else value
        for name, value in program.scope.items()
    }
    return execute([*program.definition, *more], scope | {"np": _jax_numpy(), "lax": jax.lax})


def evaluate_with_jax(wiring: Wiring, sources: Sequence[Array], dtype: DTypeLike) -> list[Array]:
    """Like `evaluate_numerically`, under `jit`."""
    with wide_numbers():
        outputs, is_bad = jitted(wiring, np.dtype(dtype).name, "int64")(*sources)
    outputs = list(map(np.asarray, outputs))
    if is_bad or has_nan(outputs):  # NumPy then refuses the index, or guards a derivative
        return evaluate_numerically(wiring, sources, dtype)
    return outputs


@memoised
def jitted(wiring: Wiring, real: str, integer: str) -> Callable[..., tuple[list[Any], Any]]:
    """The outputs, which are `spoilt` if an index was out of range, and whether one was."""
    run = checked(jax_function(program_of(wiring, real, integer, for_jax=True))["run"])

    def spoiling(*sources: Any) -> tuple[list[Any], Any]:
        outputs, is_bad = run(*sources)
        return spoilt(outputs, is_bad), is_bad

    return import_jax().jit(spoiling)


@cache
def _jax_numpy() -> SimpleNamespace:
    """jax.numpy, but exact where NumPy is and XLA is not."""
    jax = import_jax()
    jnp = jax.numpy

    def divide(x: Any, y: Any) -> Any:
        x, y = jnp.broadcast_arrays(*(jnp.asarray(each, jnp.result_type(x, y)) for each in (x, y)))
        return x / jax.lax.optimization_barrier(y)

    def logarithm(base: float, inexact: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def exact_at_powers(x: Any) -> Any:
            with np.errstate(all="ignore"):
                powers = (base ** np.arange(-_MOST_EXPONENT, _MOST_EXPONENT + 1.0)).astype(x.dtype)
            value = inexact(x)
            whole = jnp.round(value)
            power = (
                jnp.asarray(powers).at[whole.astype(jnp.int32) + _MOST_EXPONENT].get(mode="clip")
            )
            return jnp.where(power == x, whole, value)

        return exact_at_powers

    def floor_divide(x: Any, y: Any) -> Any:
        is_whole = jnp.issubdtype(jnp.result_type(x, y), jnp.integer)
        return jnp.where(y == 0, 0 if is_whole else x / jnp.asarray(y), x // y)

    def modf(x: Any) -> Any:
        return jnp.where(jnp.isinf(x), 0, x - jnp.trunc(x)), jnp.trunc(x)

    exact = {
        "divide": divide,
        "log2": logarithm(2.0, jnp.log2),
        "log10": logarithm(10.0, jnp.log10),
        "exp2": lambda x: jnp.power(2.0, x),
        "floor_divide": floor_divide,
        "modf": modf,
    }
    return SimpleNamespace(**vars(jnp) | exact)


def _stand_in(helper: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(helper, Program):
        return jax_function(helper)["run"]
    return _stand_ins().get(helper) or _on_the_host(helper)


@cache
def _stand_ins() -> dict[Callable[..., Any], Callable[..., Any]]:
    jax = import_jax()
    jnp = jax.numpy

    def pad(shape: Shape, key: Any, values: Any) -> Any:
        return jnp.zeros(shape, values.dtype).at[key].set(values)

    def in_range(values: Any, low: int, high: int) -> Any:
        limits = jnp.iinfo(jnp.result_type(values))
        is_outside = (values < max(low, limits.min)) | (values > min(high, limits.max))
        _out_of_range.get().append(jnp.any(is_outside))
        return values

    def positions(shape: Shape, indices: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(in_range(x, -n, n - 1) for x, n in zip(indices, shape, strict=False))

    def take(whole: Any, *indices: Any) -> Any:
        return jnp.asarray(whole).at[positions(whole.shape, indices)].get(mode="fill")

    def add_at(shape: Shape, values: Any, *indices: Any) -> Any:
        return jnp.zeros(shape, values.dtype).at[positions(shape, indices)].add(values)

    def sliding(whole: Any, extent: Shape, stride: Shape, dilation: Shape) -> Any:
        lead = whole.shape[: whole.ndim - len(extent)]
        places = windows.window_places(whole.shape[len(lead) :], extent, stride, dilation)
        pieces = [
            whole[windows.at_offset(at, places, stride, dilation)] for at in np.ndindex(extent)
        ]
        return jnp.stack(pieces, len(lead)).reshape(lead + extent + places)

    def overlap_add(shape: Shape, pieces: Any, stride: Shape, dilation: Shape) -> Any:
        rank = len(stride)
        extent = pieces.shape[-2 * rank : -rank]
        like = jax.ShapeDtypeStruct(shape, pieces.dtype)
        back = jax.linear_transpose(lambda whole: sliding(whole, extent, stride, dilation), like)
        return back(pieces)[0]

    def looped(cell: Any, shared: Any, state: Any, sequences: Any, steps: int, back: bool) -> Any:
        def step(carried: list[Any], rows: list[Any]) -> tuple[list[Any], Any]:
            results, is_bad = checked(cell)(*shared, *carried, *rows)
            return results[: len(state)], (
                results[len(state) :],
                [] if is_bad is False else [is_bad],
            )

        last, (stacks, flags) = jax.lax.scan(step, state, sequences, steps, back)
        _out_of_range.get().extend(map(jnp.any, flags))
        return last + stacks

    return {
        scan.looped: looped,
        linear.product_as_stored: lambda a, b, c, *pair: jnp.einsum(f"{a},{b}->{c}", *pair),
        catalogue.numeric_sigmoid: jax.nn.sigmoid,
        catalogue.numeric_erf: jax.lax.erf,
        ranges.checked_range: in_range,
        indexing.pad: pad,
        indexing.take: take,
        indexing.add_at: add_at,
        windows.windows: sliding,
        windows.overlap_add: overlap_add,
    }


def _on_the_host(helper: Callable[..., Any]) -> Callable[..., Any]:
    """Any other helper, called back in NumPy from inside the compiled code."""
    jax = import_jax()

    def stand_in(*args: Any) -> Any:
        traced = {k: arg for k, arg in enumerate(args) if isinstance(arg, jax.Array)}
        types = {k: (arg.shape, arg.dtype) for k, arg in traced.items()}
        fixed = [None if k in traced else arg for k, arg in enumerate(args)]

        def call(arrays: dict[int, Any]) -> Any:
            with np.errstate(all="ignore"):
                return np.asarray(helper(*(arrays.get(k, arg) for k, arg in enumerate(fixed))))

        example = call({k: np.ones(*types[k]) for k in traced})
        dtype = jax.dtypes.canonicalize_dtype(example.dtype)

        # JAX calls back on a thread of its own, where it would cut numbers to 32 bits.
        def on_bytes(given: dict[int, Any]) -> Any:
            raw = {k: np.asarray(given[k]).tobytes() for k in given}
            result = call({k: np.frombuffer(raw[k], types[k][1]).reshape(types[k][0]) for k in raw})
            return np.frombuffer(result.astype(dtype).tobytes(), np.uint8)

        size = jax.ShapeDtypeStruct((example.size * dtype.itemsize,), np.uint8)
        as_bytes = {k: arg.ravel().view(np.uint8) for k, arg in traced.items()}
        result = jax.pure_callback(on_bytes, size, as_bytes, vmap_method="sequential")
        return result.view(dtype).reshape(example.shape)

    return stand_in
