"""The map over a wiring's boxes, which every box-by-box functor and every replacement is."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

from catlearn._system import pause_gc
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.copies import family_of, resize_copy
from catlearn.diagram.objects import Ty, Wire, Wires, format_wires, wires_of
from catlearn.diagram.wiring import (
    Block,
    Loop,
    Nested,
    Parameter,
    Step,
    Wiring,
    add_step,
    trampoline,
)
from catlearn.errors import CompositionError

Retype = Callable[[Wire], Wire | Ty]
Discard = Callable[[Wire], Box]
Looping = Callable[[Loop, Wiring], Wiring]  # a loop like the first, around the second


class Splice(NamedTuple):
    """An image that brings parameters of its own, or does without some of its box's.

    Source k of `wiring` is fed by the box's port ``ports[k]``. None makes it a new parameter.
    """

    wiring: Wiring
    ports: tuple[int | None, ...]

    def as_block(self, name: str, like: Block | None = None) -> Splice:
        block = like.around(self.wiring, name) if like else Block(name, self.wiring)
        return Splice(Wiring.of_box(block, self.wiring.parameters), self.ports)

    def as_loop(self, like: Loop, looping: Looping) -> Splice:
        return Splice(looping(like, self.wiring), self.ports)


Image = Box | Wiring | Splice


def _same(wire: Wire) -> Wire:
    return wire


def _plain_discard(wire: Wire) -> Box:
    return Copy(wire, 0)


def map_boxes(
    wiring: Wiring,
    image: Callable[[Box], Image],
    *,
    retype: Retype = _same,
    rename: Callable[[str], str] = str,
    enters: Callable[[Box], bool] = lambda block: True,
    discard: Discard = _plain_discard,
    looping: Looping | None = None,
) -> Wiring:
    """`wiring` with each box replaced by its `image`, and each wire by its `retype`.

    The blocks that it `enters` stay, under a name from `rename`. Given `looping`, it enters loops
    too. A box or block that occurs twice is mapped once.
    """
    images: dict[int, Image] = {}

    def mapped(part: Wiring, *, is_whole: bool = False) -> Nested[Splice]:
        for box, _, _ in part.steps:
            if id(box) in images:
                continue
            if type(box) is Block and enters(box):
                images[id(box)] = (yield mapped(box.inside)).as_block(rename(box.name), box)
            elif looping and isinstance(box, Loop) and enters(box):
                images[id(box)] = (yield mapped(box.cell, is_whole=True)).as_loop(box, looping)
                _check_fits(box, images[id(box)], retype)
            else:
                images[id(box)] = image(box)
        found = [images[id(step.box)] for step in part.steps]
        return spliced(part, found, discard, retype, is_whole=is_whole)

    with pause_gc():
        return trampoline(mapped(wiring, is_whole=True)).wiring


def spliced(
    wiring: Wiring,
    images: Iterable[Image],
    discard: Discard,
    retype: Retype = _same,
    *,
    is_whole: bool,
) -> Splice:
    """One level of the map: `wiring` with an image for each step.

    A source that is no longer read is dropped, unless it is an input of a diagram that `is_whole`.
    """
    groups = [_as_wires(retype(wire)) for wire in wiring.source_types]
    types = list(chain(*groups))
    n_sources, numbers = len(types), count()
    wires = [[next(numbers) for _ in group] for group in groups]
    old = {new: each for k, each in enumerate(wiring.parameters) for new in wires[k]}
    fresh: dict[int, Parameter] = {}
    places = {wire: (wire, 0) for wire in old}
    steps: list[Step] = []
    unread: set[int] = set()
    latest = -1  # the parameter after which a new one goes, so that they stay in the order written
    for (box, sources, _), image in zip(wiring.steps, images, strict=True):
        given = [wire for source in sources for wire in wires[source]]
        own = [] if box.role == "copy" else [wire for wire in given if wire in old]
        if isinstance(image, Splice):
            (image, ports), offered, given = image, given, []
            after = min(own) - 1 if own else latest
            for k, port in enumerate(ports):
                if port is None:
                    fresh[len(types)], places[len(types)] = image.parameters[k], (after, len(types))
                    given.append(len(types))
                    types.append(image.types[k])
                else:
                    given.append(offered[port])
                    after = offered[port] if offered[port] in old else after
            unread.update(set(offered) - set(given))
        latest = max([latest, *own])
        made = iter(_added(steps, types, image, given))
        wires += ([next(made) for _ in _as_wires(retype(wire))] for wire in box.targets)
    outputs = [wire for output in wiring.outputs for wire in wires[output]]

    inputs = range(len(old), n_sources)
    if unread:
        steps = _pruned(steps, outputs, unread, discard)
        for wire in sorted(unread.intersection(inputs)) if is_whole else ():
            steps.append(Step(discard(types[wire]), (wire,), ()))
            unread.remove(wire)
    if is_whole and (fresh or unread):
        old, fresh = _named_apart(wiring, wires, old, fresh, unread)
    params = [wire for wire in sorted(places, key=places.__getitem__) if wire not in unread]
    kept = params + [wire for wire in inputs if wire not in unread]
    parameters = map((old | fresh).__getitem__, params)
    result = assemble_wiring({wire: types[wire] for wire in kept}, parameters, steps, outputs)
    if wiring.input_names:
        named = zip(wires[wiring.n_params :], wiring.input_names, strict=False)
        names = tuple(name for group, name in named for wire in group if wire not in unread)
        result = replace(result, input_names=names)
    return Splice(result, tuple(None if wire in fresh else wire for wire in kept))


def fitted(
    sources: Wires, targets: Wires, ports: Sequence[Parameter | None], new: Wiring
) -> Splice | None:
    """`new` in the place of a box with these parameters at its `ports`, if the types agree.

    A parameter of `new` with the name and type of one of those is that one.
    """
    inputs = [k for k, each in enumerate(ports) if each is None]
    old = defaultdict(list)
    if new.input_types == sources:  # it takes the parameters as inputs, if there are any
        inputs = list(range(len(ports)))
    else:
        for k, each in reversed(list(enumerate(ports))):
            if each:
                old[each.name, sources[k]].append(k)
    if new.input_types != tuple(sources[k] for k in inputs) or new.target_types != targets:
        return None
    keys = [(each.name, wire) for each, wire in zip(new.parameters, new.param_types, strict=True)]
    return Splice(new, (*(old[key].pop() if old[key] else None for key in keys), *inputs))


def _check_fits(loop: Loop, image: Any, retype: Retype) -> None:
    """A loop's wires have one more axis than its cell's, and each has an image of its own."""
    ends = loop.sources[loop.n_params :], loop.targets
    dom, cod = (tuple(w for wire in end for w in _as_wires(retype(wire))) for end in ends)
    found = image.wiring.input_types, image.wiring.target_types
    if found != (dom, cod):
        raise CompositionError(
            f"The image of the loop {loop.name!r} is {' -> '.join(map(format_wires, found))}, and "
            f"the images of its wires are {format_wires(dom)} -> {format_wires(cod)}. Give the "
            "functor an image for each sequence too."
        )


def _as_wires(image: Wire | Ty) -> Wires:
    return wires_of(image) if type(image) is Ty else (image,)


def _added(
    steps: list[Step], types: list[Wire], image: Box | Wiring, given: list[int]
) -> Sequence[int]:
    if isinstance(image, Box):
        return add_step(steps, types, image, tuple(given))
    for box, sources, _ in image.steps:
        given += add_step(steps, types, box, tuple(map(given.__getitem__, sources)))
    return [given[wire] for wire in image.outputs]


def _pruned(
    steps: list[Step], outputs: list[int], unread: set[int], discard: Discard
) -> list[Step]:
    """The steps without what only made `unread` wires. It updates those, and the `outputs`."""
    kept: list[Step] = []
    renamed: dict[int, int] = {}
    for step in reversed(steps):
        box, sources, targets = step
        live = tuple(wire for wire in targets if wire not in unread)
        if len(live) == len(targets):
            kept.append(step)
        elif not live:
            unread.update(sources)
        elif not family_of(box):
            ends = zip(targets, box.targets, strict=True)
            kept += (Step(discard(type), (wire,), ()) for wire, type in ends if wire in unread)
            kept.append(step)
        elif len(live) > 1:
            kept.append(Step(resize_copy(box, len(live)), sources, live))
        else:
            renamed[live[0]] = sources[0]
    for wire in reversed(renamed):
        renamed[wire] = renamed.get(renamed[wire], renamed[wire])
    outputs[:] = [renamed.get(wire, wire) for wire in outputs]
    return [
        step._replace(sources=tuple(renamed.get(wire, wire) for wire in step.sources))
        for step in reversed(kept)
    ]


def _named_apart(
    wiring: Wiring,
    wires: list[list[int]],
    old: dict[int, Parameter],
    fresh: dict[int, Parameter],
    unread: set[int],
) -> tuple[dict[int, Parameter], dict[int, Parameter]]:
    """Old parameters keep the names that they were known by, and new ones keep clear of those."""
    known = zip(wires, wiring.param_names, strict=False)
    old = {wire: old[wire]._replace(name=name) for group, name in known for wire in group}
    taken = {each.name for wire, each in old.items() if wire not in unread}
    fresh = {wire: each for wire, each in fresh.items() if wire not in unread}
    repeats = Counter(each.name for each in fresh.values())
    taken |= {name for name, times in repeats.items() if times > 1}
    numbers: Counter[str] = Counter()
    for wire, each in fresh.items():
        name = each.name
        while name in taken:
            numbers[each.name] += 1
            name = f"{each.name}_{numbers[each.name]}"
        taken.add(name)
        fresh[wire] = each._replace(name=name)
    return old, fresh
