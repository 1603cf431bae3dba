"""Functions for use in traced code, such as the function given to `Para.from_callable`.

In traced code an array is a `Tracer`: a stand-in that has a shape and no values, and that adds a
box to the diagram for each operation on it.

These functions also take plain values, and then follow the rule of every map: the result is numeric
for floats and NumPy arrays, and exact for ints and symbols.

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
from catlearn.primitives import kronecker, square_matrices, stated
from catlearn.primitives.arange import Eye
from catlearn.primitives.formula import Formula
from catlearn.primitives.numpy_api import along_axes, convolution, matrices, operations
from catlearn.primitives.numpy_api.einsum import einsum as _einsum
from catlearn.primitives.roll import roll as _roll
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.shuffle import shuffle as _shuffle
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
    "det",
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
    "inv",
    "kron",
    "leaky_relu",
    "log",
    "log1p",
    "log_softmax",
    "logdet",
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
    "solve",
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
    function: Function, n_arrays: int = 1, *, takes_list: bool = False, takes_integers: bool = False
) -> Function:
    """Extend a function of tracers to plain values, keeping its name, signature and docstring.

    If no argument is a tracer, the function is traced on new wires, and the diagram is evaluated.

    Args:
        function: A function that returns a tracer or a list of them.
        n_arrays: How many of its first arguments are arrays. The others are settings, such as axes.
        takes_list: Whether its first argument is a list of arrays.
        takes_integers: Whether its arrays go on integer wires.
    """

    def on_values(*args: Any, **options: Any) -> Any:
        builder = Builder()
        values: list[Array] = []

        def add_input(value: Any) -> Tracer:
            what = f"The argument of {function.__name__}"
            entries = read_entries(value, what)
            wire = Wire("integer" if takes_integers else "real", entries.shape)
            values.append(read_wire(value, wire, what) if takes_integers else entries)
            return Tracer(builder, *builder.inputs([wire]))

        operands: list[Any]
        if takes_list:
            operands = [list(map(add_input, arrays)) for arrays in args[:n_arrays]]
        else:
            operands = [None if array is None else add_input(array) for array in args[:n_arrays]]
        result = function(*operands, *args[n_arrays:], **options)
        if isinstance(result, list):
            return list(evaluate(finish(builder, result), values))
        return unwrap_single(evaluate(finish(builder, [result]), values))

    @wraps(function)
    def on_tracers_or_values(*args: Any, **options: Any) -> Any:
        if options and not args:  # the arrays were passed by name
            bound = inspect.signature(function).bind(**options)
            args, options = bound.args, bound.kwargs
        anchor = first_tracer([*args, *options.values()])
        if anchor is None:
            return on_values(*args, **options)
        if args and isinstance(args[0], list | tuple) and not takes_list:
            # A list of traced values is their stack, as it would be to NumPy.
            args = anchor.constant(args[0]), *args[1:]
        return function(*args, **options)

    return on_tracers_or_values


def _entrywise(name: str, meaning: str, apply: Function, arity: int) -> Function:
    """Make a public function that works entry by entry, with a signature and a docstring.

    `meaning` completes the sentence "Return ...". ``apply(anchor, *args)`` does the work, where
    `anchor` is one of the arguments that is a tracer.
    """

    def function(*args: Any) -> Tracer:
        if len(args) != arity:
            raise KindError(f"{name} takes {pluralise(arity, 'argument')}, and got {len(args)}.")
        return apply(operations.anchor_of(*args), *args)

    arguments = ["x", "y"][:arity] if arity <= 2 else [f"x{k + 1}" for k in range(arity)]
    parameters = [inspect.Parameter(each, inspect.Parameter.POSITIONAL_ONLY) for each in arguments]
    function.__name__ = function.__qualname__ = name
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__doc__ = _entrywise_docstring(meaning, arguments)
    return _also_on_values(function, arity)


def _entrywise_docstring(meaning: str, arguments: list[str]) -> str:
    shape = (
        "the shape of `x`" if len(arguments) == 1 else "the shape that the arguments broadcast to"
    )
    lines = [f"Return {meaning}, entry by entry.", "", "Args:"]
    lines += [f"    {each}: A number or an array, traced or plain." for each in arguments]
    lines += ["", "Returns:", f"    A value with {shape}."]
    return "\n".join(lines)


def _from_catalogue(name: str, meaning: str) -> Function:
    """Make the public function for a row of the scalar catalogue."""
    operation = "absolute" if name == "abs" else name

    def apply(anchor: Tracer, *args: Any) -> Tracer:
        return anchor.combine(operation, *args)

    return _entrywise(name, meaning, apply, OPERATIONS[operation].arity)


def primitive(name: str, formula: Any, inputs: Symbols, *, constants: Symbols = ()) -> Function:
    """Make a new function from one sympy formula. It works entry by entry, and sympy differentiates
    it.

    Args:
        name: The label of the function's box in a diagram.
        formula: A sympy expression in the `inputs` and the `constants`.
        inputs: The symbol, or the symbols in order, that stand for the function's arguments.
        constants: Any other symbols of the formula. They stay symbols in its results.

    Returns:
        A function with one positional argument for each input. Like the others of this module, it
            takes traced or plain values.

    Raises:
        InputError: If a symbol of the formula is not declared, or is declared twice.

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

    return _entrywise(name, f"``{formula}``", apply, len(domains))


