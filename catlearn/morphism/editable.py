"""The methods by which a diagram is taken apart and rewritten."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from catlearn.categories.rules import Match, Rule, iter_matches, match_at, read_rule, read_rules
from catlearn.diagram import edits, paths
from catlearn.diagram.objects import Ty
from catlearn.diagram.paths import Patterns
from catlearn.diagram.rewriting import simplify
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, read_text, read_whole_number, short_repr


class Editable(Diagram):
    __slots__ = ()

    @property
    def name(self) -> str:
        """The name of its box, if it has just one, and otherwise a few words for the diagram."""
        steps = self._wiring.steps
        return steps[0].box.name if len(steps) == 1 else title_of(self._wiring)

    @property
    def boxes(self) -> tuple[Self, ...]:
        """Its outermost boxes and blocks in order, each as a morphism of one box."""
        return tuple(map(self._from_wiring, edits.own_boxes(self._wiring)))

    def paths(self, pattern: Patterns = "*") -> list[str]:
        """The paths of its boxes and blocks, also inside loops, that a shell-style pattern matches.

        A path joins names with dots, and siblings of one name end in #1, #2. A pattern matches a
        path or any tail of it that starts after a dot, with or without its number.

        >>> from catlearn import nn
        >>> (nn.dense(2, 3, "relu") >> nn.dense(3, 1)).paths("matmul")
        ['dense#1.matmul', 'dense#2.matmul']
        """
        return [place.path for place in paths.find_matches(self._wiring, pattern)]

    def part(self, pattern: str) -> Self:
        """The one box or block that `pattern` matches, as a morphism with its parameters."""
        places = paths.find_exact_or_outermost(self._wiring, read_text(pattern, "A pattern"))
        if len(places) != 1:
            matched = paths.format_paths([place.path for place in places]) or "nothing"
            raise InputError(f"{pattern!r} matches {matched}, and a part is one. Give its path.")
        return self._from_wiring(edits.part_at(self._wiring, places[0]))

    def replace(self, pattern: Patterns, g: Self | Ty | Callable[[Self], Self | Ty]) -> Self:
        """This diagram with `g`, or ``g(part)``, in the place of each match.

        A parameter of `g` with the name and type of one of the part's is that one. Others are new.
        """

        def new(part: Wiring) -> Wiring:
            is_function = callable(g) and not isinstance(g, Diagram)
            given = g(self._from_wiring(part)) if is_function else g  # type: ignore[operator]
            if not isinstance(given, Diagram | Ty):
                raise KindError(
                    "replace takes a morphism, or a function from each part to a morphism, and got "
                    f"{short_repr(given)}."
                )
            return self._operand(given, "replace")._wiring

        places = paths.find_matches(self._wiring, pattern, outermost=True)
        return self._from_wiring(
            edits.replace_parts(self._wiring, places, new, self._discarding, self._looping)
        )

    def group(self, name: str, patterns: Patterns) -> Self:
        """The same diagram, with the sibling parts that `patterns` match as one block."""
        name, wiring = read_text(name, "The name of a block"), self._wiring
        places = paths.find_exact_or_outermost(wiring, patterns)
        if not places:
            raise InputError("This diagram has wires only. To make a block of it, use named.")
        return self._from_wiring(
            edits.group_parts(wiring, name, places, self._discarding, self._looping)
        )

    def matches(self, rule: Rule) -> list[Match]:
        """The places where the left side of `rule` occurs, modulo the symmetric monoidal laws."""
        return list(iter_matches(self, rule))

    def rewrite(self, rule: Rule, at: int | Match = 0) -> Self:
        """This diagram rewritten at one of its `matches`, given by position or itself."""
        return match_at(self, rule, at).result

    def simplify(self, rules: Any, *, limit: int | None = None) -> Self:
        """This diagram rewritten from left to right until no rule applies.

        It is refused after `limit` steps: by default 10,000, and 10 more for each box.
        """
        rewrites = [read_rule(self, rule)._rewrite for rule in read_rules(rules, "simplify")]
        limit = None if limit is None else read_whole_number(limit, "limit")
        return self._from_wiring(simplify(self._wiring, rewrites, limit, self._looping))
