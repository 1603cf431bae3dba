"""A run of training as a file: a record whose fields are nested plain values and arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from catlearn._system import StrPath, as_path
from catlearn.data.arrays import exact_array
from catlearn.errors import InputError, short_repr
from catlearn.files import checks, container
from catlearn.files.checks import Json
from catlearn.files.reader import DocumentReader, heading
from catlearn.files.writer import DocumentWriter

_STATUSES = "running", "finished", "stopped", "interrupted", "diverged"
_MOST_DEPTH = 50


def save_run(path: StrPath, fields: Mapping[str, Any]) -> None:
    target = as_path(path)
    as_text = target.suffix.lower() == ".json"
    writer = DocumentWriter(None if as_text else {})
    try:
        document = {
            "format": "catlearn",
            "version": 3,
            "run": {name: _written(writer, fields[name]) for name in _CHECKS},
            "expressions": writer.expressions.entries,
            "arrays": writer.arrays,
        }
        contents = container.Contents(container.rendered(document), writer.members or {})
        _fields_in(contents)  # what could not be read back is never written
        container.write(target, contents, as_text=as_text)
    except InputError as error:
        raise type(error)(f"Cannot save {path}: {error}") from None


def load_run(path: StrPath) -> dict[str, Any]:
    source = as_path(path)
    try:
        return _fields_in(container.read(source))
    except InputError as error:
        raise type(error)(f"Cannot load {path}: {error}") from None


def _fields_in(contents: container.Contents) -> dict[str, Any]:
    document = heading(contents)
    if "morphism" in document:
        raise InputError("it holds a morphism and no run. Open it with catlearn.load.")
    with checks.reading("its heading"):
        *_, run, expressions, arrays = checks.record(
            document, "format", "version", "run", "expressions", "arrays"
        )
        names = [name for name in _CHECKS if document["version"] >= 3 or name not in _SINCE_3]
        values = checks.record(run, *names)
    reader = DocumentReader(contents, checks.row(expressions), checks.row(arrays))
    fields: dict[str, Any] = dict.fromkeys(_SINCE_3)
    for name, value in zip(names, values, strict=True):
        with checks.reading(f"the run's {name}"):
            fields[name] = _read(reader, value, 0)
            if not _CHECKS[name](fields[name]):
                raise checks.unexpected("another kind of value", value)
    _check_agreement(**fields)
    return fields


def _check_agreement(
    *,
    state: tuple[Any, ...],
    params: int | list[Any],
    param_names: tuple[str, ...] | None,
    kept_names: tuple[str, ...],
    steps: int,
    epochs: int,
    losses: list[Any],
    validation: list[tuple[int, Any]],
    unfinished: tuple[Any, ...] | None,
    **_: Any,
) -> None:
    count = len(state) - len(kept_names)
    is_of_a_net = param_names is not None or bool(kept_names)  # a Model's state is its own affair
    if count < 0 or (
        isinstance(params, int) and (params != count if is_of_a_net else params > count)
    ):
        raise InputError("the run's state does not hold its parameters and its optimiser's.")
    if param_names is not None and len(param_names) != count:
        raise InputError("the run does not have a name for each of its parameters.")
    if len(losses) != epochs:
        raise InputError("the run does not have a loss for each of its epochs.")
    if any(epoch >= epochs for epoch, _ in validation):
        raise InputError("the run has a validation loss for an epoch that it has not completed.")
    rows, batch_size, done, _loss = unfinished or (1, 1, 0, 0)
    if steps < epochs + done or not batch_size or done * batch_size >= rows:
        raise InputError("the run's steps do not fit its epochs.")


def _written(writer: DocumentWriter, value: Any) -> Json:
    if value is None or isinstance(value, str | bool):
        return value
    if type(value) is int:  # many readers of JSON round a long one
        return value if abs(value) < 2**53 else {"integer": hex(value)}
    if type(value) is float:
        return {"float": value.hex()}
    if type(value) is list and value and all(type(entry) is float for entry in value):
        return {"floats": writer.parameter(np.array(value))}
    if isinstance(value, np.ndarray):
        return {"array": writer.parameter(value)}
    if isinstance(value, np.generic | sp.Expr):
        array = np.asarray(value) if isinstance(value, np.generic) else exact_array(value)
        return {"scalar": writer.parameter(array)}
    if type(value) in (tuple, list):
        return {type(value).__name__: [_written(writer, item) for item in value]}
    if type(value) is dict:
        return {"dict": [_written(writer, item) for item in value.items()]}
    raise InputError(
        f"a file holds numbers and arrays in tuples, lists and dicts, and not {short_repr(value)}. "
        "Keep the parameters in one of those, or pickle the run."
    )


def _read(reader: DocumentReader, value: Json, depth: int) -> Any:
    if value is None or type(value) in (str, bool, int):
        return value
    if type(value) is not dict or len(value) != 1 or depth > _MOST_DEPTH:
        raise checks.unexpected("a value", value)
    ((kind, content),) = value.items()
    if kind in ("integer", "float"):
        return int(checks.text(content), 16) if kind == "integer" else float.fromhex(content)
    if kind in ("array", "scalar", "floats"):
        array = reader.array(content).copy()
        return array if kind == "array" else array[()] if kind == "scalar" else array.tolist()
    build = {"tuple": tuple, "list": list, "dict": dict}
    items = [_read(reader, item, depth + 1) for item in checks.row(content)]
    return build[checks.one_of(kind, build, "kind of value")](items)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.generic | sp.Expr)


def _is_generator(state: Any) -> bool:
    np.random.PCG64(0).state = state  # which refuses any other
    return True


def _each(kind: Any, fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda values: type(values) is kind and all(map(fits, values))


_TEXTS = _each(list, lambda name: type(name) is str)
_NAMES = _each(tuple, lambda name: type(name) is str)
_SINCE_3 = "param_names", "unfinished"
_CHECKS: dict[str, Callable[[Any], bool]] = {
    "status": lambda status: status in _STATUSES,
    "steps": _is_count,
    "epochs": _is_count,
    "seed": _is_count,
    "state": _each(tuple, lambda value: isinstance(value, np.ndarray) or _is_number(value)),
    # How many of the state's wires they are, or else a list that holds them.
    "params": lambda params: _is_count(params) or (type(params) is list and len(params) == 1),
    "kept_names": _NAMES,
    "losses": _each(list, _is_number),
    "validation": _each(
        list, lambda pair: len(pair) == 2 and _is_count(pair[0]) and _is_number(pair[1])
    ),
    "shuffling": _is_generator,
    "columns": lambda tables: tables is None or all(map(_TEXTS, dict(tables).values())),
    "source": lambda source: type(source) is str,
    "param_names": lambda names: names is None or _NAMES(names),
    "unfinished": lambda epoch: (
        epoch is None
        or (len(epoch) == 4 and all(map(_is_count, epoch[:3])) and _is_number(epoch[3]))
    ),
}
