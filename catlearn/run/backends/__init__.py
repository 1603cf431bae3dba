"""What runs a compiled step over data: Python floats, NumPy in place, or JAX."""

__all__: list[str] = []
