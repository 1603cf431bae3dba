"""The laws that hold, and the laws that must fail."""

import pytest
import sympy as sp

from catlearn import CatlearnError, ErrorFunction, L, Learn, Lens, Para, R, Ty, laws, losses, nn
from catlearn.diagram import two_way
from catlearn.diagram.objects import Z, forward
from catlearn.laws import derivatives
from catlearn.lenses import ParaLens

p, a, b = sp.symbols("p a b", real=True)
tenth = sp.Rational(1, 10)
F = L(tenth)
scale = Para.from_sympy("scale", p * a, params=[p], inputs=[a])
bias = Para.from_sympy("bias", p, params=[p])
square = Para.from_sympy("square", a**2, inputs=[a])
ADMISSIBLE = [
    "quadratic",
    "product",
    "quartic",
    "cosh",
    "logit_cross_entropy",
    "cross_entropy",
    "poisson",
]


def failures(verdict):
    return {name: status for name, status in statuses(verdict).items() if status != "proved"}


def statuses(verdict):
    return {name: part.status for name, part in verdict.parts.items()}


def assert_differ(verdict):
    """The counterexample, run through the two sides themselves."""
    assert verdict.status == "refuted"
    found, (lhs, rhs) = verdict.counterexample, verdict.sides
    given = [found.inputs] + [found.targets] * (found.map not in ("implement", "get"))
    left, right = (
        getattr(side, found.map)(*[params] * (not isinstance(side, Lens)), *given)
        for side, params in ((lhs, found.params), (rhs, found.rhs_params))
    )
    assert str(left) != str(right)


@pytest.mark.parametrize("kind", [Learn, Para, Lens, ParaLens])
def test_each_category_is_symmetric_monoidal(kind):
    verdict = laws.symmetric_monoidal(kind)
    assert verdict.status == "proved"
    assert [len(part.parts) for part in verdict.parts.values()] == [3, 5, 4]


def test_interchange_and_the_swap_need_a_permutation():
    verdict = laws.symmetric_monoidal()
    assert verdict["monoidal"]["interchange"].permutation == (0, 2, 1, 3)
    assert verdict["symmetry"]["naturality"].permutation == (1, 0)


def test_the_axioms_hold_for_learners_that_are_not_gradient_descent():
    odd = Learn.from_sympy(
        "odd", implement=p + a, update=a * b, request=p - b**2, params=[p], inputs=[a], targets=[b]
    )
    f = F(scale)
    assert laws.category(odd, f, odd)
    assert laws.monoidal(odd, f, f, odd)
    assert laws.symmetry(odd, f)


def test_associativity_tests_the_composition_law(monkeypatch):
    """A law that doubles each request once per composite depends on the brackets."""
    lawful = two_way.backward_map

    def doubling(wiring):
        double = Para.id(R() ** wiring.n_params) @ (Para.copy(R()) >> Para.sum(R()))
        return (Para._from_wiring(lawful(wiring)) >> double)._wiring

    monkeypatch.setattr(two_way, "backward_map", doubling)
    f = F(scale)
    assert laws.category(f, f, f)["associativity"].status == "refuted"


@pytest.mark.parametrize("name", [None, *ADMISSIBLE])
def test_the_bimonoid_laws_hold_for_every_error(name):
    verdict = laws.bimonoid(R(), name and getattr(losses, name))
    assert list(statuses(verdict).values()) == ["proved"] * 10


@pytest.mark.parametrize("x", [R(2, 2), R() @ R(2), Ty("A"), Ty()], ids=repr)
@pytest.mark.parametrize("kind", [Learn, Para, Lens])
def test_the_bimonoid_laws_hold_on_every_object(x, kind):
    assert laws.bimonoid(x, kind=kind).status == "proved"


def test_cross_entropy_brings_conditions():
    assert laws.bimonoid(error=losses.cross_entropy).conditions
    assert not laws.bimonoid(error=losses.quadratic).conditions


def test_copy_and_sum_are_not_frobenius():
    for part in laws.frobenius(error=losses.quadratic).parts.values():
        assert_differ(part)
    assert set(statuses(laws.frobenius()).values()) == {"refuted"}


def test_copy_and_discard_are_natural_without_parameters_only():
    for f in (square, square.reverse(), F(square), L(1, losses.cosh)(square)):
        assert laws.naturality(f), f
    for f in (scale, F(scale)):
        verdict = laws.naturality(f)
        assert statuses(verdict) == {"copy": "refuted", "discard": "refuted"}
        assert verdict["copy"].counterexample.rhs == R() @ R()


