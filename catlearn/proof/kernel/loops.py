"""Induction on a loop's length: replacing a loop by a closed form that has no loop.

Each wire s of the state follows one of these *recurrences*, where the *increment* a does not depend
on s. The left column is a claim about one step, for all states and rows, which the certificate must
prove. The right column follows from it by induction on t.

    sum      w′ s′ = w s + a       wₜ sₜ = w₀ s₀ + Σⱼ aⱼ, over j ≤ t
    max      s′ = max(s, a)        sₜ = max(s₀, a₁, …, aₜ), and likewise min
    decay    s′ = eᵍ s + a         sₜ = exp(Gₜ) (s₀ + Σⱼ aⱼ exp(−Gⱼ)), where Gₜ = Σⱼ gⱼ

The *weight* w is 1, or exp(±m) for another wire m of the state, as in an online softmax. The wires
are solved one after another, so a and g may read those that are solved already. Once the state
before each step is known, the outputs are the cell applied to all the rows at once. So a loop
without a state is a map.

The closed form has a value only where the loop has one. For that, a step may put no condition on
the state, and no infinity may enter the loop, except as a start such as the −∞ of a maximum.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, NamedTuple, final

from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import Length
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.arange import arange
from catlearn.primitives.autodiff import Tape, vectorise_wiring
from catlearn.primitives.numpy_api.along_axes import cumsum, flip
from catlearn.primitives.numpy_api.operations import where
from catlearn.primitives.scan import Scan
from catlearn.primitives.tracer import Tracer, finish, inline, tracers
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.conditions import SHAPES, conditions_of
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.rejection import RejectedError, require
from catlearn.proof.kernel.terms import subterms
from catlearn.proof.kernel.wires import WireReading

Kind = Literal["sum", "max", "min", "decay"]
_NEUTRAL = {"sum": 0, "decay": 0, "max": -math.inf, "min": math.inf}
_EXTREMES = {"max": "maximum", "min": "minimum"}


class Recurrence(NamedTuple):
    """How the wire `state` changes in a step.

    A sum with a `weight` (m, sign, axes) has w = exp(sign · m), with so many axes of length 1 after
    those of m.
    """

    state: int
    kind: Kind
    weight: tuple[int, int, int] | None = None


class _Sources(NamedTuple):
    """The values that go into a cell, or into a loop."""

    shared: list[Tracer]
    state: list[Tracer]
    rows: list[Tracer]


def turn_forwards(box: Box) -> Box | Wiring:
    """Replace a loop that starts at the last row by one that starts at the first, between flips."""
    if type(box) is not Scan or not box.backwards:
        return box
    builder = Builder()
    wires = builder.parameters_of(box.cell) + builder.inputs(box.sources[box.n_params :])
    shared, state, rows = box.parts(tracers(builder, wires))
    forwards = Wiring.of_box(Scan(box.cell, box.steps, box.n_state))
    results = inline(builder, forwards, [*shared, *state, *(flip(x, 0) for x in rows)])
    return finish(builder, [*results[: box.n_state], *(flip(x, 0) for x in results[box.n_state :])])


def states_read(loop: Scan) -> list[frozenset[int]]:
    """Return, for each wire of the next state, the wires of the state that it is computed from."""
    sources = [frozenset[int]()] * loop.cell.n_sources
    sources[loop.n_params : loop.n_params + loop.n_state] = (
        frozenset([k]) for k in range(loop.n_state)
    )
    read = loop.cell.flat.run(sources, lambda box, x: [frozenset().union(*x)] * len(box.targets))
    return read[: loop.n_state]


@final
class Induction:
    """The solving of one use of a loop: the box at `place` among the flat steps of a side.

    Call `claims_for` with a recurrence, prove those claims, and call `accept`. When every wire of
    the state is `solved`, `closed_form` gives the new claim.

    Raises:
        RejectedError: That box is no forward loop, or an infinity may enter it.
    """

    def __init__(self, claim: Statement, side: int, place: int) -> None:
        require(not claim.lhs._is_two_way and side in (0, 1), "only a function is solved")
        self._claim, self._side, self._place = claim, side, place
        self._wiring = (claim.lhs, claim.rhs)[side]._wiring.flat
        loop = self._wiring.steps[place].box
        if type(loop) is not Scan or loop.backwards or place < 0:
            raise RejectedError("there is no forward loop at that place")
        self.loop = loop
        self.solved: dict[int, Recurrence] = {}
        self._infinite_starts = self._find_infinite_starts() if loop.n_state else {}

    def claims_for(self, recurrence: Recurrence) -> list[Statement]:
        """Return what a recurrence claims: of any step, and of the first if a start is infinite."""
        k, kind, weight = recurrence
        require(k in range(self.loop.n_state) and k not in self.solved, "no such wire is unsolved")
        require(states_read(self.loop)[k] <= {k, *self.solved}, "it reads an unsolved wire")
        require(kind in _NEUTRAL, "there is no such recurrence")
        if weight is not None:
            require(kind == "sum" and weight[0] in self.solved, "a weight is not solved")
        starts = [{}, self._infinite_starts] if self._infinite_starts else [{}]
        return [self._about_a_step(recurrence, each) for each in starts]

    def accept(self, recurrence: Recurrence, readings: Sequence[Reading]) -> None:
        """Record a recurrence. The caller has checked proofs of its claims, in these readings."""
        require(all(map(self.is_free_of_state, readings)), "a step has a condition on the state")
        self.solved[recurrence.state] = recurrence

    def is_free_of_state(self, reading: Reading) -> bool:
        """Return whether a step gives a finite value, under conditions on its row alone."""
        state = self.loop.parts(reading.sources)[1]
        variables = {term for array in state for term in array.flat}
        conditions = conditions_of(reading.roots(), reading.given)
        return _is_finite(reading) and all(
            each.always and variables.isdisjoint(subterms([each.term]))
            for each in conditions
            if each.reason != SHAPES
        )

    def closed_form(self, *, by_cumsum: bool) -> Statement:
        """Return the claim with the closed form in the place of the loop.

        Running totals are written with a triangular mask, or else `by_cumsum`.
        """
        require(len(self.solved) == self.loop.n_state, "a wire of the state is not solved")

        def solve(sources: list[Tracer]) -> list[Tracer]:
            return _ClosedForm(self, _Sources(*self.loop.parts(sources)), by_cumsum).outputs()

        old = (self._claim.lhs, self._claim.rhs)[self._side]
        new = old._from_wiring(self._with_loop_as(solve))
        claim = replace(self._claim, rhs=new) if self._side else replace(self._claim, lhs=new)
        require(set(claim.margins) <= set(self._claim.margins), "some sizes are lost")
        return claim

    def step(self, recurrence: Recurrence, at: _Sources) -> Tracer:
        """Return w′ s′, the weighted next value of a recurrence's wire."""
        builder = at.state[0].builder
        following = inline(builder, self.loop.cell, [*at.shared, *at.state, *at.rows])
        return _weigh(recurrence, following, following[recurrence.state])

    def increment(self, recurrence: Recurrence, at: _Sources) -> Tracer:
        """Return a: the step that starts with the wire, and that of its weight, neutral."""
        state = list(at.state)
        emptied = [recurrence]
        if recurrence.weight is not None:
            emptied.append(self.solved[recurrence.weight[0]])
        for k, kind, _ in emptied:
            state[k] = _filled(state[k], _NEUTRAL[kind])
        return self.step(recurrence, at._replace(state=state))

    def rate(self, recurrence: Recurrence, at: _Sources) -> Tracer:
        """Return g: the logarithm of the slope of s′ in s. A wrong slope fails the step's proof."""
        k, state = recurrence.state, list(at.state)
        state[k] = _filled(state[k], 0)
        changes: list[Tracer | None] = [None] * len(self.loop.cell.outputs)
        changes[k] = _filled(state[k], 1)
        tape = Tape(state[k].builder, self.loop.cell, [*at.shared, *state, *at.rows])
        slope = tape.pull_back(changes)[len(at.shared) + k]
        if slope is None:
            raise RejectedError("the state is not used")
        return slope.log()

    def on_one_row(self, build: Callable[[_Sources], Sequence[Tracer]]) -> Wiring:
        """Return the diagram that `build` makes from the sources of the cell."""
        cell, builder = self.loop.cell, Builder(share=True)
        sources = tracers(builder, builder.parameters_of(cell) + builder.inputs(cell.input_types))
        return finish(builder, build(_Sources(*self.loop.parts(sources))))

    def _about_a_step(self, recurrence: Recurrence, starts: dict[int, float]) -> Statement:
        """Return the claim that a step follows the recurrence, with these wires at infinity."""

        def start(at: _Sources) -> _Sources:
            state = [_filled(x, starts[k]) if k in starts else x for k, x in enumerate(at.state)]
            return at._replace(state=state)

        def predicted(at: _Sources) -> Tracer:
            s, a = at.state[recurrence.state], self.increment(recurrence, at)
            if recurrence.kind == "decay":
                return self.rate(recurrence, at).exp() * s + a
            if recurrence.kind == "sum":
                return _weigh(recurrence, at.state, s) + a
            return s.combine(_EXTREMES[recurrence.kind], s, a)

        left = self.on_one_row(lambda at: [self.step(recurrence, start(at))])
        right = self.on_one_row(lambda at: [predicted(start(at))])
        order = tuple(range(left.n_params))
        return Statement(Para._from_wiring(left), Para._from_wiring(right), order)

    def _find_infinite_starts(self) -> dict[int, float]:
        """Return the wires of the state that start at ±∞. Any other source must be finite."""
        entering: list[Wiring] = []

        def record(sources: list[Tracer]) -> list[Tracer]:
            entering.append(finish(sources[0].builder, sources))
            return sources[0].apply(self.loop, sources)

        self._with_loop_as(record)
        f = Para._from_wiring(entering[0])
        claim = Statement(f, f, tuple(range(entering[0].n_params)))
        goals, starts = WireReading(claim, claim.pairing).goals, {}
        for order, finite in pairwise(goals):
            if order.position == finite.position:  # the two goals of a value that may be infinite
                k = order.position[0] - self.loop.n_params
                require(k in range(self.loop.n_state) and order.left.op == "number", "an infinity")
                starts[k] = order.left.label * math.inf
        return starts

    def _with_loop_as(self, image: Callable[[list[Tracer]], list[Tracer]]) -> Wiring:
        """Return the side, with the outputs of the loop made from its sources by `image`."""
        wiring, builder = self._wiring, Builder(share=True)
        wires = builder.parameters_of(wiring) + builder.inputs(wiring.input_types)
        for place, (box, used, _) in enumerate(wiring.steps):
            sources = [wires[wire] for wire in used]
            if place == self._place:
                wires += [x.wire for x in image(tracers(builder, sources))]
            else:
                wires += builder.apply(box, sources)
        new = builder.finish([wires[wire] for wire in wiring.outputs])
        return replace(new, input_names=wiring.input_names, output_names=wiring.output_names)


