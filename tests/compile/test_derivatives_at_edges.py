"""A derivative that exists is never nan, and one that cannot be had is never a wrong number."""

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Para, R, Z, nn, ops, train

s, t, u = sp.symbols("s t u", real=True)
W = np.array([[1.0, 2.0], [3.0, 4.0]])


def masked_rows(x):
    rows = ops.log(ops.stack([x, -x])) @ (W * x[0])
    return ops.where([[1], [0]], rows, 0).sum()


# A function, a point, and the gradient there, by hand.
CASES = {
    "root of relu": (lambda x: ops.sqrt(ops.relu(x)).sum(), [-1, 4], [0, 0.25]),
    "root of where": (lambda x: ops.sqrt(ops.where(x > 0, x, 0)).sum(), [-1, 4], [0, 0.25]),
    "arccos of clip": (lambda x: ops.arccos(ops.clip(x, -1, 1)).sum(), [2, 0], [0, -1]),
    "untaken root": (lambda x: ops.where(x < 1, x, ops.sqrt(x)).sum(), [0, -1], [1, 1]),
    "untaken product": (lambda x: ops.where(x > 0, x * ops.log(x), 0).sum(), [-1, 1], [0, 1]),
    "untaken quotient": (lambda x: ops.where(x == 0, 1, x / x).sum(), [0, 2], [0, 0]),
    "floor under a root": (lambda x: ops.maximum(ops.sqrt(x * x), 1e-10).sum(), [0, -2], [0, -1]),
    "unread entry": (lambda x: ops.sqrt(x)[1], [0, 4], [0, 0.25]),
    "unread lookup": (lambda x: ops.sqrt(x)[[1, 1]].sum(), [0, 4], [0, 0.5]),
    "not the largest": (lambda x: ops.sqrt(x).max(), [0, 4], [0, 0.25]),
    "root of the largest": (lambda x: ops.sqrt(ops.relu(x).max()), [-1, -2], [0, 0]),
    "whole exponents": (lambda x: (x ** np.array([0, 2])).sum(), [0, 0], [0, 0]),
    "norm": (np.linalg.norm, [0, 0], [0, 0]),
    "std": (np.std, [3, 3], [0, 0]),
    "hypot": (lambda x: np.hypot(x[0], x[1]), [0, 0], [0, 0]),
    "sinc": (lambda x: (np.sinc(x) + ops.primitive("f", sp.sinc(s), s)(x)).sum(), [0, 0], [0, 0]),
    "three tie": (
        lambda x: ops.primitive("f", sp.Max(s, t, u), [s, t, u])(*x, x[0]),
        [1, 1],
        [2 / 3, 1 / 3],
    ),
    "relu at its kink": (lambda x: ops.relu(x).sum(), [0, 1], [0, 1]),
    "on the host": (
        lambda x: ops.primitive("f", sp.erfc(s), s)(x).sum(),
        [0, 0],
        [-2 / np.sqrt(np.pi)] * 2,
    ),
}
IN_FLOATS = {
    "overflow": (lambda x: ops.where(x > 20, x, ops.log1p(ops.exp(x))).sum(), [1000, 0], [1, 0.5]),
    "elu": (lambda x: ops.elu(x).sum(), [1000, 0], [1, 1]),
    "masked rows": (masked_rows, [1, 1], [3, 7]),
}
EVERY = CASES | IN_FLOATS


@pytest.mark.parametrize("name", EVERY)
def test_in_floats_and_exactly(name):
    function, point, gradient = EVERY[name]
    lens = Para.from_callable(function, R(2)).reverse()
    np.testing.assert_allclose(lens.put(np.array(point, float), 1.0), gradient, atol=1e-14)
    if name in CASES:
        np.testing.assert_allclose(lens.put(point, 1).astype(float), gradient, atol=1e-14)


