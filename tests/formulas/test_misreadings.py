"""Ways in which a true formula could be read as a false one."""

import re

import numpy as np
import pytest
import sympy as sp

from catlearn import L, Para, R, dims, nn, ops, prove
from catlearn.drawing.player.tooltips import summarise_value

n = dims("n")
traced = Para.from_callable


def typeset(f, notation="matrix"):
    return f.formulas(notation).to_latex().splitlines()[1:-1]


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda mu, μ: mu - μ, r"I &= \mu - \mu'"),
        (lambda W1, W_1: W1 - W_1, "I &= W_{1} - W'_{1}"),
        (lambda sigma, x: sigma + ops.sigmoid(x), r"I &= \sigma + \operatorname{sigmoid}(x)"),
    ],
)
def test_names_that_are_typeset_alike_are_told_apart(function, wanted):
    assert typeset(traced(function, R() ** 2)) == [wanted]


def test_a_parameter_is_not_the_step():
    learner = L(sp.Symbol("epsilon"))(traced(lambda ε, x: ε * x, R(), params=R()))
    assert "U = ε' − εδx" in learner.formulas().to_text()


def test_a_name_that_is_made_up_is_not_typeset_as_an_input():
    f = traced(lambda mu, sigma: ops.normalise(mu) * sigma, R(3) ** 2)
    defined = [line.partition(" &")[0] for line in typeset(f)]
    assert r"\mu_{1}" in defined and not {r"\mu", r"\sigma"} & set(defined)


def test_an_entry_is_not_typeset_as_another_array():
    assert typeset(traced(lambda x, x_i: x * x_i, R(3) @ R()), "index") == [
        r"I_{j} &= x_{i}\,x_{j}"
    ]


def test_a_gradient_is_named_after_its_input_as_that_is_printed():
    gradient = traced(lambda n, x: n * x.mean(), R() @ R(n)).gradient(of="n")
    assert gradient.formulas().to_text() == "∇n' = Σx/n"


def test_numbers_do_not_run_together():
    assert typeset(traced(lambda x: 2 * 3**x, R())) == [r"I &= 2 \cdot 3^{x}"]
    assert traced(lambda e: 2 * e - 5, R()).formulas().to_text() == "I = 2·e − 5"


def test_a_repeated_factor_is_a_power():
    loss = traced(lambda A, M: ((M * A) ** 2).sum(), R(2, 3) ** 2)
    assert "M ⊙ M" not in loss.gradient().formulas().to_text()


def test_the_mask_of_a_dropout_is_not_of_zeros_and_ones():
    text = nn.dropout(R(3), 0.1).formulas().to_text()
    assert text.endswith("0 with probability 1/10, and otherwise 10/9")


def test_a_counterexample_marks_what_is_rounded():
    found = prove(traced(ops.exp, R()), traced(lambda x: 1 + x, R())).counterexample
    rounded, exact = re.search(r"is ≈(\S+) on the left and (\S+) on", str(found)).groups()
    assert float(rounded) == pytest.approx(np.exp(float(found.inputs)))
    assert sp.Rational(exact) == 1 + found.inputs


def test_a_counterexample_cuts_an_array_between_entries():
    sides = (traced(lambda A, f=f: f(A @ A.T), R(4, 4)) for f in (ops.tanh, ops.sin))
    found = prove(*sides).counterexample
    shown = re.findall(r"-?[\d/]+", str(found).partition(", the output")[0])
    assert shown and shown == list(map(str, found.inputs.flat))[: len(shown)]
    assert not re.search(r"[\d/]…", str(found))


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        (0.1, "0.1"),
        (1 / 3, "≈0.3333"),
        (123456.0, "≈1.235e+05"),
        (np.float32(0.5), "0.5"),
        (sp.sqrt(2), "≈1.414"),
        (np.array([0.5, 2]), "[0.5, 2]"),
        (np.array([0.5, 1 / 3]), "≈[0.5, 0.333]"),
        (np.array([sp.S.Half, sp.pi]), "≈[1/2, 3.14]"),
        (np.array([0, 0, 0, 0, 0.123]), "5 values: 0 … ≈0.12"),
        (np.array([sp.S.Half] * 4 + [sp.Rational(2, 3)]), "5 values: 0.5 … ≈0.67"),
    ],
)
def test_the_player_marks_what_is_rounded(value, wanted):
    assert summarise_value(value) == wanted
