"""Taking work out of loops: what does not depend on the state is done for all steps at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import final

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Parameter, Step, Wiring
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.scan import Scan

Apply = Callable[[Box, Sequence[int]], Sequence[int]]


@final
class InvariantHoister:
    """Passes the boxes of a flat diagram on to `apply`, with each loop made as small as it can be.

    If the diagram also has the same loop with its history, as a gradient does, only that one runs.
    """

    def __init__(self, flat: Wiring, apply: Apply) -> None:
        self._loops = {step.box for step in flat.steps if type(step.box) is Scan}
        self._apply = apply

    def __call__(self, box: Box, sources: Sequence[int]) -> Sequence[int]:
        if type(box) is not Scan:
            return self._apply(box, sources)
        needs_history = len(self._loops) > 1 and box.with_history in self._loops
        results = self._hoist(box.with_history if needs_history else box, sources)
        return results[: len(box.targets)]

    def _hoist(self, loop: Scan, sources: Sequence[int]) -> Sequence[int]:
        """Apply the steps of the cell that do not need the state, and then a loop of the rest."""
        cell = Builder(share=True)
        wires = cell.inputs(loop.cell.source_types)  # numbered like the positions in `sources`
        outputs = cell.inline(loop.cell, wires)
        _, state, sequences = loop.parts(wires)
        inside, outside, carried, varying = _split_cell(cell.live_steps(outputs), state, sequences)

        # What the smaller loop takes from outside: the same in each step, or a row in each.
        used = [*(wire for step in inside for wire in step.sources), *outputs]
        taken = [wire for wire in dict.fromkeys(used) if wire not in carried]
        shared = [wire for wire in taken if wire not in varying]
        rows = [wire for wire in taken if wire in varying]

        stateless = [wire for wire in wires if wire not in carried]
        fixed = [wire for wire in stateless if wire not in varying]
        fixed_steps = [step for step in outside if varying.isdisjoint(step.targets)]
        make_shared = _extract_wiring(cell, fixed, fixed_steps, shared)
        constants = make_shared.run([sources[wire] for wire in fixed], self._apply)

        make_rows = _extract_wiring(cell, stateless, outside, rows)
        make_stacks = vectorise_wiring(
            make_rows, loop.steps, [wire in varying for wire in stateless]
        )
        stacks = make_stacks.run([sources[wire] for wire in stateless], self._apply)

        body = _extract_wiring(cell, shared + state + rows, inside, outputs)
        smaller = loop.around(body.with_parameters([Parameter("p")] * len(shared)))
        _, initial_state, _ = loop.parts(sources)
        return self._apply(smaller, [*constants, *initial_state, *stacks])


def _split_cell(
    steps: list[Step], state: list[int], sequences: list[int]
) -> tuple[list[Step], list[Step], set[int], set[int]]:
    """Divide the steps of a cell into those that stay in the loop and those that leave it.

    Returns:
        The steps that stay, which depend on the state or on an inner loop; the other steps; the
        wires of the state and those that the first make; and, of the remaining wires, those that
        depend on a sequence.
    """
    carried, varying = set(state), set(sequences)
    inside, outside = [], []
    for step in steps:
        if type(step.box) is Scan or not carried.isdisjoint(step.sources):
            inside.append(step)
            carried.update(step.targets)
        else:
            outside.append(step)
            if not varying.isdisjoint(step.sources):
                varying.update(step.targets)
    return inside, outside, carried, varying


def _extract_wiring(
    whole: Builder, sources: list[int], steps: list[Step], outputs: list[int]
) -> Wiring:
    """Return some `steps` of `whole` as a wiring from `sources` to `outputs`."""
    builder = Builder(share=True)
    wires = dict(zip(sources, builder.inputs(whole.types[wire] for wire in sources), strict=True))
    for box, used, made in steps:
        wires.update(zip(made, builder.apply(box, [wires[wire] for wire in used]), strict=True))
    return builder.finish([wires[wire] for wire in outputs])
