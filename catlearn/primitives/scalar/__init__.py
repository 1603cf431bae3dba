"""Scalar formulas: their vocabulary, their derivatives, and their code."""

__all__: list[str] = []
