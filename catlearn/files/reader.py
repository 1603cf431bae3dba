"""Reading a morphism from tables of plain data. Every entry is checked, and none is run."""

from __future__ import annotations

from typing import Any, NamedTuple, final

import numpy as np

from catlearn.categories.morphism import Morphism
from catlearn.data.arrays import Array
from catlearn.data.values import read_params
from catlearn.diagram.boxes import KINDS, Box, Copy
from catlearn.diagram.generators import STRUCTURE, generator_of
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.terms import CATEGORIES
from catlearn.diagram.two_way import TwoWayBox
from catlearn.diagram.wiring import MAX_BOXES, Block, Parameter, Start, Step, Wiring, add_step
from catlearn.errors import InputError, LimitError
from catlearn.files import checks, container, kinds
from catlearn.files.arrays import read_array
from catlearn.files.checks import Budget, Json
from catlearn.files.expressions import ExpressionReader
from catlearn.files.fields import WIRE, Level, read_size
from catlearn.files.writer import valued_parameters
from catlearn.hypothesis.error_function import Definition, ErrorFunction

# How deeply boxes may be defined by other boxes, since equality recurses through the definitions.
# Blocks do not count.
MAX_DEFINITION_DEPTH = 50
MAX_WORK = 30_000_000  # wires and terms

_LEVELS = frozenset[Level](["plain", "two-way", "free"])
_NOISES = ("uniform", "normal")
_KEYS = ("category", "morphism", "values", "parts", "expressions", "arrays")


def read_morphism(contents: container.Contents) -> tuple[Morphism, tuple[Any, ...] | None]:
    """Return the morphism in a file, and the values of its parameters or None."""
    document = container.parse_document(contents.document)
    if "run" in document:
        raise InputError("it holds a run of training and no morphism. Open it with Run.load.")
    with checks.reading("its heading"):
        _, _, name, top, values, *tables = checks.record(document, "format", "version", *_KEYS)
        category = CATEGORIES[checks.one_of(name, CATEGORIES, "category")]
        parts, expressions, arrays = map(checks.row, tables)
    reader = DocumentReader(contents, expressions, arrays)
    for position, entry in enumerate(parts):
        with checks.reading(f"part {position}"):
            reader.add_part(entry)
    with checks.reading("the morphism"):
        wiring = reader.diagram(top, _level_of_category(category))
        if wiring.n_params and not category._has_parameters:
            raise InputError("a lens has parameters.")
        if not category._has_one_way_wires:
            _refuse_one_way_wires(wiring.source_types + wiring.target_types)
    with checks.reading("the parameters' values"):
        params = None if values is None else reader.values(wiring, checks.row(values))
    return category._from_wiring(wiring), params


class _Part(NamedTuple):
    """An entry of the table `parts`, with what is needed to check the entries that use it."""

    content: Box | Wiring
    levels: frozenset[Level]  # those at which it may be used
    n_boxes: int  # with every block and definition opened
    definition_depth: int


