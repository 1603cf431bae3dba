"""Recurrent layers, as a loop for each direction."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.shared.entrywise import combine
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.operations import split, stack
from catlearn.primitives.scan import scan
from catlearn.primitives.tracer import Tracer

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}

State = list[Tracer]


class _Weights(NamedTuple):
    """One direction of a recurrent layer."""

    recurrence: Tracer
    bias: Tracer | None  # of the recurrence
    peepholes: Tracer | None
    activations: list[str]

    def recur(self, hidden: Tracer, rows: slice = slice(None)) -> Tracer:
        product = contract("bj", "ij", "bi", hidden, self.recurrence[rows])
        return product if self.bias is None else product + self.bias[rows]

    def activate(self, which: int, x: Tracer) -> Tracer:
        return combine(self.activations[which].lower(), x)


def _rnn(cell: _Weights, driven: Tracer, state: State) -> State:
    return [cell.activate(0, driven + cell.recur(state[0]))]


def _gru(cell: _Weights, driven: Tracer, state: State, *, reset_last: bool) -> State:
    (hidden,) = state
    gates, rest = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
    update, reset = split(cell.activate(0, driven[:, gates] + cell.recur(hidden, gates)), 2, 1)
    memory = reset * cell.recur(hidden, rest) if reset_last else cell.recur(reset * hidden, rest)
    return [(1 - update) * cell.activate(1, driven[:, rest] + memory) + update * hidden]


def _lstm(cell: _Weights, driven: Tracer, state: State) -> State:
    hidden, memory = state
    *gates, candidate = split(driven + cell.recur(hidden), 4, 1)

    def gate(k: int, seen: Tracer) -> Tracer:
        if cell.peepholes is None:
            return cell.activate(0, gates[k])
        return cell.activate(0, gates[k] + cell.peepholes.reshape(3, -1)[k] * seen)

    # The gates are stored in the order input, output, forget.
    memory = gate(2, memory) * memory + gate(0, memory) * cell.activate(1, candidate)
    return [gate(1, memory) * cell.activate(2, memory), memory]


Step = Callable[[_Weights, Tracer, State], State]


def _step(node: OnnxNode) -> Step:
    if node.op == "GRU":
        reset_last = bool(node.attribute("linear_before_reset"))
        return lambda *arguments: _gru(*arguments, reset_last=reset_last)
    node.choice("input_forget", 0)
    return _lstm if node.op == "LSTM" else _rnn


def _loop(
    name: str, step: Step, cell: _Weights, state: State, driven: Tracer, backwards: bool
) -> list[Tracer]:
    """The last state, and then h at every step."""
    shared = {key: x for key, x in cell._asdict().items() if isinstance(x, Tracer)}

    def traced(*given: Tracer) -> list[Tracer]:
        own = cell._replace(**dict(zip(shared, given, strict=False)))  # type: ignore[arg-type]
        new = step(own, given[-1], list(given[len(shared) : -1]))
        return [*new, new[0]]

    return scan(traced, list(shared.values()), state, [driven], name, backwards=backwards)


def _activations(node: OnnxNode, directions: int) -> list[list[str]]:
    count = len(_USUAL[node.op])
    names = node.attribute("activations") or _USUAL[node.op] * directions
    require({"Relu", "Sigmoid", "Tanh"}.issuperset(names), "activations")
    return [names[k * count : (k + 1) * count] for k in range(directions)]


@operator(*_GATES)
def recurrent(node: OnnxNode) -> list[Tracer]:
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    batch_first, step = node.choice("layout", 0, 1), _step(node)

    def time_first(x: Tracer) -> Tracer:
        return x.transpose(1, 0, 2) if batch_first else x

    x = time_first(node[0])
    length, batch, _ = x.shape
    width = node.attribute("hidden_size", node.shape(2)[-1])
    rows, starts = _GATES[node.op] * width, (5, 6) if node.op == "LSTM" else (5,)
    if node.shape(2) != (len(backwards), rows, width) or node.shape(1)[:2] != node.shape(2)[:2]:
        raise InputError(f"Its weights do not fit a hidden size of {width}, going {direction}.")
    if not length or (node.has(4) and (node.array(4) != length).any()):
        raise UnsupportedError("sequence_lens")

    sequences, finals = [], []
    for k, activations in enumerate(_activations(node, len(backwards))):
        driven, bias = contract("tbj", "ij", "tbi", x, node[1][k]), None
        if node.has(3):
            first, bias = split(node[3][k], 2)
            driven += first
        cell = _Weights(node[2][k], bias, node[7][k] if node.has(7) else None, activations)
        zeros = node.constant(node.out_type.type(0)).broadcast_to((batch, width))
        state = [time_first(node[at])[k] if node.has(at) else zeros for at in starts]
        *state, sequence = _loop(node.op, step, cell, state, driven, backwards[k])
        sequences.append(sequence)
        finals.append(state)
    whole = stack(sequences, 1)
    last = [time_first(stack(parts)) for parts in zip(*finals, strict=True)]
    return [whole.transpose(2, 0, 1, 3) if batch_first else whole, *last]
