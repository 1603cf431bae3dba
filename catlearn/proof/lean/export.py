"""Equations between morphisms as one Lean file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy as sp

from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, LimitError, shorten
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.morphism.base import Morphism
from catlearn.primitives.formula import used_slots
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.lean.forecast import finite_field_values, monomial_bound
from catlearn.proof.lean.source import LeanTheorem, comment, identifier
from catlearn.proof.lean.terms import Opaque, RingTerm, RingTerms, check_count
from catlearn.proof.search.sides import Sides

MAX_MONOMIALS = 1_000

_HEADER = """\
/- Exported by catlearn. Check it with `lean FILE.lean`; it needs no Mathlib.

Each theorem equates one map of two morphisms, coordinate by coordinate, in any commutative ring.
The variables are the parameters p, the inputs a, and the targets or changes b. The definitions
l1, l2, ... are the left side as it was computed, and r1, r2, ... the right side.

Functions are opaque variables. `de` is the error's derivative ∂e/∂x and `f` its inverse: the two
inverse rules are hypotheses. Where a proof cancels a divisor d, it assumes `d * inv d = 1`, and
that no positive whole number is a zero divisor.

Derivatives come from catlearn. Lean checks the algebra, and not that they are the derivatives. -/

set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSimpArgs false
set_option linter.unusedSectionVars false
set_option maxRecDepth 10000

variable {α : Type} [Lean.Grind.CommRing α]"""

OpaqueBoxes = dict[tuple[str, sp.Expr], Opaque]


class LeanClaim(NamedTuple):
    """`lhs` equals `rhs`, whose k-th parameter coordinate is coordinate ``order[k]`` of `lhs`."""

    title: str
    lhs: Morphism
    rhs: Morphism
    order: tuple[int, ...] | None = None


def lean_file(claims: Sequence[LeanClaim]) -> str:
    """A theorem for each map of each claim. It refuses a claim that ring algebra does not prove."""
    titled: list[tuple[str, LeanTheorem]] = []
    for claim in claims:
        titled += [(f"{claim.title}: {method}", theorem) for method, theorem in _theorems(claim)]
    if not titled:
        raise InputError(
            "There is nothing to export to Lean: these morphisms have no coordinates to compare."
        )
    errors = dict.fromkeys(
        error for claim in claims for error in Sides(claim.lhs, claim.rhs).errors
    )
    notes = [
        comment(f"For the error {e.name}, de x y is {e.gradient()} and f x g is {e.inverse()}.")
        for e in errors
        if not e._is_arbitrary
    ]
    titled += [
        (f"The inverse rules of the error {error.name}", theorem)
        for error in errors
        if (theorem := _inverse_rules(error)) is not None
    ]
    blocks = [
        "\n".join([comment(title), *theorem.lines(f"{identifier(title).lower()}_{number}")])
        for number, (title, theorem) in enumerate(titled, 1)
    ]
    return "\n\n".join([_HEADER, *notes, *blocks]) + "\n"


def _theorems(claim: LeanClaim) -> Iterator[tuple[str, LeanTheorem]]:
    for left, right in zip(claim.lhs._maps(), claim.rhs._maps(), strict=True):
        if any(wire.size for wire in left.wiring.target_types):
            yield left.method, _theorem(claim, left.method, left.wiring, right.wiring)


def _theorem(claim: LeanClaim, method: str, left: Wiring, right: Wiring) -> LeanTheorem:
    forward = claim.lhs._maps()[0].wiring
    n_params, n_inputs, n_sources = (
        sum(wire.size for wire in wires)
        for wires in (left.param_types, forward.input_types, left.source_types)
    )
    check_count(n_sources)
    order = range(n_params) if claim.order is None else claim.order
    params = [f"p{k + 1}" for k in range(n_params)]
    others = [f"a{k + 1}" for k in range(n_inputs)]
    others += [f"b{k + 1}" for k in range(n_sources - n_params - n_inputs)]
    errors = _error_boxes(Sides(claim.lhs, claim.rhs).errors)
    # Lean rewrites by a rule far faster than it multiplies out, or cancels a divisor.
    for opaque_boxes, divides in ((errors, False), ({}, False), (errors, True), ({}, True)):
        terms = RingTerms(opaque_boxes)
        lhs = terms.run(left, params + others)
        rhs = terms.run(right, [params[k] for k in order] + others)
        if method == "update":
            lhs = [lhs[k] for k in order]
        if _follows(terms, lhs, rhs, divides):
            if monomial_bound(terms.all, lhs, rhs, MAX_MONOMIALS + 1) > MAX_MONOMIALS:
                raise LimitError(
                    f"Lean would multiply the {method} equation out, into more than "
                    f"{MAX_MONOMIALS:,} monomials. Export the same claim for a smaller network."
                )
            return LeanTheorem(terms.all, lhs, rhs, divides)
    functions = {term.value.label for term in terms.all if isinstance(term.value, Opaque)}
    about = shorten(", ".join(sorted(functions - {"inv"}))) or "the real numbers"
    raise InputError(
        f"Cannot export {shorten(claim.title)!r} to Lean: its {method} equation does not follow "
        f"from ring algebra and the inverse rules. It needs facts about {about}, and in the export "
        "functions are opaque."
    )


def _follows(terms: RingTerms, lhs: Sequence[int], rhs: Sequence[int], divides: bool) -> bool:
    values = finite_field_values(terms.all, divides)
    return [values[k] for k in lhs] == [values[k] for k in rhs]


def _inverse_rules(error: ErrorFunction) -> LeanTheorem | None:
    """The two rules for an error's own formulas, if they are a matter of ring algebra."""
    terms = RingTerms({})
    x, y, g = (terms.add(RingTerm("variable", name)) for name in "xyg")
    rules = (error._gradient, error._inverse, g), (error._inverse, error._gradient, y)
    lhs = [terms.fill(outer, [x, terms.fill(inner, [x, value])]) for outer, inner, value in rules]
    # With the product error both formulas are a bare variable, and there is nothing to check.
    is_exportable = lhs != [g, y] and _follows(terms, lhs, [g, y], divides=True)
    return LeanTheorem(terms.all, lhs, [g, y], divides=True) if is_exportable else None


def _error_boxes(errors: Sequence[ErrorFunction]) -> OpaqueBoxes:
    """The boxes that L makes for ∂e/∂x and f, as opaque functions."""
    opaque_boxes: OpaqueBoxes = {}
    for error in errors:
        slots = used_slots(error._gradient)
        if slots == used_slots(error._inverse):
            compact = {slot(old): slot(new) for new, old in enumerate(slots)}
            gradient, inverse = error._gradient.xreplace(compact), error._inverse.xreplace(compact)
            opaque_boxes["error gradient", gradient] = Opaque(
                "de", "gradient", len(slots), error._gradient
            )
            opaque_boxes["error inverse", inverse] = Opaque(
                "f", "inverse", len(slots), error._gradient
            )
    return opaque_boxes
