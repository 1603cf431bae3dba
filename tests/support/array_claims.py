"""Claims about arrays, each for any four lengths and each with a false twin.

The published ones are TASO's axioms (1 to 12), XLA's rewrites (13 to 15), and gradients from the
Matrix Cookbook (16 to 25).
"""

from functools import reduce
from operator import matmul
from typing import Any, NamedTuple

import sympy as sp

from catlearn import L, Para, R, Ty, Z, losses, nn, ops, optim
from catlearn.lenses import System
from catlearn.ops import exp, outer, relu, shuffle, softmax, tanh, trace

PUBLISHED, FROM_COURSES = {}, {}


class Sides(NamedTuple):
    lhs: Any
    rhs: Any
    options: dict


class ArrayClaim(NamedTuple):
    true: Sides
    false: Sides


def wires(*shapes):
    return reduce(matmul, (s if isinstance(s, Ty) else R(*s) for s in shapes), Ty())


def traced(shapes, lhs, rhs, twin, **options):
    dom = wires(*shapes)
    lhs, rhs, twin = (
        f if isinstance(f, Para) else Para.from_callable(f, dom) for f in (lhs, rhs, twin)
    )
    return ArrayClaim(Sides(lhs, rhs, options), Sides(lhs, twin, options))


def differentiated(shapes, f, rhs, twin, wanted=slice(1), **options):
    """The gradient of `f`, by default in its first argument."""
    gradient = Para.from_callable(f, wires(*shapes)).gradient()

    def lhs(*xs):
        found = gradient(*xs)
        return (found if isinstance(found, tuple) else (found,))[wanted]

    return traced(shapes, lhs, rhs, twin, **options)


def beside(*pieces):
    return ops.concatenate(pieces, 1)


def stacked(*pieces):
    return ops.concatenate(pieces, 0)


def listed(table, name):
    return lambda make: table.setdefault(name, make)


