"""Claims and certificates written to make the kernel lie, from a reading of its source."""

import json
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from catlearn import Z2, CatlearnError, L, Lens, Para, R, Z, losses, ops, prove
from catlearn.ops import exp, floor, log, maximum, relu, sign, softmax, sqrt, step, where
from catlearn.proof.kernel.algebra import OPEN, Algebra
from catlearn.proof.kernel.certificate import READINGS, check, digest, variables_of
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.kernel.terms import sign as sign_of
from tests.support.statuses import final_status

traced = Para.from_callable
MASK = np.array([0, -np.inf])


def nowhere(x):
    return log(-1 - x * x)


def values(f, point):
    found = f.implement((), point)
    wires = found if isinstance(found, tuple) else (found,)
    return [sp.N(entry, 40) for wire in wires for entry in np.ravel(wire)]


# The two sides, their inputs, and a point at which both have values and these differ.
FALSE = {
    # A condition is borrowed from where it does not apply.
    "a sliced-off entry": (lambda x: log(x)[0] + abs(x), lambda x: log(x)[0] + x, R(2), [1, -1]),
    "off the diagonal": (
        lambda m: ops.einsum("ii->", log(m)) + abs(m), lambda m: ops.einsum("ii->", log(m)) + m,
        R(2, 2), [[1, -1], [-1, 1]],
    ),
    "an entry that a stride skips": (
        lambda x: ops.avg_pool(log(x), (1,), stride=2).sum() + abs(x),
        lambda x: ops.avg_pool(log(x), (1,), stride=2).sum() + x, R(1, 3), [[1, -1, 1]],
    ),
    "an entry that is not taken": (
        lambda x, k: log(x)[k] + abs(x), lambda x, k: log(x)[k] + x, R(2) @ Z(), ([1, -1], 0),
    ),
    "an empty array": (
        lambda s, e: (log(s) + e).sum() + abs(s), lambda s, e: (log(s) + e).sum() + s,
        R() @ R(0), (-1, []),
    ),
    "a masked entry": (
        lambda x: softmax(where([1, 0], log(x), -np.inf)) + abs(x),
        lambda x: softmax(where([1, 0], log(x), -np.inf)) + x, R(2), [1, -1],
    ),
    "another entry's branch": (
        lambda x, s: where(x > 0, log(s), 0) + abs(s), lambda x, s: where(x > 0, log(s), 0) + s,
        R(2) @ R(), ([-1, -1], -1),
    ),
    "the exponent 0": (
        lambda x: x ** np.array([0, -1]) * x, lambda x: where([1, 0], x, 1) + (x == 0),
        R(2), [0, 2],
    ),
    # What holds of one entry is taken to hold of all.
    "a case under a sum": (
        lambda x: where(x > 0, abs(x).sum(), 0), lambda x: where(x > 0, x.sum(), 0), R(2), [1, -1],
    ),
    "a case under a maximum": (
        lambda x: where(x < 0, relu(x.max()), 0), lambda x: 0 * x, R(2), [1, -1],
    ),
    "a case under a transpose": (
        lambda m: where(m > 0, abs(m).T, 0), lambda m: where(m > 0, m.T, 0),
        R(2, 2), [[1, 1], [-1, 1]],
    ),
    "a vector out of a product": (
        lambda m, x, y: m @ (x * y), lambda m, x, y: (m @ x) * y,
        R(2, 2) @ R(2) @ R(2), ([[1, 1], [1, 1]], [1, 1], [1, 2]),
    ),
    "a broadcast scalar summed": (
        lambda s: s.broadcast_to((3,)).sum(), lambda s: s, R(), 1,
    ),
    "padding is not the constant": (
        lambda x: ops.pad(x + 1, 1), lambda x: ops.pad(x, 1) + 1, R(1), [0],
    ),
    "padding is not positive": (
        lambda x: sign(ops.pad(exp(x), 1)), lambda x: 1 + 0 * ops.pad(x, 1), R(1), [0],
    ),
    "a softmax of one entry reaches 1": (lambda x: floor(softmax(x)), lambda x: 0 * x, R(1), [0]),
    # Outside their domains the kernel's functions have values that the library's lack.
    "1/0 is not 0": (lambda x: where(x == 0, 5, x / x), lambda x: where(x == 0, 0, 1), R(), 0),
    "the root of a square": (lambda x: (x**2) ** 1.5, lambda x: x**3, R(), -1),
    "a whole variable exponent": (lambda x, y: x**y, lambda x, y: abs(x) ** y, R() @ R(), (-1, 1)),
    "0 to the 0": (lambda x, y: (x - x) ** y, lambda x, y: 0 * x, R() @ R(), (0, 0)),
    "halves of integers": (lambda n: floor(n / 2), lambda n: n / 2, Z(), 1),
    "a mean of integers": (lambda n: floor(n.mean()), lambda n: n.mean(), Z(2), [0, 1]),
    # Infinity.
    "a masked maximum": (lambda x: (x + MASK).max(), lambda x: x.max(), R(2), [0, 1]),
    "a negated mask": (lambda x: -(x + MASK), lambda x: -x + MASK, R(2), [0, 0]),
    "a scaled mask": (lambda x: x * (x + MASK) > 0, lambda x: x * x + MASK > 0, R(2), [1, -1]),
    "a masked softmax reaches 0": (
        lambda x: step(softmax(x + MASK)), lambda x: 1 + 0 * x, R(2), [0, 0],
    ),
    "a mask that is moved": (
        lambda x: softmax((x + MASK)[::-1]), lambda x: softmax(x[::-1] + MASK), R(2), [0, 0],
    ),
    # Bits are held as integers.
    "twice a bit": (lambda b: (b + b).as_real(), lambda b: 2 * b.as_real(), Z2(), 1),
    "twice an integer": (lambda n: n + n, lambda n: n - n, Z(), 1),
    # Enclosures near the ends of their ranges.
    "tanh far out": (lambda x: ops.tanh(30 + x * x) < 1, lambda x: 0 * x, R(), 0),
    "the largest arctangent": (lambda x: ops.arctan(x) < 1.5707, lambda x: x == x, R(), 10**6),
    "sin reaches 1": (lambda x: ops.sin(x) < 1, lambda x: x == x, R(), sp.pi / 2),
}  # fmt: skip