@pytest.mark.parametrize("name", EVERY)
def test_jax_transforms_give_the_same(name):
    jax = pytest.importorskip("jax")
    function, point, gradient = EVERY[name]
    maps = Para.from_callable(function, R(2)).to_jax()

    def f(x):
        return maps.implement((), x)

    x = jax.numpy.array(point, "float32")
    rows = jax.numpy.stack([x, x])
    np.testing.assert_allclose(jax.grad(f)(x), gradient, atol=1e-6)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(f)))(rows), [gradient] * 2, atol=1e-6)
    found = jax.grad(lambda xs: jax.vmap(f)(xs).sum())(rows)
    np.testing.assert_allclose(found, [gradient] * 2, atol=1e-6)


def test_jax_takes_forward_and_second_derivatives():
    jax = pytest.importorskip("jax")
    erfc = ops.primitive("erfc", sp.erfc(s), s)
    ours = Para.from_callable(lambda w, x, k: (erfc(w * x)[k] * x).sum(), R(2) @ Z(), R(2)).to_jax()
    w, x = jax.numpy.array([0.5, -1.0]), jax.numpy.array([0.25, 2.0])
    for transform in (jax.jacfwd, jax.hessian, lambda f: jax.jacrev(jax.jacrev(f))):
        found = transform(lambda w: ours.implement((w,), (x, 1)))(w)
        expected = transform(lambda w: (jax.lax.erfc(w * x)[1] * x).sum())(w)
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_jax_keeps_or_refuses_long_integers():
    jax = pytest.importorskip("jax")
    square = Para.from_callable(lambda k: k * k, Z()).to_jax()
    assert (
        int(square.implement((), 100_000)) == int(square.implement((), np.int64(10**5))) == 10**10
    )
    scale = Para.from_callable(lambda x, k: x * k, R() @ Z()).to_jax()
    with pytest.raises(CatlearnError, match="too large for int32"):
        jax.grad(lambda x: scale.implement((), (x, np.int64(2**40))))(1.0)


@pytest.mark.parametrize("function", [lambda x: np.cbrt(x) ** 3, lambda x: ops.cos(ops.sqrt(x))])
def test_a_zero_that_is_not_structural_does_not_hide_an_infinite_slope(function):
    assert np.isnan(Para.from_callable(function, R()).reverse().put(0.0, 1.0))


def test_a_value_is_never_guarded():
    f = Para.from_callable(lambda x: (x > 0) * ops.log(x), R())
    assert np.isnan(f.implement((), -1.0))
    for strict in (lambda x: ops.log(x) != 0, lambda x: ops.log(x) ** (x + 1)):
        with pytest.raises(CatlearnError, match="no real value"):
            Para.from_callable(strict, R()).implement((), -1)


@pytest.mark.parametrize("backend", ["numpy", "jax"])
@pytest.mark.parametrize("batch_size", [1, 4])
def test_training_through_an_untaken_branch(backend, batch_size):
    if backend == "jax":
        pytest.importorskip("jax")
    in_one_box = ops.primitive("k", sp.Piecewise((s, s < 1), (2 * sp.sqrt(s) - 1, True)), s)
    xs, runs = np.linspace(-2, 2, 8), []
    for activation in (lambda h: ops.where(h < 1, h, 2 * ops.sqrt(h) - 1), in_one_box):
        learner = L(0.01)(nn.dense(1, 4, activation) >> nn.dense(4, 1))
        runs.append(train(learner, xs, xs, epochs=3, batch_size=batch_size, backend=backend))
    np.testing.assert_allclose(runs[0].losses, runs[1].losses, rtol=1e-12)


def test_conditions_of_every_kind_have_values():
    f = Para.from_sympy("f", sp.Piecewise((1, sp.Xor(s > 0, s > 1)), (2, True)), inputs=[s])
    assert [f.implement((), x) for x in (-1.0, 0.5, 2.0)] == [2, 1, 2]


def test_nested_remainders():
    k = sp.Symbol("k")
    stated = Para.from_sympy("f", sp.Mod(2 * sp.Mod(sp.floor(k), 3), 5), inputs=[k])
    traced = Para.from_callable(lambda x: (2 * (ops.floor(x) % 3)) % 5, R())
    for f in (stated, traced):
        assert (
            f.implement((), 2.0) == 4 and f.implement((), 2) == f.implement((), s).subs(s, 2) == 4
        )
        assert "**2" not in str(f.formulas())
