"""The determinant, which is the only function of square matrices in the ONNX standard."""

from __future__ import annotations

from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.primitives.square_matrices import det
from catlearn.primitives.tracer import Tracer


@operator("Det")
def determinant(node: OnnxNode) -> Tracer:
    return det(node[0])
