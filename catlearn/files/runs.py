"""A run of training as a file: one record, whose fields are nested plain values and arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from catlearn._system import StrPath
from catlearn.errors import InputError
from catlearn.files import checks, container
from catlearn.files.fields import TAGGED, Codec
from catlearn.files.reader import DocumentReader
from catlearn.files.writer import DocumentWriter

_STATUSES = "running", "finished", "stopped", "interrupted", "diverged"
_NOT_IN_VERSION_2 = "param_names", "unfinished"  # fields that are None in a run of that version


def save_run(path: StrPath, fields: Mapping[str, Any]) -> None:
    """Write a run, given a value for each name in `_FIELDS`."""
    container.save(path, partial(_write_run, fields), _read_run)


def load_run(path: StrPath) -> dict[str, Any]:
    """Return the fields of the run in a file, by name."""
    return container.load(path, _read_run)


def _write_run(fields: Mapping[str, Any], as_text: bool) -> container.Contents:
    writer = DocumentWriter(as_text)
    record = {name: codec.write(writer, fields[name]) for name, codec in _FIELDS.items()}
    return writer.finish({"run": record})


def _read_run(contents: container.Contents) -> dict[str, Any]:
    document = container.parse_document(contents.document)
    if "morphism" in document:
        raise InputError("it holds a morphism and no run. Open it with catlearn.load.")
    absent = _NOT_IN_VERSION_2 if document["version"] < 3 else ()
    names = [name for name in _FIELDS if name not in absent]
    with checks.reading("its heading"):
        *_, record, expressions, arrays = checks.record(
            document, "format", "version", "run", "expressions", "arrays"
        )
        values = checks.record(record, *names)
    reader = DocumentReader(contents, checks.row(expressions), checks.row(arrays))
    fields: dict[str, Any] = dict.fromkeys(absent)
    for name, value in zip(names, values, strict=True):
        with checks.reading(f"the run's {name}"):
            fields[name] = _FIELDS[name].read(reader, value)
    _check_state(fields)
    _check_progress(fields)
    return fields


def _check_state(fields: Mapping[str, Any]) -> None:
    """Check that the state has an entry for each parameter and for each name in the run."""
    params, names, kept_names = fields["params"], fields["param_names"], fields["kept_names"]
    count = len(fields["state"]) - len(kept_names)
    if not isinstance(params, int):  # they are stored apart from the state
        fits = count >= 0
    elif names is not None or kept_names:
        fits = params == count
    else:  # a Model's state may hold more than its parameters, without names
        fits = params <= count
    if not fits:
        raise InputError("the run's state does not hold its parameters and its optimiser's.")
    if names is not None and len(names) != count:
        raise InputError("the run does not have a name for each of its parameters.")


def _check_progress(fields: Mapping[str, Any]) -> None:
    """Check that the losses and the count of steps agree with the count of epochs."""
    epochs = fields["epochs"]
    if len(fields["losses"]) != epochs:
        raise InputError("the run does not have a loss for each of its epochs.")
    if any(epoch >= epochs for epoch, _ in fields["validation"]):
        raise InputError("the run has a validation loss for an epoch that it has not completed.")
    if fields["unfinished"] is None:
        fits = fields["steps"] >= epochs
    else:
        rows, batch_size, done, _loss = fields["unfinished"]
        fits = fields["steps"] >= epochs + done and batch_size > 0 and done * batch_size < rows
    if not fits:
        raise InputError("the run's steps do not fit its epochs.")


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.generic | sp.Expr)


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_sequence_of(kind: type[Any], accepts: Callable[[Any], bool], values: Any) -> bool:
    return type(values) is kind and all(map(accepts, values))


def _is_array_or_number(value: Any) -> bool:
    return isinstance(value, np.ndarray) or _is_number(value)


def _is_params(params: Any) -> bool:
    """Whether it counts the first entries of the state, or is a list that wraps the parameters."""
    return _is_count(params) or (type(params) is list and len(params) == 1)


def _is_epoch_and_loss(pair: Any) -> bool:
    return len(pair) == 2 and _is_count(pair[0]) and _is_number(pair[1])


def _is_generator_state(state: Any) -> bool:
    np.random.PCG64(0).state = state  # which raises an exception for anything else
    return True


def _is_columns(tables: Any) -> bool:
    return tables is None or all(
        _is_sequence_of(list, _is_text, names) for names in dict(tables).values()
    )


def _is_unfinished_epoch(epoch: Any) -> bool:
    """Whether it is None, or the rows, the batch size, the steps done and the loss so far."""
    if epoch is None:
        return True
    return len(epoch) == 4 and all(map(_is_count, epoch[:3])) and _is_number(epoch[3])


def _sequence_codec(kind: type[Any], items: str, accepts: Callable[[Any], bool]) -> Codec:
    return TAGGED.restrict(f"a {kind.__name__} of {items}", partial(_is_sequence_of, kind, accepts))


_COUNT = TAGGED.restrict("a whole number", _is_count)
_FIELDS: dict[str, Codec] = {
    "status": TAGGED.restrict("a status", lambda status: status in _STATUSES),
    "steps": _COUNT,
    "epochs": _COUNT,
    "seed": _COUNT,
    "state": _sequence_codec(tuple, "arrays and numbers", _is_array_or_number),
    "params": TAGGED.restrict("a whole number or a list of one item", _is_params),
    "kept_names": _sequence_codec(tuple, "names", _is_text),
    "losses": _sequence_codec(list, "numbers", _is_number),
    "validation": _sequence_codec(list, "epochs with their losses", _is_epoch_and_loss),
    "shuffling": TAGGED.restrict("the state of a random generator", _is_generator_state),
    "columns": TAGGED.restrict("null or lists of column names", _is_columns),
    "source": TAGGED.restrict("text", _is_text),
    "param_names": TAGGED.restrict(
        "null or a tuple of names",
        lambda names: names is None or _is_sequence_of(tuple, _is_text, names),
    ),
    "unfinished": TAGGED.restrict("null or three counts and a loss", _is_unfinished_epoch),
}
