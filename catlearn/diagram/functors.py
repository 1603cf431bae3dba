"""Applying a functor to a diagram, one box at a time.

A functor is fixed by its `Images`: where it sends each wire and each box. There are two ways to
extend those to a whole diagram:

- `apply_to_diagram` is for a target that is one of catlearn's categories. It substitutes the images
  into the wiring, so blocks and parameters stay as they were.
- `apply_into_class` is for any other class with `id`, `swap`, ``>>`` and ``@``. It writes the
  diagram out with those four operations, and the parameters become the first inputs.

Either way the *structure* is kept: a copy, sum, spider, cup, cap or dagger that has no image of its
own goes to the target's. The public class is `catlearn.Functor`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial, reduce
from operator import matmul
from types import FunctionType
from typing import Any, NamedTuple, final

from catlearn._pickles import keep_former_names
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.expansions import Dot, dot_family, expand_dot, is_elementary
from catlearn.diagram.foliation import Foliation, HasEnds
from catlearn.diagram.generators import STRUCTURE, Cap, Cup, Dagger, Merge, Spider
from catlearn.diagram.objects import UNIT, Ty, Wire, Wires, format_wires, ty_of, wires_of
from catlearn.diagram.substitution import Image, fit_image, map_boxes
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Block, Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, short_repr

keep_former_names(__name__)  # older pickles look for Functor and Composite here

# A dict from wires or boxes, or from their names, to their images. Or a function that gives them.
Table = Mapping[Any, Any] | Callable[[Any], Any]

# The method that makes each kind of structure, in `Free` and in DisCoPy, whose cups are our caps.
_STRUCTURE_METHODS: dict[type[Box], tuple[str, str]] = {
    Copy: ("copy", "copy"),
    Merge: ("sum", "merge"),
    Spider: ("spider", "spiders"),
    Cup: ("cup", "caps"),
    Cap: ("cap", "cups"),
}


class Images(NamedTuple):
    """Where a functor sends wires and boxes. The images are as the user gave them, unchecked."""

    objects: Table
    boxes: Table

    def of_object(self, x: Ty) -> Any:
        """Return the image given for `x`, which is one wire or the unit, or None."""
        if callable(self.objects):
            return self.objects(x)
        name = wires_of(x)[0].name if len(x) else ""
        return self.objects.get(x, self.objects.get(name or repr(x)))

    def check_dual(self, wire: Wire, expected: object) -> None:
        """Refuse an image listed for the dual of `wire`, unless it is the one `expected`."""
        dual = ty_of([wire.base.dual])
        if not callable(self.objects) and self.objects.get(dual, expected) != expected:
            raise InputError(
                f"The image of {dual} is the dual of the image of {wire.base}, which is "
                f"{expected}. Leave {dual} out of the functor's objects."
            )

    def of_box(self, box: Box, source: type[Diagram], *, has_default: bool = False) -> Any:
        """Return the image given for a box of the category `source`, or None.

        A function for all boxes is not asked about structure of `Free` that `has_default`.
        """
        given: Any = self.boxes
        if callable(given) and has_default and source._has_duals:
            return None
        if not callable(given):
            given = given.get(box, given.get(box.name))
            # A morphism may be callable too, so only a plain function in a dict is called.
            if not isinstance(given, FunctionType):
                return given
        return given(source._from_wiring(Wiring.of_box(box, _parameters_of(box))))

    def should_enter(self, block: Box) -> bool:
        """Return whether to map the inside of a block or loop, for want of an image of it whole."""
        if callable(self.boxes):
            return True
        return block not in self.boxes and block.name not in self.boxes

    def lists_family_of(self, box: Box) -> bool:
        """Return whether `box` is a dot, and some dot of its family is a key of the boxes."""
        if callable(self.boxes) or not isinstance(box, Dot):
            return False
        return any(isinstance(k, Dot) and dot_family(k) == dot_family(box) for k in self.boxes)

    def unfold(
        self,
        wiring: Wiring,
        source: type[Diagram],
        has_default: Callable[[Box], bool],
        legs: range = range(sys.maxsize),
    ) -> Wiring:
        """Return a wiring of `Free` with some dots expanded, so that each has an image.

        Those are the dots whose family has images for other dots only. Where a function gives the
        images, they are also the spiders on dual wires and the dots whose number of legs is
        outside `legs`.
        """

        @cache
        def should_expand(box: Box) -> bool:
            if not isinstance(box, Dot) or is_elementary(box):
                return False
            if callable(self.boxes):
                is_asked = not has_default(box)
            elif box in self.boxes:
                return False
            elif not (is_asked := box.name in self.boxes):
                return self.lists_family_of(box)
            is_transposed = type(box) is Spider and box.wire.is_dual
            return is_asked and (is_transposed or len(box.sources + box.targets) not in legs)

        boxes = (step.box for part in wiring.nested() for step in part.steps)
        if not source._has_duals or not any(map(should_expand, boxes)):
            return wiring
        return map_boxes(
            wiring, lambda b: expand_dot(b) if should_expand(b) else b, enters=self.should_enter
        )


def as_structure(box: Box, source: Any) -> Box | None:
    """Return the structure of `Free` that a box of the category `source` is like, or None."""
    if isinstance(box, STRUCTURE):
        return box
    if not source._has_copies:
        return None
    if box.role in ("copy", "discard") and len(box.sources) == 1:
        n = len(box.targets)
        if source.copy(ty_of(box.sources), n)._wiring.only_box == box:
            return Copy(box.sources[0], n)
    if box.role in ("sum", "zero") and len(box.targets) == 1:
        n = len(box.sources)
        if source.sum(ty_of(box.targets), n)._wiring.only_box == box:
            return Merge(box.targets[0], n)
    return None


def read_images(objects: object, boxes: object) -> Images:
    """Return the `Images` for the first two arguments of `Functor`, with their keys checked."""
    return Images(
        _read_table(objects, "objects", _read_object_key),
        _read_table(boxes, "boxes", _read_box_key),
    )


def _read_table(given: object, what: str, read_key: Callable[[Any], object]) -> Table:
    """Return a function as it is, or a dict with `read_key` applied to each key but a name."""
    if isinstance(given, Mapping):
        return {key if isinstance(key, str) else read_key(key): v for key, v in given.items()}
    if not callable(given) or isinstance(given, Diagram):
        raise KindError(f"A functor's {what} are a dict or a function, not {short_repr(given)}.")
    return given


def _read_object_key(x: object) -> Ty:
    if not isinstance(x, Ty) or len(x) > 1:
        raise KindError(
            'A key of objects is one wire, such as Ty("X") or R(3), or its name, not '
            f"{short_repr(x)}. The image of a product is the product of the images."
        )
    return x


def _read_box_key(f: object) -> Box:
    box = f._wiring.only_box if isinstance(f, Diagram) else None
    if box is None:
        raise KindError(
            "A key of boxes is a morphism of one box, as in f.boxes, or its name, not "
            f"{short_repr(f)}. To replace a diagram of several boxes, use a Rule."
        )
    return box


# Into one of catlearn's categories


def apply_to_object(images: Images, x: Ty) -> Ty:
    """Return the product of the images of the wires of `x`. A wire without an image stays."""
    return ty_of(new for wire in wires_of(x) for new in wires_of(_image_of_wire(images, wire)))


def apply_to_diagram(images: Images, f: Diagram, into: type[Diagram] | None) -> Diagram:
    """Return the image of `f` in the category `into`, or in its own if that is None."""
    source = type(f)
    target = into or source
    substitution = _Substitution(images, source, into)
    wiring = map_boxes(
        images.unfold(f._wiring, source, substitution.has_structure),
        substitution.image_of_box,
        retype=substitution.retype,
        enters=images.should_enter,
        discard=target._discard_box,
        looping=target._loop_around if target is source else None,
    )
    # From another category into Free, parameters become inputs, since the images take them so.
    keeps_parameters = target._has_parameters and (target._has_meaning or type(f) is target)
    return target._from_wiring(wiring if keeps_parameters else wiring.with_parameters(()))


def _image_of_wire(images: Images, wire: Wire) -> Ty:
    x = ty_of([wire.base])
    image = images.of_object(x)
    if image is None:
        image = x
    if not isinstance(image, Ty):
        raise KindError(
            f"The image of {x} must be an object such as R(3), not {short_repr(image)}. For a "
            "category of your own, pass into=."
        )
    images.check_dual(wire, image.dual)
    return image.dual if wire.is_dual else image


@final
class _Substitution:
    """The checked image of each wire and box, for one application of a functor."""

    def __init__(self, images: Images, source: type[Diagram], into: type[Diagram] | None) -> None:
        self._images, self._source, self._into = images, source, into
        self._target = into or source
        self._wire_images: dict[Wire, Ty] = {}

    def retype(self, wire: Wire) -> Ty:
        """Return the image of a wire, which must be an object of the target category."""
        image = self._wire_images.get(wire)
        if image is None:
            if wire.is_dual and not self._target._has_duals:
                raise _no_duals_error(self._target)
            given = _image_of_wire(self._images, wire)
            image = ty_of(self._target._wires(given, f"The image of {wire}"))
            self._wire_images[wire] = image
        return image

    def image_of_box(self, box: Box) -> Image:
        """Return what takes the place of `box` in the wiring."""
        sources, targets = self._retype_all(box.sources), self._retype_all(box.targets)
        given = self._find_image(box)
        if given is None:
            return box
        return self._fit(box, given, sources, targets)

    def has_structure(self, box: Box) -> bool:
        """Return whether the target has daggers, copies, spiders or whatever else `box` is."""
        if isinstance(box, Copy | Merge):
            return self._target._has_copies
        return self._target._has_duals

    def _find_image(self, box: Box) -> Diagram | None:
        """Return the image of a box as a morphism, or None if the box stays as it is."""
        structure = box if type(box) is Dagger else as_structure(box, self._source)
        has_default = structure is not None and self.has_structure(structure)
        given = self._images.of_box(box, self._source, has_default=has_default)
        if given is not None:
            return self._read_morphism(box, given)
        if type(box) is Dagger and has_default:
            original: Any = self._find_image(box.original)
            return None if original is None else original.dagger()
        if self._can_stay(box):
            return None
        if has_default:
            return self._image_of_structure(structure)
        raise no_image_error(box, ", and its wires change" if self._source is self._target else "")

    def _retype_all(self, wires: Iterable[Wire]) -> Wires:
        return tuple(new for wire in wires for new in wires_of(self.retype(wire)))

    def _can_stay(self, box: Box) -> bool:
        """Return whether neither the category nor any wire of `box` changes."""
        wires = (box.wire,) if type(box) is Spider else box.sources + box.targets
        return self._target is self._source and all(
            wires_of(self.retype(wire)) == (wire,) for wire in wires
        )

    def _image_of_structure(self, box: Any) -> Diagram:
        """Return the target's structure like `box`, on the image of its wire."""
        target: Any = self._target
        x = self.retype(box.wire)
        if type(box) is Spider:
            return target.spider(x, box.n_inputs, box.n_outputs, box.color)
        return _call_structure(target, box, x)

    def _read_morphism(self, box: Box, given: Any) -> Diagram:
        """Return the image given for `box` as a morphism. An object stands for its identity."""
        if isinstance(given, Ty):
            return self._target.id(given)
        if type(given) is not self._target:
            hint = f" Pass into={type(given).__name__}." if self._into is None else ""
            raise KindError(
                f"The image of {box.name!r} must be a {self._target.__name__}, not "
                f"{short_repr(given)}.{hint}"
            )
        return given

    def _fit(self, box: Box, image: Diagram, sources: Wires, targets: Wires) -> Image:
        """Join `image` to the ports of `box`, whose wires have become `sources` and `targets`."""
        # A parameter whose wire becomes several wires has a port for each of them.
        ports: list[Parameter | None] = []
        for parameter, wire in zip(_parameters_of(box), box.sources, strict=False):
            ports += [parameter] * len(self.retype(wire))
        new, n_params = image._wiring, len(ports)
        if (new.n_params, new.source_types, new.target_types) == (n_params, sources, targets):
            return new
        inputs = sources[n_params:]
        splice = fit_image(sources, targets, ports + [None] * len(inputs), new)
        if splice is None:
            raise _wrong_type_error(box, format_wires(inputs), format_wires(targets), image)
        return splice


