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
from typing import Literal, final

from catlearn._pickles import picklable
from catlearn.categories.free import Free
from catlearn.categories.rules import Rule
from catlearn.diagram.objects import UNIT, Ty, read_wires
from catlearn.drawing.equation import Equation
from catlearn.errors import InputError

__all__ = ["Theory", "bimonoid", "comonoid", "frobenius", "hopf", "monoid"]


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
        rules: The equations, which are `Rule` objects, by name.
    """

    name: str
    boxes: Mapping[str, Free]
    rules: Mapping[str, Rule]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules.values())

    def table(self) -> Equation:
        """Return an `Equation` that draws all the rules in one picture, as a notebook does."""
        return Equation(*self, symbol="")

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def __repr__(self) -> str:
        return f"<Theory {self.name}: {', '.join(self.boxes)}; {', '.join(self.rules)}>"


def monoid(x: Ty, *, commutative: bool = False) -> Theory:
    """Return the theory of a monoid: an associative multiplication with a unit on both sides.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rule of commutativity.

    Returns:
        A `Theory` with the boxes ``multiply: x @ x -> x`` and ``unit: Ty() -> x``.

    Raises:
        InputError: `x` has no wires.

    >>> monoid(Ty("X"))
    <Theory monoid: multiply, unit; associativity, left unit, right unit>
    """
    m, u = _generator("multiply", x, 2, 1, "white"), _generator("unit", x, 0, 1, "white")
    rules = [
        Rule("associativity", m @ x >> m, x @ m >> m),
        Rule("left unit", u @ x >> m, Free.id(x)),
        Rule("right unit", x @ u >> m, Free.id(x)),
    ]
    if commutative:
        rules.append(Rule("commutativity", Free.swap(x, x) >> m, m))
    return _theory("monoid", [m, u], rules)


def comonoid(x: Ty, *, commutative: bool = False) -> Theory:
    """Return the theory of a comonoid, whose rules are the mirror images of a monoid's.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rule of cocommutativity.

    Returns:
        A `Theory` with the boxes ``comultiply: x -> x @ x`` and ``counit: x -> Ty()``.

    Raises:
        InputError: `x` has no wires.
    """
    d, e = _generator("comultiply", x, 1, 2, "black"), _generator("counit", x, 1, 0, "black")
    rules = [
        Rule("coassociativity", d >> d @ x, d >> x @ d),
        Rule("left counit", d >> e @ x, Free.id(x)),
        Rule("right counit", d >> x @ e, Free.id(x)),
    ]
    if commutative:
        rules.append(Rule("cocommutativity", d >> Free.swap(x, x), d))
    return _theory("comonoid", [d, e], rules)


def bimonoid(x: Ty, *, commutative: bool = False) -> Theory:
    """Return the theory of a bimonoid: a monoid and a comonoid, each of which preserves the other.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rules of commutativity and cocommutativity.

    Returns:
        A `Theory` with the boxes multiply, unit, comultiply and counit. It has the rules of
        `monoid` and `comonoid`, and "bimonoid", "copy unit", "discard product" and "discard unit".

    Raises:
        InputError: `x` has no wires.
    """
    (m, u, d, e), rules = _monoid_and_comonoid(x, commutative)
    rules += [
        Rule("bimonoid", m >> d, d @ d >> x @ Free.swap(x, x) @ x >> m @ m),
        Rule("copy unit", u >> d, u @ u),
        Rule("discard product", m >> e, e @ e),
        Rule("discard unit", u >> e, Free.id(UNIT)),
    ]
    return _theory("bimonoid", [m, u, d, e], rules)


def hopf(x: Ty, *, commutative: bool = False) -> Theory:
    """Return the theory of a Hopf monoid: a bimonoid with an antipode, like a group's inverse.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rules of commutativity and cocommutativity.

    Returns:
        A `Theory` with the boxes and rules of `bimonoid`, the box ``antipode: x -> x``, and the
        rules "left antipode" and "right antipode".

    Raises:
        InputError: `x` has no wires.
    """
    base = bimonoid(x, commutative=commutative)
    m, u, d, e = base.boxes.values()
    s = Free.box("antipode", x, x)
    rules = [
        Rule("left antipode", d >> s @ x >> m, e >> u),
        Rule("right antipode", d >> x @ s >> m, e >> u),
    ]
    return _theory("hopf", [m, u, d, e, s], [*base, *rules])


def frobenius(x: Ty, *, commutative: bool = False) -> Theory:
    """Return the theory of a Frobenius algebra: a monoid and a comonoid whose two zigzags agree.

    Args:
        x: The object that the generators act on, such as ``Ty("X")``.
        commutative: Whether to add the rules of commutativity and cocommutativity.

    Returns:
        A `Theory` with the boxes multiply, unit, comultiply and counit. It has the rules of
        `monoid` and `comonoid`, and "frobenius", from which the other forms of that law follow.

    Raises:
        InputError: `x` has no wires.
    """
    (m, u, d, e), rules = _monoid_and_comonoid(x, commutative)
    rules.append(Rule("frobenius", d @ x >> x @ m, x @ d >> m @ x))
    return _theory("frobenius", [m, u, d, e], rules)


def _monoid_and_comonoid(x: Ty, commutative: bool) -> tuple[list[Free], list[Rule]]:
    """Return the four generators of a monoid and a comonoid on `x`, and the rules of both."""
    white, black = monoid(x, commutative=commutative), comonoid(x, commutative=commutative)
    return [*white.boxes.values(), *black.boxes.values()], [*white, *black]


def _generator(name: str, x: Ty, inputs: int, outputs: int, dot: Literal["black", "white"]) -> Free:
    """Return a box ``x ** inputs -> x ** outputs``, drawn as a dot if `x` is one wire."""
    if not read_wires(x, "The object of a theory"):
        raise InputError('A theory needs an object with a wire, such as Ty("X").')
    return Free.box(name, x**inputs, x**outputs, dot=dot if len(x) == 1 else None)


def _theory(name: str, boxes: list[Free], rules: list[Rule]) -> Theory:
    return Theory(name, {box.name: box for box in boxes}, {rule.name: rule for rule in rules})
