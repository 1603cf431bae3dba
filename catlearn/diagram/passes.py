"""The forward pass and the backward pass over a wiring: the one loop behind every composition.

`categories.learn` composes two learners. Done for a whole diagram, that runs every box forward, and
then hands each one, last to first, what came back on its outputs. A one-way wire has no entry in
the pass that it takes no part in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import Step, Wiring

T = TypeVar("T")
K = TypeVar("K")  # a wire: its number, or in a picture its address
S = TypeVar("S")  # a step

# Given a step and what reaches it on one side, what leaves it on the other.
Through = Callable[[S, list[T]], Iterable[T]]


def forward_pass(wiring: Wiring, sources: Iterable[T], through: Through[Step, T]) -> dict[int, T]:
    """Return what goes forward on each wire, given these values on the sources."""
    live = partial(_without, wiring.types, "backward")
    steps = ((step, step.sources, live(step.targets)) for step in wiring.steps)
    return propagate(zip(live(range(wiring.n_sources)), sources, strict=True), steps, through)


def backward_pass(wiring: Wiring, arriving: Iterable[T], through: Through[Step, T]) -> dict[int, T]:
    """Return what goes back on each wire, when these values come back on the outputs."""
    live = partial(_without, wiring.types, "forward")
    steps = ((step, step.targets, live(step.sources)) for step in reversed(wiring.steps))
    return propagate(zip(live(wiring.outputs), arriving, strict=True), steps, through)


def propagate(
    start: Iterable[tuple[K, T]],
    steps: Iterable[tuple[S, Sequence[K], Sequence[K]]],
    through: Through[S, T],
) -> dict[K, T]:
    """Run either pass from the values `start`, and return the value on each wire.

    Each step comes with the wires that it reads, and those that it fills.
    """
    values = dict(start)
    for step, read, filled in steps:
        values.update(zip(filled, through(step, values_on(values, read)), strict=True))
    return values


def values_on(values: Mapping[K, T], wires: Iterable[K]) -> list[T]:
    """Return what a pass put on those of `wires` that take part in it."""
    return [values[wire] for wire in wires if wire in values]


def _without(types: Wires, flow: str, wires: Iterable[int]) -> list[int]:
    return [wire for wire in wires if types[wire].flow != flow]
