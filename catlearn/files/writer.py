"""Writing a morphism as tables of plain data, in which whatever occurs twice is written once."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import final

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError
from catlearn.files.arrays import compact, write_array
from catlearn.files.checks import Json
from catlearn.files.container import Contents, format_document
from catlearn.files.expressions import ExpressionWriter
from catlearn.files.fields import WIRE, write_size
from catlearn.files.kinds import fields_of, implied_value


def write_morphism(f: Diagram, params: Sequence[Array] | None, as_text: bool) -> Contents:
    """Return the contents of a file that holds `f`, and `params` unless they are None."""
    writer = DocumentWriter(as_text)
    # Inner diagrams go first, so that nothing recurses on how deeply blocks are nested.
    for wiring in f._wiring.nested():
        writer.diagram(wiring)
    values = None if params is None else [writer.append_array(value) for value in params]
    position = writer.diagram(f._wiring)
    return writer.finish(
        {"category": f._category, "morphism": position, "values": values, "parts": writer.parts}
    )


def valued_parameters(wiring: Wiring) -> Wiring:
    """Return the identity on those parameters of `wiring` that take a value.

    These are all but the one-way wires that only go backward. `read_params` checks a user's or a
    file's values against the result.
    """
    described = zip(wiring.param_types, wiring.parameters, strict=True)
    kept = [(wire.plain, each) for wire, each in described if wire.flow != "backward"]
    wires = Wiring.of_permutation(tuple(wire for wire, _ in kept), range(len(kept)))
    return wires.with_parameters(each for _, each in kept)


@final
class DocumentWriter:
    """Builds the tables of a document. The table `parts` holds both boxes and diagrams.

    `diagram`, `box` and `array` each return the position of their argument in its table, and add it
    first if it is not there.
    """

    def __init__(self, as_text: bool) -> None:
        self._members: dict[str, bytes] | None = None if as_text else {}
        self.expressions = ExpressionWriter()
        self.parts: list[Json] = []
        self._arrays: list[Json] = []
        self._by_identity: dict[int, int] = {}
        self._by_content: dict[object, int] = {}

    def diagram(self, wiring: Wiring) -> int:
        if id(wiring) not in self._by_identity:
            wires = [WIRE.write(self, wire) for wire in wiring.source_types]
            self._by_identity[id(wiring)] = self._add_part(
                {
                    "kind": "diagram",
                    "parameters": list(map(self._write_parameter, wiring.parameters, wires)),
                    "inputs": wires[wiring.n_params :],
                    "steps": [[self.box(box), *sources] for box, sources, _ in wiring.steps],
                    "outputs": wiring.outputs,
                    **_write_port_names(wiring),
                }
            )
        return self._by_identity[id(wiring)]

    def box(self, box: Box) -> int:
        if id(box) not in self._by_identity:
            self._by_identity[id(box)] = self._add_part(self._write_box(box))
        return self._by_identity[id(box)]

    def array(self, array: Array) -> int:
        """Add a constant. Equal ones share an entry, as layers often repeat a large mask."""
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._by_content:
            self._by_content[key] = self.append_array(array)
        return self._by_content[key]

    def append_array(self, array: Array) -> int:
        """Add an array as a new entry, even if an equal one is there, and return its position."""
        self._arrays.append(write_array(compact(array), self.expressions, self._members))
        return len(self._arrays) - 1

    def finish(self, body: dict[str, Json]) -> Contents:
        """Return the contents of a file that has the keys of `body`, then the shared tables."""
        tables = {"expressions": self.expressions.entries, "arrays": self._arrays}
        return Contents(format_document(body | tables), self._members or {})

    def _write_box(self, box: Box) -> Json:
        if box.kind is None:
            raise InputError(f"the format has no kind of box for {box}.")
        values = dict(zip(box.fields, box.arguments, strict=True))
        record = {"kind": box.kind}
        for key, (name, codec, optional) in fields_of(box.kind).items():
            if optional and values[name] == implied_value(type(box), name, values):
                continue
            record[key] = codec.write(self, values[name])
        return record

    def _add_part(self, entry: Json) -> int:
        position = self._by_content.setdefault(json.dumps(entry), len(self.parts))
        if position == len(self.parts):
            self.parts.append(entry)
        return position

    def _write_parameter(self, parameter: Parameter, wire: Json) -> Json:
        record = {"name": parameter.name, "wire": wire, "start": None}
        if (start := parameter.start) is not None:
            record["start"] = [start.noise, write_size(self, start.spread), float(start.centre)]
        return record


def _write_port_names(wiring: Wiring) -> dict[str, Json]:
    """Return the key `names` for an imported network, which is one whose outputs have names.

    A traced function names only its inputs, and those names are not saved.
    """
    if not wiring.output_names:
        return {}
    return {"names": [wiring.input_names or [""] * wiring.n_inputs, wiring.output_names]}
