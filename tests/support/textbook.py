"""A hundred textbook identities, fixed in advance: the list is never tuned to the prover.

Each is true wherever both sides have a value and `given` holds. An argument whose name is a capital
letter is a vector of length 3, and any other is a scalar.

>>> each = IDENTITIES[0]
>>> each.name, each.lhs.implement((), (1, 2)), each.rhs.implement((), (1, 2)), each.given
('square of a sum', 9, 9, None)
"""

import inspect
from collections.abc import Callable
from functools import reduce
from operator import matmul
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn import Para, R
from catlearn.ops import (
    arccos,
    arcsin,
    arcsinh,
    arctan,
    arctanh,
    clip,
    cos,
    cosh,
    elu,
    exp,
    expm1,
    leaky_relu,
    log,
    log1p,
    log_softmax,
    logsumexp,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    silu,
    sin,
    sinh,
    softmax,
    softplus,
    sqrt,
    step,
    tan,
    tanh,
    where,
)

# One identity a line.
# ruff: noqa: E501

c, k = sp.symbols("c k", positive=True)

# A name, the two sides, and perhaps an assumption.
_TOPICS = {
    "algebra": [
        ("square of a sum", lambda x, y: (x + y) ** 2, lambda x, y: x**2 + 2 * x * y + y**2),
        ("difference of cubes", lambda x, y: x**3 - y**3, lambda x, y: (x - y) * (x**2 + x * y + y**2)),
        ("Sophie Germain", lambda x, y: x**4 + 4 * y**4, lambda x, y: ((x + y) ** 2 + y**2) * ((x - y) ** 2 + y**2)),
        ("two squares", lambda a, b, x, y: (a**2 + b**2) * (x**2 + y**2), lambda a, b, x, y: (a * x - b * y) ** 2 + (a * y + b * x) ** 2),
        ("geometric series", lambda x: (1 - x**5) / (1 - x), lambda x: 1 + x + x**2 + x**3 + x**4),
        ("sum of fractions", lambda a, b, x, y: a / x + b / y, lambda a, b, x, y: (a * y + b * x) / (x * y)),
        ("partial fractions", lambda x: 2 / (x**2 - 1), lambda x: 1 / (x - 1) - 1 / (x + 1)),
        ("completing the square", lambda a, b, x: a * x**2 + b * x, lambda a, b, x: a * (x + b / (2 * a)) ** 2 - b**2 / (4 * a)),
        ("variance", lambda X: ((X - X.mean()) ** 2).mean(), lambda X: (X**2).mean() - X.mean() ** 2),
        ("polarisation", lambda X, Y: 4 * (X @ Y), lambda X, Y: ((X + Y) ** 2).sum() - ((X - Y) ** 2).sum()),
        ("product of roots", lambda x, y: sqrt(x) * sqrt(y), lambda x, y: sqrt(x * y)),
        ("rationalising", lambda x: 1 / (sqrt(x + 1) + sqrt(x)), lambda x: sqrt(x + 1) - sqrt(x)),
    ],
    "exp and log": [
        ("exp of a sum", lambda x, y: exp(x + y), lambda x, y: exp(x) * exp(y)),
        ("exp of a negative", lambda x: exp(-x), lambda x: 1 / exp(x)),
        ("root of exp", lambda x: sqrt(exp(x)), lambda x: exp(x / 2)),
        ("log of exp", lambda x: log(exp(x)), lambda x: x),
        ("exp of log", lambda x: exp(log(x)), lambda x: x),
        ("log of a product", lambda x, y: log(x * y), lambda x, y: log(x) + log(y)),
        ("log of a quotient", lambda x, y: log(x / y), lambda x, y: log(x) - log(y)),
        ("log of a square", lambda x: log(x**2), lambda x: 2 * log(abs(x))),
        ("log of a root", lambda x: log(sqrt(x)), lambda x: log(x) / 2),
        ("power by exp and log", lambda x, y: x**y, lambda x, y: exp(y * log(x))),
        ("powers of two", lambda x, y: 2**x * 2**y, lambda x, y: 2 ** (x + y)),
        ("log1p of expm1", lambda x: log1p(expm1(x)), lambda x: x),
    ],
    "trigonometric": [
        ("Pythagoras", lambda x: sin(x) ** 2, lambda x: 1 - cos(x) ** 2),
        ("sine of a sum", lambda x, y: sin(x + y), lambda x, y: sin(x) * cos(y) + cos(x) * sin(y)),
        ("cosine of a difference", lambda x, y: cos(x - y), lambda x, y: cos(x) * cos(y) + sin(x) * sin(y)),
        ("tangent of a sum", lambda x, y: tan(x + y), lambda x, y: (tan(x) + tan(y)) / (1 - tan(x) * tan(y))),
        ("triple angle", lambda x: sin(3 * x), lambda x: 3 * sin(x) - 4 * sin(x) ** 3),
        ("half angle", lambda x: tan(x / 2), lambda x: sin(x) / (1 + cos(x))),
        ("sum to product", lambda x, y: sin(x) + sin(y), lambda x, y: 2 * sin((x + y) / 2) * cos((x - y) / 2)),
        ("secant squared", lambda x: 1 + tan(x) ** 2, lambda x: 1 / cos(x) ** 2),
        ("quarter turn", lambda x: sin(x + sp.pi / 2), lambda x: cos(x)),
        ("sine of arcsine", lambda x: sin(arcsin(x)), lambda x: x),
        ("cosine of arcsine", lambda x: cos(arcsin(x)), lambda x: sqrt(1 - x**2)),
        ("tangent of arctangent", lambda x: tan(arctan(x)), lambda x: x),
        ("sine of arctangent", lambda x: sin(arctan(x)), lambda x: x / sqrt(1 + x**2)),
        ("arcsine and arccosine", lambda x: arccos(x), lambda x: sp.pi / 2 - arcsin(x)),
    ],
    "hyperbolic": [
        ("cosh and sinh squared", lambda x: cosh(x) ** 2, lambda x: 1 + sinh(x) ** 2),
        ("cosh plus sinh", lambda x: cosh(x) + sinh(x), lambda x: exp(x)),
        ("sinh of a sum", lambda x, y: sinh(x + y), lambda x, y: sinh(x) * cosh(y) + cosh(x) * sinh(y)),
        ("tanh of a double", lambda x: tanh(2 * x), lambda x: 2 * tanh(x) / (1 + tanh(x) ** 2)),
        ("sech squared", lambda x: 1 - tanh(x) ** 2, lambda x: 1 / cosh(x) ** 2),
        ("sinh of arsinh", lambda x: sinh(arcsinh(x)), lambda x: x),
        ("arsinh of sinh", lambda x: arcsinh(sinh(x)), lambda x: x),
        ("artanh of tanh", lambda x: arctanh(tanh(x)), lambda x: x),
        ("arsinh as a log", lambda x: arcsinh(x), lambda x: log(x + sqrt(x**2 + 1))),
        ("artanh as a log", lambda x: arctanh(x), lambda x: log((1 + x) / (1 - x)) / 2),
        ("cosh of arsinh", lambda x: cosh(arcsinh(x)), lambda x: sqrt(1 + x**2)),
        ("arcosh of cosh", lambda x: np.arccosh(cosh(x)), lambda x: abs(x)),
    ],
    "piecewise": [
        ("abs of a product", lambda x, y: abs(x * y), lambda x, y: abs(x) * abs(y)),
        ("abs of a quotient", lambda x, y: abs(x / y), lambda x, y: abs(x) / abs(y)),
        ("root of a square", lambda x: sqrt(x**2), lambda x: abs(x)),
        ("sign times abs", lambda x: sign(x) * abs(x), lambda x: x),
        ("sign of a product", lambda x, y: sign(x * y), lambda x, y: sign(x) * sign(y)),
        ("sign of tanh", lambda x: sign(tanh(x)), lambda x: sign(x)),
        ("max by abs", lambda x, y: maximum(x, y), lambda x, y: (x + y + abs(x - y)) / 2),
        ("max times min", lambda x, y: maximum(x, y) * minimum(x, y), lambda x, y: x * y),
        ("max is associative", lambda x, y, z: maximum(maximum(x, y), z), lambda x, y, z: maximum(x, maximum(y, z))),
        ("min distributes over max", lambda x, y, z: minimum(x, maximum(y, z)), lambda x, y, z: maximum(minimum(x, y), minimum(x, z))),
        ("max and a shift", lambda x, y, z: maximum(x + z, y + z), lambda x, y, z: maximum(x, y) + z),
        ("exp of max", lambda x, y: exp(maximum(x, y)), lambda x, y: maximum(exp(x), exp(y))),
        ("max of sum and difference", lambda x, y: maximum(abs(x + y), abs(x - y)), lambda x, y: abs(x) + abs(y)),
        ("relu is idempotent", lambda x: relu(relu(x)), lambda x: relu(x)),
        ("relu by step", lambda x: relu(x), lambda x: x * step(x)),
        ("relu of tanh", lambda x: relu(tanh(x)), lambda x: tanh(relu(x))),
        ("relu commutes with pooling", lambda X: relu(X).max(), lambda X: relu(X.max())),
        ("leaky relu as a max", lambda x: leaky_relu(x, 0.1), lambda x: maximum(x, 0.1 * x)),
        ("hard tanh", lambda x: clip(x, -1, 1), lambda x: (abs(x + 1) - abs(x - 1)) / 2),
        ("clip of tanh", lambda x: clip(tanh(x), -1, 1), lambda x: tanh(x)),
        ("soft threshold", lambda x: sign(x) * relu(abs(x) - 1), lambda x: x - clip(x, -1, 1)),
        ("Huber by clip", lambda x: where(abs(x) <= 1, x**2 / 2, abs(x) - 0.5), lambda x: clip(x, -1, 1) * (x - clip(x, -1, 1) / 2)),
    ],
    "activations": [
        ("sigmoid reflected", lambda x: sigmoid(-x), lambda x: 1 - sigmoid(x)),
        ("tanh by sigmoid", lambda x: tanh(x), lambda x: 2 * sigmoid(2 * x) - 1),
        ("logit of sigmoid", lambda x: log(sigmoid(x) / (1 - sigmoid(x))), lambda x: x),
        ("sigmoid of logit", lambda x: sigmoid(log(x / (1 - x))), lambda x: x),
        ("softplus reflected", lambda x: softplus(x) - softplus(-x), lambda x: x),
        ("stable softplus", lambda x: softplus(x), lambda x: relu(x) + log1p(exp(-abs(x)))),
        ("inverse of softplus", lambda x: log(expm1(softplus(x))), lambda x: x),
        ("cross entropy of a logit", lambda x, y: -y * log(sigmoid(x)) - (1 - y) * log(1 - sigmoid(x)), lambda x, y: softplus(x) - x * y),
        ("silu reflected", lambda x: silu(x) - silu(-x), lambda x: x),
        ("elu by relu", lambda x: elu(x), lambda x: relu(x) + expm1(minimum(x, 0))),
        ("softmax ignores a shift", lambda X, y: softmax(X + y), lambda X, y: softmax(X)),
        ("softmax of two", lambda x, y: softmax([x, y])[0], lambda x, y: sigmoid(x - y)),
        ("log of softmax", lambda X: log(softmax(X)), lambda X: X - logsumexp(X)),
    ],
    "positive constants": [
        ("relu is homogeneous", lambda x: relu(c * x), lambda x: c * relu(x)),
        ("abs is homogeneous", lambda x: abs(c * x), lambda x: c * abs(x)),
        ("max is homogeneous", lambda x, y: maximum(x / c, y / c), lambda x, y: maximum(x, y) / c),
        ("log of a multiple", lambda x: log(c * x), lambda x: sp.log(c) + log(x)),
        ("product of powers", lambda x: c**x * k**x, lambda x: (c * k) ** x),
        ("clip rescaled", lambda x: clip(x, -c, c), lambda x: c * clip(x / c, -1, 1)),
    ],
    "under an assumption": [
        ("abs of a nonnegative", lambda x: abs(x), lambda x: x, lambda x: x >= 0),
        ("max of an ordered pair", lambda x, y: maximum(x, y), lambda x, y: y, lambda x, y: x <= y),
        ("clip within its range", lambda x: clip(x, 0, 1), lambda x: x, lambda x: [x >= 0, x <= 1]),
        ("relu and a positive factor", lambda x, y: relu(x * y), lambda x, y: relu(x) * y, lambda x, y: y > 0),
        ("triangle equality", lambda x, y: abs(x + y), lambda x, y: abs(x) + abs(y), lambda x, y: x * y >= 0),
        ("arcsine of sine", lambda x: arcsin(sin(x)), lambda x: x, lambda x: [x >= -1.5, x <= 1.5]),
        ("three cubes", lambda X: (X**3).sum(), lambda X: 3 * X[0] * X[1] * X[2], lambda X: X.sum() == 0),
        ("softmax of log probabilities", lambda X: softmax(log(X)), lambda X: X, lambda X: [X > 0, X.sum() == 1]),
        ("softmax cross entropy", lambda X, Y: -(Y * log_softmax(X)).sum(), lambda X, Y: logsumexp(X) - X @ Y, lambda X, Y: [Y >= 0, Y.sum() == 1]),
    ],
}  # fmt: skip


class Identity(NamedTuple):
    """The claim ``prove(lhs, rhs, given=given)``."""

    topic: str
    name: str
    lhs: Para
    rhs: Para
    given: Callable | None


def _identity(topic, name, left, right, given=None):
    arguments = inspect.signature(left).parameters
    dom = reduce(matmul, (R(3) if argument.isupper() else R() for argument in arguments))
    return Identity(
        topic, name, Para.from_callable(left, dom), Para.from_callable(right, dom), given
    )


IDENTITIES = [_identity(topic, *row) for topic, rows in _TOPICS.items() for row in rows]
