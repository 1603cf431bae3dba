"""Examples with dims, such as ``R(n, 8)``, and PyTorch's symbolic lengths as catlearn's.

The module is exported at small sizes, with the axes that have dims marked as dynamic. Export notes
each thing that it takes for granted about them: that no length is 1, that a table is long enough,
or which way a test of a length went. Those become conditions of the diagram.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, final

import sympy as sp

from catlearn._system import import_extra
from catlearn.diagram.dims import Dim, Length, is_fixed, is_less, make_range, normalise_length
from catlearn.diagram.objects import Ty, Wire, wires_of
from catlearn.errors import InputError, KindError
from catlearn.primitives.indexing import Slice
from catlearn.primitives.tracer import Tracer

# The sizes at which the dims are exported. They are even, so that halves and heads may be taken.
_SIZES = 4, 6, 10, 14, 22, 26, 34, 38


def _divide_down(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return ``a // b``, as a polynomial if the remainder allows."""
    if b.free_symbols and a.is_polynomial() and b.is_polynomial():
        quotient, rest = sp.div(a, b)
        if quotient.is_integer and is_less(-b - 1, rest) and is_less(rest, 0):
            return quotient - 1
        if quotient.is_integer and is_less(-1, rest) and is_less(rest, b):
            return quotient
    return sp.floor(sp.expand(a / b))


# PyTorch's own sympy functions, by name, as ordinary ones.
_FUNCTIONS: dict[str, Any] = {
    **dict.fromkeys(("FloorDiv", "CleanDiv"), _divide_down),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), lambda a, b: a / b),
    **dict.fromkeys(("Mod", "PythonMod"), sp.Mod),
    **dict.fromkeys(("FloatPow", "PowByNatural"), sp.Pow),
    **dict.fromkeys(("ToFloat", "Identity"), lambda a: a),
    "OpaqueUnaryFn_sqrt": sp.sqrt,
    "Max": sp.Max,
    "Min": sp.Min,
}

_current: ContextVar[Lengths | None] = ContextVar("lengths of the import", default=None)


@contextmanager
def reading_example(example: Any, module: Any) -> Iterator[Any]:
    """Yield the example with a tensor for each wire of each object in it, such as ``R(n, 8)``.

    Within the context, the lengths of the exported tensors are read in its dims.
    """
    lengths = Lengths(module)
    concrete = lengths.replace_objects(example)
    token = _current.set(lengths if lengths.sizes else None)
    square_root = math.sqrt
    if lengths.sizes:  # as in attention's math.sqrt(d), where Python's own would fix the length
        math.sqrt = lambda x: x.__sym_sqrt__() if hasattr(x, "__sym_sqrt__") else square_root(x)
    try:
        yield concrete
    finally:
        if lengths.sizes:
            math.sqrt = square_root
        _current.reset(token)


def current_lengths() -> Lengths | None:
    """Return the lengths of the import in progress, if its example has dims."""
    return _current.get()


def shape_of(tensor: Any) -> tuple[Length, ...]:
    """Return the shape of a tensor, real or exported."""
    lengths = _current.get()
    return tuple(int(n) if lengths is None else lengths.read_length(n) for n in tensor.shape)


