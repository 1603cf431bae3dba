"""A model that refutes is a model: of the rules, of the structure, and beyond rounding."""

import operator
from functools import reduce
from random import Random

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, Free, Functor, Para, R, Rule, Ty, prove, theories
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rewrites import ByRules
from catlearn.proof.rules.candidates import GROUP, WORLDS, list_candidates
from catlearn.proof.rules.given_models import NoModelError, check_model
from catlearn.proof.rules.matrix_models import Evaluator, find_matrix_model
from catlearn.proof.rules.model_problem import laws_of, problem_of
from catlearn.proof.rules.models import find_model
from catlearn.semantics import Matrix, Tensor
from tests.support import structured_diagrams as sd

X = Ty("X")
f, g, h = (Free.box(name, X, X) for name in "fgh")
wire, swap = Free.id(X), Free.swap(X, X)
copy, discard, add, zero = Free.copy(X), Free.discard(X), Free.sum(X), Free.zero(X)
a, b = sp.symbols("a b")


def k(value):
    return Free.box("k", X, X, args=[value])


def power(box, n):
    return reduce(operator.rshift, [box] * n)


def subject(lhs, rhs, rules=(), relation="=="):
    return ByRules(Statement(lhs, rhs, relation=relation), tuple(rules))


def judge(functor, lhs, rhs, rules=()):
    """The model that `functor` is, or why it is none."""
    try:
        return check_model(functor, problem_of(subject(lhs, rhs, rules)), "F")
    except NoModelError as reason:
        return str(reason)


def tensors(boxes, dimension=2):
    return Functor({X: dimension}, boxes, into=Tensor)


def test_a_functor_refutes_what_no_small_model_does():
    rules = [Rule("order", power(f, 5), wire), Rule("order", power(g, 2), wire)]
    turn, flip = np.roll(np.eye(5, dtype=int), 1, 0), np.eye(5, dtype=int)[::-1]
    verdict = prove(f >> g, g >> f, using=rules, models=[tensors({f: turn, g: flip}, 5)])
    example = verdict.counterexample
    assert verdict.status == "refuted" and "models[0]" in str(verdict) and "exactly" in str(verdict)
    assert example.functions["f"].tolist() == turn.tolist()
    assert (
        (turn @ flip)[example.inputs] == example.lhs != example.rhs == (flip @ turn)[example.inputs]
    )


def test_a_functor_that_breaks_a_rule_refutes_nothing():
    rules = [Rule("idempotent", f >> f, f)]
    doubling = tensors({f: 2}, 1)
    assert judge(doubling, power(f, 3), f, rules) == "breaks the rule 'idempotent'"
    assert prove(power(f, 3), f, using=rules, models=doubling)
    assert judge(doubling, f >> f, f >> f) == "does not tell the two sides apart"


def test_a_functor_must_obey_the_laws_of_the_structure():
    first = [[1, 0], [1, 0], [0, 1], [0, 1]]
    assert "breaks the laws of sum" in judge(tensors({add: first, zero: [1, 0]}), swap >> add, add)
    red = {"red spider": lambda s: 2 * Tensor.spider(2, len(s.dom), len(s.cod)).array}
    assert "breaks the laws of red" in judge(
        tensors(red),
        Free.spider(X, 1, 1, "red") >> Free.spider(X, 1, 2, "red"),
        Free.spider(X, 1, 2),
    )
    snake = X @ Free.cup(X) >> Free.cap(X) @ X
    assert "breaks the laws of cups" in judge(tensors({"cup": [2, 0, 0, 2]}), snake, wire)


def test_floats_refute_only_beyond_rounding():
    c, s = np.cos(np.pi / 2), np.sin(np.pi / 2)
    rules = [Rule("order", power(f, 4), wire)]
    F = tensors({f: [[c, s], [-s, c]], g: [[1e20, 0], [0, 0]]})
    assert "rounding" in judge(F, f >> f, wire, rules).description
    # The two sides differ by 20,000, all of it the rounding of cos(π / 2).
    assert judge(F, g >> power(f, 4), g, rules) == "does not tell the two sides apart"
    assert judge(F, g >> power(f, 400), g, rules) == "does not tell the two sides apart"
    tiny = tensors({f: 1e-30, g: 2e-30, h: 1e30}, 1)
    assert judge(tiny, f >> h, g >> h, [Rule("same", f, g)]) == "breaks the rule 'same'"
    lost = tensors({f: 1e-200, g: 0.0, h: 1e200}, 1)
    assert "not shown" in judge(lost, f >> h >> f >> h, g >> h >> h, [Rule("square", f >> f, g)])
    nearly = tensors({f: 1 + 1e-13}, 1)
    assert isinstance(judge(nearly, power(f, 2000), wire, [Rule("one", f, wire)]), str)


def test_a_function_is_asked_once_for_each_box():
    draw = np.random.default_rng(0).integers
    F = tensors(lambda box: draw(1, 9, (2, 2)))
    assert judge(F, f >> g, f >> g) == "does not tell the two sides apart"


