"""Derivations, proofs by rules, and their certificates."""

import copy
import json
import pickle
import re
from random import Random

import pytest

import catlearn
from catlearn import (
    CatlearnError,
    Derivation,
    Free,
    Functor,
    L,
    Para,
    R,
    Rule,
    Ty,
    dims,
    nn,
    ops,
    prove,
    theories,
)
from catlearn.diagram.matching import Matcher
from catlearn.diagram.order import CycleError
from catlearn.proof.kernel.rejection import RejectedError
from tests.proof.test_lean import complaints, needs_lean
from tests.test_functors import Matrix

X, Y = Ty("X", "Y")
HOPF, FROBENIUS, MONOID = theories.hopf(X), theories.frobenius(X), theories.monoid(X)
m, u, d, e, s = HOPF.boxes.values()
assoc, unit = MONOID.rules["associativity"], MONOID.rules["left unit"]
swap, padded = Free.swap(X, X), u @ X @ X >> X @ m >> m


def test_a_derivation_becomes_a_lemma():
    proof = Derivation(padded).by(assoc.reverse()).by(unit)
    assert (proof.start, proof.end) == (padded, m)
    assert [step.rule.name for step in proof.steps] == ["associativity", "left unit"]
    assert (padded >> s).rewrite(proof.to_rule("lemma")) == m >> s
    assert pickle.loads(pickle.dumps(proof)).end == m
    assert proof.to_svg().count("left unit") == 1


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda p: p.by(assoc), "Step 1: .*does not apply.*From right to left"),
        (lambda p: p.by(assoc, to=(u @ X >> m) @ X >> m), r"use rule.reverse\(\)"),
        (lambda p: p.by(assoc.reverse(), to=m), "does not give that diagram"),
        (lambda p: p.by(assoc.reverse(), at=3), "no match 3"),
        (lambda p: p.by(MONOID), "Expected a Rule"),
    ],
)
def test_a_step_that_does_not_apply_says_why(step, message):
    with pytest.raises(CatlearnError, match=re.compile(message, re.DOTALL)):
        step(Derivation(padded))


def test_a_chain_is_found_and_replayed():
    verdict = prove(d @ X >> X @ m, m >> d, using=FROBENIUS)
    assert verdict.derivation.end == m >> d and not verdict.conditions
    assert verdict.check(json.loads(json.dumps(verdict.certificate)))
    assert pickle.loads(pickle.dumps(verdict)).check()
    other = prove(padded, m, using=FROBENIUS)
    assert other.status == "proved" and not other.check(verdict.certificate)


def test_no_damaged_chain_proves_another_claim():
    true, draw = prove(padded, m, using=MONOID), Random(0)
    false = copy.copy(true)
    other = true._statement.between(padded._wiring, (swap >> m)._wiring)
    vars(false)["_statement"] = type(true._statement)(other, true._statement.rules)
    text = json.dumps(true.certificate)
    digits = [found.start() for found in re.finditer(r"\d", text)]
    for _ in range(300):
        damaged = list(text)
        for place in draw.sample(digits, draw.randint(1, 3)):
            damaged[place] = draw.choice("012345")
        assert not false.check(json.loads("".join(damaged)))


def test_a_matcher_that_ignores_convexity_proves_nothing(monkeypatch):
    f, g = Free.box("f", X, X), Free.box("g", X, X)
    monkeypatch.setattr(Matcher, "_is_convex", lambda *_: True)
    with pytest.raises((RejectedError, CycleError)):
        Derivation(f >> s >> g).by(Rule("apart", f @ g, g @ f))


@pytest.mark.parametrize(
    ("lhs", "rhs", "rules", "method"),
    [
        (m, swap >> m, (), "comparing the diagrams"),
        (m @ X >> m, swap @ X >> m @ X >> m, assoc, "an exhausted search"),
        (s, s >> s, MONOID, "a model of the rules"),
        (m, swap >> m, MONOID, "a model of the rules"),
    ],
)
def test_a_refutation_in_free_has_a_reason(lhs, rhs, rules, method):
    verdict = prove(lhs, rhs, using=rules)
    assert (verdict.status, verdict.method) == ("refuted", method)


def test_a_model_obeys_the_rules():
    tables = prove(m, swap >> m, using=MONOID).counterexample.functions
    times, (one,) = (lambda x, y: tables["multiply"][x, y][0]), tables["unit"][()]
    points = [(x, y, z) for x in range(3) for y in range(3) for z in range(3)]
    assert all(times(times(x, y), z) == times(x, times(y, z)) for x, y, z in points)
    assert all(times(one, x) == x == times(x, one) for x in range(3))
    assert times(0, 1) != times(1, 0)


@pytest.fixture
def short_searches(monkeypatch):
    """Make a search that would go on for ever end after a few diagrams, well within its time."""
    for module in ("prover", "free_prover"):
        monkeypatch.setattr(f"catlearn.proof.rules.{module}._SHORT_SEARCH", 10)
        monkeypatch.setattr(f"catlearn.proof.rules.{module}.MAX_DIAGRAMS", 50)


def is_unknown_in_time(verdict):
    return verdict.status == "unknown" and not any("more time" in hint for hint in verdict.advice)