class _History(NamedTuple):
    """A quantity before each step and after each, along a first axis, and after the last."""

    before: Tracer
    after: Tracer
    last: Tracer


@final
class _ClosedForm:
    """The outputs of a solved loop, built on the values that go into it."""

    def __init__(self, induction: Induction, at: _Sources, by_cumsum: bool) -> None:
        self._induction, self._at, self._by_cumsum = induction, at, by_cumsum
        self._steps: Length = induction.loop.steps
        self._histories: dict[int, _History] = {}
        for k, recurrence in induction.solved.items():
            self._histories[k] = self._solve(recurrence)

    def outputs(self) -> list[Tracer]:
        """Return the last state, and then the rows of each output."""
        loop = self._induction.loop
        state = [self._histories[k] for k in range(loop.n_state)]
        cell = _given_the_next_state(loop)
        sources = [*(s.before for s in state), *self._at.rows, *(s.after for s in state)]
        return [*(s.last for s in state), *self._on_all_rows(cell, sources)]

    def _on_all_rows(self, cell: Wiring, stacked: list[Tracer]) -> list[Tracer]:
        sources = [*self._at.shared, *stacked]
        mapped = [k >= len(self._at.shared) for k in range(len(sources))]
        return inline(sources[0].builder, vectorise_wiring(cell, self._steps, mapped), sources)

    def _at_each_step(self, build: Callable[[_Sources], Tracer]) -> Tracer:
        """Return the rows that `build` makes. It must not read a wire that is unsolved."""
        state = [
            self._histories[k].before if k in self._histories else self._repeated(_filled(x, 0))
            for k, x in enumerate(self._at.state)
        ]
        cell = self._induction.on_one_row(lambda at: [build(at)])
        return self._on_all_rows(cell, [*state, *self._at.rows])[0]

    def _repeated(self, x: Tracer) -> Tracer:
        return x.broadcast_to((self._steps, *x.shape))

    def _solve(self, recurrence: Recurrence) -> _History:
        k, kind, weight = recurrence
        start = self._at.state[k]
        increments = self._at_each_step(lambda at: self._induction.increment(recurrence, at))
        if kind == "decay":
            return self._solve_decay(recurrence, start, increments)
        if kind != "sum":
            running = self._accumulate(increments, kind)
            return _History(*(x.combine(_EXTREMES[kind], start, x) for x in running))
        first = _weigh(recurrence, self._at.state, start)
        totals = [first + x for x in self._accumulate(increments, "sum")]
        if weight is None:
            return _History(*totals)
        m, sign, axes = weight
        unweighted = []
        for total, exponent in zip(totals, self._histories[m], strict=True):
            aligned = _aligned(exponent, axes, total.ndim - start.ndim, total.ndim)
            unweighted.append(total * (-sign * aligned).exp())
        return _History(*unweighted)

    def _solve_decay(self, recurrence: Recurrence, start: Tracer, increments: Tracer) -> _History:
        rates = self._at_each_step(lambda at: self._induction.rate(recurrence, at))
        logs = self._accumulate(rates, "sum")
        totals = self._accumulate(increments * (-logs.after).exp(), "sum")
        return _History(*(g.exp() * (start + x) for g, x in zip(logs, totals, strict=True)))

    def _accumulate(self, rows: Tracer, kind: str) -> _History:
        """Return the sum, maximum or minimum of the earlier rows, with each row, and of all."""
        times = arange(rows, self._steps)
        here = times.reshape((self._steps, 1, *[1] * (rows.ndim - 1)))
        there = times.reshape((self._steps, *[1] * (rows.ndim - 1)))
        reduce = getattr(Tracer, kind)
        before = reduce(where(here > there, rows, _NEUTRAL[kind]), 1)
        after = reduce(where(here >= there, rows, _NEUTRAL[kind]), 1)
        if kind == "sum" and self._by_cumsum:
            after = cumsum(rows, 0)
            before = after - rows
        return _History(before, after, reduce(rows, 0))


