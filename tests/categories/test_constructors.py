"""The name that `from_callable` gives a box, and the keywords of `Learn.trace`."""

from functools import partial

import numpy as np
import pytest

from catlearn import CatlearnError, L, Learn, Lens, Para, ParaLens, R, nn, ops


def double(a):
    return 2 * a


def make_lens(forward, *name):
    return Lens.from_callable(*name, get=forward, put=lambda a, b: b, dom=R())


def make_para_lens(forward, *name):
    return ParaLens.from_callable(*name, get=forward, put=lambda a, b: b, dom=R())


def make_learner(forward, *name):
    return Learn.from_callable(*name, implement=forward, request=lambda a, b: b, dom=R())


FALLBACKS = {make_lens: "lens", make_para_lens: "lens", make_learner: "learner"}


@pytest.mark.parametrize("make", FALLBACKS)
def test_the_default_name_is_that_of_the_forward_function(make):
    assert make(double).name == "double"
    assert make(double) == make(double, "double") == make(double, None)
    assert make(ops.floor).name == "floor"
    assert make(np.tanh).name == "tanh"


@pytest.mark.parametrize("make", FALLBACKS)
def test_a_function_without_a_name_gives_the_fallback(make):
    for forward in (lambda a: 2 * a, partial(double), Para.from_callable(double, R())):
        assert make(forward).name == FALLBACKS[make]


@pytest.mark.parametrize("make", FALLBACKS)
def test_boxes_that_share_the_fallback_name_are_told_apart(make):
    assert make(lambda a: 2 * a) != make(lambda a: 3 * a)


@pytest.mark.parametrize("make", FALLBACKS)
def test_a_given_name_is_used_and_checked(make):
    assert make(double, "twice").name == "twice"
    with pytest.raises(CatlearnError, match="must not be empty"):
        make(double, "")
    with pytest.raises(CatlearnError, match="must be text"):
        make(double, double)


def test_trace_takes_depth_among_the_options_of_draw():
    net = nn.dense(2, 1, "tanh")
    trace = partial(L(0.1)(net).trace, net.init(), [1.0, 2.0], [0.5])
    assert trace().to_html() == trace(depth=0).to_html()
    assert len(list(trace(depth=1, types=True).table())) > len(list(trace().table()))
    with pytest.raises(CatlearnError, match="Did you mean depth"):
        trace(dept=1)
