"""Looking for a proof."""

__all__: list[str] = []
