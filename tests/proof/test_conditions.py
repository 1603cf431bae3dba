"""What a verdict says beside its status: conditions, tolerances, relabelling and advice."""

import math

import numpy as np
import pytest

from catlearn import (
    Derivation,
    Free,
    InputError,
    L,
    Para,
    R,
    Rule,
    Ty,
    Z,
    dims,
    ops,
    prove,
    theories,
)  # fmt: skip
from tests.support.statuses import final_status

ID = Para.id(R())


def scalar(function):
    return Para.from_callable(function, R() ** function.__code__.co_argcount)


def headline(verdict):
    return str(verdict).splitlines()[0]


@pytest.mark.parametrize(
    ("left", "right", "conditions"),
    [
        (lambda x: ops.log(x) * 0, lambda x: x - x, ["x > 0"]),
        (lambda x: 0 / x, lambda x: x - x, ["x ≠ 0"]),
        (lambda x, y: ops.exp(x) ** y, lambda x, y: ops.exp(x * y), []),
        (lambda x: ops.where(x > 0, ops.exp(ops.log(x)), 0), lambda x: ops.relu(x), []),
    ],
)
def test_conditions_come_from_the_code_as_written(left, right, conditions):
    verdict = prove(scalar(left), scalar(right))
    assert verdict and list(verdict.conditions) == conditions
    assert all(f"for {each}" in headline(verdict) for each in conditions)


def test_the_need_of_one_branch_is_an_implication():
    side = scalar(lambda x, y: ops.where(x > 0, ops.log(y), 0))
    (condition,) = prove(side, side).conditions
    assert "y > 0" in condition and "x > 0" in condition


def test_a_kink_excuses_only_a_derivative():
    F = L(0.1)
    closed, open_ = (
        scalar(lambda x: abs(x) + 1 - ops.step(-x)),
        scalar(lambda x: abs(x) + ops.step(x)),
    )
    found = prove(F(closed), F(open_)).counterexample
    assert (found.map, found.inputs) == ("implement", 0)
    assert prove(F(scalar(lambda x: ops.relu(x) - ops.relu(-x))), F(ID))


@pytest.mark.parametrize("beside", [Ty(), Z()])
def test_conditions_that_pin_a_real_input_prove_nothing(beside):
    verdict = prove(scalar(lambda a: ops.sqrt(-a * a)) @ beside, ID @ beside)
    assert final_status(verdict) == "unknown"


def test_a_refutation_needs_a_gap_that_the_tolerance_cannot_explain():
    def status(factor):
        return prove(scalar(lambda x: x * factor), ID, constant_tolerance=1e-6, timeout=5).status

    assert (status(1.0000001), status(1.001)) == ("proved", "refuted")


def test_a_float_pairs_with_the_constant_that_it_rounds():
    sides = scalar(lambda x: (x * math.sqrt(2)) ** 2), scalar(lambda x: 2 * x * x)
    assert prove(*sides, constant_tolerance=1e-6)
    exact = prove(*sides)
    assert exact.status == "refuted" and "constant_tolerance" in str(exact)


def test_parameters_named_alike_are_the_same():
    f = Para.from_callable(lambda u, v, a: u * a + v, R(), params=R() ** 2)
    g = Para.from_callable(lambda u, v, a: v * a + u, R(), params=R() ** 2)
    unlike = Para.from_callable(lambda s, t, a: t * a + s, R(), params=R() ** 2)
    verdict = prove(f, g)
    assert verdict.status == "refuted" and "relabel=True" in str(verdict)
    assert prove(f, g, relabel=True).permutation == prove(f, unlike).permutation == (1, 0)


def test_interchange_and_naturality_hold_by_default():
    f, g, h, k = (Para.from_callable(lambda p, a, c=c: p * a + c, R(), R()) for c in range(4))
    assert prove(f @ g >> h @ k, (f >> h) @ (g >> k))
    swap = Para.swap(R(), R())
    assert prove(f @ g >> swap, swap >> g @ f)


def test_a_false_rule_is_refused():
    with pytest.raises(InputError, match="The rule 'more' is false"):
        prove(ID, ID, using=[Rule("more", scalar(lambda x: x + 1), ID)])


def test_the_conditions_of_a_rule_follow_it():
    add, undo = scalar(lambda a, b: a + b), scalar(lambda x: ops.exp(ops.log(x)))
    verdict = prove(add >> undo, add, using=[Rule("undo", undo, ID)])
    assert "a + b > 0" in verdict.conditions and verdict.check()


def test_a_lemma_brings_its_hypothesis():
    add, absolute = scalar(lambda a, b: a + b), scalar(lambda x: abs(x))
    lemma = prove(absolute, ID, given=lambda x: x >= 0)
    verdict = prove(add >> absolute, add, using=[lemma])
    assert "a + b ≥ 0" in verdict.conditions and verdict.check()
    with pytest.raises(InputError, match="Only a proved verdict is a lemma"):
        prove(absolute, ID, using=[prove(absolute, ID)])


def test_a_lemma_that_is_not_needed_leaves_no_condition():
    absolute, square = scalar(lambda x: abs(x)), scalar(lambda x: x * x)
    lemma = prove(absolute, ID, given=lambda x: x >= 0)
    verdict = prove(absolute >> square, square, using=[lemma])
    assert verdict and not verdict.conditions
    with pytest.raises(InputError, match="conditions"):
        prove(absolute >> absolute, ID, using=[lemma]).to_lean()


def test_a_derivation_is_a_lemma():
    X = Ty("X")
    monoid = theories.monoid(X)
    multiply, unit = monoid.boxes.values()
    side = unit @ X >> multiply
    derivation = prove(side, Free.id(X), using=monoid).derivation
    assert isinstance(derivation, Derivation)
    assert prove(side >> side, Free.id(X), using=[derivation])


def test_a_hypothesis_on_whole_arrays_is_met_by_a_counterexample():
    sides = (lambda x, Q: ((x @ Q + x) ** 2).sum(), lambda x, Q: (x**2).sum())
    left, right = (Para.from_callable(side, R(3) @ R(3, 3)) for side in sides)
    _, Q = prove(left, right, given=lambda x, Q: Q @ Q.T - np.eye(3) == 0).counterexample.inputs
    np.testing.assert_array_equal((Q @ Q.T).astype(float), np.eye(3))


def test_unknown_names_the_keyword_to_try():
    wire = R(dims("n"))
    sides = (Para.from_callable(f, wire) for f in (lambda x: ops.sqrt(-x * x), lambda x: x))
    verdict = prove(*sides)
    assert final_status(verdict) == "unknown"
    assert "at(n=3)" in str(verdict) and "given=" in str(verdict)


def test_a_fault_in_the_search_decides_nothing(monkeypatch):
    def fail(self):
        raise ZeroDivisionError("oh")

    monkeypatch.setattr("catlearn.proof.prover.Prover._decide", fail)
    verdict = prove(ID, ID)
    assert verdict.status == "unknown" and "a fault in catlearn" in str(verdict)
