"""The ranges behind proofs and the intervals behind refutations, against plain evaluation."""

import random
from fractions import Fraction

import mpmath
import pytest
import sympy as sp

from catlearn.proof.refute.intervals import Arithmetic, NoValueError
from catlearn.proof.search.ranges import Range
from catlearn.proof.search.translation import ELEMENTARY

MEMBERS = [Fraction(n, 2) for n in range(-8, 9)]


def random_range(draw):
    low, high = sorted(draw.choices([-2, -1, 0, 0, 1, 2], k=2))
    found = Range(low, high, *(draw.random() < 0.4 for _ in range(3)))
    found = found._replace(low=Range().low, low_open=True) if draw.random() < 0.3 else found
    return found._replace(high=Range().high, high_open=True) if draw.random() < 0.3 else found


def test_ranges_contain_every_result():
    draw = random.Random(0)
    for _ in range(300):
        a, b = random_range(draw), random_range(draw)
        xs, ys = list(filter(a.holds, MEMBERS)), list(filter(b.holds, MEMBERS))
        total, product = a.plus(b), a.times(b)
        assert all(total.holds(x + y) and product.holds(x * y) for x in xs for y in ys)
        assert all(map(a.join(b).holds, xs + ys))
        assert set(filter(a.meet(b).holds, MEMBERS)) == set(xs) & set(ys)
        assert set(a.signs) == {(x > 0) - (x < 0) for x in xs}
        assert not a.inside(b) or set(xs) <= set(ys)


@pytest.mark.parametrize("name", ELEMENTARY)
@pytest.mark.parametrize("x", ["-7/3", "-1", "-1/3", "1/1000", "1", "22/7", "40"])
def test_intervals_enclose_the_value_tightly(name, x):
    true = ELEMENTARY[name](sp.Rational(x)).doit()
    arithmetic = Arithmetic(64)
    if not true.is_real:
        with pytest.raises(NoValueError):
            arithmetic.function(name, Fraction(x))
        return
    ends = arithmetic.interval(arithmetic.function(name, Fraction(x)))
    low, high = (sp.Rational(*mpmath.libmp.to_rational(end)) for end in ends)
    assert low <= sp.Rational(true.evalf(60)) <= high
    assert high - low <= 1e-15 * (1 + abs(high))
