"""The composition law of learners or lenses as a plain diagram, read from left to right.

Every box runs forward as I (or get). Then, from the last box to the first, its U and r (or its put)
read copies of its parameters and inputs, and what has come back to its outputs.
"""

from __future__ import annotations

from collections.abc import Sequence

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire, Wires, backward_types, forward_types
from catlearn.diagram.passes import backward_pass, forward_pass, values_on
from catlearn.diagram.two_way import as_two_way
from catlearn.diagram.wiring import Depth, Step, Wiring, unique_names
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import depth_as_names
from catlearn.drawing.sheet import DOTS, Sheet, is_opaque
from catlearn.drawing.sheet_builder import sheet_of
from catlearn.drawing.wire_labels import format_label


def law_sheet(wiring: Wiring, is_learner: bool, style: Style, budget: Budget) -> Sheet:
    """Return the sheet that shows how the maps of the learners or lenses in `wiring` compose."""
    outer = open_blocks(wiring, style.depth, budget)
    if is_learner:
        target, output, request = "target", "output", "request"
    else:
        target, output, request = "change", "get", "put"
    before = [*outer.param_names, *_wire_names(outer.input_types, "input")]
    after = [*(f"{name}′" for name in outer.param_names), *_wire_names(outer.input_types, request)]
    # The sources stand in the order in which they are read, which saves crossings.
    read = [wire for step in outer.steps for wire in step.sources] + list(outer.outputs)
    order = [wire for wire in read if wire < outer.n_sources]
    inputs = [before[k] for k in order if outer.types[k].flow != "backward"]
    inputs += _wire_names(backward_types(outer.target_types), target)
    outputs = [after[k] for k in order if outer.types[k].flow != "forward"]
    outputs += _wire_names(forward_types(outer.target_types), output)
    named = style.replace(inputs=style.inputs or (*inputs,), outputs=style.outputs or (*outputs,))
    named = named.replace(labels={k: v for k, v in style.labels.items() if k != "*"})
    return sheet_of(_build_law(outer, order, is_learner, style), named, budget)


def label_of_maps(maps: str, step: Step, outer: Wiring, style: Style) -> str:
    """Return the label of one or more `maps` of a step of `outer`, such as "I" or "U, r"."""
    name = step.box.name
    if step.box.role == "weight" and step.sources and step.sources[0] < outer.n_params:
        name = outer.param_names[step.sources[0]]
    name = style.labels.get(name, style.labels.get("*", name))
    if not name or style.labels_by_kind:
        return ", ".join(format_label(each, style) for each in maps.split(", "))
    if set(name) & set("{}$\n"):
        return f"{maps} of {name}"
    return ", ".join(f"{each}_{{{name}}}" for each in maps.split(", "))


def backward_maps(box: Box, is_learner: bool) -> str:
    """Return the names of the maps that send something back from `box`, such as "U, r"."""
    if not is_learner:
        return "put"
    has = {"U": box.n_params > 0, "r": len(box.sources) > box.n_params}
    return ", ".join(name for name, is_there in has.items() if is_there)


def open_blocks(wiring: Wiring, depth: Depth, budget: Budget) -> Wiring:
    """Return `wiring` with the blocks that `depth` selects replaced by their contents."""
    budget.spend("wires", wiring.n_params)
    return wiring.opened(depth_as_names(wiring, depth), lambda boxes: budget.spend("boxes", boxes))


def _build_law(outer: Wiring, sources: list[int], is_learner: bool, style: Style) -> Wiring:
    """Return the forward and backward passes of `outer` as one wiring of boxes to draw.

    `sources` has the parameters and inputs of `outer`, in the order in which to show them.
    """
    builder = Builder()

    def apply(maps: str, step: Step, given: list[int], targets: Wires) -> Sequence[int]:
        types = tuple(builder.types[wire] for wire in given)
        shown = Box(label_of_maps(maps, step, outer, style), types, targets)
        shown.role = "opaque" if is_opaque(step.box) else "box"
        return builder.apply(shown, given) if targets else ()

    def forward(step: Step, given: list[int]) -> Sequence[int]:
        if step.box.role in DOTS:
            return as_two_way(step.box).forward.run(given, builder.apply)
        return apply("I" if is_learner else "get", step, given, forward_types(step.box.targets))

    def backward(step: Step, arriving: list[int]) -> Sequence[int]:
        box, given = step.box, values_on(ahead, step.sources) + arriving
        if box.role in DOTS and not is_learner:
            return as_two_way(box).backward.run(given, builder.apply)
        return apply(backward_maps(box, is_learner), step, given, backward_types(box.sources))

    read = [k for k in sources if outer.types[k].flow != "backward"]
    inputs = dict(zip(read, builder.inputs(outer.types[k].plain for k in read), strict=True))
    targets = builder.inputs(backward_types(outer.target_types))
    ahead = forward_pass(outer, values_on(inputs, range(outer.n_sources)), forward)
    back = backward_pass(outer, targets, backward)
    return builder.finish(values_on(back, sources) + values_on(ahead, outer.outputs))


def _wire_names(wires: Sequence[Wire], word: str) -> list[str]:
    """Return the name of each wire. Those without one are called `word`, numbered if need be."""
    numbered = unique_names([word] * len(wires))
    return [wire.name or name for wire, name in zip(wires, numbered, strict=True)]
