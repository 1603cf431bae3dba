"""`Equation`, a picture of several diagrams side by side."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, final

import graphviz

from catlearn._pickles import picklable
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.diagram_picture import differ_only_in_swaps
from catlearn.drawing.drawable import Drawable
from catlearn.drawing.figures.fit import Candidate
from catlearn.drawing.formats.dot import html_label
from catlearn.drawing.layout.arrangement import join_scenes, summary_scene
from catlearn.drawing.layout.scene import Scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.picture import Options, Picture
from catlearn.errors import InputError, KindError, pluralise, short_repr


@picklable
@final
class Equation(Picture, Drawable):
    """A picture of diagrams side by side, with a symbol such as "=" between them.

    It only draws, and claims nothing. Use `prove` to decide whether the terms are equal.

    Args:
        *terms: Morphisms, or anything else that has `draw`. A term may be another equation, so
            ``Equation(*laws, symbol="").draw(wrap=500)`` is a table of laws.
        symbol: One text for every gap, or a list with one for each.

    Raises:
        InputError: There are no terms, or the number of symbols is not that of the gaps.
        KindError: A term cannot be drawn, or a symbol is not text.

    >>> from catlearn import Para, R
    >>> copy, swap = Para.copy(R()), Para.swap(R(), R())
    >>> Equation(copy >> swap, copy).to_svg().count('<g class="copy"')
    2
    """

    __slots__ = ("_symbols", "_terms")

    def __init__(self, *terms: Any, symbol: str | Sequence[str] = "=") -> None:
        if not terms:
            raise InputError("An equation needs something to show, as in Equation(f, g).")
        for term in terms:
            if not hasattr(type(term), "_picture"):
                raise KindError(
                    f"An equation shows morphisms, as in Equation(f, g), not {short_repr(term)}."
                )
        gaps = len(terms) - 1
        symbols = [symbol] * gaps if isinstance(symbol, str) else symbol
        if not isinstance(symbols, Sequence) or not all(isinstance(s, str) for s in symbols):
            raise KindError(
                f'symbol is text such as "=", or a list of it, not {short_repr(symbol)}.'
            )
        if len(symbols) != gaps:
            raise InputError(
                f"Between {pluralise(len(terms), 'term')} go {pluralise(gaps, 'symbol')}, "
                f"not {len(symbols)}."
            )
        self._terms, self._symbols = terms, tuple(symbols)

    @property
    def terms(self) -> tuple[Any, ...]:
        """The terms that are shown, from left to right."""
        return self._terms

    @property
    def _pictures(self) -> list[Picture]:
        return [term._picture() for term in self._terms]

    def _free_wirings(self) -> list[Wiring]:
        return [wiring for term in self._pictures for wiring in term._free_wirings()]

    def _wirings(self) -> list[Wiring]:
        return [wiring for term in self._pictures for wiring in term._wirings()]

    def _figure_style(self) -> Style:
        styles = [term._figure_style() for term in self._pictures]
        return next((style for style in styles if style.labels_by_kind), styles[0])

    def _candidates(self, style: Style, asked: Options) -> list[Candidate]:
        """Open the terms in step, each as its own figure would."""
        if not style.is_outlined:
            return super()._candidates(style, asked)
        choices = [term._candidates(style, asked) for term in self._pictures]
        choices = [sorted(each, key=lambda choice: choice.worth) for each in choices]
        found = []
        for step in range(max(map(len, choices))):
            chosen = [each[min(step, len(each) - 1)] for each in choices]
            subject = Equation(*(each.subject for each in chosen), symbol=self._symbols)
            worth, size = sum(each.worth for each in chosen), sum(each.size for each in chosen)
            longest = max(each.longest_path for each in chosen)
            found.append(Candidate(subject, worth, chosen[0].upright, True, size, longest, True))
        return found

    def _scene(self, style: Style, budget: Budget) -> Scene:
        if style.swaps is None and differ_only_in_swaps(self._pictures):
            style = style.replace(swaps=True)
        if style.tidy is None and not (style.compact and style.labels_by_kind):
            trial = deepcopy(budget)
            if self._is_better_untidied([term._scene(style, trial) for term in self._pictures]):
                style = style.replace(tidy=False)
        scenes = [term._scene(style, budget) for term in self._pictures]
        return join_scenes(scenes, self._symbols, style)

    def _is_better_untidied(self, tidied: list[Scene]) -> bool:
        """Whether there is nothing but dots, or tidying makes different terms look the same."""
        if not any(shape.kind == "box" for scene in tidied for shape in scene.shapes):
            return True
        looks = [
            ([shape.label for shape in scene.shapes], {tuple(s.path) for s in scene.strands})
            for scene in tidied
        ]
        sides = pairwise(zip(self._terms, looks, strict=True))
        return any(one == other and f != g for (f, one), (g, other) in sides)

    def _summary(self, style: Style) -> Scene:
        if len(self._terms) > 4:
            return summary_scene("Equation", pluralise(len(self._terms), "term"), style)
        return join_scenes([term._summary(style) for term in self._pictures], self._symbols, style)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        for k, (term, symbol) in enumerate(zip(self._pictures, ("", *self._symbols), strict=True)):
            with graph.subgraph(name=f"cluster_{prefix}{k}") as part:
                part.attr(label=html_label(symbol), labeljust="l", peripheries="0")
                term._add_to_graphviz(part, style, f"{prefix}{k}_")

    def __repr__(self) -> str:
        rest = zip(self._symbols, self._terms[1:], strict=True)
        return f"<Equation: {self._terms[0]!r}{''.join(f' {s} {term!r}' for s, term in rest)}>"
