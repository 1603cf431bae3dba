"""Convert diagrams to and from DisCoPy, with their copies, spiders, cups, caps and daggers.

A DisCoPy object is named as its wire prints, and a box keeps its meaning in its `data`, so a
morphism comes back as it left, even after DisCoPy has composed or rewritten it.

What DisCoPy's equality should not see is kept in a *note*, an attribute of ours on one of its
objects: the category that a box came from, how it is drawn, or that a wire is dual.
"""

from __future__ import annotations

import hashlib
import numbers
import pickle
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple, final

import sympy as sp

from catlearn._system import import_extra
from catlearn.categories.free import Free
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.generators import Cap, Cup, Dagger, Generator, Spider, generator_of
from catlearn.diagram.objects import UNIT, Ty, Wire, format_wires, ty_of, wires_of
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, LimitError, short_repr
from catlearn.primitives.arbitrary import Arbitrary

# DisCoPy lists every wire beside every box, and crosses two wires at a time.
MAX_LISTED_WIRES = 2_000_000

# The name of a concrete wire, such as R(2, 3). A leading quote marks an abstract wire of that name.
_CONCRETE = re.compile(r"('*)(R|Z|Z2)\(((?:\d{1,15}(?:, \d{1,15})*)?)\)")
_NOTE = "_catlearn_note"
_KINDS: dict[str, Any] = {"R": "real", "Z": "integer", "Z2": "bit"}


@final
@dataclass(frozen=True, repr=False)
class _Meaning:
    """The `data` of an exported box: the catlearn box that it stands for.

    The box's first sources are its `parameters`, which have no wires in DisCoPy.
    """

    category: type[Morphism]
    box: Box | Wire  # a wire, for a parameter that stands alone
    parameters: tuple[Parameter, ...] = field(compare=False)

    def __repr__(self) -> str:
        return f"<{self.category.__name__}>"


class _Origin(NamedTuple):
    """The note on an exported box or diagram: its category, and the box if it is a plain one."""

    category: type[Morphism]
    box: Box | None = None


def to_discopy(f: Morphism) -> Any:
    """Convert a morphism to a diagram of DisCoPy, with its blocks opened.

    The diagram is in ``discopy.frobenius`` if it has a black spider, else in ``discopy.compact`` if
    it has a dual wire, and else in ``discopy.markov``. A box's own parameters stay inside it. Any
    other, such as a tied one, becomes a box with no inputs.

    Args:
        f: A morphism of any category.

    Returns:
        A diagram that `from_discopy` turns back into `f`.

    Raises:
        InputError: `f` is a lens with one-way wires.
        LimitError: The diagram has too many wires side by side for DisCoPy.
        MissingExtraError: DisCoPy is not installed.
    """
    if not isinstance(f, Morphism):
        raise KindError(f"to_discopy takes a morphism, not {short_repr(f)}.")
    if any(wire.flow != "both" for wire in f._wiring.flat.types):
        raise InputError(
            "A Markov diagram has no one-way wires, and this lens does. Export its two maps, "
            "lenses.get_diagram(f) and lenses.put_diagram(f)."
        )
    return _Exporter(_choose_module(f._wiring.flat), f).diagram()


def _choose_module(flat: Wiring) -> str:
    """Return the name of the plainest module of DisCoPy that has the structure of a diagram."""
    if any(_is_black_spider(step.box) for step in flat.steps):
        return "frobenius"
    return "compact" if any(wire.is_dual for wire in flat.types) else "markov"