def test_sums_of_relations_are_ors_in_every_rule():
    F = tensors(lambda box: np.eye(2, dtype=bool))
    loop, nothing = Free.spider(X, 0, 0), Free.id(Ty())
    assert isinstance(judge(F, loop, nothing, [Rule("absorb", f @ loop, f)]), str)


def test_a_rule_with_symbols_holds_for_all_values():
    rules = [Rule("multiply", k(a) >> k(b), k(a * b))]
    assert judge(tensors({"k": lambda box: box.args[0]}, 1), k(2) >> k(3), k(5), rules).lhs == 6
    cheat = tensors({"k": lambda box: 7 if box.args[0] == 6 else box.args[0]}, 1)
    assert judge(cheat, k(2) >> k(3), k(6), rules) == "does not tell the two sides apart"
    numeric = tensors({"k": lambda box: float(box.args[0])}, 1)
    assert "with sympy" in judge(numeric, k(2) >> k(3), k(5), rules)
    assert "breaks" in judge(tensors({"k": lambda box: box.args[0] + 1}, 1), k(2), k(5), rules)


def test_a_model_in_para():
    monoid = theories.monoid(X)
    m, u = monoid.boxes.values()
    M = R(2, 2)
    images = {
        m: Para.from_callable(operator.matmul, M @ M),
        u: Para.from_callable(lambda: np.eye(2), Ty()),
    }
    model = judge(Functor({X: M}, images, into=Para), swap >> m, m, monoid)
    assert "is proved" in model.description and model.lhs != model.rhs
    images[m] = Para.from_callable(lambda p, q: p - q, M @ M)
    assert "breaks" in judge(Functor({X: M}, images, into=Para), swap >> m, m, monoid)


def test_parameters_are_tried_in_every_order():
    p, q = (Free.box(name, X, X, params=X) for name in "pq")
    assert find_model(subject(p @ q, swap >> q @ p >> swap)) is None
    assert "No other pairing" in find_model(subject(p >> q, q >> p)).description


def bimonoid():
    theory = theories.bimonoid(X, commutative=True)
    plus, _, twice, _ = theory.boxes.values()
    return twice >> plus, list(theory)


def red(m, n):
    return Free.spider(X, m, n, "red")


DOUBLE, BIMONOID = bimonoid()
TOTAL = [Rule("total", box >> discard, discard) for box in (f, g)]
UNITARY = [
    Rule("unitary", p >> q, wire) for x in (f, g) for p, q in [(x, x.dagger()), (x.dagger(), x)]
]
SCALARS = [
    Rule("times", k(a) >> k(b), k(a * b)),
    Rule("plus", copy >> k(a) @ k(b) >> add, k(a + b)),
]
PHASES = [Rule("add", k(a) >> k(b), k(a + b))]
FALSE = {
    "2 is 8": (DOUBLE, power(DOUBLE, 3), BIMONOID),
    "kernels are functions": (f >> copy, copy >> f @ f, TOTAL),
    "kernels commute": (f >> g, g >> f, TOTAL),
    "unitaries commute": (f >> g, g >> f, UNITARY),
    "unitaries are hermitian": (f, f.dagger(), UNITARY),
    "2 times 3 is 5": (k(2) >> k(3), k(5), SCALARS),
    "scalars are idempotent": (k(a) >> k(a), k(a), SCALARS),
    "phases subtract": (k(a) >> k(b), k(a - b), PHASES),
    "colours fuse": (Free.spider(X, 1, 2) >> red(2, 1), wire, [Rule("idempotent", f >> f, f)]),
    "traces are symmetric": ((f >> g >> h).trace(X), (g >> f >> h).trace(X), TOTAL),
    "a loop is nothing": (wire.trace(X), Free.id(Ty()), TOTAL),
}


@pytest.mark.parametrize("name", FALSE)
def test_small_models_are_found_unasked(name):
    lhs, rhs, rules = FALSE[name]
    model = find_matrix_model(problem_of(subject(lhs, rhs, rules)))
    assert model.lhs != model.rhs and "exactly" in model.description


def test_the_model_that_is_shown_obeys_the_rules():
    found = prove(f >> copy, copy >> f @ f, using=TOTAL).counterexample
    kernel, delta = found.functions["f"], np.eye(4, dtype=int)[[0, 3]]
    assert kernel.sum(1).tolist() == [1, 1]
    assert (kernel @ delta)[found.inputs] == found.lhs != found.rhs
    assert (delta @ np.kron(kernel, kernel))[found.inputs] == found.rhs


@pytest.mark.parametrize(
    ("lhs", "rhs", "rules"),
    [
        (k(2) >> k(3), k(6), SCALARS),
        (k(0.1) >> k(0.2), k(0.3), PHASES),
        (k(a * (b + 1)), k(a * b + a), ()),
        (f >> g >> g.dagger() >> f.dagger(), wire, UNITARY),
        (g.dagger() >> f.dagger(), wire, [Rule("inverse", f >> g, wire)]),
        (Free.sum(X, 3), X @ swap >> X @ add >> add, ()),
        (red(0, 0), wire.trace(X), ()),
        (Free.spider(X.dual, 1, 2, "red"), red(2, 1).transpose(), ()),
    ],
)
def test_no_model_refutes_what_is_true(lhs, rhs, rules):
    assert find_model(subject(lhs, rhs, rules)) is None


