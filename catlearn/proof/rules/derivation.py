"""A chain of rewrites, each checked by the kernel.

>>> from catlearn import Free, Rule, Ty
>>> X = Ty("X")
>>> m, u = Free.box("m", X @ X, X), Free.box("u", Ty(), X)
>>> assoc, unit = Rule("assoc", m @ X >> m, X @ m >> m), Rule("unit", u @ X >> m, Free.id(X))
>>> Derivation(u @ X @ X >> X @ m >> m).by(assoc.reverse()).by(unit).end == m
True
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, final

from catlearn._pickles import picklable
from catlearn._system import StrPath, write_atomically
from catlearn.categories.rules import (
    Match,
    Rule,
    check_parallel,
    explain_no_match,
    format_matches,
    iter_matches,
    match_at,
)
from catlearn.diagram.copies import family_of
from catlearn.diagram.rewriting import cut_out
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.chain import MARK, Chained
from catlearn.errors import InputError, KindError, pluralise, short_repr
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.rewrites import HOLE, ByRules, is_same, replay_rewrites

_EXTENDING = threading.Lock()


@picklable
class RewriteStep(NamedTuple):
    """`rule` takes `source` to `target`. `marked` is `source` with that part as a block."""

    rule: Rule
    source: Any
    target: Any
    marked: Any
    context: Wiring  # flat, with a hole as its step `hole`
    hole: int

    def __repr__(self) -> str:
        return f"<Step by {self.rule._title}>"

    def _encoded(self, subject: ByRules, *, backwards: bool = False) -> list[Any]:
        names = {box: k for k, box in enumerate(subject.boxes())}
        boxes = [
            [HOLE if k == self.hole else names[family_of(box) or box], len(targets), *sources]
            for k, (box, sources, targets) in enumerate(self.context.steps)
        ]
        is_reversed = self.rule not in subject.rules
        number = subject.rules.index(self.rule.reverse() if is_reversed else self.rule)
        return [number, is_reversed != backwards, boxes, list(self.context.outputs)]


def step_at(match: Match, *, backwards: bool = False) -> RewriteStep:
    """The step that a match makes, or the one that undoes it."""
    f, old = match.diagram, match._whole.lhs._wiring
    rule = match._whole.reverse() if backwards else match._whole
    around = cut_out(f._wiring, match._at, old)
    nested = cut_out(f._wiring, match._at, old, flat=False)
    marked = f._from_wiring(nested.filled(rule.lhs._wiring, MARK))
    source, target = (match.result, f) if backwards else (f, match.result)
    return RewriteStep(rule, source, target, marked, around.wiring, around.hole)


@picklable
@final
class Derivation(Chained):
    """A proof in pictures that starts at `f`. Each `by` gives a longer one."""

    __slots__ = ("_count", "_start", "_trail")

    def __init__(self, f: Any) -> None:
        if not isinstance(f, Diagram):
            raise KindError(f"A derivation starts at a morphism, not {short_repr(f)}.")
        # The trail is shared with longer derivations, so only its first `_count` steps are ours.
        self._start, self._trail, self._count = f, list[RewriteStep](), 0

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {"_start": self._start, "_steps": self.steps}

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        self._start, self._trail = state[1]["_start"], list(state[1]["_steps"])
        self._count = len(self._trail)

    @property
    def start(self) -> Any:
        """The first diagram."""
        return self._start

    @property
    def end(self) -> Any:
        """The last diagram."""
        return self._trail[self._count - 1].target if self._count else self._start

    @property
    def steps(self) -> tuple[RewriteStep, ...]:
        """Each has its `rule`, its `source` and its `target`."""
        return tuple(self._trail[: self._count])

    def by(self, rule: Rule, at: int | Match = 0, to: Any = None) -> Derivation:
        """One more step: by the match at that position, or else by the one that gives `to`."""
        try:
            match = match_at(self.end, rule, at) if to is None else self._leading_to(rule, to)
        except InputError as refusal:
            refusal.args = (f"Step {self._count + 1}: {refusal}",)
            raise
        step = step_at(match) if to is None else step_at(match)._replace(target=to)
        if match._inner is not None:
            Derivation(match._inner.diagram).by(rule, match._inner)
        subject = ByRules(Statement(step.source, step.target), (step.rule,))
        reached = replay_rewrites(subject, step.source._wiring, [step._encoded(subject)])
        require(is_same(reached, step.target._wiring), "a rewrite went astray")
        return self._with([step])

    def to_rule(self, name: str) -> Rule:
        """The lemma ``start = end``, for use in other derivations."""
        return Rule(name, self.start, self.end)

    def to_lean(self, path: StrPath | None = None) -> str:
        """A Lean 4 proof in any symmetric monoidal category in which its rules hold."""
        from catlearn.proof.lean.monoidal import derivation_in_lean

        if any(step.marked is step.source for step in self.steps):  # see `prover._joining`
            raise InputError(
                "One step of this derivation is algebra or a relabelling, which no rule gives. For "
                "Lean, state that step as a rule, or prove the claim without using=."
            )
        steps = [(step.rule, step.context, step.hole) for step in self.steps]
        source = derivation_in_lean(self.start, steps, self.end)
        if path is not None:
            write_atomically(path, source)
        return source

    def _with(self, steps: Sequence[RewriteStep]) -> Derivation:
        longer = Derivation(self._start)
        with _EXTENDING:
            is_last = len(self._trail) == self._count
            longer._trail = self._trail if is_last else self._trail[: self._count]
            longer._trail += steps
        longer._count = self._count + len(steps)
        return longer

    def _leading_to(self, rule: Rule, to: Any) -> Match:
        check_parallel(self.end, to, "A step with to=")

        def first(each: Rule) -> Match | None:
            matches = iter_matches(self.end, each)
            return next((m for m in matches if is_same(m.result._wiring, to._wiring)), None)

        if match := first(rule):
            return match
        if first(rule.reverse()):
            raise InputError(
                f"The rule {rule._title} gives that diagram from right to left: use rule.reverse()."
            )
        if not (matches := list(islice(iter_matches(self.end, rule), 7))):
            raise InputError(explain_no_match(self.end, rule))
        raise InputError(
            f"One use of the rule {rule._title} does not give that diagram. It applies "
            f"{format_matches(matches)}"
        )

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        marked = [step.marked for step in self.steps]
        return [*marked, self.end], [step.rule.name for step in self.steps]

    def __repr__(self) -> str:
        by = f", by {', '.join(step.rule.name for step in self.steps)}" if self.steps else ""
        ends = f"{title_of(self.start._wiring)} = {title_of(self.end._wiring)}"
        return f"<Derivation of {ends} in {pluralise(len(self.steps), 'step')}{by}>"
