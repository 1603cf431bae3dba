"""Convert symmetric and Markov diagrams to and from DisCoPy.

A DisCoPy object is named as its wire prints, and a box keeps its meaning in its `data`, so a
morphism comes back as it left, even after DisCoPy has composed or rewritten it.
"""

from __future__ import annotations

import hashlib
import numbers
import pickle
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, final

import sympy as sp

from catlearn._system import import_extra
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import UNIT, Ty, Wire, format_wires, read_wires, ty_of, wires_of
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, LimitError, short_repr
from catlearn.primitives.arbitrary import Arbitrary

# DisCoPy lists every wire beside every box, and crosses two wires at a time.
MAX_LISTED_WIRES = 2_000_000

# The name of a concrete wire, such as R(2, 3). A leading quote marks an abstract wire of that name.
_CONCRETE = re.compile(r"('*)(R|Z|Z2)\(((?:\d{1,15}(?:, \d{1,15})*)?)\)")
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


def to_discopy(f: Morphism) -> Any:
    """Convert a morphism to a ``discopy.markov.Diagram``, with its blocks opened.

    A box's own parameters stay inside it. Any other, such as a tied one, becomes a box with no
    inputs.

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
    return _Exporter(_import_discopy("markov"), f).diagram()


def from_discopy(
    diagram: Any,
    *,
    category: type[Morphism] | None = None,
    objects: Mapping[Any, Ty] | None = None,
    boxes: Mapping[Any, Morphism] | None = None,
) -> Any:
    """Convert a monoidal, symmetric or Markov diagram of DisCoPy to a morphism.

    Objects become abstract wires and boxes arbitrary ones, unless `objects` and `boxes` give them a
    meaning.

    Args:
        diagram: The DisCoPy diagram.
        category: The class of the result. By default it is that of the boxes' meanings, or else
            `Para`.
        objects: The catlearn type for each of some DisCoPy types, or for their names.
        boxes: The morphism for each of some DisCoPy boxes, or for their names.

    Returns:
        A morphism of that category.

    Raises:
        InputError: The diagram holds a cup, a spider or other unsupported structure, or a key of
            `objects` or `boxes` is not in it.
        CompositionError: A meaning does not have its box's type, or the categories are mixed.
        MissingExtraError: DisCoPy is not installed.
    """
    monoidal = _import_discopy("monoidal")
    if not isinstance(diagram, monoidal.Diagram):
        raise KindError(f"from_discopy takes a DisCoPy diagram, not {short_repr(diagram)}.")
    if not all(isinstance(each, Mapping | None) for each in (objects, boxes)):
        raise KindError('objects and boxes are dicts, as in objects={"x": R(3)}, boxes={"f": f}.')
    placed = _list_boxes(diagram)
    objects, boxes = dict(objects or {}), dict(boxes or {})
    category = _choose_category(category, [box for box, _ in placed], boxes)
    return _Importer(category, objects, boxes).morphism(diagram.dom, placed)


@final
class _Exporter:
    """Writes a wiring as DisCoPy's layers, one box at a time.

    `_open` lists, from left to right, the wires that leave the layers so far.
    """

    def __init__(self, markov: ModuleType, f: Morphism) -> None:
        self._markov, self._category, self._wiring = markov, type(f), f._wiring.flat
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
        return self._markov.Diagram(tuple(self._layers), self._dom, self._cod)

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
        return self._markov.Ty(*(_object_name(self._wiring.types[wire]) for wire in wires))

    def _box(
        self, box: Box, own: tuple[Parameter, ...], inputs: Sequence[int], targets: Sequence[int]
    ) -> Any:
        dom, cod = self._type(inputs), self._type(targets)
        if type(box) is Copy:
            return self._markov.Copy(dom, len(targets))
        if box == Arbitrary(box.name, box.sources, box.targets):
            return self._markov.Box(box.name, dom, cod)
        # A sum is no Merge: DisCoPy would take a copy followed by a merge for the identity.
        return self._markov.Box(box.name, dom, cod, data=_Meaning(self._category, box, own))

    def _introduce_parameters(self, wires: Sequence[int]) -> None:
        """Add a box without inputs for each new parameter, up to the last one among `wires`."""
        wiring = self._wiring
        while any(self._next_parameter <= wire < wiring.n_params for wire in wires):
            wire, self._next_parameter = self._next_parameter, self._next_parameter + 1
            meaning = _Meaning(self._category, wiring.types[wire], (wiring.parameters[wire],))
            name = wiring.param_names[wire]
            box = self._markov.Box(name, self._type([]), self._type([wire]), data=meaning)
            # Beside a wire that it is about to meet, if there is one, so that few wires cross.
            later = wires[wires.index(wire) :] if wire in wires else ()
            places = (self._open.index(each) for each in later if each in self._open)
            self._place(box, next(places, len(self._open)), [wire])

    def _gather(self, wires: Sequence[int]) -> int:
        """Cross wires until these lie side by side and in order, and return where they start."""
        start = min(map(self._open.index, wires), default=len(self._open))
        for place, wire in enumerate(wires, start):
            for at in reversed(range(place, self._open.index(wire))):
                swap = self._markov.Swap(self._cod[at], self._cod[at + 1])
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
        layer = self._markov.Diagram.layer_factory(self._cod[:at], box, self._cod[end:])
        self._layers.append(layer)
        self._open[at:end], self._cod = targets, layer.cod


@final
class _Importer:
    """Builds a wiring from DisCoPy's boxes, with the meanings that the user gave."""

    def __init__(self, category: Any, objects: dict[Any, Ty], boxes: dict[Any, Morphism]) -> None:
        self._category, self._boxes = category, boxes
        self._objects = {str(key): value for key, value in objects.items()}
        self._builder = Builder()
        self._used_keys: set[Any] = set()

    def morphism(self, dom: Any, placed: list[tuple[Any, int]]) -> Any:
        # An object may stand for several wires, so each open one is a list of them.
        open_wires = [self._builder.inputs(wires_of(self._type(x))) for x in dom]
        for box, at in placed:
            end = at + len(box.dom)
            open_wires[at:end] = self._apply(box, open_wires[at:end])
        for key in [*self._objects, *self._boxes]:
            if key not in self._used_keys:
                raise InputError(
                    f"{short_repr(str(key))} is given a meaning, and is not in the diagram."
                )
        outputs = [wire for each in open_wires for wire in each]
        return self._category._from_wiring(self._builder.finish(outputs))

    def _type(self, objects: Any) -> Ty:
        ty = UNIT
        for name in map(str, objects.inside):
            if name in self._objects:
                self._used_keys.add(name)
                ty @= ty_of(read_wires(self._objects[name], f"The meaning of {name!r}"))
            else:
                ty @= ty_of([_wire_named(name)])
        return ty

    def _apply(self, box: Any, given: list[list[int]]) -> list[list[int]]:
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
        sources = self._builder.parameters_of(wiring) + [wire for each in given for wire in each]
        results = iter(self._builder.inline(wiring, sources))
        return [[next(results) for _ in range(len(self._type(x)))] for x in box.cod]

    def _wiring_of(self, box: Any) -> Wiring:
        """Return what a box means: as the user says, as a copy or a sum, or as its `data` says."""
        category, dom, cod = self._category, self._type(box.dom), self._type(box.cod)
        if self._boxes:
            for key in (box, str(box)):
                if key in self._boxes:
                    self._used_keys.add(key)
                    return self._boxes[key]._wiring
        markov = _import_discopy("markov")
        has_copies = category._has_copies
        if isinstance(box, markov.Copy | markov.Merge) and not has_copies:
            raise KindError(f"The diagram holds {box}, and {category.__name__} has no such box.")
        if isinstance(box, markov.Copy):
            return category.copy(dom, len(box.cod))._wiring
        if isinstance(box, markov.Merge):
            return category.sum(cod, len(box.dom))._wiring
        if not isinstance(box.data, _Meaning) or box.is_dagger:
            return category.box(_box_name(box), dom, cod)._wiring
        inside, parameters = box.data.box, box.data.parameters
        if isinstance(inside, Wire):
            return Wiring((inside,), parameters, 0, (), (0,))
        declared = Wiring.of_box(inside, [Parameter("p")] * inside.n_params)
        return declared.with_parameters(parameters)


