"""The methods that are attached to `Tracer` after the class is defined. No other module adds any.

Tracers and primitives need each other. ``x + y`` on tracers applies a primitive, and the reverse
rule of a primitive is written with ``+`` on tracers. To keep that circle out of the imports, the
modules come in this order, and each imports only those before it:

1. `tracer.py` defines the class with no arithmetic, and declares the rest for the type checker.
2. The primitives use tracers, but only inside their rules, which do not run at import.
3. `numpy_api` writes each method as a plain function whose first argument is a tracer.
4. This module lists those functions in `METHODS`, and sets each on the class.

The package's `__init__` imports this module, so no other code ever sees the class unfinished. To
add a method, list it here, and declare it in `tracer.py` if typed code calls it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from catlearn.errors import KindError, MissingAttributeError
from catlearn.primitives.numpy_api import methods, subscripts, ufuncs
from catlearn.primitives.numpy_api.numpy_functions import NUMPY_FUNCTIONS
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.tracer import Tracer

Function = Callable[..., Any]

_UFUNC_SYNONYMS = {"degrees": "rad2deg", "radians": "deg2rad"}


def _find_numpy_function(name: str) -> Function:
    if name not in NUMPY_FUNCTIONS:
        raise MissingAttributeError(f"{name} cannot be traced. See catlearn.ops for what can.")
    return NUMPY_FUNCTIONS[name]


def _call_checked(name: str, function: Function, /, *args: Any, **options: Any) -> Any:
    """Call our version of ``numpy.<name>``, and explain if the arguments do not fit it."""
    try:
        return function(*args, **options)
    except TypeError:
        try:
            inspect.signature(function).bind(*args, **options)
        except TypeError as error:
            raise KindError(
                f"numpy.{name} cannot be traced with these arguments: {error}."
            ) from None
        raise


def _checked(function: Function) -> Function:
    """Return a method that calls `function` through `_call_checked`."""

    @wraps(function)
    def method(*args: Any, **options: Any) -> Any:
        return _call_checked(function.__name__, function, *args, **options)

    return method


def _operator(name: str) -> Function:
    """Return the method that applies the scalar operation `name`, with the tracer on the left."""
    return lambda self, *other: self.combine(name, self, *other)


def _reflected(name: str) -> Function:
    """Return the method that applies the scalar operation `name`, with the tracer on the right."""
    return lambda self, *other: self.combine(name, *other, self)


def _array_ufunc(self: Tracer, ufunc: np.ufunc, use: str, *inputs: Any, **options: Any) -> Any:
    """Answer a ufunc, such as ``np.exp(x)``. `use` is "__call__", or a method such as "reduce"."""
    name = _UFUNC_SYNONYMS.get(ufunc.__name__, ufunc.__name__)
    if use != "__call__" or options:
        raise KindError(
            f"This use of numpy.{name} cannot be traced. Write `a = a + x` rather than "
            "`a += x` on a NumPy array, and reduce with .sum() or .max()."
        )
    if name in ("nextafter", "spacing", "isnat"):
        raise KindError(f"numpy.{name} is about how numbers are stored, so it cannot be traced.")
    if name in OPERATIONS or name == "matmul":
        return self.combine(name, *inputs)
    return _find_numpy_function(name)(*inputs)


def _array_function(self: Tracer, function: Any, types: Any, args: Any, options: Any) -> Any:
    """Answer any other function of NumPy's, such as ``np.roll(x, 1)``."""
    name = function.__name__
    return _call_checked(name, _find_numpy_function(name), *args, **options)


def _numpy_function_as_method(self: Tracer, name: str) -> Function:
    """Answer an unknown attribute, so that ``x.cumsum(0)`` is ``np.cumsum(x, 0)``."""
    return partial(_call_checked, name, _find_numpy_function(name), self)


# Python's name for each operator, with the name of its scalar operation.
_REFLECTABLE_OPERATORS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power",
    "mod": "remainder", "floordiv": "floor_divide", "matmul": "matmul", "and": "bitwise_and",
    "or": "bitwise_or", "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift",
}  # fmt: skip
_OTHER_OPERATORS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
    "ne": "not_equal", "neg": "negative", "invert": "invert", "abs": "absolute",
}  # fmt: skip

METHODS: dict[str, Any] = {
    # What primitives and layers are written with
    "apply": methods.apply,
    "as_real": methods.as_real,
    "combine": ufuncs.combine,
    "constant": methods.constant,
    "formula": ufuncs.formula,
    "reduce": methods.reduce,
    "sum_to": methods.sum_to,
    # The methods of NumPy's arrays, and some other spellings of them
    "T": property(methods.transpose),
    "avg": _checked(methods.mean),
    "broadcast_to": _checked(methods.broadcast_to),
    "flatten": _checked(methods.flatten),
    "max": _checked(methods.max),
    "mean": _checked(methods.mean),
    "min": _checked(methods.min),
    "permute": _checked(methods.transpose),
    "ravel": _checked(methods.flatten),
    "reshape": _checked(methods.reshape),
    "sum": _checked(methods.sum),
    "transpose": _checked(methods.transpose),
    "zeros_like": _checked(methods.zeros_like),
    "abs": _operator("absolute"),
    "exp": _operator("exp"),
    "log": _operator("log"),
    "sqrt": _operator("sqrt"),
    "tanh": _operator("tanh"),
    # Python's operators
    **{f"__{key}__": _operator(name) for key, name in _REFLECTABLE_OPERATORS.items()},
    **{f"__r{key}__": _reflected(name) for key, name in _REFLECTABLE_OPERATORS.items()},
    **{f"__{key}__": _operator(name) for key, name in _OTHER_OPERATORS.items()},
    "__divmod__": lambda self, other: np.divmod(self, other),
    "__getitem__": subscripts.subscript,
    "__round__": lambda self, digits=0: np.round(self, digits),
    # The hooks by which NumPy's own functions reach ours
    "__array_function__": _array_function,
    "__array_ufunc__": _array_ufunc,
    "__getattr__": _numpy_function_as_method,
}

for _name, _method in METHODS.items():
    setattr(Tracer, _name, _method)
