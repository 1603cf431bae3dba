"""Replacing each box of a wiring by its *image*: another box, or a whole wiring.

Every functor that acts box by box, and every replacement of a part, is made of this.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple, final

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

Retype = Callable[[Wire], Wire | Ty]  # returns the image of a wire
Discard = Callable[[Wire], Box]  # returns the category's discard on a wire
Looping = Callable[[Loop, Wiring], Wiring]  # returns a loop like this one, around a new cell


class Splice(NamedTuple):
    """An image that brings parameters of its own, or does without some of its box's.

    Source k of `wiring` is fed by the box's port ``ports[k]``. None makes it a new parameter.
    """

    wiring: Wiring
    ports: tuple[int | None, ...]

    def as_block(self, name: str, like: Block | None = None) -> Splice:
        """Return this image as one block, with the captions of `like` if that is given."""
        block = like.around(self.wiring, name) if like else Block(name, self.wiring)
        return Splice(Wiring.of_box(block, self.wiring.parameters), self.ports)

    def as_loop(self, like: Loop, looping: Looping) -> Splice:
        """Return this image as the cell of a loop like `like`."""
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
    """Return `wiring` with each box replaced by its image. A box that recurs is mapped once.

    Args:
        wiring: The diagram to map.
        image: Returns the image of a box.
        retype: Returns the image of a wire.
        rename: Returns the new name of a block that is entered.
        enters: Whether to map the inside of a block or loop, rather than pass it to `image`.
        discard: Returns the box that ends a wire which no image reads.
        looping: Rebuilds a loop around its mapped cell. Without it, loops are not entered.
    """
    images: dict[int, Image] = {}

    def map_level(part: Wiring, *, is_whole: bool = False) -> Nested[Splice]:
        for box, _, _ in part.steps:
            if id(box) in images:
                continue
            if type(box) is Block and enters(box):
                images[id(box)] = (yield map_level(box.inside)).as_block(rename(box.name), box)
            elif looping and isinstance(box, Loop) and enters(box):
                images[id(box)] = (yield map_level(box.cell, is_whole=True)).as_loop(box, looping)
                _check_loop_image(box, images[id(box)], retype)
            else:
                images[id(box)] = image(box)
        by_step = [images[id(step.box)] for step in part.steps]
        return splice_images(part, by_step, discard, retype, is_whole=is_whole)

    with pause_gc():
        return trampoline(map_level(wiring, is_whole=True)).wiring


def splice_images(
    wiring: Wiring,
    images: Iterable[Image],
    discard: Discard,
    retype: Retype = _same,
    *,
    is_whole: bool,
) -> Splice:
    """Return `wiring` with each step replaced by its image. Blocks are not entered.

    A source that no image reads is dropped. But if `wiring` `is_whole` (a diagram or a loop's cell,
    and not the inside of a block), its inputs must stay, so an unread input is discarded.
    """
    splicer = _Splicer(wiring, retype)
    splicer.add_images(images)
    return splicer.finish(discard, is_whole=is_whole)


@final
class _Splicer:
    """The wiring that `splice_images` is building. Its wires are renumbered at the end."""

    def __init__(self, original: Wiring, retype: Retype) -> None:
        self._original, self._retype = original, retype
        groups = [_as_wires(retype(wire)) for wire in original.source_types]
        self._types = list(chain(*groups))
        self._steps: list[Step] = []
        numbers = count()
        # For each wire of the original, the wires that stand for it here.
        self._wires = [[next(numbers) for _ in group] for group in groups]
        self._old_params = {
            wire: each for k, each in enumerate(original.parameters) for wire in self._wires[k]
        }
        self._new_params: dict[int, Parameter] = {}
        self._inputs = range(len(self._old_params), len(self._types))
        # A new parameter sorts after an old one, so that all stay in the order written.
        self._sort_keys = {wire: (wire, 0) for wire in self._old_params}
        self._unread: set[int] = set()

    def add_images(self, images: Iterable[Image]) -> None:
        """Add an image in the place of each step of the original."""
        wires, old_params, retype = self._wires, self._old_params, self._retype
        last_param = -1  # the highest old parameter that a box has read so far
        for (box, sources, _), image in zip(self._original.steps, images, strict=True):
            given = [wire for source in sources for wire in wires[source]]
            params = [] if box.role == "copy" else [wire for wire in given if wire in old_params]
            if isinstance(image, Splice):
                given = self._connect(image, given, min(params) - 1 if params else last_param)
                image = image.wiring
            last_param = max([last_param, *params])
            made = iter(_append_image(self._steps, self._types, image, given))
            wires += ([next(made) for _ in _as_wires(retype(wire))] for wire in box.targets)

    def _connect(self, splice: Splice, offered: list[int], after: int) -> list[int]:
        """Return the wires that feed `splice`: some of those `offered`, and new parameters.

        A new parameter follows the last old one that the splice has taken, or else `after`.
        """
        sources = []
        for k, port in enumerate(splice.ports):
            if port is None:
                wire = len(self._types)
                self._types.append(splice.wiring.types[k])
                self._new_params[wire] = splice.wiring.parameters[k]
                self._sort_keys[wire] = after, wire
            else:
                wire = offered[port]
                if wire in self._old_params:
                    after = wire
            sources.append(wire)
        self._unread.update(set(offered) - set(sources))
        return sources

    def finish(self, discard: Discard, *, is_whole: bool) -> Splice:
        """Remove what is unread, and return the result with the old port of each source."""
        original, unread = self._original, self._unread
        steps, types = self._steps, self._types
        outputs = [wire for output in original.outputs for wire in self._wires[output]]
        if unread:
            steps = _prune_unread(steps, outputs, unread, discard)
        if unread and is_whole:
            for wire in sorted(unread.intersection(self._inputs)):
                steps.append(Step(discard(types[wire]), (wire,), ()))
                unread.remove(wire)
        if is_whole and (self._new_params or unread):
            self._make_names_unique()

        params = sorted(self._sort_keys.keys() - unread, key=self._sort_keys.__getitem__)
        sources = params + [wire for wire in self._inputs if wire not in unread]
        parameters = map((self._old_params | self._new_params).__getitem__, params)
        result = assemble_wiring({w: types[w] for w in sources}, parameters, steps, outputs)
        if original.input_names:
            named = zip(self._wires[original.n_params :], original.input_names, strict=False)
            names = tuple(name for group, name in named for wire in group if wire not in unread)
            result = replace(result, input_names=names)
        return Splice(result, tuple(None if wire in self._new_params else wire for wire in sources))

    def _make_names_unique(self) -> None:
        """Give old parameters the names they were known by, and number new ones that clash."""
        old = self._old_params
        for group, name in zip(self._wires, self._original.param_names, strict=False):
            for wire in group:
                old[wire] = old[wire]._replace(name=name)
        new = {wire: each for wire, each in self._new_params.items() if wire not in self._unread}
        taken = {each.name for wire, each in old.items() if wire not in self._unread}
        repeats = Counter(each.name for each in new.values())
        taken |= {name for name, times in repeats.items() if times > 1}
        numbers: Counter[str] = Counter()
        for wire, each in new.items():
            name = each.name
            while name in taken:
                numbers[each.name] += 1
                name = f"{each.name}_{numbers[each.name]}"
            taken.add(name)
            self._new_params[wire] = each._replace(name=name)


def fit_image(
    sources: Wires, targets: Wires, ports: Sequence[Parameter | None], new: Wiring
) -> Splice | None:
    """Return `new` as the image of a box with these types, or None if the types disagree.

    `ports` has the parameter at each source of the box, or None for an input. A parameter of `new`
    with the name and type of one of those is fed by that port. Any other is a new one.
    """
    inputs = [k for k, each in enumerate(ports) if each is None]
    old = defaultdict(list)  # by name and type, the ports of the old parameters, last first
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


def _check_loop_image(loop: Loop, image: Any, retype: Retype) -> None:
    """Refuse the image of a loop if its types are not the images of the loop's wires.

    They can differ because a sequence has one more axis than the cell's wire, and so a separate
    image.
    """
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


def _append_image(
    steps: list[Step], types: list[Wire], image: Box | Wiring, given: list[int]
) -> Sequence[int]:
    """Append the boxes of `image`, fed by the wires `given`, and return its outputs."""
    if isinstance(image, Box):
        return add_step(steps, types, image, tuple(given))
    for box, sources, _ in image.steps:
        given += add_step(steps, types, box, tuple(map(given.__getitem__, sources)))
    return [given[wire] for wire in image.outputs]


def _prune_unread(
    steps: list[Step], outputs: list[int], unread: set[int], discard: Discard
) -> list[Step]:
    """Return `steps` without the boxes whose outputs are all `unread`.

    A copy loses its unread branches, and any other box has its unread outputs discarded. Both
    `unread` and `outputs` are updated in place.
    """
    kept: list[Step] = []
    renamed: dict[int, int] = {}  # a copy with one branch left becomes a plain wire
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
