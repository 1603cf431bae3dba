"""Cross entropy after a sigmoid that rounds to 0 or 1, against the same on logits."""

import numpy as np
import pytest
import sympy as sp

from catlearn import L, Para, R, losses, nn, ops, optim, train

XS, YS = [-30, 30, 1, -1], [0, 1, 1, 0]
SQUASHED, ON_LOGITS = nn.dense(1, 1, "sigmoid"), nn.dense(1, 1)
F = L(0.1, losses.cross_entropy)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("logit", "target", "slope"),
    [(40, 1, 0), (40, 0, 1), (-800, 0, 0), (-800, 1, -1), (0, 1, -0.5)],
)
def test_one_update(logit, target, slope, dtype):
    p = np.ones((1, 1), dtype), np.zeros(1, dtype)
    weight, bias = F(SQUASHED).update(p, np.array([logit], dtype), np.array([target], dtype))
    assert (weight.item(), bias.item()) == pytest.approx((1 - 0.1 * slope * logit, -0.1 * slope))


@pytest.mark.parametrize("backend", ["numpy", "jax"])
@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("route", ["whole", "layerwise", "lenses"])
def test_training_takes_the_steps_of_logit_cross_entropy(route, batch_size, backend):
    if backend == "jax":
        pytest.importorskip("jax")
    options = {"params": ([[-30.0]], [0.0]), "epochs": 40, "batch_size": batch_size}
    expected = train(L(0.1, losses.logit_cross_entropy)(ON_LOGITS), XS, YS, **options)
    if route == "lenses":
        options |= {"loss": losses.cross_entropy, "optimizer": optim.sgd(0.1)}
    learner = {"whole": F(SQUASHED), "layerwise": F.layerwise(SQUASHED), "lenses": SQUASHED}[route]
    run = train(learner, XS, YS, backend=backend, **options)
    np.testing.assert_allclose(run.losses, expected.losses, rtol=1e-9, atol=1e-12)
    for ours, theirs in zip(run.params, expected.params, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_a_neuron_written_as_one_formula():
    w, b, a = sp.symbols("w b a", real=True)
    neuron = Para.from_sympy("σ", 1 / (1 + sp.exp(-(w * a + b))), params=[w, b], inputs=[a])
    run = train(F(neuron), [50], [0], params=(2.0, 1.0))
    assert (*run.params, *run.losses) == pytest.approx((-3, 0.9, 101))


def test_a_division_that_does_not_cancel_is_left_as_written():
    def function(z, y):
        s = ops.sigmoid(z)
        return y / s * (s + y), y / s * s, ops.log(s)

    f = Para.from_callable(function, R(2) @ R())
    exact = f.implement((), ([1, -2], 3))
    for ours, theirs in zip(f.implement((), ([1.0, -2.0], 3.0)), exact, strict=True):
        np.testing.assert_allclose(ours, theirs.astype(float), rtol=1e-14, strict=True)


def test_a_hidden_value_of_exactly_one_is_still_singular():
    assert np.isnan(F(nn.scale()).update((1.0,), 1.0, 1.0)[0])
