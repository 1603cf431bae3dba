"""The functors between Para, Lens, Learn, ParaLens and Span.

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
    """A symmetric monoidal functor that is the identity on objects.

    Like L, it makes one box of the whole of its argument, from that morphism's own maps.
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
        """The category that it starts from."""
        return self._source

    @property
    def target(self) -> type[Target]:
        """The category that it leads to."""
        return self._target

    @overload
    def __call__(self, f: Ty) -> Ty: ...
    @overload
    def __call__(self, f: Source) -> Target: ...
    def __call__(self, f: Any) -> Any:
        """An object unchanged, or the image of a morphism."""
        if isinstance(f, Ty):
            return f
        return self.target._from_wiring(self._read(self._wiring_of(f)))

    def layerwise(self, f: Source) -> Target:
        """The wiring of `f`, blocks and all, with each box replaced by its own image."""
        wiring = self._wiring_of(f)
        if self.source._is_two_way:
            return self.target._from_wiring(wiring)  # all such categories have the same boxes

        def image(box: Box) -> Wiring:
            return self._read(Wiring.of_box(box, [Parameter("p")] * box.n_params))

        return self.target._from_wiring(map_boxes(wiring, image))

    def _wiring_of(self, f: object) -> Wiring:
        if not isinstance(f, self.source):
            raise KindError(f"{self._name} takes a {self.source.__name__}, not {short_repr(f)}.")
        read_wires(f.params @ f.dom @ f.cod, f"The argument of {self._name}")
        return f._wiring

    def preserves_composition(self, f: Source | None = None, g: Source | None = None) -> Verdict:
        """Whether F(f >> g) is F(f) >> F(g): by default, for arbitrary f and g."""
        f, g = self._given_or_arbitrary(f, g, _B)
        return _prove(self(f >> g), self(f) >> self(g))

    def preserves_product(self, f: Source | None = None, g: Source | None = None) -> Verdict:
        """Whether F(f @ g) is F(f) @ F(g): by default, for arbitrary f and g."""
        f, g = self._given_or_arbitrary(f, g, _C)
        return _prove(self(f @ g), self(f) @ self(g))

    def preserves_identity(self, x: Ty = _A) -> Verdict:
        """Whether F(id) is id on the object `x`."""
        return _prove(self(self.source.id(x)), self.target.id(x))

    def preserves_swap(self, x: Ty = _A, y: Ty = _B) -> Verdict:
        """Whether F(swap) is swap."""
        return _prove(self(self.source.swap(x, y)), self.target.swap(x, y))

    def _given_or_arbitrary(
        self, f: Source | None, g: Source | None, second_dom: Ty
    ) -> tuple[Source, Source]:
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
    """The box with the same two maps. Going there and back changes nothing."""
    box = wiring.only_box
    if type(box) is Regrouped and box.original.n_params == wiring.n_params:
        return box.original.with_parameters(wiring.parameters)
    if box is not None:
        return wiring
    return Wiring.of_box(Regrouped(wiring, wiring.n_params), wiring.parameters)


reverse = Bridge("reverse", Para, ParaLens, lambda plain: differentiate(plain)._wiring)
lens_to_learn = Bridge("lens_to_learn", Lens, Learn, _as_one_box)
learn_to_para_lens = Bridge("learn_to_para_lens", Learn, ParaLens, _as_one_box)
para_lens_to_learn = Bridge("para_lens_to_learn", ParaLens, Learn, _as_one_box)
learn_to_span = Bridge("learn_to_span", Learn, Span, _as_one_box)
span_to_learn = Bridge("span_to_learn", Span, Learn, _as_one_box)
