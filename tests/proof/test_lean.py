"""Exports to Lean, checked by Lean itself where it is installed."""

import operator
import re
import shutil
import subprocess
from functools import cache, reduce

import numpy as np
import pytest
import sympy as sp

from catlearn import (
    CatlearnError,
    L,
    Learn,
    Para,
    R,
    dims,
    laws,
    losses,
    nn,
    ops,
    prove,
    verify_theorem,
)
from catlearn.categories import functor
from catlearn.categories.functor import Descent
from catlearn.diagram import two_way
from catlearn.hypothesis.error_function import error_gradient, error_inverse
from catlearn.proof.lean import Claim, lean_file
from catlearn.proof.lean.all_dimensions import all_dimensions
from tests.support.array_claims import PUBLISHED

needs_lean = pytest.mark.skipif(shutil.which("lean") is None, reason="Lean is not installed")

p, q, a = sp.symbols("p q a", real=True)
FIRST, SECOND = nn.dense(2, 2, "tanh"), nn.dense(2, 1, "sigmoid")
theorem = cache(verify_theorem)


def composition(error=losses.quadratic, f=FIRST, g=SECOND):
    F = L(0.1, error)
    return prove(F(f >> g), F(f) >> F(g))


def formulas(left, right, **declared):
    sides = (Para.from_sympy("side", side, inputs=[a], **declared) for side in (left, right))
    return prove(*sides, relabel=True)


def traced(left, right, dom):
    return prove(Para.from_callable(left, dom), Para.from_callable(right, dom))


def complaints(source, folder):
    """What Lean says. It says nothing of a file that it accepts."""
    (folder / "proof.lean").write_text(source, encoding="utf-8")
    ran = subprocess.run(
        ["lean", "proof.lean"], cwd=folder, capture_output=True, encoding="utf-8", timeout=600
    )
    assert (ran.returncode == 0) == ("error" not in ran.stdout + ran.stderr)
    return ran.stdout + ran.stderr


def altered(source, old, new):
    """`source` with its last `old` changed."""
    before, found, after = source.rpartition(old)
    assert found
    return before + new + after


EXPORTS = {
    "the theorem": theorem,
    "a tanh net": composition,
    "cross entropy": lambda: composition(losses.cross_entropy),
    "quartic": lambda: composition(losses.quartic),
    "product and relu": lambda: composition(losses.product, nn.dense(2, 2, "relu")),
    "Proposition II.4": laws.symmetric_monoidal,
    "the bimonoid": laws.bimonoid,
    "the reverse derivative": lambda: laws.reverse_derivative(Para.box("f", R(), R())),
    "the lens laws": lambda: laws.lens(L(1)(Para.from_sympy("bias", p, params=[p]))),
    "a permutation": lambda: formulas(p * a + q**2, q * a + p**2, params=[p, q]),
    "fractions": lambda: formulas((a + 1) ** 2 / 6, a**2 / 6 + a / 3 + sp.Rational(1, 6)),
    "a divisor": lambda: formulas((a**2 - 1) / (a - 1), a + 1),
    "inside a function": lambda: formulas(sp.exp((a + 1) ** 2), sp.exp(a**2 + 2 * a + 1)),
    "a divisor made of functions": lambda: traced(
        lambda x: x * (ops.sin(x) - ops.cos(x)) / (ops.sin(x) - ops.cos(x)), lambda x: x, R()
    ),
    "a constant": lambda: formulas(sp.S(-3), sp.S(-3)),
}


@needs_lean
@pytest.mark.parametrize("name", EXPORTS)
def test_lean_accepts(name, tmp_path):
    source = EXPORTS[name]().to_lean()
    assert not re.search(r"\b(sorry|axiom|import|admit)\b", source)
    assert complaints(source, tmp_path) == ""


@needs_lean
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(p7 * r1", "(p8 * r1"),
        ("f a2", "f a1"),
        ("de x (f x g) = g", "de x (f x g) = de x (f x g)"),
        ("(x - g)", "(x + g)"),
    ],
)
def test_lean_rejects_one_altered_term(old, new, tmp_path):
    assert "error" in complaints(altered(composition().to_lean(), old, new), tmp_path)


@needs_lean
def test_lean_rejects_an_altered_theorem(tmp_path):
    source = theorem()["identities"].to_lean()
    assert "error" in complaints(altered(source, "f a1 ", "f b1 "), tmp_path)


COUNTS, MASK = np.array([2, 0]), np.full(2, -np.inf)
# No real number meets d * inv d = 1 for every divisor d in these.
GUARDED_DIVISIONS = {
    "by a zero entry": lambda x: ops.where(COUNTS > 0, x / COUNTS, 0),
    "by x - x": lambda x: ops.where(x * x < 0, 1 / (x - x), 0),
    "by one of two relus": lambda x: ops.where(x > 0, 1 / ops.relu(x), 1 / ops.relu(-x)),
    "by infinity": lambda x: 1 / (x + MASK),
}


