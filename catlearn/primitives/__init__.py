"""The operations of plain diagrams. Each has its shape rule, meanings and reverse rule together.

Read `base` for what a primitive must provide, `roll` for a short example, and `tracer` for the
stand-in arrays that code is traced with. `autodiff` applies the rules to whole diagrams. `scalar`
has the operations on single numbers, and `numpy_api` writes NumPy's functions with the primitives.
"""

# `tracer_methods` completes the class `Tracer`. The others declare boxes that a file may hold.
from catlearn.primitives import ranges, shuffle, tracer_methods, windows  # noqa: F401

__all__: list[str] = []
