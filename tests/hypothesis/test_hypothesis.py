"""The hypothesis of Theorem III.2, against known answers and against brute force."""

import pickle
import random
import threading

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, ErrorFunction, HypothesisError, L, Para, R, losses
from catlearn.hypothesis import decide
from catlearn.primitives.scalar.symbols import slot

x, y, g = sp.symbols("x y g", real=True)
d = x - y
third, half = sp.Rational(1, 3), sp.S.Half

# name: the inverse, and the x that are left out
ACCEPTED = {
    "quadratic": (x - g, ()),
    "product": (g, ()),
    "quartic": (x - sp.sign(g) * (abs(g) / 4) ** third, ()),
    "cosh": (x - sp.asinh(g), ()),
    "logit_cross_entropy": (1 / (1 + sp.exp(-x)) - g, ()),
    "cross_entropy": (x - g * x * (1 - x), (0, 1)),
    "poisson": (x * (1 - g), (0,)),
}
# name: whether it is one-to-one, and the values of ∂e/∂x at x = 1
REFUSED = {
    "log_cosh": (True, "(-1, 1)"),
    "linex": (True, "(-1, ∞)"),
    "absolute": (False, "{-1, 0, 1}"),
    "huber": (False, "[-1, 1]"),
    "hinge": (False, "(-1, ∞)"),
}
TARGETS = np.array([-7.3, -2.1, -0.4, 0.3, 0.9, 1.7, 5.2])


def error(expr, **options):
    return ErrorFunction(expr, x, y, **options)


def finding_on(e):
    """The error's hypothesis, which must not have been cut short by the time limit."""
    finding = e.hypothesis
    assert not finding._timed_out
    return finding


