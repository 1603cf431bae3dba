"""Claims about inverses, determinants, equations, maxima, padding and tables, with false twins.

Each takes four lengths, as those of `array_claims` do.
"""

import numpy as np

from catlearn import Z, ops
from catlearn.ops import cos, det, exp, eye, inv, kron, logdet, outer, relu, sin, solve, trace
from tests.support.array_claims import beside, differentiated, stacked, traced

BORDER = [(0, 0), (1, 1), (1, 1)]
KERNEL = [(0, 0), *BORDER]


def gaussian(mean, S, x):
    return -(logdet(S) + (x - mean) @ solve(S, x - mean)) / 2


def is_orthogonal(*args):
    product = args[-1] @ args[-1].T
    return product == eye(product.shape[0])


def distances(X):
    return ((X[:, None] - X) ** 2).sum(-1)


def least_squares_gradient(X, y, w):
    residual = lambda w, X, y: ((X @ w - y) ** 2).sum()  # noqa: E731
    shapes = [w.shape, X.shape, y.shape]
    return differentiated(shapes, residual, residual, residual).true.lhs(w, X, y)


def rotated(x, angle):
    a, b = x[0::2], x[1::2]
    return ops.stack([a * cos(angle) - b * sin(angle), a * sin(angle) + b * cos(angle)], -1)


def rotary_score(q, k, theta, i, j):
    return (rotated(q, i * theta) * rotated(k, j * theta)).sum()


def cross_entropy(Z, y):
    return -np.take_along_axis(ops.log_softmax(Z), y[:, None], 1).sum()


def identity_kernel(channels):
    if isinstance(channels, int):
        return np.pad(np.eye(channels)[:, :, None, None], KERNEL)
    return ops.pad(eye(channels)[:, :, None, None], KERNEL)


