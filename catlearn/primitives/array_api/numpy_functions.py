"""Those of NumPy's functions, besides its ufuncs, that work on traced values."""

from __future__ import annotations

from typing import Any

import numpy as np

from catlearn.errors import InputError
from catlearn.primitives.array_api import along_axes, einsum, methods, operations
from catlearn.primitives.tracer import NUMPY_FUNCTIONS, Axes, Tracer


def var(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    return ((x - x.mean(axis, keepdims=True)) ** 2).mean(axis, keepdims=keepdims)


def std(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    return var(x, axis, keepdims=keepdims).sqrt()


def norm(x: Tracer, *, axis: Axes = None, keepdims: bool = False) -> Tracer:
    return (x**2).sum(axis, keepdims=keepdims).sqrt()


def logaddexp(x: Any, y: Any) -> Tracer:
    pair = operations.lifted(x, y)
    shape = np.broadcast_shapes(*(each.shape for each in pair))
    return operations.logsumexp(operations.stack([each.broadcast_to(shape) for each in pair]), 0)


def expand_dims(x: Tracer, axis: int) -> Tracer:
    at = x.axis(axis, extra=1)
    return x.reshape(*x.shape[:at], 1, *x.shape[at:])


def squeeze(x: Tracer, axis: Axes = None) -> Tracer:
    dropped = [each for each in x.axes(axis) if x.shape[each] == 1]
    if axis is not None and len(dropped) != len(x.axes(axis)):
        raise InputError(f"squeeze drops axes of length 1, unlike axis {axis} of {x.type}.")
    return x.reshape([length for each, length in enumerate(x.shape) if each not in dropped])


_AS_IN_OPS = "stack concatenate split where clip dot outer pad reshape transpose swapaxes"
NUMPY_FUNCTIONS |= {
    **{name: getattr(operations, name) for name in _AS_IN_OPS.split()},
    **{n: getattr(methods, n) for n in ("sum", "mean", "max", "min", "broadcast_to", "zeros_like")},
    **{f.__name__: f for f in (var, std, norm, logaddexp, expand_dims, squeeze)},
    **{n: getattr(along_axes, n) for n in ("argmax", "argmin", "cumsum", "flip", "prod")},
    "einsum": lambda equation, *arrays: einsum.einsum(arrays, equation),
    "take": lambda array, indices, axis=None: operations.take(array, indices, axis),
    "ravel": methods.flatten,
    "ones_like": lambda x: x.zeros_like() + 1,
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
}
