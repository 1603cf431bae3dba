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
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Unpack, final

import sympy as sp

from catlearn.build import custom_learners, structure
from catlearn.build.from_sympy import Declarations, Symbols
from catlearn.categories.functor import Descent
from catlearn.categories.lens import Lens, check_is_lens, choose_name
from catlearn.categories.morphism import Morphism, read_point
from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.data.values import read_values, unwrap_single
from catlearn.diagram.objects import UNIT, Ty, read_wires
from catlearn.diagram.two_way import backward_part, forward_map, regroup_parameters
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.options import DrawOptions, document_options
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
    """Return (P, I, U, r): A -> B and then (Q, J, V, s): B -> C, with parameters (p, q)."""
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
    """Return (P, I, U, r): A -> B beside (Q, J, V, s): C -> D. Arguments and results are pairs."""
    (I, U, r), (J, V, s) = first, second
    return Learner(
        lambda pq, ac: (I(pq[0], ac[0]), J(pq[1], ac[1])),
        lambda pq, ac, bd: (U(pq[0], ac[0], bd[0]), V(pq[1], ac[1], bd[1])),
        lambda pq, ac, bd: (r(pq[0], ac[0], bd[0]), s(pq[1], ac[1], bd[1])),
    )


@final
class Learn(Morphism, category="learn"):
    """A supervised learning algorithm, as a string diagram.

    Make one from a Para f with ``L(step, error)(f)``, or write its three maps with `from_callable`
    or `from_sympy`. Then ``f >> g`` is f and then g, where g's request is f's target, and ``f @ g``
    is the two side by side. Either has the parameters of f and then those of g.

    >>> from catlearn import L, Para, R
    >>> learner = L(0.1)(Para.from_callable(lambda p, a: p * a, R(), params=R()))
    >>> learner.implement((2,), 1), learner.update((2,), 1, 5), learner.request((2,), 1, 5)
    (2, (23/10,), 7)
    """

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
        """Return any learner on scalar wires, gradient or not, as one box, from sympy formulas.

        Each map is an expression, or a list of them.

        Args:
            name: The name of the box.
            implement: I, in `params` and `inputs`, with an expression for each of `targets`.
            update: U, which may use `targets` too, with an expression for each of `params`.
            request: r, which may use `targets` too, with an expression for each of `inputs`.
            params: A symbol for each parameter wire.
            inputs: A symbol for each input wire.
            targets: A symbol for the target on each output wire.
            constants: Other symbols that the formulas may use. They get no wires.

        Raises:
            InputError: A formula uses a symbol that it may not, or a list has the wrong length.
        """
        scope = Declarations(constants, params=params, inputs=inputs, targets=targets)
        return cls._from_wiring(
            custom_learners.sympy_learner(name, scope, implement, update, request)
        )

    @classmethod
    def from_callable(
        cls,
        name: str | None = None,
        *,
        implement: Callable[..., Any],
        update: Callable[..., Any] | None = None,
        request: Callable[..., Any],
        dom: Ty,
        params: Ty = UNIT,
    ) -> Learn:
        """Return any learner on array wires, as one box, found by tracing its three maps.

        Args:
            name: The name of the box. By default it is that of `implement`, or "learner" for a
                lambda or another function without a name.
            implement: ``implement(*p, *a)`` returns a value for each output wire.
            update: ``update(*p, *a, *b)`` returns the new parameters, given the targets b. It may
                be left out if there are no parameters.
            request: ``request(*p, *a, *b)`` returns a request for each input wire.
            dom: The input wires.
            params: The parameter wires, which take the names of the arguments of `implement`.

        Raises:
            KindError: A function does not take one argument for each wire, or `update` is needed.
            CompositionError: What a function returns does not fit the wires.

        >>> from catlearn import R
        >>> shift = Learn.from_callable(
        ...     implement=lambda p, a: p + a,
        ...     update=lambda p, a, b: b - a,
        ...     request=lambda p, a, b: b - p,
        ...     dom=R(),
        ...     params=R(),
        ... )
        >>> shift.update((0,), 2, 5)
        (3,)
        """
        name = choose_name(name, implement, "learner")
        return cls._from_wiring(
            custom_learners.trace_learner(name, implement, update, request, params, dom)
        )

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> Learn:
        """Return a box that stands for any learner, for pictures and general proofs.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
            params: The parameter wires.
        """
        return cls._from_wiring(custom_learners.arbitrary_learner(name, params, dom, cod))

    @classmethod
    def from_lens(cls, lens: Lens, params: Ty = UNIT) -> Learn:
        """Return the learner whose I is the get of a lens, and whose (U, r) is its put.

        Args:
            lens: A lens ``params @ dom -> cod``, with no one-way wires.
            params: The first input wires of the lens, which become the parameters.

        Raises:
            CompositionError: The inputs of the lens do not start with `params`.
        """
        check_is_lens(lens)
        read_wires(lens.dom @ lens.cod, "A lens that becomes a learner")
        return cls._from_wiring(lens._with_params(read_wires(params, "params")))

    def to_lens(self) -> Lens:
        """Return the lens ``params @ dom -> cod`` whose get is I and whose put is (U, r)."""
        return Lens._from_wiring(regroup_parameters(self._wiring, ()))

    @classmethod
    def copy(cls, x: Ty, n: int = 2, error: ErrorFunction = QUADRATIC) -> Learn:
        """Return L of `Para.copy`. With quadratic error, two copies request b₁ + b₂ − a.

        Args:
            x: The object to copy. It may have several wires.
            n: How many copies to make.
            error: The error function of L.
        """
        return cls._descent_on_each_box(structure.copy(x, n), error)

    @classmethod
    def discard(cls, x: Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """Return L of `Para.discard`. With quadratic error it requests its input.

        Args:
            x: The object to drop.
            error: The error function of L.
        """
        return cls.copy(x, 0, error)

    @classmethod
    def sum(cls, x: Ty, n: int = 2, error: ErrorFunction = QUADRATIC) -> Learn:
        """Return L of `Para.sum`. With quadratic error, two terms request (b − a₂, b − a₁).

        Args:
            x: The object of each term. It may have several wires.
            n: How many terms to add.
            error: The error function of L.
        """
        return cls._descent_on_each_box(structure.add(x, n), error)

    @classmethod
    def zero(cls, x: Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """Return L of `Para.zero`, which gives zero and ignores its target.

        Args:
            x: The object whose zero it gives.
            error: The error function of L.
        """
        return cls.sum(x, 0, error)

    @classmethod
    def split(cls, *parts: int | Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """Return L of `Para.split`, which is ``R(m + n) -> R(m) @ R(n)``.

        Args:
            *parts: The length or the object of each piece.
            error: The error function of L.
        """
        return cls._descent_on_each_box(structure.split(parts), error)

    @classmethod
    def concatenate(cls, *parts: int | Ty, error: ErrorFunction = QUADRATIC) -> Learn:
        """Return L of `Para.concatenate`, which is ``R(m) @ R(n) -> R(m + n)``.

        Args:
            *parts: The length or the object of each piece.
            error: The error function of L.
        """
        return cls._descent_on_each_box(structure.concatenate(parts), error)

    @classmethod
    def _descent_on_each_box(cls, plain: Wiring, error: ErrorFunction) -> Learn:
        """Return L of each box of `plain`. They have no parameters, so the step does not matter."""
        return cls._box_by_box(
            plain, partial(Descent, step=sp.S.One, error=require_admissible(error))
        )

    def implement(self, p: Any, a: Any) -> Any:
        """Return I(p, a), the output for one input. For many rows, use `predict`.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.

        Returns:
            A value for one output wire, and otherwise a tuple of them.

        Raises:
            InputError: The values do not fit the wires.
        """
        given = read_point(self._wiring, p, a)
        return unwrap_single(evaluate(forward_map(self._wiring), given))

    def update(self, p: Any, a: Any, b: Any) -> tuple[Any, ...]:
        """Return U(p, a, b), the parameters after learning that `a` should give `b`.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.
            b: The target for the output wires, in the same form.

        Returns:
            A tuple with a value for each parameter wire.

        Raises:
            InputError: The values do not fit the wires.
        """
        return evaluate(backward_part(self._wiring, "update"), self._read_example(p, a, b))

    def request(self, p: Any, a: Any, b: Any) -> Any:
        """Return r(p, a, b), the input that would have come closer to giving `b`.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.
            b: The target for the output wires, in the same form.

        Returns:
            A value for one input wire, and otherwise a tuple of them.

        Raises:
            InputError: The values do not fit the wires.
        """
        return unwrap_single(
            evaluate(backward_part(self._wiring, "request"), self._read_example(p, a, b))
        )

    @document_options
    def trace(  # type: ignore[misc]  # depth is one of the options too
        self, p: Any, a: Any, b: Any, *, depth: Any = 0, **options: Unpack[DrawOptions]
    ) -> Trace:
        """Return one learning step, to watch on the picture.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.
            b: The target for the output wires, in the same form.
            depth: The blocks to follow the step into, as for `draw`.
            **options: The other keywords of `draw`.

        Returns:
            A `Trace`. A notebook plays it, and its `table()` has the numbers on each wire.

        Raises:
            InputError: The values do not fit the wires.
        """
        from catlearn.drawing.player.trace import Trace  # at the top, it would load all drawing

        return Trace(self._wiring, self._read_example(p, a, b), depth, dict(options))

    def _read_example(self, p: Any, a: Any, b: Any) -> list[Array]:
        """Return an array for each parameter, input and target wire."""
        wiring = self._wiring
        return read_point(wiring, p, a) + read_values(wiring.target_types, b, "target")

    def _maps(self) -> list[Map]:
        return [
            Map("implement", "I", forward_map(self._wiring)),
            Map("update", "U", backward_part(self._wiring, "update")),
            Map("request", "r", backward_part(self._wiring, "request")),
        ]
