"""Evaluating a wiring on users' values: exactly, or as generated code on a back end."""

__all__: list[str] = []
