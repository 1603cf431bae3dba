"""`Derivation`: a proof as a chain of rewrites, each checked by the kernel.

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
from catlearn.proof.report.claims import chain_to_latex

_EXTENDING = threading.Lock()  # so that two threads never append to one shared trail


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
    """

    rule: Rule
    source: Any
    target: Any
    marked: Any
    context: Wiring  # flat, with a hole as its step `hole`
    hole: int

    def __repr__(self) -> str:
        return f"<Step by {self.rule._title}>"

    def _encode(self, subject: ByRules, *, backwards: bool = False) -> list[Any]:
        """Return the step as the kernel takes it: [rule, is reversed, boxes, outputs]."""
        names = {box: k for k, box in enumerate(subject.boxes())}
        boxes = [
            [HOLE if k == self.hole else names[family_of(box) or box], len(targets), *sources]
            for k, (box, sources, targets) in enumerate(self.context.steps)
        ]
        is_reversed = self.rule not in subject.rules
        number = subject.rules.index(self.rule.reverse() if is_reversed else self.rule)
        return [number, is_reversed != backwards, boxes, list(self.context.outputs)]


def step_at(match: Match, *, backwards: bool = False) -> RewriteStep:
    """Return the step that a match makes, or with `backwards` the step that undoes it."""
    f, old = match.diagram, match._whole.lhs._wiring
    rule = match._whole.reverse() if backwards else match._whole
    around = cut_out(f._wiring, match._at, old)
    nested = cut_out(f._wiring, match._at, old, flat=False)
    marked = f._from_wiring(nested.fill(rule.lhs._wiring, MARK))
    source, target = (match.result, f) if backwards else (f, match.result)
    return RewriteStep(rule, source, target, marked, around.wiring, around.hole)


@picklable
@final
class Derivation(Chained):
    """A proof in pictures: a chain of diagrams, each rewritten to the next by a rule.

    A derivation never changes, and each `by` returns a longer one. It can be drawn, exported to
    Lean, or given to `prove` in `using=`.

    >>> from catlearn import Free, Rule, Ty
    >>> h = Free.box("h", Ty("X"), Ty("X"))
    >>> idempotent = Rule("idempotent", h >> h, h)
    >>> derivation = Derivation(h >> h >> h).by(idempotent).by(idempotent)
    >>> derivation.end == h, len(derivation.steps)
    (True, 2)

    Args:
        f: The morphism to start from.

    Raises:
        KindError: `f` is not a morphism.
    """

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
        """The steps in order. Each has its `rule`, its `source` and its `target`."""
        return tuple(self._trail[: self._count])

    def by(self, rule: Rule, at: int | Match = 0, to: Any = None) -> Derivation:
        """Return this derivation with one more step, which rewrites its last diagram by `rule`.

        Args:
            rule: The rule, used from left to right. For the other way, pass ``rule.reverse()``.
            at: Where to apply it: a match from ``end.matches(rule)``, or its position among those.
            to: The diagram that the step should give. It chooses the match, in place of `at`.

        Returns:
            The longer derivation, whose new step the kernel has checked.

        Raises:
            InputError: The rule has no such match, or no single use of it gives `to`.
        """
        try:
            match = (
                match_at(self.end, rule, at) if to is None else self._find_match_giving(rule, to)
            )
        except InputError as refusal:
            refusal.args = (f"Step {self._count + 1}: {refusal}",)
            raise
        step = step_at(match) if to is None else step_at(match)._replace(target=to)
        if match._inner is not None:  # a rewrite inside a loop, which is checked on the cell too
            Derivation(match._inner.diagram).by(rule, match._inner)
        subject = ByRules(Statement(step.source, step.target), (step.rule,))
        reached = replay_rewrites(subject, step.source._wiring, [step._encode(subject)])
        require(is_same(reached, step.target._wiring), "a rewrite went astray")
        return self._extend([step])

    def to_rule(self, name: str) -> Rule:
        """Return the lemma ``start = end`` as a rule, for use in other derivations.

        Args:
            name: The name of the rule.

        Returns:
            A `Rule`. It carries no proof: to keep that, put the derivation itself in `using=`.
        """
        return Rule(name, self.start, self.end)

    def to_latex(self) -> str:
        """Return the chain of terms as an ``align*`` block, to paste between paragraphs.

        It needs amsmath. For the chain of pictures, use `to_tikz`.
        """
        diagrams = [self.start, *(step.target for step in self.steps)]
        return chain_to_latex(diagrams, [step.rule.name for step in self.steps])

    def to_lean(self, path: StrPath | None = None) -> str:
        """Export a Lean 4 proof, valid in any symmetric monoidal category in which the rules hold.

        Args:
            path: Where to save the file, if anywhere.

        Returns:
            The text of the file.

        Raises:
            InputError: A step is algebra or a relabelling, or it regroups copies.
            LimitError: A diagram has too many boxes for Lean.
        """
        from catlearn.proof.lean.monoidal import derivation_in_lean  # only an export needs it

        if any(step.marked is step.source for step in self.steps):  # see `prover._joining_step`
            raise InputError(
                "One step of this derivation is algebra or a relabelling, which no rule gives. For "
                "Lean, state that step as a rule, or prove the claim without using=."
            )
        steps = [(step.rule, step.context, step.hole) for step in self.steps]
        source = derivation_in_lean(self.start, steps, self.end)
        if path is not None:
            write_atomically(path, source)
        return source

    def _extend(self, steps: Sequence[RewriteStep]) -> Derivation:
        """Return a derivation with `steps` added. It shares the trail unless that has forked."""
        longer = Derivation(self._start)
        with _EXTENDING:
            is_last = len(self._trail) == self._count
            longer._trail = self._trail if is_last else self._trail[: self._count]
            longer._trail += steps
        longer._count = self._count + len(steps)
        return longer

    def _find_match_giving(self, rule: Rule, to: Any) -> Match:
        """Return the match of `rule` in the last diagram that gives `to`, or raise if none does."""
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
