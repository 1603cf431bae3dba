"""Arrays in index notation, at a cost that does not depend on their lengths.

Read it in this order. `indices` is the arithmetic of positions, and `forms` the language: sums over
indices of products of entries. `moves` are the laws of finite sums, `scalars` those of functions,
and `entries` gives each term its form. Which move to make is advice, on which nothing rests.
"""
