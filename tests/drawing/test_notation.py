"""Whatever a user types stays text in TeX."""

import shutil
import string
import subprocess

import pytest

from catlearn.notation import tex

AWKWARD = [
    string.punctuation,
    r"\input{x} ^^5c",
    "∂e/∂x ≠ ℝ² aᵀ x₁ é ŷ ε … 中",
    "W_ih[0,2]",
    "phi'",
]


def test_greek_names():
    names = "epsilon", "ε", "phi", "φ", "Omega_1", "omicron"
    shown = r"\varepsilon \varepsilon \phi \phi \Omega_{1} \mathrm{omicron}"
    assert " ".join(map(tex.latex_name, names)) == shown


def test_every_use_of_a_text_compiles(tmp_path):
    program = shutil.which("pdflatex") or pytest.skip("needs pdflatex")
    lines = [
        f"{tex.text(each)} {tex.verbatim(each)} ${tex.formula(tex.latex_name(each))}$\n"
        for each in AWKWARD
    ]
    body = "\n".join(
        [r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}", *lines]
    )
    (tmp_path / "page.tex").write_text(body + r"\end{document}", encoding="utf-8")
    command = [program, "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-600:]
