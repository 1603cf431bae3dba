"""Values and formulas in the few characters that fit beside a wire or in a tooltip."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from catlearn.build.layers import with_parameter_ports
from catlearn.diagram.builder import restrict
from catlearn.diagram.two_way import backward_map, forward_map
from catlearn.diagram.wiring import Block, Parameter, Wiring, unique_names
from catlearn.drawing.player.record import Recording
from catlearn.drawing.player.shown import ShownBox, ShownDiagram
from catlearn.errors import shorten
from catlearn.formulas import Map, source_names
from catlearn.formulas.equations import Equations
from catlearn.notation import tree
from catlearn.notation.names import symbols_in
from catlearn.notation.page import Equation, Page
from catlearn.notation.printers import is_longer
from catlearn.notation.styles import TEXT
from catlearn.primitives.autodiff import reverse_derivative

_MOST_ENTRIES = 4
_MOST_LINES = 8
_WIDEST_WORKING = 72


def summarise_value(value: Any, width: int = 24) -> str:
    """Return a short text for a number, expression or array. `width` limits an exact entry.

    A number or a short array that is rounded starts with ≈.

    >>> values = sp.Rational(17, 10), sp.tanh(sp.tanh(2)), np.array([0.12345, 2])
    >>> tuple(map(summarise_value, values))
    ('17/10', '≈0.7461', '≈[0.123, 2]')
    >>> summarise_value(np.linspace(-1, 1, 12).reshape(3, 4))
    '3×4: -1 … 1'
    """
    if not isinstance(value, np.ndarray):
        return _format_entry(value, 4, width)
    if value.size <= _MOST_ENTRIES:
        text = _format_nested(value.tolist(), width)
        return "≈" + text.replace("≈", "") if "≈" in text else text
    shape = "×".join(map(str, value.shape)) if value.ndim > 1 else f"{value.size} values"
    if value.dtype == object and not all(entry.is_number for entry in value.flat):
        return shape
    numbers = value.astype(float)
    low, high = (_round(value.flat[k], 2) for k in (numbers.argmin(), numbers.argmax()))
    return f"{shape}: {low} … {high}"


def _round(number: Any, digits: int) -> str:
    """Return a number to so many digits, with ≈ if it has more. A float means its decimal."""
    text = f"{float(number):z.{digits}g}"
    if isinstance(number, sp.Expr):
        is_exact = number.is_Rational and "inf" not in text and sp.Rational(text) == number
    else:
        is_exact = text == "nan" or float(text) == number
    return text if is_exact else f"≈{text}"


def _format_nested(rows: Any, width: int) -> str:
    if not isinstance(rows, list):
        return _format_entry(rows, 3, width)
    return f"[{', '.join(_format_nested(row, width) for row in rows)}]"


def _format_entry(value: Any, digits: int, width: int) -> str:
    if not isinstance(value, sp.Expr):
        return str(value) if isinstance(value, int) else _round(value, digits)
    if value.is_Rational and max(abs(value.p), value.q) < 10 ** (width // 2):
        return str(value)
    if value.is_number:
        return _round(value, digits)
    return "…" if is_longer(value, 4 * width) else shorten(str(value), width)


class Working(NamedTuple):
    """The lines of a box's tooltip: its formulas with the numbers put in."""

    forward: list[str]
    requests: list[str]
    gradients: list[str]


