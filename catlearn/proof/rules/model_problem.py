"""What a model must do to refute a claim: obey the rules and the laws, and break the claim."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple

from catlearn.categories.free import Free
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import reorder_parameters
from catlearn.diagram.expansions import Dot, expand_dot, with_legs
from catlearn.diagram.generators import Cap, Cup, Spider
from catlearn.diagram.objects import ty_of
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.wiring import Wiring
from catlearn.proof.kernel.rewrites import ByRules, may_meet_in

_MOST_PARAMETERS = 5  # whose every order is tried


class Model(NamedTuple):
    """A model in words and as data, with the inputs at which the two sides' values differ."""

    description: str
    boxes: dict[str, Any]  # by name, a weight, a table or a matrix
    inputs: tuple[int, ...]
    lhs: Any
    rhs: Any


class Law(NamedTuple):
    """An equation or an inequality between flat wirings without parameters.

    Their dots are all elementary, so a meaning for those few is one for the whole.
    """

    name: str
    lhs: Wiring
    rhs: Wiring
    relation: str = "=="

    @property
    def boxes(self) -> list[Box]:
        return list(dict.fromkeys(step.box for side in (self.lhs, self.rhs) for step in side.steps))


class Problem(NamedTuple):
    """The `rules` that must all hold, and the `claims` that must all fail.

    There is a claim for each order in which the two sides' parameters may be paired.
    """

    claims: list[Law]
    rules: list[Law]

    @property
    def sides(self) -> list[Wiring]:
        return [side for law in (*self.claims, *self.rules) for side in (law.lhs, law.rhs)]

    @property
    def boxes(self) -> list[Box]:
        return list(dict.fromkeys(step.box for side in self.sides for step in side.steps))

    @property
    def is_ordered(self) -> bool:
        """Whether there is an inequality, so that ``>>`` and ``@`` must keep a model's order."""
        return any(law.relation != "==" for law in (*self.claims, *self.rules))


def problem_of(subject: ByRules) -> Problem | None:
    """Return the problem of refuting a claim, or None if its parameters pair in no way or many."""
    claim = subject.claim
    lhs, rhs = claim.lhs._wiring, claim.rhs._wiring
    orders: Iterable[tuple[int, ...]]
    if claim.pairing is not None:
        orders = [claim.pairing]
    elif rhs.n_params - len(claim.pinned) > _MOST_PARAMETERS:
        return None
    else:
        orders = _orders_with(dict(claim.pinned), rhs.n_params)
    claims = [
        _make_law("the claim", lhs, reorder_parameters(rhs, order), subject.relation)
        for order in orders
        if tuple(rhs.types[k] for k in order) == lhs.param_types and may_meet_in(claim, order)
    ]
    rules = [
        _make_law(f"the rule {r.name!r}", r.lhs._wiring, r.rhs._wiring, r.relation)
        for r in subject.rules
    ]
    return Problem(claims, rules) if claims else None


def _orders_with(pinned: dict[int, int], count: int) -> Iterable[tuple[int, ...]]:
    """Yield the permutations of `count` positions that agree with `pinned`."""
    for others in map(iter, permutations(sorted(set(range(count)) - set(pinned.values())))):
        yield tuple(pinned[k] if k in pinned else next(others) for k in range(count))


def _make_law(name: str, lhs: Wiring, rhs: Wiring, relation: str = "==") -> Law:
    left, right = (map_boxes(side.flat.with_parameters(()), expand_dot) for side in (lhs, rhs))
    return Law(name, left, right, relation)


def laws_of(box: Box) -> tuple[Law, ...]:
    """Return the laws of the structure that `box` is part of. A generator has none."""
    if isinstance(box, Dot):
        return _laws_of_dots(with_legs(box, *((1, 2) if type(box) is Copy else (2, 1))))
    return _laws_of_bends(Cup(box.wire.base)) if isinstance(box, Cup | Cap) else ()


@lru_cache(maxsize=256)
def _laws_of_dots(member: Dot) -> tuple[Law, ...]:
    """Return the laws of a commutative monoid, of a comonoid, or of a special Frobenius algebra."""
    x = ty_of([member.wire])
    wire, swap = Free.id(x), Free.swap(x, x)

    def dot(m: int, n: int) -> Free:
        return Free._from_wiring(Wiring.of_box(with_legs(member, m, n)))

    sides = []
    if type(member) is not Copy:
        m, u = dot(2, 1), dot(0, 1)
        sides += [(u @ x >> m, wire), (swap >> m, m), (m @ x >> m, x @ m >> m)]
    if isinstance(member, Copy | Spider):
        d, e = dot(1, 2), dot(1, 0)
        sides += [(d >> e @ x, wire), (d >> swap, d), (d >> d @ x, d >> x @ d)]
    if type(member) is Spider:
        sides += [(d >> m, wire), (d @ x >> x @ m, m >> d)]
    name = f"the laws of {member.name} on {x}"
    return tuple(Law(name, lhs._wiring, rhs._wiring) for lhs, rhs in sides)


@lru_cache(maxsize=256)
def _laws_of_bends(cup: Cup) -> tuple[Law, ...]:
    x = ty_of([cup.wire])
    sides = [(y @ Free.cup(y) >> Free.cap(y) @ y, Free.id(y)) for y in (x, x.dual)]
    sides.append((Free.cup(x) >> Free.swap(x.dual, x), Free.cup(x.dual)))
    sides.append((Free.swap(x.dual, x) >> Free.cap(x), Free.cap(x.dual)))
    name = f"the laws of cups and caps on {x}"
    return tuple(Law(name, lhs._wiring, rhs._wiring) for lhs, rhs in sides)
