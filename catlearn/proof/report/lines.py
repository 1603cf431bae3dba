"""Formulas as lines of a verdict."""

from __future__ import annotations

from catlearn.notation.page import Spelled
from catlearn.proof.report.verdict import ProofStep


def to_step(line: Spelled, reason: str = "") -> ProofStep:
    """Return a formula as a line of a verdict."""
    step = ProofStep(line.text.strip(), reason, line.latex.strip())
    step.html = line.html.strip()
    return step
