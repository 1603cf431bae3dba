"""Claims about arrays of every size, and of large ones."""

import json

import numpy as np
import pytest

from catlearn import L, Para, R, dims, losses, nn, ops, prove
from tests.support.array_claims import CLAIMS, PUBLISHED
from tests.support.array_programs import outcome

n, m, k = dims("n m k")


def verdict_on(sides):
    return prove(sides.lhs, sides.rhs, **sides.options)


@pytest.mark.parametrize("sizes", [dims("n m k l"), (256, 128, 192, 64)], ids=["dims", "large"])
@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_is_proved_and_its_twin_refuted(name, sizes):
    claim = CLAIMS[name](*sizes)
    proof, refutation = verdict_on(claim.true), verdict_on(claim.false)
    assert (proof.status, refutation.status) == ("proved", "refuted")
    assert proof.check(json.loads(json.dumps(proof.certificate)))
    assert set(refutation.counterexample.sizes) <= {str(size) for size in sizes}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_counterexample_at_its_sizes_tells_the_sides_apart(name):
    sides = PUBLISHED[name](*dims("n m k l")).false
    found = verdict_on(sides).counterexample
    inputs = found.inputs if isinstance(found.inputs, tuple) else (found.inputs,)
    inputs = tuple(np.array(x, dtype=float) for x in inputs)
    inputs = inputs if len(inputs) > 1 else inputs[0]
    left, right = (f.at(**found.sizes).implement((), inputs) for f in (sides.lhs, sides.rhs))
    assert not np.allclose(left, right)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_random_programs_get_no_false_verdict(first):
    found = [outcome(seed)[1] for seed in range(first, first + 30)]
    assert "false verdict" not in found
    assert {"proved", "refuted"} <= set(found)


def test_advice_for_another_claim_proves_nothing():
    proofs = [verdict_on(make(*dims("n m k l")).true) for make in list(PUBLISHED.values())[:3]]
    for proof in proofs:
        for other in proofs:
            borrowed = other.certificate | {"claim": proof.certificate["claim"]}
            assert proof.check(borrowed) == (other is proof)


def test_a_claim_that_holds_only_for_short_axes_is_refuted():
    sides = (lambda x: ops.roll(x, 2, 0), lambda x: x)
    verdict = prove(*(Para.from_callable(side, R(n)) for side in sides))
    assert verdict.counterexample.sizes == {"n": 3}


def test_a_proof_is_a_chain_in_matrix_notation():
    steps = verdict_on(CLAIMS["two linear layers are one"](*dims("n m k l")).true).steps
    assert steps[1] == "I = W_2·(W_1·a + b_1) + b_2"
    assert steps[-1] == "= (W_2·W_1)·a + (W_2·b_1 + b_2)"
    assert steps[-2].reason.startswith("distributivity")
    assert steps[-1].reason.startswith("associativity")


@pytest.mark.parametrize(
    ("f", "dom", "wanted"),
    [
        (lambda x, B: x @ B @ x, R(n) @ R(n, n), "∇x = (B + Bᵀ)x"),
        (lambda X, a, b: a @ X @ b, R(n, m) @ R(n) @ R(m), "∇X = abᵀ"),
        (lambda X, A, B: ops.trace(A @ X @ B), R(n, m) @ R(k, n) @ R(m, k), "∇X = AᵀBᵀ"),
    ],
)
def test_gradients_print_as_in_the_cookbook(f, dom, wanted):
    assert repr(Para.from_callable(f, dom).gradient().formulas()).splitlines()[0] == wanted


def test_activations_and_changes_are_numbered_by_layer():
    net = nn.dense(n, m, "tanh") >> nn.dense(m, k, "tanh")
    lines = repr(L(0.1, losses.quadratic)(net).formulas()).splitlines()
    assert {"z_1 = tanh(W_1·a + b_1)", "δ_1 = (1 − z_1²) ⊙ (W_2ᵀ·δ_2)"} <= set(lines)


def test_llama_attends_alike_with_either_routine():
    pytest.importorskip("transformers")
    from tests.support.llama import attention_pair

    eager, fused, swapped = attention_pair(128, 4)
    options = {"relabel": "names", "constant_tolerance": 1e-6}
    verdict = prove(eager, fused, **options)
    assert verdict and "gradient" not in verdict.claim
    assert prove(eager, swapped, **options).status == "refuted"
