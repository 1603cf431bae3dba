"""The set-up that `train` and `Model` share: a net's steps, and the rows that they run on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from catlearn._system import pause_gc
from catlearn.build.train_mode import to_train_mode
from catlearn.data.arrays import Array
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.primitives.noise import Noise
from catlearn.training.batches import batch_sizes

# From a net and the number of rows in a batch to a step.
StepMaker: TypeAlias = Callable[[Wiring, int], Wiring]


class Task(NamedTuple):
    """Steps, and the data to run them on.

    A *step* is a plain diagram. It maps the state and a batch of each item of `data` to the new
    state, the summed loss, and any further outputs, which a run records for every step.
    """

    steps: dict[int, Wiring]  # by the rows in a batch: the full size, then that of a short last one
    data: Sequence[Array | Noise]  # for each input of a step, its rows or the box that draws them
    n_rows: int

    @property
    def step(self) -> Wiring:
        """The step for a full batch."""
        return self.steps[max(self.steps)]


def training_task(
    net: Wiring,
    make_step: StepMaker,
    inputs: Sequence[Array],
    labels: Sequence[Array],
    batch_size: int | None,
) -> Task:
    """Return the task of training `net`, which is put in training mode with its noise as inputs."""
    noisy, noise = to_train_mode(net)
    n_rows = len([*inputs, *labels][0])
    with pause_gc():
        steps = {rows: make_step(noisy, rows) for rows in batch_sizes(n_rows, batch_size)}
    return Task(steps, [*inputs, *noise, *labels], n_rows)


def validation_task(
    net: Wiring,
    make_step: StepMaker,
    inputs: Sequence[Array],
    labels: Sequence[Array],
    batch_size: int | None,
) -> Task:
    """Return the task of taking the loss of `net`, outside training mode and with no updates."""
    data = [*inputs, *labels]
    sizes = batch_sizes(len(data[0]), batch_size)
    with pause_gc():
        steps = {rows: _without_update(make_step(net, rows)) for rows in sizes}
    return Task(steps, data, len(data[0]))


@memoised
def _without_update(step: Wiring) -> Wiring:
    """Return a step that gives the same loss, and leaves the state as it is."""
    builder = Builder(share=True)
    state = builder.parameters_of(step)
    loss = builder.inline(step, state + builder.inputs(step.input_types))[len(state)]
    return builder.finish([*state, loss])
