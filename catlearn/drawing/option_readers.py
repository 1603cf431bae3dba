"""Readers for the options of a picture.

A reader takes the name of an option and what the user gave for it. It returns the value in the
form that the drawing code uses, or refuses it.
"""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from catlearn.diagram.objects import Ty, Wire, wires_of
from catlearn.diagram.wiring import Depth
from catlearn.drawing.matplotlib_lock import lock_matplotlib
from catlearn.errors import InputError, KindError, read_text, read_whole_number, short_repr

Reader = Callable[[str, Any], Any]

_POINTS_PER_UNIT = {"in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "pt": 1, "px": 0.75, "": 1}


def one_of(*choices: object) -> Reader:
    """Return a reader of one of `choices`. It does not take 1 for True."""

    def read(name: str, value: object) -> object:
        if not any(type(value) is type(choice) and value == choice for choice in choices):
            listed = ", ".join(map(repr, choices[:-1]))
            raise InputError(
                f"{name} must be {listed} or {choices[-1]!r}, not {short_repr(value)}."
            )
        return value

    return read


def some_of(*choices: str) -> Reader:
    """Return a reader of one of `choices` or a list of them, which gives a tuple."""
    read_one = one_of(*choices)
    return lambda name, value: tuple(read_one(name, each) for each in read_patterns(name, value))


def between(least: float, most: int, *, optional: bool = False) -> Reader:
    """Return a reader of a number in this range, or if it is `optional` of None."""

    def read(name: str, value: Any) -> float | None:
        if value is None and optional:
            return None
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise KindError(f"{name} must be a number, not {short_repr(value)}.")
        if not least <= float(value) <= most:
            raise InputError(
                f"{name} must be between {least} and {most:,}, not {short_repr(value)}."
            )
        return float(value)

    return read


def dict_of(keys: type, read_value: Reader, example: str) -> Reader:
    """Return a reader of a dict with keys of this type. A refusal shows the `example`."""

    def read(name: str, value: object) -> dict[Any, Any]:
        if not isinstance(value, Mapping) or not all(isinstance(key, keys) for key in value):
            raise KindError(f"{name} is a dict such as {example}, not {short_repr(value)}.")
        return {key: read_value(name, each) for key, each in value.items()}

    return read


read_flag = one_of(True, False)


def read_length(name: str, length: object) -> float:
    """Read a number of points, or text with a unit, as points.

    >>> read_length("width", "2in"), read_length("width", 100), round(read_length("width", "84 mm"))
    (144.0, 100.0, 238)
    """
    if isinstance(length, str):
        found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(in|cm|mm|pt|px|)\s*", length.lower())
        if found is None:
            raise InputError(
                f'{name} is a number of points, or text such as "3.3in", "84mm" or "8.4cm", not '
                f"{short_repr(length)}."
            )
        length = float(found[1]) * _POINTS_PER_UNIT[found[2]]
    if isinstance(length, numbers.Real) and 0 < float(length) < 20:
        raise InputError(f'{name} is in points, 72 to the inch. For inches, write "{length}in".')
    return between(20, 100_000)(name, length)


def read_depth(name: str, value: object) -> Depth:
    """Read a number of levels, None for all, or patterns, which become a set."""
    if isinstance(value, str | list | tuple | set | frozenset):
        return frozenset(read_patterns(name, value if isinstance(value, str) else list(value)))
    return None if value is None else read_whole_number(value, f"{name} (None opens every block)")


def read_name(name: str, value: object) -> str:
    return read_text(value, f"Each name in {name}")


def read_names(name: str, value: object) -> tuple[str, ...] | None:
    """Read one text or a list of them as a tuple. None stays None."""
    if value is None:
        return None
    names = (value,) if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise KindError(f'{name} is a list of text such as ["x", "h"], not {short_repr(value)}.')
    return tuple(names)


def read_patterns(name: str, value: object) -> tuple[str, ...]:
    return read_names(name, value) or ()


def read_pair(name: str, value: object) -> tuple[str, ...]:
    """Read two patterns, or none."""
    if len(patterns := read_patterns(name, value)) not in (0, 2):
        raise InputError(
            f'{name} is a pair such as ("encoder", "decoder"), not {short_repr(value)}.'
        )
    return patterns


def read_texts(name: str, value: object) -> dict[str, str]:
    """Read a dict from patterns to text."""
    if not isinstance(value, Mapping) or not all(
        isinstance(each, str) for pair in value.items() for each in pair
    ):
        raise KindError(f"{name} is a dict from names to text, not {short_repr(value)}.")
    return dict(value)


def read_colours(name: str, value: object) -> dict[str, str]:
    """Read a dict from patterns to colours, each of which becomes "#rrggbb"."""
    return {box: _to_hex(colour) for box, colour in read_texts(name, value).items()}


def read_wire_colours(name: str, value: object) -> dict[Wire, str]:
    """Read a dict from objects to colours as one from wires to "#rrggbb".

    A wire and its dual share a colour, unless each is given its own.
    """
    texts = dict_of(Ty, _read_colour, '{Ty("X"): "red"}')(name, value)
    given = {wire.plain: colour for x, colour in texts.items() for wire in wires_of(x)}
    return {wire.dual: colour for wire, colour in given.items()} | given


def _read_colour(name: str, value: object) -> str:
    return _to_hex(read_text(value, f"Each colour in {name}"))


def _to_hex(text: str) -> str:
    colour = find_colour(text)
    if colour is None:
        raise InputError(f'{short_repr(text)} is not a colour. Write "#e69f00" or "gold".')
    return colour


def find_colour(text: str) -> str | None:
    """Return the colour that `text` names as "#rrggbb", or None if it names none."""
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return text.lower()
    import webcolors

    with suppress(ValueError):
        return webcolors.normalize_hex(text) if "#" in text else webcolors.name_to_hex(text)
    # matplotlib has more names, such as "tab:blue". A browser has no matplotlib.
    with suppress(ImportError, ValueError), lock_matplotlib():
        from matplotlib.colors import to_hex

        return to_hex(text)
    return None
