"""Proofs in `Free`: structure, families, variables, inequalities and parameters."""

import copy
import json
import pickle
import re
from random import Random

import pytest
import sympy as sp

from catlearn import (
    CatlearnError,
    Derivation,
    Free,
    Para,
    R,
    Rule,
    Ty,
    dims,
    prove,
    teaching,
    theories,
)
from tests.proof.test_lean import complaints, needs_lean
from tests.support.course import CLAIMS, chain

X, Y, P = Ty("X", "Y", "P")
f, g, h = (Free.box(name, X, X) for name in "fgh")
a, b = sp.symbols("a b")
ID, SWAP, COPY = Free.id(X), Free.swap(X, X), Free.copy(X)
SNAKE = X @ Free.cup(X) >> Free.cap(X) @ X


def k(value):
    return Free.box("k", X, X, args=[value], shape="triangle")


MULTIPLY = Rule("multiply", k(a) >> k(b), k(a * b))


@pytest.fixture
def short_searches(monkeypatch):
    """Bound each search by its diagrams alone, so that no result depends on the clock."""
    monkeypatch.setattr("catlearn.proof.rules.free_prover._SHORT_SEARCH", 10)
    monkeypatch.setattr("catlearn.proof.rules.free_prover.MAX_DIAGRAMS", 50)


def status(*args, **options):
    """The status of a verdict that did not run out of time."""
    verdict = prove(*args, timeout=6000, **options)
    assert not any("more time" in hint for hint in verdict.advice)
    return verdict.status


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_of_the_course_is_proved(name):
    lhs, rhs, _, using, relation = CLAIMS[name]
    verdict = prove(lhs, rhs, using=using, relation=relation, timeout=6000)
    assert verdict.check(json.loads(json.dumps(verdict.certificate)))
    assert (verdict.derivation.start, verdict.derivation.end) == (lhs, rhs)
    assert prove(lhs, rhs, using=verdict.derivation, relation=relation).check()


@pytest.mark.slow
@pytest.mark.parametrize("name", CLAIMS)
def test_its_twin_is_not(name, short_searches):
    lhs, _, twin, using, relation = CLAIMS[name]
    assert status(lhs, twin, using=using, relation=relation) != "proved"


def test_a_proof_modulo_structure_pickles_and_draws():
    lhs, rhs, _, using, _ = CLAIMS["scalars"]
    verdict = pickle.loads(pickle.dumps(prove(lhs, rhs, using=[using, theories.markov()])))
    assert verdict.check() and "multiply" in verdict.derivation.to_svg()
    assert pickle.loads(pickle.dumps(theories.cartesian())).table().to_svg().count("discard") >= 1


def test_no_damaged_certificate_proves_the_twin():
    lhs, rhs, twin, using, _ = CLAIMS["phases"]
    true, draw = prove(lhs, rhs, using=using), Random(0)
    false, subject = copy.copy(true), true._statement
    claim = subject.between(lhs._wiring, twin._wiring)
    vars(false)["_statement"] = type(subject)(
        claim, subject.rules, (), subject.instances, subject.more_boxes
    )
    text = json.dumps(true.certificate)
    digits = [found.start() for found in re.finditer(r"\d", text)]
    for _ in range(100):
        damaged = list(text)
        for place in draw.sample(digits, draw.randint(0, 2)):
            damaged[place] = draw.choice("012345")
        assert not false.check(json.loads("".join(damaged)))


def test_the_kernel_checks_the_bijection_and_the_laws():
    verdict = prove(COPY >> f @ f >> g @ h, COPY >> f @ f >> h @ g >> SWAP)
    bijection = verdict.certificate["bijection"]
    assert verdict.check()
    for j in range(len(bijection)):
        for i in range(j):
            exchanged = list(bijection)
            exchanged[i], exchanged[j] = bijection[j], bijection[i]
            assert not verdict.check(verdict.certificate | {"bijection": exchanged})
    lhs, rhs, _, using, _ = CLAIMS["a theory's spiders"]
    verdict = prove(lhs, rhs, using=using)
    assert verdict.check() and not verdict.check(
        verdict.certificate | {"laws": verdict.certificate["laws"][:-1]}
    )


