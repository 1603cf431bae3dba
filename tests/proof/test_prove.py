import itertools
import operator
import pickle
from functools import reduce

import numpy as np
import pytest
import sympy as sp

from catlearn import (
    CatlearnError,
    CompositionError,
    ErrorFunction,
    L,
    Learn,
    Lens,
    Para,
    R,
    Ty,
    Z,
    losses,
    nn,
    ops,
    prove,
)
from catlearn.diagram.objects import Z2
from catlearn.proof.attempt import VACUOUS
from catlearn.proof.prover import FAULT
from tests.support.claims import is_genuine

x = sp.Symbol("x", real=True)
F = L(sp.Rational(1, 10), losses.quadratic)
A, B = Ty("A"), Ty("B")
traced = Para.from_callable


def is_undecided(verdict):
    """Return whether the verdict is unknown although the search ran to its end."""
    was_cut_short = any(step.startswith(("Stopped at", FAULT)) for step in verdict.steps)
    return verdict.status == "unknown" and not was_cut_short


def is_vacuous(verdict):
    """Return whether the verdict is unknown, having found no point that meets the conditions."""
    return verdict.status == "unknown" and VACUOUS in verdict.steps


def formula(expr, symbol=x, **options):
    return Para.from_sympy("f", expr, inputs=[symbol], **options)


def scalar(function):
    return traced(function, R())


def pooled(w, a):
    return ops.max_pool(ops.conv(a, w), (2, 2), padding=1)


def chain(layers):
    return reduce(operator.rshift, layers)


def test_copy_then_sum_is_not_the_identity():
    verdict = prove(Para.copy(R()) >> Para.sum(R()), Para.id(R()))
    found = verdict.counterexample
    assert (verdict.status, bool(verdict), found.map) == ("refuted", False, "implement")
    assert (found.lhs, found.rhs) == (2 * found.inputs, found.inputs)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (x**2, x**2.0),
        (0.1 * x + 0.2 * x, 0.3 * x),
        (sp.tan(2 * x), 2 * sp.tan(x) / (1 - sp.tan(x) ** 2)),
        (sp.sin(x + sp.pi / 3), sp.sin(x) / 2 + sp.sqrt(3) * sp.cos(x) / 2),
        (sp.cos(x - sp.pi / 4), (sp.sin(x) + sp.cos(x)) / sp.sqrt(2)),
        (sp.sqrt(x**2 + 2 * x + 1), abs(x + 1)),
        (sp.log(x**2 - 1), sp.log(x - 1) + sp.log(x + 1)),
        (sp.exp(x * sp.log(2)) * 3**x, 6**x),
        (sp.asinh(x), sp.log(x + sp.sqrt(x**2 + 1))),
        (1 / (1 + sp.exp(-x)), (1 + sp.tanh(x / 2)) / 2),
        (sp.Mod(x, 1), x - sp.floor(x)),
    ],
)
def test_ordinary_identities(left, right):
    assert prove(formula(left), formula(right))
    assert prove(formula(left), formula(right + sp.Rational(1, 10**30))).status == "refuted"


@pytest.mark.parametrize(
    ("left", "right", "conditions"),
    [
        (lambda a: a / a, lambda a: 0 * a + 1, ["a ≠ 0"]),
        (lambda a: ops.exp(ops.log(a)), lambda a: a, ["a > 0"]),
        (lambda a: ops.sqrt(a) ** 2, lambda a: abs(a), ["a ≥ 0"]),
        (lambda a: (a * a - 1) / (a - 1), lambda a: a + 1, ["a ≠ 1"]),
        (lambda a: (1 + a * a) / (1 + a * a), lambda a: 0 * a + 1, []),
        (lambda a: ops.where(a > 0, ops.exp(ops.log(a)), 0), ops.relu, []),
    ],
)
def test_conditions_come_from_the_formulas_as_written(left, right, conditions):
    for sides in ((left, right), (right, left)):
        verdict = prove(*map(scalar, sides))
        assert verdict
        assert list(verdict.conditions) == conditions


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (lambda a: ops.log(-1 - a * a), lambda a: ops.log(-1 - a * a)),
        (lambda a: ops.exp(ops.log(a)), lambda a: -ops.exp(ops.log(-a))),
        (lambda a: ops.sqrt(-a * a), lambda a: a),
        (lambda a: (a - a) / (a - a), lambda a: 0 * a + 1),
    ],
)
def test_conditions_that_hold_on_no_open_set_prove_nothing(left, right):
    assert is_vacuous(prove(scalar(left), scalar(right)))


