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
from typing import Any, final

from catlearn._pickles import picklable
from catlearn._system import StrPath, write_atomically
from catlearn.categories.matches import (
    Match,
    explain_no_match,
    format_matches,
    iter_fused_matches,
    iter_matches,
    iter_written_matches,
    match_at,
    rules_for,
)
from catlearn.categories.rule_sets import structure_of
from catlearn.categories.rules import SIGNS, Relation, Rule, RuleFamily, check_parallel
from catlearn.diagram.fusion.dots import has_structure
from catlearn.diagram.fusion.graph import graph_of
from catlearn.diagram.fusion.labelling import FusedForm
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.chain import Chained
from catlearn.errors import InputError, KindError, pluralise, short_repr
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.rewrites import ByRules, grounds_of, is_same, replay_rewrites
from catlearn.proof.report.claims import chain_to_latex
from catlearn.proof.rules.certificates import write_certificate
from catlearn.proof.rules.regrouping import spell_out
from catlearn.proof.rules.steps import RewriteStep, encode_steps, step_at

_MOST_FUSED = 2_000  # matches modulo structure that a step with to= tries, and 10 for each box
_EXTENDING = threading.Lock()  # so that two threads never append to one shared trail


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

    @property
    def relation(self) -> Relation:
        """ "==", or "<=" if some step is by an inequality."""
        return "==" if all(step.rule.relation == "==" for step in self.steps) else "<="

    def by(self, rule: Rule | RuleFamily, at: int | Match = 0, to: Any = None) -> Derivation:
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
            step = (
                _make_step(match_at(self.end, rule, at))
                if to is None
                else _find_step(self.end, rule, to)
            )
        except InputError as refusal:
            refusal.args = (f"Step {self._count + 1}: {refusal}",)
            raise
        _check_step(step)
        return self._extend([step])

    def to_rule(self, name: str) -> Rule:
        """Return the lemma ``start = end`` as a rule, for use in other derivations.

        Args:
            name: The name of the rule.

        Returns:
            A `Rule`. It carries no proof: to keep that, put the derivation itself in `using=`.
        """
        rule = Rule(name, self.start, self.end, relation=self.relation)
        rule._fixed = frozenset().union(*(step.rule._stated._fixed for step in self.steps))
        return rule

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
            InputError: A step is algebra, a relabelling or an inequality, or it uses the laws of
                copies, sums, spiders or bends.
            LimitError: A diagram has too many boxes for Lean.
        """
        from catlearn.proof.lean.monoidal import derivation_in_lean  # only an export needs it

        if any(step.marked is step.source and not step.rule._is_structural for step in self.steps):
            raise InputError(
                "One step of this derivation is algebra or a relabelling, which no rule gives. For "
                "Lean, state that step as a rule, or prove the claim without using=."
            )
        source = derivation_in_lean(self.start, self._steps_for_lean(), self.end)
        if path is not None:
            write_atomically(path, source)
        return source

    def _steps_for_lean(self) -> list[tuple[Rule, Wiring, int]]:
        """Return each rule, context and hole, with a theory's laws used one at a time."""
        steps = spell_out(self.start, self.steps, self.end)
        return [(step.rule, step.context, step.hole) for step in steps]

    def _extend(self, steps: Sequence[RewriteStep]) -> Derivation:
        """Return a derivation with `steps` added. It shares the trail unless that has forked."""
        longer = Derivation(self._start)
        with _EXTENDING:
            is_last = len(self._trail) == self._count
            longer._trail = self._trail if is_last else self._trail[: self._count]
            longer._trail += steps
        longer._count = self._count + len(steps)
        return longer

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        marked = [step.marked for step in self.steps]
        return [*marked, self.end], [step.rule.name for step in self.steps]

    def _signs(self) -> Sequence[str]:
        return [SIGNS[step.rule.relation] for step in self.steps]

    def __repr__(self) -> str:
        by = f", by {', '.join(step.rule.name for step in self.steps)}" if self.steps else ""
        ends = f"{title_of(self.start._wiring)} {SIGNS[self.relation]} {title_of(self.end._wiring)}"
        return f"<Derivation of {ends} in {pluralise(len(self.steps), 'step')}{by}>"


def _make_step(match: Match) -> RewriteStep:
    if match._inner is not None:  # a rewrite inside a loop, which is checked on the cell too
        Derivation(match._inner.diagram).by(match.rule, match._inner)
    return step_at(match)


def _check_step(step: RewriteStep) -> None:
    """Have the kernel check one step, or raise `RejectedError`."""
    wirings = [f._wiring for f in (step.source, step.target, step.rule.lhs, step.rule.rhs)]
    if not step.source._has_meaning and (
        step.modulo or step.rule._stated._symbols or has_structure(wirings)
    ):
        order = tuple(range(step.source._wiring.n_params))
        claim = Statement(step.source, step.target, order, relation=step.rule.relation)
        grounds_of(*write_certificate(ByRules(claim, step.stated_rules), [step]))
        return
    subject = ByRules(Statement(step.source, step.target), (step.rule,))
    reached = replay_rewrites(subject, step.source._wiring, encode_steps(subject, [step]))
    require(is_same(reached, step.target._wiring), "a rewrite went astray")


def _find_step(f: Any, rule: Rule | RuleFamily, to: Any) -> RewriteStep:
    """Return a step by `rule` from `f` to `to`, or raise if there is none."""
    check_parallel(f, to, "A step with to=")
    rules = list(dict.fromkeys(rules_for(f, rule) + rules_for(to, rule)))
    for each in rules:
        if step := _step_between(f, each, to):
            return step
    title = rule._title if isinstance(rule, Rule) else repr(rule.name)
    if rule.relation == "==" and any(_step_between(f, each.reverse(), to) for each in rules):
        raise InputError(
            f"The rule {title} gives that diagram from right to left: use rule.reverse()."
        )
    if not (matches := list(islice(iter_matches(f, rule), 7))):
        raise InputError(explain_no_match(f, rule))
    raise InputError(
        f"One use of the rule {title} does not give that diagram. It applies "
        f"{format_matches(matches)}"
    )


def _step_between(f: Any, rule: Rule, to: Any) -> RewriteStep | None:
    """Return a step from `f` to `to`, or None. In `Free` they may be so only modulo structure."""
    for match in iter_written_matches(f, rule):
        if is_same(match.result._wiring, to._wiring):
            return _make_step(match)._replace(target=to)
    diagrams = [f, to, rule.lhs, rule.rhs]
    if f._has_meaning or not (
        rule._modulo or rule._variables or has_structure([each._wiring for each in diagrams])
    ):
        return None
    structure, laws = structure_of(rule._modulo, diagrams, ordered=False)
    # The values of a rule's variables may show on its right side only, so look from both ends.
    for start, used, end in ((f, rule, to), (to, rule._turn(), f)):
        goal = FusedForm(graph_of(end._wiring, structure))
        matches = iter_fused_matches(start, used, structure, laws, conjures=True)
        for fused in islice(matches, _MOST_FUSED + 10 * start._wiring.size):
            if FusedForm(fused._graph) == goal:
                return step_at(fused, backwards=used is not rule)._replace(source=f, target=to)
    return None
