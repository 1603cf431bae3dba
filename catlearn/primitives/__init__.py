"""The operations of plain diagrams. Each has its shape rule, meanings and reverse rule together."""

# Importing these gives tracers their methods, and declares every kind of box.
from catlearn.primitives import ranges, roll, shuffle, sort, windows  # noqa: F401
from catlearn.primitives.numpy_api import matrices, numpy_functions, statistics, ufuncs  # noqa: F401

__all__: list[str] = []
