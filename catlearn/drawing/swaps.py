"""Swaps as they were written.

A wiring has no swaps: it only says which ports are joined, and the layout crosses as few wires as
it can. To draw a swap where it was written, it is first sealed in a block, which is drawn as a
crossing of its wires.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from catlearn.diagram.boxes import Box
from catlearn.diagram.terms import Diagram
from catlearn.diagram.two_way import Regrouped
from catlearn.diagram.wiring import Block, Nested, Wiring, trampoline
from catlearn.drawing.sheet import Sheet

_WRITTEN = "\0swap"  # the name of a block that only this module has made
_SEALED = "permutation"  # the title of a diagram that has wires only; see `laws.claims.seal`


def order_of(box: Box) -> tuple[int, ...]:
    """Return which input each output of a sealed swap is. Any other box gives the empty tuple."""
    if box.name not in (_WRITTEN, _SEALED) or box.n_params:
        return ()
    if type(box) is Block and not box.inside.steps:
        return box.inside.outputs
    if type(box) is Regrouped and not box.original.steps:
        return box.original.outputs
    return ()


def seal_swaps(diagram: Diagram) -> Wiring:
    """Return the wiring of `diagram`, with a block for each swap or permutation in its term."""
    sealed: dict[int, Diagram] = {}

    def visit(term: Diagram) -> Nested[Diagram]:
        if id(term) in sealed:
            return sealed[id(term)]
        if hasattr(term, "_first"):
            first, second = (yield visit(term._first)), (yield visit(term._second))
            result: Diagram = first._join(second, term._serial, term._n_inputs, term._n_outputs)
        else:
            result = term.named(_WRITTEN) if _is_swap(term._wiring) else term
        sealed[id(term)] = result
        return result

    return trampoline(visit(diagram))._wiring


def have_same_swaps(f: Diagram, g: Diagram) -> bool:
    """Whether two diagrams were written with their swaps on the same wires."""
    return _swapped_wires(f) == _swapped_wires(g)


def _swapped_wires(diagram: Diagram) -> Counter[Hashable]:
    """Count the swaps, each known by its order and by the boxes that its wires come from."""
    wiring = seal_swaps(diagram)
    origins: list[Hashable] = [*range(wiring.n_sources)]
    swaps: Counter[Hashable] = Counter()
    for box, sources, targets in wiring.steps:
        if box.name == _WRITTEN:
            swaps[order_of(box), *(origins[wire] for wire in sources)] += 1
            origins += [origins[sources[k]] for k in order_of(box)]
        else:
            origins += [(box.name, port) for port in range(len(targets))]
    return swaps


def restore_addresses(sheet: Sheet, sealed: Wiring) -> None:
    """Give the nodes of a sheet of `sealed` the addresses that they had without the swaps."""
    kept = [k for k, step in enumerate(sealed.steps) if step.box.name != _WRITTEN]
    numbers = {k: number for number, k in enumerate(kept)}
    nodes = list(sheet.nodes)
    for node in nodes:
        if node.step and node.step[0] in numbers:
            node.step = node.address = (numbers[node.step[0]], *node.step[1:])
        if node.inside:
            nodes += node.inside.nodes


def _is_swap(wiring: Wiring) -> bool:
    is_identity = wiring.outputs == tuple(range(wiring.n_inputs))
    return not (wiring.steps or wiring.n_params or is_identity)
