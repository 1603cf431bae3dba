"""Making a `Counterexample`, which a user can read and pass back to the two sides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, map_entries
from catlearn.data.values import unwrap_single
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Wire
from catlearn.errors import pluralise, shorten
from catlearn.notation.names import Alphabet
from catlearn.primitives.shuffle import Shuffle
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.points import StandIn
from catlearn.proof.refute.confirmation import Certain, Difference
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import Counterexample

_NOUNS = {"implement": "the output ", "update": "the update ", "request": "the request "}
_FILLED = " in every entry"
_MOST_SHOWN = 16  # entries of an array that is written as a list
_LONGEST_ARRAY = 80  # characters
_MOST_EXACT = 400  # entries of an array that is converted to rationals


def build_counterexample(naming: Naming, found: Difference) -> Counterexample:
    """Return the point where `found` was seen, in the form that the morphisms' methods take."""
    claim, names, suspect = naming.claim, naming.names, found.suspect
    arrays = list(map(_to_rationals, suspect.sources))
    sources = list(map(_broadcast_to_wire, arrays, claim.source_types))
    constants = {symbol: sp.Rational(value) for symbol, value in suspect.constants.items()}
    functions: dict[str, sp.Lambda] = {}
    for (_, name, _), stand_in in found.functions.items():
        while name in functions:
            name += "'"
        functions[name] = _to_lambda(stand_in)
    method, _, wiring = claim.maps[0][suspect.map]

    clauses = []
    if choices := _format_choices(claim, functions):
        clauses.append(f"with {', '.join(choices)}")
    values = _format_sources(names.sources[: wiring.n_sources], arrays, claim.source_types)
    alphabet = Alphabet(names.sources)
    values += [f"{alphabet(x.name, x)} = {value}" for x, value in constants.items()]
    if values:
        clauses.append(f"at {', '.join(values)}")
    wire, *index = suspect.position
    open_axes = claim.output_types(suspect.map)[wire].shape[len(index) :]
    subject = _NOUNS.get(method, "") + naming.output(suspect.map, suspect.position)
    if open_axes:
        subject = f"each entry of {subject}"
    left, right = found.values
    text = ", ".join([*clauses, f"{subject} is {naming.both(*map(_mark_rounded, found.values))}."])

    n_params, n_inputs = len(names.params), len(names.inputs)
    return Counterexample(
        description=text[0].upper() + text[1:],
        map=method,
        params=tuple(sources[:n_params]),
        inputs=unwrap_single(tuple(sources[n_params : n_params + n_inputs])),
        targets=unwrap_single(tuple(sources[n_params + n_inputs :])),
        constants=constants,
        functions=functions,
        position=suspect.position + (0,) * len(open_axes),
        lhs=left.number,
        rhs=right.number,
        rhs_params=tuple(map(_broadcast_to_wire, found.right_params, claim.params[1])),
    )


def _mark_rounded(value: Certain) -> str:
    """Return the text of a value, with ≈ if it is a decimal that leaves out digits."""
    is_rounded = value.number.is_Float and value.text[0] in "-0123456789"
    return f"≈{value.text}" if is_rounded else value.text


def _format_choices(claim: Statement, functions: Mapping[str, sp.Lambda]) -> list[str]:
    """Return the definition that was chosen for each arbitrary function and permutation."""
    choices = []
    for name, f in functions.items():
        xs = _arguments(len(f.variables))  # sympy gives the identity a dummy variable of its own
        choices.append(f"{name}({', '.join(map(str, xs))}) = {shorten(str(f(*xs)), 80)}")
    boxes = (step.box for wiring in claim.wirings for step in wiring.flat.steps)
    shuffles = (box for box in boxes if type(box) is Shuffle)
    choices += dict.fromkeys(f"{box.name} = {_format_array(box.example)}" for box in shuffles)
    return choices