# fmt: off
PUBLISHED |= {
    "A(BC) = (AB)C": lambda n, m, k, l: traced(
        [(n, m), (m, k), (k, l)], lambda A, B, C: A @ (B @ C), lambda A, B, C: (A @ B) @ C,
        lambda A, B, C: (A @ B) @ (2 * C)),
    "A(B + C) = AB + AC": lambda n, m, k, l: traced(
        [(n, m), (m, k), (m, k)], lambda A, B, C: A @ (B + C), lambda A, B, C: A @ B + A @ C,
        lambda A, B, C: A @ B - A @ C),
    "(AB)ᵀ = BᵀAᵀ": lambda n, m, k, l: traced(
        [(n, m), (m, m)], lambda A, B: (A @ B).T, lambda A, B: B.T @ A.T, lambda A, B: B @ A.T),
    "(A + B)∘C = A∘C + B∘C": lambda n, m, k, l: traced(
        [(n, m)] * 3, lambda A, B, C: (A + B) * C, lambda A, B, C: A * C + B * C,
        lambda A, B, C: A * C + B),
    "(A∘B)ᵀ = Aᵀ∘Bᵀ": lambda n, m, k, l: traced(
        [(n, n)] * 2, lambda A, B: (A * B).T, lambda A, B: A.T * B.T, lambda A, B: A.T * B),
    "relu(Aᵀ) = relu(A)ᵀ": lambda n, m, k, l: traced(
        [(n, n)], lambda A: relu(A.T), lambda A: relu(A).T, lambda A: relu(A)),
    "A[B C] = [AB AC]": lambda n, m, k, l: traced(
        [(n, m), (m, k), (m, l)], lambda A, B, C: A @ beside(B, C),
        lambda A, B, C: beside(A @ B, A @ C), lambda A, B, C: beside(A @ C, A @ B)),
    "[A C][B;D] = AB + CD": lambda n, m, k, l: traced(
        [(n, m), (m, l), (n, k), (k, l)], lambda A, B, C, D: beside(A, C) @ stacked(B, D),
        lambda A, B, C, D: A @ B + C @ D, lambda A, B, C, D: beside(C, A) @ stacked(B, D)),
    "[A;B]ᵀ = [Aᵀ Bᵀ]": lambda n, m, k, l: traced(
        [(n, m), (k, m)], lambda A, B: stacked(A, B).T, lambda A, B: beside(A.T, B.T),
        lambda A, B: beside(B.T, A.T)),
    "relu[A;B] = [relu A; relu B]": lambda n, m, k, l: traced(
        [(n, m), (k, m)], lambda A, B: relu(stacked(A, B)), lambda A, B: stacked(relu(A), relu(B)),
        lambda A, B: stacked(relu(A), B)),
    "[[A B];[C D]] = [[A;C] [B;D]]": lambda n, m, k, l: traced(
        [(n, k), (n, l), (m, k), (m, l)], lambda A, B, C, D: stacked(beside(A, B), beside(C, D)),
        lambda A, B, C, D: beside(stacked(A, C), stacked(B, D)),
        lambda A, B, C, D: beside(stacked(A, C), stacked(D, B))),
    "[A;C]∘[B;D] = [A∘B; C∘D]": lambda n, m, k, l: traced(
        [(n, m), (n, m), (k, m), (k, m)], lambda A, B, C, D: stacked(A, C) * stacked(B, D),
        lambda A, B, C, D: stacked(A * B, C * D), lambda A, B, C, D: stacked(C * D, A * B)),
    "exp A ∘ exp B = exp(A + B)": lambda n, m, k, l: traced(
        [(n, m)] * 2, lambda A, B: exp(A) * exp(B), lambda A, B: exp(A + B),
        lambda A, B: exp(A * B)),
    "abs A ∘ abs A = A ∘ A": lambda n, m, k, l: traced(
        [(n, m)], lambda A: abs(A) * abs(A), lambda A: A * A, lambda A: A * abs(A)),
    "A/(B/C) = (A∘C)/B": lambda n, m, k, l: traced(
        [(n, m)] * 3, lambda A, B, C: A / (B / C), lambda A, B, C: A * C / B,
        lambda A, B, C: A / (B * C)),
    "∇ aᵀXb": lambda n, m, k, l: differentiated(
        [(n, n), (n,), (n,)], lambda X, a, b: a @ X @ b, lambda X, a, b: outer(a, b),
        lambda X, a, b: outer(b, a)),
    "∇ bᵀXᵀXc": lambda n, m, k, l: differentiated(
        [(n, m), (m,), (m,)], lambda X, b, c: b @ X.T @ X @ c,
        lambda X, b, c: X @ (outer(b, c) + outer(c, b)), lambda X, b, c: 2 * X @ outer(b, c)),
    "∇ (Bx+b)ᵀC(Dx+d)": lambda n, m, k, l: differentiated(
        [(n,), (m, n), (m,), (m, m), (m, n), (m,)],
        lambda x, B, b, C, D, d: (B @ x + b) @ C @ (D @ x + d),
        lambda x, B, b, C, D, d: B.T @ C @ (D @ x + d) + D.T @ C.T @ (B @ x + b),
        lambda x, B, b, C, D, d: B.T @ C @ (D @ x + d) + D.T @ C @ (B @ x + b)),
    "∇ xᵀBx": lambda n, m, k, l: differentiated(
        [(n,), (n, n)], lambda x, B: x @ B @ x, lambda x, B: (B + B.T) @ x, lambda x, B: 2 * B @ x),
    "∇ (Xb+c)ᵀD(Xb+c)": lambda n, m, k, l: differentiated(
        [(n, m), (m,), (n,), (n, n)], lambda X, b, c, D: (X @ b + c) @ D @ (X @ b + c),
        lambda X, b, c, D: outer((D + D.T) @ (X @ b + c), b),
        lambda X, b, c, D: outer((D - D.T) @ (X @ b + c), b)),
    "∇ tr(AXB)": lambda n, m, k, l: differentiated(
        [(n, n), (m, n), (n, m)], lambda X, A, B: trace(A @ X @ B), lambda X, A, B: A.T @ B.T,
        lambda X, A, B: B @ A),
    "∇ tr(AXBX)": lambda n, m, k, l: differentiated(
        [(n, m), (m, n), (m, n)], lambda X, A, B: trace(A @ X @ B @ X),
        lambda X, A, B: A.T @ X.T @ B.T + B.T @ X.T @ A.T, lambda X, A, B: 2 * A.T @ X.T @ B.T),
    "∇ tr(XᵀBXC)": lambda n, m, k, l: differentiated(
        [(n, m), (n, n), (m, m)], lambda X, B, C: trace(X.T @ B @ X @ C),
        lambda X, B, C: B @ X @ C + B.T @ X @ C.T, lambda X, B, C: B @ X @ C + B.T @ X @ C),
    "∇ tr(AXBXᵀC)": lambda n, m, k, l: differentiated(
        [(n, m), (k, n), (m, m), (n, k)], lambda X, A, B, C: trace(A @ X @ B @ X.T @ C),
        lambda X, A, B, C: A.T @ C.T @ X @ B.T + C @ A @ X @ B,
        lambda X, A, B, C: A.T @ C.T @ X @ B + C @ A @ X @ B),
    "∇ ‖AXB + C‖²": lambda n, m, k, l: differentiated(
        [(n, m), (k, n), (m, l), (k, l)], lambda X, A, B, C: ((A @ X @ B + C) ** 2).sum(),
        lambda X, A, B, C: 2 * A.T @ (A @ X @ B + C) @ B.T,
        lambda X, A, B, C: A.T @ (A @ X @ B + C) @ B.T),
}

