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
    wiring, rows = _read_arguments(f, rows, "batch")
    check_size(max(wiring.size, 1) * rows)
    builder = Builder()
    params = builder.parameters_of(wiring)
    inputs = [builder.inputs(wiring.input_types) for _ in range(rows)]
    copies = builder.inline(type(f).copy(f.params, rows)._wiring, params)
    outputs = []
    for k, row in enumerate(inputs):
        own_params = copies[k * len(params) : (k + 1) * len(params)]
        outputs += builder.inline(wiring, own_params + row)
    return f._from_wiring(builder.finish(outputs))


def vectorise(f: Net, rows: int) -> Net:
    """`batch` as array operations: each input and output gains a first axis of length `rows`."""
    wiring, rows = _read_arguments(f, rows, "vectorise")
    for wire in read_wires(f.params @ f.dom @ f.cod, "A morphism that is vectorised"):
        require_concrete(wire, "A batch")
    mapped = [False] * wiring.n_params + [True] * wiring.n_inputs
    if isinstance(f, Para):
        return f._from_wiring(vectorise_wiring(wiring, rows, mapped))
    get = vectorise_wiring(forward_map(wiring), rows, mapped)
    put = _vectorise_put(wiring, rows, mapped)
    return f._from_wiring(Wiring.of_box(ExplicitBox(title_of(wiring), get, put), wiring.parameters))


def _vectorise_put(lens: Wiring, rows: int, mapped: list[bool]) -> Wiring:
    """Return the put of `lens` on a batch. `mapped` marks the sources that have a batch axis.

    The other sources are shared by all rows, so their changes are added over the rows.
    """
    each_row = vectorise_wiring(backward_map(lens), rows, mapped + [True] * len(lens.outputs))
    builder = Builder(share=True)
    sources = builder.parameters_of(each_row) + builder.inputs(each_row.input_types)
    changes = inline(builder, each_row, tracers(builder, sources))
    pairs = zip(changes, mapped, strict=True)
    return finish(builder, [change if is_mapped else change.sum(0) for change, is_mapped in pairs])


def _read_arguments(f: object, rows: int, what: str) -> tuple[Wiring, int]:
    if not isinstance(f, Para | ParaLens):
        raise KindError(f"{what} takes a Para or a ParaLens, not {short_repr(f)}.")
    return f._wiring, read_whole_number(rows, "The number of rows", 1)
