"""One node as an operator sees it, and the table of operators."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, LimitError, short_repr
from catlearn.interop.onnx.specification import OpSchema, decimal
from catlearn.interop.onnx.tensors import MAX_AXES, DType, OnnxValue
from catlearn.interop.shared.rule_table import RuleTable, UnsupportedError, require
from catlearn.primitives.tracer import Tracer

MAX_TABLE_ENTRIES = 2**25
_MAX_LISTED = 2**16
# These choose a precision or a seed, or matter only to training or to types that catlearn lacks.
_IGNORED = frozenset({"stash_type", "saturate", "round_mode", "seed", "momentum"})

Result = Tracer | OnnxValue
# Each takes a node, and gives one result or the first so many.
OPERATORS = RuleTable()
operator = OPERATORS.register


@final
class TableBudget:
    """How many more entries of masks and index tables one import may make."""

    def __init__(self) -> None:
        self._left = MAX_TABLE_ENTRIES

    def spend(self, entries: int) -> None:
        self._left -= max(entries, 0)
        if self._left < 0:
            raise LimitError(
                f"The model needs over {MAX_TABLE_ENTRIES:,} entries of masks and index tables. "
                "Import it with smaller dims."
            )


@final
class OnnxNode:
    """Every input has a shape. An attribute that is set and never read makes the node opaque."""

    def __init__(
        self,
        op: str,
        signature: OpSchema,
        inputs: Sequence[OnnxValue | None],
        attributes: dict[str, Any],
        n_outputs: int,
        lift: Callable[[OnnxValue], Tracer],
        budget: TableBudget,
    ) -> None:
        self.op, self.version = op, signature.version
        self.inputs, self.n_outputs = inputs, n_outputs
        self.unread = set(attributes) - _IGNORED
        self.spend = budget.spend
        self._attributes = signature.defaults | attributes
        self._lift = lift
        # The element type of its traced results, which an operator may change.
        self.out_type: DType = self.dtype(0) if self.has(0) else np.dtype(np.float32)

    def attribute(self, name: str, otherwise: Any = None) -> Any:
        """As the node sets it, or else the default of its opset, or else `otherwise`."""
        self.unread.discard(name)
        return self._attributes.get(name, otherwise)

    def finite(self, name: str) -> float:
        """A float attribute that is to become part of a formula."""
        value = self.attribute(name)
        require(math.isfinite(value), f"{name}={value}")
        return value

    def choice(self, name: str, *known: Any) -> Any:
        """An attribute of which only some values are supported. The first is the fallback."""
        value = self.attribute(name, known[0])
        require(value in known, f"{name}={short_repr(value, 24)}")
        return value

    def has(self, k: int) -> bool:
        return k < len(self.inputs) and self.inputs[k] is not None

    def tensor(self, k: int) -> OnnxValue:
        tensor = self.inputs[k] if self.has(k) else None
        if tensor is None:
            raise InputError(f"Its input {k + 1} is missing.")
        return tensor

    def shape(self, k: int) -> Shape:
        return self.tensor(k).wire.shape

    def dtype(self, k: int) -> DType:
        return np.dtype(self.tensor(k).dtype)

    def __getitem__(self, k: int) -> Tracer:
        return self._lift(self.tensor(k))

    def optional(self, k: int) -> Tracer | None:
        return self[k] if self.has(k) else None

    def every(self) -> list[Tracer]:
        return [self[k] for k in range(len(self.inputs))]

    def constant(self, array: Any) -> Tracer:
        return self._lift(OnnxValue.of(array))

    def fixed(self, k: int) -> Tracer:
        """An input that is never trained, such as a running mean."""
        stored = self.tensor(k).stored
        if stored is None:
            return self[k]
        self.spend(stored.size)
        return self.constant(stored)

    def operand(self, k: int) -> Tracer | float:
        """An input for a formula. A constant scalar is a number, which joins the box's label."""
        tensor = self.tensor(k)
        inputs_vary = any(each and not each.is_constant for each in self.inputs)
        if tensor.is_constant and inputs_vary and tensor.shape == ():
            number = self.number(k)
            if math.isfinite(number):
                return number
        return self[k]

    def array(self, k: int) -> Array:
        """An input that settles the shape of the diagram, and so has to be known now."""
        stored = self.tensor(k).stored
        if stored is None:
            raise UnsupportedError(f"variable input {k + 1}")
        if stored.size > _MAX_LISTED:
            raise InputError(f"Its input {k + 1} is a short list, not one of {stored.size:,}.")
        return stored

    def number(self, k: int) -> Any:
        (entry,) = self.array(k).ravel()
        return decimal(entry) if entry.dtype.kind == "f" else int(entry)

    def scalar(self, k: int) -> Tracer | float:
        """An input of one entry, as a number if it is stored."""
        return self[k].reshape(()) if self.tensor(k).stored is None else self.number(k)

    def ints(self, k: int, attribute: str = "") -> list[int] | None:
        """A list that older opsets give as an attribute, and newer ones as an optional input."""
        if self.has(k):
            return list(map(int, self.array(k).ravel()))
        return self.attribute(attribute)

    def per_axis(self, k: int, attribute: str = "") -> list[int]:
        """Like `ints`, for a list that must be there and has at most two entries an axis."""
        listed = self.ints(k, attribute)
        if listed is None or len(listed) > 2 * MAX_AXES:
            raise InputError(f"Its input {k + 1} must list up to {MAX_AXES} axes.")
        return listed