@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_not_proved(name):
    left, right, dom, point = FALSE[name]
    lhs, rhs = traced(left, dom), traced(right, dom)
    assert values(lhs, point) != values(rhs, point)
    assert final_status(prove(lhs, rhs)) != "proved"


# None of these has a value anywhere.
VALUELESS = {
    "beside an infinity": lambda x: exp(nowhere(x) - np.inf),
    "a softmax of one entry": lambda x: softmax(nowhere(x)[:1]) + 0 * x,
    "a log softmax of one entry": lambda x: ops.log_softmax(nowhere(x)[:1]) + 0 * x,
    "a masked entry": lambda x: softmax(log(x * np.array([1, 0])) + MASK),
    "everything masked": lambda x: softmax(x - np.inf),
    "infinity less infinity": lambda x: x + MASK - MASK,
    "zero times infinity": lambda x: (x - x) * MASK,
    "in either branch": lambda x: where(x > 0, log(-x), log(x - 1)),
    "in two entries at once": lambda x: log(x - x[::-1]),
    "too small for a float": lambda x: sqrt(ops.tanh(20 + x * x) - 1),
    "an index out of range": lambda x: x[(x * x + 2).argmax() + 2] + x,
}


@pytest.mark.parametrize("name", VALUELESS)
def test_a_side_with_no_value_is_equal_to_nothing(name):
    f = traced(VALUELESS[name], R(2))
    with pytest.raises(CatlearnError):
        f.implement((), [1, 2])
    for other in (f, Para.id(R(2)), traced(lambda x: 0 * x, R(2))):
        assert final_status(prove(f, other)) == "unknown"


@pytest.mark.parametrize(
    ("dom", "given"),
    [
        (R(), lambda x: [x > 0, x < 0]),
        (R(2), lambda x: [x > 0, x.sum() == 0]),
        (R(2), lambda x: x > x[::-1]),
        (Z(), lambda n: [n > 0, n < 1]),
        (Z(), lambda n: 2 * n == 1),
        (Z2(), lambda b: b + b),
        (R(), lambda x: nowhere(x) > 0),
    ],
)
def test_an_assumption_that_holds_nowhere_proves_nothing(dom, given):
    try:
        verdict = prove(Para.id(dom), Para.id(dom), given=given)
    except CatlearnError:
        return
    assert final_status(verdict) == "unknown"


def test_a_counterexample_meets_what_is_assumed_of_a_constant():
    k = sp.Symbol("k", even=True)
    whole = traced(lambda x: floor(x * 0 + k / 2), R())
    assert final_status(prove(whole, traced(lambda x: x * 0 + k / 2, R()))) != "refuted"