def add_sizes(example: Counterexample, sizes: Mapping[Dim, int]) -> Counterexample:
    """Return `example` with the sizes of the dims at which it was found."""
    listed = ", ".join(f"{dim} = {size}" for dim, size in sizes.items())
    return replace(
        example,
        description=f"For {listed}: {example.description[0].lower()}{example.description[1:]}",
        sizes={dim.name: size for dim, size in sizes.items()},
    )


def _to_rationals(array: Array) -> Array:
    """Return an array as exact rationals. A large one stays in floats, which are exact too."""
    if array.dtype != object and array.size > _MOST_EXACT:
        return array
    return map_entries(sp.Rational, array)


def _arguments(count: int) -> tuple[sp.Symbol, ...]:
    """Return the variables x1, x2, ... of a function that stands in for an arbitrary one."""
    return tuple(sp.symbols(f"x1:{count + 1}", real=True))


def _to_lambda(stand_in: StandIn) -> sp.Lambda:
    """Return the polynomial that stood in for an arbitrary function, as a sympy `Lambda`."""
    linear, weight, inner, shift, degree = stand_in
    xs = _arguments(len(linear))
    straight, curved = (sum(map(sp.Mul, row, xs)) for row in (linear, inner))
    return sp.Lambda(xs, straight + sp.Rational(weight) * sp.S(curved + shift) ** degree)


def _broadcast_to_wire(array: Array, wire: Wire) -> Any:
    """Return a source in its wire's shape, where one entry may stand for all, without copying."""
    return array[()] if array.shape == wire.shape else np.broadcast_to(array, wire.shape)


def _format_sources(
    names: Sequence[str], arrays: Sequence[Array], wires: Sequence[Wire]
) -> list[str]:
    """Return "name = value" for the sources. Neighbours that are filled alike share one clause."""
    texts = map(_format_value, arrays, wires)
    clauses = []
    for text, group in groupby(zip(names, texts, strict=False), key=itemgetter(1)):
        own = [name for name, _ in group]
        if text.endswith(_FILLED) and len(own) > 3:
            clauses.append(f"{own[0]} = … = {own[-1]} = {text}")
        else:
            clauses += [f"{name} = {text}" for name in own]
    most = 12 if max(map(len, clauses), default=0) < 30 else 5
    if len(clauses) > most:
        more = pluralise(len(clauses) - most + 2, "more value")
        clauses = [*clauses[: most - 3], f"({more})", clauses[-1]]
    return clauses


def _format_value(array: Array, wire: Wire) -> str:
    """Return the value of one source. Of a large array, only its shape and its start are shown."""
    if wire.size > 2 and (array == array.flat[0]).all():
        return f"{sp.Rational(array.flat[0])}{_FILLED}"
    whole = np.broadcast_to(array, wire.shape)
    if wire.size <= _MOST_SHOWN:
        return _format_array(whole)
    start = ", ".join(map(_format_entry, whole.flat[:2]))
    return f"[{start}, …] ({'×'.join(map(str, wire.shape))} entries)"


def _format_array(array: Array) -> str:
    """Return an array as a short list. Only the entries that can be shown are converted."""
    corner = np.asarray(array)
    for axis, length in enumerate(corner.shape):
        most = 30 if axis == corner.ndim - 1 else 3 + 30 // max(corner.shape[-1], 1)
        corner = corner.take(range(min(length, most)), axis)
    text = str(map_entries(sp.Rational, corner).tolist())
    if len(text) <= _LONGEST_ARRAY or ", " not in text:
        return text
    # The cut is after a whole entry, since the start of a number is another number.
    start = text[: max(text.rfind(", ", 0, _LONGEST_ARRAY), text.find(", "))]
    return f"{start}, …{']' * (start.count('[') - start.count(']'))}"


def _format_entry(entry: Any) -> str:
    """Return a number exactly if that is short, and otherwise rounded."""
    number = sp.Rational(entry)
    return str(number) if len(str(number)) <= 12 else f"≈{number.evalf(6)}"
