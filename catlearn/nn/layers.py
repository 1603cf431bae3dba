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
    """Return the morphism ``x -> x`` that applies an activation function to each wire of `x`.

    Args:
        function: One of the names "elu", "gelu", "identity", "leaky_relu", "log_softmax", "relu",
            "sigmoid", "silu", "softmax", "softplus", "square", "step" and "tanh"; a function of one
            array, written with `catlearn.ops`; a morphism ``x -> x``; a formula ``R() -> R()``
            without parameters, which is applied to each entry; or None for the identity.
        x: The wires. A number n stands for ``R(n)``. By default it is one scalar, ``R()``.

    Returns:
        A `Para` morphism. It has parameters only if `function` is a morphism that has some.

    Raises:
        InputError: No activation has that name.
        CompositionError: `function` is a morphism that does not fit `x`.

    >>> activation("relu", 3).implement((), [-1, 0, 2]).tolist()
    [0, 0, 2]
    """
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
    """Return the fully connected layer ``R(m) -> R(n)`` that computes ``activation(W @ a + b)``.

    Args:
        m: The number of inputs, or the input wire. On a wire such as ``R(length, m)`` the layer
            works on each row, with the same weights.
        n: The number of outputs.
        activation: A name such as "tanh", a function or a morphism, as `nn.activation` takes them.
            None is the identity.
        bias: Whether to add b, which starts at zero.
        init: How the weights are first drawn: a rule such as "glorot" or "he", a distribution such
            as ``nn.normal(0.1)``, or a function from ``(fan_in, fan_out)`` to a distribution. By
            default it is "he" before relu and its relatives, and "glorot" otherwise.

    Returns:
        A `Para` morphism: a block called dense, and then the activation. Its parameters are
        ``W: R(n, m)`` and, with `bias`, ``b: R(n)``.

    Raises:
        InputError: `m` is not one real wire with an axis, or `activation` or `init` is an unknown
            name.

    >>> dense(2, 1, "relu").implement(([[3, 4]], [5]), [1, 1]).tolist()
    [12]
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
    """Return a multilayer perceptron: a chain of dense layers through the given `widths`.

    Args:
        widths: The number of inputs, the width of each hidden layer, and the number of outputs.
        activation: The activation of every layer but the last. A name such as "tanh", a function or
            a morphism, as `nn.activation` takes them.
        output: The activation of the last layer. None is the identity.
        init: How each layer's weights are first drawn, as in `dense`.

    Returns:
        A `Para` morphism ``R(widths[0]) -> R(widths[-1])``, with a W and a b for each layer.

    Raises:
        InputError: There are fewer than two widths.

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
    """Return layer normalisation: mean 0 and variance 1 along the last axis, then gain and shift.

    Args:
        x: The input wire. A number n stands for ``R(n)``.
        eps: A small number that is added to the variance, so that nothing is divided by zero.

    Returns:
        A `Para` morphism ``x -> x`` that gives ``gain * normalised + shift``. Those two parameters
        are as long as the last axis, and start at 1 and at 0.

    Raises:
        InputError: `x` is not one real wire with an axis, or `eps` is negative or not finite.
    """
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
    """Return the layer ``Z() -> R(width)`` that takes token k to row k of a learnt table.

    As in NumPy, a negative token counts from the end.

    Args:
        tokens: The size of the vocabulary, which is the number of rows of the table.
        width: The length of each token's vector.
        length: The number of tokens in a sequence. If it is given, the layer is
            ``Z(length) -> R(length, width)``.
        init: How the table is first drawn, as in `dense`. By default it is ``nn.normal(1)``.

    Returns:
        A `Para` morphism whose parameter is the table, ``E: R(tokens, width)``.

    >>> embedding(3, 2).implement(([[1, 2], [3, 4], [5, 6]],), 1).tolist()
    [3, 4]
    """
    tokens = as_length(tokens, "The number of tokens", 1)
    width = as_length(width, "The width")
    dom = Z() if length is None else Z(length)
    layer = Para.from_callable(lambda E, token: E[token], dom, R(tokens, width))
    start = normal(1) if init is None else weight_start(init, width, tokens)
    return with_starts(layer, start).named("embedding")


