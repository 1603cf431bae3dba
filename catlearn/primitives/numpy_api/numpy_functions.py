"""The table of NumPy's functions that take tracers, and those of them that have no other home.

``np.roll(x, 1)`` and ``x.roll(1)`` on a tracer both call ``NUMPY_FUNCTIONS["roll"]``. Most ufuncs
need no entry, because the scalar catalogue has them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from catlearn.diagram.dims import is_fixed, is_less
from catlearn.diagram.objects import check_fixed
from catlearn.errors import InputError, read_whole_number
from catlearn.primitives import kronecker, roll, sort, square_matrices
from catlearn.primitives.integers import as_integer
from catlearn.primitives.numpy_api import along_axes, matrices, methods, operations, statistics
from catlearn.primitives.numpy_api.einsum import einsum
from catlearn.primitives.tracer import Axes, Tracer, as_sequence


def float_power(x: Any, y: Any) -> Tracer:
    """Return ``x ** y`` as reals, even for integers."""
    return x.as_real() ** y if isinstance(x, Tracer) else x ** y.as_real()


def sinc(x: Tracer) -> Tracer:
    """Return sin(πx) / (πx), which is 1 at 0."""

    def formula(value: sp.Expr) -> sp.Expr:
        angle = sp.pi * value
        return sp.Piecewise((1, sp.Eq(value, 0)), (sp.sin(angle) / angle, True))

    return x.as_real().formula("sinc", formula, x.as_real())


def round_to(x: Tracer, decimals: int = 0) -> Tracer:
    """Round to `decimals` places after the point, or before it if `decimals` is negative."""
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
    """Convert to booleans, integers or reals. A diagram has one precision, so that is ignored."""
    kind = np.dtype(dtype).kind
    if kind == "b":
        return x != 0
    if kind == "f":
        return x.as_real()
    if np.dtype(dtype) != np.int64:
        raise InputError(f"A tracer becomes bool, int or float, not {np.dtype(dtype)}.")
    return as_integer(x)


def _by_positions(function: Callable[..., Any]) -> Callable[..., Tracer]:
    """Make a NumPy function that only moves entries take a tracer.

    The function is run on the entries' positions, and the result is used as an index.
    """

    def rearrange(x: Tracer, *args: Any, **options: Any) -> Tracer:
        check_fixed([x.type], f"numpy.{function.__name__}")
        try:
            positions = function(np.arange(x.size).reshape(x.shape), *args, **options)
        except (ValueError, IndexError) as error:
            raise InputError(f"numpy.{function.__name__} does not fit {x.type}: {error}.") from None
        return x.flatten()[positions]

    return rearrange


def moveaxis(x: Tracer, source: Axes, destination: Axes) -> Tracer:
    """Move the axes `source` to the positions `destination`. The others keep their order."""
    old = [x.axis(each) for each in as_sequence(source)]
    new = [x.axis(each) for each in as_sequence(destination)]
    # Axis k of this array has length k, so its shape after the move is the new order of the axes.
    probe = np.empty(range(x.ndim))
    return x.transpose(np.moveaxis(probe, old, new).shape)


def expand_dims(x: Tracer, axis: int) -> Tracer:
    """Insert an axis of length 1 at the position `axis`."""
    at = x.axis(axis, extra=1)
    return x.reshape(*x.shape[:at], 1, *x.shape[at:])


def squeeze(x: Tracer, axis: Axes = None) -> Tracer:
    """Drop the given axes, which must have length 1, or by default all axes of length 1."""
    if axis is None and not all(is_fixed(n) or is_less(1, n) for n in x.shape):
        raise InputError(
            f"squeeze drops every axis of length 1, and which those are in {x.type} depends on the "
            "sizes. Name the axis, as in x.squeeze(0)."
        )
    dropped = [each for each in x.axes(axis) if x.shape[each] == 1]
    if axis is not None and len(dropped) != len(x.axes(axis)):
        raise InputError(f"squeeze drops axes of length 1, unlike axis {axis} of {x.type}.")
    return x.reshape([length for each, length in enumerate(x.shape) if each not in dropped])


def divide_with_remainder(x: Any, y: Any) -> tuple[Tracer, Tracer]:
    """Return ``x // y`` and ``x % y``."""
    anchor = operations.anchor_of(x, y)
    return anchor.combine("floor_divide", x, y), anchor.combine("remainder", x, y)


