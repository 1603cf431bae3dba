"""What every morphism offers, whatever its category: pictures, code, formulas and a start."""

__all__: list[str] = []
