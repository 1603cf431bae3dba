"""A second opinion: proved equations as a Lean 4 file that needs no Mathlib.

There are four exports, and `export` chooses among them for a verdict.

- In coordinates, over any commutative ring: `terms`, `forecast`, `model` and `source`.
- For arrays of every size, by lemmas on finite sums: `indexed` and `sums`.
- For a derivation, in any symmetric monoidal category: `monoidal`.
- For the paper's theorem, in any dimensions: `all_dimensions`.
"""

from catlearn.proof.lean.export import LeanClaim as Claim
from catlearn.proof.lean.export import lean_file

__all__ = ["Claim", "lean_file"]
