"""A model's `predict`, called directly on one example or on many."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from catlearn.categories.para import Para
from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.data.columns import check_alignment
from catlearn.data.values import is_numeric, unwrap_single
from catlearn.diagram.boxes import Copy
from catlearn.diagram.objects import Shape
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, short_repr
from catlearn.model import trees
from catlearn.model.calls import call_traced, first_tracer_in
from catlearn.model.leaves import LeafArrays, read_leaves, to_stated_dtype
from catlearn.model.methods import Method, PytreeType, TracedMethod, intern_wiring, vectorise_over
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.linear import Sum


def predict(method: Method, x: Any, p: Any, many: bool | None) -> Any:
    """Return the output for `x`, which is one example or many: as `many` says, if it is given."""
    if many is not None and not isinstance(many, bool):
        raise KindError(f"In {method.title}: many is True or False, not {short_repr(many)}.")
    given = method.read(0, x, trees.is_array_in_data), method.read(1, p, trees.is_array_in_params)
    if first_tracer_in(given) is not None:
        return call_traced(method, given).build()
    with method.name_in_errors():
        data, params = map(read_leaves, given)
        check_alignment(p, xs=data.tables)
        axes = _count_batch_axes(method, data, params.pytree_type()) if many is None else int(many)
        batch_shape = _batch_shape(data, axes)
    traced = trace_predict(method, data, params.pytree_type(), axes)
    net = intern_wiring(traced.wiring)
    with method.name_in_errors():
        arrays = to_stated_dtype(params.arrays + data.arrays, net.source_types, method.number_types)
        return traced.result.structure.build(_evaluate_batch(net, arrays, batch_shape))


def trace_predict(method: Method, data: LeafArrays, params: PytreeType, skip: int) -> TracedMethod:
    """Return the diagram for one example, whose leaves lack the first `skip` axes of `data`."""
    return data.trace_with(lambda example: method.trace([example, params], params=1), skip)


def _batch_shape(data: LeafArrays, axes: int) -> Shape:
    """Return the lengths of the first so many `axes`, on which all the inputs must agree."""
    if not axes:
        return ()
    shapes = {array.shape[:axes] for array in data.arrays}
    if len(shapes) != 1 or len(min(shapes)) != axes:
        raise InputError("many examples lie along a first axis, of one length for every input.")
    return shapes.pop()


def _evaluate_batch(net: Wiring, arrays: list[Array], batch_shape: Shape) -> Sequence[Any]:
    """Return the outputs of `net`, whose inputs in `arrays` have these extra first axes."""
    params, inputs = arrays[: net.n_params], tuple(arrays[net.n_params :])
    if len(batch_shape) == 1 and is_numeric(arrays):  # in chunks, so that memory stays small
        outputs = Para._from_wiring(net).predict(params, unwrap_single(inputs))
        return [outputs] if len(net.outputs) == 1 else outputs
    mapped = [False] * len(params) + [True] * len(inputs)
    return evaluate(vectorise_over(net, batch_shape, mapped), arrays)


def _count_batch_axes(method: Method, data: LeafArrays, params: PytreeType) -> int:
    """Return how many first axes of `data` run over examples: as annotated, or else as fits."""
    for leaf, array in data.pairs:
        if leaf.hint.lengths is not None:
            return max(array.ndim - len(leaf.hint.lengths), 0)
    rows = {array.shape[:1] for array in data.arrays}
    if len(rows) != 1 or rows == {()}:
        return 0
    return 1 if _is_many(method, data, params) else 0


def _is_many(method: Method, data: LeafArrays, params: PytreeType) -> bool:
    """Return whether `data` is many examples, by tracing it both ways. Refuse it if in doubt."""
    as_one, as_many = _try_trace(method, data, params, 0), _try_trace(method, data, params, 1)
    if as_one is None:
        # If neither fits, the error to show is that of a vector, or of the rows of a table.
        return as_many is not None or data.arrays[0].ndim > 1
    if as_many is None:
        return False
    # Both fit. If it still fits as one example with a row more, nothing fixes its length.
    longer = LeafArrays(data.tree, [array[[0, *range(len(array))]] for array in data.arrays])
    as_longer = _try_trace(method, longer, params, 0)
    if any(array.ndim > 1 for array in data.arrays):
        if as_longer is not None:
            return True
    elif as_longer is None:  # the parameters fix the length of x
        return False
    elif as_longer.result != as_one.result and _keeps_entries_apart(as_one):
        return True
    raise InputError(
        f"an x of shape {list(data.arrays[0].shape)} fits both as one example and as many. Pass "
        "many=True or many=False, or annotate x."
    )


def _keeps_entries_apart(traced: TracedMethod) -> bool:
    """Return whether no box combines two entries of x, as a mean or a softmax would."""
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


def _try_trace(
    method: Method, data: LeafArrays, params: PytreeType, axes: int
) -> TracedMethod | None:
    with suppress(Exception):  # whatever the user's code makes of a shape it was not written for
        return trace_predict(method, data, params, axes)
    return None