def test_a_search_that_fails_is_unknown(short_searches):
    # It holds in every model in sets, where a Frobenius algebra is a point.
    assert is_unknown_in_time(prove(swap >> m, m, using=FROBENIUS))


def test_rules_that_are_not_proved_are_conditions():
    f, g = Para.box("f", X, X, Y), Para.box("g", X, X)
    natural = Rule("natural", g >> Para.copy(X), Para.copy(X) >> g @ g)
    rules = [Rule("commute", f >> g, g >> f), natural]
    verdict = prove(f >> g >> Para.copy(X), g >> f >> Para.copy(X), using=rules)
    assert verdict.conditions == ("the rule 'commute' holds",) and "assuming" in verdict.claim
    assert prove(natural.lhs, natural.rhs, using=rules).conditions == ()
    assert is_unknown_in_time(prove(f >> g, f, using=rules))
    assert prove(f >> g, f, using=natural).status == "refuted"


def test_a_rule_that_holds_only_somewhere_is_a_condition():
    there_and_back = Para.from_callable(lambda x: ops.exp(ops.log(x)), R())
    rule = Rule("cancel", there_and_back, Para.id(R()))
    (condition,) = prove(there_and_back, Para.id(R()), using=rule).conditions
    assert condition == "x > 0"


def test_it_may_finish_by_algebra():
    h, twice = Para.box("h", R(), R()), Para.from_callable(lambda x: 2 * x, R())
    lhs, rhs = twice >> h >> h, Para.copy(R()) >> Para.sum(R()) >> h
    verdict = prove(lhs, rhs, using=Rule("idempotent", h >> h, h))
    assert verdict.check() and "then algebra" in verdict.method
    assert (verdict.derivation.start, verdict.derivation.end) == (lhs, rhs)


def test_parameters_are_relabelled_only_if_allowed(short_searches):
    f, g, h = Para.box("f", X, X, Y), Para.box("g", X, X, Y), Para.box("h", X, X)
    crossed = Para.swap(X, X)
    lhs, rhs = (h >> h >> f) @ g, crossed >> g @ (h >> f) >> crossed
    rule = Rule("idempotent", h >> h, h)
    assert prove(lhs, rhs, using=rule).relabelled
    assert is_unknown_in_time(prove(lhs, rhs, using=rule, relabel=False))


def test_functors_respect_theories_or_not():
    V = R(dims("n"))
    boxes = {m: Para.sum(V), u: Para.sum(V, 0), d: Para.copy(V), e: Para.discard(V)}
    F = Functor({X: V}, boxes | {s: Para.from_callable(lambda x: -x, V)}, into=Para)
    assert F.respects(HOPF).check() and (F >> L(0.1)).respects(MONOID)
    assert F.respects(FROBENIUS)["frobenius"].status == "refuted"
    join = [[1, 0], [0, 0], [0, 0], [0, 1]]
    matrices = {m: join, u: [[1, 1]], d: list(zip(*join, strict=True)), e: [[1], [1]]}
    G = Functor({X: 2, Ty(): 1}, {f: Matrix(a) for f, a in matrices.items()}, into=Matrix)
    assert G.respects(FROBENIUS) and G.respects(theories.bimonoid(X)).status == "refuted"


@pytest.mark.parametrize("name", ["f.json", "f.catlearn"])
def test_free_diagrams_save_and_stay_apart_from_para(name, tmp_path):
    f = (padded.named("block") >> d) @ Free.box("t", Y, Ty())
    catlearn.save(tmp_path / name, f)
    assert catlearn.load(tmp_path / name) == (f, None)
    for g, old, new in ((f, "free", "para"), (nn.dense(1, 1), "para", "free")):
        catlearn.save(path := tmp_path / "g.json", g)
        path.write_text(path.read_text().replace(f'"{old}"', f'"{new}"'))
        with pytest.raises(CatlearnError, match="is not a"):
            catlearn.load(path)


@needs_lean
def test_lean_checks_derivations_in_any_monoidal_category(tmp_path):
    t, scalar = Free.box("t -/ x", X @ Y, Y), u >> e
    acts = Rule("acts", m @ Y >> t, X @ t >> t)
    claims = [
        (d @ X >> X @ m, m >> d, FROBENIUS),
        (scalar @ (swap >> m) @ Y >> t, swap @ Y >> X @ t >> t, [acts, HOPF.rules["discard unit"]]),
    ]
    sources = [prove(lhs, rhs, using=rules).to_lean() for lhs, rhs, rules in claims]
    lemmas, mark, _ = sources[0].partition("/-! ## The derivation -/")
    own = [source.partition(mark)[2] for source in sources]
    own.append(
        re.sub(r"(\(rule1 : .*?) = .*\)\n", r"\1 = comp (perm [] []) (perm [] []))\n", own[0])
    )
    source = lemmas + "".join(f"namespace N{k}\n{text}end N{k}\n" for k, text in enumerate(own))
    lines = [int(n) for n in re.findall(r":(\d+):\d+: error", complaints(source, tmp_path))]
    assert lines and min(lines) > source.partition("namespace N2")[0].count("\n")
