"""Running generated array code under JAX.

The code is NumPy's, with ``np`` bound to jax.numpy and a *stand-in* for each helper function that
is written in NumPy. Traced code cannot raise an error, so an index that is out of range, or a
singular matrix, sets a flag, and the flag turns the outputs into nan.
"""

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
from catlearn.compile.program import Program, evaluate_numerically, execute, has_nan, program_of
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.primitives import indexing, linear, ranges, scan, square_matrices, windows
from catlearn.primitives.scalar import catalogue

_MAX_EXPONENT = 1074  # of a double, in base 2
# For each index in the code being traced whether it is out of range, and likewise for each matrix
# that must be invertible.
_out_of_range: ContextVar[list[Any]] = ContextVar("out_of_range")


def import_jax() -> ModuleType:
    return import_extra("jax", "jax", "The JAX back end")


@contextmanager
def enable_x64() -> Iterator[None]:
    """Let JAX use 64 bits in this thread, inside the block. Its global settings are not changed."""
    with import_jax().enable_x64(True):
        yield


def with_range_flag(run: Callable[..., list[Any]]) -> Callable[..., tuple[list[Any], Any]]:
    """Wrap generated code, to return its outputs and whether an index was out of range.

    The flag is Python's False if the code checks no index. Products are taken in full precision.
    """
    jax = import_jax()

    def with_flag(*sources: Any) -> tuple[list[Any], Any]:
        flags: list[Any] = []
        token = _out_of_range.set(flags)
        try:
            # Unless it is asked, a GPU multiplies float32 with fewer bits.
            with jax.default_matmul_precision("highest"):
                return run(*sources), reduce(or_, flags, False)
        finally:
            _out_of_range.reset(token)

    return with_flag


def invalidate(outputs: Sequence[Any], is_bad: Any) -> list[Any]:
    """Return `outputs`, but with nan or the least integer in every entry if `is_bad` is true."""
    if is_bad is False:
        return list(outputs)
    jnp = import_jax().numpy

    def marker(dtype: Any) -> Any:
        return jnp.nan if jnp.issubdtype(dtype, jnp.floating) else jnp.iinfo(dtype).min

    return [jnp.where(is_bad, marker(jnp.result_type(y)), y) for y in outputs]


def define_with_jax(program: Program, *more: str) -> dict[str, Any]:
    """Execute the program's definition, and `more` lines, with JAX. Return their namespace."""
    jax = import_jax()
    scope = {
        name: _stand_in(value) if callable(value) else value
        for name, value in program.scope.items()
    }
    return execute([*program.definition, *more], scope | {"np": _jax_numpy(), "lax": jax.lax})


def evaluate_with_jax(wiring: Wiring, sources: Sequence[Array], dtype: DTypeLike) -> list[Array]:
    """Return the outputs of a plain diagram as `evaluate_numerically` does, but under `jit`."""
    with enable_x64():
        outputs, is_bad = jit_wiring(wiring, np.dtype(dtype).name, "int64")(*sources)
    outputs = list(map(np.asarray, outputs))
    if is_bad or has_nan(outputs):  # NumPy then refuses the index, or guards a derivative
        return evaluate_numerically(wiring, sources, dtype)
    return outputs


@memoised
def jit_wiring(wiring: Wiring, real: str, integer: str) -> Callable[..., tuple[list[Any], Any]]:
    """Return a jitted function that gives the outputs, and whether an index was out of range.

    If one was, the outputs have been through `invalidate`.
    """
    run = with_range_flag(define_with_jax(program_of(wiring, real, integer, for_jax=True))["run"])

    def run_and_invalidate(*sources: Any) -> tuple[list[Any], Any]:
        outputs, is_bad = run(*sources)
        return invalidate(outputs, is_bad), is_bad

    return import_jax().jit(run_and_invalidate)


