"""Rules for RNN, GRU and LSTM: a loop for each layer and direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from catlearn.interop.torch.operations.rules import RULES, Call
from catlearn.nn import cells
from catlearn.primitives.noise import dropout
from catlearn.primitives.numpy_api.convolution import linear
from catlearn.primitives.numpy_api.operations import concatenate, split, stack
from catlearn.primitives.scan import scan
from catlearn.primitives.tracer import Tracer

# A cell takes the affine map of x, the affine map of h, and the state. It returns the next state.
Cell = Callable[..., list[Tracer]]


def _rnn(activation: str, from_x: Tracer, from_h: Tracer, h: Tracer) -> list[Tracer]:
    return [cells.rnn_step(from_x, from_h, activation)]


def _gru(from_x: Tracer, from_h: Tracer, h: Tracer) -> list[Tracer]:
    reset_x, update_x, new_x = split(from_x, 3, 1)
    reset_h, update_h, new_h = split(from_h, 3, 1)
    reset = cells.activate("sigmoid", reset_x + reset_h)
    update = cells.activate("sigmoid", update_x + update_h)
    return [cells.gru_step(h, update, lambda: cells.gru_candidate(new_x, new_h, reset))]


def _lstm(from_x: Tracer, from_h: Tracer, h: Tracer, c: Tracer) -> list[Tracer]:
    i, f, g, o = split(from_x + from_h, 4, 1)
    h, c = cells.lstm_step(
        c,
        forget_gate=lambda _: cells.activate("sigmoid", f),
        input_gate=lambda _: cells.activate("sigmoid", i),
        candidate=lambda: cells.activate("tanh", g),
        output_gate=lambda _: cells.activate("sigmoid", o),
    )
    return [h, c]


def _stack_layers(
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
    """Build a stack of recurrent layers. Return its outputs, and then each part of its last state.

    The arguments after `call` are ATen's. For each layer and direction, `weights` lists the
    matrices for x and for h, then their biases if there are any, then an LSTM's projection if it
    has one.
    """
    starts = [starts] if isinstance(starts, Tracer) else starts
    directions = 2 if bidirectional else 1
    n_weights = len(weights) // (n_layers * directions)

    def step(*given: Tracer) -> list[Tracer]:
        weight_x, weight_h, *rest = given[:n_weights]
        *state, row = given[n_weights:]
        bias_x, bias_h = rest[:2] if has_biases else [None, None]
        new = cell(linear(row, weight_x, bias_x), linear(state[0], weight_h, bias_h), *state)
        if n_weights % 2:  # an LSTM's projection
            new[0] = linear(new[0], rest[-1])
        return [*new, new[0]]

    x = x.transpose(1, 0, 2) if batch_first else x
    finals = []
    for layer in range(n_layers):
        if layer and training and rate:
            with call.block("dropout"):
                x = dropout(x, rate)
        sequences = []
        for k in range(layer * directions, (layer + 1) * directions):
            own, state = (
                weights[k * n_weights : (k + 1) * n_weights],
                [start[k] for start in starts],
            )
            *last, sequence = scan(step, own, state, [x], name, backwards=bool(k % directions))
            finals.append(last)
            sequences.append(sequence)
        x = concatenate(sequences, 2) if bidirectional else sequences[0]
    x = x.transpose(1, 0, 2) if batch_first else x
    return [x, *map(stack, zip(*finals, strict=True))]


RULES["rnn_tanh.input"] = partial(_stack_layers, "RNN", partial(_rnn, "tanh"))
RULES["rnn_relu.input"] = partial(_stack_layers, "RNN", partial(_rnn, "relu"))
RULES["gru.input"] = partial(_stack_layers, "GRU", _gru)
RULES["lstm.input"] = partial(_stack_layers, "LSTM", _lstm)
