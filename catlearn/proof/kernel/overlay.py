"""Large claims, cut into lemmas: wires of the right side are replaced by equal ones of the left.

Both sides are laid over each other in one graph, where the same box on the same wires is one box.
A *cut* replaces a wire of the right side by a *partner*, perhaps reshaped or transposed. Its lemma
says that the two are equal, whatever the values on some earlier wires, the *frontier*. What comes
after a cut then falls on the left side's boxes by itself. The result is a claim that implies the
first, and in which the two sides may be the same diagram.

Three things make this sound:

- A lemma's variables are finite, so a wire that may be infinite is never on a frontier.
- A lemma without conditions holds for any values given to wires that have none, so such lemmas
  compose. Both wires of a lemma with conditions become outputs of both sides. The conditions are
  then those of the new claim, which lists them and needs a point that meets them all.
- A frontier wire that nothing reads any more becomes an output too, to keep its own conditions.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.categories.para import Para
from catlearn.compile.program import evaluate_numerically
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.wiring import Step, Wiring
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant, Sum
from catlearn.primitives.reductions import Softmax
from catlearn.primitives.stated import strip_stated_reverses
from catlearn.primitives.tracer import Tracer
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.extended import UnreadableError
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.wires import WireReading

_MOST_UNBOUNDED = 200  # boxes that are read to see whether infinite values have gone


class Cut(NamedTuple):
    """The claim that `wire` equals `partner`, for any values on the `frontier`.

    The partner is first given the shape `shape` and transposed by `axes`, if there are any, and
    then given the shape of `wire`.
    """

    wire: int
    partner: int
    frontier: tuple[int, ...] = ()
    shape: Shape = ()
    axes: tuple[int, ...] = ()


@final
class Overlay:
    """The two sides of a claim in `Para`, in one graph. A wire is a number.

    Attributes:
        left: The wire for each wire of the left side's flat diagram.
        theirs: The wires of the right side's sources.
        producers: The step that makes each wire that is not a source.
        n_left: The wires below this number are sources or the left side's.
        unbounded: The wires that may carry ±∞.
    """

    def __init__(self, claim: Statement, order: Order) -> None:
        require(type(claim.lhs) is type(claim.rhs) is Para, "only claims in Para are cut")
        require((claim.lhs.dom, claim.lhs.cod) == (claim.rhs.dom, claim.rhs.cod), "types differ")
        require(claim.given is None and not claim.factors, "a claim with hypotheses is not cut")
        require(claim.relation == "==", "an inequality is not cut")
        self.claim, self._builder = claim, Builder(share=True)
        self.producers: dict[int, Step] = {}
        self.unbounded: set[int] = set()
        self._constants: dict[Hashable, Box] = {}
        self._is_finite: dict[Hashable, bool] = {}
        self._replaced: dict[int, int] = {}
        self._kept: list[int] = []
        self._frontiers: set[int] = set()
        self._outputs: list[int] = []
        self.sides = [strip_stated_reverses(f._wiring).flat for f in (claim.lhs, claim.rhs)]
        left, right = self.sides
        params, inputs = self._builder.parameters_of(left), self._builder.inputs(left.input_types)
        self.left = left.values(params + inputs, self._apply)
        self.n_left = len(self.types)
        if claim.via is not None:
            self.theirs = claim.via.flat.run(params, self._apply) + inputs
        else:
            require(replace(claim, tolerance=0).allows(order, False), "parameters are mismatched")
            self.theirs = sorted(params, key=order.__getitem__) + inputs
        require([self.types[w] for w in self.theirs] == [*right.source_types], "the types differ")

    @property
    def types(self) -> list[Wire]:
        return self._builder.types

    def add_right_side(self, visit: Callable[[int, int], None]) -> list[int]:
        """Add the right side, and return the wire for each wire of its flat diagram.

        ``visit(k, wire)`` is called on each wire that box number k makes, not counting copies. It
        may `cut` that wire.
        """
        count = 0

        def apply(box: Box, sources: list[int]) -> list[int]:
            nonlocal count
            made = self._apply(box, sources)
            for wire in made:
                visit(count, wire)
            count += 1
            return [self._replaced.get(wire, wire) for wire in made]

        wires = self.sides[1].values(self.theirs, apply)
        self._outputs = [wires[k] for k in self.sides[1].outputs]
        return wires

    @property
    def is_closed(self) -> bool:
        """Whether every output of the right side has become the left side's."""
        return self._outputs == [self.left[k] for k in self.sides[0].outputs]

    def cut(self, cut: Cut, *, has_conditions: bool) -> None:
        """Replace a wire by its partner. The caller has checked the lemma."""
        new = self._replaced[cut.wire] = self._rearrange(self._builder, cut.partner, cut)
        for step in self._builder.steps[-3:]:
            self._note(step)
        self._frontiers.update(cut.frontier)
        if has_conditions:
            self._kept += [cut.wire, new]

    def cone(self, wires: Sequence[int], frontier: Sequence[int]) -> tuple[list[int], list[Step]]:
        """Return the sources and frontier wires that `wires` read, and the steps from those on."""
        stops, seen, pending = set(frontier), set(wires), list(wires)
        while pending:
            if (wire := pending.pop()) not in stops and wire in self.producers:
                new = set(self.producers[wire].sources) - seen
                seen |= new
                pending += new
        leaves = sorted(w for w in seen if w in stops or w not in self.producers)
        steps = {self.producers[w].targets[0]: self.producers[w] for w in seen.difference(leaves)}
        return leaves, [steps[first] for first in sorted(steps)]

    def pattern(self, cut: Cut) -> Hashable:
        """Return a key that two cuts share only if they have the same lemma."""
        require(self.unbounded.isdisjoint(cut.frontier), "a frontier may be infinite")
        return self._pattern([cut.partner, cut.wire], cut.frontier), cut.shape, cut.axes

    def lemma(self, cut: Cut) -> Statement:
        """Return the claim of a cut, with the partner on the left and no tolerance."""
        require(self.unbounded.isdisjoint(cut.frontier), "a frontier may be infinite")
        builder, (partner, wire) = self._extract([cut.partner, cut.wire], cut.frontier)
        ends = self._rearrange(builder, partner, cut), wire
        lhs, rhs = (Para._from_wiring(builder.finish([end])) for end in ends)
        return Statement(lhs, rhs, ())

    def are_near_constants(self, cut: Cut) -> bool:
        """Return whether a cut joins constant arrays that agree within the claim's tolerance."""
        leaves, steps = self.cone([cut.partner, cut.wire], ())
        if leaves or not all(_is_table(step.box) for step in steps):
            return False
        lemma = self.lemma(cut._replace(frontier=()))
        (a,), (b,) = (evaluate_numerically(f._wiring, [], float) for f in (lemma.lhs, lemma.rhs))
        with np.errstate(all="ignore"):
            gaps = np.where(a == b, 0, abs(a - b) / np.maximum(abs(a), abs(b)))
        return lemma.lhs.cod == lemma.rhs.cod and bool((gaps <= self.claim.tolerance).all())

    def extra_outputs(self) -> list[int]:
        """Return the wires that both sides must output, so that no condition is lost."""
        ends = [self.left[k] for k in self.sides[0].outputs] + self._outputs + self._kept
        live = {wire for step in self._builder.live_steps(ends) for wire in step.targets}
        dropped = sorted(w for w in self._frontiers - live if w in self.producers)
        return list(dict.fromkeys(self._kept + dropped))

    def remaining_claim(self) -> Statement:
        """Return the claim that is left after the cuts, with the left side's parameters."""
        extra, original = self.extra_outputs(), self.sides[0]

        def side(outputs: list[int]) -> Para:
            wiring = self._builder.finish(outputs + extra)
            return Para._from_wiring(replace(wiring, input_names=original.input_names))

        lhs, order = side([self.left[k] for k in original.outputs]), range(original.n_params)
        if self.is_closed:
            return Statement(lhs, lhs, tuple(order))
        return Statement(lhs, side(self._outputs), tuple(order), tolerance=self.claim.tolerance)

    def _apply(self, box: Box, sources: Sequence[int]) -> tuple[int, ...]:
        require(not box.is_random, "a claim with noise is not cut")
        if type(box) is Constant:  # whose name is only a caption
            box = self._constants.setdefault((box.targets, box.definition), box)
        made = self._builder.apply(box, sources)
        self._note(Step(box, tuple(sources), made))
        return made

    def _note(self, step: Step) -> None:
        """Record a step as the producer of its wires, and whether those may be infinite."""
        if not step.targets or step.targets[0] in self.producers:
            return
        self.producers.update(dict.fromkeys(step.targets, step))
        box = step.box
        if type(box) is Softmax or (self.unbounded.isdisjoint(step.sources) and _is_bounded(box)):
            return
        self.unbounded.update(step.targets)
        if step.sources and type(box) is not Sum and getattr(box, "movement", "none") == "none":
            self.unbounded -= {wire for wire in step.targets if self._reads_as_finite(wire)}

    def _reads_as_finite(self, wire: int) -> bool:
        """Return whether the reading of a wire, from finite wires on, has no infinite part."""
        frontier, seen, pending = set(), {wire}, [wire]
        while pending and len(seen) < _MOST_UNBOUNDED:
            for source in set(self.producers[pending.pop()].sources) - seen:
                seen.add(source)
                if source in self.unbounded:
                    pending.append(source)
                else:
                    frontier.add(source)
        if pending:
            return False
        if (key := self._pattern([wire], sorted(frontier))) not in self._is_finite:
            builder, ends = self._extract([wire], sorted(frontier))
            f = Para._from_wiring(builder.finish(ends))
            try:
                self._is_finite[key] = len(WireReading(Statement(f, f), ()).goals) <= 1
            except UnreadableError:
                self._is_finite[key] = False
        return self._is_finite[key]

    def _pattern(self, wires: list[int], frontier: Sequence[int]) -> Hashable:
        leaves, steps = self.cone(wires, frontier)
        numbers: dict[int, Hashable] = {wire: k for k, wire in enumerate(leaves)}
        outline = []
        for k, (box, sources, targets) in enumerate(steps):
            outline.append((box, *(numbers[wire] for wire in sources)))
            for port, wire in enumerate(targets):
                numbers.setdefault(wire, (k, port))
        types = tuple(self.types[wire] for wire in leaves)
        return types, tuple(outline), tuple(numbers[wire] for wire in wires)

    def _extract(self, wires: list[int], frontier: Sequence[int]) -> tuple[Builder, list[int]]:
        """Build the cone of `wires` anew, with an input for each of its leaves."""
        leaves, steps = self.cone(wires, frontier)
        builder = Builder(share=True)
        new = dict(zip(leaves, builder.inputs(self.types[w] for w in leaves), strict=True))
        for box, sources, targets in steps:
            made = builder.apply(box, [new[wire] for wire in sources])
            for old, wire in zip(targets, made, strict=True):
                new.setdefault(old, wire)
        return builder, [new[wire] for wire in wires]

    def _rearrange(self, builder: Builder, partner: int, cut: Cut) -> int:
        """Return the wire of the partner in the cut's layout. That adds at most three boxes."""
        x, wanted = Tracer(builder, partner), self.types[cut.wire]
        if cut.axes:
            x = x.reshape(cut.shape).transpose(cut.axes)
        if x.type != wanted:
            x = x.reshape(wanted.shape)
        require(x.type == wanted, "a partner has another type")
        return x.wire


def _is_table(box: Box) -> bool:
    """Return whether a box is a constant array of floats, or only moves entries."""
    if type(box) is Constant:
        return box.value.dtype.kind == "f" and box.targets[0].kind == "real"
    return getattr(box, "movement", "none") == "selects"


def _is_bounded(box: Box) -> bool:
    """Return whether a box holds no infinite constant, itself or in a diagram inside it."""
    if type(box) is Constant:
        if box.value.dtype == object:
            return not any(sp.S(x).has(sp.oo, -sp.oo, sp.zoo) for x in box.value.flat)
        return not np.isinf(box.value).any()
    if type(box) is Formula:
        return _are_bounded(box.exprs) and _are_bounded(tuple(box.exprs_as_written))
    inner = (w for part in box.arguments if type(part) is Wiring for w in part.nested())
    boxes = (step.box for wiring in inner for step in wiring.steps)
    return all(_is_bounded(each) for each in boxes if type(each) in (Constant, Formula))


@lru_cache(maxsize=4096)
def _are_bounded(exprs: tuple[sp.Expr, ...]) -> bool:
    return not any(expr.has(sp.oo, -sp.oo, sp.zoo) for expr in exprs)
