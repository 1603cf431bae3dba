"""Layers on vectors: dense ones, activations, layer norm, embeddings and residual connections.

>>> net = dense(4, 8, "tanh") >> dense(8, 3)
>>> net.param_names
('W_1', 'b_1', 'W_2', 'b_2')
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, SupportsIndex

import sympy as sp

from catlearn import ops
from catlearn.categories.para import Para
from catlearn.diagram.dims import as_length
from catlearn.diagram.objects import R, Shape, Ty, Z, format_wires, wires_of
from catlearn.diagram.wiring import Parameter, Start
from catlearn.errors import CompositionError, InputError, KindError, short_repr
from catlearn.nn.initialisers import ONE, ZERO, Initialiser, normal, weight_start, with_starts
from catlearn.primitives.formula import Formula
from catlearn.primitives.numpy_api.convolution import linear, normalise
from catlearn.primitives.tracer import Tracer

# A name, a function of a traced value, or a morphism: on the whole wire, or on one scalar.
Activation = str | Callable[..., Any] | Para | None

_BY_NAME: dict[str, Callable[..., Any]] = {
    "elu": ops.elu,
    "gelu": ops.gelu,
    "leaky_relu": ops.leaky_relu,
    "log_softmax": ops.log_softmax,
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "silu": ops.silu,
    "softmax": ops.softmax,
    "softplus": ops.softplus,
    "square": ops.square,
    "step": ops.step,
    "tanh": ops.tanh,
}
_RECTIFIERS = ("elu", "gelu", "leaky_relu", "relu", "silu")


def activation(function: Activation, x: Ty | int | None = None) -> Para:
    """An activation ``x -> x``, on each wire of `x`: by default one scalar, and ``R(n)`` for n."""
    if x is None:
        x = R()
    elif not isinstance(x, Ty):
        x = R(x)
    if function is None or (isinstance(function, str) and function == "identity"):
        return Para.id(x)
    if isinstance(function, Para):
        return _morphism_as_activation(function, x)
    if isinstance(function, str):
        if function not in _BY_NAME:
            raise InputError(
                f"There is no activation {function!r}. Choose from {', '.join(sorted(_BY_NAME))}, "
                "or pass a function."
            )
        function = _BY_NAME[function]
    if not callable(function):
        raise KindError(
            f'An activation is a name such as "tanh" or a function, not {short_repr(function)}.'
        )
    return Para.from_callable(lambda *wires: tuple(map(function, wires)), x)


def dense(
    m: int | Ty,
    n: int,
    activation: Activation = None,
    *,
    bias: bool = True,
    init: Initialiser = None,
) -> Para:
    """``R(m) -> R(n)``: ``W @ a + b`` as a block called dense, and then the activation.

    On a wire such as ``R(length, m)`` it works on each row, with the same weights.
    """
    layer = affine(m, n, bias=bias, init=choose_initialiser(init, activation))
    return activated(layer.named("dense"), activation)


def mlp(
    widths: Iterable[int],
    activation: Activation = "relu",
    output: Activation = None,
    *,
    init: Initialiser = None,
) -> Para:
    """Dense layers through these `widths`, with `activation` between them and `output` last.

    >>> mlp([4, 8, 3], "tanh") == dense(4, 8, "tanh") >> dense(8, 3)
    True
    """
    if not isinstance(widths, Iterable):
        raise KindError(f"widths is a list such as [4, 8, 3], not {short_repr(widths)}.")
    steps = list(pairwise(as_length(width, "Each width") for width in widths))
    if not steps:
        raise InputError("widths needs at least two numbers: those of the input and the output.")
    hidden = [dense(m, n, activation, init=init) for m, n in steps[:-1]]
    return reduce(operator.rshift, [*hidden, dense(*steps[-1], output, init=init)])


def layer_norm(x: int | Ty, eps: float = 1e-5) -> Para:
    """Mean 0 and variance 1 along the last axis, and then a learnt `gain` and `shift`."""
    shape = array_shape(x, "layer_norm")
    if not isinstance(eps, numbers.Real) or not 0 <= eps < math.inf:
        raise InputError(f"eps is a small number such as 1e-5, not {short_repr(eps)}.")
    normalised = Para.from_callable(lambda a: normalise(a, -1, eps), R(*shape), name="normalise")
    layer = Para.from_callable(
        lambda gain, shift, a: gain * normalised(a) + shift, R(*shape), R(shape[-1]) ** 2
    )
    return with_starts(layer, ONE, ZERO).named("layer norm")


def embedding(
    tokens: int, width: int, length: int | None = None, *, init: Initialiser = None
) -> Para:
    """``Z() -> R(width)``: row k of a table ``E: R(tokens, width)``, for the token k.

    With a `length` it is ``Z(length) -> R(length, width)``.
    """
    tokens = as_length(tokens, "The number of tokens", 1)
    width = as_length(width, "The width")
    dom = Z() if length is None else Z(length)
    layer = Para.from_callable(lambda E, token: E[token], dom, R(tokens, width))
    start = normal(1) if init is None else weight_start(init, width, tokens)
    return with_starts(layer, start).named("embedding")


def flatten(x: Ty) -> Para:
    """An array as one vector, row by row."""
    return Para.from_callable(Tracer.flatten, R(*array_shape(x, "flatten", 0)), name="flatten")


def reshape(x: int | Ty, *shape: int) -> Para:
    """The entries of `x` in another shape, as in ``reshape(R(64), 1, 8, 8)``."""
    return Para.from_callable(lambda a: a.reshape(*shape), R(*array_shape(x, "reshape", 0)))


def residual(f: Para) -> Para:
    """``a ↦ f(a) + a``: a copy, `f` on one branch, and a sum."""
    if not isinstance(f, Para):
        raise KindError(f"residual takes a Para morphism, not {short_repr(f)}.")
    if f.dom != f.cod:
        raise CompositionError(
            f"A residual block adds its input to its output, and {f.dom} differs from {f.cod}."
        )
    return Para.copy(f.dom) >> f @ f.dom >> Para.sum(f.dom)


def affine(m: int | Ty, n: int, *, bias: bool = True, init: Initialiser = None) -> Para:
    """``W @ a + b`` along the last axis, not yet in a block."""
    shape, n = array_shape(m, "dense"), as_length(n, "The number of outputs")
    params = R(n, shape[-1])
    if bias:
        params @= R(n)
    layer = Para.from_callable(lambda W, *rest: linear(rest[-1], W, *rest[:-1]), R(*shape), params)
    return with_weight_and_bias(layer, weight_start(init, shape[-1], n))


def lettered(m: int | Ty, n: int, letter: str, init: Initialiser) -> Para:
    """`affine`, with a letter that tells its parameters from its neighbours': W_q and b_q."""
    return affine(m, n, init=init).with_param_names(f"W_{letter}", f"b_{letter}")


