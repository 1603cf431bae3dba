import pytest
import sympy as sp

from catlearn import CatlearnError, L, Learn, Lens, Para, R, Ty, losses, nn, ops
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


def test_the_printed_equations_mean_the_maps():
    formulas = F(nn.NNet([2, 2, 1]).to_para("square")).formulas()
    results, definitions = formulas._equations
    named = {sp.Symbol(name.name, real=True): value for name, value in results + definitions}
    inputs = [*formulas.params, *formulas.inputs, formulas.targets]
    point = {symbol: sp.Rational(k + 1, 7) for k, symbol in enumerate(inputs)}
    assert definitions
    expected = [formulas.implement, *formulas.update, *formulas.request]
    for (_, value), meant in zip(results, expected, strict=True):
        while value.free_symbols & set(named):
            value = value.xreplace(named)
        assert value.xreplace(point) == meant.xreplace(point)


def test_arrays_are_shown_whole():
    formulas = F(nn.dense(4000, 800, "tanh")).formulas()
    assert "r = a - Wᵀ·δ_1" in str(formulas)
    assert r"{W}^\top" in formulas._repr_latex_()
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
    assert "U_g(Q, I_f(P, a), b)" in text and "r_g(Q, I_f(P, a), b)" in text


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
    assert "/(a_2·a_3)" in str(f.formulas())


def test_a_shuffle_says_which_axis_it_moves():
    def written(axis, *shape):
        return str(Para.from_callable(lambda A: ops.shuffle(A, axis), R(*shape)).formulas())

    assert written(0, 3, 3).endswith("= σ(a)") and written(1, 3, 3).endswith("= σ(aᵀ)ᵀ")
    assert written(2, 3, 3, 3).endswith("= σ(a, axis 2)")
