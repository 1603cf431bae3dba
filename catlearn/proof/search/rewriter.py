"""The mechanism that gives equal terms one normal form, with a proof step for every change.

The *normal form* of a term is the first term met that could be shown equal to it. Terms are visited
from the variables up. An earlier term that may be equal, usually because it has the same
fingerprint, is a *candidate*. The *expansion* of a term is the term multiplied out, as a
`Polynomial` whose unknowns are other terms.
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
_MOST_CANDIDATES = 4
_MOST_TERMS = 200  # of an expansion that is kept


def is_plain_unknown(monomial: Monomial) -> bool:
    """Return whether a monomial is one unknown to the power 1."""
    return len(monomial) == 1 and monomial[0][1] == 1


class Rewriter:
    """Normal forms by algebra and congruence. The subclasses add what else is known.

    Whatever `normal` returns for a term, the transcript has shown equal to that term.
    """

    def __init__(self, graph: TermGraph, transcript: Transcript) -> None:
        self.graph, self.transcript, self.context = graph, transcript, transcript.context
        self.normal_forms: dict[Term, Term] = {}
        # For each normal form that an equation eliminates, what takes its place.
        self.solved: dict[Term, Term] = {}
        self._by_fingerprint: dict[int, list[Term]] = {}
        self._by_label: dict[object, list[Term]] = {}
        self._expansions: dict[Term, Polynomial] = {}
        self._with_roots: set[Term] = set()  # arithmetic with a root in it
        self.restart()

    def restart(self) -> None:
        """Forget the normal forms. Call this after learning something that may change them."""
        for memo in (self.normal_forms, self._by_fingerprint, self._by_label, self._expansions):
            memo.clear()
        for number in (self.graph.zero, self.graph.one, self.graph.minus_one):
            self.normal_forms[number] = self.find_representative(number)

    def normal(self, root: Term) -> Term:
        """Return the normal form of a term."""
        known = self.normal_forms
        if root in known:
            return known[root]

        def new_args(term: Term) -> list[Term]:
            return [arg for arg in self.args_to_normalise(term) if arg not in known]

        for term in subterms([root], new_args):
            if term not in known:
                known[term] = normal = self.rewrite(term)
                known.setdefault(normal, normal)
        return known[root]

    def args_to_normalise(self, term: Term) -> Sequence[Term]:
        """Return the arguments to put in normal form before the term itself."""
        return term.args

    def rewrite(self, term: Term) -> Term:
        """Work out the normal form of a term whose `args_to_normalise` have theirs."""
        if term.op == "provided":
            self.transcript.add_step("branch", term)
            return self.normal(term.args[0])
        return self.find_representative(self.normalise_args(term))

    def normalise_args(self, term: Term) -> Term:
        """Return the same operation on the normal forms of the arguments."""
        rebuilt = term.with_args(map(self.normal, term.args)) if term.args else term
        self.transcript.show_by_congruence(term, rebuilt)
        return rebuilt

    def find_representative(self, term: Term) -> Term:
        """Return an earlier term that is equal by algebra, or else record and return this one.

        The term's arguments must be in normal form.
        """
        transcript = self.transcript
        if term.op in ARITHMETIC:
            is_root = term.op == "power" and term.label.denominator != 1
            if is_root or not self._with_roots.isdisjoint(term.args):
                self._with_roots.add(term)
                transcript.fingerprints.set_from_expansion(term, self.expansion)
        elif self._with_roots and term.args and (earlier := self._find_by_label(term)):
            return earlier
        candidates = self._by_fingerprint.setdefault(transcript.fingerprints(term), [])
        if term.op != "number":
            for candidate in candidates[:_MOST_CANDIDATES]:
                if candidate is term or transcript.show_by_algebra(candidate, term):
                    self.on_equal_found(candidate, term)
                    return candidate
        candidates.insert(0, term)
        return term

    def _find_by_label(self, term: Term) -> Term | None:
        """Return a recent use of the same operation on equal arguments that have roots in them.

        Fingerprints miss such a pair when the roots are in a divisor.
        """
        candidates = self._by_label.setdefault((term.op, term.label, len(term.args)), [])
        for candidate in candidates[-_MOST_CANDIDATES:]:
            has_roots = not self._with_roots.isdisjoint(term.args + candidate.args)
            if has_roots and self.transcript.show_equal(candidate, term):
                return candidate
        candidates.append(term)
        return None

    def on_equal_found(self, normal: Term, other: Term) -> None:
        """Tell a subclass that `other` has turned out to equal the normal form `normal`."""

    # Polynomials in normal forms.

    def expansion(self, term: Term) -> Polynomial:
        """Return a term multiplied out. A part that would grow too large stays as one unknown."""
        if term not in self._expansions:
            opened = subterms(
                [term], lambda t: t.args if t.op in ARITHMETIC and t not in self._expansions else ()
            )
            for each in opened:
                if each not in self._expansions:
                    self._expansions[each] = self._expand(each)
        return self._expansions[term]

    def prefer_shorter(self, normal: Term, other: Term) -> None:
        """Give `normal` the expansion of the equal term `other`, if that has fewer monomials."""
        if len(self.expansion(other)) < len(self.expansion(normal)):
            self._expansions[normal] = self.expansion(other)

    def _expand(self, term: Term) -> Polynomial:
        if term.op not in ARITHMETIC:
            return variable(term)
        algebra = Algebra(self.context.in_domain, 4 * _MOST_TERMS)
        try:
            definition = algebra.definition(term)
            if definition is None:
                return variable(term)
            expanded = self.multiply_out(definition, algebra)
        except TooLargeError:
            return variable(term)
        return expanded if len(expanded) <= _MOST_TERMS else variable(term)

    def multiply_out(self, polynomial: Polynomial, algebra: Algebra) -> Polynomial:
        """Expand whole powers of sums and products in a polynomial, until none is left."""
        while any(self._split_power(*pair) for monomial in polynomial for pair in monomial):
            products = []
            for monomial, coefficient in polynomial.items():
                product: Polynomial = {(): coefficient}
                for index, exponent in monomial:
                    base, times, left = self._split_power(index, exponent) or ({}, 0, exponent)
                    if left:
                        product = algebra.product(product, {((index, left),): 1})
                    if times:
                        product = algebra.product(product, algebra.power(base, times))
                products.append(product)
            polynomial = add_polynomials(products)
        return polynomial

    def _split_power(self, index: int, exponent: Number) -> tuple[Polynomial, int, Number] | None:
        """Write a power of the term t at `index` as pᵏ·tʳ, and return the polynomial p, k and r.

        The result is None if there is nothing to expand.
        """
        term = self.graph.terms[index]
        if term.op == "number" and term.label and not 0 <= exponent < 1:
            base = narrow_to_int(term.label if exponent > 0 else 1 / term.label)
            return {(): base}, abs(int(exponent // 1)), exponent % 1
        if term in self.transcript.relations:
            degree, value = self.transcript.relations[term]
            if exponent < degree:
                return None
            return self.expansion(value), int(exponent // degree), exponent % degree
        if exponent < 1 or term.op not in ARITHMETIC or self.expansion(term) == variable(term):
            return None
        return self.expansion(term), int(exponent // 1), exponent % 1

    def monomial_term(self, monomial: Monomial, coefficient: Number = 1) -> Term:
        """Return a monomial as a term, which need not be in normal form."""
        terms = self.graph.terms
        numbers = [] if coefficient == 1 else [self.graph.number(coefficient)]
        factors = [terms[k] if power == 1 else terms[k] ** power for k, power in monomial]
        return self.graph.multiply(*factors, *numbers)

    def polynomial_term(self, polynomial: Mapping[Monomial, Number]) -> Term:
        """Return a polynomial as a term, which need not be in normal form."""
        return self.graph.add(*(self.monomial_term(*pair) for pair in sorted(polynomial.items())))

    def split_affine(self, term: Term) -> tuple[Fraction, Term, Fraction] | None:
        """Write a term as scale·core + shift, and return those three.

        Terms that differ only in scale and shift have the same core. The result is None for a
        number, and for a term that is its own core.
        """
        polynomial = dict(self.expansion(term))
        shift = Fraction(polynomial.pop((), 0))
        if not polynomial:
            return None
        scale = Fraction(polynomial[max(polynomial)])
        if scale == 1 and not shift:
            return None
        core = self.normal(self.polynomial_term({m: c / scale for m, c in polynomial.items()}))
        return scale, core, shift

    # Ranges and rules.

    def range_of(self, term: Term) -> Range:
        """Return the range of a normal form, narrowed by what is known of its core."""
        if term.op in ARITHMETIC and (affine := self.split_affine(term)):
            scale, core, shift = affine
            self.transfer_range(term, core * scale + shift)
        return self.context.range(term)

    def transfer_range(self, term: Term, equal: Term) -> None:
        """Give a term the range of an expression in normal forms that equals it by algebra."""
        transcript, known = self.transcript, self.normal_forms
        for each in subterms([equal], lambda t: () if t in known and t is not equal else t.args):
            if each is not equal and each not in known:
                transcript.tighten_range(each)
        is_narrower = not self.context.range(term).inside(self.context.from_args(equal))
        if is_narrower and self.equate(term, equal):
            transcript.tighten_range(equal, term)

    def equate(self, term: Term, other: Term) -> bool:
        """Show that a normal form equals an expression, as it stands or else in normal form."""
        by_algebra = self.transcript.show_by_algebra
        return by_algebra(term, other) or by_algebra(term, self.normal(other))

    def establish(self, fact: Fact | bool) -> bool:
        """Try to show a premise of a rule, and return whether it holds."""
        if isinstance(fact, bool) or self.context.holds(fact):
            return self.context.holds(fact)
        if isinstance(fact, Equal):
            return self.equate(self.normal(fact.left), self.graph.lifted(fact.right))
        self.refine_range(self.normal(fact.term))
        self.transcript.tighten_range(self.normal(fact.term), fact.term)
        return self.context.holds(fact)

    def refine_range(self, term: Term) -> None:
        """Narrow the range of a normal form as far as this rewriter can."""
        self.range_of(term)

    def apply_rule(self, name: str, *args: Term | Number) -> Fact | None:
        """Apply a rule of the kernel and return its conclusion, or None if a premise fails."""
        terms = list(map(self.graph.lifted, args))
        *premises, conclusion = self.context.statement(name, terms)
        if not all(map(self.establish, premises)):
            return None
        self.transcript.add_step("rule", name, terms)
        assert not isinstance(conclusion, bool)
        return conclusion

    def rewrite_by_rule(self, term: Term, name: str, *args: Term | Number) -> Term | None:
        """Apply a rule whose left side equals `term`, and return its right side, or else None.

        The right side is not put in normal form.
        """
        found = self.apply_rule(name, *args)
        if not isinstance(found, Equal) or not self.transcript.show_equal(term, found.left):
            return None
        return self.graph.lifted(found.right)
