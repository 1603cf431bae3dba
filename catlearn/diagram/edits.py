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
from catlearn.diagram.substitution import Discard, Image, Looping, Splice, fit_image, splice_images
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
    """Return each step as a wiring of one box, with the parameters that the box declares."""
    carried = _follow_parameters(wiring, _carried_by_sources(wiring))
    return [
        Wiring.of_box(box, filter(None, _port_parameters(box, sources, carried)[: box.n_params]))
        for box, sources, _ in wiring.steps
    ]


def find_part(wiring: Wiring, pattern: str) -> Wiring:
    """Return the one box or block that `pattern` matches, with the parameters that reach it."""
    places = find_exact_or_outermost(wiring, read_text(pattern, "A pattern"))
    if len(places) != 1:
        matched = format_paths([place.path for place in places]) or "nothing"
        raise InputError(f"{pattern!r} matches {matched}, and a part is one. Give its path.")
    (place,) = places
    inside, carried = _parent_of(wiring, place)
    box, sources, _ = inside.steps[place.address[-1]]
    return _as_part(box, _port_parameters(box, sources, carried))


def replace_parts(
    wiring: Wiring,
    patterns: Patterns,
    new: Callable[[Wiring], Wiring],
    discard: Discard,
    looping: Looping,
) -> Wiring:
    """Return `wiring` with ``new(part)`` in the place of each outermost match of `patterns`."""
    places = find_matches(wiring, patterns, outermost=True)

    def replace_in(
        inside: Wiring, given: Carried, here: Sequence[Place], depth: int, *, is_whole: bool
    ) -> Nested[Splice]:
        """Replace the places `here`, in a wiring `depth` deep whose sources carry `given`."""
        carried = _follow_parameters(inside, given)
        images: list[Image] = [step.box for step in inside.steps]
        by_step = defaultdict(list)
        for place in here:
            by_step[place.address[depth]].append(place)
        for k, below in by_step.items():
            box, sources, _ = inside.steps[k]
            if len(below[0].address) == depth + 1:  # this very box is replaced
                ports = _port_parameters(box, sources, carried)
                images[k] = _fit_or_refuse(below[0], ports, new(_as_part(box, ports)))
                continue
            entering, is_loop = _carried_into(box, sources, carried), isinstance(box, Loop)
            changed = yield replace_in(_inside(box), entering, below, depth + 1, is_whole=is_loop)
            images[k] = changed.as_loop(box, looping) if is_loop else changed.as_block(box.name)
        return splice_images(inside, images, discard, is_whole=is_whole)

    with pause_gc():
        return trampoline(
            replace_in(wiring, _carried_by_sources(wiring), places, 0, is_whole=True)
        ).wiring


def group_parts(
    wiring: Wiring, name: str, patterns: Patterns, discard: Discard, looping: Looping
) -> Wiring:
    """Return `wiring` with the siblings that `patterns` match as one block."""
    name = read_text(name, "The name of a block")
    places = find_exact_or_outermost(wiring, patterns)
    if not places:
        raise InputError("This diagram has wires only. To make a block of it, use named.")
    if len({place.address[:-1] for place in places}) > 1:
        paths = [place.path for place in places]
        raise InputError(
            f"Only parts of one block can be grouped, and {format_paths(paths)} are in different "
            "ones. Write out their paths, or group the blocks that hold them."
        )
    grouped = _group_siblings(wiring, name, places)
    return _put_back(wiring, places[0], grouped, discard, looping)


def _group_siblings(wiring: Wiring, name: str, places: Sequence[Place]) -> Wiring:
    """Return the wiring that has `places` as steps, with those as one block."""
    inside, carried = _parent_of(wiring, places[0])
    graph = Graph.of(inside, open_nothing)
    positions = {place.address[-1] for place in places}
    members = [vertex for vertex in graph.vertices if vertex.position in positions]
    parameters: dict[int, Parameter] = {}
    for vertex in members:
        ports = _port_parameters(vertex.box, vertex.sources, carried)
        parameters |= {w: port for w, port in zip(vertex.sources, ports, strict=True) if port}
    block = graph.group(members, name, parameters)
    try:
        return graph.to_wiring()
    except CycleError as error:
        paths = [place.path for place in places]
        between = [vertex.box.name for vertex in error.cycle if vertex is not block]
        raise InputError(
            f"Cannot group {format_paths(paths)}: a wire leaves them and comes back, through "
            f"{format_paths(between[::-1])}. Put that in the group too."
        ) from None


