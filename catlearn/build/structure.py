"""Diagrams that every category has: copy, sum, split and their kin, and arbitrary boxes."""

from __future__ import annotations

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import MAX_WIRES, R, Ty, Wires, read_wires, ty_of
from catlearn.diagram.two_way import ExplicitBox
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError, LimitError, read_text, read_whole_number
from catlearn.primitives.layout import Concatenate, Split
from catlearn.primitives.linear import Sum


def copy(x: Ty, n: int, *, one_way: bool = False) -> Wiring:
    """Return the wiring ``x -> x ** n`` that copies each wire. With n = 0 it discards them."""
    wires, n = _read_arguments(x, n, "copy or discard", one_way)
    builder = Builder()
    copies = [
        (source,) if n == 1 else builder.apply(Copy(wire, n), [source])
        for wire, source in zip(wires, builder.inputs(wires), strict=True)
    ]
    return builder.finish([each[k] for k in range(n) for each in copies])


def add(x: Ty, n: int, *, one_way: bool = False) -> Wiring:
    """Return the wiring ``x ** n -> x`` that adds, wire by wire. With n = 0 it gives zeros."""
    wires, n = _read_arguments(x, n, "sum or zero", one_way)
    builder = Builder()
    sources = builder.inputs(wires * n)
    terms = [sources[k :: len(wires)] for k in range(len(wires))]
    return builder.finish(
        [
            each[0] if n == 1 else builder.apply(Sum(wire, n), each)[0]
            for wire, each in zip(wires, terms, strict=True)
        ]
    )


def split(parts: tuple[int | Ty, ...]) -> Wiring:
    """Return the wiring that cuts one array into `parts`, which are lengths or objects."""
    return Wiring.of_box(Split(*_read_pieces(parts)))


def concatenate(parts: tuple[int | Ty, ...]) -> Wiring:
    """Return the wiring that joins `parts`, which are lengths or objects, into one array."""
    return Wiring.of_box(Concatenate(*_read_pieces(parts)))


def one_way_lens(plain: Wiring) -> Box:
    """Return the lens of a copy or sum on a one-way wire: the half that travels that way."""
    ((box, _, _),) = plain.steps
    wire = plain.types[0]
    x, is_copy = ty_of([wire.plain]), type(box) is Copy
    count = len(box.targets if is_copy else box.sources)
    if wire.flow == "forward":
        half = copy(x, count) if is_copy else add(x, count)
        maps = half, copy(ty_of(half.source_types), 0)
    else:  # on the way back a copy adds, and a sum copies
        half = add(x, count) if is_copy else copy(x, count)
        maps = Wiring.of_permutation((), ()), half
    return ExplicitBox(box.name, *maps, box.sources, box.targets, box.role)


def _read_pieces(parts: tuple[int | Ty, ...]) -> tuple[Wires, int, int]:
    """Return the arguments of `Split` and `Concatenate` for these parts, along the first axis."""
    pieces = [
        wire
        for part in parts
        for wire in read_wires(part if isinstance(part, Ty) else R(part), "A piece")
    ]
    if not pieces:
        raise InputError("Name the pieces, as in split(2, 3) or split(R(2) @ R(3)).")
    return tuple(pieces), 0, max(1, *(len(piece.shape) for piece in pieces))


def _read_arguments(x: Ty, n: int, what: str, one_way: bool) -> tuple[Wires, int]:
    wires = read_wires(x, f"The first argument of {what}", one_way=one_way)
    n = read_whole_number(n, "n")
    if max(len(wires), 1) * n > MAX_WIRES:
        raise LimitError(f"An object has at most {MAX_WIRES:,} wires, and n = {n:,} needs more.")
    return wires, n


def signature(name: str, dom: Ty, cod: Ty, params: Ty) -> tuple[Wires, Wires, list[Parameter]]:
    """Return the sources, targets and parameters of an arbitrary box."""
    read_text(name, "The name of a box")
    wires = read_wires(params, "params")
    parameters = [Parameter(wire.name or "p") for wire in wires]
    return wires + read_wires(dom, "dom"), read_wires(cod, "cod"), parameters
