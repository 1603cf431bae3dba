"""The derivatives of the Matrix Cookbook (Petersen and Pedersen) that sympy's tests cover.

Each is written once, as a function of a set of `Operations`, so that catlearn and sympy are given
the same claim. All matrices are n × n, and vectors are n × 1. Each row has the equation's number,
the function to differentiate in X or in the vector x, and its gradient.
"""

import inspect
from typing import Any, NamedTuple

import sympy as sp

from catlearn import dims, ops
from tests.support.array_claims import differentiated


class Operations(NamedTuple):
    tr: Any
    inv: Any
    det: Any
    kron: Any
    I: Any
    number: Any  # the entry of a 1 × 1 matrix


# fmt: off
IDENTITIES = {
    33: (lambda o, X, A: o.tr(A), lambda o, X, A: 0 * X),
    61: (lambda o, X, a, b: o.number(a.T @ o.inv(X) @ b),
         lambda o, X, a, b: -o.inv(X).T @ a @ b.T @ o.inv(X).T),
    62: (lambda o, X: o.det(o.inv(X)), lambda o, X: -o.det(o.inv(X)) * o.inv(X).T),
    63: (lambda o, X, A, B: o.tr(A @ o.inv(X) @ B),
         lambda o, X, A, B: -(o.inv(X) @ B @ A @ o.inv(X)).T),
    64: (lambda o, X, A: o.tr(o.inv(X + A)), lambda o, X, A: -(o.inv(X + A) @ o.inv(X + A)).T),
    69: (lambda o, x, a: o.number(x.T @ a), lambda o, x, a: a),
    70: (lambda o, X, a, b: o.number(a.T @ X @ b), lambda o, X, a, b: a @ b.T),
    71: (lambda o, X, a, b: o.number(a.T @ X.T @ b), lambda o, X, a, b: b @ a.T),
    72: (lambda o, X, a: o.number(a.T @ X @ a), lambda o, X, a: a @ a.T),
    77: (lambda o, X, b, c: o.number(b.T @ X.T @ X @ c),
         lambda o, X, b, c: X @ (b @ c.T + c @ b.T)),
    78: (lambda o, x, B, C, D, b, d: o.number((B @ x + b).T @ C @ (D @ x + d)),
         lambda o, x, B, C, D, b, d: B.T @ C @ (D @ x + d) + D.T @ C.T @ (B @ x + b)),
    81: (lambda o, x, B: o.number(x.T @ B @ x), lambda o, x, B: (B + B.T) @ x),
    82: (lambda o, X, D, b, c: o.number(b.T @ X.T @ D @ X @ c),
         lambda o, X, D, b, c: D.T @ X @ b @ c.T + D @ X @ c @ b.T),
    83: (lambda o, X, D, b, c: o.number((X @ b + c).T @ D @ (X @ b + c)),
         lambda o, X, D, b, c: (D + D.T) @ (X @ b + c) @ b.T),
    99: (lambda o, X: o.tr(X), lambda o, X: o.I()),
    100: (lambda o, X, A: o.tr(X @ A), lambda o, X, A: A.T),
    101: (lambda o, X, A, B: o.tr(A @ X @ B), lambda o, X, A, B: A.T @ B.T),
    102: (lambda o, X, A, B: o.tr(A @ X.T @ B), lambda o, X, A, B: B @ A),
    103: (lambda o, X, A: o.tr(X.T @ A), lambda o, X, A: A),
    104: (lambda o, X, A: o.tr(A @ X.T), lambda o, X, A: A),
    105: (lambda o, X, A: o.tr(o.kron(A, X)), lambda o, X, A: o.tr(A) * o.I()),
    106: (lambda o, X: o.tr(X @ X), lambda o, X: 2 * X.T),
    107: (lambda o, X, B: o.tr(X @ X @ B), lambda o, X, B: (X @ B + B @ X).T),
    108: (lambda o, X, B: o.tr(X.T @ B @ X), lambda o, X, B: B @ X + B.T @ X),
    109: (lambda o, X, B: o.tr(B @ X @ X.T), lambda o, X, B: B @ X + B.T @ X),
    110: (lambda o, X, B: o.tr(X @ X.T @ B), lambda o, X, B: B @ X + B.T @ X),
    111: (lambda o, X, B: o.tr(X @ B @ X.T), lambda o, X, B: X @ B.T + X @ B),
    112: (lambda o, X, B: o.tr(B @ X.T @ X), lambda o, X, B: X @ B.T + X @ B),
    113: (lambda o, X, B: o.tr(X.T @ X @ B), lambda o, X, B: X @ B.T + X @ B),
    114: (lambda o, X, A, B: o.tr(A @ X @ B @ X),
          lambda o, X, A, B: A.T @ X.T @ B.T + B.T @ X.T @ A.T),
    115: (lambda o, X: o.tr(X.T @ X), lambda o, X: 2 * X),
    116: (lambda o, X, B, C: o.tr(B.T @ X.T @ C @ X @ B),
          lambda o, X, B, C: C.T @ X @ B @ B.T + C @ X @ B @ B.T),
    117: (lambda o, X, B, C: o.tr(X.T @ B @ X @ C), lambda o, X, B, C: B @ X @ C + B.T @ X @ C.T),
    118: (lambda o, X, A, B, C: o.tr(A @ X @ B @ X.T @ C),
          lambda o, X, A, B, C: A.T @ C.T @ X @ B.T + C @ A @ X @ B),
    119: (lambda o, X, A, B, C: o.tr((A @ X @ B + C) @ (A @ X @ B + C).T),
          lambda o, X, A, B, C: 2 * A.T @ (A @ X @ B + C) @ B.T),
    120: (lambda o, X: o.tr(o.kron(X, X)), lambda o, X: 2 * o.tr(X) * o.I()),
    123: (lambda o, X, B, C: o.tr(B.T @ X.T @ C @ X @ X.T @ C @ X @ B),
          lambda o, X, B, C: C @ X @ X.T @ C @ X @ B @ B.T + C.T @ X @ B @ B.T @ X.T @ C.T @ X
          + C @ X @ B @ B.T @ X.T @ C @ X + C.T @ X @ X.T @ C.T @ X @ B @ B.T),
    124: (lambda o, X, A, B: o.tr(A @ o.inv(X) @ B),
          lambda o, X, A, B: -o.inv(X).T @ A.T @ B.T @ o.inv(X).T),
    125: (lambda o, X, A, C: o.tr(o.inv(X.T @ C @ X) @ A),
          lambda o, X, A, C: -o.inv(X).T @ A.T @ o.inv(X) @ o.inv(C).T @ o.inv(X).T
          - o.inv(X).T @ A @ o.inv(X) @ o.inv(C) @ o.inv(X).T),
    126: (lambda o, X, B, C: o.tr(o.inv(X.T @ C @ X) @ X.T @ B @ X),
          lambda o, X, B, C: 2 * B @ X @ o.inv(X.T @ C @ X)
          - 2 * C @ X @ o.inv(X.T @ C @ X) @ X.T @ B @ X @ o.inv(X.T @ C @ X)),
    127: (lambda o, X, A, B, C: o.tr(o.inv(A + X.T @ C @ X) @ X.T @ B @ X),
          lambda o, X, A, B, C: B @ X @ (S := o.inv(A + X.T @ C @ X)) + B.T @ X @ S.T
          - C @ X @ S @ X.T @ B @ X @ S - C.T @ X @ S.T @ X.T @ B.T @ X @ S.T),
}
# fmt: on


def _names(number):
    return list(inspect.signature(IDENTITIES[number][0]).parameters)[1:]


def in_catlearn(number):
    """The identity for all n, and a false twin."""
    n, (f, gradient) = dims("n"), IDENTITIES[number]
    o = Operations(ops.trace, ops.inv, ops.det, ops.kron, lambda: ops.eye(n), lambda x: x[0, 0])
    return differentiated(
        [(n, n if name.isupper() else 1) for name in _names(number)],
        lambda *args: f(o, *args),
        lambda *args: gradient(o, *args),
        lambda *args: gradient(o, *args) + args[0],
    )


def cookbook_in_sympy(number):
    """The derivative as sympy finds it, and the Cookbook's."""
    n, (f, gradient) = sp.Symbol("n", integer=True, positive=True), IDENTITIES[number]
    o = Operations(
        sp.Trace,
        sp.Inverse,
        sp.Determinant,
        sp.KroneckerProduct,
        lambda: sp.Identity(n),
        lambda x: x,
    )
    args = [sp.MatrixSymbol(name, n, n if name.isupper() else 1) for name in _names(number)]
    return f(o, *args).diff(args[0]), gradient(o, *args)
