"""Advice on what to try next, when a claim is unknown or only narrowly refuted."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from catlearn.errors import shorten
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.report.conditions import format_approximation
from catlearn.proof.report.verdict import ProofStep, Verdict

_TOLERANCE = 1e-6  # which covers the rounding of a float32
_MORE_TIME = "Allow more time than timeout={:g}."


def weaker_claims(
    claim: Statement, refuted: Verdict
) -> Iterator[tuple[Statement, Callable[[Verdict], ProofStep]]]:
    """Yield each claim that one keyword of `prove` makes of a refuted one, and that may be true.

    Each comes with a function that makes the advice from the verdict, should that claim be proved.
    """
    if claim.pinned and refuted.method != "counting parameters":
        yield replace(claim, pairing=None, pinned=()), _advise_relabelling
    found = refuted.counterexample
    if found is not None and not claim.tolerance and _are_near(found.lhs, found.rhs):
        yield replace(claim, tolerance=_TOLERANCE), _advise_tolerance


def _near_constants(claim: Statement) -> list[tuple[Any, Any]]:
    """Return the pairs of constants that a tolerance would count as equal, if none is set."""
    if claim.tolerance:
        return []
    return replace(claim, tolerance=_TOLERANCE, exact_constants=True).equal_constants


def hints_for_claim(claim: Statement, *, is_vacuous: bool) -> tuple[ProofStep, ...]:
    """Return advice that is particular to an unknown claim.

    `is_vacuous` says that a proof was found, but no point that meets its conditions.
    """
    hints = []
    if near := _near_constants(claim):
        pairs = shorten(", ".join(map(format_approximation, near)), 120)
        hints.append(
            f"Some constants nearly agree ({pairs}). If that is rounding, pass "
            "constant_tolerance=1e-6."
        )
    if claim.tolerance:
        hints.append(
            f"No gap was found that constant_tolerance={float(claim.tolerance):g} cannot explain. "
            "A smaller one may refute the claim, and a larger one may pair more constants."
        )
    if is_vacuous:
        hints.append(
            "Look for a logarithm, a root or a divisor that leaves a side without a value almost "
            "everywhere, and for hypotheses in given= that contradict each other."
        )
    random_imports = [box for box in claim.census.get("random", ()) if box.role == "opaque"]
    if opaque := [*claim.unknown_functions, *random_imports]:
        names = shorten(", ".join(dict.fromkeys(box.name for box in opaque)))
        hints.append(
            f"catlearn has no values for {names}, so it cannot refute this. State what you know "
            "of that as a Rule in using=, or write that part with other operations."
        )
    if claim.dims:
        example = ", ".join(f"{dim}=3" for dim in claim.dims)
        hints.append(f"Fix the dims on both sides, as in f.at({example}), to decide one size.")
    if len(claim.movable_params) > 1:
        hints.append('Say how the parameters correspond, with relabel=False, "names" or via=.')
    return tuple(map(ProofStep, hints))


def general_hints(timeout: float | None) -> tuple[ProofStep, ...]:
    """Return advice for any unknown claim. `timeout` is the limit that was reached, or None."""
    hints = [] if timeout is None else [_MORE_TIME.format(timeout)]
    hints.append(
        "Prove a smaller part first and put its verdict in using=, or state what the claim needs "
        "of its inputs in given=."
    )
    return tuple(map(ProofStep, hints))


def hints_for_rules(timeout: float, *, is_out_of_time: bool) -> tuple[ProofStep, ...]:
    """Return advice for a claim that rewriting did not decide within `timeout` seconds."""
    hints = [
        "Prove a diagram in between equal to each side, and put those verdicts in using=.",
        "Steer the proof step by step, with Derivation(lhs).by(rule).",
    ]
    if is_out_of_time:
        hints.append(_MORE_TIME.format(timeout))
    return tuple(map(ProofStep, hints))


def _are_near(left: Any, right: Any) -> bool:
    """Return whether two values are numbers whose gap could come from a rounded constant."""
    if not all(isinstance(value, sp.Expr) and value.is_number for value in (left, right)):
        return False
    return bool(abs(left - right) <= 1000 * _TOLERANCE * max(abs(left), abs(right), 1))


def _advise_relabelling(proved: Verdict) -> ProofStep:
    moves = f" ({proved._moves})" if proved._moves else ""
    return ProofStep(
        "Parameters that both sides name alike were taken to be the same. With relabel=True, the "
        f"paper's equality, the claim is proved{moves}."
    )


def _advise_tolerance(proved: Verdict) -> ProofStep:
    pairs = shorten(", ".join(each for each in proved.conditions if " ≈ " in each), 120)
    return ProofStep(
        f"The gap comes from rounding in a constant ({pairs}): with constant_tolerance=1e-6 the "
        "claim is proved. A float is read as its decimal: for a third, write sympy.Rational(1, 3)."
    )
