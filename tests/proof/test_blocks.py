"""Large claims by a lemma for each pair of blocks, and what the kernel refuses of such proofs."""

import copy
import math

import numpy as np
import pytest

from catlearn import Para, R, ops, prove
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.overlay import Cut, Overlay
from catlearn.proof.kernel.rejection import RejectedError

DEPTH = 30


def tower(activation, odd_one=None):
    net = Para.id(R(4))
    for k in range(DEPTH):
        inner = Para.from_callable(odd_one if odd_one and k == 17 else activation, R(4))
        act = inner.named("act")
        layer = Para.from_callable(lambda W, x, act=act: x + act(W @ x), R(4), params=R(4, 4))
        net >>= layer.named(f"layer{k}")
    return net


def by_sigmoid(x):
    return 2 * ops.sigmoid(2 * x) - 1


@pytest.fixture(scope="module")
def proof():
    return prove(tower(lambda x: ops.tanh(x)), tower(by_sigmoid), relabel=False, timeout=600)


def test_a_lemma_that_repeats_is_proved_once(proof):
    assert proof and proof.check() and not proof.conditions
    cut = proof.certificate["cut"]
    assert len(cut["cuts"]) == DEPTH and len(cut["lemmas"]) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cut: cut["cuts"].pop(),
        lambda cut: cut["cuts"][3].__setitem__(2, cut["cuts"][2][2]),  # another partner
        lambda cut: cut["cuts"][3].__setitem__(0, -1),  # said to be near constants
        lambda cut: cut["order"].reverse(),
        lambda cut: cut["lemmas"][0][2].update(forward=[]),
    ],
)
def test_a_spoilt_certificate_is_rejected(proof, spoil):
    certificate = copy.deepcopy(proof.certificate)
    spoil(certificate["cut"])
    assert not proof.check(certificate)


def test_one_changed_layer_is_refuted_and_named():
    f, g = tower(by_sigmoid), tower(by_sigmoid, lambda x: 2 * ops.sigmoid(x) - 1)
    verdict = prove(f, g, relabel=False, timeout=600)
    assert verdict.status == "refuted" and verdict.where == ("layer17.act", "layer17.act")
    found = verdict.counterexample
    x, p, q = (np.array(each, float) for each in (found.inputs, found.params, found.rhs_params))
    a, b = f.implement(tuple(p), x), g.implement(tuple(q), x)
    assert not np.allclose(a, b, rtol=1e-9, atol=0)


def test_a_wire_that_may_be_infinite_is_no_variable():
    f = Para.from_callable(lambda x: ops.softmax(x + np.array([0, -math.inf])), R(2))
    overlay = Overlay(Statement(f, f, ()), ())
    (output,) = (overlay.left[wire] for wire in overlay.sides[0].outputs)
    (masked,) = overlay.producers[output].sources
    assert output not in overlay.unbounded
    with pytest.raises(RejectedError, match="infinite"):
        overlay.lemma(Cut(output, output, (masked,)))
