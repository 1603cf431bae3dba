"""Bridges: the functors between Para, Lens, Learn, ParaLens and Span.

>>> from catlearn import R
>>> lens_to_learn(Lens.sum(R())).request((), (1, 2), 5)
(5, 5)
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, final, overload

from catlearn.categories.learn import Learn
from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens, differentiate
from catlearn.categories.span import Span
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Ty, read_wires
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.two_way import Regrouped
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError, KindError, short_repr
from catlearn.functors import Functor

if TYPE_CHECKING:
    from catlearn.proof import Verdict

Source = TypeVar("Source", Para, Lens, Learn, ParaLens, Span)
Target = TypeVar("Target", Lens, Learn, ParaLens, Span)

_A, _B, _C, _D = Ty("A", "B", "C", "D")


@final
class Bridge(Functor, Generic[Source, Target]):
    """A symmetric monoidal functor between two built-in categories that keeps every object.

    Use the ready-made ones, such as `lenses.lens_to_learn`, by calling them on a morphism. Like L,
    a bridge F makes one box of the whole of its argument, from that morphism's own maps. So
    ``F(f >> g)`` and ``F(f) >> F(g)`` are different diagrams, and `preserves_composition` proves
    them equal.

    Args:
        name: What messages call the functor.
        source: The class of the morphisms that it takes.
        target: The class of the morphisms that it returns.
        read: The function from the wiring of a morphism to the wiring of its image.
    """

    def __init__(
        self,
        name: str,
        source: type[Source],
        target: type[Target],
        read: Callable[[Wiring], Wiring],
    ) -> None:
        self._name = name
        self._source: type[Source] = source
        self._target: type[Target] = target
        self._read = read

    @property
    def source(self) -> type[Source]:
        """The class of the morphisms that the functor takes."""
        return self._source

    @property
    def target(self) -> type[Target]:
        """The class of the morphisms that the functor returns."""
        return self._target

    @overload
    def __call__(self, f: Ty) -> Ty: ...
    @overload
    def __call__(self, f: Source) -> Target: ...
    def __call__(self, f: Any) -> Any:
        """Apply the functor.

        Args:
            f: A morphism of the source category, or an object.

        Returns:
            The image of the morphism, or the object unchanged.

        Raises:
            KindError: `f` is of another category.
        """
        if isinstance(f, Ty):
            return f
        return self.target._from_wiring(self._read(self._wiring_of(f)))

    def layerwise(self, f: Source) -> Target:
        """Apply the functor to each box of `f`, and keep its wires and blocks.

        Args:
            f: A morphism of the source category.

        Returns:
            The same morphism as calling the functor gives, but as a diagram that shows the layers.
        """
        wiring = self._wiring_of(f)
        if self.source._is_two_way:
            return self.target._from_wiring(wiring)  # all such categories have the same boxes

        def image(box: Box) -> Wiring:
            return self._read(Wiring.of_box(box, [Parameter("p")] * box.n_params))

        return self.target._from_wiring(map_boxes(wiring, image))

    def _wiring_of(self, f: object) -> Wiring:
        """Return the wiring of `f`, or refuse a morphism that this functor does not take."""
        if not isinstance(f, self.source):
            raise KindError(f"{self._name} takes a {self.source.__name__}, not {short_repr(f)}.")
        read_wires(f.params @ f.dom @ f.cod, f"The argument of {self._name}")
        return f._wiring

    def preserves_composition(self, f: Source | None = None, g: Source | None = None) -> Verdict:
        """Check that ``F(f >> g)`` equals ``F(f) >> F(g)``, where F is this functor.

        Args:
            f: A morphism of the source category.
            g: A second one, which can follow `f`. Leave both out to prove it for arbitrary
                morphisms.

        Returns:
            A `Verdict`.

        Raises:
            InputError: Only one of `f` and `g` is given.
        """
        f, g = self._given_or_arbitrary(f, g, _B)
        return _prove(self(f >> g), self(f) >> self(g))

    def preserves_product(self, f: Source | None = None, g: Source | None = None) -> Verdict:
        """Check that ``F(f @ g)`` equals ``F(f) @ F(g)``, where F is this functor.

        Args:
            f: A morphism of the source category.
            g: A second one. Leave both out to prove it for arbitrary morphisms.

        Returns:
            A `Verdict`.

        Raises:
            InputError: Only one of `f` and `g` is given.
        """
        f, g = self._given_or_arbitrary(f, g, _C)
        return _prove(self(f @ g), self(f) @ self(g))

    def preserves_identity(self, x: Ty = _A) -> Verdict:
        """Check that this functor takes the identity on `x` to the identity.

        Args:
            x: An object. By default it is an arbitrary space.

        Returns:
            A `Verdict`.
        """
        return _prove(self(self.source.id(x)), self.target.id(x))

    def preserves_swap(self, x: Ty = _A, y: Ty = _B) -> Verdict:
        """Check that this functor takes the swap of `x` and `y` to the swap.

        Args:
            x: An object. By default it is an arbitrary space.
            y: A second object, likewise.

        Returns:
            A `Verdict`.
        """
        return _prove(self(self.source.swap(x, y)), self.target.swap(x, y))

    def _given_or_arbitrary(
        self, f: Source | None, g: Source | None, second_dom: Ty
    ) -> tuple[Source, Source]:
        """Return `f` and `g`, or if both are None, arbitrary ones A -> B and `second_dom` -> D."""
        if f is None and g is None:
            return self._arbitrary("f", _A, _B, "P"), self._arbitrary("g", second_dom, _D, "Q")
        if f is None or g is None:
            raise InputError("Give two morphisms, or none to prove it for arbitrary ones.")
        for each in (f, g):
            self._wiring_of(each)
        return f, g

    def _arbitrary(self, name: str, dom: Ty, cod: Ty, params: str) -> Source:
        source: Any = self.source  # `box` takes parameters only in the categories that have them
        if source._has_parameters:
            return source.box(name, dom, cod, Ty(params))
        return source.box(name, dom, cod)

    def __repr__(self) -> str:
        return f"<{self._name}: {self.source.__name__} -> {self.target.__name__}>"


def _prove(left: Target, right: Target) -> Verdict:
    from catlearn.proof import prove  # slow to import, and training does not need it

    return prove(left, right)


def _as_one_box(wiring: Wiring) -> Wiring:
    """Return `wiring` as one box with the same two maps.

    A box that another bridge made is unwrapped, so that going there and back changes nothing.
    """
    box = wiring.only_box
    if type(box) is Regrouped and box.original.n_params == wiring.n_params:
        return box.original.with_parameters(wiring.parameters)
    if box is not None:
        return wiring
    return Wiring.of_box(Regrouped(wiring, wiring.n_params), wiring.parameters)


reverse = Bridge("reverse", Para, ParaLens, lambda plain: differentiate(plain)._wiring)
reverse.__doc__ = """\
The functor from `Para` to `ParaLens`: ``f.reverse()`` with the parameters kept apart.

