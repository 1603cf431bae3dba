"""Read a diagram of DisCoPy as a morphism."""

from __future__ import annotations

import hashlib
import numbers
import pickle
from collections.abc import Mapping
from typing import Any, final

import sympy as sp

from catlearn.categories.free import Free
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.generators import generator_of
from catlearn.diagram.objects import UNIT, Ty, Wire, format_wires, ty_of, wires_of
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, short_repr
from catlearn.interop.discopy.encoding import (
    NOTE,
    Meaning,
    Origin,
    import_discopy,
    wire_named,
)
from catlearn.interop.discopy.layers import is_structure_of_free, list_boxes


def from_discopy(
    diagram: Any,
    *,
    category: type[Morphism] | None = None,
    objects: Mapping[Any, Ty] | None = None,
    boxes: Mapping[Any, Morphism] | None = None,
) -> Any:
    """Convert a diagram of DisCoPy to a morphism.

    Objects become abstract wires and boxes those of `Free`, unless `objects` and `boxes` give them
    a meaning. Copies, spiders, cups, caps, traces and daggers become those of `Free`.

    Args:
        diagram: The DisCoPy diagram.
        category: The class of the result. By default it is that of the boxes' meanings, or
            `Para` if only objects have meanings, or else `Free`.
        objects: The catlearn type for each of some DisCoPy types, or for their names.
        boxes: The morphism for each of some DisCoPy boxes, or for their names.

    Returns:
        A morphism of that category.

    Raises:
        InputError: The diagram holds a braid or other structure that the category lacks, or a key
            of `objects` or `boxes` is not in it.
        CompositionError: A meaning does not have its box's type, or the categories are mixed.
        MissingExtraError: DisCoPy is not installed.
    """
    monoidal = import_discopy("monoidal")
    if not isinstance(diagram, monoidal.Diagram):
        raise KindError(f"from_discopy takes a DisCoPy diagram, not {short_repr(diagram)}.")
    if not all(isinstance(each, Mapping | None) for each in (objects, boxes)):
        raise KindError('objects and boxes are dicts, as in objects={"x": R(3)}, boxes={"f": f}.')
    objects, boxes = dict(objects or {}), dict(boxes or {})
    category = _choose_category(category, diagram, objects, boxes)
    importer = _Importer(category, objects, boxes)
    morphism = importer.morphism(diagram)
    importer.check_keys_were_used()
    return morphism


