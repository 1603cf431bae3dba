"""Truncation and integer division, the primitives that casts and indices need."""

import numpy as np
import sympy as sp

import catlearn
from catlearn import Para, R, Z
from catlearn.primitives.integers import as_integer, quotient

HALVES = [sp.Rational(k, 2) for k in (-15, -1, 15)]
NET = Para.from_callable(lambda x, n: x * quotient(as_integer(x), n), R(3) @ Z())


def test_exact_and_numeric_values_agree_with_python():
    expected = [x * (int(x) // 2) for x in HALVES]
    assert NET.implement((), (HALVES, 2)).tolist() == expected
    assert NET.implement((), (np.array(HALVES, float), 2)).tolist() == list(map(float, expected))


def test_no_change_flows_through_the_rounding():
    change, _ = NET.reverse().put((np.array(HALVES, float), 2), np.ones(3))
    assert change.tolist() == [-4, 0, 3]


def test_they_survive_a_file(tmp_path):
    catlearn.save(tmp_path / "net.json", NET)
    assert catlearn.load(tmp_path / "net.json")[0] == NET
