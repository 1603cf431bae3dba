"""Noise, statistics and loops: each step here gives a claim that implies the one that it is given.

Noise becomes inputs, so what is proved holds for every draw. A statistic is what it gives.
A loop of a fixed length is its unrolling, and by induction loops of equal cells are equal.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from catlearn.build import train_mode
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.categories.para_lens import differentiate
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR, R, ty_of
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.noise import Noise
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import stop_gradient
from catlearn.primitives.statistic import Statistic
from catlearn.primitives.tracer import finish, tracers
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.rejection import require


def boxes_of(claim: Statement, *kinds: type[Box]) -> list[Box]:
    """The different boxes of these kinds in its two sides, in `given` and in `via`."""
    wirings = filter(None, (claim.lhs._wiring, claim.rhs._wiring, claim.given, claim.via))
    boxes = (box for wiring in wirings for box in train_mode.boxes_in(wiring))
    return list(dict.fromkeys(box for box in boxes if type(box) in kinds))


def loops_of(claim: Statement) -> list[Scan]:
    return [box for box in boxes_of(claim, Scan) if type(box) is Scan]


def noise_of(side: Morphism) -> list[Noise]:
    return _exposed(side)[1]


def _exposed(side: Morphism) -> tuple[Morphism, list[Noise]]:
    """The side with an input for each draw, and then one for the mode if it asks for that."""
    inner, noise = train_mode.expose_noise(
        train_mode.substitute_everywhere(side._wiring, _with_scalar_mode)
    )
    flags = [k for k, box in enumerate(noise) if box.law == "mode"]
    if len(flags) < 2:
        return side._from_wiring(inner), noise
    others = [k for k in range(len(noise)) if k not in flags]
    category: Any = type(side)
    spread = ty_of(noise[k].wire for k in others) @ category.copy(R(), len(flags))
    spread >>= category.permutation(spread.cod, np.argsort(others + flags).tolist())
    return side.dom @ spread >> side._from_wiring(inner), [noise[k] for k in (*others, flags[0])]


def _with_scalar_mode(box: Box) -> Box | Wiring:
    if type(box) is not Noise or box.law != "mode" or not box.wire.shape:
        return box
    builder = Builder()
    (mode,) = tracers(builder, builder.apply(Noise(SCALAR, "mode"), ()))
    return finish(builder, [mode.broadcast_to(box.wire.shape)])


def expose_claim_noise(claim: Statement, places: Sequence[int]) -> Statement:
    """The claim with inputs for its noise: the left side's draws, and then any others.

    Draw k of the right side is input ``places[k]`` of those. Draws of one law may be the same.
    """
    claim = _mapped(
        claim, lambda wiring: train_mode.substitute_everywhere(wiring, _without_statistic)
    )
    left, right = noise_of(claim.lhs), noise_of(claim.rhs)
    if not left and not right:
        return claim
    draws = dict(enumerate(left)) | dict(zip(places, right, strict=True))
    require(len(set(places)) == len(right) and sorted(draws) == list(range(len(draws))), "draws")
    require(all(draws[k] == box for k, box in enumerate(left)), "draws of different laws")
    wires = tuple(draws[k].wire for k in range(len(draws)))

    def widened(side: Morphism, used: Sequence[int]) -> Morphism:
        order = [*used, *(k for k in range(len(wires)) if k not in used)]
        kept, spare = (ty_of(wires[k] for k in ks) for ks in (used, order[len(used) :]))
        choice = side.permutation(ty_of(wires), order) >> kept @ type(side).discard(spare)
        whole = (side.dom @ choice >> _exposed(side)[0])._wiring
        names = [name or "a" for name in side._wiring.input_names or ("",) * len(side.dom)]
        return side._from_wiring(replace(whole, input_names=(*names, *["ξ"] * len(wires))))

    given = claim.given
    if given is not None:  # it does not read the noise, which comes ahead of any targets
        builder, ahead = Builder(), claim.lhs._maps()[0].wiring.n_inputs
        sources = builder.parameters_of(given) + builder.inputs(given.input_types[:ahead])
        builder.inputs(wires)
        sources += builder.inputs(given.input_types[ahead:])
        given = builder.finish(builder.inline(given, sources))
    lhs, rhs = widened(claim.lhs, range(len(left))), widened(claim.rhs, places)
    return replace(claim, lhs=lhs, rhs=rhs, given=given)


def unroll_claim(claim: Statement) -> Statement:
    return _mapped(claim, train_mode.unroll_loops)


def about_cells(claim: Statement, left: Scan, right: Scan, order: Order | None) -> Statement:
    """That two loops have equal cells, and also equal derivatives if the claim may take those."""
    require(are_alike(left, right), "the loops differ in more than their cells")
    read = differentiate if claim.lhs._is_two_way else Para._from_wiring
    return Statement(read(left.cell), read(right.cell), order)


def are_alike(left: Scan, right: Scan) -> bool:
    def outline(loop: Scan) -> object:
        return loop.steps, loop.n_state, loop.backwards, loop.cell.input_types, loop.targets

    return outline(left) == outline(right)


def with_loop(claim: Statement, kept: Scan, replaced: Scan, order: Order) -> Statement:
    """`kept` in place of `replaced`, whose parameter ``order[k]`` is its parameter k."""
    builder = Builder()
    wires = builder.parameters_of(replaced.cell)
    inputs = builder.inputs(replaced.sources[len(wires) :])
    image = builder.finish(builder.apply(kept, [*(wires[k] for k in order), *inputs]))
    return _mapped(
        claim,
        lambda w: train_mode.substitute_everywhere(w, lambda x: image if x == replaced else x),
    )


def _mapped(claim: Statement, change: Callable[[Wiring], Wiring]) -> Statement:
    lhs, rhs = (side._from_wiring(change(side._wiring)) for side in (claim.lhs, claim.rhs))
    given, via = (None if each is None else change(each) for each in (claim.given, claim.via))
    return replace(claim, lhs=lhs, rhs=rhs, given=given, via=via)


def _without_statistic(box: Box) -> Box | Wiring:
    if type(box) is not Statistic:
        return box
    builder = Builder()
    chosen = tracers(builder, builder.inputs(box.sources))[box.chosen]
    return finish(builder, [chosen if box.training else stop_gradient(chosen)])
