"""Paths, edits, rules and functors reach into the cell of a loop."""

import numpy as np
import pytest

from catlearn import CatlearnError, Derivation, Functor, Para, R, Rule, dims, nn, ops, prove
from catlearn.teaching import check

V = R(2)
TANH, RELU = (Para.from_callable(f, V) for f in (ops.tanh, ops.relu))
MINUS = Para.from_callable(lambda x: -x, V)
MIX = Para.from_callable(lambda W, h, x: W @ h + x, V @ V, params=R(2, 2))
ODD = Rule("odd", MINUS >> TANH >> MINUS, TANH)


def loop(activation, steps=3):
    return (MIX >> activation).scan(steps) >> activation


def test_paths_and_parts():
    assert loop(TANH).paths("tanh") == ["scan.tanh", "tanh"]
    assert loop(TANH).part("scan.tanh") == TANH
    assert loop(TANH).part("scan.matmul").param_names == ("W",)
    grouped = loop(TANH).group("mix", ["scan.matmul", "scan.sum"])
    assert grouped == loop(TANH) and grouped.paths("mix.*") == ["scan.mix.matmul", "scan.mix.sum"]


def test_replace_and_functors():
    assert loop(TANH).replace("tanh", RELU) == loop(RELU)
    assert Functor({}, {TANH: RELU})(loop(TANH)) == loop(RELU)
    nested = loop(TANH).scan(2)
    assert nested.replace("tanh", RELU) == Functor({}, {"tanh": RELU})(nested) == loop(RELU).scan(2)


def test_a_new_part_may_bring_parameters_and_noise():
    new = nn.dense(2, 2) >> nn.dropout(2, 0.5)
    edited, expected = loop(TANH).replace("scan.tanh", new), (MIX >> new).scan(3) >> TANH
    p, point = expected.init(), (np.ones(2), np.arange(6.0).reshape(3, 2))
    assert edited.params == expected.params
    np.testing.assert_allclose(edited.implement(p, point), expected.implement(p, point))
    assert nn.in_training(edited).dom == nn.in_training(expected).dom


def test_a_functor_on_wires_needs_the_sequences_too():
    total = Para.sum(V).scan(4)
    assert Functor({V: R(5), R(4, 2): R(4, 5)}, {})(total) == Para.sum(R(5)).scan(4)
    with pytest.raises(CatlearnError, match="each sequence"):
        Functor({V: R(5)}, {})(total)


def test_rules():
    start = loop(ODD.lhs)
    outer, inner = start.matches(ODD)
    assert "in the loop 'scan'" in repr(inner) and inner.paths[1] == "scan.tanh"
    assert "<svg" in inner.to_svg()
    assert start.simplify([ODD]) == outer.result.rewrite(ODD) == loop(TANH)
    steps = Derivation(start).by(ODD, at=1).by(ODD)
    assert steps.end == loop(TANH) and "<svg" in steps.to_svg()
    assert check(steps, (start, loop(TANH)), using=[ODD])


def test_an_assumed_rule_proves_loops_equal_for_every_length():
    f, g, T = Para.box("f", V, V), Para.box("g", V, V), dims("T")
    rule = Rule("undo", f >> g, Para.id(V))
    sides = (MIX >> f >> g).scan(T), MIX.scan(T)
    for left, right in (sides, sides[::-1]):
        verdict = prove(left, right, using=[rule])
        assert verdict and verdict.check() and "assuming 'undo'" in verdict.claim
    # "undo" read backwards applies everywhere, so a search with it ends only at the timeout.
    h = Para.box("h", V, V)
    fuse = Rule("fuse", f >> g, h)
    assert prove(sides[0], (MIX >> h).scan(T), using=[fuse])
    verdict = prove((MIX >> g >> f).scan(T), (MIX >> h).scan(T), using=[fuse])
    assert verdict.status == "unknown" and "timeout" not in str(verdict)


def test_a_rule_with_conditions_does_not_lose_them_in_a_loop():
    size, negative = Para.from_callable(abs, V), Para.from_callable(lambda h, x: -1 - h * h, V @ V)
    lemma = prove(size, Para.id(V), given=lambda x: x >= 0)
    for steps in (2, dims("T")):
        sides = (negative >> size).scan(steps), negative.scan(steps)
        assert prove(*sides, using=[lemma]).status == "refuted"
