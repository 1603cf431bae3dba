"""Values and formulas in the few characters that fit beside a wire or in a tooltip."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest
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
from catlearn.notation.printers import is_longer
from catlearn.notation.styles import TEXT
from catlearn.primitives.autodiff import reverse_derivative

_MOST_ENTRIES = 4
_MOST_LINES = 8
_WIDEST_WORKING = 72


def summarise_value(value: Any, width: int = 24) -> str:
    """Return a short text for a number, expression or array. `width` limits an exact entry.

    >>> values = sp.Rational(17, 10), sp.tanh(sp.tanh(2)), np.array([0.12345, 2])
    >>> tuple(map(summarise_value, values))
    ('17/10', '≈0.7461', '[0.123, 2]')
    >>> summarise_value(np.linspace(-1, 1, 12).reshape(3, 4))
    '3×4: -1 … 1'
    """
    if not isinstance(value, np.ndarray):
        return _format_entry(value, 4, width)
    if value.size <= _MOST_ENTRIES:
        return _format_nested(value.tolist(), width)
    shape = "×".join(map(str, value.shape)) if value.ndim > 1 else f"{value.size} values"
    if value.dtype == object and not all(entry.is_number for entry in value.flat):
        return shape
    numbers = value.astype(float)
    return f"{shape}: {numbers.min():z.2g} … {numbers.max():z.2g}"


def _format_nested(rows: Any, width: int) -> str:
    if not isinstance(rows, list):
        return _format_entry(rows, 3, width)
    return f"[{', '.join(_format_nested(row, width) for row in rows)}]"


def _format_entry(value: Any, digits: int, width: int) -> str:
    if not isinstance(value, sp.Expr):
        return str(value) if isinstance(value, int) else f"{value:z.{digits}g}"
    if value.is_Rational and max(abs(value.p), value.q) < 10 ** (width // 2):
        return str(value)
    if value.is_number:
        return f"≈{float(value):.{digits}g}"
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
        shown = _show_values(dict(zip(called.sources, here + given, strict=True)))
        return _format_working(Equations(maps, called, names_repeats=False), shown, got)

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
    equations: Equations, values: Mapping[str, str], answers: Sequence[Any]
) -> list[str]:
    """Return a line such as ``I = p·a = 2·1 = 2`` for each result, then one for each definition."""
    page = equations.page
    plain, filled = page.renderer(TEXT, {}), page.renderer(TEXT, values)
    endings = [[summarise_value(answer, 40)] for answer in answers]
    lines = []
    for line, ending in zip_longest([*equations.results(), *page.definitions()], endings):
        assert line is not None
        if line.right.op == "given":
            lines.append(page.spell(line).text)
            continue
        row = [plain.render(line.left), plain.render(line.right)]
        if line.left.op == "subscript":  # one entry, which the whole array's value is not
            lines.append(page.spell(line).text)
            row = [plain.render(line.left.args[0])]
        elif len(working := filled.render(line.right)) <= _WIDEST_WORKING:
            row.append(working)
        if len(row := [*row, *(ending or ())]) > 1:
            lines.append(" = ".join(dict.fromkeys(row)).replace("= ≈", "≈ "))
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "…"]


def _show_values(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the text that stands for each name whose value is small."""
    small = {name: x for name, x in values.items() if x is not None and np.size(x) <= _MOST_ENTRIES}
    texts = {name: summarise_value(x).replace("≈", "") for name, x in small.items()}
    return {
        name: text if text.startswith("[") or text.replace(".", "").isalnum() else f"({text})"
        for name, text in texts.items()
    }
