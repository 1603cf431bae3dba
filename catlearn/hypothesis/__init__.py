"""The hypothesis of Theorem III.2: for each x, y ↦ ∂e/∂x is a bijection of the real line.

Formulas here have x in slot 0, and y (or, in an inverse, g) in slot 1.
"""

from catlearn.hypothesis.decision import Hypothesis, decide, gradient_of

__all__ = ["Hypothesis", "decide", "gradient_of"]
