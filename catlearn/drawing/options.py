"""The options of a picture. `DrawOptions` is the one place where each is declared.

An editor completes the keywords from that table. Their defaults, their checks and the list in
the docstring of `draw` are read from it too.
"""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, TypeVar, final, get_args

from catlearn.diagram.objects import Ty, Wire
from catlearn.drawing import option_readers as readers
from catlearn.drawing.theme import THEMES, Theme
from catlearn.errors import KindError

Function = TypeVar("Function", bound=Callable[..., Any])

Direction = Literal["right", "down", "left", "up"]
Font = Literal["sans", "serif", "math", "document"]
BoxShape = Literal["box", "circle", "triangle", "black dot", "white dot"]
Count = Literal["params", "flops"]
Names = str | Sequence[str]


class Option(NamedTuple):
    """How one option is read. `default` is in the form that `reader` returns."""

    default: Any
    reader: readers.Reader
    help: str


class DrawOptions(TypedDict, total=False):
    """The keywords of `draw`, `figure` and their kin, each with the type that a user may give."""

    direction: Annotated[
        Direction,
        Option("right", readers.one_of(*get_args(Direction)), '"right", "down", "left" or "up".'),
    ]
    depth: Annotated[
        int | str | Collection[str] | None,
        Option(
            0,
            readers.read_depth,
            "How many levels of named blocks to open, a list of patterns, or None for all.",
        ),
    ]
    params: Annotated[
        bool | Literal["all"],
        Option(
            True,
            readers.one_of(True, False, "all"),
            'False hides parameter wires, and "all" names each one however many there are.',
        ),
    ]
    types: Annotated[bool, Option(False, readers.read_flag, "Write each wire's type beside it.")]
    opened: Annotated[
        bool | Literal["flat"],
        Option(
            False,
            readers.one_of(True, False, "flat"),
            "Show a learner's I, U and r, or a lens's get and put, as boxes. With True the way "
            'back runs under the forward pass, and with "flat" after it.',
        ),
    ]
    tidy: Annotated[
        bool | None,
        Option(
            None,
            readers.one_of(True, False, None),
            "False keeps every copy as it was written, with its branches in order.",
        ),
    ]
    swaps: Annotated[
        bool | None,
        Option(
            None,
            readers.one_of(True, False, None),
            "True draws each swap where it was written, even if no wires need cross there.",
        ),
    ]
    inputs: Annotated[Names | None, Option(None, readers.read_names, "A name for each input.")]
    outputs: Annotated[Names | None, Option(None, readers.read_names, "A name for each output.")]
    labels: Annotated[
        Mapping[str, str] | Literal["kind", "name"],
        Option(
            {},
            readers.read_texts,
            'Other text for boxes and parameters, as in {"sigmoid": "σ"}, or "kind".',
        ),
    ]
    colors: Annotated[
        Mapping[str, str] | Literal["kind", "name"],
        Option({}, readers.read_colours, 'Colours for boxes, as in {"dense": "gold"}, or "kind".'),
    ]
    wire_colors: Annotated[
        Mapping[Ty, str],
        Option({}, readers.read_wire_colours, 'Colours for wires by type, as in {X: "red"}.'),
    ]
    theme: Annotated[
        Literal["light", "dark", "print"],
        Option("light", readers.one_of(*THEMES), '"light", "dark" or "print".'),
    ]
    transparent: Annotated[bool, Option(False, readers.read_flag, "Leave out the background.")]
    wrap: Annotated[
        float | None,
        Option(
            None,
            readers.between(100, 1_000_000, optional=True),
            "Break a long picture into rows of about this many points.",
        ),
    ]
    dpi: Annotated[float, Option(200, readers.between(10, 2400), "The resolution of a PNG.")]
    fold: Annotated[bool, Option(False, readers.read_flag, "Draw a run of equal blocks once.")]
    hide: Annotated[
        Names | None,
        Option(
            (),
            readers.read_patterns,
            'Patterns of boxes to leave out. "plumbing" is the reshapes, casts and masks.',
        ),
    ]
    group: Annotated[
        Mapping[str, Names],
        Option(
            {},
            readers.dict_of(str, readers.read_patterns, '{"head": ["pool", "fc"]}'),
            "For each name, the patterns of the boxes to draw as one.",
        ),
    ]
    highlight: Annotated[
        Names | None, Option((), readers.read_patterns, "Patterns of boxes to mark.")
    ]
    notes: Annotated[
        Mapping[str, str],
        Option({}, readers.read_texts, "For each pattern, a callout beside that box or frame."),
    ]
    legend: Annotated[
        bool, Option(False, readers.read_flag, "Colour boxes by kind, and add a key.")
    ]
    show: Annotated[
        Count | Sequence[Count] | None,
        Option(
            (),
            readers.some_of(*get_args(Count)),
            'Counts to write on boxes: "params", "flops" or both.',
        ),
    ]
    dims: Annotated[
        Mapping[int, str],
        Option(
            {},
            readers.dict_of(int, readers.read_name, '{768: "d"}'),
            'Names for lengths on wires, as in {768: "d"}.',
        ),
    ]
    beside: Annotated[
        Sequence[str] | None,
        Option((), readers.read_pair, "Two blocks to draw as neighbouring towers."),
    ]
    font: Annotated[
        Font,
        Option("sans", readers.one_of(*get_args(Font)), '"sans", "serif", "math" or "document".'),
    ]
    scale: Annotated[float, Option(1, readers.between(0.1, 10), "A factor on every length.")]
    shapes: Annotated[
        Mapping[str, BoxShape],
        Option(
            {},
            readers.dict_of(str, readers.one_of(*get_args(BoxShape)), '{"m": "white dot"}'),
            'For each pattern, "box", "circle", "triangle", "black dot" or "white dot".',
        ),
    ]


