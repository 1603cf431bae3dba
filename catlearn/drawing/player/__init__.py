"""One learning step, recorded wire by wire and played on the picture."""

__all__: list[str] = []
