"""What a verdict says was claimed, and how its steps read."""

from functools import reduce
from operator import rshift

import numpy as np
import sympy as sp

from catlearn import Derivation, ErrorFunction, Free, L, Para, R, Rule, Ty, dims, nn, ops, prove
from tests.formulas.test_read_back import check_lines

n = dims("n")
X = Ty("X")


def verdict_on(left, right, dom, **options):
    return prove(Para.from_callable(left, dom), Para.from_callable(right, dom), **options)


def test_the_claim_is_a_formula():
    verdict = verdict_on(
        lambda B, C: ops.einsum("ij,kj->ik", C, B), lambda B, C: (B @ C.T).T, R(n, n) ** 2
    )
    assert verdict.claim == "CBᵀ = (BCᵀ)ᵀ, for all n"
    assert r"$C\,B^{\top} = (B\,C^{\top})^{\top}$, for all n" in verdict.to_latex()
    assert "<img" in verdict.to_html()


def test_the_grouping_that_is_claimed_is_shown():
    verdict = verdict_on(
        lambda A, B, x: A @ B @ x, lambda A, B, x: A @ (B @ x), R(n, n) ** 2 @ R(n)
    )
    assert verdict.claim == "(AB)x = A·(Bx), for all n"


def test_a_middle_line_joins_the_sides():
    verdict = verdict_on(
        lambda A, B, C: A @ (B + C), lambda A, B, C: (B.T @ A.T).T + A @ C, R(n, n) ** 3
    )
    assert verdict.steps == ("I = A·(B + C)", "= AB + AC", "= (BᵀAᵀ)ᵀ + AC")


def test_the_inverse_of_the_error_is_not_the_users_box():
    A, B, C, P, Q = map(Ty, "ABCPQ")
    f, g = Para.box("f", A, B, params=P), Para.box("g", B, C, params=Q)
    F = L(sp.Symbol("epsilon"), ErrorFunction.arbitrary())
    verdict = prove(F(f >> g), F(f) >> F(g))
    assert verdict.steps[:3] == (
        "e_x(z, e_x⁻¹(z, δ_2)) = δ_2",
        "I = g(q, z)",
        "U[p] = p − ε·R[f]_1(p, a, δ_2)",
    )
    assert verdict.lemmas == ("e_x(x, e_x⁻¹(x, v)) = v",)


def test_a_deep_proof_has_a_line_for_each_block_and_one_list_of_values():
    def net(layer):
        return lambda x, W: reduce(lambda z, _: z + ops.tanh(layer(z, W)), range(6), x)

    verdict = verdict_on(net(lambda z, W: z @ W), net(lambda z, W: (W.T @ z.T).T), R(n, n) ** 2)
    assert verdict.steps[1:3] == ("(Wᵀz_1ᵀ)ᵀ = z_1·W", "(Wᵀz_2ᵀ)ᵀ = z_2·W")
    assert not any("ᵀ" in line for line in verdict.definitions)
    assert check_lines(verdict, {"n": 3})


def test_a_refutation_points_at_the_axis():
    def attention(axis):
        return lambda q, k, v: ops.softmax(q @ k.transpose(0, 2, 1), axis) @ v

    verdict = verdict_on(attention(0), attention(2), R(3, 5, 4) ** 3)
    assert verdict.steps[:2] == ("softmax(z, axis=0)", "softmax(z, axis=2)")
    assert verdict.definitions == ("z[i,j,l] = Σ_m q[i,j,m]·k[i,l,m]",)


def test_a_refutation_of_a_deep_net_is_a_few_lines():
    gelu, relu = (nn.transformer_block(R(8, 16), 2, activation=each) for each in ("gelu", "relu"))
    verdict = prove(*(reduce(rshift, [gelu, middle, gelu]) for middle in (gelu, relu)))
    assert verdict.status == "refuted" and verdict.steps[:2] == ("gelu(h)", "relu(h)")
    lines = str(verdict).splitlines()
    assert len(lines) < 12 and max(map(len, lines)) < 250


