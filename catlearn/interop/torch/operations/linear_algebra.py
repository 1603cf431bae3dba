"""Inverses, linear systems, determinants and Kronecker products."""

from __future__ import annotations

from catlearn.interop.torch.operations.rules import Call, rule
from catlearn.primitives import kronecker, square_matrices
from catlearn.primitives.numpy_api.operations import swapaxes, where
from catlearn.primitives.tracer import Tracer


@rule("linalg_inv inverse")
def _inverse(call: Call, a: Tracer) -> Tracer:
    return square_matrices.inv(a)


@rule("linalg_solve")
def _solve(call: Call, a: Tracer, b: Tracer, left: bool = True) -> Tracer:
    if not left:  # x @ a = b
        return swapaxes(square_matrices.solve(swapaxes(a, -1, -2), swapaxes(b, -1, -2)), -1, -2)
    if b.ndim > 1 and b.shape == a.shape[:-1]:  # unlike NumPy, it takes a stack of vectors
        return square_matrices.solve(a, b[..., None])[..., 0]
    return square_matrices.solve(a, b)


@rule("linalg_det det")
def _determinant(call: Call, a: Tracer) -> Tracer:
    return square_matrices.det(a)


@rule("linalg_slogdet slogdet")
def _sign_and_log(call: Call, a: Tracer) -> list[Tracer]:
    return list(square_matrices.slogdet(a))


@rule("logdet")
def _log_determinant(call: Call, a: Tracer) -> Tracer:
    """PyTorch's is log det, which is nan where the determinant is negative."""
    sign, size = square_matrices.slogdet(a)
    return size + where(sign < 0, float("nan"), 0)


@rule("linalg_matrix_power matrix_power")
def _matrix_power(call: Call, a: Tracer, n: int) -> Tracer:
    return square_matrices.matrix_power(a, n)


@rule("kron")
def _kronecker(call: Call, a: Tracer, b: Tracer) -> Tracer:
    return kronecker.kron(a, b)
