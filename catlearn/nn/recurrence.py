"""Recurrent cells, run in a loop or unrolled with tied weights.

A cell is any morphism ``state @ inputs -> state``.

>>> unrolled = unroll(rnn_cell(2, 5), 3)
>>> unrolled.dom, unrolled.cod, unrolled.param_names
(R(5) @ R(2) ** 3, R(5), ('W', 'b'))
"""

from __future__ import annotations

from typing import Any

from catlearn import ops
from catlearn.build.train_mode import expose_noise
from catlearn.categories.para import Para
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import as_length
from catlearn.diagram.objects import R, Ty, ty_of, wires_of
from catlearn.diagram.wiring import check_size
from catlearn.errors import CompositionError, KindError, read_whole_number, short_repr
from catlearn.nn.initialisers import ONE, Initialiser, with_init
from catlearn.nn.layers import Activation, activated, affine, lettered
from catlearn.primitives.layout import Split
from catlearn.primitives.scan import can_loop
from catlearn.primitives.tracer import Tracer


def rnn_cell(m: int, n: int, activation: Activation = "tanh", *, init: Initialiser = None) -> Para:
    """``R(n) @ R(m) -> R(n)``: from a state h and an input x to ``activation(W @ [h, x] + b)``."""
    m, n = _sizes(m, n)
    step = activated(affine(n + m, n, init=init).named("dense"), activation)
    return (Para.concatenate(n, m) >> step).named("RNN cell")


def lstm_cell(m: int, n: int, *, init: Initialiser = None) -> Para:
    """``R(n) @ R(n) @ R(m) -> R(n) @ R(n)``: from h, the memory c and an input x to the next h, c.

    Each gate is a dense layer on ``[h, x]``. The forget gate's bias starts at 1, so that the cell
    begins by remembering.
    """
    m, n = _sizes(m, n)

    def gate(name: str, letter: str, activation: str = "sigmoid") -> Para:
        return activated(lettered(n + m, n, letter, init), activation).named(name)

    def step(h: Tracer, c: Tracer, x: Tracer) -> tuple[Tracer, Tracer]:
        both = ops.concatenate([h, x])
        kept = gate("forget gate", "f")(both) * c
        c = kept + gate("input gate", "i")(both) * gate("candidate", "c", "tanh")(both)
        return gate("output gate", "o")(both) * ops.tanh(c), c

    return with_init(Para.from_callable(step, R(n) @ R(n) @ R(m), name="LSTM cell"), b_f=ONE)


def gru_cell(m: int, n: int, *, init: Initialiser = None) -> Para:
    """``R(n) @ R(m) -> R(n)``: from h and an input x to the next h, as in PyTorch's GRU.

    The gates r and z are dense layers on ``[h, x]``. The candidate is
    ``tanh(W_x @ x + b_x + r * (W_h @ h + b_h))``, and z keeps its share of the old h.
    """
    m, n = _sizes(m, n)

    def gate(name: str, letter: str) -> Para:
        return activated(lettered(n + m, n, letter, init), "sigmoid").named(name)

    def candidate(r: Tracer, h: Tracer, x: Tracer) -> Tracer:
        return ops.tanh(lettered(m, n, "x", init)(x) + r * lettered(n, n, "h", init)(h))

    def step(h: Tracer, x: Tracer) -> Tracer:
        both = ops.concatenate([h, x])
        r, z = gate("reset gate", "r")(both), gate("update gate", "z")(both)
        new = Para.from_callable(candidate, R(n) @ R(n) @ R(m), name="candidate")(r, h, x)
        return (1 - z) * new + z * h

    return Para.from_callable(step, R(n) @ R(m), name="GRU cell")


def unroll(cell: Para, steps: int, *, every_step: bool = False) -> Para:
    """``state @ inputs ** steps -> state``: so many copies of `cell`, which share its parameters.

    With `every_step`, the outputs are instead the first wire of the state after each step.
    """
    state, inputs = map(wires_of, _state_and_inputs(cell))
    wiring, builder = cell._wiring, Builder()
    check_size(read_whole_number(steps, "The number of steps", 1) * max(wiring.size, 1))
    params, carried, shown = builder.parameters_of(wiring), builder.inputs(state), []
    for _ in range(steps):
        carried = builder.inline(wiring, params + carried + builder.inputs(inputs))
        shown.append(carried[0])
    return Para._from_wiring(builder.finish(shown if every_step else carried))


def recurrent(cell: Para, steps: Any, *, every_step: bool = False) -> Para:
    """``R(steps, m) -> R(n)``: `cell` run over the rows from a state of zeros, giving the last h.

    With `every_step` it gives ``R(steps, n)``, a row for each step.
    """
    state, inputs = _state_and_inputs(cell)
    if len(inputs) != 1:
        raise CompositionError(
            f"recurrent needs a cell with one input beside its state, not {inputs}. Use nn.unroll."
        )
    if can_loop(expose_noise(cell._wiring).wiring):
        first = Para.copy(state[0]) @ state[1:] >> state[0] @ Para.swap(state[0], state[1:])
        loop = (cell >> first if every_step else cell).scan(steps, state)
        dropped = (
            Para.discard(state) @ loop.cod[-1] if every_step else state[0] @ Para.discard(state[1:])
        )
        return Para.zero(state) @ loop.dom[-1] >> loop >> dropped
    unrolled = unroll(cell, steps, every_step=every_step)
    rows = Split(wires_of(inputs) * steps, 0, len(inputs.shape) + 1)
    split = Para.from_callable(lambda a: a.apply(rows, [a]), ty_of(rows.sources))
    pick = Para.from_callable(lambda *hs: ops.stack(hs) if every_step else hs[0], unrolled.cod)
    return Para.zero(state) @ split >> unrolled >> pick


def _sizes(m: int, n: int) -> tuple[int, int]:
    return as_length(m, "The width of the input"), as_length(n, "The width of the state")


def _state_and_inputs(cell: Para) -> tuple[Ty, Ty]:
    if not isinstance(cell, Para):
        raise KindError(
            f"A cell is a Para morphism such as nn.rnn_cell(3, 8), not {short_repr(cell)}."
        )
    width = len(cell.cod)
    if not width or cell.dom[:width] != cell.cod:
        raise CompositionError(
            f"A cell is state @ inputs -> state, and {cell.dom} does not begin with {cell.cod}. "
            "Put the state's wires first."
        )
    return cell.cod, cell.dom[width:]
