"""Traces with scopes, as both importers make them."""

import random

import numpy as np

from catlearn import Para
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Block
from catlearn.interop.shared.scopes import BlockScope, ScopedTrace

PAIR = Wire("real", (2,))


def names(wiring):
    return [step.box.name for step in wiring.steps]


def inside(wiring, name):
    return next(step.box.inside for step in wiring.steps if step.box.name == name)


def at(trace, *path):
    trace.enter([BlockScope(name) if isinstance(name, str) else name for name in path])


def test_interleaved_scopes_stay_whole():
    trace = ScopedTrace()
    x = trace.input(PAIR)
    at(trace, "a")
    early = -x
    at(trace, "b")
    other = abs(x)
    at(trace, "a")
    assert names(trace.finish([early * other])) == ["copy", "b", "a"]


def test_a_scope_is_cut_where_a_wire_leaves_and_returns():
    trace = ScopedTrace()
    x = trace.input(PAIR)
    for name in "aba":
        at(trace, name)
        x = -x
    assert names(trace.finish([x])) == ["a", "b", "a"]


def test_a_shared_weight_is_copied_to_parameter_ports_and_a_constant_is_remade():
    trace = ScopedTrace()
    x, w = trace.input(PAIR), trace.parameter(PAIR, "w")
    shift = x.constant([1, 2])
    for call in range(2):
        at(trace, BlockScope("f", call))
        x = x * w + shift
    wiring = trace.finish([x])
    assert names(wiring) == ["copy", "f", "f"]
    for step in wiring.steps[1:]:
        assert (step.box.inside.param_names, step.box.inside.n_inputs) == (("w",), 1)
        assert "[1, 2]" in names(step.box.inside)


def test_an_optional_scope_is_a_block_only_where_it_helps():
    trace = ScopedTrace()
    x = trace.input(PAIR)
    at(trace, BlockScope("one box", optional=True))
    x = -x
    at(trace, BlockScope("two boxes", optional=True))
    x = abs(-x)
    at(trace, "module", BlockScope("alone", optional=True))
    wiring = trace.finish([abs(-x)])
    assert names(wiring) == ["negate", "two boxes", "module"]
    assert names(inside(wiring, "module")) == ["negate", "abs"]


def test_depth_does_not_use_the_stack():
    trace = ScopedTrace()
    x = trace.input(PAIR)
    at(trace, *["level"] * 5000)
    assert names(trace.finish([-x]).flat) == ["negate"]


def test_any_scopes_keep_the_function():
    for seed in range(100):
        rng, trace = random.Random(seed), ScopedTrace()
        w, x = np.array([0.5, -1.0]), np.array([2.0, 0.25])
        values = [(trace.parameter(PAIR, "w"), w), (trace.input(PAIR), x)]
        for _ in range(15):
            at(trace, *rng.choices("abc", k=rng.randrange(4)))
            (first, one), (second, other) = rng.choices(values, k=2)
            values.append((np.sin(first) - second, np.sin(one) - other))
        outputs = [values[-1], *rng.choices(values, k=2)]
        wiring = trace.finish([traced for traced, _ in outputs])
        np.testing.assert_allclose(
            Para._from_wiring(wiring).implement((w,), x), [v for _, v in outputs]
        )
        for part in wiring.nested():
            assert all(step.box.inside.steps for step in part.steps if type(step.box) is Block)
            assert set(part.param_names) <= {"w"}
