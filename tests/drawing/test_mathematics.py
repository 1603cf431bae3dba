"""Formulas on labels, and drawing where there is no matplotlib."""

import subprocess
import sys

import pytest

from catlearn.drawing.layout.mathematics import MAX_NESTING, typeset_formula


def places(source):
    return {run.text: run.origin for run in typeset_formula(source).runs}


def test_scripts_and_fractions_are_where_tex_puts_them():
    at = places(r"\frac{a}{b} x_i^2")
    assert at["a"].imag < at["x"].imag < at["b"].imag and at["a"].real < at["x"].real
    assert at["2"].imag < at["x"].imag < at["i"].imag and at["x"].real < at["i"].real


def test_variables_are_italic_and_the_rest_upright():
    runs = typeset_formula(r"2x \sin y \mathrm{d} \text{o}").runs
    assert "".join(run.text for run in runs if run.italic) == "xy"


@pytest.mark.parametrize(
    ("source", "letters"),
    [("5%", "5%"), ("a & b", "a&b"), (r"\text{5\% a\_b}", "5%a_b"), ("a<b", "a<b"), (r"\,", "")],
)
def test_signs_that_tex_or_xml_reserve(source, letters):
    assert "".join(letter for _, letter in typeset_formula(source).letters) == letters


@pytest.mark.parametrize(
    "source",
    [
        *(r"\def\x{1}", r"\newcommand{\x}{1}", r"\href{a}{b}", r"\end{document}", r"\nonsense"),
        *("{x", "x}", "}{", r"\left( x", "x^a^b", "x^", r"\frac{a}", r"a \\ b", "x" * 401),
        "{" * (MAX_NESTING + 1) + "x" + "}" * (MAX_NESTING + 1),
    ],
)
def test_what_is_not_mathematics_stays_text(source):
    assert typeset_formula(source) is None


def test_only_png_and_pdf_need_matplotlib(tmp_path):
    script = r"""
import sys
sys.modules["matplotlib"] = None
from catlearn import CatlearnError, L, nn
net = nn.dense(1, 1, "tanh")
for suffix in "svg", "tex", "dot":
    net.draw("net." + suffix, labels={"tanh": r"σ $\sqrt{x}$"}, colors={"tanh": "gold"})
L(0.1)(net).trace(net.init(), [1], [0]).to_html()
try:
    net.draw("net.png")
except CatlearnError as error:
    print(error)
"""
    path = f"import sys; sys.path = {sys.path!r}"
    done = subprocess.run([sys.executable, "-c", path + script], cwd=tmp_path, capture_output=True)
    assert b"Writing .png needs matplotlib" in done.stdout, done.stderr
    assert 'fill="#ffd700"' in (tmp_path / "net.svg").read_text(encoding="utf-8")
