"""The single rules by which a functor is held to a family, or to a rule with variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, product

import sympy as sp

from catlearn.categories.free import Free
from catlearn.categories.rule_sets import expand_families
from catlearn.categories.rules import Rule, RuleFamily
from catlearn.diagram.boxes import Box
from catlearn.diagram.functors import Images
from catlearn.diagram.generators import STRUCTURE, generator_of
from catlearn.diagram.objects import Ty
from catlearn.diagram.unification import args_of, may_stand_for
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError

_USUAL_VALUES = (2, 0, 1, -1)
_MOST_SAMPLES = 40


def morphism_of(box: Box) -> Free:
    """Return the morphism of one box."""
    return Free._from_wiring(Wiring.of_box(box, [Parameter("p")] * box.n_params))


def iter_named_rules(
    rules: Iterable[Rule | RuleFamily], images: Images | None
) -> Iterator[tuple[str, Rule]]:
    """Yield each rule, and a family's rule for each box or wire that `images` lists, with a name.

    Raises:
        InputError: `images` does not list what a family is about.
    """
    for rule in rules:
        if not isinstance(rule, RuleFamily):
            yield rule.name, rule
            continue
        parts = _listed_wires(images) if rule.over == "wire" else _listed_boxes(images)
        if not parts:
            kind, others = ("wire", "objects") if rule.over == "wire" else ("box", "boxes")
            raise InputError(
                f"The family {rule.name!r} has a rule for every {kind}, and this functor does not "
                f"list its {others}. Make them the keys of a dict, not by name, or pass "
                f"family.at({kind}) for each."
            )
        for label, part in parts:
            for instance in expand_families([rule], [part]).rules:
                yield f"{rule.name} at {label}", instance


def _listed_wires(images: Images | None) -> list[tuple[str, Free]]:
    if images is None or callable(images.objects):
        return []
    objects = (Ty(key) if isinstance(key, str) else key for key in images.objects)
    return [(str(x), Free.id(x)) for x in objects]


def _listed_boxes(images: Images | None) -> list[tuple[str, Free]]:
    """Return all the boxes that have images. A name may stand for many, and so gives none."""
    if images is None or callable(images.boxes):
        return []
    keys = [key for key in images.boxes if not (isinstance(key, str) and key.endswith(" spider"))]
    if not all(isinstance(key, STRUCTURE) or generator_of(key) for key in keys):
        return []
    return [(box.caption, morphism_of(box)) for box in keys]


def iter_samples(rule: Rule, images: Images | None) -> Iterator[tuple[str, Rule]]:
    """Yield a few instances of a rule with variables, each after its values in words.

    The values are those that a functor is most likely to treat apart: the arguments of the boxes
    that `images` lists, and some small numbers.
    """
    keys = () if images is None or callable(images.boxes) else images.boxes
    listed = [value for key in keys if isinstance(key, Box) for value in args_of(key)]
    values = list(dict.fromkeys([*listed, *map(sp.Integer, _USUAL_VALUES)]))
    variables = sorted(rule._variables, key=lambda symbol: symbol.name)
    choices = [[value for value in values if may_stand_for(x, value)] for x in variables]
    for chosen in islice(product(*choices), _MOST_SAMPLES):
        pairs = tuple(zip(variables, chosen, strict=True))
        if instance := rule._at(pairs):
            yield ", ".join(f"{x} = {value}" for x, value in pairs), instance
