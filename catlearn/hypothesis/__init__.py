"""The hypothesis of Theorem III.2: for each x, y ↦ ∂e/∂x is a bijection of the real line.

Throughout, e is an error function, h is ∂e/∂x, and f is the inverse: h(x, f(x, g)) = g. Formulas
have x in slot 0 (`X`), and y or g in slot 1 (`Y`).

`error_function` has the public class. `decision` asks `bijections` for a proof, and `failures` for
a witness against it. Both study functions of one variable with `curves` and `pieces`. `inversion`
derives f, and `stated_inverse` checks one that the user gave.
"""

from catlearn.hypothesis.decision import Hypothesis, decide, gradient_of

__all__ = ["Hypothesis", "decide", "gradient_of"]
