"""The ATen operations that have a diagram. Importing a module here adds its own to the table."""

from catlearn.interop.torch.operations import (  # noqa: F401
    arrays,
    entrywise,
    layers,
    linear_algebra,
    noise,
    recurrent,
    reductions,
)
from catlearn.interop.torch.operations.rules import MOVES, RULES, Call

__all__ = ["MOVES", "RULES", "Call"]
