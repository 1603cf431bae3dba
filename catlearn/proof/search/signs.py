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
from catlearn.proof.kernel.rules import Equal, size
from catlearn.proof.kernel.terms import Term, gap, sign, subterms
from catlearn.proof.search.factors import Factoring
from catlearn.proof.search.rewriter import Rewriter

_MOST_NESTED = 12  # signs that are being worked out at once


def is_sign(term: Term) -> bool:
    graph = term.graph
    return term.op == "switch" and term.args[1:] == (
        graph.zero,
        graph.minus_one,
        graph.zero,
        graph.one,
    )


@final
class Signs:
    def __init__(self, rewriter: Rewriter, factoring: Factoring) -> None:
        self._rewriter, self._factoring = rewriter, factoring
        self._transcript, self._context = rewriter.transcript, rewriter.context
        self._open: set[Term] = set()

    def taken(self, switch: Term) -> Term | None:
        """The branch that a switch takes, if that can be shown."""
        rewriter, difference = self._rewriter, gap(switch)
        normal = rewriter.normal(difference)
        self.of(normal)
        self._transcript.tighten(normal, difference)
        first, *others = (switch.args[3 + each] for each in self._context.range(difference).signs)
        if not all(
            other is first or rewriter.normal(other) is rewriter.normal(first) for other in others
        ):
            return None
        self._transcript.step("branch", switch)
        return first

    def as_polynomial(self, switch: Term) -> Term:
        rewriter, difference = self._rewriter, gap(switch)
        polynomial = rewriter.by(switch, "switch by sign", *switch.args)
        assert polynomial is not None
        # The last summand is (1 − sign²)·jump, which vanishes if the jump does where the sign does.
        at_tie = polynomial.args[1]
        jump, gap_terms = (
            rewriter.expansion(rewriter.normal(t)) for t in (at_tie.args[1], difference)
        )
        if jump and jump.keys() == gap_terms.keys():
            ratios = {Fraction(jump[monomial]) / gap_terms[monomial] for monomial in jump}
            multiple = difference * min(ratios)
            if len(ratios) == 1 and rewriter.equate(rewriter.normal(at_tie.args[1]), multiple):
                vanishing = rewriter.apply("zero where its sign is", difference)
                assert isinstance(vanishing, Equal)
                zero, same = rewriter.graph.zero, at_tie.args[0] * multiple
                self._transcript.by_congruence(at_tie, same)
                gone = self._transcript.replace(same, vanishing.left, zero, multiple.args[1], zero)
                if gone is not None and self._transcript.by_algebra(gone, zero):
                    rewriter.known[at_tie] = zero
        return rewriter.normal(polynomial)

    def size(self, term: Term) -> Term:
        """|term|, for a normal form."""
        rewriter = self._rewriter
        for rule in ("size from above", "size from below"):
            if (found := rewriter.by(size(term), rule, term)) is not None:
                return rewriter.normal(found)
        rewriter.apply("a size is positive", term) or rewriter.apply("a size is not negative", term)
        return rewriter.normal(size(term))

    def of(self, term: Term) -> Term:
        """The sign of a normal form. What that shows of its range is passed back to it."""
        rewriter, whole = self._rewriter, sign(term)
        if whole in rewriter.known:
            return rewriter.known[whole]
        if term in self._open or len(self._open) > _MOST_NESTED:
            return whole
        self._open.add(term)
        try:
            found = self._decided(term) or self._simplified(term) or self._decided(term)
        finally:
            self._open.remove(term)
        if found is None:
            self._transcript.tighten(whole)
            found = rewriter.settle(whole)
        self._transcript.tighten(found, whole)
        if set(self._context.range(whole).signs) < set(self._context.range(term).signs):
            self._transcript.step("signs", term)
        rewriter.known[whole] = found
        rewriter.known.setdefault(found, found)
        return found

    def unwrapped(self, term: Term) -> Term | None:
        """Its sign through monotone functions, even where that sign is known already."""
        if term.op not in ("add", "function") or self._factoring(term) != {term: 1}:
            return None
        self._open.add(term)
        try:
            found = self._by_monotony(term)
        finally:
            self._open.remove(term)
        return found

    def _decided(self, term: Term) -> Term | None:
        signs = self._rewriter.range(term).signs
        if len(signs) > 1:
            return None
        self._transcript.step("branch", sign(term))
        return self._rewriter.graph.number(signs[0])

    def _simplified(self, term: Term) -> Term | None:
        rewriter = self._rewriter
        if is_sign(term):
            return rewriter.by(sign(term), "sign of a sign", term.args[0])
        if (found := self._of_odd_powers(term)) is not None:
            return found
        factors = self._factoring(term)
        if factors != {term: 1}:
            return self._factoring.spread(sign(term), factors, "sign of a product", self._of_power)
        self._complete_the_square(term)
        return self._decided(term) or self._by_monotony(term)

    def _of_power(self, whole: Term, factor: Term, k: Number) -> Term:
        if k == 1:
            return self.of(factor)
        rule = "sign of an odd power" if k % 2 == 1 else "sign of another power"
        return self._rewriter.normal(self._rewriter.by(whole, rule, factor, k) or whole)

    def _through(self, term: Term, rule: str, *args: Term | Number) -> Term | None:
        """By a rule that equates two signs, of which one is this term's."""
        found = self._rewriter.apply(rule, *args)
        if isinstance(found, Equal) and isinstance(found.right, Term):
            for mine, other in (found, found[::-1]):
                assert isinstance(mine, Term) and isinstance(other, Term)
                if self._transcript.by_algebra(term, mine.args[0]):
                    self._transcript.by_congruence(sign(term), mine)
                    return self._rewriter.normal(other)
        return None

    def _of_odd_powers(self, term: Term) -> Term | None:
        """aᵏ − bᵏ has the sign of a − b, which its factors do not show."""
        rewriter = self._rewriter
        polynomial = rewriter.expansion(term)
        exponents = [k for monomial in polynomial for _, k in monomial]
        if sorted(polynomial.values()) not in ([-1, 1], [1, 1]) or any(k % 1 for k in exponents):
            return None
        k = math.gcd(*map(int, exponents))
        k //= k & -k
        if k == 1:
            return None
        (a, c), (b, d) = (
            (tuple((index, power // k) for index, power in monomial), c)
            for monomial, c in polynomial.items()
        )
        roots = rewriter.monomial(a, c), rewriter.monomial(b, -d)
        return self._through(term, "order of odd powers", *roots, k)

    def _by_monotony(self, term: Term) -> Term | None:
        """Compare two sides after an increasing function is applied to both, or taken off."""
        rewriter = self._rewriter
        polynomial, terms = rewriter.expansion(term), rewriter.graph.terms
        varying = {m: c for m, c in polynomial.items() if not self._is_constant(m)}
        calls = [terms[m[0][0]] for m in varying if len(m) == 1 and m[0][1] == 1]
        names = {call.label if call.op == "function" else None for call in calls}
        name = names.pop() if len(names) == 1 and len(calls) == len(varying) else None
        if name == "log":
            return self._through(term, "exp increases", term, 0)
        if name in ("atan", "asin", "erf") and len(calls) == len(polynomial) <= 2:
            inner = [call.args[0] for call in calls]
            if len(inner) == 1:  # these three are 0 at 0
                at_zero = term.with_args([rewriter.graph.zero])
                rewriter.normal(term - at_zero)
                inner.append(rewriter.graph.zero)
            assert FUNCTIONS[name].is_increasing
            return self._through(term, f"{name} increases", *inner) or self._through(
                term, f"{name} increases", *inner[::-1]
            )
        atoms = [terms[index] for monomial in varying for index, _ in monomial]
        plus = {m: c for m, c in polynomial.items() if c > 0}
        minus = {m: -c for m, c in polynomial.items() if c < 0}
        if len(plus) == len(minus) == 1 and atoms and all(a.label == "exp" for a in atoms):
            return self._through(term, "log increases", *map(rewriter.polynomial, (plus, minus)))
        return self._without_a_root(term, polynomial, varying)

    def _without_a_root(
        self, term: Term, polynomial: Polynomial, varying: Polynomial
    ) -> Term | None:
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
        a, b = map(rewriter.polynomial, (rooted, rest))
        found = self._through(term, "order of powers", a, b, degree)
        return found or (self._through(term, "order of squares", a, b) if degree == 2 else None)

    def _complete_the_square(self, term: Term) -> None:
        """Bound a quadratic in its newest atom x as (x + b/2)² + rest."""
        rewriter = self._rewriter
        polynomial = rewriter.expansion(term)
        leading = max(polynomial, default=())
        if (
            len(leading) != 1
            or leading[0][1] != 2
            or polynomial[leading] != 1
            or len(polynomial) > 12
        ):
            return
        index = leading[0][0]
        half = {m[1:]: Fraction(c, 2) for m, c in polynomial.items() if m and m[0] == (index, 1)}
        if half:
            square = (rewriter.graph.terms[index] + rewriter.polynomial(half)) ** 2
            rest = rewriter.normal(rewriter.polynomial(rewriter.expansion(term - square)))
            self.of(rest)
            rewriter.transfer(term, square + rest)

    def _is_constant(self, monomial: Monomial) -> bool:
        atoms = (self._rewriter.graph.terms[index] for index, _ in monomial)
        return all(
            each.op in ("number", "add", "multiply", "power", "function")
            for each in subterms(atoms)
        )
