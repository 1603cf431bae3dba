"""Paths, which name the boxes and blocks of a wiring at any depth, and patterns for them.

>>> from catlearn import nn
>>> net = nn.dense(2, 3, "relu") >> nn.dense(3, 1)
>>> [place.path for place in matching(net._wiring, "dense#2*")]
['dense#2', 'dense#2.matmul', 'dense#2.sum']
"""

from __future__ import annotations

import difflib
import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Block, Wiring, check_size
from catlearn.errors import InputError, KindError, brief, nonempty_text, shorten

Patterns = str | Sequence[str]

# An importer calls the first module of a Sequential "0: Linear", and PyTorch calls it "0".
_NUMBERED = re.compile(r"(\d+): \w+")
_NUMBER = re.compile(r"#\d+(?=\.|$)")
_LAST_NUMBER = re.compile(r"#\d+$")


class Place(NamedTuple):
    path: str
    address: tuple[int, ...]  # the position of a step, and then of each step inside it
    box: Box
    in_full: str  # the path with each name as pictures show it


def places(wiring: Wiring, skips: Callable[[Place], bool] = lambda _: False) -> Iterator[Place]:
    """Every box and block, each before those inside it, unless it is one that `skips` them."""
    check_size(wiring.size)
    pending = children(wiring, None)
    while pending:
        place = pending.pop()
        yield place
        if type(place.box) is Block and not skips(place):
            pending += children(place.box.inside, place)


def matching(wiring: Wiring, patterns: Patterns, *, outermost: bool = False) -> list[Place]:
    """The places that any of `patterns` matches. A pattern that matches none is refused."""
    tests = {pattern: matcher(pattern) for pattern in listed(patterns)}

    def is_match(place: Place) -> bool:
        return any(test(place) for test in tests.values())

    found = list(filter(is_match, places(wiring, is_match) if outermost else places(wiring)))
    for pattern, test in tests.items():
        if pattern != "*" and not any(map(test, found)) and not any(map(test, places(wiring))):
            raise no_match(wiring, pattern)
    return found


def chosen(wiring: Wiring, pattern: str) -> list[Place]:
    """The place with that very path, or else the outermost matches."""
    found = matching(wiring, nonempty_text(pattern, "A pattern"), outermost=True)
    return [place for place in found if place.path == pattern] or found


def listed(patterns: Patterns) -> list[str]:
    if isinstance(patterns, str):
        return [nonempty_text(patterns, "A pattern")]
    if not isinstance(patterns, list | tuple | set | frozenset):
        raise KindError(
            f'A pattern is text such as "encoder.*.relu", or a list of it, not {brief(patterns)}.'
        )
    if not patterns:
        raise InputError("The list of patterns is empty. f.paths() shows what there is to name.")
    return [nonempty_text(pattern, "A pattern") for pattern in patterns]


def some_of(paths: Sequence[str], most: int = 6) -> str:
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(repr(shorten(path, 80)) for path in paths[:most]) + more


def children(wiring: Wiring, parent: Place | None) -> list[Place]:
    """Last first."""
    path, address, in_full = "", tuple[int, ...](), ""
    if parent:
        path, address, in_full = f"{parent.path}.", parent.address, f"{parent.in_full}."
    boxes = [step.box for step in wiring.steps]
    names = [found[1] if (found := _NUMBERED.fullmatch(box.name)) else box.name for box in boxes]
    totals, seen, found_places = Counter(names), Counter[str](), []
    for k, (box, name) in enumerate(zip(boxes, names, strict=True)):
        seen[name] += 1
        number = f"#{seen[name]}" if totals[name] > 1 else ""
        found_places.append(
            Place(path + name + number, (*address, k), box, in_full + box.name + number)
        )
    return found_places[::-1]


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[Place], bool]:
    # A name such as "R[f]" or "a*b" matches itself, though it reads as a pattern too.
    tail = re.compile(rf"(?s:.*\.)?(?:{re.escape(pattern)}\Z|{fnmatch.translate(pattern)})")

    def test(place: Place) -> bool:
        paths = {place.path, place.in_full}
        if "#" in place.path:
            paths |= {number.sub("", path) for path in paths for number in (_NUMBER, _LAST_NUMBER)}
        return any(map(tail.match, paths))

    return test


def no_match(wiring: Wiring, pattern: str) -> InputError:
    paths = [place.path for place in places(wiring)]
    if not paths:
        return InputError(f"Nothing matches {pattern!r}: this diagram has wires only.")
    wanted, dots = pattern.strip("*.").lower(), pattern.strip("*.").count(".") + 1

    def distance(path: str) -> float:
        tail = ".".join(_NUMBER.sub("", path).lower().split(".")[-dots:])
        return -difflib.SequenceMatcher(None, wanted, tail).ratio()

    nearest = sorted(paths[:5000], key=distance)[:4]
    return InputError(
        f"Nothing matches {pattern!r}. The nearest paths are {some_of(nearest)}. "
        "f.paths() lists them all."
    )
