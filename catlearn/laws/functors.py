"""The laws of a functor, and two variations on Theorem III.2 that are false."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sympy as sp

from catlearn.categories.learn import Learn
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.objects import R, Ty, wires_of
from catlearn.errors import KindError, short_repr
from catlearn.functors import L
from catlearn.laws.claims import M, check_morphisms, prove_law, prove_laws, reword_counterexample
from catlearn.lenses import put_diagram
from catlearn.proof import Verdict

_STEP = sp.Rational(1, 10)


def functor(F: Callable[[M], Morphism], f: M, g: M, *, timeout: float = 30) -> Verdict:
    """Check that `F` preserves ``f >> g``, ``f @ g``, the identity and the swap.

    Args:
        F: A function from morphisms to morphisms that keeps objects as they are, such as ``L(0.1)``
            or `Para.reverse`.
        f: A morphism that `F` takes.
        g: A morphism that can follow `f`.
        timeout: The most seconds to spend on each equation.

    Returns:
        A `Verdict` with the parts "composition", "identity", "product" and "symmetry".

    Raises:
        KindError: `F` does not give morphisms, or `f` and `g` do not compose.

    >>> from catlearn import nn
    >>> functor(L(0.1), nn.dense(2, 3, "tanh"), nn.dense(3, 1)).status
    'proved'
    """
    check_morphisms(f, g)
    image = _apply_functor(F, f)
    laws = {
        "composition": (F(f >> g), image >> F(g)),
        "identity": (F(f.id(f.dom)), image.id(f.dom)),
        "product": (F(f @ g), image @ F(g)),
        "symmetry": (F(f.swap(f.dom, g.dom)), image.swap(f.dom, g.dom)),
    }
    return prove_laws("The laws of a symmetric monoidal functor", laws, timeout)


def reparametrisation(
    F: Callable[[Para], Learn], f: Para, g: Para, *, timeout: float = 30
) -> Verdict:
    """Check that a step in new coordinates q, where p = g(q), is the same as the step in p.

    The claim is g(U′(q, a, b)) = U(g(q), a, b), where U′ is the update of ``F(f.reparam(g))`` and U
    is that of ``F(f)``.

    Args:
        F: A functor from `Para` to `Learn`, such as ``L(0.1)``.
        f: A `Para` morphism with the parameters p.
        g: A `Para` morphism from q to p.
        timeout: The most seconds to spend.

    Returns:
        A `Verdict`.
    """
    if not isinstance(f, Para):
        raise KindError(f"reparametrisation takes a Para morphism as f, not {short_repr(f)}.")
    new, old = _update_diagram(_apply_functor(F, f.reparam(g))), _update_diagram(F(f))
    law = new >> g, g @ f.dom @ f.cod >> old
    verdict = prove_law("The update respects the change of parameters", law, timeout)
    return reword_counterexample(
        verdict, "g(U′(q, a, b))", "U(g(q), a, b)", q=g.dom, a=f.dom, b=f.cod
    )


def rescaling(*, timeout: float = 30) -> Verdict:
    """Refute the claim that gradient descent is unchanged when a parameter is rescaled.

    The maps pa and 2qa agree through p = 2q, and their learners do not. This is why parameters are
    relabelled by permutations only.

    Args:
        timeout: The most seconds to spend.

    Returns:
        A refuted `Verdict`, with a counterexample.

    >>> rescaling().status
    'refuted'
    """
    p, q, a = sp.symbols("p q a", real=True)
    scale = Para.from_sympy("scale", p * a, params=[p], inputs=[a])
    double = Para.from_sympy("double", 2 * q, inputs=[q])
    verdict = reparametrisation(L(_STEP), scale, double, timeout=timeout)
    claim = f"With p = 2q, a step of {_STEP} on the map 2qa is a step of {_STEP} on the map pa"
    left, right = "the new p after a step in q", "after a step in p it"
    return reword_counterexample(replace(verdict, claim=claim), left, right, q=R(), a=R(), b=R())


def averaged_error(*, timeout: float = 30) -> Verdict:
    """Refute the functor laws for the mean of the quadratic error, in place of its sum.

    Composition survives, with the request rescaled to match. The product does not, because a
    learner's step then depends on how many outputs stand beside it.

    Args:
        timeout: The most seconds to spend on each equation.

    Returns:
        A refuted `Verdict`, with the parts of `functor`.

    >>> verdict = averaged_error()
    >>> verdict["composition"].status, verdict["product"].status
    ('proved', 'refuted')
    """
    f = Para.from_callable(lambda p, a: p * a, R(2), R(2), "f")
    g = Para.from_callable(lambda q, b: q @ b, R(2), R(2), "g")
    return functor(_learner_with_mean_error, f, g, timeout=timeout)


def _learner_with_mean_error(f: Para) -> Learn:
    """Return the learner of `f` with the error divided by the number of outputs.

    The gradient in its request is multiplied by the number of inputs, which undoes the division
    that the learner before it will make.
    """
    inputs, outputs = (sp.S(sum(wire.size for wire in wires_of(x))) for x in (f.dom, f.cod))
    return _scale_gradient(f.dom, inputs) >> L(_STEP)(f) >> _scale_gradient(f.cod, 1 / outputs)


def _scale_gradient(x: Ty, factor: sp.Expr) -> Learn:
    """Return the identity learner that multiplies the gradient passing back by `factor`."""

    def request(*values: Any) -> list[Any]:
        return [a - factor * (a - b) for a, b in zip(values, values[len(x) :], strict=False)]

    return Learn.from_callable(f"× {factor}", implement=lambda *a: a, request=request, dom=x)


def _apply_functor(F: Any, f: Morphism) -> Any:
    """Return ``F(f)``, or refuse an `F` that does not take morphisms to morphisms."""
    image = F(f) if callable(F) and not isinstance(F, Morphism) else None
    if not isinstance(image, Morphism):
        raise KindError(
            f"F must take morphisms to morphisms, as L(0.1) does, unlike {short_repr(F)}."
        )
    return image


def _update_diagram(learner: Learn) -> Para:
    """Return the update U of `learner` as a plain diagram ``params @ dom @ cod -> params``."""
    both = put_diagram(learner.to_lens())
    return (both >> learner.params @ Para.discard(learner.dom)).named("U")
