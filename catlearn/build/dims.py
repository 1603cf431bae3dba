"""The dims of a diagram: which it has, what its shapes assume of them, and fixing them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import (
    Dim,
    DimRange,
    Length,
    as_length,
    is_fixed,
    is_less,
    make_range,
    normalise_length,
)
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Start, Wiring, memoised
from catlearn.errors import CatlearnError, InputError
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Pad, Slice
from catlearn.primitives.linear import Constant
from catlearn.primitives.reductions import Reduction
from catlearn.primitives.tracer import finish, tracers
from catlearn.primitives.windows import OverlapAdd, Windows

Sizes = Mapping[Dim, Length]


@memoised
def dims_of(wiring: Wiring) -> tuple[Dim, ...]:
    """In the order of their names."""
    found: set[Dim] = set()
    for part in wiring.nested():
        for value in (*set(part.types), *_boxes(part)):
            found.update(_dims_in(value))
    return tuple(sorted(found, key=str))


@memoised
def size_conditions(wiring: Wiring) -> tuple[sp.Basic, ...]:
    """What the shapes need beyond each dim's being at least 1, such as n ≥ 2 for ``x[1]``."""
    margins: list[Length] = []
    for part in wiring.nested() if dims_of(wiring) else ():
        margins += [length for wire in dict.fromkeys(part.types) for length in wire.shape]
        for box in _boxes(part):
            if isinstance(box, Slice | Pad):
                margins += box.margins
            elif isinstance(box, Windows | OverlapAdd):
                windowed = box.targets[0] if isinstance(box, Windows) else box.sources[0]
                margins += [n - 1 for n in windowed.shape[-2 * len(box.extent) :]]
            elif isinstance(box, Reduction) and box.linearity == "none":
                margins += [box.wire.shape[axis] - 1 for axis in box.axes]
    least: dict[sp.Expr, int] = {}
    for margin in (margin for margin in map(normalise_length, margins) if not is_less(-1, margin)):
        number, rest = margin.as_coeff_Add()
        least[rest] = max(-number, least.get(rest, -number))
    return tuple(sp.Ge(rest, bound, evaluate=False) for rest, bound in least.items())


def read_sizes(wiring: Wiring, sizes: Mapping[str, Any]) -> Sizes:
    """Return the length for each dim of `wiring` that a user has named in `sizes`."""
    own = {dim.name: dim for dim in dims_of(wiring)}
    if unknown := [name for name in sizes if name not in own]:
        raise InputError(
            f"There is no dim {unknown[0]} here. The dims are: {', '.join(own) or 'none'}."
        )
    return {own[name]: as_length(size, f"The dim {name}", 1) for name, size in sizes.items()}


def fix_dims(wiring: Wiring, sizes: Sizes) -> Wiring:
    """`wiring` with these lengths for its dims."""
    said = ", ".join(f"{dim} = {length}" for dim, length in sizes.items())
    for condition in size_conditions(wiring):
        if is_less(_fixed(condition.lhs, sizes), int(condition.rhs)):
            raise InputError(f"The shapes need {condition}, so there is no diagram at {said}.")
    done: dict[int, Any] = {}

    def fixed(value: Any) -> Any:
        if isinstance(value, Box) and id(value) not in done:
            done[id(value)] = _rebuilt(value, list(map(fixed, value.arguments)), sizes)
        if isinstance(value, Box | Wiring):
            return done[id(value)]
        return _fixed(value, sizes)

    try:
        for part in wiring.nested():
            steps = tuple(step._replace(box=fixed(step.box)) for step in part.steps)
            types, parameters = _fixed((part.types, part.parameters), sizes)
            done[id(part)] = replace(part, types=types, parameters=parameters, steps=steps)
    except CatlearnError as error:
        raise InputError(f"There is no diagram at {said}. {error}") from None
    return done[id(wiring)]


def _boxes(wiring: Wiring) -> list[Box]:
    return list({id(step.box): step.box for step in wiring.steps}.values())


def _dims_in(value: Any) -> Iterator[Dim]:
    """Those in a field. A wiring there is visited in its own turn."""
    if isinstance(value, sp.Basic):
        yield from value.atoms(Dim)
    elif isinstance(value, Box):
        yield from _dims_in(value.arguments)
    elif isinstance(value, tuple) or _is_exact(value):
        for item in value if isinstance(value, tuple) else value.flat:
            yield from _dims_in(item)


def _fixed(value: Any, sizes: Sizes) -> Any:
    if isinstance(value, sp.Basic):
        return value.xreplace({dim: sp.S(length) for dim, length in sizes.items()})
    if isinstance(value, Wire):
        return value.with_shape(
            n if is_fixed(n) else as_length(_fixed(n, sizes)) for n in value.shape
        )
    if isinstance(value, DimRange):
        return make_range(*(_fixed(end, sizes) for end in value))
    if isinstance(value, Start):
        spread = _fixed(value.spread, sizes)
        return value._replace(spread=float(spread) if sp.S(spread).is_number else spread)
    if isinstance(value, tuple):
        items = [_fixed(item, sizes) for item in value]
        return tuple(items) if type(value) is tuple else type(value)(*items)
    return map_entries(lambda entry: _fixed(entry, sizes), value) if _is_exact(value) else value


def _rebuilt(box: Box, arguments: list[Any], sizes: Sizes) -> Box:
    """The box that would have been made with these sizes in the first place."""
    fields = dict(zip(box.fields, arguments, strict=True))
    if isinstance(box, Formula):
        if box.written is not None and any(_dims_in(box.written)):
            retraced = _retraced(fields["written"], fields["sources"])
            if isinstance(retraced, Formula) and retraced.targets == _fixed(box.targets, sizes):
                return retraced
            fields["written"] = None
    elif isinstance(box, Constant):
        fields["name"] = None if any(_dims_in(box.value)) else box.name
    else:  # any sympy integer in a tuple is a length or a position
        fields = {
            name: _plain(value) if type(value) is tuple else value for name, value in fields.items()
        }
    return type(box)(**fields)


def _retraced(written: Any, sources: tuple[Wire, ...]) -> Box | None:
    builder = Builder()
    args = tracers(builder, builder.inputs(sources))
    unread = iter(args)
    operands = [next(unread) if x is None else x for x in _plain(written.operands)]
    return finish(builder, [args[0].combine(written.name, *operands)]).only_box


def _plain(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(int(value) if isinstance(value, sp.Integer) else value for value in values)


def _is_exact(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object
