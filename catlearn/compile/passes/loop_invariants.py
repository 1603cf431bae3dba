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
class Hoisting:
    """Passes the boxes of a flat diagram on to `apply`, with each loop made as small as it can be.

    A loop whose history is wanted too, as it is for a gradient, runs only once.
    """

    def __init__(self, flat: Wiring, apply: Apply) -> None:
        self._loops = {step.box for step in flat.steps if type(step.box) is Scan}
        self._apply = apply

    def __call__(self, box: Box, sources: Sequence[int]) -> Sequence[int]:
        if type(box) is not Scan:
            return self._apply(box, sources)
        is_repeated = len(self._loops) > 1 and box.with_history in self._loops
        return self._hoisted(box.with_history if is_repeated else box, sources)[: len(box.targets)]

    def _hoisted(self, loop: Scan, sources: Sequence[int]) -> Sequence[int]:
        cell = Builder(share=True)
        wires = cell.inputs(loop.cell.source_types)
        outputs = cell.inline(loop.cell, wires)
        _, state, sequences = loop.parts(wires)
        carried, varying = set(state), set(sequences)
        inside, outside = [], []
        for step in cell.live_steps(outputs):
            if carried.isdisjoint(step.sources) and type(step.box) is not Scan:
                outside.append(step)
                varying.update(step.targets if varying.intersection(step.sources) else ())
            else:
                inside.append(step)
                carried.update(step.targets)
        used = [*(wire for step in inside for wire in step.sources), *outputs]
        read = [wire for wire in dict.fromkeys(used) if wire not in carried]
        shared = [wire for wire in read if wire not in varying]
        rows = [wire for wire in read if wire in varying]

        ahead = [wire for wire in wires if wire not in carried]
        given = [sources[wire] for wire in ahead]
        fixed = [wire for wire in ahead if wire not in varying]
        once = [step for step in outside if varying.isdisjoint(step.targets)]
        constants = _part(cell, fixed, once, shared).run([sources[w] for w in fixed], self._apply)
        mapped = [wire in varying for wire in ahead]
        stacks = vectorise_wiring(_part(cell, ahead, outside, rows), loop.steps, mapped).run(
            given, self._apply
        )
        body = _part(cell, shared + state + rows, inside, outputs)
        smaller = loop.around(body.with_parameters([Parameter("p")] * len(shared)))
        return self._apply(smaller, [*constants, *loop.parts(sources)[1], *stacks])


def _part(whole: Builder, sources: list[int], steps: list[Step], outputs: list[int]) -> Wiring:
    builder = Builder(share=True)
    wires = dict(zip(sources, builder.inputs(whole.types[wire] for wire in sources), strict=True))
    for box, used, made in steps:
        wires.update(zip(made, builder.apply(box, [wires[wire] for wire in used]), strict=True))
    return builder.finish([wires[wire] for wire in outputs])