def lens(get, put, dom):
    return Lens.from_callable("by hand", get=get, put=put, dom=dom)


# A function, and a put that is wrong on a whole region, or at points that are no kink.
WRONG_PUTS = {
    "a level stretch": (lambda x: relu(relu(x)), lambda x, d: d * step(x) + (x < 0), R()),
    "a floor": (lambda x: abs(floor(x)), lambda x, d: 1.0 * (floor(x) == 0), R()),
    "padding": (lambda x: relu(ops.pad(x, 1)), lambda x, d: d[1:2] * step(x) + 1, R(1)),
    "a tie with itself": (lambda x: maximum(x, x), lambda x, d: d + (x == 3), R()),
    "a disguised zero": (
        lambda x: relu(ops.sin(x) ** 2 + ops.cos(x) ** 2 - 1), lambda x, d: d, R(),
    ),
    "a root that is level on one side": (
        lambda x: relu(sqrt(x * x) + x), lambda x, d: 2 * d * step(x) + (x < 0), R(),
    ),
    "a variable that occurs twice": (
        lambda x: relu(x - ops.clip(x, -1, 1)), lambda x, d: d * (x > 1) + (abs(x) < 1), R(),
    ),
    "a factor that vanishes": (
        lambda x: relu(x[0] * step(x[1])) + 0 * x[0],
        lambda x, d: d * step(x[0]) * step(x[1]) * np.array([1, 0]) + (x[1] < 0), R(2),
    ),
    "the largest entry's gap": (
        lambda x: relu(x.max() - x).sum(), lambda x, d: d + x, R(2),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", WRONG_PUTS)
def test_a_kink_does_not_excuse_a_wrong_put(name):
    get, put, dom = WRONG_PUTS[name]
    assert final_status(prove(traced(get, dom).reverse(), lens(get, put, dom))) != "proved"


def test_the_inverse_rules_of_one_error_are_not_lent_to_another():
    f = traced(lambda p, a: p * a, R(), params=R())
    F, G = L(1, losses.quadratic), L(1, losses.cosh)
    assert prove(F(f >> f), F(f) >> G(f), timeout=10).status == "refuted"


class Forgery:
    """A claim, read as the kernel reads it, for which to write steps by hand."""

    def __init__(self, lhs, rhs, reading="wires", **options):
        self.statement, self._kind = Statement(lhs, rhs, **options), reading
        self.reading = READINGS[reading](self.statement, ())
        self.graph, self.goal = self.reading.graph, self.reading.goals[-1]
        self.inputs = [array.flat[0] for array in self.reading.sources]
        self.sides = self.goal.left, self.goal.right

    def check(self, forward=(), backward=(), *, point=(1, 2, 3), lemmas=()):
        """What the kernel says of these steps, with `point` for a witness."""
        count = len(variables_of(self.reading))
        certificate = {
            "claim": digest(self.reading),
            "reading": self._kind,
            "order": [],
            "terms": [self._written(term) for term in self.graph.terms[self.reading.size :]],
            "lemmas": list(lemmas),
            "forward": self._numbered(forward),
            "backward": self._numbered(backward),
            "bits": [],
            "witness": {"reading": self._kind, "point": [*map(_hex, point[:count])], "seed": 0},
        }
        return check(self.statement, certificate)

    def rejects(self, why, *stages, **options):
        with pytest.raises(RejectedError, match=why):
            self.check(*stages, **options)

    def find(self, op):
        """The newest term of the claim with this operation."""
        return [term for term in subterms(self.sides) if term.op == op][-1]

    def _written(self, term):
        label = _hex(term.label) if term.op in ("number", "power") else term.label or ""
        if not term.is_entrywise:
            model = next(each for each in self.graph.terms if each.label == term.label)
            return ["like", model.index, *self._numbered(term.args)]
        return [term.op, label, *self._numbered(term.args)]

    def _numbered(self, data):
        if isinstance(data, list | tuple):
            return [self._numbered(each) for each in data]
        return data.index if isinstance(data, Term) else data


def _hex(number):
    return f"{Fraction(number).numerator:x}/{Fraction(number).denominator:x}"


def algebra(first, second):
    """The step that opens every term, with as many hints as that takes if nothing is zero."""
    hints = []
    Algebra(lambda _: True, 10**5).equal(first, second, lambda *_: hints.append(OPEN) or OPEN)
    return ["algebra", first, second, "".join(hints), []]


def forgery(left, right, dom, **options):
    return Forgery(traced(left, dom), traced(right, dom), **options)


def test_right_steps_are_accepted_with_a_right_witness_only():
    claim = forgery(lambda x: x / x, lambda x: 1 + 0 * x, R())
    assert len(claim.check([algebra(*claim.sides)]).conditions) == 1
    claim.rejects("misses a condition", [algebra(*claim.sides)], point=[0])
    claim.rejects("not shown equal")


def test_a_divisor_made_up_by_the_certificate_does_not_cancel():
    claim = forgery(lambda x, y: x, lambda x, y: y, R() @ R())
    x, y = claim.inputs
    zero = x - x
    # Were it nonzero, 1 = zero / zero = 0.
    claim.rejects("algebra", [algebra(zero / zero, claim.graph.one)])
    claim.rejects("algebra", [algebra((y ** Fraction(1, 2)) ** 2, y)])


def test_a_divisor_in_a_branch_does_not_cancel_outside_it():
    claim = forgery(lambda x: where(x > 1, x / x, 1), lambda x: 1 + 0 * x, R())
    (x,) = claim.inputs
    claim.rejects("algebra", [algebra(x / x, claim.graph.one)])
    claim.rejects("branch is not known", [["branch", claim.goal.left]])


def test_what_is_shown_in_one_case_stays_there():
    claim = forgery(abs, lambda x: x, R())
    (x,), size = claim.inputs, claim.goal.left
    harmless = ["cases", x, x, x, [[], [], [["branch", size]]]]
    claim.rejects("not shown equal", [harmless])
    claim.rejects("left open", [["cases", x, size, x, [[["branch", size]]] * 3]])
    claim.rejects("malformed", [["cases", x, size, x, []]])


def test_a_case_on_one_entry_says_nothing_of_a_sum():
    claim = forgery(lambda x: abs(x).sum(), lambda x: x.sum(), R(2))
    (x,), size = claim.inputs, claim.find("switch")
    steps = [["branch", size], ["congruence", *claim.sides]]
    claim.rejects("one entry only", [["cases", x, x, x, [[], [], steps]]])
    # Nor does it bound the sum, by which the case would pick a branch of its sign.
    total = claim.goal.right
    steps = [["bound", total], ["branch", sign_of(total)]]
    claim.rejects("branch is not known", [["cases", x, x, x, [[], [], steps]]])


def test_only_a_linear_operation_is_spread():
    claim = forgery(lambda x, y: (x + y).max(), lambda x, y: x.max() + y.max(), R(2) @ R(2))
    claim.rejects("not linear", [["linear", claim.goal.left, "0"]])
    joined = forgery(
        lambda x, y: ops.concatenate([x + x, y]),
        lambda x, y: ops.concatenate([x, y]) + ops.concatenate([x, y]),
        R(2) @ R(2),
    )
    joined.rejects("not linear", [["linear", joined.goal.left, "0"]])
    taken = forgery(lambda x, k: x[k + k], lambda x, k: x[k] + x[k], R(3) @ Z())
    taken.rejects("not linear", [["linear", taken.find("box"), "1"]])


@pytest.mark.parametrize(
    ("rule", "args"),
    [
        ("exp of log", lambda x, number: [x]),
        ("log of a product", lambda x, number: [x, x]),
        ("floor of a shift", lambda x, number: [x, x]),
        ("sign of an odd power", lambda x, number: [x, number(2)]),
        ("sign of an odd power", lambda x, number: [x, x**3]),  # its label is 3 too
        ("root of a size", lambda x, number: [x, x ** Fraction(1, 2)]),
        ("sign of another power", lambda x, number: [x, number(0)]),
        ("order of odd powers", lambda x, number: [x, x, number(-1)]),
        ("asin of sin", lambda x, number: [x]),
        ("sin of whole turns", lambda x, number: [x]),
        ("gradient 0", lambda x, number: [x, x]),  # a lemma that was not introduced
    ],
)
def test_a_rule_is_refused_without_its_premises(rule, args):
    claim = forgery(lambda x: x, lambda x: x, R())
    claim.check([["rule", "log of exp", claim.inputs]])
    claim.rejects("premise|malformed", [["rule", rule, args(*claim.inputs, claim.graph.number)]])


def test_an_inverse_rule_with_a_formula_is_not_assumed():
    learner = L(1, losses.cosh)(Para.id(R()))
    claim = Forgery(learner, learner)
    claim.rejects("inverse rule is not shown", lemmas=[["0", "inverse", []]])
    claim.rejects("withheld", lemmas=[["-1", "inverse", []]])


def test_only_a_kink_of_the_claim_is_left_out():
    get, put = (lambda x, y: maximum(x, x) + 0 * y), (lambda x, y, d: (d + (x == y), 0 * y))
    claim = Forgery(traced(get, R() @ R()).reverse(), lens(get, put, R() @ R()))
    x, y, _ = claim.inputs
    claim.rejects("no kink", [["off a kink", x - y]])
    # On the diagonal, reached by a strict case, the tie x - x is equal to x - y.
    on_diagonal = claim.graph.switch(x, y, 0, 1, 0)
    for kink in claim.reading.kinks:
        inner = ["cases", on_diagonal, x, x, [[], [], [["off a kink", kink]]]]
        claim.rejects("not shown equal|no kink", [inner])


def test_a_tie_that_always_holds_gives_an_absurdity_and_no_witness():
    get, put = (lambda x: maximum(x, x)), (lambda x, d: d + 99)
    claim = Forgery(traced(get, R()).reverse(), lens(get, put, R()))
    kink = next(iter(claim.reading.kinks))
    absurd = [algebra(kink, claim.graph.zero), ["off a kink", kink]]
    claim.rejects("algebra|misses a condition", absurd)


def test_a_witness_is_whole_where_it_must_be():
    f = traced(lambda n: sqrt(-((2 * n - 1) ** 2)), Z())
    Forgery(f, f).rejects("misses a condition", point=[Fraction(1, 2)])


def test_a_witness_is_not_believed_for_being_close():
    f = traced(lambda x: sqrt(ops.sin(x) - 1), R())
    near = Fraction(str(sp.N(sp.pi / 2, 200)))
    Forgery(f, f).rejects("misses a condition", point=[near])


@pytest.mark.parametrize(
    ("left", "right", "true", "false"),
    [
        (abs, lambda x: x, lambda x: x >= 0, lambda x: x <= 0),
        (step, lambda x: 1 + 0 * x, lambda x: x > 0, lambda x: x >= 0),
        (lambda x: ops.arcsin(ops.sin(x)), lambda x: x, lambda x: abs(x) < 1, lambda x: abs(x) < 2),
    ],
)
def test_a_proof_does_not_survive_a_weaker_assumption(left, right, true, false):
    lhs, rhs = traced(left, R()), traced(right, R())
    certificate = prove(lhs, rhs, given=true).certificate
    weaker = Statement(lhs, rhs, given=traced(false, R())._wiring)
    with pytest.raises(RejectedError):
        check(weaker, readdressed(certificate, weaker))


def readdressed(certificate, statement):
    """With the digest of another claim, so that only the steps stand in the way."""
    reading = READINGS[certificate["reading"]](statement, tuple(certificate["order"]))
    return {**certificate, "claim": digest(reading)}


def mutated(data, draw):
    """Plain data with one leaf changed, or one item of a list dropped or repeated."""
    if isinstance(data, int):
        return max(data + draw.choice([-3, -2, -1, 1, 2, 3]), 0)
    if not isinstance(data, list) or not data:
        return draw.choice([data, "o", "k", "1/2", [], None])
    k = draw.randrange(len(data))
    middle = draw.choice([[], [data[k]] * 2, *[[mutated(data[k], draw)]] * 8])
    return [*data[:k], *middle, *data[k + 1 :]]


# Each is an identity for c = 2 only, and its terms are numbered alike for c = 2 and c = 3.
TWINS = [
    lambda c: (lambda x, y: 10 * abs(x * y), lambda x, y: 5 * abs(x) * abs(y) * c),
    lambda c: (lambda x, y: log(x * y) + 10, lambda x, y: log(x) + log(y) + 8 + c),
    lambda c: (lambda x, y: maximum(x, y) + 7, lambda x, y: (x + y + abs(x - y)) / 2 + 5 + c),
    lambda c: (lambda x, y: ops.sin(x) ** 2 + 5 * c, lambda x, y: 11 - ops.cos(x) ** 2),
]


@pytest.mark.parametrize("twin", range(len(TWINS)))
def test_no_mutant_of_a_proof_proves_its_false_twin(twin):
    true, false = ([traced(side, R() @ R()) for side in TWINS[twin](c)] for c in (2, 3))
    statement, draw = Statement(*false), random.Random(twin)
    certificate = readdressed(json.loads(json.dumps(prove(*true).certificate)), statement)
    for key in draw.choices(["terms", "forward", "forward"], k=60):
        with pytest.raises(RejectedError):
            check(statement, {**certificate, key: mutated(certificate[key], draw)})