def test_no_model_tells_apart_the_sides_of_a_rule_in_a_context():
    random = Random(0)
    for _ in range(5):
        one = sd.diagram(random, sd.EVERYTHING, 4, widest=2)
        other = Free.box("other", one.dom, one.cod)
        context = sd.diagram(random, sd.EVERYTHING, 3, widest=1)
        problem = problem_of(subject(one @ context, other @ context, [Rule("r", one, other)]))
        assert find_matrix_model(problem) is None


@pytest.mark.parametrize(
    ("sides", "models", "message"),
    [
        ((f, g), [Tensor], "list of functors"),
        ((f, g), 3, "list of functors"),
        ((f, g), [tensors({f: 1}, 1)], "no image for the box 'g'"),
        ((f, f), [Functor({X: 2}, {f: 1}, into=Matrix)], "must be 2 -> 2"),
        ((Para.id(R()), Para.id(R())), [tensors({})], "has its meaning already"),
    ],
)
def test_refusals(sides, models, message):
    with pytest.raises(CatlearnError, match=message):
        prove(*sides, models=models)


def test_an_unknown_verdict_says_why_a_functor_was_no_model(monkeypatch):
    monkeypatch.setattr("catlearn.proof.rules.free_prover.MAX_DIAGRAMS", 20)
    monkeypatch.setattr("catlearn.proof.rules.free_prover._SHORT_SEARCH", 10)
    for search in ("counting", "finite", "matrix"):
        monkeypatch.setattr(f"catlearn.proof.rules.models.find_{search}_model", lambda *_: None)
    verdict = prove(
        f,
        g,
        using=[Rule("idempotent", f >> f, f), Rule("also", g >> g, g)],
        models=[tensors({f: 2, g: 1}, 1)],
    )
    assert verdict.status == "unknown" and "models[0] breaks the rule 'idempotent'" in str(verdict)


def test_a_model_of_inequalities_keeps_the_order():
    rules = [Rule("less", f, g, relation="<=")]
    verdict = prove(g >> h, f >> h, using=rules, relation="<=")
    model = find_model(subject(g >> h, f >> h, rules, "<="))
    assert verdict.status == "refuted" and model.lhs > model.rhs
    for boxes, status in [({f: 1, g: 2, h: 3}, "proved"), ({f: 2, g: 1, h: 3}, "refuted")]:
        assert tensors(boxes, 1).respects(rules).status == status
    # Multiplying by −1 turns the order round, so this is no model, although it obeys the rule.
    negative = tensors({f: 1, g: 2, h: -1}, 1)
    assert prove(f >> h, g >> h, using=rules, relation="<=", models=[negative])
    claim = subject(f >> h, g >> h, rules, "<=")
    with pytest.raises(NoModelError, match="negative"):
        check_model(negative, problem_of(claim), "F")
    assert find_model(claim) is None


def test_respects_says_whether_it_rests_on_floats():
    rules = [Rule("involution", f >> f, wire)]
    hadamard = sp.Matrix([[1, 1], [1, -1]]) / sp.sqrt(2)
    exact, rounded = (
        tensors({f: each}).respects(rules) for each in (hadamard, np.array(hadamard, float))
    )
    assert exact and not exact["involution"].conditions
    assert rounded and "rounding" in rounded["involution"].conditions[0]
    assert tensors({f: 1 + 1e-10}, 1).respects(rules).status == "unknown"


def test_groups_are_models():
    hopf = theories.hopf(X)
    m, *_, s = hopf.boxes.values()
    assert "permutations" in find_model(subject(m >> s, s @ s >> m, hopf)).description
    assert find_model(subject(m >> s, swap >> s @ s >> m, hopf)) is None
    black = Free.spider(X, 1, 2)
    rule = Rule("Hopf", black >> red(2, 1), Free.spider(X, 1, 0) >> red(0, 1))
    cnot = black @ X >> X @ red(2, 1)
    assert "relations" in find_model(subject(cnot, Free.id(X @ X), [rule])).description
    assert find_model(subject(cnot >> cnot, Free.id(X @ X), [rule])) is None


@pytest.mark.parametrize("world", [*WORLDS, GROUP], ids=lambda world: world.words)
def test_every_candidate_for_a_dot_obeys_its_laws(world):
    evaluator = Evaluator(world.category, lambda _: world.dimension)
    for dot in [copy, add, red(2, 1)][: 3 if world.category is Tensor else 2]:
        box = dot._wiring.only_box
        for candidate in list_candidates(box, world, 0, has_daggers=False):
            for law in laws_of(box):
                arrays = {each: candidate(each) for each in law.boxes}
                given = {each: array for each, array in arrays.items() if array is not None}
                assert evaluator.check(law, given, world.is_relation).holds