def test_the_conditions_of_cosine_similarity():
    def cosine(x, y):
        return x @ y / np.linalg.norm(x) / np.linalg.norm(y)

    verdict = verdict_on(cosine, lambda x, y: cosine(y, x), R(n) ** 2)
    assert set(verdict.conditions) == {"‖x‖ ≠ 0", "‖y‖ ≠ 0"}


def test_a_rewriting_step_shows_both_terms():
    b = Free.box("b", X @ X, X @ X)
    left, right = b @ X >> X @ b >> b @ X, X @ b >> b @ X >> X @ b
    verdict = prove(left >> b @ X, right >> b @ X, using=[Rule("braid", left, right)])
    assert "(b ⊗ X); (X ⊗ b); (b ⊗ X) becomes (X ⊗ b); (b ⊗ X); (X ⊗ b)" in verdict.steps
    assert verdict.claim.startswith("(b ⊗ X); (X ⊗ b); (b ⊗ X); (b ⊗ X) = ")


def test_a_derivation_in_latex():
    h = Free.box("h%", X, X)
    latex = Derivation(h >> h).by(Rule("twice & once", h >> h, h)).to_latex()
    assert latex.startswith(r"\begin{align*}") and latex.endswith(r"\end{align*}")
    assert r"\text{h\%; h\%}" in latex and r"twice \& once" in latex


def test_long_sides_are_described_by_what_tells_them_apart():
    def deep(activation):
        return lambda x, W: reduce(lambda z, _: z + activation(z @ W), range(6), x)

    verdict = verdict_on(deep(ops.tanh), deep(ops.sin), R(2, 2) ** 2)
    assert verdict.claim == "a diagram of 25 boxes with tanh = a diagram of 25 boxes with sin"
    f = nn.dense(1, 1, "tanh")
    verdict = prove(L(0.5)(f), L(0.1)(f))
    assert verdict.claim == "L(dense; tanh) with step 1/2 = L(dense; tanh) with step 0.1"


def test_long_free_diagrams_are_described_too():
    b, c = Free.box("b", X @ X, X @ X), Free.box("c", X @ X, X @ X)
    sides = (reduce(rshift, [b @ X >> X @ each] * 30) for each in (b, c))
    assert prove(*sides).claim == "a diagram of 60 boxes with b = a diagram of 60 boxes with c"


def test_a_claim_has_no_swap_that_was_not_written():
    cup, cap = Free.box("cup", Ty(), X @ X), Free.box("cap", X @ X, Ty())
    assert prove(cup @ X >> X @ cap, Free.id(X)).claim == "(cup ⊗ X); (X ⊗ cap) = id"


def test_a_hypothesis_is_an_equation_and_the_reason_for_its_step():
    verdict = verdict_on(
        lambda x, A: A.T @ x, lambda x, A: A @ x, R(n) @ R(n, n), given=lambda x, A: A == A.T
    )
    assert verdict.conditions == ("A = Aᵀ",) and "what is given" in verdict.steps[-1].reason


def test_a_gradient_that_is_its_own_formula_goes_by_its_name():
    gradient = Para.from_callable(lambda X: ops.logdet(X), R(n, n)).gradient()
    verdict = prove(gradient, Para.from_callable(lambda X: ops.inv(X).T, R(n, n)))
    assert verdict.claim == "∇X = X⁻ᵀ, for all n"


def test_an_inequality_that_is_left_open_is_printed_as_one():
    verdict = verdict_on(
        lambda x: ops.sin(x) * ops.cos(3 * x), lambda x: 0.9 + 0 * x, R(), relation="<="
    )
    assert verdict.status == "unknown" and verdict.residual == "sin(x)·cos(3x) ≤ 0.9"
    assert "Left to show\n" in str(verdict)


def test_cases_beside_an_inequality_are_in_brackets():
    verdict = verdict_on(lambda x: ops.where(x > 0, x, 2 * x), lambda x: abs(x), R(), relation="<=")
    assert verdict.steps == ("(x if x > 0 else 2x) ≤ |x|",)


def test_rewriting_steps_do_not_run_together_in_latex():
    h = Free.box("h", X, X)
    latex = prove(h >> h >> h, h, using=[Rule("twice", h >> h, h)]).to_latex()
    assert latex.splitlines().count(r"\noindent h; h becomes h\quad{\footnotesize(twice)}") == 2
