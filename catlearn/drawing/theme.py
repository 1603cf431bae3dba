"""The colours of pictures. Every colour is a string "#rrggbb"."""

from __future__ import annotations

import colorsys
from typing import NamedTuple


class Theme(NamedTuple):
    """The colour of each part of a picture. `paper` is the background, and `ink` lines and text."""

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

# The two colours of the ZX calculus differ in lightness, so they can be told apart without hue.
_SPIDER_COLOURS = {"green": "#ccf2c4", "red": "#ee8484"}


def spider_colour(name: str, theme: Theme) -> str | None:
    """Return the customary fill for a spider of this colour, or None if there is no custom.

    A black spider is lighter than its edge, and so than a copy dot.
    """
    shades = {"black": mix_colours(theme.ink, theme.paper, 0.32), "white": theme.paper}
    return shades.get(name) or _SPIDER_COLOURS.get(name)


def kind_colour(family: str, theme: str) -> str | None:
    """Return the fill for a kind of layer in the named theme, or None if the kind has none."""
    colour = _KIND_COLOURS.get(family)
    if colour and theme == "print":
        return mix_colours("#ffffff", "#b4b4b4", list(_KIND_COLOURS).index(family) % 5 / 4)
    if colour and theme == "dark":
        hue, _, saturation = colorsys.rgb_to_hls(*(x / 255 for x in bytes.fromhex(colour[1:])))
        darker = colorsys.hls_to_rgb(hue, 0.24, min(saturation, 0.45))
        return "#" + bytes(round(255 * channel) for channel in darker).hex()
    return colour


def fade_behind_wires(fill: str, theme: Theme) -> str:
    """Return `fill`, blended with the paper's colour until every wire stands out against it."""
    shades = (mix_colours(fill, theme.paper, step / 20) for step in range(21))
    wires = theme.ink, theme.parameter, theme.backward
    return next(each for each in shades if min(_contrast(each, wire) for wire in wires) >= 3.1)


def mix_colours(first: str, second: str, share: float) -> str:
    """Return a blend of two colours: `first` if `share` is 0, and `second` if it is 1."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def _contrast(first: str, second: str) -> float:
    """Return the contrast ratio of two colours, from 1 to 21."""
    darker, lighter = sorted(_luminance(each) + 0.05 for each in (first, second))
    return lighter / darker


def ink_on(fill: str, theme: Theme) -> str:
    """Return the theme's ink or its paper, whichever stands out more against `fill`."""
    return max(theme.ink, theme.paper, key=lambda colour: _contrast(fill, colour))


def _luminance(colour: str) -> float:
    """Return the relative luminance of a colour, taking the gamma of sRGB as 2.2."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(colour[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
