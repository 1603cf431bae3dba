"""Attention and transformer blocks, on one wire ``R(length, width)`` with a row for each token.

>>> multi_head_attention(R(5, 8), heads=2, causal=True).param_names
('W_q', 'b_q', 'W_k', 'b_k', 'W_v', 'b_v', 'W_o', 'b_o')
"""

from __future__ import annotations

import string

import sympy as sp

from catlearn.categories.para import Para
from catlearn.diagram.dims import as_length, divide_length, is_multiple
from catlearn.diagram.objects import R, Shape, Ty
from catlearn.errors import InputError
from catlearn.nn.initialisers import Initialiser, normal, weight_start, with_starts
from catlearn.nn.layers import Activation, array_shape, dense, layer_norm, lettered, residual
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.convolution import causal_mask
from catlearn.primitives.numpy_api.operations import softmax
from catlearn.primitives.tracer import Tracer

_SEQUENCE = "R(length, width)"


def attention(
    queries: Ty, keys: Ty | None = None, values: Ty | None = None, *, causal: bool = False
) -> Para:
    """Return scaled dot-product attention, ``softmax(Q Kᵀ / √d) V``, on three wires.

    Any axes before the last two are heads, and must agree on the three wires.

    Args:
        queries: The wire of Q, ``R(m, d)``.
        keys: The wire of K, ``R(n, d)``. By default it is that of `queries`.
        values: The wire of V, ``R(n, e)``. By default it is that of `keys`.
        causal: Whether query i sees only the keys up to i.

    Returns:
        A `Para` morphism ``queries @ keys @ values -> R(m, e)``, without parameters.

    Raises:
        InputError: The three shapes do not fit, or n or d is 0.

    >>> attention(R(3, 8), R(5, 8), R(5, 2)).cod
    R(3, 2)
    """
    keys = queries if keys is None else keys
    values = keys if values is None else values
    q, k, v = (array_shape(x, "attention", 2, _SEQUENCE) for x in (queries, keys, values))
    if q[:-2] != k[:-2] or q[-1] != k[-1] or k[:-1] != v[:-1] or 0 in k[-2:]:
        raise InputError(
            "Attention takes queries R(m, d), keys R(n, d) and values R(n, e), with n and d at "
            f"least 1, not {queries}, {keys} and {values}."
        )
    heads = string.ascii_uppercase[: len(q) - 2]

    def attend(Q: Tracer, K: Tracer, V: Tracer) -> Tracer:
        scores = contract(heads + "id", heads + "jd", heads + "ij", Q, K)
        scores = scores.formula("scale", lambda score: score / sp.sqrt(q[-1]), scores)
        if causal:
            scores = Para.from_callable(causal_mask, R(*scores.shape), name="mask")(scores)
        return softmax(scores) @ V

    return Para.from_callable(attend, queries @ keys @ values, name="attention")


def multi_head_attention(
    x: Ty,
    heads: int = 1,
    *,
    memory: Ty | None = None,
    causal: bool = False,
    init: Initialiser = None,
) -> Para:
    """Return multi-head attention on the sequence `x`, with its four dense layers.

    Three dense layers make the queries, keys and values. Each head attends with its own slice of
    them, and the fourth layer mixes the heads' results.

    Args:
        x: The input wire, ``R(length, width)``.
        heads: The number of heads, which must divide the width.
        memory: The wire of a second sequence that gives the keys and values, for cross-attention.
            By default they come from `x`.
        causal: Whether position i sees only the positions up to i.
        init: How the weights are first drawn, as in `dense`.

    Returns:
        A `Para` morphism ``x -> x``, or ``x @ memory -> x``. Its parameters are W_q, b_q, W_k, b_k,
        W_v, b_v, W_o and b_o.

    Raises:
        InputError: A wire is not one sequence, or `heads` does not divide the width.
    """
    length, width = _sequence_shape(x, "multi_head_attention")
    source = x if memory is None else memory
    source_length, _ = _sequence_shape(source, "multi_head_attention")
    if not is_multiple(width, as_length(heads, "The number of heads", 1)):
        raise InputError(f"A width of {width} cannot be shared equally among {heads} heads.")

    def projection(name: str, wire: Ty) -> Para:
        return lettered(wire, width, name[0], init).named(name)

    copies = Para.copy(x, 3) if memory is None else x @ Para.copy(memory)
    projections = projection("query", x) @ projection("key", source) @ projection("value", source)
    if heads == 1:
        attend = attention(x, R(source_length, width), causal=causal)
    else:
        head_width = divide_length(width, heads)
        queries = _split_heads(length, heads, head_width)
        keys = _split_heads(source_length, heads, head_width)
        join_heads = Para.from_callable(
            lambda a: a.transpose(1, 0, 2).reshape(length, width), queries.cod, name="join heads"
        )
        attend = (
            queries @ keys @ keys >> attention(queries.cod, keys.cod, causal=causal) >> join_heads
        )
    return (copies >> projections >> attend >> projection("output", x)).named(
        "multi-head attention"
    )


