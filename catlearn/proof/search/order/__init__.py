"""The search for a proof that a term is not negative.

Read it in this order:

    axes           arrays written entry by entry, with an axis for each index
    simplex        writing a vector as a combination of others, with no negative weight
    combinations   writing a polynomial as a sum of squares and of multiples of known facts
    facts          what is known to be at least 0, of maxima, sums, exp and log
    goals          the search, which reduces one inequality to simpler ones
    strategies     the ways to do so that work on one entry
    reductions     the ways that take a sum or a maximum apart
    comparisons    what the rest of the search calls, and the order of the strategies
"""
