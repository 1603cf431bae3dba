"""Functions for use in traced code, such as the function given to `Para.from_callable`.

They also take plain values, and then follow the rule of every map: numeric for floats and NumPy
arrays, exact for ints and symbols.

>>> softmax([0, 0]), sigmoid(-800.0)
(array([1/2, 1/2], dtype=object), 0.0)
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import sympy as sp

from catlearn.build.from_callable import current_builder
from catlearn.build.from_sympy import Declarations, Symbols, assumptions_of
from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.data.entries import read_entries
from catlearn.data.values import read_wire, unwrap_single
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import R, Wire, check_fixed, wires_of
from catlearn.errors import KindError, pluralise, read_text
from catlearn.primitives import roll as rolling
from catlearn.primitives import shuffle as shuffling
from catlearn.primitives import stated
from catlearn.primitives.arange import Eye
from catlearn.primitives.formula import Formula
from catlearn.primitives.numpy_api import along_axes, convolution, matrices, operations
from catlearn.primitives.numpy_api import einsum as einstein
from catlearn.primitives.sort import argsort as _argsort
from catlearn.primitives.sort import sort as _sort
from catlearn.primitives.tracer import Tracer, finish, first_tracer

__all__ = [
    "abs",
    "arccos",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "avg_pool",
    "broadcast_to",
    "ceil",
    "clip",
    "concatenate",
    "conv",
    "conv_transpose",
    "cos",
    "cosh",
    "cumsum",
    "diag",
    "dot",
    "einsum",
    "elu",
    "erf",
    "exp",
    "expm1",
    "eye",
    "flip",
    "floor",
    "gelu",
    "leaky_relu",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "matmul",
    "max",
    "max_pool",
    "maximum",
    "mean",
    "min",
    "minimum",
    "normalise",
    "one_hot",
    "outer",
    "pad",
    "power",
    "primitive",
    "prod",
    "relu",
    "reshape",
    "roll",
    "shuffle",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "sort",
    "split",
    "sqrt",
    "square",
    "stack",
    "step",
    "stop_gradient",
    "sum",
    "swapaxes",
    "take",
    "tan",
    "tanh",
    "trace",
    "transpose",
    "where",
]

Function = Callable[..., Any]


def _also_on_values(
    function: Function, arrays: int = 1, *, listed: bool = False, whole: bool = False
) -> Function:
    """Let `function` take plain values too.

    Its first so many arguments are arrays. With `listed`, the first is a list of them. With
    `whole`, they hold integers.
    """

    @wraps(function)
    def either(*args: Any, **options: Any) -> Any:
        if (anchor := first_tracer([*args, *options.values()])) is not None:
            # A list of traced values is their stack, as it would be to NumPy.
            stacked = not listed and args and isinstance(args[0], list | tuple)
            return function(
                *([anchor.constant(args[0]), *args[1:]] if stacked else args), **options
            )
        builder = Builder()
        given: list[Array] = []

        def wire_for(value: Any) -> Tracer:
            what = f"The argument of {function.__name__}"
            wire = Wire("integer" if whole else "real", read_entries(value, what).shape)
            given.append(read_wire(value, wire, what) if whole else read_entries(value, what))
            return Tracer(builder, *builder.inputs([wire]))

        operands = [
            list(map(wire_for, arg)) if listed else None if arg is None else wire_for(arg)
            for arg in args[:arrays]
        ]
        result = function(*operands, *args[arrays:], **options)
        if isinstance(result, list):
            return list(evaluate(finish(builder, result), given))
        return unwrap_single(evaluate(finish(builder, [result]), given))

    return either


def _entrywise(name: str, doc: str, apply: Function, arity: int = 1) -> Function:
    def function(*args: Any) -> Tracer:
        if len(args) != arity:
            raise KindError(f"{name} takes {pluralise(arity, 'argument')}, and got {len(args)}.")
        return apply(operations.anchor_of(*args), *args)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    names = "xy"[:arity] if arity < 3 else [f"x{k + 1}" for k in range(arity)]
    arguments = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    function.__signature__ = inspect.Signature(arguments)  # type: ignore[attr-defined]
    return _also_on_values(function, arity)


def _built_in(name: str, meaning: str = "", arity: int = 1) -> Function:
    doc = f"{meaning or f'As ``numpy.{name}``'}, entry by entry."
    operation = "absolute" if name == "abs" else name
    return _entrywise(name, doc, lambda anchor, *args: anchor.combine(operation, *args), arity)


def primitive(name: str, formula: Any, inputs: Symbols, *, constants: Symbols = ()) -> Function:
    """A new function from one sympy formula. It works entry by entry, and sympy differentiates it.

    >>> import sympy as sp
    >>> x = sp.Symbol("x", real=True)
    >>> softsign = primitive("softsign", x / (1 + sp.Abs(x)), x)
    >>> softsign([1, -3])
    array([1/2, -3/4], dtype=object)
    """
    scope = Declarations(constants, inputs=inputs)
    exprs = scope.in_slots([formula], f"The formula of {read_text(name, 'A name')!r}", ["inputs"])
    domains = tuple(map(assumptions_of, scope.groups["inputs"]))

    def apply(anchor: Tracer, *args: Any) -> Tracer:
        values = list(map(anchor.constant, args))
        return Formula(name, exprs, tuple(value.type for value in values), 0, domains)(*values)

    return _entrywise(name, f"``{formula}``, entry by entry.", apply, len(domains))


@_also_on_values
def leaky_relu(x: Tracer, slope: Any = 0.01) -> Tracer:
    """x above zero, and ``slope * x`` elsewhere."""
    return x.combine("leaky_relu", x, slope)


def stop_gradient(x: Any) -> Any:
    """x itself, through which no gradient goes back. It is PyTorch's ``detach``."""
    if first_tracer([x]) is None and isinstance(x, sp.Basic) and x.free_symbols:
        raise KindError(
            "A sympy formula has no room for stop_gradient. Write that part with "
            "Para.from_callable, or state its reverse map with Para.from_lens."
        )
    return _also_on_values(stated.stop_gradient)(x)


