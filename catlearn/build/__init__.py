"""Making wirings from what users write, and from other wirings.

The sources are sympy formulas, Python functions and networkx graphs. The derived wirings have dims
fixed, parameters tied, or noise and state made explicit for training.
"""
