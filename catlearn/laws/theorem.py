"""Theorem III.2 of *Backprop as Functor*, checked on the library's own L and composition."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import final

import sympy as sp

from catlearn.categories.learn import Learn
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.objects import R, Ty
from catlearn.errors import KindError, short_repr
from catlearn.functors import L
from catlearn.hypothesis.error_function import ErrorFunction, error_gradient, error_inverse
from catlearn.primitives.tracer import Tracer
from catlearn.proof.arguments import read_timeout
from catlearn.proof.kernel.claim import Direction, Statement
from catlearn.proof.kernel.inverses import has_formula
from catlearn.proof.prover import Prover
from catlearn.proof.report.conditions import relation_step
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict

_LETTERS = "ABCDPQ"
# The dimensions of A, B, C, D, P and Q in each check in coordinates: all equal, and then mixed.
_DIMENSIONS = (
    *((n,) * 6 for n in range(5)),
    *((1, 2, 3, 4, 2, 1), (4, 1, 2, 3, 1, 3), (2, 0, 3, 1, 4, 0), (0, 3, 0, 2, 0, 4)),
)
_BY_INPUT = "R[I;J]_3(p, q, a, v) = R[I]_2(p, a, R[J]_2(q, I(p, a), v))"
_CHAIN_RULE = ProofStep(_BY_INPUT, "chain rule, and likewise for p and q", _BY_INPUT)
_Sides = tuple[Morphism, Morphism]


def verify_theorem(error: ErrorFunction | None = None, *, timeout: float = 120) -> Verdict:
    """Check Theorem III.2: L is a faithful, injective-on-objects, symmetric monoidal functor.

    The step and the morphisms are arbitrary. Each law is checked on the library's own `L` in two
    ways: for all dimensions at once, and in coordinates for dimensions from 0 to 4.

    Args:
        error: The `ErrorFunction` that L uses. By default it is arbitrary, so the proof holds for
            every error that meets the hypothesis.
        timeout: The most seconds to spend in all. Parts that there is no time for are unknown.

    Returns:
        A `Verdict` with the parts "composition", "identities", "monoidal product", "symmetry",
        "relabelling", "faithfulness" and "injective on objects". For a given `error` the part
        "hypothesis" comes first, and is the only one unless it is proved.

    Raises:
        KindError: `error` is not an `ErrorFunction`.
    """
    if error is not None and not isinstance(error, ErrorFunction):
        raise KindError(
            f"Expected an ErrorFunction such as losses.quadratic, not {short_repr(error)}."
        )
    return Theorem(error or ErrorFunction.arbitrary(), read_timeout(timeout)).verdict()


@final
class Theorem:
    """One check of Theorem III.2, whose parts share a deadline `timeout` seconds from now.

    `rules` are the inverse rules of the error that the prover may use. Withholding one shows which
    laws need it.
    """

    def __init__(
        self,
        error: ErrorFunction,
        timeout: float,
        rules: Collection[Direction] = ("gradient", "inverse"),
    ) -> None:
        self._error, self._rules = error, rules
        self._end = time.monotonic() + timeout

    def verdict(self) -> Verdict:
        """Check the hypothesis and then every law, and return the verdict on the whole."""
        error = self._error
        subject = "any error" if error._is_arbitrary else f"the error {error.name}"
        claim = f"Theorem III.2, for {subject} and any step"
        parts = {} if error._is_arbitrary else {"hypothesis": self._prove_hypothesis()}
        if not all(parts.values()):
            return Verdict.of_parts(claim, parts)
        functor = L(sp.Symbol("ε", positive=True), error)
        parts |= {name: self._prove_law(functor, *law) for name, law in _LAWS.items()}
        parts["injective on objects"] = self._prove_injective_on_objects(functor)
        whole = Verdict.of_parts(claim, parts)
        conditions = self._conditions(whole) if whole else ()
        return replace(whole, conditions=conditions, _is_theorem=True)

    def _conditions(self, whole: Verdict) -> tuple[ProofStep, ...]:
        """Return the conditions of the proved theorem, stated once for all of its parts."""
        error = self._error
        relations = map(relation_step, error._conditions(sp.Symbol("x", real=True)))
        reason = "x is any coordinate of an input, a hidden value or an output"
        conditions = tuple(ProofStep(step, reason, step.latex) for step in relations)
        if not error._is_arbitrary and not has_formula(error):
            conditions += tuple(each for each in whole.conditions if "bijection" in each)
        return conditions

    def _prove_law(
        self, functor: L, claim: str, letters: str, law: Callable[..., _Sides]
    ) -> Verdict:
        """Check one law on abstract spaces, and then for each choice of dimensions.

        `law` takes the functor and a space for each of `letters`, and returns the two sides.
        """
        abstract = self._prove(
            f"{claim}, for any {', '.join(letters)}",
            law(functor, *map(Ty, letters)),
            in_coordinates=False,
        )
        if abstract and law is _composition:
            abstract = replace(abstract, lemmas=(_CHAIN_RULE, *abstract.lemmas))
        cases = {}
        for row in _DIMENSIONS:
            sizes = [row[_LETTERS.index(letter)] for letter in letters]
            name = ", ".join(map("{} = {}".format, letters, sizes))
            if name not in cases:
                sides = law(functor, *map(R, sizes))
                cases[name] = self._prove(f"{claim}, {name}", sides, in_coordinates=True)
        summary = f"for {len(cases)} choices of dimensions from 0 to 4, differentiated by sympy"
        ways = {
            "all dimensions": abstract,
            "coordinates": Verdict.of_parts(f"{claim}, {summary}", cases),
        }
        return Verdict.of_parts(claim, ways)

    def _prove(self, claim: str, sides: _Sides, *, in_coordinates: bool) -> Verdict:
        """Prove or refute that the two `sides` are equal, in the time that is left."""
        time_left = self._end - time.monotonic()
        if time_left <= 0:
            return Verdict("unknown", claim, steps=(ProofStep("Time ran out before this part."),))
        statement = Statement(*sides, other_errors=(self._error,), rules=tuple(self._rules))
        return replace(
            Prover(statement, in_coordinates=in_coordinates).verdict(time_left), claim=claim
        )

    def _prove_injective_on_objects(self, F: L) -> Verdict:
        """Check that `F` returns every object unchanged."""
        claim = "L(A) = A, so different objects stay different"
        for x in (Ty("A"), Ty("A", "B"), Ty(), *map(R, range(5))):
            learner = F(Para.box("I", x, x @ x))
            for found, expected in ((F(x), x), (learner.dom, x), (learner.cod, x @ x)):
                if found != expected:
                    wrong = Counterexample(
                        f"L takes {expected} to {found}.", lhs=found, rhs=expected
                    )
                    return Verdict("refuted", claim, "comparing objects", counterexample=wrong)
        # The kernel takes only sides of one type, so to it this says that L(A) is A.
        x = Ty("A", "B") @ R(0) @ R(1) @ R(2) @ R(3) @ R(4)
        verdict = self._prove(claim, (Para.id(F(x)), Para.id(x)), in_coordinates=False)
        steps = (
            ProofStep(
                "L returns abstract spaces, their product and the unit unchanged.", "all dimensions"
            ),
            ProofStep("It does the same for R(0) to R(4).", "coordinates"),
            ProofStep("On each of these, L(I) has the dom and cod of an arbitrary I."),
        )
        if not verdict:
            return verdict
        return replace(verdict, method="comparing objects", steps=steps, definitions=(), sides=None)

    def _prove_hypothesis(self) -> Verdict:
        """Check that y ↦ ∂e/∂x is a bijection.

        The analysis of the error only proposes an inverse. The kernel must confirm it both ways
        round.
        """
        error, found = self._error, self._error.hypothesis
        steps = tuple(map(ProofStep, dict.fromkeys([*found.steps, found.reason])))
        claim = "y ↦ ∂e/∂x is a bijection"
        if found.exceptions:
            claim += f" for x other than {', '.join(map(str, found.exceptions))}"
        if found.status == "refuted":
            witness = Counterexample(found.reason, "hypothesis", constants=dict(found.witness))
            return Verdict("refuted", claim, steps=steps, counterexample=witness)
        if not found:
            return Verdict("unknown", claim, steps=steps, residual=found.reason)

        def there_and_back(x: Tracer, y: Tracer, g: Tracer) -> tuple[Tracer, Tracer]:
            return (
                error_gradient(error, x, error_inverse(error, x, g)),
                error_inverse(error, x, error_gradient(error, x, y)),
            )

        sides = (
            Para.from_callable(there_and_back, R() ** 3),
            Para.from_callable(lambda x, y, g: (g, y), R() ** 3),
        )
        verdict = self._prove(claim, sides, in_coordinates=False)
        return replace(verdict, steps=steps, definitions=(), sides=None) if verdict else verdict


def _box(name: str, dom: Ty, cod: Ty, params: Ty) -> Para:
    return Para.box(name, dom, cod, params).with_param_names("p" if name == "I" else "q")


def _composition(F: L, a: Ty, b: Ty, c: Ty, p: Ty, q: Ty) -> _Sides:
    first, second = _box("I", a, b, p), _box("J", b, c, q)
    return F(first >> second), F(first) >> F(second)


def _identities(F: L, a: Ty) -> _Sides:
    return F(Para.id(a)), Learn.id(a)


def _product(F: L, a: Ty, b: Ty, c: Ty, d: Ty, p: Ty, q: Ty) -> _Sides:
    first, second = _box("I", a, b, p), _box("J", c, d, q)
    return F(first @ second), F(first) @ F(second)


def _symmetry(F: L, a: Ty, b: Ty) -> _Sides:
    return F(Para.swap(a, b)), Learn.swap(a, b)


def _relabelling(F: L, a: Ty, b: Ty, p: Ty, q: Ty) -> _Sides:
    """State that L ignores a swap of two blocks of parameters. Such swaps give all permutations."""
    box = Para.box("I", a, b, p @ q).with_param_names("p", "q")
    return F(box), F(box.reparam(Para.swap(q, p)))


def _faithfulness(F: L, a: Ty, b: Ty, p: Ty) -> _Sides:
    """State that the implementation of L(I) is I."""
    box = _box("I", a, b, p)
    return Para._from_wiring(F(box)._maps()[0].wiring), box


# For each law: its claim, the letters of the spaces in it, and a function from L and those spaces
# to its two sides.
_LAWS: dict[str, tuple[str, str, Callable[..., _Sides]]] = {
    "composition": ("L(I;J) = L(I);L(J)", "ABCPQ", _composition),
    "identities": ("L(id) = id", "A", _identities),
    "monoidal product": ("L(I⊗J) = L(I)⊗L(J)", "ABCDPQ", _product),
    "symmetry": ("L(swap) = swap", "AB", _symmetry),
    "relabelling": ("L(I) = L(I with its parameters permuted)", "ABPQ", _relabelling),
    "faithfulness": ("I is the implementation of L(I), so L(I) determines I", "ABP", _faithfulness),
}
