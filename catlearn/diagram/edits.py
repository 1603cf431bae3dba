"""Taking a wiring apart, and putting it together with other parts.

A part's parameters are the ports that its box declares as such, and any other that a parameter
reaches: in ``W @ x + b`` the product has the parameter W, and the sum has b.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from catlearn._system import pause_gc
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.graph import Graph, open_nothing
from catlearn.diagram.objects import format_wires
from catlearn.diagram.order import CycleError
from catlearn.diagram.paths import (
    Patterns,
    Place,
    find_exact_or_outermost,
    find_matches,
    format_paths,
)
from catlearn.diagram.substitution import Discard, Image, Looping, Splice, fitted, spliced
from catlearn.diagram.wiring import (
    Block,
    Loop,
    Nested,
    Parameter,
    Wiring,
    inside_of,
    prepares_parameters,
    trampoline,
)
from catlearn.errors import CompositionError, InputError, read_text

# For each wire, the parameter that it carries, or None if it carries data.
Carried = list[Parameter | None]


def own_boxes(wiring: Wiring) -> list[Wiring]:
    """Each step as a wiring of one box, with the parameters that the box declares."""
    carried = _carried(wiring, _named(wiring))
    return [
        Wiring.of_box(box, filter(None, _at_ports(box, sources, carried)[: box.n_params]))
        for box, sources, _ in wiring.steps
    ]


def find_part(wiring: Wiring, pattern: str) -> Wiring:
    """Return the one box or block that `pattern` matches, with the parameters that reach it."""
    places = find_exact_or_outermost(wiring, read_text(pattern, "A pattern"))
    if len(places) != 1:
        matched = format_paths([place.path for place in places]) or "nothing"
        raise InputError(f"{pattern!r} matches {matched}, and a part is one. Give its path.")
    (place,) = places
    inside, carried = _around(wiring, place)
    box, sources, _ = inside.steps[place.address[-1]]
    return _part(box, _at_ports(box, sources, carried))


def replace_parts(
    wiring: Wiring,
    patterns: Patterns,
    new: Callable[[Wiring], Wiring],
    discard: Discard,
    looping: Looping,
) -> Wiring:
    """Return `wiring` with ``new(part)`` in the place of each outermost match of `patterns`."""
    places = find_matches(wiring, patterns, outermost=True)

    def rebuilt(
        inside: Wiring, given: Carried, here: Sequence[Place], depth: int, *, is_whole: bool
    ) -> Nested[Splice]:
        carried = _carried(inside, given)
        images: list[Image] = [step.box for step in inside.steps]
        by_step = defaultdict(list)
        for place in here:
            by_step[place.address[depth]].append(place)
        for k, below in by_step.items():
            box, sources, _ = inside.steps[k]
            ports = _at_ports(box, sources, carried)
            if len(below[0].address) > depth + 1:
                entering, is_loop = _entering(box, sources, carried), isinstance(box, Loop)
                changed = yield rebuilt(_inside(box), entering, below, depth + 1, is_whole=is_loop)
                images[k] = changed.as_loop(box, looping) if is_loop else changed.as_block(box.name)
            else:
                images[k] = _fitted(below[0], ports, new(_part(box, ports)))
        return spliced(inside, images, discard, is_whole=is_whole)

    with pause_gc():
        return trampoline(rebuilt(wiring, _named(wiring), places, 0, is_whole=True)).wiring


def group_parts(
    wiring: Wiring, name: str, patterns: Patterns, discard: Discard, looping: Looping
) -> Wiring:
    """Return `wiring` with the siblings that `patterns` match as one block."""
    name = read_text(name, "The name of a block")
    places = find_exact_or_outermost(wiring, patterns)
    if not places:
        raise InputError("This diagram has wires only. To make a block of it, use named.")
    paths = [place.path for place in places]
    if len({place.address[:-1] for place in places}) > 1:
        raise InputError(
            f"Only parts of one block can be grouped, and {format_paths(paths)} are in different "
            "ones. Write out their paths, or group the blocks that hold them."
        )
    inside, carried = _around(wiring, places[0])
    graph = Graph.of(inside, open_nothing)
    positions = {place.address[-1] for place in places}
    members = [vertex for vertex in graph.vertices if vertex.position in positions]
    parameters: dict[int, Parameter] = {}
    for vertex in members:
        ports = _at_ports(vertex.box, vertex.sources, carried)
        parameters |= {w: port for w, port in zip(vertex.sources, ports, strict=True) if port}
    block = graph.group(members, name, parameters)
    try:
        result = graph.to_wiring()
    except CycleError as error:
        between = [vertex.box.name for vertex in error.cycle if vertex is not block]
        raise InputError(
            f"Cannot group {format_paths(paths)}: a wire leaves them and comes back, through "
            f"{format_paths(between[::-1])}. Put that in the group too."
        ) from None
    for outer, k in reversed(_descent(wiring, places[0])):
        images: list[Image] = [step.box for step in outer.steps]
        holder = outer.steps[k].box
        assert isinstance(holder, Block | Loop)
        images[k] = holder.around(result) if isinstance(holder, Block) else looping(holder, result)
        result = spliced(outer, images, discard, is_whole=False).wiring
    return result


def _descent(wiring: Wiring, place: Place) -> list[tuple[Wiring, int]]:
    """Each wiring on the way to `place`, with the position in it of the block that is entered."""
    way = []
    for k in place.address[:-1]:
        way.append((wiring, k))
        wiring = _inside(wiring.steps[k].box)
    return way


def _inside(box: Box) -> Wiring:
    inside = inside_of(box)
    assert inside is not None
    return inside


def _around(wiring: Wiring, place: Place) -> tuple[Wiring, Carried]:
    """The wiring that has `place` as a step, and what its wires carry."""
    carried = _carried(wiring, _named(wiring))
    for k in place.address[:-1]:
        block, sources, _ = wiring.steps[k]
        wiring = _inside(block)
        carried = _carried(wiring, _entering(block, sources, carried))
    return wiring, carried


def _named(wiring: Wiring) -> Carried:
    named = zip(wiring.parameters, wiring.param_names, strict=True)
    return [*(each._replace(name=name) for each, name in named), *[None] * wiring.n_inputs]


def _carried(wiring: Wiring, given: Carried) -> Carried:
    carried = list(given)
    for box, sources, targets in wiring.steps:
        prepares = prepares_parameters(box, [carried[wire] is not None for wire in sources])
        carried += [carried[sources[0]] if prepares else None] * len(targets)
    return carried


def _entering(box: Box, sources: Sequence[int], carried: Carried) -> Carried:
    given = [carried[wire] for wire in sources]
    inside = inside_of(box)
    declared = inside.parameters if inside else [Parameter("p")] * box.n_params
    given[: box.n_params] = (each or own for each, own in zip(given, declared, strict=False))
    return given


def _at_ports(box: Box, sources: Sequence[int], carried: Carried) -> Carried:
    """To a box that only prepares parameters, as a tie does, they are inputs."""
    given = _entering(box, sources, carried)
    prepares = prepares_parameters(box, [each is not None for each in given])
    return [None] * len(given) if prepares else given


def _parameters_first(ports: Carried) -> list[int]:
    return sorted(range(len(ports)), key=lambda k: ports[k] is None)


def _part(box: Box, ports: Carried) -> Wiring:
    step = Wiring.of_box(box).steps[0]
    sources = {k: box.sources[k] for k in _parameters_first(ports)}
    return assemble_wiring(sources, filter(None, ports), [step], step.targets)


def _fitted(place: Place, ports: Carried, new: Wiring) -> Splice:
    box = place.box
    splice = fitted(box.sources, box.targets, ports, new)
    if splice is None:
        raise CompositionError(
            f"Cannot replace {place.path!r}, which is "
            f"{format_wires(_part(box, ports).input_types)} -> {format_wires(box.targets)}, by a "
            f"morphism {format_wires(new.input_types)} -> {format_wires(new.target_types)}. To "
            "suit each match, pass a function of the part, as in "
            'lambda part: nn.activation("gelu", part.dom).'
        )
    return splice
