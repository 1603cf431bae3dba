"""Equality and rewriting modulo structure agree with values in Tensor, and with DisCoPy."""

from collections import defaultdict
from itertools import combinations
from random import Random

import numpy as np
import pytest

from catlearn import Free, Functor, Rule, interop, prove
from catlearn.semantics import Tensor
from tests.support import structured_diagrams as sd
from tests.support.structured_diagrams import SIZES, X

f, m, u, k, j, s = sd.BOXES
RED = [Free.spider(X, *legs, "red") for legs in [(1, 2), (2, 1), (0, 1), (1, 0)]]


def generic_functor(seed, **images):
    """Large random entries, so that different diagrams have different values."""
    draw = np.random.default_rng(seed).integers
    matrices = sd.arrays(lambda shape: draw(-99, 100, shape))

    def red(dot):
        return Tensor.spider(2, len(dot.dom), len(dot.cod), [[2, 3], [3, 5]])

    return Functor(SIZES, {**matrices, "red spider": red, **images}, into=Tensor)


def parallel_pairs(seed, pieces, count):
    """Pairs of different pictures with the same ends. Few boxes make many of them equal."""
    random, by_ends = Random(seed), defaultdict(dict)
    for _ in range(count):
        each = sd.diagram(random, pieces, random.randint(2, 7), widest=3)
        by_ends[each.cod][each] = None
    return [pair for same in by_ends.values() for pair in combinations(list(same)[:9], 2)]


def test_equality_is_equality_of_values():
    F, counts = generic_functor(0), [0, 0]
    pieces = [f, f.dagger(), *sd.SPIDERS[:8], *sd.BENDS, *sd.DUAL_SPIDERS]
    values = {}
    for one, other in parallel_pairs(0, pieces, 150):
        for each in (one, other):
            values[each] = values.get(each) or F(each)
        is_equal = one.normal_form() == other.normal_form()
        counts[is_equal] += 1
        assert is_equal == (values[one] == values[other])
    assert min(counts) > 10


def test_what_is_proved_has_equal_values():
    F, counts = generic_functor(1), {"proved": 0, "refuted": 0}
    for one, other in parallel_pairs(1, [f, *sd.SPIDERS[1:6], *RED, *sd.COPIES], 60)[:80]:
        status = prove(one, other).status
        counts[status] += 1
        assert status == "refuted" or F(one) == F(other)
    random = Random(1)
    for _ in range(40):
        each = sd.diagram(random, sd.EVERYTHING + RED, 14)
        assert F(each.normal_form()) == F(each)
    assert min(counts.values()) > 0


def test_equality_agrees_with_discopys_hypergraphs():
    pytest.importorskip("discopy")
    counts, graphs = [0, 0], {}
    for one, other in parallel_pairs(2, [f, m, f.dagger(), *sd.SPIDERS[1:8] * 2], 100):
        for each in {one, other} - graphs.keys():
            graphs[each] = interop.to_discopy(each @ Free.spider(X, 1, 1)).to_hypergraph()
        is_equal = bool(prove(one, other))
        counts[is_equal] += 1
        assert is_equal == (graphs[one] == graphs[other])
    assert min(counts) > 5


def test_a_rule_that_a_model_respects_never_changes_the_value():
    random, count = Random(3), 0
    small = [f, m, *sd.SPIDERS[1:7], *sd.COPIES[:4], *RED[:2]]
    for seed in range(50):
        pattern = sd.diagram(random, [f, m, *small], random.randint(1, 3), random.randint(1, 2))
        if not {f, m} & set(pattern.boxes):
            continue
        new = Free.box("new", pattern.dom, pattern.cod)
        F = generic_functor(seed, new=generic_functor(seed)(pattern))
        rule = Rule("define", pattern, new)
        assert F.respects([rule])
        pieces = [pattern] * 4 + small + sd.BENDS
        host = sd.diagram(random, pieces, 8, 2)
        value = F(host)
        for match in host.matches(rule)[:4]:
            assert F(host.rewrite(rule, match)) == value
            count += 1
    assert count > 20
