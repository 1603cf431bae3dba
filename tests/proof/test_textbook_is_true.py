"""The list of textbook identities is checked against numbers, without the prover."""

import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError
from tests.support.textbook import IDENTITIES, c, k

QUARTERS = [Fraction(n, 4) for n in range(-9, 10)]


def points(identity):
    """Seeded points that meet the assumption. Quarters make ties and sums of 0 or 1 common."""
    draw = random.Random(identity.name)
    for _ in range(5000):
        pool = draw.choice([QUARTERS, QUARTERS[9:14]])
        shapes = (wire.shape for wire in identity.lhs._wiring.input_types)
        point = [np.array(draw.choices(pool, k=3)) if s else draw.choice(pool) for s in shapes]
        if identity.given is None or all(map(np.all, assumed(identity, point))):
            yield tuple(point) if len(point) > 1 else point[0]


def assumed(identity, point):
    comparisons = identity.given(*point)
    return comparisons if isinstance(comparisons, list) else [comparisons]


def values(side, point):
    entries = np.ravel(side.implement((), point))
    return [complex(sp.N(each.subs({c: sp.Rational(7, 5), k: 3}), 20)) for each in entries]


def test_there_are_a_hundred():
    assert len({each.name for each in IDENTITIES}) == len(IDENTITIES) == 100


@pytest.mark.parametrize("identity", IDENTITIES, ids=lambda each: each.name)
def test_both_sides_have_the_same_values(identity):
    compared = 0
    for point in points(identity):
        try:
            left, right = values(identity.lhs, point), values(identity.rhs, point)
        except CatlearnError:
            continue  # a side has no value here
        assert np.allclose(left, right, rtol=1e-14, atol=1e-14), point
        compared += 1
        if compared == 8:
            return
    pytest.fail("Too few points meet the assumption and give both sides a value.")
