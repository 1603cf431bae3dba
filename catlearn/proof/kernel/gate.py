"""The gate that every claim passes: what its boxes stand for, and what may be concluded of those.

Each primitive declares its `meaning`. The gate collects them from every diagram of a claim: both
sides, `via` and `given`, with all the blocks and loop cells inside them.

    meaning            in a proof                        in a counterexample
    definite           itself                            itself
    any function       an uninterpreted function         a polynomial
    unknown function   an uninterpreted function         it has no value
    any permutation    uninterpreted, on whole wires     one permutation
    random             an input, and only in a side      a value of that input

A reading or a replay refuses any box whose meaning it does not handle.
"""

from __future__ import annotations

from collections.abc import Iterable

from catlearn.build.train_mode import boxes_in
from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives.base import Meaning, Primitive

Census = dict[Meaning, list[Box]]


def census(wirings: Iterable[Wiring]) -> Census:
    """Group by their meaning the distinct boxes of these diagrams that are not definite."""
    found: Census = {}
    for box in dict.fromkeys(box for wiring in wirings for box in _indefinite_boxes(wiring)):
        found.setdefault(box.meaning, []).append(box)
    return found


def meanings_of(box: Primitive) -> set[Meaning]:
    """Return the meaning of a box, and that of each box inside it that is not definite."""
    return {box.meaning, *census(part for part in box.arguments if type(part) is Wiring)}


def check_is_not_random(wiring: Wiring | None, keyword: str) -> None:
    """Raise `InputError` if the diagram passed as `keyword` holds a random box.

    The draws of the two sides are paired with each other. A draw anywhere else has no partner.
    """
    if wiring and (random := census([wiring]).get("random")):
        raise InputError(
            f"{keyword}= must be a function, and this one is random: it holds the box "
            f"{random[0].name!r}. Put the noise in the two sides, or make it an input of both."
        )


@memoised
def _indefinite_boxes(wiring: Wiring) -> list[Primitive]:
    return [b for b in boxes_in(wiring) if isinstance(b, Primitive) and b.meaning != "definite"]
