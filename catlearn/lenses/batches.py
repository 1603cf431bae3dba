"""Two ways to run a model on a batch, which agree: tied copies, and array operations."""

from __future__ import annotations

from typing import TypeVar

from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import read_wires, require_concrete
from catlearn.diagram.terms import title_of
from catlearn.diagram.two_way import ExplicitBox, backward_map, forward_map
from catlearn.diagram.wiring import Wiring, check_size
from catlearn.errors import KindError, read_whole_number, short_repr
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.tracer import finish, inline, tracers

Net = TypeVar("Net", Para, ParaLens)


def batch(f: Net, rows: int) -> Net:
    """``dom ** rows -> cod ** rows``: copies of `f` side by side, with their parameters tied."""
    wiring, rows = _checked(f, rows, "batch")
    check_size(max(wiring.size, 1) * rows)
    builder = Builder()
    params = builder.parameters_of(wiring)
    inputs = [builder.inputs(wiring.input_types) for _ in range(rows)]
    copies, count = builder.inline(type(f).copy(f.params, rows)._wiring, params), len(params)
    outputs = [
        builder.inline(wiring, copies[k * count : (k + 1) * count] + row)
        for k, row in enumerate(inputs)
    ]
    return f._from_wiring(builder.finish([wire for row in outputs for wire in row]))


def vectorise(f: Net, rows: int) -> Net:
    """`batch` as array operations: each input and output gains a first axis of length `rows`."""
    wiring, rows = _checked(f, rows, "vectorise")
    for wire in read_wires(f.params @ f.dom @ f.cod, "A morphism that is vectorised"):
        require_concrete(wire, "A batch")
    mapped = [False] * wiring.n_params + [True] * wiring.n_inputs
    if isinstance(f, Para):
        return f._from_wiring(vectorise_wiring(wiring, rows, mapped))
    ahead = vectorise_wiring(forward_map(wiring), rows, mapped)
    each_row = vectorise_wiring(backward_map(wiring), rows, mapped + [True] * len(wiring.outputs))
    builder = Builder(share=True)
    sources = builder.parameters_of(each_row) + builder.inputs(each_row.input_types)
    changes = inline(builder, each_row, tracers(builder, sources))
    back = finish(
        builder, [c if flag else c.sum(0) for c, flag in zip(changes, mapped, strict=True)]
    )
    return f._from_wiring(
        Wiring.of_box(ExplicitBox(title_of(wiring), ahead, back), wiring.parameters)
    )


def _checked(f: object, rows: int, what: str) -> tuple[Wiring, int]:
    if not isinstance(f, Para | ParaLens):
        raise KindError(f"{what} takes a Para or a ParaLens, not {short_repr(f)}.")
    return f._wiring, read_whole_number(rows, "The number of rows", 1)