def flatten(x: Ty) -> Para:
    """Return the layer that lays an array out as one vector, row by row.

    Args:
        x: The input wire, such as ``net.cod``.

    Returns:
        A `Para` morphism from `x`, without parameters.

    >>> flatten(R(2, 3, 4)).cod
    R(24)
    """
    return Para.from_callable(Tracer.flatten, R(*array_shape(x, "flatten", 0)), name="flatten")


def reshape(x: int | Ty, *shape: int) -> Para:
    """Return the layer that puts the entries of `x` in another shape, row by row.

    Args:
        x: The input wire. A number n stands for ``R(n)``.
        *shape: The lengths of the output. One may be -1, as in NumPy.

    Returns:
        A `Para` morphism from `x`, without parameters.

    Raises:
        InputError: The shape has another number of entries than `x`.

    >>> reshape(R(64), 1, 8, -1).cod
    R(1, 8, 8)
    """
    return Para.from_callable(lambda a: a.reshape(*shape), R(*array_shape(x, "reshape", 0)))


def residual(f: Para) -> Para:
    """Return `f` with a skip connection, ``a ↦ f(a) + a``: a copy, `f` on one branch, and a sum.

    Args:
        f: A `Para` morphism whose outputs have the types of its inputs.

    Returns:
        A `Para` morphism with the type and the parameters of `f`.

    Raises:
        CompositionError: ``f.dom`` and ``f.cod`` differ.

    >>> residual(activation("square")).implement((), 3)
    12
    """
    if not isinstance(f, Para):
        raise KindError(f"residual takes a Para morphism, not {short_repr(f)}.")
    if f.dom != f.cod:
        raise CompositionError(
            f"A residual block adds its input to its output, and {f.dom} differs from {f.cod}."
        )
    return Para.copy(f.dom) >> f @ f.dom >> Para.sum(f.dom)


def affine(m: int | Ty, n: int, *, bias: bool = True, init: Initialiser = None) -> Para:
    """Return ``W @ a + b`` along the last axis, as bare boxes that the caller may name."""
    shape, n = array_shape(m, "dense"), as_length(n, "The number of outputs")
    params = R(n, shape[-1])
    if bias:
        params @= R(n)
    layer = Para.from_callable(lambda W, *rest: linear(rest[-1], W, *rest[:-1]), R(*shape), params)
    return with_weight_and_bias(layer, weight_start(init, shape[-1], n))


def lettered(m: int | Ty, n: int, letter: str, init: Initialiser) -> Para:
    """Return `affine` with a subscript on its parameters: W_q and b_q for the letter q."""
    return affine(m, n, init=init).with_param_names(f"W_{letter}", f"b_{letter}")


def with_weight_and_bias(layer: Para, start: Start) -> Para:
    """Name the parameters of `layer` W, drawn from `start`, and b if there is one, at zero."""
    described = [Parameter("W", start), Parameter("b", ZERO)]
    return Para._from_wiring(layer._wiring.with_parameters(described[: len(layer.params)]))


def activated(layer: Para, function: Activation) -> Para:
    """Return `layer` followed by the activation `function`."""
    return layer >> activation(function, layer.cod)


def choose_initialiser(init: Initialiser, function: Activation) -> Initialiser:
    """Return `init`, or He's rule if it is None and the activation is relu or a relative."""
    rectifies = any(function is _BY_NAME[name] or function == name for name in _RECTIFIERS)
    return "he" if init is None and rectifies else init


def array_shape(x: int | Ty, layer: str, least_axes: int = 1, example: str = "R(8)") -> Shape:
    """Return the shape of the one real wire `x` that a layer takes. A number n stands for ``R(n)``.

    A wire with fewer than `least_axes` axes is refused, in a message that names the `layer` and
    shows `example`.
    """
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
    """Return `f` if it is ``x -> x``, or else its scalar formula applied to each entry of `x`."""
    if f.dom == x == f.cod:
        return f
    box = f._wiring.only_box
    if not (isinstance(box, Formula) and f.dom == f.cod == R() and not box.n_params):
        raise CompositionError(
            f"An activation on {x} is a morphism {x} -> {x}, or one formula R() -> R() without "
            f"parameters, unlike {f}."
        )
    return activation(lambda a: Formula(box.name, box.exprs, (a.type,), 0, box.domains)(a), x)
