"""Figures: pictures of a large diagram that leave out detail so as to fit a given space.

An *outline* is what a figure keeps of a diagram. The modules, in the order of their work:

- `parts` reads the diagram as a tree of parts, and `simplify` hides its plumbing.
- `recognise` gives each part a record from `layers`, by reading its wiring. It is helped by
  `operations`, `probes`, `norms`, `attention` and `masks`.
- `regroup` joins loose operations into layers, and blocks into stages.
- `repeats` folds equal blocks, and `baseline` marks those that differ from another diagram's. Both
  ask `forms` what is equal.
- `view` is a choice of open parts, and `candidates` lists the choices worth trying.
- `towers` turns a view into wirings to draw. `shown`, `labels` and `counts` write their text.
- `outline` makes each choice drawable, and `fit` picks the best that fits the space.
"""
