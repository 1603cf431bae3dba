"""Removing noise, statistics and loops: each step gives a claim that implies the one before.

Noise becomes inputs, so what is proved holds for every draw. A statistic, as in batch norm, becomes
the input that it passes on. A loop of a fixed length becomes its unrolling. And by induction, two
loops are equal if their *cells*, the diagrams of one iteration, are equal. `loops` has the
further induction that gives a loop a closed form.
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
from catlearn.diagram.objects import SCALAR, R, Wires, ty_of
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.noise import Noise
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import stop_gradient
from catlearn.primitives.statistic import Statistic
from catlearn.primitives.tracer import finish, tracers
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.loops import turn_forwards
from catlearn.proof.kernel.rejection import require


def boxes_of(claim: Statement, *kinds: type[Box]) -> list[Box]:
    """Return the distinct boxes of these types in a claim's two sides, `given` and `via`."""
    wirings = filter(None, (claim.lhs._wiring, claim.rhs._wiring, claim.given, claim.via))
    boxes = (box for wiring in wirings for box in train_mode.boxes_in(wiring))
    return list(dict.fromkeys(box for box in boxes if type(box) in kinds))


def loops_of(claim: Statement) -> list[Scan]:
    """Return a claim's distinct loops. A certificate names them by position."""
    return [box for box in boxes_of(claim, Scan) if type(box) is Scan]


def noise_of(side: Morphism) -> list[Noise]:
    """Return a side's draws, in the order of the inputs that they become."""
    return _expose_side_noise(side)[1]


def _expose_side_noise(side: Morphism) -> tuple[Morphism, list[Noise]]:
    """Return the side with an input for each draw, and the boxes that made those draws.

    The mode, which says whether the net is training, is one value however many boxes ask for it. So
    several such boxes share one input, which comes last.
    """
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
    """Replace a box that gives the mode as an array by a broadcast of the scalar mode."""
    if type(box) is not Noise or box.law != "mode" or not box.wire.shape:
        return box
    builder = Builder()
    (mode,) = tracers(builder, builder.apply(Noise(SCALAR, "mode"), ()))
    return finish(builder, [mode.broadcast_to(box.wire.shape)])


def expose_claim_noise(claim: Statement, places: Sequence[int]) -> Statement:
    """Return the claim without statistics, and with inputs for its noise.

    The new inputs are the left side's draws, and then any others. Draw k of the right side is
    input ``places[k]`` of those. It may share an input only with a draw of the same law, and not
    with another of its own side. Sides that are equal for every draw then have one distribution.
    """
    claim = _map_wirings(
        claim, lambda wiring: train_mode.substitute_everywhere(wiring, _without_statistic)
    )
    left, right = noise_of(claim.lhs), noise_of(claim.rhs)
    if not left and not right:
        return claim
    draws = dict(enumerate(left)) | dict(zip(places, right, strict=True))
    require(len(set(places)) == len(right) and sorted(draws) == list(range(len(draws))), "draws")
    require(all(draws[k] == box for k, box in enumerate(left)), "draws of different laws")
    wires = tuple(draws[k].wire for k in range(len(draws)))

    given = claim.given
    if given is not None:
        given = _ignore_noise(given, wires, claim.lhs._maps()[0].wiring.n_inputs)
    lhs = _add_noise_inputs(claim.lhs, wires, range(len(left)))
    rhs = _add_noise_inputs(claim.rhs, wires, places)
    return replace(claim, lhs=lhs, rhs=rhs, given=given)


def _add_noise_inputs(side: Morphism, wires: Wires, used: Sequence[int]) -> Morphism:
    """Give a side these further inputs. Those at `used` are its draws, and it discards the rest."""
    unused = [k for k in range(len(wires)) if k not in used]
    kept, spare = ty_of(wires[k] for k in used), ty_of(wires[k] for k in unused)
    category: Any = type(side)
    choice = side.permutation(ty_of(wires), [*used, *unused]) >> kept @ category.discard(spare)
    whole = (side.dom @ choice >> _expose_side_noise(side)[0])._wiring
    names = [name or "a" for name in side._wiring.input_names or ("",) * len(side.dom)]
    return side._from_wiring(replace(whole, input_names=(*names, *["ξ"] * len(wires))))


def _ignore_noise(given: Wiring, wires: Wires, n_inputs: int) -> Wiring:
    """Give a hypothesis unused inputs for the noise, after `n_inputs` and before any targets."""
    builder = Builder()
    sources = builder.parameters_of(given) + builder.inputs(given.input_types[:n_inputs])
    builder.inputs(wires)
    sources += builder.inputs(given.input_types[n_inputs:])
    return builder.finish(builder.inline(given, sources))


def unroll_claim(claim: Statement) -> Statement:
    """Return the claim with its loops unrolled."""
    return _map_wirings(claim, train_mode.unroll_loops)


def turn_loops_forwards(claim: Statement) -> Statement:
    """Return the claim with each loop that runs backwards as a forward one between two flips."""
    require(not claim.lhs._is_two_way, "only the loops of a function are turned")
    return _map_wirings(
        claim, lambda wiring: train_mode.substitute_everywhere(wiring, turn_forwards)
    )


def about_cells(claim: Statement, left: Scan, right: Scan, order: Order | None) -> Statement:
    """Return the claim that two loops have equal cells, with parameters matched by `order`.

    If the outer claim has backward maps, the cells' reverse derivatives must be equal too.
    """
    require(are_alike(left, right), "the loops differ in more than their cells")
    read = differentiate if claim.lhs._is_two_way else Para._from_wiring
    return Statement(read(left.cell), read(right.cell), order)


def are_alike(left: Scan, right: Scan) -> bool:
    """Return whether two loops differ in nothing but what their cells compute."""

    def outline(loop: Scan) -> object:
        return loop.steps, loop.n_state, loop.backwards, loop.cell.input_types, loop.targets

    return outline(left) == outline(right)


def with_loop(claim: Statement, kept: Scan, replaced: Scan, order: Order) -> Statement:
    """Return the claim with the loop `kept` in place of the loop `replaced`.

    Parameter k of `kept` is parameter ``order[k]`` of `replaced`. The caller shows the two equal.
    """
    builder = Builder()
    wires = builder.parameters_of(replaced.cell)
    inputs = builder.inputs(replaced.sources[len(wires) :])
    image = builder.finish(builder.apply(kept, [*(wires[k] for k in order), *inputs]))
    return _map_wirings(
        claim,
        lambda w: train_mode.substitute_everywhere(w, lambda x: image if x == replaced else x),
    )


def _map_wirings(claim: Statement, change: Callable[[Wiring], Wiring]) -> Statement:
    lhs, rhs = (side._from_wiring(change(side._wiring)) for side in (claim.lhs, claim.rhs))
    given, via = (None if each is None else change(each) for each in (claim.given, claim.via))
    return replace(claim, lhs=lhs, rhs=rhs, given=given, via=via)


def _without_statistic(box: Box) -> Box | Wiring:
    """Replace a statistic by the input that it passes on. A running average has no gradient."""
    if type(box) is not Statistic:
        return box
    builder = Builder()
    chosen = tracers(builder, builder.inputs(box.sources))[box.chosen]
    return finish(builder, [chosen if box.training else stop_gradient(chosen)])
