"""Two rewriters for a claim: one for algebra and the inverse rules, and one that knows more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import final

from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.conditions import always_used, condition_of
from catlearn.proof.kernel.context import distribute, linear_positions
from catlearn.proof.kernel.interpretation import ErrorMap, Reading
from catlearn.proof.kernel.rules import Equal
from catlearn.proof.kernel.terms import Term, sign, subterms
from catlearn.proof.search.factors import Factoring
from catlearn.proof.search.identities import Identities
from catlearn.proof.search.rewriter import ARITHMETIC, Rewriter
from catlearn.proof.search.signs import Signs, is_sign
from catlearn.proof.search.transcript import Transcript

# The name of an inverse rule as a lemma, if it can be had. It is told where the rule is wanted.
Lemmas = Callable[[int, Direction], str | None]
_MOST_SUMMANDS = 32  # of an argument that a linear operation is spread over


class Arithmetic(Rewriter):
    def __init__(self, reading: Reading, transcript: Transcript, lemmas: Lemmas) -> None:
        self.reading, self.lemmas = reading, lemmas
        self.undone: dict[Term, Direction] = {}  # where an inverse rule was used
        self._error_maps: defaultdict[Term, list[ErrorMap]] = defaultdict(list)
        super().__init__(reading.graph, transcript)

    def rewritten(self, term: Term) -> Term:
        outer = self.reading.error_maps.get(term)
        if outer is None:
            return self.simplified(term)
        found = self._undone(term, outer) or self.simplified(term)
        self._error_maps[found].append(outer)
        return found

    def simplified(self, term: Term) -> Term:
        if term.op == "provided":
            return super().rewritten(term)
        term = self.with_normal_args(term)
        if not term.is_entrywise:
            return self.of_arrays(term) or self.settle(term)
        if term.op == "switch" and len(set(term.args[2:])) == 1:
            self.transcript.step("branch", term)
            return term.args[2]
        return self.settle(term)

    def of_arrays(self, term: Term) -> Term | None:
        """A linear operation takes zero to zero, and a derivative's legs have one order."""
        zero = self.graph.zero
        positions = [k for k in linear_positions(term) if term.args[k] is zero]
        if term.op == "box" and term.label.box.linearity == "linear" and set(term.args) == {zero}:
            positions = [0]
        if positions:
            return self.spread(term, positions[0])
        if term.op == "tensor":
            first = len(term.args) - len(term.label.legs)
            legs = zip(term.label.legs, term.args[first:], strict=True)
            vectors = [arg for _, arg in sorted(legs, key=lambda leg: (leg[0], leg[1].index))]
            if (ordered := term.with_args((*term.args[:first], *vectors))) is not term:
                self.transcript.step("symmetry", term, ordered)
                return self.normal(ordered)
        return None

    def spread(self, term: Term, position: int) -> Term:
        self.transcript.step("linear", term, str(position))
        return self.normal(distribute(term, position))

    def _undone(self, term: Term, outer: ErrorMap) -> Term | None:
        for inner in self._error_maps.get(self.normal(outer.args[-1]), ()):
            # A map that does not mention x is the same at every x.
            xs = [each.args[0] for each in (inner, outer) if len(each.args) == 2]
            if inner.error != outer.error or inner.direction == outer.direction:
                continue
            if len(set(map(self.normal, xs))) > 1:
                continue
            if (lemma := self.lemmas(outer.error, outer.direction)) is None:
                return None
            args = [(xs or inner.args)[0], inner.args[-1]]
            rule = self.context.statement(lemma, args)[-1]
            assert isinstance(rule, Equal)
            if self.transcript.by_congruence(term, rule.left, deep=True) and self.apply(
                lemma, *args
            ):
                self.undone[term] = outer.direction
                return self.normal(args[-1])
        return None


