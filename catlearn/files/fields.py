"""The types of a box's fields, each with its way into JSON and its checked way back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box, Count, WireCount
from catlearn.diagram.dims import Dim, DimRange, Length, as_length, is_fixed, make_range
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.two_way import PlainWiring, TwoWayWiring
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, read_text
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
_DIRECTIONS = ("forward", "backward")


# The DocumentWriter and DocumentReader that call a codec, and hold the tables that it refers to.
Writer: TypeAlias = Any
Reader: TypeAlias = Any


class Codec(NamedTuple):
    write: Callable[[Writer, Any], Json]
    read: Callable[[Reader, Json], Any]


def codec_of(annotation: Any) -> Codec:
    """The codec of a constructor's argument, from its type."""
    if annotation in _CODECS:
        return _CODECS[annotation]
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return _as_it_is(lambda value: checks.one_of(value, args, "choice for this field"))
    if origin in (Union, UnionType) and NoneType in args:
        return codec_of(args[0])  # None is a default, which the box fills in
    if origin in (tuple, Sequence):
        item = codec_of(args[0])
        return Codec(
            lambda writer, values: [item.write(writer, value) for value in values],
            lambda reader, values: tuple(item.read(reader, value) for value in checks.row(values)),
        )
    raise TypeError(f"The file format has no codec for a field of type {annotation}.")


def _diagram(level: Level | None) -> Codec:
    return Codec(
        lambda writer, wiring: writer.diagram(wiring),
        lambda reader, position: reader.diagram(position, level),
    )


def _as_it_is(check: Callable[[Json], Any]) -> Codec:
    return Codec(lambda _, value: value, lambda _, value: check(value))


def write_sized(writer: Writer, length: Length) -> Json:
    return length if is_fixed(length) else {"expression": writer.expressions.add(length)}


def _read_length(reader: Reader, value: Json, least: int = 0) -> Length:
    if type(value) is not dict:
        return checks.integer(value, least)
    return as_length(read_sized(reader, value), "a length", least)


def read_sized(reader: Reader, value: Json) -> Any:
    """A number, or a formula in dims."""
    if type(value) is not dict:
        return value if type(value) is int else checks.number(value)
    expr = reader.expressions.take(*checks.record(value, "expression"))
    if not expr.free_symbols or expr.free_symbols != expr.atoms(Dim) or is_longer(expr, 200):
        raise InputError("a size is not a short formula in dims.")
    return expr.doit()


def _write_shape(writer: Writer, shape: Shape) -> Json:
    return [write_sized(writer, length) for length in shape]


def _read_shape(reader: Reader, value: Json) -> Shape:
    return checks.checked_shape(tuple(_read_length(reader, each) for each in checks.row(value)))


def _write_wire(writer: Writer, wire: Wire) -> Json:
    one_way = [] if wire.flow == "both" else [wire.flow]
    detail = wire.name if wire.kind == "abstract" else _write_shape(writer, wire.shape)
    return [wire.kind, detail, *one_way]


def _read_wire(reader: Reader, value: Json) -> Wire:
    kind, detail, *one_way = checks.row(value, 2 if len(checks.row(value)) < 3 else 3)
    flow: Any = checks.one_of(one_way[0], _DIRECTIONS, "direction") if one_way else "both"
    if checks.one_of(kind, WIRE_KINDS, "kind of wire") == "abstract":
        return Wire(kind, (), read_text(checks.text(detail), "the name of a wire"), flow)
    return Wire(kind, _read_shape(reader, detail), "", flow)


def _write_positions(writer: Writer, part: Positions) -> Json:
    if isinstance(part, range | DimRange):
        return _write_shape(writer, (part.start, part.stop, part.step))
    return write_sized(writer, part)


def _read_positions(reader: Reader, value: Json) -> Positions:
    if type(value) is not list:
        return _read_length(reader, value)
    *ends, step = checks.row(value, 3)
    start, stop = (_read_length(reader, end, -checks.MAX_ENTRIES) for end in ends)
    return make_range(start, stop, checks.integer(step, -checks.MAX_ENTRIES))


def _read_repeats(reader: Reader, value: Json) -> int:
    reader.allowance.spend(checks.integer(value))
    return value


def _letters(value: Json) -> str:
    if len(checks.text(value)) > checks.MAX_AXES:
        raise checks.unexpected("a letter for each axis", value)
    return value


def _write_error(writer: Writer, error: ErrorFunction) -> Json:
    stated, add, ends = error._definition, writer.expressions.add, error._label_range
    return {
        "name": stated.name,
        "value": add(stated.value),
        "inverse": None if stated.inverse is None else add(stated.inverse),
        "domain": add(stated.domain),
        "arbitrary": stated.arbitrary,
        "targets": ends and [end if math.isfinite(end) else None for end in ends],
    }


def _read_error(reader: Reader, entry: Json) -> ErrorFunction:
    """The hypothesis of L, and a stated inverse, are checked when the error is first used."""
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
    if stated not in reader.errors:
        reader.errors[stated] = error = ErrorFunction._of(stated)
        if targets is not None:
            ends = zip(checks.row(targets, 2), (-math.inf, math.inf), strict=True)
            low, high = (open_end if end is None else checks.number(end) for end, open_end in ends)
            error._label_range = low, high
    return reader.errors[stated]


def _write_as_written(writer: Writer, call: AsWritten) -> Json:
    return [call.name, *(write_sized(writer, operand) for operand in call.operands)]


def _read_as_written(reader: Reader, value: Json) -> AsWritten:
    name, *operands = checks.row(value)
    checks.row(operands, OPERATIONS[checks.one_of(name, OPERATIONS, "operation")].arity)
    return AsWritten(name, tuple(x if x is None else read_sized(reader, x) for x in operands))


def _expression(arguments: int) -> Codec:
    return Codec(
        lambda writer, expr: writer.expressions.add(expr),
        lambda reader, position: reader.expressions.take(position, arguments),
    )


WIRE = Codec(_write_wire, _read_wire)

_CODECS: dict[Any, Codec] = {
    str: _as_it_is(checks.text),
    bool: _as_it_is(checks.flag),
    int: _as_it_is(lambda value: checks.integer(value, -checks.MAX_ENTRIES)),
    Positions: Codec(_write_positions, _read_positions),
    Steps: Codec(write_sized, _read_length),
    Count: _as_it_is(checks.integer),
    WireCount: Codec(lambda _, count: count, _read_repeats),
    Shape: Codec(_write_shape, _read_shape),
    Letters: _as_it_is(_letters),
    Assumption: _as_it_is(lambda value: checks.one_of(value, ASSUMPTIONS, "assumption")),
    Wire: WIRE,
    AsWritten: Codec(_write_as_written, _read_as_written),
    sp.Expr: _expression(0),
    InSlots: _expression(checks.MAX_ENTRIES),
    ErrorFunction: Codec(_write_error, _read_error),
    Wiring: _diagram(None),
    PlainWiring: _diagram("plain"),
    TwoWayWiring: _diagram("two-way"),
    Box: Codec(lambda writer, box: writer.box(box), lambda reader, at: reader.box(at)),
    Array: Codec(lambda writer, array: writer.array(array), lambda reader, at: reader.array(at)),
}