# Into any other class


def apply_into_class(images: Images, f: Ty | Diagram, category: type) -> Any:
    """Return the image of an object or a morphism in a class that is not one of catlearn's."""
    of_object = cache(partial(_require_object_image, images))
    foliation = Foliation(category, of_object)
    if isinstance(f, Ty):
        return _object_in_class(f, of_object, foliation)
    source, has_structure = type(f), partial(_class_has_structure, category)

    def of_box(box: Box) -> Any:
        structure: Any = as_structure(box, source)
        is_dagger = type(box) is Dagger and hasattr(category, "dagger")
        has_default = is_dagger or (structure is not None and has_structure(structure))
        image = images.of_box(box, source, has_default=has_default)
        if image is None and isinstance(box, Dagger) and is_dagger:
            image = of_box(box.original).dagger()
        elif image is None and has_default:
            image = _structure_in_class(category, structure, of_object)
        _check_image_in_class(box, image, category, foliation)
        return image

    wiring = images.unfold(f._wiring, source, has_structure)
    return foliation.image(wiring, of_box, images.should_enter)


def _require_object_image(images: Images, x: Ty) -> Any:
    """Return the image of the unit or of one wire.

    The dual of an image is its attribute `dual`, or DisCoPy's `r`, or else the image itself.
    """
    wires = wires_of(x)
    base = ty_of(wire.base for wire in wires)
    image = images.of_object(base)
    if image is None:
        raise InputError(f"The functor has no image for {base}. Add one to its objects.")
    if base == x:
        return image
    dual = getattr(image, "dual", getattr(image, "r", image))
    images.check_dual(wires[0], dual)
    return dual


