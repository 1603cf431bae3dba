"""The search for a counterexample, and its confirmation.

`point_search` evaluates the claim's terms at sample points, and `bits` compares polynomials modulo
2. What they find is only a *suspect* until `confirmation` has run both sides there with `replay`,
which does not use terms. `large` does both jobs for big arrays, with `enclosures` on floating-point
`intervals`. `permutations` rules out orders of the parameters.

To *enclose* a number is to give an interval that is certain to hold it.
"""

__all__: list[str] = []
