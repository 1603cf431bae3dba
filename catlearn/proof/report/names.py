"""What a verdict calls the two sides, their sources and their outputs.

The *sources* of a claim are its parameters, then its inputs, then any targets. A side is given by
its number: 0 for the left and 1 for the right.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.build.source_names import declared_names, input_names
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import unique_names
from catlearn.formulas import Names, source_names
from catlearn.formulas.maps import box_names, own_output_names
from catlearn.notation.names import RESERVED, NameSet
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant
from catlearn.primitives.scalar.symbols import coordinate
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.terms import Variable

SIDES = ("left", "right")


class ParameterName(NamedTuple):
    """What one coordinate of the parameters is called."""

    wire: tuple[int, str]  # the position and the name of its wire
    entry: str  # its own name, such as W[0,1]


@final
class Naming:
    """The names that the verdict on `claim` uses. `sides` are the names of its two sides."""

    def __init__(self, claim: Statement, sides: tuple[str, str] = SIDES) -> None:
        self.claim, self.sides = claim, sides

    def side(self, k: int) -> str:
        """Return side `k` as a noun: "left side", or the user's name for it."""
        return f"{SIDES[k]} side" if self.sides == SIDES else self.sides[k]

    def place(self, k: int) -> str:
        """Return side `k` as a place: "on the left", or "in" and the user's name for it."""
        return f"on the {SIDES[k]}" if self.sides == SIDES else f"in {self.sides[k]}"

    def both(self, left: object, right: object) -> str:
        """Return a value for each side in words, such as "4 on the left and 2 on the right"."""
        return f"{left} {self.place(0)} and {right} {self.place(1)}"

    @cached_property
    def names(self) -> Names:
        """The names of the sources, which are all different.

        They are the left side's, except that the inputs are named by a side that names them all,
        or else a. The targets get another letter if theirs is in use.
        """
        own, forward = source_names(self.claim.maps[0]), self.claim.maps[0][0].wiring
        # A parameter that is named after its space P is a point p of that space.
        spaces = zip(own.params, forward.param_types, strict=True)
        params = tuple(n.lower() if w.name and n.startswith(w.name) else n for n, w in spaces)
        theirs = box_names(self.claim.maps[1])
        own = own._replace(taken=own.taken | theirs)
        reserved = own.taken - set(own.sources) | theirs | RESERVED
        lettered = [unique_names([letter] * len(own.targets)) for letter in "bytv"]
        for inputs in map(unique_names, self._candidate_input_names()):
            for targets in [own.targets, *lettered]:
                chosen = Names(params, inputs, targets, own.taken | {*params, *inputs, *targets})
                if len(NameSet(chosen.sources) - reserved) == len(chosen.sources):
                    return chosen
        return own

    @cached_property
    def has_infinity(self) -> bool:
        """Whether a side has an infinite constant, as the mask of an attention has."""
        boxes = {step.box for wiring in self.claim.wirings for step in wiring.flat.steps}
        return any(map(_has_infinity, boxes))

    def _candidate_input_names(self) -> list[Sequence[str]]:
        """Return the ways to name all the inputs, the best first."""
        claim = self.claim
        n_inputs = claim.maps[0][0].wiring.n_inputs
        offered: list[Sequence[str]] = []
        for side, maps in zip((claim.lhs, claim.rhs), claim.maps, strict=True):
            forward = maps[0].wiring
            offered += [input_names(side._wiring), declared_names(forward)[forward.n_params :]]
        complete = [names for names in offered if len(names) == n_inputs and all(names)]
        distinct = [names for names in complete if len(set(names)) == len(names)]
        return [*distinct, *complete, ["a"] * n_inputs]

    def for_domain(self, domain: Statement, taken: Iterable[str]) -> Naming:
        """Return a naming for `domain`, the claim that gives the conditions of a proof by rules.

        Its inputs are this claim's inputs and targets, and then any noise. No name that is made up
        will be one of those in `taken`.
        """
        other, own = Naming(domain, self.sides), self.names
        known = own.inputs + own.targets
        inputs = known + unique_names(["ξ"] * (len(domain.source_types) - len(own.sources)))
        other.names = Names(own.params, inputs, (), own.taken | {*inputs, *taken})
        return other

    def variable(self, variable: Variable) -> str:
        """Return the name of a variable: a source, one of its entries, or a constant."""
        if not isinstance(variable.place, tuple):
            return str(variable.place)
        wire, index = variable.place
        return coordinate(self.names.sources[wire], index)

    def output(self, k: int, position: Sequence[int]) -> str:
        """Return the name of an output of map `k`. `position` is a wire and an index in it."""
        claim, each = self.claim, self.claim.maps[0][k]
        params = self.names.params if claim.via is None else claim.maps[1][0].wiring.param_names
        if each.method == "update" and len(params) > 1 and claim.updates_match_params:
            labels: Sequence[str] = [f"U[{name}]" for name in params]
        else:
            # "I = J(q, I(p, a))" would use one letter for two things.
            boxes = (step.box for step in each.wiring.steps)
            is_taken = any(type(box) is Arbitrary and box.name == each.letter for box in boxes)
            plain = each.method if is_taken else each.letter
            own = own_output_names(each.wiring, self.names) or [""] * len(claim.output_types(k))
            labels = unique_names([name or plain for name in own])
        return coordinate(labels[position[0]], tuple(position[1:]))

    def parameter(self, side: int, place: int) -> ParameterName:
        """Return the names of the parameter coordinate number `place` of a side."""
        wires = self.claim.params[side]
        starts = self._starts[side]
        k = bisect(starts, place) - 1
        name = self.claim.maps[side][0].wiring.param_names[k]
        index = np.unravel_index(place - starts[k], wires[k].shape) if wires[k].shape else ()
        return ParameterName((k, name), coordinate(name, tuple(map(int, index))))

    @cached_property
    def _starts(self) -> list[list[int]]:
        """For each side, the coordinate at which each parameter wire starts."""
        return [list(accumulate((w.size for w in wires), initial=0)) for wires in self.claim.params]


def _has_infinity(box: Box) -> bool:
    if type(box) is Constant:
        return bool((box.value == math.inf).any() or (box.value == -math.inf).any())
    return type(box) is Formula and any(expr.has(sp.oo, -sp.oo) for expr in box.exprs)
