"""Learn: a morphism A -> B is (P, I, U, r).

I: P × A -> B implements, U: P × A × B -> P updates, and r: P × A × B -> A requests the input that
would have served better. The request is the target of whichever learner came before.

>>> from catlearn import R
>>> Learn.copy(R()).request((), 1, (5, 7))
11
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, final

import sympy as sp

from catlearn.build import custom_learners, structure
from catlearn.build.from_sympy import Declarations, Symbols
from catlearn.categories.functor import Descent
from catlearn.categories.lens import Lens, check_is_lens
from catlearn.categories.morphism import Morphism, read_point
from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.data.values import read_values, unwrap_single
from catlearn.diagram.objects import UNIT, Ty, read_wires
from catlearn.diagram.two_way import backward_part, forward_map, regroup_parameters
from catlearn.diagram.wiring import Wiring
from catlearn.formulas import Map
from catlearn.hypothesis.error_function import QUADRATIC, ErrorFunction, require_admissible

if TYPE_CHECKING:
    from catlearn.drawing.player.trace import Trace


class Learner(NamedTuple):
    """Definition II.1, with Python functions for the maps.

    `compose` and `product` are the definition of the category. On diagrams, ``>>`` and ``@`` do the
    same to any number of boxes in one loop, `diagram.passes`, which the tests prove equal to them.
    """

    I: Callable[[Any, Any], Any]
    U: Callable[[Any, Any, Any], Any]
    r: Callable[[Any, Any, Any], Any]


IDENTITY = Learner(I=lambda p, a: a, U=lambda p, a, b: p, r=lambda p, a, b: b)


def compose(first: Learner, second: Learner) -> Learner:
    """(P, I, U, r): A -> B and then (Q, J, V, s): B -> C. The parameters are pairs (p, q)."""
    (I, U, r), (J, V, s) = first, second

    def implement(pq: Any, a: Any) -> Any:
        p, q = pq
        return J(q, I(p, a))

    def update(pq: Any, a: Any, c: Any) -> Any:
        p, q = pq
        return U(p, a, s(q, I(p, a), c)), V(q, I(p, a), c)

    def request(pq: Any, a: Any, c: Any) -> Any:
        p, q = pq
        return r(p, a, s(q, I(p, a), c))

    return Learner(implement, update, request)


def product(first: Learner, second: Learner) -> Learner:
    """(P, I, U, r): A -> B beside (Q, J, V, s): C -> D. Every argument and result is a pair."""
    (I, U, r), (J, V, s) = first, second
    return Learner(
        lambda pq, ac: (I(pq[0], ac[0]), J(pq[1], ac[1])),
        lambda pq, ac, bd: (U(pq[0], ac[0], bd[0]), V(pq[1], ac[1], bd[1])),
        lambda pq, ac, bd: (r(pq[0], ac[0], bd[0]), s(pq[1], ac[1], bd[1])),
    )


@final
class Learn(Morphism, category="learn"):
    """A supervised learning algorithm, as a string diagram."""

    __slots__ = ()
    _is_two_way = _is_learner = True
    _bridges: ClassVar[dict[str, str]] = {
        "para": "Apply the functor to the Para first: F = L(step, error); F(f).",
        "lens": "Use Learn.from_lens(lens) or learner.to_lens() first.",
        "para lens": "Use lenses.learn_to_para_lens or para_lens_to_learn first.",
        "span": "Use lenses.learn_to_span or lenses.span_to_learn first.",
    }

    @classmethod
    def from_sympy(
        cls,
        name: str,
        *,
        implement: Any,
        update: Any = (),
        request: Any,
        params: Symbols = (),
        inputs: Symbols,
        targets: Symbols,
        constants: Symbols = (),
    ) -> Learn:
        """Any learner on scalar wires, gradient or not, as one box."""
        scope = Declarations(constants, params=params, inputs=inputs, targets=targets)
        return cls._from_wiring(
            custom_learners.sympy_learner(name, scope, implement, update, request)
        )

    @classmethod
    def from_callable(
        cls,
        name: str,
        *,
        implement: Callable[..., Any],
        update: Callable[..., Any] | None = None,
        request: Callable[..., Any],
        dom: Ty,
        params: Ty = UNIT,
    ) -> Learn:
        """Any learner on array wires, as one box.

        It traces ``implement(*p, *a)``, ``update(*p, *a, *b)`` and ``request(*p, *a, *b)``.
        """
        maps = implement, update, request
        return cls._from_wiring(custom_learners.trace_learner(name, *maps, params, dom))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> Learn:
        """An arbitrary learner, for pictures and general proofs."""
        return cls._from_wiring(custom_learners.arbitrary_learner(name, params, dom, cod))

    @classmethod
    def from_lens(cls, lens: Lens, params: Ty = UNIT) -> Learn:
        """The learner of a lens ``params @ dom -> cod``: I is get, and (U, r) is put."""
        check_is_lens(lens)
        read_wires(lens.dom @ lens.cod, "A lens that becomes a learner")
        return cls._from_wiring(lens._with_params(read_wires(params, "params")))

    def to_lens(self) -> Lens:
        """The lens ``params @ dom -> cod`` whose get is I and whose put is (U, r)."""
        return Lens._from_wiring(regroup_parameters(self._wiring, ()))

    @classmethod
    def copy(cls, x: Ty, n: int = 2, error: ErrorFunction = QUADRATIC) -> Learn:
        """L of `Para.copy`. With quadratic error, two copies request b₁ + b₂ − a."""
        return cls._under_l(structure.copy(x, n), error)

    @classmethod
    def discard(cls, x: Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """L of `Para.discard`. With quadratic error it requests its input."""
        return cls.copy(x, 0, error)

    @classmethod
    def sum(cls, x: Ty, n: int = 2, error: ErrorFunction = QUADRATIC) -> Learn:
        """L of `Para.sum`. With quadratic error, two terms request (b − a₂, b − a₁)."""
        return cls._under_l(structure.total(x, n), error)

    @classmethod
    def zero(cls, x: Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """L of `Para.zero`."""
        return cls.sum(x, 0, error)

    @classmethod
    def split(cls, *parts: int | Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """L of `Para.split`."""
        return cls._under_l(structure.split(parts), error)

    @classmethod
    def concatenate(cls, *parts: int | Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """L of `Para.concatenate`."""
        return cls._under_l(structure.concatenate(parts), error)

    @classmethod
    def _under_l(cls, plain: Wiring, error: ErrorFunction) -> Learn:
        return cls._box_by_box(
            plain, partial(Descent, step=sp.S.One, error=require_admissible(error))
        )

    def implement(self, p: Any, a: Any) -> Any:
        """I(p, a)."""
        return unwrap_single(evaluate(forward_map(self._wiring), self._read(p, a)))

    def update(self, p: Any, a: Any, b: Any) -> tuple[Any, ...]:
        """U(p, a, b): the parameters after learning that `a` should give `b`."""
        return evaluate(backward_part(self._wiring, "update"), self._read(p, a, b))

    def request(self, p: Any, a: Any, b: Any) -> Any:
        """r(p, a, b): the input that would have come closer to giving `b`."""
        return unwrap_single(evaluate(backward_part(self._wiring, "request"), self._read(p, a, b)))

    def trace(self, p: Any, a: Any, b: Any, *, depth: Any = 0, **style: Any) -> Trace:
        """One learning step, to watch on the picture. The keywords are those of `draw`."""
        from catlearn.drawing.player.trace import Trace

        return Trace(self._wiring, self._read(p, a, b), depth, style)

    def _read(self, p: Any, a: Any, *b: Any) -> list[Array]:
        wiring = self._wiring
        given = read_point(wiring, p, a)
        return given + (read_values(wiring.target_types, b[0], "target") if b else [])

    def _maps(self) -> list[Map]:
        return [
            Map("implement", "I", forward_map(self._wiring)),
            Map("update", "U", backward_part(self._wiring, "update")),
            Map("request", "r", backward_part(self._wiring, "request")),
        ]
