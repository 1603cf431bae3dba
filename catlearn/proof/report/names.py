"""What a verdict calls the sides, their sources and their outputs."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import final

import numpy as np

from catlearn.build.source_names import declared_names, input_names
from catlearn.diagram.wiring import unique_names
from catlearn.formulas import Names, source_names
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.scalar.symbols import coordinate
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.terms import Variable

SIDES = ("left", "right")


@final
class Naming:
    def __init__(self, claim: Statement, sides: tuple[str, str] = SIDES) -> None:
        self.claim, self.sides = claim, sides

    def side(self, k: int) -> str:
        return f"{SIDES[k]} side" if self.sides == SIDES else self.sides[k]

    def place(self, k: int) -> str:
        return f"on the {SIDES[k]}" if self.sides == SIDES else f"in {self.sides[k]}"

    def both(self, left: object, right: object) -> str:
        return f"{left} {self.place(0)} and {right} {self.place(1)}"

    @cached_property
    def names(self) -> Names:
        """The left side's names, but with inputs named by a side that names them all, or else a."""
        claim = self.claim
        names, forward = source_names(claim.maps[0]), claim.maps[0][0].wiring
        candidates = [
            found
            for side, maps in zip((claim.lhs, claim.rhs), claim.maps, strict=True)
            for found in (
                input_names(side._wiring),
                declared_names(maps[0].wiring)[maps[0].wiring.n_params :],
            )
            if len(found) == forward.n_inputs and all(found)
        ]
        # A parameter that is named after its space P is a point p of that space.
        spaces = zip(names.params, forward.param_types, strict=True)
        params = tuple(n.lower() if w.name and n.startswith(w.name) else n for n, w in spaces)
        others = names.taken - set(names.sources)
        distinct = [each for each in candidates if len(set(each)) == len(each)]
        for inputs in map(unique_names, [*distinct, *candidates, ["a"] * forward.n_inputs]):
            for letter in ["", *"bytv"]:
                targets = unique_names([letter] * len(names.targets)) if letter else names.targets
                chosen = Names(params, inputs, targets, names.taken | {*params, *inputs, *targets})
                if len(set(chosen.sources) - others) == len(chosen.sources):
                    return chosen
        return names

    def of_domain(self, domain: Statement, taken: Iterable[str]) -> Naming:
        """For a claim whose inputs are this one's inputs and targets, and then any noise."""
        other, own = Naming(domain, self.sides), self.names
        known = own.inputs + own.targets
        inputs = known + unique_names(["ξ"] * (len(domain.source_types) - len(own.sources)))
        other.names = Names(own.params, inputs, (), own.taken | {*inputs, *taken})
        return other

    def variable(self, variable: Variable) -> str:
        if not isinstance(variable.place, tuple):
            return str(variable.place)
        wire, index = variable.place
        return coordinate(self.names.sources[wire], index)

    def output(self, k: int, position: Sequence[int]) -> str:
        claim, each = self.claim, self.claim.maps[0][k]
        params = self.names.params if claim.via is None else claim.maps[1][0].wiring.param_names
        if each.method == "update" and len(params) > 1 and claim.updates_match_params:
            labels: Sequence[str] = [f"U[{name}]" for name in params]
        else:
            # "I = J(q, I(p, a))" would use one letter for two things.
            boxes = (step.box for step in each.wiring.steps)
            is_taken = any(type(box) is Arbitrary and box.name == each.letter for box in boxes)
            plain = each.method if is_taken else each.letter
            own = each.wiring.output_names or [""] * len(claim.output_types(k))
            labels = unique_names([name or plain for name in own])
        return coordinate(labels[position[0]], tuple(position[1:]))

    def parameter(self, side: int, place: int) -> tuple[int, str, str]:
        """For a parameter coordinate: its wire, that wire's name, and its own."""
        wires = self.claim.params[side]
        starts = self._starts[side]
        k = bisect(starts, place) - 1
        name = self.claim.maps[side][0].wiring.param_names[k]
        index = np.unravel_index(place - starts[k], wires[k].shape) if wires[k].shape else ()
        return k, name, coordinate(name, tuple(map(int, index)))

    @cached_property
    def _starts(self) -> list[list[int]]:
        return [list(accumulate((w.size for w in wires), initial=0)) for wires in self.claim.params]
