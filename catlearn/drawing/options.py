"""The options of a picture, and its colours."""

from __future__ import annotations

import colorsys
import dataclasses
import difflib
import numbers
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, final, get_args

from catlearn.diagram.wiring import Depth
from catlearn.drawing.matplotlib_lock import lock_matplotlib
from catlearn.errors import InputError, KindError, read_text, read_whole_number, short_repr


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
_KIND_COLOURS = {
    "norm": "#f1f3c4", "activation": "#d3ebd3", "linear": "#dedff2", "attention": "#ffdfb5",
    "conv": "#c3ddf6", "position": "#f5def1", "embedding": "#fbdcdc", "feed-forward": "#c6e9f5",
    "pool": "#e6d7f2", "recurrent": "#c5ebdf", "dropout": "#ececec", "resize": "#ecdfd0",
    "block": "#e3e8ee",
}  # fmt: skip
_POINTS = {"in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "pt": 1, "px": 0.75, "": 1}
Font = Literal["sans", "serif", "math", "document"]


@final
@dataclass(frozen=True)
class Style:
    """Every keyword that `draw`, `to_svg` and their kin take."""

    direction: Literal["right", "down", "left", "up"] = "right"
    depth: Depth = 0  # a set holds patterns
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
    fold: bool = False
    hide: tuple[str, ...] = ()
    group: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    highlight: tuple[str, ...] = ()
    legend: bool = False
    show: tuple[str, ...] = ()
    dims: Mapping[int, str] = field(default_factory=dict)
    beside: tuple[str, ...] = ()
    font: Font = "sans"
    scale: float = 1
    shapes: Mapping[str, str] = field(default_factory=dict)
    # These are not keywords.
    labels_by_kind: bool = False
    colors_by_kind: bool = False
    compact: bool = False
    narrow: bool = False  # whether labels by kind take more lines

    @property
    def palette(self) -> Theme:
        return THEMES[self.theme]

    @property
    def is_upright(self) -> bool:
        return self.direction in ("down", "up")

    @property
    def is_outlined(self) -> bool:
        """Whether the picture shows an outline of the diagram, and not each step as written."""
        by_kind = self.labels_by_kind or self.colors_by_kind
        return bool(self.fold or self.hide or self.group or self.beside or self.show or by_kind)


def read_style(options: Mapping[str, Any], usual: Style | None = None) -> Style:
    """The style for a user's keywords, with what they leave open as in `usual`."""
    checked: dict[str, Any] = {}
    for name, value in options.items():
        if name not in _READERS:
            close = difflib.get_close_matches(name, _READERS, 1)
            hint = f"Did you mean {close[0]}? " if close else ""
            raise KindError(
                f"A picture has no option {name!r}. {hint}The options are {', '.join(_READERS)}."
            )
        if name in ("labels", "colors") and isinstance(value, str):
            checked[f"{name}_by_kind"] = _one_of("kind", "name")(name, value) == "kind"
        else:
            checked[name] = _READERS[name](name, value)
    implied: dict[str, Any] = {"types": True} if checked.get("dims") else {}
    if checked.get("legend"):
        implied["colors_by_kind"] = True
    return dataclasses.replace(usual or Style(), **implied | checked)


def points(length: object, name: str) -> float:
    """
    >>> points("2in", "width"), points(100, "width"), round(points("84 mm", "width"))
    (144.0, 100.0, 238)
    """
    if isinstance(length, str):
        found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(in|cm|mm|pt|px|)\s*", length.lower())
        if found is None:
            raise InputError(
                f'{name} is a number of points, or text such as "3.3in", "84mm" or "8.4cm", not '
                f"{short_repr(length)}."
            )
        length = float(found[1]) * _POINTS[found[2]]
    if isinstance(length, numbers.Real) and 0 < float(length) < 20:
        raise InputError(f'{name} is in points, 72 to the inch. For inches, write "{length}in".')
    return _between(20, 100_000)(name, length)


def kind_colour(family: str, style: Style) -> str | None:
    colour = _KIND_COLOURS.get(family)
    if colour and style.theme == "print":
        return mixed("#ffffff", "#b4b4b4", list(_KIND_COLOURS).index(family) % 5 / 4)
    if colour and style.theme == "dark":
        hue, _, saturation = colorsys.rgb_to_hls(*(x / 255 for x in bytes.fromhex(colour[1:])))
        darker = colorsys.hls_to_rgb(hue, 0.24, min(saturation, 0.45))
        return "#" + bytes(round(255 * channel) for channel in darker).hex()
    return colour


def under_wires(fill: str, theme: Theme) -> str:
    """`fill`, thinned with the paper's colour until every wire stands out against it."""
    shades = (mixed(fill, theme.paper, step / 20) for step in range(21))
    wires = theme.ink, theme.parameter, theme.backward
    return next(each for each in shades if min(_contrast(each, wire) for wire in wires) >= 3.1)


def mixed(first: str, second: str, share: float) -> str:
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def _contrast(first: str, second: str) -> float:
    darker, lighter = sorted(_luminance(each) + 0.05 for each in (first, second))
    return lighter / darker


def ink_on(fill: str, theme: Theme) -> str:
    """The theme's ink or its paper, whichever stands out more against `fill`."""
    return max(theme.ink, theme.paper, key=lambda colour: _contrast(fill, colour))


def _luminance(colour: str) -> float:
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(colour[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _one_of(*choices: object) -> Any:
    def read(name: str, value: object) -> object:
        if not any(type(value) is type(choice) and value == choice for choice in choices):
            listed = ", ".join(map(repr, choices[:-1]))
            raise InputError(
                f"{name} must be {listed} or {choices[-1]!r}, not {short_repr(value)}."
            )
        return value

    return read


def _between(least: float, most: int, *, optional: bool = False) -> Any:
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


def _depth(name: str, value: object) -> Depth:
    if isinstance(value, str | list | tuple | set | frozenset):
        return frozenset(_names(name, value if isinstance(value, str) else list(value)) or ())
    return None if value is None else read_whole_number(value, f"{name} (None opens every block)")


def _names(name: str, value: object) -> tuple[str, ...] | None:
    names = (value,) if isinstance(value, str) else value
    if names is None:
        return None
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise KindError(f'{name} is a list of text such as ["x", "h"], not {short_repr(value)}.')
    return tuple(names)


def _table(name: str, value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(
        isinstance(each, str) for pair in value.items() for each in pair
    ):
        raise KindError(f"{name} is a dict from names to text, not {short_repr(value)}.")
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
    with suppress(ImportError, ValueError), lock_matplotlib():
        from matplotlib.colors import to_hex

        return to_hex(text)
    raise InputError(f'{short_repr(text)} is not a colour. Write "#e69f00" or "gold".')


def _patterns(name: str, value: object) -> tuple[str, ...]:
    return _names(name, value) or ()


def _pair(name: str, value: object) -> tuple[str, ...]:
    if len(patterns := _patterns(name, value)) not in (0, 2):
        raise InputError(
            f'{name} is a pair such as ("encoder", "decoder"), not {short_repr(value)}.'
        )
    return patterns


def _text(name: str, value: object) -> str:
    return read_text(value, f"Each name in {name}")


def _dict_of(keys: type, read_value: Any, example: str) -> Any:
    def read(name: str, value: object) -> dict[Any, Any]:
        if not isinstance(value, Mapping) or not all(isinstance(key, keys) for key in value):
            raise KindError(f"{name} is a dict such as {example}, not {short_repr(value)}.")
        return {key: read_value(name, each) for key, each in value.items()}

    return read


_flag = _one_of(True, False)
_counts = _one_of("params", "flops")
_shape = _one_of("box", "circle", "triangle", "black dot", "white dot")
_READERS = {
    "direction": _one_of("right", "down", "left", "up"),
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
    "fold": _flag,
    "hide": _patterns,
    "group": _dict_of(str, _patterns, '{"head": ["pool", "fc"]}'),
    "highlight": _patterns,
    "legend": _flag,
    "show": lambda name, value: tuple(_counts(name, each) for each in _patterns(name, value)),
    "dims": _dict_of(int, _text, '{768: "d"}'),
    "beside": _pair,
    "font": _one_of(*get_args(Font)),
    "scale": _between(0.1, 10),
    "shapes": _dict_of(str, _shape, '{"m": "white dot"}'),
}
