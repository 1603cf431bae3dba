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
_HIGHEST_MULTIPLE = 32  # of a base angle
_ODD_FUNCTIONS = ("asin", "asinh", "atan", "erf")


@final
class Identities:
    """The identities of powers and of the elementary functions.

    Each `rewrite_…` method takes a term whose arguments are in normal form. It returns the term's
    normal form, or None if no identity applies. `polynomial` is the expansion of its argument.
    """

    def __init__(self, rewriter: Rewriter, factoring: Factoring, signs: Signs) -> None:
        self._rewriter, self._factoring, self._signs = rewriter, factoring, signs
        self._transcript, self._context = rewriter.transcript, rewriter.context
        self._root_bases: set[Term] = set()  # bases of roots, which are not factored again
        self._angles: dict[Term, Fraction] = {}  # the multiple of each monomial that is its base
        self.has_finer_angle = False  # so that earlier normal forms are out of date

    def _normal_by_rule(self, term: Term, rule: str, *args: Term | Number) -> Term | None:
        """Rewrite a term by a rule of the kernel, and return the result in normal form."""
        found = self._rewriter.rewrite_by_rule(term, rule, *args)
        return None if found is None else self._rewriter.normal(found)

    def rewrite_function(self, term: Term) -> Term | None:
        name, (x,) = term.label, term.args
        polynomial = self._rewriter.expansion(x)
        match name:
            case "exp":
                return self._rewrite_exp(term, polynomial)
            case "log":
                return self._rewrite_log(term, x)
            case "sin" | "cos":
                return self._rewrite_sin_or_cos(term, polynomial)
            case "floor":
                return self._rewrite_floor(term, polynomial)
        if name in _ODD_FUNCTIONS and polynomial and polynomial[max(polynomial)] < 0:
            return self._normal_by_rule(term, f"{name} is odd", self._rewriter.normal(-x))
        if name == "asinh":
            self._rewriter.apply_rule("asinh has a logarithm", x)
        if name in ("asin", "atan"):
            return self._rewrite_asin_or_atan(term, x)
        return (
            self._normal_by_rule(term, f"{name} by definition", x)
            if FUNCTIONS[name].definition
            else None
        )

    def rewrite_power(self, term: Term) -> Term | None:
        """Spread a negative or fractional power over the factors of its base."""
        (base,), exponent = term.args, term.label
        if exponent.denominator == 1 and exponent > 0:
            return None
        if not self._context.in_domain(term):
            self._signs.sign_of(base)  # which may narrow its range
        if exponent.denominator == 1:
            return self._rewrite_reciprocal(term, base, int(exponent))
        return None if base in self._root_bases else self._rewrite_root(term, base, exponent)

    def _rewrite_reciprocal(self, term: Term, base: Term, exponent: int) -> Term | None:
        factors = self._factoring(base) if self._context.in_domain(term) else {base: 1}
        product = self._factoring.product({f: k * exponent for f, k in factors.items()})
        if factors != {base: 1} and self._transcript.show_by_algebra(term, product):
            return self._rewriter.normal(product)
        return None

    def _rewrite_root(self, term: Term, base: Term, exponent: Fraction) -> Term | None:
        rewriter = self._rewriter

        def root_of_factor(part: Term, factor: Term, k: Number) -> Term:
            if k == 1:
                found = rewriter.rewrite_by_rule(part, "root of a size", factor, exponent)
            else:
                found = rewriter.rewrite_by_rule(part, "root of a power", factor, k, exponent)
            assert found is not None
            modulus = self._signs.absolute_value(factor)
            self._root_bases.add(modulus)
            root = found.with_args([modulus])
            self._transcript.show_by_congruence(found, root)
            return rewriter.find_representative(term) if root is term else rewriter.normal(root)

        return self._factoring.split_over_factors(
            term, self._factoring(base), "root of a product", root_of_factor, exponent
        )

    def _rewrite_exp(self, term: Term, polynomial: Polynomial) -> Term | None:
        rewriter = self._rewriter
        if not polynomial:
            return None
        if len(polynomial) > 1:
            return self._normal_by_rule(term, "exp of a sum", *self._split_in_halves(polynomial))
        ((monomial, c),) = polynomial.items()
        inner = rewriter.monomial_term(monomial)
        if c != 1:
            return self._normal_by_rule(term, "exp of a multiple", inner, c)
        is_log = inner.op == "function" and inner.label == "log"
        if is_log and rewriter.rewrite_by_rule(term, "exp of log", inner.args[0]) is not None:
            return self._signs.absolute_value(inner.args[0])
        return None

    def _rewrite_log(self, term: Term, x: Term) -> Term | None:
        rewriter = self._rewriter
        if x.op == "function" and x.label == "exp":
            return rewriter.rewrite_by_rule(term, "log of exp", x.args[0])
        if is_sign(x) or x is rewriter.graph.minus_one:
            inner = x.args[0] if x.args else x
            self._signs.sign_of(inner)
            return self._normal_by_rule(term, "log of a sign", inner)
        self._signs.sign_of(x)
        if self._context.range(x).holds(0) or (factors := self._factoring(x)) == {x: 1}:
            return None

        def logarithm(whole: Term, factor: Term, k: Number) -> Term:
            found = None if k == 1 else self._normal_by_rule(whole, "log of a power", factor, k)
            return found or rewriter.normal(whole)

        return self._factoring.split_over_factors(term, factors, "log of a product", logarithm)

    def _rewrite_sin_or_cos(self, term: Term, polynomial: Polynomial) -> Term | None:
        rewriter, name, pi = self._rewriter, term.label, self._rewriter.graph.pi
        if not 0 < len(polynomial) <= _MOST_ANGLES:
            return self._add_pythagoras(term)
        if len(polynomial) > 1:
            return self._normal_by_rule(
                term, f"{name} of a sum", *self._split_in_halves(polynomial)
            )
        ((monomial, c),) = polynomial.items()
        inner = rewriter.normal(rewriter.monomial_term(monomial))
        if c < 0:
            return self._normal_by_rule(
                term, "sin is odd" if name == "sin" else "cos is even", inner * -c
            )
        if inner is pi and (12 * c).denominator == 1:
            return self._rewrite_twelfths(term, int(12 * c))
        if name == "sin" and (pi.index, 1) in monomial:
            turns = rewriter.monomial_term(
                tuple(pair for pair in monomial if pair[0] != pi.index), c
            )
            if (zero := self._normal_by_rule(term, "sin of whole turns", turns)) is not None:
                return zero
        return self._reduce_to_base_angle(term, inner, c)

    def _reduce_to_base_angle(self, term: Term, inner: Term, c: Number) -> Term | None:
        """Rewrite the sine or cosine of c·inner, with c > 0, in those of the base angle.

        The base angle of `inner` is the greatest common divisor of its multiples so far.
        """
        name = term.label
        is_arc = inner.op == "function" and inner.label in ("asin", "atan")
        before = self._angles.get(inner, Fraction(1 if is_arc else c))
        base = Fraction(
            math.gcd(c.numerator, before.numerator), math.lcm(c.denominator, before.denominator)
        )
        if max(c, before) > _HIGHEST_MULTIPLE * base:
            return self._add_pythagoras(term)
        self.has_finer_angle |= base != before
        self._angles[inner] = base
        if (half := c / base // 2 * base) > 0:
            return self._normal_by_rule(term, f"{name} of a sum", inner * half, inner * (c - half))
        if is_arc and c == 1:
            return self._normal_by_rule(term, f"{name} of {inner.label}", inner.args[0])
        return self._add_pythagoras(term)

    def _rewrite_twelfths(self, term: Term, k: int) -> Term | None:
        """Rewrite the sine or cosine of kπ/12, by sums that lead to π/4 and π/6."""
        pi = self._rewriter.graph.pi
        if k in (2, 3):
            return self._normal_by_rule(term, f"{term.label} of π/{12 // k}", term.args[0])
        first = 3 if k == 1 else k // 2
        angles = (pi * Fraction(part, 12) for part in (first, k - first))
        return self._normal_by_rule(term, f"{term.label} of a sum", *angles)

    def _add_pythagoras(self, term: Term) -> Term:
        """Let algebra replace the newer of sin² and cos² of this angle by 1 minus the other.

        Return the representative of `term`, which is the sine or the cosine.
        """
        rewriter, (angle,) = self._rewriter, term.args
        other = function("cos" if term.label == "sin" else "sin", angle)
        older, newer = sorted((term, other), key=lambda each: each.index)
        if newer not in self._transcript.relations and angle is not rewriter.graph.zero:
            circle = rewriter.apply_rule("Pythagoras", angle)
            assert isinstance(circle, Equal)
            one = rewriter.graph.one
            value = self._transcript.substitute(newer**2, circle.left, one, one, -(older**2))
            if value is not None:
                self._transcript.relations[newer] = 2, value
        return rewriter.find_representative(term)

    def _rewrite_asin_or_atan(self, term: Term, x: Term) -> Term | None:
        rewriter, name = self._rewriter, term.label
        polynomial = rewriter.expansion(x)
        monomial = next(iter(polynomial)) if len(polynomial) == 1 else ()
        atoms = [rewriter.graph.terms[index] for index, _ in monomial]
        if atoms and all(atom.label in ("sin", "cos") for atom in atoms):
            rule = "asin of sin" if name == "asin" else "atan of tan"
            if (angle := self._normal_by_rule(term, rule, atoms[0].args[0])) is not None:
                return angle
        if name == "asin":
            return self._normal_by_rule(term, "asin by atan", x)
        if monomial:
            _, exponent = monomial[0]
            if exponent < 0 and exponent.denominator == 1:
                return self._normal_by_rule(term, "atan of a reciprocal", rewriter.normal(x**-1))
        return None

    def _rewrite_floor(self, term: Term, polynomial: Polynomial) -> Term | None:
        """Take the summands that are integers out of a floor."""
        rewriter = self._rewriter
        whole = {m: math.floor(c) for m, c in polynomial.items() if rewriter.monomial_term(m).whole}
        whole = {monomial: c for monomial, c in whole.items() if c}
        rest = {m: left for m, c in polynomial.items() if (left := c - whole.get(m, 0))}
        if not whole:
            return None
        return self._normal_by_rule(
            term,
            "floor of a shift",
            rewriter.polynomial_term(rest),
            rewriter.polynomial_term(whole),
        )

    def _split_in_halves(self, polynomial: Polynomial) -> list[Term]:
        """Return two terms, each with half of the monomials, whose sum is the polynomial."""
        items = sorted(polynomial.items())
        middle = len(items) // 2
        return [
            self._rewriter.polynomial_term(dict(part)) for part in (items[:middle], items[middle:])
        ]