@final
class _Importer:
    """Builds a wiring from DisCoPy's boxes, with the meanings that the user gave."""

    def __init__(self, category: Any, objects: dict[Any, Ty], boxes: dict[Any, Morphism]) -> None:
        self._category, self._boxes = category, boxes
        self._objects = {str(key): value for key, value in objects.items()}
        self._used_keys: set[Any] = set()

    def morphism(self, diagram: Any) -> Any:
        """Return the morphism for a diagram, or for the inside of a trace."""
        builder = Builder()
        # An object may stand for several wires, so each open one is a list of them.
        open_wires = [builder.inputs(wires_of(self._type(x))) for x in diagram.dom]
        for box, at in list_boxes(diagram):
            end = at + len(box.dom)
            open_wires[at:end] = self._apply(builder, box, open_wires[at:end])
        outputs = [wire for each in open_wires for wire in each]
        return self._category._from_wiring(builder.finish(outputs))

    def check_keys_were_used(self) -> None:
        for key in [*self._objects, *self._boxes]:
            if key not in self._used_keys:
                raise InputError(
                    f"{short_repr(str(key))} is given a meaning, and is not in the diagram."
                )

    def _type(self, objects: Any) -> Ty:
        ty = UNIT
        for each in objects.inside:
            # Where wires may cross, left and right adjoints are the same.
            turns = getattr(each, "z", 0) + hasattr(each, NOTE)
            is_adjoint = turns != 0 and self._category._has_duals
            name = str(each.name if is_adjoint else each)
            x = ty_of([wire_named(name)])
            if name in self._objects:
                self._used_keys.add(name)
                x = ty_of(self._category._wires(self._objects[name], f"The meaning of {name!r}"))
            ty @= x.dual if is_adjoint and turns % 2 else x
        return ty

    def _apply(self, builder: Builder, box: Any, given: list[list[int]]) -> list[list[int]]:
        """Add a box. `given` and the result have a list of wires for each DisCoPy object."""
        if isinstance(box, import_discopy("symmetric").Swap):
            return given[::-1]
        wiring, dom, cod = self._wiring_of(box), self._type(box.dom), self._type(box.cod)
        if (wiring.input_types, wiring.target_types) != (wires_of(dom), wires_of(cod)):
            raise CompositionError(
                f"The box {box.name!r} goes from {dom} to {cod}, and its meaning from "
                f"{format_wires(wiring.input_types)} to {format_wires(wiring.target_types)}. Give "
                "the objects their wires with objects={...}."
            )
        inputs = [wire for each in given for wire in each]
        if tuple(builder.types[wire] for wire in inputs) != wiring.input_types:
            raise CompositionError(
                f"The box {box.name!r} takes {dom}, and is joined to an exported wire that runs "
                "the other way. discopy.frobenius allows that, and Free does not. Compose the "
                "diagrams in Free."
            )
        results = iter(builder.inline(wiring, builder.parameters_of(wiring) + inputs))
        return [[next(results) for _ in range(len(self._type(x)))] for x in box.cod]

    def _wiring_of(self, box: Any) -> Wiring:
        """Return what a box means: as the user says, as structure, or as its `data` says."""
        if (meaning := self._given_meaning(box)) is not None:
            return meaning._wiring
        if is_structure_of_free(box):
            return self._structure(box)._wiring
        category, dom, cod = self._category, self._type(box.dom), self._type(box.cod)
        markov = import_discopy("markov")
        if isinstance(box, markov.Copy | markov.Merge) and not category._has_copies:
            raise KindError(f"The diagram holds {box}, and {category.__name__} has no such box.")
        if isinstance(box, markov.Copy):
            return category.copy(dom, len(box.cod))._wiring
        if isinstance(box, markov.Merge):
            return category.sum(cod, len(box.dom))._wiring
        if category is Free and (noted := _noted_box(box, dom, cod)):
            return Wiring.of_box(noted)
        if category is Free and box.is_dagger:
            return Free._from_wiring(self._wiring_of(box.dagger())).dagger()._wiring
        if not isinstance(box.data, Meaning) or box.is_dagger:
            if category is Free and _is_argument(box.data):
                return Free.box(str(box.name) or "box", dom, cod, args=[box.data])._wiring
            return category.box(_box_name(box), dom, cod)._wiring
        inside, parameters = box.data.box, box.data.parameters
        if isinstance(inside, Wire):
            return Wiring((inside,), parameters, 0, (), (0,))
        declared = Wiring.of_box(inside, [Parameter("p")] * inside.n_params)
        return declared.with_parameters(parameters)

    def _given_meaning(self, box: Any) -> Morphism | None:
        if not self._boxes:
            return None
        for key in (box, str(box)):
            if key in self._boxes:
                self._used_keys.add(key)
                return self._boxes[key]
        return None

    def _structure(self, box: Any) -> Free:
        """Return a spider, a cup, a cap or a trace as a diagram of `Free`."""
        if self._category is not Free:
            raise InputError(
                f"The diagram holds a {type(box).__name__}, {short_repr(str(box))}, and "
                f"{self._category.__name__} has none. Read it into Free, or give that box a "
                "meaning."
            )
        if isinstance(box, import_discopy("traced").Trace):
            return self._trace(box)
        if isinstance(box, import_discopy("frobenius").Spider):
            return _spider(box, self._type(box.typ))
        left, right = self._type(box.left), self._type(box.right)
        if left.dual == right:
            return Free.cap(left) if box.dom else Free.cup(right)
        # Of an object that is its own dual, a bend is a spider with two legs.
        return Free.spider(left, len(box.dom), len(box.cod))

    def _trace(self, box: Any) -> Free:
        inside: Free = self.morphism(box.arg)
        if not box.left:
            return inside.trace(self._type(box.arg.dom[-1:]))
        x, a, b = self._type(box.arg.dom[:1]), self._type(box.dom), self._type(box.cod)
        return (Free.swap(a, x) >> inside >> Free.swap(x, b)).trace(x)


