"""The operations of plain diagrams. Each has its shape rule, meanings and reverse rule together."""

# Importing this gives tracers their methods.
from catlearn.primitives.array_api import numpy_functions  # noqa: F401

__all__: list[str] = []
