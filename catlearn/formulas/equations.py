"""The maps of a morphism as a page of simplified equations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

from catlearn.formulas.maps import Map, Names, output_names
from catlearn.formulas.translation import Translator
from catlearn.notation import tree
from catlearn.notation.algebra import simplify
from catlearn.notation.idioms import name_idioms
from catlearn.notation.names import Alphabet
from catlearn.notation.page import Equation, Notation, Page
from catlearn.notation.tree import Node, Shape


@final
class Equations:
    """An equation for each output of each map, and the page that defines the names in them.

    Args:
        maps: The maps.
        names: The names of their sources.
        notation: "matrix" or "index".
        names_repeats: Whether a short part that repeats gets a name.

    Attributes:
        page: Spells the equations, and has the definitions.
        count: The number of outputs.
    """

    def __init__(
        self,
        maps: Sequence[Map],
        names: Names,
        notation: Notation = "matrix",
        *,
        names_repeats: bool = True,
    ) -> None:
        labels = [label for each in maps for label in output_names(each, names)]
        alphabet = Alphabet([*names.sources, *labels])
        translator = Translator(alphabet)
        roots: list[Node] = []
        for each in maps:
            pairs = zip(names.sources, each.wiring.source_types, strict=False)
            roots += translator.run(each.wiring, [tree.symbol(n, w.shape) for n, w in pairs])
        roots = simplify(name_idioms(roots, alphabet), alphabet)
        shapes = [wire.shape for each in maps for wire in each.wiring.target_types]
        self._outputs = list(zip(labels, roots, shapes, strict=True))
        results: dict[Node, tuple[str, Shape]] = {}
        for label, root, shape in self._outputs:
            if "[" not in label:
                results.setdefault(root, (label, shape))
        self.page = Page(
            roots, alphabet, names.roles, results, notation=notation, names_repeats=names_repeats
        )
        self.count = len(roots)

    def results(self, most: int | None = None) -> list[Equation]:
        """Return the equation for each output, or for the first few."""
        return [self.page.equation(*output) for output in self._outputs[:most]]
