import re
import shutil
import subprocess
from functools import reduce
from operator import rshift
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Learn, Lens, Para, R, Ty, dims, losses, nn, ops
from catlearn.notation import tree
from tests.formulas.textbook import GRADIENTS, gradient_of
from tests.primitives.test_primitives import EVERY, prepared
from tests.support.random_diagrams import F

p, a, b = sp.symbols("p a b", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])


def test_the_maps_are_sympy_in_the_users_symbols():
    formulas = F(lin).formulas()
    assert (formulas.params, formulas.inputs, formulas.targets) == ((p,), a, b)
    assert formulas.implement == p * a
    assert formulas.update == (p - a * (p * a - b) / 10,)
    assert formulas.request == a - p * (p * a - b)
    assert not hasattr(formulas, "put")


def test_arrays_are_shown_whole():
    formulas = F(nn.dense(4000, 800, "tanh")).formulas()
    assert "r = a − Wᵀδ" in str(formulas)
    assert r"W^{\top}" in formulas._repr_latex_()
    with pytest.raises(CatlearnError, match="limited to"):
        _ = formulas.update


def test_a_long_diagram_is_cut_short():
    f = Para.id(R())
    for _ in range(300):
        f >>= lin >> nn.activation("tanh")
    assert str(F(f).formulas()).endswith("more lines")


def test_the_composition_law_on_arbitrary_learners():
    A, B, C = map(Ty, "ABC")
    text = str((Learn.box("f", A, B, Ty("P")) >> Learn.box("g", B, C, Ty("Q"))).formulas())
    assert {"U[Q] = U_g(Q, z, b)", "z = I_f(P, a)", "δ = r_g(Q, z, b)"} <= set(text.split("\n"))


def test_a_constant_is_never_confused_with_a_wire():
    formulas = L(b, losses.quadratic)(lin).formulas()
    assert formulas.update == (p - b * a * (p * a - formulas.targets),) and formulas.targets != b


def test_names_stay_text_in_latex():
    odd = sp.Symbol(r"\input{x}$%", real=True)
    latex = Para.from_sympy("f", odd * a, params=[odd], inputs=[a]).formulas().to_latex()
    assert r"\input" not in latex and r"\$\%" in latex


def test_what_comes_back_keeps_the_name_it_was_given():
    x, v = sp.symbols("x v", real=True)
    square = Lens.from_sympy("square", get=x**2, put=2 * x * v, inputs=[x], changes=[v])
    assert (square >> square).formulas().put == 4 * v * x**3


def test_a_product_that_divides_is_bracketed():
    f = Para.from_callable(lambda A, B, x: A @ x / (B @ x), R(2, 2) @ R(2, 2) @ R(2))
    assert str(f.formulas()) == "I = (Ax)/(Bx)"


def test_a_shuffle_says_which_axis_it_moves():
    def written(axis, *shape):
        return str(Para.from_callable(lambda A: ops.shuffle(A, axis), R(*shape)).formulas())

    assert [written(axis, 3, 3) for axis in (0, 1)] == ["I = σ(A, axis=0)", "I = σ(A, axis=1)"]


n, d = dims("n d")


def printed(function, dom, **options):
    return str(Para.from_callable(function, dom).formulas(**options))


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients_print_as_in_a_textbook(name):
    assert str(gradient_of(name).formulas()) == GRADIENTS[name][2]


def test_a_dense_layer_with_a_symbolic_step():
    lines = str(L(sp.Symbol("epsilon"))(nn.dense(n, d, "tanh")).formulas()).split("\n")
    assert lines[1:3] == ["U[W] = W − εδaᵀ", "U[b] = b − εδ"]


def test_the_backward_pass_of_a_transformer_has_its_customary_names():
    text = nn.transformer_block(R(4, 6), 2, causal=True).reverse().formulas().to_text()
    assert text.count("softmax") == 1 and text.count("1e-5") == 2
    assert {"μ_1", "σ_2", "x̂_2", "P", "∇P", "∇S"} <= set(re.findall(r"^[^\[\s]+", text, re.M))
    assert " if j ≥ k else −∞" in text


def test_what_matrices_cannot_say_has_indices():
    assert printed(lambda a: a - a.mean(1, keepdims=True), R(n, d)) == (
        "I[i,j] = a[i,j] − Σ_k a[i,k]/d"
    )
    lower = Para.from_callable(lambda X: np.tril(X).sum(), R(n, n)).gradient()
    assert str(lower.formulas()) == "∇X[i,j] = [i ≥ j] for i<n, j<n"
    assert printed(lambda A, x: A @ x, R(n, d) @ R(d), notation="index") == (
        "I[i] = Σ_j A[i,j]·x[j]"
    )
    with pytest.raises(CatlearnError, match='"matrix" or "index"'):
        lin.formulas(notation="einstein")


def test_different_maps_print_differently():
    rng = np.random.default_rng(0)
    big, other = rng.normal(size=(2, 6, 6))
    functions = [
        *(lambda A, axis=axis: ops.softmax(A, axis) for axis in (0, 1, (0, 1))),
        *(lambda A, c=c: A * c for c in (big, other, 0.1, 0.1 + 1e-15, big[0], big[:, :1])),
        *(lambda A, k=k: np.roll(A, k, 0) for k in (1, 2)),
        lambda A: A @ A,
        lambda A: A * A,
        lambda A: A * A.T,
        lambda A: A * big + other,
        lambda A: A * big + big,
    ]
    assert len({printed(function, R(6, 6)) for function in functions}) == len(functions)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (1e-5, "1e-5"),
        (0.25, "1/4"),
        (0.4, "0.4"),
        (sp.Rational(22, 7), "22/7"),
        (0.7978845608028654, "0.7978845608028654"),
        (sp.Rational(10**30, 3**50), "≈1392955.569"),
        (sp.Integer(10) ** 5000, "1e5000"),
    ],
    ids=range(7),
)
def test_a_number_is_exact_or_says_that_it_is_not(number, text):
    assert printed(lambda x: x + number, R()) == f"I = x + {text}"