def test_conditions_of_a_large_network_must_be_possible_too():
    possible = nn.dense(200, 200) >> traced(lambda a: 1 / a, R(200))
    impossible = nn.dense(200, 200) >> traced(lambda a: ops.log(-ops.exp(a)), R(200))
    assert prove(possible, possible).conditions
    assert is_vacuous(prove(impossible, impossible))


def test_a_kink_is_a_condition_of_derivatives_only():
    through_relu = scalar(lambda a: ops.relu(a) - ops.relu(-a))
    assert prove(through_relu, Para.id(R())).conditions == ()
    (condition,) = prove(F(through_relu), Learn.id(R())).conditions
    assert condition == "a ≠ 0"
    assert "kink" in condition.reason


def test_cross_entropy_keeps_hidden_values_off_0_and_1():
    G, scale = L(0.1, losses.cross_entropy), traced(lambda p, a: p * a, R(), R())
    verdict = prove(G(scale >> scale), G(scale) >> G(scale))
    assert verdict
    assert {"p_1·a ≠ 0", "p_1·a ≠ 1"} <= set(verdict.conditions)


def test_parameters_that_print_alike_stay_apart():
    lhs = traced(lambda w, v, a: w[0] * a, R(), R(1) @ R()).with_param_names("w", "w[0]")
    rhs = traced(lambda w, v, a: (w[0] + v) / 2 * a, R(), R(1) @ R())
    assert prove(lhs, rhs).status == "refuted"


def test_a_difference_outside_the_forward_domain_is_no_counterexample():
    v = sp.Symbol("v", real=True)
    stated = Lens.from_sympy("log", get=sp.log(x), put=v / abs(x), inputs=[x], changes=[v])
    assert "x > 0" in prove(scalar(ops.log).reverse(), stated).conditions


def test_a_mask_of_minus_infinity_is_not_taken_for_a_real_number():
    mask = np.array([0, -np.inf])
    masked = traced(lambda a: ops.step(ops.exp(a + mask)), R(2))
    assert prove(masked, traced(lambda a: 0 * a + 1, R(2))).status == "refuted"
    assert prove(F(masked >> masked), F(masked) >> F(masked))


def test_a_false_claim_about_masked_attention_is_refuted():
    masked = nn.attention(R(2, 1), causal=True)
    assert is_genuine(prove(masked, nn.attention(R(2, 1))))
    assert is_genuine(prove(F(masked), L(0.1, losses.product)(masked)))


def test_an_infinite_output_is_no_counterexample():
    shifted = [traced(lambda a, k=k: a + k + np.array([-np.inf]), R(1)) for k in (0, 1)]
    assert is_undecided(prove(*shifted))
    vanishing = traced(lambda a: (a - a) * np.array([np.inf]), R(1))
    assert is_vacuous(prove(vanishing, Para.id(R(1))))


def test_assumptions_are_used_listed_and_respected():
    t, c = sp.Symbol("t", negative=True), sp.Symbol("c", negative=True, even=True)
    absolute = scalar(abs)
    assert prove(formula(-t, t), absolute).conditions == ("t < 0",)
    assert prove(formula(t, t), absolute).counterexample.inputs < 0
    value = prove(formula(c * x, constants=[c]), formula(x)).counterexample.constants[c]
    assert value < 0
    assert value % 2 == 0


def test_a_function_is_not_known_by_its_name():
    class exp(sp.Function):
        pass

    assert is_undecided(prove(formula(exp(x)), formula(sp.exp(x))))


def test_a_box_named_like_an_errors_map_gets_no_false_inverse_rule():
    y, z = sp.symbols("y z", real=True)
    slope = Para.from_sympy("∂e/∂x", x - y, inputs=[x, y, z])
    inverse = Para.from_sympy("invert ∂e/∂x", x - y, inputs=[x, y])

    def learner(implement):
        box = Learn.from_callable(
            "f", implement=implement, request=lambda a, b, c, _: (a, b, c), dom=R() ** 3
        )
        return box >> F(nn.scale())

    round_trip = learner(lambda a, b, c: inverse(a, slope(a, b, c)))
    assert is_genuine(prove(round_trip, learner(lambda a, b, c: c)))
    assert prove(round_trip, learner(lambda a, b, c: b))


