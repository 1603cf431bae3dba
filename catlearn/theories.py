"""Algebraic theories on an object, as generators of `Free` with their equations.

Multiplications and units are white dots, and comultiplications and counits black ones.

>>> X = Ty("X")
>>> theory = monoid(X)
>>> m, u = theory.boxes["multiply"], theory.boxes["unit"]
>>> (u @ X @ X >> X @ m >> m).simplify(theory) == m
True
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, final

from catlearn._pickles import picklable
from catlearn.categories.free import Free
from catlearn.categories.rule_sets import structure_of
from catlearn.categories.rules import Rule, RuleFamily
from catlearn.diagram.objects import UNIT, Ty, read_wires
from catlearn.drawing.equation import Equation
from catlearn.errors import InputError, read_text

__all__ = ["Theory", "bimonoid", "cartesian", "comonoid", "frobenius", "hopf", "markov", "monoid"]


@picklable
@final
@dataclass(frozen=True, eq=False, repr=False)
class Theory:
    """An algebraic theory: named generators, and named equations between diagrams of them.

    Iterating over a theory gives its rules, so it can be passed wherever a list of rules can, as in
    ``prove(f, g, using=theory)`` and ``f.simplify(theory)``.

    Args:
        name: What the theory is called.
        boxes: The generators, which are `Free` morphisms, by name.
        rules: The equations, which are `Rule` objects or families of them, by name.
    """

    name: str
    boxes: Mapping[str, Free]
    rules: Mapping[str, Any]

    def __iter__(self) -> Iterator[Rule | RuleFamily]:
        return iter(self.rules.values())

    def table(self) -> Equation:
        """Return an `Equation` of all the rules, with one for each family, as a notebook shows."""
        x = Ty("X")
        samples = {"wire": x, "box": Free.box("f", x, x), "map": Free.box("f", x, x)}
        rules = (
            each.at(samples[each.over]) if isinstance(each, RuleFamily) else each for each in self
        )
        return Equation(*filter(None, rules), symbol="")

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def __repr__(self) -> str:
        parts = filter(None, (", ".join(self.boxes), ", ".join(self.rules)))
        return f"<Theory {self.name}: {'; '.join(parts)}>"


def monoid(x: Ty, *, commutative: bool = False, name: str | None = None) -> Theory:
    """Return the theory of a monoid: an associative multiplication with a unit on both sides.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rule of commutativity.
        name: A word to put before the names of its boxes and rules, so that they are its own.

    Returns:
        A `Theory` with the boxes ``multiply: x @ x -> x`` and ``unit: Ty() -> x``.

    Raises:
        InputError: `x` has no wires.

    >>> monoid(Ty("X"))
    <Theory monoid: multiply, unit; associativity, left unit, right unit>
    """
    m, u = (
        _generator("multiply", name, x, 2, 1, "white"),
        _generator("unit", name, x, 0, 1, "white"),
    )
    rules = [
        Rule("associativity", m @ x >> m, x @ m >> m),
        Rule("left unit", u @ x >> m, Free.id(x)),
        Rule("right unit", x @ u >> m, Free.id(x)),
    ]
    if commutative:
        rules.append(Rule("commutativity", Free.swap(x, x) >> m, m))
    return _theory("monoid", name, [m, u], rules)


def comonoid(x: Ty, *, commutative: bool = False, name: str | None = None) -> Theory:
    """Return the theory of a comonoid, whose rules are the mirror images of a monoid's.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rule of cocommutativity.
        name: A word to put before the names of its boxes and rules, so that they are its own.

    Returns:
        A `Theory` with the boxes ``comultiply: x -> x @ x`` and ``counit: x -> Ty()``.

    Raises:
        InputError: `x` has no wires.
    """
    d, e = (
        _generator("comultiply", name, x, 1, 2, "black"),
        _generator("counit", name, x, 1, 0, "black"),
    )
    rules = [
        Rule("coassociativity", d >> d @ x, d >> x @ d),
        Rule("left counit", d >> e @ x, Free.id(x)),
        Rule("right counit", d >> x @ e, Free.id(x)),
    ]
    if commutative:
        rules.append(Rule("cocommutativity", d >> Free.swap(x, x), d))
    return _theory("comonoid", name, [d, e], rules)


def bimonoid(x: Ty, *, commutative: bool = False, name: str | None = None) -> Theory:
    """Return the theory of a bimonoid: a monoid and a comonoid, each of which preserves the other.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rules of commutativity and cocommutativity.
        name: A word to put before the names of its boxes and rules, so that they are its own.

    Returns:
        A `Theory` with the boxes multiply, unit, comultiply and counit. It has the rules of
        `monoid` and `comonoid`, and "bimonoid", "copy unit", "discard product" and "discard unit".

    Raises:
        InputError: `x` has no wires.
    """
    (m, u, d, e), rules = _monoid_and_comonoid(x, commutative, name)
    rules += [
        Rule("bimonoid", m >> d, d @ d >> x @ Free.swap(x, x) @ x >> m @ m),
        Rule("copy unit", u >> d, u @ u),
        Rule("discard product", m >> e, e @ e),
        Rule("discard unit", u >> e, Free.id(UNIT)),
    ]
    return _theory("bimonoid", name, [m, u, d, e], rules)


def hopf(x: Ty, *, commutative: bool = False, name: str | None = None) -> Theory:
    """Return the theory of a Hopf monoid: a bimonoid with an antipode, like a group's inverse.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rules of commutativity and cocommutativity.
        name: A word to put before the names of its boxes and rules, so that they are its own.

    Returns:
        A `Theory` with the boxes and rules of `bimonoid`, the box ``antipode: x -> x``, and the
        rules "left antipode" and "right antipode".

    Raises:
        InputError: `x` has no wires.
    """
    base = bimonoid(x, commutative=commutative, name=name)
    m, u, d, e = base.boxes.values()
    s = Free.box(_prefix(name) + "antipode", x, x)
    rules = [
        Rule("left antipode", d >> s @ x >> m, e >> u),
        Rule("right antipode", d >> x @ s >> m, e >> u),
    ]
    return _theory("hopf", name, [m, u, d, e, s], [*_rules_of(base), *rules])


def frobenius(x: Ty, *, commutative: bool = False, name: str | None = None) -> Theory:
    """Return the theory of a Frobenius algebra: a monoid and a comonoid whose two zigzags agree.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rules of commutativity and cocommutativity.
        name: A word to put before the names of its boxes and rules, so that they are its own.

    Returns:
        A `Theory` with the boxes multiply, unit, comultiply and counit. It has the rules of
        `monoid` and `comonoid`, and "frobenius", from which the other forms of that law follow.

    Raises:
        InputError: `x` has no wires.
    """
    (m, u, d, e), rules = _monoid_and_comonoid(x, commutative, name)
    rules.append(Rule("frobenius", d @ x >> x @ m, x @ d >> m @ x))
    return _theory("frobenius", name, [m, u, d, e], rules)


def markov() -> Theory:
    """Return the theory of a Markov category, in which every box commutes with `Free.discard`.

    A box may be random, so copying its result is not the same as running it twice.

    Returns:
        A `Theory` with no boxes of its own, and the family of rules "discard".

    >>> from catlearn import prove
    >>> X = Ty("X")
    >>> prove(Free.box("f", X, X) >> Free.discard(X), Free.discard(X), using=markov()).status
    'proved'
    """
    return Theory("markov", {}, {"discard": RuleFamily("discard", commute_with_discard, "map")})


def cartesian() -> Theory:
    """Return the theory of a cartesian category, where every box also commutes with `Free.copy`.

    Returns:
        A `Theory` with no boxes of its own, and the families of rules "discard" and "copy".
    """
    copy = RuleFamily("copy", commute_with_copy, "map")
    return Theory("cartesian", {}, {**markov().rules, "copy": copy})


def commute_with_discard(f: Free) -> tuple[Free, Free]:
    """Return the two sides of the law that `f` is total. Pickles name this function."""
    return f >> f.discard(f.cod), f.discard(f.dom)


def commute_with_copy(f: Free) -> tuple[Free, Free]:
    """Return the two sides of the law that `f` is deterministic. Pickles name this function."""
    return f >> f.copy(f.cod), f.copy(f.dom) >> f @ f


def _monoid_and_comonoid(
    x: Ty, commutative: bool, name: str | None
) -> tuple[list[Free], list[Rule]]:
    """Return the four generators of a monoid and a comonoid on `x`, and the rules of both."""
    white, black = (make(x, commutative=commutative, name=name) for make in (monoid, comonoid))
    return [*white.boxes.values(), *black.boxes.values()], [*_rules_of(white), *_rules_of(black)]


def _rules_of(theory: Theory) -> list[Rule]:
    """Return the rules of a theory that has no families, without its name in theirs."""
    return [Rule(key, rule.lhs, rule.rhs) for key, rule in theory.rules.items()]


def _prefix(name: str | None) -> str:
    return "" if name is None else read_text(name, "The name of a theory") + " "


def _generator(
    key: str, name: str | None, x: Ty, inputs: int, outputs: int, dot: Literal["black", "white"]
) -> Free:
    """Return a box ``x ** inputs -> x ** outputs``, drawn as a dot if `x` is one wire."""
    if not read_wires(x, "The object of a theory", duals=True):
        raise InputError('A theory needs an object with a wire, such as Ty("X").')
    return Free.box(_prefix(name) + key, x**inputs, x**outputs, dot=dot if len(x) == 1 else None)


def _theory(kind: str, name: str | None, boxes: list[Free], rules: list[Rule]) -> Theory:
    """Return a theory whose rules, but for the laws of its commutative dots, match modulo those."""
    prefix = _prefix(name)
    named = {rule.name: Rule(prefix + rule.name, rule.lhs, rule.rhs) for rule in rules}
    _, laws = structure_of(list(named.values()), [], ordered=False)
    for key, rule in named.items():
        rule._modulo = () if rule in laws else laws
        rule._theory = key if name is None else ""
    keyed = {box.name.removeprefix(prefix): box for box in boxes}
    return Theory(prefix + kind, keyed, named)
