"""The scalar primitive: sympy formulas, applied entry by entry with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, final

import sympy as sp

from catlearn._pickles import released_tag
from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import Count, Role
from catlearn.diagram.dims import Dim, broadcast_shapes
from catlearn.diagram.objects import SCALAR, Wire, Wires
from catlearn.errors import InputError, LimitError
from catlearn.notation.matrices import Entrywise
from catlearn.notation.printers import to_text
from catlearn.primitives.base import Changes, Emitter, Primitive, aligned
from catlearn.primitives.scalar.discrete import Discrete, Mod, with_safe_remainders
from catlearn.primitives.scalar.expression import (
    AsWritten,
    Expression,
    from_sympy,
    numpy_code,
    operation,
)
from catlearn.primitives.scalar.functions import differentiate_real, stabilise, to_plain_sympy
from catlearn.primitives.scalar.symbols import Slot, slot
from catlearn.primitives.tracer import Tracer

# The sympy assumptions, such as "positive", under which each argument was declared.
Assumption = Annotated[str, "assumption"]
Domains = tuple[tuple[Assumption, ...], ...]
InSlots = Annotated[sp.Expr, "in slots"]
# What the library made a box for. The prover goes by this, and never by a box's name.
Tag = Literal["", "norm", "derivative", "error gradient", "error inverse", "mode"]

PARITY = sp.Mod(slot(0), 2)
MAX_DIGITS = 100_000

_PARTIAL = (sp.Pow, sp.log, sp.asin, sp.acos, sp.acosh, sp.atanh, sp.tan, sp.gamma)


@final
class Formula(Primitive, kind="formula"):
    """One output for each of `exprs`, in which ``slot(k)`` stands for source k.

    On integer wires a formula that keeps integers whole gives integers, unless `real` is set.
    `exprs` are its meaning. Floats are computed as `written`, where that would round differently.
    """

    written: AsWritten | None = None

    def __init__(
        self,
        name: str,
        exprs: Sequence[InSlots],
        sources: Wires,
        n_params: Count = 0,
        domains: Domains = (),
        role: Role = "box",
        real: bool = False,
        port_names: tuple[str, ...] = (),
        *,
        tag: Tag = "",
        written: AsWritten | None = None,
    ) -> None:
        self.tag, self.written = tag, written
        self.port_names = port_names
        self.exprs = tuple(exprs)
        self.domains = domains if any(domains) else ()
        self.role = role
        spread = broadcast_wire(name, sources)
        if spread.is_whole and (real or not all(map(_whole, self.exprs))):
            spread = spread._replace(kind="real")
        super().__init__(name, sources, (spread,) * len(self.exprs), n_params)

    @property
    def definition(self) -> Hashable:
        return self.exprs, self.domains, self.tag

    @property
    def real(self) -> bool:
        return any(wire.kind == "real" for wire in self.targets)

    @property
    def takes_bits(self) -> bool:
        if self.exprs == (PARITY,) and self.real:
            return True
        return self.targets[0].kind == "bit" and all(map(_is_polynomial, self.exprs))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"tag": released_tag(state["name"], state["port_names"])} | state)

    def on(self, sources: Wires) -> Formula:
        """The same formulas on wires of other shapes."""
        return Formula(
            self.name,
            self.exprs,
            sources,
            0,
            self.domains,
            real=self.real,
            tag=self.tag,
            written=self.written,
        )

    def exact(self, *args: Array) -> list[Array]:
        def entry(expr: sp.Expr) -> Array:
            return map_entries(lambda _, *values: substitute(expr, values), sp.S.Zero, *args)

        return [entry(_plain(expr)) for expr in self.exprs_as_written]

    @property
    def exprs_as_written(self) -> tuple[sp.Expr, ...]:
        """`exprs`, but with 0·x and 0/x left uncancelled, since they may have no value."""
        if self.written is None or self.exprs != (0,) or not self.sources:
            return self.exprs
        if self.written.name == "multiply":
            return (sp.Mul(0, slot(0), evaluate=False),)
        is_quotient = self.written.name in ("divide", "floor_divide", "remainder", "fmod")
        if is_quotient and self.written.operands[0] == 0:
            return (sp.Mul(0, 1 / slot(0), evaluate=False),)
        return self.exprs

    @property
    def trees(self) -> list[Expression]:
        """How each output is computed. It may still have to be broadcast to the output's shape."""
        whole = any(wire.is_whole for wire in self.targets)
        return _trees(
            self.exprs, self.written, tuple(wire.is_whole for wire in self.sources), whole
        )

    def code(self, emit: Emitter, *args: str) -> list[str]:
        codes = []
        for expr, tree, target in zip(self.exprs, self.trees, self.targets, strict=True):
            code = numpy_code(tree, args, emit.dtype(target), emit.bind, emit.by_call)
            ports = range(len(args)) if self.written else used_slots(expr)
            used = [self.sources[k].shape for k in ports]
            if not used:
                code = f"np.full({target.shape}, {code}, {emit.dtype(target)})"
            elif broadcast_shapes(used) != target.shape:
                code = f"np.broadcast_to({code}, {target.shape})"
            codes.append(code)
        return codes

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        arriving = tuple(k for k, change in enumerate(changes) if change is not None)
        known = [*args, *results, *(change for change in changes if change is not None)]
        pulled: list[Tracer | None] = []
        for position, arg in enumerate(args):
            rule = _reverse_rule(self.exprs, len(args), arriving, position)
            if rule == 0 or arg.type.kind == "integer" or arg.type.kind != results[0].type.kind:
                pulled.append(None)
            else:
                if self.tag == "norm":  # whose slope at 0 is taken to be 0, as in PyTorch
                    rule = sp.Piecewise((0, slot(len(args)) <= 0), (rule, True))
                change = elementwise(f"R[{self.name}]", rule, known, self.domains, tag="derivative")
                pulled.append(change.sum_to(arg.type))
        return pulled

    @property
    def reached(self) -> Sequence[int]:
        """Not those that it only compares."""
        return _outside_conditions(self.exprs_as_written)

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        args = aligned(args, mapped, max(len(wire.shape) for wire in self.sources))
        return args[0].apply(self.on(tuple(arg.type for arg in args)), args)

    def notation(self, *args: sp.Expr) -> list[sp.Expr]:
        arrays = [slot(k) for k, wire in enumerate(self.sources) if wire.with_shape(()) != wire]

        def entrywise(product: sp.Expr) -> sp.Expr:
            factors = [f for f in product.args if f.has(*arrays) and not _is_divisor(f)]
            if len(factors) < 2:
                return product
            return sp.Mul(*(f for f in product.args if f not in factors), Entrywise(*factors))

        values = {slot(k): arg for k, arg in enumerate(args)}
        return [
            fill_for_display(_stable(expr).replace(lambda e: e.is_Mul, entrywise), values)
            for expr in self.exprs
        ]


