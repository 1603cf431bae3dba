"""Names and formulas as text, TeX and HTML."""

__all__: list[str] = []
