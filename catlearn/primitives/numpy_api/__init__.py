"""NumPy's methods and functions on tracers, written with the primitives."""

__all__: list[str] = []