def _list_boxes(diagram: Any) -> list[tuple[Any, int]]:
    """Return each box in turn, with the number of wires on its left."""
    monoidal, symmetric = _import_discopy("monoidal"), _import_discopy("symmetric")
    permutation = vars(symmetric).get("Permutation", ())  # newer than DisCoPy 1.2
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
            parts = _list_boxes(item.to_swaps()) if isinstance(item, permutation) else [(item, 0)]
            placed += [(box, at + offset) for box, offset in parts]
            objects[at : at + len(item.dom)] = item.cod.inside
            at += len(item.cod)
            met.append(item)
        _check_layout(bool(met) and met == layer.boxes)
    _check_layout(objects == list(diagram.cod.inside))
    return placed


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
    stated: object, inside: list[Any], meanings: dict[Any, Morphism]
) -> type[Morphism]:
    """Return the one category that the user and the boxes `inside` name, or else `Para`."""
    if stated is not None and not (isinstance(stated, type) and issubclass(stated, Morphism)):
        raise KindError(
            f"category is a class such as Para, Lens or Learn, not {short_repr(stated)}."
        )
    for key, meaning in meanings.items():
        if not isinstance(meaning, Morphism):
            raise KindError(f"The meaning of {key} must be a morphism, not {short_repr(meaning)}.")
    found: set[Any] = {box.data.category for box in inside if isinstance(box.data, _Meaning)}
    found |= {stated, *map(type, meanings.values())} - {None}
    if len(found) > 1:
        names = " and ".join(sorted(category.__name__ for category in found))
        raise CompositionError(f"One diagram cannot mix {names}. Bring all into one category.")
    return found.pop() if found else Para


def _import_discopy(module: str) -> ModuleType:
    return import_extra(f"discopy.{module}", "discopy", "Working with DisCoPy's diagrams")


def _check_supported(box: Any) -> None:
    """Refuse what DisCoPy has and a symmetric monoidal category with copy and sum has not."""
    from discopy import balanced, braided, closed, frobenius, monoidal, rigid, symmetric

    beyond = monoidal.Bubble, monoidal.Sum, rigid.Cup, rigid.Cap, frobenius.Spider, closed.Eval
    is_knot = isinstance(box, braided.Braid | balanced.Twist)
    if isinstance(box, beyond) or (is_knot and not isinstance(box, symmetric.Swap)):
        raise InputError(
            f"The diagram holds a {type(box).__name__}, {short_repr(str(box))}. from_discopy takes "
            "boxes, swaps, copies, discards and merges; write it as an ordinary Box."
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
