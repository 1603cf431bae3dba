"""A point where the sides differ, as a user reads it and passes it back to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, map_entries
from catlearn.data.values import unwrap_single
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Wire
from catlearn.errors import shorten
from catlearn.primitives.shuffle import Shuffle
from catlearn.proof.kernel.points import StandIn
from catlearn.proof.refute.confirmation import Difference
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import Counterexample

_NOUNS = {"implement": "the output ", "update": "the update ", "request": "the request "}
_MOST_EXACT = 400  # entries


def counterexample(naming: Naming, found: Difference) -> Counterexample:
    """A point in the form that the morphisms' own methods take."""
    claim, names, suspect = naming.claim, naming.names, found.suspect
    arrays, wires = list(map(_numbers, suspect.sources)), claim.source_types
    given = list(map(_filled, arrays, wires))
    constants = {symbol: sp.Rational(value) for symbol, value in suspect.constants.items()}
    functions: dict[str, sp.Lambda] = {}
    for (_, name, _), stand_in in found.functions.items():
        while name in functions:
            name += "'"
        functions[name] = _as_sympy(stand_in)
    method, _, wiring = claim.maps[0][suspect.map]

    settings = list(map(_setting, names.sources[: wiring.n_sources], arrays, wires))
    settings = [*settings[:8], "…", *settings[-2:]] if len(settings) > 12 else settings
    settings += [f"{symbol} = {value}" for symbol, value in constants.items()]
    defined = [
        f"{name}({', '.join(map(str, f.variables))}) = {shorten(str(f.expr), 80)}"
        for name, f in functions.items()
    ]
    boxes = (step.box for wiring in claim.wirings for step in wiring.flat.steps)
    shuffles = (box for box in boxes if type(box) is Shuffle)
    defined += dict.fromkeys(f"{box.name} = {_listed(box.example)}" for box in shuffles)
    clauses = [
        f"{word} {', '.join(parts)}"
        for word, parts in (("with", defined), ("at", settings))
        if parts
    ]
    wire, *index = suspect.position
    rest = claim.output_types(suspect.map)[wire].shape[len(index) :]
    subject = _NOUNS.get(method, "") + naming.output(suspect.map, suspect.position)
    subject = f"each entry of {subject}" if rest else subject
    text = ", ".join([*clauses, f"{subject} is {naming.both(*(v.text for v in found.values))}."])
    n_params, n_inputs = len(names.params), len(names.inputs)
    return Counterexample(
        text[0].upper() + text[1:],
        method,
        tuple(given[:n_params]),
        unwrap_single(tuple(given[n_params : n_params + n_inputs])),
        unwrap_single(tuple(given[n_params + n_inputs :])),
        constants,
        functions,
        suspect.position + (0,) * len(rest),
        found.values[0].number,
        found.values[1].number,
        tuple(map(_filled, found.right_params, claim.params[1])),
    )


def at_sizes(example: Counterexample, sizes: Mapping[Dim, int]) -> Counterexample:
    said = ", ".join(f"{dim} = {size}" for dim, size in sizes.items())
    return replace(
        example,
        description=f"For {said}: {example.description[0].lower()}{example.description[1:]}",
        sizes={dim.name: size for dim, size in sizes.items()},
    )


def _numbers(array: Array) -> Array:
    """Exact numbers. A large array stays in floats, each of which is exactly what it says."""
    if array.dtype != object and array.size > _MOST_EXACT:
        return array
    return map_entries(sp.Rational, array)


def _as_sympy(stand_in: StandIn) -> sp.Lambda:
    linear, weight, inner, shift, degree = stand_in
    xs = sp.symbols(f"x1:{len(linear) + 1}", real=True)
    straight, curved = (sum(map(sp.Mul, row, xs)) for row in (linear, inner))
    return sp.Lambda(xs, straight + sp.Rational(weight) * sp.S(curved + shift) ** degree)


def _filled(array: Array, wire: Wire) -> Any:
    """A single entry stands for all those of its wire, and takes no more memory for that."""
    return array[()] if array.shape == wire.shape else np.broadcast_to(array, wire.shape)


def _setting(name: str, array: Array, wire: Wire) -> str:
    if wire.size > 2 and (array == array.flat[0]).all():
        return f"{name} = {sp.Rational(array.flat[0])} in every entry"
    return f"{name} = {_listed(np.broadcast_to(array, wire.shape))}"


def _listed(array: Array) -> str:
    """Only the first entries are ever shown, so only those are converted."""
    corner = np.asarray(array)
    for axis, length in enumerate(corner.shape):
        most = 30 if axis == corner.ndim - 1 else 3 + 30 // max(corner.shape[-1], 1)
        corner = corner.take(range(min(length, most)), axis)
    return shorten(str(map_entries(sp.Rational, corner).tolist()), 60)
