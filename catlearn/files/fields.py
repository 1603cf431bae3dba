"""Codecs: for each type of field, how a value is written as JSON and how it is read and checked.

A box's field gets its codec from its type annotation, through `codec_of`. The fields of a run are
all stored by `TAGGED`, whose JSON says what type the value has.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_array
from catlearn.diagram.boxes import Box, Count, WireCount
from catlearn.diagram.dims import Dim, DimRange, Length, as_length, is_fixed, make_range
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.two_way import PlainWiring, TwoWayWiring
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, read_text, short_repr
from catlearn.files import checks
from catlearn.files.checks import Json
from catlearn.files.vocabulary import ASSUMPTIONS
from catlearn.hypothesis.error_function import Definition, ErrorFunction
from catlearn.notation.printers import is_longer
from catlearn.primitives.formula import Assumption, InSlots
from catlearn.primitives.indexing import Positions
from catlearn.primitives.linear import Letters
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.expression import AsWritten
from catlearn.primitives.scan import Steps

# Whether a box belongs in a plain diagram, or in one of learners or lenses.
Level = Literal["plain", "two-way", "free"]

WIRE_KINDS = ("real", "integer", "bit", "abstract")
_DIRECTIONS = ("forward", "backward", "dual")
_CONTAINERS = {"tuple": tuple, "list": list, "dict": dict}
_MAX_NESTING = 50  # of containers in a tagged value


# The DocumentWriter and DocumentReader that call a codec, and hold the tables that it refers to.
Writer: TypeAlias = Any
Reader: TypeAlias = Any


class Codec(NamedTuple):
    """How one type is stored. `read` raises an exception if the JSON is not of that type."""

    write: Callable[[Writer, Any], Json]
    read: Callable[[Reader, Json], Any]

    def restrict(self, wanted: str, accepts: Callable[[Any], bool]) -> Codec:
        """Return a codec that reads only values that pass `accepts`, which `wanted` describes."""

        def read(reader: Reader, stored: Json) -> Any:
            value = self.read(reader, stored)
            if not accepts(value):
                raise checks.unexpected(wanted, stored)
            return value

        return Codec(self.write, read)


def codec_of(annotation: Any) -> Codec:
    """Return the codec for a constructor's argument with this type annotation."""
    if annotation in _CODECS:
        return _CODECS[annotation]
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return _plain_codec(lambda value: checks.one_of(value, args, "choice for this field"))
    if origin in (Union, UnionType) and NoneType in args:
        return codec_of(args[0])  # None is a default, which the box fills in
    if origin in (tuple, Sequence):
        item = codec_of(args[0])
        return Codec(
            lambda writer, values: [item.write(writer, value) for value in values],
            lambda reader, values: tuple(item.read(reader, value) for value in checks.row(values)),
        )
    raise TypeError(f"The file format has no codec for a field of type {annotation}.")


def _diagram_codec(level: Level | None) -> Codec:
    """Return the codec of a wiring whose boxes are of this `level`, or of any if that is None."""
    return Codec(
        lambda writer, wiring: writer.diagram(wiring),
        lambda reader, position: reader.diagram(position, level),
    )


def _plain_codec(check: Callable[[Json], Any]) -> Codec:
    """Return the codec of a value that is JSON already, and that must pass `check` when read."""
    return Codec(lambda _, value: value, lambda _, value: check(value))


def write_size(writer: Writer, length: Length) -> Json:
    """Write a number as it is, and a formula in dims as a reference to an expression."""
    return length if is_fixed(length) else {"expression": writer.expressions.add(length)}


def _read_length(reader: Reader, value: Json, least: int = 0) -> Length:
    if type(value) is not dict:
        return checks.integer(value, least)
    return as_length(read_size(reader, value), "a length", least)


def read_size(reader: Reader, value: Json) -> Any:
    """Read a number, or a formula in dims."""
    if type(value) is not dict:
        return value if type(value) is int else checks.number(value)
    expr = reader.expressions.take(*checks.record(value, "expression"))
    if not expr.free_symbols or expr.free_symbols != expr.atoms(Dim) or is_longer(expr, 200):
        raise InputError("a size is not a short formula in dims.")
    return expr.doit()


