"""NumPy's methods and functions on tracers, written as plain functions that apply primitives.

Those that `catlearn.ops` exports carry its public docstrings. There they take plain values too.
"""

__all__: list[str] = []