@pytest.mark.parametrize("name", GUARDED_DIVISIONS)
def test_only_divisors_that_must_be_nonzero_are_assumed_so(name):
    guarded = GUARDED_DIVISIONS[name]
    lhs = Para.from_callable(lambda x: guarded(x) + x / 2 + x / 2, R(2))
    rhs = Para.from_callable(lambda x: guarded(x) + x, R(2))
    source = lean_file([Claim(name, lhs, rhs)])
    assert re.findall(r"(\S.*) = 1 →", source) == ["2 * inv 2"]


def test_hypotheses_that_cannot_be_met_are_not_exported():
    nowhere = Para.from_callable(lambda x: 1 / (x - x) + x / 2 + x / 2, R())
    with pytest.raises(CatlearnError, match="hypotheses can be met"):
        lean_file([Claim("", nowhere, Para.from_callable(lambda x: 1 / (x - x) + x, R()))])


@needs_lean
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a divisor", "(a1 - 1) * inv (a1 - 1) = 1", "(a1 - a1) * inv (a1 - a1) = 1"),
        ("a tanh net", "∀ x g, de x (f x g) = g", "∀ x g, de x (f x g) = g ∧ x = x + 1"),
    ],
)
def test_lean_rejects_a_contradiction_among_the_hypotheses(name, old, new, tmp_path):
    vacuous = altered(EXPORTS[name]().to_lean(), old, new)
    assert "error" in complaints(vacuous, tmp_path)
    assert complaints(re.sub(r"example := .*\n.*\n.*", "", vacuous), tmp_path) == ""


@needs_lean
def test_a_two_cell_is_exported(tmp_path):
    one = Para.from_sympy("one", p * a, params=[p], inputs=[a])
    h = Para.from_callable(lambda p, q: p * q, R() @ R())
    source = lean_file([Claim("two layers are one", one >> one, one, via=h)])
    assert complaints(source, tmp_path) == ""
    with pytest.raises(CatlearnError, match="update equation does not follow"):
        lean_file([Claim("and do not learn as one", L(1)(one >> one), L(1)(one), via=h)])


def general_statement():
    return "variable {α : Type} [Lean.Grind.CommRing α]\n" + all_dimensions()


def rejected_theorems(source, folder):
    lines = source.splitlines()
    numbers = re.findall(r"proof.lean:(\d+):\d+: error", complaints(source, folder))
    before = ("\n".join(lines[: int(number)]) for number in numbers)
    return {re.findall(r"^(?:theorem|def) (\S+)", text, re.MULTILINE)[-1] for text in before}


def hand_back_the_outputs(monkeypatch):
    """Each learner gets its own output for a target, and not the next one's request."""
    forward, backward, values = two_way.forward_pass, two_way.backward_pass, {}

    def recording(wiring, sources, through):
        values[wiring] = forward(wiring, sources, through)
        return values[wiring]

    def faulty(wiring, arriving, through):
        def instead(step, targets):
            if set(step.targets).isdisjoint(wiring.outputs):
                targets = [values[wiring][wire] for wire in step.targets]
            return through(step, targets)

        return backward(wiring, arriving, instead)

    monkeypatch.setattr(two_way, "forward_pass", recording)
    monkeypatch.setattr(two_way, "backward_pass", faulty)


def ascend(monkeypatch):
    descend = Descent.U
    monkeypatch.setattr(Descent, "U", lambda self, p, gradient: descend(self, p, -gradient))


def put_the_step_in_the_request(monkeypatch):
    step = sp.Symbol("ε", positive=True)
    monkeypatch.setattr(Descent, "r", lambda self, a, g: error_inverse(self.error, a, step * g))


def exchange_output_and_target(monkeypatch):
    monkeypatch.setattr(functor, "error_gradient", lambda e, x, y: error_gradient(e, y, x))


def weigh_by_the_number_of_outputs(monkeypatch):
    pull_back = functor.Tape.pull_back

    def faulty(tape, changes):
        return pull_back(tape, [len(changes) * each for each in changes])

    monkeypatch.setattr(functor.Tape, "pull_back", faulty)


@needs_lean
@pytest.mark.parametrize(
    ("plant", "theorems"),
    [
        (hand_back_the_outputs, {"composition_law", "composition"}),
        (ascend, {"definition"}),
        (put_the_step_in_the_request, {"composition", "identities"}),
        (exchange_output_and_target, {"composition", "identities"}),
        (weigh_by_the_number_of_outputs, {"library_product"}),
    ],
)
def test_a_fault_in_the_library_makes_lean_reject_the_theorem(
    plant, theorems, monkeypatch, tmp_path
):
    plant(monkeypatch)
    rejected = rejected_theorems(general_statement(), tmp_path)
    assert rejected >= theorems
    assert not any(name.startswith(("L", "Para")) for name in rejected)


