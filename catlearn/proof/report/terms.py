"""Terms as a reader would write them, with shared parts named and long ones folded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import final

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.notation.layers import Layers, Role
from catlearn.notation.matrices import tidy
from catlearn.notation.printers import to_text
from catlearn.primitives.arbitrary import ArbitraryReverse
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula, fill_for_display, used_slots
from catlearn.primitives.linear import Contract
from catlearn.primitives.scalar.functions import stabilise
from catlearn.primitives.scalar.symbols import Applied, call, slot
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.report.names import Naming

_LONG, _LONG_IF_SHARED = 14, 3  # symbols and operations, past which an expression gets a name
_MOST_OPERANDS = 6
_MOST_DEFINITIONS = 60
_MOST_BITS = 300  # of a number that is written out
_DOTS = sp.Symbol("…")


@final
class TermWriter:
    """Writes `shown` in full, or by name if it is `mentioned`. Changes are named δ, values z."""

    def __init__(
        self,
        naming: Naming,
        reading: Reading,
        shown: Sequence[Term],
        mentioned: Sequence[Term] = (),
        *,
        inline: bool = False,
    ) -> None:
        """With `inline` nothing is named, not even an error's maps."""
        self._naming, self._reading = naming, reading
        self._error_maps = {} if inline else reading.error_maps
        bare, taken = self.bare, naming.names.taken
        params, inputs, targets, _ = naming.names
        groups: dict[Role, Sequence[str]] = {"weight": params, "input": inputs, "target": targets}
        kinds = [role for role, names in groups.items() for _ in names]
        sources = zip(reading.sources, kinds, strict=True)
        roles = {term: kind for array, kind in sources for term in array.flat}
        roots = [*map(bare, shown), *map(bare, mentioned)]
        terms = subterms(roots, self._parts)
        uses = Counter(part for term in terms for part in self._parts(term))
        sizes: dict[Term, int] = {}
        long, layers = set(), Layers[Term]()
        for term in terms:
            parts = self._parts(term)
            sizes[term] = 1 + sum(1 if part in long else sizes[part] for part in parts)
            if not inline and sizes[term] > (_LONG_IF_SHARED if uses[term] > 1 else _LONG):
                long.add(term)
            is_product = term.op == "box" and type(term.label.box) is Contract
            layers.add(term, roles.get(term, "product" if is_product else "other"), parts)

        def named_in(parts: Sequence[Term]) -> list[Term]:
            inline = subterms(parts, lambda term: () if term in long else self._parts(term))
            return [term for term in reversed(inline) if term in long]

        starts = [part for term in shown for part in self._parts(bare(term))]
        needed = dict.fromkeys(named_in([*starts, *map(bare, mentioned)]))
        self._defined: list[Term] = []
        queue = list(needed)
        for term in queue:
            if len(self._defined) < _MOST_DEFINITIONS:
                self._defined.append(term)
                queue += [part for part in named_in(self._parts(term)) if part not in needed]
                needed.update(dict.fromkeys(queue[len(needed) :]))
        self.folded = len(needed) - len(self._defined)
        names = layers.names([term for term in terms if term in needed], taken)
        self._names = {term: sp.Symbol(name, real=True) for term, name in names.items()}
        self.has_reverse = False  # whether an arbitrary box's derivative has been written
        self.errors: dict[tuple[int, Direction], None] = {}  # the maps that have been written
        self.length = sum(sizes[root] for root in roots)

    def definitions(self) -> list[tuple[sp.Symbol, sp.Expr]]:
        ordered = sorted(self._defined, key=lambda term: term.index)
        return [(self._names[term], self.in_full(term)) for term in ordered]

    def error_map(self, error: int, direction: Direction, *args: sp.Expr) -> sp.Expr:
        """A map of an error that has been written. The second such error has a prime, and so on."""
        errors = list(dict.fromkeys(each for each, _ in self.errors))
        return error_map(direction, *args, primes=errors.index(error))

    def bare(self, term: Term) -> Term:
        """`term` without the conditions that say nothing of how it is written."""
        while term.op == "provided" and term not in self._error_maps and not self._origin(term):
            term = term.args[0]
        return term

    def briefly(self, term: Term) -> sp.Expr:
        term = self.bare(term)
        return self._names[term] if term in self._names else self.in_full(term)

    def in_full(self, term: Term) -> sp.Expr:
        term = self.bare(term)
        args = list(map(self.briefly, self._parts(term)))
        try:
            return tidy(self._applied(term, args))
        except (TypeError, ValueError, KeyError):  # sympy cannot compare 1/0, log(−x²) or cases
            return self._applied(term, [sp.Symbol(to_text(arg), real=True) for arg in args])

    def _applied(self, term: Term, args: list[sp.Expr]) -> sp.Expr:
        if term in self._error_maps:
            self.errors[which := self._error_maps[term][:2]] = None
            return self.error_map(*which, *args)
        if origin := self._origin(term):
            return self._as_written(term, *origin[:2], args)
        folded = [_DOTS] if len(args) < len(term.args) else []
        match term.op:
            case "number":
                return readable(sp.Rational(term.label))
            case "variable":
                return sp.Symbol(self._naming.variable(term.label), real=True)
            case "add":
                return sp.Add(*args, *folded)
            case "multiply":
                return sp.Mul(*args, *folded)
            case "power":
                return sp.Pow(_inert(args[0]), sp.Rational(term.label))
            case "function":
                return getattr(sp, term.label)(*args, evaluate=False) if args else sp.pi
            case "switch":
                return _switch(*args)
            case "call":
                return Applied(term.label, *args, *folded)
            case "box" if len(args) == len(term.label.box.sources):
                return term.label.box.notation(*args)[term.label.output]
            case "box":
                return call(term.label.box.name, *args, *folded)
            case "tensor":
                return call(f"R[{term.label.name}]" if term.label.legs else term.label.name, *args)
        return term.label.xreplace({slot(k): _inert(arg) for k, arg in enumerate(args)})

    def _as_written(self, term: Term, box: Box, k: int, args: list[sp.Expr]) -> sp.Expr:
        self.has_reverse |= type(box) is ArbitraryReverse
        if type(box) is not Formula:
            return as_primitive(box).notation(*args)[k]
        expr = box.exprs[k]
        is_risky = any(not p.exp.is_Rational or abs(p.exp) > 99 for p in expr.atoms(sp.Pow))
        if is_risky or not expr.is_polynomial():  # sympy would work out 9**9**9, or compare 1/0
            args = list(map(_inert, args))
        values = dict(zip(map(slot, used_slots(expr)), args, strict=True))
        if term.wide:
            slots = (values.get(slot(j), _DOTS) for j in range(len(box.sources)))
            return readable(box.notation(*slots)[k])
        return readable(fill_for_display(stabilise(expr), values))

    def _origin(self, term: Term) -> tuple[Box, int, list[Term]] | None:
        """The box that a term came from, and what it read, unless that is infinite or newer."""
        if term not in self._reading.origins:
            return None
        box, k, values = self._reading.origins[term]
        used = [values[j] for j in used_slots(box.exprs[k])] if type(box) is Formula else values
        sources = [value for value in used if isinstance(value, Term) and value.index < term.index]
        is_constant = term.op == "provided" and term.args[0].op == "variable"
        return (box, k, sources) if len(sources) == len(used) and not is_constant else None

    def _parts(self, term: Term) -> list[Term]:
        if term in self._error_maps:
            return list(map(self.bare, self._error_maps[term].args))
        if origin := self._origin(term):
            return list(map(self.bare, origin[2]))
        may_fold = term.op in ("add", "multiply", "call", "box") and len(term.args) > _MOST_OPERANDS
        return list(map(self.bare, term.args[: _MOST_OPERANDS - 2] if may_fold else term.args))


