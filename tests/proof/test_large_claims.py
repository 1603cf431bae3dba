"""False claims that are too large for coordinates."""

import numpy as np
import pytest
import sympy as sp

from catlearn import L, Learn, Para, R, losses, nn, ops, prove
from catlearn.proof import attempt, prover
from tests.support.claims import is_genuine

F, G = L(sp.Rational(1, 10)), L(sp.Rational(1, 5))


def test_a_wrong_step_on_a_large_layer_is_refuted():
    layer = nn.dense(784, 128)
    verdict = prove(F(layer), G(layer))
    found = verdict.counterexample
    assert verdict.status == "refuted" and "in every entry" in str(found)
    for functor, value in ((F, found.lhs), (G, found.rhs)):
        weight, bias, a, b = (x.astype(float) for x in (*found.params, found.inputs, found.targets))
        updated = functor(layer).update((weight, bias), a, b)[found.position[0]]
        np.testing.assert_allclose(updated, float(value), rtol=1e-12)


def test_a_scaled_request_in_a_large_classifier_is_refuted():
    hidden, last = nn.dense(784, 256, "relu"), nn.dense(256, 10)
    damp = Learn.from_callable(
        "damp", implement=lambda a: a, request=lambda a, b: (a + b) / 2, dom=R(256)
    )
    assert prove(F(hidden >> last), F(hidden) >> damp >> F(last)).status == "refuted"


@pytest.fixture
def only_uniform_arrays(monkeypatch):
    monkeypatch.setattr(prover, "_LARGE", 0)
    monkeypatch.setattr(attempt, "MAX_OPERATIONS", 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda W, a: ops.tanh(W @ a),
        lambda W, a: (W.T @ W).sum(0) * a.mean(),
        lambda W, a: ops.outer(a, a).reshape(9) + np.full(9, 0.5) + W.sum(),
        lambda W, a: ops.softmax(W * a, 1) * W + ops.log_softmax(W, 0) * a,
        lambda W, a: ops.logsumexp(W * a, 1),
    ],
)
@pytest.mark.parametrize("error", [losses.quadratic, losses.product])
def test_such_a_counterexample_is_confirmed_by_exact_evaluation(
    function, error, only_uniform_arrays
):
    f = Para.from_callable(function, R(3), R(2, 3))
    assert is_genuine(prove(L(0.1, error)(f), L(0.2, error)(f)))
    doubled = f >> Para.copy(f.cod) >> Para.sum(f.cod)
    assert is_genuine(prove(f, doubled))


def test_agreement_on_equal_entries_proves_nothing(only_uniform_arrays):
    transposed = Para.from_callable(lambda a: a.T, R(2, 2))
    assert prove(transposed, Para.id(R(2, 2))).status == "refuted"


def test_updates_that_a_permutation_matches_are_not_refuted(only_uniform_arrays):
    def learner(first, second):
        return Learn.from_callable(
            "shift",
            implement=lambda u, v, w, a: a,
            update=lambda u, v, w, a, b: (u + first, v + second, w + second),
            request=lambda u, v, w, a, b: b,
            dom=R(),
            params=R(2) @ R(1) @ R(1),
        )

    matched = prove(learner(1, 5), learner(5, 1), relabel=True)
    assert matched.status != "refuted" and "time limit" not in repr(matched)
    assert prove(learner(1, 5), learner(1, 4), relabel=True).status == "refuted"
