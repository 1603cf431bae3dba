"""Rules: equations and inequalities between diagrams, one at a time or in families."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, final

from catlearn._pickles import keep_former_names, picklable
from catlearn.diagram.builder import reorder_parameters
from catlearn.diagram.rewriting import Rewrite
from catlearn.diagram.terms import Diagram
from catlearn.diagram.unification import Values, Variables, substitute, symbols_in
from catlearn.drawing.chain import Chained
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    read_text,
    short_repr,
)

Relation = Literal["==", "<="]

SIGNS = {"==": "=", "<=": "≤"}


@picklable
@final
class Rule(Chained):
    """The equation ``lhs = rhs``, which rewrites from left to right. Only `prove` checks it.

    Both sides have the same parameters. They are paired by name if the names are the same, and
    otherwise by position. A symbol in the `args` of a box stands for any value.

    Args:
        name: What to call it in pictures, proofs and messages.
        lhs: The morphism to look for.
        rhs: The morphism to put in its place.
        relation: "<=" states an inequality of `Free`, which rewrites from left to right only.

    Raises:
        KindError: A side is not a morphism.
        CompositionError: The sides differ in category, inputs, outputs or parameters.
        InputError: `relation` has another value, or is "<=" outside `Free`.

    >>> from catlearn import Free, Ty
    >>> f = Free.box("f", Ty("X"), Ty("X"))
    >>> idempotent = Rule("idempotent", f >> f, f)
    >>> (f >> f >> f).rewrite(idempotent) == f >> f
    True
    """

    _relation: Relation = "=="
    _original: Rule | None = None  # of a rule that has been reversed
    _in_cell: Rule | None = None  # see `_applied_inside`
    _general: tuple[Rule, Values] | None = None  # of an instance, its rule and the values in it
    _fixed: Variables = frozenset()  # the symbols that stand only for themselves
    _modulo: tuple[Rule, ...] = ()  # the laws of its theory's commutative dots
    _is_structural = False  # whether it was made up for a step by the structure alone
    _theory = ""  # its name in a theory of the library's, unless the user named the generators

    def __init__(self, name: str, lhs: Any, rhs: Any, *, relation: Relation = "==") -> None:
        self._name = read_text(name, "The name of a rule, as in Rule(name, lhs, rhs),")
        check_parallel(lhs, rhs, f"The rule {name!r}")
        self._lhs, self._rhs = lhs, _align_parameters(lhs, rhs, name)
        self._relation = read_relation(relation)
        if relation != "==" and lhs._has_meaning:
            raise InputError(
                f"The rule {name!r} is an inequality, and a {type(lhs).__name__} need not keep the "
                "order of its inputs. Inequalities rewrite in Free only."
            )

    @staticmethod
    def for_each_box(
        name: str, build: Callable[[Any], Any], *, relation: Relation = "=="
    ) -> RuleFamily:
        """Return a family with a rule for every box, which goes wherever a rule does.

        Args:
            name: What to call each of the rules.
            build: Takes a box of the claim or of another rule, with any parameters as inputs, and
                returns ``(lhs, rhs)``, or None to leave that box out. It is not given `Free`'s
                copies, sums, spiders, cups and caps.
            relation: "==" or "<=".

        >>> from catlearn import Free, Ty
        >>> X = Ty("X")
        >>> f, g = Free.box("f", X, X), Free.box("g", X, X)
        >>> (f >> f >> g >> g).simplify(Rule.for_each_box("once", lambda b: (b >> b, b))) == f >> g
        True
        """
        return RuleFamily(name, build, "box", relation)

    @staticmethod
    def for_each_wire(
        name: str, build: Callable[[Any], Any], *, relation: Relation = "=="
    ) -> RuleFamily:
        """Return a family with a rule for every wire, which goes wherever a rule does.

        Args:
            name: What to call each of the rules.
            build: Takes an object of one wire of the claim or of another rule, and returns
                ``(lhs, rhs)``, or None to leave that wire out.
            relation: "==" or "<=".
        """
        return RuleFamily(name, build, "wire", relation)

    @property
    def relation(self) -> Relation:
        """Whether it says that the sides are equal, "==", or that the left is less, "<="."""
        return self._relation

    @property
    def name(self) -> str:
        """The name, which a picture writes over the equals sign."""
        return self._name

    @property
    def lhs(self) -> Any:
        """The left side, which a rewrite looks for."""
        return self._lhs

    @property
    def rhs(self) -> Any:
        """The right side, which a rewrite puts in. Its parameters are in the left side's order."""
        return self._rhs

    def reverse(self) -> Rule:
        """Return the same equation, as a rule that rewrites from right to left.

        Raises:
            InputError: It is an inequality.
        """
        _check_is_equation(self.name, self.relation)
        return self._turn()

    def _turn(self) -> Rule:
        """Return the rule with its sides exchanged. A search from the right side needs any so."""
        if self._original is not None:
            return self._original
        rule = Rule(self.name, self.rhs, self.lhs, relation=self.relation)
        rule._original, rule._fixed, rule._modulo = self, self._fixed, self._modulo
        return rule

    @property
    def _symbols(self) -> Variables:
        if self.lhs._has_meaning:
            return frozenset()
        return symbols_in(self.lhs._wiring) | symbols_in(self.rhs._wiring)

    @property
    def _variables(self) -> Variables:
        """The symbols that stand for any value."""
        return self._symbols - self._fixed

    def _at(self, values: Values) -> Rule | None:
        """Return the instance with these values for the variables, or None if it has no meaning."""
        if not values:
            return self
        if self._original is not None:
            instance = self._original._at(values)
            return instance and instance._turn()
        lhs, rhs = substitute(self.lhs._wiring, values), substitute(self.rhs._wiring, values)
        if lhs is None or rhs is None:
            return None
        make = self.lhs._from_wiring
        rule = Rule(self.name, make(lhs), make(rhs), relation=self.relation)
        rule._general, rule._fixed = (self, values), rule._symbols
        return rule

    @property
    def _stated(self) -> Rule:
        """The rule as the user gave it, of which this one may be a reverse or an instance."""
        forwards = self._original or self
        return forwards._general[0] if forwards._general else forwards

    @property
    def _applied_inside(self) -> Rule | None:
        """The rule that rewrote the cell, if this one is from a match in a loop, or None."""
        inner = (self._original or self)._in_cell
        if inner is not None and self._original is not None:
            return inner.reverse()
        return inner

    @property
    def _rewrite(self) -> Rewrite:
        return Rewrite(self.name, self.lhs._wiring, self.rhs._wiring, self._variables)

    @property
    def _title(self) -> str:
        return repr(self.name) if self._original is None else f"{self.name!r} reversed"

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        return [self.lhs, self.rhs], [self.name]

    def _signs(self) -> Sequence[str]:
        return [SIGNS[self.relation]]

    def _identity(self) -> tuple[Any, ...]:
        return self.name, self.relation, self._fixed, self.lhs, self.rhs

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rule):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Rule {self._title}: {self.lhs!r} {SIGNS[self.relation]} {self.rhs!r}>"


