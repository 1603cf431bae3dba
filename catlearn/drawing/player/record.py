"""Recording what every wire of a diagram carries in one learning step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.diagram.builder import Builder
from catlearn.diagram.passes import propagate, values_on
from catlearn.diagram.two_way import backward_map, forward_map
from catlearn.drawing.places import Address
from catlearn.drawing.player.shown import Region, ShownBox, ShownDiagram
from catlearn.hypothesis.error_function import error_gradient
from catlearn.hypothesis.gradient_learner import GradientLearner
from catlearn.primitives.autodiff import Tape
from catlearn.primitives.tracer import Tracer, finish, inline, tracers


class Recording(NamedTuple):
    """The value, request and gradient on each wire, by its address.

    The request on a parameter is its update. Only a gradient learner has gradients.
    """

    values: dict[Address, Any]
    requests: dict[Address, Any]
    gradients: dict[Address, Any]


def record_step(diagram: ShownDiagram, given: Sequence[Array]) -> Recording:
    """Run one step on `given`, which has the parameters, inputs and targets, and record it.

    As in the learner itself, gradients pass between the boxes under one L, and requests elsewhere.
    """
    builder = Builder(share=True)

    def add_inputs(wires: list[Address]) -> list[tuple[Address, Tracer]]:
        added = builder.inputs(diagram.types[wire] for wire in wires)
        return list(zip(wires, tracers(builder, added), strict=True))

    def forward(box: ShownBox, args: list[Tracer]) -> list[Tracer]:
        return inline(builder, box.wiring if box.under else forward_map(box.wiring), args)

    def backward(region: Region, targets: list[Tracer]) -> list[Tracer]:
        if region.descent is None:
            args = values_on(recording.values, region.sources)
            return inline(builder, backward_map(region.boxes[0].wiring), args + targets)
        _record_gradients(builder, diagram, region, region.descent, targets, recording)
        return values_on(recording.requests, region.sources)

    sources, targets = add_inputs(diagram.sources), add_inputs(diagram.outputs)
    boxes = ((box, box.sources, box.targets) for box in diagram.boxes)
    recording = Recording(propagate(sources, boxes, forward), {}, {})
    regions = ((region, region.targets, region.sources) for region in reversed(diagram.regions))
    recording.requests.update(propagate(targets, regions, backward))
    # So far the recording holds tracers. One run computes all their values, in this order.
    traced = [tracer for part in recording for tracer in part.values()]
    found = iter(evaluate(finish(builder, traced), given))
    return Recording(*({wire: next(found) for wire in part} for part in recording))


def _record_gradients(
    builder: Builder,
    diagram: ShownDiagram,
    region: Region,
    descent: GradientLearner,
    targets: list[Tracer],
    recording: Recording,
) -> None:
    """Add the gradients and requests on the wires of `region` to `recording`.

    `descent` is the region's learner, and `targets` has the requests that reach its outputs.
    """
    values, requests, gradients = recording

    def pull_back(box: ShownBox, slopes: list[Tracer]) -> list[Tracer]:
        return Tape(builder, box.wiring, values_on(values, box.sources)).pull_back(slopes)

    wanted = zip(region.targets, targets, strict=True)
    errors = [(wire, error_gradient(descent.error, values[wire], b)) for wire, b in wanted]
    boxes = ((box, box.targets, box.sources) for box in reversed(region.boxes))
    for wire, slope in propagate(errors, boxes, pull_back).items():
        if wire in region.sources:
            is_parameter = region.sources.index(wire) < descent.n_params
            move = descent.U if is_parameter else descent.r
            requests[wire] = move(values[wire], slope)
        elif wire not in region.targets:
            move = descent.U if wire in diagram.parameter_side else descent.r
            requests[wire] = move(values[wire], slope)
        # What comes back to a tie is already scaled by the step, so it is no gradient of the error.
        is_tie = not descent.n_params and wire in diagram.parameter_side
        if diagram.types[wire].kind == "real" and not is_tie:
            gradients.setdefault(wire, slope)
