"""Looking for a counterexample."""

__all__: list[str] = []