def with_weight_and_bias(layer: Para, start: Start) -> Para:
    """`layer`, whose parameters are a weight W and perhaps a bias b, which starts at zero."""
    described = [Parameter("W", start), Parameter("b", ZERO)]
    return Para._from_wiring(layer._wiring.with_parameters(described[: len(layer.params)]))


def activated(layer: Para, function: Activation) -> Para:
    return layer >> activation(function, layer.cod)


def choose_initialiser(init: Initialiser, function: Activation) -> Initialiser:
    """`init`, by default He's rule before an activation that silences half of its inputs."""
    rectifies = any(function is _BY_NAME[name] or function == name for name in _RECTIFIERS)
    return "he" if init is None and rectifies else init


def array_shape(x: int | Ty, layer: str, least_axes: int = 1, example: str = "R(8)") -> Shape:
    """The shape on the one real wire that a layer takes. A number n stands for ``R(n)``."""
    if isinstance(x, Ty):
        wires = wires_of(x)
    elif isinstance(x, SupportsIndex | sp.Expr):
        wires = wires_of(R(as_length(x, "The number of inputs")))
    else:
        raise KindError(
            f"{layer} first takes its input's wire, such as {example} or net.cod, not "
            f"{short_repr(x)}."
        )
    if len(wires) != 1 or wires[0].kind != "real" or len(wires[0].shape) < least_axes:
        raise InputError(
            f"{layer} works on one wire such as {example}, not on {format_wires(wires)}."
        )
    return wires[0].shape


def _morphism_as_activation(f: Para, x: Ty) -> Para:
    """A morphism on `x` as it is, or a formula of one scalar applied to each entry."""
    if f.dom == x == f.cod:
        return f
    box = f._wiring.only_box
    if not (isinstance(box, Formula) and f.dom == f.cod == R() and not box.n_params):
        raise CompositionError(
            f"An activation on {x} is a morphism {x} -> {x}, or one formula R() -> R() without "
            f"parameters, unlike {f}."
        )
    return activation(lambda a: Formula(box.name, box.exprs, (a.type,), 0, box.domains)(a), x)