@final
class Normaliser(Arithmetic):
    """It also knows ranges, signs, the elementary functions and linearity.

    `facts` are the terms of which the context knows something that was assumed. `outer` is the
    normaliser of which this is a case.
    """

    def __init__(
        self,
        reading: Reading,
        transcript: Transcript,
        lemmas: Lemmas,
        outer: Normaliser | None = None,
    ) -> None:
        self._outer = outer
        self.facts: dict[Term, None] = dict(outer.facts) if outer else {}
        self._factoring = Factoring(self)
        super().__init__(reading, transcript, lemmas)
        self.signs = Signs(self, self._factoring)
        self._identities = Identities(self, self._factoring, self.signs)
        if outer is not None:
            self.undone = outer.undone

    def restart(self) -> None:
        super().restart()
        self._factoring.found.clear()

    def take_in(self, facts: Sequence[Term]) -> None:
        """Pass what is known of these terms, and of the earlier facts, on to their parts."""
        self.facts |= dict.fromkeys(facts)
        for _ in range(2 if self.facts else 0):  # one fact may simplify another
            for fact in list(self.facts):
                self._learn(fact)
            self.restart()

    def normal_pair(self, first: Term, second: Term) -> tuple[Term, Term]:
        pair = self.normal(first), self.normal(second)
        if self._identities.has_finer_angle and pair[0] is not pair[1]:
            self._identities.has_finer_angle = False
            self.restart()
            return self.normal_pair(first, second)
        return pair

    def parts(self, term: Term) -> Sequence[Term]:
        if self._is_fixed(term):
            return ()
        return term.args[:2] if term.op == "switch" else term.args

    def study(self, term: Term) -> None:
        self.signs.of(term)

    def met_again(self, normal: Term, other: Term) -> None:
        if normal is not other and normal.op in ARITHMETIC:
            self.prefer_shorter(normal, other)

    def simplified(self, term: Term) -> Term:
        found = self._simplified(term)
        self.transcript.tighten(term, found)
        if found.op != "number" and (value := self.context.range(found).point) is not None:
            self.transcript.tighten(found, number := self.graph.number(value))
            if not self.context.same(found, number):
                self.transcript.step("bound", found)
            return number
        return self.normal(self.solved[found]) if found in self.solved else found

    def _simplified(self, term: Term) -> Term:
        if self._is_fixed(term):
            assert self._outer is not None
            outside = self._outer.known.get(term, term)
            return self.settle(term) if outside is term else self.normal(outside)
        if term.op == "switch":
            return self._switch(term)
        if term.op == "provided":
            return super().simplified(term)
        if (rebuilt := self.with_normal_args(term)) is not term:
            return self.normal(rebuilt)
        self.transcript.tighten(term)
        if self.context.range(term).point is not None:
            return term
        found = None
        if term.op == "function" and term.args:
            found = self._identities.function(term)
        elif term.op == "power":
            found = self._identities.power(term)
        elif not term.is_entrywise:
            found = self.of_arrays(term) or self._by_linearity(term)
        if found is None and term.op in ARITHMETIC and set(self.expansion(term)) <= {()}:
            number = self.graph.number(self.expansion(term).get((), 0))
            found = number if self.transcript.by_algebra(term, number) else None
        found = found or self.settle(term)
        self.transcript.tighten(term, found)
        return found

    def _is_fixed(self, term: Term) -> bool:
        """In a case about one entry, an operation on whole arrays is what it was outside it."""
        return not all(self.context.reaches(term, arg) for arg in term.args)

    def _switch(self, term: Term) -> Term:
        if is_sign(term):
            self.transcript.by_congruence(
                term, term.with_args((self.normal(term.args[0]), *term.args[1:]))
            )
            return self.signs.of(self.normal(term.args[0]))
        branch = self.signs.taken(term)
        if branch is None:
            return self.signs.as_polynomial(term)
        if self.context.is_used(branch) and branch not in self.known:
            for fact in facts_of([branch], through_arrays=False):
                self.facts[fact] = None
                self._learn(fact)
        return self.normal(branch)

    def _by_linearity(self, term: Term) -> Term | None:
        terms = self.graph.terms
        for position in linear_positions(term):
            polynomial = self.expansion(term.args[position])
            is_plain = list(polynomial.values()) == [1] and all(
                terms[k].wide for k, _ in max(polynomial)
            )
            if not is_plain and len(polynomial) <= _MOST_SUMMANDS:
                args = list(term.args)
                args[position] = self.polynomial(polynomial)
                if self.transcript.link(term, opened := term.with_args(args)):
                    return self.spread(opened, position)
        return None

    def _learn(self, fact: Term) -> None:
        term = self.normal(fact)
        if term.op == "number":  # an equation: its own form has become a number
            self._solve(self.with_normal_args(fact) if fact.op in ARITHMETIC else fact, term)
            return
        for each in dict.fromkeys([term, *self._factoring(term)]):
            if each.op in ARITHMETIC and (affine := self.affine(each)):
                scale, core, shift = affine
                self.transfer(core, (each - shift) * (1 / scale))
            if len(self.context.range(each).signs) < 3:
                self._learn_through(each)

    def _learn_through(self, term: Term) -> None:
        """From log x > 0 follows x − 1 > 0. What is left of such a sign becomes a fact itself."""
        found = self.signs.unwrapped(term)
        if found is None or found.op == "number":
            return
        self.transcript.tighten(sign(term), found)
        for factor in self._factoring(found):
            if is_sign(factor) and factor.args[0] not in self.facts:
                self.transcript.step("signs", factor.args[0])
                self.facts[factor.args[0]] = None
                self._learn(factor.args[0])

    def _solve(self, term: Term, value: Term) -> None:
        """Use ``term = value`` to eliminate the newest monomial that the others do not contain."""
        difference = term - value
        polynomial = self.expansion(difference)
        for monomial in sorted(
            polynomial, key=lambda m: (len(m) == 1 and m[0][1] == 1, m), reverse=True
        ):
            scale = 1 / Fraction(polynomial[monomial])
            rest = self.polynomial({m: -c * scale for m, c in polynomial.items() if m != monomial})
            unknown = self.monomial(monomial)
            if not monomial or unknown in subterms([rest]) or unknown in self.solved:
                continue
            if rest.wide and not unknown.wide and self.context.at_one_entry:
                continue
            one = self.graph.number(scale)
            found = self.transcript.replace(unknown, term, value, one, rest - value * scale)
            if found is not None and self.transcript.by_algebra(found, rest):
                (index, power), *others = monomial
                if not others and power.denominator == 1 and power > 1:
                    self.transcript.relations[self.graph.terms[index]] = int(power), rest
                self.solved[self.normal(unknown)] = rest
                self.solved.pop(self.normal(rest), None)
                self.restart()
                return


def facts_of(roots: Sequence[Term], *, through_arrays: bool = True) -> list[Term]:
    """The terms that the roots need in some range, unless they are there by their bounds."""
    needs = filter(None, map(condition_of, always_used(roots, through_arrays=through_arrays)))
    return [need.term for need in needs if not bounds(need.term).inside(need.range)]
