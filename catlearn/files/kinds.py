"""A box as a record of its kind and its fields, which are the arguments of its constructor.

Boxes are built by their constructors, which check that the types fit. What a constructor takes on
trust from the library is checked here.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from catlearn._pickles import released_randomness, released_tag
from catlearn.data.arrays import exact_number
from catlearn.diagram.boxes import KINDS, Box
from catlearn.diagram.generators import Dagger, Generator
from catlearn.diagram.objects import backward_types, forward_types
from catlearn.diagram.two_way import ExplicitBox
from catlearn.errors import InputError
from catlearn.files.fields import Codec, codec_of
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.formula import Formula, used_slots
from catlearn.primitives.linear import Constant
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.expression import AsWritten
from catlearn.primitives.scalar.symbols import slot

# The format's names for fields, where they differ from the code's.
_KEYS = {
    "exprs": "outputs",
    "n_params": "parameters",
    "original": "of",
    "port_names": "ports",
    "role": "look",
    "value": "array",
}


class Field(NamedTuple):
    """An argument of a box's constructor.

    A keyword-only one is `optional`: it is written only if it differs from its `implied_value`.
    """

    name: str
    codec: Codec
    optional: bool


@cache
def fields_of(kind_name: str) -> dict[str, Field]:
    """Return the fields of a kind of box, by the key that each has in a file."""
    kind = KINDS[kind_name]
    types = typing.get_type_hints(kind.__init__, include_extras=True)
    parameters = inspect.signature(kind.__init__).parameters
    return {
        _KEYS.get(name, name): Field(
            name, codec_of(types[name]), parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        )
        for name in kind.fields
    }


def implied_value(kind: type[Box], name: str, others: dict[str, Any]) -> Any:
    """Return the value of an optional field that a record leaves out, given the `others`.

    This is the constructor's default, except for two fields that older files implied by names.
    """
    if kind is Formula and name == "tag":
        return released_tag(others["name"], others["port_names"])
    if kind is Arbitrary and name == "random":
        return released_randomness(others["tag"])
    return inspect.signature(kind.__init__).parameters[name].default


def check_box(box: Box) -> None:
    """Raise `InputError` if a box that was read breaks a rule that its constructor assumes."""
    if box.n_params > len(box.sources):
        raise InputError("the box has more parameters than sources.")
    if type(box) in _CHECKS:
        _CHECKS[type(box)](box)


def _check_formula(box: Formula) -> None:
    count = len(box.sources)
    if any(position >= count for expr in box.exprs for position in used_slots(expr)):
        raise InputError(f"a formula mentions more arguments than the box's {count}.")
    if len(box.domains) not in (0, count) or len(box.port_names) not in (0, count):
        raise InputError("domains and port names need one entry for each source, or none.")
    if box.written is not None and not _matches_formula(box.written, box):
        raise InputError("a formula is not the one that it is written as.")


def _matches_formula(written: AsWritten, box: Formula) -> bool:
    """Whether the operation that computes `box` in floats is the one that proofs are about."""
    slots = map(slot, range(len(box.sources) + len(written.operands)))
    terms = [next(slots) if x is None else exact_number(x) for x in written.operands]
    fits = written.operands.count(None) == len(box.sources) and len(box.exprs) == 1
    return fits and OPERATIONS[written.name].formula(*terms) == box.exprs[0]


def _check_constant(box: Constant) -> None:
    value, wire = box.value, box.wire
    if value.dtype == object:
        fits = all(
            isinstance(x, sp.Expr) and (wire.kind == "real" or x.is_integer) for x in value.flat
        )
    else:
        fits = wire.kind == "real" or value.dtype.kind != "f"
    if not fits or value.shape != wire.shape or wire.kind == "abstract":
        raise InputError(f"the constant does not fit the wire {wire}.")


def _check_explicit(box: ExplicitBox) -> None:
    given, arriving = forward_types(box.sources), backward_types(box.targets)
    wanted = [(given, forward_types(box.targets)), (given + arriving, backward_types(box.sources))]
    if [(each.source_types, each.target_types) for each in box.maps] != wanted:
        raise InputError("the two maps do not fit the box's wires.")


def _check_generator(box: Generator) -> None:
    if box.shape in ("over", "under") and (len(box.sources) - box.n_params, len(box.targets)) != (
        2,
        2,
    ):
        raise InputError("a braid needs two wires on each side.")


def _check_dagger(box: Dagger) -> None:
    if type(box.original) is not Generator or box.original.n_params:
        raise InputError("a dagger is not that of a generator without parameters.")


_CHECKS: dict[type[Box], Callable[[Any], None]] = {
    Generator: _check_generator,
    Dagger: _check_dagger,
    Formula: _check_formula,
    Constant: _check_constant,
    ExplicitBox: _check_explicit,
}
