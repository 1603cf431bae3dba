"""A few words for each side of a claim that is too long to write out."""

from __future__ import annotations

from collections.abc import Sequence

from catlearn.diagram.terms import title_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import pluralise, shorten
from catlearn.hypothesis.gradient_learner import GradientLearner
from catlearn.notation.printers import to_text
from catlearn.primitives.formula import Formula

_MOST_FEATURES = 3
_PLUMBING = ("copy", "reshape", "broadcast", "constant", "in range")


def is_row(title: str) -> bool:
    """Return whether a title is a row of boxes, perhaps with its middle left out."""
    return not any(words in title for words in ("diagram of", "permutation"))


def describe_sides(wirings: Sequence[Wiring], forwards: Sequence[Wiring]) -> list[str]:
    """Return two different descriptions, each with what only that side has.

    Args:
        wirings: The two sides.
        forwards: Their forward maps, in which the boxes of a learner can be seen.
    """
    outlines = list(map(_outline, wirings))
    features = [_features(*pair) for pair in zip(wirings, forwards, strict=True)]
    described = []
    for wiring, outline, own, other in zip(
        wirings, outlines, features, features[::-1], strict=True
    ):
        only = [each for each in own if each not in other]
        if not is_row(title_of(wiring)) and not _is_gradient(wiring):
            only = only or own
        described.append(f"{outline} with {_list(only)}" if only else outline)
    first, second = described
    if first != second:
        return described
    return [first, f"another {second}" if is_row(title_of(wirings[1])) else "another such diagram"]


def _is_gradient(wiring: Wiring) -> bool:
    """Return whether `gradient` named the outputs. An imported net names its outputs too."""
    return any(name.startswith("∇") for name in wiring.output_names)


def _outline(wiring: Wiring) -> str:
    title = title_of(wiring)
    if is_row(title):
        return title
    if _is_gradient(wiring):
        return f"the gradient {shorten(', '.join(wiring.output_names), 24)}"
    if not wiring.steps:
        return "a permutation"
    if isinstance(box := wiring.only_box, GradientLearner):
        return f"L of a diagram of {pluralise(len(box.original.steps), 'box')}"
    return f"a diagram of {pluralise(len(wiring.steps), 'box')}"


def _features(wiring: Wiring, forward: Wiring) -> list[str]:
    """Return the steps and errors of a diagram's learners, and then the names of its boxes."""
    found = []
    for box in (step.box for step in wiring.flat.steps):
        if isinstance(box, GradientLearner):
            found += [f"step {to_text(box.step)}"] * bool(box.n_params)
            found.append(f"{box.error.name} error")
    boxes = [step.box for step in forward.flat.steps if step.box.kind not in _PLUMBING]
    # A word such as softmax says more than a sign such as +, which is no use in a sentence.
    names = (shorten(box.caption, 24) for box in boxes if type(box) is not Formula or _is_word(box))
    return list(dict.fromkeys([*found, *names]))


def _is_word(box: Formula) -> bool:
    return box.name[:1].isalpha()


def _list(words: Sequence[str]) -> str:
    if len(words) > _MOST_FEATURES:
        return f"{', '.join(words[:_MOST_FEATURES])} and others"
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