@picklable
@final
@dataclass(frozen=True, repr=False)
class RuleFamily:
    """A rule for each box or each wire. Make one with `Rule.for_each_box` or `Rule.for_each_wire`.

    Attributes:
        name: What each of its rules is called.
        build: Returns the two sides for one box or wire, or None.
        over: What `build` is given. A "map" is a box, or one of `Free`'s sums and zeros.
        relation: "==" or "<=".
    """

    name: str
    build: Callable[[Any], Any]
    over: Literal["box", "map", "wire"]
    relation: Relation = "=="
    _is_reversed: bool = False

    def __post_init__(self) -> None:
        read_text(self.name, "The name of a family of rules")
        read_relation(self.relation)
        if isinstance(self.build, Diagram) or not callable(self.build):
            raise KindError(
                f"A family of rules takes a function that returns (lhs, rhs) or None, not "
                f"{short_repr(self.build)}."
            )

    def reverse(self) -> RuleFamily:
        """Return the same equations, as rules that rewrite from right to left.

        Raises:
            InputError: They are inequalities.
        """
        _check_is_equation(self.name, self.relation)
        return replace(self, _is_reversed=not self._is_reversed)

    def at(self, part: Any) -> Rule | None:
        """Return the rule for one box or wire, or None if the family has none for it.

        Args:
            part: A morphism of one box, or an object of one wire.

        Raises:
            KindError: `build` returns something other than two morphisms or None.
        """
        sides = self.build(part)
        if sides is None:
            return None
        if not isinstance(sides, tuple | list) or len(sides) != 2:
            raise KindError(
                f"The family {self.name!r} must return (lhs, rhs) or None, and for {part!r} it "
                f"returns {short_repr(sides)}."
            )
        rule = Rule(self.name, *sides, relation=self.relation)
        if isinstance(part, Diagram):  # the rule is for this box, and not for other arguments
            rule._fixed = symbols_in(part._wiring)
        return rule.reverse() if self._is_reversed else rule

    def __repr__(self) -> str:
        return f"<Rule {self.name!r} for each {'wire' if self.over == 'wire' else 'box'}>"


