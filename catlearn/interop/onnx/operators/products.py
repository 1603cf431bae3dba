"""Products of matrices and of arrays."""

from __future__ import annotations

import string

from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.shared.entrywise import scale_by, wrap_overflow
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api import einsum as einstein
from catlearn.primitives.tracer import Tracer


@operator("MatMul")
def matmul(node: OnnxNode) -> Tracer:
    return wrap_overflow(node[0] @ node[1], node.out_type)


@operator("Gemm")
def gemm(node: OnnxNode) -> Tracer:
    """Build ``alpha * A @ B + beta * C``, in which A and B may be transposed."""
    rank, flipped = node[0].ndim, node.attribute("transA")
    rows = string.ascii_uppercase[: rank - 1]
    left = rows[:-1] + "j" + rows[-1:] if flipped else rows + "j"
    right = "kj" if node.attribute("transB") else "jk"
    alpha, beta = node.finite_attribute("alpha"), node.finite_attribute("beta")
    if node[1].ndim != 2 or not rank or (rank != 2 and node.version < 29):
        raise InputError(f"It multiplies two matrices, not {node[0].type} and {node[1].type}.")
    product = contract(left, right, rows + "k", node[0], node[1])
    result = scale_by(product, alpha)
    if node.has(2) and beta:
        result += scale_by(node[2], beta)
        if result.shape != product.shape:
            raise InputError(f"{node[2].type} cannot be added to the product, {product.type}.")
    return wrap_overflow(result, node.out_type)


@operator("Einsum")
def einsum(node: OnnxNode) -> Tracer:
    arrays = node.all_inputs()
    node.spend(sum(sum(x.shape) for x in arrays))  # a diagonal is taken by its positions
    return wrap_overflow(einstein.einsum(arrays, node.attribute("equation")), node.out_type)
