"""The types that a graph declares, with lengths for their symbolic dimensions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, final

from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, KindError, read_whole_number, short_repr, shorten
from catlearn.interop.onnx.tensors import ELEMENT_TYPES, OnnxValue, checked_shape

# For each axis a length, a name, or None for neither.
Declared = list[int | str | None]


@final
class Dimensions:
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

    def inputs(self, infos: Sequence[Any]) -> list[OnnxValue]:
        """The inputs of the model. This fixes every name that their shapes mention."""
        declared = {info.name: _declared(info.type) for info in infos}
        names = [n for axes in declared.values() for n in axes or () if isinstance(n, str)]
        if unused := [*(self._lengths.keys() - names), *(self._shapes.keys() - declared)]:
            raise InputError(
                f"dims has {short_repr(unused[0])}, which fits nothing in the model. Give a length "
                f"to one of its symbolic dimensions ({_listed(names)}), or a shape to one of its "
                f"inputs ({_listed(list(declared))})."
            )
        for name, shape in self._shapes.items():
            self._match(name, declared[name], shape)
        return [self._input(info, declared[info.name]) for info in infos]

    def tensor(self, type_proto: Any) -> OnnxValue:
        """A value inside the graph. It has no shape if a length is open, as data may decide it."""
        dtype, axes = ELEMENT_TYPES.get(type_proto.tensor_type.elem_type), _declared(type_proto)
        lengths = [self._lengths.get(n) if isinstance(n, str) else n for n in axes or ()]
        fixed = [n for n in lengths if n is not None]
        if axes is None or fixed != lengths:
            return OnnxValue(dtype, None)
        return OnnxValue(dtype, checked_shape(fixed, "A value in the graph"))

    @property
    def hint(self) -> str:
        """What to try when shapes do not fit."""
        if not self._defaulted:
            return ""
        return f" The open lengths ({_listed(list(self._defaulted))}) are 1; set them with dims."

    def _match(self, name: str, axes: Declared | None, shape: Shape) -> None:
        if axes is not None and (
            len(axes) != len(shape)
            or any(
                (self._lengths.setdefault(axis, n) if isinstance(axis, str) else axis)
                not in (n, None)
                for axis, n in zip(axes, shape, strict=True)
            )
        ):
            wanted = tuple(self._lengths.get(n, n) if isinstance(n, str) else n for n in axes)
            raise InputError(
                f"The input {short_repr(name)} has shape {short_repr(wanted)}, not {shape}."
            )

    def _input(self, info: Any, axes: Declared | None) -> OnnxValue:
        what = f"The input {short_repr(info.name)}"
        dtype = ELEMENT_TYPES.get(info.type.tensor_type.elem_type)
        if info.name in self._shapes:
            return OnnxValue(dtype, checked_shape(self._shapes[info.name], what))
        if dtype is None:
            return OnnxValue(None, None)
        if axes is None:
            raise InputError(f"{what} has no shape. Give it one: dims={{{info.name!r}: (1, 3)}}.")
        shape = []
        for axis in axes:
            if axis is None or (isinstance(axis, str) and axis not in self._lengths):
                self._defaulted[axis or f"in {info.name}"] = None
            shape.append(self._lengths.setdefault(axis, 1) if isinstance(axis, str) else axis)
        return OnnxValue(dtype, checked_shape((1 if n is None else n for n in shape), what))


def _declared(type_proto: Any) -> Declared | None:
    if not type_proto.tensor_type.HasField("shape"):
        return None
    # Some exporters write -1 or "?" for a length that is open.
    return [
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param.strip("?") or None
        for axis in type_proto.tensor_type.shape.dim
    ]


def _listed(names: Sequence[str]) -> str:
    return shorten(", ".join(dict.fromkeys(names)), 120) or "none"
