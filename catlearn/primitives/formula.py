"""The scalar primitive: sympy formulas, applied entry by entry with NumPy's broadcasting.

A formula names its arguments by *slots*: the symbol ``slot(k)`` stands for the box's source k.
"""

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
from catlearn.primitives.base import Changes, Emitter, Primitive, align_rows
from catlearn.primitives.scalar.discrete import Discrete, Mod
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

# The functions that have no real value at some real arguments.
_PARTIAL = (sp.Pow, sp.log, sp.asin, sp.acos, sp.acosh, sp.atanh, sp.tan, sp.gamma)


@final
class Formula(Primitive, kind="formula"):
    """A box with one output for each of `exprs`, in which ``slot(k)`` stands for source k.

    Args:
        name: The box's label.
        exprs: The formulas, which are the box's meaning.
        sources: The types of the inputs. Every output has the shape that they broadcast to.
        n_params: How many of the first sources are parameters.
        domains: For each source, the sympy assumptions that it was declared with.
        role: How a picture shows the box.
        real: Whether integers give reals. Otherwise formulas that keep integers whole give
            integers.
        port_names: The user's name for each source, if there are any.
        tag: What the library made the box for.
        written: The operation that floats are computed by, where `exprs` would round differently.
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
        if spread.is_whole and (real or not all(map(_keeps_integers, self.exprs))):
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
        """Return a box with the same formulas on wires of other shapes, with no parameters."""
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

        return [entry(_cached_plain_sympy(expr)) for expr in self.exprs_as_written]

    @property
    def exprs_as_written(self) -> tuple[sp.Expr, ...]:
        """The formulas, but with 0·x and 0/x left uncancelled, since they may have no value."""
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
        """The tree that computes each output. Its value may need broadcasting to the output."""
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
                continue
            if self.tag == "norm":  # a norm's slope at 0 is taken to be 0, as in PyTorch
                norm = slot(len(args))
                rule = sp.Piecewise((0, norm <= 0), (rule, True))
            change = elementwise(f"R[{self.name}]", rule, known, self.domains, tag="derivative")
            pulled.append(change.sum_to(arg.type))
        return pulled

    @property
    def reached(self) -> Sequence[int]:
        """The ports that the formulas use anywhere but in the condition of a case."""
        return _slots_outside_conditions(self.exprs_as_written)

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        args = align_rows(args, mapped, max(len(wire.shape) for wire in self.sources))
        return args[0].apply(self.on(tuple(arg.type for arg in args)), args)


@lru_cache(maxsize=4096)
def _slots_outside_conditions(exprs: tuple[sp.Expr, ...]) -> list[int]:
    """Return the positions of the slots that occur anywhere but in the condition of a case."""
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
    """Apply `expr`, with ``args[k]`` for slot k, as a box called `name`.

    Only the arguments that `expr` mentions are wired to the box, and the result has their joint
    shape.
    """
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
    """Return the box for `expr`, with its `used` slots renumbered from 0."""
    renumbered = expr.xreplace({slot(old): slot(new) for new, old in enumerate(used) if new != old})
    return Formula(name, [renumbered], sources, 0, domains, tag=tag)


def scale_change(name: str, slope: Tracer, change: Tracer) -> Tracer:
    """Return ``slope * change``, labelled and tagged as the reverse rule of the box `name`."""
    return elementwise(f"R[{name}]", slot(0) * slot(1), [slope, change], tag="derivative")


def apply_to_reals(
    name: str, expr: sp.Expr, value: Tracer, *others: Tracer, tag: Tag = ""
) -> Tracer:
    """Apply `expr` entry by entry, unless `value` is an integer: that is returned as it is.

    An integer has no gradient, so there is nothing to update or to scale.
    """
    if value.type.kind == "integer":
        return value
    return elementwise(name, expr, [value, *others], tag=tag)


@lru_cache(maxsize=4096)
def used_slots(expr: sp.Expr) -> list[int]:
    """Return the positions of the slots in `expr`, in increasing order."""
    return sorted(symbol.position for symbol in expr.atoms(Slot))


def broadcast_wire(name: str, wires: Wires) -> Wire:
    """Return the type that `wires` broadcast to. An error calls the operation `name`."""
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
    """Put ``values[k]`` in slot k of `expr`. The result is nan wherever it has no real value.

    sympy alone would go on through complex numbers and infinities, and give sqrt(-1)**2 a value.
    """
    if isinstance(expr, Slot):
        return values[expr.position]
    if not expr.args:
        return expr
    try:
        if isinstance(expr, sp.Piecewise):
            return _substitute_in_cases(expr, values)
        args = [substitute(arg, values) for arg in expr.args]
        if any(arg is sp.nan for arg in args):  # to sympy, nan ** 0 is 1 and nan ≠ 0 is true
            raise ValueError
        if expr.is_Pow and args[0].is_Rational and args[1].is_Rational:
            check_digits(args[0], int(abs(args[1])))
        result = (Mod if isinstance(expr, sp.Mod) else expr.func)(*args)
    except LimitError:
        raise
    except (TypeError, ValueError, ZeroDivisionError):  # how sympy refuses to compare nan
        if not isinstance(expr, sp.Expr):  # a condition cannot be nan, so its Piecewise will be
            raise
        return sp.nan
    is_positive_power = expr.is_Pow and expr.exp.is_Integer and expr.exp > 0
    if isinstance(expr, _PARTIAL) and not is_positive_power and result.is_real is False:
        return sp.nan
    return result


def _substitute_in_cases(expr: sp.Piecewise, values: Sequence[sp.Expr]) -> sp.Expr:
    """Stop at the first case that is known to hold, since a later condition need have no value."""
    cases = []
    for value, when in expr.args:
        value, when = substitute(value, values), substitute(when, values)
        cases.append((value, when))
        if when == sp.true:
            break
    return sp.Piecewise(*cases)


def check_digits(number: sp.Rational, power: int = 1) -> None:
    """Refuse a fraction that, raised to `power`, is too long to work with."""
    if (max(abs(number.p), number.q).bit_length() - 1) * power * 3 > MAX_DIGITS * 10:
        raise LimitError(
            f"An exact value has grown past {MAX_DIGITS:,} digits. Pass floats to compute "
            "numerically."
        )


_cached_plain_sympy = lru_cache(maxsize=4096)(to_plain_sympy)
_cached_stabilise = lru_cache(maxsize=4096)(stabilise)


@lru_cache(maxsize=4096)
def _trees(
    exprs: tuple[sp.Expr, ...], written: AsWritten | None, integers: tuple[bool, ...], whole: bool
) -> list[Expression]:
    """Return a tree for each formula.

    `integers` says which sources hold whole numbers, and `whole` whether the outputs do.
    """
    sources = [Expression("source", value=k) for k in range(len(integers))]
    if not whole:
        sources = [operation("real", x) if integers[x.value] else x for x in sources]
    if written is not None and not any(isinstance(x, sp.Expr) for x in written.operands):
        return [written.tree(sources, whole)]
    return [from_sympy(_cached_stabilise(expr), sources, whole) for expr in exprs]


@lru_cache(maxsize=4096)
def _reverse_rule(
    exprs: tuple[sp.Expr, ...], n_args: int, arriving: tuple[int, ...], position: int
) -> sp.Expr:
    """Return the formula for the change of the argument at `position`.

    Its slots are the arguments, then the results, then the changes of the `arriving` results.
    """
    stable = [_cached_stabilise(expr) for expr in exprs]
    # tanh, exp and the like appear in their own derivatives, and are already computed.
    results = {e: slot(n_args + k) for k, e in enumerate(stable) if e.is_Function}
    changes = map(slot, range(n_args + len(exprs), n_args + len(exprs) + len(arriving)))
    slopes = (differentiate_real(stable[k], slot(position)).xreplace(results) for k in arriving)
    return sp.Add(
        *(each_slope * change for each_slope, change in zip(slopes, changes, strict=True))
    )


def _keeps_integers(expr: sp.Expr) -> bool:
    """Return whether `expr` is sure to be an integer when its arguments are."""
    if isinstance(expr, sp.Piecewise):
        return all(_keeps_integers(value) for value, _ in expr.args)
    if expr.is_Pow:
        return _keeps_integers(expr.base) and bool(expr.exp.is_Integer and expr.exp >= 0)
    if isinstance(expr, sp.Add | sp.Mul | sp.Abs | sp.Max | sp.Min | sp.Mod | sp.sign):
        return all(map(_keeps_integers, expr.args))
    return isinstance(expr, Slot | sp.Integer | Discrete | Dim)


def _is_polynomial(expr: sp.Expr) -> bool:
    """Return whether `expr` is a polynomial in its slots, with whole coefficients."""
    if expr.is_Pow:
        return bool(expr.exp.is_Integer and expr.exp >= 0 and _is_polynomial(expr.base))
    if expr.is_Add or expr.is_Mul:
        return all(map(_is_polynomial, expr.args))
    return bool(expr.is_Integer or (expr.is_Symbol and used_slots(expr)))
