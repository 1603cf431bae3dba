"""What `compare` returns, and how it reads as text and in a notebook."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, final

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.categories.para import Para
from catlearn.comparison.judge import Difference
from catlearn.comparison.pair import Pair
from catlearn.comparison.rows import BlockPair
from catlearn.data.values import to_user_value
from catlearn.diagram.paths import iter_places
from catlearn.diagram.wiring import Block, Parameter, Wiring
from catlearn.drawing.equation import Equation
from catlearn.drawing.picture import Drawing
from catlearn.errors import CatlearnError, InputError, LimitError, pluralise
from catlearn.proof.blocks.netlist import Trail
from catlearn.proof.report.verdict import Counterexample, Verdict

Status = Literal["proved", "close", "different", "unknown"]

_TIME_FOR_A_FORMULA = 5  # seconds
_MOST_ROWS = 8  # of blocks that are listed in the text
_MOST_BOXES = 24  # of a block whose formula may be short
_LONGEST_FORMULA = 160  # characters


@final
@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The answer of `compare`. It is true if the two networks are proved equal or are close.

    Attributes:
        status: "proved" if the weights pair up and the kernel proves the two equal for all inputs
            and weights. "close" if no difference was found, and some block is only tested.
            "different" if there is a counterexample. "unknown" if time ran out first, or if on the
            meta device no proof was found.
        where: If they differ, the path on each side of the smallest block in which they first
            part. That of a whole network is "".
        counterexample: If they differ, a point at which the two sources themselves do. Its `inputs`
            have the form of the example. Its `params` and `rhs_params` are empty if each side keeps
            its own weights, and are otherwise in the order in which `from_torch` gives them.
        formulas: If they differ, what the two blocks compute, if that is short.
        verdict: If they are proved equal, the proof.
        blocks: A `BlockPair` for each pair of blocks, in order.
        notes: What else is worth knowing, such as which weights have no partner.
        rtol: The tolerance.
        tested: The number of points at which both sources were run.
    """

    status: Status
    where: tuple[str, str] | None = None
    counterexample: Counterexample | None = None
    formulas: tuple[str, str] | None = None
    verdict: Verdict | None = None
    blocks: tuple[BlockPair, ...] = ()
    notes: tuple[str, ...] = ()
    rtol: float = 0
    tested: int = 0
    _nets: tuple[Para | None, Para | None] = (None, None)
    _places: tuple[str, str] = ("", "")  # `where`, as the diagrams spell it

    def __bool__(self) -> bool:
        return self.status in ("proved", "close")

    def figure(self, width: float | str = "6.9in", height: float | str | None = None) -> Drawing:
        """Return figures of both networks side by side, with the place where they part marked.

        Args:
            width: The width in points, or as text such as "6.9in".
            height: The height, likewise. By default it is as high as it needs to be.

        Raises:
            InputError: A side has no diagram.
            LimitError: It does not fit. The message gives a size that does.
        """
        reference, candidate = self._nets
        if reference is None or candidate is None:
            raise InputError("One side could not be imported, so there is no figure. See .notes.")
        sign = {"proved": "=", "close": "≈", "different": "≠", "unknown": "?"}[self.status]
        marked = [path for path in dict.fromkeys(self._places) if path]
        both = Equation(reference, candidate, symbol=sign)
        around = [
            list(_blocks_around(net._wiring, path))
            for net, path in zip((reference, candidate), self._places, strict=True)
        ]
        for count in range(max(map(len, around)), 0, -1):  # open the way there as far as fits
            opened = [path for paths in around for path in paths[:count]]
            with suppress(LimitError):
                return both.figure(width, height, depth=opened, highlight=marked, params=False)
        return both.figure(width, height, highlight=marked or None, params=False)

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *(f"  {line}" for line in self._details())])

    def _repr_html_(self) -> str:
        details = html.escape("\n".join(self._details()))
        picture = ""
        if self.status == "different":
            with suppress(CatlearnError):  # the text stands without it
                picture = self.figure()._repr_html_()
        text = f'<pre style="white-space: pre-wrap">{details}</pre>'
        return f"<div><b>{html.escape(self._headline())}</b>{text}{picture}</div>"

    def _headline(self) -> str:
        if self.status == "proved":
            return "Proved: the two are equal for all inputs of these shapes, and all weights."
        if self.status == "close":
            points = pluralise(self.tested, "point")
            return (
                f"Close: no difference beyond rtol={self.rtol:g} at {points}. This is not a proof."
            )
        if self.status == "unknown":
            return "Unknown: no difference was found, and no proof."
        if self.where is None or not any(self.where):
            return "Different: the two differ, and no smaller block than the whole was found."
        mine, theirs = map(_name_of, self.where)
        return (
            f"Different: they first part in {mine} of the reference, and {theirs} of the candidate."
        )

    def _details(self) -> list[str]:
        lines = []
        if self.formulas:
            lines += [f"reference: {self.formulas[0]}", f"candidate: {self.formulas[1]}"]
        if self.counterexample:
            lines.append(str(self.counterexample))
        if self.verdict:
            lines += [step for step in self.verdict.steps if step.startswith("Constants")]
            lines += [f"Provided that {each}." for each in self.verdict.conditions[:_MOST_ROWS]]
            if len(self.verdict.conditions) > _MOST_ROWS:
                lines.append("The other conditions are in .verdict.conditions.")
        return lines + _describe_rows(self.blocks) + list(self.notes)


