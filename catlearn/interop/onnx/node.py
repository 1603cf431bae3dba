"""The table of rules for ONNX operators, and the view of a node that a rule is given.

A rule takes an `OnnxNode`, and returns one result or the first so many. It may decline, with
`require`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, LimitError, short_repr
from catlearn.interop.onnx.specification import OpSchema, shortest_decimal
from catlearn.interop.onnx.tensors import MAX_AXES, DType, OnnxValue
from catlearn.interop.shared.rule_table import RuleTable, UnsupportedError, require
from catlearn.primitives.tracer import Tracer

MAX_TABLE_ENTRIES = 2**25
_MAX_LISTED = 2**16
# These choose a precision or a seed, or matter only to training or to types that catlearn lacks.
_IGNORED = frozenset({"stash_type", "saturate", "round_mode", "seed", "momentum"})

Result = Tracer | OnnxValue

OPERATORS = RuleTable()
operator = OPERATORS.register


@final
class TableBudget:
    """How many more entries of masks and index tables one import may make."""

    def __init__(self) -> None:
        self._left = MAX_TABLE_ENTRIES

    def spend(self, entries: int) -> None:
        """Count entries that are about to be made, and refuse the model if there are too many."""
        self._left -= max(entries, 0)
        if self._left < 0:
            raise LimitError(
                f"The model needs over {MAX_TABLE_ENTRIES:,} entries of masks and index tables. "
                "Import it with smaller dims."
            )


@final
class OnnxNode:
    """The inputs and attributes of a node, as its rule reads them.

    ``node[k]`` is the wire of input k, counted from 0. Every input has a shape. An attribute that
    is set and never read makes the node opaque, so a rule also reads those that it can ignore. A
    rule calls `spend` before it makes a table whose size the model chooses.
    """

    def __init__(
        self,
        op: str,
        schema: OpSchema,
        inputs: Sequence[OnnxValue | None],
        attributes: dict[str, Any],
        n_outputs: int,
        lift: Callable[[OnnxValue], Tracer],
        budget: TableBudget,
    ) -> None:
        self.op, self.version = op, schema.version
        self.inputs, self.n_outputs = inputs, n_outputs
        self.unread = set(attributes) - _IGNORED
        self.spend = budget.spend
        self._attributes = schema.defaults | attributes
        self._lift = lift
        # The element type of its traced results, which an operator may change.
        self.out_type: DType = self.dtype(0) if self.has(0) else np.dtype(np.float32)

    def attribute(self, name: str, otherwise: Any = None) -> Any:
        """Return an attribute as the node sets it, or else its default, or else `otherwise`."""
        self.unread.discard(name)
        return self._attributes.get(name, otherwise)

    def finite_attribute(self, name: str) -> float:
        """Return a float attribute for use in a formula. Decline if it is not finite."""
        value = self.attribute(name)
        require(math.isfinite(value), f"{name}={value}")
        return value

    def choice(self, name: str, *known: Any) -> Any:
        """Return an attribute, or decline if it is not among `known`. The first is the fallback."""
        value = self.attribute(name, known[0])
        require(value in known, f"{name}={short_repr(value, 24)}")
        return value

    def has(self, k: int) -> bool:
        """Return whether input k is present."""
        return k < len(self.inputs) and self.inputs[k] is not None

    def tensor(self, k: int) -> OnnxValue:
        """Return what is known of input k, without putting it on a wire."""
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
        """Return the wire of input k, or None if it is absent."""
        return self[k] if self.has(k) else None

    def all_inputs(self) -> list[Tracer]:
        """Return the wire of every input."""
        return [self[k] for k in range(len(self.inputs))]

    def constant(self, array: Any) -> Tracer:
        """Return a wire that holds `array`."""
        return self._lift(OnnxValue.of(array))

    def untrained(self, k: int) -> Tracer:
        """Return the wire of an input that is never trained, such as a running mean."""
        stored = self.tensor(k).stored
        if stored is None:
            return self[k]
        self.spend(stored.size)
        return self.constant(stored)

    def operand(self, k: int) -> Tracer | float:
        """Return input k for use in a formula.

        A finite constant scalar beside inputs that vary is a number, which joins the box's label.
        """
        tensor = self.tensor(k)
        inputs_vary = any(each and not each.is_constant for each in self.inputs)
        if tensor.is_constant and inputs_vary and tensor.shape == ():
            number = self.number(k)
            if math.isfinite(number):
                return number
        return self[k]

    def array(self, k: int) -> Array:
        """Return the entries of an input that settles the diagram's shape. Decline if it varies."""
        stored = self.tensor(k).stored
        if stored is None:
            raise UnsupportedError(f"variable input {k + 1}")
        if stored.size > _MAX_LISTED:
            raise InputError(f"Its input {k + 1} is a short list, not one of {stored.size:,}.")
        return stored

    def number(self, k: int) -> Any:
        """Return the only entry of input k as a Python number. Decline if it varies."""
        (entry,) = self.array(k).ravel()
        return shortest_decimal(entry) if entry.dtype.kind == "f" else int(entry)

    def scalar(self, k: int) -> Tracer | float:
        """Return an input of one entry: as a number if it is stored, and else as a wire."""
        return self[k].reshape(()) if self.tensor(k).stored is None else self.number(k)

    def ints(self, k: int, attribute: str = "") -> list[int] | None:
        """Return a list that newer opsets give as optional input k, and older as `attribute`."""
        if self.has(k):
            return list(map(int, self.array(k).ravel()))
        return self.attribute(attribute)

    def per_axis(self, k: int, attribute: str = "") -> list[int]:
        """Return `ints`, for a list that must be there and has at most two entries an axis."""
        listed = self.ints(k, attribute)
        if listed is None or len(listed) > 2 * MAX_AXES:
            raise InputError(f"Its input {k + 1} must list up to {MAX_AXES} axes.")
        return listed
