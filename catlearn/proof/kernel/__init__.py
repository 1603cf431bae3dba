"""The trusted kernel: the only code that can say "proved". It imports nothing of the search.

The search writes a *certificate*, which is plain data. The kernel reads the claim for itself,
replays the certificate's steps, and rejects any that does not follow. Read it in this order:

    terms                      the language, and what a term means
    rules, algebra, context    the logic: theorems, the laws of a field, and the steps of a proof
    conditions                 what a proof may assume
    certificate                the check of a whole proof, which puts those together

    gate, claim                what is claimed, and what each kind of box allows
    order                      an inequality as an equation, and the sums that its proof may add
    loops                      closed forms of loops, by induction on their length
    tolerance                  which constants of a claim count as equal
    reductions                 how a claim loses its noise, statistics and loops
    overlay                    how a large claim is cut into lemmas
    interpretation, wires      morphisms as terms, by coordinate or by whole wire
    translation, extended      sympy's expressions as terms, and values that may be infinite
    cofactors                  inverses and determinants of matrices, entry by entry
    tensors, inverses          derivatives of an arbitrary box, and the inverse rules of an error

    ranges, functions, bounds  interval arithmetic, for numbers, functions and terms
    points, diagonal_points    the value of a term at a point
    arrays                     index notation, for arrays of any size
    rewrites, domains          proofs by a chain of rewrites, and where they hold
"""

__all__: list[str] = []