FROM_COURSES |= {
    "LoRA merges into its weight": lambda n, m, k, l: traced(
        [(n, m), (n, k), (k, m), (m,)], lambda W, B, A, x: W @ x + B @ (A @ x) / 4,
        lambda W, B, A, x: (W + B @ A / 4) @ x, lambda W, B, A, x: (W + B @ A / 2) @ x),
    "softmax ignores a shift": lambda n, m, k, l: traced(
        [(n, m), (n, 1)], lambda X, c: softmax(X + c), lambda X, c: softmax(X),
        lambda X, c: softmax(X, 0)),
    "softmax may subtract its maximum": lambda n, m, k, l: traced(
        [(n,)], softmax_of, lambda x: exp(x - x.max()) / exp(x - x.max()).sum(),
        lambda x: exp(x - x.max()) / exp(x).sum()),
    "softmax sums to 1": lambda n, m, k, l: traced(
        [(n, n)], lambda X: softmax(X).sum(1), lambda X: 0 * X.sum(1) + 1,
        lambda X: softmax(X).sum(0)),
    "layer norm ignores a shift": lambda n, m, k, l: traced(
        [(n, m), (n, 1)], lambda X, c: ops.normalise(X + c), lambda X, c: ops.normalise(X),
        lambda X, c: ops.normalise(X) + c),
    "∇ cross entropy = p − y": lambda n, m, k, l: differentiated(
        [(n,), (n,)], lambda z, y: -(y * ops.log(softmax(z))).sum(), lambda z, y: softmax(z) - y,
        lambda z, y: y - softmax(z), given=lambda z, y: [y >= 0, y.sum() == 1]),
    "∇ cross entropy, for a class number": lambda n, m, k, l: differentiated(
        [(n,), Z()], lambda z, c: -ops.log_softmax(z)[c],
        lambda z, c: softmax(z) - ops.one_hot(c, n), lambda z, c: softmax(z) + ops.one_hot(c, n)),
    "the backward pass of softmax": lambda n, m, k, l: differentiated(
        [(n,), (n,)], lambda z, g: softmax(z) @ g,
        lambda z, g: (ops.diag(softmax(z)) - outer(softmax(z), softmax(z))) @ g,
        lambda z, g: softmax(z) * (1 - softmax(z)) * g),
    "three projections fused into one": lambda n, m, k, l: traced(
        [(n, m), (m, k), (m, k), (m, k)], lambda X, Q, K, V: (X @ Q, X @ K, X @ V),
        lambda X, Q, K, V: tuple(ops.split(X @ beside(Q, K, V), 3, 1)),
        lambda X, Q, K, V: tuple(ops.split(X @ beside(Q, V, K), 3, 1))),
    "a ReLU net may scale its hidden units": lambda n, m, k, l: traced(
        [(m, n), (m,), (k, m), (m,), (n,)], lambda W, b, V, c, x: V @ relu(W @ x + b),
        lambda W, b, V, c, x: (V / c) @ relu((c[:, None] * W) @ x + c * b),
        lambda W, b, V, c, x: (V / c) @ relu((c[:, None] * W) @ x + b),
        given=lambda W, b, V, c, x: c > 0),
    "a ReLU net may permute its hidden units": lambda n, m, k, l: traced(
        [(m, n), (m,), (k, m), (n,)], lambda W, b, V, x: V @ relu(W @ x + b),
        lambda W, b, V, x: shuffle(V, 1) @ relu(shuffle(W) @ x + shuffle(b)),
        lambda W, b, V, x: shuffle(V, 1) @ relu(shuffle(W) @ x + b)),
    "convolution commutes with translation": lambda n, m, k, l: traced(
        [(3, n + 4, m + 4), (4, 3, 3, 3)], lambda x, W: ops.conv(x[:, 1:, 2:], W),
        lambda x, W: ops.conv(x, W)[:, 1:, 2:], lambda x, W: ops.conv(x, W)[:, :-1, 2:]),
    "convolution is linear": lambda n, m, k, l: traced(
        [(3, n, m), (3, n, m), (), (4, 3, 3, 3)],
        lambda x, y, c, W: ops.conv(x + c * y, W, padding=1),
        lambda x, y, c, W: ops.conv(x, W, padding=1) + c * ops.conv(y, W, padding=1),
        lambda x, y, c, W: c * ops.conv(x, W, padding=1) + ops.conv(y, W, padding=1)),
    "a 1×1 convolution is a dense layer": lambda n, m, k, l: traced(
        [(k, 8, n), (k, k)], lambda x, W: ops.conv(x, W.reshape(k, k, 1, 1)),
        lambda x, W: (W @ x.reshape(k, 8 * n)).reshape(k, 8, n),
        lambda x, W: (W.T @ x.reshape(k, 8 * n)).reshape(k, 8, n)),
}
# fmt: on


