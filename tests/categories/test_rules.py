"""Matches from older pickles, and the reason given when a rule does not apply."""

import pickle

import pytest

from catlearn import CatlearnError, Free, Rule, Ty

X, Y = Ty("X"), Ty("Y")
f, g, h = (Free.box(name, X, X) for name in "fgh")


def test_a_match_pickled_without_an_inner_match_still_works():
    (match,) = (f >> g).matches(Rule("f is h", f, h))
    del vars(match)["_inner"]
    loaded = pickle.loads(pickle.dumps(match))
    assert loaded.paths == ("f",)
    assert loaded.result == h >> g
    assert repr(loaded) == "<Match of 'f is h' at 'f'>"


@pytest.mark.parametrize(
    ("diagram", "lhs", "reason"),
    [
        (g >> f, f >> g, "not joined in that way"),
        (f, f @ Y, "has no wire"),
        (f, (g >> h) @ Y, "needs 1 box 'h'.* has none"),
        (f, f >> f, "needs 2 boxes 'f'.* has 1"),
        (f >> g >> h, f @ h, "a wire leaves that part and comes back"),
    ],
)
def test_the_reason_that_a_rule_does_not_apply(diagram, lhs, reason):
    with pytest.raises(CatlearnError, match=reason):
        diagram.rewrite(Rule("r", lhs, Free.box("other", lhs.dom, lhs.cod)))


def test_the_message_says_if_the_reverse_applies():
    with pytest.raises(CatlearnError, match="From right to left"):
        f.rewrite(Rule("r", g, f))