@pytest.mark.parametrize(
    ("lhs", "rhs", "expected"),
    [
        (ID.trace(X), Free.spider(X, 0, 0, "red"), "proved"),
        (ID.trace(X), Free.id(X.dual).trace(X.dual), "proved"),
        (ID.trace(X), Free.id(Ty()), "refuted"),
        (ID.trace(X), Free.id(Y).trace(Y), "refuted"),
        (Free.spider(X, 1, 2).transpose(), Free.spider(X.dual, 2, 1), "proved"),
        (Free.spider(X, 0, 2), Free.spider(X, 0, 2, "red"), "refuted"),
        (Free.cup(X) >> Free.swap(X.dual, X), Free.cup(X.dual), "proved"),
        (COPY >> Free.discard(X) @ X, ID, "proved"),
        (COPY >> Free.sum(X), ID, "refuted"),
        (COPY, Free.spider(X, 1, 2), "refuted"),
        (f >> Free.discard(X), Free.discard(X), "refuted"),
        (f.dagger(), f, "refuted"),
        (k(0.5 * (a + 2)), k(a / 2 + 1), "proved"),
        (k(a), k(b), "refuted"),
        (k(sp.sin(a) ** 2 + sp.cos(a) ** 2), k(1), "unknown"),
        (*(Free.box("σ", X @ X, X @ X, shape=shape) for shape in ("over", "under")), "refuted"),
    ],
)
def test_the_structure_has_these_laws_and_no_others(lhs, rhs, expected):
    assert status(lhs, rhs) == expected


def test_what_is_in_normal_form_stays_as_it_is():
    for each in (
        COPY >> f @ X,
        COPY >> X @ f,
        Free.cup(X @ Y),
        Free.cap(X.dual),
        f.trace(X),
        f.transpose(),
        Free.spider(X.dual, 2, 3),
        f @ g >> Free.sum(X),
    ):
        assert each.normal_form() == each


def test_wires_bend_only_if_one_is_bent_already(short_searches):
    apart = Rule("apart", f @ g, g @ f)
    assert not (COPY >> (f >> h >> g) @ X).matches(apart)
    assert (SNAKE >> f >> h >> g).rewrite(apart) == g >> h >> f


def test_matches_as_written_come_first_and_keep_the_picture():
    twice = Rule("twice", f >> f, g)
    found = (f >> f >> SNAKE >> f).matches(twice)
    assert [match.paths for match in found] == [("f#1", "f#2"), ("f#2", "f#3")]
    assert [match.result for match in found] == [g >> SNAKE >> f, f >> g]
    assert "modulo structure" in repr(found[1]) and found[1].to_svg()
    assert (f >> SNAKE >> f).simplify(twice) == g and SNAKE.simplify(twice) == SNAKE


def test_a_commutative_theory_is_structure_for_its_own_rules():
    theory = theories.hopf(X, commutative=True)
    m, _, d, _, s = theory.boxes.values()
    hidden = d >> X @ d >> s @ f @ X >> X @ m >> m
    assert hidden.rewrite(theory.rules["left antipode"]) == f == hidden.simplify(theory)
    derivation = Derivation(hidden).by(theory.rules["left antipode"], to=f)
    assert teaching.check(derivation, (hidden, f), using=theory)
    alone = teaching.check(derivation, (hidden, f), using=theory.rules["left antipode"])
    assert "'associativity', which is not allowed" in str(alone.counterexample)


def test_symbols_match_any_value_that_fits():
    assert chain(*map(k, range(1, 30))).simplify(MULTIPLY) == k(sp.factorial(29))
    assert (k(b) >> k(a + 1)).rewrite(MULTIPLY).args == (a * b + b,)
    assert (k(0.1) >> k(3)).rewrite(MULTIPLY) == k(0.3)
    cancel = Rule("cancel", k(1 / a) >> k(a), ID)
    assert (k(0.5) >> k(2)).simplify(cancel) == ID and not (k(2) >> k(2)).matches(cancel)
    assert k(7).rewrite(Rule("peel", k(2 * a + 1), k(a) >> f)) == k(3) >> f
    assert not k(0).matches(Rule("invert", k(a), k(1 / a)))
    p = sp.Symbol("p", positive=True)
    assert [len(k(x).matches(Rule("root", k(p), k(sp.sqrt(p)) >> f))) for x in (4, -4, a)] == [
        1,
        0,
        0,
    ]
    assert k(2).dagger().rewrite(Rule("adjoint", k(a).dagger(), k(-a))) == k(-2)
    assert Derivation(k(6)).by(MULTIPLY.reverse(), to=k(2) >> k(3)).end == k(2) >> k(3)
    with pytest.raises(CatlearnError, match="no values for a, b"):
        k(6).rewrite(MULTIPLY.reverse())


def test_a_rule_with_variables_exhausts_no_search(short_searches):
    rules = [MULTIPLY, Rule("two", k(2), f), Rule("three", k(3), f)]
    assert status(k(6), k(4), using=rules) != "refuted"  # both are f >> f