``reverse(f)`` has the get f and the put R[f]. Use it in place of ``f.reverse()`` only when the
parameters must stay parameters, to compose layers or to `reparam` by an optimiser.
It is a `Bridge`, whose methods prove that it is a functor.
"""

lens_to_learn = Bridge("lens_to_learn", Lens, Learn, _as_one_box)
lens_to_learn.__doc__ = """\
The functor from `Lens` to `Learn`.

``lens_to_learn(lens)`` is the learner without parameters that implements get and requests put.
It is a `Bridge`, whose methods prove that it is a functor.
"""

learn_to_para_lens = Bridge("learn_to_para_lens", Learn, ParaLens, _as_one_box)
learn_to_para_lens.__doc__ = """\
The functor from `Learn` to `ParaLens`, which `para_lens_to_learn` undoes.

``learn_to_para_lens(learner)`` has the get I and the put (U, r).
It is a `Bridge`, whose methods prove that it is a functor.
"""

para_lens_to_learn = Bridge("para_lens_to_learn", ParaLens, Learn, _as_one_box)
para_lens_to_learn.__doc__ = """\
The functor from `ParaLens` to `Learn`, which `learn_to_para_lens` undoes.

``para_lens_to_learn(lens)`` implements get. Its update is what put returns for the parameters,
and its request is what put returns for the inputs.
It is a `Bridge`, whose methods prove that it is a functor.
"""

learn_to_span = Bridge("learn_to_span", Learn, Span, _as_one_box)
learn_to_span.__doc__ = """\
The functor from `Learn` to `Span`, which `span_to_learn` undoes.

``learn_to_span(learner)`` is the span A ← P × A → B. Its left leg is the projection, and its right
leg has the get I and the put (U, r).
It is a `Bridge`, whose methods prove that it is a functor.
"""

span_to_learn = Bridge("span_to_learn", Span, Learn, _as_one_box)
span_to_learn.__doc__ = """\
The functor from `Span` to `Learn`, which `learn_to_span` undoes.

``span_to_learn(span)`` implements the get of the right leg, whose put gives its update and
request. It is a `Bridge`, whose methods prove that it is a functor.
"""
