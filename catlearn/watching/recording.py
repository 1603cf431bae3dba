"""What every wire of a stage carries in one learning step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from catlearn.diagram.builder import Builder
from catlearn.diagram.two_way import backward_map, forward_map
from catlearn.drawing.scene import Address
from catlearn.hypothesis.error_function import error_gradient
from catlearn.primitives.base import Array
from catlearn.primitives.calculus import Tape
from catlearn.primitives.tracer import Tracer, finish, inline, tracers
from catlearn.run.values import evaluate
from catlearn.watching.stage import Region, Stage


class Recording(NamedTuple):
    """By wire. A parameter's request is its update. Only a gradient learner has gradients."""

    values: dict[Address, Any]
    requests: dict[Address, Any]
    gradients: dict[Address, Any]


def record(stage: Stage, given: Sequence[Array]) -> Recording:
    """Run the step as the learner itself does: gradients pass under L, and requests elsewhere."""
    builder = Builder(share=True)

    def arriving(wires: list[Address]) -> dict[Address, Tracer]:
        added = builder.inputs(stage.types[wire] for wire in wires)
        return dict(zip(wires, tracers(builder, added), strict=True))

    wires = Recording(arriving(stage.sources), arriving(stage.outputs), {})
    for actor in stage.actors:
        forward = actor.wiring if actor.under else forward_map(actor.wiring)
        results = inline(builder, forward, [wires.values[wire] for wire in actor.sources])
        wires.values.update(zip(actor.targets, results, strict=True))
    for region in reversed(stage.regions):
        _run_back(builder, stage, region, wires)

    found = iter(evaluate(finish(builder, [x for part in wires for x in part.values()]), given))
    return Recording(*({wire: next(found) for wire in part} for part in wires))


def _run_back(builder: Builder, stage: Stage, region: Region, wires: Recording) -> None:
    values, requests, gradients = wires
    descent = region.descent
    if descent is None:
        given = [values[w] for w in region.sources] + [requests[w] for w in region.targets]
        sent = inline(builder, backward_map(region.actors[0].wiring), given)
        requests.update(zip(region.sources, sent, strict=True))
        return

    slopes = {
        wire: error_gradient(descent.error, values[wire], requests[wire]) for wire in region.targets
    }
    for actor in reversed(region.actors):
        tape = Tape(builder, actor.wiring, [values[wire] for wire in actor.sources])
        pulled = tape.pull_back([slopes[wire] for wire in actor.targets])
        slopes.update(zip(actor.sources, pulled, strict=True))
    for wire, slope in slopes.items():
        if wire in region.sources:
            is_parameter = region.sources.index(wire) < descent.n_params
            requests[wire] = (descent.U if is_parameter else descent.r)(values[wire], slope)
        elif wire not in region.targets:
            move = descent.U if wire in stage.parameter_side else descent.r
            requests[wire] = move(values[wire], slope)
        # What comes back to a tie is already scaled by the step, so it is no gradient of the error.
        is_tie = not descent.n_params and wire in stage.parameter_side
        if stage.types[wire].kind == "real" and not is_tie:
            gradients.setdefault(wire, slope)
