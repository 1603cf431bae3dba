"""A morphism as tables of plain data, in which whatever occurs twice is written once."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import final

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError
from catlearn.files.arrays import array_record, compact
from catlearn.files.checks import Json
from catlearn.files.container import Contents, rendered
from catlearn.files.expressions import ExpressionWriter
from catlearn.files.fields import WIRE, write_sized
from catlearn.files.kinds import fields_of, implied

_SINCE_VERSION_3 = ("assumes", "random")  # optional fields


def write_document(f: Diagram, params: Sequence[Array] | None, *, as_text: bool) -> Contents:
    writer = DocumentWriter(None if as_text else {})
    # Inner diagrams go first, so that nothing recurses on how deeply blocks are nested.
    for wiring in f._wiring.nested():
        position = writer.diagram(wiring)
    values = None if params is None else [writer.parameter(value) for value in params]
    document = {
        "format": "catlearn",
        "version": max(writer.version, writer.expressions.version, 1 if f._has_meaning else 2),
        "category": f._category,
        "morphism": position,
        "values": values,
        "parts": writer.parts,
        "expressions": writer.expressions.entries,
        "arrays": writer.arrays,
    }
    return Contents(rendered(document), writer.members or {})


def with_values(wiring: Wiring) -> Wiring:
    """The parameter wires that take a value: all but those along which something only returns."""
    described = zip(wiring.param_types, wiring.parameters, strict=True)
    kept = [(wire.plain, each) for wire, each in described if wire.flow != "backward"]
    wires = Wiring.of_permutation(tuple(wire for wire, _ in kept), range(len(kept)))
    return wires.with_parameters(each for _, each in kept)


@final
class DocumentWriter:
    """Each method adds something to its table, and returns its position there."""

    def __init__(self, members: dict[str, bytes] | None) -> None:
        self.members = members
        self.version = 1  # the oldest that can hold what has been added
        self.expressions = ExpressionWriter()
        self.parts: list[Json] = []
        self.arrays: list[Json] = []
        self._by_identity: dict[int, int] = {}
        self._by_content: dict[object, int] = {}

    def diagram(self, wiring: Wiring) -> int:
        if id(wiring) not in self._by_identity:
            wires = [WIRE.write(self, wire) for wire in wiring.source_types]
            self._by_identity[id(wiring)] = self._part(
                {
                    "kind": "diagram",
                    "parameters": list(map(self._declared, wiring.parameters, wires)),
                    "inputs": wires[wiring.n_params :],
                    "steps": [[self.box(box), *sources] for box, sources, _ in wiring.steps],
                    "outputs": wiring.outputs,
                    **self._port_names(wiring),
                }
            )
        return self._by_identity[id(wiring)]

    def box(self, box: Box) -> int:
        if id(box) not in self._by_identity:
            self._by_identity[id(box)] = self._part(self._record(box))
        return self._by_identity[id(box)]

    def array(self, array: Array) -> int:
        """A constant. Layers often repeat a large one, such as a mask."""
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._by_content:
            self._by_content[key] = self.parameter(array)
        return self._by_content[key]

    def parameter(self, array: Array) -> int:
        self.arrays.append(array_record(compact(array), self.expressions, self.members))
        return len(self.arrays) - 1

    def _port_names(self, wiring: Wiring) -> Json:
        """Those of an imported network. A traced function's are not worth a newer version."""
        if not wiring.output_names:
            return {}
        self.version = max(self.version, 2)
        return {"names": [wiring.input_names or [""] * wiring.n_inputs, wiring.output_names]}

    def _record(self, box: Box) -> Json:
        if box.kind is None:
            raise InputError(f"the format has no kind of box for {box}.")
        self.version = max(self.version, box.since)
        record, values = {"kind": box.kind}, dict(zip(box.fields, box.arguments, strict=True))
        for key, (name, codec, optional) in fields_of(box.kind).items():
            if optional:
                if values[name] == implied(type(box), name, values):
                    continue
                self.version = max(self.version, 3 if name in _SINCE_VERSION_3 else 2)
            record[key] = codec.write(self, values[name])
        return record

    def _part(self, entry: Json) -> int:
        position = self._by_content.setdefault(json.dumps(entry), len(self.parts))
        if position == len(self.parts):
            self.parts.append(entry)
        return position

    def _declared(self, parameter: Parameter, wire: Json) -> Json:
        start = parameter.start
        drawn = start and [start.noise, write_sized(self, start.spread), float(start.centre)]
        return {"name": parameter.name, "wire": wire, "start": drawn}
