"""Seeded programs on arrays of up to three axes, with axes of length 1 and square matrices."""

import operator
import random
from functools import reduce

import numpy as np

from catlearn import Para, R, ops

LENGTHS = [1, 2, 2, 3, 3]


def _axis(draw, x):
    return draw.randrange(x.ndim)


def _normalise(draw, x):
    axis = _axis(draw, x)
    centred = x - x.mean(axis, keepdims=True)
    return centred / ops.sqrt((centred**2).mean(axis, keepdims=True) + 0.01)


def _einsum(draw, x, y):
    names = {1: "ab", 2: "cde", 3: "fgh"}
    left, right = ("".join(draw.choice(names.get(n, "z")) for n in each.shape) for each in (x, y))
    letters = sorted(set(left + right))
    result = "".join(draw.sample(letters, draw.randint(0, min(3, len(letters)))))
    return ops.einsum(f"{left},{right}->{result}", x, y)


def _one_per_row(draw, x):
    return x[np.arange(x.shape[0]), x.argmax(1)] if x.ndim == 2 else x[x.argmax(0)]


UNARY = [
    lambda draw, x: ops.tanh(x),
    lambda draw, x: ops.relu(x - 0.4),
    lambda draw, x: ops.log(ops.sigmoid(x)),
    lambda draw, x: ops.log(1 - ops.sigmoid(x)),
    lambda draw, x: draw.choice([-1, 2, 0.1, -0.5, 1e-5, 1 / 3]) * x,
    lambda draw, x: draw.choice([1, -2]) - x,
    lambda draw, x: (x * x + 1) ** draw.choice([-1, 0.5, -1.5, 2]),
    lambda draw, x: x ** draw.choice([2, 3]),
    lambda draw, x: x / np.linalg.norm(x * x + 1),
    lambda draw, x: x.transpose(*draw.sample(range(x.ndim), x.ndim)),
    lambda draw, x: x.sum(_axis(draw, x), keepdims=draw.random() < 0.5),
    lambda draw, x: x.mean(),
    lambda draw, x: x - x.mean(_axis(draw, x), keepdims=True),
    lambda draw, x: x.max(_axis(draw, x)),
    lambda draw, x: ops.softmax(x, _axis(draw, x)),
    lambda draw, x: ops.log(ops.softmax(x, _axis(draw, x))),
    lambda draw, x: ops.log(_one_per_row(draw, ops.softmax(x))),
    lambda draw, x: ops.logsumexp(x, _axis(draw, x)),
    lambda draw, x: np.expand_dims(x, draw.randint(0, x.ndim)),
    lambda draw, x: np.broadcast_to(x, (2, *x.shape)),
    lambda draw, x: x.reshape(x.shape[::-1]),
    lambda draw, x: x[draw.choice([0, slice(1), slice(None, None, -1)])],
    lambda draw, x: np.diag(x),
    lambda draw, x: np.trace(x),
    lambda draw, x: np.tril(x),
    lambda draw, x: x + 2 * ops.eye(x.shape[-1]),
    _normalise,
]
BINARY = [
    *[lambda draw, x, y: x + y, lambda draw, x, y: x - y] * 2,
    *[lambda draw, x, y: x * y, lambda draw, x, y: x @ y, _einsum] * 3,
    lambda draw, x, y: x / (y * y + 1),
    lambda draw, x, y: x / ops.exp(ops.tanh(y)) * ops.exp(ops.tanh(y)),
    lambda draw, x, y: ops.where(x > y + 0.01, x, 2 * y),
    lambda draw, x, y: np.concatenate([x, y], _axis(draw, x)),
    lambda draw, x, y: np.stack([x, y]),
]


def random_program(seed, steps=7):
    """A morphism from three arrays to two, and one to a number that depends on both of those."""
    draw = random.Random(seed)
    shapes = [
        [draw.choice(LENGTHS) for _ in range(draw.choice([0, 1, 1, 2, 2, 2, 3]))] for _ in "xyw"
    ]

    def program(x, y, w):
        draw, values = random.Random(seed), [x, y, w]
        while len(values) < steps + 3:
            arity = draw.choice([1, 2])
            args = [draw.choice(values[-2:]), draw.choice(values)][:arity]
            try:
                result = draw.choice([UNARY, BINARY][arity - 1])(draw, *args)
            except (ValueError, IndexError, TypeError):  # the shapes do not suit the operation
                continue
            if result.ndim <= 3 and result.size <= 30:
                values.append(result)
        return values[-1], values[-2]

    def loss(x, y, w):
        first, second = program(x, y, w)
        return first.sum() + (second**2).sum()

    dom = reduce(operator.matmul, (R(*shape) for shape in shapes))
    return Para.from_callable(program, dom), Para.from_callable(loss, dom)