def transformer_block(
    x: Ty,
    heads: int = 1,
    hidden: int | None = None,
    activation: Activation = "gelu",
    *,
    causal: bool = False,
    norm_first: bool = True,
    init: Initialiser = None,
) -> Para:
    """Return self-attention and then a feed-forward net, each with a layer norm and a residual.

    Args:
        x: The input wire, ``R(length, width)``.
        heads: The number of attention heads, which must divide the width.
        hidden: The width inside the feed-forward net. By default it is four times that of `x`.
        activation: The activation inside the feed-forward net. A name such as "tanh", a function or
            a morphism, as `nn.activation` takes them.
        causal: Whether position i sees only the positions up to i.
        norm_first: Whether each part is ``a + f(norm(a))``, as in GPT-2, or ``norm(a + f(a))``.
        init: How the weights are first drawn, as in `dense`.

    Returns:
        A `Para` morphism ``x -> x``.

    Raises:
        InputError: `x` is not one sequence, or `heads` does not divide the width.

    >>> block = transformer_block(R(5, 8), heads=2)
    >>> block.cod, len(block.params)
    (R(5, 8), 16)
    """
    length, width = _sequence_shape(x, "transformer_block")
    hidden = 4 * width if hidden is None else as_length(hidden, "The hidden width", 1)
    feed = dense(x, hidden, activation, init=init) >> dense(R(length, hidden), width, init=init)
    attend = multi_head_attention(x, heads, causal=causal, init=init)
    feed = feed.named("feed forward")
    norm = layer_norm(x)
    if norm_first:
        first, second = residual(norm >> attend), residual(norm >> feed)
    else:
        first, second = residual(attend) >> norm, residual(feed) >> norm
    return (first >> second).named("transformer block")


def positional_embedding(x: Ty, *, init: Initialiser = None) -> Para:
    """Return the layer that adds a learnt vector to each position of a sequence.

    Args:
        x: The input wire, ``R(length, width)``.
        init: How the vectors are first drawn, as in `dense`. By default it is ``nn.normal(1)``.

    Returns:
        A `Para` morphism ``x -> x``. The vectors are the rows of its parameter,
        ``P: R(length, width)``.

    Raises:
        InputError: `x` is not one sequence.
    """
    length, width = _sequence_shape(x, "positional_embedding")
    start = normal(1) if init is None else weight_start(init, width, length)
    return with_starts(Para.from_callable(lambda P, a: a + P, x, x), start).named("positions")


def _sequence_shape(x: Ty, layer: str) -> Shape:
    """Return the length and the width of the sequence `x`. A refusal names the `layer`."""
    shape = array_shape(x, layer, 2, _SEQUENCE)
    if len(shape) > 2:
        raise InputError(f"{layer} works on one sequence, {_SEQUENCE}, not on {x}.")
    return shape


def _split_heads(length: int, heads: int, size: int) -> Para:
    """Return the block ``R(length, heads * size) -> R(heads, length, size)``."""
    return Para.from_callable(
        lambda a: a.reshape(length, heads, size).transpose(1, 0, 2),
        R(length, heads * size),
        name="split heads",
    )
