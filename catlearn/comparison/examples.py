"""The user's example as a flat list of arrays, and other arrays put back in its form."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Ty
from catlearn.errors import KindError, short_repr
from catlearn.interop.torch.arguments import map_tensors
from catlearn.interop.torch.tensors import array_of, pytorch


@final
class Example:
    """One call of the networks: a tensor or an array, or a tuple or dict of arguments.

    Attributes:
        arrays: Each of its tensors and arrays, in order.
        names: The name of each, or "".
    """

    def __init__(self, given: Any) -> None:
        if isinstance(given, Ty):
            raise KindError(
                "compare runs both sides, so its example holds values. For a claim at every size, "
                "import each side by from_torch with these dims, and give the two to prove."
            )
        self._given = given
        self.arrays: list[Array] = []
        self.names: list[str] = []
        for name, value in given.items() if isinstance(given, Mapping) else [("", given)]:
            _map_arrays(self._note, value)
            self.names += [str(name)] * (len(self.arrays) - len(self.names))
        if isinstance(given, list) or not (self.arrays or isinstance(given, tuple | Mapping)):
            raise KindError(
                "The example is a tensor or an array, a tuple of arguments or a dict of keyword "
                f"arguments, not {short_repr(given)}."
            )

    def _note(self, x: Any) -> Any:
        if isinstance(x, np.ndarray | np.generic):
            if x.dtype.kind not in "fiub":
                raise KindError(
                    f"The example holds an array of {x.dtype}, and not of real numbers."
                )
            self.arrays.append(np.array(x))
        elif x.is_complex():
            raise KindError(
                "The example holds a complex tensor. Pass its real and imaginary parts."
            )
        elif x.is_meta:
            self.arrays.append(_as_array(pytorch().zeros_like(x, device="cpu")))
        else:
            self.arrays.append(_as_array(x))
        return x

    def rebuild(self, arrays: Sequence[Array]) -> Any:
        """Return the example with these arrays in place of its own, each of the same class."""
        remaining = iter(arrays)
        return _map_arrays(lambda old: _like(old, next(remaining)), self._given)

    def as_tensors(self, arrays: Sequence[Array]) -> Any:
        """Return the example with a new tensor for each of these arrays."""
        rebuilt = self.rebuild(arrays)
        return _map_arrays(lambda x: pytorch().tensor(x) if _is_array(x) else x, rebuilt)

    def round(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the nearest arrays that the example's types of number can hold."""
        with np.errstate(all="ignore"):
            return Example(self.rebuild(arrays)).arrays


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray | np.generic)


def _as_array(tensor: Any) -> Array:
    """Return a tensor's entries in its own dtype, or in float32 if NumPy lacks that."""
    array = array_of(tensor)
    name = str(tensor.dtype).removeprefix("torch.")
    return array.astype(name) if not tensor.is_floating_point() or name == "float16" else array


def _like(old: Any, array: Array) -> Any:
    if _is_array(old):
        return np.array(array).astype(old.dtype)
    device = "cpu" if old.is_meta else old.device
    return pytorch().tensor(np.array(array)).to(device, old.dtype)


def _map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """Return `value` with `function` applied to each of its arrays and tensors, in order."""
    if _is_array(value):
        return function(value)
    if type(value) in (tuple, list):
        return type(value)(_map_arrays(function, part) for part in value)
    if isinstance(value, Mapping):
        return {key: _map_arrays(function, part) for key, part in value.items()}
    return map_tensors(function, value) if "torch" in sys.modules else value