def _put_back(
    wiring: Wiring, place: Place, changed: Wiring, discard: Discard, looping: Looping
) -> Wiring:
    """Return `wiring` with `changed` in the place of the wiring that has `place` as a step."""
    enclosing = []
    for k in place.address[:-1]:
        enclosing.append((wiring, k))
        wiring = _inside(wiring.steps[k].box)
    for outer, k in reversed(enclosing):
        images: list[Image] = [step.box for step in outer.steps]
        box = outer.steps[k].box
        assert isinstance(box, Block | Loop)
        images[k] = box.around(changed) if isinstance(box, Block) else looping(box, changed)
        changed = splice_images(outer, images, discard, is_whole=False).wiring
    return changed


def _inside(box: Box) -> Wiring:
    inside = inside_of(box)
    assert inside is not None
    return inside


def _parent_of(wiring: Wiring, place: Place) -> tuple[Wiring, Carried]:
    """Return the wiring that has `place` as a step, and what its wires carry."""
    carried = _follow_parameters(wiring, _carried_by_sources(wiring))
    for k in place.address[:-1]:
        block, sources, _ = wiring.steps[k]
        wiring = _inside(block)
        carried = _follow_parameters(wiring, _carried_into(block, sources, carried))
    return wiring, carried


def _carried_by_sources(wiring: Wiring) -> Carried:
    """Return what each source of a whole diagram carries. Parameters get their unique names."""
    named = zip(wiring.parameters, wiring.param_names, strict=True)
    return [*(each._replace(name=name) for each, name in named), *[None] * wiring.n_inputs]


def _follow_parameters(wiring: Wiring, given: Carried) -> Carried:
    """Return what every wire carries, if the sources carry `given`."""
    carried = list(given)
    for box, sources, targets in wiring.steps:
        prepares = prepares_parameters(box, [carried[wire] is not None for wire in sources])
        carried += [carried[sources[0]] if prepares else None] * len(targets)
    return carried


def _carried_into(box: Box, sources: Sequence[int], carried: Carried) -> Carried:
    """Return what each source of `box` carries. A declared parameter port always has one."""
    given = [carried[wire] for wire in sources]
    inside = inside_of(box)
    declared = inside.parameters if inside else [Parameter("p")] * box.n_params
    given[: box.n_params] = (each or own for each, own in zip(given, declared, strict=False))
    return given


def _port_parameters(box: Box, sources: Sequence[int], carried: Carried) -> Carried:
    """Return the parameter at each port of `box` as a part, or None for an input.

    A box that only prepares parameters, as a tie does, has them as inputs.
    """
    given = _carried_into(box, sources, carried)
    prepares = prepares_parameters(box, [each is not None for each in given])
    return [None] * len(given) if prepares else given


def _as_part(box: Box, ports: Carried) -> Wiring:
    """Return the wiring of one box, with the ports that carry parameters first."""
    step = Wiring.of_box(box).steps[0]
    parameters_first = sorted(range(len(ports)), key=lambda k: ports[k] is None)
    sources = {k: box.sources[k] for k in parameters_first}
    return assemble_wiring(sources, filter(None, ports), [step], step.targets)


def _fit_or_refuse(place: Place, ports: Carried, new: Wiring) -> Splice:
    """Return `new` as the image of the box at `place`, or refuse it if the types disagree."""
    box = place.box
    splice = fit_image(box.sources, box.targets, ports, new)
    if splice is None:
        raise CompositionError(
            f"Cannot replace {place.path!r}, which is "
            f"{format_wires(_as_part(box, ports).input_types)} -> {format_wires(box.targets)}, by "
            f"a morphism {format_wires(new.input_types)} -> {format_wires(new.target_types)}. To "
            "suit each match, pass a function of the part, as in "
            'lambda part: nn.activation("gelu", part.dom).'
        )
    return splice