def test_a_family_is_asked_about_each_box_and_holds_for_that_box_alone(short_searches):
    only = Rule.for_each_box("only", lambda box: (box, ID) if box.args == (a,) else None)
    lemma = prove(k(a), ID, using=only)
    assert lemma.check() and status(k(a) >> k(2), ID, using=[only, lemma]) != "proved"
    general = prove(k(a) >> k(b), k(b) >> k(a), using=MULTIPLY)
    assert prove(k(2) >> k(3), k(3) >> k(2), using=general).check()


def test_a_family_for_each_wire():
    def flip(x):
        return Free.box("flip", x, x)

    family = Rule.for_each_wire("involution", lambda x: (flip(x) >> flip(x), Free.id(x)))
    both = flip(X) @ flip(Y)
    assert prove(both >> both, Free.id(X @ Y), using=family).check()
    assert (
        len((both >> both).matches(family)) == 2 and (both >> both >> both).simplify(family) == both
    )
    assert Derivation(Free.id(Y)).by(family.reverse()).end == flip(Y) >> flip(Y)


def test_a_family_that_makes_new_boxes_refutes_nothing(short_searches):
    def primed(box):
        return box, g if box.name == "f''" else Free.box(box.name + "'", X, X)

    assert status(f, g, using=Rule.for_each_box("prime", primed)) == "unknown"


def test_a_rule_holds_of_daggers_too():
    assert prove(g.dagger() >> f.dagger(), h.dagger(), using=Rule("r", f >> g, h)).check()


def test_an_unknown_verdict_names_the_rules_that_it_could_not_use():
    stuck = prove(k(4), f, using=Rule("square", k(a * a), f))
    assert stuck.status == "unknown" and "'square' matches nothing" in stuck.advice[0]
    rule = Rule("deterministic", f >> COPY, COPY >> f @ f)
    mirrored = rule.lhs.dagger(), rule.rhs.dagger()
    stuck = prove(*mirrored, using=[rule, MULTIPLY])
    assert "in the mirror" in stuck.advice[0] and "matches nothing" not in str(stuck)
    assert prove(*mirrored, using=Rule("mirrored", *mirrored))


def test_a_family_holds_of_daggers_too():
    def idempotent(only):
        return Rule.for_each_box("once", lambda box: (box >> box, box) if box == only else None)

    claim = f.dagger() >> f.dagger(), f.dagger()
    assert prove(*claim, using=idempotent(f)).check()
    assert prove(*claim, using=[Rule("same", f, g), idempotent(g.dagger())]).check()
    assert status(*claim, using=idempotent(g)) == "refuted"
    # Here g† first occurs in the mirror image of a family's rule, and has a rule of its own.
    same = Rule.for_each_box("same", lambda box: (f, g) if box == f else None)
    known = Rule("known", g >> h, h >> g)
    assert status(*claim, using=[same, known, idempotent(g.dagger())]) == "proved"


def test_an_inequality_goes_one_way(short_searches):
    less = Rule("less", f, g, relation="<=")
    verdict = prove(f >> h >> f, g >> h >> g, using=less, relation="<=")
    assert "≤" in verdict.claim and verdict.derivation.to_svg().count("≤") == 2
    assert verdict.derivation.to_rule("lemma").relation == "<="
    assert status(g, f, using=less, relation="<=") == "refuted"
    assert (
        status(f, g, using=less) != "proved" and status(*verdict.sides, using=verdict) != "proved"
    )
    assert status(g, f, using=[less, verdict], relation="<=") != "proved"
    one = prove(f, g, using=less, relation="<=")
    for relation, sides in (("==", (f, g)), ("<=", (g, f))):
        forged, subject = copy.copy(one), one._statement
        claim = type(subject.claim)(*sides, relation=relation)
        vars(forged)["_statement"] = type(subject)(claim, subject.rules)
        ((number, _, *context),) = one.certificate["left"] + one.certificate["right"]
        for side in ("left", "right"):
            for is_reversed in (False, True):
                steps = {"left": [], "right": [], side: [[number, is_reversed, *context]]}
                assert not forged.check(one.certificate | steps)


