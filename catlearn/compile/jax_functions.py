"""A diagram as a pure JAX function, whose derivatives are catlearn's own.

JAX would differentiate the generated code by its own rules: a ReLU has slope ½ at 0 there, and a
function that runs on the host has none. So the derivative is one new primitive of JAX's, linear in
the tangents, and each of its rules is a transformation of the diagram.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from catlearn.compile.jax_code import import_jax, jitted, wide_numbers
from catlearn.compile.program import evaluate_numerically, program_of
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives import autodiff
from catlearn.primitives.bits import bits_to_integers
from catlearn.primitives.guards import add_guards, needs_guards

Types = tuple[str, str]  # of the reals, and of the integers

_forward = memoised(autodiff.forward_derivative)
_reverse = memoised(autodiff.reverse_derivative)
_batched = memoised(autodiff.vectorise_wiring)


def pure_function(wiring: Wiring) -> Callable[..., list[Any]]:
    """A diagram as a function of its sources, which JAX can transform.

    It works in float64 if given a float64 array, and otherwise in the precision of its arrays, or
    in JAX's own if there are none. Called directly, it keeps 64 bits of integers.
    """
    jax, wires = import_jax(), wiring.source_types
    program_of(wiring, "float64")  # what has no numeric value is refused now, not at the first call
    has_integers = any(wire.is_whole for wire in wiring.flat.types)

    def function(*sources: Any) -> list[Any]:
        reals = (x for x, wire in zip(sources, wires, strict=True) if not wire.is_whole)
        stated = {x.dtype.name for x in reals if hasattr(x, "dtype") and not _is_weak(x)}
        real = jax.dtypes.canonicalize_dtype(float).name
        real = "float64" if "float64" in stated else "float32" if stated == {"float32"} else real
        is_direct = not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(sources))
        with (
            wide_numbers() if "float64" in stated or (has_integers and is_direct) else nullcontext()
        ):
            integer = jax.dtypes.canonicalize_dtype(int).name
            arrays = []
            for source, wire in zip(sources, wires, strict=True):
                if wire.is_whole and isinstance(source, int | np.ndarray | np.integer):
                    _check_fits(source, integer)
                arrays.append(jax.numpy.asarray(source, integer if wire.is_whole else real))
                if arrays[-1].shape != wire.shape:
                    raise InputError(
                        f"A value on the wire {wire} has shape {arrays[-1].shape}. For a batch, "
                        "use jax.vmap."
                    )
            outputs = _differentiable(bits_to_integers(wiring), (real, integer))(*arrays)
        if is_direct and has_integers and any(map(_may_be_spoilt, outputs)):
            evaluate_numerically(wiring, list(map(np.asarray, arrays)), real)  # which may refuse
        return outputs

    return function


def _may_be_spoilt(output: Any) -> bool:
    if isinstance(output, import_jax().core.Tracer):  # called on constants, inside `jit`
        return False
    values = np.asarray(output)
    is_whole = values.dtype.kind == "i"
    return bool((values == np.iinfo(values.dtype).min if is_whole else np.isnan(values)).any())


def _is_weak(array: Any) -> bool:
    """Whether JAX made it of a Python number, which takes the precision of what it meets."""
    return bool(getattr(array, "weak_type", False))


def _check_fits(value: Any, integer: str) -> None:
    if np.any((value < np.iinfo(integer).min) | (value > np.iinfo(integer).max)):
        raise InputError(
            f"An integer is too large for {integer}. For int64 inside a transformation, call "
            'jax.config.update("jax_enable_x64", True) first.'
        )


@memoised
def _evaluated(wiring: Wiring, types: Types) -> Callable[..., list[Any]]:
    jax = import_jax()

    def quick(*sources: Any) -> list[Any]:
        return jitted(wiring, *types)(*sources)[0]

    if not needs_guards(wiring):
        return quick

    def careful_if_needed(*sources: Any) -> list[Any]:
        outputs = quick(*sources)
        has_nan = jax.numpy.array([jax.numpy.isnan(output).any() for output in outputs]).any()
        careful = jitted(add_guards(wiring), *types)
        return jax.lax.cond(has_nan, lambda: careful(*sources)[0], lambda: outputs)

    return jax.jit(careful_if_needed)


@memoised
def _differentiable(wiring: Wiring, types: Types) -> Callable[..., list[Any]]:
    jax = import_jax()
    function = jax.custom_jvp(lambda *sources: _evaluated(wiring, types)(*sources))

    def with_tangents(point: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        typed = zip(point, tangents, wiring.source_types, strict=True)
        given = [jax.numpy.zeros_like(x) if wire.is_whole else t for x, t, wire in typed]
        pushed = _derivative().bind(*point, *given, wiring=wiring, types=types)
        return function(*point), [
            np.zeros(wire.shape, jax.dtypes.float0) if wire.is_whole else tangent
            for tangent, wire in zip(pushed, wiring.target_types, strict=True)
        ]

    function.defjvp(with_tangents)
    return function


@cache
def _derivative() -> Any:
    """D[f], from a point and a tangent there to a tangent of the outputs."""
    jax = import_jax()
    ad, batching, mlir = (
        import_module(f"jax.interpreters.{n}") for n in ("ad", "batching", "mlir")
    )
    derivative = import_module("jax.extend.core").Primitive("catlearn_derivative")
    derivative.multiple_results = True

    def value(*args: Any, wiring: Wiring, types: Types) -> list[Any]:
        return _evaluated(_forward(wiring), types)(*args)

    def shapes(*_: Any, wiring: Wiring, types: Types) -> list[Any]:
        real, integer = types
        wires = wiring.target_types
        return [jax.core.ShapedArray(w.shape, integer if w.is_whole else real) for w in wires]

    def transposed(changes: Sequence[Any], *args: Any, wiring: Wiring, types: Types) -> list[Any]:
        point, tangents = args[: wiring.n_sources], args[wiring.n_sources :]
        given = [
            jax.numpy.zeros(wire.shape, types[1]) if wire.is_whole else ad.instantiate_zeros(change)
            for change, wire in zip(changes, wiring.target_types, strict=True)
        ]
        pulled = zip(
            _differentiable(_reverse(wiring), types)(*point, *given), tangents, strict=True
        )
        return [None] * len(point) + [x if ad.is_undefined_primal(t) else None for x, t in pulled]

    def differentiated(args: Any, tangents: Any, *, wiring: Wiring, types: Types) -> Any:
        function = _differentiable(_forward(wiring), types)
        return jax.jvp(function, tuple(args), tuple(map(ad.instantiate_zeros, tangents)))

    def on_rows(args: Sequence[Any], axes: Sequence[Any], *, wiring: Wiring, types: Types) -> Any:
        rows = next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)
        count = wiring.n_sources
        mapped = tuple(axes[k] is not None or axes[count + k] is not None for k in range(count))

        def rows_first(x: Any, axis: int | None, is_mapped: bool) -> Any:
            if axis is not None:
                return jax.numpy.moveaxis(x, axis, 0)
            return jax.numpy.broadcast_to(x, (rows, *x.shape)) if is_mapped else x

        given = map(rows_first, args, axes, mapped * 2)
        results = derivative.bind(*given, wiring=_batched(wiring, rows, mapped), types=types)
        return results, [0] * len(results)

    derivative.def_impl(value)
    derivative.def_abstract_eval(shapes)
    mlir.register_lowering(derivative, mlir.lower_fun(value, multiple_results=True))
    ad.primitive_transposes[derivative] = transposed
    ad.primitive_jvps[derivative] = differentiated
    batching.primitive_batchers[derivative] = on_rows
    return derivative
