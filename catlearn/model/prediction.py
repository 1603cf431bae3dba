"""`predict`, called directly. Whether `x` is one example or many is never left to chance."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from catlearn.categories.para import Para
from catlearn.compile.evaluate import evaluate
from catlearn.data.columns import check_alignment
from catlearn.data.values import is_numeric, unwrap_single
from catlearn.diagram.boxes import Copy
from catlearn.errors import InputError, KindError, short_repr
from catlearn.model import trees
from catlearn.model.calls import anchor_in, call_traced
from catlearn.model.methods import Method, PytreeType, TracedMethod, over
from catlearn.model.values import Values, as_stated, read_leaves, remembered
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.linear import Sum


def predict(method: Method, x: Any, p: Any, many: bool | None) -> Any:
    if many is not None and not isinstance(many, bool):
        raise KindError(f"In {method.title}: many is True or False, not {short_repr(many)}.")
    given = method.read(0, x, trees.tables), method.read(1, p, trees.never)
    if anchor_in(given) is not None:
        return call_traced(method, given).build()
    with method.blamed():
        data, params = map(read_leaves, given)
        check_alignment(params.arrays, xs=data.tables)
        axes = _extra_axes(method, data, params.signature()) if many is None else int(many)
        leads = {array.shape[:axes] for array in data.arrays}
        if axes and (len(leads) != 1 or len(min(leads)) != axes):
            raise InputError("many examples lie along a first axis, of one length for every input.")
    traced = trace_predict(method, data, params.signature(), axes)[0]
    net, count = remembered(Para._from_wiring(traced.wiring)), len(params.arrays)
    with method.blamed():
        arrays = as_stated(
            params.arrays + data.arrays, net._wiring.source_types, method.number_types
        )
        if axes == 1 and is_numeric(arrays):  # in chunks, so that memory stays small
            outputs = net.predict(arrays[:count], unwrap_single(tuple(arrays[count:])))
            results = [outputs] if len(net.cod) == 1 else outputs
        else:
            mapped = [k >= count for k in range(len(arrays))]
            results = evaluate(over(net._wiring, min(leads, default=()), mapped), arrays)
    return traced.result.structure.build(results)


def trace_predict(
    method: Method, data: Values, params: PytreeType, skip: int
) -> tuple[TracedMethod, PytreeType]:
    """The diagram for one example, whose leaves lack the first `skip` axes of those of `data`."""
    return data.traced(lambda example: method.trace([example, params], params=1), skip)


def _extra_axes(method: Method, data: Values, params: PytreeType) -> int:
    """By the annotation, or else by what fits."""
    for leaf, array in zip(data.tree.leaves, data.arrays, strict=True):
        if leaf.hint.lengths is not None:
            return max(array.ndim - len(leaf.hint.lengths), 0)
    rows = {array.shape[:1] for array in data.arrays}
    if len(rows) != 1 or rows == {()}:
        return 0
    one, each = (_attempt(method, data, params, axes) for axes in (0, 1))
    if one is None or each is None:
        # If neither fits, the error to show is that of a vector, or of the rows of a table.
        return int(one is None and (each is not None or data.arrays[0].ndim > 1))
    longer = Values(data.tree, [array[[0, *range(len(array))]] for array in data.arrays])
    stretched = _attempt(method, longer, params, 0)
    if any(array.ndim > 1 for array in data.arrays):
        if stretched is not None:
            return 1
    elif stretched is None:  # the parameters fix the length of x
        return 0
    elif stretched.result != one.result and _keeps_entries_apart(one):
        return 1
    raise InputError(
        f"an x of shape {list(data.arrays[0].shape)} fits both as one example and as many. Pass "
        "many=True or many=False, or annotate x."
    )


def _keeps_entries_apart(traced: TracedMethod) -> bool:
    """Whether no output combines two entries of x, as a mean or a softmax does."""
    flat = traced.wiring.flat
    from_x = set(range(flat.n_params, flat.n_sources))
    for box, sources, targets in flat.steps:
        if not from_x.isdisjoint(sources):
            is_lookup = type(box) is Take and sources[0] not in from_x
            is_entrywise = is_lookup or isinstance(box, Copy | Formula | Sum)
            if not is_entrywise and as_primitive(box).movement == "none":
                return False
            from_x.update(targets)
    return True


def _attempt(method: Method, data: Values, params: PytreeType, axes: int) -> TracedMethod | None:
    with suppress(Exception):  # whatever the user's code makes of a shape it was not written for
        return trace_predict(method, data, params, axes)[0]
    return None
