import pytest
import sympy as sp

from catlearn import ErrorFunction, L, Learn, Para, R, losses, prove, verify_theorem
from catlearn.categories.functor import Descent
from catlearn.laws import theorem
from catlearn.laws.theorem import Theorem
from tests.support.claims import is_genuine

p, q, a, b, c, b1, b2, x, y = sp.symbols("p q a b c b1 b2 x y", real=True)
STEP = sp.Rational(1, 10)
F = L(STEP, losses.quadratic)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
LAWS = ["composition", "identities", "monoidal product", "symmetry", "relabelling", "faithfulness"]


@pytest.fixture(scope="module")
def general():
    return verify_theorem()


@pytest.fixture
def few_dimensions(monkeypatch):
    monkeypatch.setattr(theorem, "_DIMENSIONS", [(1,) * 6])


def test_every_law_is_proved_both_ways(general):
    assert general
    assert list(general) == [*LAWS, "injective on objects"]
    for law in LAWS:
        assert "whole wires" in general[law]["all dimensions"].method
        cases = general[law]["coordinates"].parts
        assert all("in coordinates" in case.method for case in cases.values())
        assert {f"A = {n}" for n in range(5)} <= {name[:5] for name in cases}


def test_each_law_names_the_lemmas_that_it_needs(general):
    def names(law):
        return [lemma.reason.split(",")[0] for lemma in general[law]["all dimensions"].lemmas]

    assert names("composition") == ["chain rule", "right inverse rule"]
    assert names("identities") == names("symmetry") == ["left inverse rule"]
    assert names("monoidal product") == []
    assert general["relabelling"]["all dimensions"].permutation == (1, 0)


@pytest.mark.parametrize(
    ("kept", "broken"), [("inverse", ["composition"]), ("gradient", ["identities", "symmetry"])]
)
def test_withholding_an_inverse_rule_breaks_the_proof(kept, broken, few_dimensions):
    verdict = Theorem(ErrorFunction.arbitrary(), 120, rules=[kept]).verdict()
    assert verdict.status == "unknown"
    assert [law for law in LAWS if not verdict[law]["all dimensions"]] == broken
    assert [law for law in LAWS if not verdict[law]["coordinates"]] == broken
    for law in broken:
        for way in (verdict[law]["all dimensions"], *verdict[law]["coordinates"].parts.values()):
            # The search ended with a difference that it could not remove, and not for lack of time.
            assert way.residual
            assert not any("time" in step.lower() for step in way.steps)


@pytest.mark.parametrize("name", ["quadratic", "product", "quartic", "cosh", "logit_cross_entropy"])
def test_a_given_error_has_its_hypothesis_checked(name, few_dimensions):
    verdict = verify_theorem(getattr(losses, name))
    assert verdict
    assert verdict["hypothesis"]
    assert verdict.conditions == ()


def test_exceptional_values_are_conditions(few_dimensions):
    assert verify_theorem(losses.cross_entropy).conditions == ("x ≠ 0", "x ≠ 1")


def test_an_error_outside_the_hypothesis_is_refuted():
    verdict = verify_theorem(ErrorFunction(sp.log(sp.cosh(x - y)), x, y))
    assert verdict.status == verdict["hypothesis"].status == "refuted"
    assert abs(verdict.counterexample.constants["g"]) >= 1


def test_parts_that_there_is_no_time_for_are_unknown():
    assert verify_theorem(timeout=1e-9).status == "unknown"


def scaling(request):
    """The learner of p·a, with the request given in terms of the gradient by a."""
    gradient = p * (p * a - b)
    update = p - STEP * a * (p * a - b)
    return Learn.from_sympy(
        "lin", implement=p * a, update=update, request=request(gradient),
        params=[p], inputs=[a], targets=[b],
    )  # fmt: skip


def copy(request):
    return Learn.from_sympy("copy", implement=[a, a], request=request, inputs=[a], targets=[b1, b2])


def discard(request):
    return Learn.from_sympy("discard", implement=[], request=request, inputs=[a], targets=[])


def composite(first_target):
    """Two learners of p·a in a row, with the first handed `first_target`."""
    one = F(lin)
    return Learn.from_sympy(
        "composite",
        implement=q * p * a,
        update=[*one.update((p,), a, first_target), *one.update((q,), p * a, c)],
        request=one.request((p,), a, first_target),
        params=[p, q], inputs=[a], targets=[c],
    )  # fmt: skip


def twice(request):
    return scaling(request) >> scaling(request)


# For each: a network, its learner given one formula, the right formula, and the wrong one.
FAULTS = {
    "request scaled by the step": (lin >> lin, twice, lambda g: a - g, lambda g: a - STEP * g),
    "f applied at the output": (lin >> lin, twice, lambda g: a - g, lambda g: p * a - g),
    "copy adds targets": (lin >> Para.copy(R()), lambda r: F(lin) >> copy(r), b1 + b2 - a, b1 + b2),
    "discard requests 0": (lin >> Para.discard(R()), lambda r: F(lin) >> discard(r), a, 0),
    "first gets the final target": (lin >> lin, composite, p * a - q * (q * p * a - c), c),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_faults_are_refuted(fault):
    whole, build, right, wrong = FAULTS[fault]
    assert prove(F(whole), build(right))
    verdict = prove(F(whole), build(wrong))
    assert verdict.status == "refuted"
    assert is_genuine(verdict)


def test_the_theorem_runs_the_librarys_own_functor(monkeypatch, few_dimensions):
    request = Descent.r
    monkeypatch.setattr(Descent, "r", lambda box, a, gradient: request(box, a, gradient / 10))
    for way in verify_theorem()["composition"].parts.values():
        assert way.status == "refuted"


def test_a_case_gives_its_dimensions_once():
    cases = verify_theorem().parts["symmetry"].parts["coordinates"]
    for report in (str(cases), cases._repr_html_(), cases.to_latex()):
        assert report.count("A = 4, B = 1") == 1
