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
from catlearn.nn.cells import gru_candidate, gru_step, lstm_step
from catlearn.nn.initialisers import ONE, Initialiser, with_init
from catlearn.nn.layers import Activation, activated, affine, lettered
from catlearn.primitives.layout import Split
from catlearn.primitives.scan import can_loop
from catlearn.primitives.tracer import Tracer


def rnn_cell(m: int, n: int, activation: Activation = "tanh", *, init: Initialiser = None) -> Para:
    """Return a plain recurrent cell, from a state h and an input x to the next h.

    The next h is ``activation(W @ [h, x] + b)``.

    Args:
        m: The width of the input.
        n: The width of the state.
        activation: The activation, as for `dense`.
        init: How the weights start, as for `dense`.

    Returns:
        A morphism ``R(n) @ R(m) -> R(n)``.
    """
    m, n = _read_widths(m, n)
    step = activated(affine(n + m, n, init=init).named("dense"), activation)
    return (Para.concatenate(n, m) >> step).named("RNN cell")


def lstm_cell(m: int, n: int, *, init: Initialiser = None) -> Para:
    """Return an LSTM cell, from a state h, a memory c and an input x to the next h and c.

    Each gate is a dense layer on ``[h, x]``. The forget gate's bias starts at 1, so that the cell
    begins by remembering.

    Args:
        m: The width of the input.
        n: The width of the state, and of the memory.
        init: How the weights start, as for `dense`.

    Returns:
        A morphism ``R(n) @ R(n) @ R(m) -> R(n) @ R(n)``.
    """
    m, n = _read_widths(m, n)

    def gate(name: str, letter: str, activation: str = "sigmoid") -> Para:
        return activated(lettered(n + m, n, letter, init), activation).named(name)

    def step(h: Tracer, c: Tracer, x: Tracer) -> tuple[Tracer, Tracer]:
        both = ops.concatenate([h, x])
        return lstm_step(
            c,
            forget_gate=lambda _: gate("forget gate", "f")(both),
            input_gate=lambda _: gate("input gate", "i")(both),
            candidate=lambda: gate("candidate", "c", "tanh")(both),
            output_gate=lambda _: gate("output gate", "o")(both),
        )

    return with_init(Para.from_callable(step, R(n) @ R(n) @ R(m), name="LSTM cell"), b_f=ONE)


def gru_cell(m: int, n: int, *, init: Initialiser = None) -> Para:
    """Return a GRU cell, from a state h and an input x to the next h, as in PyTorch's GRU.

    The gates r and z are dense layers on ``[h, x]``. The candidate is ``tanh(W_x @ x + b_x + r *
    (W_h @ h + b_h))``, and the next h is ``(1 - z) * candidate + z * h``.

    Args:
        m: The width of the input.
        n: The width of the state.
        init: How the weights start, as for `dense`.

    Returns:
        A morphism ``R(n) @ R(m) -> R(n)``.
    """
    m, n = _read_widths(m, n)

    def gate(name: str, letter: str) -> Para:
        return activated(lettered(n + m, n, letter, init), "sigmoid").named(name)

    def candidate(r: Tracer, h: Tracer, x: Tracer) -> Tracer:
        return gru_candidate(lettered(m, n, "x", init)(x), lettered(n, n, "h", init)(h), r)

    def step(h: Tracer, x: Tracer) -> Tracer:
        both = ops.concatenate([h, x])
        r, z = gate("reset gate", "r")(both), gate("update gate", "z")(both)
        new = Para.from_callable(candidate, R(n) @ R(n) @ R(m), name="candidate")(r, h, x)
        return gru_step(h, z, lambda: new)

    return Para.from_callable(step, R(n) @ R(m), name="GRU cell")


def unroll(cell: Para, steps: int, *, every_step: bool = False) -> Para:
    """Return a chain of copies of a cell, which share its parameters.

    Args:
        cell: A morphism ``state @ inputs -> state``.
        steps: The number of copies.
        every_step: Whether the outputs are the first wire of the state after each step, instead of
            the last state.

    Returns:
        A morphism ``state @ inputs ** steps -> state``, or with `every_step` one that has an output
            for each step.

    Raises:
        CompositionError: The cell's inputs do not begin with its outputs.
        LimitError: The unrolled diagram would have too many boxes.
    """
    state, inputs = map(wires_of, _split_domain(cell))
    wiring, builder = cell._wiring, Builder()
    check_size(read_whole_number(steps, "The number of steps", 1) * max(wiring.size, 1))
    params, carried, shown = builder.parameters_of(wiring), builder.inputs(state), []
    for _ in range(steps):
        carried = builder.inline(wiring, params + carried + builder.inputs(inputs))
        shown.append(carried[0])
    return Para._from_wiring(builder.finish(shown if every_step else carried))


def recurrent(cell: Para, steps: Any, *, every_step: bool = False) -> Para:
    """Return a layer that runs a cell over the rows of its input, from a state of zeros.

    >>> layer = recurrent(lstm_cell(3, 8), 10)
    >>> layer.dom, layer.cod
    (R(10, 3), R(8))

    Args:
        cell: A morphism ``state @ R(m) -> state``. The first wire of its state is h, of type
            ``R(n)``.
        steps: The number of rows.
        every_step: Whether to return h after every step, instead of after the last.

    Returns:
        A morphism ``R(steps, m) -> R(n)``, or ``R(steps, m) -> R(steps, n)`` with `every_step`.

    Raises:
        CompositionError: The cell's inputs are not its state followed by one more wire.
    """
    state, inputs = _split_domain(cell)
    if len(inputs) != 1:
        raise CompositionError(
            f"recurrent needs a cell with one input beside its state, not {inputs}. Use nn.unroll."
        )
    if can_loop(expose_noise(cell._wiring).wiring):
        return _run_in_loop(cell, steps, state, every_step)
    return _run_unrolled(cell, steps, state, inputs, every_step)


def _run_in_loop(cell: Para, steps: Any, state: Ty, every_step: bool) -> Para:
    """Build `recurrent` around a single loop box."""
    h, others = state[0], state[1:]
    if every_step:
        emit_h = Para.copy(h) @ others >> h @ Para.swap(h, others)
        loop = (cell >> emit_h).scan(steps, state)
        pick = Para.discard(state) @ loop.cod[-1]
    else:
        loop = cell.scan(steps, state)
        pick = h @ Para.discard(others)
    return Para.zero(state) @ loop.dom[-1] >> loop >> pick


def _run_unrolled(cell: Para, steps: Any, state: Ty, inputs: Ty, every_step: bool) -> Para:
    """Build `recurrent` from copies of a cell that a loop box cannot hold."""
    unrolled = unroll(cell, steps, every_step=every_step)
    rows = Split(wires_of(inputs) * steps, 0, len(inputs.shape) + 1)
    split = Para.from_callable(lambda a: a.apply(rows, [a]), ty_of(rows.sources))
    pick = Para.from_callable(lambda *hs: ops.stack(hs) if every_step else hs[0], unrolled.cod)
    return Para.zero(state) @ split >> unrolled >> pick


def _read_widths(m: int, n: int) -> tuple[int, int]:
    return as_length(m, "The width of the input"), as_length(n, "The width of the state")


def _split_domain(cell: Para) -> tuple[Ty, Ty]:
    """Return the types of a cell's state and of its other inputs."""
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
