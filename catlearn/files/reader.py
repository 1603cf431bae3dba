"""A morphism from tables of plain data. Every entry is checked, and none is run."""

from __future__ import annotations

from typing import Any, NamedTuple, final

import numpy as np

from catlearn.categories.free import Generator
from catlearn.categories.morphism import Morphism
from catlearn.data.arrays import Array
from catlearn.data.values import read_params
from catlearn.diagram.boxes import KINDS, Box
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.terms import CATEGORIES
from catlearn.diagram.two_way import TwoWayBox
from catlearn.diagram.wiring import MAX_BOXES, Block, Parameter, Start, Step, Wiring, add_step
from catlearn.errors import InputError, LimitError
from catlearn.files import checks, container, kinds
from catlearn.files.arrays import read_array
from catlearn.files.checks import Allowance, Json
from catlearn.files.expressions import ExpressionReader
from catlearn.files.fields import WIRE, Level, read_sized
from catlearn.files.writer import with_values
from catlearn.hypothesis.error_function import Definition, ErrorFunction

VERSION = 3  # the newest
# Of boxes defined by other boxes, which equality recurses through. Blocks do not count.
MAX_DERIVATIONS = 50
MAX_WORK = 30_000_000  # wires and terms

_NOISES = ("uniform", "normal")
_KEYS = ("category", "morphism", "values", "parts", "expressions", "arrays")


def heading(contents: container.Contents) -> dict[str, Json]:
    """The document, if it is one of ours in a version that can be read."""
    document = container.parsed(contents.document)
    if type(document) is not dict or document.get("format") != "catlearn":
        raise container.foreign()
    with checks.reading("its heading"):
        version = checks.integer(document.get("version"), 1)
    if version > VERSION:
        raise InputError(
            f"it is in version {version} of the format, and this catlearn reads up to version "
            f"{VERSION}. Upgrade to a newer catlearn."
        )
    return document


def read_document(contents: container.Contents) -> tuple[Morphism, tuple[Any, ...] | None]:
    document = heading(contents)
    if "run" in document:
        raise InputError("it holds a run of training and no morphism. Open it with Run.load.")
    with checks.reading("its heading"):
        _, _, name, top, values, *tables = checks.record(document, "format", "version", *_KEYS)
        category = CATEGORIES[checks.one_of(name, CATEGORIES, "category")]
        parts, expressions, arrays = map(checks.row, tables)
    reader = DocumentReader(contents, expressions, arrays)
    for position, entry in enumerate(parts):
        with checks.reading(f"part {position}"):
            reader.add(entry)
    with checks.reading("the morphism"):
        wiring = reader.diagram(top, _level_of(category))
        if wiring.n_params and not category._has_parameters:
            raise InputError("a lens has parameters.")
        if not category._has_one_way_wires:
            _check_two_way(wiring.source_types + wiring.target_types)
    with checks.reading("the parameters' values"):
        params = None if values is None else reader.values(wiring, checks.row(values))
    return category._from_wiring(wiring), params


class _Part(NamedTuple):
    content: Box | Wiring
    level: Level | None  # None where there is no box to tell by
    boxes: int  # with every block and definition opened
    derivations: int


