"""The text that a picture shows for a name, for a type, and at the ends of its wires."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from catlearn.diagram.dims import Length, is_fixed
from catlearn.diagram.objects import Wire
from catlearn.drawing.options import Style
from catlearn.errors import InputError, pluralise
from catlearn.notation.printers import to_latex
from catlearn.notation.tex import latex_name, latex_subscript

_SETS = {"real": r"\mathbb{R}", "integer": r"\mathbb{Z}", "bit": r"\mathbb{Z}_2"}
_LONGEST_WORD = 48
# One letter, perhaps with primes and a short subscript, as in x, p′, h2 or W_out.
_SYMBOL = re.compile(r"(?P<letter>[^\W\d_]′*)(?:_?(?P<digits>\d+)|_(?P<index>\w{1,3}))?")
# The weight of an edge of a graph, named after its two ends, or the bias of a node.
_OF_GRAPH = re.compile(r"(?P<letter>w(?=_.+,)|b(?=_[^_]{4,}$))_(?P<nodes>[\w,.() -]{1,48})")


def format_label(text: str, style: Style) -> str:
    """Return a name as it is typeset: shortened if very long, or as a symbol in the math font."""
    if style.font == "math" and (symbol := _SYMBOL.fullmatch(text)):
        letter = symbol["letter"].replace("′", "'")
        index = (symbol["digits"] or symbol["index"] or "").replace("_", ",")
        return f"${letter}_{{{index}}}$" if index else f"${letter}$"
    if weight := _OF_GRAPH.fullmatch(text):
        if style.font != "math":
            return f"{weight['letter']}_{{{weight['nodes']}}}"
        nodes = ",".join(map(latex_subscript, weight["nodes"].split(",")))
        return f"${weight['letter']}_{{{nodes}}}$"
    if len(text) > _LONGEST_WORD and not re.search(r"[\s$]", text):
        return f"{text[:12]}…{text[-24:]}"
    return text


def type_label(wire: Wire, dims: Mapping[int, str] = {}) -> str:
    r"""Return the type of `wire` in LaTeX. `dims` has names to show in place of lengths.

    >>> print(type_label(Wire("real", (3, 4))), type_label(Wire("integer")))
    $\mathbb{R}^{3{\times}4}$ $\mathbb{Z}$
    """
    if wire.kind == "abstract":
        return wire.name
    lengths = [
        latex_name(dims[n]) if n in dims else _length_label(n, alone=len(wire.shape) == 1)
        for n in wire.shape
    ]
    power = "^{" + r"{\times}".join(lengths) + "}" if lengths else ""
    return f"${_SETS[wire.kind]}{power}$"


def _length_label(length: Length, *, alone: bool) -> str:
    if is_fixed(length):
        return str(length)
    return to_latex(length) if alone or not length.is_Add else f"({to_latex(length)})"


def boundary_names(names: Sequence[str] | None, count: int, what: str) -> Sequence[str]:
    """Return one name for each of `count` wires, or refuse `names` if their number is wrong.

    `what` is "input" or "output". Without `names`, every name is empty.
    """
    if names is not None and len(names) != count:
        raise InputError(
            f"{what}s= has {pluralise(len(names), 'name')}, and the picture has "
            f'{pluralise(count, what)}. Give one for each, and "" for a wire without a name.'
        )
    return [""] * count if names is None else names