def readable(expr: sp.Expr) -> sp.Expr:
    """`expr` with each very long number as a name that gives its first digits."""
    long = (n for n in expr.atoms(sp.Rational) if max(abs(n.p), n.q).bit_length() > _MOST_BITS)
    return expr.xreplace({n: sp.Symbol(f"≈{n.evalf(15)}", real=True) for n in long})


def error_map(direction: Direction, *args: sp.Expr, primes: int = 0) -> sp.Expr:
    """∂e/∂x(x, y) or f(x, g), as the paper writes them."""
    marks = "'" * primes
    return call(f"f{marks}" if direction == "inverse" else f"e{marks}_x", *args, key="error")


def _switch(a: sp.Expr, b: sp.Expr, less: sp.Expr, equal: sp.Expr, greater: sp.Expr) -> sp.Expr:
    if (b, less, equal, greater) == (0, -1, 0, 1):
        return sp.sign(a, evaluate=False)
    if equal == less:
        pieces = [(greater, sp.Gt(a, b, evaluate=False))]
    elif equal == greater:
        pieces = [(greater, sp.Ge(a, b, evaluate=False))]
    else:
        pieces = [(greater, sp.Gt(a, b, evaluate=False)), (equal, sp.Eq(a, b, evaluate=False))]
    return sp.Piecewise(*pieces, (less, True), evaluate=False)


def _inert(expr: sp.Expr) -> sp.Expr:
    """A number as a name, so that sympy does not work out a power of it."""
    return sp.Symbol(str(expr), real=True) if expr.is_Rational else expr