@final
class DocumentReader:
    def __init__(self, contents: container.Contents, expressions: Json, arrays: Json) -> None:
        members = dict(contents.members)
        self.allowance = Allowance(len(contents.document), MAX_WORK)
        self._array_bytes = Allowance(len(contents.document) + sum(map(len, members.values())))
        self.expressions = ExpressionReader(expressions, self.allowance)
        self.errors: dict[Definition, ErrorFunction] = {}
        self._arrays: list[Array] = []
        for position, entry in enumerate(arrays):
            with checks.reading(f"array {position}"):
                self._arrays.append(read_array(entry, self.expressions, members))
        self._parts: list[_Part] = []
        self._used: list[_Part] = []  # by the entry being read

    def add(self, entry: Json) -> None:
        if type(entry) is not dict:
            raise checks.unexpected("an object", entry)
        self._used = []
        is_diagram = entry.get("kind") == "diagram"
        content = self._read_diagram(entry) if is_diagram else self._read_box(entry)
        boxes = sum(part.boxes for part in self._used)
        derivations = max((part.derivations for part in self._used), default=0)
        levels = {part.level for part in self._used} - {None}
        if isinstance(content, Box) and type(content) is not Block:
            is_two_way, is_free = isinstance(content, TwoWayBox), type(content) is Generator
            levels = {"two-way" if is_two_way else "free" if is_free else "plain"}
            derivations += 1
        if isinstance(content, Box) and levels == {"plain"}:
            _check_two_way(content.sources + content.targets)
        if len(levels) > 1:
            raise InputError("boxes of different categories are mixed.")
        if boxes > MAX_BOXES or derivations > MAX_DERIVATIONS:
            raise LimitError(
                f"a diagram opens to at most {MAX_BOXES:,} boxes, with definitions nested "
                f"{MAX_DERIVATIONS} deep."
            )
        self._parts.append(_Part(content, next(iter(levels), None), max(boxes, 1), derivations))

    def diagram(self, position: Json, level: Level | None) -> Wiring:
        wiring, found, _, _ = self._use(position)
        if not isinstance(wiring, Wiring) or (level and found and level != found):
            raise InputError(f"part {position} is not a {level + ' ' if level else ''}diagram.")
        self.allowance.spend(len(wiring.types) + len(wiring.steps))
        if level == "plain":
            _check_two_way(wiring.types)
        return wiring

    def box(self, position: Json) -> Box:
        box = self._use(position).content
        if not isinstance(box, Box):
            raise InputError(f"part {position} is not a box.")
        self.allowance.spend(len(box.sources) + len(box.targets) + len(box.name) // 100)
        return box

    def array(self, position: Json) -> Array:
        array = checks.earlier(position, self._arrays, "array")
        self._array_bytes.spend(array.nbytes)
        return array

    def values(self, wiring: Wiring, positions: list[Json]) -> tuple[Any, ...]:
        arrays = read_params(with_values(wiring), [self.array(position) for position in positions])
        # As everywhere, a scalar comes bare, and only NumPy has types other than float64.
        return tuple(
            array.item() if array.shape == () and array.dtype == np.float64 else array.copy()[()]
            for array in arrays
        )

    def _use(self, position: Json) -> _Part:
        self._used.append(checks.earlier(position, self._parts, "part"))
        return self._used[-1]

    def _read_box(self, entry: Json) -> Box:
        kind = KINDS[checks.one_of(entry.get("kind"), KINDS, "kind of box")]
        fields = kinds.fields_of(entry["kind"])
        keys = [key for key, field in fields.items() if key in entry or not field.optional]
        checks.record(entry, "kind", *keys)
        values = {fields[key].name: fields[key].codec.read(self, entry[key]) for key in keys}
        for name in set(kind.fields) - values.keys():
            values[name] = kinds.implied(kind, name, values)
        box = kind(**values)
        kinds.check(box)
        for wire in {*box.sources, *box.targets}:
            checks.checked_shape(wire.shape)
        return box

    def _read_diagram(self, entry: Json) -> Wiring:
        keys = "parameters", "inputs", "steps", "outputs", "names"
        _, *lists = checks.record({"names": [[], []]} | entry, "kind", *keys)
        declared, inputs, given_steps, outputs, names = map(checks.row, lists)
        called = [
            tuple(map(checks.text, checks.row(row, len(ports) if row else 0)))
            for row, ports in zip(checks.row(names, 2), (inputs, outputs), strict=True)
        ]
        parameters = list(map(self._read_parameter, declared))
        types = [wire for wire, _ in parameters] + [WIRE.read(self, wire) for wire in inputs]
        steps: list[Step] = []
        used: set[int] = set()

        def use(wires: list[Json]) -> tuple[int, ...]:
            for wire in wires:
                checks.earlier(wire, types, "wire")
                if wire in used:
                    raise InputError(f"wire {wire} is used twice.")
                used.add(wire)
            return tuple(wires)

        for step in given_steps:
            box, sources = self.box(next(iter(checks.row(step)), None)), use(step[1:])
            if tuple(map(types.__getitem__, sources)) != box.sources:
                raise InputError(f"step {len(steps)} gives {box.name[:40]!r} the wrong wires.")
            add_step(steps, types, box, sources)
        ends = use(outputs)
        if len(used) != len(types):
            raise InputError("a wire leads nowhere.")
        named = tuple(parameter for _, parameter in parameters)
        return Wiring(tuple(types), named, len(inputs), tuple(steps), ends, *called)

    def _read_parameter(self, entry: Json) -> tuple[Wire, Parameter]:
        name, wire, start = checks.record(entry, "name", "wire", "start")
        if start is not None:
            noise, spread, centre = checks.row(start, 3)
            start = Start(
                checks.one_of(noise, _NOISES, "noise"),
                read_sized(self, spread),
                checks.number(centre),
            )
        return WIRE.read(self, wire), Parameter(checks.text(name), start)


def _level_of(category: Any) -> Level:
    return "two-way" if category._is_two_way else "plain" if category._has_meaning else "free"


def _check_two_way(wires: Wires) -> None:
    if any(wire.flow != "both" for wire in wires):
        raise InputError("a wire is one-way, and only those of lenses may be.")
