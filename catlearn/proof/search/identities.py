"""The ordinary identities, as a way of writing each elementary function.

An exponential becomes a product of powers of exp(m), one for each monomial m of its argument, and
a sine or cosine a polynomial in those of one base angle for each. Logarithms and roots are spread
over the factors of their argument. What is left is the algebra of a field.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import final

from catlearn.proof.kernel.algebra import Polynomial
from catlearn.proof.kernel.functions import FUNCTIONS
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.rules import Equal
from catlearn.proof.kernel.terms import Term, function
from catlearn.proof.search.factors import Factoring
from catlearn.proof.search.rewriter import Rewriter
from catlearn.proof.search.signs import Signs, is_sign

_MOST_ANGLES = 8  # in a sum
_HIGHEST_MULTIPLE = 32


@final
class Identities:
    """Each method takes a term whose arguments are in normal form. None leaves it as it is."""

    def __init__(self, rewriter: Rewriter, factoring: Factoring, signs: Signs) -> None:
        self._rewriter, self._factoring, self._signs = rewriter, factoring, signs
        self._transcript, self._context = rewriter.transcript, rewriter.context
        self._sizes: set[Term] = set()  # bases of roots, which are not factored again
        self._angles: dict[Term, Fraction] = {}  # the multiple of each monomial that is its base
        self.has_finer_angle = False  # so that earlier normal forms are out of date

    def _by(self, term: Term, rule: str, *args: Term | Number) -> Term | None:
        found = self._rewriter.by(term, rule, *args)
        return None if found is None else self._rewriter.normal(found)

    def function(self, term: Term) -> Term | None:
        name, (x,) = term.label, term.args
        polynomial = self._rewriter.expansion(x)
        match name:
            case "exp":
                return self._exp(term, polynomial)
            case "log":
                return self._log(term, x)
            case "sin" | "cos":
                return self._wave(term, polynomial)
            case "floor":
                return self._floor(term, polynomial)
        if (
            name in ("asin", "asinh", "atan", "erf")
            and polynomial
            and polynomial[max(polynomial)] < 0
        ):
            return self._by(term, f"{name} is odd", self._rewriter.normal(-x))
        if name == "asinh":
            self._rewriter.apply("asinh has a logarithm", x)
        if name in ("asin", "atan"):
            return self._arc(term, x)
        return self._by(term, f"{name} by definition", x) if FUNCTIONS[name].definition else None

    def power(self, term: Term) -> Term | None:
        (base,), exponent = term.args, term.label
        if exponent.denominator == 1 and exponent > 0:
            return None
        if not self._context.in_domain(term):
            self._signs.of(base)
        if exponent.denominator == 1:
            factors = self._factoring(base) if self._context.in_domain(term) else {base: 1}
            spread = self._factoring.product({f: k * int(exponent) for f, k in factors.items()})
            is_spread = factors != {base: 1} and self._transcript.by_algebra(term, spread)
            return self._rewriter.normal(spread) if is_spread else None
        if base in self._sizes:
            return None

        def root(whole: Term, factor: Term, k: Number) -> Term:
            rule = ("root of a size", factor) if k == 1 else ("root of a power", factor, k)
            found = self._rewriter.by(whole, *rule, exponent)
            assert found is not None
            self._sizes.add(modulus := self._signs.size(factor))
            self._transcript.by_congruence(found, raised := found.with_args([modulus]))
            return (
                self._rewriter.normal(raised) if raised is not term else self._rewriter.settle(term)
            )

        return self._factoring.spread(
            term, self._factoring(base), "root of a product", root, exponent
        )

    def _exp(self, term: Term, polynomial: Polynomial) -> Term | None:
        rewriter = self._rewriter
        if len(polynomial) != 1:
            return self._by(term, "exp of a sum", *self._halves(polynomial)) if polynomial else None
        ((monomial, c),) = polynomial.items()
        inner = rewriter.monomial(monomial)
        if c != 1:
            return self._by(term, "exp of a multiple", inner, c)
        is_log = inner.op == "function" and inner.label == "log"
        if is_log and rewriter.by(term, "exp of log", inner.args[0]) is not None:
            return self._signs.size(inner.args[0])
        return None

    def _log(self, term: Term, x: Term) -> Term | None:
        rewriter = self._rewriter
        if x.op == "function" and x.label == "exp":
            return rewriter.by(term, "log of exp", x.args[0])
        if is_sign(x) or x is rewriter.graph.minus_one:
            inner = x.args[0] if x.args else x
            self._signs.of(inner)
            return self._by(term, "log of a sign", inner)
        self._signs.of(x)
        if self._context.range(x).holds(0) or (factors := self._factoring(x)) == {x: 1}:
            return None

        def logarithm(whole: Term, factor: Term, k: Number) -> Term:
            found = None if k == 1 else self._by(whole, "log of a power", factor, k)
            return found or rewriter.normal(whole)

        return self._factoring.spread(term, factors, "log of a product", logarithm)

    def _wave(self, term: Term, polynomial: Polynomial) -> Term | None:
        rewriter, name, pi = self._rewriter, term.label, self._rewriter.graph.pi
        if not 0 < len(polynomial) <= _MOST_ANGLES:
            return self._on_the_circle(term)
        if len(polynomial) > 1:
            return self._by(term, f"{name} of a sum", *self._halves(polynomial))
        ((monomial, c),) = polynomial.items()
        inner = rewriter.normal(rewriter.monomial(monomial))
        if c < 0:
            return self._by(term, "sin is odd" if name == "sin" else "cos is even", inner * -c)
        if inner is pi and (12 * c).denominator == 1:
            return self._of_twelfths(term, int(12 * c))
        if name == "sin" and (pi.index, 1) in monomial:
            turns = rewriter.monomial(tuple(pair for pair in monomial if pair[0] != pi.index), c)
            if (zero := self._by(term, "sin of whole turns", turns)) is not None:
                return zero
        is_arc = inner.op == "function" and inner.label in ("asin", "atan")
        before = self._angles.get(inner, Fraction(1 if is_arc else c))
        base = Fraction(
            math.gcd(c.numerator, before.numerator), math.lcm(c.denominator, before.denominator)
        )
        if max(c, before) > _HIGHEST_MULTIPLE * base:
            return self._on_the_circle(term)
        self.has_finer_angle |= base != before
        self._angles[inner] = base
        if (half := c / base // 2 * base) > 0:
            return self._by(term, f"{name} of a sum", inner * half, inner * (c - half))
        if is_arc and c == 1:
            return self._by(term, f"{name} of {inner.label}", inner.args[0])
        return self._on_the_circle(term)

    def _of_twelfths(self, term: Term, k: int) -> Term | None:
        """At kπ/12, from π/4 and π/6."""
        pi = self._rewriter.graph.pi
        if k in (2, 3):
            return self._by(term, f"{term.label} of π/{12 // k}", term.args[0])
        first = 3 if k == 1 else k // 2
        angles = (pi * Fraction(part, 12) for part in (first, k - first))
        return self._by(term, f"{term.label} of a sum", *angles)

    def _on_the_circle(self, term: Term) -> Term:
        """From now on algebra takes the newer of sin² and cos² to 1 minus the other."""
        rewriter, (angle,) = self._rewriter, term.args
        other = function("cos" if term.label == "sin" else "sin", angle)
        older, newer = sorted((term, other), key=lambda each: each.index)
        if newer not in self._transcript.relations and angle is not rewriter.graph.zero:
            circle = rewriter.apply("Pythagoras", angle)
            assert isinstance(circle, Equal)
            one = rewriter.graph.one
            value = self._transcript.replace(newer**2, circle.left, one, one, -(older**2))
            if value is not None:
                self._transcript.relations[newer] = 2, value
        return rewriter.settle(term)

    def _arc(self, term: Term, x: Term) -> Term | None:
        rewriter, name = self._rewriter, term.label
        polynomial = rewriter.expansion(x)
        atoms = [(rewriter.graph.terms[k], power) for m in polynomial for k, power in m]
        if len(polynomial) == 1 and atoms and all(a.label in ("sin", "cos") for a, _ in atoms):
            rule = "asin of sin" if name == "asin" else "atan of tan"
            if (angle := self._by(term, rule, atoms[0][0].args[0])) is not None:
                return angle
        if name == "asin":
            return self._by(term, "asin by atan", x)
        if len(polynomial) == 1 and atoms and atoms[0][1] < 0 and atoms[0][1].denominator == 1:
            return self._by(term, "atan of a reciprocal", rewriter.normal(x**-1))
        return None

    def _floor(self, term: Term, polynomial: Polynomial) -> Term | None:
        rewriter = self._rewriter
        whole = {m: math.floor(c) for m, c in polynomial.items() if rewriter.monomial(m).whole}
        whole = {monomial: c for monomial, c in whole.items() if c}
        rest = {m: left for m, c in polynomial.items() if (left := c - whole.get(m, 0))}
        if not whole:
            return None
        return self._by(
            term, "floor of a shift", rewriter.polynomial(rest), rewriter.polynomial(whole)
        )

    def _halves(self, polynomial: Polynomial) -> list[Term]:
        items = sorted(polynomial.items())
        middle = len(items) // 2
        return [self._rewriter.polynomial(dict(part)) for part in (items[:middle], items[middle:])]
