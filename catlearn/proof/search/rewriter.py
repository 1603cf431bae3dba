"""Giving equal terms one normal form, from the variables up, with a step for every change.

This class knows algebra and congruence. Whatever it returns for a term, the transcript has shown
equal to that term.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction

from catlearn.proof.kernel.algebra import (
    Algebra,
    Monomial,
    Polynomial,
    TooLargeError,
    add_polynomials,
    narrow_to_int,
    variable,
)
from catlearn.proof.kernel.ranges import Number, Range
from catlearn.proof.kernel.rules import Equal, Fact
from catlearn.proof.kernel.terms import Term, TermGraph, subterms
from catlearn.proof.search.transcript import Transcript

ARITHMETIC = ("add", "multiply", "power")
_MOST_RIVALS = 4
_MOST_TERMS = 200  # of an expansion that is kept


class Rewriter:
    def __init__(self, graph: TermGraph, transcript: Transcript) -> None:
        self.graph, self.transcript, self.context = graph, transcript, transcript.context
        self.known: dict[Term, Term] = {}  # normal forms
        self.solved: dict[Term, Term] = {}  # normal forms that an equation eliminates
        self._by_fingerprint: dict[int, list[Term]] = {}
        self._by_label: dict[object, list[Term]] = {}
        self._expansions: dict[Term, Polynomial] = {}
        self._rooted: set[Term] = set()  # arithmetic with a root in it
        self.restart()

    def restart(self) -> None:
        """Forget the normal forms, because more is known now."""
        for memo in (self.known, self._by_fingerprint, self._by_label, self._expansions):
            memo.clear()
        for number in (self.graph.zero, self.graph.one, self.graph.minus_one):
            self.known[number] = self.settle(number)

    def normal(self, root: Term) -> Term:
        known = self.known
        if root not in known:
            for term in subterms([root], lambda t: [a for a in self.parts(t) if a not in known]):
                if term not in known:
                    known[term] = found = self.rewritten(term)
                    known.setdefault(found, found)
        return known[root]

    def parts(self, term: Term) -> Sequence[Term]:
        """The arguments to put in normal form before the term itself."""
        return term.args

    def rewritten(self, term: Term) -> Term:
        if term.op == "provided":
            self.transcript.step("branch", term)
            return self.normal(term.args[0])
        return self.settle(self.with_normal_args(term))

    def with_normal_args(self, term: Term) -> Term:
        rebuilt = term.with_args(map(self.normal, term.args)) if term.args else term
        self.transcript.by_congruence(term, rebuilt)
        return rebuilt

    def settle(self, term: Term) -> Term:
        """The first term met that equals this one by algebra. Its arguments are in normal form."""
        transcript = self.transcript
        if term.op in ARITHMETIC:
            is_root = term.op == "power" and term.label.denominator != 1
            if is_root or not self._rooted.isdisjoint(term.args):
                self._rooted.add(term)
                transcript.fingerprints.sharpen(term, self.expansion)
        elif self._rooted and term.args:  # roots in a divisor hide from fingerprints
            rivals = self._by_label.setdefault((term.op, term.label, len(term.args)), [])
            for rival in rivals[-_MOST_RIVALS:]:
                if not self._rooted.isdisjoint(term.args + rival.args) and transcript.link(
                    rival, term
                ):
                    return rival
            rivals.append(term)
        rivals = self._by_fingerprint.setdefault(transcript.fingerprints(term), [])
        for rival in rivals[:_MOST_RIVALS] if term.op != "number" else ():
            if rival is term or transcript.by_algebra(rival, term):
                self.met_again(rival, term)
                return rival
        rivals.insert(0, term)
        return term

    def met_again(self, normal: Term, other: Term) -> None:
        """`other` has turned out to equal a normal form."""

    # Polynomials in normal forms.

    def expansion(self, term: Term) -> Polynomial:
        """A term multiplied out, as far as that stays small."""
        if term not in self._expansions:
            opened = subterms(
                [term], lambda t: t.args if t.op in ARITHMETIC and t not in self._expansions else ()
            )
            for each in opened:
                if each not in self._expansions:
                    self._expansions[each] = self._expansion(each)
        return self._expansions[term]

    def prefer_shorter(self, normal: Term, other: Term) -> None:
        if len(self.expansion(other)) < len(self.expansion(normal)):
            self._expansions[normal] = self.expansion(other)

    def _expansion(self, term: Term) -> Polynomial:
        algebra = Algebra(self.context.in_domain, 4 * _MOST_TERMS)
        try:
            definition = algebra.definition(term) if term.op in ARITHMETIC else None
            found = (
                variable(term) if definition is None else self.multiplied_out(definition, algebra)
            )
        except TooLargeError:
            return variable(term)
        return found if len(found) <= _MOST_TERMS else variable(term)

    def multiplied_out(self, polynomial: Polynomial, algebra: Algebra) -> Polynomial:
        """Whole powers of sums and products are opened, until there are none."""
        while any(self._opening(*pair) for monomial in polynomial for pair in monomial):
            products = []
            for monomial, coefficient in polynomial.items():
                product: Polynomial = {(): coefficient}
                for index, exponent in monomial:
                    base, times, left = self._opening(index, exponent) or ({}, 0, exponent)
                    if left:
                        product = algebra.product(product, {((index, left),): 1})
                    if times:
                        product = algebra.product(product, algebra.power(base, times))
                products.append(product)
            polynomial = add_polynomials(products)
        return polynomial

    def _opening(self, index: int, exponent: Number) -> tuple[Polynomial, int, Number] | None:
        """A polynomial, its power, and the exponent that the term keeps."""
        term = self.graph.terms[index]
        if term.op == "number" and term.label and not 0 <= exponent < 1:
            base = narrow_to_int(term.label if exponent > 0 else 1 / term.label)
            return {(): base}, abs(int(exponent // 1)), exponent % 1
        if term in self.transcript.relations:
            degree, value = self.transcript.relations[term]
            return (
                (self.expansion(value), int(exponent // degree), exponent % degree)
                if exponent >= degree
                else None
            )
        if exponent < 1 or term.op not in ARITHMETIC or self.expansion(term) == variable(term):
            return None
        return self.expansion(term), int(exponent // 1), exponent % 1

    def factors_of(self, monomial: Monomial) -> list[Term]:
        terms = self.graph.terms
        return [terms[k] if power == 1 else terms[k] ** power for k, power in monomial]

    def monomial(self, monomial: Monomial, coefficient: Number = 1) -> Term:
        """A product as it stands, not in normal form. So is `polynomial`'s sum."""
        numbers = [] if coefficient == 1 else [self.graph.number(coefficient)]
        return self.graph.multiply(*self.factors_of(monomial), *numbers)

    def polynomial(self, polynomial: Mapping[Monomial, Number]) -> Term:
        return self.graph.add(*(self.monomial(*pair) for pair in sorted(polynomial.items())))

    def affine(self, term: Term) -> tuple[Fraction, Term, Fraction] | None:
        """A scale, a core and a shift. Terms that differ in scale and shift only share a core."""
        polynomial = dict(self.expansion(term))
        shift = Fraction(polynomial.pop((), 0))
        if not polynomial:
            return None
        scale = Fraction(polynomial[max(polynomial)])
        if scale == 1 and not shift:
            return None
        core = self.normal(self.polynomial({m: c / scale for m, c in polynomial.items()}))
        return scale, core, shift

    # Ranges and rules.

    def range(self, term: Term) -> Range:
        """The range of a normal form, with what is known of its core."""
        if term.op in ARITHMETIC and (affine := self.affine(term)):
            scale, core, shift = affine
            self.transfer(term, core * scale + shift)
        return self.context.range(term)

    def transfer(self, term: Term, equal: Term) -> None:
        """Give a term the range of an expression in normal forms that equals it by algebra."""
        transcript, known = self.transcript, self.known
        for each in subterms([equal], lambda t: () if t in known and t is not equal else t.args):
            if each is not equal and each not in known:
                transcript.tighten(each)
        is_news = not self.context.range(term).inside(self.context.from_args(equal))
        if is_news and self.equate(term, equal):
            transcript.tighten(equal, term)

    def equate(self, term: Term, other: Term) -> bool:
        """Show that a normal form equals an expression, as it stands or else in normal form."""
        by_algebra = self.transcript.by_algebra
        return by_algebra(term, other) or by_algebra(term, self.normal(other))

    def establish(self, fact: Fact | bool) -> bool:
        if isinstance(fact, bool) or self.context.holds(fact):
            return self.context.holds(fact)
        if isinstance(fact, Equal):
            return self.equate(self.normal(fact.left), self.graph.lifted(fact.right))
        self.study(self.normal(fact.term))
        self.transcript.tighten(self.normal(fact.term), fact.term)
        return self.context.holds(fact)

    def study(self, term: Term) -> None:
        """Find out what can be found about the range of a normal form."""
        self.range(term)

    def apply(self, name: str, *args: Term | Number) -> Fact | None:
        """The conclusion of a rule, if its premises can be shown."""
        terms = list(map(self.graph.lifted, args))
        *premises, conclusion = self.context.statement(name, terms)
        if not all(map(self.establish, premises)):
            return None
        self.transcript.step("rule", name, terms)
        assert not isinstance(conclusion, bool)
        return conclusion

    def by(self, term: Term, name: str, *args: Term | Number) -> Term | None:
        """The right side of a rule whose left side is `term`, as it stands."""
        found = self.apply(name, *args)
        if not isinstance(found, Equal) or not self.transcript.link(term, found.left):
            return None
        return self.graph.lifted(found.right)
