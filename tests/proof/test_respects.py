"""Holding a functor to families of rules, and to rules with variables."""

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, Free, Functor, L, Para, R, Rule, Ty, theories
from catlearn.semantics import Tensor

X, Y = Ty("X", "Y")
f, g = Free.box("f", X, X), Free.box("g", X, Y)
a, b = sp.symbols("a b")
HALF = sp.Rational(1, 2)
RANDOM, FUNCTION = [[HALF, HALF], [0, 1]], [[0, 0, 1], [1, 0, 0]]


def k(value):
    return Free.box("k", X, X, args=[value])


MULTIPLY = Rule("multiply", k(a) >> k(b), k(a * b))


def matrices(boxes):
    return Functor({X: 2, "Y": 3}, boxes, into=Tensor)


def scalars(boxes):
    return Functor({X: 1}, boxes, into=Tensor)


def statuses(verdict):
    return {name: part.status for name, part in verdict.parts.items()}


def test_a_family_is_checked_at_each_listed_box():
    kernels = matrices({f: RANDOM, g: FUNCTION})
    assert statuses(kernels.respects(theories.cartesian())) == {
        "discard at f": "proved",
        "discard at g": "proved",
        "copy at f": "refuted",
        "copy at g": "proved",
    }
    assert kernels.respects(theories.markov())
    assert matrices({f: np.transpose(RANDOM)}).respects(theories.markov()).status == "refuted"


def test_a_composite_is_checked_at_the_boxes_of_its_first_functor():
    square = Functor({}, {f: f >> f}) >> matrices({f: [[0, -1], [-1, 0]]})
    assert statuses(square.respects(theories.markov())) == {"discard at f": "proved"}


def test_a_family_is_checked_at_each_listed_wire():
    two = Free.box("two", Ty(), Ty())
    family = Rule.for_each_wire("qubit", lambda x: (Free.id(x).trace(x), two))
    verdict = matrices({two: 2}).respects(family)
    assert [part.status for part in verdict.parts.values()] == ["proved", "refuted"]


@pytest.mark.parametrize(
    "functor",
    [matrices({f: RANDOM, "g": FUNCTION}), matrices(lambda box: RANDOM), matrices({}), L(0.1)],
)
def test_a_family_is_refused_where_the_boxes_are_not_listed(functor):
    with pytest.raises(CatlearnError, match=r"family\.at\(box\)"):
        functor.respects(theories.markov())


@pytest.mark.parametrize("value", [0, 1, 7, HALF])
def test_a_listed_value_cannot_slip_past_a_rule_for_all_values(value):
    functor = scalars({k(value): [[5]], "k": lambda box: [box.args]})
    assert functor(k(value) >> k(2)) != functor(k(2 * value))
    assert functor.respects(MULTIPLY).status == "refuted"


def test_a_function_that_treats_zero_apart_is_refuted_there():
    verdict = scalars({"k": lambda box: [[box.args[0] or 1]]}).respects(MULTIPLY)
    assert verdict.status == "refuted" and "b = 0" in verdict["multiply"].method


def test_a_proof_for_all_values_says_what_it_rests_on():
    verdict = scalars({"k": lambda box: [[1 / box.args[0]]]}).respects(MULTIPLY)
    assert verdict and "every value" in verdict.conditions[0]


def test_only_values_that_meet_the_assumptions_are_tried():
    p = sp.Symbol("p", positive=True)
    sign = scalars({"k": lambda box: [[sp.sign(box.args[0])]]})
    assert sign.respects(Rule("positive", k(p), Free.id(X)))


def test_a_function_of_numbers_alone_is_refuted_or_unknown():
    verdict = scalars({"k": lambda box: [[float(box.args[0])]]}).respects(MULTIPLY)
    assert verdict.status == "unknown" and "sympy" in str(verdict["multiply"])
    wrong = scalars({"k": lambda box: [[float(box.args[0]) + 1]]})
    assert wrong.respects(MULTIPLY).status == "refuted"


def test_a_functor_into_para_is_held_to_a_family():
    square = Para.from_callable(lambda x: x * x, R())
    assert Functor({X: R()}, {f: square}, into=Para).respects(theories.cartesian())
