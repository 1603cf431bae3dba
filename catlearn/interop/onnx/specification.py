"""What the operator specification, as the onnx package holds it, says of a node."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, final

import numpy as np

from catlearn.errors import InputError, short_repr
from catlearn.interop.onnx.tensors import OnnxValue

# The operators here follow the specification up to this opset. Later versions are opaque.
NEWEST_OPSET = 29

_KINDS = {"float": "f", "bfloat": "f", "double": "f", "int": "i", "uint": "u", "bool": "b"}


class _FormalInput(NamedTuple):
    """What the specification allows for one input of an operator."""

    name: str
    is_optional: bool
    type_variable: str  # inputs that share one hold the same kind of number; "" binds nothing
    kinds: set[str | None]


@final
class OpSchema:
    """The attributes and inputs of one version of one operator."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self.version: int = schema.since_version
        attributes = schema.attributes
        self._types = {name: int(each.type) for name, each in attributes.items()}
        self._required = {name for name, each in attributes.items() if each.required}
        self.default_protos = {
            name: each.default_value for name, each in attributes.items() if each.default_value.type
        }
        self.defaults = {name: attribute_value(each) for name, each in self.default_protos.items()}
        self._inputs = [
            _FormalInput(
                each.name,
                each.option.name == "Optional",
                each.type_str if each.is_homogeneous else "",
                _allowed_kinds(each),
            )
            for each in schema.inputs
        ]

    def knows_attributes(self, attributes: Sequence[Any]) -> bool:
        return all(each.name in self._types for each in attributes)

    def check(
        self, attributes: Sequence[Any], inputs: Sequence[OnnxValue | None], n_out: int
    ) -> None:
        """Refuse a node whose attributes, inputs or number of outputs the operator cannot have."""
        schema = self.schema
        if not schema.min_input <= len(inputs) <= schema.max_input:
            raise InputError(f"It cannot take {len(inputs)} inputs.")
        if not schema.min_output <= n_out <= schema.max_output:
            raise InputError(f"It cannot give {n_out} outputs.")
        if missing := self._required - {each.name for each in attributes}:
            raise InputError(f"It lacks the attribute {min(missing)}.")
        for each in attributes:
            if each.type != self._types.get(each.name, each.type):
                raise InputError(f"Its attribute {short_repr(each.name)} is of the wrong type.")
        self._check_inputs(inputs)

    def _check_inputs(self, inputs: Sequence[OnnxValue | None]) -> None:
        agreed: dict[str, str] = {}  # the kind of number of each type variable
        for k, tensor in enumerate(inputs):
            # The last formal input stands for all the rest.
            name, is_optional, variable, kinds = self._inputs[min(k, len(self._inputs) - 1)]
            if tensor is None and not is_optional:
                raise InputError(f"Its input {name} is missing.")
            if tensor is not None and tensor.dtype is not None:
                kind = tensor.dtype.kind
                if kind not in kinds or (variable and agreed.setdefault(variable, kind) != kind):
                    raise InputError(f"Its input {name} cannot hold {tensor.dtype} here.")


@lru_cache(maxsize=1024)
def find_schema(op: str, domain: str, opset: int) -> OpSchema | None:
    """Return the version of an operator that is current in an opset, or None if there is none."""
    from onnx import defs

    try:
        return OpSchema(defs.get_schema(op, min(max(opset, 0), 2**31 - 1), domain))
    except defs.SchemaError:
        return None


def shortest_decimal(number: Any) -> float:
    """Return the shortest decimal that rounds to a NumPy float, so 0.1 stays 0.1 in exact work."""
    return float(str(number.astype(np.float32) if number.dtype == np.float16 else number))


def attribute_value(attribute: Any) -> Any:
    """Return an attribute's numbers or text as Python values, and any other kind unchanged."""
    match attribute.type:
        case attribute.FLOAT:
            return shortest_decimal(np.float32(attribute.f))
        case attribute.INT:
            return attribute.i
        case attribute.STRING:
            return attribute.s.decode(errors="replace")
        case attribute.FLOATS:
            return list(attribute.floats)
        case attribute.INTS:
            return list(attribute.ints)
        case attribute.STRINGS:
            return [text.decode(errors="replace") for text in attribute.strings]
    return attribute


def infer_types(
    op_schema: OpSchema, node: Any, inputs: Sequence[OnnxValue | None], opsets: dict[str, int]
) -> dict[str, Any]:
    """Return by name the types of those outputs of a node that its inputs settle."""
    import onnx

    named = {name: each for name, each in zip(node.input, inputs, strict=True) if each}
    data = {
        name: onnx.numpy_helper.from_array(each.stored)
        for name, each in named.items()
        if each.stored is not None and each.stored.size <= 1024
    }
    types = {name: _type_proto(each) for name, each in named.items()}
    imports = [onnx.helper.make_opsetid(*pair) for pair in opsets.items()]
    try:
        return onnx.shape_inference.infer_node_outputs(
            op_schema.schema, node, types, data, opset_imports=imports
        )
    except Exception:  # Its C++ raises many kinds, and each means only that nothing is known.
        return {}


def find_definition(op_schema: OpSchema, node: Any, inputs: Sequence[OnnxValue | None]) -> Any:
    """Return the specification's function that defines a node in simpler operators, or None."""
    import onnx

    schema = op_schema.schema
    if not schema.has_context_dependent_function:
        return schema.function_body if schema.has_function else None
    types = [_type_proto(each).SerializeToString() for each in inputs]
    try:
        body = schema.get_context_dependent_function(node.SerializeToString(), types)
    except Exception:  # As above.
        return None
    return onnx.FunctionProto.FromString(body) if body else None


def _type_proto(tensor: OnnxValue | None) -> Any:
    from onnx import TypeProto, helper

    if tensor is None or tensor.dtype is None:
        return TypeProto()
    return helper.make_tensor_type_proto(
        helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape
    )


def _allowed_kinds(formal: Any) -> set[str | None]:
    """Return NumPy's letters for the kinds of number that an input may hold."""
    names = (text.removeprefix("tensor(").rstrip("0123456789)") for text in formal.types)
    return set(map(_KINDS.get, names))
