"""The functor L: Para -> Learn of Theorem III.2 in *Backprop as Functor*.

Fix a step ε > 0, and an error e(x, y) for which y ↦ ∂e/∂x has an inverse f(x, ·). L keeps the
objects, and sends (P, I) to the learner (P, I, U, r) that descends on the total error:

    E(p, a, b) = Σⱼ e(I(p, a)ⱼ, bⱼ)
    U(p, a, b) = p − ε ∇ₚE(p, a, b)
    r(p, a, b) = f(a, ∇ₐE(p, a, b))

The theorem is that L(f ; g) = L(f) ; L(g), which is backpropagation.

>>> from catlearn import losses
>>> p, a = sp.symbols("p a", real=True)
>>> lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
>>> F = L(sp.Rational(1, 10), losses.quadratic)
>>> F(lin >> lin).update((2, 3), 1, 5), (F(lin) >> F(lin)).update((2, 3), 1, 5)
((17/10, 14/5), (17/10, 14/5))
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, final, overload

import sympy as sp

from catlearn._pickles import picklable
from catlearn.build.from_sympy import read_expression
from catlearn.build.layers import Layer, split_into_layers
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.functors import Functor
from catlearn.diagram.objects import Ty
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, read_whole_number, short_repr
from catlearn.hypothesis.error_function import (
    QUADRATIC,
    ErrorFunction,
    error_gradient,
    error_inverse,
    require_admissible,
)
from catlearn.hypothesis.gradient_learner import GradientLearner
from catlearn.lenses.schedules import Schedule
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


Learn._descent = Descent


@picklable
@final
class L(Functor):
    """Gradient descent with a fixed `step` on the total `error`, as a functor."""

    __slots__ = ("_error", "_step")

    def __init__(self, step: Any, error: ErrorFunction = QUADRATIC) -> None:
        if isinstance(step, bool | ErrorFunction | Para):
            raise KindError(
                f"Write F = L(step, error), then F(f). The step is not {short_repr(step)}."
            )
        if isinstance(step, Schedule):
            raise KindError(
                "The step of L is a constant: a learner has no state in which to count updates. "
                "Write train(net, xs, ys, loss=loss, optimizer=optim.sgd(schedule))."
            )
        self._step = read_expression(step, "The step")
        if self._step.is_positive is False:
            raise InputError(f"The step must be a positive number or a symbol, not {step}.")
        self._error = require_admissible(error)

    @property
    def step(self) -> sp.Expr:
        """The step, exactly: 0.1 is 1/10."""
        return self._step

    @property
    def error(self) -> ErrorFunction:
        """The error function."""
        return self._error

    @overload
    def __call__(self, f: Ty) -> Ty: ...
    @overload
    def __call__(self, f: Para) -> Learn: ...
    def __call__(self, f: Ty | Para) -> Ty | Learn:
        """An object unchanged, or the learner of the whole of `f`, from the definition."""
        if isinstance(f, Ty):
            return f
        wiring = _plain(f)
        return Learn._from_wiring(
            Wiring.of_box(Descent(wiring, self.step, self.error), wiring.parameters)
        )

    def layerwise(self, f: Para, depth: int | None = None) -> Learn:
        """The wiring of `f` read in Learn, each box replaced by its own learner.

        Blocks are opened `depth` levels, by default all. One that stays closed is a single box.
        """
        layers = split_into_layers(
            _plain(f), None if depth is None else read_whole_number(depth, "depth")
        )
        return Learn._from_wiring(map_boxes(layers, self._of_layer, rename="L({})".format))

    def _of_layer(self, layer: Box) -> Descent:
        assert type(layer) is Layer
        # A parameter comes back as p − ε∇, which is what quadratic error requests.
        return Descent(layer.inside, self.step, QUADRATIC if layer.prepares else self.error)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, L) and (self.step, self.error) == (other.step, other.error)

    def __hash__(self) -> int:
        return hash((self.step, self.error))

    def __repr__(self) -> str:
        return f"L({self.step}, {self.error.name})"


def _plain(f: object) -> Wiring:
    if not isinstance(f, Para):
        raise KindError(
            f"L applies to a Para morphism, not {short_repr(f)}. Use Para.from_callable on a "
            "Python function, and .to_para(activation) on an NNet."
        )
    return f._wiring
