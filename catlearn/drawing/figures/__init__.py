"""Figures: pictures of a large diagram that leave out detail so as to fit a given space.

An *outline* is what a figure keeps of a diagram. The modules, in the order of their work:

- `parts` reads the diagram as a tree of parts.
- `simplify` hides plumbing, and `repeats` groups neighbours and folds repeated blocks.
- `recognise` labels the parts that are left.
- `view` runs those steps, and turns a choice of open parts into wirings to draw.
- `candidates` lists the choices worth trying, and `outline` makes each one drawable.
- `fit` picks the best candidate that fits the space.

`captions` and `idioms` also serve the importers, which label layers as they read a model.
"""
