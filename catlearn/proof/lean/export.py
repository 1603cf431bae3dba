"""Exporting a proved verdict, or any equations between morphisms, as one Lean file.

This module chooses the export that suits a verdict, and holds the export in coordinates. Its
`verdict` arguments are typed Any, because `Verdict.to_lean` imports it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sympy as sp

from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, LimitError, shorten
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.hypothesis.gradient_learner import GradientLearner
from catlearn.primitives.formula import used_slots
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.claim_reductions import expose_claim_noise, unroll_claim
from catlearn.proof.kernel.rewrites import ByRules, grounds_of, has_conditions
from catlearn.proof.lean.all_dimensions import all_dimensions
from catlearn.proof.lean.forecast import finite_field_values, monomial_bound
from catlearn.proof.lean.monoidal import derivation_in_lean
from catlearn.proof.lean.source import LeanTheorem, comment, identifier
from catlearn.proof.lean.sums import lean_file_for_all_sizes
from catlearn.proof.lean.terms import Opaque, RingTerm, RingTerms, check_count, true_reciprocals

MAX_MONOMIALS = 1_000

_HEADER = """\
/- Exported by catlearn. Check it with `lean FILE.lean`; it needs no Mathlib.

Each theorem equates one map of two morphisms, coordinate by coordinate, in any commutative ring.
The variables are the parameters p, the inputs a, and the targets or changes b. The definitions
l1, l2, ... are the left side as it was computed, and r1, r2, ... the right side.

Functions are opaque variables. `de` is the error's derivative ∂e/∂x and `f` its inverse: those
inverse rules that the verdict lists are hypotheses.
Where a proof cancels a divisor d, it assumes `d * inv d = 1`, and
that no positive whole number is a zero divisor. The `example` after a theorem applies it to a
model in the rationals, so its hypotheses can be met.

Derivatives come from catlearn. Lean checks the algebra, and not that they are the derivatives. -/

set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSimpArgs false
set_option linter.unusedSectionVars false
set_option maxRecDepth 10000

