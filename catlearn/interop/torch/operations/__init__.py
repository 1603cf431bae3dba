"""The rules for the ATen operations that have a diagram.

Importing each module here adds its rules to the table `RULES`.
"""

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
