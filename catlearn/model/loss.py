"""A model's `loss`, traced on a batch of predictions and labels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError
from catlearn.model.methods import Method, PytreeType, shape_of
from catlearn.model.trees import Pytree
from catlearn.primitives.formula import Formula
from catlearn.primitives.tracer import finish, inline, tracers


def trace_loss(loss: Method, ys_pred: PytreeType, ys: PytreeType) -> Wiring:
    """Return the diagram of `loss`, with the labels as parameters.

    If it fails on a column beside a flat vector, and has no annotations to insist on either, it is
    given two flat vectors.
    """
    try:
        return _trace(loss, [ys_pred, ys])
    except InputError:
        wires = ys.wires + ys_pred.wires
        arguments = loss.signature.parameters.values()
        is_annotated = any(each.annotation is not each.empty for each in arguments)
        if _are_column_and_vector(wires) and not is_annotated:
            with suppress(InputError):
                return reshape_sources(_trace(loss, [_as_vectors(ys_pred), _as_vectors(ys)]), wires)
        raise


def _as_vectors(columns: PytreeType) -> PytreeType:
    return columns._replace(wires=tuple(wire.with_shape(wire.shape[:1]) for wire in columns.wires))


def reshape_sources(wiring: Wiring, sources: Sequence[Wire]) -> Wiring:
    """Return the same map, on `sources` that hold the same entries in other shapes."""
    builder = Builder()
    pairs = zip(tracers(builder, builder.inputs(sources)), wiring.source_types, strict=True)
    results = inline(builder, wiring, [value.reshape(wire.shape) for value, wire in pairs])
    return finish(builder, results).with_parameters(wiring.parameters)


def _trace(loss: Method, given: Sequence[PytreeType]) -> Wiring:
    wiring = loss.trace(given, params=1, check=partial(_check_scalar, given)).wiring
    with loss.name_in_errors():
        _check_no_table_of_pairs(wiring)
    return wiring


def _are_column_and_vector(wires: Sequence[Wire]) -> bool:
    return {wire.shape[1:] for wire in wires} == {(), (1,)}


def _check_scalar(given: Sequence[PytreeType], result: Pytree) -> None:
    """Refuse a `result` that is not one number. `given` are the predictions and the labels."""
    if result.structure.kind is not None:
        raise InputError(f"a loss is one number, a scalar, and this is a {result.structure}.")
    if shape := shape_of(result.leaves[0].value):
        ys_pred, ys = (", ".join(str(list(w.shape)) for w in each.wires) for each in given)
        is_mixed = _are_column_and_vector([wire for each in given for wire in each.wires])
        first = "Give those two one shape. Then add" if is_mixed else "Add"
        raise InputError(
            f"a loss is one number, a scalar, and this has the shape {list(shape)}, from "
            f"predictions of shape {ys_pred} and labels of shape {ys}. {first} up its entries, "
            "with .sum(0) over the batch or .sum() over every axis."
        )


def _check_no_table_of_pairs(loss: Wiring) -> None:
    """Refuse a loss that broadcasts a column against a vector, and so pairs all the rows."""
    given = {wire.shape for wire in loss.source_types}
    for box, _, _ in loss.steps:
        shapes = {wire.shape for wire in box.sources}
        rows = max(shapes, default=())[:1]
        if type(box) is Formula and rows > (1,) and shapes == given == {rows, (*rows, 1)}:
            raise InputError(
                f"the predictions and the labels have the shapes {list(rows)} and {[*rows, 1]}, so "
                "each would be compared with all of the others. Reshape one to match."
            )