def _is_black_spider(box: Box) -> bool:
    return type(box) is Spider and box.color == "black"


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
    monoidal = _import_discopy("monoidal")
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
class _Exporter:
    """Writes a wiring as DisCoPy's layers, one box at a time.

    `_open` lists, from left to right, the wires that leave the layers so far.
    """

    def __init__(self, kind: str, f: Morphism) -> None:
        self._kind, self._module = kind, _import_discopy(kind)
        self._category, self._wiring = type(f), f._wiring.flat
        self._open = list(range(self._wiring.n_params, self._wiring.n_sources))
        self._dom = self._cod = self._type(self._open)
        self._layers: list[Any] = []
        self._n_listed = 0
        # Parameters are introduced in order, which is how `from_discopy` recovers that order.
        self._next_parameter = 0

    def diagram(self) -> Any:
        wiring = self._wiring
        for box, sources, targets in wiring.steps:
            own = self._own_parameters(box, sources)
            self._next_parameter += len(own)
            inputs = sources[len(own) :]
            self._introduce_parameters(inputs)
            made = self._box(box, wiring.parameters[own.start : own.stop], inputs, targets)
            self._place(made, self._gather(inputs), targets)
        self._introduce_parameters(wiring.outputs)
        self._gather(wiring.outputs)
        return self._noted(self._module.Diagram(tuple(self._layers), self._dom, self._cod))

    def _own_parameters(self, box: Box, sources: tuple[int, ...]) -> range:
        """Return the parameter wires that stay inside a box.

        They stay only if they are the next ones in order, and the box reads no other parameter.
        """
        total = self._wiring.n_params
        own = range(self._next_parameter, self._next_parameter + box.n_params)
        are_next = sources[: len(own)] == tuple(own) and own.stop <= total
        reads_others = any(wire < total for wire in sources[len(own) :])
        return own if are_next and not reads_others else range(0)

    def _type(self, wires: Sequence[int]) -> Any:
        return self._module.Ty(*(self._object(self._wiring.types[wire]) for wire in wires))

    def _object(self, wire: Wire) -> Any:
        name = _object_name(wire.base)
        if not wire.is_dual:
            return name
        if self._kind == "compact":
            return self._module.Ob(name, 1)
        # There every object is its own dual.
        own_dual = self._module.Ob(name)
        setattr(own_dual, _NOTE, "dual")
        return own_dual

    def _noted(self, made: Any, box: Box | None = None) -> Any:
        setattr(made, _NOTE, _Origin(self._category, box))
        return made

    def _box(
        self, box: Box, own: tuple[Parameter, ...], inputs: Sequence[int], targets: Sequence[int]
    ) -> Any:
        module, dom, cod = self._module, self._type(inputs), self._type(targets)
        if type(box) is Copy and self._kind == "markov":
            return self._noted(module.Copy(dom, len(targets)))
        if type(box) is Spider and _is_black_spider(box):
            return module.Spider(len(dom), len(cod), module.Ty(self._object(box.wire)))
        if isinstance(box, Cup | Cap):  # DisCoPy draws downwards, so its cap is our cup
            return module.Cap(*cod) if type(box) is Cup else module.Cup(*dom)
        if type(box) is Dagger:
            return self._noted(self._ordinary_box(box.original, (), cod, dom).dagger(), box)
        return self._ordinary_box(box, own, dom, cod)

    def _ordinary_box(self, box: Box, own: tuple[Parameter, ...], dom: Any, cod: Any) -> Any:
        """Return a box with no laws, whose `data` has whatever its name and types do not say.

        Sums and coloured spiders are such boxes, since DisCoPy would fuse them with its own dots.
        """
        ends = box.sources, box.targets
        hides_duals = self._kind == "frobenius" and any(w.is_dual for end in ends for w in end)
        if box in (Arbitrary(box.name, *ends), Generator(box.name, *ends)) and not hides_duals:
            return self._noted(self._module.Box(box.name, dom, cod), box)
        return self._module.Box(box.caption, dom, cod, data=_Meaning(self._category, box, own))

    def _introduce_parameters(self, wires: Sequence[int]) -> None:
        """Add a box without inputs for each new parameter, up to the last one among `wires`."""
        wiring = self._wiring
        while any(self._next_parameter <= wire < wiring.n_params for wire in wires):
            wire, self._next_parameter = self._next_parameter, self._next_parameter + 1
            meaning = _Meaning(self._category, wiring.types[wire], (wiring.parameters[wire],))
            name = wiring.param_names[wire]
            box = self._module.Box(name, self._type([]), self._type([wire]), data=meaning)
            # Beside a wire that it is about to meet, if there is one, so that few wires cross.
            later = wires[wires.index(wire) :] if wire in wires else ()
            places = (self._open.index(each) for each in later if each in self._open)
            self._place(box, next(places, len(self._open)), [wire])

    def _gather(self, wires: Sequence[int]) -> int:
        """Cross wires until these lie side by side and in order, and return where they start."""
        start = min(map(self._open.index, wires), default=len(self._open))
        for place, wire in enumerate(wires, start):
            for at in reversed(range(place, self._open.index(wire))):
                swap = self._noted(self._module.Swap(self._cod[at], self._cod[at + 1]))
                self._place(swap, at, [wire, self._open[at]])
        return start

    def _place(self, box: Any, at: int, targets: Sequence[int]) -> None:
        """Add a layer in which `box` reads the open wires from `at` on, and gives `targets`."""
        self._n_listed += len(self._open) + 10
        if self._n_listed > MAX_LISTED_WIRES:
            raise LimitError(
                f"DisCoPy would list over {MAX_LISTED_WIRES:,} wires for this diagram, counting "
                "each once for every box and swap beside it. Export a part, or use vector wires."
            )
        end = at + len(box.dom)
        layer = self._module.Diagram.layer_factory(self._cod[:at], box, self._cod[end:])
        self._layers.append(layer)
        self._open[at:end], self._cod = targets, layer.cod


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
        for box, at in _list_boxes(diagram):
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
            turns = getattr(each, "z", 0) + hasattr(each, _NOTE)
            is_adjoint = turns != 0 and self._category._has_duals
            name = str(each.name if is_adjoint else each)
            x = ty_of([_wire_named(name)])
            if name in self._objects:
                self._used_keys.add(name)
                x = ty_of(self._category._wires(self._objects[name], f"The meaning of {name!r}"))
            ty @= x.dual if is_adjoint and turns % 2 else x
        return ty

    def _apply(self, builder: Builder, box: Any, given: list[list[int]]) -> list[list[int]]:
        """Add a box. `given` and the result have a list of wires for each DisCoPy object."""
        if isinstance(box, _import_discopy("symmetric").Swap):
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
        if _is_structure_of_free(box):
            return self._structure(box)._wiring
        category, dom, cod = self._category, self._type(box.dom), self._type(box.cod)
        markov = _import_discopy("markov")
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
        if not isinstance(box.data, _Meaning) or box.is_dagger:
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
        if isinstance(box, _import_discopy("traced").Trace):
            return self._trace(box)
        if isinstance(box, _import_discopy("frobenius").Spider):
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
    noted = getattr(box, _NOTE, _Origin(Free)).box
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


