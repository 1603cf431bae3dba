"""Proofs by the user's own rewrite rules.

`derivation` has the chains of rewrites, `bidirectional_search` looks for one, and `models` looks
for a reason that there is none. `lemmas` reads `using=`, and `prover` puts them together.
"""
