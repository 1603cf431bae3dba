"""The structure of `Free` on objects of several wires, and the dagger of a wiring."""

from __future__ import annotations

from collections.abc import Callable

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder, assemble_wiring
from catlearn.diagram.generators import Cup, mirror
from catlearn.diagram.objects import MAX_WIRES, Wire, Wires, too_wide_error
from catlearn.diagram.wiring import Block, Step, Wiring


def wire_by_wire(wires: Wires, m: int, n: int, dot: Callable[[Wire], Box]) -> Wiring:
    """Return ``wires ** m -> wires ** n``, in which ``dot(wire)`` joins the uses of each wire."""
    if (width := max(len(wires), 1) * max(m, n)) > MAX_WIRES:
        raise too_wide_error(width)
    builder = Builder()
    sources = builder.inputs(wires * m)
    made = [builder.apply(dot(wire), sources[k :: len(wires)]) for k, wire in enumerate(wires)]
    return builder.finish([each[k] for k in range(n) for each in made])


def nested_cups(wires: Wires) -> Wiring:
    """Return ``Ty() -> x.dual @ x`` for the object x of these wires."""
    builder = Builder()
    cups = [builder.apply(Cup(wire), ()) for wire in wires]
    return builder.finish([dual for dual, _ in reversed(cups)] + [wire for _, wire in cups])


def dagger(wiring: Wiring) -> Wiring:
    """Return the mirror image of a wiring of `Free` that has no parameters. Blocks stay blocks."""
    mirrored: dict[int, Wiring] = {}

    def mirror_box(box: Box) -> Box:
        if type(box) is not Block:
            return mirror(box)
        name = box.name.removesuffix("†") or box.name
        return box.around(mirrored[id(box.inside)], f"{name}†" if name == box.name else name)

    for part in wiring.nested():
        steps = [Step(mirror_box(box), made, used) for box, used, made in reversed(part.steps)]
        sources = {wire: part.types[wire] for wire in part.outputs}
        mirrored[id(part)] = assemble_wiring(sources, (), steps, range(part.n_sources))
    return mirrored[id(wiring)]
