"""No false verdict, on generated claims. `python -m tests.benchmarks.soundness` runs more."""

import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp

from catlearn import Para, R, prove
from tests.benchmarks import soundness
from tests.benchmarks.soundness import edge_outcome, known_outcome, minimised, user_outcome
from tests.support import edge_claims, user_claims
from tests.support.claims import FALLACIES, IDENTITIES, KINDS, is_genuine
from tests.support.edge_claims import EdgeClaim, edge_claim, side_of, verdict_on
from tests.support.judge import Unconfirmed, fault
from tests.support.oracle import PRECISE, Unsure


def sides(pair):
    return [Para.from_callable(side, R() @ R()) for side in pair]


def proof(*conditions, permutation=None):
    """A verdict that says proved, whatever the claim."""
    return SimpleNamespace(status="proved", conditions=conditions, permutation=permutation)


@pytest.mark.slow
def test_claims_of_known_truth_get_no_false_verdict():
    counts = Counter(known_outcome(seed)[:2] for seed in range(120))
    columns = Counter(column for _, column in counts.elements())
    assert columns["false verdict"] == 0
    assert columns["unknown"] <= 3
    assert {kind for kind, column in counts if column != "unknown"} == set(KINDS)


def claims_of_users(kind, count):
    if kind in ("PyTorch", "ONNX"):
        pytest.importorskip({"PyTorch": "torch", "ONNX": "onnx"}[kind])
    return [user_claims.KINDS[kind](kind, random.Random(seed)) for seed in range(count)]


@pytest.mark.parametrize("kind", user_claims.KINDS)
def test_claims_as_users_make_them_get_no_false_verdict(kind):
    outcomes = [user_outcome(claim, timeout=2) for claim in claims_of_users(kind, 14)]
    assert [each for each in outcomes if each[1] in soundness.FAILURES] == []
    assert {"proved", "refuted"} <= {column for _, column, _ in outcomes}


@pytest.mark.parametrize("kind", user_claims.KINDS)
def test_the_users_own_function_sees_through_a_false_proof(kind):
    claims = [each._replace(decide=lambda timeout: proof()) for each in claims_of_users(kind, 14)]
    assert "false verdict" in {user_outcome(claim)[1] for claim in claims}


@pytest.mark.parametrize("pair", IDENTITIES)
def test_identities_are_proved(pair):
    assert prove(*sides(pair))


@pytest.mark.parametrize("pair", FALLACIES)
def test_fallacies_are_refuted(pair):
    verdict = prove(*sides(pair))
    assert verdict.status == "refuted"
    assert is_genuine(verdict)


def test_the_count_notices_a_prover_that_proves_everything(monkeypatch):
    monkeypatch.setattr(soundness, "prove", lambda lhs, rhs, **_: prove(lhs, lhs))
    assert known_outcome(KINDS.index("off by 1e-30"))[:2] == ("off by 1e-30", "false verdict")
    monkeypatch.setattr(edge_claims, "verdict_on", lambda *_: proof("anything"))
    columns = Counter(edge_outcome(edge_claim(seed))[1] for seed in range(110))
    assert columns["false verdict"] > 30
    found = minimised(EdgeClaim("", "exp(abs(x * y) + y)", "exp(x * y + y)"), "false verdict", 1)
    assert len(found.left + found.right) < 12


@pytest.mark.parametrize(
    ("claim", "verdict", "complaint"),
    [
        (EdgeClaim("", "x + row(0, -inf) > y + row(0, -inf)", "x > y", 2), proof(), "differ"),
        (EdgeClaim("", "x ** y", "abs(x) ** y", whole=True), proof("x > 0"), "differ"),
        (EdgeClaim("", "x * row(1, 0)", "x", 30_000), proof(), "differ"),
        (EdgeClaim("", "x * y / y", "x"), proof(), "lists no condition"),
        (EdgeClaim("", "abs(x)", "x", given=("x >= -1",)), proof("given"), "differ"),
        (EdgeClaim("", "p - q", "q - p", relabel=False), proof(permutation=(1, 0)), "moves"),
        (EdgeClaim("", "p - q", "q - p", relabel=True), proof(permutation=(0, 1)), "differ"),
        (EdgeClaim("", "p", "p", relabel=True, via=("2 * p", "q")), proof(), "differ"),
        (EdgeClaim("", "y", "y + (floor(x) == 0)", get="x"), proof("off a kink"), "differ"),
    ],
)
def test_the_judge_sees_through_a_false_proof(claim, verdict, complaint):
    assert complaint in fault(claim, verdict)


@pytest.mark.parametrize(
    "claim",
    [
        EdgeClaim("", "sqrt(tanh(100 + x * x) - 1)", "x"),
        EdgeClaim("", "y // (y - y)", "y // (y - y)", whole=True),
        EdgeClaim("", "x", "y", given=("x > 1", "x < 0")),
    ],
)
def test_the_judge_wants_a_point_that_meets_the_conditions(claim):
    with pytest.raises(Unconfirmed):
        fault(claim, proof("some condition"))


def test_the_judge_sees_through_a_false_refutation():
    claim = EdgeClaim("", "abs(x)", "x")
    verdict = verdict_on(claim)
    assert fault(claim, verdict) is None
    moved = replace(verdict, counterexample=replace(verdict.counterexample, inputs=(1, 1)))
    assert "do not differ" in fault(claim, moved)
    assert "do not differ" in fault(claim._replace(given=("x > 0",)), verdict)


def test_the_oracle_agrees_with_exact_evaluation():
    compared = 0
    for claim in map(edge_claim, range(330)):
        if claim.get or claim.relabel is not None or (claim.length or 1) > 3:
            continue
        x, y = ([2, -1, 0], [-3, 0, 1]) if claim.whole else ([0.5, -2, 0], [1, 0, -1.5])
        point = {"x": [x[: claim.length or 1]], "y": [y[: claim.length or 1]]}
        inputs = [[Fraction(entry) for entry in row] for (row,) in point.values()]
        try:
            (expected,) = PRECISE.values(claim.left, point).astype(float)
        except Unsure:
            continue
        if not np.isnan(expected).any():
            arguments = tuple(row if claim.length else row[0] for row in inputs)
            found = np.ravel(side_of(claim, claim.left).implement((), arguments))
            np.testing.assert_allclose([float(sp.N(each, 20)) for each in found], expected)
            compared += 1
    assert compared > 100
