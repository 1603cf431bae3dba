"""What the user called the sources of a diagram."""

from __future__ import annotations

from catlearn.diagram.boxes import Box
from catlearn.diagram.two_way import ExplicitBox, LiftedBox
from catlearn.diagram.wiring import Block, Nested, Wiring, trampoline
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