def _write_shape(writer: Writer, shape: Shape) -> Json:
    return [write_size(writer, length) for length in shape]


def _read_shape(reader: Reader, value: Json) -> Shape:
    return checks.check_shape(tuple(_read_length(reader, each) for each in checks.row(value)))


def _write_wire(writer: Writer, wire: Wire) -> Json:
    one_way: list[str] = [] if wire.flow == "both" else [wire.flow]
    if wire.is_dual:
        one_way.append("dual")
    detail = wire.name if wire.kind == "abstract" else _write_shape(writer, wire.shape)
    return [wire.kind, detail, *one_way]


def _read_wire(reader: Reader, value: Json) -> Wire:
    has_direction = len(checks.row(value)) >= 3
    kind, detail, *one_way = checks.row(value, 3 if has_direction else 2)
    flow: Any = checks.one_of(one_way[0], _DIRECTIONS, "direction") if one_way else "both"
    if flow == "dual":
        return _read_wire(reader, [kind, detail]).dual
    if checks.one_of(kind, WIRE_KINDS, "kind of wire") == "abstract":
        return Wire(kind, (), read_text(checks.text(detail), "the name of a wire"), flow)
    return Wire(kind, _read_shape(reader, detail), "", flow)


def _write_positions(writer: Writer, part: Positions) -> Json:
    """Write what a slice takes from one axis: a position, or ``[start, stop, step]``."""
    if isinstance(part, range | DimRange):
        return _write_shape(writer, (part.start, part.stop, part.step))
    return write_size(writer, part)


def _read_positions(reader: Reader, value: Json) -> Positions:
    if type(value) is not list:
        return _read_length(reader, value)
    *ends, step = checks.row(value, 3)
    start, stop = (_read_length(reader, end, -checks.MAX_ENTRIES) for end in ends)
    return make_range(start, stop, checks.integer(step, -checks.MAX_ENTRIES))


def _read_wire_count(reader: Reader, value: Json) -> int:
    """Read how many wires a box has, and charge the budget for them before they are made."""
    reader.budget.spend(checks.integer(value))
    return value


def _check_letters(value: Json) -> str:
    if len(checks.text(value)) > checks.MAX_AXES:
        raise checks.unexpected("a letter for each axis", value)
    return value


def _write_error(writer: Writer, error: ErrorFunction) -> Json:
    stated, add = error._definition, writer.expressions.add
    targets = None
    if error._label_range is not None:
        targets = [end if math.isfinite(end) else None for end in error._label_range]
    return {
        "name": stated.name,
        "value": add(stated.value),
        "inverse": None if stated.inverse is None else add(stated.inverse),
        "domain": add(stated.domain),
        "arbitrary": stated.arbitrary,
        "targets": targets,
    }


def _read_error(reader: Reader, entry: Json) -> ErrorFunction:
    """Read an error function. Equal definitions in one file give the same object.

    The hypothesis of L, and a stated inverse, are checked when the error is first used.
    """
    take = reader.expressions.take
    name, value, inverse, domain, arbitrary, targets = checks.record(
        entry, "name", "value", "inverse", "domain", "arbitrary", "targets"
    )
    stated = Definition(
        value=take(value, 2),
        inverse=None if inverse is None else take(inverse, 2),
        domain=take(domain, 0, "set"),
        name=checks.text(name),
        arbitrary=checks.flag(arbitrary),
    )
    if stated not in reader.error_functions:
        reader.error_functions[stated] = error = ErrorFunction._of(stated)
        if targets is not None:
            low, high = checks.row(targets, 2)
            error._label_range = (
                -math.inf if low is None else checks.number(low),
                math.inf if high is None else checks.number(high),
            )
    return reader.error_functions[stated]


def _write_as_written(writer: Writer, call: AsWritten) -> Json:
    return [call.name, *(write_size(writer, operand) for operand in call.operands)]


