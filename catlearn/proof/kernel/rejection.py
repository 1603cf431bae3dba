"""How the kernel refuses a step."""


class RejectedError(Exception):
    """A step does not follow."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise RejectedError(what)
