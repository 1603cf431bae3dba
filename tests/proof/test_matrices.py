"""Proofs about inverses, determinants, equations, maxima, padding and tables."""

import json
import os
import random
import re
import subprocess
import sys
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from catlearn import Para, R, dims, ops, prove
from catlearn.ops import det, eye, inv, kron, logdet, solve, trace
from catlearn.primitives.square_matrices import Determinant, Inverse, LogDeterminant
from catlearn.proof.kernel.certificate import variables_of
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.diagonal_points import DiagonalEvaluation
from catlearn.proof.kernel.wires import WireReading
from catlearn.proof.refute.intervals import Intervals
from catlearn.proof.refute.matrix_enclosures import enclose_matrix_function
from tests.support import cookbook
from tests.support.array_claims import traced, wires
from tests.support.matrix_claims import CLAIMS, REAL_SIZES, is_orthogonal

n, m = dims("n m")


def verdict_on(sides):
    return prove(sides.lhs, sides.rhs, **sides.options)


def decide(shapes, lhs, rhs, **options):
    return verdict_on(traced(shapes, lhs, rhs, rhs, **options).true)


def at(f, point):
    return f.implement((), point if len(point) > 1 else point[0])


@pytest.mark.parametrize("sizes", [dims("n m k l"), REAL_SIZES], ids=["dims", "large"])
@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_is_proved(name, sizes):
    proof = verdict_on(CLAIMS[name](*sizes).true)
    assert proof.status == "proved"
    assert proof.check(json.loads(json.dumps(proof.certificate)))


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [dims("n m k l"), REAL_SIZES], ids=["dims", "large"])
@pytest.mark.parametrize("name", CLAIMS)
def test_its_twin_is_refuted_at_a_point_where_numpy_tells_the_sides_apart(name, sizes):
    sides = CLAIMS[name](*sizes).false
    found = verdict_on(sides).counterexample
    inputs = found.inputs if isinstance(found.inputs, tuple) else (found.inputs,)
    point = [
        np.array(x, int if w.is_whole else float)
        for x, w in zip(inputs, sides.lhs._wiring.source_types, strict=True)
    ]
    left, right = (at(f.at(**found.sizes) if found.sizes else f, point) for f in sides[:2])
    assert not np.allclose(left, right, rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_holds_of_numbers_at_its_edges(name):
    """The least sizes, and entries so few that there are ties and singular matrices."""
    draw, compared = np.random.default_rng(0), 0
    for sizes in ((1, 1, 1, 1), (2, 2, 2, 2)):
        lhs, rhs, options = CLAIMS[name](*sizes).true
        for _ in range(30):
            types = lhs._wiring.source_types
            point = [draw.integers(-1, 2, w.shape) * (0 if w.is_whole else 1.0) for w in types]
            if "given" in options and not is_met(options["given"], lhs.dom, point):
                continue
            try:
                left, right = at(lhs, point), at(rhs, point)
            except ValueError as refusal:
                assert "singular" in str(refusal)
                continue
            if np.isfinite(left).all() and np.isfinite(right).all():
                np.testing.assert_allclose(left, right, atol=1e-12)
                compared += 1
    assert compared


def is_met(given, dom, point):
    return np.all(at(Para.from_callable(given, dom), point))


@pytest.mark.parametrize("number", cookbook.IDENTITIES)
def test_the_cookbook(number):
    assert verdict_on(cookbook.in_catlearn(number).true).status == "proved"


@pytest.mark.parametrize("size", [n, 1, 300])
def test_invertibility_is_a_listed_condition(size):
    verdict = decide(
        [(size, size)], lambda A: trace(inv(A) @ A), lambda A: trace(eye(size) + 0 * A)
    )
    (condition,) = verdict.conditions
    assert re.fullmatch(r"det\w*\(A\) ≠ 0", condition)
    assert (
        decide([(size, size)] * 2, lambda A, B: det(A @ B), lambda A, B: det(B @ A)).conditions
        == ()
    )


# The shapes, a left side, what it equals, and what it does not.
SCALED = {
    "logdet of a Kronecker product": (
        [(n, n), (m, m)],
        lambda A, B: logdet(kron(A, B)),
        lambda A, B: m * logdet(A) + n * logdet(B),
        lambda A, B: n * logdet(A) + m * logdet(B),
    ),
    "logdet of a multiple": (
        [(n, n), ()],
        lambda A, c: logdet(c * A),
        lambda A, c: logdet(A) + n * ops.log(abs(c)),
        lambda A, c: logdet(A) + ops.log(abs(c)),
    ),
    "a sign that is squared": (
        [(n, n)],
        lambda A: det(-A) ** 2,
        lambda A: det(A) ** 2,
        lambda A: det(-A) * det(A),
    ),
    "a sign that moves": (
        [(n, n), (n, n), (m, m)],
        lambda A, B, C: det(-A) * det(B) * det(C),
        lambda A, B, C: det(A) * det(-B) * det(C),
        lambda A, B, C: det(A) * det(B) * det(-C),
    ),
}


@pytest.mark.parametrize("name", SCALED)
def test_a_scale_of_either_sign_comes_out_of_a_determinant(name):
    shapes, lhs, rhs, twin = SCALED[name]
    claim = traced(shapes, lhs, rhs, twin)
    assert verdict_on(claim.true).status == "proved"
    assert verdict_on(claim.false).status == "refuted"
    draw = np.random.default_rng(0)
    for sizes in ({"n": 1, "m": 2}, {"n": 2, "m": 3}):
        used = {str(dim): sizes[str(dim)] for shape in shapes for dim in shape}
        left, right = (f.at(**used) for f in claim.true[:2])
        point = [-draw.random(wire.shape) for wire in left._wiring.source_types]
        assert at(left, point) == pytest.approx(at(right, point))


@pytest.mark.parametrize(
    ("shapes", "lhs", "rhs"),
    [
        ([(n,)], lambda x: ops.relu(x).argmax(), lambda x: x.argmax()),
        ([(n, n), ()], lambda A, c: ops.sign(det(c * A)) ** 2, lambda A, c: ops.sign(det(A)) ** 2),
    ],
)
def test_a_claim_that_fails_only_at_ties_or_at_zero_is_refuted_with_dims(shapes, lhs, rhs):
    assert decide(shapes, lhs, rhs).status == "refuted"


# Each would follow if a law were used just outside its domain.
TEMPTING = {
    "an inverse in a branch not taken": (
        [(n, n), ()],
        lambda A, c: ops.where(c > 0, inv(A).sum() * 0, 0) + (det(A) != 0),
        lambda A, c: 0 * c + 1,
    ),
    "an inverse that is sliced away": (
        [(n, n)],
        lambda A: ops.concatenate([inv(A), A])[-1, 0] * 0 + (det(A) != 0),
        lambda A: 0 * A[0, 0] + 1,
    ),
    "the determinant of a product that is not square": (
        [(n + 1, n), (n, n + 1)],
        lambda A, B: det(A @ B),
        lambda A, B: det(B @ A),
    ),
    "the determinant of a broadcast row": (
        [(n,)],
        lambda x: det(x.broadcast_to((n, n))),
        lambda x: 0 * x[0],
    ),
    "the sign of a determinant": ([(n, n)], lambda A: det(-A), lambda A: -det(A)),
    "a stack of outer products": (
        [(n, n), (n, n)],
        lambda A, B: det(ops.einsum("ik,kj->kij", A, B)),
        lambda A, B: det(A) * det(B) + 0 * A[0],
    ),
    "1/x across 0": ([(n,)], lambda x: (1 / x).max(), lambda x: 1 / x.min()),
    "a square across 0": ([(n,)], lambda x: (x**2).max(), lambda x: x.max() ** 2),
    "a scale of either sign": ([(n,), ()], lambda x, c: (c * x).max(), lambda x, c: c * x.max()),
    "a scale of 0 makes ties": (
        [(n,), ()],
        lambda x, c: (c**2 * x).argmax(),
        lambda x, c: x.argmax(),
    ),
    "the first of a tie is not the last": (
        [(n,)],
        lambda x: x.argmax(),
        lambda x: n - 1 - x[::-1].argmax(),
    ),
    "a floor makes ties": ([(n,)], lambda x: ops.floor(x).argmax(), lambda x: x.argmax()),
    "zeros in a maximum": ([(n,)], lambda x: ops.pad(x, 1).max(), lambda x: x.max()),
}


@pytest.mark.parametrize("name", TEMPTING)
def test_no_law_is_used_outside_its_domain(name):
    verdict = decide(*TEMPTING[name], timeout=60)
    assert verdict.status != "proved"
    assert not any("time limit" in step or "fault" in step for step in verdict.steps)


def test_an_inverse_on_one_side_is_not_enough_unless_the_matrix_is_square():
    sides = lambda x, Q: Q.T @ Q @ x, lambda x, Q: x
    assert decide([(n,), (n, n)], *sides, given=is_orthogonal).status == "proved"
    assert decide([(300,), (20, 300)], *sides, given=is_orthogonal).status == "refuted"


def test_a_matrix_that_is_never_invertible_proves_nothing():
    verdict = decide([(300, 20)], lambda X: inv(X @ X.T) @ X @ X.T, lambda X: eye(300))
    assert verdict.status == "unknown"
    assert any("no region" in step for step in verdict.steps)


def test_a_proof_without_its_premises_is_rejected():
    for name in ("A(I + BA)⁻¹ = (I + AB)⁻¹A", "max exp x = exp max x"):
        proof = verdict_on(CLAIMS[name](*dims("n m k l")).true)
        changed = json.loads(json.dumps(proof.certificate))
        (step,) = (step for step in changed["forward"] if step[0] == "indices")
        step[2] = []  # so that nothing is known to be invertible
        step[3] = step[3].replace('["monotone"]', '["split",0,[[0]]]')
        assert not proof.check(changed)


def test_diagonal_points_enclose_what_numpy_computes():
    functions = [
        lambda A, X, u: inv(A + ops.outer(u, u)),
        lambda A, X, u: solve(A + X @ X.T, u),
        lambda A, X, u: solve(A.T * 3 - 0.01, X) @ X.T,
        lambda A, X, u: det(ops.diag(u) - A) + logdet(A @ A + 0.1),
        lambda A, X, u: (X + u[:, None]).T @ (A - 1),
        lambda A, X, u: kron(A + 1, X.T @ X - 2) * kron(A, eye(X.shape[1])),
        lambda A, X, u: (X - 1) @ (X + 2).T + np.tri(len(u)),
    ]
    for function, (rows, columns) in product(functions, [(1, 1), (1, 3), (3, 1), (2, 4), (4, 2)]):
        f = Para.from_callable(function, wires((rows, rows), (rows, columns), (rows,)))
        reading = WireReading(Statement(f, f), ())
        point = dict(zip(variables_of(reading), map(Fraction, (5, -2, 0.25)), strict=True))
        evaluation = DiagonalEvaluation(reading.claim.source_types, point, 0)
        enclosure = evaluation(reading.goals[0].left)
        X = np.eye(rows, columns) if min(rows, columns) > 1 else np.ones((rows, columns))
        values = at(f, [5 * np.eye(rows), -2 * X, np.full(rows, 0.25)])
        assert enclosure.low - 1e-9 <= np.min(values) <= np.max(values) <= enclosure.high + 1e-9
        if np.ndim(values) == 2:
            on = np.eye(*values.shape, dtype=bool)
            for part, entries in zip(evaluation.parts, (values[on], values[~on]), strict=True):
                span = part(reading.goals[0].left)
                assert all(span.low - 1e-9 <= x <= span.high + 1e-9 for x in entries)


@pytest.mark.parametrize("rows", [1, 2, 7, 34])
def test_intervals_enclose_the_exact_inverse_and_determinant(rows):
    draw = random.Random(rows)
    matrix = [[draw.randint(-9, 9) or 1 for _ in range(rows)] for _ in range(rows)]
    (wire,) = Para.id(R(rows, rows))._wiring.source_types
    for box, function in ((Inverse, inv), (Determinant, det), (LogDeterminant, logdet)):
        found = enclose_matrix_function(box(wire), Intervals(matrix))
        exact = np.array(function(matrix), dtype=float)
        assert (found.low <= exact).all()
        assert (exact <= found.high).all()
        assert (found.high - found.low < 1e-6 * (1 + abs(exact))).all()
        assert np.isnan(
            enclose_matrix_function(box(wire), Intervals(np.zeros(wire.shape))).low
        ).all()


def test_reordered_weights_give_the_same_rotary_scores():
    T, H, D = 128, 8, 64
    angle = np.outer(np.arange(T), 1e4 ** (-np.arange(0, D, 2) / D))
    c, s = np.cos(angle), np.sin(angle)

    def neighbours(x):
        a, b = x[..., 0::2], x[..., 1::2]
        return ops.stack([a * c - b * s, a * s + b * c], -1).reshape(H, T, D)

    def halves(x):
        turned = ops.concatenate([-x[..., D // 2 :], x[..., : D // 2]], -1)
        return x * np.tile(c, 2) + turned * np.tile(s, 2)

    def scores(turn):
        def run(Q, K, x):
            q, k = (turn((x @ W.T).reshape(T, H, D).transpose(1, 0, 2)) for W in (Q, K))
            return q @ k.transpose(0, 2, 1)

        return Para.from_callable(run, R(T, H * D), params=R(H * D, H * D) ** 2)

    def reorder(*weights):
        return [W.reshape(H, -1, 2, H * D).transpose(0, 2, 1, 3).reshape(W.shape) for W in weights]

    left = scores(neighbours)
    assert prove(left, scores(halves), via=Para.from_callable(reorder, left.params))


@pytest.mark.slow
def test_a_proof_is_the_same_in_every_process():
    script = (
        "from tests.support.edge_claims import *\n"
        "print([verdict_on(edge_claim(seed), 60).certificate for seed in (32, 33, 34)])"
    )

    def run(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, check=True
        ).stdout

    assert run("1") == run("2") == run("4")