def _noted_box(box: Any, dom: Ty, cod: Ty) -> Box | None:
    """Return the box of `Free` that `box` was exported from, if it still has those wires."""
    noted = getattr(box, NOTE, Origin(Free)).box
    if noted is None or generator_of(noted) is None:
        return None
    return noted if (noted.sources, noted.targets) == (wires_of(dom), wires_of(cod)) else None


def _is_argument(data: object) -> bool:
    return isinstance(data, numbers.Number | sp.Expr) and not isinstance(data, bool | sp.MatrixBase)


def _spider(box: Any, x: Ty) -> Free:
    """Return a spider of DisCoPy's on the wires `x`. A phase becomes a box between two spiders."""
    m, n, color = len(box.dom), len(box.cod), box.color
    if box.phase is None or (_is_argument(box.phase) and box.phase == 0):
        return Free.spider(x, m, n, color)
    if not _is_argument(box.phase):
        raise InputError(
            f"The phase of {short_repr(str(box))} is neither a number nor a sympy expression. Give "
            "the spider a meaning with boxes={...}."
        )
    phase = Free.box(f"{color} phase", x, x, args=[box.phase], shape="circle", color=color)
    before = Free.id(x) if m == 1 else Free.spider(x, m, 1, color)
    return before >> phase >> (Free.id(x) if n == 1 else Free.spider(x, 1, n, color))


def _choose_category(
    stated: object, diagram: Any, objects: dict[Any, Ty], meanings: dict[Any, Morphism]
) -> type[Morphism]:
    """Return the one category that the user and the boxes of `diagram` name, or else a default."""
    if stated is not None and not (isinstance(stated, type) and issubclass(stated, Morphism)):
        raise KindError(
            f"category is a class such as Free, Para or Lens, not {short_repr(stated)}."
        )
    for key, meaning in meanings.items():
        if not isinstance(meaning, Morphism):
            raise KindError(f"The meaning of {key} must be a morphism, not {short_repr(meaning)}.")
    inside = [box for box, _ in list_boxes(diagram)]
    for box in inside:  # which grows by the boxes inside each trace
        if isinstance(box, import_discopy("traced").Trace):
            inside += [each for each, _ in list_boxes(box.arg)]
    found: set[Any] = {box.data.category for box in inside if isinstance(box.data, Meaning)}
    found |= {stated, *map(type, meanings.values())} - {None}
    if len(found) > 1:
        names = " and ".join(sorted(category.__name__ for category in found))
        raise CompositionError(f"One diagram cannot mix {names}. Bring all into one category.")
    if found:
        return found.pop()
    if any(map(is_structure_of_free, inside)):
        return Free
    notes = [getattr(each, NOTE, None) for each in (diagram, *inside)]
    origins = {note.category for note in notes if note}
    if objects and origins <= {Free}:
        return Para
    # A box of the user's own may be random, so it must not join the functions of Para unasked.
    is_exported = all(note or _is_wiring(box) for note, box in zip(notes[1:], inside, strict=True))
    return origins.pop() if len(origins) == 1 and (is_exported or objects) else Free


def _is_wiring(box: Any) -> bool:
    markov = import_discopy("markov")
    return isinstance(box, import_discopy("symmetric").Swap | markov.Copy | markov.Merge)


def _box_name(box: Any) -> str:
    """Return a name that shows all that tells this DisCoPy box from another.

    It must, because arbitrary boxes of one name are one map.
    """
    name = box.name or "box"
    if box.is_dagger:
        name += "†"
    if box.data is None:
        return name
    if isinstance(box.data, numbers.Number | str | sp.Basic | sp.MatrixBase):
        return f"{name}({box.data!r})"
    try:
        return f"{name}#{hashlib.sha256(pickle.dumps(box.data)).hexdigest()[:12]}"
    except (pickle.PicklingError, TypeError, AttributeError):
        raise InputError(
            f"The data of the box {box.name!r} cannot be told from other data. Give the box a "
            "meaning with boxes={...}."
        ) from None
