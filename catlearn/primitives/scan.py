"""A loop as one box: a cell ``S @ A -> S @ B`` run along the first axis of its inputs.

    (s₁, b₁) = cell(p, s₀, a₁),  …,  (sₙ, bₙ) = cell(p, sₙ₋₁, aₙ)

Its reverse derivative is backpropagation through time. Only the change of the state has to go back
step by step. Once that is known for every step, the rest is the cell's own derivative on a batch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Annotated, Any, TypeVar, final

import numpy as np

from catlearn.data.arrays import Array, exact_array
from catlearn.diagram.boxes import Box, Count
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import Length, as_length
from catlearn.diagram.equality import canonical_form
from catlearn.diagram.objects import Wire, Wires, check_fixed, format_wires
from catlearn.diagram.two_way import PlainWiring
from catlearn.diagram.wiring import Block, Loop, Parameter, Wiring, check_size
from catlearn.errors import CompositionError, InputError
from catlearn.primitives.autodiff import Tape, vectorise_wiring
from catlearn.primitives.base import (
    Changes,
    Emitter,
    Primitive,
    all_mapped,
    as_primitive,
    batch_size,
    fill_with_zeros,
)
from catlearn.primitives.formula import check_digits
from catlearn.primitives.layout import Split, concatenate
from catlearn.primitives.tracer import Tracer, finish, inline, tracers

T = TypeVar("T")
Steps = Annotated[Any, "a length"]


@final
class Scan(Primitive, Loop, kind="scan"):
    """A loop that runs `cell` for `steps` steps.

    The cell's parameters are shared by all steps. Its first `n_state` inputs and outputs are the
    state, which each step hands to the next. Each of its other inputs and outputs is one row of a
    *sequence*, an array with a first axis of steps.

    Going `backwards`, the loop starts at the last row. Row k of an output still belongs to row k.
    """

    role = "loop"

    def __init__(
        self, cell: PlainWiring, steps: Steps, n_state: Count, backwards: bool = False
    ) -> None:
        self.cell, self.n_state, self.backwards = cell, n_state, backwards
        self.steps = as_length(steps, "The number of steps", 1)
        state, inputs = cell.input_types[:n_state], cell.input_types[n_state:]
        if len(state) < n_state or cell.target_types[:n_state] != state:
            raise CompositionError(
                "A cell is state @ inputs -> state @ outputs, and "
                f"{format_wires(cell.input_types)} -> {format_wires(cell.target_types)} does not "
                "begin with the state on both sides."
            )
        if not can_loop(cell):
            raise InputError(
                "A loop runs on wires of R and Z, and holds no running statistics. For bits, "
                "abstract wires or a batch norm, use nn.unroll."
            )
        sources = cell.param_types + state + self._stacked(inputs)
        targets = state + self._stacked(cell.target_types[n_state:])
        working = [step.box for step in cell.steps if step.box.role not in ("copy", "discard")]
        name = working[0].name if len(working) == 1 else "scan"
        super().__init__(name, sources, targets, cell.n_params)

    @property
    def definition(self) -> Hashable:
        return canonical_form(self.cell), self.steps, self.n_state, self.backwards

    def _identity(self) -> Hashable:
        return Scan, self.definition  # its name is only a caption

    @property
    def multiplications(self) -> int:
        boxes = (step.box for step in self.cell.flat.steps)
        work = sum(box.multiplications for box in boxes if isinstance(box, Primitive))
        return self.steps * (work + sum(wire.size for wire in self.cell.flat.types))

    def around(self, cell: Wiring) -> Scan:
        """Return the same loop with another cell."""
        return Scan(cell, self.steps, self.n_state, self.backwards)

    def parts(self, sources: Sequence[T]) -> tuple[list[T], list[T], list[T]]:
        """Split a list, with an item for each source, into shared, state and sequences."""
        ahead = self.n_params + self.n_state
        shared, state = sources[: self.n_params], sources[self.n_params : ahead]
        return list(shared), list(state), list(sources[ahead:])

    def exact(self, *args: Array) -> list[Array]:
        def step(*given: Any) -> list[Array]:
            results = self.cell.flat.run(list(map(exact_array, given)), _apply_exactly)
            for array in results:
                for entry in array.flat:
                    if entry.is_Rational:
                        check_digits(entry)
            return results

        return looped(step, *self.parts(args), self.steps, self.backwards)

    def code(self, emit: Emitter, *args: str) -> list[str]:
        parts = ", ".join(f"[{', '.join(part)}]" for part in self.parts(args))
        call = f"{emit.bind(looped, 'scan')}({emit.function(self.cell)}, {parts}"
        results = emit.let(f"{call}, {self.steps}, {self.backwards})")
        return [f"{results}[{k}]" for k in range(len(self.targets))]

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        if not args:
            return []
        anchor, n_shared, n_state = args[0], self.n_params, self.n_state
        shared, _, sequences = self.parts(args)
        history = anchor.apply(self.with_history, args)[len(results) :] if n_state else []
        arriving = {k: c for k, c in enumerate(changes) if k >= n_state and c is not None}
        last = fill_with_zeros(changes[:n_state], results[:n_state])
        point = shared + history + sequences  # the cell's sources, at every step

        if not n_state and self.cell.only_box:
            # This loop may itself be that box's batched form, so the cell cannot be vectorised.
            loop = self._reverse_loop(list(arriving), all_sources=True)
            each_step = anchor.apply(loop, [*point, *arriving.values()])
            return [x.sum(0) for x in each_step[:n_shared]] + each_step[n_shared:]

        # First take the state's change back, step by step.
        loop = self._reverse_loop(list(arriving), all_sources=False)
        carried = anchor.apply(loop, [*shared, *last, *history, *sequences, *arriving.values()])
        of_first_state, of_each_state = carried[:n_state], carried[n_state:]

        # Then differentiate the cell at all the steps at once, as a batch.
        mapped = [k >= n_shared for k in range(len(point))]
        tape = Tape(anchor.builder, vectorise_wiring(self.cell, self.steps, mapped), point)
        of_shared, _, of_sequences = self.parts(
            tape.pull_back([*of_each_state, *changes[n_state:]])
        )
        return of_shared + of_first_state + of_sequences

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        shared, _, sequences = self.parts(args)
        _, state, _ = self.parts(all_mapped(args, mapped))
        of_shared, _, of_sequences = self.parts(mapped)
        flags = of_shared + [True] * self.n_state + of_sequences
        loop = self.around(vectorise_wiring(self.cell, batch_size(args, mapped), flags))
        # A loop needs the axis of steps first, and a batch the axis of rows.
        by_step = [
            _swap_first_axes(x) if is_mapped else x
            for x, is_mapped in zip(sequences, of_sequences, strict=True)
        ]
        results = args[0].apply(loop, shared + state + by_step)
        return results[: self.n_state] + list(map(_swap_first_axes, results[self.n_state :]))

    @property
    def with_history(self) -> Scan:
        """The same loop, which also gives the state that each step started from."""
        return self._with_history

    @cached_property
    def _with_history(self) -> Scan:
        builder = Builder(share=True)
        sources = builder.parameters_of(self.cell) + builder.inputs(self.cell.input_types)
        outputs = builder.inline(self.cell, sources) + self.parts(sources)[1]
        return self.around(builder.finish(outputs))

    def unrolled(self) -> Wiring:
        """Return a diagram with a copy of the cell for each step, and the parameters tied."""
        check_fixed([Wire("real", (self.steps,))], "Unrolling a loop")
        check_size(self.steps * max(self.cell.size, 1))
        builder = Builder()
        inputs = self.sources[self.n_params :]
        sources = tracers(builder, builder.parameters_of(self.cell) + builder.inputs(inputs))
        shared, state, sequences = self.parts(sources)
        rows = [
            x.apply(Split((x.type.with_shape(x.shape[1:]),) * self.steps, 0, x.ndim), [x])
            for x in sequences
        ]
        made = {}
        for time in _step_order(self.steps, self.backwards):
            results = inline(builder, self.cell, [*shared, *state, *(x[time] for x in rows)])
            state, made[time] = results[: self.n_state], results[self.n_state :]
        columns = zip(*(made[time] for time in range(self.steps)), strict=True)
        return finish(builder, state + [concatenate(x, 0, x[0].ndim + 1) for x in columns])

    def _reverse_loop(self, arriving: list[int], *, all_sources: bool) -> Scan:
        """Return the loop that takes the state's change back, in the other direction.

        Its sequences are the history, this loop's sequences, and a change for each of the
        `arriving` outputs. At each step it outputs the change of the state that reached that step,
        or with `all_sources` the changes of all the cell's sources.
        """
        cell, builder = self.cell, Builder(share=True)
        shared = tracers(builder, builder.parameters_of(cell))
        carried = tracers(builder, builder.inputs(cell.input_types[: self.n_state]))
        tape = Tape(builder, cell, shared + tracers(builder, builder.inputs(cell.input_types)))
        changes: list[Tracer | None] = [*carried, *[None] * (len(cell.outputs) - self.n_state)]
        for k in arriving:
            (changes[k],) = tracers(builder, builder.inputs([cell.target_types[k]]))
        pulled = tape.pull_back(changes)
        back = finish(builder, pulled if all_sources else self.parts(pulled)[1] + carried)
        return Scan(back, self.steps, self.n_state, not self.backwards)

    def _stacked(self, wires: Wires) -> Wires:
        return tuple(wire.with_shape((self.steps, *wire.shape)) for wire in wires)


def scan(
    step: Callable[..., Sequence[Tracer]],
    shared: Sequence[Tracer],
    state: Sequence[Tracer],
    sequences: Sequence[Tracer],
    name: str = "",
    *,
    backwards: bool = False,
) -> list[Tracer]:
    """Trace ``step(*shared, *state, *rows)`` as a cell, and run it along `sequences`.

    `step` returns the next state and then its other outputs. The result is the last state, and then
    each other output as a sequence. With a `name`, the cell is a block of that name.
    """
    builder = Builder()
    wires = [builder.parameter(x.type, Parameter("p")) for x in shared]
    wires += builder.inputs(x.type for x in state)
    wires += builder.inputs(x.type.with_shape(x.shape[1:]) for x in sequences)
    cell = finish(builder, step(*tracers(builder, wires)))
    cell = Wiring.of_box(Block(name, cell), cell.parameters) if name else cell
    loop = Scan(cell, sequences[0].shape[0], len(state), backwards)
    return sequences[0].apply(loop, [*shared, *state, *sequences])


def row_by_row(box: Box, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
    """Batch any box, as `Primitive.batched` must, by a loop over the rows that has no state."""
    # A cell takes what is shared first, and then what is mapped.
    order = sorted(range(len(args)), key=mapped.__getitem__)

    def step(*given: Tracer) -> list[Tracer]:
        return given[0].apply(box, [given[order.index(k)] for k in range(len(args))])

    shared = [args[k] for k in order if not mapped[k]]
    return scan(step, shared, [], [args[k] for k in order if mapped[k]])


def looped(
    cell: Callable[..., list[Array]],
    shared: list[Array],
    state: list[Array],
    sequences: list[Array],
    steps: Length,
    backwards: bool,
) -> list[Array]:
    """Run a loop on arrays, and return the last state and outputs. Generated code calls this."""
    count = len(state)
    stacks: list[Array] | None = None
    for time in _step_order(steps, backwards):
        results = cell(*shared, *state, *[x[time] for x in sequences])
        state, rows = results[:count], results[count:]
        if stacks is None:
            stacks = [np.empty((steps, *row.shape), row.dtype) for row in rows]
        for stack, row in zip(stacks, rows, strict=True):
            stack[time, ...] = row
    return state + (stacks or [])


def can_loop(cell: Wiring) -> bool:
    """Return whether `cell` has only real and integer wires, no noise and no running statistics."""
    boxes = (step.box for step in cell.flat.steps)
    is_plain = not any(box.moves_state or box.is_random for box in boxes)
    return is_plain and all(wire.kind in ("real", "integer") for wire in cell.flat.types)


def _step_order(steps: int, backwards: bool) -> range:
    return range(steps - 1, -1, -1) if backwards else range(steps)


def _apply_exactly(box: Box, args: list[Array]) -> list[Array]:
    return list(map(exact_array, as_primitive(box).exact(*args)))


def _swap_first_axes(x: Tracer) -> Tracer:
    return x.transpose(1, 0, *range(2, x.ndim))
