"""A proved verdict, or any equations between morphisms, as one Lean file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import sympy as sp

from catlearn.categories.para import Para
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, LimitError, shorten
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.morphism.base import Morphism
from catlearn.morphism.gradient_learner import GradientLearner
from catlearn.primitives.formula import used_slots
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.lean.all_dimensions import all_dimensions
from catlearn.proof.lean.forecast import finite_field_values, monomial_bound
from catlearn.proof.lean.source import LeanTheorem, comment, identifier
from catlearn.proof.lean.sums import for_all_sizes
from catlearn.proof.lean.terms import Opaque, RingTerm, RingTerms, check_count, true_reciprocals

MAX_MONOMIALS = 1_000

_HEADER = """\
/- Exported by catlearn. Check it with `lean FILE.lean`; it needs no Mathlib.

Each theorem equates one map of two morphisms, coordinate by coordinate, in any commutative ring.
The variables are the parameters p, the inputs a, and the targets or changes b. The definitions
l1, l2, ... are the left side as it was computed, and r1, r2, ... the right side.

Functions are opaque variables. `de` is the error's derivative ∂e/∂x and `f` its inverse: the two
inverse rules are hypotheses. Where a proof cancels a divisor d, it assumes `d * inv d = 1`, and
that no positive whole number is a zero divisor. The `example` after a theorem applies it to a
model in the rationals, so its hypotheses can be met.

Derivatives come from catlearn. Lean checks the algebra, and not that they are the derivatives. -/

set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSimpArgs false
set_option linter.unusedSectionVars false
set_option maxRecDepth 10000

variable {α : Type} [Lean.Grind.CommRing α]"""

OpaqueBoxes = dict[tuple[str, sp.Expr], Opaque]


class LeanClaim(NamedTuple):
    """`lhs` equals `rhs`, whose k-th parameter coordinate is coordinate ``order[k]`` of `lhs`.

    With a 2-cell `via`, the parameters of `rhs` are its outputs.
    """

    title: str
    lhs: Morphism
    rhs: Morphism
    order: tuple[int, ...] | None = None
    via: Morphism | None = None


class Exportable(Protocol):
    """What is read of a verdict."""

    @property
    def status(self) -> str: ...
    @property
    def claim(self) -> str: ...
    @property
    def parts(self) -> Mapping[str, Exportable]: ...
    @property
    def _plain_sides(self) -> tuple[Morphism, Morphism] | None: ...
    @property
    def certificate(self) -> Any: ...
    @property
    def permutation(self) -> tuple[int, ...] | None: ...


def of_verdict(verdict: Exportable, claim: Statement | None, is_theorem: bool) -> str:
    """In coordinates if those are few, and otherwise with finite sums."""
    via = None if claim is None or claim.via is None else Para._from_wiring(claim.via)
    is_on_wires = (
        verdict.status == "proved" and (verdict.certificate or {}).get("reading") == "wires"
    )
    if claim is None or not is_on_wires:
        return export(verdict, via=via, is_theorem=is_theorem)
    order = tuple(verdict.certificate["order"])
    if not claim.has_coordinates:
        return for_all_sizes(verdict.claim, claim, order)
    try:
        return export(verdict, via=via)
    except LimitError as too_large:
        try:
            return for_all_sizes(verdict.claim, claim, order)
        except (InputError, LimitError):
            raise too_large from None


def export(verdict: Exportable, *, via: Morphism | None = None, is_theorem: bool = False) -> str:
    """The equations of a verdict and its parts, and for the theorem a proof in all dimensions."""
    if verdict.status != "proved":
        raise InputError(f"Only a proved verdict goes to Lean, and this one is {verdict.status}.")
    claims = list(_claims(verdict, via))
    if not claims:
        raise InputError("This verdict has no equation between morphisms to give to Lean.")
    # These theorems are in coordinates, so abstract wires are left out if there are others.
    source = lean_file([claim for claim in claims if _is_concrete(claim)] or claims)
    return f"{source}\n{all_dimensions()}" if is_theorem else source


def _claims(verdict: Exportable, via: Morphism | None) -> Iterator[LeanClaim]:
    if (sides := verdict._plain_sides) is not None:
        places = verdict.permutation or ()
        order = tuple(sorted(range(len(places)), key=places.__getitem__))
        yield LeanClaim(
            verdict.claim, *sides, None if order == tuple(sorted(order)) else order, via
        )
    for part in verdict.parts.values():
        yield from _claims(part, via)


def _is_concrete(claim: LeanClaim) -> bool:
    wirings = claim.lhs._wiring.flat, claim.rhs._wiring.flat
    return all(wire.kind != "abstract" for wiring in wirings for wire in wiring.types)


def _errors(*claims: LeanClaim) -> list[ErrorFunction]:
    """Those that L was given in the making of the claims, and the arbitrary one."""
    sides = (side._wiring for claim in claims for side in (claim.lhs, claim.rhs))
    boxes = (step.box for side in sides for wiring in side.nested() for step in wiring.steps)
    used = (box.error for box in boxes if isinstance(box, GradientLearner))
    return list(dict.fromkeys([*used, ErrorFunction.arbitrary()]))


def lean_file(claims: Sequence[LeanClaim]) -> str:
    """A theorem for each map of each claim. It refuses a claim that ring algebra does not prove."""
    titled: list[tuple[str, LeanTheorem]] = []
    for claim in claims:
        titled += [(f"{claim.title}: {method}", theorem) for method, theorem in _theorems(claim)]
    if not titled:
        raise InputError(
            "There is nothing to export to Lean: these morphisms have no coordinates to compare."
        )
    errors = _errors(*claims)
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


def _sides(
    terms: RingTerms, claim: LeanClaim, method: str, left: Wiring, right: Wiring
) -> tuple[list[int], list[int]]:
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
    return on_the_right(lhs) if method == "update" else lhs, rhs


def _theorem(claim: LeanClaim, method: str, left: Wiring, right: Wiring) -> LeanTheorem:
    errors = _error_boxes(_errors(claim))
    # Lean rewrites by a rule far faster than it multiplies out, or cancels a divisor.
    for opaque_boxes, divides in ((errors, False), ({}, False), (errors, True), ({}, True)):
        terms = RingTerms(opaque_boxes)
        lhs, rhs = _sides(terms, claim, method, left, right)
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
    values = finite_field_values(terms.all, set(reciprocals))
    return [values[k] for k in lhs] == [values[k] for k in rhs]


def _inverse_rules(error: ErrorFunction) -> LeanTheorem | None:
    """The two rules for an error's own formulas, if they are a matter of ring algebra."""
    terms = RingTerms({})
    x, y, g = (terms.add(RingTerm("variable", name)) for name in "xyg")
    rules = (error._gradient, error._inverse, g), (error._inverse, error._gradient, y)
    lhs = [terms.fill(outer, [x, terms.fill(inner, [x, value])]) for outer, inner, value in rules]
    reciprocals = true_reciprocals(terms.all, lhs)
    # With the product error both formulas are a bare variable, and there is nothing to check.
    is_exportable = lhs != [g, y] and _follows(terms, lhs, [g, y], reciprocals)
    return LeanTheorem(terms.all, lhs, [g, y], reciprocals) if is_exportable else None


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
