"""The dims of a diagram: which it has, what its shapes assume of them, and fixing them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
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
    """Return the dims that occur anywhere in `wiring`, in the order of their names."""
    found: set[Dim] = set()
    for part in wiring.nested():
        for value in (*set(part.types), *_distinct_boxes(part)):
            found.update(_dims_in(value))
    return tuple(sorted(found, key=str))


@memoised
def size_conditions(wiring: Wiring) -> tuple[sp.Basic, ...]:
    """Return what the shapes need beyond each dim's being at least 1, such as n ≥ 2 for x[1]."""
    if not dims_of(wiring):
        return ()
    margins: list[Length] = []  # lengths that must not be negative
    for part in wiring.nested():
        margins += [length for wire in dict.fromkeys(part.types) for length in wire.shape]
        for box in _distinct_boxes(part):
            margins += _margins_of(box)
    least: dict[sp.Expr, int] = {}
    for margin in map(normalise_length, margins):
        if not is_less(-1, margin):
            number, rest = margin.as_coeff_Add()
            least[rest] = max(-number, least.get(rest, -number))
    return tuple(sp.Ge(rest, bound, evaluate=False) for rest, bound in least.items())


def _margins_of(box: Box) -> Sequence[Length]:
    """Return the lengths that must not be negative for `box` to have a meaning."""
    if isinstance(box, Slice | Pad):
        return box.margins
    if isinstance(box, Windows | OverlapAdd):
        windowed = box.targets[0] if isinstance(box, Windows) else box.sources[0]
        return [n - 1 for n in windowed.shape[-2 * len(box.extent) :]]
    if isinstance(box, Reduction) and box.linearity == "none":
        return [box.wire.shape[axis] - 1 for axis in box.axes]
    return ()


def read_sizes(wiring: Wiring, sizes: Mapping[str, Any]) -> Sizes:
    """Return the length for each dim of `wiring` that a user has named in `sizes`."""
    own = {dim.name: dim for dim in dims_of(wiring)}
    if unknown := [name for name in sizes if name not in own]:
        raise InputError(
            f"There is no dim {unknown[0]} here. The dims are: {', '.join(own) or 'none'}."
        )
    return {own[name]: as_length(size, f"The dim {name}", 1) for name, size in sizes.items()}


def fix_dims(wiring: Wiring, sizes: Sizes) -> Wiring:
    """Return `wiring` with these lengths for its dims, or refuse sizes that its shapes rule out."""
    sizes_text = ", ".join(f"{dim} = {length}" for dim, length in sizes.items())
    for condition in size_conditions(wiring):
        if is_less(_substitute(condition.lhs, sizes), int(condition.rhs)):
            raise InputError(
                f"The shapes need {condition}, so there is no diagram at {sizes_text}."
            )
    done: dict[int, Any] = {}  # the new form of each box and wiring, by the old one's id

    def fix(value: Any) -> Any:
        if isinstance(value, Box) and id(value) not in done:
            done[id(value)] = _rebuild_box(value, list(map(fix, value.arguments)), sizes)
        if isinstance(value, Box | Wiring):
            return done[id(value)]
        return _substitute(value, sizes)

    try:
        for part in wiring.nested():
            steps = tuple(step._replace(box=fix(step.box)) for step in part.steps)
            types, parameters = _substitute((part.types, part.parameters), sizes)
            done[id(part)] = replace(part, types=types, parameters=parameters, steps=steps)
    except CatlearnError as error:
        raise InputError(f"There is no diagram at {sizes_text}. {error}") from None
    return done[id(wiring)]


def _distinct_boxes(wiring: Wiring) -> list[Box]:
    return list({id(step.box): step.box for step in wiring.steps}.values())


def _dims_in(value: Any) -> Iterator[Dim]:
    """Yield the dims in a box or a field. A wiring is skipped: the caller visits each one."""
    if isinstance(value, sp.Basic):
        yield from value.atoms(Dim)
    elif isinstance(value, Box):
        yield from _dims_in(value.arguments)
    elif isinstance(value, tuple) or _is_sympy_array(value):
        for item in value if isinstance(value, tuple) else value.flat:
            yield from _dims_in(item)


def _substitute(value: Any, sizes: Sizes) -> Any:
    """Return a field of a box or of a wiring, with `sizes` in the place of the dims."""
    if isinstance(value, sp.Basic):
        return value.xreplace({dim: sp.S(length) for dim, length in sizes.items()})
    if isinstance(value, Wire):
        return value.with_shape(
            n if is_fixed(n) else as_length(_substitute(n, sizes)) for n in value.shape
        )
    if isinstance(value, DimRange):
        return make_range(*(_substitute(end, sizes) for end in value))
    if isinstance(value, Start):
        spread = _substitute(value.spread, sizes)
        return value._replace(spread=float(spread) if sp.S(spread).is_number else spread)
    if isinstance(value, tuple):
        items = [_substitute(item, sizes) for item in value]
        return tuple(items) if type(value) is tuple else type(value)(*items)
    if _is_sympy_array(value):
        return map_entries(lambda entry: _substitute(entry, sizes), value)
    return value


def _rebuild_box(box: Box, arguments: list[Any], sizes: Sizes) -> Box:
    """Return the box that would have been made with these sizes in the first place."""
    fields = dict(zip(box.fields, arguments, strict=True))
    if isinstance(box, Formula):
        if box.written is not None and any(_dims_in(box.written)):
            retraced = _retrace(fields["written"], fields["sources"])
            if isinstance(retraced, Formula) and retraced.targets == _substitute(
                box.targets, sizes
            ):
                return retraced
            fields["written"] = None
    elif isinstance(box, Constant):
        fields["name"] = None if any(_dims_in(box.value)) else box.name
    else:  # any sympy integer in a tuple is a length or a position
        fields = {
            name: _with_python_ints(value) if type(value) is tuple else value
            for name, value in fields.items()
        }
    return type(box)(**fields)


def _retrace(written: Any, sources: tuple[Wire, ...]) -> Box | None:
    """Trace the operation `written` again on these types, and return its box if it is just one."""
    builder = Builder()
    args = tracers(builder, builder.inputs(sources))
    unread = iter(args)
    operands = [next(unread) if x is None else x for x in _with_python_ints(written.operands)]
    return finish(builder, [args[0].combine(written.name, *operands)]).only_box


def _with_python_ints(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(int(value) if isinstance(value, sp.Integer) else value for value in values)


def _is_sympy_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object
