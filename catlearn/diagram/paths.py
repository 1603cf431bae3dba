"""Paths, which name the boxes and blocks of a wiring at any depth, and patterns for them.

>>> from catlearn import nn
>>> net = nn.dense(2, 3, "relu") >> nn.dense(3, 1)
>>> [place.path for place in find_matches(net._wiring, "dense#2*")]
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
from catlearn.diagram.wiring import Wiring, check_size, inside_of
from catlearn.errors import InputError, KindError, read_text, short_repr, shorten

Patterns = str | Sequence[str]

# An importer calls the first module of a Sequential "0: Linear", and PyTorch calls it "0".
_NUMBERED = re.compile(r"(\d+): \w+")
_NUMBER = re.compile(r"#\d+(?=\.|$)")
_WILDCARDS = set("*?[")
_LAST_NUMBER = re.compile(r"#\d+$")


class Place(NamedTuple):
    """One box or block of a diagram, at any depth, with its path such as ``dense#2.sum``."""

    path: str
    address: tuple[int, ...]  # the position of a step, and then of each step inside it
    box: Box
    in_full: str  # the path with each name as pictures show it


def iter_places(wiring: Wiring) -> Iterator[Place]:
    """Yield every box, block and loop, each before those inside it."""
    check_size(wiring.size)
    pending = children(wiring, None)
    while pending:
        yield (place := pending.pop())
        if inside := inside_of(place.box):
            pending += children(inside, place)


def find_matches(wiring: Wiring, patterns: Patterns, *, outermost: bool = False) -> list[Place]:
    """Return the places that any of `patterns` matches, in the order of the diagram.

    With `outermost`, a match inside another is left out. A pattern that matches nothing is refused,
    except for ``*``.
    """
    by_pattern = _matches_by_pattern(wiring, patterns)
    found = {place.address: place for matches in by_pattern.values() for place in matches}
    in_order = [found[address] for address in sorted(found)]
    return keep_outermost(in_order) if outermost else in_order


def find_exact_or_outermost(wiring: Wiring, patterns: Patterns) -> list[Place]:
    """Return, for each pattern, the place with that very path, or else the outermost matches."""
    found = []
    for pattern, matches in _matches_by_pattern(wiring, patterns).items():
        matches = keep_outermost(matches)
        found += [place for place in matches if place.path == pattern] or matches
    return found


def _matches_by_pattern(wiring: Wiring, patterns: Patterns) -> dict[str, list[Place]]:
    """Return the matches of each pattern, found in one walk.

    A pattern without wildcards is looked up, so a long list of paths is cheap.
    """
    found: dict[str, list[Place]] = {pattern: [] for pattern in read_patterns(patterns)}
    wild = {
        pattern: compile_pattern(pattern) for pattern in found if not _WILDCARDS.isdisjoint(pattern)
    }
    for place in iter_places(wiring):
        matched = {pattern for pattern, test in wild.items() if test(place)}
        if len(wild) < len(found):
            matched |= found.keys() & _suffixes(place)
        for pattern in matched:
            found[pattern].append(place)
    for pattern, matches in found.items():
        if not matches and pattern != "*":
            raise no_match_error(wiring, pattern)
    return found


def keep_outermost(in_order: Sequence[Place]) -> list[Place]:
    """Return those of the places that are not inside another of them."""
    kept: list[Place] = []
    for place in in_order:
        if not kept or place.address[: len(kept[-1].address)] != kept[-1].address:
            kept.append(place)
    return kept


def _spellings(place: Place) -> set[str]:
    """Return the ways to write a place's path: short or in full, and with or without ``#2``."""
    paths = {place.path, place.in_full}
    if "#" in place.path:
        paths |= {number.sub("", path) for path in paths for number in (_NUMBER, _LAST_NUMBER)}
    return paths


def _suffixes(place: Place) -> set[str]:
    """Return every spelling of a place's path, with any number of outer names left off."""
    split = (path.split(".") for path in _spellings(place))
    return {".".join(names[k:]) for names in split for k in range(len(names))}


def read_patterns(patterns: Patterns) -> list[str]:
    """Return one pattern, or a collection of them, as a list. Refuse anything else."""
    if isinstance(patterns, str):
        return [read_text(patterns, "A pattern")]
    if not isinstance(patterns, list | tuple | set | frozenset):
        raise KindError(
            'A pattern is text such as "encoder.*.relu", or a list of it, not '
            f"{short_repr(patterns)}."
        )
    if not patterns:
        raise InputError("The list of patterns is empty. f.paths() shows what there is to name.")
    return [read_text(pattern, "A pattern") for pattern in patterns]


def format_paths(paths: Sequence[str], most: int = 6) -> str:
    """Return the first `most` paths as text for a message, with a count of the rest."""
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(repr(shorten(path, 80)) for path in paths[:most]) + more


def children(wiring: Wiring, parent: Place | None) -> list[Place]:
    """Return the places of the steps of `wiring`, last first. `parent` is the place around it."""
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
def compile_pattern(pattern: str) -> Callable[[Place], bool]:
    """Return a test of whether a glob pattern matches the end of a place's path."""
    # A name such as "R[f]" or "a*b" matches itself, though it reads as a pattern too.
    tail = re.compile(rf"(?s:.*\.)?(?:{re.escape(pattern)}\Z|{fnmatch.translate(pattern)})")

    return lambda place: any(map(tail.match, _spellings(place)))


def no_match_error(wiring: Wiring, pattern: str) -> InputError:
    """Return the error for a pattern that matches nothing, which names the nearest paths."""
    paths = [place.path for place in iter_places(wiring)]
    if not paths:
        return InputError(f"Nothing matches {pattern!r}: this diagram has wires only.")
    wanted, dots = pattern.strip("*.").lower(), pattern.strip("*.").count(".") + 1

    def distance(path: str) -> float:
        tail = ".".join(_NUMBER.sub("", path).lower().split(".")[-dots:])
        return -difflib.SequenceMatcher(None, wanted, tail).ratio()

    nearest = sorted(paths[:5000], key=distance)[:4]
    return InputError(
        f"Nothing matches {pattern!r}. The nearest paths are {format_paths(nearest)}. "
        "f.paths() lists them all."
    )
