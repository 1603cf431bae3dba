"""The labels of variables and notes: what a graph records besides arithmetic."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.proof.search.ranges import REALS, Range

Direction = Literal["gradient", "inverse"]


@dataclass(frozen=True)
class Variable:
    """A wire or one coordinate of it, or else the `symbol` of a constant such as a step."""

    name: str
    kind: str = "real"
    symbol: sp.Symbol | None = None
    range: Range = REALS
    place: Hashable = None  # what tells it from another variable of the same name


@dataclass(frozen=True)
class Need:
    """The node that the note is about must lie in `range`, and be an integer if `whole`.

    Without a `reason` it restricts only where counterexamples are sought, and no proof uses it.
    """

    range: Range
    reason: str = ""
    whole: bool = False


@dataclass(frozen=True)
class Kink:
    """The value is a derivative's switch. Where its two operands tie, it is only a convention."""


@dataclass(frozen=True)
class ErrorMap:
    """The value is ∂e/∂x, or its inverse f, at the nodes that the note is about."""

    error: ErrorFunction
    direction: Direction

    def __hash__(self) -> int:
        return hash(self.direction)  # a graph has few errors, and they are slow to hash
