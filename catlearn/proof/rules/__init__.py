"""Proofs by the user's own rules: derivations, the search for one, and models that refute."""
