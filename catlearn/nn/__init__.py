"""Layers and networks, as morphisms of `Para`.

Layers compose with ``>>`` and ``@``. A layer works on one example, and `train` does the batching.
Wires have fixed shapes, so most layers take their input wire first: ``net.cod`` is the wire so far.
A layer holds no weights. ``net.init(seed)`` draws them, and ``net.implement(p, a)`` uses them.

>>> from catlearn import R, nn
>>> net = nn.conv2d(R(1, 8, 8), 4, 3, "relu")
>>> net >>= nn.flatten(net.cod)
>>> net >>= nn.dense(net.cod, 10)
>>> net.cod, net.param_names
(R(10), ('W_1', 'b_1', 'W_2', 'b_2'))
"""

from catlearn.nn.images import avg_pool, conv1d, conv2d, global_avg_pool, max_pool
from catlearn.nn.initialisers import constant, normal, uniform, with_init
from catlearn.nn.layers import (
    activation,
    dense,
    embedding,
    flatten,
    layer_norm,
    mlp,
    reshape,
    residual,
)
from catlearn.nn.neurons import NNet, bias, scale
from catlearn.nn.recurrence import gru_cell, lstm_cell, recurrent, rnn_cell, unroll
from catlearn.nn.stochastic import batch_norm, dropout, in_training, noise
from catlearn.nn.transformers import (
    attention,
    multi_head_attention,
    positional_embedding,
    transformer_block,
)

__all__ = [
    "NNet",
    "activation",
    "attention",
    "avg_pool",
    "batch_norm",
    "bias",
    "constant",
    "conv1d",
    "conv2d",
    "dense",
    "dropout",
    "embedding",
    "flatten",
    "global_avg_pool",
    "gru_cell",
    "in_training",
    "layer_norm",
    "lstm_cell",
    "max_pool",
    "mlp",
    "multi_head_attention",
    "noise",
    "normal",
    "positional_embedding",
    "recurrent",
    "reshape",
    "residual",
    "rnn_cell",
    "scale",
    "transformer_block",
    "uniform",
    "unroll",
    "with_init",
]