def test_parameters_are_paired_as_in_para():
    p, q = (Free.box(name, X, X, P) for name in "pq")
    lhs, rhs = (f >> f >> p) @ q, SWAP >> q @ (f >> p) >> SWAP
    twice = Rule("twice", f >> f, f)
    verdict = prove(lhs, rhs, using=twice)
    assert verdict.relabelled and verdict.check() and prove(lhs, rhs, using=verdict)
    assert status(p @ q, SWAP >> q @ p >> SWAP, relabel=False) == "refuted"
    named = (p >> p).with_param_names("A", "B")
    assert status(named, named.with_param_names("B", "A")) == "refuted"
    assert status(named, named.with_param_names("B", "A"), relabel=True) == "proved"
    assert status(p >> p, (p >> p).tie(0, 1)) == "refuted"
    three = p >> p >> q
    assert prove(three.tie(0, 1).tie(0, 1), three.tie(1, 2).tie(0, 1)).check()
    assert prove((p >> COPY), (COPY >> p @ p).tie(0, 1), using=theories.cartesian()).check()


def test_named_theories_have_generators_of_their_own(short_searches):
    add, times = (theories.monoid(X, commutative=True, name=name) for name in ("add", "times"))
    assert list(add.boxes) == ["multiply", "unit"] and add.boxes["unit"].name == "add unit"
    assert status(add.boxes["unit"], times.boxes["unit"], using=[add, times]) == "refuted"
    apart = [theories.frobenius(X, name="green"), theories.bimonoid(X)]
    assert status(f, g, using=apart) != "proved"


def test_a_diagram_with_structure_goes_through_networkx_and_has_dims():
    x = R(dims("n"))
    loop = (
        Free.spider(x, 1, 2) >> Free.box("f", x, x, args=[2]).dagger() @ x >> Free.sum(x)
    ).trace(x)
    assert Free.from_networkx(loop.to_networkx()) == loop
    fixed = Free.spider(R(3), 1, 2) >> Free.box("f", R(3), R(3), args=[2]).dagger() @ R(3)
    assert loop.at(n=3) == (fixed >> Free.sum(R(3))).trace(R(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prove(f, g, using=[theories.frobenius(X), theories.hopf(X)]), "name="),
        (lambda: f.simplify([theories.frobenius(X), theories.bimonoid(X)]), "name="),
        (lambda: Rule("r", f, g, relation="<=").reverse(), "left to right only"),
        (lambda: Rule("r", f, g, relation=">="), "exchange the two sides"),
        (lambda: Rule("r", Para.id(R()), Para.id(R()), relation="<="), "in Free only"),
        (lambda: Rule.for_each_box("r", f), "takes a function"),
        (lambda: f.simplify(Rule.for_each_box("r", lambda box: box)), r"must return \(lhs, rhs\)"),
        (lambda: f.rewrite(Rule.for_each_box("r", lambda box: None)), "0 rules"),
        (lambda: Free.box("k", X, X, args=["a"]), "is neither"),
        (lambda: Free.box("k", X, X, args=2), r"args=\[2\]"),
        (lambda: Free.box("k", X, X, shape="over"), "two wires on each side"),
        (lambda: Free.spider(X, -1, 2), "at least 0"),
        (lambda: Free.spider(X, 10**9, 2), "at most"),
        (lambda: f.trace(Y), "does not end with"),
        (lambda: f.trace(X @ X), "does not end with"),
        (lambda: Free.box("p", X, X, P).dagger(), "no mirror image"),
        (lambda: Para.id(X.dual), "Free only"),
        (lambda: (f >> g).args, "single box"),
        (
            lambda: prove(*(Free.box("z", X, X, color=c) for c in ("red", "green"))),
            "different names",
        ),
        (lambda: prove(SNAKE, ID).to_lean(), "Step 1, by 'structure', uses the laws"),
        (
            lambda: prove(f >> SNAKE >> f, g, using=Rule("r", f >> f, g)).to_lean(),
            "by 'r', uses the laws",
        ),
        (lambda: Derivation(f).by(Rule("r", f, g, relation="<=")).to_lean(), "is an inequality"),
        (lambda: COPY.simplify(Rule("r", COPY, COPY >> f @ X), limit=20), "20 steps"),
    ],
)
def test_a_refusal_names_the_cause(call, message):
    with pytest.raises(CatlearnError, match=message):
        call()


@pytest.mark.slow
@needs_lean
def test_lean_checks_a_step_modulo_a_theory_once_it_is_spelt_out(tmp_path):
    theory = theories.hopf(X, commutative=True)
    m, _, d, _, s = theory.boxes.values()
    hidden = d >> X @ d >> s @ f @ X >> X @ m >> m
    source = Derivation(hidden).by(theory.rules["left antipode"]).to_lean()
    assert "associativity" in source and not complaints(source, tmp_path)


def test_a_claim_shows_the_arguments_of_its_boxes():
    verdict = prove(COPY >> k(2) @ k(3) >> Free.sum(X), k(5))
    assert verdict.claim == "copy; (k(2) ⊗ k(3)); sum = k(5)"
