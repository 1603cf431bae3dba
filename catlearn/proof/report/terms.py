"""Writing the kernel's terms as sympy formulas, with shared parts named and long ones folded."""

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
    """Writes terms of one reading. Long parts get names: δ for changes and z for values.

    Args:
        naming: The names of the sources.
        reading: The reading that the terms belong to.
        shown: The terms that will be written in full.
        mentioned: The terms that will be written by name, if they have one.
        inline: Name nothing, not even an error's maps.

    Attributes:
        folded: How many names go without a definition, because there are too many.
        length: The size of the shown and mentioned terms together, in symbols and operations.
    """

    def __init__(
        self,
        naming: Naming,
        reading: Reading,
        shown: Sequence[Term],
        mentioned: Sequence[Term] = (),
        *,
        inline: bool = False,
    ) -> None:
        self._naming, self._reading = naming, reading
        self._error_maps = {} if inline else reading.error_maps
        bare, taken = self.bare, naming.names.taken
        params, inputs, targets, _ = naming.names
        groups: dict[Role, Sequence[str]] = {"weight": params, "input": inputs, "target": targets}
        kinds = [role for role, names in groups.items() for _ in names]
        sources = zip(reading.sources, kinds, strict=True)
        roles = {term: kind for array, kind in sources for term in array.flat}
        roots = [*map(bare, shown), *map(bare, mentioned)]
        terms = subterms(roots, self._parts_of)
        uses = Counter(part for term in terms for part in self._parts_of(term))
        sizes: dict[Term, int] = {}
        long, layers = set(), Layers[Term]()
        for term in terms:
            parts = self._parts_of(term)
            sizes[term] = 1 + sum(1 if part in long else sizes[part] for part in parts)
            if not inline and sizes[term] > (_LONG_IF_SHARED if uses[term] > 1 else _LONG):
                long.add(term)
            is_product = term.op == "box" and type(term.label.box) is Contract
            layers.add(term, roles.get(term, "product" if is_product else "other"), parts)

        def named_in(parts: Sequence[Term]) -> list[Term]:
            inline = subterms(parts, lambda term: () if term in long else self._parts_of(term))
            return [term for term in reversed(inline) if term in long]

        starts = [part for term in shown for part in self._parts_of(bare(term))]
        needed = dict.fromkeys(named_in([*starts, *map(bare, mentioned)]))
        self._defined: list[Term] = []
        queue = list(needed)
        for term in queue:
            if len(self._defined) < _MOST_DEFINITIONS:
                self._defined.append(term)
                queue += [part for part in named_in(self._parts_of(term)) if part not in needed]
                needed.update(dict.fromkeys(queue[len(needed) :]))
        self.folded = len(needed) - len(self._defined)
        names = layers.names([term for term in terms if term in needed], taken)
        self._names = {term: sp.Symbol(name, real=True) for term, name in names.items()}
        self.has_reverse = False  # whether an arbitrary box's derivative has been written
        self.errors: dict[tuple[int, Direction], None] = {}  # the maps that have been written
        self.length = sum(sizes[root] for root in roots)

    def definitions(self) -> list[tuple[sp.Symbol, sp.Expr]]:
        """Return each name with its formula, the oldest term first."""
        ordered = sorted(self._defined, key=lambda term: term.index)
        return [(self._names[term], self.in_full(term)) for term in ordered]

    def error_map(self, error: int, direction: Direction, *args: sp.Expr) -> sp.Expr:
        """Return a call of an error's map that has been written. A second error gets a prime."""
        errors = list(dict.fromkeys(each for each, _ in self.errors))
        return error_map(direction, *args, primes=errors.index(error))

    def bare(self, term: Term) -> Term:
        """Return `term` without the conditions around it that do not affect how it is written."""
        while term.op == "provided" and term not in self._error_maps and not self._origin_of(term):
            term = term.args[0]
        return term

    def briefly(self, term: Term) -> sp.Expr:
        """Return the name of `term` if it has one, and otherwise its formula."""
        term = self.bare(term)
        return self._names[term] if term in self._names else self.in_full(term)

    def in_full(self, term: Term) -> sp.Expr:
        """Return the formula of `term`, in which its parts are written briefly."""
        term = self.bare(term)
        args = list(map(self.briefly, self._parts_of(term)))
        try:
            return tidy(self._write_root(term, args))
        except (TypeError, ValueError, KeyError):  # sympy cannot compare 1/0, log(−x²) or cases
            return self._write_root(term, [sp.Symbol(to_text(arg), real=True) for arg in args])

    def _write_root(self, term: Term, args: list[sp.Expr]) -> sp.Expr:
        """Return the operation at the root of `term`, applied to `args`, its written parts."""
        if term in self._error_maps:
            self.errors[which := self._error_maps[term][:2]] = None
            return self.error_map(*which, *args)
        if origin := self._origin_of(term):
            return self._write_as_box(term, *origin[:2], args)
        folded = [_DOTS] if len(args) < len(term.args) else []
        match term.op:
            case "number":
                return abbreviate_numbers(sp.Rational(term.label))
            case "variable":
                return sp.Symbol(self._naming.variable(term.label), real=True)
            case "add":
                return sp.Add(*args, *folded)
            case "multiply":
                return sp.Mul(*args, *folded)
            case "power":
                return sp.Pow(_freeze_number(args[0]), sp.Rational(term.label))
            case "function":
                return getattr(sp, term.label)(*args, evaluate=False) if args else sp.pi
            case "switch":
                return _write_switch(*args)
            case "call":
                return Applied(term.label, *args, *folded)
            case "box" if len(args) == len(term.label.box.sources):
                return term.label.box.notation(*args)[term.label.output]
            case "box":
                return call(term.label.box.name, *args, *folded)
            case "tensor":
                return call(f"R[{term.label.name}]" if term.label.legs else term.label.name, *args)
        return term.label.xreplace({slot(k): _freeze_number(arg) for k, arg in enumerate(args)})

    def _write_as_box(self, term: Term, box: Box, k: int, args: list[sp.Expr]) -> sp.Expr:
        """Return output `k` of the box that made `term`, in that box's own notation."""
        self.has_reverse |= type(box) is ArbitraryReverse
        if type(box) is not Formula:
            return as_primitive(box).notation(*args)[k]
        expr = box.exprs[k]
        is_risky = any(not p.exp.is_Rational or abs(p.exp) > 99 for p in expr.atoms(sp.Pow))
        if is_risky or not expr.is_polynomial():  # sympy would work out 9**9**9, or compare 1/0
            args = list(map(_freeze_number, args))
        values = dict(zip(map(slot, used_slots(expr)), args, strict=True))
        if term.wide:
            slots = (values.get(slot(j), _DOTS) for j in range(len(box.sources)))
            return abbreviate_numbers(box.notation(*slots)[k])
        return abbreviate_numbers(fill_for_display(stabilise(expr), values))

    def _origin_of(self, term: Term) -> tuple[Box, int, list[Term]] | None:
        """Return the box that made `term`, which output it is, and the terms that the box read.

        Return None if that is not known, or if the box read something infinite or newer than
        `term`.
        """
        if term not in self._reading.origins:
            return None
        box, k, values = self._reading.origins[term]
        used = [values[j] for j in used_slots(box.exprs[k])] if type(box) is Formula else values
        sources = [value for value in used if isinstance(value, Term) and value.index < term.index]
        is_constant = term.op == "provided" and term.args[0].op == "variable"
        return (box, k, sources) if len(sources) == len(used) and not is_constant else None

    def _parts_of(self, term: Term) -> list[Term]:
        """Return the terms that appear in the formula of `term`. Of many, only the first few do."""
        if term in self._error_maps:
            return list(map(self.bare, self._error_maps[term].args))
        if origin := self._origin_of(term):
            return list(map(self.bare, origin[2]))
        may_fold = term.op in ("add", "multiply", "call", "box") and len(term.args) > _MOST_OPERANDS
        return list(map(self.bare, term.args[: _MOST_OPERANDS - 2] if may_fold else term.args))


