"""The types that a graph declares, with lengths for their symbolic dimensions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, final

from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, KindError, read_whole_number, short_repr, shorten
from catlearn.interop.onnx.tensors import ELEMENT_TYPES, OnnxValue, check_shape

# For each axis a length, a name, or None for neither.
Declared = list[int | str | None]


@final
class Dimensions:
    """The user's `dims`, and the length of each symbolic dimension as it becomes known."""

    def __init__(self, dims: object) -> None:
        if dims is not None and not isinstance(dims, Mapping):
            raise KindError(f'dims is a dict such as {{"batch": 8}}, not {short_repr(dims)}.')
        self._lengths: dict[str, int] = {}
        self._shapes: dict[str, Shape] = {}
        self._defaulted: dict[str, None] = {}
        for name, value in (dims or {}).items():
            what = f"dims[{short_repr(name)}]"
            if isinstance(value, tuple | list):
                self._shapes[name] = tuple(read_whole_number(n, f"Each of {what}") for n in value)
            else:
                self._lengths[name] = read_whole_number(value, what)

    def read_inputs(self, infos: Sequence[Any]) -> list[OnnxValue]:
        """Return the model's inputs. This fixes every symbolic dimension in their shapes."""
        declared = {info.name: declared_axes(info.type) for info in infos}
        names = [n for axes in declared.values() for n in axes or () if isinstance(n, str)]
        if unused := [*(self._lengths.keys() - names), *(self._shapes.keys() - declared)]:
            raise InputError(
                f"dims has {short_repr(unused[0])}, which fits nothing in the model. Give a length "
                f"to one of its symbolic dimensions ({_format_names(names)}), or a shape to one of "
                f"its inputs ({_format_names(list(declared))})."
            )
        for name, shape in self._shapes.items():
            self._bind_shape(name, declared[name], shape)
        return [self._read_input(info, declared[info.name]) for info in infos]

    def read_type(self, type_proto: Any) -> OnnxValue:
        """Return a value of a declared type.

        It has no shape if a length is open, since data may decide that length.
        """
        dtype, axes = (
            ELEMENT_TYPES.get(type_proto.tensor_type.elem_type),
            declared_axes(type_proto),
        )
        lengths = [self._lengths.get(n) if isinstance(n, str) else n for n in axes or ()]
        fixed = [n for n in lengths if n is not None]
        if axes is None or fixed != lengths:
            return OnnxValue(dtype, None)
        return OnnxValue(dtype, check_shape(fixed, "A value in the graph"))

    @property
    def hint(self) -> str:
        """A sentence on what to try when shapes do not fit, or "" if no length was left open."""
        if not self._defaulted:
            return ""
        return (
            f" The open lengths ({_format_names(list(self._defaulted))}) are 1; set them with dims."
        )

    def _bind_shape(self, name: str, axes: Declared | None, shape: Shape) -> None:
        """Take symbolic lengths from the user's shape for an input, or refuse that shape."""
        if axes is None:
            return
        if len(axes) != len(shape) or not all(map(self._bind_length, axes, shape)):
            wanted = tuple(self._lengths.get(n, n) if isinstance(n, str) else n for n in axes)
            raise InputError(
                f"The input {short_repr(name)} has shape {short_repr(wanted)}, not {shape}."
            )

    def _bind_length(self, axis: int | str | None, length: int) -> bool:
        """Return whether an axis can have this length. A name that is still open is bound to it."""
        if isinstance(axis, str):
            return self._lengths.setdefault(axis, length) == length
        return axis is None or axis == length

    def _read_input(self, info: Any, axes: Declared | None) -> OnnxValue:
        what = f"The input {short_repr(info.name)}"
        dtype = ELEMENT_TYPES.get(info.type.tensor_type.elem_type)
        if info.name in self._shapes:
            return OnnxValue(dtype, check_shape(self._shapes[info.name], what))
        if dtype is None:
            return OnnxValue(None, None)
        if axes is None:
            raise InputError(f"{what} has no shape. Give it one: dims={{{info.name!r}: (1, 3)}}.")
        shape = []
        for axis in axes:
            if axis is None:
                self._defaulted[f"in {info.name}"] = None
                shape.append(1)
            elif isinstance(axis, str):
                if axis not in self._lengths:
                    self._defaulted[axis] = None
                shape.append(self._lengths.setdefault(axis, 1))
            else:
                shape.append(axis)
        return OnnxValue(dtype, check_shape(shape, what))


def declared_axes(type_proto: Any) -> Declared | None:
    """Return the axes that a type declares, or None if it declares no shape."""
    if not type_proto.tensor_type.HasField("shape"):
        return None
    return list(map(_declared_length, type_proto.tensor_type.shape.dim))


def _declared_length(axis: Any) -> int | str | None:
    # Some exporters write -1 or "?" for a length that is open.
    if axis.HasField("dim_value") and axis.dim_value >= 0:
        return axis.dim_value
    return axis.dim_param.strip("?") or None


def _format_names(names: Sequence[str]) -> str:
    return shorten(", ".join(dict.fromkeys(names)), 120) or "none"