def fill_for_display(expr: sp.Expr, values: dict[Any, sp.Expr]) -> sp.Expr:
    """`expr` with these values in its slots, for display.

    sympy tries to solve a condition that has cases inside it, and may never finish. So a value with
    cases goes into a condition as text.
    """
    tested = {
        s for cases in expr.atoms(sp.Piecewise) for _, when in cases.args for s in when.atoms(Slot)
    }
    inert = {
        s: sp.Symbol(to_text(values[s]), real=True) for s in tested if values[s].has(sp.Piecewise)
    }
    return with_safe_remainders(expr, values | inert)


@lru_cache(maxsize=4096)
def _outside_conditions(exprs: tuple[sp.Expr, ...]) -> list[int]:
    slots, pending = set(), list(exprs)
    while pending:
        if isinstance(part := pending.pop(), Slot):
            slots.add(part.position)
        elif isinstance(part, sp.Piecewise):
            pending += (value for value, _ in part.args)
        else:
            pending += part.args
    return sorted(slots)


def elementwise(
    name: str, expr: sp.Expr, args: Sequence[Tracer], domains: Domains = (), *, tag: Tag = ""
) -> Tracer:
    """Apply `expr` to those of `args` that it mentions. Its value has their joint shape."""
    if isinstance(expr, Slot):
        return args[expr.position]
    used = used_slots(expr) or [0]
    sources = tuple(args[k].type for k in used)
    kept = tuple(domains[k] if k < len(domains) else () for k in used)
    return _compact_formula(name, expr, tuple(used), sources, kept, tag)(*(args[k] for k in used))


@lru_cache(maxsize=4096)
def _compact_formula(
    name: str, expr: sp.Expr, used: tuple[int, ...], sources: Wires, domains: Domains, tag: Tag
) -> Formula:
    renumbered = expr.xreplace({slot(old): slot(new) for new, old in enumerate(used) if new != old})
    return Formula(name, [renumbered], sources, 0, domains, tag=tag)


def times(name: str, slope: Tracer, change: Tracer) -> Tracer:
    """The product in the reverse rule of the box `name`."""
    return elementwise(f"R[{name}]", slot(0) * slot(1), [slope, change], tag="derivative")


def apply_to_reals(
    name: str, expr: sp.Expr, value: Tracer, *others: Tracer, tag: Tag = ""
) -> Tracer:
    """`expr`, entry by entry. An integer has no gradient, so it stays as it is."""
    if value.type.kind == "integer":
        return value
    return elementwise(name, expr, [value, *others], tag=tag)


@lru_cache(maxsize=4096)
def used_slots(expr: sp.Expr) -> list[int]:
    return sorted(symbol.position for symbol in expr.atoms(Slot))


