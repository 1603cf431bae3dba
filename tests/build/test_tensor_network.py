"""A tensor network has the value that its morphism computes."""

from random import Random

import numpy as np
import pytest

from catlearn import Z2, CatlearnError, Free, Functor, Para, R, Ty, dims, ops
from catlearn.semantics import Tensor

n, m = dims("n m")
SQUARE = R(3, 3)
PRODUCTS = {
    "trace": (lambda A, B, C: np.trace(A @ B @ C), R(2, 3) @ R(3, 4) @ R(4, 2)),
    "form": (lambda A, x, y: x @ A.T @ y, R(2, 3) @ R(3) @ R(2)),
    "square": (lambda x: (x**2).sum() / 2, R(3)),
    "entrywise": (lambda A, x: -(A * x).mean(), R(2, 3) @ R(3)),
    "column": (lambda x, y: x[:, None] * y, R(2) @ R(3)),
    "diagonal": (lambda x, A: np.diag(np.diag(x) @ A), R(3) @ SQUARE),
    "identity": (lambda A: (A * np.eye(3)).sum(), SQUARE),
    "unit axes": (lambda A, x: (A * x).sum(0), R(1, 3) @ R(2, 1)),
    "unused": (lambda A, x: 3 * x.sum(), SQUARE @ R(2)),
    "scalar": (lambda c, A: ops.einsum(",ii", c, A), R() @ SQUARE),
    "batch": (lambda A, B: (A @ B).transpose(2, 0, 1), R(2, 3, 4) @ R(4, 2)),
}


def assert_same_value(f):
    draw = np.random.default_rng(0).integers
    values = [draw(-4, 5, x.shape).tolist() for x in f.dom]
    images = dict(zip(f._wiring.input_names, values, strict=True))
    F = Functor({}, {**images, "scalar": lambda box: box.args[0]}, into=Tensor)
    expected = f.implement((), tuple(values) if len(values) > 1 else values[0])
    network = f.tensor_network()
    assert network.dom == Ty() and [x.shape[0] for x in network.cod] == list(f.cod.shape)
    assert F(network).array.ravel().tolist() == np.ravel(expected).tolist()


def gradient_in(f, k):
    dom = f.dom
    return f.gradient() >> Para.discard(dom[:k]) @ dom[k] @ Para.discard(dom[k + 1 :])


@pytest.mark.parametrize("name", PRODUCTS)
def test_values_and_gradients(name):
    f = Para.from_callable(*PRODUCTS[name])
    assert_same_value(f)
    for k in range(len(f.dom) if f.cod == R() else 0):
        assert_same_value(gradient_in(f, k))


def test_random_einsums():
    random, lengths = Random(0), {"i": 2, "j": 3, "k": 2, "l": 1}
    for _ in range(40):
        terms = ["".join(random.choices("ijkl", k=random.randint(0, 3))) for _ in range(3)]
        used = sorted(set("".join(terms)))
        equation = f"{','.join(terms)}->{''.join(random.sample(used, min(len(used), 2))[1:])}"
        x, y, z = (R(*map(lengths.get, term)) for term in terms)
        f = Para.from_callable(lambda A, B, C: ops.einsum(equation, A, B, C), x @ y @ z)  # noqa: B023
        assert_same_value(f)
        if f.cod == R():
            assert_same_value(gradient_in(f, 1))


def test_a_trace_is_a_loop_and_its_gradient_has_a_hole():
    f = Para.from_callable(lambda A, B: np.trace(A @ B), R(n, m) @ R(m, n))
    A, B = Free.box("A", R(n), R(m)), Free.box("B", R(m), R(n))
    assert f.tensor_network() == (A >> B).trace(R(n))
    hole = Free.spider(R(m), 0, 2) >> B @ R(m)
    assert gradient_in(f, 0).tensor_network() == hole


def test_different_constants_are_different_boxes():
    x = np.arange(40.0)
    y = x + (x == 20)
    one, two = (Para.from_callable(lambda a, c=c: a @ c, R(40)) for c in (x, y))
    assert one.tensor_network() != two.tensor_network()


def squared_often(A):
    for _ in range(40):
        A = A @ A
    return A


@pytest.mark.parametrize(
    ("function", "dom", "message"),
    [
        (ops.tanh, R(2), "'tanh' is no product"),
        (lambda x, y: x + y, R(2) @ R(2), "no tensor network"),
        (lambda x, y: x / y, R(2) @ R(2), "no product"),
        (lambda A: A.reshape(6), R(2, 3), "merges or splits"),
        (lambda x: x[np.array([1, 0])], R(2), "other than a diagonal"),
        (lambda x: x[np.array([0, 1])], R(3), "no tensor network"),
        (lambda x: x * x, Z2(2), "bits"),
        (squared_often, SQUARE, "at most 1,000 arrays"),
    ],
)
def test_refusals(function, dom, message, monkeypatch):
    monkeypatch.setattr("catlearn.build.tensor_network.MAX_FACTORS", 1000)
    with pytest.raises(CatlearnError, match=message):
        Para.from_callable(function, dom).tensor_network()
