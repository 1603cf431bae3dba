"""A verdict, and how it is put to a reader."""

__all__: list[str] = []