@_also_on_values
def leaky_relu(x: Tracer, slope: Any = 0.01) -> Tracer:
    """Return x above zero and ``slope * x`` elsewhere, entry by entry.

    Args:
        x: A number or an array, traced or plain.
        slope: The slope at zero and below. It may be traced, and so be learnt.

    Returns:
        A value with the shape that `x` and `slope` broadcast to.
    """
    return x.combine("leaky_relu", x, slope)


def stop_gradient(x: Any) -> Any:
    """Return `x` unchanged, and let no gradient go back through it, as PyTorch's ``detach`` does.

    Args:
        x: A number or an array, traced or plain.

    Returns:
        The same values. To differentiation they are constant.

    Raises:
        KindError: If `x` is a sympy expression with symbols, which cannot record the stop.

    >>> from catlearn import Para
    >>> Para.from_callable(lambda x: x * stop_gradient(x), R()).gradient().implement((), 3)
    3
    """
    if first_tracer([x]) is None and isinstance(x, sp.Basic) and x.free_symbols:
        raise KindError(
            "A sympy formula has no room for stop_gradient. Write that part with "
            "Para.from_callable, or state its reverse map with Para.from_lens."
        )
    return _also_on_values(stated.stop_gradient)(x)


def einsum(equation: str, *arrays: Any) -> Any:
    """Return a sum of products in Einstein's notation: ``einsum("ij,j->i", W, x)`` is ``W @ x``.

    Args:
        equation: A letter for each axis of each array, and after ``->`` for each axis of the
            result. Letters that the result lacks are summed over. As in NumPy, ``...`` stands for
            further axes, and without ``->`` the result has the letters that occur once, sorted.
        *arrays: The factors, at most 32.

    Returns:
        An array with an axis for each letter of the result.

    Raises:
        InputError: If the equation is malformed, or does not fit the shapes of the arrays.

    >>> einsum("ij,j->i", [[1, 2], [3, 4]], [1, 10]).tolist()
    [21, 43]
    """
    return _also_on_values(_einsum, takes_list=True)(arrays, equation)


def eye(n: Any, m: Any = None) -> Any:
    """Return the identity matrix, with `n` rows and by default as many columns.

    Args:
        n: The number of rows. In traced code it may be a symbolic length from `dims`.
        m: The number of columns, likewise.

    Returns:
        A real matrix with 1 on its diagonal and 0 elsewhere. Outside traced code it is a NumPy
            array.

    Raises:
        InputError: If a length is symbolic outside traced code.
    """
    box = Eye(wires_of(R(n, n if m is None else m))[0])
    if (builder := current_builder()) is not None:
        return Tracer(builder, *builder.apply(box, ()))
    check_fixed(box.targets)
    return np.eye(*box.wire.shape)