def test_unknown_reports_the_residual_and_what_was_tried():
    verdict = prove(formula(sp.gamma(x + 1)), formula(x * sp.gamma(x)))
    assert (verdict.status, bool(verdict), verdict.counterexample) == ("unknown", False, None)
    assert is_undecided(verdict)
    assert "gamma" in verdict.residual
    assert any("Identities" in step for step in verdict.steps)


@pytest.mark.parametrize(
    "net",
    [
        nn.dense(784, 128, "relu") >> nn.dense(128, 10, "softmax"),
        (nn.dense(300, 300, "tanh") >> nn.dense(300, 300, "sigmoid")).tie(0, 2),
        chain([nn.residual(nn.dense(8, 8, "gelu"))] * 5),
        traced(pooled, R(1, 28, 28), R(8, 1, 3, 3)),
        traced(lambda w, i: ops.tanh(w[i]), Z(3), R(5, 2)),
        nn.NNet([2, 2, 1]).to_para("tanh"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("error", [losses.quadratic, losses.quartic, ErrorFunction.arbitrary()])
def test_a_network_learns_as_its_layers_do(net, error):
    G = L(sp.Symbol("step", positive=True), error)
    assert prove(G(net), G.layerwise(net))


def test_depth_does_not_overflow_the_stack():
    net = chain([scalar(ops.tanh)] * 600)
    assert prove(F(net), F.layerwise(net))


def test_identities_apply_inside_large_networks():
    def net(activation):
        return chain([nn.dense(900, 900, activation)] * 4)

    assert prove(F(net("tanh")), F(net(lambda a: 2 * ops.sigmoid(2 * a) - 1)))
    assert prove(net("relu"), net(lambda a: (a + abs(a)) / 2))


def test_arrays_are_not_confused_with_their_entries():
    def of_matrices(function):
        return traced(function, R(2, 2) @ R(2, 2))

    for left, right in [
        (lambda a, b: a @ b, lambda a, b: b @ a),
        (lambda a, b: (a * b) @ a, lambda a, b: b * (a @ a)),
        (lambda a, b: ops.relu(a) @ ops.relu(-a), lambda a, b: 0 * b),
        (lambda a, b: a + (b + 1).sum(), lambda a, b: a + b.sum() + 1),
    ]:
        assert is_genuine(prove(of_matrices(left), of_matrices(right)))
    assert prove(of_matrices(lambda a, b: (a @ b).T), of_matrices(lambda a, b: b.T @ a.T))


def test_a_counterexample_on_a_network_is_visible_and_can_be_replayed():
    net = nn.dense(3, 4, "tanh") >> nn.dense(4, 2, "tanh")
    verdict = prove(F(net), L(0.2)(net))
    assert is_genuine(verdict)
    assert abs(verdict.counterexample.lhs - verdict.counterexample.rhs) > 1e-3


def test_the_permutation_is_reported_and_right():
    lhs = F(traced(lambda w, a: w @ a, R(3), R(2, 3)))
    rhs = F(traced(lambda w, a: a @ w, R(3), R(3, 2)))
    assert prove(lhs, rhs).permutation == tuple(np.arange(6).reshape(3, 2).T.flat)
    assert prove(lhs, lhs).permutation == tuple(range(6))


def test_neurons_and_matrices_are_one_network():
    neurons = Para.split(R() ** 2) >> nn.NNet([2, 3, 1]).to_para("tanh")
    matrices = nn.dense(2, 3, "tanh") >> nn.dense(3, 1, "tanh") >> Para.split(R())
    verdict = prove(F(neurons), F(matrices))
    assert verdict
    assert sorted(verdict.permutation) == list(range(13))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::3])
def test_every_permutation_is_found(order):
    def cycle(p, q, r, s, a):
        return p * q**2 + q * r**2 + r * p**2 + s * a

    lhs = traced(cycle, R(), R() ** 4)
    rhs = traced(lambda *w: 1 + cycle(*(w[k] for k in order), w[4]) - 1, R(), R() ** 4)
    assert prove(F(lhs), F(rhs))


def test_sides_that_agree_on_equal_parameters_are_refuted_in_every_order():
    lhs = traced(lambda p, q, r, a: p * q + r * a, R(), R() ** 3)
    rhs = traced(lambda p, q, r, a: p * p + r * a, R(), R() ** 3)
    verdict = prove(lhs, rhs, relabel=True)
    assert is_genuine(verdict)
    assert "Every other order" in verdict.steps[-1]


def test_interchange_holds_up_to_a_permutation_at_any_size():
    f, g = nn.dense(700, 700, "tanh"), nn.dense(700, 700)
    verdict = prove(F((f @ f) >> (g @ g)), (F(f) >> F(g)) @ (F(f) >> F(g)))
    assert verdict
    assert verdict.steps[0].reason == "relabelling"


def test_parameter_spaces_of_different_dimension_are_the_counterexample():
    layer = nn.dense(2, 2)
    found = prove(layer, layer >> layer).counterexample
    assert (found.lhs, found.rhs) == (layer.params, layer.params @ layer.params)


@pytest.mark.parametrize("wire", [A, R(), R(2)])
def test_arbitrary_boxes_are_refuted_with_functions(wire):
    f, g = Para.box("f", wire, wire), Para.box("g", wire, wire)
    found = prove(f >> g, g >> f).counterexample
    value = list(np.ravel(found.inputs))
    for name in "fg":
        value = [found.functions[key](*value) for key in sorted(found.functions) if key[0] == name]
    assert value[found.position[-1]] == found.lhs != found.rhs


@pytest.mark.parametrize("wire", [A, R(2)])
def test_a_reverse_derivative_is_linear_in_its_change_and_a_put_is_not(wire):
    def both_ways(lens):
        return Lens.copy(wire) >> lens @ lens, lens >> Lens.copy(wire)

    derivative = Para.box("f", wire, wire).reverse()
    assert prove(*both_ways(derivative))
    assert prove(derivative >> Lens.discard(wire), Lens.discard(wire))
    assert prove(*both_ways(Lens.box("l", wire, wire))).status == "refuted"


def test_arbitrary_learners_obey_interchange_and_do_not_commute():
    f, g = Learn.box("f", A, A, Ty("P")), Learn.box("g", A, A, Ty("Q"))
    assert prove((f @ g) >> (g @ f), (f >> g) @ (g >> f)).permutation == (0, 2, 1, 3)
    assert prove(f >> g, g >> f).status == "refuted"


def test_bits_are_polynomials_modulo_two():
    assert prove(Para.copy(Z2()) >> Para.sum(Z2()), Para.discard(Z2()) >> Para.zero(Z2()))
    assert prove(traced(lambda a: a * a, Z2()), Para.id(Z2())).status == "refuted"
    assert prove(traced(lambda a: a + 1, Z2()), Para.id(Z2())).counterexample.inputs == 0
    lhs = traced(lambda p, q, a: p * a + q, Z2(), Z2() ** 2)
    rhs = traced(lambda p, q, a: q * a - p, Z2(), Z2() ** 2)
    assert prove(lhs, rhs, relabel=True).permutation == (1, 0)


def test_bits_are_reduced_before_they_become_reals():
    twice = traced(lambda a: (a + a).as_real(), Z2())
    assert prove(twice, traced(lambda a: 2 * a.as_real(), Z2())).status == "refuted"
    assert prove(twice, Para.discard(Z2()) >> Para.zero(R())).status == "proved"


def test_huge_numbers_are_compared_without_being_written_out():
    assert prove(scalar(lambda a: (0 * a + 9) ** 9**9), Para.id(R())).status == "refuted"


def test_a_verdict_can_be_pickled():
    verdict = prove(scalar(lambda a: a / a), scalar(lambda a: 0 * a + 1))
    assert str(pickle.loads(pickle.dumps(verdict))) == str(verdict)


@pytest.mark.parametrize(
    ("lhs", "rhs", "options", "kind", "words"),
    [
        (Para.id(A), Learn.id(A), {}, CompositionError, "different categories"),
        (Para.id(A), Para.id(B), {}, CompositionError, "inputs"),
        (Para.id(A), Para.copy(A), {}, CompositionError, "outputs"),
        (x, x, {}, TypeError, "from_sympy"),
        (Para.id(A), Para.id(A), {"timeout": 0}, ValueError, "more than 0"),
        (Para.id(A), Para.id(A), {"timeout": float("nan")}, ValueError, "more than 0"),
        (Para.id(A), Para.id(A), {"timeout": "1"}, TypeError, "seconds"),
    ],
)
def test_refusals(lhs, rhs, options, kind, words):
    with pytest.raises(kind, match=words) as caught:
        prove(lhs, rhs, **options)
    assert isinstance(caught.value, CatlearnError)
