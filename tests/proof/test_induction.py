"""Loops of every length: closed forms by induction, their twins, and the rule at its edges."""

import json

import numpy as np
import pytest

from catlearn import L, Para, R, Ty, Z, dims, ops, prove
from catlearn.ops import cumsum, exp, log, maximum, softmax, tanh
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.claim_reductions import loops_of
from catlearn.proof.kernel.loops import Induction, Recurrence
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.recurrences import solve_loops
from tests.support.statuses import final_status

traced = Para.from_callable
T, D = dims("T d")


def started(loop, *starts):
    """The loop with its state starting at these numbers."""
    wires = loop._wiring.input_types
    rows = loop.dom[len(starts) :]

    def begin(*xs):
        filled = (
            xs[0].constant(c).broadcast_to(w.shape) for c, w in zip(starts, wires, strict=False)
        )
        return (*filled, *xs)

    return traced(begin, rows) >> loop


def online(m, z, x):
    top = maximum(m, x)
    return top, z * exp(m - top) + exp(x - top)


# Each returns a loop, what it equals, and what it does not, as functions on its dom.
def a_sum(t, d):
    loop = traced(lambda s, a: s + a, R(d) ** 2).scan(t)
    return loop, lambda s, x: s + x.sum(0), lambda s, x: s - x.sum(0)


def running_totals(t, d):
    loop = traced(lambda s, a: (s + a, s + a), R() ** 2).scan(t, state=R())
    return loop, lambda s, x: (s + x.sum(), s + cumsum(x)), lambda s, x: (s + x.sum(), cumsum(x))


def a_map(t, d):
    loop = traced(lambda x: tanh(x) * x.sum(), R(d)).scan(t, state=Ty())
    return loop, lambda x: tanh(x) * x.sum(1)[:, None], lambda x: -tanh(x) * x.sum(1)[:, None]


def between_flips(t, d):
    cell = traced(lambda h, x: (tanh(h - x),) * 2, R() ** 2)

    def flipped(h, x):
        last, rows = cell.scan(t, state=R())(h, x[::-1])
        return last, rows[::-1]

    return cell.scan(t, state=R(), reverse=True), flipped, lambda h, x: flipped(h, -x)


def online_softmax(t, d):
    loop = started(traced(online, R() ** 3).scan(t), -np.inf, 0)
    return loop, lambda x: (x.max(), exp(x - x.max()).sum()), lambda x: (x.max(), exp(x).sum())


def flash_attention(t, d):
    def cell(m, z, u, x, v):
        top, total = online(m, z, x)
        return top, total, u * exp(m - top) + exp(x - top) * v

    loop = started(traced(cell, R() @ R() @ R(d) @ R() @ R(d)).scan(t), -np.inf, 0, 0)
    loop >>= traced(lambda m, z, u: u / z, loop.cod)
    return loop, lambda x, v: softmax(x) @ v, lambda x, v: exp(x) @ v


def linear_attention(t, d):
    def cell(s, q, k, v):
        s = s + np.outer(k, v)
        return s, q @ s

    loop = started(traced(cell, R(d, d) @ R(d) ** 3).scan(t, state=R(d, d)), 0)
    return (
        loop,
        lambda q, k, v: (k.T @ v, np.tril(q @ k.T) @ v),
        lambda q, k, v: (k.T @ v, np.tril(q @ k.T, -1) @ v),
    )


def normalised_attention(t, d):
    def cell(s, z, q, k, v):
        s, z = s + np.outer(exp(k), v), z + exp(k)
        return s, z, exp(q) @ s / (exp(q) @ z)

    def parallel(triangle, q, k, v):
        weights = triangle(exp(q) @ exp(k).T)
        return weights @ v / weights.sum(1, keepdims=True)

    loop = started(traced(cell, R(d, d) @ R(d) ** 4).scan(t, state=R(d, d) @ R(d)), 0, 0)
    loop >>= traced(lambda s, z, rows: rows, loop.cod)
    return loop, lambda *x: parallel(np.tril, *x), lambda *x: parallel(np.triu, *x)


