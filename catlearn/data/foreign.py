"""Other libraries' arrays and tables as NumPy's. None of those libraries is imported here."""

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
    """`isinstance`, for a class whose module the user has imported if they have such a value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_array(value: object) -> bool:
    """Whether it follows NumPy's array protocol, or is a buffer or a sparse array."""
    return hasattr(type(value), "__array__") or isinstance(value, memoryview) or _is_sparse(value)


def is_from_pandas(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series")


def is_loader(value: object) -> bool:
    return is_instance(value, "torch.utils.data", "DataLoader")


def column_names(table: Any) -> list[Hashable]:
    """In order. There are none unless `table` has named columns."""
    if is_instance(table, "pandas", "DataFrame") or is_instance(table, "polars", "DataFrame"):
        return list(table.columns)
    if is_instance(table, "pyarrow", "Table"):
        return list(table.column_names)
    return list(table.dtype.names or ()) if isinstance(table, np.ndarray) else []


def may_be_rounded(array: Array) -> bool:
    """Whether an integer would have lost digits on its way into `array`."""
    return array.dtype == np.float64 and bool((np.abs(array) >= _EXACT_IN_A_FLOAT).any())


def to_numpy(value: Any, what: str) -> Array:
    """The same entries, every digit kept. None stands for one that is masked."""
    if type(value) is np.ndarray and value.dtype.kind != "V":
        return value
    try:
        return _converted(value)
    except CatlearnError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        reason = shorten(" ".join(str(error).split()), 160)
        raise KindError(f"{what} cannot be read as an array of numbers: {reason}") from error


def unbatched(loader: Any, what: str) -> Iterator[Any]:
    """The rows of a `DataLoader`, which must come in the order of its data set."""
    data = sys.modules["torch.utils.data"]
    batches = loader.batch_sampler
    order = batches.sampler if isinstance(batches, data.BatchSampler) else batches or loader.sampler
    advice = "Pass the tensors instead, as in xs, ys = loader.dataset[:]. train makes the batches."
    if not isinstance(order, data.SequentialSampler) and not isinstance(
        loader.dataset, data.IterableDataset
    ):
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


def _converted(value: Any) -> Array:
    if is_instance(value, "torch", "Tensor"):
        return _of_tensor(value)
    if _is_sparse(value):
        return np.asarray(value.toarray())
    # On their own, tables would round long integers or read dates as numbers.
    if not _is_uniform_frame(value) and (names := column_names(value)):
        # Only in pandas may two columns have one name.
        columns = value.items() if is_from_pandas(value) else [(n, value[n]) for n in names]
        return _side_by_side([_converted(column) for _, column in columns])
    array = np.asarray(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), None, array)  # type: ignore[call-overload]
    if array.dtype.kind == "V":  # JAX's short numbers, such as bfloat16
        return array.astype(np.int64 if np.can_cast(array.dtype, np.int64) else np.float32)
    return array


def _is_uniform_frame(value: Any) -> bool:
    """Whether it has one NumPy type throughout, so that it can be read without a copy."""
    types = set(value.dtypes) if is_instance(value, "pandas", "DataFrame") else set()
    return len(types) == 1 and isinstance(types.pop(), np.dtype)


def _side_by_side(columns: list[Array]) -> Array:
    """Columns of different types: as one type of number, unless that would change an entry."""
    kinds = {column.dtype.kind for column in columns}
    if kinds <= set(NUMERIC):
        table = np.column_stack(columns)
        if kinds.isdisjoint("iu") or not may_be_rounded(table):
            return table
    # `astype` would turn dates into integers.
    as_objects = (np.array(list(c), object) if c.dtype.kind in "mM" else c for c in columns)
    return np.column_stack([column.astype(object) for column in as_objects])


def _of_tensor(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    if tensor.is_nested:
        return np.stack([_of_tensor(row) for row in tensor.unbind()])
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64):
        tensor = tensor.float()  # NumPy has no bfloat16 and no float8
    return np.asarray(tensor.numpy(force=True))


def _is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))
