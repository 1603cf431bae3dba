"""The two rewriters that the search uses on a claim.

`Arithmetic` is quick, and is tried first. `Normaliser` knows more, and costs more.

An error's two *maps* are ∂e/∂x and its inverse. Its *inverse rules* say that each undoes the other.
"""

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
from catlearn.proof.search.rewriter import ARITHMETIC, Rewriter, is_plain_unknown
from catlearn.proof.search.signs import Signs, is_sign
from catlearn.proof.search.transcript import Transcript

# Given the number of an error and the map that is applied last, this returns the name of that
# inverse rule as a lemma, or None if the rule may not be used or cannot be proved.
Lemmas = Callable[[int, Direction], str | None]
_MOST_SUMMANDS = 32  # of an argument that a linear operation is spread over


class Arithmetic(Rewriter):
    """A rewriter that also knows the inverse rules, and the simplest laws of array operations."""

    def __init__(self, reading: Reading, transcript: Transcript, lemmas: Lemmas) -> None:
        self.reading, self.lemmas = reading, lemmas
        self.inverse_rule_uses: dict[Term, Direction] = {}  # where an inverse rule was used
        self._error_maps: defaultdict[Term, list[ErrorMap]] = defaultdict(list)
        super().__init__(reading.graph, transcript)

    def rewrite(self, term: Term) -> Term:
        outer = self.reading.error_maps.get(term)
        if outer is None:
            return self.simplify(term)
        found = self._cancel_error_maps(term, outer) or self.simplify(term)
        self._error_maps[found].append(outer)
        return found

    def simplify(self, term: Term) -> Term:
        """Work out the normal form of a term without the inverse rules."""
        if term.op == "provided":
            return super().rewrite(term)
        term = self.normalise_args(term)
        if not term.is_entrywise:
            return self.simplify_array_operation(term) or self.find_representative(term)
        if term.op == "switch" and len(set(term.args[2:])) == 1:
            self.transcript.add_step("branch", term)
            return term.args[2]
        return self.find_representative(term)

    def simplify_array_operation(self, term: Term) -> Term | None:
        """Return the normal form of a box or a tensor if one of two laws applies, or else None.

        A linear operation takes zero to zero, and a derivative's vectors can be sorted.
        """
        zero = self.graph.zero
        positions = [k for k in linear_positions(term) if term.args[k] is zero]
        if term.op == "box" and term.label.box.linearity == "linear" and set(term.args) == {zero}:
            positions = [0]
        if positions:
            return self.distribute_over(term, positions[0])
        if term.op == "tensor":
            first = len(term.args) - len(term.label.legs)
            legs = zip(term.label.legs, term.args[first:], strict=True)
            vectors = [arg for _, arg in sorted(legs, key=lambda leg: (leg[0], leg[1].index))]
            if (ordered := term.with_args((*term.args[:first], *vectors))) is not term:
                self.transcript.add_step("symmetry", term, ordered)
                return self.normal(ordered)
        return None

    def distribute_over(self, term: Term, position: int) -> Term:
        """Take the sums and scalar factors out of the linear argument at `position`."""
        self.transcript.add_step("linear", term, str(position))
        return self.normal(distribute(term, position))

    def _cancel_error_maps(self, term: Term, outer: ErrorMap) -> Term | None:
        """Return the normal form of y if `term` is one map of an error after the other, at y."""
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
            is_instance = self.transcript.show_by_congruence(term, rule.left, deep=True)
            if is_instance and self.apply_rule(lemma, *args):
                self.inverse_rule_uses[term] = outer.direction
                return self.normal(args[-1])
        return None


