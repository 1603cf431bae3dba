"""Inverses and determinants at their edges. `test_primitives` has their ordinary values."""

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Para, R, Z, dims, losses, ops, train
from catlearn.compile.jax_code import evaluate_with_jax
from catlearn.compile.jax_functions import pure_function

SINGULAR = {
    "zero": np.zeros((1, 1)),
    "equal rows": np.ones((2, 2)),
    "rounding hides it": np.arange(1, 10).reshape(3, 3) / 10,
    "low rank": (X := np.random.default_rng(0).normal(size=(40, 39))) @ X.T,
    "one of a stack": np.stack([np.eye(2), np.ones((2, 2))]),
}
NEED_AN_INVERSE = {
    "inv": lambda A: Para.from_callable(ops.inv, A),
    "solve": lambda A: Para.from_callable(lambda a: ops.solve(a, a), A),
    "∇ logdet": lambda A: Para.from_callable(lambda a: ops.logdet(a).sum(), A).gradient(),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make", NEED_AN_INVERSE.values(), ids=NEED_AN_INVERSE)
@pytest.mark.parametrize("matrix", SINGULAR.values(), ids=SINGULAR)
def test_a_singular_matrix_is_refused(matrix, make, dtype):
    with pytest.raises(CatlearnError, match=r"singular.*ops\.eye"):
        make(R(*matrix.shape)).implement((), matrix.astype(dtype))


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 4]], [[sp.sqrt(2), 2], [1, sp.sqrt(2)]], [[0]]])
def test_exact_values_at_a_singular_matrix(matrix):
    assert ops.det(matrix) == 0
    for function in (ops.inv, ops.logdet, lambda a: ops.solve(a, a)):
        with pytest.raises(CatlearnError, match="no real value"):
            function(matrix)


def test_units_do_not_make_a_matrix_singular():
    scales = np.array([1e-30, 1, 1e30])
    plain = np.array([[2.0, 1, 0], [1, 3, 1], [0, 1, 4]])
    found = ops.inv(scales[:, None] * plain * scales)
    np.testing.assert_allclose(scales[:, None] * found * scales, np.linalg.inv(plain))


def test_logarithms_and_signs_do_not_overflow():
    tiny = np.diag([-1e-5] + [1e-5] * 99)
    sign, size = Para.from_callable(np.linalg.slogdet, R(100, 100)).implement((), tiny)
    assert (sign, size) == (-1, pytest.approx(100 * np.log(1e-5)))
    assert ops.logdet(np.ones((2, 2))) == -np.inf


def test_exact_values_of_large_and_symbolic_matrices():
    hilbert = [[sp.Rational(1, i + j + 1) for j in range(15)] for i in range(15)]
    assert (ops.inv(hilbert) @ np.array(hilbert) == np.eye(15, dtype=int)).all()
    a = sp.Symbol("a", real=True)
    assert ops.solve([[a, 1], [0, 2]], [1, 4]).tolist() == [-1 / a, 2]
    with pytest.raises(CatlearnError, match="limited to 6 rows"):
        ops.det(sp.ones(7).multiply(a).tolist())


def test_integer_wires():
    f = Para.from_callable(lambda a: (ops.inv(a), np.kron(a, a)), Z(2, 2))
    assert f.cod == R(2, 2) @ Z(4, 4)


@pytest.mark.parametrize(
    ("function", "dom"),
    [
        (ops.inv, R(2, 3)),
        (ops.det, R(3)),
        (ops.logdet, R(0, 0)),
        (ops.inv, R(*dims("n m"))),
        (ops.solve, R(2, 2) @ R(3)),
        (ops.solve, R(3, 2, 2) @ R(4, 2, 2)),
    ],
)
def test_shapes_that_do_not_fit(function, dom):
    with pytest.raises(CatlearnError, match=r"square matrix|needs 2 rows|do not broadcast"):
        Para.from_callable(function, dom)


def test_jax_agrees_and_refuses_alike():
    pytest.importorskip("jax")
    f = Para.from_callable(
        lambda a: (ops.solve(a, ops.inv(a)), ops.kron(a, a), ops.det(a)), R(3, 3)
    )
    a = np.random.default_rng(0).normal(size=(3, 3))
    expected = np.linalg.inv(a @ a), np.kron(a, a), np.linalg.det(a)
    for found, wanted in zip(evaluate_with_jax(f._wiring, [a], float), expected, strict=True):
        np.testing.assert_allclose(found, wanted)
    with pytest.raises(CatlearnError, match="singular"):
        evaluate_with_jax(f._wiring, [SINGULAR["rounding hides it"]], float)
    with pytest.raises(CatlearnError, match="singular"):
        pure_function(f._wiring)(SINGULAR["rounding hides it"])


@pytest.mark.parametrize("backend", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
def test_training_through_a_linear_system(backend):
    pytest.importorskip(backend)
    net = Para.from_callable(lambda W, x: ops.solve(W, x), R(2), params=R(2, 2))
    wanted, xs = np.array([[2.0, 1], [0, 1]]), np.random.default_rng(0).normal(size=(32, 2))
    options = {"batch_size": 8, "seed": 0, "backend": backend}
    learner, ys = L(0.1, losses.quadratic)(net), np.linalg.solve(wanted, xs.T).T
    run = train(learner, xs, ys, params=(np.eye(2),), epochs=300, **options)
    np.testing.assert_allclose(run.params[0], wanted, atol=1e-3)
    with pytest.raises(CatlearnError, match="singular"):
        train(learner, xs, ys, params=(np.ones((2, 2)),), epochs=1, **options)