def _is_structure_of_free(box: Any) -> bool:
    from discopy import frobenius, rigid, traced

    return isinstance(box, frobenius.Spider | rigid.Cup | rigid.Cap | traced.Trace)


def _list_boxes(diagram: Any) -> list[tuple[Any, int]]:
    """Return each box in turn, with the number of wires on its left."""
    monoidal = _import_discopy("monoidal")
    _check_supported(diagram)
    placed: list[tuple[Any, int]] = []
    objects = list(diagram.dom.inside)
    for layer in diagram.inside:
        at, met = 0, []
        for item in layer:
            if isinstance(item, monoidal.Ty):
                at += len(item)
                continue
            _check_supported(item)
            _check_layout(objects[at : at + len(item.dom)] == list(item.dom.inside))
            parts = _list_parts(item)
            placed += [(box, at + offset) for box, offset in parts]
            objects[at : at + len(item.dom)] = item.cod.inside
            at += len(item.cod)
            met.append(item)
        _check_layout(bool(met) and met == layer.boxes)
    _check_layout(objects == list(diagram.cod.inside))
    return placed


def _list_parts(box: Any) -> list[tuple[Any, int]]:
    """Return a permutation as swaps, a rotated box with its wires bent, and any other alone."""
    if isinstance(box, vars(_import_discopy("symmetric")).get("Permutation", ())):  # after 1.2
        return _list_boxes(box.to_swaps())
    if not _is_structure_of_free(box) and (turns := getattr(box, "z", 0)):
        return _list_boxes(box.l.transpose() if turns > 0 else box.r.transpose(left=True))
    return [(box, 0)]