def test_a_name_has_one_meaning():
    assert printed(lambda σ, z: ops.sigmoid(σ * z), R() ** 2) == "I = sigmoid(σz)"
    assert printed(lambda exp, n: ops.exp(exp) + n.mean(), R() @ R(n)) == "I = exp(exp') + Σn'/n"
    assert printed(lambda i, j: i * j[:, None], R(2) @ R(3), notation="index") == (
        "I[k,l] = i[l]·j[k]"
    )
    two = Para.box("f", R(), R(2)) >> Para.box("f", R(2), R())
    assert str(two.formulas()) == "I = f'(f(a))"
    odd = sp.Symbol("a + b", real=True)
    assert str(Para.from_sympy("f", 2 * odd, inputs=[odd]).formulas()) == "I = 2·“a + b”"


def test_each_random_draw_has_a_name_of_its_own():
    text = str((nn.dropout(2, 0.5) >> nn.dropout(2, 0.5)).formulas())
    assert "ξ_1 is the mask of a dropout: 0 with probability 1/2" in text and "ξ_2 is" in text


def test_a_gradient_in_some_wires():
    f = Para.from_callable(lambda W, x, y: y @ W @ x, R(3) @ R(2), params=R(2, 3))
    point = np.arange(6.0).reshape(2, 3), np.array([1.0, 2, 3]), np.array([4.0, 5])
    every = f.gradient().implement((), point)
    np.testing.assert_array_equal(f.gradient(of="W").implement((), point), np.outer(*point[:0:-1]))
    for got, k in zip(f.gradient(of=[-1, "x"]).implement((), point), (2, 1), strict=True):
        np.testing.assert_array_equal(got, every[k])
    assert str((f >> nn.activation("relu")).gradient("x").formulas()).startswith("∇x = ")
    for bad, message in ("V", "W, x, y"), (3, "no position 3"), ([], "at least"), (0.5, "whole"):
        with pytest.raises(CatlearnError, match=message):
            f.gradient(of=bad)


def test_the_work_grows_with_the_depth_and_no_faster(monkeypatch):
    made, make = [], tree.make
    monkeypatch.setattr(tree, "make", lambda *parts: made.append(0) or make(*parts))
    counts = []
    for depth in 2, 8:
        str(F(reduce(rshift, [nn.transformer_block(R(4, 6), 2)] * depth)).formulas())
        counts.append(len(made) - sum(counts))
    assert 3 * counts[0] < counts[1] < 4.5 * counts[0]


def test_nothing_recurses_on_the_depth():
    def deep(x):
        for _ in range(1500):
            x = ops.tanh(x[::-1]) * 2 + x
        return x

    assert Para.from_callable(deep, R(2)).formulas().to_text().count("tanh") == 1500


ODD_NAMES = [r"\input{x}$%", "<b>&", "é_naïve", "x''_1", "a_b_c", "名", "∇∇", "U[", "x^2"]


def with_odd_names():
    symbols = [sp.Symbol(name, real=True) for name in ODD_NAMES]
    return Para.from_sympy("f", sum(x**3 for x in symbols) ** 2, params=symbols).gradient()


def test_names_stay_text_in_html():
    page = ElementTree.fromstring(with_odd_names().formulas().to_html().replace("<br>", "<br/>"))
    assert {each.tag for each in page.iter()} <= {"div", "br", "sub", "sup"}
    assert "<b>&" in "".join(page.itertext())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_can_be_pasted_between_paragraphs(tmp_path):
    morphisms = [*map(gradient_of, GRADIENTS), with_odd_names()]
    morphisms += [prepared(name)[0].reverse() for name in EVERY]
    morphisms += [F(nn.transformer_block(R(4, 6), 2, causal=True)), nn.dropout(2, 0.5)]
    blocks = [f.formulas(each).to_latex() for f in morphisms for each in ("matrix", "index")]
    body = "\n\nText.\n".join(blocks)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}"
    (tmp_path / "page.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]


def labels_of(f, **style):
    texts = re.findall("<text.*?</text>", f.to_svg(**style), re.S)
    return [re.sub("<[^>]*>", "", text) for text in texts]


def test_the_weight_of_an_edge_has_both_ends_in_its_subscript():
    graph = nx.DiGraph([("x", "hidden"), ("hidden", "out")])
    graph.nodes["hidden"]["bias"] = True
    assert {"wx,hidden", "whidden,out", "bhidden"} <= set(labels_of(Para.from_networkx(graph)))


def test_captions_write_constants_as_formulas_do():
    def scaled(x):
        return (x * 1e-5 + 2**0.5) / (2 * n) * sp.Symbol("epsilon") / ops.sqrt(n)

    labels = set(labels_of(Para.from_callable(scaled, R(n))))
    assert {"× 1e-5", "+ ≈1.41421", "÷ (2·n)", "× ε", "÷ √n"} <= labels


def test_the_player_says_where_it_rounds():
    def page(p):
        return F(lin).trace((p,), 3.0, 1.0).to_html().encode().decode("unicode_escape")

    assert "I = p·a = 2·3 = 6" in page(2.0)
    assert "I = p·a ≈ 0.1235·3 ≈ 0.3704" in page(0.123456)
