"""Checking that the answer to an exercise is built only of the pieces that the exercise allows.

A *piece* is a morphism that the answer may use, perhaps a limited number of times. Pieces and
answers are compared by counting their boxes.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from catlearn.diagram.boxes import Box
from catlearn.diagram.copies import family_of
from catlearn.diagram.generators import Merge
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, pluralise, read_whole_number, short_repr
from catlearn.primitives.linear import Sum
from catlearn.primitives.scan import Scan


class Piece(NamedTuple):
    """A morphism that an answer may use."""

    boxes: Counter[Box]
    name: str
    limit: float  # how often it may be used, which may be infinity


Allowance = list[Piece]


def allowance_of(pieces: Any) -> Allowance:
    """Read an exercise's `pieces`: a list of morphisms, or a dict from each to its limit.

    In a list, or with the limit None, a piece may be used any number of times.
    """
    usage = "pieces is a list of morphisms, or a dict such as {box: 2}"
    if not isinstance(pieces, Iterable) or isinstance(pieces, str):
        raise KindError(f"{usage}, not {short_repr(pieces)}.")
    allowed = []
    for piece in pieces:
        if not isinstance(piece, Diagram):
            raise KindError(f"{usage}, and {short_repr(piece)} is no morphism.")
        most = pieces[piece] if isinstance(pieces, Mapping) else None
        boxes, name = _count_boxes(piece._wiring), title_of(piece._wiring)
        if most is not None and not boxes:
            raise InputError(
                f"The piece {name} is only wires, and crossings cannot be counted. Give it None."
            )
        limit = math.inf if most is None else read_whole_number(most, f"The count of {name}")
        allowed.append(Piece(boxes, name, limit))
    return allowed


def check_pieces(answer: Diagram, allowed: Allowance) -> None:
    """Raise InputError if `answer` has a foreign box, overuses a piece, or takes one apart."""
    used = _count_boxes(answer._wiring)
    for box, count in used.items():
        _check_supply(box, count, [piece for piece in allowed if box in piece.boxes])
    # The boxes that only one piece has must occur in that piece's proportions.
    owners = Counter(box for piece in allowed for box in piece.boxes)
    for piece in allowed:
        uses = {used[box] / count for box, count in piece.boxes.items() if owners[box] == 1}
        if len(uses) > 1:
            raise InputError(f"Your answer takes the piece {piece.name!r} apart. Use it whole.")


def _check_supply(box: Box, count: int, pieces: list[Piece]) -> None:
    """Raise unless `pieces`, which are those that contain `box`, can supply it `count` times."""
    if not pieces:
        raise InputError(
            f"Your answer has the box {box.caption!r}, which is not one of the pieces that "
            "this exercise allows. It must have the same wires as a piece, not only the same name."
        )
    supply = sum(piece.boxes[box] * piece.limit for piece in pieces)
    if count <= supply:
        return
    if len(pieces) == 1:
        (piece,) = pieces
        name, uses, limit = piece.name, math.ceil(count / piece.boxes[box]), piece.limit
    else:
        name, uses, limit = box.caption, count, supply
    raise InputError(
        f"Your answer uses {name!r} {pluralise(uses, 'time')}, and this exercise allows "
        f"{int(limit)}."
    )


def _count_boxes(wiring: Wiring) -> Counter[Box]:
    """Count the boxes of a wiring, with its blocks and loops opened.

    A copy or a sum of n wires counts as n − 1 of two wires. Copies of parameters, which tie
    weights, are free.
    """
    counts: Counter[Box] = Counter()
    flat = wiring.flat
    is_parameter = flat.parameter_side()
    for box, sources, targets in flat.steps:
        if type(box) is Scan:
            counts += _count_boxes(box.cell)
        elif family := family_of(box):
            counts[family] += 0 if is_parameter[sources[0]] else len(targets) - 1
        elif isinstance(box, Sum | Merge) and len(sources) > 2:
            counts[type(box)(box.targets[0], 2)] += len(sources) - 1
        else:
            counts[box] += 1
    return +counts  # without the counts that are 0