def _read_as_written(reader: Reader, value: Json) -> AsWritten:
    name, *operands = checks.row(value)
    operation = OPERATIONS[checks.one_of(name, OPERATIONS, "operation")]
    checks.row(operands, operation.arity)
    return AsWritten(name, tuple(x if x is None else read_size(reader, x) for x in operands))


def _expression_codec(arguments: int) -> Codec:
    """Return the codec of an expression that may mention this many `arguments` of its box."""
    return Codec(
        lambda writer, expr: writer.expressions.add(expr),
        lambda reader, position: reader.expressions.take(position, arguments),
    )


def _write_tagged(writer: Writer, value: Any) -> Json:
    """Write nested numbers and arrays. What JSON would not keep exactly is ``{tag: content}``."""
    if value is None or isinstance(value, str | bool):
        return value
    if type(value) is int:  # many readers of JSON round a long one
        return value if abs(value) < 2**53 else {"integer": hex(value)}
    if type(value) is float:
        return {"float": value.hex()}
    if type(value) is list and set(map(type, value)) == {float}:
        return {"floats": writer.append_array(np.array(value))}
    if isinstance(value, np.ndarray):
        return {"array": writer.append_array(value)}
    if isinstance(value, np.generic | sp.Expr):
        array = np.asarray(value) if isinstance(value, np.generic) else exact_array(value)
        return {"scalar": writer.append_array(array)}
    if type(value) in _CONTAINERS.values():
        items = value.items() if type(value) is dict else value
        return {type(value).__name__: [_write_tagged(writer, item) for item in items]}
    raise InputError(
        f"a file holds numbers and arrays in tuples, lists and dicts, and not {short_repr(value)}. "
        "Keep the parameters in one of those, or pickle the run."
    )


def _read_tagged(reader: Reader, value: Json, depth: int = 0) -> Any:
    if value is None or type(value) in (str, bool, int):
        return value
    if type(value) is not dict or len(value) != 1 or depth > _MAX_NESTING:
        raise checks.unexpected("a value", value)
    ((tag, content),) = value.items()
    if tag == "integer":
        return int(checks.text(content), 16)
    if tag == "float":
        return float.fromhex(content)
    if tag == "floats":
        return reader.array(content).tolist()
    if tag == "array":
        return reader.array(content).copy()
    if tag == "scalar":
        return reader.array(content).copy()[()]
    items = [_read_tagged(reader, item, depth + 1) for item in checks.row(content)]
    return _CONTAINERS[checks.one_of(tag, _CONTAINERS, "kind of value")](items)


WIRE = Codec(_write_wire, _read_wire)
TAGGED = Codec(_write_tagged, _read_tagged)

_CODECS: dict[Any, Codec] = {
    str: _plain_codec(checks.text),
    bool: _plain_codec(checks.flag),
    int: _plain_codec(lambda value: checks.integer(value, -checks.MAX_ENTRIES)),
    Positions: Codec(_write_positions, _read_positions),
    Steps: Codec(write_size, _read_length),
    Count: _plain_codec(checks.integer),
    WireCount: Codec(lambda _, count: count, _read_wire_count),
    Shape: Codec(_write_shape, _read_shape),
    Letters: _plain_codec(_check_letters),
    Assumption: _plain_codec(lambda value: checks.one_of(value, ASSUMPTIONS, "assumption")),
    Wire: WIRE,
    AsWritten: Codec(_write_as_written, _read_as_written),
    sp.Expr: _expression_codec(0),
    InSlots: _expression_codec(checks.MAX_ENTRIES),
    ErrorFunction: Codec(_write_error, _read_error),
    Wiring: _diagram_codec(None),
    PlainWiring: _diagram_codec("plain"),
    TwoWayWiring: _diagram_codec("two-way"),
    Box: Codec(lambda writer, box: writer.box(box), lambda reader, at: reader.box(at)),
    Array: Codec(lambda writer, array: writer.array(array), lambda reader, at: reader.array(at)),
}