def _given_the_next_state(loop: Scan) -> Wiring:
    """Return the outputs of a cell, which takes its next state as further inputs and reads that."""
    cell, builder = loop.cell.flat, Builder(share=True)
    sources = builder.parameters_of(cell) + builder.inputs(cell.input_types)
    computed = builder.inline(cell, sources)[: loop.n_state]
    known = dict(zip(computed, builder.inputs(cell.input_types[: loop.n_state]), strict=True))

    def apply(box: Box, args: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Follow each wire twice: as the cell computes it, and as it is computed now."""
        old, new = (builder.apply(box, [pair[k] for pair in args]) for k in (0, 1))
        return [(a, known.get(a, b)) for a, b in zip(old, new, strict=True)]

    outputs = cell.run([(wire, wire) for wire in sources], apply)
    return builder.finish([new for _, new in outputs[loop.n_state :]])


def _weigh(recurrence: Recurrence, state: Sequence[Tracer], x: Tracer) -> Tracer:
    """Return x times the recurrence's weight in this state."""
    if recurrence.weight is None:
        return x
    m, sign, axes = recurrence.weight
    weighted = x * (sign * _aligned(state[m], axes, 0, x.ndim)).exp()
    require(weighted.type == x.type, "a weight does not fit")
    return weighted


def _aligned(x: Tracer, after: int, leading: int, rank: int) -> Tracer:
    """Give x so many axes of length 1 `after` its own, and more behind its `leading` axes."""
    own = (*x.shape[leading:], *[1] * after)
    return x.reshape((*x.shape[:leading], *[1] * (rank - leading - len(own)), *own))


def _filled(like: Tracer, value: float) -> Tracer:
    """Return an array of the type of `like`, with this value in every entry."""
    filled = like.constant(value, whole=like.type.is_whole).broadcast_to(like.shape)
    require(filled.type == like.type, "an integer cannot be infinite")
    return filled


def _is_finite(reading: Reading) -> bool:
    """Return whether no output of a reading may be infinite, which would give it two goals."""
    return len({goal.position for goal in reading.goals}) == len(reading.goals)
