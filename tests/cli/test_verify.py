"""``catlearn verify``, and the parser of its formulas."""

import random

import pytest
import sympy as sp

from catlearn import CatlearnError
from catlearn.cli import main
from catlearn.cli.formula_parser import parse
from catlearn.errors import LimitError
from catlearn.primitives.scalar.functions import sigmoid

x, y = sp.symbols("x y", real=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(x-y)^2/2", (x - y) ** 2 / 2),
        ("0.5*(x − y)**2", (x - y) ** 2 / 2),
        ("½(x–y)²", (x - y) ** 2 / 2),
        ("(x−y)⁴", (x - y) ** 4),
        ("xy", x * y),
        ("2xy^2", 2 * x * y**2),
        ("x · y × 3 ÷ 4", 3 * x * y / 4),
        ("log(1+eˣ) − xy", sp.log(1 + sp.exp(x)) - x * y),
        ("−y log x − (1−y) log(1−x)", -y * sp.log(x) - (1 - y) * sp.log(1 - x)),
        ("x - y*LN(x)", x - y * sp.log(x)),
        ("e^(x−y) − (x−y)", sp.exp(x - y) - x + y),
        ("log cosh(x−y)", sp.log(sp.cosh(x - y))),
        ("||x| - y| + 2|y|", abs(abs(x) - y) + 2 * abs(y)),
        ("max(0, 1 - x y)", sp.Max(0, 1 - x * y)),
        ("σ(x)(1 + π)", sigmoid(x) * (1 + sp.pi)),
        ("√(1 + [x - y]^2)", sp.sqrt(1 + (x - y) ** 2)),
        ("-x^2", -(x**2)),
        ("2^3^2 x^-1", 512 / x),
        ("x/y/2 - 1 - 1", x / (2 * y) - 2),
        ("1e-30 x + 0.1", x / 10**30 + sp.Rational(1, 10)),
        ("cbrt(-8)", -2),
    ],
)
def test_what_people_type(text, expected):
    assert parse(text, [x, y]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("(x-y", r"closing \)"),
        ("x +* y", r"character 4.*found '\*'"),
        ("(x-z)^2", "z is not known.*x and y"),
        ("x.real", r"found '\.'"),
        ("x if y else 0", "if is not known"),
        ("lambda: x", "lambda is not known"),
        ("x 2", "found '2'"),
        ("1/2x", "may mean"),
        ("log x y", "in brackets"),
        ("log x^2", "in brackets"),
        ("log(x, 2)", r"closing \)"),
        ("x/0", "no real value"),
        ("sqrt(-1) x", "no real value"),
        ("max(x, asin(2))", "no real value"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(text, message):
    with pytest.raises(CatlearnError, match=message):
        parse(text, [x, y])


@pytest.mark.parametrize(
    "text",
    [
        "9**9**9",
        "9^9^9^9^9",
        "((9^99)^99)^99",
        "((x+y)^99)^99",
        "1e999999999",
        "9^(x + 9^9)",
        "exp(9^9 ln(9))",
        "exp(exp(exp(exp(9))))",
        "(" * 400 + "x" + ")" * 400,
        "-" * 900 + "x",
        "log " * 200 + "x",
        "x+" * 5000 + "x",
    ],
    ids=lambda text: text[:20],
)
def test_what_is_too_large_is_refused(text):
    with pytest.raises(LimitError):
        parse(text, [x, y])


def test_text_is_never_run(tmp_path):
    with pytest.raises(CatlearnError):
        parse(f"open({str(tmp_path / 'made')!r}, 'w')", [x, y])
    assert not list(tmp_path.iterdir())


def test_any_text_is_read_or_refused():
    source = random.Random(0)
    words = [*"xy()()+-*/^|,2.e²√0", "ln(", "max(", "exp(", "sqrt(", " ", "9", "atanh(", "sin "]
    outcomes = set()
    for _ in range(3000):
        try:
            parse("".join(source.choices(words, k=source.randint(1, 8))), [x, y])
            outcomes.add("read")
        except CatlearnError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        ([], 0, "proved"),
        (["--error", "(x-y)^2/2"], 0, "proved"),
        (["--error", "-y*ln(x)-(1-y)*ln(1-x)"], 0, "x ≠ 1"),
        (["--error", "y sqrt(x)", "--domain", "(0, inf)", "--inverse", "2 g sqrt(x)"], 0, "proved"),
        (["--error", "ln(cosh(x-y))"], 1, "not onto"),
        (["--error", "Huber"], 1, "not one-to-one"),
        (["--error", "quadratic", "--inverse", "x + g"], 1, "is wrong"),
        (["--error", "x (y + sin(y))"], 3, "Could not decide"),
        (["--error", "9**9**9"], 2, "too large"),
        (["--error", "softmax_cross_entropy"], 2, "loss="),
        (["--error", "xy", "--domain", "(1, 0)"], 2, "an interval"),
        (["--inverse", "g"], 2, "--error"),
    ],
    ids=str,
)
def test_the_exit_status_is_zero_only_when_proved(arguments, status, shown, capsys):
    assert main(["verify", *arguments]) == status
    printed = capsys.readouterr()
    assert shown in (printed.err if status == 2 else printed.out)


def test_the_proof_is_written_out(tmp_path):
    lean, tex = tmp_path / "theorem.lean", tmp_path / "theorem.tex"
    assert main(["verify", "--lean", str(lean), "--latex", str(tex)]) == 0
    assert "Lean.Grind.CommRing" in lean.read_text(encoding="utf-8")
    assert "proved" in tex.read_text(encoding="utf-8").lower()