def read_relation(relation: Any) -> Relation:
    """Return `relation`, which must be "==" or "<="."""
    if not isinstance(relation, str) or relation not in ("==", "<="):
        raise InputError(
            f'relation is "==" or "<=", not {short_repr(relation)}. For ≥, exchange the two sides.'
        )
    return "==" if relation == "==" else "<="


def _check_is_equation(name: str, relation: Relation) -> None:
    if relation != "==":
        raise InputError(
            f"The rule {name!r} is an inequality, so it rewrites from left to right only."
        )


def read_rules(given: object, what: str) -> list[Rule | RuleFamily]:
    """Return each rule or family of a rule, a theory, or a list or dict of those, once.

    `what` is the name of the caller, for the message if something else is among them.
    """
    rules: dict[int, Rule | RuleFamily] = {}
    for each in flatten(given):
        if not isinstance(each, Rule | RuleFamily):
            raise KindError(
                f"{what} takes rules or a theory, and {short_repr(each)} is neither. Write "
                "Rule(name, lhs, rhs), or derivation.to_rule(name)."
            )
        rules[id(each)] = each
    return list(rules.values())


def flatten(given: object, *unopened: type) -> Iterator[object]:
    """Yield what nested lists, dicts and theories hold. Text and `unopened` types stay whole."""
    pending = [given]
    while pending:
        each = pending.pop()
        if isinstance(each, Iterable) and not isinstance(each, (str, *unopened)):
            pending += reversed(list(each.values() if isinstance(each, Mapping) else each))
        else:
            yield each


def read_rule(f: Diagram, rule: object) -> Rule:
    """Return `rule`, refusing anything but a rule in the category of `f`."""
    if not isinstance(rule, Rule):
        raise KindError(f"Expected a Rule(name, lhs, rhs), not {short_repr(rule)}.")
    if type(rule.lhs) is not type(f):
        raise CompositionError(
            f"The rule {rule.name!r} is between morphisms of {type(rule.lhs).__name__}, and this "
            f"diagram is a {type(f).__name__}. Carry it over with a functor: "
            "Rule(name, F(rule.lhs), F(rule.rhs))."
        )
    return rule


def check_parallel(lhs: object, rhs: object, what: str) -> None:
    """Refuse two sides that differ in category, inputs or outputs. `what` opens the message."""
    if not isinstance(lhs, Diagram) or not isinstance(rhs, Diagram):
        stray = rhs if isinstance(lhs, Diagram) else lhs
        raise KindError(
            f"{what} is between two morphisms, and {short_repr(stray)} is not one. For an object "
            "x, write Free.id(x) or Para.id(x)."
        )
    if type(lhs) is not type(rhs):
        lhs._refuse_category(rhs, "equal")
    for end, left, right in (("inputs", lhs.dom, rhs.dom), ("outputs", lhs.cod, rhs.cod)):
        if left != right:
            raise CompositionError(
                f"{what} has the {end} {left} on the left and {right} on the right. Only morphisms "
                "with the same dom and cod can be equal."
            )


def _align_parameters(lhs: Diagram, rhs: Diagram, name: str) -> Diagram:
    """Return `rhs` with its parameters in the order of those of `lhs`, for the rule `name`."""
    left = list(zip(lhs.param_names, lhs._wiring.param_types, strict=True))
    right = list(zip(rhs.param_names, rhs._wiring.param_types, strict=True))
    if left != right and set(left) == set(right):
        return rhs._from_wiring(
            reorder_parameters(rhs._wiring, [right.index(each) for each in left])
        )
    if lhs.params != rhs.params:
        raise CompositionError(
            f"The rule {name!r} has the parameters {lhs.params} on the left and {rhs.params} on "
            "the right. They are matched as wires, so they must agree: use tie or reparam. To put "
            "in a part with other parameters, use f.replace."
        )
    return rhs


keep_former_names(__name__)
