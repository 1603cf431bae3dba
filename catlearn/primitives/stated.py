"""Boxes that have the values of a plain diagram, and mean something more in training.

- `StatedReverse` has a reverse map that was stated, and need not be the derivative.
- `NextState` gives a parameter its next value.
- `OneRow` forbids training on batches.

Whatever asks only for values reads a diagram through `strip_stated_reverses`.

>>> from catlearn import Para, R, ops
>>> straight_through = Para.from_callable(lambda x: x + ops.stop_gradient(ops.floor(x) - x), R())
>>> straight_through.implement((), 2.5), straight_through.gradient().implement((), 2.5)
(2.0, 1.0)
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import final

from catlearn.data.arrays import Array, exact_array
from catlearn.diagram.boxes import Box, source
from catlearn.diagram.builder import Builder
from catlearn.diagram.equality import canonical_form
from catlearn.diagram.objects import Wire, Wires, format_wires
from catlearn.diagram.two_way import PlainWiring
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.base import (
    Changes,
    Emitter,
    Primitive,
    all_mapped,
    as_primitive,
    batch_size,
    fill_with_zeros,
)
from catlearn.primitives.linear import Sum
from catlearn.primitives.scan import Scan
from catlearn.primitives.tracer import Tracer, finish, inline, tracers


class _Transparent(Primitive):
    """A box whose values are those of the diagram `forward`."""

    @property
    @abstractmethod
    def forward(self) -> Wiring: ...

    @property
    def takes_bits(self) -> bool:
        return True

    def exact(self, *args: Array) -> list[Array]:
        return self.forward.flat.run(
            args, lambda box, given: list(map(exact_array, as_primitive(box).exact(*given)))
        )

    def code(self, emit: Emitter, *args: str) -> list[str]:
        results = emit.let(f"{emit.function(self.forward)}({', '.join(args)})")
        return [f"{results}[{k}]" for k in range(len(self.targets))]


@final
class StatedReverse(_Transparent, kind="stated reverse"):
    """A lens as a box of a plain diagram. Differentiation uses `backward` as it stands."""

    def __init__(self, name: str, forward: PlainWiring, backward: PlainWiring) -> None:
        sources, targets = forward.source_types, forward.target_types
        if (backward.source_types, backward.target_types) != (sources + targets, sources):
            raise InputError(
                f"The reverse map of {name!r} must be {format_wires(sources + targets)} -> "
                f"{format_wires(sources)}: from its inputs and a change for each output, to a "
                "change for each input."
            )
        self.maps = forward, backward
        super().__init__(name, sources, targets, forward.n_params)

    @property
    def forward(self) -> Wiring:
        return self.maps[0]

    @property
    def backward(self) -> Wiring:
        return self.maps[1]

    @property
    def definition(self) -> Hashable:
        return tuple(map(canonical_form, self.maps))

    @property
    def is_mergeable(self) -> bool:
        """Whether two uses may become one, which is only if no change goes back.

        A stated reverse map need not be linear, and one use would add the two changes first.
        """
        return not self.reached

    @property
    def reached(self) -> Sequence[int]:
        return self._reached

    @cached_property
    def _reached(self) -> list[int]:
        flat = self.backward.flat
        zeros = {step.targets[0] for step in flat.steps if step.box.role == "zero"}
        return [port for port, wire in enumerate(flat.outputs) if wire not in zeros]

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        if not self.reached:
            return [None] * len(args)
        given = fill_with_zeros(changes, results)
        sent = inline(args[0].builder, self.backward, [*args, *given])
        return [change if port in self.reached else None for port, change in enumerate(sent)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        """Each row has its own reverse pass, and the changes of what the rows share are added."""
        rows = batch_size(args, mapped)
        forward = vectorise_wiring(self.forward, rows, mapped)
        each_row = vectorise_wiring(self.backward, rows, [*mapped, *[True] * len(self.targets)])
        builder = Builder(share=True)
        given = tracers(builder, builder.inputs(each_row.source_types))
        sent = inline(builder, each_row, given)
        changes = []
        for port, (change, is_mapped) in enumerate(zip(sent, mapped, strict=True)):
            if port not in self.reached:
                changes.append(zero_for(given[port]))
            else:
                changes.append(change if is_mapped else change.sum(0))
        return args[0].apply(StatedReverse(self.name, forward, finish(builder, changes)), args)


@final
class NextState(_Transparent, kind="next state"):
    """The identity on its last source. Its other two are a parameter and its value after this step.

    No optimiser moves that parameter, which may be a counter, for example. If the rows of a batch
    would each give it another value, the box is `ambiguous`, and such a batch cannot be trained.
    """

    moves_state = True
    state, wire = source(0), source(2)

    def __init__(self, name: str, state: Wire, wire: Wire, ambiguous: bool = False) -> None:
        self.ambiguous = ambiguous
        super().__init__(name, (state, state, wire), (wire,))

    @property
    def forward(self) -> Wiring:
        return projection(self.sources, [2])

    @property
    def reached(self) -> Sequence[int]:
        return [2]

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        return [None, None, *changes]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        old, new, x = args[0], args[1], all_mapped(args, mapped)[2]
        if mapped[0]:
            return [x]
        ambiguous = self.ambiguous or (mapped[1] and len(new) > 1)
        if ambiguous:
            new = old
        elif mapped[1]:
            new = new[0]
        return [NextState(self.name, self.state, x.type, ambiguous)(old, new, x)]


@final
class OneRow(_Transparent, kind="one row"):
    """The identity. It marks an output of a module that mixes its rows, imported with one row.

    Once the box is applied to each row of a larger batch, it `is_batched`. That is not what the
    module does to a batch, so it cannot be trained.
    """

    wire = source(0)

    def __init__(self, wire: Wire, is_batched: bool = False) -> None:
        self.is_batched = is_batched
        super().__init__("one row", (wire,), (wire,))

    @property
    def forward(self) -> Wiring:
        return projection(self.sources, [0])

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        return changes

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [OneRow(args[0].type, self.is_batched or len(args[0]) > 1)(*args)]


def projection(sources: Wires, kept: Sequence[int]) -> Wiring:
    """Return the diagram that outputs the sources at the positions `kept`, and no others."""
    builder = Builder()
    wires = builder.inputs(sources)
    return builder.finish([wires[k] for k in kept])


def zero_for(x: Tracer) -> Tracer:
    """Return zeros of the type of `x`: the change of a source that a reverse map does not reach."""
    return x.apply(Sum(x.type, 0), [])[0]


def stop_gradient(x: Tracer) -> Tracer:
    """Return `x`, through a box whose stated reverse map is zero."""
    if x.type.kind == "integer":
        return x
    builder = Builder()
    value, _ = tracers(builder, builder.inputs([x.type, x.type]))
    backward = finish(builder, [zero_for(value)])
    return StatedReverse("stop gradient", projection((x.type,), [0]), backward)(x)


@memoised
def strip_stated_reverses(wiring: Wiring) -> Wiring:
    """Replace each box of this module by its `forward` diagram, also inside loops.

    The values are the same. If there is no such box, the result is `wiring` itself.
    """
    if not any(map(_needs_stripping, (step.box for step in wiring.flat.steps))):
        return wiring
    builder = Builder(share=True)

    def apply(box: Box, sources: Sequence[int]) -> Sequence[int]:
        if isinstance(box, _Transparent):
            return builder.inline(strip_stated_reverses(box.forward), sources)
        if type(box) is Scan:
            box = box.around(strip_stated_reverses(box.cell))
        return builder.apply(box, sources)

    sources = builder.parameters_of(wiring) + builder.inputs(wiring.input_types)
    plain = builder.finish(wiring.flat.run(sources, apply))
    return replace(plain, input_names=wiring.input_names, output_names=wiring.output_names)


def _needs_stripping(box: Box) -> bool:
    if type(box) is Scan:
        return strip_stated_reverses(box.cell) is not box.cell
    return type(box) in (StatedReverse, NextState, OneRow)
