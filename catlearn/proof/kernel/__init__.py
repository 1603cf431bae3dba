"""The only code that can say "proved". It imports nothing of the search.

Read it in this order. `terms` gives the language and its meaning. `rules` and `context` are the
logic, with `algebra` for the laws of a field. `conditions` says what may be assumed, and
`certificate` puts them together. `gate` says what each kind of box allows. `claim`, `reading` and
`translation` turn morphisms into terms, and `ranges`, `functions` and `bounds` enclose values.
"""

__all__: list[str] = []
