"""The `Verdict`, and the text in it: steps, conditions, counterexamples and advice.

Nothing here decides a claim. `explanation` writes the steps of a proof, and `reports` lays a
finished verdict out as text, HTML or LaTeX.
"""

__all__: list[str] = []
