"""The map over a wiring's boxes, which every box-by-box functor is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Block, Nested, Wiring, unwind


def map_boxes(
    wiring: Wiring,
    image: Callable[[Box], Box | Wiring],
    *,
    retype: Callable[[Wire], Wire] = lambda wire: wire,
    rename: Callable[[str], str] = str,
) -> Wiring:
    """`wiring` with each box replaced by its `image`, which has a port for each of the box's.

    Blocks stay, under a name from `rename`. A box or block that occurs twice is mapped once.
    """
    images: dict[int, Box | Wiring] = {}

    def mapped(part: Wiring) -> Nested[Wiring]:
        builder = Builder()
        wires = list(map(builder.parameter, map(retype, part.param_types), part.parameters))
        wires += builder.inputs(map(retype, part.input_types))
        for box, sources, _ in part.steps:
            if id(box) not in images:
                if type(box) is Block:
                    images[id(box)] = Block(rename(box.name), (yield mapped(box.inside)))
                else:
                    images[id(box)] = image(box)
            new, used = images[id(box)], [wires[source] for source in sources]
            wires += builder.apply(new, used) if isinstance(new, Box) else builder.inline(new, used)
        outputs = [wires[output] for output in part.outputs]
        return replace(builder.finish(outputs), input_names=part.input_names)

    return unwind(mapped(wiring))