def abbreviate_numbers(expr: sp.Expr) -> sp.Expr:
    """Return `expr` with each very long number as a symbol that gives its first digits."""
    long = (n for n in expr.atoms(sp.Rational) if max(abs(n.p), n.q).bit_length() > _MOST_BITS)
    return expr.xreplace({n: sp.Symbol(f"≈{n.evalf(15)}", real=True) for n in long})


def error_map(direction: Direction, *args: sp.Expr, primes: int = 0) -> sp.Expr:
    """Return the call e_x(x, y) for ∂e/∂x, or f(x, g) for its inverse, with `primes` primes."""
    marks = "'" * primes
    return call(f"f{marks}" if direction == "inverse" else f"e{marks}_x", *args, key="error")


def _write_switch(
    a: sp.Expr, b: sp.Expr, less: sp.Expr, equal: sp.Expr, greater: sp.Expr
) -> sp.Expr:
    """Return the formula that is `less`, `equal` or `greater` as `a` compares with `b`."""
    if (b, less, equal, greater) == (0, -1, 0, 1):
        return sp.sign(a, evaluate=False)
    if equal == less:
        pieces = [(greater, sp.Gt(a, b, evaluate=False))]
    elif equal == greater:
        pieces = [(greater, sp.Ge(a, b, evaluate=False))]
    else:
        pieces = [(greater, sp.Gt(a, b, evaluate=False)), (equal, sp.Eq(a, b, evaluate=False))]
    return sp.Piecewise(*pieces, (less, True), evaluate=False)


def _freeze_number(expr: sp.Expr) -> sp.Expr:
    """Return a number as a symbol, so that sympy does not work out a power of it."""
    return sp.Symbol(str(expr), real=True) if expr.is_Rational else expr
