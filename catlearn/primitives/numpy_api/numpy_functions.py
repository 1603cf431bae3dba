"""Those of NumPy's functions on tracers that are written with other operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from catlearn.diagram.dims import is_fixed, is_less
from catlearn.diagram.objects import check_fixed
from catlearn.errors import InputError, read_whole_number
from catlearn.primitives.integers import as_integer
from catlearn.primitives.numpy_api import along_axes, einsum, methods, operations
from catlearn.primitives.tracer import NUMPY_FUNCTIONS, Axes, Tracer, unpack_numbers


def float_power(x: Any, y: Any) -> Tracer:
    return x.as_real() ** y if isinstance(x, Tracer) else x ** y.as_real()


def sinc(x: Tracer) -> Tracer:
    def formula(value: sp.Expr) -> sp.Expr:
        angle = sp.pi * value
        return sp.Piecewise((1, sp.Eq(value, 0)), (sp.sin(angle) / angle, True))

    return x.as_real().formula("sinc", formula, x.as_real())


def round_to(x: Tracer, decimals: int = 0) -> Tracer:
    scale = 10 ** abs(read_whole_number(decimals, "decimals", -300))
    if decimals >= 0 and x.type.kind == "integer":
        return x
    if not decimals:
        return x.combine("rint", x)
    if decimals > 0:
        return x.combine("rint", x * scale) / scale
    rounded = x.combine("rint", x / scale)
    return (as_integer(rounded) if x.type.kind == "integer" else rounded) * scale


def astype(x: Tracer, dtype: Any) -> Tracer:
    """A diagram has one precision, so only the kind of number changes."""
    kind = np.dtype(dtype).kind
    if kind == "b":
        return x != 0
    if kind == "f":
        return x.as_real()
    if np.dtype(dtype) != np.int64:
        raise InputError(f"A tracer becomes bool, int or float, not {np.dtype(dtype)}.")
    return as_integer(x)


def rearranging(function: Callable[..., Any]) -> Callable[..., Tracer]:
    """A function of NumPy's that only moves entries. It is run on their positions."""

    def rearranged(x: Tracer, *args: Any, **options: Any) -> Tracer:
        check_fixed([x.type], f"numpy.{function.__name__}")
        try:
            positions = function(np.arange(x.size).reshape(x.shape), *args, **options)
        except (ValueError, IndexError) as error:
            raise InputError(f"numpy.{function.__name__} does not fit {x.type}: {error}.") from None
        return x.flatten()[positions]

    return rearranged


def moveaxis(x: Tracer, source: Axes, destination: Axes) -> Tracer:
    marked = np.empty(range(x.ndim))  # each axis by its length
    return x.transpose(
        np.moveaxis(
            marked,
            *([x.axis(a) for a in unpack_numbers((axes,))] for axes in (source, destination)),
        ).shape
    )


def expand_dims(x: Tracer, axis: int) -> Tracer:
    at = x.axis(axis, extra=1)
    return x.reshape(*x.shape[:at], 1, *x.shape[at:])


def squeeze(x: Tracer, axis: Axes = None) -> Tracer:
    if axis is None and not all(is_fixed(n) or is_less(1, n) for n in x.shape):
        raise InputError(
            f"squeeze drops every axis of length 1, and which those are in {x.type} depends on the "
            "sizes. Name the axis, as in x.squeeze(0)."
        )
    dropped = [each for each in x.axes(axis) if x.shape[each] == 1]
    if axis is not None and len(dropped) != len(x.axes(axis)):
        raise InputError(f"squeeze drops axes of length 1, unlike axis {axis} of {x.type}.")
    return x.reshape([length for each, length in enumerate(x.shape) if each not in dropped])


def _pair(first: str, second: str) -> Callable[..., tuple[Tracer, Tracer]]:
    def both(*operands: Any) -> tuple[Tracer, Tracer]:
        anchor = operations.anchor_of(*operands)
        return anchor.combine(first, *operands), anchor.combine(second, *operands)

    return both


_AS_IN_OPS = "stack concatenate split where dot outer pad reshape transpose swapaxes"
NUMPY_FUNCTIONS |= {
    **{name: getattr(operations, name) for name in _AS_IN_OPS.split()},
    **{n: getattr(methods, n) for n in ("sum", "mean", "max", "min", "broadcast_to", "zeros_like")},
    **{f.__name__: f for f in (float_power, sinc, astype)},
    **{f.__name__: f for f in (expand_dims, squeeze, moveaxis)},
    **{f.__name__: rearranging(f) for f in (np.tile, np.repeat, np.diagonal, np.rot90)},
    **dict.fromkeys(["round", "around"], round_to),
    **dict.fromkeys(["positive", "conjugate", "copy"], lambda x: x),
    "amax": methods.max,
    "amin": methods.min,
    "clip": lambda x, min=None, max=None: operations.clip(x, min, max),
    "divmod": _pair("floor_divide", "remainder"),
    "modf": lambda x: _pair("fractional part", "trunc")(x.as_real()),
    "frexp": lambda x: (
        x.combine("mantissa", x.as_real()),
        as_integer(x.combine("exponent", x.as_real())),
    ),
    "ldexp": lambda x, exponent: x * 2.0**exponent,
    "matvec": lambda matrix, vector: einsum.einsum([matrix, vector], "...ij,...j->...i"),
    "vecmat": lambda vector, matrix: einsum.einsum([vector, matrix], "...i,...ij->...j"),
    "vecdot": lambda x, y: einsum.einsum([x, y], "...i,...i->..."),
    **{n: getattr(along_axes, n) for n in ("argmax", "argmin", "cumsum", "flip", "prod")},
    "einsum": lambda equation, *arrays, optimize=True: einsum.einsum(arrays, equation),
    "take": lambda array, indices, axis=None: operations.take(array, indices, axis),
    "ravel": methods.flatten,
    "ones_like": lambda x: x.zeros_like() + 1,
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
}
