"""Running an ONNX file itself, not its diagram: by ONNX Runtime, or else by onnx's evaluator."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, product
from typing import Any, final

import numpy as np

from catlearn._system import StrPath, as_path, import_extra
from catlearn.data.arrays import Array
from catlearn.errors import InputError, LimitError, short_repr
from catlearn.interop.onnx.graph import translate
from catlearn.interop.onnx.inputs import Dimensions, declared_axes
from catlearn.interop.onnx.reader import read_model
from catlearn.interop.onnx.storage import Storage
from catlearn.interop.onnx.tensors import ELEMENT_TYPES, check_shape
from catlearn.interop.shared.result import Imported

_LENGTHS = 2, 3, 4, 1, 6, 5, 8, 16, 32, 64, 224  # that are tried for axes whose length is open
_MOST_TRIES = 400
_MOST_ENTRIES = 2**28  # of an input that is drawn


@final
class OnnxFile:
    """A model that has been read.

    Attributes:
        inputs: The description of each input that is not a stored weight, by name.
        output_names: The name of each output, in order.
    """

    def __init__(self, path: StrPath) -> None:
        self._onnx = import_extra("onnx", "onnx", "Reading an ONNX file")
        self.path, self._has_run = as_path(path), False
        self._model = read_model(self.path)
        graph = self._model.graph
        stored = {each.name for each in graph.initializer}
        stored.update(each.values.name for each in graph.sparse_initializer)
        self.inputs = {info.name: info for info in graph.input if info.name not in stored}
        self.output_names: list[str] = [info.name for info in graph.output]

    def dtype_of(self, name: str) -> np.dtype[Any]:
        dtype = ELEMENT_TYPES.get(self.inputs[name].type.tensor_type.elem_type)
        if dtype is None:
            raise InputError(f"The input {short_repr(name)} of {self.path} is not of numbers.")
        return dtype

    def translate(self, shapes: Mapping[str, Sequence[int]]) -> Imported:
        """Return the diagram for inputs of these shapes."""
        return translate(self._model, Storage(self.path), Dimensions(shapes))

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Return the model's outputs. It raises whatever the runtime does."""
        feeds = {name: np.asarray(x, self.dtype_of(name), order="C") for name, x in inputs.items()}
        try:
            outputs = self._session.run(None, feeds) if self._session else self._evaluate(feeds)
        except Exception as failure:
            if self._has_run or not self._session:
                raise
            try:  # ONNX Runtime lacks some uses of its operators
                outputs = self._evaluate(feeds)
            except Exception:
                raise failure from None
            self._session = None
        self._has_run = True
        return list(map(np.asarray, outputs))

    def fits_outputs(self, outputs: Sequence[Array]) -> bool:
        """Return whether outputs have the lengths that the file declares."""
        declared = (declared_axes(info.type) or () for info in self._model.graph.output)
        axes = (zip(each, y.shape, strict=False) for each, y in zip(declared, outputs, strict=True))
        return all(n == length for pairs in axes for n, length in pairs if isinstance(n, int))

    def _evaluate(self, feeds: dict[str, Array]) -> Any:
        with np.errstate(all="ignore"):
            return self._evaluator.run(None, feeds)

    @cached_property
    def _session(self) -> Any:
        with suppress(Exception):  # it is not installed, or it lacks an operator for these types
            runtime = importlib.import_module("onnxruntime")
            options = runtime.SessionOptions()
            options.log_severity_level = 4
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            return runtime.InferenceSession(str(self.path), options, ["CPUExecutionProvider"])
        return None

    @cached_property
    def _evaluator(self) -> Any:
        evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator
        return evaluator(self._onnx.load(str(self.path), format="protobuf"))


def draw_example(
    files: Sequence[OnnxFile], dims: Mapping[str, int]
) -> tuple[dict[str, Array], bool]:
    """Return inputs for the first file, and whether some length had to be chosen.

    A length that neither `dims` nor any file fixes is small, and one at which all the files run.
    """
    first = files[0]
    axes = {name: _axes_of(name, files) for name in first.inputs}
    symbols = list(dict.fromkeys(n for each in axes.values() for n in each if isinstance(n, str)))
    if unused := sorted(dims.keys() - set(symbols)):
        raise InputError(
            f"{first.path} has no open length called {short_repr(unused[0])}. It has "
            f"{', '.join(symbols) or 'none'}."
        )
    free = [symbol for symbol in symbols if symbol not in dims]

    def draw(choice: Sequence[int]) -> dict[str, Array]:
        lengths, generator = (
            {**dims, **dict(zip(free, choice, strict=True))},
            np.random.default_rng(0),
        )
        found = {}
        for name, declared in axes.items():
            shape = check_shape((lengths[n] if isinstance(n, str) else n for n in declared), name)
            if math.prod(shape) > _MOST_ENTRIES:
                raise LimitError(f"The input {short_repr(name)} is too large to run: {shape}.")
            dtype = first.dtype_of(name)
            entries = generator.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
            found[name] = np.asarray(entries).astype(dtype)
        return found

    choices = list(islice(_iter_lengths(len(free)), _MOST_TRIES if free else 1))
    if not free:
        return draw(choices[0]), False
    for choice in choices:
        with suppress(Exception):  # of whichever runtime
            example = draw(choice)
            if all(_runs_as_declared(file, example) for file in files):
                return example, True
    return draw(choices[0]), True


def _runs_as_declared(file: OnnxFile, example: dict[str, Array]) -> bool:
    is_named_alike = file.inputs.keys() <= example.keys()
    given = [example[name] for name in (file.inputs if is_named_alike else example)]
    return file.fits_outputs(file.run(dict(zip(file.inputs, given, strict=True))))


def _axes_of(name: str, files: Sequence[OnnxFile]) -> list[int | str]:
    """Return the length of each axis of an input, or else a name for it."""
    declared = [declared_axes(file.inputs[name].type) for file in files if name in file.inputs]
    ranked = [axes for axes in declared if axes is not None]
    if not ranked:
        raise InputError(f"The input {short_repr(name)} has no shape. Give an example.")
    columns = zip(*(axes for axes in ranked if len(axes) == len(ranked[0])), strict=True)
    return [
        next((n for n in column if isinstance(n, int)), column[0] or f"{name}[{k}]")
        for k, column in enumerate(columns)
    ]


def _iter_lengths(count: int) -> Iterator[tuple[int, ...]]:
    """Yield lengths for so many axes. The first differ, so that mixed-up axes do not fit."""
    yield tuple(2 + k % 4 for k in range(count))
    yield from ((n,) * count for n in _LENGTHS)
    yield from ((1, *[n] * (count - 1))[:count] for n in _LENGTHS)
    yield from product(_LENGTHS[:6] if count < 4 else _LENGTHS[:4], repeat=count)