def a_gated_sum(t, d):
    loop = started(traced(lambda s, g, x: exp(g) * s + x, R() ** 3).scan(t), 0)
    return loop, lambda g, x: exp(g.sum() - cumsum(g)) @ x, lambda g, x: exp(cumsum(g)) @ x


CLAIMS = [
    a_sum,
    running_totals,
    a_map,
    between_flips,
    online_softmax,
    flash_attention,
    linear_attention,
    normalised_attention,
]


@pytest.mark.parametrize("make", [*CLAIMS, a_gated_sum])
def test_a_loop_equals_its_closed_form_at_every_length(make):
    loop, right, wrong = make(T, D)
    verdict = prove(loop, traced(right, loop.dom))
    assert (verdict.status, verdict.conditions) == ("proved", ())
    assert verdict.check(json.loads(json.dumps(verdict.certificate)))
    assert prove(loop, traced(wrong, loop.dom)).status == "refuted"


@pytest.mark.parametrize("make", CLAIMS)
@pytest.mark.parametrize("sizes", [(1, 1), (512, 64)])
def test_a_loop_of_a_fixed_length_is_not_unrolled(make, sizes):
    loop, right, _ = make(*sizes)
    verdict = prove(loop, traced(right, loop.dom))
    assert verdict.status == "proved"
    assert sizes == (1, 1) or not verdict.certificate["unfolded"]["unrolls"]


@pytest.mark.slow
@pytest.mark.parametrize("make", CLAIMS)
def test_a_twin_is_refuted_at_a_real_size(make):
    loop, _, wrong = make(256, 32)
    assert prove(loop, traced(wrong, loop.dom), timeout=120).status == "refuted"


CELLS = {
    "sum": lambda s, z, x: (s + x, z, s * x),
    "sum of sums": lambda s, z, x: (s + x, z + s * x, z + s),
    "extremes": lambda s, z, x: (maximum(s, x), ops.minimum(z, x), maximum(s, x) - z),
    "weighted": lambda s, z, x: (*online(s, z, x), z),
    "decay": lambda s, z, x: (s / 2 + x, exp(x) * z + s, s + z),
}


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("by_cumsum", [False, True])
@pytest.mark.parametrize("rows", [[2.0], [1.0, 1.0], [0.0, -1.0, 1.0, 1.0, 0.5]])
def test_a_closed_form_has_the_values_of_its_loop(name, by_cumsum, rows):
    loop = traced(CELLS[name], R() ** 3).scan(len(rows), state=R() ** 2)
    closed = solve_loops(Statement(loop, loop, ()), by_cumsum=by_cumsum).claim
    assert loops_of(closed) == []
    point = 1.0, -0.5, np.array(rows)  # the start ties with some rows
    for found, expected in zip(
        closed.lhs.implement((), point), loop.implement((), point), strict=True
    ):
        assert found == pytest.approx(expected)


def test_the_start_may_be_the_first_row():
    loop = traced(lambda x: (x[0], x), R(T)) >> traced(maximum, R() ** 2).scan(T)
    assert prove(loop, traced(lambda x: x.max(), R(T)))
    from_zero = started(traced(maximum, R() ** 2).scan(T), 0)
    assert prove(from_zero, traced(lambda x: x.max(), R(T))).status == "refuted"


def test_integers_and_loops_within_loops():
    count = traced(lambda k, a: k + a, Z() ** 2).scan(T)
    assert prove(count, traced(lambda k, a: k + a.sum(), count.dom))
    nested = traced(lambda s, a: s + a, R() ** 2).scan(D).scan(T)
    assert prove(nested, traced(lambda s, a: s + a.sum(), nested.dom))


def test_a_condition_on_the_rows_is_kept():
    loop = traced(lambda s, a: s + a + 0 * log(a), R() ** 2).scan(T)
    verdict = prove(loop, traced(lambda s, a: s + a.sum(), loop.dom))
    assert verdict.conditions == ("a > 0",)


def test_a_condition_on_the_state_is_not_lost():
    loop = traced(lambda s, a: s + a + 0 * log(s + 1), R() ** 2).scan(T)
    assert solve_loops(Statement(loop, loop, ()), by_cumsum=False).records == []


