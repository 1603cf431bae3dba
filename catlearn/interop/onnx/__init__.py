"""Import ONNX models as diagrams. The onnx package is imported only when a model is read.

`reader` checks and parses the file, and `graph` walks over its nodes. `translation` builds the
boxes of each node, by the rules in `operators`.
"""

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
    """Return the network in an ONNX file and its weights, so that ``net.implement(p, x)`` runs it.

    Modules become blocks, and arithmetic on shapes is worked out here. An operator that catlearn
    lacks becomes an opaque box: a warning names it, and the net draws but cannot be evaluated.

    Args:
        path: The model's file. Any files of external weights must be in its folder.
        dims: A length for each symbolic dimension, as in ``{"batch": 8}``, or a whole shape for an
            input, as in ``{"image": (8, 3, 32, 32)}``. A length that it leaves open is 1.

    Returns:
        ``(net, p)``: a `Para` morphism, and a tuple with the value of each parameter.

    Raises:
        FileError: The model or its weights cannot be read.
        InputError: The file is not a valid model, `dims` does not fit it, or its control flow
            depends on data.
        LimitError: The model is too large.
        MissingExtraError: The onnx package is not installed.
    """
    import_extra("onnx", "onnx", "from_onnx")
    file, dimensions = as_path(path), Dimensions(dims)
    try:
        imported = translate(read_model(file), Storage(file), dimensions)
    except MemoryError:
        raise LimitError(f"There is not enough memory to import {file}.") from None
    return imported.warn_and_unpack()
