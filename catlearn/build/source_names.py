"""What the user called the sources of a diagram."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catlearn.diagram.boxes import Box
from catlearn.diagram.two_way import ExplicitBox, LiftedBox
from catlearn.diagram.wiring import Block, Nested, Wiring, trampoline, unique_names
from catlearn.errors import (
    InputError,
    PositionError,
    pluralise,
    read_whole_number,
    short_repr,
    shorten,
)
from catlearn.primitives.formula import Formula


def declared_names(wiring: Wiring) -> list[str]:
    """Return, for each source, the symbol that a `from_sympy` box reading it used, or ''."""
    names = [""] * wiring.n_sources

    def note(box: Box, sources: list[int]) -> list[int]:
        ports = box.port_names if type(box) is Formula else ()
        for source, name in zip(sources, ports, strict=False):
            if source >= 0:
                names[source] = names[source] or name
        return [-1] * len(box.targets)

    wiring.flat.values(range(wiring.n_sources), note)
    return names


def input_names(wiring: Wiring) -> list[str]:
    """Return, for each input, its name in a traced function, or ''. Any category will do."""
    return trampoline(_traced_names(wiring))[wiring.n_params :]


def wire_names(wiring: Wiring) -> tuple[str, ...]:
    """Return a different name for each source: the user's own if it has one, and otherwise a."""
    declared = declared_names(wiring)[wiring.n_params :]
    pairs = zip(input_names(wiring), declared, strict=True)
    return unique_names([*wiring.param_names, *(first or second or "a" for first, second in pairs)])


def find_wires(names: Sequence[str], chosen: Any) -> list[int]:
    """Return the positions of one wire or a list of them, each given by name or by position.

    None stands for all of them.
    """
    if chosen is None:
        return list(range(len(names)))
    listed = f"{pluralise(len(names), 'wire')} ({shorten(', '.join(names), 120)})"
    positions = []
    for each in chosen if isinstance(chosen, list | tuple | range) else [chosen]:
        if isinstance(each, str):
            if each not in names:
                raise InputError(f"There is no wire {short_repr(each)} among the {listed}.")
            positions.append(names.index(each))
            continue
        position = read_whole_number(each, "A wire that is not given by name", -(2**63))
        if not -len(names) <= position < len(names):
            raise PositionError(f"There is no position {position} among the {listed}.")
        positions.append(position % len(names))
    if not positions or len(set(positions)) < len(positions):
        raise InputError(f"Name at least one of the {listed}, and none of them twice.")
    return positions


def _traced_names(wiring: Wiring) -> Nested[list[str]]:
    """Return a name or '' for each source. An unnamed one takes its name from a box it enters."""
    names = [*wiring.param_names, *(wiring.input_names or [""] * wiring.n_inputs)]
    origins = {source: source for source in range(wiring.n_sources)}
    for box, sources, targets in wiring.steps:
        unnamed = [k for k, w in enumerate(sources) if w in origins and not names[origins[w]]]
        if unnamed and box.role == "copy":
            origins.update(dict.fromkeys(targets, origins[sources[0]]))
        elif unnamed and (inside := _inside(box)) is not None:
            inner = yield _traced_names(inside)
            for port in unnamed:
                names[origins[sources[port]]] = inner[port]
    return names


def _inside(box: Box) -> Wiring | None:
    """Return the diagram that `box` is made from, if that has the same sources."""
    if isinstance(box, Block):
        return box.inside
    if isinstance(box, LiftedBox):
        return box.original
    if isinstance(box, ExplicitBox) and box.forward.source_types == box.sources:
        return box.forward
    return None
