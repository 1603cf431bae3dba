"""Evaluating a wiring: exactly with sympy, or as generated code on NumPy or JAX."""