def test_an_infinite_row_is_not_solved():
    # The loop meets ∞ − ∞ at its first row, where the closed form would have a value.
    loop = traced(online, R() ** 3).scan(2)
    masked = traced(lambda x: x + np.array([-np.inf, 0]), R(2)) >> started(loop, -np.inf, 0)
    assert solve_loops(Statement(masked, masked, ()), by_cumsum=False).records == []


def test_a_decay_that_may_be_negative_hides_no_counterexample():
    loop = started(traced(lambda w, s, a: w * s + a, R() ** 2, params=R()).scan(T), 0)

    def powers(w, x):
        return w ** (T - cumsum(1 + 0 * x)) @ x

    verdict = prove(loop, traced(powers, R(T), params=R()), given=lambda w, x: w > 0)
    assert verdict and verdict.conditions == ("w > 0",)
    wrong = traced(lambda w, x: powers(abs(w), x), R(T), params=R())
    assert prove(loop, wrong).status == "refuted"


@pytest.mark.parametrize(("decay", "is_assumed"), [(lambda w: w, True), (exp, False)])
def test_no_proof_leaves_out_decays_that_are_not_positive(decay, is_assumed):
    loop = traced(lambda s, w, a: decay(w) * s + a, R() ** 3).scan(T)
    before = traced(lambda s, w, x: loop(2 * s, w, 2 * x), loop.dom)
    verdict = prove(before, traced(lambda s, w, x: 2 * loop(s, w, x), loop.dom))
    assert final_status(verdict) == ("unknown" if is_assumed else "proved")
    assert not verdict.conditions and ("decay is positive" in str(verdict)) is is_assumed


def test_the_total_before_each_step_is_a_cumsum_less_the_row():
    loop = traced(lambda s, a: (s + a, s), R() ** 2).scan(T, state=R())
    assert prove(loop, traced(lambda s, x: (s + x.sum(), s + cumsum(x) - x), loop.dom))
    twin = traced(lambda s, x: (s + x.sum(), s + cumsum(x) + x), loop.dom)
    assert prove(loop, twin).status == "refuted"


@pytest.mark.parametrize("length", [T, 1, 3])
@pytest.mark.parametrize("diagonal", [0, -1])
def test_a_masked_sum_is_positive_only_if_the_mask_keeps_the_diagonal(length, diagonal):
    signs = traced(lambda x: ops.sign(np.tril(exp(x), diagonal).sum(1)), R(length, length))
    verdict = prove(signs, traced(lambda x: 1 + 0 * x[0], signs.dom))
    assert verdict.status == ("proved" if diagonal == 0 else "refuted")


def test_a_learner_is_not_solved_as_a_function():
    loop = L(0.1)(traced(lambda s, a: s + a, R() ** 2).scan(T))
    assert solve_loops(Statement(loop, loop, ()), by_cumsum=False).records == []


def test_the_kernel_checks_each_recurrence():
    loop, right, _ = online_softmax(T, D)
    verdict = prove(loop, traced(right, loop.dom))
    text = json.dumps(verdict.certificate)
    assert '0, "max", null' in text and "[0, 1, 0]" in text
    for old, new in [('0, "max", null', '0, "min", null'), ("[0, 1, 0]", "[0, -1, 0]")]:
        assert not verdict.check(json.loads(text.replace(old, new)))
    certificate = json.loads(text)
    ((_, _, wires, _),) = certificate["unfolded"]["solved"]
    first_step = wires[1][3].pop()  # the proof for the start at −∞
    assert not verdict.check(certificate)
    wires[1][3].append(first_step)
    assert verdict.check(certificate)
    wires.pop()
    assert not verdict.check(certificate)


def test_a_wire_is_solved_only_after_those_that_it_reads():
    loop = traced(lambda s, z, x: (s + z, z + x), R() ** 3).scan(T)
    with pytest.raises(RejectedError, match="unsolved"):
        Induction(Statement(loop, loop, ()), 0, 0).claims_for(Recurrence(0, "sum"))
