"""A diagram as a pure JAX function, whose derivatives are catlearn's own.

JAX would differentiate the generated code by its own rules: a ReLU has slope ½ at 0 there, and a
function that runs on the host has none. So the derivative is one new primitive of JAX's, linear in
the tangents, and each of its rules is a transformation of the diagram.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from catlearn.compile.jax_code import enable_x64, import_jax, jit_wiring
from catlearn.compile.program import evaluate_numerically, program_of
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives import autodiff
from catlearn.primitives.bits import bits_to_integers
from catlearn.primitives.guards import add_guards, needs_guards
from catlearn.primitives.square_matrices import Inverse, Solve


class _Dtypes(NamedTuple):
    real: str
    integer: str

    def of(self, wire: Wire) -> str:
        return self.integer if wire.is_whole else self.real


_forward = memoised(autodiff.forward_derivative)
_reverse = memoised(autodiff.reverse_derivative)
_batched = memoised(autodiff.vectorise_wiring)


def pure_function(wiring: Wiring) -> Callable[..., list[Any]]:
    """Return a diagram as a function of its sources, which JAX can transform.

    It works in float64 if given a float64 array, and otherwise in the precision of its arrays, or
    in JAX's own if there are none. Called directly, outside any transformation, it keeps 64 bits
    of integers and refuses an index that is out of range, or a singular matrix.
    """
    jax, wires = import_jax(), wiring.source_types
    program_of(wiring, "float64")  # what has no numeric value is refused now, not at the first call
    has_integers = any(wire.is_whole for wire in wiring.flat.types)
    inverts = any(isinstance(step.box, Inverse | Solve) for step in wiring.flat.steps)

    def function(*sources: Any) -> list[Any]:
        reals = [x for x, wire in zip(sources, wires, strict=True) if not wire.is_whole]
        real = _choose_real_dtype(reals)
        is_direct = not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(sources))
        checks_integers = has_integers and is_direct
        with enable_x64() if real == "float64" or checks_integers else nullcontext():
            types = _Dtypes(real, jax.dtypes.canonicalize_dtype(int).name)
            arrays = [_to_array(x, wire, types) for x, wire in zip(sources, wires, strict=True)]
            outputs = _differentiable_function(bits_to_integers(wiring), types)(*arrays)
        if (checks_integers or (inverts and is_direct)) and any(map(_may_be_invalid, outputs)):
            # For a bad index or matrix, NumPy raises the error that traced code could not.
            evaluate_numerically(wiring, list(map(np.asarray, arrays)), real)
        return outputs

    return function


def _choose_real_dtype(reals: Sequence[Any]) -> str:
    """Return the name of the precision to work in, given the values on the real sources."""
    stated = {x.dtype.name for x in reals if hasattr(x, "dtype") and not _is_weak(x)}
    if "float64" in stated:
        return "float64"
    if stated == {"float32"}:
        return "float32"
    return import_jax().dtypes.canonicalize_dtype(float).name


def _to_array(value: Any, wire: Wire, types: _Dtypes) -> Any:
    """Return `value` as a JAX array, or raise `InputError` if it does not fit `wire`."""
    if wire.is_whole and isinstance(value, int | np.ndarray | np.integer):
        _check_fits(value, types.integer)
    array = import_jax().numpy.asarray(value, types.of(wire))
    if array.shape != wire.shape:
        raise InputError(
            f"A value on the wire {wire} has shape {array.shape}. For a batch, use jax.vmap."
        )
    return array


def _may_be_invalid(output: Any) -> bool:
    """Whether an output holds what `invalidate` writes: nan, or the least integer."""
    if isinstance(output, import_jax().core.Tracer):  # called on constants, inside `jit`
        return False
    values = np.asarray(output)
    if values.dtype.kind == "i":
        return bool((values == np.iinfo(values.dtype).min).any())
    return bool(np.isnan(values).any())


def _is_weak(array: Any) -> bool:
    """Whether JAX made `array` from a Python number, so that it has no precision of its own."""
    return bool(getattr(array, "weak_type", False))


def _check_fits(value: Any, integer: str) -> None:
    if np.any((value < np.iinfo(integer).min) | (value > np.iinfo(integer).max)):
        raise InputError(
            f"An integer is too large for {integer}. For int64 inside a transformation, call "
            'jax.config.update("jax_enable_x64", True) first.'
        )


@memoised
def _value_function(wiring: Wiring, types: _Dtypes) -> Callable[..., list[Any]]:
    """Return a jitted function for a diagram, which falls back on guards if an output is nan."""
    jax = import_jax()

    def unguarded(*sources: Any) -> list[Any]:
        return jit_wiring(wiring, *types)(*sources)[0]

    if not needs_guards(wiring):
        return unguarded

    def guard_if_needed(*sources: Any) -> list[Any]:
        outputs = unguarded(*sources)
        has_nan = jax.numpy.array([jax.numpy.isnan(output).any() for output in outputs]).any()
        guarded = jit_wiring(add_guards(wiring), *types)
        return jax.lax.cond(has_nan, lambda: guarded(*sources)[0], lambda: outputs)

    return jax.jit(guard_if_needed)


@memoised
def _differentiable_function(wiring: Wiring, types: _Dtypes) -> Callable[..., list[Any]]:
    """Return `_value_function`, with `_derivative_primitive` as its forward derivative."""
    jax = import_jax()
    function = jax.custom_jvp(lambda *sources: _value_function(wiring, types)(*sources))

    def with_tangents(point: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        typed = zip(point, tangents, wiring.source_types, strict=True)
        given = [jax.numpy.zeros_like(x) if wire.is_whole else t for x, t, wire in typed]
        pushed = _derivative_primitive().bind(*point, *given, wiring=wiring, types=types)
        return function(*point), [
            np.zeros(wire.shape, jax.dtypes.float0) if wire.is_whole else tangent
            for tangent, wire in zip(pushed, wiring.target_types, strict=True)
        ]

    function.defjvp(with_tangents)
    return function


@cache
def _derivative_primitive() -> Any:
    """Return JAX's primitive for D[f], where f is the diagram that is bound as `wiring`.

    Its operands are a point and a tangent there, and its results are tangents of the outputs.
    """
    from jax.extend.core import Primitive
    from jax.interpreters import ad, batching, mlir

    derivative = Primitive("catlearn_derivative")
    derivative.multiple_results = True
    derivative.def_impl(_value_rule)
    derivative.def_abstract_eval(_shape_rule)
    mlir.register_lowering(derivative, mlir.lower_fun(_value_rule, multiple_results=True))
    ad.primitive_transposes[derivative] = _transpose_rule
    ad.primitive_jvps[derivative] = _jvp_rule
    batching.primitive_batchers[derivative] = _batch_rule
    return derivative


def _value_rule(*args: Any, wiring: Wiring, types: _Dtypes) -> list[Any]:
    return _value_function(_forward(wiring), types)(*args)


def _shape_rule(*_: Any, wiring: Wiring, types: _Dtypes) -> list[Any]:
    jax = import_jax()
    return [jax.core.ShapedArray(wire.shape, types.of(wire)) for wire in wiring.target_types]


def _transpose_rule(
    cotangents: Sequence[Any], *args: Any, wiring: Wiring, types: _Dtypes
) -> list[Any]:
    """Pull `cotangents` back by the reverse derivative, to the tangents that JAX asks for."""
    jax = import_jax()
    ad = jax.interpreters.ad
    point, tangents = args[: wiring.n_sources], args[wiring.n_sources :]
    given = [
        jax.numpy.zeros(wire.shape, types.integer) if wire.is_whole else ad.instantiate_zeros(x)
        for x, wire in zip(cotangents, wiring.target_types, strict=True)
    ]
    pulled = _differentiable_function(_reverse(wiring), types)(*point, *given)
    wanted = [
        x if ad.is_undefined_primal(tangent) else None
        for x, tangent in zip(pulled, tangents, strict=True)
    ]
    return [None] * len(point) + wanted


def _jvp_rule(args: Any, tangents: Any, *, wiring: Wiring, types: _Dtypes) -> Any:
    jax = import_jax()
    function = _differentiable_function(_forward(wiring), types)
    tangents = tuple(map(jax.interpreters.ad.instantiate_zeros, tangents))
    return jax.jvp(function, tuple(args), tangents)


def _batch_rule(args: Sequence[Any], axes: Sequence[Any], *, wiring: Wiring, types: _Dtypes) -> Any:
    """Vectorise the diagram. A source is mapped if either its value or its tangent is."""
    jnp = import_jax().numpy
    rows = next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)
    count = wiring.n_sources
    mapped = tuple(axes[k] is not None or axes[count + k] is not None for k in range(count))

    def move_rows_first(x: Any, axis: int | None, is_mapped: bool) -> Any:
        if axis is not None:
            return jnp.moveaxis(x, axis, 0)
        return jnp.broadcast_to(x, (rows, *x.shape)) if is_mapped else x

    given = map(move_rows_first, args, axes, mapped + mapped)
    vectorised = _batched(wiring, rows, mapped)
    results = _derivative_primitive().bind(*given, wiring=vectorised, types=types)
    return results, [0] * len(results)
