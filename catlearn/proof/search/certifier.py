"""One search for a certificate, in one reading of a claim."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, final

from catlearn.proof.kernel.algebra import OPEN_ALL, Algebra, TooLargeError
from catlearn.proof.kernel.arrays.forms import Form, Forms
from catlearn.proof.kernel.certificate import (
    add_lemma,
    allow_kinks_after,
    digest,
    goals_without_derivatives,
    hexadecimal,
    initial_context,
)
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.conditions import KINK, Condition, conditions_of
from catlearn.proof.kernel.context import Context, Setting, Step
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.inverses import has_formula, inverse_rule
from catlearn.proof.kernel.ranges import NONZERO
from catlearn.proof.kernel.rules import Equal, Lies
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.search.arrays.comparison import compare_terms
from catlearn.proof.search.cases import THOROUGH, CaseAnalysis, Effort
from catlearn.proof.search.fingerprints import Fingerprints
from catlearn.proof.search.normal_forms import Arithmetic, Normaliser, facts_of
from catlearn.proof.search.transcript import ImpossibleError, Transcript


@final
class Search:
    """After `run`, either `open` lists what is left to show, or there is a `certificate`."""

    def __init__(self, reading: Reading, effort: Effort, *, identities: bool) -> None:
        self._reading, self._effort, self._may_use_identities = reading, effort, identities
        self._fingerprints = Fingerprints(reading.graph)
        self._transcript = Transcript(initial_context(reading), self._fingerprints)
        self._stages: dict[str, list[Step]] = {"forward": [], "backward": []}
        self._lemmas: dict[tuple[int, Direction], list[Step] | None] = {}
        self._bits: list[str] = []
        self.open: list[Goal] = []
        # What the proof used, for its account of itself.
        self.undone: dict[Term, Direction] = {}
        self.used_identities = False
        self.cases = 0
        self.in_indices: dict[Goal, tuple[Forms, Form]] = {}  # the left side's form

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self._stages.values() for step in stage]

    def run(self) -> bool:
        reading, transcript = self._reading, self._transcript
        arithmetic = Arithmetic(reading, transcript, self._lemma)
        arithmetic.undone = self.undone
        for name, steps in self._stages.items():
            transcript.steps = steps
            roots = reading.roots(forward_only=name == "forward")
            transcript.context.assume_values(roots)
            goals = [goal for goal in reading.goals if (goal.map == 0) == (name == "forward")]
            with suppress(ImpossibleError):
                self.open = self._by_arithmetic(arithmetic, goals)
                self.open = self._by_indices(arithmetic, roots, self.open)
                if self.open and self._may_use_identities:
                    self.open = self._by_identities(roots, self.open)
            if self.open and not transcript.context.is_absurd:
                return False
        return True

    def _by_arithmetic(self, arithmetic: Arithmetic, goals: list[Goal]) -> list[Goal]:
        same = self._transcript.context.same
        left_open: list[Goal] = []
        for goal in goals:
            if same(goal.left, goal.right):
                continue
            pair = arithmetic.normal(goal.left), arithmetic.normal(goal.right)
            # After one failure the rest can wait for the next method, which this one needs anyway.
            if same(*pair) or (
                not left_open and self._transcript.by_algebra(*pair, self._effort.products)
            ):
                continue
            if goal.wire.kind != "bit" or not self._modulo_two(goal):
                left_open.append(goal)
        return left_open

    def _by_indices(self, rewriter: Arithmetic, roots: list[Term], goals: list[Goal]) -> list[Goal]:
        reading, context = self._reading, self._transcript.context
        if (
            reading.in_coordinates
            or not goals
            or not any(term.wide for term in reading.graph.terms)
        ):
            return goals
        pairs = [(rewriter.normal(goal.left), rewriter.normal(goal.right)) for goal in goals]
        known = [each.term for each in reading.given] + [t for t in facts_of(roots) if t.whole]
        shown = compare_terms(context, pairs, known, self._effort.moves)
        if shown is None:
            return goals
        for goal, pair in zip(goals, pairs, strict=True):
            self.in_indices[goal] = shown.entries.forms, shown.entries(pair[0])
            context.assume(Equal(*pair))
        self._transcript.steps.append(shown.step)
        return []

    def _by_identities(self, roots: list[Term], goals: list[Goal]) -> list[Goal]:
        self.used_identities = True
        normaliser = Normaliser(self._reading, self._transcript, self._lemma)
        normaliser.undone = self.undone
        normaliser.take_in([*(each.term for each in self._reading.given), *facts_of(roots)])
        plain = goals_without_derivatives(self._reading)
        first = set(plain)
        goals = sorted(goals, key=lambda goal: goal not in first)
        for k, goal in enumerate(goals):
            allow_kinks_after(plain, self._transcript.context, self._reading)
            analysis = CaseAnalysis((goal.left, goal.right), self._effort)
            if goal.wire.kind == "bit" or not analysis.show(normaliser):
                return goals[k:]
            self.cases += analysis.count
        return []

    def _modulo_two(self, goal: Goal) -> bool:
        hints: list[str] = []

        def hint(*_: Any) -> str:
            hints.append(OPEN_ALL)
            return OPEN_ALL

        algebra = Algebra(lambda power: power.whole, self._effort.products)
        with suppress(TooLargeError):
            if algebra.equal(goal.left, goal.right, hint, modulo_two=True):
                self._bits.append("".join(hints))
                return True
        return False

    def _lemma(self, k: int, direction: Direction) -> str | None:
        if (k, direction) not in self._lemmas:
            is_allowed = direction in self._reading.claim.rules
            steps = self._lemmas[k, direction] = (
                self._lemma_steps(k, direction) if is_allowed else None
            )
            if steps is not None:
                add_lemma(self._transcript.context.setting, self._reading, k, direction, steps)
        return None if self._lemmas[k, direction] is None else f"{direction} {k}"

    def _lemma_steps(self, k: int, direction: Direction) -> list[Step] | None:
        reading = self._reading
        if not has_formula(error := reading.claim.errors[k]):
            return []
        *premises, conclusion = inverse_rule(error, direction, *reading.lemma_variables)
        assert isinstance(conclusion, Equal)
        pair = conclusion.left, reading.graph.lifted(conclusion.right)
        transcript = Transcript(Context(Setting()), self._fingerprints)
        for premise in premises:
            transcript.context.assume(premise)
        with suppress(ImpossibleError):
            if not transcript.by_algebra(*pair):
                normaliser = Normaliser(reading, transcript, lambda *_: None)
                normaliser.take_in([each.term for each in premises if isinstance(each, Lies)])
                if not CaseAnalysis(pair, THOROUGH).show(normaliser):
                    return None
        return transcript.steps

    def conditions(self) -> list[Condition]:
        reading, avoided = self._reading, self._transcript.context.setting.off_kinks
        kinks = [Condition(term, NONZERO, KINK) for term in avoided]
        return conditions_of(reading.roots(), reading.given) + kinks

    def certificate(self, witness: dict[str, Any] | None) -> dict[str, Any]:
        reading = self._reading
        lemmas = [
            [str(k), rule, steps] for (k, rule), steps in self._lemmas.items() if steps is not None
        ]
        mentioned = _terms_in([lemmas, *self._stages.values()])
        new = subterms(mentioned, lambda term: term.args if term.index >= reading.size else ())
        new = [term for term in new if term.index >= reading.size]
        places = {term: place for place, term in enumerate(new, reading.size)}
        like = {
            (t.op, t.label, len(t.args)): t
            for t in reading.graph.terms[: reading.size]
            if t.op not in _NAMED
        }

        def encoded(data: Any) -> Any:
            if isinstance(data, Term):
                return places.get(data, data.index)
            return data if isinstance(data, str) else list(map(encoded, data))

        def described(term: Term) -> list[Any]:
            if term.op in ("number", "power"):
                return [term.op, hexadecimal(term.label), *encoded(term.args)]
            if term.op in _NAMED:
                return [term.op, term.label or "", *encoded(term.args)]
            return ["like", *encoded([like[term.op, term.label, len(term.args)], *term.args])]

        return {
            "claim": digest(reading),
            "reading": "coordinates" if reading.in_coordinates else "wires",
            "order": list(reading.order or ()),
            "terms": list(map(described, new)),
            "lemmas": encoded(lemmas),
            **{name: encoded(steps) for name, steps in self._stages.items()},
            "bits": self._bits,
            "witness": witness,
        }


_NAMED = ("number", "power", "add", "multiply", "function", "switch")


def _terms_in(data: Iterable[Any]) -> set[Term]:
    found, pending = set(), list(data)
    while pending:
        item = pending.pop()
        if isinstance(item, Term):
            found.add(item)
        elif not isinstance(item, str):
            pending += item
    return found
