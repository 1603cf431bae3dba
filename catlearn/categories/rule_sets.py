"""Several rules together: the rules of their families, and the structure that their laws give."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from catlearn.categories.rules import Rule, RuleFamily, read_rule
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.fusion.dots import Structure, has_bends
from catlearn.diagram.fusion.graph import graph_of
from catlearn.diagram.fusion.labelling import FusedForm
from catlearn.diagram.fusion.laws import find_families
from catlearn.diagram.generators import STRUCTURE, Dagger, Merge
from catlearn.diagram.objects import Wire, ty_of
from catlearn.diagram.terms import Diagram
from catlearn.diagram.unification import args_of
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError


class Expansion(NamedTuple):
    """Rules with each family replaced by its rules for some boxes and wires.

    It `is_closed` if those rules mention no box or wire for which the families were not asked.
    """

    rules: list[Rule]
    is_closed: bool


def expand_families(given: Sequence[Rule | RuleFamily], diagrams: Sequence[Diagram]) -> Expansion:
    """Return the rules in `given`, and then those of its families for all that is mentioned.

    Raises:
        CompositionError: A rule is of another category than the diagrams.
    """
    like = diagrams[0]
    rules = [read_rule(like, each) for each in given if not isinstance(each, RuleFamily)]
    families = [each for each in given if isinstance(each, RuleFamily)]
    if not families:
        return Expansion(rules, is_closed=True)

    def add(over: str, parts: Iterable[Any]) -> None:
        made = (family.at(part) for part in parts for family in families if family.over == over)
        rules.extend(read_rule(like, rule) for rule in made if rule)

    def as_morphisms(boxes: Iterable[Box]) -> list[Diagram]:
        return [like._from_wiring(_with_inputs_only(box)) for box in boxes]

    wires = _wires_in(diagrams, rules)
    add("wire", [ty_of([wire]) for wire in wires])
    boxes = _boxes_in(diagrams, rules)
    add("box", as_morphisms(box for box in boxes if not isinstance(box, STRUCTURE)))
    add("map", as_morphisms(boxes))
    kinds = {family.over for family in families}
    has_new_wires = "wire" in kinds and _wires_in(diagrams, rules) != wires
    has_new_boxes = _boxes_in(diagrams, rules) != boxes or any(rule._variables for rule in rules)
    return Expansion(rules, not has_new_wires and not (has_new_boxes and kinds != {"wire"}))


def complete_rules(
    rules: Sequence[Rule], families: Sequence[RuleFamily], diagrams: Sequence[Diagram]
) -> Expansion:
    """Return `rules`, and after them the rules of `families` and the mirror images of both.

    Raises:
        CompositionError: A rule is of another category than the diagrams.
    """
    if not diagrams[0]._has_duals:
        return expand_families([*rules, *families], diagrams)
    single = expand_families(rules, diagrams).rules
    single += mirror_rules(single, diagrams)
    if not families:
        return Expansion(single, is_closed=True)
    asked, is_closed = expand_families([*single, *families], diagrams)
    every = asked + mirror_rules(asked, diagrams)
    return Expansion(every, is_closed and _boxes_in(diagrams, every) == _boxes_in(diagrams, asked))


def _with_inputs_only(box: Box) -> Wiring:
    wiring = Wiring.of_box(box)
    return Wiring(wiring.types, (), len(box.sources), wiring.steps, wiring.outputs)


def _wires_in(diagrams: Sequence[Diagram], rules: Sequence[Rule]) -> list[Wire]:
    sides = (*diagrams, *(side for rule in rules for side in (rule.lhs, rule.rhs)))
    return list(dict.fromkeys(wire for side in sides for wire in side._wiring.flat.types))


def _boxes_in(diagrams: Sequence[Diagram], rules: Sequence[Rule]) -> list[Box]:
    """Return the boxes that a family is asked about: sums too, but none that holds a variable."""
    boxes = [step.box for each in diagrams for step in each._wiring.flat.steps]
    for rule in rules:
        variables = rule._variables
        for step in (*rule.lhs._wiring.flat.steps, *rule.rhs._wiring.flat.steps):
            if all(variables.isdisjoint(arg.free_symbols) for arg in args_of(step.box)):
                boxes.append(step.box)
    found: dict[Box, None] = {}
    for box in boxes:
        if type(box) is Merge:
            found.update({Merge(box.wire, 2): None, Merge(box.wire, 0): None})
        elif type(box) is Dagger:  # of which a rule for the original speaks too, in the mirror
            found.update({box: None, box.original: None})
        elif not isinstance(box, STRUCTURE):
            found[box] = None
    return list(found)


def mirror_rules(rules: Sequence[Rule], diagrams: Sequence[Any]) -> list[Rule]:
    """Return the daggers of `rules` that are new, if a dagger occurs in them or in `diagrams`.

    A rule with parameters has none. One with copies or sums is left out too, since the category
    may have a dagger on some maps, as a Markov category has, and not on those.
    """

    def boxes_of(*sides: Any) -> list[Box]:
        return [step.box for side in sides for step in side._wiring.flat.steps]

    every = boxes_of(*diagrams, *(side for rule in rules for side in (rule.lhs, rule.rhs)))
    if not any(type(box) is Dagger for box in every):
        return []
    known = {(rule.lhs, rule.rhs) for rule in rules}
    known |= {(rule.rhs, rule.lhs) for rule in rules if rule.relation == "=="}
    found = []
    for rule in rules:
        boxes = boxes_of(rule.lhs, rule.rhs)
        if rule.lhs.params or any(box.n_params or isinstance(box, Copy | Merge) for box in boxes):
            continue
        sides = rule.lhs.dagger(), rule.rhs.dagger()
        if sides not in known:
            known.add(sides)
            found.append(Rule(f"{rule.name}†", *sides, relation=rule.relation))
            found[-1]._fixed = rule._fixed
    return found


def structure_of(
    rules: Sequence[Rule], diagrams: Sequence[Diagram], *, ordered: bool
) -> tuple[Structure, tuple[Rule, ...]]:
    """Return the structure for rewriting `diagrams` of `Free`, and the rules that are its laws.

    Wires may bend only if one is bent already, in a diagram or a rule. If `ordered`, a monoid that
    is not commutative is structure too.
    """
    equations = [rule for rule in rules if rule.relation == "=="]
    sides = [(rule.lhs._wiring, rule.rhs._wiring) for rule in equations]
    families = find_families(sides, ordered=ordered)
    wirings = [f._wiring for f in (*diagrams, *(s for rule in rules for s in (rule.lhs, rule.rhs)))]
    dots = [family.dot for family in families]
    laws = sorted({k for family in families for k in family.laws})
    structure = Structure(is_free=True, is_compact=has_bends(wirings), families=dots)
    return structure, tuple(equations[k] for k in laws)


def distinct_rules(rules: Sequence[Rule], structure: Structure) -> list[Rule]:
    """Return the rules that say more than the structure does, and than the rules before them."""
    found: dict[Hashable, Rule] = {}
    for rule in rules:
        lhs, rhs = (FusedForm(graph_of(side._wiring, structure)) for side in (rule.lhs, rule.rhs))
        if lhs != rhs:
            found.setdefault((lhs, rhs, rule.relation, rule._fixed), rule)
    return list(found.values())


def check_theories_are_apart(rules: Sequence[Rule]) -> None:
    """Refuse the laws of a Frobenius algebra and of a bimonoid on the same unnamed generators."""
    boxes: dict[str, set[Box]] = {"frobenius": set(), "bimonoid": set()}
    for rule in rules:
        if (kind := rule._stated._theory) in boxes:
            boxes[kind].update(step.box for step in rule.lhs._wiring.steps)
    if shared := boxes["frobenius"] & boxes["bimonoid"]:
        raise InputError(
            "These rules make the same generators, such as "
            f"{min(box.name for box in shared)!r}, both a Frobenius algebra and a bimonoid, which "
            "makes all diagrams on their wire equal. Give each theory generators of its own, as in "
            'theories.frobenius(X, name="green"). To share them, give both the same name.'
        )
