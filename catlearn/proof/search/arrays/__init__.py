"""The search in index notation: which law of sums to use where. The kernel checks each move.

The kernel (`kernel.arrays`) writes an array as a *form*: a linear combination of *summands*, each a
product of *factors* summed over *bound* variables. A factor applies a *head*, such as an array or a
function, to indices. A *guard* is a factor that is 1 where an index is at least 0 ("≥") or is 0
("=", a delta), and 0 elsewhere. A *named* head stands for a whole form, its *body*. A *move* is a
law of `kernel.arrays.moves`, with its arguments, as plain data.

Start with `comparison`, which makes the attempts, and `tactics`, which chooses the moves.
"""
