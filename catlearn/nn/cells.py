"""The equations of the RNN, GRU and LSTM cells, as functions of tracers.

The layers of `catlearn.nn` and the importers for PyTorch and ONNX each store a cell's weights in
their own way. So they apply the weights themselves, and these functions say how the results
combine. Throughout, x is the input, h the hidden state and c an LSTM's memory.
"""

from __future__ import annotations

from collections.abc import Callable

from catlearn.primitives.tracer import Tracer


def activate(name: str, x: Tracer) -> Tracer:
    """Apply the scalar function of this name, such as "sigmoid", to each entry of `x`."""
    return x.combine(name, x)


def rnn_step(from_x: Tracer, from_h: Tracer, activation: str = "tanh") -> Tracer:
    """Return an RNN's next h, given the affine maps of x and of h."""
    return activate(activation, from_x + from_h)


def gru_candidate(from_x: Tracer, from_h: Tracer, reset: Tracer) -> Tracer:
    """Return a GRU's candidate for h, given the affine maps of x and of h, and the reset gate."""
    return rnn_step(from_x, reset * from_h)


def gru_step(h: Tracer, update: Tracer, candidate: Callable[[], Tracer]) -> Tracer:
    """Return a GRU's next h: the share `update` of the old h, and the rest from the candidate.

    The candidate is a function for the same reason as the gates of `lstm_step`.
    """
    return (1 - update) * candidate() + update * h


def lstm_step(
    c: Tracer,
    *,
    forget_gate: Callable[[Tracer], Tracer],
    input_gate: Callable[[Tracer], Tracer],
    candidate: Callable[[], Tracer],
    output_gate: Callable[[Tracer], Tracer],
    activation: str = "tanh",
) -> tuple[Tracer, Tracer]:
    """Return an LSTM's next h and next c.

    The gates and the candidate are functions that return their activated values, so that each is
    traced where the equations use it. That order decides the paths of the boxes, and the picture.
    A gate is passed the memory, which only peephole connections read: the old one for the forget
    and input gates, and the new one for the output gate.
    """
    c = forget_gate(c) * c + input_gate(c) * candidate()
    return output_gate(c) * activate(activation, c), c