def _class_has_structure(category: type, box: Box) -> bool:
    """Return whether a class has a method that makes structure like `box`."""
    if type(box) is Spider and box.color != "black":
        return False
    ours, discopys = _STRUCTURE_METHODS[type(box)]
    return hasattr(category, discopys if _is_discopys(category) else ours)


def _is_discopys(category: type) -> bool:
    return any(base.__module__.startswith("discopy.") for base in category.__mro__)


def _structure_in_class(category: Any, box: Any, of_object: Callable[[Ty], Any]) -> Any:
    """Return the structure like `box` of a class that has it."""
    x = of_object(ty_of([box.wire]))
    if not _is_discopys(category):
        return _call_structure(category, box, x)
    method = getattr(category, _STRUCTURE_METHODS[type(box)][1])
    if type(box) is Spider:
        return method(box.n_inputs, box.n_outputs, x)
    if isinstance(box, Copy | Merge):
        return method(x, box.count)
    return method(*(of_object(ty_of([wire])) for wire in box.sources + box.targets))


def _object_in_class(x: Ty, of_object: Callable[[Ty], Any], foliation: Foliation) -> Any:
    """Return the image of an object with any number of wires."""
    if len(x) == 1:
        return of_object(x)
    # The objects of the class may have no @, so the domain of an identity is tried first.
    identity = foliation.identity(wires_of(x))
    if isinstance(identity, HasEnds):
        return identity.dom
    return reduce(matmul, map(of_object, x)) if len(x) else of_object(UNIT)


