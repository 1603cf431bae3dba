"""Finding a certificate. Nothing here is trusted: a mistake costs a proof, and never gives one."""

__all__: list[str] = []