def assert_inverts(e, at=1.25):
    """The gradient against a finite difference of e, and the inverse against the gradient."""
    gradients = e.gradient(at, TARGETS)
    if np.isfinite(e(at, TARGETS)).all():
        difference = (e(at + 1e-6, TARGETS) - e(at - 1e-6, TARGETS)) / 2e-6
        np.testing.assert_allclose(gradients, difference, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(e.inverse(at, gradients), TARGETS, rtol=1e-7, atol=1e-7)


def assert_witnesses(e):
    witness = e.hypothesis.witness
    at = witness["x"]
    assert witness.keys() & {"g", "y1", "twice"}
    if "y1" in witness:
        assert witness["y1"] != witness["y2"]
        assert abs((e.gradient(at, witness["y1"]) - e.gradient(at, witness["y2"])).evalf()) < 1e-12
    values = e.gradient(float(at), np.linspace(-40, 40, 80_001))
    if "g" in witness:
        assert np.nanmin(abs(values - float(witness["g"]))) > 1e-3
    if "twice" in witness:
        assert np.count_nonzero(np.diff(np.sign(values - float(witness["twice"])))) >= 2


@pytest.mark.parametrize("name", ACCEPTED)
def test_an_accepted_error_has_the_inverse_of_the_table(name):
    shipped, (inverse, exceptions) = getattr(losses, name), ACCEPTED[name]
    assert shipped._definition.inverse is None
    assert shipped.hypothesis.status == "proved"
    assert shipped.hypothesis.exceptions == exceptions
    assert sp.simplify(shipped.inverse() - inverse) == 0
    assert_inverts(shipped, 0.25)
    assert error(shipped(), inverse=sp.Lambda((x, g), inverse)).hypothesis


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_error_comes_with_a_reason_and_a_witness(name):
    shipped, (one_to_one, values) = getattr(losses, name), REFUSED[name]
    finding = shipped.hypothesis
    assert (finding.status, finding.one_to_one, finding.onto) == ("refuted", one_to_one, False)
    assert not finding
    assert f"its values are {values}," in finding.reason
    assert_witnesses(shipped)
    with pytest.raises(HypothesisError, match=r"not onto.*no y gives g = .*train\(.*loss="):
        L(0.1, shipped)


@pytest.mark.parametrize("name", [*ACCEPTED, *REFUSED])
def test_rescaling_and_shifting_do_not_change_the_answer(name):
    original = getattr(losses, name)
    moved = error(-original(2 * x - 1, 3 * y + half) / 7 + x + y**2 + 5)
    assert moved.hypothesis.status == original.hypothesis.status
    if name in ACCEPTED:
        assert moved.hypothesis.exceptions == tuple(half * (k + 1) for k in ACCEPTED[name][1])
        assert_inverts(moved, 0.625)
    else:
        assert moved.hypothesis.one_to_one == REFUSED[name][0]
        assert_witnesses(moved)


@pytest.mark.parametrize(
    "expr",
    [
        sp.expand((x - 2 * y - 1) ** 4),
        sp.exp(d) + sp.exp(-d),
        d**2 + d**4,
        abs(d) ** 3,
        abs(d) ** 1.5,
        sp.Piecewise((d**2, d > 0), (3 * d**2, True)),
        x * sp.sinh(y**3 / 50),
        (sp.tanh(x) - y) ** 2,
        d**2 + sp.log(sp.cosh(d)),
        d**2 - sp.cos(d),
        x**3 * y / 3 + x * y**3 + x * y,
    ],
    ids=str,
)
def test_other_bijections(expr):
    assert finding_on(error(expr)).exceptions == ()
    assert_inverts(error(expr))


@pytest.mark.parametrize(
    "expr",
    [
        x**2,
        x * y**2,
        sp.sqrt(1 + d**2),
        sp.log(1 + d**2),
        1 - sp.cos(d),
        d**2 / 2 + abs(d),
        d**4 - d**2 / 10**30,
        sp.log(1 + sp.exp(-x * y)),
        sp.log(sp.exp(d) + sp.exp(-d)),
        sp.Max(0, 1 - x * y) ** 2,
        sp.Max(0, abs(d) - sp.Rational(1, 10**20)) ** 2,
        x**2 * y / 2 + x * y**3,
        y * sp.sin(x),
        y * sp.Max(0, x),
    ],
    ids=str,
)
def test_other_failures(expr):
    assert error(expr).hypothesis.status == "refuted"
    assert_witnesses(error(expr))


ROOTS = sp.Piecewise((sp.sqrt(abs(y) - 5) - sp.sqrt(y - 5), y > 0), (0, True))


@pytest.mark.parametrize(
    "curve",
    [
        y + (2 * y - 2) / (y - 1),
        (y - 1) ** 4 / (2 * y - 2),
        sp.sqrt(y - 1) * sp.sqrt(4 * y - 4),
        y + ROOTS,
        y + 1 / (1 + 1 / sp.Heaviside(y, 1)) - sp.Heaviside(y, 1) / 2,
        y + sp.sqrt(sp.sign(y)) * sp.sqrt(sp.sign(y + y**3)) - sp.sign(y),
    ],
    ids=str,
)
def test_a_gap_that_would_cancel_is_found(curve):
    e = error(x * curve)
    assert e.hypothesis.status == "refuted"
    with pytest.raises(CatlearnError, match="no real value"):
        e.gradient(e.hypothesis.witness["x"], e.hypothesis.witness["y"])


@pytest.mark.parametrize(
    "expr",
    [
        sp.Piecewise((y * x * sp.sqrt(x), x > 0), (y * x, True)),
        x * sp.Piecewise((sp.sqrt(y), y > 1), (y, True)),
        x * (y + (abs(y) - y) ** y**2),
    ],
    ids=str,
)
def test_what_has_a_value_is_not_said_to_lack_one(expr):
    assert "no real value" not in finding_on(error(expr)).reason


def test_every_kink_of_a_maximum_of_three_is_seen():
    assert_inverts(error(x * (y + sp.Max(y, 2 * y, 1 - y / 2))))
    capped = error(x * sp.Min(y, 2 * y, 7))
    assert "its values are (-∞, 7]," in capped.hypothesis.reason


def test_an_inverse_on_one_side_does_not_show_that_a_map_is_onto():
    linex = error(sp.exp(d) - d, inverse=lambda x, g: x - sp.log(1 + g))
    assert (linex.hypothesis.one_to_one, linex.hypothesis.onto) == (True, False)


def random_curve(source):
    t = source.choice([1, -1, 2]) * y + source.randint(-2, 2)
    knot = source.randint(-2, 2)
    shapes = [t, t**3, t * abs(t), sp.Max(t, knot), sp.Min(t, knot), abs(t), sp.sign(t), t**2]
    shapes += [sp.Piecewise((t, t < knot), (2 * t - knot + source.randint(-1, 1), True))]
    shapes += [sp.Piecewise((t, abs(t) <= 1), (sp.sign(t), True))]
    return source.choice([1, 1, 2, -1]) * source.choice(shapes)


@pytest.mark.parametrize("seed", range(40))
def test_random_curves_agree_with_brute_force(seed):
    source = random.Random(seed)
    curve = random_curve(source) + random_curve(source)
    e = error(x * curve)
    values = e.gradient(0.0, np.arange(-30 * 512, 30 * 512) / 512)
    steps, ends = np.diff(values), e.gradient(0.0, np.array([-1e6, 1e6]))
    sizes = abs(steps)
    is_monotone = (steps > 0).all() or (steps < 0).all()
    jumps = (sizes[2:-2] > 0.2 + 2 * np.maximum(sizes[:-4], sizes[4:])).any()
    is_bijection = is_monotone and not jumps and abs(ends).min() > 1e4
    assert bool(finding_on(e)) == is_bijection, curve
    if is_bijection:
        assert_inverts(e)
    elif e.hypothesis.status == "refuted":
        assert_witnesses(e)


def test_a_root_takes_the_real_branch():
    identity = L(1, losses.quartic)(Para.id(R()))
    assert (identity.request((), 1, 3), losses.quartic.inverse(0, -32)) == (3, 2)
    assert identity.request((), 1.0, 3.0) == pytest.approx(3)


def test_an_inverse_with_no_formula_works_exactly_and_numerically():
    identity = L(1, error(d**2 + sp.log(sp.cosh(d))))(Para.id(R()))
    assert identity.request((), 1, sp.Rational(-7, 2)) == sp.Rational(-7, 2)
    assert identity.request((), 1.0, 1e-9) == pytest.approx(1e-9, rel=1e-5)
    inverse = error(d**2 + sp.log(sp.cosh(d))).inverse()
    assert pickle.loads(pickle.dumps(inverse)) == inverse
    assert inverse.diff(g).subs({x: 0, g: 0}) == -third


def test_cross_entropy_is_used_outside_the_unit_interval():
    e = losses.cross_entropy
    assert (e.gradient(2, 5), e.inverse(2, sp.Rational(3, 2))) == (sp.Rational(3, 2), 5)
    assert e._conditions(x) == [sp.Ne(x, 0), sp.Ne(x, 1)]


def test_gradients_neither_cancel_nor_overflow():
    near = 0.3 + 2.0**-50
    exact = losses.cross_entropy.gradient(sp.Rational(near), sp.Rational(0.3))
    assert losses.cross_entropy.gradient(near, 0.3) == pytest.approx(float(exact), rel=1e-12, abs=0)
    far = np.array([-800.0, 800.0])
    assert list(losses.logit_cross_entropy.gradient(far, 0.0)) == [0, 1]
    assert list(losses.log_cosh.gradient(far, 0.0)) == [-1, 1]


def test_exceptional_points_may_be_irrational():
    assert error(y * (x**3 / 3 - 2 * x)).hypothesis.exceptions == (-sp.sqrt(2), sp.sqrt(2))
    (root,) = error(y * sp.log(x**5 - x - 1), domain=sp.Interval(1, 2)).hypothesis.exceptions
    assert float(root) == pytest.approx(1.1673039782614187)


def test_a_domain_decides_which_x_count():
    assert "Give a domain" in error(y * sp.sqrt(x)).hypothesis.reason
    restricted = error(y * sp.sqrt(x), domain=sp.Interval(0, sp.oo))
    assert restricted.hypothesis.exceptions == (0,)
    assert restricted._conditions(x) == [sp.Le(0, x), sp.Ne(x, 0)]
    assert error(y * sp.sin(x), domain=sp.Interval(0, 2)).hypothesis.exceptions == (sp.pi / 2,)


def test_constants_stay_symbolic():
    c, any_sign = sp.Symbol("c", positive=True), sp.Symbol("k", real=True)
    assert error(c * d**2, constants=[c]).inverse() == x - g / (2 * c)
    for may_vanish in (any_sign * d**2, any_sign * x**2 * y):
        assert finding_on(error(may_vanish, constants=[any_sign])).status == "unknown"
    assert error(c * abs(d), constants=[c]).hypothesis.witness["c"] == 1


@pytest.mark.parametrize(
    ("expr", "inverse", "reason"),
    [
        (d**2 / 2, lambda x, g: x + g, "is wrong"),
        (d**2 / 2, lambda x, g: x - g + sp.Rational(1, 10**60), "is wrong"),
        (d**4, lambda x, g: x - sp.cbrt(g / 4), "no real value"),
        (sp.log(sp.cosh(d)), lambda x, g: x - sp.atanh(g), "not onto"),
        (d**2 / 2, lambda x, g: (x**2 - 7 * x) / (x - 7) - g, "no real value at x = 7"),
        (d**2 / 2, lambda x, g: x - (g**2 - 7 * g) / (g - 7), "Could not decide"),
        (d**2 / 2, lambda x, g: x - (g * (x - 7) ** 2 + g**3) / ((x - 7) ** 2 + g**2), "Could not"),
        (d**2 / 2, lambda x, g: x - g + sp.Max(0, half - abs(g - 700)), "Could not decide"),
    ],
)
def test_a_stated_inverse_is_not_believed(expr, inverse, reason):
    constructed = error(expr, inverse=inverse)
    assert not finding_on(constructed)
    with pytest.raises(HypothesisError, match=reason):
        L(0.1, constructed)


def test_a_stated_inverse_may_be_spelled_otherwise():
    assert_inverts(error(sp.cosh(d), inverse=lambda x, g: x - sp.log(g + sp.sqrt(g**2 + 1))), 0.5)


@pytest.mark.parametrize("expr", [sp.gamma(d), sp.Function("e")(x, y), sp.zeta(x * y)], ids=str)
def test_what_cannot_be_decided_says_so(expr):
    assert finding_on(error(expr)).status == "unknown"
    with pytest.raises(HypothesisError, match="Could not decide"):
        L(0.1, error(expr))


def test_the_search_is_stopped_off_the_main_thread_too():
    hopeless = (slot(0) + slot(1) + 1) ** 900 * (slot(0) * slot(1) - 2) ** 901 + slot(1)
    found = []
    worker = threading.Thread(target=lambda: found.extend(decide(hopeless, sp.Reals, None, 0.2)))
    worker.start()
    worker.join()
    assert "stopped after 0.2 s" in found[0].reason


def test_softmax_cross_entropy_is_refused_with_the_way_out():
    for loss in (losses.softmax_cross_entropy, losses.dot):
        with pytest.raises(HypothesisError, match="loss="):
            L(0.1, loss)


def test_a_notebook_gets_typeset_formulas():
    for name in (*ACCEPTED, *REFUSED):
        finding = pickle.loads(pickle.dumps(getattr(losses, name).hypothesis))
        assert "∂e/∂x = " in finding._repr_html_()
        assert "*" not in finding._repr_html_()


def test_an_error_is_a_value():
    u, v = sp.symbols("u v")
    assert len({losses.quadratic, ErrorFunction(0.5 * (u - v) ** 2, u, v), losses.cosh}) == 2
    stated = error(d**2, inverse=lambda x, g: x - g / 2, domain=sp.Interval(0, 0.1), name="mine")
    for e in (stated, losses.poisson, losses.huber, ErrorFunction.arbitrary()):
        for copy in (pickle.loads(pickle.dumps(e)), ErrorFunction._of(e._definition)):
            assert (copy, copy.name, copy.hypothesis) == (e, e.name, e.hypothesis)
    with pytest.raises(CatlearnError):
        ErrorFunction._of(stated._definition._replace(arbitrary=True))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: error("(x-y)**2"), "not parsed"),
        (lambda: error(d * g), "symbol g"),
        (lambda: ErrorFunction(d, x, x), "declared twice"),
        (lambda: error(d**2, inverse=x - g), "must be a function"),
        (lambda: error(d**2, inverse=lambda u: u), "two sympy symbols"),
        (lambda: error(d**2, inverse=lambda u, v: u - y), "symbol y"),
        (lambda: error(d**2, domain=(0, 1)), "Interval"),
        (lambda: error(d**2, domain=sp.FiniteSet(1)), "Interval"),
        (lambda: losses.quadratic([1, 2], [1, 2, 3]), "broadcast"),
        (lambda: L(0.1, "quadratic"), "losses.quadratic"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(CatlearnError, match=message):
        build()
