"""Gradients from a first course in machine learning, each with the lines that a lecturer writes."""

import numpy as np

from catlearn import Para, R, Z, dims, ops

n, d, k = dims("n d k")
DATA = R(d) @ R(n, d) @ R(n)


def logistic(w, X, y):
    p = ops.sigmoid(X @ w)
    return -(y * ops.log(p) + (1 - y) * ops.log(1 - p)).mean()


def two_layers(W, v, x, y):
    return (v @ ops.tanh(W @ x) - y) ** 2 / 2


# The function, its wires, and the gradient in its first argument.
GRADIENTS = {
    "a linear form": (lambda x, a: a @ x, R(n) ** 2, "∇x = a"),
    "a quadratic form": (lambda x, A: x @ A @ x, R(n) @ R(n, n), "∇x = (A + Aᵀ)x"),
    "a bilinear form of columns": (
        lambda X, a, b: (a.T @ X @ b).sum(),
        R(n, d) @ R(n, 1) @ R(d, 1),
        "∇X = abᵀ",
    ),
    "a trace": (lambda A, B: ops.einsum("ij,ji->", A, B), R(n, n) ** 2, "∇A = Bᵀ"),
    "an inner product of matrices": (
        lambda A, B: ops.einsum("ij,ij->", A, B),
        R(n, n) ** 2,
        "∇A = B",
    ),
    "the trace of a sandwich": (
        lambda X, A: ops.trace(X.T @ A @ X),
        R(n, d) @ R(n, n),
        "∇X = (A + Aᵀ)X",
    ),
    "least squares": (lambda w, X, y: ((X @ w - y) ** 2).sum(), DATA, "∇w = 2Xᵀ(Xw − y)"),
    "ridge regression": (
        lambda w, X, y, λ: ((X @ w - y) ** 2).mean() / 2 + λ * (w @ w) / 2,
        DATA @ R(),
        "∇w = Xᵀ(Xw − y)/n + λw",
    ),
    "the lasso": (
        lambda w, X, y, λ: ((X @ w - y) ** 2).sum() / 2 + λ * abs(w).sum(),
        DATA @ R(),
        "∇w = Xᵀ(Xw − y) + λ·sign(w)",
    ),
    "logistic regression": (logistic, DATA, "∇w = Xᵀ(σ(Xw) − y)/n"),
    "the hinge loss": (
        lambda w, X, y: ops.relu(1 - y * (X @ w)).sum(),
        DATA,
        "∇w = −Xᵀ(y ⊙ [1 − y ⊙ (Xw) > 0])",
    ),
    "Poisson regression": (
        lambda w, X, y: (ops.exp(X @ w) - y * (X @ w)).sum(),
        DATA,
        "∇w = Xᵀ(exp(Xw) − y)",
    ),
    "a log sigmoid": (lambda z: -ops.log(ops.sigmoid(z)).sum(), R(n), "∇z = σ(z) − 1"),
    "cross entropy": (
        lambda z, y: -(y * ops.log(ops.softmax(z))).sum(),
        R(n) ** 2,
        "∇z = softmax(z)·Σy − y",
    ),
    "skip-gram": (
        lambda v, U, o: -ops.log(ops.softmax(U.T @ v)[o]),
        R(d) @ R(d, n) @ Z(),
        "∇v = U·(softmax(Uᵀv) − onehot(o, classes=n))",
    ),
    "softmax regression": (
        lambda W, X, y: -ops.log(ops.softmax(X @ W)[np.arange(5), y]).sum(),
        R(d, k) @ R(5, d) @ Z(5),
        "∇W = Xᵀ(softmax(XW, axis=1) − onehot(y, classes=k))",
    ),
    "log-sum-exp": (lambda z: ops.logsumexp(z), R(n), "∇z = softmax(z)"),
    "entropy": (lambda p: -(p * ops.log(p)).sum(), R(n), "∇p = −(1 + log(p))"),
    "a norm": (lambda x: np.linalg.norm(x), R(n), "∇x = x/‖x‖ if ‖x‖ > 0 else 0"),
    "cosine similarity": (
        lambda x, y: x @ y / (np.linalg.norm(x) * np.linalg.norm(y)),
        R(n) ** 2,
        "∇x = (y/‖x‖ − (xᵀy)x/‖x‖³)/‖y‖",
    ),
    "matrix factorisation": (
        lambda U, V, M: ((U @ V.T - M) ** 2).sum() / 2,
        R(n, k) @ R(d, k) @ R(n, d),
        "∇U = (UVᵀ − M)V",
    ),
    "the mean of a Gaussian": (
        lambda m, s, x: ((x - m) ** 2 / (2 * s**2) + ops.log(s)).sum(),
        R() @ R() @ R(n),
        "∇m = −Σ(x − m)/s²",
    ),
    "a network of two layers": (
        two_layers,
        R(k, d) @ R(k) @ R(d) @ R(),
        "∇W = (vᵀz − y)((1 − z²) ⊙ v)xᵀ\nwhere\nz = tanh(Wx)",
    ),
    "layer norm": (
        lambda x, v: v @ ((x - x.mean()) / ops.sqrt(x.var() + 1e-5)),
        R(n) ** 2,
        "∇x = (v − Σv/n − (x̂ᵀv)·x̂/n)/σ\nwhere\nμ = Σx/n\nσ = √(‖x − μ‖²/n + 1e-5)\nx̂ = (x − μ)/σ",
    ),
}


def gradient_of(name):
    function, dom, _ = GRADIENTS[name]
    return Para.from_callable(function, dom).gradient(of=0)