def softmax_of(x):
    return softmax(x)


@listed(FROM_COURSES, "two linear layers are one")
def _(n, m, k, l):
    two, one = nn.dense(n, m) >> nn.dense(m, k), nn.dense(n, k)
    right = Para.from_callable(lambda W1, b1, W2, b2: (W2 @ W1, W2 @ b1 + b2), two.params)
    wrong = Para.from_callable(lambda W1, b1, W2, b2: (W2 @ W1, b2), two.params)
    return ArrayClaim(Sides(two, one, {"via": right}), Sides(two, one, {"via": wrong}))


def _batch_norm(weights, inputs, layer):
    """A layer and then a batch norm, in which each array of statistics has a channel first."""

    def apart(W, x, b, mean, variance, gain, shift):
        z = layer(x, W, b)
        mean, variance, gain, shift = (_along(a, z) for a in (mean, variance, gain, shift))
        return (z - mean) / ops.sqrt(variance + 1e-5) * gain + shift

    def folded(sign):
        def run(W, x, b, mean, variance, gain, shift):
            scale = gain / ops.sqrt(variance + 1e-5)
            return layer(x, W * _along(scale, W), (b + sign * mean) * scale + shift)

        return run

    return traced([weights, inputs, *[weights[:1]] * 5], apart, folded(-1), folded(1))


