import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import sympy as sp

from catlearn import ErrorFunction, L, Para, R, Verdict, losses, nn, prove, verify_theorem

F = L(sp.Rational(1, 10), losses.cross_entropy)
NAME = r"<b>50% & \input{x} #1 λ 字"
x = sp.Symbol(NAME, real=True)


@pytest.fixture(scope="module")
def verdicts():
    f, g = nn.dense(2, 3, "relu"), nn.dense(3, 1, "sigmoid")
    named, unknown = Para.box(NAME, R(), R()), Para.from_sympy(NAME, sp.gamma(x + 1), inputs=[x])
    return {
        "proved": prove(F(f >> g), F(f) >> F(g)),
        "named": prove(F(named >> named), F(named) >> F(named)),
        "refuted": prove(named, Para.id(R())),
        "unknown": prove(unknown, Para.from_sympy("f", x * sp.gamma(x), inputs=[x])),
        "parts": verify_theorem(losses.poisson),
    }


def test_a_proof_is_a_chain_of_equations_with_reasons(verdicts):
    proof = verdicts["proved"]
    assert proof.steps[0].startswith("e_x(relu(z_1), e_x⁻¹(relu(z_1), ")
    assert all(step.reason for step in proof.steps if step.latex)
    assert proof.definitions[0] == "z_1 = W_1·a + b_1"
    assert "whole wires" in proof.method


def test_the_proof_of_a_deep_network_is_short():
    net = nn.mlp([8] * 41, "tanh")
    G = L(0.1)
    lines = str(prove(G(net), G.layerwise(net))).splitlines()
    assert len(lines) < 40
    assert max(map(len, lines)) < 200


def test_html_is_well_formed_and_names_stay_text(verdicts):
    for verdict in verdicts.values():
        page = ElementTree.fromstring(verdict.to_html().replace(" open>", ">"))
        assert {e.tag for e in page.find("div").iter()} <= {
            *("div", "b", "i", "table", "tr", "td", "sub", "sup", "details", "summary"),
            *("img", "style"),
        }
        assert verdict.status in "".join(page.itertext())
    assert "<b>50%" not in verdicts["named"].to_html()
    assert "<img" in verdicts["proved"].to_html()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(verdicts, tmp_path):
    body = "\n".join(verdict.to_latex() for verdict in verdicts.values())
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}"
    (tmp_path / "proofs.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "proofs.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]


def test_a_verdict_of_parts_is_as_bad_as_its_worst(verdicts):
    def of(*names):
        return Verdict.of_parts("Several", {name: verdicts[name] for name in names})

    assert of("proved", "named")
    assert of("proved", "unknown").status == "unknown"
    assert of("unknown", "refuted").counterexample is verdicts["refuted"].counterexample
    assert str(verdicts["refuted"].counterexample) in str(of("proved", "refuted"))
    with pytest.raises(KeyError, match="proved"):
        of("proved")["other"]


def test_only_a_proof_goes_to_lean(verdicts):
    with pytest.raises(ValueError, match="refuted"):
        verdicts["refuted"].to_lean()


def test_two_errors_are_told_apart():
    u, v = sp.symbols("u v", real=True)
    steeper = ErrorFunction(5 * (u - v) ** 2 / 2, u, v)
    verdict = prove(L(0.02, steeper)(nn.bias()), L(0.1)(nn.bias()))
    assert {"e_x(x, v) = 5x − 5v", "e'_x(x, v) = x − v"} <= set(verdict.definitions)
