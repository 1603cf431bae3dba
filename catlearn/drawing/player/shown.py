"""The boxes that a trace shows, in order, with the addresses that the picture gives their wires."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.graph import Graph, Scope, Vertex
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
    under: GradientLearner | None  # the L that it is under, if any


class Region(NamedTuple):
    """Boxes that run as one learner: all those under one L, or a single other box."""

    descent: GradientLearner | None  # None for a box that is not under L
    sources: list[Address]
    targets: list[Address]
    boxes: list[ShownBox]


@final
class ShownDiagram:
    """A learner as its trace shows it. L of a diagram is opened, and blocks as `depth` says.

    Attributes:
        picture: The wiring to draw, with a block for each frame and boxes that are only names.
        regions: The boxes in order, grouped by the learner that they belong to.
        sources, outputs: The addresses of the wires at the edge.
        parameter_side: The wires that carry parameters which have not yet reached their box.
    """

    def __init__(self, learner: Wiring, depth: Depth) -> None:
        self.regions: list[Region] = []
        self.sources: list[Address] = [(k,) for k in range(learner.n_sources)]
        self.types: dict[Address, Wire] = dict(zip(self.sources, learner.types, strict=False))
        self.param_names = dict(zip(self.sources, learner.param_names, strict=False))
        self.parameter_side = set(self.param_names)

        whole, region = learner, None
        if isinstance(box := learner.only_box, GradientLearner):
            # A frame around everything would say nothing.
            whole = box.original.with_parameters(learner.parameters)
            self.regions.append(region := Region(box, self.sources, [], []))
        graph = Graph.of(whole, partial(_inside_to_show, depth, Budget(automatic=True)))
        addresses = dict(enumerate(self.sources))
        self.picture = trampoline(self._show(whole, graph.members, (), region, addresses))
        self.outputs = [addresses[wire] for wire in graph.outputs]
        if region is not None:
            region.targets.extend(self.outputs)

    @property
    def boxes(self) -> list[ShownBox]:
        return [box for region in self.regions for box in region.boxes]

    def _show(
        self,
        wiring: Wiring,
        members: Sequence[Vertex | Scope],
        path: Address,
        region: Region | None,
        addresses: dict[int, Address],
    ) -> Nested[Wiring]:
        """Record the `members` that were read from `wiring`, and return the wiring to draw.

        `addresses` has the address of each wire of the graph, and gains those of the new ones.
        """
        steps = []
        for step, member in zip(wiring.steps, members, strict=True):
            box, here = member.box, (*path, member.index)
            sources = [addresses[wire] for wire in member.sources]
            shown: Box
            if isinstance(member, Vertex):
                targets = [(*path, wire) for wire in step.targets]
                addresses.update(zip(member.targets, targets, strict=True))
                self._add_box(box, here, sources, targets, region)
                shown = Box(box.name, box.sources, box.targets, box.n_params)
                shown.role = box.role
            elif isinstance(box, GradientLearner):
                self.regions.append(inner := Region(box, sources, [], []))
                inside = yield self._show(member.inside, member.members, here, inner, addresses)
                inner.targets.extend(addresses[wire] for wire in member.targets)
                shown = Block("L", inside)
            else:
                inside = yield self._show(member.inside, member.members, here, region, addresses)
                shown = Block(box.name, inside)
            steps.append(step._replace(box=shown))
        return replace(wiring, steps=tuple(steps))

    def _add_box(
        self,
        box: Box,
        step: Address,
        sources: list[Address],
        targets: list[Address],
        region: Region | None,
    ) -> None:
        """Add a closed box to `region`, or to a region of its own if that is None."""
        self.types.update(zip(targets, box.targets, strict=True))
        if prepares_parameters(box, [wire in self.parameter_side for wire in sources]):
            self.parameter_side.update(targets)
        name, wiring = box.name, Wiring.of_box(box, [Parameter("p")] * box.n_params)
        if region is None:
            descent = None
            if isinstance(box, GradientLearner):
                descent, name, wiring = box, title_of(box.original), box.original
            region = Region(descent, sources, targets, [])
            self.regions.append(region)
        if box.role == "weight":
            name = self.param_names.get(sources[0], name)
        region.boxes.append(ShownBox(name, step, wiring, sources, targets, region.descent))


def _inside_to_show(depth: Depth, budget: Budget, box: Box, scope: Scope | None) -> Wiring | None:
    """Return the wiring that a trace shows in the place of `box`, if any."""
    budget.spend("boxes", 1)
    while scope is not None:  # only blocks count as levels, and L does not
        if type(scope.box) is Block:
            depth = depth_inside(depth)
        scope = scope.parent
    if type(box) is Block and should_open(depth, box.name):
        return box.inside
    if isinstance(box, GradientLearner) and _has_parts(box.original, depth):
        return box.original
    return None


def _has_parts(wiring: Wiring, depth: Depth) -> bool:
    """Whether opening L of `wiring` would show more than one box."""
    box = wiring.only_box
    if box is None:  # a box with its ports in another order is still one box
        return len(wiring.steps) > 1
    return type(box) is Block and should_open(depth, box.name)