def _along(channels, array):
    return channels.reshape(channels.shape[0], *[1] * (array.ndim - 1))


@listed(FROM_COURSES, "a batch norm folds into a dense layer")
def _(n, m, k, l):
    return _batch_norm((n, m), (m,), lambda x, W, b: W @ x + b)


@listed(FROM_COURSES, "a batch norm folds into a convolution")
def _(n, m, k, l):
    return _batch_norm((k, l, 3, 3), (l, 8, 8), lambda x, W, b: ops.conv(x, W, b, padding=1))


def _backpropagation(n, m, k, back):
    def loss(W, b, V, c, x, y):
        return ((V @ tanh(W @ x + b) + c - y) ** 2).sum() / 2

    def by_hand(slope):
        def run(W, b, V, c, x, y):
            h = tanh(W @ x + b)
            d = V @ h + c - y
            e = back(V, d) * slope(h)
            return outer(e, x), e, outer(d, h), d

        return run

    shapes = [(m, n), (m,), (k, m), (k,), (n,), (k,)]
    right, wrong = by_hand(lambda h: 1 - h**2), by_hand(lambda h: h * (1 - h))
    return differentiated(shapes, loss, right, wrong, slice(4))


@listed(FROM_COURSES, "backpropagation, with d @ V")
def _(n, m, k, l):
    return _backpropagation(n, m, k, lambda V, d: d @ V)


@listed(FROM_COURSES, "backpropagation, with V.T @ d")
def _(n, m, k, l):
    return _backpropagation(n, m, k, lambda V, d: V.T @ d)


@listed(FROM_COURSES, "the backward pass of layer norm")
def _(n, m, k, l):
    def by_hand(sign):
        def run(X, G):
            centred = X - X.mean(1, keepdims=True)
            deviation = ops.sqrt((centred**2).mean(1, keepdims=True) + 1e-5)
            Y = centred / deviation
            along = Y * (G * Y).mean(1, keepdims=True)
            return (G - G.mean(1, keepdims=True) + sign * along) / deviation

        return run

    forward = lambda X, G: (ops.normalise(X) * G).sum()  # noqa: E731
    return differentiated([(n, m)] * 2, forward, by_hand(-1), by_hand(1))


@listed(FROM_COURSES, "the backward pass of attention")
def _(n, m, k, l):
    def weights(Q, K):
        return softmax(Q @ K.T / sp.sqrt(m))

    def by_hand(axis):
        def run(Q, K, V, G):
            P, dP = weights(Q, K), G @ V.T
            dS = P * (dP - (dP * P).sum(axis, keepdims=True)) / sp.sqrt(m)
            return dS @ K, dS.T @ Q, P.T @ G

        return run

    forward = lambda Q, K, V, G: (weights(Q, K) @ V * G).sum()  # noqa: E731
    shapes = [(n, m), (k, m), (k, l), (n, l)]
    return differentiated(shapes, forward, by_hand(1), by_hand(0), slice(3))


def _equivariant(symmetric, other):
    rows = Para.from_callable(lambda X: shuffle(X), symmetric.dom)
    true, false = (Sides(rows >> f, f >> rows, {"relabel": False}) for f in (symmetric, other))
    return ArrayClaim(true, false)


@listed(FROM_COURSES, "attention commutes with permutations, unless it is causal")
def _(n, m, k, l):
    x = R(n, 4 * l)
    return _equivariant(nn.multi_head_attention(x, 4), nn.multi_head_attention(x, 4, causal=True))


@listed(FROM_COURSES, "a transformer block commutes with permutations, unless it has positions")
def _(n, m, k, l):
    block = nn.transformer_block(x := R(n, 4 * l), 4)
    return _equivariant(block, nn.positional_embedding(x) >> block)