@needs_lean
def test_the_theorem_needs_each_of_its_hypotheses(tmp_path):
    source = general_statement()
    assert rejected_theorems(source, tmp_path) == set()
    for rule in ("de x (f x g) = g", "f x (de x y) = y"):
        source = altered(source, rule, f"{rule[:-4]} = {rule[:-4]}")
    source = altered(source, "dIJ = chainTensor dI dJ", "dIJ = dIJ")
    assert rejected_theorems(source, tmp_path) >= {"composition", "identities", "monoidal_product"}


def test_only_the_theorem_is_stated_for_all_dimensions():
    assert all_dimensions() in theorem().to_lean()
    assert "namespace" not in composition().to_lean()


@needs_lean
def test_names_cannot_act_as_code(tmp_path):
    names = ["-/\n#exit\n/-", "fun", "inv", "p1", "σ", "h1"]
    net = Para.id(R())
    for name in names:
        net >>= Para.box(name, R(), R(), R())
    F = L(sp.Symbol("by\n#exit", positive=True))
    source = lean_file([Claim("title\r#exit", F(net >> net), F(net) >> F(net))])
    assert not re.search(r"^\s*#", source, re.MULTILINE)
    assert complaints(source, tmp_path) == ""


def test_the_sides_are_exported_before_they_are_normalised():
    source = composition().to_lean()
    assert "de r1 (f r1 " in source
    assert "de l1" not in source
    assert "(h1 : ∀ x g, de x (f x g) = g)" in source
    assert "Derivatives come from catlearn" in source


def test_an_export_is_saved(tmp_path):
    source = composition().to_lean(tmp_path / "net.lean")
    assert (tmp_path / "net.lean").read_text(encoding="utf-8") == source


@pytest.mark.parametrize(
    ("verdict", "message"),
    [
        (lambda: formulas(sp.sin(a) ** 2, 1 - sp.cos(a) ** 2), "facts about cos, sin"),
        (lambda: formulas(a, 2 * a), "refuted"),
        (lambda: prove(Para.discard(R()), Para.discard(R())), "nothing to export"),
        (lambda: composition(f=nn.dense(64, 32), g=nn.dense(32, 10, "softmax")), "smaller network"),
        (lambda: formulas((a + p + q) ** 60, (-a - p - q) ** 60, params=[p, q]), "monomials"),
    ],
)
def test_what_cannot_be_exported_is_refused(verdict, message):
    with pytest.raises(CatlearnError, match=message):
        verdict().to_lean()


def test_a_false_claim_is_not_exported():
    with pytest.raises(CatlearnError, match="does not follow"):
        lean_file([Claim("false", Learn.copy(R()) >> Learn.sum(R()), Learn.id(R()))])


@needs_lean
def test_lean_accepts_ring_identities_for_all_sizes(tmp_path):
    sources = []
    for name, make in PUBLISHED.items():
        sides = make(*dims("n m k l")).true
        if not name.startswith(("exp", "abs", "A/")):
            sources.append(prove(sides.lhs, sides.rhs).to_lean())
    lemmas, end = sources[0].partition("total δ\n")[:2]
    theorems = [source.removeprefix(lemmas + end) for source in sources]
    spaced = (f"namespace N{k}\n{text}\nend N{k}\n" for k, text in enumerate(theorems))
    assert complaints(lemmas + end + "".join(spaced), tmp_path) == ""
    wrong = re.sub(r"= \(total fun (k\d+)", r"= 2 * (total fun \1", sources[0], count=1)
    assert "error" in complaints(wrong, tmp_path)


def test_large_sizes_are_exported_with_sums_and_analysis_is_refused():
    large = PUBLISHED["(AB)ᵀ = BᵀAᵀ"](128, 768, 1, 1).true
    assert "Fin 768" in prove(large.lhs, large.rhs).to_lean()
    sides = PUBLISHED["exp A ∘ exp B = exp(A + B)"](*dims("n m k l")).true
    with pytest.raises(CatlearnError, match="ring identities"):
        prove(sides.lhs, sides.rhs).to_lean()


@pytest.mark.parametrize("width", [64, dims("n")], ids=["fixed", "any"])
def test_a_deep_network_is_refused_as_too_large(width):
    net = reduce(operator.rshift, [nn.dense(width, width, "tanh") for _ in range(100)])
    with pytest.raises(CatlearnError, match="smaller network"):
        prove(net, net).to_lean()
