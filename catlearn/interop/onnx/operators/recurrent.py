"""Recurrent layers, as a loop for each direction."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.nn import cells
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.operations import split, stack
from catlearn.primitives.scan import scan
from catlearn.primitives.tracer import Tracer

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}

State = list[Tracer]


class _Weights(NamedTuple):
    """What the loop of one direction of a layer uses: its weights and activations."""

    recurrence: Tracer
    bias: Tracer | None  # of the recurrence
    peepholes: Tracer | None
    activations: list[str]

    def map_h(self, h: Tracer, rows: slice = slice(None)) -> Tracer:
        """Return these rows of the affine map of `h`."""
        product = contract("bj", "ij", "bi", h, self.recurrence[rows])
        return product if self.bias is None else product + self.bias[rows]


def _rnn(weights: _Weights, from_x: Tracer, state: State) -> State:
    (h,) = state
    return [cells.rnn_step(from_x, weights.map_h(h), weights.activations[0])]


def _gru(weights: _Weights, from_x: Tracer, state: State, *, linear_before_reset: bool) -> State:
    (h,) = state
    of_gates, of_candidate = weights.activations
    gate_rows, other_rows = slice(2 * h.shape[1]), slice(2 * h.shape[1], None)
    gates = cells.activate(of_gates, from_x[:, gate_rows] + weights.map_h(h, gate_rows))
    update, reset = split(gates, 2, 1)
    # ONNX has two places for the reset gate. After either, the candidate is a plain RNN's step.
    if linear_before_reset:
        from_h = reset * weights.map_h(h, other_rows)
    else:
        from_h = weights.map_h(reset * h, other_rows)

    def candidate() -> Tracer:
        return cells.rnn_step(from_x[:, other_rows], from_h, of_candidate)

    return [cells.gru_step(h, update, candidate)]


def _lstm(weights: _Weights, from_x: Tracer, state: State) -> State:
    h, c = state
    of_gates, of_candidate, of_memory = weights.activations
    *gates, candidate = split(from_x + weights.map_h(h), 4, 1)

    def gate(k: int, memory: Tracer) -> Tracer:
        if weights.peepholes is None:
            return cells.activate(of_gates, gates[k])
        return cells.activate(of_gates, gates[k] + weights.peepholes.reshape(3, -1)[k] * memory)

    h, c = cells.lstm_step(
        c,
        input_gate=partial(gate, 0),
        output_gate=partial(gate, 1),
        forget_gate=partial(gate, 2),
        candidate=lambda: cells.activate(of_candidate, candidate),
        activation=of_memory,
    )
    return [h, c]


Step = Callable[[_Weights, Tracer, State], State]


def _choose_step(node: OnnxNode) -> Step:
    if node.op == "GRU":
        return partial(_gru, linear_before_reset=bool(node.attribute("linear_before_reset")))
    node.choice("input_forget", 0)
    return _lstm if node.op == "LSTM" else _rnn


def _loop(
    name: str, step: Step, weights: _Weights, state: State, from_x: Tracer, backwards: bool
) -> list[Tracer]:
    """Run `step` over the rows of `from_x`. Return the last state, and then h at every step."""
    shared = {key: x for key, x in weights._asdict().items() if isinstance(x, Tracer)}

    def traced(*given: Tracer) -> list[Tracer]:
        own = weights._replace(**dict(zip(shared, given, strict=False)))  # type: ignore[arg-type]
        new = step(own, given[-1], list(given[len(shared) : -1]))
        return [*new, new[0]]

    return scan(traced, list(shared.values()), state, [from_x], name, backwards=backwards)


def _read_activations(node: OnnxNode, directions: int) -> list[list[str]]:
    """Return the names of the activations of each direction, as the catalogue spells them."""
    count = len(_DEFAULT_ACTIVATIONS[node.op])
    names = node.attribute("activations") or _DEFAULT_ACTIVATIONS[node.op] * directions
    require({"Relu", "Sigmoid", "Tanh"}.issuperset(names), "activations")
    if len(names) < count * directions:
        raise InputError(f"It needs {count * directions} activations, and lists {len(names)}.")
    names = [name.lower() for name in names]
    return [names[k * count : (k + 1) * count] for k in range(directions)]


@operator(*_GATES)
def recurrent(node: OnnxNode) -> list[Tracer]:
    """Build an RNN, GRU or LSTM layer. Return h at every step, and then the last state.

    The inputs are numbered: 0 the sequence, 1 and 2 the matrices for x and for h, 3 their biases, 4
    the sequence lengths, 5 and 6 the initial h and c, and 7 the peepholes.
    """
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    batch_first, step = node.choice("layout", 0, 1), _choose_step(node)

    def time_first(x: Tracer) -> Tracer:
        return x.transpose(1, 0, 2) if batch_first else x

    x = time_first(node[0])
    length, batch, _ = x.shape
    width = node.attribute("hidden_size", node.shape(2)[-1])
    rows = _GATES[node.op] * width
    starts = (5, 6) if node.op == "LSTM" else (5,)
    if node.shape(2) != (len(backwards), rows, width) or node.shape(1)[:2] != node.shape(2)[:2]:
        raise InputError(f"Its weights do not fit a hidden size of {width}, going {direction}.")
    if not length or (node.has(4) and (node.array(4) != length).any()):
        raise UnsupportedError("sequence_lens")

    sequences, finals = [], []
    for k, activations in enumerate(_read_activations(node, len(backwards))):
        from_x, bias = contract("tbj", "ij", "tbi", x, node[1][k]), None
        if node.has(3):
            bias_x, bias = split(node[3][k], 2)
            from_x += bias_x
        weights = _Weights(node[2][k], bias, node[7][k] if node.has(7) else None, activations)
        zeros = node.constant(node.out_type.type(0)).broadcast_to((batch, width))
        state = [time_first(node[at])[k] if node.has(at) else zeros for at in starts]
        *state, sequence = _loop(node.op, step, weights, state, from_x, backwards[k])
        sequences.append(sequence)
        finals.append(state)
    whole = stack(sequences, 1)
    last = [time_first(stack(parts)) for parts in zip(*finals, strict=True)]
    return [whole.transpose(2, 0, 1, 3) if batch_first else whole, *last]