def test_naturality_needs_one_error_throughout_and_a_linear_put():
    assert_differ(laws.naturality(F(square), losses.product)["copy"])
    bent = Lens.from_sympy("bent", get=a, put=b**2, inputs=[a], changes=[b])
    assert_differ(laws.naturality(bent)["copy"])


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (F(Para.id(R())), "yyy"),
        (Learn.discard(R()), "yyy"),
        (L(1)(bias), "yyy"),
        (Learn.zero(R()), "yny"),
        (Learn.copy(R()), "ynn"),
        (Learn.sum(R()), "ynn"),
        (F(scale), "ynn"),
        (F(bias), "ynn"),
    ],
    ids=str,
)
def test_the_table_of_lens_laws(learner, expected):
    verdict = laws.lens(learner)
    assert list(verdict) == ["GetPut", "PutGet", "PutPut"]
    for part, holds in zip(verdict.parts.values(), expected, strict=True):
        if holds == "y":
            assert part.status == "proved"
        else:
            assert_differ(part)


def test_get_put_holds_when_the_error_is_least_on_the_diagonal():
    net = nn.dense(2, 2, "tanh")
    for error in (losses.quadratic, losses.cosh, losses.quartic, losses.cross_entropy):
        assert laws.get_put(L(tenth, error)(net)), error
    assert_differ(laws.get_put(L(tenth, losses.product)(net)))


@pytest.mark.parametrize("error", [ErrorFunction.arbitrary(), losses.quartic], ids=repr)
def test_the_lens_laws_know_the_inverse_rules(error):
    assert laws.lens(L(1, error)(Para.id(R()))).status == "proved"


def test_the_lens_laws_of_a_lens():
    first = Lens.from_sympy("first", get=a, put=[b, p], inputs=[a, p], changes=[b])
    assert laws.lens(first)
    assert laws.get_put(Lens.box("any", R(), R())).status == "refuted"


def test_rescaling_a_parameter_changes_the_step():
    verdict = laws.rescaling()
    assert_differ(verdict)
    values = [side.implement((), (1, 1, 0)) for side in verdict.sides]
    assert values == [sp.Rational(6, 5), sp.Rational(9, 5)]
    q, at, target = verdict.counterexample.inputs
    assert f"At q = {q}, a = {at}, b = {target}, the new p after a step in q is" in repr(verdict)
    assert "With p = 2q" in verdict.claim
    assert laws.reparametrisation(F, scale >> scale >> square, Para.swap(R(), R()))


def test_averaging_keeps_composition_and_breaks_the_product():
    verdict = laws.averaged_error()
    assert failures(verdict) == {"product": "refuted"}
    assert_differ(verdict["product"])


def test_functors():
    f, g = nn.dense(2, 3, "tanh"), nn.dense(3, 1)
    assert laws.functor(L(tenth, losses.cosh), f, g)
    assert laws.functor(F.layerwise, f, g)
    assert laws.functor(Para.reverse, square, square)


@pytest.mark.parametrize(
    "maps",
    [(), (scale,), (square, square, scale), (nn.dense(2, 2, "tanh"), None, nn.dense(2, 1))],
    ids=len,
)
def test_the_seven_axioms_of_the_reverse_derivative(maps):
    assert list(statuses(laws.reverse_derivative(*maps)).values()) == ["proved"] * 7


def test_the_axioms_catch_a_wrong_derivative(monkeypatch):
    right = derivatives._reverse
    monkeypatch.setattr(
        derivatives, "_reverse", lambda f: right(f) >> Para.copy(f.dom) >> Para.sum(f.dom)
    )
    verdict = laws.reverse_derivative(square, square, square)
    assert failures(verdict) == {"identity and projections": "refuted", "chain rule": "refuted"}


def test_a_picture_shows_every_equation():
    assert laws.picture(laws.bimonoid()).to_svg(wrap=600).count(">=<") == 10
    assert "≠" in laws.picture(laws.rescaling()).to_svg()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: laws.category(scale, scale, R()), "Learn.id"),
        (lambda: laws.category(scale, F(scale), scale), "different categories"),
        (lambda: laws.category(scale, bias, scale), "Cannot compose"),
        (lambda: laws.symmetric_monoidal(scale), "Name a category"),
        (lambda: laws.bimonoid(3), "must be an object"),
        (lambda: laws.bimonoid(losses.cosh), "Give the error as error="),
        (lambda: laws.bimonoid(error=losses.huber), "not one-to-one"),
        (lambda: laws.bimonoid(error=losses.cosh, kind=Para), "Only in Learn"),
        (lambda: laws.get_put(scale), "f.reverse"),
        (lambda: laws.get_put(Lens.id(forward(R()))), "what comes back"),
        (lambda: laws.get_put(F(scale), timeout=0), "timeout"),
        (lambda: laws.functor(scale, scale, scale), "F must take"),
        (lambda: laws.reverse_derivative(square, scale), "g is added to f"),
        (lambda: laws.reverse_derivative(Para.id(Z())), "Integer wires"),
        (lambda: laws.picture(scale), "takes a verdict"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(CatlearnError, match=message):
        call()