def modf(x: Tracer) -> tuple[Tracer, Tracer]:
    """Return the fractional and the whole part of `x`, both real and with the sign of `x`."""
    x = x.as_real()
    return x.combine("fractional part", x), x.combine("trunc", x)


def frexp(x: Tracer) -> tuple[Tracer, Tracer]:
    """Return a mantissa m and an integer exponent e, such that x = m × 2 ** e."""
    return x.combine("mantissa", x.as_real()), as_integer(x.combine("exponent", x.as_real()))


NUMPY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    # Entry by entry
    "around": round_to,
    "astype": astype,
    "clip": lambda x, min=None, max=None: operations.clip(x, min, max),
    "conjugate": lambda x: x,
    "copy": lambda x: x,
    "divmod": divide_with_remainder,
    "float_power": float_power,
    "frexp": frexp,
    "ldexp": lambda x, exponent: x * 2.0**exponent,
    "modf": modf,
    "positive": lambda x: x,
    "round": round_to,
    "sinc": sinc,
    "where": operations.where,
    # Shapes
    "broadcast_to": methods.broadcast_to,
    "expand_dims": expand_dims,
    "moveaxis": moveaxis,
    "ndim": lambda x: x.ndim,
    "ones_like": lambda x: x.zeros_like() + 1,
    "ravel": methods.flatten,
    "reshape": operations.reshape,
    "shape": lambda x: x.shape,
    "squeeze": squeeze,
    "swapaxes": operations.swapaxes,
    "transpose": operations.transpose,
    "zeros_like": methods.zeros_like,
    # Joining, selecting and moving entries
    "concatenate": operations.concatenate,
    "diagonal": _by_positions(np.diagonal),
    "flip": along_axes.flip,
    "pad": operations.pad,
    "repeat": _by_positions(np.repeat),
    "roll": roll.roll,
    "rot90": _by_positions(np.rot90),
    "split": operations.split,
    "stack": operations.stack,
    "take": lambda array, indices, axis=None: operations.take(array, indices, axis),
    "take_along_axis": sort.take_along_axis,
    "tile": _by_positions(np.tile),
    # Along axes
    "all": statistics.all_nonzero,
    "amax": methods.max,
    "amin": methods.min,
    "any": statistics.any_nonzero,
    "argmax": along_axes.argmax,
    "argmin": along_axes.argmin,
    "argsort": sort.argsort,
    "cumsum": along_axes.cumsum,
    "max": methods.max,
    "mean": methods.mean,
    "min": methods.min,
    "norm": statistics.norm,
    "prod": along_axes.prod,
    "sort": sort.sort,
    "std": statistics.std,
    "sum": methods.sum,
    "var": statistics.var,
    # Matrices and products
    "diag": matrices.diag,
    "dot": operations.dot,
    "einsum": lambda equation, *arrays, optimize=True: einsum(arrays, equation),
    "kron": kronecker.kron,
    "matvec": lambda matrix, vector: einsum([matrix, vector], "...ij,...j->...i"),
    "outer": operations.outer,
    "trace": matrices.trace,
    "tril": matrices.tril,
    "triu": matrices.triu,
    "vecdot": lambda x, y: einsum([x, y], "...i,...i->..."),
    "vecmat": lambda vector, matrix: einsum([vector, matrix], "...i,...ij->...j"),
    # From numpy.linalg
    "det": square_matrices.det,
    "inv": square_matrices.inv,
    "matrix_power": square_matrices.matrix_power,
    "slogdet": square_matrices.slogdet,
    "solve": square_matrices.solve,
}
