"""Wirings from what users write: sympy formulas, Python functions and networkx graphs."""