@final
class Lengths:
    """The dims of one example.

    Attributes:
        sizes: The size at which each dim is exported.
    """

    def __init__(self, module: Any) -> None:
        self._torch = import_extra("torch", "torch", "Working with a PyTorch module")
        floats = (x.dtype for x in module.parameters() if x.is_floating_point())
        self._dtype = next(floats, self._torch.get_default_dtype())
        self.sizes: dict[Dim, int] = {}
        self._wires: list[Wire | None] = []  # for each tensor of the example
        self._symbols: dict[sp.Expr, Length] = {}
        self._margins: list[Length] = []

    def replace_objects(self, example: Any) -> Any:
        """Return the example with tensors in place of objects. Each wire is one argument."""
        if isinstance(example, Ty):
            example = (example,)
        if isinstance(example, Mapping) and any(isinstance(x, Ty) for x in example.values()):
            found = {key: self._arguments_for(value) for key, value in example.items()}
            return {key: each[0] if len(each) == 1 else each for key, each in found.items()}
        if isinstance(example, tuple) and any(isinstance(x, Ty) for x in example):
            return tuple(each for value in example for each in self._arguments_for(value))
        return example

    def _arguments_for(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, Ty):
            return tuple(map(self._tensor_for, wires_of(value)))
        if isinstance(value, self._torch.Tensor):
            self._wires.append(None)
        elif not isinstance(value, bool | int | float | str | None):
            raise KindError("Beside objects such as R(n, 8), an example holds tensors and numbers.")
        return (value,)

    def _tensor_for(self, wire: Wire) -> Any:
        if wire.kind not in ("real", "integer"):
            raise KindError(f"PyTorch has no tensor for the wire {wire}. Use R(...) or Z(...).")
        for dim in sorted({d for n in wire.shape for d in sp.S(n).atoms(Dim)}, key=str):
            self.sizes.setdefault(dim, _SIZES[len(self.sizes) % len(_SIZES)])
        self._wires.append(wire)
        shape = [int(sp.S(n).subs(self.sizes)) for n in wire.shape]
        if wire.kind == "integer":
            return self._torch.zeros(shape, dtype=self._torch.long)
        return self._torch.ones(shape, dtype=self._dtype)

    def dynamic_shapes(self) -> Any:
        """Return which axes of the example's tensors are to be symbolic, for ``torch.export``."""
        free = self._torch.export.Dim.AUTO
        shapes = (() if wire is None else wire.shape for wire in self._wires)
        return (tuple({k: free for k, n in enumerate(s) if not is_fixed(n)} for s in shapes),)

    def bind(self, inputs: Sequence[Any]) -> None:
        """Learn which symbol is which dim from the exported inputs, and read what was assumed."""
        typed = [(x, wire) for x, wire in zip(inputs, self._wires, strict=True) if wire is not None]
        axes = [pair for x, wire in typed for pair in zip(x.shape, wire.shape, strict=True)]
        for found, length in axes:
            if not isinstance(found, int) and found.node.expr.is_Symbol:
                self._symbols.setdefault(found.node.expr, length)
        for found, length in axes:
            expr = sp.S(found) if isinstance(found, int) else found.node.expr
            if not expr.free_symbols <= self._symbols.keys() or self._convert(expr) != length:
                value = self._convert(expr)
                raise InputError(
                    f"The code was traced only for {length} = {value}. A length is fixed by a "
                    "weight that must fit it, by len(x), range or int, or by a test with ==. Give "
                    "that axis a number, or use x.shape and whole-tensor operations."
                )
        environment = next(n.node.shape_env for n, _ in axes if not isinstance(n, int))
        for symbol, length in self._symbols.items():
            bounds = environment.var_to_range[symbol]
            self._margins.append(length - max(int(bounds.lower), 2))
            if bounds.upper.is_Integer and bounds.upper < 2**31:
                self._margins.append(int(bounds.upper) - length)
        asserted = (
            each for group in environment.deferred_runtime_asserts.values() for each in group
        )
        for guard in (*environment.guards, *asserted):
            fact = environment.replace(guard.expr)
            if fact.free_symbols <= self._symbols.keys():
                self._assume(fact)

    def _assume(self, fact: sp.Basic) -> None:
        """Record an assumption of the export as polynomials that are not negative."""
        dims = sorted(self.sizes, key=str)
        least = {d: d + 1 if d - 2 in self._margins else d for d in dims}
        converted = self._convert(fact)
        if converted is sp.true or self._convert_with(fact, least) is sp.true:
            return
        if isinstance(fact, sp.And | sp.Or):
            for part in fact.args:  # of a disjunction, a part that holds is enough
                if self._convert(part).subs(self.sizes) is sp.true:
                    self._assume(part)
                    if isinstance(fact, sp.Or):
                        break
            return
        gap = sp.expand(converted.lhs - converted.rhs) if converted.is_Relational else sp.nan
        if isinstance(converted, sp.Eq) and gap == 0:
            return
        if isinstance(converted, sp.Eq) or gap is sp.nan or not gap.is_polynomial(*dims):
            raise InputError(
                f"The code was traced only for sizes with {converted}, which a diagram cannot "
                "state. Write that length so that it always holds, as 2 * n for an even one, or "
                "give the axis a number."
            )
        is_strict = not isinstance(converted, sp.Ge | sp.Le)
        is_above = isinstance(converted, sp.Ge | sp.Gt) or (
            isinstance(converted, sp.Ne) and gap.subs(self.sizes) > 0
        )
        margin = normalise_length((gap if is_above else -gap) - int(is_strict))
        is_about_overflow = sp.S(margin).as_coeff_Add()[0] >= 2**31 - 2  # of PyTorch's own indices
        if not is_about_overflow and not is_less(-1, sp.expand(sp.S(margin).subs(least))):
            self._margins.append(margin)

    def state_assumptions(self, x: Tracer) -> Tracer:
        """Return an output through a box that holds what was assumed of the dims."""
        margins = list(dict.fromkeys(map(normalise_length, self._margins)))
        needed = [a for a in margins if not any(a != b and is_less(b - 1, a) for b in margins)]
        whole = x.reshape(x.shape or (1,))
        window = tuple(make_range(0, length) for length in whole.shape)
        return Slice(whole.type, window, assumes=tuple(needed))(whole).reshape(x.shape)

    def knows(self, length: Any) -> bool:
        """Return whether a length or a number depends on nothing but the dims."""
        return isinstance(length, int) or length.node.expr.free_symbols <= self._symbols.keys()

    def read_number(self, number: Any) -> Any:
        """Return a symbolic number of PyTorch's as a formula in the dims."""
        value = self._convert(number.node.expr)
        return int(value) if value.is_Integer else value

    def read_length(self, length: Any) -> Length:
        if isinstance(length, int) or not self.knows(length):
            return int(length)
        value = self.read_number(length)
        if not sp.S(value).is_polynomial(*self.sizes):
            raise InputError(
                f"A tensor has the length {value}, and a length must be a polynomial in the dims. "
                "Write the example so that it divides evenly, as R(2 * n), or give that axis a "
                "number."
            )
        return normalise_length(value)

    def _convert(self, expr: Any) -> Any:
        return self._convert_with(expr, {})

    def _convert_with(self, expr: Any, shifts: Mapping[Dim, Any]) -> Any:
        """Rebuild an expression of PyTorch's in the dims, with `shifts` put in for those."""
        if expr in self._symbols:
            return sp.S(self._symbols[expr]).subs(shifts, simultaneous=True)
        if expr.is_Float:
            return sp.Rational(str(float(expr)))
        if not expr.args:
            return expr
        args = [self._convert_with(arg, shifts) for arg in expr.args]
        is_own = type(expr).__module__.startswith("torch")
        if is_own and type(expr).__name__ not in _FUNCTIONS:
            raise InputError(
                f"The code computes {expr.func(*args)} of a dim. Give that axis a number."
            )
        return (_FUNCTIONS[type(expr).__name__] if is_own else expr.func)(*args)
