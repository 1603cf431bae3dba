"""Switches as polynomials in signs, and each sign as a product of the simplest ones.

In these terms relu(x) and (x + |x|)/2 are one polynomial, and so are |ab| and |a||b|.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import final

from catlearn.proof.kernel.algebra import Monomial, Polynomial
from catlearn.proof.kernel.functions import FUNCTIONS
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.rules import Equal, absolute
from catlearn.proof.kernel.terms import Term, gap, sign, subterms
from catlearn.proof.search.factors import Factoring
from catlearn.proof.search.rewriter import Rewriter, is_plain_unknown

_MOST_NESTED = 12  # signs that are being worked out at once
_LONGEST_QUADRATIC = 12  # monomials, of one whose square is completed


def is_sign(term: Term) -> bool:
    """Return whether a term is the switch that `sign` makes."""
    graph = term.graph
    return term.op == "switch" and term.args[1:] == (
        graph.zero,
        graph.minus_one,
        graph.zero,
        graph.one,
    )


def _common_function(terms: list[Term]) -> str | None:
    """Return the name of the elementary function that all the terms apply, if there is one."""
    names = {term.label if term.op == "function" else None for term in terms}
    return names.pop() if len(names) == 1 else None


@final
class Signs:
    """Normal forms for signs, and for the switches and absolute values that are written in them."""

    def __init__(self, rewriter: Rewriter, factoring: Factoring) -> None:
        self._rewriter, self._factoring = rewriter, factoring
        self._transcript, self._context = rewriter.transcript, rewriter.context
        self._in_progress: set[Term] = set()

    def branch_taken(self, switch: Term) -> Term | None:
        """Return the branch that a switch takes, if that can be shown."""
        rewriter, difference = self._rewriter, gap(switch)
        normal = rewriter.normal(difference)
        self.sign_of(normal)
        self._transcript.tighten_range(normal, difference)
        first, *others = (switch.args[3 + each] for each in self._context.range(difference).signs)
        if not all(
            other is first or rewriter.normal(other) is rewriter.normal(first) for other in others
        ):
            return None
        self._transcript.add_step("branch", switch)
        return first

    def as_polynomial(self, switch: Term) -> Term:
        """Return the normal form of a switch as a polynomial in the sign of its gap."""
        difference = gap(switch)
        polynomial = self._rewriter.rewrite_by_rule(switch, "switch by sign", *switch.args)
        assert polynomial is not None
        self._cancel_tie(polynomial.args[1], difference)
        return self._rewriter.normal(polynomial)

    def _cancel_tie(self, at_tie: Term, difference: Term) -> None:
        """Show that `at_tie`, which is (1 − sign²)·jump, is 0 if jump is a multiple of the gap.

        The sign is that of the gap, `difference`, so one of the two factors is always 0.
        """
        rewriter, zero = self._rewriter, self._rewriter.graph.zero
        indicator, jump = at_tie.args
        jump_terms = rewriter.expansion(rewriter.normal(jump))
        gap_terms = rewriter.expansion(rewriter.normal(difference))
        if not jump_terms or jump_terms.keys() != gap_terms.keys():
            return
        ratios = {Fraction(c) / gap_terms[monomial] for monomial, c in jump_terms.items()}
        multiple = difference * min(ratios)
        if len(ratios) > 1 or not rewriter.equate(rewriter.normal(jump), multiple):
            return
        vanishing = rewriter.apply_rule("zero where its sign is", difference)
        assert isinstance(vanishing, Equal)
        product, ratio = indicator * multiple, multiple.args[1]
        self._transcript.show_by_congruence(at_tie, product)
        result = self._transcript.substitute(product, vanishing.left, zero, ratio, zero)
        if result is not None and self._transcript.show_by_algebra(result, zero):
            rewriter.normal_forms[at_tie] = zero

    def absolute_value(self, term: Term) -> Term:
        """Return the normal form of |term|. The kernel's rules call that its size."""
        rewriter = self._rewriter
        for rule in ("size from above", "size from below"):
            if (found := rewriter.rewrite_by_rule(absolute(term), rule, term)) is not None:
                return rewriter.normal(found)
        if rewriter.apply_rule("a size is positive", term) is None:
            rewriter.apply_rule("a size is not negative", term)
        return rewriter.normal(absolute(term))

    def sign_of(self, term: Term) -> Term:
        """Return the normal form of the sign of a normal form, and narrow its range to match."""
        rewriter, whole = self._rewriter, sign(term)
        if whole in rewriter.normal_forms:
            return rewriter.normal_forms[whole]
        if term in self._in_progress or len(self._in_progress) > _MOST_NESTED:
            return whole
        self._in_progress.add(term)
        try:
            found = (
                self._sign_from_range(term) or self._simplify(term) or self._sign_from_range(term)
            )
        finally:
            self._in_progress.remove(term)
        if found is None:
            self._transcript.tighten_range(whole)
            found = rewriter.find_representative(whole)
        self._transcript.tighten_range(found, whole)
        if set(self._context.range(whole).signs) < set(self._context.range(term).signs):
            self._transcript.add_step("signs", term)
        rewriter.normal_forms[whole] = found
        rewriter.normal_forms.setdefault(found, found)
        return found

    def unwrap_monotone(self, term: Term) -> Term | None:
        """Return the sign of `term` with a monotone function taken off, even if it is known."""
        if term.op not in ("add", "function") or self._factoring(term) != {term: 1}:
            return None
        self._in_progress.add(term)
        try:
            found = self._strip_monotone(term)
        finally:
            self._in_progress.remove(term)
        return found

    def _sign_from_range(self, term: Term) -> Term | None:
        """Return the sign as a number, if the range of `term` allows only one."""
        signs = self._rewriter.range_of(term).signs
        if len(signs) > 1:
            return None
        self._transcript.add_step("branch", sign(term))
        return self._rewriter.graph.number(signs[0])

    def _simplify(self, term: Term) -> Term | None:
        """Return the sign of `term` written in simpler signs, or None."""
        rewriter = self._rewriter
        if is_sign(term):
            return rewriter.rewrite_by_rule(sign(term), "sign of a sign", term.args[0])
        if (found := self._compare_odd_powers(term)) is not None:
            return found
        factors = self._factoring(term)
        if factors != {term: 1}:
            return self._factoring.split_over_factors(
                sign(term), factors, "sign of a product", self._sign_of_power
            )
        self._complete_the_square(term)
        return self._sign_from_range(term) or self._strip_monotone(term)

    def _sign_of_power(self, whole: Term, factor: Term, k: Number) -> Term:
        if k == 1:
            return self.sign_of(factor)
        rule = "sign of an odd power" if k % 2 == 1 else "sign of another power"
        return self._rewriter.normal(
            self._rewriter.rewrite_by_rule(whole, rule, factor, k) or whole
        )

    def _apply_sign_rule(self, term: Term, rule: str, *args: Term | Number) -> Term | None:
        """Apply a rule that equates the sign of `term` with another, and return that other."""
        found = self._rewriter.apply_rule(rule, *args)
        if isinstance(found, Equal) and isinstance(found.right, Term):
            for mine, other in ((found.left, found.right), (found.right, found.left)):
                if self._transcript.show_by_algebra(term, mine.args[0]):
                    self._transcript.show_by_congruence(sign(term), mine)
                    return self._rewriter.normal(other)
        return None

    def _compare_odd_powers(self, term: Term) -> Term | None:
        """Use that aᵏ − bᵏ has the sign of a − b for odd k, which its factors do not show."""
        rewriter = self._rewriter
        polynomial = rewriter.expansion(term)
        exponents = [k for monomial in polynomial for _, k in monomial]
        if sorted(polynomial.values()) not in ([-1, 1], [1, 1]) or any(k % 1 for k in exponents):
            return None
        k = math.gcd(*map(int, exponents))
        k //= k & -k  # its odd part
        if k == 1:
            return None
        (a, c), (b, d) = (
            (tuple((index, power // k) for index, power in monomial), c)
            for monomial, c in polynomial.items()
        )
        roots = rewriter.monomial_term(a, c), rewriter.monomial_term(b, -d)
        return self._apply_sign_rule(term, "order of odd powers", *roots, k)

    def _strip_monotone(self, term: Term) -> Term | None:
        """Read `term` as a − b, and apply one increasing function to both, or take one off."""
        rewriter = self._rewriter
        polynomial, terms = rewriter.expansion(term), rewriter.graph.terms
        varying = {m: c for m, c in polynomial.items() if not self._is_constant(m)}
        calls = [terms[m[0][0]] for m in varying if is_plain_unknown(m)]
        name = _common_function(calls) if len(calls) == len(varying) else None
        if name == "log":
            return self._apply_sign_rule(term, "exp increases", term, 0)
        if name in ("atan", "asin", "erf") and len(calls) == len(polynomial) <= 2:
            return self._compare_arguments(term, name, [call.args[0] for call in calls])
        atoms = [terms[index] for monomial in varying for index, _ in monomial]
        plus = {m: c for m, c in polynomial.items() if c > 0}
        minus = {m: -c for m, c in polynomial.items() if c < 0}
        if len(plus) == len(minus) == 1 and atoms and all(a.label == "exp" for a in atoms):
            sides = map(rewriter.polynomial_term, (plus, minus))
            return self._apply_sign_rule(term, "log increases", *sides)
        return self._remove_root(term, polynomial, varying)

    def _compare_arguments(self, term: Term, name: str, args: list[Term]) -> Term | None:
        """Use that f(a) − f(b) has the sign of a − b, for an increasing f with f(0) = 0."""
        assert FUNCTIONS[name].is_increasing
        if len(args) == 1:
            zero = self._rewriter.graph.zero
            self._rewriter.normal(term - term.with_args([zero]))
            args = [*args, zero]
        (a, b), rule = args, f"{name} increases"
        return self._apply_sign_rule(term, rule, a, b) or self._apply_sign_rule(term, rule, b, a)

    def _remove_root(self, term: Term, polynomial: Polynomial, varying: Polynomial) -> Term | None:
        """Put the newest root on one side of the comparison, and raise both sides to remove it."""
        rewriter, terms = self._rewriter, self._rewriter.graph.terms
        roots = [
            (index, k.denominator)
            for monomial in varying
            for index, k in monomial
            if k.denominator != 1 and terms[index].label != "exp"
        ]
        if not roots or len(polynomial) == 1:
            return None
        index, degree = max(roots)
        rooted = {m: c for m, c in polynomial.items() if dict(m).get(index, 0) % 1}
        rest = {m: -c for m, c in polynomial.items() if m not in rooted}
        if len({dict(m)[index] % 1 for m in rooted}) > 1:
            return None
        a, b = map(rewriter.polynomial_term, (rooted, rest))
        found = self._apply_sign_rule(term, "order of powers", a, b, degree)
        if found is None and degree == 2:
            return self._apply_sign_rule(term, "order of squares", a, b)
        return found

    def _complete_the_square(self, term: Term) -> None:
        """Bound a quadratic in its newest atom x as (x + b/2)² + rest."""
        rewriter = self._rewriter
        polynomial = rewriter.expansion(term)
        leading = max(polynomial, default=())
        if len(leading) != 1 or len(polynomial) > _LONGEST_QUADRATIC:
            return
        ((index, exponent),) = leading
        if exponent != 2 or polynomial[leading] != 1:
            return
        half = {m[1:]: Fraction(c, 2) for m, c in polynomial.items() if m and m[0] == (index, 1)}
        if half:
            square = (rewriter.graph.terms[index] + rewriter.polynomial_term(half)) ** 2
            rest = rewriter.normal(rewriter.polynomial_term(rewriter.expansion(term - square)))
            self.sign_of(rest)
            rewriter.transfer_range(term, square + rest)

    def _is_constant(self, monomial: Monomial) -> bool:
        atoms = (self._rewriter.graph.terms[index] for index, _ in monomial)
        return all(
            each.op in ("number", "add", "multiply", "power", "function")
            for each in subterms(atoms)
        )
