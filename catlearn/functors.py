"""TODO"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from operator import matmul
from types import FunctionType
from typing import Any, final, overload

import sympy as sp

from catlearn._pickles import picklable
from catlearn.build.from_sympy import read_expression
from catlearn.categories.functor import descent_of, layerwise_descent_of
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.foliation import Foliation, HasEnds
from catlearn.diagram.objects import UNIT, Ty, Wire, Wires, format_wires, ty_of, wires_of
from catlearn.diagram.substitution import Image, fitted, map_boxes
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Block, Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, read_whole_number, short_repr
from catlearn.hypothesis.error_function import (
    QUADRATIC,
    ErrorFunction,
    require_admissible,
)

Table = Mapping[Any, Any] | Callable[[Any], Any]


@picklable
class Functor:
    """The functor that sends each wire and each box where `objects` and `boxes` say.

    Each is a dict, keyed by the thing or its name, or a function. `into` is a category of
    catlearn's, by default that of the argument, or any class with `id`, `swap`, ``>>`` and ``@``.
    Within one category, whatever is not mentioned stays as it is.
    """

    __slots__ = ("_boxes", "_into", "_objects")

    def __init__(self, objects: Table, boxes: Table, *, into: Any = None) -> None:
        self._objects = _table(objects, "objects", _object_key)
        self._boxes = _table(boxes, "boxes", _box_key)
        if into is not None:
            needed = ("id", "swap", "__rshift__", "__matmul__")
            if not isinstance(into, type) or not set(needed) <= set(dir(into)):
                raise KindError(
                    "into is a category such as Para, or a class with id(x), swap(x, y), >> and @. "
                    f"{short_repr(into)} is not."
                )
        self._into: Any = into

    def __call__(self, f: Any) -> Any:
        """The image of an object or a morphism."""
        if not isinstance(f, Ty | Diagram):
            raise KindError(f"A functor applies to an object or a morphism, not {short_repr(f)}.")
        if self._into is not None and not issubclass(self._into, Diagram):
            return self._elsewhere(f)
        if isinstance(f, Ty):
            return ty_of(w for wire in wires_of(f) for w in wires_of(self._own_object(wire)))
        return self._at_home(f, self._into or type(f))

    def __rshift__(self, other: Functor) -> Functor:
        if not isinstance(other, Functor):
            raise KindError(
                f">> joins two functors, and {short_repr(other)} is not one. To apply one, write "
                "F(f)."
            )
        return Composite(self, other)

    def respects(self, rules: Any, **options: Any) -> Any:
        """A verdict on whether it sends both sides of each rule to equal morphisms.

        `options` go to `prove`. In a class of your own, equality is that class's ``==``.
        """
        from catlearn.proof.entry_point import respects  # the prover is slow to import

        return respects(self, rules, **options)

    def __repr__(self) -> str:
        return f"<Functor into {self._into.__name__}>" if self._into else "<Functor>"

    def _object(self, x: Ty) -> Any:
        """What was given for one wire or the unit, or None."""
        if callable(self._objects):
            return self._objects(x)
        name = wires_of(x)[0].name if len(x) else ""
        return self._objects.get(x, self._objects.get(name or repr(x)))

    def _box(self, box: Box, source: type[Diagram]) -> Any:
        """What was given for a box, or None."""
        given: Any = self._boxes
        if not callable(given):
            given = given.get(box, given.get(box.name))
            if not isinstance(given, FunctionType):
                return given
        return given(source._from_wiring(Wiring.of_box(box, _parameters(box))))

    def _enters(self, block: Box) -> bool:
        return callable(self._boxes) or not (block in self._boxes or block.name in self._boxes)

    def _own_object(self, wire: Wire) -> Ty:
        image = self._object(x := ty_of([wire]))
        if image is not None and not isinstance(image, Ty):
            raise KindError(
                f"The image of {x} must be an object such as R(3), not {short_repr(image)}. For a "
                "category of your own, pass into=."
            )
        return x if image is None else image

    def _at_home(self, f: Diagram, target: type[Diagram]) -> Diagram:
        source = type(f)

        @cache
        def retype(wire: Wire) -> Ty:
            return ty_of(target._wires(self._own_object(wire), f"The image of {wire}"))

        def retyped(wires: Iterable[Wire]) -> Wires:
            return tuple(w for wire in wires for w in wires_of(retype(wire)))

        def image(box: Box) -> Image:
            sources, targets = retyped(box.sources), retyped(box.targets)
            given = self._box(box, source)
            if given is None:
                if target is source and all(
                    retyped([wire]) == (wire,) for wire in box.sources + box.targets
                ):
                    return box
                given = _structural(box, source, target, retype)
            given = target.id(given) if isinstance(given, Ty) else given
            if type(given) is not target:
                hint = f" Pass into={type(given).__name__}." if self._into is None else ""
                raise KindError(
                    f"The image of {box.name!r} must be a {target.__name__}, not "
                    f"{short_repr(given)}.{hint}"
                )
            owned = zip(_parameters(box), box.sources, strict=False)
            ports: list[Parameter | None] = [each for each, w in owned for _ in retyped([w])]
            new, count = given._wiring, len(ports)
            if (new.n_params, new.source_types, new.target_types) == (count, sources, targets):
                return new
            splice = fitted(sources, targets, ports + [None] * (len(sources) - count), new)
            if splice is None:
                raise _wrong_type(box, format_wires(sources[count:]), format_wires(targets), given)
            return splice

        wiring = map_boxes(
            f._wiring,
            image,
            retype=retype,
            enters=self._enters,
            discard=target._discarding,
            looping=target._looping if target is source else None,
        )
        return target._from_wiring(wiring if target._has_parameters else wiring.with_parameters(()))

    def _elsewhere(self, f: Ty | Diagram) -> Any:
        @cache
        def of_object(x: Ty) -> Any:
            if (image := self._object(x)) is None:
                raise InputError(f"The functor has no image for {x}. Add one to its objects.")
            return image

        foliation = Foliation(self._into, of_object)
        if isinstance(f, Ty):
            if len(f) == 1:
                return of_object(f)
            identity = foliation.identity(wires_of(f))
            if isinstance(identity, HasEnds):
                return identity.dom
            return reduce(matmul, map(of_object, f)) if len(f) else of_object(UNIT)

        def of_box(box: Box) -> Any:
            image = self._box(box, type(f))
            if image is None:
                raise _no_image(box)
            if isinstance(image, Diagram) or not isinstance(image, self._into | HasEnds):
                raise KindError(
                    f"The image of {box.name!r} must be a {self._into.__name__}, not "
                    f"{short_repr(image)}."
                )
            if isinstance(image, HasEnds):
                for wires, end in ((box.sources, image.dom), (box.targets, image.cod)):
                    if not foliation.is_object(wires, end):
                        dom, cod = map(foliation.written, _ends(box))
                        raise _wrong_type(box, dom, cod, image)
            return image

        return foliation.image(f._wiring, of_box, self._enters)


@picklable
@final
class Composite(Functor):
    """One functor and then another."""

    __slots__ = ("_first", "_second")

    def __init__(self, first: Functor, second: Functor) -> None:
        self._first, self._second = first, second

    def __call__(self, f: Any) -> Any:
        """The image of an object or a morphism."""
        return self._second(self._first(f))

    def __repr__(self) -> str:
        return f"{self._first!r} >> {self._second!r}"


def _table(given: object, what: str, key: Callable[[Any], object]) -> Table:
    if isinstance(given, Mapping):
        return {each if isinstance(each, str) else key(each): v for each, v in given.items()}
    if not callable(given) or isinstance(given, Diagram):
        raise KindError(f"A functor's {what} are a dict or a function, not {short_repr(given)}.")
    return given


def _object_key(x: object) -> Ty:
    if not isinstance(x, Ty) or len(x) > 1:
        raise KindError(
            'A key of objects is one wire, such as Ty("X") or R(3), or its name, not '
            f"{short_repr(x)}. "
            "The image of a product is the product of the images."
        )
    return x


def _box_key(f: object) -> Box:
    box = f._wiring.only_box if isinstance(f, Diagram) else None
    if box is None:
        raise KindError(
            "A key of boxes is a morphism of one box, as in f.boxes, or its name, not "
            f"{short_repr(f)}. To replace a diagram of several boxes, use a Rule."
        )
    return box


def _parameters(box: Box) -> list[Parameter]:
    if type(box) is Block:
        return list(box.inside.parameters)
    return [Parameter(wire.name or "p") for wire in box.sources[: box.n_params]]


def _ends(box: Box) -> tuple[Wires, Wires]:
    return box.sources, box.targets


def _structural(box: Box, source: Any, target: Any, retype: Callable[[Wire], Ty]) -> Any:
    """Copies and sums that are not mentioned go to those of the target."""
    if source._has_copies and target._has_copies and box.role in ("copy", "discard", "sum", "zero"):
        copies = box.role in ("copy", "discard")
        one, many = _ends(box) if copies else _ends(box)[::-1]
        ours, theirs = (each.copy if copies else each.sum for each in (source, target))
        if len(one) == 1 and ours(ty_of(one), len(many))._wiring.only_box == box:
            return theirs(retype(one[0]), len(many))
    raise _no_image(box, ", and its wires change" if source is target else "")


def _no_image(box: Box, reason: str = "") -> CompositionError:
    return CompositionError(
        f"The functor has no image for the box {box.name!r}: {format_wires(box.sources)} -> "
        f"{format_wires(box.targets)}{reason}. Add one to its boxes."
    )


def _wrong_type(box: Box, dom: str, cod: str, image: Any) -> CompositionError:
    return CompositionError(
        f"The image of {box.name!r} must be {dom} -> {cod}, to fit the images of its wires, and it "
        f"is {image.dom} -> {image.cod}."
    )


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
        if hasattr(step, "at"):  # a schedule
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
        return Learn._from_wiring(descent_of(_plain(f), self.step, self.error))

    def layerwise(self, f: Para, depth: int | None = None) -> Learn:
        """The wiring of `f` read in Learn, each box replaced by its own learner.

        Blocks are opened `depth` levels, by default all. One that stays closed is a single box.
        """
        depth = None if depth is None else read_whole_number(depth, "depth")
        return Learn._from_wiring(layerwise_descent_of(_plain(f), self.step, self.error, depth))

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