def _check_layout(agrees: bool) -> None:
    """Refuse a diagram whose layers were not read correctly.

    How DisCoPy lays out a diagram has changed before, and a lost box would go unnoticed.
    """
    if not agrees:
        raise InputError(
            "The boxes that catlearn finds in this diagram do not make it up. It is damaged, or "
            "of a DisCoPy that catlearn cannot read yet; try `pip install 'discopy==1.2.*'`."
        )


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
    inside = [box for box, _ in _list_boxes(diagram)]
    for box in inside:  # which grows by the boxes inside each trace
        if isinstance(box, _import_discopy("traced").Trace):
            inside += [each for each, _ in _list_boxes(box.arg)]
    found: set[Any] = {box.data.category for box in inside if isinstance(box.data, _Meaning)}
    found |= {stated, *map(type, meanings.values())} - {None}
    if len(found) > 1:
        names = " and ".join(sorted(category.__name__ for category in found))
        raise CompositionError(f"One diagram cannot mix {names}. Bring all into one category.")
    if found:
        return found.pop()
    if any(map(_is_structure_of_free, inside)):
        return Free
    notes = [getattr(each, _NOTE, None) for each in (diagram, *inside)]
    origins = {note.category for note in notes if note}
    if objects and origins <= {Free}:
        return Para
    # A box of the user's own may be random, so it must not join the functions of Para unasked.
    is_exported = all(note or _is_wiring(box) for note, box in zip(notes[1:], inside, strict=True))
    return origins.pop() if len(origins) == 1 and (is_exported or objects) else Free


def _is_wiring(box: Any) -> bool:
    markov = _import_discopy("markov")
    return isinstance(box, _import_discopy("symmetric").Swap | markov.Copy | markov.Merge)


def _import_discopy(module: str) -> ModuleType:
    return import_extra(f"discopy.{module}", "discopy", "Working with DisCoPy's diagrams")


def _check_supported(box: Any) -> None:
    """Refuse what DisCoPy has and `Free` has not."""
    from discopy import balanced, braided, closed, monoidal, symmetric, traced

    is_beyond = isinstance(box, monoidal.Bubble | monoidal.Sum | closed.Eval)
    is_knot = isinstance(box, braided.Braid | balanced.Twist)
    if (is_beyond or is_knot) and not isinstance(box, symmetric.Swap | traced.Trace):
        raise InputError(
            f"The diagram holds a {type(box).__name__}, {short_repr(str(box))}. from_discopy takes "
            "boxes, swaps, copies, merges, spiders, cups, caps and traces; write it as an ordinary "
            "Box."
        )


def _object_name(wire: Wire) -> str:
    if wire.kind != "abstract":
        return repr(wire)
    return "'" + wire.name if _CONCRETE.fullmatch(wire.name) else wire.name


def _wire_named(name: str) -> Wire:
    """Return the wire that a DisCoPy object stands for. This inverts `_object_name`."""
    match = _CONCRETE.fullmatch(name)
    if match is None:
        return Wire("abstract", (), name or "''")
    quotes, letter, lengths = match.groups()
    if quotes:
        return Wire("abstract", (), name[1:])
    return Wire(_KINDS[letter], tuple(map(int, re.findall(r"\d+", lengths))))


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
