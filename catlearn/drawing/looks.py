"""How the boxes of `Free` look: as dots, spiders, bends, crossings, triangles or rectangles.

A dot or a crossing shows no name, and a phase or a scalar only its value. Where two different
boxes of one picture would therefore look alike, they are *ambiguous*, and show their names too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.generators import Cap, Cup, Dagger, Generator, Spider, generator_of
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.option_readers import find_colour
from catlearn.drawing.options import Style
from catlearn.drawing.places import look_up_option, places_in
from catlearn.drawing.sheet import DOTS, Kind
from catlearn.drawing.theme import spider_colour
from catlearn.drawing.wire_labels import format_label
from catlearn.errors import InputError, short_repr
from catlearn.notation.printers import to_latex

_LONGEST_FORMULA = 200
_OTHER_WAY = {"over": "under", "under": "over"}


class Look(NamedTuple):
    """What is drawn for one box. Each field is that of a `Node`."""

    kind: Kind
    shape: str
    label: str = ""
    fill: str | None = None
    caption: str = ""
    mirrored: bool = False


def look_of(place: Place, style: Style) -> Look | None:
    """Return the look of a generator, a dagger, a spider or a bend. Other boxes give None."""
    box = place.box
    if type(box) is Cup or type(box) is Cap:
        return Look("bend", box.name)
    if type(box) is Spider:
        return _spider_look(box, place, style)
    generator = generator_of(box)
    return _generator_look(generator, place, style) if generator else None


def with_conventions(style: Style, wirings: Iterable[Wiring]) -> Style:
    """Return `style` with what keeps apart the boxes of a picture of all these `wirings`."""
    parts = {id(part): part for wiring in wirings for part in wiring.nested()}
    places = {id(place.box): place for part in parts.values() for place in places_in(part, None)}
    alike: defaultdict[Hashable, set[tuple[type, str]]] = defaultdict(set)
    for place in places.values():
        box, look = place.box, look_of(place, style)
        if look is None and box.role in DOTS:
            look = Look("spot", _dot_shape(box))
        if look is not None:
            alike[_appearance(look, box)].add((type(box), box.name))
    ambiguous = frozenset(name for kinds in alike.values() if len(kinds) > 1 for _, name in kinds)
    has_daggers = any(type(place.box) is Dagger for place in places.values())
    return style.replace(ambiguous=ambiguous, notched=has_daggers)


def _appearance(look: Look, box: Box) -> Hashable:
    """Return what a reader sees of `box`. Spiders of one fill look alike whatever their legs."""
    wires = () if type(box) is Spider else (box.sources, box.targets)
    is_turned = look.mirrored and look.shape == "wedge" and len(box.sources) == len(box.targets)
    return look.shape, look.label, look.fill, look.caption, is_turned, wires


def _spider_look(spider: Spider, place: Place, style: Style) -> Look:
    """A spider whose `color` is no colour, but a name such as "Z", has that name beside it."""
    fill = look_up_option(style.colors, place) or _fill_named(spider.color, style)
    is_named = fill is None or spider.name in style.ambiguous
    caption = format_label(spider.color, style) if is_named else ""
    label = look_up_option(style.labels, place) or ""
    return Look("spot", "spider", label, fill or style.palette.paper, caption)


def _generator_look(generator: Generator, place: Place, style: Style) -> Look:
    box = place.box
    title, mirrored = _title(generator, place, style), box is not generator
    fill = _option_for(style.colors, place, generator) or style.colors.get(title)
    fill = fill or _own_fill(generator, style)
    is_named = box.name in style.ambiguous
    if generator.role in DOTS:
        caption = title if is_named or generator.args else ""
        kind: Any = box.role
        return Look(kind, _dot_shape(generator), "", fill, caption, mirrored)
    if (asked := _option_for(style.shapes, place, generator)) and asked != "box":
        if "dot" in asked:
            return Look("spot", asked, "", fill, title if is_named or generator.args else "")
        return Look("spot", asked, title, fill, "", mirrored)
    if generator.shape in _OTHER_WAY and not asked and not generator.n_params:
        shape = _OTHER_WAY[generator.shape] if mirrored else generator.shape
        return Look("crossing", shape, "", None, title if is_named or generator.args else "")
    if asked or generator.shape not in ("triangle", "circle"):
        return Look("box", "notched" if style.notched else "box", title, fill, "", mirrored)
    if generator.args and not is_named and not _option_for(style.labels, place, generator):
        title = _format_args(generator.args)
        title += "†" if mirrored and generator.shape == "circle" else ""
    if generator.shape == "triangle":
        return Look("box", "wedge", title, fill, "", mirrored)
    return Look("spot", "phase", title, fill, "", mirrored)


def _title(generator: Generator, place: Place, style: Style) -> str:
    """Return the name of a generator, or the user's label for it, with its args and its dagger."""
    box = place.box
    label = _option_for(style.labels, place, generator)
    title = format_label(generator.name if label is None else label, style)
    if generator.args:
        title += f"({_format_args(generator.args)})"
    is_spelt_out = box is generator or box.name in style.labels
    return title if is_spelt_out else f"{title}†"


def _option_for(table: Mapping[str, str], place: Place, generator: Generator) -> str | None:
    """Return the entry of `table` for a box. A dagger falls back on that for its original."""
    found = look_up_option(table, place)
    return table.get(generator.name) if found is None else found


def _format_args(args: Iterable[sp.Expr]) -> str:
    return ", ".join(map(_format_value, args))


def _format_value(value: sp.Expr) -> str:
    """Return a number as plain text, and anything else as mathematics if it fits a line."""
    if value.is_Integer:
        return str(value).replace("-", "−")
    if value.is_Float:
        return sp.sstr(value, full_prec=False).replace("-", "−")
    formula = to_latex(value).strip()
    is_inline = len(formula) <= _LONGEST_FORMULA and "\\begin" not in formula
    return f"${formula}$" if is_inline else str(value)


def _own_fill(generator: Generator, style: Style) -> str | None:
    """Return the colour that a generator was given. A circle takes it as a spider would."""
    if not generator.color:
        return None
    is_round = generator.shape == "circle"
    fill = _fill_named(generator.color, style) if is_round else find_colour(generator.color)
    if fill is None:
        raise InputError(
            f"The box {short_repr(generator.name)} has color={short_repr(generator.color)}, which "
            'is not a colour. Write "#e69f00" or "gold".'
        )
    return fill


def _fill_named(colour: str, style: Style) -> str | None:
    return spider_colour(colour, style.palette) or find_colour(colour)


def _dot_shape(box: Box) -> str:
    return "black dot" if box.role in ("copy", "discard") else "white dot"