def _check_image_in_class(box: Box, image: Any, category: type, foliation: Foliation) -> None:
    """Refuse an image that is missing, is of another kind, or has the wrong `dom` or `cod`."""
    if image is None:
        raise no_image_error(box)
    if isinstance(image, Diagram) or not isinstance(image, (category, HasEnds)):
        raise KindError(
            f"The image of {box.name!r} must be a {category.__name__}, not {short_repr(image)}."
        )
    if isinstance(image, HasEnds) and not (
        foliation.is_object(box.sources, image.dom) and foliation.is_object(box.targets, image.cod)
    ):
        dom, cod = foliation.written(box.sources), foliation.written(box.targets)
        raise _wrong_type_error(box, dom, cod, image)


# For both


def _call_structure(category: Any, box: Any, x: Any) -> Any:
    """Return structure like `box` on the object `x`, from a class with the methods of `Free`."""
    method = getattr(category, _STRUCTURE_METHODS[type(box)][0])
    if type(box) is Spider:
        return method(x, box.n_inputs, box.n_outputs)
    return method(x, box.count) if isinstance(box, Copy | Merge) else method(x)


def _parameters_of(box: Box) -> list[Parameter]:
    """Return a parameter for each parameter port of `box`."""
    if type(box) is Block:
        return list(box.inside.parameters)
    return [Parameter(wire.name or "p") for wire in box.sources[: box.n_params]]


def no_image_error(box: Box, reason: str = "") -> CompositionError:
    """Return the error for a box that needs an image and has none."""
    return CompositionError(
        f"The functor has no image for the box {box.caption!r}: {format_wires(box.sources)} -> "
        f"{format_wires(box.targets)}{reason}. Add one to its boxes."
    )


def _no_duals_error(category: type) -> CompositionError:
    return CompositionError(
        f"{category.__name__} has no dual wires, so a diagram with cups, caps or traces has no "
        "image there. Use into=semantics.Tensor."
    )


def _wrong_type_error(box: Box, dom: str, cod: str, image: Any) -> CompositionError:
    return CompositionError(
        f"The image of {box.name!r} must be {dom} -> {cod}, to fit the images of its wires, and it "
        f"is {image.dom} -> {image.cod}."
    )