def explain_box(box: ShownBox, diagram: ShownDiagram, recording: Recording) -> Working:
    """Return the worked formulas of `box`, for its outputs, its requests and its gradients."""
    values, requests, gradients = recording
    ports = [wire in diagram.parameter_side for wire in box.sources]
    if box.under is None or box.wiring is box.under.original:
        ports = [k < box.wiring.n_params for k in range(len(ports))]
    order = sorted(range(len(ports)), key=lambda k: not ports[k])
    sources = [box.sources[k] for k in order]
    parameters = [Parameter(diagram.param_names.get(wire, "p")) for wire in sources[: sum(ports)]]
    if box.under is None:
        forward, backward = forward_map(box.wiring), backward_map(box.wiring)
    else:
        alone = Block(box.name, box.wiring)
        learner = type(box.under)(
            with_parameter_ports(alone, ports), box.under.step, box.under.error
        )
        forward, backward = learner.forward, learner.backward
    forward = forward.with_parameters(parameters)
    names = source_names([Map("implement", "I", forward), Map("update", "U", backward)])
    here = [values[wire] for wire in sources]

    def lines(wiring: Wiring, labels: Sequence[str], targets: Any, given: Any, got: Any) -> Any:
        maps = [Map("", label, restrict(wiring, slice(k, k + 1))) for k, label in enumerate(labels)]
        called = names._replace(targets=tuple(targets))
        if not maps:
            return []
        known = dict(zip(called.sources, here + given, strict=True))
        return _format_working(Equations(maps, called, names_repeats=False), known, got)

    outputs = unique_names(["I"] * len(box.targets))
    moves = [f"U[{name}]" for name in names.params] + [f"r[{name}]" for name in names.inputs]
    ahead = lines(forward, outputs, (), [], [values[wire] for wire in box.targets])
    wanted = [requests[wire] for wire in box.targets]
    back = lines(backward, moves, names.targets, wanted, [requests[wire] for wire in sources])
    if box.under is None or not all(wire in gradients for wire in sources + box.targets):
        return Working(ahead, back, [])
    slopes = lines(
        reverse_derivative(forward),
        [f"∇{name}" for name in names.params + names.inputs],
        [f"∇{name}" for name in outputs],
        [gradients[wire] for wire in box.targets],
        [gradients[wire] for wire in sources],
    )
    return Working(ahead, back, slopes)


def _format_working(
    equations: Equations, values: Mapping[str, Any], answers: Sequence[Any]
) -> list[str]:
    """Return a line such as ``I = p·a = 2·1 = 2`` for each result, then one for each definition."""
    page = equations.page
    small = {name: x for name, x in values.items() if x is not None and np.size(x) <= _MOST_ENTRIES}
    lines = [
        line
        for equation, answer in zip(equations.results(), answers, strict=True)
        for line in _work_out(page, equation, small, answer)
    ]
    lines += [line for each in page.definitions() for line in _work_out(page, each, small, None)]
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "…"]


def _work_out(page: Page, equation: Equation, values: Mapping[str, Any], answer: Any) -> list[str]:
    """Return an equation with `values` put in, and then `answer` unless that is None."""
    plain, ending = page.renderer(TEXT, {}), []
    if answer is not None:
        ending = [(_is_rounded(answer, 40), summarise_value(answer, 40))]
    if equation.left.op == "subscript":  # one entry, which the whole array's value is not
        whole = _join_equal(plain.render(equation.left.args[0]), ending)
        return [page.spell(equation).text] + [whole] * len(ending)
    if equation.right.op == "given":
        return [page.spell(equation).text]
    parts = [(False, plain.render(equation.right))]
    used = symbols_in(tree.walk([equation.right])) & values.keys()
    filled = page.renderer(TEXT, {name: _as_operand(values[name]) for name in used})
    if len(working := filled.render(equation.right)) <= _WIDEST_WORKING:
        parts.append((any(_is_rounded(values[name], 24) for name in used), working))
    return [_join_equal(plain.render(equation.left), parts + ending)]


def _join_equal(first: str, parts: Sequence[tuple[bool, str]]) -> str:
    """Return a chain of different texts, with ≈ on each side of one that has rounded numbers."""
    line, seen, was_rounded = first, {first}, False
    for is_rounded, text in parts:
        text = text.replace("≈", "") if is_rounded else text
        if text not in seen:
            line += f" {'≈' if is_rounded or was_rounded else '='} {text}"
            was_rounded = is_rounded
        seen.add(text)
    return line


def _is_rounded(value: Any, width: int) -> bool:
    """Return whether `summarise_value` leaves out digits of a small value."""
    return summarise_value(value, width).startswith("≈")


def _as_operand(value: Any) -> str:
    text = summarise_value(value).replace("≈", "")
    return text if text.startswith("[") or text.replace(".", "").isalnum() else f"({text})"
