"""The search for a certificate in one reading of a claim, and the certificate's encoding.

A *goal* is a pair of terms to show equal. The forward map's goals are shown first, and those of the
other maps after them. Each stage tries algebra, then index notation, and then identities. In an
inequality, the laws of order come before all of those.
"""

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
from catlearn.proof.kernel.order import AXIS_BOXES
from catlearn.proof.kernel.ranges import NONZERO
from catlearn.proof.kernel.rules import Equal, Lies
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.search.arrays.comparison import compare_terms
from catlearn.proof.search.cases import THOROUGH, CaseAnalysis, Effort
from catlearn.proof.search.fingerprints import Fingerprints
from catlearn.proof.search.normal_forms import Arithmetic, Normaliser, facts_of
from catlearn.proof.search.order.comparisons import settle_comparisons, show_at_most
from catlearn.proof.search.transcript import ImpossibleError, Transcript

# Operations that a certificate spells out. For any other it points to a term of the claim.
_NAMED = ("number", "power", "add", "multiply", "function", "switch")


@final
class Search:
    """One search, within the limits of `effort`. It uses case analysis only with `identities`.

    After `run`, either `open` lists the goals that are left, or there is a `certificate`.
    """

    def __init__(self, reading: Reading, effort: Effort, *, identities: bool) -> None:
        self._reading, self._effort, self._may_use_identities = reading, effort, identities
        self._fingerprints = Fingerprints(reading.graph)
        self._transcript = Transcript(initial_context(reading), self._fingerprints)
        self._stages: dict[str, list[Step]] = {"forward": [], "backward": []}
        self._lemmas: dict[tuple[int, Direction], list[Step] | None] = {}
        self._bits: list[str] = []
        self.open: list[Goal] = []
        # What the proof used, for the explanation that users read.
        self.inverse_rule_uses: dict[Term, Direction] = {}
        self.used_identities = False
        self.cases = 0
        self.in_indices: dict[Goal, tuple[Forms, Form]] = {}  # the left side's form
        self.laws_of_order: dict[tuple[int, ...], list[str]] = {}  # by the output's position

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self._stages.values() for step in stage]

    def class_of(self, term: Term) -> Term:
        """Return one term for all that the steps have shown equal to `term` of the claim.

        `term` may be of another reading of the same claim, such as the kernel's own.
        """
        return self._transcript.context._root(self._reading.graph.terms[term.index])

    def run(self) -> bool:
        """Try to show every goal, and return whether that succeeded."""
        reading, transcript = self._reading, self._transcript
        arithmetic = Arithmetic(reading, transcript, self._request_lemma)
        arithmetic.inverse_rule_uses = self.inverse_rule_uses
        for name, steps in self._stages.items():
            transcript.steps = steps
            roots = reading.roots(forward_only=name == "forward")
            transcript.context.assume_values(roots)
            goals = [goal for goal in reading.goals if (goal.map == 0) == (name == "forward")]
            with suppress(ImpossibleError):
                if reading.claim.relation == "<=":
                    self._try_order(goals)
                self.open = self._try_arithmetic(arithmetic, goals)
                if self.open and self._may_use_identities:
                    settle_comparisons(reading, transcript, self._effort)
                self.open = self._try_indices(arithmetic, roots, self.open)
                if self.open and self._may_use_identities:
                    self.open = self._try_identities(roots, self.open)
            if self.open and not transcript.context.is_absurd:
                return False
        return True

    def _try_order(self, goals: list[Goal]) -> None:
        """Show the goals of an inequality, up to the first that the laws of order leave open."""
        for goal in goals:
            if not self._transcript.context.same(goal.left, goal.right):
                laws = show_at_most(self._reading, self._transcript, goal, self._effort)
                if laws is None:
                    return
                self.laws_of_order[goal.position] = laws

    def _try_arithmetic(self, arithmetic: Arithmetic, goals: list[Goal]) -> list[Goal]:
        """Return the goals that algebra and the inverse rules leave open."""
        transcript = self._transcript
        left_open: list[Goal] = []
        for goal in goals:
            if transcript.context.same(goal.left, goal.right):
                continue
            pair = arithmetic.normal(goal.left), arithmetic.normal(goal.right)
            if transcript.context.same(*pair):
                continue
            # After one failure the next method has to run anyway, so the rest can wait for it.
            if not left_open and transcript.show_by_algebra(*pair, self._effort.products):
                continue
            if goal.wire.kind == "bit" and self._show_modulo_two(goal):
                continue
            left_open.append(goal)
        return left_open

    def _try_indices(
        self, rewriter: Arithmetic, roots: list[Term], goals: list[Goal]
    ) -> list[Goal]:
        """Return no goals if index notation shows them all, and otherwise all of them."""
        reading, context = self._reading, self._transcript.context
        if (
            reading.in_coordinates
            or not goals
            or not any(term.wide or term.op == "box" for term in reading.graph.terms)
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

    def _try_identities(self, roots: list[Term], goals: list[Goal]) -> list[Goal]:
        """Return the goals from the first one on that identities and case analysis cannot show."""
        self.used_identities = True
        normaliser = Normaliser(self._reading, self._transcript, self._request_lemma)
        normaliser.inverse_rule_uses = self.inverse_rule_uses
        normaliser.add_facts([*(each.term for each in self._reading.given), *facts_of(roots)])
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

    def _show_modulo_two(self, goal: Goal) -> bool:
        """Show a goal on bits as an equation of polynomials modulo 2, and keep the hints."""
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

    def _request_lemma(self, k: int, direction: Direction) -> str | None:
        """Return the name of an inverse rule of error `k`, which is proved on first use."""
        if (k, direction) not in self._lemmas:
            is_allowed = direction in self._reading.claim.rules
            steps = self._prove_lemma(k, direction) if is_allowed else None
            self._lemmas[k, direction] = steps
            if steps is not None:
                add_lemma(self._transcript.context.setting, self._reading, k, direction, steps)
        return None if self._lemmas[k, direction] is None else f"{direction} {k}"

    def _prove_lemma(self, k: int, direction: Direction) -> list[Step] | None:
        """Return the steps that prove an inverse rule, or None. Without a formula it is assumed."""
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
            if not transcript.show_by_algebra(*pair):
                normaliser = Normaliser(reading, transcript, lambda *_: None)
                normaliser.add_facts([each.term for each in premises if isinstance(each, Lies)])
                if not CaseAnalysis(pair, THOROUGH).show(normaliser):
                    return None
        return transcript.steps

    def conditions(self) -> list[Condition]:
        """Return the conditions under which the proof holds, with the kinks that it left out."""
        reading, avoided = self._reading, self._transcript.context.setting.off_kinks
        kinks = [Condition(term, NONZERO, KINK) for term in avoided]
        return conditions_of(reading.roots(), reading.given) + kinks

    def certificate(self, witness: dict[str, Any] | None) -> dict[str, Any]:
        """Return the proof as plain data. `witness` is a point that meets its conditions."""
        reading = self._reading
        lemmas = [
            [str(k), rule, steps] for (k, rule), steps in self._lemmas.items() if steps is not None
        ]
        terms, places = _encode_terms(reading, _terms_in([lemmas, *self._stages.values()]))
        return {
            "claim": digest(reading),
            "reading": "coordinates" if reading.in_coordinates else "wires",
            "order": list(reading.order or ()),
            "terms": terms,
            "lemmas": _encode(lemmas, places),
            **{name: _encode(steps, places) for name, steps in self._stages.items()},
            "bits": self._bits,
            "witness": witness,
        }


def _encode_terms(reading: Reading, mentioned: set[Term]) -> tuple[list[Any], dict[Term, int]]:
    """Return a row for each term that the search made and `mentioned` needs, and their numbers.

    The reading's own terms keep their indices, and the new ones are numbered on from there.
    """
    needed = subterms(mentioned, lambda term: term.args if term.index >= reading.size else ())
    new = [term for term in needed if term.index >= reading.size]
    places = {term: place for place, term in enumerate(new, reading.size)}
    examples = {
        (term.op, term.label, len(term.args)): term
        for term in reading.graph.terms[: reading.size]
        if term.op not in _NAMED
    }
    rows = []
    for term in new:
        operation: list[Any]
        if term.op in ("number", "power"):
            operation = [term.op, hexadecimal(term.label)]
        elif term.op in _NAMED:
            operation = [term.op, term.label or ""]
        elif (example := examples.get((term.op, term.label, len(term.args)))) is not None:
            operation = ["like", example.index]
        else:
            operation = ["along", _describe_box(term.label.box)]
        rows.append([*operation, *_encode(term.args, places)])
    return rows, places


def _describe_box(box: Any) -> list[Any]:
    """Return a sum, a maximum or a transpose that the search made as plain data."""
    name = next(name for name, kind in AXIS_BOXES.items() if type(box) is kind)
    return [name, list(map(str, box.wire.shape)), list(map(str, box.axes))]


def _encode(data: Any, places: dict[Term, int]) -> Any:
    """Return nested lists of terms and strings with each term replaced by its number."""
    if isinstance(data, Term):
        return places.get(data, data.index)
    if isinstance(data, str):
        return data
    return [_encode(item, places) for item in data]


def _terms_in(data: Iterable[Any]) -> set[Term]:
    """Return the terms in nested lists of terms and strings."""
    found, pending = set(), list(data)
    while pending:
        item = pending.pop()
        if isinstance(item, Term):
            found.add(item)
        elif not isinstance(item, str):
            pending += item
    return found