@cache
def _jax_numpy() -> SimpleNamespace:
    """Return jax.numpy, with replacements for functions that are exact in NumPy but not in XLA."""
    jax = import_jax()
    jnp = jax.numpy

    def divide(x: Any, y: Any) -> Any:
        dtype = jnp.result_type(x, y)
        x, y = jnp.broadcast_arrays(jnp.asarray(x, dtype), jnp.asarray(y, dtype))
        # The barrier keeps XLA from multiplying by a reciprocal instead.
        return x / jax.lax.optimization_barrier(y)

    def logarithm(base: float, inexact: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def exact_at_powers(x: Any) -> Any:
            with np.errstate(all="ignore"):
                powers = (base ** np.arange(-_MAX_EXPONENT, _MAX_EXPONENT + 1.0)).astype(x.dtype)
            value = inexact(x)
            whole = jnp.round(value)
            position = whole.astype(jnp.int32) + _MAX_EXPONENT
            power = jnp.asarray(powers).at[position].get(mode="clip")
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
    """Return the JAX function that replaces a helper of generated code."""
    if isinstance(helper, Program):
        return define_with_jax(helper)["run"]
    return _STAND_INS.get(helper) or _host_callback(helper)


def _pad(shape: Shape, key: Any, values: Any) -> Any:
    return import_jax().numpy.zeros(shape, values.dtype).at[key].set(values)


def _flag_range(values: Any, low: int, high: int) -> Any:
    """Return integer `values`, and record whether any is outside the range from `low` to `high`."""
    jnp = import_jax().numpy
    limits = jnp.iinfo(jnp.result_type(values))
    is_outside = (values < max(low, limits.min)) | (values > min(high, limits.max))
    _out_of_range.get().append(jnp.any(is_outside))
    return values


def _flag_indices(shape: Shape, indices: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(_flag_range(x, -n, n - 1) for x, n in zip(indices, shape, strict=False))


def _take(whole: Any, *indices: Any) -> Any:
    array = import_jax().numpy.asarray(whole)
    return array.at[_flag_indices(whole.shape, indices)].get(mode="fill")


def _add_at(shape: Shape, values: Any, *indices: Any) -> Any:
    zeros = import_jax().numpy.zeros(shape, values.dtype)
    return zeros.at[_flag_indices(shape, indices)].add(values)


def _inverse(a: Any) -> Any:
    """Return the inverses of matrices, and record whether any is singular."""
    jnp = import_jax().numpy
    inverse = jnp.linalg.inv(a)
    _out_of_range.get().append(square_matrices.is_singular(jnp, a, inverse))
    return inverse


def _solution(a: Any, b: Any) -> Any:
    _inverse(a)
    return import_jax().numpy.linalg.solve(a, b)


def _windows(whole: Any, extent: Shape, stride: Shape, dilation: Shape) -> Any:
    lead = whole.shape[: whole.ndim - len(extent)]
    places = windows.window_places(whole.shape[len(lead) :], extent, stride, dilation)
    pieces = [whole[windows.at_offset(at, places, stride, dilation)] for at in np.ndindex(extent)]
    return import_jax().numpy.stack(pieces, len(lead)).reshape(lead + extent + places)


def _overlap_add(shape: Shape, pieces: Any, stride: Shape, dilation: Shape) -> Any:
    """Add windows back into an array of `shape`, by the transpose of `_windows`."""
    jax, rank = import_jax(), len(stride)
    extent = pieces.shape[-2 * rank : -rank]
    like = jax.ShapeDtypeStruct(shape, pieces.dtype)
    transpose = jax.linear_transpose(lambda whole: _windows(whole, extent, stride, dilation), like)
    return transpose(pieces)[0]


def _scan(cell: Any, shared: Any, state: Any, sequences: Any, steps: int, backwards: bool) -> Any:
    """Run a loop by `lax.scan`. The flags of its steps leave it as extra outputs."""
    jax, n_state = import_jax(), len(state)

    def step(carried: list[Any], rows: list[Any]) -> tuple[list[Any], Any]:
        results, is_bad = with_range_flag(cell)(*shared, *carried, *rows)
        flags = [] if is_bad is False else [is_bad]
        return results[:n_state], (results[n_state:], flags)

    last, (stacks, flags) = jax.lax.scan(step, state, sequences, steps, backwards)
    _out_of_range.get().extend(map(jax.numpy.any, flags))
    return last + stacks


def _einsum(left: str, right: str, result: str, first: Any, second: Any) -> Any:
    return import_jax().numpy.einsum(f"{left},{right}->{result}", first, second)


_STAND_INS: dict[Callable[..., Any], Callable[..., Any]] = {
    scan.looped: _scan,
    linear.product_as_stored: _einsum,
    catalogue.numeric_sigmoid: lambda x: import_jax().nn.sigmoid(x),
    catalogue.numeric_erf: lambda x: import_jax().lax.erf(x),
    ranges.checked_range: _flag_range,
    indexing.pad: _pad,
    indexing.take: _take,
    indexing.add_at: _add_at,
    square_matrices.numeric_inverse: _inverse,
    square_matrices.numeric_solution: _solution,
    windows.windows: _windows,
    windows.overlap_add: _overlap_add,
}


def _host_callback(helper: Callable[..., Any]) -> Callable[..., Any]:
    """Return a stand-in that calls `helper` in NumPy, on the host, from inside compiled code."""
    jax = import_jax()

    def stand_in(*args: Any) -> Any:
        traced = {k: arg for k, arg in enumerate(args) if isinstance(arg, jax.Array)}
        types = {k: (arg.shape, arg.dtype) for k, arg in traced.items()}
        static = [None if k in traced else arg for k, arg in enumerate(args)]

        def call(arrays: dict[int, Any]) -> Any:
            with np.errstate(all="ignore"):
                return np.asarray(helper(*(arrays.get(k, arg) for k, arg in enumerate(static))))

        # A call on ones gives the shape and the type of the result.
        example = call({k: np.ones(*types[k]) for k in traced})
        dtype = jax.dtypes.canonicalize_dtype(example.dtype)

        # JAX calls back on a thread of its own, where it would cut numbers to 32 bits. So arrays
        # cross in both directions as bytes.
        def on_bytes(given: dict[int, Any]) -> Any:
            arrays = {
                k: np.frombuffer(np.asarray(given[k]).tobytes(), own_dtype).reshape(shape)
                for k, (shape, own_dtype) in types.items()
            }
            return np.frombuffer(call(arrays).astype(dtype).tobytes(), np.uint8)

        size = jax.ShapeDtypeStruct((example.size * dtype.itemsize,), np.uint8)
        as_bytes = {k: arg.ravel().view(np.uint8) for k, arg in traced.items()}
        result = jax.pure_callback(on_bytes, size, as_bytes, vmap_method="sequential")
        return result.view(dtype).reshape(example.shape)

    return stand_in
