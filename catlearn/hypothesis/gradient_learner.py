"""A box that learns by gradient descent, as pictures and traces see it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable

import sympy as sp

from catlearn.diagram.two_way import LiftedBox, PlainWiring
from catlearn.diagram.wiring import Wiring
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.tracer import Tracer


class GradientLearner(LiftedBox):
    """It implements `original`. `categories.functor` gives it the paper's U and r."""

    frame_title = "L"

    def __init__(self, original: PlainWiring, step: sp.Expr, error: ErrorFunction) -> None:
        self.step = step if original.n_params else sp.S.One  # with no parameters it is unused
        self.error = error
        super().__init__("L({})", original, original.n_params)

    @property
    def definition(self) -> Hashable:
        return super().definition, self.step, self.error

    @property
    def forward(self) -> Wiring:
        return self.original

    @abstractmethod
    def U(self, p: Tracer, gradient: Tracer) -> Tracer:
        """The update of one parameter wire."""

    @abstractmethod
    def r(self, a: Tracer, gradient: Tracer) -> Tracer:
        """The request on one input wire."""
