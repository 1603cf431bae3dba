"""How the kernel refuses a step."""


class RejectedError(Exception):
    """A step of a certificate does not follow, or the certificate is malformed."""


def require(holds: object, what: str) -> None:
    """Raise `RejectedError` with the message `what`, unless `holds` is true."""
    if not holds:
        raise RejectedError(what)
