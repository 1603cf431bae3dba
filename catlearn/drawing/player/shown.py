"""The boxes that a trace shows, in order, with the addresses that the picture gives their wires."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.terms import title_of
from catlearn.diagram.wiring import (
    Block,
    Depth,
    Nested,
    Parameter,
    Wiring,
    depth_inside,
    prepares_parameters,
    should_open,
    trampoline,
)
from catlearn.drawing.limits import Budget
from catlearn.drawing.places import Address
from catlearn.hypothesis.gradient_learner import GradientLearner


class ShownBox(NamedTuple):
    """A box on the picture. Under L, `wiring` is plain; otherwise it is a diagram of learners."""

    name: str
    step: Address
    wiring: Wiring
    sources: list[Address]
    targets: list[Address]
    under: GradientLearner | None


class Region(NamedTuple):
    """Boxes that run as one learner: all those under one L, or a single other box."""

    descent: GradientLearner | None
    sources: list[Address]
    targets: list[Address]
    boxes: list[ShownBox]


@final
class ShownDiagram:
    """L of a diagram is opened to show that diagram, and blocks as `depth` says."""

    def __init__(self, learner: Wiring, depth: Depth) -> None:
        self.regions: list[Region] = []
        self.sources: list[Address] = [(k,) for k in range(learner.n_sources)]
        self.types: dict[Address, Wire] = dict(zip(self.sources, learner.types, strict=False))
        self.param_names = dict(zip(self.sources, learner.param_names, strict=False))
        self.parameter_side = set(self.param_names)
        self._budget = Budget(automatic=True)
        box = learner.only_box
        if isinstance(box, GradientLearner):  # a frame around everything would say nothing
            whole = box.original.with_parameters(learner.parameters)
            opening = self._open_descent(box, whole, self.sources, (), depth)
        else:
            opening = self._open(learner, self.sources, (), depth, None)
        self.picture, self.outputs = trampoline(opening)

    @property
    def boxes(self) -> list[ShownBox]:
        return [box for region in self.regions for box in region.boxes]

    def _open_descent(
        self,
        box: GradientLearner,
        inside: Wiring,
        given: list[Address],
        path: Address,
        depth: Depth,
    ) -> Nested[tuple[Wiring, list[Address]]]:
        self.regions.append(region := Region(box, given, [], []))
        shown, outputs = yield self._open(inside, given, path, depth, region)
        region.targets.extend(outputs)
        return shown, outputs

    def _open(
        self,
        wiring: Wiring,
        given: list[Address],
        path: Address,
        depth: Depth,
        region: Region | None,
    ) -> Nested[tuple[Wiring, list[Address]]]:
        """`wiring` with a block for each frame and inert boxes, and where its outputs start."""
        wires, steps = list(given), []
        for k, step in enumerate(wiring.steps):
            self._budget.spend("boxes", 1)
            box, here, sources = step.box, (*path, k), [wires[wire] for wire in step.sources]
            shown: Box
            if type(box) is Block and should_open(depth, box.name):
                inner = depth_inside(depth)
                inside, targets = yield self._open(box.inside, sources, here, inner, region)
                shown = Block(box.name, inside)
            elif isinstance(box, GradientLearner) and _has_parts(box.original, depth):
                inside, targets = yield self._open_descent(box, box.original, sources, here, depth)
                shown = Block("L", inside)
            else:
                targets = [(*path, wire) for wire in step.targets]
                self._add_box(box, here, sources, targets, region)
                shown = Box(box.name, box.sources, box.targets, box.n_params)
                shown.role = box.role
            wires += targets
            steps.append(step._replace(box=shown))
        return replace(wiring, steps=tuple(steps)), [wires[wire] for wire in wiring.outputs]

    def _add_box(
        self,
        box: Box,
        step: Address,
        sources: list[Address],
        targets: list[Address],
        region: Region | None,
    ) -> None:
        self.types.update(zip(targets, box.targets, strict=True))
        if prepares_parameters(box, [wire in self.parameter_side for wire in sources]):
            self.parameter_side.update(targets)
        name, wiring = box.name, Wiring.of_box(box, [Parameter("p")] * box.n_params)
        if region is None:
            self.regions.append(region := Region(None, sources, targets, []))
            if isinstance(box, GradientLearner):
                self.regions[-1] = region = region._replace(descent=box)
                name, wiring = title_of(box.original), box.original
        if box.role == "weight":
            name = self.param_names.get(sources[0], name)
        region.boxes.append(ShownBox(name, step, wiring, sources, targets, region.descent))


def _has_parts(wiring: Wiring, depth: Depth) -> bool:
    box = wiring.only_box
    if box is None:  # a box with its ports in another order is still one box
        return len(wiring.steps) > 1
    return type(box) is Block and should_open(depth, box.name)
