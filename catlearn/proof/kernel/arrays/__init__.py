"""Arrays in index notation, at a cost that does not depend on their lengths.

Read it in this order:

    indices   the arithmetic of positions and lengths
    forms     the language: sums, over indices, of products of entries
    moves     the laws of finite sums
    scalars   the laws of powers, exp and log
    equations hypotheses that are equations, and their consequences
    angles    the laws of sin and cos
    maxima    the laws of max
    tables    formulas for constant arrays
    boxes     what each array primitive does to entries
    matrices  the laws of inverses and determinants
    entries   the form of each term, and the comparison of two forms

Wherever there is a choice, such as which move to make, the kernel asks the *advice*. That is the
search while a proof is found, and the list of its answers when the proof is checked. Soundness does
not rest on it, since every answer either leads to an equal form or is rejected.
"""
