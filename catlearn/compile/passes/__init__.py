"""Optimisation passes. Each keeps the function that a diagram computes."""
