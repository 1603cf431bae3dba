"""The options of a picture, and its colours."""

from __future__ import annotations

import dataclasses
import difflib
import numbers
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, final

from catlearn.diagram.depth import Depth
from catlearn.drawing.matplotlib_lock import using_matplotlib
from catlearn.errors import InputError, KindError, brief, whole_number


class Theme(NamedTuple):
    paper: str
    ink: str
    faint: str  # wire types, and the edges and titles of frames
    box: str
    learned: str  # a box that has parameters
    frame: str
    parameter: str
    backward: str


# Blue against vermilion is from Okabe and Ito's palette. Arrows and position say the same again.
THEMES = {
    "light": Theme(
        "#ffffff", "#1f2430", "#5c6470", "#fdf4dc", "#dbebf8", "#f6f7f9", "#0068a5", "#b84a00"
    ),
    "dark": Theme(
        "#16181d", "#e8eaee", "#a6adb8", "#413a26", "#1e3d57", "#20232a", "#6cbdf0", "#f0a040"
    ),
    "print": Theme(
        "#ffffff", "#000000", "#404040", "#ffffff", "#e6e6e6", "#ffffff", "#000000", "#666666"
    ),
}


@final
@dataclass(frozen=True)
class Style:
    """Every keyword that `draw`, `to_svg` and their kin take."""

    direction: Literal["right", "down"] = "right"
    depth: Depth = 0
    params: bool | Literal["all"] = True
    types: bool = False
    opened: bool | Literal["flat"] = False
    tidy: bool | None = None
    inputs: tuple[str, ...] | None = None
    outputs: tuple[str, ...] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    colors: Mapping[str, str] = field(default_factory=dict)
    theme: str = "light"
    transparent: bool = False
    wrap: float | None = None
    dpi: float = 200

    @property
    def palette(self) -> Theme:
        return THEMES[self.theme]


def read_style(options: Mapping[str, Any]) -> Style:
    """The style for a user's keywords."""
    checked = {}
    for name, value in options.items():
        if name not in _READERS:
            close = difflib.get_close_matches(name, _READERS, 1)
            hint = f"Did you mean {close[0]}? " if close else ""
            raise KindError(
                f"A picture has no option {name!r}. {hint}The options are "
                f"{', '.join(each.name for each in dataclasses.fields(Style))}."
            )
        checked[name] = _READERS[name](name, value)
    return Style(**checked)


def ink_on(fill: str, theme: Theme) -> str:
    """The theme's ink or its paper, whichever stands out more against `fill`."""

    def contrast(colour: str) -> float:
        darker, lighter = sorted(_luminance(each) + 0.05 for each in (fill, colour))
        return lighter / darker

    return max(theme.ink, theme.paper, key=contrast)


def _luminance(colour: str) -> float:
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(colour[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _one_of(*choices: object) -> Any:
    def read(name: str, value: object) -> object:
        if not any(type(value) is type(choice) and value == choice for choice in choices):
            listed = ", ".join(map(repr, choices[:-1]))
            raise InputError(f"{name} must be {listed} or {choices[-1]!r}, not {brief(value)}.")
        return value

    return read


def _between(least: int, most: int, *, optional: bool = False) -> Any:
    def read(name: str, value: Any) -> float | None:
        if value is None and optional:
            return None
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise KindError(f"{name} must be a number, not {brief(value)}.")
        if not least <= float(value) <= most:
            raise InputError(f"{name} must be between {least} and {most:,}, not {brief(value)}.")
        return float(value)

    return read


def _depth(name: str, value: object) -> Depth:
    if isinstance(value, str | list | tuple | set | frozenset):
        return frozenset(_names(name, value if isinstance(value, str) else list(value)) or ())
    return None if value is None else whole_number(value, f"{name} (None opens every block)")


def _names(name: str, value: object) -> tuple[str, ...] | None:
    names = (value,) if isinstance(value, str) else value
    if names is None:
        return None
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise KindError(f'{name} is a list of text such as ["x", "h"], not {brief(value)}.')
    return tuple(names)


def _table(name: str, value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(
        isinstance(each, str) for pair in value.items() for each in pair
    ):
        raise KindError(f"{name} is a dict from names to text, not {brief(value)}.")
    return dict(value)


def _colours(name: str, value: object) -> dict[str, str]:
    return {box: _colour(colour) for box, colour in _table(name, value).items()}


def _colour(text: str) -> str:
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return text.lower()
    import webcolors

    with suppress(ValueError):
        return webcolors.normalize_hex(text) if "#" in text else webcolors.name_to_hex(text)
    # matplotlib has more names, such as "tab:blue". A browser has no matplotlib.
    with suppress(ImportError, ValueError), using_matplotlib():
        from matplotlib.colors import to_hex

        return to_hex(text)
    raise InputError(f'{brief(text)} is not a colour. Write "#e69f00" or "gold".')


_flag = _one_of(True, False)
_READERS = {
    "direction": _one_of("right", "down"),
    "depth": _depth,
    "params": _one_of(True, False, "all"),
    "types": _flag,
    "opened": _one_of(True, False, "flat"),
    "tidy": _one_of(True, False, None),
    "inputs": _names,
    "outputs": _names,
    "labels": _table,
    "colors": _colours,
    "theme": _one_of(*THEMES),
    "transparent": _flag,
    "wrap": _between(100, 1_000_000, optional=True),
    "dpi": _between(10, 2400),
}