# fmt: off
INVERSES = {
    "(AB)⁻¹ = B⁻¹A⁻¹": lambda n, m, k, l: traced(
        [(n, n)] * 2, lambda A, B: inv(A @ B), lambda A, B: inv(B) @ inv(A),
        lambda A, B: inv(A) @ inv(B)),
    "(Aᵀ)⁻¹ = (A⁻¹)ᵀ": lambda n, m, k, l: traced(
        [(n, n)], lambda A: inv(A.T), lambda A: inv(A).T, lambda A: inv(A)),
    "(A⁻¹)⁻¹ = A": lambda n, m, k, l: traced(
        [(n, n)], lambda A: inv(inv(A)), lambda A: A, lambda A: A.T),
    "(cA)⁻¹ = A⁻¹/c": lambda n, m, k, l: traced(
        [(n, n), ()], lambda A, c: inv(c * A), lambda A, c: inv(A) / c, lambda A, c: inv(A) * c),
    "A(I + BA)⁻¹ = (I + AB)⁻¹A": lambda n, m, k, l: traced(
        [(n, m), (m, n)], lambda A, B: A @ inv(eye(m) + B @ A),
        lambda A, B: inv(eye(n) + A @ B) @ A, lambda A, B: inv(eye(n) + B.T @ A.T) @ A),
    "Sherman–Morrison": lambda n, m, k, l: traced(
        [(n, n), (n,), (n,)], lambda A, u, v: inv(A + outer(u, v)),
        lambda A, u, v: inv(A) - inv(A) @ outer(u, v) @ inv(A) / (1 + v @ inv(A) @ u),
        lambda A, u, v: inv(A) - inv(A) @ outer(u, v) @ inv(A) / (1 + u @ inv(A) @ v)),
    "Woodbury": lambda n, m, k, l: traced(
        [(n, n), (n, k), (k, k), (k, n)], lambda A, U, C, V: inv(A + U @ C @ V),
        lambda A, U, C, V: inv(A) - inv(A) @ U @ inv(inv(C) + V @ inv(A) @ U) @ V @ inv(A),
        lambda A, U, C, V: inv(A) + inv(A) @ U @ inv(inv(C) + V @ inv(A) @ U) @ V @ inv(A)),
    "the normal equations": lambda n, m, k, l: traced(
        [(n + m, m), (n + m,)], lambda X, y: least_squares_gradient(X, y, inv(X.T @ X) @ X.T @ y),
        lambda X, y: 0 * (y @ X), lambda X, y: y @ X),
    "ridge regression and its dual": lambda n, m, k, l: traced(
        [(n, m), (n,), ()], lambda X, y, c: solve(X.T @ X + c * eye(m), X.T @ y),
        lambda X, y, c: X.T @ solve(X @ X.T + c * eye(n), y),
        lambda X, y, c: X.T @ solve(X @ X.T - c * eye(n), y)),
    "an inverse inside a function": lambda n, m, k, l: traced(
        [(n, n), (n, n), (n,)], lambda A, B, x: ops.tanh(x @ inv(A @ B) @ x),
        lambda A, B, x: ops.tanh(solve(B.T, x) @ solve(A, x)),
        lambda A, B, x: ops.tanh(solve(B, x) @ solve(A, x))),
    "similar matrices have one trace": lambda n, m, k, l: traced(
        [(n, n)] * 2, lambda A, P: trace(inv(P) @ A @ P), lambda A, P: trace(A),
        lambda A, P: trace(inv(P) @ A @ P.T)),
    "a stack of systems": lambda n, m, k, l: traced(
        [(l, m, m), (l, m, 2)], lambda A, B: A @ solve(A, B), lambda A, B: B,
        lambda A, B: solve(A, B)),
}
DETERMINANTS = {
    "det Aᵀ = det A": lambda n, m, k, l: traced(
        [(m, m)], lambda A: det(A.T), lambda A: det(A), lambda A: -det(A)),
    "det AB = det A det B": lambda n, m, k, l: traced(
        [(m, m)] * 2, lambda A, B: det(A @ B), lambda A, B: det(A) * det(B),
        lambda A, B: det(A * B)),
    "det(AB + AC) = det A(B + C)": lambda n, m, k, l: traced(
        [(m, m)] * 3, lambda A, B, C: det(A @ B + A @ C), lambda A, B, C: det(A @ (B + C)),
        lambda A, B, C: det(A @ B + C @ A)),
    "logdet A⁻¹B": lambda n, m, k, l: traced(
        [(n, n)] * 2, lambda A, B: logdet(solve(A, B)), lambda A, B: logdet(B) - logdet(A),
        lambda A, B: logdet(B) + logdet(A)),
    "logdet 2A": lambda n, m, k, l: traced(
        [(n, n)], lambda A: logdet(2 * A), lambda A: logdet(A) + n * ops.log(2 + 0 * A[0, 0]),
        lambda A: logdet(A) + ops.log(2 + 0 * A[0, 0])),
    "det(I + AB) = det(I + BA)": lambda n, m, k, l: traced(
        [(m, k), (k, m)], lambda A, B: det(eye(m) + A @ B), lambda A, B: det(eye(k) + B @ A),
        lambda A, B: det(eye(k) - B @ A)),
    "the determinant lemma": lambda n, m, k, l: traced(
        [(m, m), (m,), (m,)], lambda A, u, v: det(A + outer(u, v)),
        lambda A, u, v: det(A) * (1 + v @ solve(A, u)),
        lambda A, u, v: det(A) * (1 + u @ solve(A, v))),
    "∇ logdet X": lambda n, m, k, l: differentiated(
        [(n, n)], lambda X: logdet(X), lambda X: inv(X).T, lambda X: inv(X)),
    "∇ aᵀX⁻¹b": lambda n, m, k, l: differentiated(
        [(n, n), (n,), (n,)], lambda X, a, b: a @ inv(X) @ b,
        lambda X, a, b: -inv(X).T @ outer(a, b) @ inv(X).T,
        lambda X, a, b: -inv(X) @ outer(a, b) @ inv(X)),
    "∇ of a Gaussian in its mean": lambda n, m, k, l: differentiated(
        [(n,), (n, n), (n,)], gaussian, lambda mean, S, x: inv(S) @ (x - mean),
        lambda mean, S, x: inv(S) @ (mean - x), given=lambda mean, S, x: S == S.T),
    "∇ of a Gaussian in its covariance": lambda n, m, k, l: differentiated(
        [(n,), (n, n), (n,)], gaussian,
        lambda mean, S, x: (inv(S) @ outer(x - mean, x - mean) @ inv(S) - inv(S)) / 2,
        lambda mean, S, x: (inv(S) @ outer(x - mean, x - mean) @ inv(S) + inv(S)) / 2,
        slice(1, 2), given=lambda mean, S, x: S == S.T),
}
KRONECKER = {
    "(A ⊗ B)(C ⊗ D) = AC ⊗ BD": lambda n, m, k, l: traced(
        [(k, k), (l, l), (k, k), (l, l)], lambda A, B, C, D: kron(A, B) @ kron(C, D),
        lambda A, B, C, D: kron(A @ C, B @ D), lambda A, B, C, D: kron(C @ A, B @ D)),
    "(A ⊗ B)⁻¹ = A⁻¹ ⊗ B⁻¹": lambda n, m, k, l: traced(
        [(k, k), (l, l)], lambda A, B: inv(kron(A, B)), lambda A, B: kron(inv(A), inv(B)),
        lambda A, B: kron(inv(B), inv(A))),
    "(A ⊗ B) vec X = vec AXBᵀ": lambda n, m, k, l: traced(
        [(k, k), (l, l), (k, l)], lambda A, B, X: kron(A, B) @ X.flatten(),
        lambda A, B, X: (A @ X @ B.T).flatten(), lambda A, B, X: (A @ X @ B).flatten()),
}
EQUATIONS = {
    "a rotation keeps the distances of rows": lambda n, m, k, l: traced(
        [(k, n), (n, n)], lambda X, Q: distances(X @ Q), lambda X, Q: distances(X),
        lambda X, Q: distances(X * Q[0]), given=is_orthogonal),
    "a rotation keeps the distance of columns": lambda n, m, k, l: traced(
        [(n,), (n,), (n, n)], lambda x, y, Q: np.linalg.norm(Q @ x - Q @ y),
        lambda x, y, Q: np.linalg.norm(x - y), lambda x, y, Q: np.linalg.norm(Q @ x - Q.T @ y),
        given=is_orthogonal),
    "the inverse of a rotation": lambda n, m, k, l: traced(
        [(n, n)], lambda Q: inv(Q), lambda Q: Q.T, lambda Q: Q, given=is_orthogonal),
    "∇ xᵀAx for a symmetric A": lambda n, m, k, l: differentiated(
        [(n,), (n, n)], lambda x, A: x @ A @ x, lambda x, A: 2 * A @ x, lambda x, A: A @ x,
        given=lambda x, A: A == A.T),
    "xᵀAx and tr A for a skew A": lambda n, m, k, l: traced(
        [(n,), (n, n)], lambda x, A: x @ A @ x + trace(A), lambda x, A: 0 * x[0],
        lambda x, A: x @ A @ A @ x, given=lambda x, A: A == -A.T),
    "a mask is needed once": lambda n, m, k, l: differentiated(
        [(n, k), (m, k), (n, m), (n, m)], lambda U, V, A, M: ((M * (U @ V.T - A)) ** 2).sum(),
        lambda U, V, A, M: 2 * (M * (U @ V.T - A)) @ V, lambda U, V, A, M: 2 * (U @ V.T - A) @ V,
        given=lambda U, V, A, M: M * M == M),
    "a projection and its complement": lambda n, m, k, l: traced(
        [(n, n), (n,)], lambda P, x: (eye(n) - P) @ (eye(n) - P) @ x, lambda P, x: x - P @ x,
        lambda P, x: x + P @ x, given=lambda P, x: P @ P == P),
}
MAXIMA = {
    "max Aᵀ = max A": lambda n, m, k, l: traced(
        [(n, m)], lambda A: A.T.max(), lambda A: A.max(), lambda A: A[0].max()),
    "the max of row maxima": lambda n, m, k, l: traced(
        [(n, m)], lambda A: A.max(1).max(), lambda A: A.flatten().max(), lambda A: A.max(1).min()),
    "the max of a concatenation": lambda n, m, k, l: traced(
        [(n,), (m,)], lambda x, y: stacked(x, y).max(), lambda x, y: ops.maximum(x.max(), y.max()),
        lambda x, y: ops.minimum(x.max(), y.max())),
    "the max of three blocks": lambda n, m, k, l: traced(
        [(l, n), (l, m), (l, k)], lambda A, B, C: beside(A, B, C).max(1),
        lambda A, B, C: ops.maximum(B.max(1), ops.maximum(C.max(1), A.max(1))),
        lambda A, B, C: ops.maximum(B.max(1), ops.minimum(C.max(1), A.max(1)))),
    "max exp x = exp max x": lambda n, m, k, l: traced(
        [(n,)], lambda x: exp(x).max(), lambda x: exp(x.max()), lambda x: exp(x.min())),
    "min of a falling function": lambda n, m, k, l: traced(
        [(n, m)], lambda A: ops.sigmoid(-2 * A).min(0), lambda A: ops.sigmoid(-2 * A.max(0)),
        lambda A: ops.sigmoid(-2 * A.min(0))),
    "x[argmax x] = max x": lambda n, m, k, l: traced(
        [(n,)], lambda x: x[x.argmax()], lambda x: x.max(), lambda x: x.min()),
    "each row at its argmin": lambda n, m, k, l: traced(
        [(n, m)], lambda A: np.take_along_axis(A, A.argmin(1)[:, None], 1)[:, 0],
        lambda A: A.min(1), lambda A: A.max(1)),
    "softmax keeps the argmax": lambda n, m, k, l: traced(
        [(m, k)], lambda A: A.argmax(1), lambda A: ops.softmax(A / 2).argmax(1),
        lambda A: A.argmin(1)),
    "the largest size": lambda n, m, k, l: traced(
        [(n,)], lambda x: abs(x).max(), lambda x: ops.maximum(x.max(), -x.min()),
        lambda x: abs(x.max())),
    "relu commutes with max pooling": lambda n, m, k, l: traced(
        [(k, 2 * l, 2 * l)], lambda x: ops.max_pool(relu(x), (2, 2)),
        lambda x: relu(ops.max_pool(x, (2, 2))), lambda x: relu(ops.avg_pool(x, (2, 2)))),
    "two max pools are one": lambda n, m, k, l: traced(
        [(k, 4 * l, 4 * l)], lambda x: ops.max_pool(ops.max_pool(x, (2, 2)), (2, 2)),
        lambda x: ops.max_pool(x, (4, 4)), lambda x: ops.max_pool(x, (3, 4), stride=4)),
}
PADDING = {
    "zero padding merges into a convolution": lambda n, m, k, l: traced(
        [(l, k, k), (m, l, 3, 3)], lambda x, W: ops.conv(ops.pad(x, BORDER), W, padding=1),
        lambda x, W: ops.conv(x, W, padding=2),
        lambda x, W: ops.conv(x, W, padding=[(1, 3), (2, 2)])),
    "−∞ padding merges into a max pool": lambda n, m, k, l: traced(
        [(l, 2 * k + 1, 2 * k + 1)],
        lambda x: ops.max_pool(ops.pad(x, BORDER, constant_values=-np.inf), (3, 3), stride=2),
        lambda x: ops.max_pool(x, (3, 3), stride=2, padding=1),
        lambda x: ops.max_pool(ops.pad(x, BORDER), (3, 3), stride=2)),
    "three branches merge into one convolution": lambda n, m, k, l: traced(
        [(l, k, k), (l, l, 3, 3), (l, l, 1, 1)],
        lambda x, W, V: ops.conv(x, W, padding=1) + ops.conv(x, V) + x,
        lambda x, W, V: ops.conv(x, W + ops.pad(V, KERNEL) + identity_kernel(l), padding=1),
        lambda x, W, V: ops.conv(x, W + ops.pad(V, KERNEL), padding=1)),
    "cross entropy by chunks of rows": lambda n, m, k, l: traced(
        [(k + l, n), Z(k + l)], cross_entropy,
        lambda S, y: cross_entropy(S[:k], y[:k]) + cross_entropy(S[k:], y[k:]),
        lambda S, y: cross_entropy(S[:k], y[:k]) - cross_entropy(S[k:], y[k:])),
    "cross entropy by chunks of classes": lambda n, m, k, l: traced(
        [(n + m,), Z()], lambda z, y: -ops.log_softmax(z)[y],
        lambda z, y: ops.logsumexp(ops.stack([ops.logsumexp(z[:n]), ops.logsumexp(z[n:])])) - z[y],
        lambda z, y: ops.logsumexp(z[:n]) + ops.logsumexp(z[n:]) - z[y]),
    "rotary scores depend on relative position": lambda n, m, k, l: traced(
        [(2 * m,), (2 * m,), (m,), (), (), ()],
        lambda q, key, theta, i, j, s: rotary_score(q, key, theta, i + s, j + s),
        lambda q, key, theta, i, j, s: rotary_score(q, key, theta, i, j),
        lambda q, key, theta, i, j, s: rotary_score(q, key, theta, j, i)),
}
# fmt: on

CLAIMS = INVERSES | DETERMINANTS | KRONECKER | EQUATIONS | MAXIMA | PADDING
REAL_SIZES = 256, 64, 28, 16
