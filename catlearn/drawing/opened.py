"""The composition law of learners or lenses as a plain diagram, read from left to right.

Every box runs forward as I (or get). Then, from the last box to the first, its U and r (or its put)
read copies of its parameters and inputs, and what has come back to its outputs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.depth import Depth
from catlearn.diagram.objects import Wire, Wires, backward_types, forward_types
from catlearn.diagram.two_way import TwoWayBox
from catlearn.diagram.wiring import Step, Wiring, unique_names
from catlearn.drawing.limits import Budget
from catlearn.drawing.sheet import DOTS, Sheet, sheet_of
from catlearn.drawing.style import Style


def law_sheet(wiring: Wiring, is_learner: bool, style: Style, budget: Budget) -> Sheet:
    outer = with_blocks_open(wiring, style.depth, budget)
    words = ("target", "output", "request") if is_learner else ("change", "get", "put")
    before = [*outer.param_names, *_names(outer.input_types, "input")]
    after = [*(f"{name}′" for name in outer.param_names), *_names(outer.input_types, words[2])]
    # The sources stand in the order in which they are read, which saves crossings.
    read = [wire for step in outer.steps for wire in step.sources] + list(outer.outputs)
    order = [wire for wire in read if wire < outer.n_sources]
    inputs = [before[k] for k in order if outer.types[k].flow != "backward"]
    inputs += _names(backward_types(outer.target_types), words[0])
    outputs = [after[k] for k in order if outer.types[k].flow != "forward"]
    outputs += _names(forward_types(outer.target_types), words[1])
    named = replace(style, inputs=style.inputs or (*inputs,), outputs=style.outputs or (*outputs,))
    return sheet_of(_law(outer, order, is_learner, style), named, budget)


def map_name(maps: str, step: Step, outer: Wiring, style: Style) -> str:
    """The label of one or more `maps` of a step, such as "I" or "U, r"."""
    name, first = step.box.name, step.sources[:1]
    if step.box.role == "weight" and first and first[0] < outer.n_params:
        name = outer.param_names[first[0]]
    name = style.labels.get(name, name)
    if set(name) & set("{}$\n") or not name:
        return f"{maps} of {name}"
    return ", ".join(f"{each}_{{{name}}}" for each in maps.split(", "))


def backward_maps(box: Box, is_learner: bool) -> str:
    """Which maps send something back from `box`."""
    if not is_learner:
        return "put"
    return ", ".join(["U"] * bool(box.n_params) + ["r"] * (len(box.sources) > box.n_params))


def with_blocks_open(wiring: Wiring, depth: Depth, budget: Budget) -> Wiring:
    budget.spend("wires", wiring.n_params)
    return wiring.opened(depth, lambda boxes: budget.spend("boxes", boxes))


def _law(outer: Wiring, sources: list[int], is_learner: bool, style: Style) -> Wiring:
    builder = Builder()

    def along(wires: Iterable[int], values: Sequence[int], skip: str) -> dict[int, int]:
        return dict(zip((k for k in wires if outer.types[k].flow != skip), values, strict=True))

    def apply(maps: str, step: Step, given: list[int], targets: Wires) -> Sequence[int]:
        is_forward, box = maps in ("I", "get"), step.box
        if box.role in DOTS and isinstance(box, TwoWayBox) and (is_forward or not is_learner):
            return (box.forward if is_forward else box.backward).run(given, builder.apply)
        types = tuple(builder.types[wire] for wire in given)
        shown = Box(map_name(maps, step, outer, style), types, targets)
        return builder.apply(shown, given) if targets else ()

    ahead = along(
        sources, builder.inputs(forward_types(outer.types[k] for k in sources)), "backward"
    )
    back = along(outer.outputs, builder.inputs(backward_types(outer.target_types)), "forward")
    for step in outer.steps:
        given = [ahead[wire] for wire in step.sources if wire in ahead]
        made = apply("I" if is_learner else "get", step, given, forward_types(step.box.targets))
        ahead |= along(step.targets, made, "backward")
    for step in reversed(outer.steps):
        given = [ahead[wire] for wire in step.sources if wire in ahead]
        given += [back[wire] for wire in step.targets if wire in back]
        made = apply(
            backward_maps(step.box, is_learner), step, given, backward_types(step.box.sources)
        )
        back |= along(step.sources, made, "forward")
    results = [ahead[wire] for wire in outer.outputs if wire in ahead]
    return builder.finish([back[wire] for wire in sources if wire in back] + results)


def _names(wires: Sequence[Wire], word: str) -> list[str]:
    numbered = unique_names([word] * len(wires))
    return [wire.name or name for wire, name in zip(wires, numbered, strict=True)]
