"""Diagrams modulo structure, in which dots that touch are one dot and wires bend freely.

`dots` says which boxes fuse, `laws` finds more of them in a theory, and `graph` fuses them.
`labelling` decides whether two fused graphs are the same, `matching` finds one in another, and
`normal_form` writes one as a wiring again.
"""
