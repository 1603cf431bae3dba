"""The functor L: Para -> Learn of Theorem III.2 in *Backprop as Functor*.

Fix a step ε > 0, and an error e(x, y) for which y ↦ ∂e/∂x has an inverse f(x, ·). L keeps the
objects, and sends (P, I) to the learner (P, I, U, r) that descends on the total error:

    E(p, a, b) = Σⱼ e(I(p, a)ⱼ, bⱼ)
    U(p, a, b) = p − ε ∇ₚE(p, a, b)
    r(p, a, b) = f(a, ∇ₐE(p, a, b))

The theorem is that L(f ; g) = L(f) ; L(g), which is backpropagation. This module defines L on
diagrams. The class `catlearn.L` checks its arguments and calls it.

>>> from catlearn import L, Para, losses
>>> p, a = sp.symbols("p a", real=True)
>>> lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
>>> F = L(sp.Rational(1, 10), losses.quadratic)
>>> F(lin >> lin).update((2, 3), 1, 5), (F(lin) >> F(lin)).update((2, 3), 1, 5)
((17/10, 14/5), (17/10, 14/5))
"""

from __future__ import annotations

from functools import cached_property
from typing import final

import sympy as sp

from catlearn._pickles import keep_former_names
from catlearn.build.layers import Layer, split_into_layers
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.wiring import Wiring
from catlearn.hypothesis.error_function import (
    QUADRATIC,
    ErrorFunction,
    error_gradient,
    error_inverse,
)
from catlearn.hypothesis.gradient_learner import GradientLearner
from catlearn.primitives.autodiff import Tape
from catlearn.primitives.formula import apply_to_reals
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer, finish, tracers

_P, _GRADIENT = slot(0), slot(1)


@final
class Descent(GradientLearner, kind="descent"):
    """L of a whole diagram I, from the definition. It knows nothing of how learners compose."""

    def U(self, p: Tracer, gradient: Tracer) -> Tracer:
        """p − ε ∇ₚE"""
        return apply_to_reals("descend", _P - self.step * _GRADIENT, p, gradient)

    def r(self, a: Tracer, gradient: Tracer) -> Tracer:
        """f(a, ∇ₐE)"""
        return error_inverse(self.error, a, gradient)

    @cached_property
    def backward(self) -> Wiring:
        builder = Builder(share=True)
        p = tracers(builder, builder.parameters_of(self.original))
        a = tracers(builder, builder.inputs(self.original.input_types))
        b = tracers(builder, builder.inputs(self.original.target_types))
        I = Tape(builder, self.original, p + a)
        de_dx = [error_gradient(self.error, x, y) for x, y in zip(I.outputs, b, strict=True)]
        gradient = I.pull_back(de_dx)  # of E, by the chain rule
        by_p, by_a = gradient[: len(p)], gradient[len(p) :]
        return finish(builder, [*map(self.U, p, by_p), *map(self.r, a, by_a)])


def descent_of(plain: Wiring, step: sp.Expr, error: ErrorFunction) -> Wiring:
    """Return L of a whole plain diagram, as a single learner."""
    return Wiring.of_box(Descent(plain, step, error), plain.parameters)


def layerwise_descent_of(
    plain: Wiring, step: sp.Expr, error: ErrorFunction, depth: int | None
) -> Wiring:
    """Return the composite of L of each box, with blocks entered `depth` levels (None for all)."""

    def learner_of(layer: Box) -> Descent:
        assert type(layer) is Layer
        # A parameter comes back as p − ε∇, which is what quadratic error requests.
        return Descent(layer.inside, step, QUADRATIC if layer.prepares else error)

    return map_boxes(split_into_layers(plain, depth), learner_of, rename="L({})".format)


keep_former_names(__name__)
