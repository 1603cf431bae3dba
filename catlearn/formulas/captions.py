"""The caption of a box that combines a wire with a constant, such as "× 1e-5" or "÷ √n"."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from catlearn.diagram.boxes import Box
from catlearn.notation.printers import to_text
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import Slot, slot

_X = slot(0)
# How to find the constant in the box's formula, by the form of its name.
_OPERANDS: dict[str, Callable[[Any], Any]] = {
    r"\+ (.+)|(.+) \+": lambda y: y - _X,
    "× (.+)|(.+) ×": lambda y: y / _X,
    "− (.+)": lambda y: _X - y,
    "(.+) −": lambda y: y + _X,
    "÷ (.+)": lambda y: _X / y,
    "(.+) ÷": lambda y: y * _X,
    r"\^ (.+)": lambda y: y.as_base_exp()[1],
    r"1/√\(· \+ (.+)\)": lambda y: y**-2 - _X,
}


def caption_of(box: Box) -> str:
    """Return the name of `box`, with any constant in it written as formulas write it.

    The name itself stays as it is, because it is saved and takes part in equality.
    """
    if type(box) is not Formula or len(box.sources) != 1 or len(box.exprs) != 1 or box.port_names:
        return box.name
    for pattern, find in _OPERANDS.items():
        if (found := re.fullmatch(pattern, box.name)) and box.exprs[0].has(_X):
            start, end = found.span(found.lastindex or 1)
            written = _rewrite(box.name[start:end], find(box.exprs[0]))
            return box.name[:start] + written + box.name[end:]
    return box.name


def _rewrite(text: str, constant: Any) -> str:
    """Return `text`, a constant as Python or sympy spells it, as mathematics does."""
    if constant.has(Slot) or (constant.is_number and not constant.is_finite):
        return text
    if constant.is_Rational and abs(constant) < 1e300 and text == f"{float(constant):g}":
        sign = "" if float(text) == float(constant) else "≈"
        return sign + re.sub(r"e\+?(-?)0*", r"e\1", text)
    if text != str(constant) or constant.is_Integer:
        return text
    return to_text(constant, is_operand=not constant.is_Rational)
