"""Other libraries' arrays and tables, converted to NumPy's without importing those libraries."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from catlearn.data.arrays import Array
from catlearn.errors import CatlearnError, InputError, KindError, shorten

NUMERIC = "biuf"  # NumPy's kinds of real number
_EXACT_IN_A_FLOAT = 2**53


def is_instance(value: object, module: str, name: str) -> bool:
    """Do `isinstance` without importing `module`. Whoever has such a value has imported it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_array(value: object) -> bool:
    """Return whether `value` follows NumPy's array protocol, or is a buffer or a sparse array."""
    return hasattr(type(value), "__array__") or isinstance(value, memoryview) or _is_sparse(value)


def is_from_pandas(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series")


def is_loader(value: object) -> bool:
    return is_instance(value, "torch.utils.data", "DataLoader")


def column_names(table: Any) -> list[Hashable]:
    """Return the names of the columns of `table` in order, or [] if it has none."""
    if is_instance(table, "pandas", "DataFrame") or is_instance(table, "polars", "DataFrame"):
        return list(table.columns)
    if is_instance(table, "pyarrow", "Table"):
        return list(table.column_names)
    return list(table.dtype.names or ()) if isinstance(table, np.ndarray) else []


def may_be_rounded(array: Array) -> bool:
    """Return whether `array` is float64 with entries so large that an integer would lose digits."""
    return array.dtype == np.float64 and bool((np.abs(array) >= _EXACT_IN_A_FLOAT).any())


def to_numpy(value: Any, what: str) -> Array:
    """Return the same entries as a NumPy array, with every digit kept and None for a masked one."""
    if type(value) is np.ndarray and value.dtype.kind != "V":
        return value
    try:
        return _convert(value)
    except CatlearnError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        reason = shorten(" ".join(str(error).split()), 160)
        raise KindError(f"{what} cannot be read as an array of numbers: {reason}") from error


def iter_loader_rows(loader: Any, what: str) -> Iterator[Any]:
    """Yield the rows of a `DataLoader`, which must come in the order of its data set."""
    data = sys.modules["torch.utils.data"]
    batches = loader.batch_sampler
    if isinstance(batches, data.BatchSampler):
        sampler = batches.sampler
    else:
        sampler = batches or loader.sampler
    is_stream = isinstance(loader.dataset, data.IterableDataset)
    advice = "Pass the tensors instead, as in xs, ys = loader.dataset[:]. train makes the batches."
    if not is_stream and not isinstance(sampler, data.SequentialSampler):
        raise InputError(
            f"{what} is a DataLoader that shuffles or samples, so its rows cannot be paired with "
            f"targets or predictions. {advice}"
        )
    for batch in loader:
        if batches is None:
            yield batch
            continue
        tensors = batch if isinstance(batch, list | tuple) else [batch]
        if len(tensors) != 1 or not is_array(tensors[0]):
            raise InputError(f"{what} is a DataLoader whose batch is not one tensor. {advice}")
        yield from to_numpy(tensors[0], what)


def _convert(value: Any) -> Array:
    if is_instance(value, "torch", "Tensor"):
        return _convert_tensor(value)
    if _is_sparse(value):
        return np.asarray(value.toarray())
    # On their own, tables would round long integers or read dates as numbers.
    if not _is_uniform_frame(value) and (names := column_names(value)):
        # Only in pandas may two columns have one name.
        columns = value.items() if is_from_pandas(value) else [(n, value[n]) for n in names]
        return _join_columns([_convert(column) for _, column in columns])
    array = np.asarray(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), None, array)  # type: ignore[call-overload]
    if array.dtype.kind == "V":  # JAX's short numbers, such as bfloat16
        return array.astype(np.int64 if np.can_cast(array.dtype, np.int64) else np.float32)
    return array


def _is_uniform_frame(value: Any) -> bool:
    """Return whether `value` is a pandas frame of one NumPy type, which needs no copy."""
    types = set(value.dtypes) if is_instance(value, "pandas", "DataFrame") else set()
    return len(types) == 1 and isinstance(types.pop(), np.dtype)


def _join_columns(columns: list[Array]) -> Array:
    """Return columns side by side: in one type of number, unless that would change an entry."""
    kinds = {column.dtype.kind for column in columns}
    if kinds <= set(NUMERIC):
        table = np.column_stack(columns)
        if kinds.isdisjoint("iu") or not may_be_rounded(table):
            return table
    # `astype` would turn dates into integers.
    as_objects = (np.array(list(c), object) if c.dtype.kind in "mM" else c for c in columns)
    return np.column_stack([column.astype(object) for column in as_objects])


def _convert_tensor(tensor: Any) -> Array:
    """Return a PyTorch tensor of any layout and type as a NumPy array."""
    torch = sys.modules["torch"]
    if tensor.is_nested:
        return np.stack([_convert_tensor(row) for row in tensor.unbind()])
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64):
        tensor = tensor.float()  # NumPy has no bfloat16 and no float8
    return np.asarray(tensor.numpy(force=True))


def _is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))
