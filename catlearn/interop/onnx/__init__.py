"""ONNX models as diagrams. The onnx package is imported only when a model is read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from catlearn._system import StrPath, as_path, import_extra
from catlearn.categories.para import Para
from catlearn.errors import LimitError
from catlearn.interop.onnx.graph import translate
from catlearn.interop.onnx.inputs import Dimensions
from catlearn.interop.onnx.reader import read_model
from catlearn.interop.onnx.storage import Storage

__all__ = ["from_onnx"]


def from_onnx(
    path: StrPath, dims: Mapping[str, int | Sequence[int]] | None = None
) -> tuple[Para, tuple[Any, ...]]:
    """The network in an ONNX file and its weights, so that ``net.implement(p, inputs)`` runs it.

    `dims` gives a length to each symbolic dimension, as in ``{"batch": 8}``, or a whole shape to
    an input, as in ``{"image": (8, 3, 32, 32)}``. A length that it leaves open is 1.

    Modules become blocks, and arithmetic on shapes is worked out here. An operator that catlearn
    lacks becomes an opaque box: a warning names it, and the net draws but cannot be evaluated.
    """
    import_extra("onnx", "onnx", "from_onnx")
    file, dimensions = as_path(path), Dimensions(dims)
    try:
        imported = translate(read_model(file), Storage(file), dimensions)
    except MemoryError:
        raise LimitError(f"There is not enough memory to import {file}.") from None
    return imported.warn_and_unpack()
