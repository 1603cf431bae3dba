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
    """Generators and rules, by name. It goes wherever a list of rules does."""

    name: str
    boxes: Mapping[str, Free]
    rules: Mapping[str, Rule]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules.values())

    def table(self) -> Equation:
        """Its rules as one picture, which a notebook shows."""
        return Equation(*self, symbol="")

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def __repr__(self) -> str:
        return f"<Theory {self.name}: {', '.join(self.boxes)}; {', '.join(self.rules)}>"


def monoid(x: Ty, *, commutative: bool = False) -> Theory:
    """`multiply` is associative, and `unit` is its unit on both sides."""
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
    """`comultiply` and `counit` obey the mirror images of a monoid's laws."""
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
    """A monoid and a comonoid, each of which preserves the other."""
    (m, u, d, e), rules = _monoid_and_comonoid(x, commutative)
    rules += [
        Rule("bimonoid", m >> d, d @ d >> x @ Free.swap(x, x) @ x >> m @ m),
        Rule("copy unit", u >> d, u @ u),
        Rule("discard product", m >> e, e @ e),
        Rule("discard unit", u >> e, Free.id(UNIT)),
    ]
    return _theory("bimonoid", [m, u, d, e], rules)


def hopf(x: Ty, *, commutative: bool = False) -> Theory:
    """A bimonoid with an `antipode`, which is to it what the inverse is to a group."""
    base = bimonoid(x, commutative=commutative)
    m, u, d, e = base.boxes.values()
    s = Free.box("antipode", x, x)
    rules = [
        Rule("left antipode", d >> s @ x >> m, e >> u),
        Rule("right antipode", d >> x @ s >> m, e >> u),
    ]
    return _theory("hopf", [m, u, d, e, s], [*base, *rules])


def frobenius(x: Ty, *, commutative: bool = False) -> Theory:
    """A monoid and a comonoid whose two zigzags are equal. The law's other forms follow."""
    (m, u, d, e), rules = _monoid_and_comonoid(x, commutative)
    rules.append(Rule("frobenius", d @ x >> x @ m, x @ d >> m @ x))
    return _theory("frobenius", [m, u, d, e], rules)


def _monoid_and_comonoid(x: Ty, commutative: bool) -> tuple[list[Free], list[Rule]]:
    white, black = monoid(x, commutative=commutative), comonoid(x, commutative=commutative)
    return [*white.boxes.values(), *black.boxes.values()], [*white, *black]


def _generator(name: str, x: Ty, inputs: int, outputs: int, dot: Literal["black", "white"]) -> Free:
    if not read_wires(x, "The object of a theory"):
        raise InputError('A theory needs an object with a wire, such as Ty("X").')
    return Free.box(name, x**inputs, x**outputs, dot=dot if len(x) == 1 else None)


def _theory(name: str, boxes: list[Free], rules: list[Rule]) -> Theory:
    return Theory(name, {box.name: box for box in boxes}, {rule.name: rule for rule in rules})
