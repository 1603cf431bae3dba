"""A wiring, optimised and printed as straight-line array code."""

__all__: list[str] = []