def _blocks_around(wiring: Wiring, path: str) -> Iterator[str]:
    """Yield the path of each block that holds the place at `path`, outermost first."""
    for place in iter_places(wiring):
        if type(place.box) is Block and path.startswith(f"{place.path}."):
            yield place.path


def _name_of(path: str) -> str:
    return repr(path) if path else "the top level"


def _describe_rows(rows: Sequence[BlockPair]) -> list[str]:
    """Return a count of the pairs of blocks, and a line for each that was only tested."""
    counts = Counter[str](row.status for row in rows)
    words = {"proved": "proved", "close": "only tested", "different": "different"}
    summary = ", ".join(f"{counts[s]:,} {word}" for s, word in words.items() if counts[s])
    tested = [row for row in rows if row.status == "close"]
    lines = [f"Pairs of blocks: {summary}."] if rows else []
    lines += [f"  tested: {_name_of(a)} and {_name_of(b)}" for a, b, _ in tested[:_MOST_ROWS]]
    if len(tested) > _MOST_ROWS:
        lines.append(f"  and {len(tested) - _MOST_ROWS:,} more, which are in .blocks")
    return lines


def describe_difference(pair: Pair, found: Difference) -> Counterexample:
    """Return a difference as a counterexample that the user can run."""
    label = pair.labels[found.output] if pair.labels else f"output {found.output + 1}"
    a, b = (f"{x:.7g}" if isinstance(x, float) else str(x) for x in found.values)
    what = f"{label} has the shape" if found.entry is None else f"{label} is"
    if found.entry:
        what = f"entry {list(found.entry)} of {what}"
    weights = (pair.weights_at(k, found.point) or () for k in range(2))
    params, rhs_params = (tuple(map(to_user_value, each)) for each in weights)
    changes: Any = tuple(pair.changes)
    return Counterexample(
        f"On {found.point.description}, {what} {a} in the reference and {b} in the candidate.",
        "put" if label.startswith("the gradient") else "implement",
        params,
        pair.example.rebuild(found.point.inputs),
        changes[0] if len(changes) == 1 else changes,
        position=(found.output, *(found.entry or ())),
        lhs=found.values[0],
        rhs=found.values[1],
        rhs_params=rhs_params,
    )


def short_formulas(nets: Sequence[Para | None], blocks: Sequence[Trail]) -> tuple[str, str] | None:
    """Return what each side's block computes, if both are short and they read differently."""
    found = []
    for net, trail in zip(nets, blocks, strict=True):
        if net is None:
            return None
        wiring = net._wiring
        if trail:
            box = trail[-1].box
            ports = [Parameter("p")] * box.n_params
            wiring = box.inside if type(box) is Block else Wiring.of_box(box, ports)
        if wiring.size > _MOST_BOXES:
            return None
        try:
            text = run_within(_TIME_FOR_A_FORMULA, partial(_formula_of, wiring))
        except (OutOfTimeError, CatlearnError):
            return None
        found.append(text)
    is_short = max(map(len, found)) <= _LONGEST_FORMULA
    return (found[0], found[1]) if is_short and found[0] != found[1] else None


def _formula_of(wiring: Wiring) -> str:
    """Return a diagram's formulas on one line."""
    lines = (line.strip() for line in str(Para._from_wiring(wiring).formulas()).splitlines())
    return "; ".join(filter(None, lines)).replace("; where;", ", where")
