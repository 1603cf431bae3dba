"""A second opinion: proved equations as a Lean 4 file that needs no Mathlib."""

from catlearn.proof.lean.export import LeanClaim as Claim
from catlearn.proof.lean.export import lean_file

__all__ = ["Claim", "lean_file"]