abs = _from_catalogue("abs", "the absolute value of x")
exp = _from_catalogue("exp", "e to the power x")
expm1 = _from_catalogue("expm1", "exp(x) - 1, accurate even for small x")
log = _from_catalogue("log", "the natural logarithm of x")
log1p = _from_catalogue("log1p", "log(1 + x), accurate even for small x")
sqrt = _from_catalogue("sqrt", "the square root of x")
square = _from_catalogue("square", "the square of x")
sign = _from_catalogue("sign", "the sign of x, as -1, 0 or 1")
floor = _from_catalogue("floor", "x rounded down to a whole number")
ceil = _from_catalogue("ceil", "x rounded up to a whole number")
sin = _from_catalogue("sin", "the sine of x radians")
cos = _from_catalogue("cos", "the cosine of x radians")
tan = _from_catalogue("tan", "the tangent of x radians")
sinh = _from_catalogue("sinh", "the hyperbolic sine of x")
cosh = _from_catalogue("cosh", "the hyperbolic cosine of x")
tanh = _from_catalogue("tanh", "the hyperbolic tangent of x")
arcsin = _from_catalogue("arcsin", "the inverse sine of x, in radians")
arccos = _from_catalogue("arccos", "the inverse cosine of x, in radians")
arctan = _from_catalogue("arctan", "the inverse tangent of x, in radians")
arcsinh = _from_catalogue("arcsinh", "the inverse hyperbolic sine of x")
arctanh = _from_catalogue("arctanh", "the inverse hyperbolic tangent of x")
maximum = _from_catalogue("maximum", "the larger of x and y")
minimum = _from_catalogue("minimum", "the smaller of x and y")
power = _from_catalogue("power", "x to the power y")
erf = _from_catalogue("erf", "Gauss's error function of x")
sigmoid = _from_catalogue("sigmoid", "1 / (1 + exp(-x)), which is finite for every x")
softplus = _from_catalogue("softplus", "log(1 + exp(x)), without overflow")
relu = _from_catalogue("relu", "max(0, x), with slope 0 at 0")
step = _from_catalogue("step", "1 above zero and 0 elsewhere, with slope 0")
elu = _from_catalogue("elu", "x above zero and exp(x) - 1 elsewhere")
silu = _from_catalogue("silu", "x * sigmoid(x)")
gelu = _from_catalogue("gelu", "x times the normal distribution function of x")

# Each of these keeps the signature and the docstring of the function that it extends.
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
inv = _also_on_values(square_matrices.inv)
solve = _also_on_values(square_matrices.solve, 2)
det = _also_on_values(square_matrices.det)
logdet = _also_on_values(square_matrices.logdet)
kron = _also_on_values(kronecker.kron, 2)
one_hot = _also_on_values(matrices.one_hot, takes_integers=True)
shuffle = _also_on_values(_shuffle)
sort = _also_on_values(_sort)
argsort = _also_on_values(_argsort)
roll = _also_on_values(_roll)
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
matmul = _also_on_values(operations.matmul, n_arrays=2)
dot = _also_on_values(operations.dot, n_arrays=2)
outer = _also_on_values(operations.outer, n_arrays=2)
where = _also_on_values(operations.where, n_arrays=3)
clip = _also_on_values(operations.clip, n_arrays=3)
stack = _also_on_values(operations.stack, takes_list=True)
concatenate = _also_on_values(operations.concatenate, takes_list=True)
conv = _also_on_values(convolution.conv, n_arrays=3)
conv_transpose = _also_on_values(convolution.conv_transpose, n_arrays=3)
max_pool = _also_on_values(convolution.max_pool)
avg_pool = _also_on_values(convolution.avg_pool)
normalise = _also_on_values(convolution.normalise)
