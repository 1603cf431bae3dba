"""A diagram in training: its noise on input wires, and its statistics taken across the batch.

With noise on wires a step is a plain function of the draws, so Theorem III.2 holds for it as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR
from catlearn.diagram.two_way import ExplicitBox, LiftedBox
from catlearn.diagram.wiring import Block, Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.primitives.constants import lift
from catlearn.primitives.formula import Formula
from catlearn.primitives.noise import Noise
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import StatedReverse
from catlearn.primitives.statistic import Statistic
from catlearn.primitives.tracer import finish, tracers


class NoisyWiring(NamedTuple):
    """A diagram with one more input, after its own, for each of `noise`."""

    wiring: Wiring
    noise: list[Noise]


def boxes_in(wiring: Wiring) -> Iterator[Box]:
    """Yield the boxes at any depth, also those in the definitions of learners, lenses and loops."""
    return (step.box for part in wiring.nested() for step in part.steps)


def substitute_everywhere(wiring: Wiring, image: Callable[[Box], Box | Wiring]) -> Wiring:
    """Return `wiring` with every box, at any depth, replaced by an image of the same type.

    Inner boxes are replaced first.
    """
    done: dict[int, Wiring] = {}
    for part in wiring.nested():
        images = [image(_with_wirings(step.box, done)) for step in part.steps]
        if any(new is not step.box for new, step in zip(images, part.steps, strict=True)):
            noiseless = [NoisyWiring(_as_wiring(each), []) for each in images]
            done[id(part)] = _with_images(part, noiseless).wiring
    return done.get(id(wiring), wiring)


@memoised
def expose_noise(wiring: Wiring, *, seeds: bool = True) -> NoisyWiring:
    """Return `wiring` with an input for each use of noise, in order.

    The input carries the value of the noise box, or with `seeds` the seed that it is made from.
    """
    done: dict[int, NoisyWiring] = {}  # by id, the wirings that hold noise
    for part in wiring.nested():
        boxes = [step.box for step in part.steps]
        inside = (inner for box in boxes for inner in _wirings_in(box))
        if any(box.is_random for box in boxes) or any(id(inner) in done for inner in inside):
            done[id(part)] = _with_images(part, [_expose_box(box, done, seeds) for box in boxes])
    return done.get(id(wiring), NoisyWiring(wiring, []))


def _expose_box(box: Box, done: dict[int, NoisyWiring], seeds: bool) -> NoisyWiring:
    """Return one box with its noise as inputs, given those wirings inside it that are `done`."""
    if type(box) is Noise:
        if not seeds or box.of_seed == slot(0):
            return NoisyWiring(Wiring.of_permutation(box.targets, [0]), [box])
        return NoisyWiring(Wiring.of_box(Formula(box.name, [box.of_seed], box.targets)), [box.seed])
    if type(box) is Arbitrary and box.random:
        return NoisyWiring(_as_wiring(box.with_seed()), [Noise(SCALAR, "normal")])
    if type(box) is ArbitraryReverse and box.is_random:
        raise InputError(
            f"{box.name} is the derivative of a random operation that catlearn lacks, so it "
            "cannot be tied to that operation's draw. Write that part with nn.noise."
        )
    noisy = [done[id(inner)] for inner in _wirings_in(box) if id(inner) in done]
    if not noisy:
        return NoisyWiring(_as_wiring(box), [])
    if not isinstance(box, Block | LiftedBox):
        raise InputError(
            f"The maps of {box.name!r} were written out and hold noise, so its two passes "
            "would draw apart. Keep nn.dropout and nn.noise in a Para, and apply L to that."
        )
    changed = {id(inner): noisy[0].wiring for inner in _wirings_in(box)}
    return NoisyWiring(_as_wiring(_with_wirings(box, changed)), noisy[0].noise)


def _wirings_in(box: Box) -> list[Wiring]:
    return [argument for argument in box.arguments if type(argument) is Wiring]


@memoised
def to_train_mode(wiring: Wiring) -> NoisyWiring:
    """Return `wiring` as it runs in training, with its noise as inputs."""
    for box in boxes_in(wiring):
        if type(box) not in (ExplicitBox, StatedReverse):
            continue
        inside = (each for part in _wirings_in(box) for each in boxes_in(part))
        if any(type(each) is Statistic and not each.training for each in inside):
            raise InputError(
                f"The maps of {box.name!r} were written out with stored statistics. Keep "
                "nn.batch_norm in a Para, and train that."
            )
    return expose_noise(substitute_everywhere(wiring, _box_in_training))


def _box_in_training(box: Box) -> Box | Wiring:
    """Return what stands for `box` in training, where the mode is known and statistics move."""
    if type(box) is Noise and box.law == "mode":
        builder = Builder()
        return finish(builder, [lift(builder, 1).broadcast_to(box.wire.shape)])
    if type(box) is Formula and box.tag == "mode":  # so that the other branch is not computed
        builder = Builder()
        then = tracers(builder, builder.inputs(box.sources))[1]
        return finish(builder, [then.broadcast_to(box.targets[0].shape)])
    return box.in_training() if type(box) is Statistic else box


def build_loop(cell: Wiring, steps: object, n_state: int, backwards: bool) -> Wiring:
    """Return a loop around `cell`. The cell's noise is drawn outside it, a row for each step."""
    inner, noise = expose_noise(cell, seeds=False)
    loop = Scan(inner, steps, n_state, backwards)
    if not noise:
        return Wiring.of_box(loop, cell.parameters)
    builder = Builder()
    sources = builder.parameters_of(cell)
    sources += builder.inputs(loop.sources[cell.n_params : cell.n_sources])
    sources += [builder.apply(box.on_rows(loop.steps), ())[0] for box in noise]
    block = Block(loop.name, builder.finish(builder.apply(loop, sources)))
    return Wiring.of_box(block, cell.parameters)


def unroll_loops(wiring: Wiring) -> Wiring:
    """Return `wiring` with every loop of a fixed length written out."""
    return substitute_everywhere(
        wiring, lambda x: x.unrolled() if type(x) is Scan and type(x.steps) is int else x
    )


def _with_wirings(box: Box, changed: dict[int, Wiring]) -> Box:
    """Return `box` with the wirings that define it replaced as `changed` says, by their ids."""
    new: list[Any] = [changed.get(id(x), x) if type(x) is Wiring else x for x in box.arguments]
    if all(x is old for x, old in zip(new, box.arguments, strict=True)):
        return box
    return type(box)(**dict(zip(box.fields, new, strict=True)))


def _as_wiring(image: Box | Wiring) -> Wiring:
    return Wiring.of_box(image) if isinstance(image, Box) else image


def _with_images(wiring: Wiring, images: list[NoisyWiring]) -> NoisyWiring:
    """Return `wiring` with each step replaced by its image, whose noise becomes further inputs.

    Each wire is used once, so the builder adds no copy, and this serves every category.
    """
    builder, noise = Builder(), []
    wires = builder.parameters_of(wiring) + builder.inputs(wiring.input_types)
    for step, image in zip(wiring.steps, images, strict=True):
        drawn = builder.inputs(box.wire for box in image.noise)
        wires += builder.inline(image.wiring, [*(wires[wire] for wire in step.sources), *drawn])
        noise += image.noise
    built = builder.finish([wires[wire] for wire in wiring.outputs])
    own = wiring.input_names or ("a",) * wiring.n_inputs
    names = (*own, *["ξ"] * len(noise)) if noise else wiring.input_names
    return NoisyWiring(replace(built, input_names=names, output_names=wiring.output_names), noise)
