"""Whether an answer is built of the pieces that an exercise allows, and of no more."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from catlearn.diagram.boxes import Box
from catlearn.diagram.copies import family_of
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, pluralise, read_whole_number, short_repr
from catlearn.primitives.linear import Sum
from catlearn.primitives.scan import Scan

# The boxes of each piece, its name, and how often it may be used.
Allowance = list[tuple[Counter[Box], str, float]]


def allowance_of(pieces: Any) -> Allowance:
    """Of a list of morphisms, or of a dict that gives each a count, or None for any number."""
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
        allowed.append((boxes, name, limit))
    return allowed


def check_pieces(answer: Diagram, allowed: Allowance) -> None:
    used = _count_boxes(answer._wiring)
    for box, count in used.items():
        sources = [(boxes[box], name, most) for boxes, name, most in allowed if box in boxes]
        if not sources:
            raise InputError(
                f"Your answer has the box {box.name!r}, which is not one of the pieces that "
                "this exercise allows."
            )
        if count > sum(each * most for each, _, most in sources):
            (each, name, most), *others = sources
            name, uses = (box.name, count) if others else (name, math.ceil(count / each))
            most = sum(each * most for each, _, most in sources) if others else most
            raise InputError(
                f"Your answer uses {name!r} {pluralise(uses, 'time')}, and this exercise allows "
                f"{int(most)}."
            )
    for boxes, name, _ in allowed:
        own = [box for box in boxes if sum(box in other for other, _, _ in allowed) == 1]
        if len({used[box] / boxes[box] for box in own}) > 1:
            raise InputError(f"Your answer takes the piece {name!r} apart. Use it whole.")


def _count_boxes(wiring: Wiring) -> Counter[Box]:
    """With loops opened, and a copy or a sum of n as n − 1 of two. Tying weights costs nothing."""
    counts: Counter[Box] = Counter()
    flat = wiring.flat
    is_parameter = flat.parameter_side()
    for box, sources, targets in flat.steps:
        if type(box) is Scan:
            counts += _count_boxes(box.cell)
        elif family := family_of(box):
            counts[family] += 0 if is_parameter[sources[0]] else len(targets) - 1
        elif type(box) is Sum and len(sources) > 2:
            counts[Sum(box.targets[0], 2)] += len(sources) - 1
        else:
            counts[box] += 1
    return +counts
