"""No false verdict, on generated claims. `python -m tests.benchmarks.soundness` runs more."""

from collections import Counter
from fractions import Fraction

import pytest
import sympy as sp

from catlearn import CatlearnError, Para, R, prove
from catlearn.proof.search.polynomials import Algebra
from tests.benchmarks.soundness import outcome
from tests.support.claims import FALLACIES, IDENTITIES, KINDS, is_genuine
from tests.support.wild_claims import suspects, wild_claim


def sides(pair):
    return [Para.from_callable(side, R() @ R()) for side in pair]


def test_generated_claims_get_no_false_verdict():
    counts = Counter(map(outcome, range(120)))
    columns = Counter(column for _, column in counts.elements())
    assert columns["false verdict"] == 0
    assert columns["unknown"] <= 3
    assert {kind for kind, column in counts if column != "unknown"} == set(KINDS)


def test_the_count_notices_a_prover_that_proves_everything(monkeypatch):
    monkeypatch.setattr(Algebra, "equal", lambda *_: True)
    assert outcome(KINDS.index("off by 1e-30")) == ("off by 1e-30", "false verdict")


@pytest.mark.parametrize("pair", IDENTITIES)
def test_identities_are_proved(pair):
    assert prove(*sides(pair))


@pytest.mark.parametrize("pair", FALLACIES)
def test_fallacies_are_refuted(pair):
    verdict = prove(*sides(pair))
    assert verdict.status == "refuted"
    assert is_genuine(verdict)


def test_no_proof_rests_on_fingerprints(monkeypatch):
    monkeypatch.setattr(Algebra, "_fingerprint", lambda *_: 1)
    assert not any(prove(*sides(pair)) for pair in FALLACIES)


def test_partial_and_piecewise_formulas_agree_with_their_values():
    statuses = Counter()
    for seed in range(60):
        lhs, rhs = wild_claim(seed)
        verdict = prove(lhs, rhs)
        statuses[verdict.status] += 1
        assert verdict.status != "refuted" or is_genuine(verdict), seed
        for point in suspects(lhs, rhs) if verdict else ():
            try:
                left, right = (f.implement((), tuple(map(Fraction, point))) for f in (lhs, rhs))
            except CatlearnError:
                continue  # floating point went on through an infinity
            assert abs(sp.N(left - right, 30)) < 1e-20, (seed, point)
    assert statuses["proved"] > 30
    assert statuses["refuted"] > 3