def broadcast_wire(name: str, wires: Wires) -> Wire:
    """The type that `wires` broadcast to."""
    distinct = set(wires)
    if len(distinct) < 2:
        return wires[0] if wires else SCALAR
    if all(wire.kind != "abstract" for wire in distinct):
        widest = next((wire for wire in wires if wire.kind == "real"), wires[0])
        if (shape := broadcast_shapes(wire.shape for wire in distinct)) is not None:
            return widest.with_shape(shape)
    raise InputError(
        f"{name} works entry by entry, and {' and '.join(map(repr, wires))} do not broadcast. "
        "Counting from the last axis, lengths must agree or be 1; for a matrix product use @."
    )


def substitute(expr: sp.Expr, values: Sequence[sp.Expr]) -> sp.Expr:
    """`expr` with ``values[k]`` for slot k. It is nan wherever it has no real value.

    sympy alone would go on through complex numbers and infinities, and give sqrt(-1)**2 a value.
    """
    if isinstance(expr, Slot):
        return values[expr.position]
    if not expr.args:
        return expr
    try:
        if isinstance(expr, sp.Piecewise):
            pieces = []
            for value, when in expr.args:
                pieces.append((substitute(value, values), substitute(when, values)))
                if pieces[-1][1] == sp.true:  # a later condition need have no value
                    break
            return sp.Piecewise(*pieces)
        args = [substitute(arg, values) for arg in expr.args]
        if any(arg is sp.nan for arg in args):  # to sympy, nan ** 0 is 1 and nan ≠ 0 is true
            raise ValueError
        if expr.is_Pow and args[0].is_Rational and args[1].is_Rational:
            check_digits(args[0], int(abs(args[1])))
        result = (Mod if isinstance(expr, sp.Mod) else expr.func)(*args)
    except LimitError:
        raise
    except (TypeError, ValueError, ZeroDivisionError):  # how sympy refuses to compare nan
        if not isinstance(expr, sp.Expr):
            raise
        return sp.nan
    is_partial = isinstance(expr, _PARTIAL) and not (
        expr.is_Pow and expr.exp.is_Integer and expr.exp > 0
    )
    return sp.nan if is_partial and result.is_real is False else result


def check_digits(number: sp.Rational, power: int = 1) -> None:
    """Refuse a fraction that, raised to `power`, is too long to work with."""
    if (max(abs(number.p), number.q).bit_length() - 1) * power * 3 > MAX_DIGITS * 10:
        raise LimitError(
            f"An exact value has grown past {MAX_DIGITS:,} digits. Pass floats to compute "
            "numerically."
        )


_plain = lru_cache(maxsize=4096)(to_plain_sympy)
_stable = lru_cache(maxsize=4096)(stabilise)


@lru_cache(maxsize=4096)
def _trees(
    exprs: tuple[sp.Expr, ...], written: AsWritten | None, integers: tuple[bool, ...], whole: bool
) -> list[Expression]:
    sources = [Expression("source", value=k) for k in range(len(integers))]
    if not whole:
        sources = [operation("real", x) if integers[x.value] else x for x in sources]
    if written is not None and not any(isinstance(x, sp.Expr) for x in written.operands):
        return [written.tree(sources, whole)]
    return [from_sympy(_stable(expr), sources, whole) for expr in exprs]


@lru_cache(maxsize=4096)
def _reverse_rule(
    exprs: tuple[sp.Expr, ...], n_args: int, arriving: tuple[int, ...], position: int
) -> sp.Expr:
    """The change of one argument, in slots for the arguments, the results and their changes."""
    stable = [_stable(expr) for expr in exprs]
    # tanh, exp and the like appear in their own derivatives, and are already computed.
    results = {e: slot(n_args + k) for k, e in enumerate(stable) if e.is_Function}
    changes = map(slot, range(n_args + len(exprs), n_args + len(exprs) + len(arriving)))
    slopes = (differentiate_real(stable[k], slot(position)).xreplace(results) for k in arriving)
    return sp.Add(
        *(each_slope * change for each_slope, change in zip(slopes, changes, strict=True))
    )


def _whole(expr: sp.Expr) -> bool:
    """Whether `expr` is sure to be an integer when its arguments are."""
    if isinstance(expr, sp.Piecewise):
        return all(_whole(value) for value, _ in expr.args)
    if expr.is_Pow:
        return _whole(expr.base) and bool(expr.exp.is_Integer and expr.exp >= 0)
    if isinstance(expr, sp.Add | sp.Mul | sp.Abs | sp.Max | sp.Min | sp.Mod | sp.sign):
        return all(map(_whole, expr.args))
    return isinstance(expr, Slot | sp.Integer | Discrete | Dim)


def _is_divisor(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_negative)


def _is_polynomial(expr: sp.Expr) -> bool:
    if expr.is_Pow:
        return bool(expr.exp.is_Integer and expr.exp >= 0 and _is_polynomial(expr.base))
    if expr.is_Add or expr.is_Mul:
        return all(map(_is_polynomial, expr.args))
    return bool(expr.is_Integer or (expr.is_Symbol and used_slots(expr)))