def einsum(equation: str, *arrays: Any) -> Any:
    """A sum of products in Einstein's notation: ``einsum("ij,j->i", W, x)`` is ``W @ x``."""
    return _also_on_values(einstein.einsum, listed=True)(arrays, equation)


def eye(n: Any, m: Any = None) -> Any:
    """The identity matrix, with `n` rows and by default as many columns. They may be dims."""
    box = Eye(wires_of(R(n, n if m is None else m))[0])
    if (builder := current_builder()) is not None:
        return Tracer(builder, *builder.apply(box, ()))
    check_fixed(box.targets)
    return np.eye(*box.wire.shape)


abs = _built_in("abs")
exp = _built_in("exp")
expm1 = _built_in("expm1")
log = _built_in("log")
log1p = _built_in("log1p")
sqrt = _built_in("sqrt")
square = _built_in("square")
sign = _built_in("sign")
floor = _built_in("floor")
ceil = _built_in("ceil")
sin = _built_in("sin")
cos = _built_in("cos")
tan = _built_in("tan")
sinh = _built_in("sinh")
cosh = _built_in("cosh")
tanh = _built_in("tanh")
arcsin = _built_in("arcsin")
arccos = _built_in("arccos")
arctan = _built_in("arctan")
arcsinh = _built_in("arcsinh")
arctanh = _built_in("arctanh")
maximum = _built_in("maximum", arity=2)
minimum = _built_in("minimum", arity=2)
power = _built_in("power", arity=2)
erf = _built_in("erf", "The error function")
sigmoid = _built_in("sigmoid", "1 / (1 + exp(-x)), finite for every x")
softplus = _built_in("softplus", "log(1 + exp(x)), without overflow")
relu = _built_in("relu", "max(0, x), with slope 0 at 0")
step = _built_in("step", "1 above zero and 0 elsewhere, with slope 0")
elu = _built_in("elu", "x above zero and exp(x) - 1 elsewhere")
silu = _built_in("silu", "x * sigmoid(x)")
gelu = _built_in("gelu", "x times the normal distribution function of x")

sum = _also_on_values(Tracer.sum)
mean = _also_on_values(Tracer.mean)
max = _also_on_values(Tracer.max)
min = _also_on_values(Tracer.min)
prod = _also_on_values(along_axes.prod)
cumsum = _also_on_values(along_axes.cumsum)
argmax = _also_on_values(along_axes.argmax)
argmin = _also_on_values(along_axes.argmin)
flip = _also_on_values(along_axes.flip)
diag = _also_on_values(matrices.diag)
trace = _also_on_values(matrices.trace)
one_hot = _also_on_values(matrices.one_hot, whole=True)
shuffle = _also_on_values(shuffling.shuffle)
sort = _also_on_values(_sort)
argsort = _also_on_values(_argsort)
roll = _also_on_values(rolling.roll)
broadcast_to = _also_on_values(Tracer.broadcast_to)
softmax = _also_on_values(operations.softmax)
log_softmax = _also_on_values(operations.log_softmax)
logsumexp = _also_on_values(operations.logsumexp)
reshape = _also_on_values(operations.reshape)
transpose = _also_on_values(operations.transpose)
swapaxes = _also_on_values(operations.swapaxes)
split = _also_on_values(operations.split)
pad = _also_on_values(operations.pad)
take = _also_on_values(operations.take)
matmul = _also_on_values(operations.matmul, 2)
dot = _also_on_values(operations.dot, 2)
outer = _also_on_values(operations.outer, 2)
where = _also_on_values(operations.where, 3)
clip = _also_on_values(operations.clip, 3)
stack = _also_on_values(operations.stack, listed=True)
concatenate = _also_on_values(operations.concatenate, listed=True)
conv = _also_on_values(convolution.conv, 3)
conv_transpose = _also_on_values(convolution.conv_transpose, 3)
max_pool = _also_on_values(convolution.max_pool)
avg_pool = _also_on_values(convolution.avg_pool)
normalise = _also_on_values(convolution.normalise)
