"""An outline is what a figure keeps of a diagram. `view.outline_of` runs the steps in order.

`parts` reads the diagram as a tree over its leaves, `hiding` and `folding` prune that tree,
`describing` names what is left, and `view` turns a choice of open parts into a wiring to draw.
"""