@final
class DocumentReader:
    """Holds the tables of a document as they are read. Codecs look positions up in it.

    Expressions and arrays are read at once. Boxes and diagrams are read in order, by `add_part`.
    """

    def __init__(self, contents: container.Contents, expressions: Json, arrays: Json) -> None:
        members = dict(contents.members)
        self.budget = Budget(len(contents.document), MAX_WORK)
        self._array_bytes = Budget(len(contents.document) + sum(map(len, members.values())))
        self.expressions = ExpressionReader(expressions, self.budget)
        self.error_functions: dict[Definition, ErrorFunction] = {}  # so that each is made once
        self._arrays: list[Array] = []
        for position, entry in enumerate(arrays):
            with checks.reading(f"array {position}"):
                self._arrays.append(read_array(entry, self.expressions, members))
        self._parts: list[_Part] = []
        self._used: list[_Part] = []  # the parts that the entry being read refers to

    def add_part(self, entry: Json) -> None:
        """Read the next entry of the table `parts`, which is a box or a diagram."""
        if type(entry) is not dict:
            raise checks.unexpected("an object", entry)
        self._used = []
        is_diagram = entry.get("kind") == "diagram"
        content = self._read_diagram(entry) if is_diagram else self._read_box(entry)
        self._parts.append(_make_part(content, self._used))

    def diagram(self, position: Json, level: Level | None) -> Wiring:
        """Return the diagram at `position`, whose boxes must be of `level` unless that is None."""
        part = self._use(position)
        wiring = part.content
        fits_level = level is None or level in part.levels
        if not isinstance(wiring, Wiring) or not fits_level:
            wanted = "diagram" if level is None else f"{level} diagram"
            raise InputError(f"part {position} is not a {wanted}.")
        self.budget.spend(len(wiring.types) + len(wiring.steps))
        if level == "plain":
            _refuse_one_way_wires(wiring.types)
        return wiring

    def box(self, position: Json) -> Box:
        """Return the box at `position`."""
        box = self._use(position).content
        if not isinstance(box, Box):
            raise InputError(f"part {position} is not a box.")
        self.budget.spend(len(box.sources) + len(box.targets) + len(box.name) // 100)
        return box

    def array(self, position: Json) -> Array:
        """Return the array at `position`, which is shared with its other uses."""
        array = checks.earlier_entry(position, self._arrays, "array")
        self._array_bytes.spend(array.nbytes)
        return array

    def values(self, wiring: Wiring, positions: list[Json]) -> tuple[Any, ...]:
        """Return the arrays at `positions` as values for the parameters of `wiring`."""
        arrays = read_params(
            valued_parameters(wiring), [self.array(position) for position in positions]
        )
        # A float64 scalar becomes a Python float, and any other scalar keeps its own type.
        return tuple(
            array.item() if array.shape == () and array.dtype == np.float64 else array.copy()[()]
            for array in arrays
        )

    def _use(self, position: Json) -> _Part:
        """Return the part at `position`, and note that the entry being read refers to it."""
        self._used.append(checks.earlier_entry(position, self._parts, "part"))
        return self._used[-1]

    def _read_box(self, entry: Json) -> Box:
        kind = KINDS[checks.one_of(entry.get("kind"), KINDS, "kind of box")]
        fields = kinds.fields_of(entry["kind"])
        keys = [key for key, field in fields.items() if key in entry or not field.optional]
        checks.record(entry, "kind", *keys)
        values = {fields[key].name: fields[key].codec.read(self, entry[key]) for key in keys}
        for name in set(kind.fields) - values.keys():
            values[name] = kinds.implied_value(kind, name, values)
        box = kind(**values)
        kinds.check_box(box)
        for wire in {*box.sources, *box.targets}:
            checks.check_shape(wire.shape)
        return box

    def _read_diagram(self, entry: Json) -> Wiring:
        keys = "parameters", "inputs", "steps", "outputs", "names"
        _, *lists = checks.record({"names": [[], []]} | entry, "kind", *keys)
        declared, inputs, given_steps, outputs, names = map(checks.row, lists)
        given_input_names, given_output_names = checks.row(names, 2)
        input_names = _read_port_names(given_input_names, len(inputs))
        output_names = _read_port_names(given_output_names, len(outputs))
        parameters = list(map(self._read_parameter, declared))
        types = [wire for wire, _ in parameters] + [WIRE.read(self, wire) for wire in inputs]
        steps: list[Step] = []
        used: set[int] = set()

        def consume(wires: list[Json]) -> tuple[int, ...]:
            for wire in wires:
                checks.earlier_entry(wire, types, "wire")
                if wire in used:
                    raise InputError(f"wire {wire} is used twice.")
                used.add(wire)
            return tuple(wires)

        for step in given_steps:
            box = self.box(step[0] if checks.row(step) else None)
            sources = consume(step[1:])
            if tuple(map(types.__getitem__, sources)) != box.sources:
                raise InputError(f"step {len(steps)} gives {box.name[:40]!r} the wrong wires.")
            add_step(steps, types, box, sources)
        ends = consume(outputs)
        if len(used) != len(types):
            raise InputError("a wire leads nowhere.")
        named = tuple(parameter for _, parameter in parameters)
        return Wiring(
            tuple(types), named, len(inputs), tuple(steps), ends, input_names, output_names
        )

    def _read_parameter(self, entry: Json) -> tuple[Wire, Parameter]:
        name, wire, start = checks.record(entry, "name", "wire", "start")
        if start is not None:
            noise, spread, centre = checks.row(start, 3)
            start = Start(
                checks.one_of(noise, _NOISES, "noise"),
                read_size(self, spread),
                checks.number(centre),
            )
        return WIRE.read(self, wire), Parameter(checks.text(name), start)


def _make_part(content: Box | Wiring, used: list[_Part]) -> _Part:
    """Measure and check a box or diagram that was built from the parts `used`."""
    n_boxes = sum(part.n_boxes for part in used)
    depth = max((part.definition_depth for part in used), default=0)
    levels = _LEVELS.intersection(*(part.levels for part in used))
    if isinstance(content, Box) and type(content) is not Block:
        levels = _levels_of_box(content)
        depth += 1
    wires = content.sources + content.targets if isinstance(content, Box) else content.types
    if isinstance(content, Box) and "two-way" not in levels:
        _refuse_one_way_wires(wires)
    if any(wire.is_dual for wire in wires):
        levels &= {"free"}
    if not levels:
        raise InputError("boxes of different categories are mixed.")
    if n_boxes > MAX_BOXES or depth > MAX_DEFINITION_DEPTH:
        raise LimitError(
            f"a diagram opens to at most {MAX_BOXES:,} boxes, with definitions nested "
            f"{MAX_DEFINITION_DEPTH} deep."
        )
    return _Part(content, levels, max(n_boxes, 1), depth)


def _read_port_names(names: Json, count: int) -> tuple[str, ...]:
    """Read a list that is empty or has a name for each of `count` ports."""
    return tuple(map(checks.text, checks.row(names, count if names else 0)))


def _levels_of_box(box: Box) -> frozenset[Level]:
    if isinstance(box, TwoWayBox):
        return frozenset(["two-way"])
    if type(box) is Copy:
        return frozenset(["plain", "free"])
    return frozenset(["free" if generator_of(box) or isinstance(box, STRUCTURE) else "plain"])


def _level_of_category(category: Any) -> Level:
    if category._is_two_way:
        return "two-way"
    return "plain" if category._has_meaning else "free"


def _refuse_one_way_wires(wires: Wires) -> None:
    if any(wire.flow != "both" for wire in wires):
        raise InputError("a wire is one-way, and only those of lenses may be.")
