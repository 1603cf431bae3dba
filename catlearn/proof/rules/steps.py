"""One step of a proof by rewriting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from catlearn._pickles import picklable
from catlearn.categories.matches import Match
from catlearn.categories.rules import Rule
from catlearn.diagram.copies import family_of
from catlearn.diagram.rewriting import Surroundings
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.chain import MARK
from catlearn.proof.kernel.rewrites import HOLE, ByRules


@picklable
class RewriteStep(NamedTuple):
    """One step of a `Derivation`: a rule applied at one place in a diagram.

    Attributes:
        rule: The rule, in the direction in which it was used.
        source: The diagram before the step.
        target: The diagram after the step.
        marked: `source`, with the part that is rewritten as a block, for pictures.
        context: The flat wiring around that part, in which one step is a hole.
        hole: The position of the hole among the steps of `context`.
        modulo: The laws of a theory that the step also uses, to regroup its dots.
    """

    rule: Rule
    source: Any
    target: Any
    marked: Any
    context: Wiring  # flat, with a hole as its step `hole`
    hole: int
    modulo: tuple[Rule, ...] = ()

    def __repr__(self) -> str:
        return f"<Step by {self.rule._title}>"

    @property
    def stated_rules(self) -> tuple[Rule, ...]:
        """The rules that the step rests on, as they were stated."""
        return self.modulo if self.rule._is_structural else (self.rule._stated, *self.modulo)

    def fill(self, part: Any) -> Wiring:
        """Return the flat wiring of the context with the morphism `part` in its hole."""
        return Surroundings(self.context, self.hole).fill(part._wiring).flat


def step_at(match: Match, *, backwards: bool = False) -> RewriteStep:
    """Return the step that a match makes, or with `backwards` the step that undoes it."""
    f, rule = match.diagram, match._whole._turn() if backwards else match._whole
    around = match._cut_out(flat=True)
    marked = f._from_wiring(match._cut_out(flat=False).fill(rule.lhs._wiring, MARK))
    source, target = (match.result, f) if backwards else (f, match.result)
    return RewriteStep(rule, source, target, marked, around.wiring, around.hole, match._modulo)


def whole_step(name: str, source: Any, target: Any) -> RewriteStep:
    """Return a step by a made-up rule between the whole of its ends."""
    target = target.with_param_names(*source.param_names)
    rule, context = Rule(name, source, target), source.named(name)._wiring
    return RewriteStep(rule, source, target, marked=source, context=context, hole=0)


def structural_step(source: Any, target: Any, laws: tuple[Rule, ...]) -> RewriteStep:
    """Return the step between two diagrams that are equal by the structure and these laws."""
    step = whole_step("structure", source, target)
    step.rule._is_structural = True
    return step._replace(modulo=laws)


def encode_steps(
    subject: ByRules, steps: Sequence[RewriteStep], *, backwards: bool = False
) -> list[list[Any]]:
    """Return each step as the kernel takes it: [rule, is reversed, boxes, outputs]."""
    if not steps:
        return []
    names = {box: k for k, box in enumerate(subject.boxes())}
    encoded = []
    for step in steps:
        boxes = [
            [HOLE if k == step.hole else names[family_of(box) or box], len(targets), *sources]
            for k, (box, sources, targets) in enumerate(step.context.steps)
        ]
        number, is_reversed = subject.number_of(step.rule)
        encoded.append([number, is_reversed != backwards, boxes, list(step.context.outputs)])
    return encoded