variable {α : Type} [Lean.Grind.CommRing α]"""

OpaqueBoxes = dict[tuple[str, sp.Expr], Opaque]  # by a formula box's tag and formula


class LeanClaim(NamedTuple):
    """An equation between two morphisms, for `lean_file`.

    Attributes:
        title: What the claim's theorems are named after.
        lhs, rhs: The two sides.
        order: Parameter coordinate k of `rhs` is coordinate ``order[k]`` of `lhs`. None keeps the
            order.
        via: A map from the parameters of `lhs` to those of `rhs`, used in place of `order`.
        rules: Which of the error's two inverse rules may be hypotheses: "gradient", "inverse",
            both or neither.
    """

    title: str
    lhs: Morphism
    rhs: Morphism
    order: tuple[int, ...] | None = None
    via: Morphism | None = None
    rules: frozenset[str] = frozenset(("gradient", "inverse"))


def verdict_in_lean(verdict: Any) -> str:
    """Return a file that states all that a proved verdict claims, and assumes no more."""
    if verdict.status != "proved":
        raise InputError(f"Only a proved verdict goes to Lean, and this one is {verdict.status}.")
    if any(part.relation != "==" for part in _leaves(verdict)):
        raise InputError("Only equations go to Lean, and this verdict holds an inequality.")
    if verdict._is_theorem:
        # Its general statements cover the parts that are on abstract wires or about objects.
        parts = (part for part in _leaves(verdict) if part.sides is not None)
        claims = [claim for claim in map(_to_lean_claim, parts) if _is_concrete(claim)]
        return f"{lean_file(claims)}\n{all_dimensions()}"
    if verdict.parts:
        return lean_file(list(map(_to_lean_claim, _leaves(verdict))))
    if isinstance(verdict._statement, ByRules) and not _is_without_rules(verdict):
        return _export_derivation(verdict)
    return _export_equation(verdict)


def _leaves(verdict: Any) -> Iterator[Any]:
    """Yield the verdicts, at any depth, that have no parts of their own."""
    if not verdict.parts:
        yield verdict
    for part in verdict.parts.values():
        yield from _leaves(part)


def _is_without_rules(verdict: Any) -> bool:
    """Return whether a proof with using= came out by algebra alone."""
    certificate = verdict.certificate
    has_steps = certificate["left"] or certificate["right"]
    return verdict._statement.claim.lhs._has_meaning and not has_steps


def _export_derivation(verdict: Any) -> str:
    """Return the file for a proof by rewriting alone, whose rules have no conditions."""
    if verdict.certificate["algebra"] or verdict.relabelled:
        raise InputError(
            f"Cannot export {shorten(verdict.claim)!r} to Lean: its proof mixes rules with algebra "
            "or a relabelling. Prove and export those parts one by one."
        )
    subject = verdict._statement
    for k, certificate in verdict.certificate["rules"].items():
        if certificate and has_conditions(grounds_of(subject.subject_of(int(k)), certificate)):
            raise InputError(
                f"Cannot export {shorten(verdict.claim)!r} to Lean: the rule "
                f"{subject.rules[int(k)].name!r} holds only under conditions, and in Lean a rule "
                "is an equation between boxes. Prove the claim without using=."
            )
    steps = verdict.derivation._steps_for_lean()
    return derivation_in_lean(verdict.sides[0], steps, verdict.sides[1])


def _export_equation(verdict: Any) -> str:
    """Return the file for one equation: in coordinates if those are few, or else with sums."""
    claim, certificate = _unfold_claim(verdict)
    order = tuple(certificate["order"])
    if not claim.has_coordinates:
        return lean_file_for_all_sizes(verdict.claim, claim, order)
    try:
        return lean_file([_to_lean_claim(verdict)])
    except LimitError as too_large:
        if certificate.get("reading") == "coordinates":
            raise
        try:
            return lean_file_for_all_sizes(verdict.claim, claim, order)
        except (InputError, LimitError):
            raise too_large from None


def _unfold_claim(verdict: Any) -> tuple[Statement, Any]:
    """Return what was proved, with noise as inputs and loops unrolled, and its certificate."""
    claim, certificate = verdict._statement, verdict.certificate
    if claim is None or verdict.sides is None:
        raise InputError(
            f"The verdict {shorten(verdict.claim)!r} has no equation between morphisms to give to "
            "Lean. If it is a part of another, export the other parts one by one."
        )
    if isinstance(claim, ByRules):
        if not _is_without_rules(verdict):
            raise _cannot_export_here(verdict, "is proved by rules")
        claim, certificate = claim.claim, certificate["algebra"] or certificate
    if cut := certificate.get("cut"):  # the rest is about a claim with the left side's parameters
        certificate = {**certificate, "order": cut["order"], "reading": "wires"}
    if how := certificate.get("unfolded"):
        claim = unroll_claim(expose_claim_noise(claim, how["noise"]))
    if "random" in claim.census:
        raise _cannot_export_here(verdict, "has noise", "Prove it without using=.")
    return claim, certificate


def _to_lean_claim(verdict: Any) -> LeanClaim:
    """Return a proved equation as a claim in coordinates, or raise if it has none."""
    claim, certificate = _unfold_claim(verdict)
    if not claim.has_coordinates:
        raise _cannot_export_here(verdict, "is about every size or every permutation")
    places = tuple(certificate["order"])
    if certificate.get("reading") != "coordinates":
        check_count(sum(wire.size for wire in claim.params[0]))
        places = claim.by_coordinate(places)
    order = tuple(sorted(range(len(places)), key=places.__getitem__))
    via = None if claim.via is None else Para._from_wiring(claim.via)
    rules = frozenset(direction for _, direction, _ in certificate.get("lemmas", ()))
    moved = None if order == tuple(sorted(order)) else order
    return LeanClaim(verdict.claim, claim.lhs, claim.rhs, moved, via, rules)


def _cannot_export_here(
    verdict: Any, cause: str, way_out: str = "Export it by itself."
) -> InputError:
    return InputError(f"Cannot export {shorten(verdict.claim)!r} here: it {cause}. {way_out}")


def _is_concrete(claim: LeanClaim) -> bool:
    """Return whether the claim has no abstract wire, so that all its wires have coordinates."""
    wirings = claim.lhs._wiring.flat, claim.rhs._wiring.flat
    return all(wire.kind != "abstract" for wiring in wirings for wire in wiring.types)


def _errors_in(*claims: LeanClaim) -> list[ErrorFunction]:
    """Return the errors that L was given in the making of the claims, and the arbitrary one."""
    sides = (side._wiring for claim in claims for side in (claim.lhs, claim.rhs))
    boxes = (step.box for side in sides for wiring in side.nested() for step in wiring.steps)
    used = (box.error for box in boxes if isinstance(box, GradientLearner))
    return list(dict.fromkeys([*used, ErrorFunction.arbitrary()]))


def lean_file(claims: Sequence[LeanClaim]) -> str:
    """Write a Lean 4 file with a theorem, in coordinates, for each map of each claim.

    >>> from catlearn import Para, R
    >>> from catlearn.proof.lean import Claim
    >>> add = Para.sum(R())
    >>> "theorem commutes" in lean_file([Claim("commutes", Para.swap(R(), R()) >> add, add)])
    True

    Args:
        claims: The equations. They need not have been proved.

    Returns:
        The text of the file, which needs no Mathlib.

    Raises:
        InputError: A claim does not follow from ring algebra and the inverse rules, or there is
            no coordinate to compare.
        LimitError: A claim is too large for Lean.
    """
    titled: list[tuple[str, LeanTheorem]] = []
    for claim in claims:
        titled += [(f"{claim.title}: {method}", theorem) for method, theorem in _theorems(claim)]
    if not titled:
        raise InputError(
            "There is nothing to export to Lean: these morphisms have no coordinates to compare."
        )
    errors = _errors_in(*claims)
    notes = [
        comment(f"For the error {e.name}, de x y is {e.gradient()} and f x g is {e.inverse()}.")
        for e in errors
        if not e._is_arbitrary
    ]
    titled += [
        (f"The inverse rules of the error {error.name}", theorem)
        for error in errors
        if (theorem := _inverse_rules_theorem(error)) is not None
    ]
    blocks = [
        "\n".join([comment(title), *theorem.lines(f"{identifier(title).lower()}_{number}")])
        for number, (title, theorem) in enumerate(titled, 1)
    ]
    return "\n\n".join([_HEADER, *notes, *blocks]) + "\n"


def _theorems(claim: LeanClaim) -> Iterator[tuple[str, LeanTheorem]]:
    """Yield the name and the theorem of each map that has some output coordinate."""
    for left, right in zip(claim.lhs._maps(), claim.rhs._maps(), strict=True):
        if any(wire.size for wire in left.wiring.target_types):
            yield left.method, _theorem(claim, left.method, left.wiring, right.wiring)


def _run_sides(
    terms: RingTerms, claim: LeanClaim, method: str, left: Wiring, right: Wiring
) -> tuple[list[int], list[int]]:
    """Return the terms for the output coordinates of two maps, on the same variables."""
    forward = claim.lhs._maps()[0].wiring
    n_params, n_inputs, n_sources = (
        sum(wire.size for wire in wires)
        for wires in (left.param_types, forward.input_types, left.source_types)
    )
    check_count(n_sources)
    params = terms.variables("p", n_params)
    others = terms.variables("a", n_inputs) + terms.variables("b", n_sources - n_params - n_inputs)

    def on_the_right(mine: list[int]) -> list[int]:
        if claim.via is not None:
            return terms.run(claim.via._maps()[0].wiring, mine)
        return mine if claim.order is None else [mine[k] for k in claim.order]

    lhs, rhs = terms.run(left, params + others), terms.run(right, on_the_right(params) + others)
    if method == "update":  # its outputs are parameters, so they are paired in the same way
        lhs = on_the_right(lhs)
    return lhs, rhs


def _theorem(claim: LeanClaim, method: str, left: Wiring, right: Wiring) -> LeanTheorem:
    """Return the theorem that two maps agree, with the cheapest hypotheses that suffice.

    An error's maps may be opaque or spelled out, and divisors may cancel or not.
    """
    errors = _error_boxes(_errors_in(claim), claim.rules)
    # Lean rewrites by a rule far faster than it multiplies out, or cancels a divisor.
    for opaque_boxes, divides in ((errors, False), ({}, False), (errors, True), ({}, True)):
        terms = RingTerms(opaque_boxes)
        lhs, rhs = _run_sides(terms, claim, method, left, right)
        reciprocals = true_reciprocals(terms.all, lhs + rhs) if divides else []
        if _follows(terms, lhs, rhs, reciprocals):
            if monomial_bound(terms.all, lhs, rhs, MAX_MONOMIALS + 1) > MAX_MONOMIALS:
                raise LimitError(
                    f"Lean would multiply the {method} equation out, into more than "
                    f"{MAX_MONOMIALS:,} monomials. Export the same claim for a smaller network."
                )
            return LeanTheorem(terms.all, lhs, rhs, reciprocals)
    functions = {term.value.label for term in terms.all if isinstance(term.value, Opaque)}
    about = shorten(", ".join(sorted(functions - {"inv"}))) or "the real numbers"
    raise InputError(
        f"Cannot export {shorten(claim.title)!r} to Lean: its {method} equation does not follow "
        f"from ring algebra and the inverse rules. It needs facts about {about}, or what the "
        "claim was given. In the export functions are opaque, and nothing else is assumed."
    )


def _follows(
    terms: RingTerms, lhs: Sequence[int], rhs: Sequence[int], reciprocals: Sequence[int]
) -> bool:
    """Return whether Lean can be expected to prove the sides equal, given these reciprocals."""
    values = finite_field_values(terms.all, set(reciprocals))
    return [values[k] for k in lhs] == [values[k] for k in rhs]


def _inverse_rules_theorem(error: ErrorFunction) -> LeanTheorem | None:
    """Return the two inverse rules for an error's formulas, if ring algebra proves them."""
    terms = RingTerms({})
    x, y, g = (terms.add(RingTerm("variable", name)) for name in "xyg")
    rules = (error._gradient, error._inverse, g), (error._inverse, error._gradient, y)
    lhs = [terms.fill(outer, [x, terms.fill(inner, [x, value])]) for outer, inner, value in rules]
    reciprocals = true_reciprocals(terms.all, lhs)
    # With the product error both formulas are a bare variable, and there is nothing to check.
    is_exportable = lhs != [g, y] and _follows(terms, lhs, [g, y], reciprocals)
    return LeanTheorem(terms.all, lhs, [g, y], reciprocals) if is_exportable else None


def _error_boxes(errors: Sequence[ErrorFunction], rules: frozenset[str]) -> OpaqueBoxes:
    """Return opaque functions for the boxes that L makes for each error's ∂e/∂x and f."""
    opaque_boxes: OpaqueBoxes = {}
    for error in errors:
        slots = used_slots(error._gradient)
        if slots == used_slots(error._inverse):
            compact = {slot(old): slot(new) for new, old in enumerate(slots)}
            gradient, inverse = error._gradient.xreplace(compact), error._inverse.xreplace(compact)
            opaque_boxes["error gradient", gradient] = Opaque(
                "de", "gradient", len(slots), error._gradient, rules=rules
            )
            opaque_boxes["error inverse", inverse] = Opaque(
                "f", "inverse", len(slots), error._gradient, rules=rules
            )
    return opaque_boxes
