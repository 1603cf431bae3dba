"""Translate one ONNX node into the boxes of its operator, or fold it into a constant.

To *lift* a value is to put it on a wire. To *fold* a node is to compute it during the import, which
is done if its inputs are all constants.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, final

import numpy as np

from catlearn.compile.program import evaluate_numerically
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Wiring
from catlearn.interop.onnx.node import OnnxNode, Result, TableBudget
from catlearn.interop.onnx.operators import OPERATORS
from catlearn.interop.onnx.specification import OpSchema
from catlearn.interop.onnx.tensors import DType, OnnxValue, check_shape, widen
from catlearn.interop.shared.result import Precisions
from catlearn.interop.shared.rule_table import UnsupportedError, cast_to, require
from catlearn.interop.shared.scopes import ScopedTrace
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer, finish, inline

# Larger constants than these stay as the boxes that compute them. Shapes are always small.
_FOLDED_AT_ONCE = 2**22
_FOLDED_IN_ALL = 2**24
_ALWAYS_FOLDED = 256


@final
class Translator:
    """The diagram so far, and the values of its parameters."""

    def __init__(self) -> None:
        self.trace = ScopedTrace()
        self.weights: list[Any] = []
        self.budget = TableBudget()
        self.precisions = Precisions()
        self._folded = 0

    def lift(self, tensor: OnnxValue) -> Tracer:
        """Return the wire of a tensor, which is made on first use. A weight becomes a parameter."""
        if tensor.traced is None:
            if tensor.stored is None:
                (tensor.traced,) = self.trace.opaque(
                    "constant", tensor.fingerprint, (), (tensor.wire,)
                )
            elif tensor.weight:
                tensor.traced = self.trace.parameter(tensor.wire, tensor.weight)
                self.weights.append(widen(tensor.stored))
                self.precisions.given.add(tensor.float_bits)
            else:
                (tensor.traced,) = self.trace.apply(tensor.box)
        return tensor.traced

    def apply(
        self,
        op: str,
        schema: OpSchema,
        inputs: Sequence[OnnxValue | None],
        attributes: dict[str, Any],
        needed: Sequence[bool],
    ) -> list[OnnxValue]:
        """Return the outputs of a node, by the rule for its operator, or raise `UnsupportedError`.

        `needed` says which outputs are used. Those after the last used one may be absent.
        """
        scratch = Builder()
        constant = all(each is None or each.is_constant for each in inputs)

        def lift_to_scratch(tensor: OnnxValue) -> Tracer:
            return Tracer(scratch, *scratch.apply(tensor.box, ()))

        lift = lift_to_scratch if constant else self.lift
        node = OnnxNode(op, schema, inputs, attributes, len(needed), lift, self.budget)
        given = OPERATORS[op](node)
        results = [given] if isinstance(given, Tracer | OnnxValue) else given
        if node.unread:
            raise UnsupportedError(min(node.unread))
        require(not any(needed[len(results) :]), f"output {len(results) + 1}")
        tensors = [_as_onnx_value(result, node.out_type) for result in results[: len(needed)]]
        if constant:
            self._fold(scratch, tensors)
        else:
            widest = max(each.float_bits for each in inputs if each and not each.is_constant)
            self.precisions.note(widest, tensors[0].float_bits)
        return tensors

    def _fold(self, scratch: Builder, tensors: Sequence[OnnxValue]) -> None:
        """Compute the tensors that were traced in `scratch`, or if too large add their boxes."""
        pending = {
            tensor: tensor.traced
            for tensor in tensors
            if tensor.traced is not None and tensor.traced.builder is scratch
        }
        if not pending:
            return
        wiring = finish(scratch, pending.values())
        if not self._reserve_folding(wiring):
            for tensor, result in zip(pending, inline(self.trace.builder, wiring, ()), strict=True):
                tensor.traced = result
            return
        # Lengths are often computed from floats and rounded, so the precision is the model's.
        types = [step.box.value.dtype for step in wiring.steps if type(step.box) is Constant]
        types += [np.dtype(tensor.dtype) for tensor in pending]
        single = np.float32 in types and np.float64 not in types
        arrays = evaluate_numerically(wiring, [], np.float32 if single else np.float64)
        for tensor, array in zip(pending, arrays, strict=True):
            tensor.stored, tensor.traced = np.asarray(array).astype(tensor.dtype), None

    def _reserve_folding(self, wiring: Wiring) -> bool:
        """Return whether a wiring is small enough to fold, and if so count it towards the limit."""
        entries = sum(wire.size for wire in wiring.types)
        if entries <= _ALWAYS_FOLDED:
            return True
        if entries > min(_FOLDED_AT_ONCE, _FOLDED_IN_ALL - self._folded):
            return False
        self._folded += entries
        return True


def _as_onnx_value(result: Result, dtype: DType) -> OnnxValue:
    if isinstance(result, OnnxValue):
        return result
    tensor = OnnxValue(dtype, check_shape(result.shape, "Its result"))
    tensor.traced = cast_to(tensor.wire, result)
    return tensor
