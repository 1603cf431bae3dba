"""Rules for RNN, GRU and LSTM: a loop for each layer and direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from catlearn.interop.torch.operations.rules import RULES, Call
from catlearn.primitives.noise import dropout
from catlearn.primitives.numpy_api.convolution import linear
from catlearn.primitives.numpy_api.operations import concatenate, split, stack
from catlearn.primitives.scan import scan
from catlearn.primitives.tracer import Tracer

# From what the input gives the gates, what h gives them, and the state, to the next state.
Cell = Callable[..., list[Tracer]]


def _rnn(activation: str, driven: Tracer, recalled: Tracer, h: Tracer) -> list[Tracer]:
    return [h.combine(activation, driven + recalled)]


def _gru(driven: Tracer, recalled: Tracer, h: Tracer) -> list[Tracer]:
    (r, z, new), (old_r, old_z, old) = split(driven, 3, 1), split(recalled, 3, 1)
    reset, update = h.combine("sigmoid", r + old_r), h.combine("sigmoid", z + old_z)
    return [(1 - update) * (new + reset * old).tanh() + update * h]


def _lstm(driven: Tracer, recalled: Tracer, h: Tracer, c: Tracer) -> list[Tracer]:
    i, f, g, o = split(driven + recalled, 4, 1)
    c = h.combine("sigmoid", f) * c + h.combine("sigmoid", i) * g.tanh()
    return [h.combine("sigmoid", o) * c.tanh(), c]


def _layers(
    name: str,
    cell: Cell,
    call: Call,
    x: Tracer,
    starts: Tracer | Sequence[Tracer],
    weights: Sequence[Tracer],
    has_biases: bool,
    n_layers: int,
    rate: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tracer]:
    starts = [starts] if isinstance(starts, Tracer) else starts
    directions = 2 if bidirectional else 1
    count = len(weights) // (n_layers * directions)

    def step(*given: Tracer) -> list[Tracer]:
        (from_x, from_h, *rest), (*state, row) = given[:count], given[count:]
        biases = rest[:2] if has_biases else [None, None]
        new = cell(linear(row, from_x, biases[0]), linear(state[0], from_h, biases[1]), *state)
        if count % 2:  # an LSTM's projection
            new[0] = linear(new[0], rest[-1])
        return [*new, new[0]]

    x = x.transpose(1, 0, 2) if batch_first else x
    finals = []
    for layer in range(n_layers):
        if layer and training and rate:
            with call.block("dropout"):
                x = dropout(x, rate)
        both = []
        for k in range(layer * directions, (layer + 1) * directions):
            own, state = weights[k * count : (k + 1) * count], [start[k] for start in starts]
            *last, sequence = scan(step, own, state, [x], name, backwards=bool(k % directions))
            finals.append(last)
            both.append(sequence)
        x = concatenate(both, 2) if bidirectional else both[0]
    x = x.transpose(1, 0, 2) if batch_first else x
    return [x, *map(stack, zip(*finals, strict=True))]


RULES["rnn_tanh.input"] = partial(_layers, "RNN", partial(_rnn, "tanh"))
RULES["rnn_relu.input"] = partial(_layers, "RNN", partial(_rnn, "relu"))
RULES["gru.input"] = partial(_layers, "GRU", _gru)
RULES["lstm.input"] = partial(_layers, "LSTM", _lstm)
