"""Two ways to run a model on a batch, which give the same numbers.

`batch` is the definition, for pictures and proofs: tied copies side by side. `vectorise` is what
training uses: array operations on a first axis.
"""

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
    """Return `rows` copies of `f` side by side, which share its parameters.

    The reverse derivative of a copy is a sum, so the gradients of the rows add. `vectorise` does
    the same with one wire for all the rows.

    Args:
        f: A `Para` morphism or a `ParaLens`.
        rows: The number of examples in a batch, at least 1.

    Returns:
        A morphism ``f.dom ** rows -> f.cod ** rows`` with the category and the parameters of `f`.

    Raises:
        LimitError: The copies would have too many boxes.

    >>> from catlearn import nn
    >>> batch(nn.scale(), 3).implement((10,), (1, 2, 3))
    (10, 20, 30)
    """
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
    """Return `f` on a batch: each input and output gains a first axis of length `rows`.

    It gives the values of `batch`, by array operations in place of copies of `f`.

    Args:
        f: A `Para` morphism or a `ParaLens`.
        rows: The number of examples in a batch, at least 1.

    Returns:
        A morphism with the category and the parameters of `f`.

    Raises:
        InputError: A wire of `f` is abstract, and so has no shape.

    >>> from catlearn import nn
    >>> vectorise(nn.dense(2, 3), 5).cod
    R(5, 3)
    """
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