OPTIONS: dict[str, Option] = {
    name: get_args(hint)[1] for name, hint in DrawOptions.__annotations__.items()
}
_DEFAULTS = {name: option.default for name, option in OPTIONS.items()} | {
    # These are set by the drawing code, and are not keywords.
    "labels_by_kind": False,
    "colors_by_kind": False,
    "compact": False,  # as in a figure
    "narrow": False,  # whether labels by kind take more lines
    "ambiguous": frozenset(),  # the names of the boxes that would look alike; see `looks`
    "notched": False,  # whether generators have a corner cut off, to show which are mirrored
}


@final
class Style:
    """The checked options of one picture, each as an attribute. A style is never changed."""

    def __init__(self, **values: Any) -> None:
        if unknown := values.keys() - _DEFAULTS.keys():
            raise TypeError(f"A style has no {', '.join(sorted(unknown))}.")
        vars(self).update(_DEFAULTS, **values)

    def __getattr__(self, name: str) -> Any:
        # A style that was pickled before an option existed takes that option's default.
        if name in _DEFAULTS:
            return _DEFAULTS[name]
        raise AttributeError(name)

    def replace(self, **changes: Any) -> "Style":
        """Return a style like this one, but for `changes`."""
        return Style(**vars(self) | changes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Style) and vars(self) == vars(other)

    @property
    def palette(self) -> Theme:
        return THEMES[self.theme]

    def wire_colour(self, wire: Wire, *, is_parameter: bool) -> str:
        """Return the colour of a wire of this type, as it runs forward."""
        usual = self.palette.parameter if is_parameter else self.palette.ink
        return str(self.wire_colors.get(wire.plain, usual))

    @property
    def is_upright(self) -> bool:
        return self.direction in ("down", "up")

    @property
    def is_outlined(self) -> bool:
        """Whether the picture shows an outline of the diagram, and not each step as written."""
        by_kind = self.labels_by_kind or self.colors_by_kind
        return bool(self.fold or self.hide or self.group or self.beside or self.show or by_kind)


def read_style(options: Mapping[str, Any], usual: Style | None = None) -> Style:
    """Return the style for a user's keywords, with what they leave open as in `usual`."""
    checked: dict[str, Any] = {}
    for name, value in options.items():
        if name not in OPTIONS:
            raise _unknown_option_error(name)
        if name in ("labels", "colors") and isinstance(value, str):
            checked[f"{name}_by_kind"] = readers.one_of("kind", "name")(name, value) == "kind"
        else:
            checked[name] = OPTIONS[name].reader(name, value)
    if checked.get("dims"):
        checked.setdefault("types", True)
    if checked.get("legend"):
        checked.setdefault("colors_by_kind", True)
    return (usual or Style()).replace(**checked)


def document_options(function: Function) -> Function:
    """Append the list of options to the docstring of a function that takes them."""
    entries = (
        textwrap.fill(f"{name}: {option.help}", 88, subsequent_indent="    ")
        for name, option in OPTIONS.items()
    )
    listing = textwrap.indent("\n".join(entries), "    ")
    own = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = f"{own}\n\nKeyword Args:\n{listing}\n"
    return function


def _unknown_option_error(name: str) -> KindError:
    close = difflib.get_close_matches(name, OPTIONS, 1)
    hint = f"Did you mean {close[0]}? " if close else ""
    return KindError(
        f"A picture has no option {name!r}. {hint}The options are {', '.join(OPTIONS)}. "
        "A morphism's figure also takes a width, a height and a baseline."
    )