@listed(FROM_COURSES, "heads as slices or as a reshape")
def _(n, m, k, l):
    def attend(Q, K, V):
        return softmax(Q @ ops.swapaxes(K, -1, -2) / sp.sqrt(l)) @ V

    def sliced(*arrays):
        return beside(*(attend(*(X[:, h * l : (h + 1) * l] for X in arrays)) for h in range(4)))

    def reshaped(*arrays):
        heads = attend(*(X.reshape(n, 4, l).transpose(1, 0, 2) for X in arrays))
        return heads.transpose(1, 0, 2).reshape(n, 4 * l)

    def untransposed(*arrays):
        return attend(*(X.reshape(4, n, l) for X in arrays)).reshape(n, 4 * l)

    return traced([(n, 4 * l)] * 3, sliced, reshaped, untransposed)


@listed(FROM_COURSES, "two half batches add up to one")
def _(n, m, k, l):
    def gradient(W, V, X, Y):
        def loss(W, V, X, Y):
            return ((relu(X @ W.T) @ V.T - Y) ** 2).sum()

        types = wires(*(a.shape for a in (W, V, X, Y)))
        return Para.from_callable(loss, types).gradient()(W, V, X, Y)[:2]

    def halves(start):
        def run(W, V, X, Y):
            first, second = gradient(W, V, X[:l], Y[:l]), gradient(W, V, X[l:], Y[start:][:l])
            return first[0] + second[0], first[1] + second[1]

        return run

    return traced([(m, n), (k, m), (2 * l, n), (2 * l, k)], gradient, halves(l), halves(0))


def _learner(net, optimiser, loss=losses.quadratic):
    return System(net, loss, optimiser).to_learner()


@listed(FROM_COURSES, "momentum with γ = 0 is descent")
def _(n, m, k, l):
    net = nn.dense(n, m, "tanh")
    plain = _learner(net, optim.sgd(0.1))
    none, some = (_learner(net, optim.momentum(0.1, gamma)) for gamma in (0, 0.9))
    forget = {"via": Para.from_callable(lambda W, b, *state: (W, b), none.params)}
    return ArrayClaim(Sides(none, plain, forget), Sides(some, plain, forget))


@listed(FROM_COURSES, "weight decay is an L2 penalty for descent, and not for Adam")
def _(n, m, k, l):
    dom = wires((m, n), (n,), (m,), (m, n), (m, n))

    def gradient(penalty):
        def loss(W, x, y, first, second):
            return ((W @ x - y) ** 2).sum() / 2 + penalty * (W**2).sum() / 2

        return lambda *args: Para.from_callable(loss, dom).gradient()(*args)[0]

    def adam(g, first, second):
        return (0.9 * first + 0.1 * g) / (ops.sqrt(0.999 * second**2 + 0.001 * g**2) + 1e-8)

    def sides(rule):
        def decayed(W, *rest):
            return 0.999 * W - 0.1 * rule(gradient(0)(W, *rest), *rest[2:])

        def penalised(W, *rest):
            return W - 0.1 * rule(gradient(0.01)(W, *rest), *rest[2:])

        return Sides(Para.from_callable(decayed, dom), Para.from_callable(penalised, dom), {})

    return ArrayClaim(sides(lambda g, *state: g), sides(adam))


def _functorial(f, g):
    F, G = L(0.1, losses.quadratic), L(0.2, losses.quadratic)
    return ArrayClaim(Sides(F(f >> g), F(f) >> F(g), {}), Sides(F(f >> g), F(f) >> G(g), {}))


@listed(FROM_COURSES, "L is a functor on dense layers")
def _(n, m, k, l):
    return _functorial(nn.dense(n, m, "tanh"), nn.dense(m, k, "sigmoid"))


@listed(FROM_COURSES, "L is a functor on attention")
def _(n, m, k, l):
    return _functorial(nn.multi_head_attention(R(n, 4 * l), 4), nn.dense(R(n, 4 * l), k))


@listed(FROM_COURSES, "L is a functor on a transformer block")
def _(n, m, k, l):
    return _functorial(nn.transformer_block(R(n, 4 * l), 4, causal=True), nn.dense(R(n, 4 * l), k))


CLAIMS = PUBLISHED | FROM_COURSES