@final
class Normaliser(Arithmetic):
    """A rewriter that also knows ranges, signs, the elementary functions and linearity.

    `facts` are the terms whose ranges have been assumed. Inside a case analysis, `outer` is the
    normaliser of the enclosing case.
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
            self.inverse_rule_uses = outer.inverse_rule_uses

    def restart(self) -> None:
        super().restart()
        self._factoring.cache.clear()

    def add_facts(self, facts: Sequence[Term]) -> None:
        """Add terms to `facts`, and pass what is known of every fact on to its parts."""
        self.facts |= dict.fromkeys(facts)
        if not self.facts:
            return
        for _ in range(2):  # one fact may simplify another
            for fact in list(self.facts):
                self._learn(fact)
            self.restart()

    def normal_pair(self, first: Term, second: Term) -> tuple[Term, Term]:
        """Return both normal forms, starting again if a base angle changed on the way."""
        pair = self.normal(first), self.normal(second)
        if self._identities.has_finer_angle and pair[0] is not pair[1]:
            self._identities.has_finer_angle = False
            self.restart()
            return self.normal_pair(first, second)
        return pair

    def args_to_normalise(self, term: Term) -> Sequence[Term]:
        if self._is_outside_case(term):
            return ()
        return term.args[:2] if term.op == "switch" else term.args

    def refine_range(self, term: Term) -> None:
        self.signs.sign_of(term)

    def on_equal_found(self, normal: Term, other: Term) -> None:
        if normal is not other and normal.op in ARITHMETIC:
            self.prefer_shorter(normal, other)

    def simplify(self, term: Term) -> Term:
        found = self._simplify(term)
        self.transcript.tighten_range(term, found)
        if found.op != "number" and (value := self.context.range(found).point) is not None:
            self.transcript.tighten_range(found, number := self.graph.number(value))
            if not self.context.same(found, number):
                self.transcript.add_step("bound", found)
            return number
        return self.normal(self.solved[found]) if found in self.solved else found

    def _simplify(self, term: Term) -> Term:
        if self._is_outside_case(term):
            assert self._outer is not None
            outside = self._outer.normal_forms.get(term, term)
            return self.find_representative(term) if outside is term else self.normal(outside)
        if term.op == "switch":
            return self._simplify_switch(term)
        if term.op == "provided":
            return super().simplify(term)
        if (rebuilt := self.normalise_args(term)) is not term:
            return self.normal(rebuilt)
        self.transcript.tighten_range(term)
        if self.context.range(term).point is not None:
            return term
        found = (
            self._apply_identities(term) or self._as_number(term) or self.find_representative(term)
        )
        self.transcript.tighten_range(term, found)
        return found

    def _apply_identities(self, term: Term) -> Term | None:
        if term.op == "function" and term.args:
            return self._identities.rewrite_function(term)
        if term.op == "power":
            return self._identities.rewrite_power(term)
        if not term.is_entrywise:
            return self.simplify_array_operation(term) or self._expand_linear_argument(term)
        return None

    def _as_number(self, term: Term) -> Term | None:
        """Return the number that a term multiplies out to, if it does."""
        if term.op not in ARITHMETIC or not set(self.expansion(term)) <= {()}:
            return None
        number = self.graph.number(self.expansion(term).get((), 0))
        return number if self.transcript.show_by_algebra(term, number) else None

    def _is_outside_case(self, term: Term) -> bool:
        """Return whether the case is about one entry, and `term` reads whole arrays.

        Such a term keeps the normal form that it has outside the case.
        """
        return not all(self.context.reaches(term, arg) for arg in term.args)

    def _simplify_switch(self, term: Term) -> Term:
        """Return the branch that a switch takes, or else the switch as a polynomial in a sign."""
        if is_sign(term):
            self.transcript.show_by_congruence(
                term, term.with_args((self.normal(term.args[0]), *term.args[1:]))
            )
            return self.signs.sign_of(self.normal(term.args[0]))
        branch = self.signs.branch_taken(term)
        if branch is None:
            return self.signs.as_polynomial(term)
        if self.context.is_used(branch) and branch not in self.normal_forms:
            for fact in facts_of([branch], through_arrays=False):
                self.facts[fact] = None
                self._learn(fact)
        return self.normal(branch)

    def _expand_linear_argument(self, term: Term) -> Term | None:
        """Multiply out the first linear argument that is not a bare product of arrays."""
        terms = self.graph.terms
        for position in linear_positions(term):
            polynomial = self.expansion(term.args[position])
            is_plain = list(polynomial.values()) == [1] and all(
                terms[k].wide for k, _ in max(polynomial)
            )
            if not is_plain and len(polynomial) <= _MOST_SUMMANDS:
                args = list(term.args)
                args[position] = self.polynomial_term(polynomial)
                if self.transcript.show_equal(term, opened := term.with_args(args)):
                    return self.distribute_over(opened, position)
        return None

    def _learn(self, fact: Term) -> None:
        """Pass the range of a fact on to its factors and their cores, or solve an equation."""
        term = self.normal(fact)
        if term.op == "number":  # an equation: its own form has become a number
            self._solve(self.normalise_args(fact) if fact.op in ARITHMETIC else fact, term)
            return
        for each in dict.fromkeys([term, *self._factoring(term)]):
            if each.op in ARITHMETIC and (affine := self.split_affine(each)):
                scale, core, shift = affine
                self.transfer_range(core, (each - shift) * (1 / scale))
            if len(self.context.range(each).signs) < 3:
                self._learn_through_monotone(each)

    def _learn_through_monotone(self, term: Term) -> None:
        """Pass a known sign through monotone functions: from log x > 0 follows x − 1 > 0.

        The terms whose signs come out become facts themselves.
        """
        found = self.signs.unwrap_monotone(term)
        if found is None or found.op == "number":
            return
        self.transcript.tighten_range(sign(term), found)
        for factor in self._factoring(found):
            if is_sign(factor) and factor.args[0] not in self.facts:
                self.transcript.add_step("signs", factor.args[0])
                self.facts[factor.args[0]] = None
                self._learn(factor.args[0])

    def _solve(self, term: Term, value: Term) -> None:
        """Use ``term = value`` to eliminate the newest monomial that the others do not contain."""
        difference = term - value
        polynomial = self.expansion(difference)
        # A plain unknown is the best to eliminate, and after that the newest monomial.
        for monomial in sorted(polynomial, key=lambda m: (is_plain_unknown(m), m), reverse=True):
            scale = 1 / Fraction(polynomial[monomial])
            rest = self.polynomial_term(
                {m: -c * scale for m, c in polynomial.items() if m != monomial}
            )
            unknown = self.monomial_term(monomial)
            if not monomial or unknown in subterms([rest]) or unknown in self.solved:
                continue
            if rest.wide and not unknown.wide and self.context.at_one_entry:
                continue
            times = self.graph.number(scale)
            found = self.transcript.substitute(unknown, term, value, times, rest - value * scale)
            if found is not None and self.transcript.show_by_algebra(found, rest):
                (index, power), *others = monomial
                if not others and power.denominator == 1 and power > 1:
                    self.transcript.relations[self.graph.terms[index]] = int(power), rest
                self.solved[self.normal(unknown)] = rest
                self.solved.pop(self.normal(rest), None)
                self.restart()
                return


def facts_of(roots: Sequence[Term], *, through_arrays: bool = True) -> list[Term]:
    """Return the terms that must lie in some range for `roots` to have values.

    A term that lies there anyway, by its bounds, is left out.
    """
    needs = filter(None, map(condition_of, always_used(roots, through_arrays=through_arrays)))
    return [need.term for need in needs if not bounds(need.term).inside(need.range)]
