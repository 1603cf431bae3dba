"""Inequalities: what is decided, the rules at their edges, and that none is an equation."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from catlearn import (
    Z2,
    CompositionError,
    InputError,
    KindError,
    L,
    Para,
    R,
    Verdict,
    Z,
    dims,
    nn,
    ops,
    prove,
)
from catlearn.ops import exp, log, logsumexp, relu, softmax, softplus, sqrt
from catlearn.primitives.reductions import ReduceMax, ReduceSum
from catlearn.proof.kernel.certificate import check, initial_context
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.order import apply_along
from catlearn.proof.kernel.ranges import NONNEGATIVE
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.rules import RULES, least_term
from catlearn.proof.kernel.wires import WireReading
from catlearn.proof.search.order.simplex import find_weights
from catlearn.teaching import check as mark
from tests.benchmarks import soundness
from tests.support import order_claims

traced = Para.from_callable
n, m = dims("n m")


def at_most(f, g, dom, **options):
    return prove(traced(f, dom), traced(g, dom), relation="<=", **options)


def norm(x):
    return sqrt((x * x).sum())


# Each is true, and false the other way round.
TEXTBOOK = {
    "softmax": (lambda x, y: softmax(x), lambda x, y: 1 + 0 * x),
    "the tangent of exp": (lambda x, y: 1 + x, lambda x, y: exp(x)),
    "relu and softplus": (lambda x, y: relu(x), lambda x, y: softplus(x)),
    "mean and max": (lambda x, y: x.mean(), lambda x, y: x.max()),
    "max and logsumexp": (lambda x, y: x.max(), lambda x, y: logsumexp(x)),
    "a variance": (lambda x, y: 0 * x.sum(), lambda x, y: x.var()),
    "a variance by moments": (lambda x, y: x.mean() ** 2, lambda x, y: (x * x).mean()),
    "Cauchy–Schwarz": (lambda x, y: (x @ y) ** 2, lambda x, y: (x @ x) * (y @ y)),
    "Cauchy–Schwarz by norms": (lambda x, y: abs(x @ y), lambda x, y: norm(x) * norm(y)),
}
FURTHER = {
    "the tangent of log": (lambda x, y: log(x), lambda x, y: x - 1),
    "logsumexp from above": (lambda x, y: logsumexp(x), lambda x, y: x.max() + sp.log(n)),
    "cross entropy": (lambda x, y: x[0], lambda x, y: logsumexp(x)),
    "the triangle": (lambda x, y: abs(x.sum()), lambda x, y: abs(x).sum()),
    "Minkowski": (lambda x, y: norm(x + y), lambda x, y: norm(x) + norm(y)),
    "Jensen": (lambda x, y: exp(x.mean()), lambda x, y: exp(x).mean()),
    "attention averages": (lambda x, y: softmax(x) @ y, lambda x, y: y.max()),
    "a weighted variance": (lambda x, y: (softmax(x) @ y) ** 2, lambda x, y: softmax(x) @ y**2),
    "the slope of a sigmoid": (
        lambda x, y: ops.sigmoid(x) * (1 - ops.sigmoid(x)), lambda x, y: 0.25 + 0 * x,
    ),
    "relu contracts": (lambda x, y: abs(relu(x) - relu(y)), lambda x, y: abs(x - y)),
    "exp increases": (lambda x, y: exp(x.mean()) * (y @ y), lambda x, y: exp(x.max()) * (y @ y)),
    "minimax": (
        lambda x, y: np.outer(x, y).min(1).max(), lambda x, y: np.outer(x, y).max(0).min(),
    ),
}  # fmt: skip
CASES = [(name, length) for name in TEXTBOOK for length in (n, 512)]
CASES += [(name, n) for name in FURTHER]


@pytest.mark.parametrize(("name", "length"), CASES, ids=str)
def test_an_inequality_is_proved_and_its_reverse_refuted(name, length):
    low, high = (TEXTBOOK | FURTHER)[name]
    verdict = at_most(low, high, R(length) ** 2)
    assert verdict.status == "proved"
    assert verdict.check(json.loads(json.dumps(verdict.certificate)))
    example = at_most(high, low, R(length) ** 2).counterexample
    point = tuple(np.array(x, dtype=float) for x in example.inputs)
    values = [
        traced(f, R(length) ** 2).at(**example.sizes).implement((), point) for f in (high, low)
    ]
    left, right = (float(np.asarray(value)[example.position[1:]]) for value in values)
    assert left > right
    assert [float(example.lhs), float(example.rhs)] == pytest.approx([left, right], rel=1e-3)


@pytest.mark.parametrize(
    "name", sorted(TEXTBOOK.keys() - {"the tangent of exp", "relu and softplus"})
)
def test_at_length_one_the_sides_tie(name):
    low, high = TEXTBOOK[name]
    assert at_most(low, high, R(1) ** 2)
    assert at_most(high, low, R(1) ** 2)


@pytest.mark.parametrize(
    ("low", "high", "dom"),
    [
        (lambda x: softmax(x), lambda x: 0.99 + 0 * x, R(n)),  # it reaches 1
        (lambda x: softmax(x), lambda x: 0.5 + 0 * x, R(512)),
        (lambda x: x.max(), lambda x: x.sum(), R(n)),
        (lambda x: x.mean(0), lambda x: x.max(1), R(n, n)),
        (lambda x: x, lambda x: x.max(1) + 0 * x, R(n, n)),  # which is set beside the columns
        (lambda x: 1.000001 + x, lambda x: exp(x), R()),
        (lambda x, y: x.max() + y.max(), lambda x, y: (x + y).max(), R(512) ** 2),
        # The sign of one entry says nothing of the others.
        (lambda x: np.where(x > 0, x, x.sum()), lambda x: x.sum() + 0 * x, R(n)),
        (lambda k: k * k - 1, lambda k: k * k * k * k - 2, Z()),
    ],
)
def test_a_near_miss_is_refuted(low, high, dom):
    example = at_most(low, high, dom).counterexample
    assert example.lhs > example.rhs


def test_hypotheses_are_used_and_listed():
    sides = lambda x: x.max(), lambda x: x.sum()
    assert at_most(*sides, R(n), given=lambda x: x >= 0).conditions == ("x ≥ 0",)
    sums = lambda x, y: x.sum(), lambda x, y: y.sum()
    assert at_most(*sums, R(n) ** 2, given=lambda x, y: x <= y)
    assert at_most(lambda x: log(x), lambda x: x, R()).conditions == ("x > 0",)


def test_a_divergence_between_distributions_is_not_negative():
    def distributions(p, q):
        return [p > 0, q > 0, p.sum() == 1, q.sum() == 1]

    sides = lambda p, q: (p * log(q)).sum(), lambda p, q: (p * log(p)).sum()
    assert at_most(*sides, R(n) ** 2, given=distributions)
    assert at_most(*sides, R(n) ** 2).status == "refuted"


def test_every_output_must_be_below():
    assert at_most(lambda x: (x, -abs(x)), lambda x: (abs(x), x), R())
    verdict = at_most(lambda x: (x, abs(x)), lambda x: (abs(x), x), R())
    assert verdict.counterexample.position == (1,)


def test_a_side_without_parameters_bounds_a_net():
    net = nn.dense(64, 128, "relu") >> nn.dense(128, 10) >> traced(softmax, R(10))
    ones = traced(lambda x: x.constant(np.ones(10)), R(64))
    assert prove(net, ones, relation="<=")
    assert prove(ones, net, relation="<=").status == "refuted"


def test_parameters_pair_by_name_and_then_in_order():
    low = traced(lambda p, q, x: p - q * q, R(), params=R() ** 2)
    high = traced(lambda q, p, x: p + q * q, R(), params=R() ** 2)
    assert prove(low, high, relation="<=")
    assert prove(low, high, relation="<=", relabel=False).status == "refuted"


def test_noise_and_loops_are_unfolded():
    drop = nn.dropout(4, 0.5)
    assert prove(drop >> traced(relu, R(4)), drop >> traced(softplus, R(4)), relation="<=")
    assert prove(drop, Para.id(R(4)), relation="<=").status == "refuted"
    total = traced(lambda s, a: s + a, R() ** 2).scan(n)
    sizes = traced(lambda s, a: s + abs(a), R() ** 2).scan(n)
    assert prove(total, sizes, relation="<=")
    assert prove(sizes, total, relation="<=").status == "refuted"


def test_it_prints_as_an_inequality():
    squares = at_most(*TEXTBOOK["Cauchy–Schwarz"], R(n) ** 2)
    assert "a square is not negative" in squares.steps[0].reason
    verdict = at_most(lambda x: 1 + x, lambda x: exp(x), R())
    assert " ≤ " in verdict.claim
    assert [" ≤ " in step and "min" not in step for step in verdict.steps] == [True]
    assert verdict.steps[0].reason == "exp lies above its tangent"
    assert r"\leq" in verdict.to_latex()


@pytest.mark.parametrize("travel", [lambda v: v, lambda v: pickle.loads(pickle.dumps(v))])
def test_an_inequality_is_never_an_equation(travel):
    same, size, negate = Para.id(R()), traced(lambda x: abs(x), R()), traced(lambda x: -x, R())
    verdict = travel(prove(same, size, relation="<="))
    assert (verdict.relation, verdict.check()) == ("<=", True)
    whole = Verdict.of_parts("both", {"bound": verdict})
    for lemma in (verdict, whole):
        with pytest.raises(InputError, match="inequality"):
            prove(same, size, using=[lemma])
        with pytest.raises(InputError, match="inequality"):
            prove(same >> negate, size >> negate, relation="<=", using=[lemma])
        with pytest.raises(InputError, match="inequality"):
            mark(same, size, using=[lemma])
        with pytest.raises(InputError, match="inequality"):
            lemma.to_lean()
    with pytest.raises(InputError, match="equals"):
        mark(same, size, relation="<=")
    for claim in (
        replace(verdict._statement, relation="=="),
        Statement(size, same, (), relation="<="),
    ):
        with pytest.raises(RejectedError):
            check(claim, verdict.certificate)


def test_an_equation_is_a_lemma_for_an_inequality():
    twice, added = traced(lambda x: 2 * x, R()), Para.copy(R()) >> Para.sum(R())
    size = traced(lambda x: abs(x), R())
    verdict = prove(twice, added >> size, relation="<=", using=[prove(twice, added)])
    assert (verdict.status, verdict.relation, " ≤ " in verdict.claim) == ("proved", "<=", True)
    with pytest.raises(InputError, match="inequality"):
        prove(twice, added >> size, using=[verdict])
    assert (
        prove(added >> size, twice, relation="<=", using=[prove(twice, added)]).status == "refuted"
    )


def test_what_has_no_order_is_refused():
    f, wide = nn.dense(2, 2), nn.dense(2, 3) >> nn.dense(3, 2)
    with pytest.raises(InputError, match="swap the sides"):
        prove(f, f, relation=">=")
    with pytest.raises(KindError, match="Para"):
        prove(L(0.1)(f), L(0.1)(f), relation="<=")
    with pytest.raises(InputError, match="R or Z"):
        prove(Para.id(Z2()), Para.id(Z2()), relation="<=")
    with pytest.raises(InputError, match="reparam"):
        prove(f, f, relation="<=", relabel=True)
    with pytest.raises(CompositionError, match="same parameters"):
        prove(f, wide, relation="<=")


def array_in_a_context(*shape):
    f = Para.id(R(*shape))
    reading = WireReading(Statement(f, f, ()), ())
    return reading.sources[0].item(), initial_context(reading)


def test_a_reduction_bounds_only_the_entries_that_it_is_set_beside():
    x, context = array_in_a_context(3, 3)
    of_columns, of_rows = (apply_along(ReduceMax, x, (3, 3), [axis]) for axis in (0, 1))
    context.rule("a maximum bounds its entries", [of_columns])
    assert context.range(of_columns - x).inside(NONNEGATIVE)
    for wrong in (of_rows, apply_along(ReduceSum, x, (3, 3), [0])):
        with pytest.raises(RejectedError):
            context.rule("a maximum bounds its entries", [wrong])


def test_a_case_on_one_entry_does_not_make_a_sum_a_bound():
    x, context = array_in_a_context(3)
    total, case = apply_along(ReduceSum, x, (3,), [0]), context.case(x, 1)
    least = least_term(total)
    for term in (-x, least.args[0], least):
        case.bound(term)
    with pytest.raises(RejectedError):
        case.rule("a sum bounds its terms", [total])


def test_an_empty_sum_bounds_nothing():
    x, _ = array_in_a_context(3)
    with pytest.raises(InputError):
        RULES["a sum bounds its terms"](apply_along(ReduceSum, x, (0,), [0]))


def test_a_certificate_cannot_sum_along_other_axes():
    verdict = at_most(lambda x: x.mean(), lambda x: x.max(), R(n, m))
    text = json.dumps(verdict.certificate)
    assert '"along"' in text
    swapped = text.replace('"n"', '"k"').replace('"m"', '"n"').replace('"k"', '"m"')
    assert not verdict.check(json.loads(swapped))


@pytest.mark.parametrize("reduce", [ops.sum, ops.max])
def test_a_certificate_cannot_reduce_a_longer_array_as_it_does_a_shorter(reduce):
    """A linear sum of two terms cannot bound each of three entries, so absurdities would follow."""
    f = traced(lambda short, long, other: reduce(short) + long[0] + other[0], R(2) @ R(3) @ R(2))
    verdict = prove(f, f)
    reading = check(Statement(f, f, ()), verdict.certificate).reading
    _, long, other = (source.item() for source in reading.sources)
    boxes = (term for term in reading.graph.terms if term.op == "box")
    (total,) = (term for term in boxes if isinstance(term.label.box, ReduceSum | ReduceMax))
    for array, is_allowed in ((other, True), (long, False)):
        terms = [*verdict.certificate["terms"], ["like", total.index, array.index]]
        assert verdict.check(verdict.certificate | {"terms": terms}) is is_allowed


def test_the_simplex_method_finds_weights_when_there_are_some():
    draw = np.random.default_rng(0)
    for _ in range(40):
        vectors, weights = draw.integers(-2, 3, (6, 4)), draw.integers(0, 2, 6)
        rows = [
            {k: int(c) for k, c in enumerate(row) if c} for row in (weights @ vectors, *vectors)
        ]
        found = find_weights(rows[0], rows[1:])
        assert all(c > 0 for c in found.values())
        total = sum((c * vectors[k] for k, c in found.items()), np.zeros(4, object))
        assert list(total) == list(weights @ vectors)
    assert find_weights({0: Fraction(-1)}, [{0: 1}, {0: -1, 1: 1}]) is None


@pytest.mark.parametrize("first", [0, 1], ids=order_claims.KINDS)
def test_generated_claims_get_no_false_verdict(first):
    claims = [order_claims.order_claim(seed) for seed in range(first, 14, 2)]
    outcomes = [soundness.order_outcome(claim, timeout=10) for claim in claims]
    assert [each for each in outcomes if each[1] in soundness.FAILURES] == []
    assert {"proved", "refuted"} <= {column for _, column, _ in outcomes}


@pytest.mark.parametrize("first", [0, 1], ids=order_claims.KINDS)
def test_numpy_sees_through_a_false_proof(first):
    proof = prove(Para.id(R()), Para.id(R()))
    claims = [order_claims.order_claim(seed) for seed in range(first, 14, 2)]
    outcomes = [soundness.judged(claim, lambda: proof, order_claims.fault) for claim in claims]
    assert "false verdict" in {column for _, column, _ in outcomes}


def test_a_counterexample_has_its_values_where_the_text_gives_only_ranges():
    left = Para.from_callable(lambda x: abs(np.tanh(x).mean()), R(5))
    right = Para.from_callable(lambda x: abs(np.tanh(x).max()), R(5))
    example = prove(left, right, relation="<=").counterexample
    y = np.tanh(np.array(example.inputs, dtype=float))
    assert "between" in example.description
    assert np.allclose([float(example.lhs), float(example.rhs)], [abs(y.mean()), abs(y.max())])
